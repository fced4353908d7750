#include "runtime/transport/rdma/routes.h"

#include "runtime/base/numbers.h"

#include <assert.h>
#include <endian.h>
#include <stdlib.h>

_Static_assert(offsetof(struct sockaddr_ib, sib_addr) == offsetof(struct sockaddr_in6, sin6_addr),
               "rcoll_ip_of reads a GID as it does an IPv6 address, and so the handshake's proof covers it");

static bool is_v4(const struct rdma_address *address)
{
    return IN6_IS_ADDR_V4MAPPED(&address->ip);
}

/* A GID usually looks link-local too, but the subnet manager says at once whether it can be reached. */
static bool is_link_local(const struct rdma_address *address)
{
    return !address->is_gid && IN6_IS_ADDR_LINKLOCAL(&address->ip);
}

static enum rdma_route_kind route_kind(const struct rdma_address *from, const struct rdma_address *to)
{
    if (is_link_local(from))
        return RDMA_LINK_LOCAL;
    return rcoll_same_subnet(&from->ip, &to->ip, from->prefix_bits) ? RDMA_SAME_SUBNET : RDMA_ROUTED;
}

static int compare_routes(const void *left, const void *right)
{
    const struct rdma_address_pair *a = left;
    const struct rdma_address_pair *b = right;
    const ptrdiff_t differences[] = {
        /* Where each socket has a fabric of its own, the nearest ports of two ranks may have no path between
         * them, and finding that out takes seconds. */
        (int)a->kind - (int)b->kind,
        (a->from->tier + a->to->tier) - (b->from->tier + b->to->tier),
        a->from->port - b->from->port,
        a->to->port - b->to->port,
        a->from - b->from,
        a->to - b->to,
    };
    for (size_t i = 0; i < RCOLL_LENGTH(differences); i++)
        if (differences[i] != 0)
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

size_t rcoll_rdma_routes(const struct rdma_address *mine, size_t my_count, const struct rdma_address *theirs,
                         size_t their_count, struct rdma_address_pair *routes)
{
    size_t count = 0;
    for (const struct rdma_address *from = mine; from < mine + my_count; from++)
        for (const struct rdma_address *to = theirs; to < theirs + their_count; to++)
            if (from->fabric == to->fabric && from->is_gid == to->is_gid && is_v4(from) == is_v4(to) &&
                is_link_local(from) == is_link_local(to))
                routes[count++] = (struct rdma_address_pair){from, to, route_kind(from, to)};
    qsort(routes, count, sizeof *routes, compare_routes);
    return count;
}

static size_t rate_of(const struct rdma_address_pair *route)
{
    return rcoll_min(route->from->gigabits, route->to->gigabits);
}

/* Rails get equal shares of a transfer, so a worse one would hold the others back. A further rail therefore
 * joins two unused ports that are as good as rail 0's, on the same kind of fabric, by a route that is as
 * direct. */
bool rcoll_rdma_adds_rail(const struct rdma_address_pair *const *chosen, int rails,
                          const struct rdma_address_pair *route)
{
    const struct rdma_address_pair *first = chosen[0];
    for (int rail = 0; rail < rails; rail++)
        if (route->from->port == chosen[rail]->from->port || route->to->port == chosen[rail]->to->port)
            return false;
    return route->from->tier == first->from->tier && route->to->tier == first->to->tier &&
           route->from->fabric == first->from->fabric && rate_of(route) == rate_of(first) &&
           route->kind <= first->kind;
}

union rdma_socket_address rcoll_rdma_socket_address(const struct rdma_address *address, uint16_t service,
                                                    uint32_t scope)
{
    union rdma_socket_address result;
    if (address->is_gid) {
        /* A service ID is the port space and a port number. The kernel picks the bits outside the mask. */
        result.ib = (struct sockaddr_ib){.sib_family = AF_IB,
                                         .sib_pkey = htons((uint16_t)scope),
                                         .sib_sid = htobe64(RDMA_IB_PS_IB | ntohs(service)),
                                         .sib_sid_mask = htobe64(service ? UINT64_MAX : RDMA_IB_IP_PS_MASK)};
        memcpy(&result.ib.sib_addr, &address->ip, sizeof address->ip);
        return result;
    }
    rcoll_address_for_socket(&address->ip, ntohs(service), &result.ip);
    if (is_link_local(address))
        result.ip.v6.sin6_scope_id = scope;
    return result;
}

void rcoll_rdma_pad_request(sa_family_t family, struct rdma_conn_param *params, char room[RDMA_REQUEST_BYTES])
{
    if (family != AF_IB)
        return;
    assert(params->private_data_len <= RDMA_REQUEST_BYTES - RDMA_IP_HEADER_BYTES);
    memset(room, 0, RDMA_IP_HEADER_BYTES);
    memcpy(room + RDMA_IP_HEADER_BYTES, params->private_data, params->private_data_len);
    params->private_data = room;
    params->private_data_len += RDMA_IP_HEADER_BYTES;
}

void rcoll_rdma_unpad_request(sa_family_t family, struct rdma_conn_param *params)
{
    if (family != AF_IB || params->private_data_len < RDMA_IP_HEADER_BYTES)
        return;
    params->private_data = (const char *)params->private_data + RDMA_IP_HEADER_BYTES;
    params->private_data_len -= RDMA_IP_HEADER_BYTES;
}
