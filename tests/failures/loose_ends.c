/* Two ranks that leave something pending at an awkward moment. */
#include "tests/failures/scenario.h"

#include <malloc.h>
#include <pthread.h>

static rcoll_comm *copy;
static int data[2];

static void begin(void)
{
    mallopt(M_PERTURB, 0x55); /* so that the use of freed memory shows */
    CHECK_OK(rcoll_init_threads(RCOLL_THREADS_MULTIPLE));
    rank = rcoll_rank(RCOLL_WORLD);
    CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &copy));
    CHECK_OK(rcoll_barrier(copy));
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
}

/* A request to send arrives when its communicator has failed and been freed at the receiver. */
static void late_rendezvous(void)
{
    begin();
    rcoll_request *request;
    CHECK_OK(rcoll_ibcast(data, 1 + rank, RCOLL_INT32, 0, copy, &request));
    int rc = rcoll_wait(&request, NULL);
    if (rank == 0) {
        usleep(300000);
        rc = rcoll_ssend(data, 1, RCOLL_INT32, 1, 0, copy);
    }
    CHECK_EQ(rc, RCOLL_ERR_MISMATCH);
    CHECK_OK(rcoll_comm_free(copy));
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    CHECK_OK(rcoll_finalize());
}

/* The last reference to a communicator goes inside finalize. */
static void freed_while_active(void)
{
    begin();
    rcoll_request *request = NULL;
    if (rank == 0) {
        CHECK_OK(rcoll_irecv(data, 1, RCOLL_INT32, 1, 0, copy, &request));
        usleep(200000);
    } else {
        CHECK_OK(rcoll_send(data, 1, RCOLL_INT32, 0, 0, copy));
    }
    CHECK_OK(rcoll_request_free(request));
    CHECK_OK(rcoll_comm_free(copy));
    CHECK_OK(rcoll_finalize());
}

static void count_release(void *count)
{
    ++*(int *)count;
}

/* Finalize releases the freed requests that nothing has matched. */
static void freed_and_never_matched(void)
{
    static const rcoll_hooks hooks = {sizeof hooks, .release = count_release};
    begin();
    rcoll_request *requests[4];
    CHECK_OK(rcoll_irecv(data, 1, RCOLL_INT32, 1 - rank, 0, copy, &requests[0]));
    CHECK_OK(rcoll_precv_init(data, 1, sizeof data, NULL, rank, 1, copy, &requests[1]));
    CHECK_OK(rcoll_psend_init(data, 1, sizeof data, NULL, rank, 2, copy, &requests[2]));
    CHECK_OK(rcoll_start(requests[1]));
    CHECK_OK(rcoll_start(requests[2]));
    CHECK_OK(rcoll_issend(data, 1, RCOLL_INT32, 0, 0, rcoll_self(), &requests[3]));
    int released = 0;
    for (size_t i = 0; i < LENGTH(requests); i++) {
        CHECK_OK(rcoll_request_set_hooks(requests[i], &hooks, &released));
        CHECK_OK(rcoll_request_free(requests[i]));
    }
    CHECK_EQ(rcoll_finalize(), RCOLL_ERR_PEER); /* for the synchronous send */
    CHECK_EQ(released, LENGTH(requests));
}

/* Rank 1 is always last, so it never waits in a collective; its receive must match all the same. */
static void slowest(void)
{
    begin();
    rcoll_request *request;
    CHECK_OK(rank == 0 ? rcoll_issend(data, 1, RCOLL_INT32, 1, 0, RCOLL_WORLD, &request)
                       : rcoll_irecv(data, 1, RCOLL_INT32, 0, 0, RCOLL_WORLD, &request));
    bool done = false;
    for (int calls = 0; !done; calls++) {
        CHECK(calls < 500);
        if (rank == 0)
            CHECK_OK(rcoll_test(&request, &done, NULL));
        else
            usleep(3000);
        CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &done, 1, RCOLL_UINT8, RCOLL_MAX, copy));
    }
    CHECK_OK(rcoll_wait(&request, NULL));
    CHECK_OK(rcoll_finalize());
}

static void *exchange(void *unused)
{
    CHECK_OK(rcoll_sendrecv(NULL, 0, 1, 0, data, sizeof data, 1, 0, RCOLL_BYTE, copy, NULL));
    return unused;
}

/* Rank 1 tells rank 0 when its thread is inside the call, and answers once the communicator is freed. */
static void freed_under_a_call(void)
{
    begin();
    pthread_t thread;
    if (rank == 0) {
        CHECK(pthread_create(&thread, NULL, exchange, NULL) == 0);
        CHECK_OK(rcoll_barrier(RCOLL_WORLD));
        CHECK_OK(rcoll_comm_free(copy));
        CHECK_OK(rcoll_barrier(RCOLL_WORLD));
        CHECK(pthread_join(thread, NULL) == 0);
    } else {
        CHECK_OK(rcoll_recv(NULL, 0, RCOLL_BYTE, 0, 0, copy, NULL));
        CHECK_OK(rcoll_barrier(RCOLL_WORLD));
        CHECK_OK(rcoll_barrier(RCOLL_WORLD));
        CHECK_OK(rcoll_send(data, 2, RCOLL_INT32, 0, 0, copy));
    }
    CHECK_OK(rcoll_finalize());
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv, (struct scenario[]){{"late_rendezvous", late_rendezvous},
                                                  {"freed_while_active", freed_while_active},
                                                  {"freed_and_never_matched", freed_and_never_matched},
                                                  {"slowest", slowest},
                                                  {"freed_under_a_call", freed_under_a_call},
                                                  {0}});
}
