/* IP addresses of both versions in one form. An IPv4 address is kept as an IPv4-mapped IPv6 one. */
#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>

/* Where the four bytes of an IPv4 address lie in the mapped form. */
enum { RCOLL_MAPPED_AT = 12 };

static inline struct in6_addr rcoll_ip_of_v4(struct in_addr v4)
{
    struct in6_addr ip = in6addr_any;
    memset(ip.s6_addr + RCOLL_MAPPED_AT - 2, 0xff, 2);
    memcpy(ip.s6_addr + RCOLL_MAPPED_AT, &v4, sizeof v4);
    return ip;
}

/* An InfiniBand address (AF_IB) gives its GID, which has the size and the place of an IPv6 address. */
static inline struct in6_addr rcoll_ip_of(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6 || address->sa_family == AF_IB)
        return ((const struct sockaddr_in6 *)(const void *)address)->sin6_addr;
    return rcoll_ip_of_v4(((const struct sockaddr_in *)(const void *)address)->sin_addr);
}

union rcoll_socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Fills in a socket address of the IP address's own version, and returns its length. */
static inline socklen_t rcoll_address_for_socket(const struct in6_addr *ip, uint16_t port,
                                                 union rcoll_socket_address *address)
{
    memset(address, 0, sizeof *address);
    if (!IN6_IS_ADDR_V4MAPPED(ip)) {
        address->v6.sin6_family = AF_INET6;
        address->v6.sin6_port = htons(port);
        address->v6.sin6_addr = *ip;
        return sizeof address->v6;
    }
    address->v4.sin_family = AF_INET;
    address->v4.sin_port = htons(port);
    memcpy(&address->v4.sin_addr, ip->s6_addr + RCOLL_MAPPED_AT, sizeof address->v4.sin_addr);
    return sizeof address->v4;
}

static inline const char *rcoll_ip_text(const struct in6_addr *ip, char text[INET6_ADDRSTRLEN])
{
    if (IN6_IS_ADDR_V4MAPPED(ip))
        return inet_ntop(AF_INET, ip->s6_addr + RCOLL_MAPPED_AT, text, INET6_ADDRSTRLEN);
    return inet_ntop(AF_INET6, ip, text, INET6_ADDRSTRLEN);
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
