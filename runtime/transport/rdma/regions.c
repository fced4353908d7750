/* Registers the program's memory with every open port, within the room that memlock.c leaves for it. */
#include "runtime/base/numbers.h"
#include "runtime/transport/rdma/private.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* The kernel charges a page again for each registration, and so once for each port. */
static size_t open_ports(void)
{
    size_t count = 0;
    EACH_PORT (port)
        count += port->queues.pd != NULL;
    return rcoll_max(count, 1);
}

static void deregister(struct rdma_region *region, size_t port)
{
    if (!region->mrs[port])
        return;
    rcoll_rdma.account.region_bytes -= region->charge;
    ibv_dereg_mr(region->mrs[port]);
    region->mrs[port] = NULL;
}

static void unpin(struct rcoll_region *common)
{
    struct rdma_region *region = RCOLL_OWNER(common, struct rdma_region, common);
    for (size_t port = 0; port < RDMA_MAX_PORTS; port++)
        deregister(region, port);
    rcoll_list_remove(&region->link);
    free(region);
}

/* Returns false with errno set. */
static bool register_with(struct rdma_region *region, struct rdma_port *port)
{
    unsigned access = RDMA_READABLE | (region->common.writable ? RDMA_WRITABLE : 0);
    if (region->common.writable && port->queues.has_atomics)
        access |= IBV_ACCESS_REMOTE_ATOMIC;
    struct ibv_mr *mr = rcoll_rdma_register(port, region->base, region->common.bytes, access);
    region->mrs[port - rcoll_rdma.ports] = mr;
    rcoll_rdma.account.region_bytes += mr ? region->charge : 0;
    return mr != NULL;
}

bool rcoll_rdma_expose(const struct rdma_endpoint *ep, struct rcoll_region *region, struct rcoll_key *key)
{
    struct rdma_region *whole = RCOLL_OWNER(region, struct rdma_region, common);
    /* The port may have been opened after the region was made. */
    if (!rdma_region_mr(region, ep->port) &&
        rcoll_rdma.account.region_bytes + whole->charge <= rcoll_rdma_room_for_regions())
        register_with(whole, ep->port);
    const struct ibv_mr *mr = rdma_region_mr(region, ep->port);
    if (!mr)
        return false;
    /* Two ports of one card count as two cards, which is safe. */
    uint8_t card = rdma_has_atomics(ep) ? (uint8_t)(1 + (ep->port - rcoll_rdma.ports)) : 0;
    *key = (struct rcoll_key){mr->rkey, (uint8_t)ep->rail, ep->immediate, card};
    return true;
}

struct rcoll_region *rcoll_rdma_find_region(const struct rdma_port *port, uint32_t key)
{
    RCOLL_EACH (region, &rcoll_rdma.regions, struct rdma_region, link) {
        const struct ibv_mr *mr = rdma_region_mr(&region->common, port);
        if (mr && mr->rkey == key)
            return &region->common;
    }
    return NULL;
}

static struct rcoll_region *pin(void *base, size_t bytes, bool writable)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t charge = rcoll_round_up((uintptr_t)base % page + bytes, page);
    if (rcoll_rdma.account.region_bytes + charge * open_ports() > rcoll_rdma_room_for_regions()) {
        errno = ENOMEM;
        return NULL;
    }
    struct rdma_region *region = malloc(sizeof *region);
    if (!region)
        return NULL;
    *region = (struct rdma_region){
        .common = {.writable = writable, .bytes = bytes}, .base = base, .charge = charge};
    rcoll_list_append(&rcoll_rdma.regions, &region->link);

    EACH_PORT (port)
        if (port->queues.pd && !register_with(region, port)) {
            int error = errno;
            unpin(&region->common);
            errno = error;
            return NULL;
        }
    return &region->common;
}

struct rcoll_registrar rcoll_rdma_registrar(void)
{
    size_t room =
        rcoll_rdma.account.limit == SIZE_MAX ? SIZE_MAX : rcoll_rdma_room_for_regions() / open_ports();
    return (struct rcoll_registrar){.pin = pin,
                                    .unpin = unpin,
                                    .room = room,
                                    .cacheable = ibv_is_fork_initialized() == IBV_FORK_UNNEEDED};
}

void rcoll_rdma_deregister_regions(const struct rdma_port *port)
{
    RCOLL_EACH (region, &rcoll_rdma.regions, struct rdma_region, link)
        deregister(region, (size_t)(port - rcoll_rdma.ports));
}

void rcoll_rdma_free_regions(void)
{
    RCOLL_EACH (region, &rcoll_rdma.regions, struct rdma_region, link)
        unpin(&region->common);
}
