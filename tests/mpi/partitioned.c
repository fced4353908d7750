/* Partitioned messages, round the ring. */
#include "tests/mpi/ranks.h"

#include <pthread.h>

enum { UNTOUCHED = -7 };

static int value(int from, int round, int index)
{
    return (index * 8 + round) * 64 + from;
}

static int *ints(int count)
{
    int *made = malloc(((size_t)count + 1) * sizeof *made);
    CHECK(made);
    for (int i = 0; i <= count; i++)
        made[i] = UNTOUCHED;
    return made;
}

static bool has_arrived(MPI_Request request, int partition)
{
    int flag;
    MPI_Parrived(request, partition, &flag);
    return flag;
}

static void await_partition(MPI_Request request, int partition)
{
    while (!has_arrived(request, partition))
        continue;
}

static void ready_all(MPI_Request request, int partitions, int round)
{
    int *list = ints(partitions);
    for (int i = 0; i < partitions; i++)
        list[i] = partitions - 1 - i;
    if (round == 0)
        MPI_Pready_list(partitions, list, request);
    else if (round == 1)
        MPI_Pready_range(0, partitions - 1, request);
    for (int i = 0; round == 2 && i < partitions; i++)
        MPI_Pready((i + 1) % partitions, request);
    free(list);
}

/* A side whose spacing is 2 uses a type with gaps. */
static void exchange(int count, int sent, int received, int out_spacing, int in_spacing)
{
    MPI_Datatype spaced = spaced_int();
    int *out = ints(count * out_spacing), *in = ints(count * in_spacing);
    MPI_Request requests[2];
    MPI_Precv_init_c(in, received, count / received, in_spacing == 2 ? spaced : MPI_INT, left, 3, WORLD,
                     MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init_c(out, sent, count / sent, out_spacing == 2 ? spaced : MPI_INT, right, 3, WORLD,
                     MPI_INFO_NULL, &requests[1]);
    MPI_Type_free(&spaced);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, requests);
        for (int i = 0; i < count; i++)
            out[(size_t)i * out_spacing] = value(rank, round, i);
        ready_all(requests[1], sent, round);
        for (int i = 0; i < count; i++) {
            if (i % (count / received) == 0)
                await_partition(requests[0], i / (count / received));
            CHECK_EQ(in[(size_t)i * in_spacing], value(left, round, i));
            CHECK(in_spacing == 1 || in[2 * i + 1] == UNTOUCHED);
        }
        MPI_Status statuses[2];
        int got;
        MPI_Waitall(2, requests, statuses);
        MPI_Get_count(&statuses[0], MPI_INT, &got);
        CHECK(statuses[0].MPI_SOURCE == left && statuses[0].MPI_TAG == 3 && got == count);
        CHECK(has_arrived(requests[0], 0) && in[(size_t)count * in_spacing] == UNTOUCHED);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    free(out);
    free(in);
}

CASE(partitions_may_differ_between_the_sides)
{
    static const int shapes[][3] = {{0, 2, 3},   {60, 1, 1},      {60, 12, 5},
                                    {60, 4, 60}, {3000, 1000, 3}, {120000, 3, 8}};
    for (size_t i = 0; i < LENGTH(shapes); i++)
        for (int gaps = 0; gaps < 4; gaps++)
            exchange(shapes[i][0], shapes[i][1], shapes[i][2], 1 + gaps % 2, 1 + gaps / 2);
}

/* Each partition is ready only when the one before it has arrived everywhere. */
CASE(partitions_travel_as_soon_as_they_are_ready)
{
    enum { PARTITIONS = 4, LONG = 50000 };
    for (int each = 1; each <= LONG; each += LONG - 1) {
        int *out = ints(PARTITIONS * each), *in = ints(PARTITIONS * each);
        MPI_Request requests[2];
        MPI_Psend_init(out, PARTITIONS, each, MPI_INT, right, 0, WORLD, MPI_INFO_NULL, &requests[1]);
        MPI_Precv_init(in, PARTITIONS, each, MPI_INT, left, 0, WORLD, MPI_INFO_NULL, &requests[0]);
        MPI_Startall(2, requests);
        for (int partition = PARTITIONS - 1; partition >= 0; partition--) {
            int last = (partition + 1) * each - 1, flag;
            CHECK(!has_arrived(requests[0], partition));
            MPI_Test(&requests[1], &flag, MPI_STATUS_IGNORE);
            CHECK(!flag);
            MPI_Barrier(WORLD);
            out[last] = value(rank, 0, last);
            MPI_Pready(partition, requests[1]);
            await_partition(requests[0], partition);
            CHECK_EQ(in[last], value(left, 0, last));
        }
        for (int i = 0; i < 2; i++) {
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
            MPI_Request_free(&requests[i]);
        }
        free(out);
        free(in);
    }
}

CASE(partitioned_messages_match_in_the_order_of_their_init_calls)
{
    enum { PAIRS = 4 };
    int out[PAIRS], in[PAIRS], plain = -1, flag;
    MPI_Request sends[PAIRS], receives[PAIRS], ordinary;
    MPI_Irecv(&plain, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &ordinary);

    /* The first pair is never used, and the receive is freed before its send exists. */
    for (int i = 0; i < PAIRS; i++)
        MPI_Precv_init(&in[i], 1, 1, MPI_INT, left, 0, WORLD, MPI_INFO_NULL, &receives[i]);
    MPI_Request_free(&receives[0]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < PAIRS; i++)
        MPI_Psend_init(&out[i], 1, 1, MPI_INT, right, 0, WORLD, MPI_INFO_NULL, &sends[i]);
    MPI_Request_free(&sends[0]);
    for (int i = PAIRS - 1; i > 0; i--) {
        out[i] = value(rank, 0, i);
        MPI_Start(&sends[i]);
        MPI_Pready(0, sends[i]);
    }
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Barrier(WORLD);
    MPI_Startall(PAIRS - 1, receives + 1);
    MPI_Send(&rank, 1, MPI_INT, right, 0, WORLD);
    MPI_Wait(&ordinary, MPI_STATUS_IGNORE);
    CHECK_EQ(plain, left);
    MPI_Waitall(PAIRS, receives, MPI_STATUSES_IGNORE);
    MPI_Waitall(PAIRS, sends, MPI_STATUSES_IGNORE);
    for (int i = 1; i < PAIRS; i++) {
        CHECK_EQ(in[i], value(left, 0, i));
        MPI_Request_free(&sends[i]);
        MPI_Request_free(&receives[i]);
    }
}

CASE(partitioned_messages_at_the_edges)
{
    int out[4] = {1, 2, 3, 4}, in[4] = {0};
    MPI_Request both[2];
    MPI_Status statuses[2];
    for (int peerless = 0; peerless < 2; peerless++) {
        MPI_Precv_init(in, peerless, 1, MPI_INT, peerless ? MPI_PROC_NULL : left, 0, WORLD, MPI_INFO_NULL,
                       &both[0]);
        MPI_Psend_init(out, peerless, 1, MPI_INT, peerless ? MPI_PROC_NULL : right, 0, WORLD, MPI_INFO_NULL,
                       &both[1]);
        MPI_Startall(2, both);
        MPI_Pready_list(peerless, (int[]){0}, both[1]);
        CHECK(!peerless || has_arrived(both[0], 0));
        MPI_Waitall(2, both, statuses);
        CHECK_EQ(statuses[0].MPI_SOURCE, peerless ? MPI_PROC_NULL : left);
        MPI_Request_free(&both[0]);
        MPI_Request_free(&both[1]);
    }
    CHECK(has_arrived(MPI_REQUEST_NULL, 0) && in[0] == 0);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_INFO_NULL, both),
                MPI_ERR_RANK, "source");
    CHECK_ERROR(MPI_Precv_init(in, 1, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, MPI_INFO_NULL, both), MPI_ERR_TAG,
                "tag");
    CHECK_ERROR(MPI_Psend_init(out, -1, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, both), MPI_ERR_ARG,
                "partitions");
    CHECK_ERROR(MPI_Psend_init_c(out, 1 << 30, 1LL << 40, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, both),
                MPI_ERR_COUNT, "count");
    MPI_Precv_init(in, 1, 1, MPI_INT, left, 0, WORLD, MPI_INFO_NULL, &both[0]);
    MPI_Psend_init(out, 2, 2, MPI_INT, right, 0, WORLD, MPI_INFO_NULL, &both[1]);
    CHECK_ERROR(MPI_Pready(0, both[1]), MPI_ERR_REQUEST, "not been started");
    MPI_Startall(2, both);
    CHECK_ERROR(MPI_Pready(0, both[0]), MPI_ERR_REQUEST, "no partitioned send");
    CHECK_ERROR(MPI_Parrived(both[1], 0, &(int){0}), MPI_ERR_REQUEST, "no partitioned receive");
    CHECK_ERROR(MPI_Parrived(both[0], 1, &(int){0}), MPI_ERR_ARG, "must be 0 to 0");
    CHECK_ERROR(MPI_Pready(2, both[1]), MPI_ERR_ARG, "must be 0 to 1");
    CHECK_ERROR(MPI_Pready_list(3, ((int[]){1, 0, 1}), both[1]), MPI_ERR_ARG, "partition 1 is ready already");
    CHECK_ERROR(MPI_Wait(&both[0], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "sent 16 bytes");
    CHECK_EQ(MPI_Wait(&both[1], MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK(in[0] == 1 && in[1] == 0);
    MPI_Request_free(&both[0]);
    MPI_Request_free(&both[1]);
}

CASE(partition_errors_go_to_the_communicator_of_the_request)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Psend_init(&rank, 1, 1, MPI_INT, right, 0, comm, MPI_INFO_NULL, &request);
    CHECK_ERROR(MPI_Pready_range(1, 0, request), MPI_ERR_ARG, "high");
    CHECK_ERROR(MPI_Pready_list(-1, &rank, request), MPI_ERR_ARG, "length");
    MPI_Request_free(&request);
    MPI_Comm_free(&comm);
}

enum { THREADS = 4, SHARE = 16, EACH = 3000, TOTAL = THREADS * SHARE * EACH };

static struct {
    MPI_Request send, receive;
    int round, out[TOTAL], in[TOTAL];
} shared;

static void *take_share(void *argument)
{
    int thread = *(int *)argument;
    for (int partition = thread; partition < THREADS * SHARE; partition += THREADS) {
        for (int i = partition * EACH; i < (partition + 1) * EACH; i++)
            shared.out[i] = value(rank, shared.round, i);
        MPI_Pready(partition, shared.send);
    }
    await_partition(shared.receive, thread);
    for (int i = thread * SHARE * EACH; i < (thread + 1) * SHARE * EACH; i++)
        CHECK_EQ(shared.in[i], value(left, shared.round, i));
    return NULL;
}

CASE(partitions_are_made_ready_by_threads)
{
    MPI_Psend_init(shared.out, THREADS * SHARE, EACH, MPI_INT, right, 0, WORLD, MPI_INFO_NULL, &shared.send);
    MPI_Precv_init(shared.in, THREADS, SHARE * EACH, MPI_INT, left, 0, WORLD, MPI_INFO_NULL, &shared.receive);
    for (shared.round = 0; shared.round < 3; shared.round++) {
        pthread_t threads[THREADS];
        int numbers[THREADS];
        MPI_Request send = shared.send;
        MPI_Start(&shared.receive);
        MPI_Start(&send);
        for (int i = 0; i < THREADS; i++) {
            numbers[i] = i;
            CHECK_EQ(pthread_create(&threads[i], NULL, take_share, &numbers[i]), 0);
        }
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        MPI_Wait(&shared.receive, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&shared.send);
    MPI_Request_free(&shared.receive);
}

/* No rank calls the library until the data is there. Looking at it so early is only for this test. */
CASE(special_partitions_go_on_unattended)
{
    MPI_Request both[2];
    MPI_Precv_init(shared.in, 1, TOTAL, MPI_INT, left, 0, WORLD, MPI_INFO_NULL, &both[0]);
    MPI_Start(&both[0]);
    MPI_Barrier(WORLD);
    MPI_Psend_init(shared.out, 2, TOTAL / 2, MPI_INT, right, 0, WORLD, MPI_INFO_NULL, &both[1]);
    MPI_Start(&both[1]);
    for (int end = TOTAL / 2; end <= TOTAL; end += TOTAL / 2) {
        shared.out[end - 1] = 1;
        MPI_Pready(end == TOTAL, both[1]);
        while (!((volatile int *)shared.in)[end - 1])
            usleep(1000);
    }
    MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
    MPI_Request_free(&both[0]);
    MPI_Request_free(&both[1]);
}

CASE(special_partition_is_never_ready)
{
    MPI_Request request;
    MPI_Psend_init(shared.out, 2, 1, MPI_INT, right, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Pready(0, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The first wait times out, and the second is on a communicator that has failed. */
CASE(special_unready_partitions_time_out)
{
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Psend_init(shared.out, 3, 1, MPI_INT, right, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    for (int run = 0; run < 2; run++) {
        MPI_Pready(0, request);
        CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "partition 1 is not ready");
        MPI_Start(&request);
    }
    CHECK_ERROR(MPI_Pready(1, request), MPI_ERR_OTHER, "RCOLL_TIMEOUT");
    MPI_Request_free(&request);
}

CASE(special_partitioned_sender_finalizes)
{
    MPI_Request request;
    if (rank == 0) {
        MPI_Psend_init(shared.out, 2, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
        MPI_Request_free(&request);
        return;
    }
    MPI_Precv_init(shared.in, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
