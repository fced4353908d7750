/* A rank's card lists the addresses at which it listens. From two cards come the ways to try. */
#pragma once

#include "runtime/transport/ip.h"
#include <stddef.h>
#include <stdint.h>

enum { RDMA_MAX_PORTS = 16, RDMA_MAX_ENDPOINTS = 48 };

enum rdma_fabric { RDMA_INFINIBAND, RDMA_ROCE, RDMA_IWARP };

struct rdma_endpoint {
    struct in6_addr address; /* IPv4 is mapped */
    uint16_t service;        /* the listener's port number, in network order */
    uint8_t prefix_bits;     /* of the subnet, out of 128 */
    uint8_t fabric;
    uint8_t port; /* its place in the rank's order of preference */
    uint8_t tier;
    uint16_t unused;
};

enum rdma_way { RDMA_SAME_SUBNET, RDMA_ROUTED, RDMA_LINK_LOCAL };

struct rdma_pairing {
    const struct rdma_endpoint *from, *to;
    enum rdma_way way;
};

/* Lists the pairs that might connect, nearest ports first, and returns their number. `routes` has
 * room for every pair. */
size_t rcoll_rdma_routes(const struct rdma_endpoint *mine, size_t my_count,
                         const struct rdma_endpoint *theirs, size_t their_count, struct rdma_pairing *routes);

void rcoll_rdma_endpoint_set(struct rdma_endpoint *endpoint, const struct sockaddr *address,
                             const struct sockaddr *mask);
/* `scope` is the local interface, which only a link-local address needs. */
union rcoll_socket_address rcoll_rdma_endpoint_address(const struct rdma_endpoint *endpoint, uint16_t service,
                                                       uint32_t scope);
const char *rcoll_rdma_endpoint_text(const struct rdma_endpoint *endpoint, char text[INET6_ADDRSTRLEN]);
