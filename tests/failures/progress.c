/* Programs that would starve, grow or hang if a call that need not wait never polled: progress SCENARIO
 * [FILE]
 */
#include "tests/failures/scenario.h"
#include "tests/support/heap.h"

#include <mpi.h>

#define WORLD MPI_COMM_WORLD

enum { LONG = 1 << 18 };
static int data[LONG], result[LONG];

static void begin(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
}

/* ---- Calls that never have to wait ---- */

static void send_to_self(void)
{
    MPI_Sendrecv(data, 1, MPI_INT, 0, 0, result, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void free_a_send(void)
{
    MPI_Request request;
    MPI_Isend(data, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &request);
    MPI_Request_free(&request);
}

static void reduce_alone(void)
{
    MPI_Allreduce(data, result, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
}

static void find_by_probe(void)
{
    int found;
    MPI_Iprobe(0, 2, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    if (!found)
        MPI_Send(data, 1, MPI_INT, 0, 2, MPI_COMM_SELF);
}

static void wait_for_nobody(void)
{
    int count;
    int index;
    MPI_Request request;
    MPI_Irecv(data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Waitsome(1, &request, &count, &index, MPI_STATUSES_IGNORE);
}

/* Rank 1's synchronous send ends only once rank 0 has polled, and the file tells rank 0 that it has. */
static void fairness(void)
{
    void (*const calls[])(void) = {send_to_self, free_a_send, reduce_alone, find_by_probe, wait_for_nobody};
    begin();
    for (size_t i = 0; i < LENGTH(calls); i++) {
        char started[32];
        char ended[32];
        snprintf(started, sizeof started, "started.%zu", i);
        snprintf(ended, sizeof ended, "ended.%zu", i);
        if (rank == 1) {
            await_file(started);
            MPI_Ssend(data, LONG - 1, MPI_INT, 0, 0, WORLD);
            fclose(fopen(ended, "w"));
            continue;
        }
        MPI_Request request;
        MPI_Irecv(result + 1, LONG - 1, MPI_INT, 1, 0, WORLD, &request);
        fclose(fopen(started, "w"));
        for (int calls_made = 0; access(ended, F_OK) != 0; calls_made++) {
            CHECK_THAT(calls_made < 20000, "call %zu starves the receive", i);
            calls[i]();
            usleep(1000);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}

/* Each wait has only its own burst to write, and must read as well. */
static void bursts(void)
{
    enum { BURSTS = 200 };
    MPI_Request requests[2], incoming;
    begin();
    if (rank == 1) {
        await_file("posted");
        MPI_Send(&(int){7}, 1, MPI_INT, 0, 1, WORLD);
        fclose(fopen("sent", "w"));
        for (int i = 0; i < 2 * BURSTS; i++)
            MPI_Recv(result, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Irecv(result, 1, MPI_INT, 1, 1, WORLD, &incoming);
        fclose(fopen("posted", "w"));
        await_file("sent");
        for (int i = 0; i < BURSTS; i++) {
            MPI_Isend(data, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
            MPI_Isend(data, 1, MPI_INT, 1, 0, WORLD, &requests[1]);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        }
        CHECK_EQ(result[0], 7); /* read early, since asking would poll */
        MPI_Wait(&incoming, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}

/* The whole takes four seconds, and no one message more than a quarter. */
static void trickle(void)
{
    enum { MESSAGES = 16 };
    MPI_Request requests[MESSAGES];
    begin();
    for (int i = 0; i < MESSAGES; i++) {
        if (rank == 0) {
            MPI_Irecv(&result[i], 1, MPI_INT, 1, 0, WORLD, &requests[i]);
            continue;
        }
        usleep(250000);
        MPI_Isend(data, 1, MPI_INT, 0, 0, WORLD, &requests[i]);
    }
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    MPI_Finalize();
}

/* The sender stays outside MPI until the receiver has the data, with gaps at either end or at both. */
static void overlap_with_gaps(void)
{
    MPI_Datatype gaps;
    begin();
    MPI_Type_vector(LONG / 2, 1, 2, MPI_INT, &gaps);
    MPI_Type_commit(&gaps);
    for (int i = 0; i < LONG; i++)
        data[i] = i;
    for (int ends = 1; ends <= 3; ends++) {
        bool has_gaps = ends >> rank & 1;
        char arrived[32];
        snprintf(arrived, sizeof arrived, "arrived.%d", ends);
        if (rank == 0) {
            MPI_Request request;
            MPI_Isend(data, has_gaps ? 1 : LONG / 2, has_gaps ? gaps : MPI_INT, 1, 0, WORLD, &request);
            await_file(arrived);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            continue;
        }
        MPI_Recv(result, has_gaps ? 1 : LONG / 2, has_gaps ? gaps : MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < LONG / 2; i++)
            CHECK_EQ(result[has_gaps ? 2 * i : i], ends & 1 ? 2 * i : i);
        fclose(fopen(arrived, "w"));
    }
    MPI_Type_free(&gaps);
    MPI_Finalize();
}

/* ---- Tests for what can never come ---- */

static void test_for_ever(void)
{
    begin();
    MPI_Request request;
    if (rank == 0)
        MPI_Irecv(data, 1, MPI_INT, 1, 0, WORLD, &request);
    for (int done = rank != 0; !done; usleep((useconds_t)strtol(arguments[0], NULL, 10)))
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Finalize();
}

static void test_signal_for_ever(void)
{
    void *memory;
    rcoll_window *window;
    start();
    CHECK_OK(rcoll_window_alloc(0, 1, RCOLL_WORLD, &memory, &window));
    for (bool reached; rank == 0 && show(rcoll_signal_test(0, 1, window, &reached, NULL)) == RCOLL_OK;)
        usleep(1000);
    rcoll_finalize();
}

/* Rank 1 finalizes at once. Rank 0 tests for a message from it too, while it waits for a late rank 2. */
static void test_then_cancel(void)
{
    begin();
    if (rank == 2) {
        await_file(arguments[0]);
        MPI_Send(data, 1, MPI_INT, 0, 0, WORLD);
    }
    if (rank == 0) {
        MPI_Request requests[2];
        MPI_Irecv(data, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
        MPI_Irecv(result, 1, MPI_INT, 2, 0, WORLD, &requests[1]);
        for (int done = 0, index; !done; usleep(1000))
            MPI_Testany(2, requests, &index, &done, MPI_STATUS_IGNORE);
        for (int i = 0, done; i < 200; i++, usleep(1000))
            MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
        MPI_Cancel(&requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}

static void test_seldom_then_cancel(void)
{
    begin();
    if (rank == 0) {
        MPI_Request request;
        MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
        for (int done; access(arguments[0], F_OK) != 0; usleep(100000))
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}

/* ---- Memory ---- */

static size_t heap_mib(void)
{
    return heap_bytes() >> 20;
}

static void caches(void)
{
    enum { COMMS = 100, REQUESTS = 100000 };
    static MPI_Request requests[REQUESTS];
    MPI_Comm comms[COMMS];
    begin();
    size_t before = heap_mib();
    for (int i = 0; i < REQUESTS; i++)
        MPI_Recv_init(data, 1, MPI_INT, 0, 0, WORLD, &requests[i]);
    for (int i = 0; i < REQUESTS; i++)
        MPI_Request_free(&requests[i]);
    CHECK_THAT(heap_mib() - before <= 4, "freed requests hold %zu MiB", heap_mib() - before);

    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        for (int count = 60000; count < 60016; count++) {
            data[count - 1] = i;
            MPI_Ireduce(data, result, count, MPI_INT, MPI_SUM, 0, comms[i], requests);
            MPI_Wait(requests, MPI_STATUS_IGNORE);
            CHECK(rank != 0 || result[count - 1] == i * size);
        }
    }
    CHECK_THAT(heap_mib() - before <= 48, "plans hold %zu MiB", heap_mib() - before);
    MPI_Finalize();
}

/* Fields that alternate between two irregular types must not each get a copy of their type's blocks. */
static void alternating_fields(void)
{
    enum { COUNT = 2000 };
    static int displacements[COUNT], lengths[COUNT];
    static MPI_Aint offsets[COUNT];
    static MPI_Datatype fields[COUNT];
    MPI_Datatype kinds[2];
    MPI_Datatype whole;
    begin();
    for (int i = 1; i < COUNT; i++)
        displacements[i] = displacements[i - 1] + 2 + i % 3;
    MPI_Type_create_indexed_block(COUNT, 1, displacements, MPI_INT, &kinds[0]);
    MPI_Type_create_indexed_block(COUNT, 1, displacements, MPI_FLOAT, &kinds[1]);
    for (int i = 0; i < COUNT; i++) {
        lengths[i] = 1;
        offsets[i] = i * 40000L;
        fields[i] = kinds[i % 2];
    }
    size_t before = heap_mib();
    MPI_Type_create_struct(COUNT, lengths, offsets, fields, &whole);
    MPI_Type_commit(&whole);
    CHECK_THAT(heap_mib() - before <= 4, "the type holds %zu MiB", heap_mib() - before);
    MPI_Type_free(&whole);
    MPI_Type_free(&kinds[0]);
    MPI_Type_free(&kinds[1]);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv, (struct scenario[]){{"fairness", fairness},
                                                  {"bursts", bursts},
                                                  {"trickle", trickle},
                                                  {"test_for_ever", test_for_ever},
                                                  {"test_signal_for_ever", test_signal_for_ever},
                                                  {"test_then_cancel", test_then_cancel},
                                                  {"test_seldom_then_cancel", test_seldom_then_cancel},
                                                  {"overlap_with_gaps", overlap_with_gaps},
                                                  {"alternating_fields", alternating_fields},
                                                  {"caches", caches},
                                                  {0}});
}
