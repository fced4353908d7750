/* MPI_Init and sessions, which start and stop every chapter, and the level of thread support.
 *
 * MPI_Init and all sessions share one native runtime. The first of them starts it, which is collective over
 * the job, and so is stopping it. MPI_Finalize is collective too, so it stops the runtime unless a session is
 * open. MPI_Session_finalize cannot: other ranks may still have sessions open, and this rank may open
 * another. So the runtime is then stopped when the process exits. */
#include "api/mpi/coll/op.h"
#include "api/mpi/comm/management.h"
#include "api/mpi/core/info.h"
#include "api/mpi/p2p/buffered.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Any thread may open or finalize a session at any time. It is held while the runtime starts or stops. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct {
    bool tables_filled; /* the predefined datatypes and operators outlive the runtime */
    pid_t process;      /* that started the runtime, or 0 while it is stopped */
    bool watches_exit, exiting;
    int thread_level;
    pthread_t main_thread;
} state;

static const struct thread_level {
    int value;
    const char *name;
} thread_levels[] = {
    {MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"},
    {MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"},
    {MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"},
    {MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"},
};

static const char *thread_level_name(int level)
{
    for (size_t i = 0; i < LENGTH(thread_levels); i++)
        if (thread_levels[i].value == level)
            return thread_levels[i].name;
    return NULL;
}

/* The child of a fork shares its parent's queues and connections, and must leave them alone. It inherits the
 * program's exit handlers, though, so it may finalize: that ends nothing but its own copy of the state. */
static bool is_forked_child(void)
{
    return state.process && state.process != getpid();
}

/* ---- The runtime. The callers hold the mutex. ---- */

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

static bool start_runtime(int level)
{
    if (is_forked_child())
        return FAIL(MPI_ERR_OTHER, "this process was forked from rank %d, and cannot use MPI",
                    rcoll_mpi_world.rank);
    if (state.process)
        return true;
    bool threaded = level == MPI_THREAD_MULTIPLE;
    if (!native_ok(rcoll_init_threads(threaded ? RCOLL_THREADS_MULTIPLE : RCOLL_THREADS_SERIALIZED)) ||
        !rcoll_mpi_info_describe_job(thread_level_name(level)))
        return false;
    rcoll_mpi_threaded = threaded;
    rcoll_mpi_fault_tolerant = rcoll_is_fault_tolerant();
    if (!state.tables_filled) {
        if (!rcoll_mpi_types_start())
            return false;
        rcoll_mpi_ops_start();
        state.tables_filled = true;
    }
    rcoll_mpi_comms_start();
    /* Where our own libmpi.so.12 comes ahead of this library, it gets those calls and translates them. */
    if (rcoll_mpi_world.rank == 0 && dlsym(RTLD_DEFAULT, "PMPI_Init") == (void *)PMPI_Init)
        dl_iterate_phdr(report_another_mpi, NULL);
    state.process = getpid();
    state.thread_level = level;
    state.main_thread = pthread_self();
    return true;
}

/* It may report a failure that no other call saw, and the job has ended even so. */
static bool stop_runtime(void)
{
    state.process = 0;
    state.watches_exit = false;
    return native_ok(rcoll_finalize());
}

/* ---- The world model ---- */

static bool open_world(int required)
{
    if (rcoll_mpi_phase != NOT_STARTED)
        return FAIL(MPI_ERR_OTHER, "MPI can be initialised only once");
    if (!thread_level_name(required))
        return FAIL(MPI_ERR_ARG, "required is %d, which is none of the MPI_THREAD_ levels", required);
    if (state.process && !rcoll_mpi_info_describe_job(thread_level_name(required)))
        return false;
    if (!start_runtime(required))
        return false;
    state.thread_level = required;
    state.main_thread = pthread_self();
    rcoll_mpi_comms_publish();
    rcoll_mpi_phase = RUNNING;
    return true;
}

static bool start(int required)
{
    pthread_mutex_lock(&mutex);
    bool started = open_world(required);
    pthread_mutex_unlock(&mutex);
    return started;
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
    if (!rcoll_mpi_world_is_open())
        return RAISE(NO_COMM);
    if (is_forked_child()) {
        rcoll_mpi_phase = FINALIZED;
        return MPI_SUCCESS;
    }
    /* Libraries hang their clean-up on MPI_COMM_SELF, and may still communicate from it. */
    if (!rcoll_mpi_comm_clear(&rcoll_mpi_self) || !rcoll_mpi_comm_clear(&rcoll_mpi_world))
        return RAISE(NO_COMM);
    pthread_mutex_lock(&mutex);
    /* An open session keeps the runtime, and the process's buffer, which serves it too. */
    bool stays = rcoll_mpi_open_sessions > 0;
    bool flushed = stays || rcoll_mpi_buffer_close(rcoll_mpi_process_buffer());
    bool stopped = stays || stop_runtime();
    /* Under the mutex, so that the last session knows that it is the last user. */
    rcoll_mpi_phase = FINALIZED;
    pthread_mutex_unlock(&mutex);
    if (stays)
        rcoll_await_freed_of(NULL);
    int code = CHECKED(NO_COMM, flushed && stopped);
    rcoll_mpi_comms_withdraw();
    return code;
}

ENTRY(MPI_Query_thread, int *provided)
{
    if (!rcoll_mpi_is_running())
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(provided, state.thread_level));
}

ENTRY(MPI_Is_thread_main, int *flag)
{
    if (!rcoll_mpi_is_running())
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(flag, !!pthread_equal(pthread_self(), state.main_thread)));
}

/* ---- The sessions model ---- */

static bool stop_if_unused(void)
{
    bool used = rcoll_mpi_open_sessions > 0 || rcoll_mpi_phase == RUNNING;
    if (used || !state.process || is_forked_child())
        return true;
    /* If another rank fails while this one waits for it, the launcher ends this one with a signal. */
    fflush(NULL);
    return stop_runtime();
}

/* If a session is still open, a later exit handler may finalize it. If none does, the launcher reports that
 * the rank exited without finalizing. */
static void stop_at_exit(void)
{
    /* Whoever holds the mutex is starting or stopping the runtime, and may be the thread that called exit. */
    if (pthread_mutex_trylock(&mutex) != 0)
        return;
    state.exiting = true;
    bool stopped = stop_if_unused();
    pthread_mutex_unlock(&mutex);
    if (!stopped)
        rcoll_abort_because(rcoll_mpi_error_class(), rcoll_error_message());
}

static bool read_thread_level(MPI_Info info, int *level)
{
    char name[MPI_MAX_INFO_VAL + 1];
    *level = MPI_THREAD_MULTIPLE;
    if (!rcoll_mpi_info_hint(info, "thread_level", name))
        return true;
    for (size_t i = 0; i < LENGTH(thread_levels); i++) {
        *level = thread_levels[i].value;
        if (strcmp(name, thread_levels[i].name) == 0)
            return true;
    }
    return FAIL(MPI_ERR_INFO_VALUE, "thread_level is \"%s\", which is none of the MPI_THREAD_ levels", name);
}

static bool open_session(void)
{
    /* A later session may want threads, and the runtime's level is fixed when it starts. */
    if (!start_runtime(MPI_THREAD_MULTIPLE))
        return false;
    /* Exit handlers run newest first, so this one comes before those that the runtime has just registered. */
    if (!state.watches_exit && atexit(stop_at_exit) != 0)
        return FAIL(MPI_ERR_NO_MEM, "cannot register an exit handler");
    state.watches_exit = true;
    rcoll_mpi_open_sessions++;
    return true;
}

static bool create_session(MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session)
{
    int level;
    if (!rcoll_mpi_info_check(info) || !read_thread_level(info, &level) || !NOT_NULL(session) ||
        !(errhandler == MPI_ERRHANDLER_NULL || rcoll_mpi_errhandler_check(KIND_SESSION, errhandler)))
        return false;
    struct session *made = rcoll_mpi_holder_new(KIND_SESSION, sizeof *made);
    if (!made)
        return false;
    pthread_mutex_lock(&mutex);
    bool opened = open_session();
    pthread_mutex_unlock(&mutex);
    if (!opened) {
        rcoll_mpi_holder_delete(&made->holder);
        return false;
    }
    if (level == MPI_THREAD_MULTIPLE && !rcoll_mpi_threaded)
        level = MPI_THREAD_SERIALIZED;
    made->thread_level = thread_level_name(level);
    if (errhandler != MPI_ERRHANDLER_NULL)
        rcoll_mpi_errhandler_set(&made->holder.errhandler, errhandler);
    *session = (MPI_Session)made;
    return true;
}

ENTRY(MPI_Session_init, MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session)
{
    if (!create_session(info, errhandler, session))
        return rcoll_mpi_raise_on_handler(KIND_SESSION, errhandler, CALL_NAME);
    return MPI_SUCCESS;
}

static bool close_session(void)
{
    bool closed = true;
    if (rcoll_mpi_open_sessions == 1 && rcoll_mpi_phase != RUNNING)
        closed = rcoll_mpi_buffer_close(rcoll_mpi_process_buffer());
    rcoll_mpi_open_sessions--;
    if (state.exiting && !stop_if_unused())
        return false;
    return closed;
}

ENTRY(MPI_Session_finalize, MPI_Session *session)
{
    struct session *found = NOT_NULL(session) ? find_object(KIND_SESSION, *session, "session") : NULL;
    if (!found)
        return RAISE(NO_COMM);
    if (is_forked_child()) {
        rcoll_mpi_open_sessions--;
        *session = MPI_SESSION_NULL;
        return MPI_SUCCESS;
    }
    bool flushed = rcoll_mpi_buffer_close(&found->buffer);
    rcoll_await_freed_of(found);
    pthread_mutex_lock(&mutex);
    bool closed = close_session();
    pthread_mutex_unlock(&mutex);
    int code = CHECKED(*session, flushed && closed);
    /* Groups and communicators that the program has not freed keep the memory. */
    invalidate_handle(&found->holder.object);
    found->holder.object.number = 0;
    release_session(found);
    *session = MPI_SESSION_NULL;
    return code;
}
