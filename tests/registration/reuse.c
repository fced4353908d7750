/* What the cache saves, in counts. */
#include "tests/registration/cache_ranks.h"

#include <fcntl.h>
#include <stdlib.h>

enum { LONG = 4 << 20 };

static char *input;

static void long_allreduce(char *output)
{
    uint64_t seed = next_seed();
    fill(input, LONG, rank == 0 ? seed : 0);
    CHECK_OK(rcoll_allreduce(input, output, LONG / 8, RCOLL_UINT64, RCOLL_MAX, RCOLL_WORLD));
    verify(output, LONG, seed);
}

static void long_bcast(char *data)
{
    uint64_t seed = next_seed();
    if (rank == 0)
        fill(data, LONG, seed);
    CHECK_OK(rcoll_bcast(data, LONG, RCOLL_BYTE, 0, RCOLL_WORLD));
    verify(data, LONG, seed);
}

/* For where the cache holds the buffer already. */
static void expect_only_hits(use_buffer *use, char *data, size_t bytes)
{
    uint64_t registrations = counter("rdma_registrations");
    uint64_t copied = counter("rdma_bytes_copied");
    uint64_t hits = counter("rdma_cache_hits");
    use(data);
    CHECK_EQ(counter("rdma_registrations"), registrations);
    CHECK(counter("rdma_bytes_copied") - copied < bytes / 100);
    CHECK(counter("rdma_cache_hits") > hits);
}

static void use_a_part(char *data)
{
    send_from(0, data + PAGE + 8, MESSAGE);
}

void step_reuse(void)
{
    char *output = malloc(LONG);
    input = malloc(LONG);
    CHECK(input && output);
    prime(long_allreduce, output);
    expect_only_hits(long_allreduce, output, LONG);
    prime(long_bcast, output);
    expect_only_hits(long_bcast, output, LONG);
    free(input);
    free(output);

    /* A buffer may span mappings, as in a heap that has grown. */
    char *data = map_apart(MAPPING);
    CHECK_EQ(madvise(data + (size_t)4 * PAGE, (size_t)2 * PAGE, MADV_DONTDUMP), 0);
    prime(use_in_message, data);
    prime(use_a_part, data);
    expect_only_hits(use_in_message, data, BUFFER);
    expect_only_hits(use_a_part, data, BUFFER);
    CHECK_EQ(munmap(data, MAPPING), 0);
}

static void send_back(char *data)
{
    send_from(1, data, MESSAGE);
}

static void send_constant(char *data)
{
    if (rank == 0)
        CHECK_OK(rcoll_ssend(data, MESSAGE, RCOLL_BYTE, 1, 0, RCOLL_WORLD));
    else
        CHECK_OK(rcoll_recv(memset(data, 0, MESSAGE), MESSAGE, RCOLL_BYTE, 0, 0, RCOLL_WORLD, NULL));
    verify(data, MESSAGE, 0);
}

void step_rights(void)
{
    /* Rank 0's region is for reading at first, and cannot take a message. */
    char *data = map_apart(MAPPING);
    prime(use_in_message, data);
    uint64_t misses = counter("rdma_cache_misses");
    prime(send_back, data);
    CHECK_EQ(counter("rdma_cache_misses") - misses, rank == 0);
    expect_only_hits(use_in_message, data, BUFFER);
    expect_only_hits(send_back, data, BUFFER);

    /* Read-only memory, right beside a writable region. */
    char *constant = data + MESSAGE;
    fill(constant, MESSAGE, 0);
    if (rank == 0)
        CHECK_EQ(mprotect(constant, MESSAGE, PROT_READ), 0);
    prime(send_constant, constant);
    expect_only_hits(send_constant, constant, BUFFER);
    expect_only_hits(send_back, data, BUFFER);
    CHECK_EQ(munmap(data, MAPPING), 0);
}

/* Freed memory does not stay pinned, even if no long transfer follows. */
void step_sweep(void)
{
    char *data = map_apart(MAPPING);
    prime(use_in_bcast, data);
    long before = pinned_bytes();
    CHECK_EQ(munmap(data, MAPPING), 0);
    for (int more = 1; more;) {
        /* Each rank waits for the other in turn, and a rank that waits sweeps. */
        for (int sleeper = 0; sleeper < 2; sleeper++) {
            if (rank == sleeper)
                usleep(30000);
            CHECK_OK(rcoll_barrier(RCOLL_WORLD));
        }
        more = pinned_bytes() > before - BUFFER;
        CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &more, 1, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));
    }
}

static long bytes_read(void)
{
    char text[32] = "";
    int file = open("/proc/thread-self/io", O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) > 0);
    close(file);
    return strtol(text + strlen("rchar:"), NULL, 10);
}

/* A file mapping is not looked up in /proc for each transfer, and its refusal does not outlast it for long.
 */
void step_file_reads(void)
{
    enum { USES = 16, READ_OF_PROC = 512 };
    char *data = map_apart(MAPPING);
    CHECK(mmap(data, MAPPING, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == data);
    use_in_message(data);
    uint64_t refusals = counter("rdma_cache_refusals");
    long before = bytes_read();
    for (int i = 0; i < USES; i++)
        use_in_message(data);
    CHECK(bytes_read() - before < (long)USES * READ_OF_PROC);
    CHECK_EQ(counter("rdma_cache_refusals") - refusals, USES);
    map_at(data, MAPPING, MAP_FIXED);
    prime(use_in_message, data);
    CHECK_EQ(munmap(data, MAPPING), 0);
}
