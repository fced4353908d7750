/* This host's IP addresses, and the order in which to try another's. IPv4 ones are kept in mapped form. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

enum { RCOLL_MAX_ADDRESSES = 16 };

struct rcoll_addresses {
    uint16_t port;
    uint16_t count;
    struct rcoll_address {
        struct in6_addr ip;
        uint8_t prefix; /* bits that name the subnet */
    } list[RCOLL_MAX_ADDRESSES];
};

union rcoll_socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Loopback addresses if `loopback`, and otherwise all others that are up. */
void rcoll_addresses_find(struct rcoll_addresses *found, bool loopback);
/* Puts first those on a subnet of ours. Addresses that both hosts have, as on a container bridge, go last. */
void rcoll_addresses_rank(struct rcoll_addresses *theirs, const struct rcoll_addresses *mine);
socklen_t rcoll_address_for_socket(const struct in6_addr *ip, uint16_t port,
                                   union rcoll_socket_address *address);
void rcoll_address_text(const union rcoll_socket_address *address, char text[INET6_ADDRSTRLEN]);
