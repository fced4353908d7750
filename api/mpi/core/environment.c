/* What a program may ask about the library and its surroundings. */
#include "api/mpi/core/comm.h"
#include "api/mpi/core/info.h"

#include <stdio.h>
#include <time.h>

_Atomic enum phase rcoll_mpi_phase;
_Atomic int rcoll_mpi_open_sessions;

bool rcoll_mpi_world_is_open(void)
{
    return rcoll_mpi_phase == RUNNING ||
           FAIL(MPI_ERR_OTHER, "called %s%s",
                rcoll_mpi_phase == NOT_STARTED ? "before MPI_Init" : "after MPI_Finalize",
                rcoll_mpi_open_sessions > 0 ? "; a session gives no MPI_COMM_WORLD or MPI_COMM_SELF"
                                            : ", and with no session open");
}

bool rcoll_mpi_is_running(void)
{
    return rcoll_mpi_open_sessions > 0 || rcoll_mpi_world_is_open();
}

ENTRY(MPI_Abort, MPI_Comm comm, int errorcode)
{
    const struct comm *communicator = rcoll_mpi_fault_tolerant ? lookup_comm(comm) : NULL;
    char reason[64];
    snprintf(reason, sizeof reason, "MPI_Abort was called with error code %d", errorcode);
    rcoll_comm_abort(communicator ? communicator->native : NULL, errorcode, reason);
}

ENTRY(MPI_Initialized, int *flag)
{
    return CHECKED(NO_COMM, SET_OUTPUT(flag, rcoll_mpi_phase != NOT_STARTED));
}

ENTRY(MPI_Finalized, int *flag)
{
    return CHECKED(NO_COMM, SET_OUTPUT(flag, rcoll_mpi_phase == FINALIZED));
}

ENTRY(MPI_Get_version, int *version, int *subversion)
{
    if (!SET_OUTPUT(version, MPI_VERSION))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(subversion, MPI_SUBVERSION));
}

ENTRY(MPI_Get_library_version, char *version, int *resultlen)
{
    if (!NOT_NULL(version))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(resultlen, snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING,
                                                           "rcoll %s", rcoll_version())));
}

ENTRY(MPI_Get_processor_name, char *name, int *resultlen)
{
    if (!rcoll_mpi_is_running() || !NOT_NULL(name))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(resultlen, rcoll_mpi_copy_text(name, rcoll_host(rcoll_self(), 0),
                                                                      MPI_MAX_PROCESSOR_NAME)));
}

static double seconds(int (*read)(clockid_t, struct timespec *))
{
    struct timespec time;
    read(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

ENTRY_RETURNING(double, MPI_Wtime, void)
{
    return seconds(clock_gettime);
}

ENTRY_RETURNING(double, MPI_Wtick, void)
{
    return seconds(clock_getres);
}

/* The standard has it do nothing; it exists for profilers to replace. */
ENTRY(MPI_Pcontrol, const int level, ...)
{
    (void)level;
    return MPI_SUCCESS;
}

/* ---- The binary interface ---- */

ENTRY(MPI_Abi_get_version, int *abi_major, int *abi_minor)
{
    if (!SET_OUTPUT(abi_major, MPI_ABI_VERSION))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(abi_minor, MPI_ABI_SUBVERSION));
}

ENTRY(MPI_Abi_get_info, MPI_Info *info)
{
    static const char *const sizes[] = {"mpi_aint_size",
                                        sizeof(MPI_Aint) == 8 ? "8" : "4",
                                        "mpi_count_size",
                                        "8",
                                        "mpi_offset_size",
                                        "8",
                                        NULL};
    if (!NOT_NULL(info))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, rcoll_mpi_info_from(sizes, info));
}
