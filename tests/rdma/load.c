/* load SEED FILE: seeded random rounds of messages, collectives and accesses to windows, in which every byte
 * is checked. Rank 0 prints "running" after the first round. The job ends a few rounds after the file has
 * appeared.
 *
 * Buffers are used again with new data, so a write that comes late or twice shows. */
#include "tests/support/reports.h"

#include <stdlib.h>

enum { MESSAGES = 5, PUTS = 4, ADDS = 3, LONGEST = 300000, LAST_ROUNDS = 4 };

static int rank, ranks;
static uint64_t state; /* all ranks draw the same numbers */
static size_t round_number;

static size_t draw(size_t limit)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(state >> 33) % limit;
}

/* Inline, in one receive buffer, in several, or by rendezvous. */
static size_t draw_length(void)
{
    static const size_t limits[] = {9, 300, 300, 9000, 9000, 66000, LONGEST};
    return draw(limits[draw(LENGTH(limits))]);
}

static uint8_t byte_at(size_t index, size_t name)
{
    return (uint8_t)(index + (index >> 8) * 7 + (index >> 16) * 13 + name);
}

/* Tells apart the data of each rank, round and transfer. */
static size_t name_of(int owner, size_t transfer)
{
    return (size_t)owner * 101 + round_number * 31 + transfer * 3;
}

static void fill(uint8_t *data, size_t bytes, size_t name)
{
    for (size_t i = 0; i < bytes; i++)
        data[i] = byte_at(i, name);
}

static void verify(const char *what, const uint8_t *data, size_t bytes, size_t name)
{
    for (size_t i = 0; i < bytes; i++)
        CHECK_THAT(data[i] == byte_at(i, name), "rank %d, round %zu: byte %zu of %zu is wrong in %s", rank,
                   round_number, i, bytes, what);
}

/* Each transfer has a place to send from and one to receive into, in plain and in registered memory. */
static struct place {
    uint8_t out[LONGEST], in[LONGEST];
} plain[MESSAGES], *registered;

static struct place *draw_place(size_t transfer)
{
    return draw(2) ? &plain[transfer] : &registered[transfer];
}

/* The messages have one tag, so they match only if they come in order. */
static void exchange(int to, int from)
{
    rcoll_request *requests[2 * MESSAGES];
    rcoll_status statuses[2 * MESSAGES];
    size_t lengths[MESSAGES];
    uint8_t *inputs[MESSAGES];
    for (size_t i = 0; i < MESSAGES; i++) {
        uint8_t *output = draw_place(i)->out;
        inputs[i] = draw_place(i)->in;
        lengths[i] = draw_length();
        fill(output, lengths[i], name_of(rank, i));
        CHECK_OK(rcoll_irecv(inputs[i], LONGEST, RCOLL_BYTE, from, 0, RCOLL_WORLD, &requests[i]));
        CHECK_OK(rcoll_isend(output, lengths[i], RCOLL_BYTE, to, 0, RCOLL_WORLD, &requests[MESSAGES + i]));
    }
    CHECK_OK(rcoll_wait_all(requests, LENGTH(requests), statuses));
    for (size_t i = 0; i < MESSAGES; i++) {
        CHECK_EQ(statuses[i].bytes, lengths[i]);
        verify("a message", inputs[i], lengths[i], name_of(from, i));
    }
}

static void sum(void)
{
    static uint32_t data[LONGEST / sizeof(uint32_t)];
    size_t count = draw_length() / sizeof *data;
    for (size_t i = 0; i < count; i++)
        data[i] = (uint32_t)(i + round_number) * (rank + 1U);
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, data, count, RCOLL_UINT32, RCOLL_SUM, RCOLL_WORLD));
    for (size_t i = 0; i < count; i++)
        CHECK_EQ(data[i], (uint32_t)((i + round_number) * ranks * (ranks + 1) / 2));
}

static void broadcast(void)
{
    int root = (int)draw((size_t)ranks);
    size_t bytes = draw_length();
    fill(plain->in, bytes, name_of(rank, 0));
    CHECK_OK(rcoll_bcast(plain->in, bytes, RCOLL_BYTE, root, RCOLL_WORLD));
    verify("a broadcast", plain->in, bytes, name_of(root, 0));
}

static rcoll_window *mailbox;
static uint8_t (*boxes)[LONGEST];

/* A target overwrites each put as soon as it has had the signal, and that must last. */
static void put(int to, int from)
{
    size_t lengths[PUTS];
    uint64_t count;
    for (size_t i = 0; i < PUTS; i++) {
        uint8_t *output = draw_place(i)->out;
        lengths[i] = draw_length();
        fill(output, lengths[i], name_of(rank, i));
        CHECK_OK(rcoll_put_signal(output, lengths[i], to, i * LONGEST, 0, mailbox));
        fill(output, lengths[i], name_of(rank, i) + 1);
    }
    for (size_t i = 0; i < PUTS; i++) {
        CHECK_OK(rcoll_signal_wait(0, round_number * PUTS + i + 1, mailbox, &count));
        verify("a put", boxes[i], lengths[i], name_of(from, i));
        fill(boxes[i], lengths[i], name_of(from, i) + 2);
    }
    CHECK_OK(rcoll_flush_all(mailbox));
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    CHECK_OK(rcoll_signal_wait(0, 0, mailbox, &count));
    CHECK_EQ(count, (round_number + 1) * PUTS);
    for (size_t i = 0; i < PUTS; i++)
        verify("what replaced a put", boxes[i], lengths[i], name_of(from, i) + 2);
}

static rcoll_window *ledger;
static struct page {
    int64_t total;
    uint8_t text[LONGEST];
} * page;

/* Each rank adds to the total of the next alone, so it knows what every fetch must give. */
static void get_and_add(int from)
{
    uint8_t *input = draw_place(0)->in;
    size_t bytes = draw_length();
    fill(input, bytes, (size_t)from + 1);
    CHECK_OK(rcoll_window_move(RCOLL_GET, input, bytes, from, offsetof(struct page, text), ledger));
    int64_t before[ADDS];
    static const int64_t one = 1;
    for (size_t i = 0; i < ADDS; i++) {
        rcoll_access add = {.action = RCOLL_ACCUMULATE,
                            .target = (rank + 1) % ranks,
                            .bytes = sizeof one,
                            .span = sizeof one,
                            .data = &one,
                            .result = &before[i],
                            .fetches = true,
                            .type = RCOLL_INT64,
                            .element_bytes = sizeof one,
                            .op = RCOLL_SUM};
        CHECK_OK(rcoll_window_access(&add, ledger, NULL));
    }
    CHECK_OK(rcoll_window_complete_accesses(RCOLL_ALL_RANKS, false, ledger));
    verify("a get", input, bytes, (size_t)from);
    for (size_t i = 0; i < ADDS; i++)
        CHECK_EQ(before[i], round_number * ADDS + i);
}

static void open_windows(void)
{
    CHECK_OK(rcoll_window_alloc(PUTS * sizeof *boxes, 1, RCOLL_WORLD, (void **)&boxes, &mailbox));
    CHECK_OK(
        rcoll_window_create(RCOLL_WINDOW_ALLOCATED, (void **)&page, sizeof *page, 1, RCOLL_WORLD, &ledger));
    fill(page->text, LONGEST, (size_t)rank);
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    CHECK_OK(rcoll_window_lock(RCOLL_ALL_RANKS, false, false, ledger));
}

static void close_windows(void)
{
    CHECK_OK(rcoll_window_unlock(RCOLL_ALL_RANKS, ledger));
    CHECK_OK(rcoll_window_free(ledger));
    CHECK_OK(rcoll_window_free(mailbox));
}

static void run_round(void)
{
    int step = 1 + (int)draw((size_t)ranks - 1);
    int to = (rank + step) % ranks;
    int from = (rank + ranks - step) % ranks;
    exchange(to, from);
    sum();
    put(to, from);
    broadcast();
    get_and_add(from);
    round_number++;
}

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 3);
    state = strtoull(argv[1], NULL, 10);
    CHECK_OK(rcoll_init());
    rank = rcoll_rank(RCOLL_WORLD);
    ranks = rcoll_size(RCOLL_WORLD);
    CHECK_OK(rcoll_alloc(sizeof plain, (void **)&registered));
    open_windows();
    for (int32_t endings = 0; endings < LAST_ROUNDS;) {
        run_round();
        if (rank == 0 && round_number == 1 && puts("running") >= 0)
            fflush(stdout);
        endings += rank == 0 && access(argv[2], F_OK) == 0;
        CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &endings, 1, RCOLL_INT32, RCOLL_MAX, RCOLL_WORLD));
    }
    /* Windows that are made now get their keys from the rails that are left. */
    close_windows();
    open_windows();
    round_number = 0;
    run_round();
    close_windows();
    printf("rank %d: rdma_rails_lost %llu\n", rank, (unsigned long long)counter("rdma_rails_lost"));
    CHECK_OK(rcoll_free(registered));
    CHECK_OK(rcoll_finalize());
    return 0;
}
