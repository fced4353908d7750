/* Each rank publishes the addresses at which it listens. A route is a pair of addresses, one of this rank's
 * and one of a peer's, between which a connection might work.
 *
 * An address is an IP address of a port's network interface. An InfiniBand port needs no such interface, as
 * it also listens at its global identifier (GID), in the address family AF_IB. */
#pragma once

#include "runtime/transport/ip.h"
#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>
#include <stddef.h>
#include <stdint.h>

enum { RDMA_MAX_PORTS = 16, RDMA_MAX_ADDRESSES = 48 };

enum rdma_fabric { RDMA_INFINIBAND, RDMA_ROCE, RDMA_IWARP, RDMA_DATAGRAMS_ONLY };

struct rdma_address {
    struct in6_addr ip;  /* or a GID; IPv4 is mapped */
    uint16_t service;    /* the listener's port number, in network order */
    uint8_t prefix_bits; /* of the subnet, out of 128 */
    uint8_t fabric;
    uint8_t port;           /* the RDMA port's place in the rank's order of preference */
    uint8_t tier;           /* 0 if the port is among the best for the rank */
    uint16_t gigabits : 15; /* the port's rate in Gb/s, or 0 if it is unknown */
    uint16_t is_gid : 1;
};

/* The likeliest to work comes first. Every port has a link-local address, which says nothing of what it is
 * plugged into. */
enum rdma_route_kind { RDMA_SAME_SUBNET, RDMA_ROUTED, RDMA_LINK_LOCAL };

struct rdma_address_pair {
    const struct rdma_address *from, *to;
    enum rdma_route_kind kind;
};

/* Lists the pairs that might connect, by kind and then by nearness, and returns their number. `routes` has
 * room for every pair. */
size_t rcoll_rdma_routes(const struct rdma_address *mine, size_t my_count, const struct rdma_address *theirs,
                         size_t their_count, struct rdma_address_pair *routes);

/* Whether a route may become a further rail, beside the `rails` routes that have been chosen. */
bool rcoll_rdma_adds_rail(const struct rdma_address_pair *const *chosen, int rails,
                          const struct rdma_address_pair *route);

union rdma_socket_address {
    struct sockaddr any;
    union rcoll_socket_address ip;
    struct sockaddr_ib ib;
};

/* `scope` is the local interface for a link-local address, and the partition key for a GID. */
union rdma_socket_address rcoll_rdma_socket_address(const struct rdma_address *address, uint16_t service,
                                                    uint32_t scope);

static inline enum rdma_port_space rdma_port_space_of(const struct rdma_address *address)
{
    return address->is_gid ? RDMA_PS_IB : RDMA_PS_TCP;
}

/* A request between IP addresses begins with a header, which the kernel adds and removes. Between GIDs it
 * does neither, but the sender's kernel still clears the first byte, and the receiver's takes the request for
 * AF_IB only if the second names no IP version. So such a request begins with zeros in the header's place. */
enum { RDMA_IP_HEADER_BYTES = 36, RDMA_REQUEST_BYTES = 92 };

/* These add the zeros to a request's private data, which then lies in `room`, and skip them again. They do
 * nothing for other families. */
void rcoll_rdma_pad_request(sa_family_t family, struct rdma_conn_param *params,
                            char room[RDMA_REQUEST_BYTES]);
void rcoll_rdma_unpad_request(sa_family_t family, struct rdma_conn_param *params);
