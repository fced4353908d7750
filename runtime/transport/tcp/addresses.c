#include "runtime/transport/tcp/addresses.h"

#include "runtime/base/numbers.h"

#include <stdlib.h>

static const struct rcoll_interface_address *find(const struct rcoll_addresses *addresses,
                                                  const struct in6_addr *ip)
{
    for (int i = 0; i < addresses->count; i++)
        if (IN6_ARE_ADDR_EQUAL(ip, &addresses->list[i].ip))
            return &addresses->list[i];
    return NULL;
}

void rcoll_addresses_inherit(struct rcoll_addresses *addresses, const struct rcoll_addresses *lowest)
{
    for (int i = 0; i < addresses->count; i++) {
        const struct rcoll_interface_address *known = find(lowest, &addresses->list[i].ip);
        if (known)
            addresses->list[i] = *known;
    }
}

/* One of a peer's addresses, with its merits, most important first. */
struct candidate {
    struct rcoll_interface_address address;
    bool names_peer;
    bool names_us; /* this decides if the peer's name tells nothing, as "localhost" does not */
    bool on_our_subnet;
    uint32_t megabits; /* of the slower end */
    int position;
};

static struct candidate rate(const struct rcoll_interface_address *address, int position,
                             const struct rcoll_addresses *mine)
{
    struct candidate candidate = {.address = *address,
                                  .names_peer = address->named,
                                  .megabits = address->megabits,
                                  .position = position};
    for (const struct rcoll_interface_address *own = mine->list; own < mine->list + mine->count; own++)
        if (rcoll_same_subnet(&address->ip, &own->ip, own->prefix)) {
            candidate.on_our_subnet = true;
            candidate.names_us |= own->named;
            if (own->megabits > 0 && own->megabits < candidate.megabits)
                candidate.megabits = own->megabits;
        }
    return candidate;
}

static int best_first(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    const int64_t differences[] = {
        b->names_peer - a->names_peer,      b->names_us - a->names_us, b->on_our_subnet - a->on_our_subnet,
        (int64_t)b->megabits - a->megabits, a->position - b->position,
    };
    for (size_t i = 0; i < RCOLL_LENGTH(differences); i++)
        if (differences[i] != 0)
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

void rcoll_addresses_rank(struct rcoll_addresses *theirs, const struct rcoll_addresses *mine)
{
    /* A peer with an address that we lack is on another host. An address that both hosts have, as on a
     * container bridge, then leads to this host and not to the peer. */
    bool elsewhere = false;
    for (int i = 0; i < theirs->count; i++)
        elsewhere |= !find(mine, &theirs->list[i].ip);

    struct candidate candidates[RCOLL_MAX_ADDRESSES];
    uint16_t count = 0;
    for (int i = 0; i < theirs->count; i++)
        if (!elsewhere || !find(mine, &theirs->list[i].ip))
            candidates[count++] = rate(&theirs->list[i], i, mine);
    qsort(candidates, count, sizeof *candidates, best_first);
    theirs->count = count;
    for (int i = 0; i < count; i++)
        theirs->list[i] = candidates[i].address;
}

uint16_t rcoll_address_port(const union rcoll_socket_address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

void rcoll_address_text(const union rcoll_socket_address *address, char text[INET6_ADDRSTRLEN])
{
    struct in6_addr ip = rcoll_ip_of(&address->any);
    rcoll_ip_text(&ip, text);
}
