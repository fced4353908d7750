/* What calls cost: plans, memory, network traffic and ports. */
#include "tests/collectives/scenarios.h"

#include <dirent.h>
#include <linux/tcp.h>
#include <malloc.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

/* A repeated call builds no plan, wherever its buffers are. */
void scenario_plan_reuse(void)
{
    static const rcoll_collective regular[] = {
        RCOLL_BARRIER,        RCOLL_BCAST,  RCOLL_ALLREDUCE, RCOLL_REDUCE,    RCOLL_SCAN,    RCOLL_EXSCAN,
        RCOLL_REDUCE_SCATTER, RCOLL_GATHER, RCOLL_SCATTER,   RCOLL_ALLGATHER, RCOLL_ALLTOALL};
    uint64_t at_first = counter("plans_built");
    for (size_t i = 0; i < LENGTH(regular) * FORMS * 2; i++) {
        struct test_case_spec spec = {.comm = RCOLL_WORLD,
                                      .collective = regular[i / FORMS / 2],
                                      .form = i / 2 % FORMS,
                                      .count = i % 2 ? 3 : 20000,
                                      .reduction = reduction_builtin(RCOLL_FLOAT, RCOLL_SUM)};
        struct test_case test;
        test_case_open(&test, &spec);
        test_case_start(&test);
        test_case_finish(&test);
        uint64_t built = counter("plans_built");
        for (int run = 0; run < 3; run++) {
            test_case_start(&test);
            test_case_finish(&test);
            if (spec.form != RCOLL_PERSISTENT)
                test_case_run(&spec);
        }
        CHECK_THAT(counter("plans_built") == built, "%s built a plan again", test.label);
        test_case_close(&test);
    }
    CHECK(counter("plans_built") > at_first);
}

/* A sweep with memory=rcoll covers transfers more widely. */
void scenario_alloc(void)
{
    static const size_t lengths[] = {1, 4096, 4097, 3 * MIB + 1};
    void *blocks[LENGTH(lengths)];
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        CHECK_OK(rcoll_alloc(lengths[i], &blocks[i]));
        CHECK_EQ((uintptr_t)blocks[i] % sysconf(_SC_PAGESIZE), 0);
        pattern_fill(blocks[i], lengths[i], mix(i, world_rank));
    }
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        CHECK_OK(rcoll_bcast(blocks[i], lengths[i], RCOLL_BYTE, world_size - 1, RCOLL_WORLD));
        CHECK(pattern_holds(blocks[i], lengths[i], mix(i, world_size - 1)));
    }
    CHECK_FAILS(rcoll_free((char *)blocks[1] + 8), RCOLL_ERR_ARGUMENT);
    CHECK_FAILS(rcoll_free((void *)blocks), RCOLL_ERR_ARGUMENT);
    for (size_t i = 0; i < LENGTH(lengths); i++)
        CHECK_OK(rcoll_free(blocks[i]));
    CHECK_OK(rcoll_free(NULL));
    CHECK_OK(rcoll_alloc(0, &blocks[0]));
    CHECK_OK(rcoll_free(blocks[0]));
    CHECK_FAILS(rcoll_alloc(SIZE_MAX, &blocks[0]), RCOLL_ERR_MEMORY);
    CHECK_FAILS(rcoll_alloc(SIZE_MAX / 4, &blocks[0]), RCOLL_ERR_MEMORY);
    CHECK_FAILS(rcoll_alloc(1, NULL), RCOLL_ERR_ARGUMENT);
}

struct sockets {
    int listening;
    uint64_t bytes_received;
};

static int socket_option(int descriptor, int option)
{
    int value = 0;
    getsockopt(descriptor, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

/* The kernel's own account of this process's IP sockets. */
static struct sockets inspect_sockets(void)
{
    struct sockets found = {0};
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    for (struct dirent *entry; (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        int domain = socket_option(descriptor, SO_DOMAIN);
        if (domain != AF_INET && domain != AF_INET6)
            continue;
        found.listening +=
            socket_option(descriptor, SO_ACCEPTCONN) || socket_option(descriptor, SO_TYPE) == SOCK_DGRAM;
        struct tcp_info info = {0};
        getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
        found.bytes_received += info.tcpi_bytes_received;
    }
    closedir(folder);
    return found;
}

void scenario_no_ports(void)
{
    CHECK_EQ(inspect_sockets().listening, 0);
}

/* Between hosts=N that TCP joins, each host but the root's receives a broadcast once. */
void scenario_bcast_once(void)
{
    size_t hosts = option_number("hosts", 2);
    char *data = allocate(4 * MIB, 1);
    for (size_t bytes = 16 * KIB; bytes <= 4 * MIB; bytes *= 16)
        for (int variant = 0; variant < 2 * world_size; variant++) {
            uint64_t received = -inspect_sockets().bytes_received;
            CHECK_OK(rcoll_barrier(RCOLL_WORLD));
            rcoll_request *request = NULL;
            CHECK_OK(variant % 2 ? rcoll_bcast(data, bytes, RCOLL_BYTE, variant / 2, RCOLL_WORLD)
                                 : rcoll_ibcast(data, bytes, RCOLL_BYTE, variant / 2, RCOLL_WORLD, &request));
            CHECK_OK(rcoll_wait(&request, NULL));
            received += inspect_sockets().bytes_received;
            CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &received, 1, RCOLL_UINT64, RCOLL_SUM, RCOLL_WORLD));
            size_t least = (hosts - 1) * bytes;
            CHECK_THAT(received >= least && received < least + bytes / 2,
                       "a broadcast of %zu bytes from rank %d put %zu on the network", bytes, variant / 2,
                       (size_t)received);
        }
    free(data);
}

/* In KiB: the proportional share of the mappings whose heading has `name` in it. */
static uint64_t mapped_share(const char *name)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    CHECK(maps);
    uint64_t total = 0;
    bool wanted = false;
    for (char line[512]; fgets(line, sizeof line, maps);)
        if (line[strcspn(line, " ") - 1] != ':')
            wanted = strstr(line, name) != NULL;
        else if (wanted && strncmp(line, "Pss:", 4) == 0)
            total += strtoull(line + 4, NULL, 10);
    fclose(maps);
    return total;
}

static void check_footprint(const char *when, size_t most_shared_kib, size_t most_heap_kib)
{
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    uint64_t kib[] = {mapped_share("/memfd:"), heap_bytes() / KIB, mapped_share("")};
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, kib, LENGTH(kib), RCOLL_UINT64, RCOLL_SUM, RCOLL_WORLD));
    size_t shared = kib[0] / world_size;
    size_t heap = kib[1] / world_size;
    if (world_rank == 0)
        printf("%-16s shared %6zu KiB, heap %6zu KiB, whole process %6zu KiB\n", when, shared, heap,
               (size_t)kib[2] / world_size);
    CHECK_THAT(shared > 0 && shared <= most_shared_kib, "%s, a rank has %zu KiB of shared memory", when,
               shared);
    CHECK_THAT(heap > 0 && heap <= most_heap_kib, "%s, a rank has %zu KiB of heap", when, heap);
}

static void repeat(rcoll_collective collective, size_t bytes, int times)
{
    for (int i = 0; i < times; i++)
        test_case_run(&(struct test_case_spec){.comm = RCOLL_WORLD,
                                               .collective = collective,
                                               .form = i % 2,
                                               .count = bytes / sizeof(float),
                                               .reduction = reduction_builtin(RCOLL_FLOAT, RCOLL_SUM),
                                               .seed = i});
}

/* Prints the mean memory of a rank as checked traffic grows, and holds it to the bounds of docs/memory.md.
 * It needs 2 to 128 ranks on one host. */
void scenario_footprint(void)
{
    /* Otherwise the test's own buffers would stay in the heap once freed. */
    mallopt(M_MMAP_THRESHOLD, 32 * KIB);
    /* Shared memory is touched only as it is used. In the end it may hold chunks for long messages, one
     * board, and a ring from each rank. The heap is mostly the PMIx client's, and later the plans' scratch.
     */
    size_t most_shared_kib = 1024 + (10 * 128 + 4) + 13 * (size_t)world_size + 64;
    check_footprint("after init", 64, 1536);
    repeat(RCOLL_ALLREDUCE, 8, 16);
    repeat(RCOLL_ALLREDUCE, MIB, 4);
    check_footprint("after allreduce", most_shared_kib, 2560);
    repeat(RCOLL_ALLTOALL, 8, 4);
    repeat(RCOLL_ALLTOALL, 32 * KIB, 4);
    check_footprint("after alltoall", most_shared_kib, 2560);
}
