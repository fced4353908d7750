#include "runtime/transport/rdma/routes.h"

#include "runtime/base/numbers.h"

#include <stdlib.h>

static bool is_v4(const struct rdma_endpoint *endpoint)
{
    return IN6_IS_ADDR_V4MAPPED(&endpoint->address);
}

static bool is_link_local(const struct rdma_endpoint *endpoint)
{
    return IN6_IS_ADDR_LINKLOCAL(&endpoint->address);
}

static enum rdma_way way_between(const struct rdma_endpoint *from, const struct rdma_endpoint *to)
{
    if (is_link_local(from))
        return RDMA_LINK_LOCAL;
    return rcoll_same_subnet(&from->address, &to->address, from->prefix_bits) ? RDMA_SAME_SUBNET
                                                                              : RDMA_ROUTED;
}

static int compare_routes(const void *left, const void *right)
{
    const struct rdma_pairing *a = left;
    const struct rdma_pairing *b = right;
    const ptrdiff_t differences[] = {
        /* Every port has a link-local address, which says nothing of what it is plugged into. */
        (a->way == RDMA_LINK_LOCAL) - (b->way == RDMA_LINK_LOCAL),
        (a->from->tier + a->to->tier) - (b->from->tier + b->to->tier),
        (int)a->way - (int)b->way,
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

size_t rcoll_rdma_routes(const struct rdma_endpoint *mine, size_t my_count,
                         const struct rdma_endpoint *theirs, size_t their_count, struct rdma_pairing *routes)
{
    size_t count = 0;
    for (const struct rdma_endpoint *from = mine; from < mine + my_count; from++)
        for (const struct rdma_endpoint *to = theirs; to < theirs + their_count; to++)
            if (from->fabric == to->fabric && is_v4(from) == is_v4(to) &&
                is_link_local(from) == is_link_local(to))
                routes[count++] = (struct rdma_pairing){from, to, way_between(from, to)};
    qsort(routes, count, sizeof *routes, compare_routes);
    return count;
}

void rcoll_rdma_endpoint_set(struct rdma_endpoint *endpoint, const struct sockaddr *address,
                             const struct sockaddr *mask)
{
    endpoint->address = rcoll_ip_of(address);
    endpoint->prefix_bits = rcoll_prefix_of(mask);
}

union rcoll_socket_address rcoll_rdma_endpoint_address(const struct rdma_endpoint *endpoint, uint16_t service,
                                                       uint32_t scope)
{
    union rcoll_socket_address  address;
    rcoll_address_for_socket(&endpoint->address, ntohs(service), &address);
    if (is_link_local(endpoint))
        address.v6.sin6_scope_id = scope;
    return address;
}

const char *rcoll_rdma_endpoint_text(const struct rdma_endpoint *endpoint, char text[INET6_ADDRSTRLEN])
{
    return rcoll_ip_text(&endpoint->address, text);
}
