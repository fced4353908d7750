/* Four real ranks among thousands of pretend ones, over real TCP or RDMA. Ranks 1 and 3 connect on demand,
 * and rank 3 prints what it has then taken. */
#include "runtime/base/numbers.h"
#include "runtime/job/bootstrap.h"
#include "runtime/message/private.h"
#include "runtime/transport/paths.h"
#include "tests/scale/pretend.h"
#include "tests/support/heap.h"
#include "tests/support/reports.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { SHORT_BYTES = 8 << 10, ROUNDS = 20 };

/* ---- The linker gives the library these transports, which leave out rank 0's pretend children. ---- */

struct rcoll_transport tcp __asm__("__wrap_rcoll_transport_tcp"), rdma __asm__("__wrap_rcoll_transport_rdma");
extern const struct rcoll_transport real_tcp __asm__("__real_rcoll_transport_tcp"), real_rdma
    __asm__("__real_rcoll_transport_rdma");
static const struct rcoll_transport *real;

static bool *without_pretend_children(const bool *reach)
{
    bool *rest = malloc((size_t)rcoll_job.size);
    CHECK(rest);
    for (int peer = 0; peer < rcoll_job.size; peer++)
        rest[peer] = reach[peer] && (peer < pretend.real_ranks || rcoll_paths_defer(peer));
    return rest;
}

/* So TCP uses loopback. */
static int open_on_one_machine(const struct rcoll_upcalls *upcalls, struct rcoll_blob *address)
{
    rcoll_job.one_machine |= real == &real_tcp;
    return real->open(upcalls, address);
}

static int connect_real_ranks(int addresses, bool *reach)
{
    bool *rest = without_pretend_children(reach);
    CHECK_OK(real->connect(addresses, rest));
    free(rest);
    return RCOLL_OK;
}

static int settle_real_ranks(const bool *reach)
{
    bool *rest = without_pretend_children(reach);
    CHECK_OK(real->settle(rest));
    free(rest);
    return RCOLL_OK;
}

/* ---- The tables by rank are known by the advice that sparse.h gives for them. ---- */

static struct {
    char *base;
    size_t bytes;
} tables[8];
static size_t table_count;

__typeof__(madvise) real_madvise __asm__("__real_madvise"), wrapped_madvise __asm__("__wrap_madvise");

int wrapped_madvise(void *base, size_t bytes, int advice)
{
    if (advice == MADV_NOHUGEPAGE && bytes % (size_t)rcoll_job.size == 0) {
        CHECK(table_count < LENGTH(tables));
        tables[table_count].base = base;
        tables[table_count++].bytes = bytes;
    }
    return real_madvise(base, bytes, advice);
}

/* From now on, a look at the entry of any rank in the job's second half ends this process. */
static void forbid_unused_entries(void)
{
    CHECK(table_count >= 2);
    for (size_t i = 0; i < table_count; i++) {
        size_t half = rcoll_round_up(tables[i].bytes / 2, (size_t)sysconf(_SC_PAGESIZE));
        CHECK(mprotect(tables[i].base + half, tables[i].bytes - half, PROT_NONE) == 0);
    }
}

/* A page that has only been read is the kernel's page of zeros, which many processes map. */
static long table_bytes_written(void)
{
    enum { EXCLUSIVE_BIT = 56 };
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    FILE *map = fopen("/proc/self/pagemap", "rb");
    long bytes = 0;
    CHECK(map);
    for (size_t i = 0; i < table_count; i++) {
        uint64_t entry;
        CHECK(fseek(map, (long)((uintptr_t)tables[i].base / page * sizeof entry), SEEK_SET) == 0);
        for (size_t at = 0; at < tables[i].bytes && fread(&entry, sizeof entry, 1, map) == 1; at += page)
            bytes += (long)((entry >> EXCLUSIVE_BIT & 1) * page);
    }
    fclose(map);
    return bytes;
}

/* ---- The job ---- */

static char data[SHORT_BYTES];

static void send_to(int peer)
{
    CHECK_OK(rcoll_send(data, sizeof data, RCOLL_BYTE, peer, 0, RCOLL_WORLD));
}

static void receive_from(int peer)
{
    CHECK_OK(rcoll_recv(data, sizeof data, RCOLL_BYTE, peer, 0, RCOLL_WORLD, NULL));
}

static void talk(int peer)
{
    for (int round = 0; round < ROUNDS; round++) {
        send_to(peer);
        receive_from(peer);
    }
    /* Each send now finds the credits to be eager. */
    for (int round = 0; round < ROUNDS; round++) {
        if (rcoll_job.rank < peer)
            send_to(peer);
        receive_from(peer);
        rcoll_enter();
        CHECK(rcoll_peer_eager_limit(peer) >= SHORT_BYTES);
        CHECK(rcoll_peer(peer)->credits >= rcoll_credits_for(SHORT_BYTES));
        rcoll_leave(RCOLL_OK);
        if (rcoll_job.rank > peer)
            send_to(peer);
    }
}

/* Polls until the transports have had a few ticks. */
static void idle(void)
{
    for (int i = 0; i < 4; i++) {
        bool found;
        usleep(RCOLL_TICK_TIME / RCOLL_MICROSECOND);
        CHECK_OK(rcoll_iprobe(RCOLL_ANY_SOURCE, 1, RCOLL_WORLD, &found, NULL));
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    real = strcmp(argv[1], "tcp") == 0 ? &real_tcp : &real_rdma;
    tcp = *real;
    tcp.open = open_on_one_machine;
    tcp.connect = connect_real_ranks;
    tcp.settle = settle_real_ranks;
    rdma = tcp;
    CHECK_OK(rcoll_init());
    CHECK_EQ(pretend.real_ranks, 4);

    long gets_in_init = pretend.gets;
    int rank = rcoll_job.rank;
    if (rank % 2 == 1) {
        forbid_unused_entries();
        talk(4 - rank);
        idle();
    }
    if (rank == 3)
        printf("heap=%zu\ntables=%ld\ngets=%ld\nlocked=%ld\n", heap_bytes(), table_bytes_written(),
               gets_in_init, (long)counter("rdma_queue_bytes_peak"));
    fflush(stdout);

    /* Finalize would wait for pretend ranks. The lock keeps the progress thread from seeing the others end.
     */
    rcoll_enter();
    CHECK(rcoll_job_publish((struct rcoll_blob){0}, NULL) >= 0);
    rcoll_bootstrap_pmix.close();
    _exit(0);
}
