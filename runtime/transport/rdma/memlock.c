/* The account of locked memory. The kernel charges queues, pools and the program's registered buffers to one
 * limit, 'ulimit -l', so they are counted together here:
 *
 *     |<------------------------------- ulimit -l -------------------------------->|
 *     |<-------------------- budget -------------------->|
 *     | ports' pools | new connections | further receives |  regions, cached or not |
 *
 * The budget is a ceiling, and only what is used of it is locked. Regions may have whatever the queues can
 * never need, so that a full cache does not keep a later connection from being made. */
#include "runtime/base/counters.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/memory/cache.h"
#include "runtime/transport/rdma/private.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* On demand nobody knows how many peers will talk, so each connection leaves room for this many more. */
    CONNECTIONS_FORESEEN = 32,
    FEW_PEERS = 8,
};

static size_t memlock_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX
                                                                                     : limit.rlim_cur;
}

/* Asks the kernel, by locking addresses that have no pages. CAP_IPC_LOCK would not tell, because in a
 * rootless container a process has it and is still bound by the limit. */
static bool may_lock_more_than(size_t limit)
{
    size_t bytes = limit + (size_t)sysconf(_SC_PAGESIZE);
    void *trial = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
        return false;
    bool locked = mlock2(trial, bytes, MLOCK_ONFAULT) == 0;
    munmap(trial, bytes);
    return locked;
}

void rcoll_rdma_open_account(void)
{
    struct rlimit raised;
    if (getrlimit(RLIMIT_MEMLOCK, &raised) == 0) {
        raised.rlim_cur = raised.rlim_max;
        setrlimit(RLIMIT_MEMLOCK, &raised);
    }
    size_t limit = memlock_limit();
    if (limit != SIZE_MAX && may_lock_more_than(limit))
        limit = SIZE_MAX;
    rcoll_rdma.account =
        (struct rdma_account){.limit = limit, .budget = rcoll_min(rcoll_settings.rdma_memory, limit / 4 * 3)};
}

/* ---- Sharing out the budget ---- */

static size_t left_of(size_t bytes, size_t used)
{
    return bytes - rcoll_min(bytes, used);
}

size_t rcoll_rdma_peers_foreseen(void)
{
    return rcoll_min(rcoll_rdma.peer_count, rcoll_paths.on_demand ? CONNECTIONS_FORESEEN : SIZE_MAX);
}

int rcoll_rdma_affordable_rails(void)
{
    return rcoll_rdma_ports_within(rcoll_rdma.account.budget, rcoll_rdma_peers_foreseen(),
                                   rcoll_settings.rails);
}

static size_t rails_foreseen(void)
{
    size_t nearest = 0;
    EACH_PORT (port)
        nearest += port->tier == 0;
    return rcoll_max(1, rcoll_min(nearest, (size_t)rcoll_rdma_affordable_rails()));
}

/* The ports share a third of the budget. */
size_t rcoll_rdma_port_share(void)
{
    const struct rdma_account *account = &rcoll_rdma.account;
    return rcoll_min(account->budget / 3 / rails_foreseen(), left_of(account->budget, account->queue_bytes));
}

/* New connections leave a quarter of the budget for the receives of peers that turn out to need more. */
struct rdma_endpoint_limits rcoll_rdma_endpoint_share(const struct rdma_endpoint *ep)
{
    const struct rdma_account *account = &rcoll_rdma.account;
    size_t to_come = rcoll_rdma_peers_foreseen() * rails_foreseen();
    if (!rcoll_paths.on_demand)
        EACH_PORT (port)
            to_come = left_of(to_come, port->queues.endpoint_count);
    return (struct rdma_endpoint_limits){
        .bytes = left_of(account->budget / 4 * 3, account->queue_bytes - account->grown_bytes) /
                 rcoll_max(to_come, 1),
        .queue_entries = ep->port->queues.most_queue_entries,
        .inline_bytes = rcoll_settings.rdma_inline,
        .carries_messages = ep->rail == 0,
        .few_peers = rcoll_rdma.peer_count <= FEW_PEERS,
    };
}

/* In a mesh every connection has been made, so further receives may have all that is left. */
bool rcoll_rdma_may_add_receives(size_t bytes)
{
    const struct rdma_account *account = &rcoll_rdma.account;
    return bytes <= left_of(account->budget, account->queue_bytes) &&
           (!rcoll_paths.on_demand || bytes <= left_of(account->budget / 4, account->grown_bytes));
}

void rcoll_rdma_reserve_for_queues(void)
{
    struct rdma_account *account = &rcoll_rdma.account;
    size_t most = account->queue_bytes;
    EACH_PORT (port)
        EACH_ENDPOINT_OF_PORT (ep, port)
            most += (ep->sizes.most_receives - ep->sizes.receives) * ep->sizes.slot_bytes;
    account->reserved = rcoll_paths.on_demand ? account->budget : rcoll_min(most, account->budget);
}

size_t rcoll_rdma_room_for_regions(void)
{
    const struct rdma_account *account = &rcoll_rdma.account;
    /* Connections on demand are made even past the budget, and regions that are in use cannot give way. */
    size_t to_come = rcoll_paths.on_demand ? CONNECTIONS_FORESEEN * rcoll_rdma_least_endpoint_cost() : 0;
    return left_of(account->limit, rcoll_max(account->reserved, account->queue_bytes + to_come));
}

/* ---- Memory for pools and receives ---- */

struct ibv_mr *rcoll_rdma_register(struct rdma_port *port, void *base, size_t bytes, unsigned access)
{
    struct ibv_mr *mr = ibv_reg_mr_iova2(port->queues.pd, base, bytes, (uintptr_t)base, access);
    rcoll_counters.rdma_registrations += mr != NULL;
    return mr;
}

struct ibv_mr *rcoll_rdma_map(struct rdma_port *port, size_t bytes, unsigned access)
{
    bytes = rcoll_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    struct ibv_mr *mr = rcoll_rdma_register(port, memory, bytes, access);
    int error = errno;
    /* The program may have locked memory that this account does not know of. */
    if (!mr && rcoll_cache_drop_idle())
        mr = rcoll_rdma_register(port, memory, bytes, access);
    if (!mr) {
        munmap(memory, bytes);
        errno = error;
        return NULL;
    }
    rcoll_rdma.account.queue_bytes += bytes;
    rcoll_counters.rdma_queue_bytes_peak =
        rcoll_max(rcoll_counters.rdma_queue_bytes_peak, rcoll_rdma.account.queue_bytes);
    return mr;
}

void rcoll_rdma_unmap(struct ibv_mr *mr)
{
    if (!mr)
        return;
    void *memory = mr->addr;
    size_t bytes = mr->length;
    ibv_dereg_mr(mr);
    munmap(memory, bytes);
    rcoll_rdma.account.queue_bytes -= bytes;
}

/* ---- Advice ---- */

/* Whether the limit on the address space leaves no room for a mapping of this length. */
static bool lacks_address_space(size_t bytes)
{
    void *trial = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial != MAP_FAILED)
        munmap(trial, bytes);
    return trial == MAP_FAILED;
}

const char *rcoll_rdma_limit_advice(size_t bytes)
{
    static char advice[128];
    int error = errno;
    /* The limit may be all but used, and the budget takes only three quarters of what is added to it. */
    size_t more = rcoll_max(2 * bytes, 8 * RCOLL_MIB);
    struct rlimit space;
    advice[0] = '\0';
    if (error == ENOMEM && getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY &&
        lacks_address_space(bytes))
        snprintf(advice, sizeof advice,
                 "; the address space is limited to %zu KiB: raise it with 'ulimit -v %zu'",
                 (size_t)space.rlim_cur / RCOLL_KIB, ((size_t)space.rlim_cur + more) / RCOLL_KIB);
    else if ((error == ENOMEM || error == EPERM) && memlock_limit() != SIZE_MAX)
        snprintf(advice, sizeof advice,
                 "; memlock is %zu KiB: raise it with 'ulimit -l %zu' or in limits.conf",
                 memlock_limit() / RCOLL_KIB, (memlock_limit() + more) / RCOLL_KIB);
    errno = error;
    return advice;
}
