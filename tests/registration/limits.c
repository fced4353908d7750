/* The cache's bounds, and the places where it cannot work. */
#include "tests/registration/cache_ranks.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { MIB = 1 << 20, MEMLOCK = 4 * MIB };

/* As Docker's default profile does. */
void refuse_userfaultfd(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    CHECK_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}), 0);
}

void open_userfaultfd(void)
{
    CHECK(syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY) >= 0);
}

/* With no capability, root is held to memlock and to the rules of userfaultfd like any user. */
void lower_memlock(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){MEMLOCK, MEMLOCK}), 0);
    CHECK_EQ(syscall(SYS_capset, &header, none), 0);
}

/* For a rank whose cache is not in use. Its peer's may be. */
void step_staged(void)
{
    char *data = map_apart(MAPPING);
    for (int round = 0; round < 2; round++) {
        send_from(0, data, MESSAGE);
        send_from(1, data, MESSAGE);
        use_in_allreduce(data);
        CHECK_EQ(madvise(data, BUFFER, MADV_DONTNEED), 0);
    }
    /* An error leaves the transport usable. */
    if (rank == 0)
        CHECK_OK(rcoll_ssend(data, BUFFER, RCOLL_BYTE, 1, 0, RCOLL_WORLD));
    else
        CHECK_FAILS(rcoll_recv(data, MESSAGE, RCOLL_BYTE, 0, 0, RCOLL_WORLD, NULL), RCOLL_ERR_TRUNCATED);
    use_in_bcast(data);
    CHECK_EQ(counter("rdma_cache_hits") + counter("rdma_cache_misses"), 0);
    CHECK(counter("rdma_cache_refusals") > 0);
}

static bool is_hit(char *data)
{
    uint64_t misses = counter("rdma_cache_misses");
    prime(use_in_message, data);
    return counter("rdma_cache_misses") == misses;
}

/* RCOLL_RDMA_CACHE is four messages. */
void step_byte_bound(void)
{
    enum { BOUND = 4 * MESSAGE };
    char *data = map_apart(MAPPING);
    for (size_t i = 0; i < 4; i++)
        CHECK(!is_hit(data + i * MESSAGE));
    CHECK(is_hit(data));
    CHECK(!is_hit(data + BOUND));
    CHECK_EQ(counter("rdma_cache_evictions"), 1);
    CHECK(is_hit(data));
    CHECK(is_hit(data + (size_t)2 * MESSAGE));
    CHECK(!is_hit(data + MESSAGE));

    /* A buffer that can never fit evicts nothing. */
    send_from(0, data, BOUND + PAGE);
    CHECK_EQ(counter("rdma_cache_evictions"), 2);

    /* More is under way than the cache may hold. */
    rcoll_request *requests[MAPPING / MESSAGE];
    uint64_t seed = next_seed();
    if (rank == 0)
        fill(data, MAPPING, seed);
    for (size_t i = 0; i < LENGTH(requests); i++)
        if (rank == 0)
            CHECK_OK(rcoll_issend(data + i * MESSAGE, MESSAGE, RCOLL_BYTE, 1, 0, RCOLL_WORLD, &requests[i]));
        else
            CHECK_OK(rcoll_irecv(data + i * MESSAGE, MESSAGE, RCOLL_BYTE, 0, 0, RCOLL_WORLD, &requests[i]));
    CHECK_OK(rcoll_wait_all(requests, LENGTH(requests), NULL));
    verify(data, MAPPING, seed);
    CHECK_EQ(counter("rdma_cache_misses") - counter("rdma_cache_evictions"), 4);
}

enum { REGIONS = 1024, BATCH = 32 };

/* Rank 0's buffers start a page apart, so none lies within another. Returns how many it had to register. */
static uint64_t send_batch(const char *data, size_t first_page)
{
    static _Alignas(PAGE) char received[BATCH][MESSAGE];
    rcoll_request *requests[BATCH];
    uint64_t misses = counter("rdma_cache_misses");
    data += first_page * PAGE;
    for (size_t i = 0; i < BATCH; i++)
        if (rank == 0)
            CHECK_OK(rcoll_issend(data + i * PAGE, MESSAGE, RCOLL_BYTE, 1, 0, RCOLL_WORLD, &requests[i]));
        else
            CHECK_OK(rcoll_irecv(received[i], MESSAGE, RCOLL_BYTE, 0, 0, RCOLL_WORLD, &requests[i]));
    CHECK_OK(rcoll_wait_all(requests, BATCH, NULL));
    for (size_t i = 0; rank == 1 && i < BATCH; i++)
        CHECK_EQ(memcmp(received[i], data + i * PAGE, MESSAGE), 0);
    return counter("rdma_cache_misses") - misses;
}

void step_region_bound(void)
{
    enum { BYTES = (REGIONS + BATCH) * PAGE + MESSAGE };
    char *data = map_apart(BYTES);
    fill(data, BYTES, next_seed());
    for (size_t page = 0; page <= REGIONS; page += BATCH)
        send_batch(data, page);
    uint64_t evictions = counter("rdma_cache_evictions");
    uint64_t misses_of_newer = send_batch(data, BATCH) + send_batch(data, REGIONS);
    uint64_t misses_of_oldest = send_batch(data, 0);
    if (rank == 0) {
        CHECK_EQ(evictions, BATCH);
        CHECK_EQ(misses_of_newer, 0);
        CHECK_EQ(misses_of_oldest, BATCH);
    }
}

static void use_a_quarter_mib(char *data)
{
    send_from(0, data, MIB / 4);
}

/* The queues leave a quarter of memlock at least. */
void step_memlock(void)
{
    enum { LONG = MEMLOCK + MIB };
    char *data = map_apart(LONG);
    for (size_t at = 0, full = 0; full < 2; at += MIB / 4) {
        CHECK(at < LONG);
        prime(use_a_quarter_mib, data + at);
        full = counter("rdma_cache_evictions") > 0;
        CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &full, 1, RCOLL_UINT64, RCOLL_SUM, RCOLL_WORLD));
    }

    /* Idle regions give way to memory that the program asks to have registered. */
    void *allocation;
    uint64_t registrations = counter("rdma_registrations");
    CHECK_OK(rcoll_alloc(MIB / 2, &allocation));
    CHECK(counter("rdma_registrations") > registrations);
    CHECK_OK(rcoll_free(allocation));

    /* The first of these finds out that it does not fit beside the queues. It does not empty the cache again,
     * and nor does a buffer that is above the whole limit. */
    send_from(0, data, MEMLOCK - PAGE);
    prime(use_in_message, data);
    uint64_t evictions = counter("rdma_cache_evictions");
    send_from(0, data, MEMLOCK - PAGE);
    CHECK_OK(rcoll_alloc(LONG, &allocation));
    CHECK_OK(rcoll_free(allocation));
    CHECK_EQ(counter("rdma_cache_evictions"), evictions);
    CHECK(is_hit(data));
}
