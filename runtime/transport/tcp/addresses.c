#include "runtime/transport/tcp/addresses.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>

enum { MAPPED_AT = 12 };

static struct in6_addr as_v6(const struct sockaddr *address, uint8_t fill)
{
    if (address->sa_family == AF_INET6)
        return ((const struct sockaddr_in6 *)address)->sin6_addr;
    struct in6_addr ip;
    memset(&ip, fill, sizeof ip);
    ip.s6_addr[MAPPED_AT - 2] = ip.s6_addr[MAPPED_AT - 1] = 0xff;
    memcpy(ip.s6_addr + MAPPED_AT, &((const struct sockaddr_in *)address)->sin_addr, sizeof(struct in_addr));
    return ip;
}

void rcoll_addresses_find(struct rcoll_addresses *found, bool loopback)
{
    struct ifaddrs *all;
    found->count = 0;
    if (getifaddrs(&all) != 0)
        return;
    for (const struct ifaddrs *one = all; one && found->count < RCOLL_MAX_ADDRESSES; one = one->ifa_next) {
        int family = one->ifa_addr && one->ifa_netmask ? one->ifa_addr->sa_family : AF_UNSPEC;
        if ((family != AF_INET && family != AF_INET6) || !(one->ifa_flags & IFF_UP) ||
            loopback != !!(one->ifa_flags & IFF_LOOPBACK))
            continue;
        struct rcoll_address address = {.ip = as_v6(one->ifa_addr, 0)};
        struct in6_addr mask = as_v6(one->ifa_netmask, 0xff);
        for (size_t i = 0; i < sizeof mask; i++)
            address.prefix += __builtin_popcount(mask.s6_addr[i]);
        if (!IN6_IS_ADDR_LINKLOCAL(&address.ip))
            found->list[found->count++] = address;
    }
    freeifaddrs(all);
}

static int common_bits(const struct in6_addr *a, const struct in6_addr *b)
{
    for (int i = 0; i < (int)sizeof *a; i++)
        if (a->s6_addr[i] != b->s6_addr[i])
            return 8 * i + __builtin_clz(a->s6_addr[i] ^ b->s6_addr[i]) - 24;
    return 8 * sizeof *a;
}

enum promise { SAME_SUBNET, ROUTED, ALSO_OURS, PROMISES };

static enum promise promise_of(const struct rcoll_address *address, const struct rcoll_addresses *mine)
{
    enum promise promise = ROUTED;
    for (int i = 0; i < mine->count; i++) {
        if (IN6_ARE_ADDR_EQUAL(&address->ip, &mine->list[i].ip))
            return ALSO_OURS;
        if (common_bits(&address->ip, &mine->list[i].ip) >= mine->list[i].prefix)
            promise = SAME_SUBNET;
    }
    return promise;
}

void rcoll_addresses_rank(struct rcoll_addresses *theirs, const struct rcoll_addresses *mine)
{
    struct rcoll_addresses ranked = {.port = theirs->port};
    for (enum promise promise = SAME_SUBNET; promise < PROMISES; promise++)
        for (int i = 0; i < theirs->count && i < RCOLL_MAX_ADDRESSES; i++)
            if (promise_of(&theirs->list[i], mine) == promise)
                ranked.list[ranked.count++] = theirs->list[i];
    *theirs = ranked;
}

socklen_t rcoll_address_for_socket(const struct in6_addr *ip, uint16_t port,
                                   union rcoll_socket_address *address)
{
    if (!IN6_IS_ADDR_V4MAPPED(ip)) {
        address->v6 =
            (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *ip};
        return sizeof address->v6;
    }
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    memcpy(&address->v4.sin_addr, ip->s6_addr + MAPPED_AT, sizeof address->v4.sin_addr);
    return sizeof address->v4;
}

void rcoll_address_text(const union rcoll_socket_address *address, char text[INET6_ADDRSTRLEN])
{
    struct in6_addr ip = as_v6(&address->any, 0);
    bool v4 = IN6_IS_ADDR_V4MAPPED(&ip);
    inet_ntop(v4 ? AF_INET : AF_INET6, ip.s6_addr + (v4 ? MAPPED_AT : 0), text, INET6_ADDRSTRLEN);
}
