/* The accumulates of windows: that they are atomic, ordered and right for every layout. */
#include "tests/mpi/windows.h"

#include "tests/support/reports.h"

enum { ELEMENTS = 9000 }; /* of eight bytes, which is more than one message takes */

/* ---- Many ranks at one place ---- */

/* Each rank takes numbers from a counter at rank 0. Those of other hosts begin, so that a card has the
 * counter when rank 0 and its neighbours join in. */
static void draw_tickets(struct window *window)
{
    enum { EACH = 30 };
    int64_t tickets[EACH], sum = 0, total = (int64_t)EACH * ranks;
    bool is_early = strcmp(rcoll_path(RCOLL_WORLD, 0), "rdma") == 0;
    MPI_Win_lock_all(0, window->win);
    for (int i = 0; i < EACH; i++) {
        if (i == (is_early ? EACH / 2 : 0))
            MPI_Barrier(WORLD);
        MPI_Fetch_and_op(&(int64_t){1}, &tickets[i], MPI_INT64_T, 0, window->bases[0], MPI_SUM, window->win);
        MPI_Win_flush(0, window->win);
        CHECK(i == 0 || tickets[i] > tickets[i - 1]);
        sum += tickets[i];
    }
    meet(window);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT64_T, MPI_SUM, WORLD);
    CHECK_EQ(sum, total * (total - 1) / 2);
    CHECK_EQ(*(int64_t *)window->memory, rank == 0 ? total : 0);
    MPI_Win_unlock_all(window->win);
}

/* The target has every other double, and the origin every third. */
static void sum_through_types(struct window *window)
{
    enum { ROUNDS = 3 };
    static double operands[3 * ELEMENTS];
    MPI_Datatype origin, target;
    MPI_Type_create_resized(MPI_DOUBLE, 0, 3 * sizeof(double), &origin);
    MPI_Type_vector(ELEMENTS, 1, 2, MPI_DOUBLE, &target);
    MPI_Type_commit(&origin);
    MPI_Type_commit(&target);
    for (size_t i = 0; i < ELEMENTS; i++)
        operands[3 * i] = (double)i + 1;
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request request;
        MPI_Accumulate(operands, ELEMENTS, origin, 0, window->bases[0], 1, target, MPI_SUM, window->win);
        MPI_Raccumulate(operands, 1, MPI_DOUBLE, 0, window->bases[0], 1, MPI_DOUBLE, MPI_SUM, window->win,
                        &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    meet(window);
    const double *sums = (const double *)window->memory;
    for (size_t i = 0; rank == 0 && i < ELEMENTS; i++)
        CHECK(sums[2 * i] == (double)ROUNDS * ranks * (double)(i ? i + 1 : 2) && sums[2 * i + 1] == 0);
    MPI_Win_unlock(0, window->win);
    MPI_Type_free(&origin);
    MPI_Type_free(&target);
}

/* The word is the last four bytes of the window. */
static void count_by_swapping(struct window *window)
{
    enum { EACH = 10 };
    MPI_Win_lock_all(0, window->win);
    for (int swaps = 0, seen = 0; swaps < EACH;) {
        int expected = seen, next = seen + 1;
        MPI_Compare_and_swap(&next, &seen, &seen, MPI_INT, 0, window->bases[0] + 8, window->win);
        MPI_Win_flush(0, window->win);
        swaps += seen == expected;
    }
    meet(window);
    CHECK_EQ(((int *)window->memory)[2], rank == 0 ? EACH * ranks : 0);
    MPI_Win_unlock_all(window->win);
}

/* ---- One rank at one place ---- */

static void keep_order_at(const struct window *window, int target)
{
    static int64_t large[ELEMENTS], seen[ELEMENTS];
    MPI_Aint base = window->bases[target], last = base + (ELEMENTS - 1) * (MPI_Aint)sizeof(int64_t);
    int64_t two = 2, five = 5, before[3], swapped;
    MPI_Request request;
    for (int i = 0; i < ELEMENTS; i++)
        large[i] = 100 + i;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window->win);
    MPI_Fetch_and_op(&five, &before[0], MPI_INT64_T, target, last, MPI_SUM, window->win);
    MPI_Compare_and_swap(&two, &five, &swapped, MPI_INT64_T, target, last, window->win);
    MPI_Fetch_and_op(NULL, &before[1], MPI_INT64_T, target, last, MPI_NO_OP, window->win);
    MPI_Accumulate_c(large, ELEMENTS, MPI_INT64_T, target, base, ELEMENTS, MPI_INT64_T, MPI_SUM, window->win);
    MPI_Accumulate(&two, 1, MPI_INT64_T, target, last, 1, MPI_INT64_T, MPI_PROD, window->win);
    MPI_Fetch_and_op(&five, &before[2], MPI_INT64_T, target, last, MPI_SUM, window->win);
    memset(seen, 0xff, sizeof seen);
    static const int64_t zeros[ELEMENTS];
    MPI_Rget_accumulate(zeros, ELEMENTS, MPI_INT64_T, seen, ELEMENTS, MPI_INT64_T, target, base, ELEMENTS,
                        MPI_INT64_T, MPI_REPLACE, window->win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < ELEMENTS; i++)
        CHECK_EQ(seen[i], i < ELEMENTS - 1 ? large[i] : (2 + large[i]) * 2 + 5);
    MPI_Win_unlock(target, window->win);
    CHECK(before[0] == 0 && swapped == 5 && before[1] == 2 && before[2] == (2 + large[ELEMENTS - 1]) * 2);
}

static void keep_order(struct window *window)
{
    keep_order_at(window, right);
    MPI_Barrier(WORLD);
    keep_order_at(window, rank);
}

/* The target goes in and out of calls, so on one host the accumulates change between messages and copies. */
static void keep_order_while_the_target_comes_and_goes(struct window *window)
{
    enum { ROUNDS = 20, EACH = 20 };
    int values[EACH], before[EACH], last = ranks - 1;
    MPI_Win_lock_all(0, window->win);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request request;
        MPI_Ibarrier(WORLD, &request);
        for (int i = 0; rank == 0 && i < EACH; i++) {
            values[i] = round * EACH + i + 1;
            if (i % 2 == 0)
                MPI_Accumulate(&values[i], 1, MPI_INT, last, window->bases[last], 1, MPI_INT, MPI_REPLACE,
                               window->win);
            else
                MPI_Fetch_and_op(&values[i], &before[i], MPI_INT, last, window->bases[last], MPI_REPLACE,
                                 window->win);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_flush_local_all(window->win);
        for (int i = 1; rank == 0 && i < EACH; i += 2)
            CHECK_EQ(before[i], values[i] - 1);
    }
    MPI_Win_unlock_all(window->win);
}

/* These pairs have a gap inside, and there are more of them than one message has runs. */
static void locate_maxima(struct window *window)
{
    enum { PAIRS = 301 };
    struct pair {
        short value;
        short gap;
        int location;
    } ours[PAIRS], before[PAIRS], *theirs = (struct pair *)window->memory;
    for (int i = 0; i < PAIRS; i++) {
        ours[i] = (struct pair){(short)(i % 3), 1, 10 + i};
        theirs[i] = (struct pair){1, 77, 200};
        before[i].gap = 66;
    }
    MPI_Win_fence(0, window->win);
    MPI_Get_accumulate(ours, PAIRS, MPI_SHORT_INT, before, PAIRS, MPI_SHORT_INT, right, window->bases[right],
                       PAIRS, MPI_SHORT_INT, MPI_MAXLOC, window->win);
    MPI_Win_fence(0, window->win);
    for (int i = 0; i < PAIRS; i++) {
        bool ours_wins = i % 3 == 2 || (i % 3 == 1 && 10 + i < 200);
        CHECK(before[i].value == 1 && before[i].gap == 66 && before[i].location == 200);
        CHECK(theirs[i].value == (ours_wins ? i % 3 : 1) && theirs[i].gap == 77);
        CHECK_EQ(theirs[i].location, ours_wins ? 10 + i : 200);
    }
}

/* As a message may be shorter than its receive, there may be operands for only the start of the target. */
static void apply_every_operator(struct window *window)
{
    static const struct {
        MPI_Op op;
        int result;
    } rows[] = {{MPI_SUM, 22}, {MPI_PROD, 120}, {MPI_MIN, 10},     {MPI_MAX, 12},
                {MPI_BAND, 8}, {MPI_BOR, 14},   {MPI_BXOR, 6},     {MPI_LAND, 1},
                {MPI_LOR, 1},  {MPI_LXOR, 0},   {MPI_REPLACE, 10}, {MPI_NO_OP, 12}};
    int *words = (int *)window->memory, before[2 * LENGTH(rows)] = {0}, ten = 10;
    for (size_t i = 0; i < LENGTH(before); i++)
        words[i] = 12;
    MPI_Win_fence(0, window->win);
    for (size_t i = 0; i < LENGTH(rows); i++)
        MPI_Get_accumulate_c(&ten, 1, MPI_INT, &before[2 * i], 2, MPI_INT, right,
                             window->bases[right] + 8 * (MPI_Aint)i, 2, MPI_INT, rows[i].op, window->win);
    MPI_Win_fence(0, window->win);
    for (size_t i = 0; i < LENGTH(before); i++)
        CHECK(before[i] == 12 && words[i] == (i % 2 ? 12 : rows[i / 2].result));
}

/* A token goes round the ring, and each rank polls its own part for it. */
static void poll_own_window(struct window *window)
{
    int token = 0, one = 1, got = 0;
    MPI_Aint base = window->bases[right];
    MPI_Request requests[4];
    MPI_Win_lock_all(0, window->win);
    while (rank > 0 && !token) {
        MPI_Fetch_and_op(NULL, &token, MPI_INT, rank, window->bases[rank], MPI_NO_OP, window->win);
        MPI_Win_flush_local(rank, window->win);
    }
    MPI_Rput_c(&one, 1, MPI_INT, right, base + 4, 1, MPI_INT, window->win, &requests[0]);
    MPI_Win_flush(right, window->win);
    MPI_Rget_c(&got, 1, MPI_INT, right, base + 4, 1, MPI_INT, window->win, &requests[1]);
    MPI_Raccumulate_c(&one, 1, MPI_INT, right, base, 1, MPI_INT, MPI_SUM, window->win, &requests[2]);
    MPI_Rget_accumulate_c(NULL, 0, MPI_INT, &token, 1, MPI_INT, right, base, 1, MPI_INT, MPI_NO_OP,
                          window->win, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    CHECK(token == 1 && got == 1);
    MPI_Win_unlock_all(window->win);
}

CASE(window_accumulates)
{
    on_each_flavor(sizeof(int64_t), draw_tickets);
    on_each_flavor(2 * sizeof(double[ELEMENTS]), sum_through_types);
    on_each_flavor(3 * sizeof(int), count_by_swapping);
    on_each_flavor(sizeof(int64_t[ELEMENTS]), keep_order);
    on_each_flavor(sizeof(int), keep_order_while_the_target_comes_and_goes);
    on_each_flavor(4096, locate_maxima);
    on_each_flavor(4096, apply_every_operator);
    on_each_flavor(2 * sizeof(int), poll_own_window);
}

/* For two ranks over RDMA. */
CASE(special_window_uses_the_card)
{
    struct window window = open_window(MPI_WIN_FLAVOR_CREATE, sizeof(int64_t[ELEMENTS + 1]));
    static int64_t data[ELEMENTS];
    int64_t before = -1;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window.win);
    if (rank == 0) {
        uint64_t writes = counter("rdma_writes"), reads = counter("rdma_reads"),
                 atomics = counter("rdma_atomics");
        data[ELEMENTS - 1] = 5;
        MPI_Put(data, ELEMENTS, MPI_INT64_T, 1, 8, ELEMENTS, MPI_INT64_T, window.win);
        MPI_Win_flush(1, window.win);
        CHECK(counter("rdma_writes") > writes && counter("rdma_reads") == reads + 1);
        data[ELEMENTS - 1] = 0;
        MPI_Get(data, ELEMENTS, MPI_INT64_T, 1, 8, ELEMENTS, MPI_INT64_T, window.win);
        MPI_Win_flush(1, window.win);
        CHECK(counter("rdma_reads") > reads + 1 && data[ELEMENTS - 1] == 5);

        MPI_Accumulate(&(int64_t){3}, 1, MPI_INT64_T, 1, 0, 1, MPI_INT64_T, MPI_SUM, window.win);
        MPI_Compare_and_swap(&(int64_t){10}, &(int64_t){3}, &before, MPI_INT64_T, 1, 0, window.win);
        MPI_Win_flush(1, window.win);
        CHECK(before == 3 && counter("rdma_atomics") == atomics + 2);
    }
    /* The owner's own accumulate needs its CPU, so the card must give way, and for good. */
    for (int turn = 1; turn >= 0; turn--) {
        MPI_Barrier(WORLD);
        uint64_t atomics = counter("rdma_atomics");
        if (rank == turn)
            MPI_Fetch_and_op(&(int64_t){1}, &before, MPI_INT64_T, 1, 0, MPI_SUM, window.win);
        MPI_Win_flush(1, window.win);
        CHECK(rank != turn || (before == 11 - turn && counter("rdma_atomics") == atomics));
    }
    MPI_Win_unlock_all(window.win);
    close_window(&window);
}
