/* A rank program that runs the steps named on its command line, each with one argument. */
#include "rcoll_ext.h"
#include "tests/support/reports.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static int rank, ranks;

static size_t number(const char *text)
{
    return strtoull(text, NULL, 10);
}

static void *allocate(size_t bytes, bool registered)
{
    void *memory = NULL;
    if (registered)
        CHECK_OK(rcoll_alloc(bytes + 1, &memory));
    else
        memory = malloc(bytes + 1);
    CHECK(memory);
    return memory;
}

static void release(void *memory, bool registered)
{
    if (registered)
        CHECK_OK(rcoll_free(memory));
    else
        free(memory);
}

/* No two chunks of a buffer look alike, so data in the wrong place shows. */
static uint8_t byte_at(size_t index, size_t seed)
{
    return (uint8_t)(index + (index >> 8) * 7 + (index >> 16) * 13 + seed * 31);
}

static void fill(uint8_t *data, size_t bytes, size_t seed)
{
    for (size_t i = 0; i < bytes; i++)
        data[i] = byte_at(i, seed);
}

static void verify(const uint8_t *data, size_t bytes, size_t seed)
{
    for (size_t i = 0; i < bytes; i++)
        CHECK_THAT(data[i] == byte_at(i, seed), "rank %d: byte %zu of %zu is wrong", rank, i, bytes);
}

static void await_file(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(20000);
}

/* ---- Moving data ---- */

static void pass_by(int step, size_t bytes, bool registered_input, bool registered_output)
{
    int before = (rank + ranks - step) % ranks;
    uint8_t *input = allocate(bytes, registered_input);
    uint8_t *output = allocate(bytes, registered_output);
    fill(input, bytes, rank + bytes);
    output[bytes] = 0xa5;
    CHECK_OK(rcoll_sendrecv(input, bytes, (rank + step) % ranks, 0, output, bytes, before, 0, RCOLL_BYTE,
                            RCOLL_WORLD, NULL));
    verify(output, bytes, before + bytes);
    CHECK_EQ(output[bytes], 0xa5);
    release(input, registered_input);
    release(output, registered_output);
}

static void pass_round(size_t bytes, bool registered_input, bool registered_output)
{
    pass_by(1, bytes, registered_input, registered_output);
}

static void sum(size_t bytes, bool registered)
{
    size_t count = bytes / sizeof(uint32_t);
    uint32_t *data = allocate(bytes, registered);
    for (size_t i = 0; i < count; i++)
        data[i] = (uint32_t)i * (rank + 1U);
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, data, count, RCOLL_UINT32, RCOLL_SUM, RCOLL_WORLD));
    for (size_t i = 0; i < count; i++)
        CHECK_EQ(data[i], (uint32_t)(i * ranks * (ranks + 1) / 2));
    release(data, registered);
}

static void allreduce(const char *bytes)
{
    sum(number(bytes), false);
}

static void ring(const char *bytes)
{
    pass_round(number(bytes), false, false);
}

static void registered_ring(const char *bytes)
{
    pass_round(number(bytes), true, true);
}

/* Every rank sends to every other. Rank 0 prints how many connections all had to make for that. */
static void greet_all(const char *bytes)
{
    uint64_t made = -counter("rdma_connections");
    for (int step = 1; step < ranks; step++)
        pass_by(step, number(bytes), false, false);
    made += counter("rdma_connections");
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &made, 1, RCOLL_UINT64, RCOLL_SUM, RCOLL_WORLD));
    if (rank == 0)
        printf("new connections: %llu\n", (unsigned long long)made);
}

/* Lengths on both sides of the inline, slot, eager and chunk limits, and then every kind of memory. */
static void sweep(const char *longest)
{
    static const size_t limits[] = {1, 264, 960, 984, 2048, 8192, 16416, 65536, 131072};
    for (size_t i = 0; i < LENGTH(limits) && limits[i] < number(longest); i++) {
        pass_round(limits[i] - (i == 0), false, false);
        pass_round(limits[i] + 1, false, false);
        sum(limits[i] + 4, false);
    }
    for (int kinds = 0; kinds < 4; kinds++)
        pass_round(number(longest) + 1, kinds & 1, kinds & 2);
    sum(number(longest), true);
}

/* Rank 1 outruns its credits many times over, and then starts long sends. Rank 0 receives those in reverse
 * order, and most of them into buffers that are too short. */
static void flood(const char *messages)
{
    enum { SENDS = 12, LONG = 70000 };
    static uint8_t data[SENDS][LONG];
    rcoll_request *requests[SENDS];
    for (size_t i = 0; i < number(messages) && rank < 2; i++) {
        size_t bytes = i % 5 == 0 ? 1500 : i % 64;
        if (rank == 1) {
            fill(data[0], bytes, i);
            CHECK_OK(rcoll_send(data[0], bytes, RCOLL_BYTE, 0, 0, RCOLL_WORLD));
        } else {
            usleep(i == 0 ? 200000 : 0);
            CHECK_OK(rcoll_recv(data[0], bytes, RCOLL_BYTE, 1, 0, RCOLL_WORLD, NULL));
            verify(data[0], bytes, i);
        }
    }
    for (int i = 0; i < SENDS && rank == 1; i++) {
        fill(data[i], LONG, i);
        CHECK_OK(rcoll_issend(data[i], i == 0 ? 0 : LONG, RCOLL_BYTE, 0, i, RCOLL_WORLD, &requests[i]));
    }
    if (rank == 1)
        CHECK_OK(rcoll_wait_all(requests, SENDS, NULL));
    for (int i = SENDS - 1; i >= 0 && rank == 0; i--) {
        size_t wanted = i < 2 ? 0 : i == 2 ? LONG : (size_t)i * 1001;
        fill(data[i], LONG, i + 1); /* unlike the message in every byte */
        CHECK_FAILS(rcoll_recv(data[i], wanted, RCOLL_BYTE, 1, i, RCOLL_WORLD, NULL),
                    i == 0 || i == 2 ? RCOLL_OK : RCOLL_ERR_TRUNCATED);
        verify(data[i], wanted, i);
        for (size_t at = wanted; at < LONG; at++)
            CHECK_THAT(data[i][at] == byte_at(at, i + 1), "a receive of %zu bytes wrote byte %zu", wanted,
                       at);
    }
}

/* Rank 0 reserves all of its staging memory for rank 1, which makes no call until rank 2's data has got
 * through. */
static void absent_sender(const char *path)
{
    enum { BYTES = 200000 };
    static uint8_t data[2][BYTES];
    rcoll_request *request;
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    fill(data[0], BYTES, rank);
    if (rank == 0) {
        CHECK_OK(rcoll_probe(1, 0, RCOLL_WORLD, NULL));
        CHECK_OK(rcoll_irecv(data[0], BYTES, RCOLL_BYTE, 1, 0, RCOLL_WORLD, &request));
        for (int registered = 0; registered < 2; registered++) {
            CHECK_OK(rcoll_recv(data[1], BYTES, RCOLL_BYTE, 2, 0, RCOLL_WORLD, NULL));
            verify(data[1], BYTES, 2 + registered);
        }
        CHECK(close(creat(path, 0600)) == 0);
        CHECK_OK(rcoll_wait(&request, NULL));
        verify(data[0], BYTES, 1);
    } else if (rank == 1) {
        CHECK_OK(rcoll_isend(data[0], BYTES, RCOLL_BYTE, 0, 0, RCOLL_WORLD, &request));
        await_file(path);
        CHECK_OK(rcoll_wait(&request, NULL));
    } else if (rank == 2) {
        CHECK_OK(rcoll_send(data[0], BYTES, RCOLL_BYTE, 0, 0, RCOLL_WORLD));
        uint8_t *registered = allocate(BYTES, true);
        fill(registered, BYTES, 3);
        CHECK_OK(rcoll_send(registered, BYTES, RCOLL_BYTE, 0, 0, RCOLL_WORLD));
        release(registered, true);
        CHECK_EQ(counter("rdma_writes"), 0);
    }
}

/* Rank 1 starts a long send, and makes no call until rank 0 has all of it. */
static void computing_sender(const char *path)
{
    enum { BYTES = 3000000 };
    uint8_t *data = allocate(BYTES, false);
    fill(data, BYTES, rank);
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    if (rank == 0) {
        CHECK_OK(rcoll_recv(data, BYTES, RCOLL_BYTE, 1, 0, RCOLL_WORLD, NULL));
        verify(data, BYTES, 1);
        CHECK(close(creat(path, 0600)) == 0);
    } else if (rank == 1) {
        rcoll_request *request;
        CHECK_OK(rcoll_isend(data, BYTES, RCOLL_BYTE, 0, 0, RCOLL_WORLD, &request));
        await_file(path);
        CHECK_OK(rcoll_wait(&request, NULL));
    }
    release(data, false);
}

/* The other ranks all send from registered memory to rank 0 at once, and must not have to copy. */
static void gather(const char *text)
{
    enum { MOST_RANKS = 64 };
    size_t bytes = number(text);
    uint8_t *data = allocate(rank == 0 ? ranks * bytes : bytes, rank > 0);
    rcoll_request *requests[MOST_RANKS];
    CHECK(ranks <= MOST_RANKS);
    if (rank > 0) {
        uint64_t copied = counter("rdma_bytes_copied");
        fill(data, bytes, rank);
        CHECK_OK(rcoll_send(data, bytes, RCOLL_BYTE, 0, 0, RCOLL_WORLD));
        /* A rank that has finished may send its history of calls meanwhile, which is far shorter than a part.
         */
        CHECK(counter("rdma_bytes_copied") - copied < 4096);
    } else {
        for (int from = 1; from < ranks; from++)
            CHECK_OK(rcoll_probe(from, 0, RCOLL_WORLD, NULL));
        for (int from = 1; from < ranks; from++)
            CHECK_OK(
                rcoll_irecv(data + from * bytes, bytes, RCOLL_BYTE, from, 0, RCOLL_WORLD, &requests[from]));
        CHECK_OK(rcoll_wait_all(requests + 1, ranks - 1, NULL));
        for (int from = 1; from < ranks; from++)
            verify(data + from * bytes, bytes, from);
    }
    release(data, rank > 0);
}

/* ---- Counting work. Rank 0 prints "LABEL COUNTER GROWTH". ---- */

static void measure(const char *label)
{
    static uint64_t before[64];
    uint64_t value;
    const char *name;
    for (size_t i = 0; i < LENGTH(before) && (name = rcoll_counter(i, &value)); i++) {
        if (rank == 0)
            printf("%s %s %llu\n", label, name, (unsigned long long)(value - before[i]));
        before[i] = value;
    }
}

/* Keeps what rank 1 sends next out of the count that rank 0 has just taken. */
static void release_rank_1(const char *unused)
{
    (void)unused;
    if (rank == 0)
        CHECK_OK(rcoll_send(NULL, 0, RCOLL_BYTE, 1, 0, RCOLL_WORLD));
    if (rank == 1)
        CHECK_OK(rcoll_recv(NULL, 0, RCOLL_BYTE, 0, 0, RCOLL_WORLD, NULL));
}

/* Keeps what the other ranks send as they finalize out of the last count. */
static void barrier(const char *unused)
{
    (void)unused;
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
}

static void short_allreduces(const char *calls)
{
    for (size_t i = 0; i < number(calls); i++)
        sum(8, false);
}

static void registered_allreduce(const char *bytes)
{
    size_t count = number(bytes) / sizeof(uint32_t);
    uint32_t *data = allocate(2 * number(bytes), true);
    for (size_t i = 0; i < count; i++)
        data[i] = (uint32_t)i;
    CHECK_OK(rcoll_allreduce(data, data + count, count, RCOLL_UINT32, RCOLL_SUM, RCOLL_WORLD));
    for (size_t i = 0; i < count; i++)
        CHECK_EQ(data[count + i], i * ranks);
    release(data, true);
}

/* ---- Waiting and failing ---- */

static void expect_path(const char *path)
{
    for (int peer = 0; peer < ranks; peer++)
        CHECK_THAT(peer == rank || strcmp(rcoll_path(RCOLL_WORLD, peer), path) == 0,
                   "the path from rank %d to rank %d is %s", rank, peer, rcoll_path(RCOLL_WORLD, peer));
}

static void announce(const char *words)
{
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    if (rank == 0)
        puts(words);
    fflush(stdout);
}

/* Rank 0 makes no call until the file exists. */
static void hold(const char *path)
{
    announce("holding");
    if (rank == 0)
        await_file(path);
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
}

/* The same for every rank, with no barrier that would connect them. */
static void stay_away(const char *path)
{
    puts("away");
    fflush(stdout);
    await_file(path);
}

/* Rank 0 only receives, while rank 1 computes for so many seconds before it sends. */
static void late_send(const char *seconds)
{
    announce("receiving");
    if (rank == 0) {
        CHECK_OK(rcoll_recv(NULL, 0, RCOLL_BYTE, 1, 0, RCOLL_WORLD, NULL));
    } else if (rank == 1) {
        sleep((unsigned)number(seconds));
        CHECK_OK(rcoll_send(NULL, 0, RCOLL_BYTE, 0, 0, RCOLL_WORLD));
    }
}

/* Two ranks wait for each other until the network fails. Each prints its error, and rank 0 ends the job once
 * the file exists. */
static void print_loss(const char *path)
{
    announce("receiving");
    CHECK_FAILS(rcoll_recv(NULL, 0, RCOLL_BYTE, 1 - rank, 0, RCOLL_WORLD, NULL), RCOLL_ERR_PEER);
    printf("rank %d: %s\n", rank, rcoll_error_message());
    await_file(path);
    exit(3);
}

/* Rank 1 sends a last message and is killed with transfers open both ways, each of which must fail.
 * It is a shell's child, so that the launcher does not end the job first. */
static void killed_peer(const char *bytes)
{
    uint8_t *data = allocate(2 * number(bytes), true);
    rcoll_request *requests[3];
    char last[5];
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    if (rank == 1)
        CHECK_OK(rcoll_probe(0, 0, RCOLL_WORLD, NULL));
    CHECK_OK(rcoll_irecv(data, number(bytes), RCOLL_BYTE, 1 - rank, 0, RCOLL_WORLD, &requests[0]));
    if (rank == 1)
        CHECK_OK(rcoll_send("last", sizeof last, RCOLL_BYTE, 0, 1, RCOLL_WORLD));
    else
        CHECK_OK(rcoll_irecv(last, sizeof last, RCOLL_BYTE, 1, 1, RCOLL_WORLD, &requests[2]));
    CHECK_OK(
        rcoll_isend(data + number(bytes), number(bytes), RCOLL_BYTE, 1 - rank, 0, RCOLL_WORLD, &requests[1]));
    /* Rank 0 looks only when both the message and the disconnection are waiting for it. */
    sleep(rank == 1 ? 2 : 3);
    if (rank == 1)
        raise(SIGKILL);
    CHECK_OK(rcoll_wait(&requests[2], NULL));
    CHECK(strcmp(last, "last") == 0);
    CHECK_FAILS(rcoll_wait(&requests[1], NULL), RCOLL_ERR_PEER);
    CHECK_FAILS(rcoll_wait(&requests[0], NULL), RCOLL_ERR_PEER);
    printf("both failed: %s\n", rcoll_error_message());
    exit(3);
}

static void run_child(const char *program)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        execlp(program, program, NULL);
        _exit(127);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv)
{
#define STEP(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(const char *argument);
    } steps[] = {
        STEP(allreduce),
        STEP(registered_allreduce),
        STEP(short_allreduces),
        STEP(ring),
        STEP(registered_ring),
        STEP(greet_all),
        STEP(sweep),
        STEP(flood),
        STEP(release_rank_1),
        STEP(absent_sender),
        STEP(computing_sender),
        STEP(gather),
        STEP(measure),
        STEP(barrier),
        STEP(expect_path),
        STEP(hold),
        STEP(stay_away),
        STEP(late_send),
        STEP(print_loss),
        STEP(killed_peer),
        STEP(run_child),
    };
    CHECK_OK(rcoll_init());
    rank = rcoll_rank(RCOLL_WORLD);
    ranks = rcoll_size(RCOLL_WORLD);
    CHECK(argc % 2 == 1);
    for (int i = 1; i < argc; i += 2) {
        size_t s = 0;
        while (s < LENGTH(steps) && strcmp(steps[s].name, argv[i]) != 0)
            s++;
        CHECK_THAT(s < LENGTH(steps), "no step is called %s", argv[i]);
        steps[s].run(argv[i + 1]);
    }
    CHECK_OK(rcoll_finalize());
    return 0;
}
