/* fabric_ranks STEP...: each step is a word and a number. After finalize, every rank prints its counters. */
#include "rcoll_ext.h"
#include "tests/support/check.h"

#include <stdlib.h>
#include <string.h>

static int rank, size;
static bool expects_failure;

static void check_bcast(rcoll_comm *comm, int root, size_t bytes, bool blocking)
{
    static unsigned calls;
    unsigned seed = ++calls * 40503U;
    unsigned char *data = malloc(bytes + 1);
    CHECK(data);
    for (size_t i = 0; i < bytes; i++)
        data[i] = (unsigned char)((seed + i) * 2654435761U >> 24) ^ (rcoll_rank(comm) == root ? 0 : 0xff);
    data[bytes] = (unsigned char)rank;
    rcoll_request *request = NULL;
    CHECK_OK(blocking ? rcoll_bcast(data, bytes, RCOLL_BYTE, root, comm)
                      : rcoll_ibcast(data, bytes, RCOLL_BYTE, root, comm, &request));
    if (!blocking)
        CHECK_OK(rcoll_wait(&request, NULL));
    for (size_t i = 0; i < bytes; i++)
        CHECK_THAT(data[i] == (unsigned char)((seed + i) * 2654435761U >> 24), "byte %zu of %zu", i, bytes);
    CHECK_EQ(data[bytes], rank);
    free(data);
}

static void bcast(long bytes)
{
    check_bcast(RCOLL_WORLD, 0, bytes, true);
}

static void ibcast(long bytes)
{
    check_bcast(RCOLL_WORLD, 0, bytes, false);
}

/* Broadcasts lengths just below, at and above those of a fragment and of a burst, from each root in turn. */
static void edges(long fragment)
{
    const long lengths[] = {1, fragment, 2 * fragment, 64 * fragment};
    for (int i = 0; i < 12; i++)
        check_bcast(RCOLL_WORLD, i % size, lengths[i / 3] + i % 3 - 1, true);
}

/* Broadcasts on that many duplicates of the world, frees them, and does it all again. */
static void copies(long count)
{
    rcoll_comm *comms[16];
    CHECK(count <= 16);
    for (int round = 0; round < 2; round++) {
        for (long i = 0; i < count; i++) {
            CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &comms[i]));
            check_bcast(comms[i], 0, 10000, true);
        }
        for (long i = 0; i < count; i++)
            CHECK_OK(rcoll_comm_free(comms[i]));
    }
}

static void expect(int result, int code)
{
    CHECK_THAT(result == code, "rank %d got %d, not %d: %s", rank, result, code, rcoll_error_message());
    printf("rank %d failed: %s\n", rank, rcoll_error_message());
}

/* The last rank's broadcast is a byte shorter. A rank that agrees with the root may finish first. */
static void disagree(long bytes)
{
    char *data = calloc(bytes, 1);
    expects_failure = true;
    /* The failure must not reach a rank that is still in an earlier call. */
    int token = 0;
    if (rank > 0)
        CHECK_OK(rcoll_send(&token, 1, RCOLL_INT32, 0, 0, RCOLL_WORLD));
    for (int peer = 1; rank == 0 && peer < size; peer++)
        CHECK_OK(rcoll_recv(&token, 1, RCOLL_INT32, peer, 0, RCOLL_WORLD, NULL));
    int result = rcoll_bcast(data, bytes - (rank == size - 1), RCOLL_BYTE, 0, RCOLL_WORLD);
    if (rank == 0 || rank == size - 1)
        expect(result, RCOLL_ERR_MISMATCH);
    free(data);
}

static void barrier(long count)
{
    for (long i = 0; i < count; i++)
        CHECK_OK(rcoll_barrier(RCOLL_WORLD));
}

/* Every rank sends to every other before it has looked at the network, so all attempts to connect cross. */
static void cross(long bytes)
{
    rcoll_request *requests[64];
    char *data = malloc(bytes * (size + 1));
    CHECK(data && size <= 32);
    memset(data, rank, bytes * (size + 1));
    for (int peer = 0; peer < size; peer++) {
        CHECK_OK(rcoll_irecv(data + peer * bytes, bytes, RCOLL_BYTE, peer, 0, RCOLL_WORLD, &requests[peer]));
        CHECK_OK(rcoll_isend(data + size * bytes, bytes, RCOLL_BYTE, peer, 0, RCOLL_WORLD,
                             &requests[size + peer]));
    }
    usleep(500000);
    CHECK_OK(rcoll_wait_all(requests, 2 * size, NULL));
    for (long i = 0; i < bytes * size; i++)
        CHECK_EQ(data[i], i / bytes);
    free(data);
}

/* In the next three, ranks 1 and 3 of four or more start with no connection between them. */

static void compute(long seconds)
{
    long word = seconds;
    if (rank == 1)
        CHECK_OK(rcoll_send(&word, sizeof word, RCOLL_BYTE, 3, 0, RCOLL_WORLD));
    if (rank != 3)
        return;
    word = sleep(seconds);
    CHECK_OK(rcoll_recv(&word, sizeof word, RCOLL_BYTE, 1, 0, RCOLL_WORLD, NULL));
    CHECK_EQ(word, seconds);
}

static void await_in_vain(long from)
{
    expects_failure = true;
    if (rank == 1)
        expect(rcoll_recv(NULL, 0, RCOLL_BYTE, (int)from, 0, RCOLL_WORLD, NULL), RCOLL_ERR_PEER);
}

/* Rank 3 loses its connections but lives on, so that the launcher lets rank 1 find out by itself. */
static void vanish(long status)
{
    if (rank == 2)
        CHECK_OK(rcoll_send(NULL, 0, RCOLL_BYTE, 3, 0, RCOLL_WORLD));
    if (rank == 3) {
        CHECK_OK(rcoll_recv(NULL, 0, RCOLL_BYTE, 2, 0, RCOLL_WORLD, NULL));
        execlp("sleep", "sleep", "600", NULL);
    }
    await_in_vain(3);
    if (rank == 1)
        exit((int)status);
}

/* Rank 0 prints "holding", and waits until the test has made the file "go" in $HOLD_FOLDER. */
static void hold(long unused)
{
    (void)unused;
    char path[4096];
    if (rank == 0) {
        snprintf(path, sizeof path, "%s/go", getenv("HOLD_FOLDER"));
        puts("holding");
        fflush(stdout);
        while (access(path, F_OK) != 0)
            usleep(100000);
    }
    barrier(1);
}

static const struct {
    const char *name;
    void (*run)(long number);
} steps[] = {
    {"bcast", bcast},         {"ibcast", ibcast},   {"edges", edges}, {"copies", copies},
    {"disagree", disagree},   {"barrier", barrier}, {"cross", cross}, {"compute", compute},
    {"await", await_in_vain}, {"vanish", vanish},   {"hold", hold},
};

int main(int argc, char **argv)
{
    CHECK_OK(rcoll_init());
    rank = rcoll_rank(RCOLL_WORLD);
    size = rcoll_size(RCOLL_WORLD);
    CHECK_THAT(argc % 2 == 1, "the last step, '%s', has no number", argv[argc - 1]);
    for (int i = 1; i < argc; i += 2) {
        size_t step = 0;
        while (strcmp(steps[step].name, argv[i]) != 0)
            CHECK_THAT(++step < LENGTH(steps), "'%s' is no step", argv[i]);
        steps[step].run(strtol(argv[i + 1], NULL, 10));
    }
    int result = rcoll_finalize();
    CHECK_THAT(result == RCOLL_OK || expects_failure, "%s", rcoll_error_message());

    uint64_t value;
    const char *name;
    for (size_t i = 0; (name = rcoll_counter(i, &value)); i++)
        printf("%s %llu\n", name, (unsigned long long)value);
    return 0;
}
