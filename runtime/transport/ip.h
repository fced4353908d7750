/* IP addresses of both versions in one form. An IPv4 address is kept as an IPv4-mapped IPv6 one. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>

/* Where the four bytes of an IPv4 address lie in the mapped form. */
enum { RCOLL_MAPPED_AT = 12 };

static inline struct in6_addr rcoll_ip_of_v4(struct in_addr v4)
{
    struct in6_addr ip = {.s6_addr = {[RCOLL_MAPPED_AT - 2] = 0xff, 0xff}};
    memcpy(ip.s6_addr + RCOLL_MAPPED_AT, &v4, sizeof v4);
    return ip;
}

static inline struct in6_addr rcoll_ip_of(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return ((const struct sockaddr_in6 *)(const void *)address)->sin6_addr;
    return rcoll_ip_of_v4(((const struct sockaddr_in *)(const void *)address)->sin_addr);
}

/* How many of the 128 bits name the subnet. */
static inline uint8_t rcoll_prefix_of(const struct sockaddr *netmask)
{
    struct in6_addr mask = rcoll_ip_of(netmask);
    int first = netmask->sa_family == AF_INET ? RCOLL_MAPPED_AT : 0;
    int bits = 8 * first;
    for (int i = first; i < (int)sizeof mask; i++)
        bits += __builtin_popcount(mask.s6_addr[i]);
    return (uint8_t)bits;
}

static inline bool rcoll_same_subnet(const struct in6_addr *a, const struct in6_addr *b, int prefix)
{
    for (int bit = 0; bit < prefix && bit < 128; bit += 8) {
        int mask = prefix - bit >= 8 ? 0xff : 0xff00 >> (prefix - bit);
        if ((a->s6_addr[bit / 8] ^ b->s6_addr[bit / 8]) & mask)
            return false;
    }
    return true;
}
