/* The RDMA transport's state, and what its files ask of each other. docs/rdma.md has the protocol.
 *
 * A port is one of this host's, with its own queues and memory. A link is a connection from a port to
 * a peer. A peer has a link on each rail: rail 0 carries every message, and all carry written data. */
#pragma once

#include "runtime/transport/paths.h"
#include "runtime/transport/rdma/budget.h"
#include "runtime/transport/rdma/routes.h"
#include "runtime/transport/rdma/wire.h"

#include <ifaddrs.h>
#include <rdma/rdma_cma.h>

enum { RDMA_MAX_INLINE = 1024 };

/* Up to 64 equal buffers. The lowest free one goes first, as it is the likeliest to be in cache. */
struct rdma_pool {
    char *base;
    size_t stride;
    uint64_t free;
};

static inline char *rdma_pool_take(struct rdma_pool *pool)
{
    size_t index = (size_t)__builtin_ctzll(pool->free);
    pool->free &= pool->free - 1;
    return pool->base + index * pool->stride;
}

static inline void rdma_pool_give(struct rdma_pool *pool, const char *buffer)
{
    pool->free |= UINT64_C(1) << (size_t)(buffer - pool->base) / pool->stride;
}

/* The receive slots of one link. With a shared queue they stay posted when the link has gone. */
struct rdma_seat {
    struct rdma_link *link;
    size_t posted;
};

struct rdma_port {
    struct ibv_context *verbs;
    uint8_t number;
    char name[IBV_SYSFS_NAME_MAX + 4];
    int tier;
    enum rdma_fabric fabric;
    size_t longest_write;

    /* The rest exists only while the port is open, from its first link on. */
    struct rdma_queues {
        struct rdma_sizes sizes;
        size_t cost; /* of those, in locked memory */
        size_t inline_bytes;
        struct ibv_pd *pd;
        struct ibv_comp_channel *channel;
        struct ibv_cq *cq;
        struct ibv_srq *srq;
        bool armed;
        char *memory;
        size_t memory_bytes;
        struct ibv_mr *local, *landing; /* peers can write only to the second */
        char *receive_slots;
        struct rdma_pool send_slots, send_chunks, landing_chunks;
        struct rdma_seat *seats;
        struct rdma_link **buckets; /* links by queue pair number */
        size_t bucket_mask;
        size_t link_count;
    } queues;
};

struct rcoll_region {
    struct rcoll_list link;
    bool writable;
    struct ibv_mr *keys[RDMA_MAX_PORTS]; /* NULL for a port that must stage it */
};

/* Immediate data has credits in its low half, and in its high half a bell, or 0 at the end of an order. */
enum { RDMA_BELL_SHIFT = 16 };

/* What a work request holds until it completes. */
struct rdma_loan {
    struct rdma_pool *pool;
    char *buffer;
    struct rcoll_outgoing *outgoing;
    bool fills_order;
};

struct rdma_link {
    struct rdma_cm_id *id;
    struct rdma_port *port;
    struct rdma_peer *peer;
    struct rdma_seat *seat;
    struct rdma_link *next_in_bucket;
    int rail;
    uint32_t attempt;
    bool confirmed; /* both ends are known to keep it */
    bool immediate;
    size_t message_bytes; /* the longest that both ends' slots hold */

    unsigned credits, credit_limit; /* the peer's receives that this end may use */
    unsigned owed;                  /* receives posted again, of which the peer has not been told */

    uint32_t posted, signalled, retired; /* counts of work requests, which wrap */
    unsigned writes;                     /* for orders, and not retired */
    struct rdma_loan *loans;

    bool heard, probed; /* since `quiet_since` */
    int64_t quiet_since;
};

/* A grant that this rank has to fill. */
struct rdma_order {
    struct rdma_grant grant;
    struct rcoll_outgoing *outgoing;
    size_t offset; /* of the granted bytes, in the outgoing's buffer */
    size_t sent;
};

/* A grant that this rank has made. */
struct rdma_landing {
    struct rcoll_sink *sink;
    size_t offset, bytes;
    size_t received; /* of one that comes by send */
    struct rdma_link *link;
    char *chunk; /* NULL unless it is staged */
    bool by_send, last, landed;
};

/* How much a sign of failure says about the cause. One that says more replaces the reason.
 * A peer is cut off by this rank's own decision, and nothing more from it is delivered. */
enum rdma_evidence { RDMA_HEALTHY, RDMA_FLUSHED, RDMA_PATH_FAILED, RDMA_HUNG_UP, RDMA_CUT_OFF };

struct rdma_peer {
    int rank;
    struct rdma_link *links[RDMA_MAX_RAILS];
    int top_rail;           /* the highest that the connecting end is known to keep */
    struct rdma_dial *dial; /* while this rank is making its links */
    uint32_t attempts;
    struct rcoll_blob card;

    bool pumping, pump_again;
    struct rcoll_list starving; /* in rcoll_rdma.starved */
    struct rcoll_list backlog;  /* outgoings not yet wholly posted */
    size_t backlog_sent;        /* of the first */
    struct rcoll_list offers;   /* posted, and not yet done */
    uint32_t next_offer;
    struct rdma_order orders[RDMA_WINDOW];
    unsigned first_order, order_count;

    struct rcoll_sink *eager_sink;
    size_t eager_received, eager_bytes;
    struct rcoll_list fetches; /* sinks not yet wholly granted */
    struct rdma_landing landings[RDMA_WINDOW];
    unsigned first_landing, landing_count;
    int last_rail;

    enum rdma_evidence evidence;
    int64_t verdict_at;
    struct rcoll_list failing; /* in rcoll_rdma.failing */
    char reason[256];
    char devices[64];
};

struct rdma_state {
    const struct rcoll_upcalls *upcalls;
    enum { RDMA_CONNECTING, RDMA_RUNNING, RDMA_CLOSING } phase;
    struct rdma_event_channel *events;
    struct ibv_context **devices;
    int epoll;
    bool woken; /* a sleep has ended since events were last read */

    struct rdma_port ports[RDMA_MAX_PORTS]; /* best first */
    int port_count;
    struct rdma_endpoint endpoints[RDMA_MAX_ENDPOINTS];
    struct rdma_listener {
        struct rdma_cm_id *id;
        uint32_t scope;
    } listeners[RDMA_MAX_ENDPOINTS];
    size_t endpoint_count;

    struct rdma_peer **peers; /* by rank; NULL for those on other paths */
    size_t peer_count;
    struct rcoll_list starved; /* peers that wait for a send buffer */
    struct rcoll_list failing; /* peers whose loss is yet to be reported */
    struct rcoll_list dials;   /* those begun on demand */
    struct rcoll_list regions;
};

extern struct rdma_state rcoll_rdma;

#define EACH_PORT(port)                                                                                   \
    for (struct rdma_port * (port) = rcoll_rdma.ports; (port) < rcoll_rdma.ports + rcoll_rdma.port_count; \
         (port)++)

/* The body may remove the link. */
#define EACH_LINK(link, peer)                            \
    for (int rail_ = 0; rail_ < RDMA_MAX_RAILS; rail_++) \
        for (struct rdma_link * (link) = (peer)->links[rail_]; (link); (link) = NULL)

#define EACH_PEER(peer)                                                      \
    for (int rank_ = 0; rcoll_rdma.peers && rank_ < rcoll_job.size; rank_++) \
        for (struct rdma_peer * (peer) = rcoll_rdma.peers[rank_]; (peer); (peer) = NULL)

/* A further rail that the connecting end may have given up. No grant names it, so it can go quietly. */
static inline bool rdma_rail_in_doubt(const struct rdma_link *link)
{
    return link->rail > link->peer->top_rail && !link->confirmed;
}

static inline struct rdma_loan *rdma_loan_of(const struct rdma_link *link, uint32_t request)
{
    return &link->loans[request & (link->port->queues.sizes.send_depth - 1)];
}

static inline struct ibv_mr *rdma_region_key(const struct rcoll_region *region, const struct rdma_port *port)
{
    return region ? region->keys[port - rcoll_rdma.ports] : NULL;
}

/* rdma.c: makes an open port's events end a sleep. */
int rcoll_rdma_watch_port(const struct rdma_port *port);

/* survey.c: finds the ports and listens on their addresses. */
int rcoll_rdma_survey(void);
enum rdma_fabric rcoll_rdma_fabric_of(const struct ibv_device *device, const struct ibv_port_attr *state);
/* An identifier that is bound to the interface's address, if that is an RDMA port's; otherwise NULL. */
struct rdma_cm_id *rcoll_rdma_bind_interface(struct rdma_event_channel *events,
                                             const struct ifaddrs *interface);
void rcoll_rdma_stop_listening(void);
struct rdma_port *rcoll_rdma_port_of(const struct rdma_cm_id *id);

/* port.c: a port's queues and memory. */
int rcoll_rdma_port_open(struct rdma_port *port);
void rcoll_rdma_port_close(struct rdma_port *port);
/* What to add to the message, if errno may mean that a limit kept `bytes` from being mapped and locked. */
const char *rcoll_rdma_limit_advice(size_t bytes);
/* RCOLL_RAILS, or fewer if more would leave the first rail no memory. */
int rcoll_rdma_affordable_rails(void);
struct rcoll_region *rcoll_rdma_pin(void *base, size_t bytes, bool writable);
void rcoll_rdma_unpin(struct rcoll_region *region);

/* link.c: a queue pair. post.c: the work posted to it. */
struct rdma_link *rcoll_rdma_link_create(struct rdma_peer *peer, int rail, struct rdma_port *port,
                                         struct rdma_cm_id *id);
int rcoll_rdma_link_equip(struct rdma_link *link);
void rcoll_rdma_link_destroy(struct rdma_link *link);
void rcoll_rdma_learn_rails(struct rdma_peer *peer, uint32_t top_rail);
bool rcoll_rdma_poll_port(struct rdma_port *port);
bool rcoll_rdma_can_send(struct rdma_link *link, enum rdma_kind kind, size_t bytes);
void rcoll_rdma_post_send(struct rdma_link *link, struct rdma_head *head, const struct rcoll_buffer *data,
                          size_t offset, size_t bytes);
bool rcoll_rdma_post_write(struct rdma_link *link, struct rdma_order *order, bool *announced);
bool rcoll_rdma_post_put(struct rdma_link *link, struct rcoll_write *write, size_t *sent);
void rcoll_rdma_post_probe(struct rdma_link *link);

/* handshake.c: the connection manager's events, and the accepting end. dial.c: the connecting end. */
bool rcoll_rdma_read_cm_events(void);
bool rcoll_rdma_dials(int from, int to);
int rcoll_rdma_set_service_level(struct rdma_cm_id *id);
int rcoll_rdma_introduce(struct rdma_link *link, enum rcoll_purpose purpose, struct rdma_hello *hello,
                         struct rdma_conn_param *terms);
int rcoll_rdma_read_hello(const struct rdma_cm_event *event, enum rcoll_purpose purpose,
                          struct rdma_hello *hello);
void rcoll_rdma_agree(struct rdma_link *link, const struct rdma_hello *theirs);
void rcoll_rdma_dial_event(struct rdma_link *link, const struct rdma_cm_event *event);
bool rcoll_rdma_is_dialling(const struct rdma_link *link);
int rcoll_rdma_dial_all(bool *reach);
void rcoll_rdma_dial_on_demand(struct rdma_peer *peer);
void rcoll_rdma_advance_dials(void);
void rcoll_rdma_end_dial(struct rdma_peer *peer);
void rcoll_rdma_await_cm_events(int milliseconds);

/* send.c */
void rcoll_rdma_send(int rank, struct rcoll_outgoing *outgoing);
void rcoll_rdma_write(int rank, struct rcoll_write *write);
void rcoll_rdma_pump(struct rdma_peer *peer);
void rcoll_rdma_feed_starved(void);
const char *rcoll_rdma_take_grant(struct rdma_peer *peer, struct rdma_grant grant);
void rcoll_rdma_hold_offer(struct rcoll_outgoing *outgoing);
void rcoll_rdma_release_offer(struct rcoll_outgoing *outgoing);
void rcoll_rdma_fail_outgoings(struct rdma_peer *peer);

/* receive.c */
void rcoll_rdma_fetch(int rank, struct rcoll_rts offer, struct rcoll_sink *sink);
bool rcoll_rdma_make_grants(struct rdma_peer *peer);
const char *rcoll_rdma_deliver(struct rdma_link *link, const struct rdma_message *message);
void rcoll_rdma_free_landings(struct rdma_peer *peer);
void rcoll_rdma_fail_sinks(struct rdma_peer *peer);

/* failure.c: notices that a peer is lost, and says why. */
__attribute__((cold, format(printf, 3, 4))) void
rcoll_rdma_suspect(struct rdma_link *link, enum rdma_evidence evidence, const char *format, ...);
__attribute__((cold)) void rcoll_rdma_accuse(struct rdma_peer *peer, enum rdma_evidence evidence,
                                             const char *reason);
__attribute__((cold)) void rcoll_rdma_path_failed(struct rdma_link *link, const char *symptom);
void rcoll_rdma_sever(int rank, const char *reason);
bool rcoll_rdma_read_events(void);
bool rcoll_rdma_report_losses(void);
void rcoll_rdma_tick(void);
