/* The ways in which a process may start and end MPI. The argument names one of them. */
#include "rcoll_ext.h"
#include "tests/support/check.h"
#include "tests/support/scenario.h"

#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { LONG = 100000 };

static MPI_Session open_session(const char *thread_level)
{
    MPI_Session session;
    MPI_Info info;
    char provided[32];
    int found;
    MPI_Info_create(&info);
    if (thread_level)
        MPI_Info_set(info, "thread_level", thread_level);
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    MPI_Info_get_string(info, "thread_level", &(int){sizeof provided}, provided, &found);
    MPI_Info_free(&info);
    CHECK(found && strcmp(provided, thread_level ? thread_level : "MPI_THREAD_MULTIPLE") == 0);
    return session;
}

/* The ranks from `first` on, or MPI_COMM_NULL for the others. */
static MPI_Comm comm_from(MPI_Session session, int first, const char *tag)
{
    MPI_Group all, some;
    MPI_Comm comm;
    int size;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
    MPI_Group_size(all, &size);
    MPI_Group_range_incl(all, 1, (int[][3]){{first, size - 1, 1}}, &some);
    MPI_Comm_create_from_group(some, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&all);
    MPI_Group_free(&some);
    return comm;
}

/* A collective and a long message round the ring. */
static void communicate(MPI_Comm comm)
{
    int rank, size, sum, *data = calloc(2 * (size_t)LONG, sizeof *data);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(sum, size * (size - 1) / 2);
    int left = (rank + size - 1) % size;
    data[LONG - 1] = rank + 1;
    MPI_Sendrecv(data, LONG, MPI_INT, (rank + 1) % size, 0, data + LONG, LONG, MPI_INT, left, 0, comm,
                 MPI_STATUS_IGNORE);
    CHECK_EQ(data[2 * LONG - 1], left + 1);
    free(data);
}

static void use(MPI_Session session, int first, const char *tag)
{
    MPI_Comm comm = comm_from(session, first, tag);
    if (comm == MPI_COMM_NULL)
        return;
    communicate(comm);
    MPI_Comm_free(&comm);
}

static void one_session(void)
{
    MPI_Session session = open_session(NULL);
    use(session, 0, "all");
    MPI_Session_finalize(&session);
}

static void check_world_model(int initialized, int finalized)
{
    int flag;
    MPI_Initialized(&flag);
    CHECK_EQ(flag, initialized);
    MPI_Finalized(&flag);
    CHECK_EQ(flag, finalized);
}

/* Rank 0 keeps one session, while the others go through several. A datatype outlives its session. */
static void in_turn(void)
{
    MPI_Datatype pair;
    MPI_Session session = open_session("MPI_THREAD_SINGLE");
    int rank = rcoll_rank(RCOLL_WORLD), bytes;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    for (int round = 0; round < 3; round++) {
        use(session, 0, "round");
        if (rank > 0) {
            MPI_Session_finalize(&session);
            session = open_session("MPI_THREAD_MULTIPLE");
        }
    }
    MPI_Type_size(pair, &bytes);
    CHECK_EQ(bytes, 2 * sizeof(int));
    MPI_Type_free(&pair);
    MPI_Session_finalize(&session);
    check_world_model(false, false);
}

static void round_the_world(void)
{
    one_session();
    MPI_Session session = open_session(NULL);
    MPI_Comm comm = comm_from(session, 0, "early");
    MPI_Init(NULL, NULL);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    communicate(MPI_COMM_WORLD);
    MPI_Finalize();
    check_world_model(true, true);
    /* The process's buffer serves the sessions too. */
    MPI_Bsend(&(int){0}, 1, MPI_INT, rcoll_rank(RCOLL_WORLD), 0, comm);
    MPI_Recv(&(int){0}, 1, MPI_INT, rcoll_rank(RCOLL_WORLD), 0, comm, MPI_STATUS_IGNORE);
    communicate(comm);
    MPI_Comm_free(&comm);
    use(session, 0, "late");
    MPI_Session_finalize(&session);
}

/* The runtime stops in MPI_Finalize, and starts again. */
static void after_finalize(void)
{
    void *memory;
    char host[MPI_MAX_PROCESSOR_NAME], host_now[MPI_MAX_PROCESSOR_NAME];
    MPI_Init(NULL, NULL);
    MPI_Get_processor_name(host, &(int){0});
    MPI_Alloc_mem(LONG, MPI_INFO_NULL, &memory);
    const char *path = rcoll_path(RCOLL_WORLD, 0);
    communicate(MPI_COMM_WORLD);
    MPI_Finalize();
    CHECK(RCOLL_WORLD == NULL);

    MPI_Session session = open_session(NULL);
    CHECK_THAT(strcmp(rcoll_path(RCOLL_WORLD, 0), path) == 0, "the path was %s, and is now %s", path,
               rcoll_path(RCOLL_WORLD, 0));
    MPI_Get_processor_name(host_now, &(int){0});
    CHECK_THAT(strcmp(host_now, host) == 0, "the host was %s, and is now %s", host, host_now);
    MPI_Comm comm = comm_from(session, 0, "again");
    communicate(comm);
    memset(memory, rcoll_rank(RCOLL_WORLD) + 1, LONG);
    MPI_Bcast(memory, LONG, MPI_CHAR, 0, comm);
    CHECK_EQ(((char *)memory)[LONG - 1], 1);
    MPI_Free_mem(memory);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    check_world_model(true, true);
    one_session();
}

/* Rank 0 exits while the others are yet to make their communicator. */
static void one_leaves_early(void)
{
    MPI_Session session = open_session(NULL);
    if (rcoll_rank(RCOLL_WORLD) > 0) {
        usleep(100000); /* no call can wait for that, as waiting for a rank that leaves is an error */
        use(session, 1, "the rest");
    }
    MPI_Session_finalize(&session);
}

static int payload[LONG];

/* Rank 0 frees its request. The delay gives it the time to change the buffer too early. */
static void send_and_forget(MPI_Comm comm)
{
    int rank = rcoll_rank(RCOLL_WORLD);
    if (rank == 0) {
        MPI_Request request;
        payload[LONG - 1] = 7;
        MPI_Isend(payload, LONG, MPI_INT, 1, 0, comm, &request);
        MPI_Request_free(&request);
    } else if (rank == 1) {
        MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE);
        usleep(50000);
        MPI_Recv(payload, LONG, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        CHECK_EQ(payload[LONG - 1], 7);
    }
}

/* Finalizing completes the freed sends of that session or of the world, and waits for no others. */
static void freed_send(void)
{
    MPI_Session first = open_session(NULL), last = open_session(NULL);
    MPI_Comm early = comm_from(first, 0, "first"), late = comm_from(last, 0, "last");
    MPI_Init(NULL, NULL);
    int rank = rcoll_rank(RCOLL_WORLD);
    MPI_Request request;
    if (rank == 0) {
        MPI_Issend(NULL, 0, MPI_INT, 1, 0, late, &request);
        MPI_Request_free(&request);
    }
    send_and_forget(early);
    MPI_Comm_free(&early);
    MPI_Session_finalize(&first);
    payload[LONG - 1] = 0;
    send_and_forget(MPI_COMM_WORLD);
    MPI_Finalize();
    payload[LONG - 1] = 0;
    MPI_Barrier(late);
    if (rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, late, MPI_STATUS_IGNORE);
    MPI_Comm_free(&late);
    MPI_Session_finalize(&last);
}

static void *use_own_sessions(void *tag)
{
    for (int round = 0; round < 3; round++) {
        MPI_Session session = open_session("MPI_THREAD_MULTIPLE");
        use(session, 0, tag);
        MPI_Session_finalize(&session);
    }
    return NULL;
}

static void threads(void)
{
    static char tags[][8] = {"first", "second", "third"};
    pthread_t ids[LENGTH(tags)];
    for (size_t i = 0; i < LENGTH(tags); i++)
        CHECK_EQ(pthread_create(&ids[i], NULL, use_own_sessions, tags[i]), 0);
    for (size_t i = 0; i < LENGTH(tags); i++)
        pthread_join(ids[i], NULL);
}

static MPI_Session left_open;

static void finalize_left_open(void)
{
    use(left_open, 0, "at exit");
    MPI_Session_finalize(&left_open);
}

/* The program's handler runs after the library's. */
static void in_an_exit_handler(void)
{
    atexit(finalize_left_open);
    left_open = open_session(NULL);
}

/* The child exits after its part, if that returns. */
static void check_child(void (*part)(void), int expected_status)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        part();
        exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    CHECK_EQ(WEXITSTATUS(status), expected_status);
}

static void nothing(void) {}

static void child_exits(void)
{
    one_session();
    check_child(nothing, 0);
    one_session();
}

static void finalize_both(void)
{
    MPI_Session_finalize(&left_open);
    MPI_Finalize();
    CHECK(left_open == MPI_SESSION_NULL);
    check_world_model(true, true);
}

/* The child inherits the exit handler, and a send that cannot complete while its parent waits for it. */
static void child_finalizes(void)
{
    MPI_Request request;
    left_open = open_session(NULL);
    MPI_Init(NULL, NULL);
    MPI_Comm comm = comm_from(left_open, 0, "all");
    atexit(finalize_both);
    int other = 1 - rcoll_rank(RCOLL_WORLD);
    MPI_Issend(NULL, 0, MPI_INT, other, 0, comm, &request);
    MPI_Request_free(&request);
    check_child(nothing, 0);
    MPI_Barrier(comm);
    MPI_Recv(NULL, 0, MPI_INT, other, 0, comm, MPI_STATUS_IGNORE);
    communicate(MPI_COMM_WORLD);
    MPI_Comm_free(&comm);
}

static void open_one(void)
{
    open_session(NULL);
}

static void child_opens_one(void)
{
    one_session();
    check_child(open_one, MPI_ERR_OTHER);
    one_session();
}

static int read_boards(void)
{
    int index, value;
    MPI_T_cvar_handle handle;
    CHECK_EQ(MPI_T_cvar_get_index("RCOLL_BOARDS", &index), MPI_SUCCESS);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &(int){0});
    int code = MPI_T_cvar_read(handle, &value);
    MPI_T_cvar_handle_free(&handle);
    return code == MPI_SUCCESS ? value : -1;
}

static void tools_outlast_the_world(void)
{
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    unsigned long long plans = 1;
    int index;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    setenv("RCOLL_BOARDS", "many", true);
    CHECK_EQ(read_boards(), -1);
    setenv("RCOLL_BOARDS", "7", true);
    CHECK_EQ(read_boards(), 7);
    MPI_T_pvar_session_create(&session);
    CHECK_EQ(MPI_T_pvar_get_index("plans_built", MPI_T_PVAR_CLASS_COUNTER, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &(int){0});
    MPI_T_pvar_start(session, handle);
    MPI_T_pvar_read(session, handle, &plans);
    CHECK_EQ(plans, 0);
    MPI_Init(NULL, NULL);
    communicate(MPI_COMM_WORLD);
    MPI_Finalize();
    MPI_T_pvar_read(session, handle, &plans);
    CHECK(plans > 0);
    CHECK_EQ(read_boards(), 7);
    MPI_T_pvar_session_free(&session);
    CHECK_EQ(MPI_T_finalize(), MPI_SUCCESS);
}

/* ---- Mistakes ---- */

static void rank_1_forgets(void)
{
    left_open = open_session(NULL);
    if (rcoll_rank(RCOLL_WORLD) != 1)
        MPI_Session_finalize(&left_open);
}

static void world_without_init(void)
{
    left_open = open_session(NULL);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* The roots only send, so no call of theirs fails. */
static void unseen_mismatch(void)
{
    MPI_Session session = open_session(NULL);
    MPI_Comm comm = comm_from(session, 0, "all");
    MPI_Bcast(&(int){0}, 1, MPI_INT, rcoll_rank(RCOLL_WORLD), comm);
    MPI_Session_finalize(&session);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(one_session),      SCENARIO(in_turn),
        SCENARIO(round_the_world),  SCENARIO(after_finalize),
        SCENARIO(one_leaves_early), SCENARIO(freed_send),
        SCENARIO(threads),          SCENARIO(in_an_exit_handler),
        SCENARIO(child_exits),      SCENARIO(child_finalizes),
        SCENARIO(child_opens_one),  SCENARIO(tools_outlast_the_world),
        SCENARIO(rank_1_forgets),   SCENARIO(world_without_init),
        SCENARIO(unseen_mismatch),  {0},
    };
    CHECK_EQ(argc, 2);
    find_scenario(scenarios, argv[1])->run();
    return 0;
}
