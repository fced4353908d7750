#include "tests/mpi/ranks.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 100 };

static MPI_Comm comms[THREADS];
static MPI_Datatype shared_type;
static int shared_key;

/* Everything that threads may share: a type, a key, the send buffer, and the world for messages. */
static void *work(void *argument)
{
    MPI_Comm *comm = argument;
    int thread = (int)(comm - comms), is_main;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int round = 0; round < ROUNDS; round++) {
        int out[3] = {rank, 0, round}, in[3] = {0};
        MPI_Request request;
        MPI_Irecv(in, 2, shared_type, left, thread, WORLD, &request);
        CHECK(MPI_Request_fromint(MPI_Request_toint(request)) == request);
        MPI_Bsend(out, 2, shared_type, right, thread, WORLD);
        MPI_Waitany(1, &request, &(int){0}, MPI_STATUS_IGNORE);
        CHECK(in[0] == left && in[2] == round);
        MPI_Allreduce(out, in, 2, shared_type, MPI_SUM, *comm);
        CHECK_EQ(in[2], round * ranks);
        if (round % 20 == 0) {
            MPI_Comm copy;
            MPI_Comm_set_attr(*comm, shared_key, comm);
            MPI_Comm_dup(*comm, &copy);
            MPI_Comm_free(comm);
            *comm = copy;
        }
    }
    return NULL;
}

CASE(threads_share_the_library)
{
    pthread_t threads[THREADS];
    shared_type = spaced_int();
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &shared_key, NULL);
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        CHECK_EQ(pthread_create(&threads[i], NULL, work, &comms[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
    MPI_Comm_free_keyval(&shared_key);
    MPI_Type_free(&shared_type);
}

static void *talk_to_self(void *tag)
{
    for (int round = 0; round < 200 * ROUNDS; round++) {
        int got = -1;
        MPI_Sendrecv(&round, 1, MPI_INT, 0, *(int *)tag, &got, 1, MPI_INT, 0, *(int *)tag, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
        CHECK_EQ(got, round);
    }
    return NULL;
}

/* Until a second thread calls, the first takes the lock with plain stores. */
CASE(threads_may_begin_to_call_while_the_first_is_inside)
{
    pthread_t thread;
    int tags[] = {0, 1};
    CHECK_EQ(pthread_create(&thread, NULL, talk_to_self, &tags[1]), 0);
    talk_to_self(&tags[0]);
    pthread_join(thread, NULL);
}

static void *cancel_later(void *request)
{
    usleep(20000); /* The case passes in either order, but is meant to find the other thread waiting. */
    MPI_Cancel(request);
    return NULL;
}

CASE(threads_may_cancel_a_receive_that_another_waits_for)
{
    MPI_Request request;
    MPI_Status status;
    pthread_t thread;
    int cancelled;
    MPI_Irecv(NULL, 0, MPI_INT, left, 0, WORLD, &request);
    MPI_Request same = request;
    CHECK_EQ(pthread_create(&thread, NULL, cancel_later, &same), 0);
    MPI_Wait(&request, &status);
    pthread_join(thread, NULL);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    MPI_Barrier(WORLD);
}

enum { ITEMS = 50 };

/* Once the other thread's call has begun, a new type takes the memory of the one that it uses. */
static void *replace_type(void *type)
{
    MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Type_free(type);
    MPI_Type_vector(ITEMS, 1, 3, MPI_INT, type);
    MPI_Type_commit(type);
    int items[ITEMS];
    for (int i = 0; i < ITEMS; i++)
        items[i] = i + 1;
    MPI_Send(items, ITEMS, MPI_INT, 0, 0, MPI_COMM_SELF);
    return NULL;
}

CASE(threads_may_free_a_type_that_another_blocks_on)
{
    int data[3 * ITEMS] = {0};
    MPI_Datatype type;
    pthread_t thread;
    MPI_Type_vector(ITEMS, 1, 2, MPI_INT, &type);
    MPI_Datatype same = committed(type);
    CHECK_EQ(pthread_create(&thread, NULL, replace_type, &same), 0);
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 1, data, 1, type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
    for (int i = 0; i < ITEMS; i++)
        CHECK_EQ(data[2 * i], i + 1);
    MPI_Type_free(&same);
}
