/* A rank's IP addresses, and the order in which to try another's. IPv4 ones are kept in mapped form. */
#pragma once

#include "runtime/transport/ip.h"

enum { RCOLL_MAX_ADDRESSES = 32 };

/* As far as `list` is filled, this is what a rank publishes. */
struct rcoll_addresses {
    uint16_t port;
    uint16_t count;
    struct rcoll_interface_address {
        struct in6_addr ip;
        uint32_t megabits; /* its interface's speed per second, or 0 if that is unknown */
        uint8_t prefix;    /* bits that name the subnet */
        bool named;        /* the name that the launcher has for the host leads to it */
    } list[RCOLL_MAX_ADDRESSES];
};

/* Copies `megabits` and `named` from the same addresses in the list of the host's lowest rank. */
void rcoll_addresses_inherit(struct rcoll_addresses *addresses, const struct rcoll_addresses *lowest);
/* Sorts a peer's addresses, best first, and removes those that can only lead back to this host. */
void rcoll_addresses_rank(struct rcoll_addresses *theirs, const struct rcoll_addresses *mine);
uint16_t rcoll_address_port(const union rcoll_socket_address *address);
void rcoll_address_text(const union rcoll_socket_address *address, char text[INET6_ADDRSTRLEN]);
