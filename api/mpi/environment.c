/* Starting and ending, and what a program may ask about its surroundings. */
#include "api/mpi/buffered.h"
#include "api/mpi/comm.h"
#include "api/mpi/info.h"
#include "api/mpi/op.h"
#include "api/mpi/request.h"

#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* Atomic because any thread may ask, at any time. */
static _Atomic enum { NOT_STARTED, RUNNING, FINALIZED } phase;
static int thread_level;
static pthread_t main_thread;

bool rcoll_mpi_is_running(void)
{
    return phase == RUNNING ||
           FAIL(MPI_ERR_OTHER, "called %s", phase == NOT_STARTED ? "before MPI_Init" : "after MPI_Finalize");
}

static const char *thread_level_name(int level)
{
    switch (level) {
    case MPI_THREAD_SINGLE: return "MPI_THREAD_SINGLE";
    case MPI_THREAD_FUNNELED: return "MPI_THREAD_FUNNELED";
    case MPI_THREAD_SERIALIZED: return "MPI_THREAD_SERIALIZED";
    case MPI_THREAD_MULTIPLE: return "MPI_THREAD_MULTIPLE";
    default: return NULL;
    }
}

/* A library that was built for Open MPI or MPICH brings that MPI into the process, but its MPI calls arrive
 * here, with handles that mean nothing to us. That is only a notice, since it may never make such a call. */
static int report_another_mpi(struct dl_phdr_info *library, size_t info_bytes, void *unused)
{
    (void)info_bytes, (void)unused;
    if (!strstr(library->dlpi_name, "/libmpi.so.") && !strstr(library->dlpi_name, "/libmpich.so."))
        return 0;
    fprintf(stderr,
            "rcoll: this program also loads another MPI, %s. Whatever was built for that one will fail when "
            "it calls MPI; build it again with rcoll's mpicc.\n",
            library->dlpi_name);
    return 1;
}

static bool start(int required)
{
    if (phase != NOT_STARTED)
        return FAIL(MPI_ERR_OTHER, "MPI can be initialised only once");
    if (!thread_level_name(required))
        return FAIL(MPI_ERR_ARG, "required is %d, which is none of the MPI_THREAD_ levels", required);
    bool threaded = required == MPI_THREAD_MULTIPLE;
    if (!native(rcoll_init_threads(threaded ? RCOLL_THREADS_MULTIPLE : RCOLL_THREADS_SERIALIZED)) ||
        !rcoll_mpi_info_describe_job(thread_level_name(required)))
        return false;
    rcoll_mpi_threaded = threaded;
    thread_level = required;
    main_thread = pthread_self();
    rcoll_mpi_types_start();
    rcoll_mpi_ops_start();
    rcoll_mpi_comms_start();
    if (rcoll_mpi_world.rank == 0)
        dl_iterate_phdr(report_another_mpi, NULL);
    phase = RUNNING;
    return true;
}

ENTRY(Init, int *argc, char ***argv)
{
    (void)argc, (void)argv;
    return OUTCOME(NO_COMM, start(MPI_THREAD_SINGLE));
}

ENTRY(Init_thread, int *argc, char ***argv, int required, int *provided)
{
    (void)argc, (void)argv;
    if (!start(required))
        return RAISE(NO_COMM);
    if (provided)
        *provided = required;
    return MPI_SUCCESS;
}

ENTRY(Finalize, void)
{
    /* Libraries hang their clean-up on MPI_COMM_SELF, and may still communicate from it. */
    if (!rcoll_mpi_is_running() || !rcoll_mpi_comm_clear(&rcoll_mpi_self) ||
        !rcoll_mpi_comm_clear(&rcoll_mpi_world) || !rcoll_mpi_buffer_close(rcoll_mpi_process_buffer()))
        return RAISE(NO_COMM);
    /* It may report a failure that no other call saw, and the job has ended even so. */
    int code = OUTCOME(NO_COMM, native(rcoll_finalize()));
    rcoll_mpi_comms_stop();
    rcoll_mpi_requests_stop();
    phase = FINALIZED;
    return code;
}

ENTRY(Abort, MPI_Comm comm, int errorcode)
{
    (void)comm;
    char reason[64];
    snprintf(reason, sizeof reason, "MPI_Abort was called with error code %d", errorcode);
    rcoll_abort_because(errorcode, reason);
}

ENTRY(Initialized, int *flag)
{
    return OUTCOME(NO_COMM, ANSWER(flag, phase != NOT_STARTED));
}

ENTRY(Finalized, int *flag)
{
    return OUTCOME(NO_COMM, ANSWER(flag, phase == FINALIZED));
}

ENTRY(Query_thread, int *provided)
{
    return OUTCOME(NO_COMM, rcoll_mpi_is_running() && ANSWER(provided, thread_level));
}

ENTRY(Is_thread_main, int *flag)
{
    return OUTCOME(NO_COMM,
                   rcoll_mpi_is_running() && ANSWER(flag, !!pthread_equal(pthread_self(), main_thread)));
}

ENTRY(Get_version, int *version, int *subversion)
{
    return OUTCOME(NO_COMM, ANSWER(version, MPI_VERSION) && ANSWER(subversion, MPI_SUBVERSION));
}

ENTRY(Get_library_version, char *version, int *resultlen)
{
    return OUTCOME(NO_COMM,
                   GIVEN(version) && ANSWER(resultlen, snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING,
                                                                "rcoll %s", rcoll_version())));
}

ENTRY(Get_processor_name, char *name, int *resultlen)
{
    return OUTCOME(NO_COMM, rcoll_mpi_is_running() && GIVEN(name) &&
                                ANSWER(resultlen, rcoll_mpi_copy_text(name, rcoll_host(rcoll_self(), 0),
                                                                      MPI_MAX_PROCESSOR_NAME)));
}

ENTRY(Get_hw_resource_info, MPI_Info *hw_info)
{
    static const char *const resources[] = {HOST_RESOURCE, "true", NULL};
    return OUTCOME(NO_COMM, GIVEN(hw_info) && rcoll_mpi_info_from(resources, hw_info));
}

static double seconds(int (*read)(clockid_t, struct timespec *))
{
    struct timespec time;
    read(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

ENTRY_OF(double, Wtime, void)
{
    return seconds(clock_gettime);
}

ENTRY_OF(double, Wtick, void)
{
    return seconds(clock_getres);
}

/* The standard has it do nothing; it exists for profilers to replace. */
ENTRY(Pcontrol, const int level, ...)
{
    (void)level;
    return MPI_SUCCESS;
}

/* ---- The binary interface ---- */

ENTRY(Abi_get_version, int *abi_major, int *abi_minor)
{
    return OUTCOME(NO_COMM, ANSWER(abi_major, MPI_ABI_VERSION) && ANSWER(abi_minor, MPI_ABI_SUBVERSION));
}

ENTRY(Abi_get_info, MPI_Info *info)
{
    static const char *const sizes[] = {"mpi_aint_size",
                                        sizeof(MPI_Aint) == 8 ? "8" : "4",
                                        "mpi_count_size",
                                        "8",
                                        "mpi_offset_size",
                                        "8",
                                        NULL};
    return OUTCOME(NO_COMM, GIVEN(info) && rcoll_mpi_info_from(sizes, info));
}
