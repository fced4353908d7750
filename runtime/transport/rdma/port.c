/* A port's completion queue, shared receive queue and registered memory. */
#include "runtime/base/counters.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/transport/rdma/private.h"

#include <assert.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Data is read only after a completion, so the device may place writes in any order. */
enum { REMOTE_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_RELAXED_ORDERING };

static size_t memlock_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX
                                                                                     : limit.rlim_cur;
}

static bool is_exempt_from_memlock(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK));
}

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

/* A quarter of memlock is left for others, and for the program. */
static size_t budget(void)
{
    return is_exempt_from_memlock() ? rcoll_settings.rdma_memory
                                    : rcoll_min(rcoll_settings.rdma_memory, memlock_limit() / 4 * 3);
}

int rcoll_rdma_affordable_rails(void)
{
    return rcoll_rdma_ports_within(budget(), rcoll_rdma.peer_count, rcoll_settings.rdma_inline,
                                   rcoll_settings.rails);
}

/* The memory that the next port may lock. The nearest ports share the budget, and a farther one gets what
 * they have left. */
static size_t port_budget(void)
{
    size_t nearest = 0;
    size_t left = budget();
    EACH_PORT (port) {
        nearest += port->tier == 0;
        left -= rcoll_min(left, port->queues.cost);
    }
    return rcoll_min(left,
                     budget() / rcoll_max(1, rcoll_min(nearest, (size_t)rcoll_rdma_affordable_rails())));
}

static struct ibv_mr *register_memory(struct rdma_port *port, void *base, size_t bytes, unsigned access)
{
    struct ibv_mr *mr = ibv_reg_mr_iova2(port->queues.pd, base, bytes, (uintptr_t)base, access);
    rcoll_counters.rdma_registrations += mr != NULL;
    return mr;
}

static struct rdma_pool make_pool(char **memory, size_t count, size_t stride)
{
    assert(count >= 1 && count <= 64);
    struct rdma_pool pool = {*memory, stride, UINT64_MAX >> (64 - count)};
    *memory += count * stride;
    return pool;
}

/* The receive chunks come first, on pages of their own, as only they are writable by peers. Returns false
 * with errno set. */
static bool create_pools(struct rdma_port *port)
{
    struct rdma_queues *queues = &port->queues;
    const struct rdma_sizes *sizes = &queues->sizes;
    size_t stride = sizes->slot_bytes + RDMA_SLOT_GAP;
    size_t remote_bytes = sizes->recv_chunks * sizes->chunk_bytes;
    size_t local_bytes = sizes->send_chunks * sizes->chunk_bytes +
                         (sizes->send_slots + rcoll_rdma.peer_count * sizes->receives) * stride;

    char *memory =
        mmap(NULL, remote_bytes + local_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    queues->memory = memory;
    queues->memory_bytes = remote_bytes + local_bytes;
    queues->recv_chunks = make_pool(&memory, sizes->recv_chunks, sizes->chunk_bytes);
    queues->send_chunks = make_pool(&memory, sizes->send_chunks, sizes->chunk_bytes);
    queues->send_slots = make_pool(&memory, sizes->send_slots, stride);
    /* At an offset of eight bytes, the data after a header, with or without an envelope, is aligned for every
     * type. */
    queues->receive_slots = memory + 8;

    queues->remote_mr = register_memory(port, queues->memory, remote_bytes, REMOTE_ACCESS);
    if (queues->remote_mr)
        queues->local_mr =
            register_memory(port, queues->memory + remote_bytes, local_bytes, IBV_ACCESS_LOCAL_WRITE);
    return queues->local_mr != NULL;
}

/* Returns false with errno set. */
static bool create_queues(struct rdma_port *port)
{
    struct rdma_queues *queues = &port->queues;
    size_t peers = rcoll_rdma.peer_count;
    queues->bucket_mask = 2 * (size_t)rcoll_floor_pow2((int)peers) - 1;
    queues->buckets = calloc(queues->bucket_mask + 1, sizeof(struct rdma_endpoint *));
    queues->recv_sets = calloc(peers, sizeof *queues->recv_sets);
    queues->pd = ibv_alloc_pd(port->verbs);
    if (!queues->buckets || !queues->recv_sets || !queues->pd)
        return false;
    queues->channel = ibv_create_comp_channel(port->verbs);
    if (!queues->channel)
        return false;
    int entries = (int)rdma_completion_entries(peers, &queues->sizes);
    int vector = port->verbs->num_comp_vectors > 0 ? rcoll_job.rank % port->verbs->num_comp_vectors : 0;
    queues->cq = ibv_create_cq(port->verbs, entries, NULL, queues->channel, vector);
    if (!queues->cq)
        return false;
    /* If this fails, each endpoint has a receive queue of its own. */
    struct ibv_srq_init_attr shared = {
        .attr = {.max_wr = (uint32_t)(peers * queues->sizes.receives), .max_sge = 1}};
    if (queues->sizes.shared_queue)
        queues->srq = ibv_create_srq(queues->pd, &shared);
    return true;
}

int rcoll_rdma_port_open(struct rdma_port *port)
{
    struct rdma_queues *queues = &port->queues;
    struct ibv_device_attr device;
    if (queues->cq)
        return RCOLL_OK;
    errno = ibv_query_device(port->verbs, &device);
    if (errno != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot query %s: %m", port->name);
    struct rdma_limits limits = {
        .bytes = port_budget(),
        .peers = rcoll_rdma.peer_count,
        .inline_bytes = rcoll_settings.rdma_inline,
        .queue_entries = (size_t)device.max_qp_wr,
        .shared_queue_entries = rcoll_settings.rdma_srq && device.max_srq > 0 ? (size_t)device.max_srq_wr : 0,
        .completion_entries = (size_t)device.max_cqe,
    };

    /* Only the kernel knows how much of memlock is left, so on a refusal ask for less. */
    for (;; limits.bytes /= 2) {
        bool could_shrink = rcoll_rdma_fit(&limits, &queues->sizes);
        size_t cost = queues->cost = rcoll_rdma_cost(&limits, &queues->sizes);
        queues->inline_bytes = limits.inline_bytes;
        if (create_queues(port) && create_pools(port))
            break;
        int rc = rcoll_fail(RCOLL_ERR_SYSTEM, "cannot set up %zu KiB on %s: %m%s", cost / RCOLL_KIB,
                            port->name, rcoll_rdma_limit_advice(cost));
        rcoll_rdma_port_close(port);
        if (!could_shrink)
            return rc;
    }
    if (rcoll_rdma.phase == RDMA_RUNNING)
        return rcoll_rdma_watch_port(port);
    return RCOLL_OK;
}

static void deregister(struct ibv_mr **mr)
{
    if (*mr)
        ibv_dereg_mr(*mr);
    *mr = NULL;
}

void rcoll_rdma_port_close(struct rdma_port *port)
{
    struct rdma_queues *queues = &port->queues;
    RCOLL_EACH (region, &rcoll_rdma.regions, struct rcoll_region, link)
        deregister(&region->mrs[port - rcoll_rdma.ports]);
    if (queues->srq)
        ibv_destroy_srq(queues->srq);
    if (queues->cq)
        ibv_destroy_cq(queues->cq);
    if (queues->channel)
        ibv_destroy_comp_channel(queues->channel);
    deregister(&queues->local_mr);
    deregister(&queues->remote_mr);
    if (queues->pd)
        ibv_dealloc_pd(queues->pd);
    if (queues->memory)
        munmap(queues->memory, queues->memory_bytes);
    free(queues->recv_sets);
    free((void *)queues->buckets);
    *queues = (struct rdma_queues){0};
}

struct rcoll_region *rcoll_rdma_pin(void *base, size_t bytes, bool writable)
{
    struct rcoll_region *region = bytes ? calloc(1, sizeof *region) : NULL;
    if (!region)
        return NULL;
    bool any = false;
    EACH_PORT (port) {
        struct ibv_mr **mr = &region->mrs[port - rcoll_rdma.ports];
        if (port->queues.cq)
            *mr = register_memory(port, base, bytes, writable ? REMOTE_ACCESS : 0);
        any |= *mr != NULL;
    }
    if (!any) {
        free(region);
        return NULL;
    }
    region->writable = writable;
    rcoll_list_append(&rcoll_rdma.regions, &region->link);
    return region;
}

void rcoll_rdma_unpin(struct rcoll_region *region)
{
    for (size_t i = 0; i < RDMA_MAX_PORTS; i++)
        deregister(&region->mrs[i]);
    rcoll_list_remove(&region->link);
    free(region);
}
