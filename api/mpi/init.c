/* MPI_Init and MPI_Finalize, which start and stop every chapter, and the level of thread support. */
#include "api/mpi/coll/op.h"
#include "api/mpi/comm/management.h"
#include "api/mpi/core/info.h"
#include "api/mpi/p2p/buffered.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static int thread_level;
static pthread_t main_thread;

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
    if (rcoll_mpi_phase != NOT_STARTED)
        return FAIL(MPI_ERR_OTHER, "MPI can be initialised only once");
    if (!thread_level_name(required))
        return FAIL(MPI_ERR_ARG, "required is %d, which is none of the MPI_THREAD_ levels", required);
    bool threaded = required == MPI_THREAD_MULTIPLE;
    if (!native_ok(rcoll_init_threads(threaded ? RCOLL_THREADS_MULTIPLE : RCOLL_THREADS_SERIALIZED)) ||
        !rcoll_mpi_info_describe_job(thread_level_name(required)))
        return false;
    rcoll_mpi_threaded = threaded;
    thread_level = required;
    main_thread = pthread_self();
    if (!rcoll_mpi_types_start())
        return false;
    rcoll_mpi_ops_start();
    rcoll_mpi_comms_start();
    /* Where our own libmpi.so.12 comes ahead of this library, it gets those calls and translates them. */
    if (rcoll_mpi_world.rank == 0 && dlsym(RTLD_DEFAULT, "PMPI_Init") == (void *)PMPI_Init)
        dl_iterate_phdr(report_another_mpi, NULL);
    rcoll_mpi_phase = RUNNING;
    return true;
}

ENTRY(MPI_Init, int *argc, char ***argv)
{
    (void)argc, (void)argv;
    return CHECKED(NO_COMM, start(MPI_THREAD_SINGLE));
}

ENTRY(MPI_Init_thread, int *argc, char ***argv, int required, int *provided)
{
    (void)argc, (void)argv;
    if (!start(required))
        return RAISE(NO_COMM);
    if (provided)
        *provided = required;
    return MPI_SUCCESS;
}

ENTRY(MPI_Finalize, void)
{
    /* Libraries hang their clean-up on MPI_COMM_SELF, and may still communicate from it. */
    if (!rcoll_mpi_is_running() || !rcoll_mpi_comm_clear(&rcoll_mpi_self) ||
        !rcoll_mpi_comm_clear(&rcoll_mpi_world) || !rcoll_mpi_buffer_close(rcoll_mpi_process_buffer()))
        return RAISE(NO_COMM);
    /* It may report a failure that no other call saw, and the job has ended even so. */
    int code = CHECKED(NO_COMM, native_ok(rcoll_finalize()));
    rcoll_mpi_comms_stop();
    rcoll_mpi_phase = FINALIZED;
    return code;
}

ENTRY(MPI_Query_thread, int *provided)
{
    if (!rcoll_mpi_is_running())
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(provided, thread_level));
}

ENTRY(MPI_Is_thread_main, int *flag)
{
    if (!rcoll_mpi_is_running())
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(flag, !!pthread_equal(pthread_self(), main_thread)));
}
