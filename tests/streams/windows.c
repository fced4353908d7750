/* Ranks that use windows: windows SCENARIO... Each scenario that holds prints "passed NAME" at rank 0. */
#include "rcoll_ext.h"
#include "tests/support/reports.h"
#include "tests/support/scenario.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { KIB = 1 << 10, LONGEST = 600 * KIB + 5 };

static int rank, ranks, next, previous;
static unsigned char *memory;

static rcoll_window *window_of(size_t bytes, int signals)
{
    rcoll_window *window;
    CHECK_OK(rcoll_window_alloc(bytes, signals, RCOLL_WORLD, (void **)&memory, &window));
    return window;
}

static unsigned char byte_at(size_t seed, size_t index)
{
    return (unsigned char)(1 + (seed * 7 + index) % 251);
}

static void fill(unsigned char *data, size_t bytes, size_t seed)
{
    for (size_t i = 0; i < bytes; i++)
        data[i] = byte_at(seed, i);
}

static void check_data(const unsigned char *data, size_t bytes, size_t seed)
{
    for (size_t i = 0; i < bytes; i++)
        CHECK_THAT(data[i] == byte_at(seed, i), "rank %d: byte %zu of %zu is wrong", rank, i, bytes);
}

/* Every form, from plain and registered memory, at lengths on both sides of each change of method. */
static void lengths(void)
{
    static const size_t sizes[] = {0, 1, 304, 305, 8 * KIB + 1, 32 * KIB + 1, LONGEST};
    unsigned char *sources[2] = {malloc(LONGEST)};
    CHECK_OK(rcoll_alloc(LONGEST, (void **)&sources[1]));
    rcoll_window *window = window_of(LONGEST + 4, 2);
    CHECK((uintptr_t)memory % 4096 == 0);
    uint64_t round = 0;
    for (size_t size = 0; size < LENGTH(sizes); size++)
        for (int form = 0; form < 4; form++) {
            size_t bytes = sizes[size];
            size_t half = bytes / 2 * (form % 2); /* a signal also covers the puts before it */
            unsigned char *source = sources[form / 2];
            bool async = (form + size) % 2;
            fill(source, bytes, ++round + rank);
            CHECK_OK((async ? rcoll_put_async : rcoll_put)(source, half, next, 3, window));
            CHECK_OK((async ? rcoll_put_signal_async : rcoll_put_signal)(source + half, bytes - half, next,
                                                                         3 + half, 0, window));
            if (async)
                CHECK_OK(rcoll_flush(next, window));
            memset(source, 0xff, bytes);

            uint64_t count;
            CHECK_OK(rcoll_signal_wait(0, round, window, &count));
            CHECK_EQ(count, round);
            check_data(memory + 3, bytes, round + previous);
            CHECK(memory[2] == 0 && memory[3 + bytes] == 0);
            CHECK_OK(rcoll_put_signal(NULL, 0, previous, 0, 1, window));
            CHECK_OK(rcoll_signal_wait(1, round, window, NULL));
        }
    CHECK_OK(rcoll_window_free(window));
    CHECK_OK(rcoll_free(sources[1]));
    free(sources[0]);
}

/* All put to all, themselves included, in more pieces than may be in flight. Only a flush tells of them. */
static void flush(void)
{
    enum { PIECES = 1200 };
    unsigned char source[PIECES];
    rcoll_window *window = window_of((size_t)ranks * PIECES, 0);
    fill(source, PIECES, rank);
    for (int to = 0; to < ranks; to++)
        for (size_t i = 0; i < PIECES; i++)
            CHECK_OK(rcoll_put_async(source + i, 1, to, (size_t)rank * PIECES + i, window));
    CHECK_OK(rcoll_flush_all(window));
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    for (int from = 0; from < ranks; from++)
        check_data(memory + (size_t)from * PIECES, PIECES, from);
    CHECK_OK(rcoll_window_free(window));
}

/* Rank 1 makes no call at all, so this ends only if puts and flushes are truly one-sided. */
static void passive(void)
{
    enum { BYTES = 200 * KIB };
    rcoll_window *window = window_of(BYTES + 1, 0);
    if (rank == 0) {
        static unsigned char source[BYTES];
        uint64_t writes = counter("rdma_writes");
        uint64_t reads = counter("rdma_reads");
        fill(source, BYTES, 0);
        CHECK_OK(rcoll_put(source, BYTES, 1, 0, window));
        CHECK_OK(rcoll_flush(1, window));
        CHECK_OK(rcoll_put("!", 1, 1, BYTES, window));
        CHECK_OK(rcoll_flush(1, window));
        bool over_rdma = strcmp(rcoll_path(RCOLL_WORLD, 1), "rdma") == 0;
        CHECK_EQ(counter("rdma_writes") > writes, over_rdma);
        CHECK_EQ(counter("rdma_reads") - reads, over_rdma ? 2 : 0); /* one for each flush */
    } else if (rank == 1) {
        /* Acquire: the data came before the flag. */
        while (__atomic_load_n(&memory[BYTES], __ATOMIC_ACQUIRE) != '!')
            usleep(1000);
        check_data(memory, BYTES, 0);
    }
    CHECK_OK(rcoll_window_free(window));
}

/* Several windows at once, the last with too many signals for a transport to number; then again, so that
 * a signal left over from a freed window would show. */
static void signals(void)
{
    enum { WINDOWS = 3, EACH = 50 };
    static const int counts[WINDOWS] = {3, 2, 70000};
    for (int pass = 0; pass < 2; pass++) {
        rcoll_window *windows[WINDOWS];
        bool reached;
        uint64_t count;
        for (int w = 0; w < WINDOWS; w++)
            windows[w] = window_of(0, counts[w]);
        for (int i = 0; i < EACH; i++)
            for (int w = 0; w < WINDOWS; w++)
                for (int repeat = 0; repeat <= w; repeat++)
                    CHECK_OK(rcoll_put_signal_async(NULL, 0, 0, 0, counts[w] - 1, windows[w]));
        for (int w = 0; w < WINDOWS; w++) {
            uint64_t total = rank == 0 ? (uint64_t)ranks * EACH * (w + 1) : 0;
            do
                CHECK_OK(rcoll_signal_test(counts[w] - 1, total, windows[w], &reached, &count));
            while (!reached);
            CHECK_EQ(count, total);
            CHECK_OK(rcoll_signal_test(0, 1, windows[w], &reached, &count));
            CHECK(!reached && count == 0);
        }
        CHECK_OK(rcoll_barrier(RCOLL_WORLD));
        for (int w = WINDOWS - 1; w >= 0; w--) {
            CHECK_OK(rcoll_put_signal(NULL, 0, next, 0, 0, windows[w]));
            CHECK_OK(rcoll_window_free(windows[w]));
        }
    }
}

/* A window outlives its communicator, and goes by its ranks. This one is left for finalize to free. */
static void reversed(void)
{
    rcoll_comm *comm;
    rcoll_window *window;
    int *from;
    CHECK_OK(rcoll_comm_split(RCOLL_WORLD, 0, -rank, &comm));
    CHECK_OK(rcoll_window_alloc(sizeof *from, 1, comm, (void **)&from, &window));
    CHECK_OK(rcoll_comm_free(comm));
    CHECK_OK(rcoll_put_signal(&rank, sizeof rank, ranks - 1 - next, 0, 0, window));
    CHECK_OK(rcoll_signal_wait(0, 1, window, NULL));
    CHECK_EQ(*from, previous);
}

static void refusals(void)
{
    rcoll_window *window;
    void *unused;
    char text[64];
    snprintf(text, sizeof text, "the window of rank %d on ", ranks - 1);
    bool last = rank == ranks - 1;
    CHECK_REFUSED(rcoll_window_alloc(last ? SIZE_MAX : 8, 0, RCOLL_WORLD, &unused, &window), RCOLL_ERR_MEMORY,
                  text);
    CHECK_BAD(rcoll_window_alloc(8, -last, RCOLL_WORLD, &unused, &window), "-1 signals");
    CHECK_FAILS(rcoll_window_alloc(8, 0, RCOLL_WORLD, NULL, &window), RCOLL_ERR_ARGUMENT);
    CHECK_FAILS(rcoll_put("", 1, 0, 0, NULL), RCOLL_ERR_ARGUMENT);
    CHECK_OK(rcoll_window_free(NULL));

    /* The limits are the target's, not the caller's. */
    window = window_of(10 + rank, 1 + rank);
    size_t room = 10 + next;
    snprintf(text, sizeof text, "the %zu bytes of rank %d's window", room, next);
    CHECK_BAD(rcoll_put("ab", 2, next, room - 1, window), text);
    CHECK_BAD(rcoll_put_async("", 0, next, room + 1, window), text);
    CHECK_BAD(rcoll_put_signal("ab", 2, next, SIZE_MAX, 0, window), text);
    CHECK_BAD(rcoll_put("ab", SIZE_MAX, next, 2, window), text);
    CHECK_BAD(rcoll_put_signal("a", 1, next, 0, 1 + next, window), "the signal is");
    CHECK_BAD(rcoll_put_signal("a", 1, next, 0, -1, window), "the signal is -1");
    CHECK_BAD(rcoll_signal_wait(1 + rank, 1, window, NULL), "the signal is");
    CHECK_BAD(rcoll_put("a", 1, ranks, 0, window), "the target is");
    CHECK_BAD(rcoll_flush(-1, window), "the target is -1");
    CHECK_BAD(rcoll_put(NULL, 1, next, 0, window), "'data'");
    CHECK_OK(rcoll_put_signal("z", 1, next, room - 1, next, window));
    CHECK_OK(rcoll_signal_wait(rank, 1, window, NULL));
    for (int i = 0; i < 10 + rank; i++)
        CHECK_EQ(memory[i], i == 9 + rank ? 'z' : 0);
    CHECK_OK(rcoll_window_free(window));
}

enum { THREADS = 3 };
static rcoll_window *shared_window;

static void *pass_numbers(void *index)
{
    int thread = *(int *)index;
    for (unsigned char round = 1; round <= 60; round++) {
        size_t place = (size_t)thread * 64 + round;
        CHECK_OK(rcoll_put_signal_async(&round, 1, next, place, thread, shared_window));
        CHECK_OK(rcoll_flush_all(shared_window));
        CHECK_OK(rcoll_signal_wait(thread, round, shared_window, NULL));
        CHECK_EQ(memory[place], round);
    }
    return NULL;
}

static void threads(void)
{
    pthread_t workers[THREADS];
    int indices[THREADS];
    shared_window = window_of((size_t)THREADS * 64, THREADS);
    for (int i = 0; i < THREADS; i++) {
        indices[i] = i;
        CHECK_EQ(pthread_create(&workers[i], NULL, pass_numbers, &indices[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
    CHECK_OK(rcoll_window_free(shared_window));
}

/* Rank 1 can register nothing more, so puts to it must find another way. */
static void unregistered(void)
{
    if (rank == 1)
        CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0}), 0);
    uint64_t registrations = counter("rdma_registrations");
    lengths();
    CHECK_EQ(counter("rdma_registrations") == registrations, rank == 1);
}

/* ---- These end the job. Rank 1 goes, and each of the others prints the error that it gets. ---- */

static void survive(int result, rcoll_window *window)
{
    CHECK_THAT(result < 0, "no error");
    printf("rank %d: %s\n", rank, rcoll_error_message());
    CHECK_FAILS(rcoll_put("a", 1, rank, 0, window), result);
    CHECK_FAILS(rcoll_window_free(window), result);
    rcoll_finalize();
    printf("rank %d survived\n", rank);
    exit(0);
}

/* rdmarun follows its SIGTERM with a SIGCONT. One that came during LeakSanitizer's check at exit would cancel
 * the SIGSTOP which that waits for, and it would wait for ever. */
static sigset_t continuation;

static void await_continuation(void)
{
    CHECK_EQ(sigwaitinfo(&continuation, NULL), SIGCONT);
}

static void killed(void)
{
    static char source[64 * KIB];
    sigemptyset(&continuation);
    sigaddset(&continuation, SIGCONT);
    sigprocmask(SIG_BLOCK, &continuation, NULL);
    CHECK_EQ(atexit(await_continuation), 0);
    rcoll_window *window = window_of(sizeof source, 1);
    int rc = RCOLL_OK;
    if (rank == 1) {
        CHECK_OK(rcoll_signal_wait(0, 3, window, NULL));
        raise(SIGKILL);
    }
    while (rank == 0 && rc == RCOLL_OK)
        if ((rc = rcoll_put_signal_async(source, sizeof source, 1, 0, 0, window)) == RCOLL_OK)
            rc = rcoll_flush(1, window);
    if (rank != 0)
        rc = rcoll_signal_wait(0, 1, window, NULL);
    CHECK_FAILS(rc, RCOLL_ERR_PEER);
    survive(rc, window);
}

static void finalized(void)
{
    rcoll_window *window = window_of(1, 1);
    if (rank == 0)
        survive(rcoll_signal_wait(0, 1, window, NULL), window);
    rcoll_finalize();
    exit(0);
}

static void deadlocked(void)
{
    rcoll_window *window = window_of(1, 5);
    survive(rcoll_signal_wait(4, 7, window, NULL), window);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(lengths),  SCENARIO(flush),     SCENARIO(passive),    SCENARIO(signals),
        SCENARIO(reversed), SCENARIO(refusals),  SCENARIO(threads),    SCENARIO(unregistered),
        SCENARIO(killed),   SCENARIO(finalized), SCENARIO(deadlocked), {0},
    };
    bool threaded = argc > 1 && strcmp(argv[1], "threads") == 0;
    signal(SIGTERM, SIG_IGN); /* survivors are to end by themselves */
    CHECK_OK(rcoll_init_threads(threaded ? RCOLL_THREADS_MULTIPLE : RCOLL_THREADS_SERIALIZED));
    rank = rcoll_rank(RCOLL_WORLD);
    ranks = rcoll_size(RCOLL_WORLD);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    for (int i = 1; i < argc; i++) {
        find_scenario(scenarios, argv[i])->run();
        if (rank == 0)
            printf("passed %s\n", argv[i]);
    }
    CHECK_OK(rcoll_finalize());
    return 0;
}
