#include "runtime/transport/rdma/routes.h"

#include "runtime/base/numbers.h"

#include <stdlib.h>

static bool is_v4(const struct rdma_address *address)
{
    return IN6_IS_ADDR_V4MAPPED(&address->ip);
}

static bool is_link_local(const struct rdma_address *address)
{
    return IN6_IS_ADDR_LINKLOCAL(&address->ip);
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
            if (from->fabric == to->fabric && is_v4(from) == is_v4(to) &&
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

void rcoll_rdma_address_set(struct rdma_address *address, const struct sockaddr *ip,
                            const struct sockaddr *mask)
{
    address->ip = rcoll_ip_of(ip);
    address->prefix_bits = rcoll_prefix_of(mask);
}

union rcoll_socket_address rcoll_rdma_socket_address(const struct rdma_address *address, uint16_t service,
                                                     uint32_t scope)
{
    union rcoll_socket_address result;
    rcoll_address_for_socket(&address->ip, ntohs(service), &result);
    if (is_link_local(address))
        result.v6.sin6_scope_id = scope;
    return result;
}

const char *rcoll_rdma_address_text(const struct rdma_address *address, char text[INET6_ADDRSTRLEN])
{
    return rcoll_ip_text(&address->ip, text);
}
