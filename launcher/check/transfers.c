/* Long transfers between one pair of hosts on RDMA: how fast they are from each kind of memory, what they
 * copy and register, and whether they go on while the program is away. Every word that arrives is checked.
 *
 * What this finds depends on the cards, the kernel and the limits, which a cluster's hosts usually share. So
 * one pair stands for all, and the time does not grow with the number of hosts. */
#include "launcher/check/check.h"

#include "rcoll_ext.h"
#include "runtime/base/clock.h"
#include "runtime/base/numbers.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

/* A cache may wait for a buffer's second use before it registers the buffer, so two calls warm it up. */
enum { WARMING_CALLS = 2, TIMED_CALLS = 3, SHORTEST_BYTES = 64 << 10, LONGEST_BYTES = 16 << 20 };
/* Above LONG_BYTES, a length is left out if the link would take longer than this for it. */
#define LONGEST_TIME (20 * RCOLL_MILLISECOND)

/* One rank's part in a series of calls. */
struct series {
    rcoll_comm *pair;
    int me; /* 0 or 1 */
    enum operation operation;
    enum memory memory;
    size_t bytes;
    uint64_t *input, *output; /* a send has only one of them at each end */
    uint64_t wrong_words;
};

/* What one call has cost. The time is that of the slower rank, and the counts are this rank's. */
struct cost {
    int64_t time;
    uint64_t bytes_copied, registrations;
};

/* ---- Buffers ---- */

static int get_buffer(const struct series *series, uint64_t **buffer)
{
    void *memory;
    if (series->memory == MEMORY_RCOLL_ALLOC) {
        int rc = rcoll_alloc(series->bytes, &memory);
        if (rc < 0)
            return rc;
    } else {
        /* The address of the previous buffer is a hint, which the kernel follows if it is still free. */
        memory = mmap(*buffer, series->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        need(memory == MAP_FAILED ? NULL : memory);
    }
    *buffer = memset(memory, 0, series->bytes); /* so that no page fault is timed */
    return RCOLL_OK;
}

static int get_buffers(struct series *series)
{
    bool both = series->operation != OPERATION_SEND;
    int rc = RCOLL_OK;
    if (both || series->me == 0)
        rc = get_buffer(series, &series->input);
    if (rc == RCOLL_OK && (both || series->me == 1))
        rc = get_buffer(series, &series->output);
    return rc;
}

/* The series keeps the addresses, for get_buffers to use again. */
static void release_buffers(const struct series *series)
{
    void *buffers[] = {series->input, series->output};
    for (size_t i = 0; i < RCOLL_LENGTH(buffers); i++)
        if (buffers[i] && series->memory == MEMORY_RCOLL_ALLOC)
            rcoll_free(buffers[i]);
        else if (buffers[i])
            munmap(buffers[i], series->bytes);
}

/* ---- One call ---- */

/* No two calls, ranks or places have the same word, so old or misplaced data cannot pass for right. */
static uint64_t word_of(uint64_t call, int rank, size_t index)
{
    return (call << 32 | (uint64_t)rank << 31 | index) * 0x9e3779b97f4a7c15;
}

static void check_output(struct series *series, uint64_t call)
{
    for (size_t i = 0; series->output && i < series->bytes / sizeof(uint64_t); i++) {
        uint64_t expected = word_of(call, 1 - series->me, i);
        if (series->operation == OPERATION_ALLREDUCE)
            expected += word_of(call, series->me, i);
        series->wrong_words += series->output[i] != expected;
    }
}

static uint64_t counter(const char *wanted)
{
    uint64_t value;
    const char *name;
    for (size_t i = 0; (name = rcoll_counter(i, &value)); i++)
        if (strcmp(name, wanted) == 0)
            return value;
    return 0;
}

static int start(const struct series *series, rcoll_request *requests[2])
{
    size_t words = series->bytes / sizeof(uint64_t);
    int peer = 1 - series->me;
    if (series->operation == OPERATION_ALLREDUCE)
        return rcoll_iallreduce(series->input, series->output, words, RCOLL_UINT64, RCOLL_SUM, series->pair,
                                &requests[0]);
    int rc = RCOLL_OK;
    if (series->output)
        rc = rcoll_irecv(series->output, words, RCOLL_UINT64, peer, 0, series->pair, &requests[0]);
    if (rc == RCOLL_OK && series->input)
        rc = rcoll_isend(series->input, words, RCOLL_UINT64, peer, 0, series->pair, &requests[1]);
    return rc;
}

/* Stays out of the library for at least `time`, and returns how long it was. */
static int64_t stay_away(enum absence absence, int64_t time)
{
    int64_t begun = rcoll_now(), gone = 0;
    for (; gone < time; gone = rcoll_now() - begun)
        if (absence == ABSENCE_SLEEPING)
            nanosleep(&(struct timespec){(time - gone) / RCOLL_SECOND, (time - gone) % RCOLL_SECOND}, NULL);
    return gone;
}

/* Starts the operation on new data, stays away, and waits for it. The time away is not part of the cost. */
static int call_after(struct series *series, enum absence absence, int64_t time_away, struct cost *cost)
{
    static uint64_t calls;
    calls++;
    for (size_t i = 0; series->input && i < series->bytes / sizeof(uint64_t); i++)
        series->input[i] = word_of(calls, series->me, i);

    /* The peer may leave the barrier first, so its data may begin to arrive inside it. */
    uint64_t bytes_copied = counter("rdma_bytes_copied"), registrations = counter("rdma_registrations");
    int rc = rcoll_barrier(series->pair);
    if (rc < 0)
        return rc;
    rcoll_request *requests[2] = {NULL, NULL};
    int64_t begun = rcoll_now();
    rc = start(series, requests);
    if (rc < 0)
        return rc;
    begun += stay_away(absence, time_away);
    rc = rcoll_wait_all(requests, 2, NULL);
    /* A short send ends before its data arrives, and the receiver may start its clock late. */
    if (rc == RCOLL_OK && series->operation == OPERATION_SEND)
        rc = rcoll_barrier(series->pair);
    if (rc < 0)
        return rc;
    int64_t time = rcoll_now() - begun;
    cost->bytes_copied = counter("rdma_bytes_copied") - bytes_copied;
    cost->registrations = counter("rdma_registrations") - registrations;

    /* The data is checked only after this call, as the peer's time may depend on this rank's progress. */
    rc = rcoll_allreduce(&time, &cost->time, 1, RCOLL_INT64, RCOLL_MAX, series->pair);
    check_output(series, calls);
    return rc;
}

static int call(struct series *series, struct cost *cost)
{
    return call_after(series, ABSENCE_COMPUTING, 0, cost);
}

static int warm_up(struct series *series)
{
    struct cost ignored;
    int rc = RCOLL_OK;
    for (int i = 0; i < WARMING_CALLS && rc == RCOLL_OK; i++)
        rc = call(series, &ignored);
    return rc;
}

/* ---- A series of calls ---- */

/* Leaves the buffers as their kind of memory has them before a timed call. */
static int prepare(struct series *series, bool first)
{
    int rc = RCOLL_OK;
    /* A buffer that is to be remapped must be in use first, or no registration of it could go stale. */
    if (series->memory == MEMORY_REMAPPED || (first && series->memory != MEMORY_FRESH))
        rc = warm_up(series);
    if (rc == RCOLL_OK && (series->memory == MEMORY_REMAPPED || series->memory == MEMORY_FRESH)) {
        release_buffers(series);
        rc = get_buffers(series);
    }
    return rc;
}

/* Lowers *time to the shortest of a few calls. */
static int time_calls_after(struct series *series, enum absence absence, int64_t time_away, int64_t *time)
{
    for (int i = 0; i < TIMED_CALLS; i++) {
        struct cost cost;
        int rc = call_after(series, absence, time_away, &cost);
        if (rc < 0)
            return rc;
        *time = cost.time < *time ? cost.time : *time;
    }
    return RCOLL_OK;
}

static int measure_overlap(struct series *series, int64_t whole, struct transfer *transfer)
{
    int rc = RCOLL_OK;
    for (enum absence absence = 0; absence < ABSENCES && rc == RCOLL_OK; absence++) {
        /* The margin lets a thread wake up, and lets the transfer be slower than at its best. */
        int64_t left = INT64_MAX;
        rc = time_calls_after(series, absence, 3 * whole + 10 * RCOLL_MILLISECOND, &left);
        transfer->share_left[absence] = (double)left / (double)whole;
    }
    return rc;
}

/* Both ranks of the pair call this, and both get the figures. After a failure the job is about to end, and
 * a request may still be open, so the buffers are left as they are. */
static int measure(rcoll_comm *pair, struct transfer *transfer)
{
    struct series series = {.pair = pair,
                            .me = rcoll_rank(pair),
                            .operation = transfer->operation,
                            .memory = transfer->memory,
                            .bytes = transfer->bytes};
    enum { COPIED, REGISTERED, WRONG, TOTALS };
    uint64_t totals[TOTALS] = {0};
    int64_t best = INT64_MAX;
    int rc = get_buffers(&series);
    for (int i = 0; i < TIMED_CALLS && rc == RCOLL_OK; i++) {
        struct cost cost = {0};
        rc = prepare(&series, i == 0);
        if (rc == RCOLL_OK)
            rc = call(&series, &cost);
        best = cost.time < best ? cost.time : best;
        totals[COPIED] += cost.bytes_copied;
        totals[REGISTERED] += cost.registrations;
    }
    if (rc == RCOLL_OK && has_overlap_figures(transfer))
        rc = measure_overlap(&series, best, transfer);
    if (rc < 0)
        return rc;
    release_buffers(&series);

    totals[WRONG] = series.wrong_words;
    rc = rcoll_allreduce(RCOLL_IN_PLACE, totals, TOTALS, RCOLL_UINT64, RCOLL_SUM, pair);
    /* Each direction has two ends that could copy. An allreduce of two ranks sends its length each way. */
    int ends = transfer->operation == OPERATION_SEND ? 2 : 4;
    transfer->megabytes_per_second = (double)transfer->bytes * RCOLL_MICROSECOND / (double)best;
    transfer->share_copied = (double)totals[COPIED] / (double)transfer->bytes / ends / TIMED_CALLS;
    transfer->registrations = (double)totals[REGISTERED] / TIMED_CALLS;
    transfer->wrong_words = totals[WRONG];
    return rc;
}

/* ---- All of them ---- */

static size_t list_transfers(const struct link *link, struct transfer *list)
{
    size_t longest = LONGEST_BYTES;
    while (longest > LONG_BYTES &&
           (double)longest * RCOLL_MICROSECOND > link->megabytes_per_second * LONGEST_TIME)
        longest /= 4;

    size_t count = 0;
    for (enum memory memory = 0; memory < MEMORIES; memory++)
        for (size_t bytes = SHORTEST_BYTES; bytes <= longest; bytes *= 4)
            /* LONG_BYTES can be registered even under a low memlock limit, as the test of remapping needs. */
            if (memory != MEMORY_REMAPPED || bytes == LONG_BYTES)
                list[count++] =
                    (struct transfer){.operation = OPERATION_SEND, .memory = memory, .bytes = bytes};
    list[count++] =
        (struct transfer){.operation = OPERATION_EXCHANGE, .memory = MEMORY_REUSED, .bytes = longest};
    list[count++] =
        (struct transfer){.operation = OPERATION_ALLREDUCE, .memory = MEMORY_REUSED, .bytes = longest};
    assert(count <= MOST_TRANSFERS);
    return count;
}

int measure_transfers(struct check *check)
{
    int *ends = check->pair;
    if (!choose_pair(check, ends))
        return RCOLL_OK;
    int me = rcoll_rank(RCOLL_WORLD);
    rcoll_comm *pair = NULL;
    int rc = me == ends[0] || me == ends[1] ? rcoll_comm_create(RCOLL_WORLD, ends, 2, 0, &pair) : RCOLL_OK;
    size_t count = list_transfers(link_of(check, ends[0], ends[1]), check->transfers);
    for (size_t i = 0; i < count && rc == RCOLL_OK; i++) {
        struct transfer *transfer = &check->transfers[i];
        if (pair)
            rc = measure(pair, transfer);
        /* One at a time, so that no other rank waits long enough to time out, however slow the pair is. */
        if (rc == RCOLL_OK)
            rc = rcoll_bcast(transfer, sizeof *transfer, RCOLL_BYTE, ends[0], RCOLL_WORLD);
        check->transfer_count += rc == RCOLL_OK;
    }
    if (pair)
        rcoll_comm_free(pair);
    return rc;
}
