/* A multicast group on the RDMA fabric. Its datagrams may be lost, repeated, or someone else's, and a
 * member's own come back to it. No call waits for another rank. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A member can have this many datagrams leaving, and keeps three times as many until they are read. */
enum { RCOLL_MULTICAST_BURST = 64 };

struct rcoll_multicast;

/* What every member needs in order to join. */
struct rcoll_multicast_ticket {
    uint64_t words[4];
};

/* One member founds the group, which gives the ticket, and then every member joins. Both calls fail with the
 * reason why this rank cannot use multicast. `name` picks the group's address. */
int rcoll_multicast_found(uint64_t name, struct rcoll_multicast_ticket *ticket);
int rcoll_multicast_join(const struct rcoll_multicast_ticket *ticket, struct rcoll_multicast **joined);
void rcoll_multicast_leave(struct rcoll_multicast *group);

/* The longest datagram that this member's port carries. */
size_t rcoll_multicast_mtu(const struct rcoll_multicast *group);

/* Sends a head and data as one datagram, or loses it. */
void rcoll_multicast_send(struct rcoll_multicast *group, const void *head, size_t head_bytes,
                          const void *data, size_t bytes);
/* Waits until the device has sent them all. */
void rcoll_multicast_flush(struct rcoll_multicast *group);

/* The oldest datagram, which stays until it is popped; or NULL. */
const char *rcoll_multicast_peek(struct rcoll_multicast *group, size_t *bytes);
void rcoll_multicast_pop(struct rcoll_multicast *group);
