/* One rank stays outside the library until another has finished a call that needs it: away_ranks SCENARIO.
 * Without a progress thread, each of these would wait for ever. */
#include "tests/progress/ranks.h"

#include <fenv.h>
#include <pthread.h>

static int data[LONG], result[LONG];
static int absences;

static const char *file_for(const char *event)
{
    static char path[32];
    snprintf(path, sizeof path, "%s.%d", event, absences);
    return path;
}

/* The ranks take turns by files. One calls stay_away, and the other works between the two calls below. */
static void stay_away(void)
{
    create_file(file_for("left"));
    await_file(file_for("done"));
    absences++;
}

static void await_absence(void)
{
    await_file(file_for("left"));
}

static void end_absence(void)
{
    create_file(file_for("done"));
    absences++;
}

/* ---- Operations ---- */

static void long_receive(void)
{
    MPI_Request request;
    if (rank == 0) {
        MPI_Irecv(result, LONG, MPI_INT, 1, 0, WORLD, &request);
        stay_away();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check_filled(result, LONG, 1);
        CHECK(counter("progress_thread_moves") > 0);
        return;
    }
    fill(data, LONG, 1);
    await_absence();
    MPI_Send(data, LONG, MPI_INT, 0, 0, WORLD);
    end_absence();
}

/* Data with gaps cannot be fetched by its receiver, and a buffered send has a hook that the thread leaves. */
static void long_sends(void)
{
    if (rank == 1) {
        await_absence();
        for (int tag = 0; tag < 2; tag++) {
            MPI_Recv(result, LONG, MPI_INT, 0, tag, WORLD, MPI_STATUS_IGNORE);
            check_filled(result, LONG, 2);
        }
        MPI_Recv(result, LONG / 2, MPI_INT, 0, 2, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < LONG / 2; i++)
            CHECK_EQ(result[i], 2 + 2 * i);
        end_absence();
        return;
    }
    MPI_Request requests[2];
    MPI_Datatype every_other;
    MPI_Type_vector(LONG / 2, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    fill(data, LONG, 2);
    MPI_Isend(data, LONG, MPI_INT, 1, 0, WORLD, &requests[0]);
    MPI_Bsend(data, LONG, MPI_INT, 1, 1, WORLD);
    MPI_Isend(data, 1, every_other, 1, 2, WORLD, &requests[1]);
    MPI_Type_free(&every_other);
    stay_away();
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void finish_without_rank_0(MPI_Request *request)
{
    if (rank == 0)
        stay_away();
    MPI_Wait(request, MPI_STATUS_IGNORE);
    if (rank == 1)
        end_absence();
}

static void collectives(void)
{
    MPI_Request persistent;
    MPI_Allreduce_init(data, result, LONG, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &persistent);
    for (int round = 0; round < 3; round++) {
        MPI_Request request = persistent;
        fill(data, LONG, round);
        if (rank == 1)
            await_absence();
        if (round == 0)
            MPI_Iallreduce(data, result, LONG, MPI_INT, MPI_SUM, WORLD, &request);
        else
            MPI_Start(&request);
        finish_without_rank_0(&request);
        for (int i = 0; i < LONG; i++)
            CHECK_EQ(result[i], 2 * (round + i));
    }
    MPI_Request_free(&persistent);
}

/* First the target is away, and then the origin. */
static void puts_and_flushes(void)
{
    void *memory;
    rcoll_window *window;
    CHECK_OK(rcoll_window_alloc(sizeof data, 1, RCOLL_WORLD, &memory, &window));
    fill(data, LONG, 3 + rank);
    if (rank == 0) {
        stay_away();
        CHECK_OK(rcoll_put_signal_async(data, sizeof data, 1, 0, 0, window));
        stay_away();
        CHECK_OK(rcoll_signal_wait(0, 1, window, NULL));
    } else {
        await_absence();
        CHECK_OK(rcoll_put_signal(data, sizeof data, 0, 0, 0, window));
        CHECK_OK(rcoll_flush(0, window));
        end_absence();
        await_absence();
        CHECK_OK(rcoll_signal_wait(0, 1, window, NULL));
        end_absence();
    }
    check_filled(memory, LONG, 4 - rank);
    CHECK_OK(rcoll_window_free(window));
}

static void cancellation(void)
{
    if (rank == 0) {
        stay_away();
        return;
    }
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    await_absence();
    MPI_Isend(data, LONG, MPI_INT, 0, 7, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    end_absence();
}

/* More than a ring, or the receives of a queue pair, can hold. */
static void eager_messages(void)
{
    enum { MESSAGES = 600, COUNT = 100 };
    if (rank == 0)
        stay_away();
    else
        await_absence();
    for (int i = 0; i < MESSAGES; i++) {
        fill(data, COUNT, i);
        if (rank == 1) {
            MPI_Send(data, COUNT, MPI_INT, 0, 0, WORLD);
            continue;
        }
        MPI_Recv(result, COUNT, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        check_filled(result, COUNT, i);
    }
    if (rank == 1)
        end_absence();
}

/* TCP holds all but the first of such a burst for the next poll, which only the thread will make. */
static void burst_of_short_sends(void)
{
    enum { MESSAGES = 20 };
    MPI_Request requests[MESSAGES];
    if (rank == 0) {
        fill(data, MESSAGES, 5);
        for (int i = 0; i < MESSAGES; i++)
            MPI_Isend(&data[i], 1, MPI_INT, 1, 0, WORLD, &requests[i]);
        stay_away();
        MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
        return;
    }
    await_absence();
    for (int i = 0; i < MESSAGES; i++)
        MPI_Recv(&result[i], 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    check_filled(result, MESSAGES, 5);
    end_absence();
}

static void operations(void)
{
    begin();
    burst_of_short_sends();
    long_receive();
    long_sends();
    collectives();
    puts_and_flushes();
    cancellation();
    eager_messages();
    MPI_Finalize();
}

/* Init connects neither ranks 1 and 2, nor ranks 1 and 3. Rank 1 begins one handshake and answers another. */
static void first_messages(void)
{
    MPI_Request request;
    begin();
    fill(data, LONG, rank);
    if (rank == 1) {
        MPI_Isend(data, LONG, MPI_INT, 2, 0, WORLD, &request);
        stay_away();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        stay_away();
        MPI_Recv(result, 1, MPI_INT, 3, 0, WORLD, MPI_STATUS_IGNORE);
        check_filled(result, 1, 3);
    } else if (rank == 2) {
        await_absence();
        MPI_Recv(result, LONG, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        check_filled(result, LONG, 1);
        end_absence();
    } else if (rank == 3) {
        absences++;
        await_absence();
        MPI_Send(data, 1, MPI_INT, 1, 0, WORLD);
        end_absence();
    }
    MPI_Finalize();
}

/* ---- Errors ---- */

/* Rank 0's thread finds the mismatch. Rank 1's send fails, and ends only once that thread has dropped it. */
static void failure(void)
{
    rcoll_request *broadcast;
    start();
    if (rank == 1)
        await_absence();
    CHECK_OK(rcoll_ibcast(data, rank == 0 ? 2 : 1, RCOLL_INT32, 1, RCOLL_WORLD, &broadcast));
    if (rank == 0) {
        stay_away();
        show(rcoll_wait(&broadcast, NULL));
    } else {
        show(rcoll_ssend(data, LONG, RCOLL_INT32, 0, 0, RCOLL_WORLD));
        end_absence();
        rcoll_wait(&broadcast, NULL);
    }
    rcoll_finalize();
}

/* ---- The same bits ---- */

static void rounding(void)
{
    enum { COUNT = LONG / 2 };
    static double terms[COUNT];
    static double sums[COUNT];
    begin();
    for (int i = 0; i < COUNT; i++)
        terms[i] = rank == 0 ? 1 : 0x1p-80;
    /* The second round shows that the first one's mode has not stayed with the thread. */
    for (int upward = 1; upward >= 0; upward--) {
        MPI_Request request;
        if (rank == 1)
            await_absence();
        fesetround(upward ? FE_UPWARD : FE_TONEAREST);
        MPI_Iallreduce(terms, sums, COUNT, MPI_DOUBLE, MPI_SUM, WORLD, &request);
        fesetround(FE_DOWNWARD);
        finish_without_rank_0(&request);
        CHECK_EQ(fegetround(), FE_DOWNWARD);
        for (int i = 0; i < COUNT; i++)
            CHECK_THAT(sums[i] == (upward ? 1 + 0x1p-52 : 1), "sum %d is %a", i, sums[i]);
    }
    fesetround(FE_TONEAREST);
    MPI_Finalize();
}

/* ---- The program's own code ---- */

static pthread_t main_thread;
static int callbacks;

static void note_callback(void)
{
    CHECK(pthread_equal(pthread_self(), main_thread));
    callbacks++;
}

static void add(const void *left, void *right, size_t count, void *unused)
{
    (void)unused;
    note_callback();
    CHECK_OK(rcoll_free(NULL)); /* takes the lock */
    for (size_t i = 0; i < count; i++)
        ((int *)right)[i] += ((const int *)left)[i];
}

static void completed(void *unused, int outcome, const rcoll_status *status)
{
    (void)unused, (void)status;
    CHECK_OK(outcome);
    note_callback();
}

/* The synchronous send follows the reduction's first message, so the thread has both when the send ends. */
static void program_code(void)
{
    static const rcoll_hooks hooks = {.struct_bytes = sizeof hooks, .complete = completed};
    rcoll_request *requests[2] = {NULL, NULL};
    rcoll_op *op;
    main_thread = pthread_self();
    start();
    CHECK_OK(rcoll_op_create(add, sizeof(int), NULL, &op));
    fill(data, 1, 5);
    if (rank == 1)
        await_absence();
    CHECK_OK(rcoll_iallreduce(data, result, 1, RCOLL_INT32, op, RCOLL_WORLD, &requests[0]));
    if (rank == 0) {
        CHECK_OK(rcoll_irecv(NULL, 0, RCOLL_BYTE, 1, 0, RCOLL_WORLD, &requests[1]));
        CHECK_OK(rcoll_request_set_hooks(requests[1], &hooks, NULL));
        stay_away();
        CHECK_EQ(callbacks, 0);
    } else {
        CHECK_OK(rcoll_ssend(NULL, 0, RCOLL_BYTE, 0, 0, RCOLL_WORLD));
        end_absence();
    }
    CHECK_OK(rcoll_wait_all(requests, 2, NULL));
    CHECK_EQ(result[0], 10);
    CHECK_EQ(callbacks, rank == 0 ? 2 : 1);
    rcoll_op_free(op);
    CHECK_OK(rcoll_finalize());
}

static int late[LONG];

/* It ends by starting a transfer that nobody waits for. */
static int clean_up(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    MPI_Request request;
    collectives();
    callbacks++;
    if (rank == 0) {
        MPI_Probe(1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(late, LONG, MPI_INT, 1, 0, WORLD, &request);
    } else {
        fill(late, LONG, 6);
        MPI_Isend(late, LONG, MPI_INT, 0, 0, WORLD, &request);
    }
    return MPI_Request_free(&request);
}

/* Clean-up code still has the thread, and finalize takes over a transfer that the thread may have begun. */
static void finalize(void)
{
    int key;
    begin();
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
    CHECK_EQ(MPI_Finalize(), MPI_SUCCESS);
    CHECK_EQ(callbacks, 1);
    check_filled(late, LONG, 6);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv, (const struct scenario[]){{"operations", operations},
                                                        {"first_messages", first_messages},
                                                        {"failure", failure},
                                                        {"rounding", rounding},
                                                        {"program_code", program_code},
                                                        {"finalize", finalize},
                                                        {0}});
}
