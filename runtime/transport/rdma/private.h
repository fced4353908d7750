/* The RDMA transport's state, and the functions that its files share. wire.h describes the protocol.
 *
 * port      One of this host's RDMA ports, with completion queues and registered memory of its own.
 * endpoint  This rank's end of a reliable connection: one queue pair, from a port to a peer.
 * rail      A peer's endpoints are numbered by rail. The main one carries messages, and all carry long data.
 * slot      A registered buffer for one message.
 * chunk     A larger registered buffer. Long data is staged (copied) through chunks when the program's own
 *           memory is not registered. */
#pragma once

#include "runtime/base/numbers.h"
#include "runtime/transport/paths.h"
#include "runtime/transport/rdma/budget.h"
#include "runtime/transport/rdma/routes.h"
#include "runtime/transport/rdma/wire.h"

#include <ifaddrs.h>
#include <rdma/rdma_cma.h>

enum {
    RDMA_MAX_INLINE = 1024,
    RDMA_MAX_CQS = 16,
    RDMA_POLL_BATCH = 16,
    RDMA_SLOT_GROUPS = 4, /* mappings: one for an endpoint's first receives, and one for each doubling */
    /* Registering takes about 16 us however short the buffer, and in that time a core copies 110 KiB. From
     * this length on, registering is cheaper than copying if the buffer is used twice. */
    RDMA_MIN_CACHED = 64 << 10,
    /* Data is looked at only after a completion, so the device may move it in any order. On iWARP, memory
     * that a read fills must be writable by the peer. */
    RDMA_READABLE = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_RELAXED_ORDERING,
    RDMA_WRITABLE = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_RELAXED_ORDERING,
};

/* A pool of up to 64 equal buffers. The lowest free one is taken first, as it is the likeliest to be in
 * cache. */
struct rdma_pool {
    char *base;
    size_t stride;
    uint64_t free; /* a bit for each buffer */
    uint32_t local_key;
};

static inline char *rdma_pool_get(struct rdma_pool *pool)
{
    size_t index = (size_t)__builtin_ctzll(pool->free);
    pool->free &= pool->free - 1;
    return pool->base + index * pool->stride;
}

static inline void rdma_pool_put(struct rdma_pool *pool, const char *buffer)
{
    pool->free |= UINT64_C(1) << (size_t)(buffer - pool->base) / pool->stride;
}

/* A completion queue. */
struct rdma_cq {
    struct ibv_cq *cq;
    size_t unclaimed; /* entries that no endpoint counts on */
    bool armed;
};

struct rdma_port {
    struct ibv_context *verbs;
    uint8_t number;
    char name[IBV_SYSFS_NAME_MAX + 4];
    int tier; /* 0 for the ports nearest to this rank's CPUs */
    enum rdma_fabric fabric;
    size_t longest_write;
    int64_t silent_until; /* no further notice of a lost rail is printed before this */
    bool has_notice_claim;
    int notice_claim; /* a socket, which keeps the host's other ranks from printing one */

    /* This exists only while the port is open, which is from its first endpoint on. */
    struct rdma_queues {
        struct rdma_port_sizes sizes;
        size_t most_queue_entries, most_completion_entries; /* the device's */
        bool has_atomics;
        struct ibv_pd *pd;
        struct ibv_comp_channel *channel;
        struct rdma_cq cqs[RDMA_MAX_CQS];
        size_t cq_count;
        struct ibv_mr *send_mr, *recv_mr;
        /* A page that peers read to flush their writes. It alone has no relaxed ordering, so the device's
         * read of it cannot overtake those writes on their way to memory. */
        struct ibv_mr *flush_mr;
        struct rdma_pool send_slots, send_chunks, recv_chunks;
        /* For RAIL_LOST, RELAY and RELAYED, since work on lost rails may hold every send slot until it has
         * been relayed. They are the rest of the flush page. */
        struct rdma_pool relay_slots;
        unsigned staged_reads;           /* reads into recv_chunks that are under way */
        struct rcoll_list chunk_waiters; /* peers that wait for one of those to end */
        struct rdma_endpoint **buckets;  /* a hash table of endpoints, by queue pair number */
        size_t bucket_mask;
        struct rcoll_list endpoints;
        size_t endpoint_count;
    } queues;
};

struct rdma_region {
    struct rcoll_region common;
    struct rcoll_list link;
    void *base;
    size_t charge;                      /* the locked memory of each registration */
    struct ibv_mr *mrs[RDMA_MAX_PORTS]; /* by port; NULL for one that was not open at the time */
};

/* A work request's id has three fields. The low half is a receive's slot, or for a send the endpoint's count
 * of posted requests. The next bit marks a receive. The rest is the endpoint's serial number, because a
 * device may keep the completions of a destroyed queue pair, and give its number to the next. */
#define RDMA_RECEIVE_BIT (UINT64_C(1) << 32)
#define RDMA_SERIAL_UNIT (UINT64_C(1) << 33)

/* Immediate data has returned credits in its low half. Its high half is a put's notification, or 0 for a
 * write that answers a CTS. */
enum { RDMA_NOTIFICATION_SHIFT = 16 };

/* A send descriptor: what a work request on the send queue holds until it completes. */
struct rdma_send_desc {
    struct rdma_pool *pool; /* to which `buffer` returns, or NULL */
    char *buffer;
    struct rcoll_outgoing *outgoing;   /* on which it holds a reference, or NULL */
    struct rdma_target_buffer *target; /* that it fills, if it is a read; or NULL */
    size_t offset;                     /* these two say which bytes of `outgoing` it fetches into `buffer` */
    uint32_t fetched_bytes;
    bool reading; /* it is a read or an atomic that has not completed */
    bool answers_cts;
};

/* What it takes to do a work request again. */
struct rdma_log_entry {
    struct rdma_request request;
    char *local;      /* its data, or where that goes */
    uint32_t ordinal; /* how many earlier requests used up a receive at the peer */
    char inline_data[];
};

/* How far a lost rail has got. failover.c draws the steps. */
struct rdma_failover {
    struct rcoll_list link; /* in rcoll_rdma.stopping, until the queue pair is gone */
    int64_t destroy_at;
    bool port_is_down;
    bool told, heard;       /* this end's RAIL_LOST has been posted; the peer's has come */
    uint32_t peer_received; /* from that */
    bool asking;            /* a RELAY awaits its answer */
    bool owes_answer;
    uint32_t answer_bytes;
};

struct rdma_endpoint {
    struct rdma_cm_id *id;
    struct rdma_port *port;
    struct rdma_peer *peer;
    struct rdma_cq *completions;
    struct rdma_endpoint *next_in_bucket;
    struct rcoll_list of_port;
    struct rdma_endpoint_sizes sizes;
    int rail;
    uint64_t serial; /* a multiple of RDMA_SERIAL_UNIT */
    uint32_t attempt;
    bool confirmed;       /* both ends are known to keep it */
    bool disconnected;    /* the peer's host has closed it */
    bool flushed;         /* a receive has been flushed, so no later one can succeed */
    bool faulty;          /* its device has failed or refused a request, so there is no failover */
    bool lost;            /* it has failed, and its work is relayed over another rail */
    bool immediate;       /* both ends support writes with immediate data */
    size_t message_bytes; /* the longest that both ends' slots hold */
    uint32_t flush_key;   /* of the flush page at the other end */
    uint64_t flush_address;

    unsigned credits;      /* the peer's receives that this end may use */
    unsigned credits_owed; /* receives posted, of which the peer has not been told */
    struct rdma_contexts contexts_sent, contexts_received;

    uint32_t posted, signalled, completed, retired; /* counts of work requests, which wrap */
    uint32_t needed;                   /* `posted`, as of the last request that the peer may wait for */
    unsigned rendezvous_writes;        /* posted, and not yet retired */
    struct rdma_send_desc *send_descs; /* a ring, as deep as the send queue */
    char *log;               /* a ring of entries beside those; NULL if no other rail can take over */
    uint32_t sent, received; /* counts of the requests that use up a receive, which wrap */

    struct ibv_sge slots[RDMA_MAX_RECEIVES];
    struct ibv_mr *slot_mrs[RDMA_SLOT_GROUPS];
    size_t slot_mr_count;

    bool heard, probed; /* a completion came, or a probe was sent, since `quiet_since` */
    int64_t quiet_since;
    struct rdma_failover failover;
};

/* A CTS that this rank has received, and has yet to answer with the data. */
struct rdma_pending_write {
    struct rdma_cts cts;
    struct rcoll_outgoing *outgoing;
    size_t sent;
};

/* A target buffer: the destination of one part of a rendezvous, which this rank is reading or has sent a CTS
 * for. */
struct rdma_target_buffer {
    struct rcoll_sink *sink;
    size_t offset, bytes;
    size_t received; /* so far, if it comes in DATA messages */
    struct rdma_endpoint *ep;
    char *address; /* in the sink, or of a chunk if it is staged */
    const struct ibv_mr *mr;
    bool staged, by_read, by_send, last, arrived;
};

/* How a peer has failed, ordered by how much that says about the cause. A later sign of failure replaces the
 * reason if it says more. */
enum rdma_failure {
    RDMA_HEALTHY,
    RDMA_FLUSHED,      /* a work request was flushed, because of some earlier error */
    RDMA_RAIL_CLOSED,  /* the peer has closed some rails, and nothing has come on the others */
    RDMA_PATH_FAILED,  /* a transport error, or no answer to a probe */
    RDMA_DISCONNECTED, /* every rail was closed, or the connection could not be made */
    RDMA_ABORTED,      /* this rank has given the peer up, and delivers nothing more from it */
};

struct rdma_peer {
    int rank;
    struct rcoll_list link; /* in rcoll_rdma.used_peers; until the first use, the whole struct is zero */
    struct rdma_endpoint *endpoints[RDMA_MAX_RAILS];
    int top_rail;  /* the highest that the connecting end is known to keep */
    int main_rail; /* rail 0, until that is lost and its work has been relayed */
    bool has_lost_rail;
    struct rdma_connector *connector; /* while this rank is connecting to it */
    uint32_t attempts;

    /* Sending. */
    bool posting, post_again;
    struct rcoll_list buffer_wait; /* in rcoll_rdma.buffer_waiters */
    struct rcoll_list backlog;     /* outgoings that are not yet wholly posted */
    size_t backlog_sent;           /* bytes of the first of those */
    struct rcoll_list in_flight;   /* puts that are posted, and rendezvous that have had their last answer */
    uint32_t next_rts_id;
    struct rdma_pending_write pending_writes[RDMA_WINDOW]; /* a ring */
    unsigned first_pending, pending_count;

    /* Receiving. */
    struct rcoll_sink *eager_sink;
    size_t eager_received, eager_bytes;
    struct rcoll_list needing_targets; /* rendezvous sinks with parts that have no target buffer yet */
    size_t assigned_bytes;             /* of the first of those, the bytes that have one */
    struct rcoll_list needing_fin;     /* sinks that have all their data */
    struct rcoll_list chunk_wait;      /* in a port's chunk_waiters */
    struct rdma_target_buffer targets[RDMA_WINDOW]; /* a ring */
    unsigned first_target, target_count;
    int last_rail; /* of the latest part */

    enum rdma_failure failure;
    int failed_rail;           /* on which the reason was seen */
    int64_t report_at;         /* when to report the failure, unless a clearer sign comes first */
    struct rcoll_list failing; /* in rcoll_rdma.failing */
    char reason[256];
};

/* Locked memory, in bytes. memlock.c explains how it is shared out. */
struct rdma_account {
    size_t limit;    /* SIZE_MAX if there is none */
    size_t budget;   /* for queues and pools */
    size_t reserved; /* the most of the budget that this job can come to need */
    size_t queue_bytes, region_bytes;
    size_t grown_bytes; /* of queue_bytes, the receives that connections were given after their first */
};

enum rdma_phase { RDMA_CONNECTING, RDMA_RUNNING, RDMA_CLOSING };

struct rdma_state {
    const struct rcoll_upcalls *upcalls;
    enum rdma_phase phase;
    struct rdma_event_channel *events;
    struct ibv_context **devices;
    int epoll;
    unsigned idle_polls; /* counted only when connecting on demand */
    bool finalizing;     /* every send is signalled */
    bool woken;          /* a sleep has ended since events were last read */

    struct rdma_port ports[RDMA_MAX_PORTS]; /* best first */
    int port_count;
    struct rdma_address addresses[RDMA_MAX_ADDRESSES];
    struct rdma_listener {
        struct rdma_cm_id *id;
        uint32_t scope;
    } listeners[RDMA_MAX_ADDRESSES];
    size_t address_count;

    struct rdma_peer *peers; /* by rank; see sparse.h */
    struct rcoll_list used_peers;
    size_t peer_count;    /* of all that this transport serves, used or not */
    int address_exchange; /* from which each one's array of struct rdma_address can be fetched */
    uint64_t last_serial;
    struct rcoll_list buffer_waiters; /* peers that wait for a send buffer */
    struct rcoll_list failing;        /* peers whose loss is yet to be reported */
    struct rcoll_list stopping;       /* lost rails that still have a queue pair */
    int64_t rail_lost_at;             /* when a rail was last lost */
    struct rcoll_list connectors;     /* the connectors that were started on demand */
    struct rcoll_list regions;
    struct rdma_account account;

    int multicast_groups;           /* that this rank is in */
    bool multicast_failure_noticed; /* the notice is printed once */
};

extern struct rdma_state rcoll_rdma;

#define EACH_PORT(port)                                                                                   \
    for (struct rdma_port * (port) = rcoll_rdma.ports; (port) < rcoll_rdma.ports + rcoll_rdma.port_count; \
         (port)++)

#define EACH_CQ(queue, port)                            \
    for (struct rdma_cq * (queue) = (port)->queues.cqs; \
         (queue) < (port)->queues.cqs + (port)->queues.cq_count; (queue)++)

#define EACH_ENDPOINT_OF_PORT(ep, port)                        \
    for (bool open_ = (port)->queues.pd; open_; open_ = false) \
        RCOLL_EACH (ep, &(port)->queues.endpoints, struct rdma_endpoint, of_port)

/* The body may destroy the endpoint. */
#define EACH_ENDPOINT(ep, peer)                          \
    for (int rail_ = 0; rail_ < RDMA_MAX_RAILS; rail_++) \
        for (struct rdma_endpoint * (ep) = (peer)->endpoints[rail_]; (ep); (ep) = NULL)

#define EACH_PEER(peer) RCOLL_EACH (peer, &rcoll_rdma.used_peers, struct rdma_peer, link)

__attribute__((cold)) void rcoll_rdma_first_use(int rank);

static inline struct rdma_peer *rdma_peer_of(int rank)
{
    if (!rcoll_rdma.peers[rank].link.next)
        rcoll_rdma_first_use(rank);
    return &rcoll_rdma.peers[rank];
}

static inline struct rdma_endpoint *rdma_main_endpoint(const struct rdma_peer *peer)
{
    return peer->endpoints[peer->main_rail];
}

/* Whether this is an extra rail that the connecting end may have abandoned. No CTS names such a rail, so its
 * failure is not the peer's. */
static inline bool rdma_rail_is_unconfirmed(const struct rdma_endpoint *ep)
{
    return ep->rail > ep->peer->top_rail && !ep->confirmed;
}

/* An atomic that is under way on a rail that fails may or may not have been applied, and no verb tells which.
 * So a connection that can outlive its rail has none, and windows send messages in their place. */
static inline bool rdma_has_atomics(const struct rdma_endpoint *ep)
{
    return ep->port->queues.has_atomics && !ep->log;
}

static inline struct rdma_endpoint **rdma_bucket_of(const struct rdma_port *port, uint32_t queue_pair)
{
    /* Devices number queue pairs in strides, which a multiplicative hash spreads. */
    return &port->queues.buckets[(queue_pair * UINT32_C(2654435761) >> 16) & port->queues.bucket_mask];
}

/* Whether a count of work requests has reached another. They wrap. */
static inline bool rdma_has_reached(uint32_t count, uint32_t goal)
{
    return (int32_t)(count - goal) >= 0;
}

static inline struct rdma_send_desc *rdma_send_desc_at(const struct rdma_endpoint *ep, uint32_t request)
{
    return &ep->send_descs[request & (ep->sizes.send_depth - 1)];
}

static inline size_t rdma_log_stride(const struct rdma_endpoint *ep)
{
    return sizeof(struct rdma_log_entry) + rcoll_round_up(ep->sizes.inline_bytes, sizeof(uint64_t));
}

static inline struct rdma_log_entry *rdma_log_at(const struct rdma_endpoint *ep, uint32_t request)
{
    return (struct rdma_log_entry *)(void *)(ep->log +
                                             (request & (ep->sizes.send_depth - 1)) * rdma_log_stride(ep));
}

/* Gives back what the oldest work request holds of its port, and returns its descriptor. */
static inline struct rdma_send_desc rdma_retire_oldest(struct rdma_endpoint *ep)
{
    struct rdma_send_desc desc = *rdma_send_desc_at(ep, ep->retired++);
    ep->rendezvous_writes -= desc.answers_cts;
    ep->port->queues.staged_reads -= desc.target && desc.target->staged;
    if (desc.pool)
        rdma_pool_put(desc.pool, desc.buffer);
    return desc;
}

static inline struct ibv_mr *rdma_region_mr(struct rcoll_region *region, const struct rdma_port *port)
{
    return region ? RCOLL_OWNER(region, struct rdma_region, common)->mrs[port - rcoll_rdma.ports] : NULL;
}

/* How much of a transfer is staged at a time. It goes in at least four pieces, so that copying one overlaps
 * sending another. A piece of under 8 KiB would cost more to post than that gains. */
static inline size_t rdma_staged_bytes(const struct rdma_port *port, size_t whole)
{
    size_t piece = rcoll_round_up(rcoll_divide_up(whole, 4), 8 * RCOLL_KIB);
    return rcoll_min(piece, rcoll_min(port->queues.sizes.chunk_bytes, port->longest_write));
}

/* Whether what comes from the peer may still reach the program. */
static inline bool rdma_may_deliver(const struct rdma_endpoint *ep)
{
    return ep->peer->failure != RDMA_ABORTED && rcoll_rdma.phase != RDMA_CLOSING;
}

/* rdma.c: makes an open port's events end a sleep. */
int rcoll_rdma_watch_port(const struct rdma_port *port);

/* discovery.c: finds this host's ports, and listens on their addresses. */
int rcoll_rdma_discover_ports(void);
enum rdma_fabric rcoll_rdma_fabric_of(const struct ibv_device *device, const struct ibv_port_attr *state);
/* An identifier that is bound to the interface's address, if that is an RDMA port's; otherwise NULL. */
struct rdma_cm_id *rcoll_rdma_bind_interface(struct rdma_event_channel *events,
                                             const struct ifaddrs *interface);
void rcoll_rdma_stop_listening(void);
struct rdma_port *rcoll_rdma_port_of(const struct rdma_cm_id *id);

/* memlock.c: the account of locked memory. */
void rcoll_rdma_open_account(void);
/* How many peers the first connections make room for. */
size_t rcoll_rdma_peers_foreseen(void);
/* RCOLL_RAILS, or fewer if more would leave the first rail no memory. */
int rcoll_rdma_affordable_rails(void);
size_t rcoll_rdma_port_share(void);
struct rdma_endpoint_limits rcoll_rdma_endpoint_share(const struct rdma_endpoint *ep);
bool rcoll_rdma_may_add_receives(size_t bytes);
/* Once init has made its connections, this sets aside what they and any later ones may come to need. */
void rcoll_rdma_reserve_for_queues(void);
size_t rcoll_rdma_room_for_regions(void);
struct ibv_mr *rcoll_rdma_register(struct rdma_port *port, void *base, size_t bytes, unsigned access);
/* Maps and registers whole pages, and charges them to the budget. Returns NULL with errno set. */
struct ibv_mr *rcoll_rdma_map(struct rdma_port *port, size_t bytes, unsigned access);
void rcoll_rdma_unmap(struct ibv_mr *mr);
/* What to add to the message, if errno may mean that a limit kept `bytes` from being mapped and locked. */
const char *rcoll_rdma_limit_advice(size_t bytes);

/* regions.c: registers the program's memory. */
struct rcoll_registrar rcoll_rdma_registrar(void);
/* Lets the peer at the other end of a connection reach a region. */
bool rcoll_rdma_expose(const struct rdma_endpoint *ep, struct rcoll_region *region, struct rcoll_key *key);
/* The region that has this key on a port, or NULL. */
struct rcoll_region *rcoll_rdma_find_region(const struct rdma_port *port, uint32_t key);
void rcoll_rdma_deregister_regions(const struct rdma_port *port);
void rcoll_rdma_free_regions(void);

/* port.c: a port's completion queues and pools. */
int rcoll_rdma_port_open(struct rdma_port *port);
/* Sets entries of a completion queue aside for one endpoint. Returns NULL with errno set. */
struct rdma_cq *rcoll_rdma_claim_completions(struct rdma_port *port, size_t entries);
/* Enters an endpoint that has got its queue pair, so that its completions can find it. */
void rcoll_rdma_port_add(struct rdma_endpoint *ep);
void rcoll_rdma_port_remove(struct rdma_endpoint *ep);
bool rcoll_rdma_port_is_down(const struct rdma_port *port);
void rcoll_rdma_port_arm(struct rdma_port *port);
void rcoll_rdma_port_close(struct rdma_port *port);

/* endpoint.c: a queue pair and its receives. */
struct rdma_endpoint *rcoll_rdma_endpoint_create(struct rdma_peer *peer, int rail, struct rdma_port *port,
                                                 struct rdma_cm_id *id);
int rcoll_rdma_endpoint_create_qp(struct rdma_endpoint *ep);
/* Unlike rcoll_rdma_endpoint_destroy, this sends the peer no disconnection. */
void rcoll_rdma_endpoint_destroy_qp(struct rdma_endpoint *ep);
void rcoll_rdma_endpoint_destroy(struct rdma_endpoint *ep);
/* Returns an errno. */
int rcoll_rdma_post_receive(struct rdma_endpoint *ep, size_t slot);
/* Does nothing if the queue or the budget has no room. The new receives are owed to the peer as credits. */
void rcoll_rdma_double_receives(struct rdma_endpoint *ep);
void rcoll_rdma_learn_rails(struct rdma_peer *peer, uint32_t top_rail);

/* completions.c */
bool rcoll_rdma_poll_port(struct rdma_port *port);
void rcoll_rdma_retire(struct rdma_endpoint *ep, uint32_t through);

/* post.c: posts work to an endpoint's send queue. Those that return a bool may find no room. */
bool rcoll_rdma_can_send(struct rdma_endpoint *ep, enum rdma_kind kind, size_t bytes);
void rcoll_rdma_post_send(struct rdma_endpoint *ep, struct rdma_full_header *head,
                          const struct rcoll_buffer *data, size_t offset, size_t bytes);
bool rcoll_rdma_post_plain(struct rdma_endpoint *ep, enum rdma_kind kind, uint32_t value);
bool rcoll_rdma_post_data(struct rdma_endpoint *ep, enum rdma_kind kind, uint32_t value, void *data,
                          size_t bytes);
bool rcoll_rdma_can_read(const struct rdma_endpoint *ep);
void rcoll_rdma_post_read(struct rdma_target_buffer *target, uint64_t address, uint32_t key);
bool rcoll_rdma_post_write(struct rdma_endpoint *ep, struct rdma_pending_write *pending, bool *announced);
bool rcoll_rdma_post_rma(struct rdma_endpoint *ep, struct rcoll_rma *rma, size_t *sent);
void rcoll_rdma_post_probe(struct rdma_endpoint *ep);

/* handshake.c: the connection manager's events, and the accepting end. */
bool rcoll_rdma_read_cm_events(void);
bool rcoll_rdma_initiates(int from, int to);
int rcoll_rdma_set_service_level(struct rdma_cm_id *id);
int rcoll_rdma_prepare_hello(struct rdma_endpoint *ep, enum rcoll_proof_purpose purpose,
                             struct rdma_hello *hello, struct rdma_conn_param *params);
int rcoll_rdma_read_hello(const struct rdma_cm_event *event, enum rcoll_proof_purpose purpose,
                          struct rdma_hello *hello);
void rcoll_rdma_apply_hello(struct rdma_endpoint *ep, const struct rdma_hello *theirs);
void rcoll_rdma_await_cm_events(int milliseconds);

/* connect.c: the connecting end. */
void rcoll_rdma_connector_event(struct rdma_endpoint *ep, const struct rdma_cm_event *event);
bool rcoll_rdma_is_connecting(const struct rdma_endpoint *ep);
int rcoll_rdma_connect_all(bool *reach);
void rcoll_rdma_connect_on_demand(struct rdma_peer *peer);
void rcoll_rdma_advance_connectors(void);
void rcoll_rdma_stop_connecting(struct rdma_peer *peer);

/* send.c: eager sends, RTSs, the operations of windows, and the writes that answer CTSs. */
void rcoll_rdma_send(int rank, struct rcoll_outgoing *outgoing);
void rcoll_rdma_rma(int rank, struct rcoll_rma *rma);
void rcoll_rdma_post_queued(struct rdma_peer *peer);
void rcoll_rdma_resume_buffer_waiters(void);
const char *rcoll_rdma_on_cts(struct rdma_peer *peer, struct rdma_cts cts);
const char *rcoll_rdma_on_fin(struct rdma_peer *peer, uint32_t rts_id);
void rcoll_rdma_hold_outgoing(struct rcoll_outgoing *outgoing);
void rcoll_rdma_release_outgoing(struct rcoll_outgoing *outgoing);
void rcoll_rdma_fail_outgoings(struct rdma_peer *peer);

/* receive.c: delivers messages. */
const char *rcoll_rdma_deliver(struct rdma_endpoint *ep, const struct rdma_message *message);
void rcoll_rdma_copy_to_sink(struct rcoll_sink *sink, size_t offset, const void *fragment, size_t bytes);

/* targets.c: fetches the data of a rendezvous. */
void rcoll_rdma_clear_to_send(int rank, struct rcoll_rts rts, struct rcoll_sink *sink);
/* Posts a read, CTSs or a FIN, and returns whether it could. */
bool rcoll_rdma_advance_sinks(struct rdma_peer *peer);
void rcoll_rdma_resume_chunk_waiters(struct rdma_port *port);
void rcoll_rdma_target_filled(struct rdma_peer *peer, struct rdma_target_buffer *filled);
const char *rcoll_rdma_on_write_done(struct rdma_endpoint *ep);
const char *rcoll_rdma_on_data(struct rdma_peer *peer, const struct rdma_message *message);
void rcoll_rdma_free_targets(struct rdma_peer *peer);
void rcoll_rdma_fail_sinks(struct rdma_peer *peer);

/* failover.c: moves a peer's traffic off a rail that has failed. */
bool rcoll_rdma_may_fail_over(const struct rdma_port *port);
/* Returns false if no other rail can take over. */
__attribute__((cold)) bool rcoll_rdma_lose_rail(struct rdma_endpoint *ep);
/* `now` must be from before the completion queues were last drained. */
bool rcoll_rdma_stop_lost_rails(int64_t now);
/* Takes the next step for each lost rail, and returns whether it could take any. */
bool rcoll_rdma_advance_failover(struct rdma_peer *peer);
void rcoll_rdma_release_notice(struct rdma_port *port);
const char *rcoll_rdma_on_failover(struct rdma_peer *peer, const struct rdma_message *message);

/* relay.c: does a lost rail's work requests with messages on another, the carrier. */
void rcoll_rdma_log_request(struct rdma_endpoint *ep, const struct ibv_send_wr *posted);
/* Asks for a key that is good on the main rail. The peer's queue is posted again when it has come. */
void rcoll_rdma_renew_key(struct rdma_peer *peer, struct rcoll_key *key);
bool rcoll_rdma_relay_next(struct rdma_endpoint *ep, struct rdma_endpoint *carrier);
const char *rcoll_rdma_on_relay(struct rdma_endpoint *ep, const struct rdma_message *message);
const char *rcoll_rdma_on_relayed(struct rdma_endpoint *ep, const struct rdma_message *message);

/* failure.c: reads the devices' events, notices that a peer is lost, and says why. */
__attribute__((cold, format(printf, 3, 4))) void
rcoll_rdma_fail_endpoint(struct rdma_endpoint *ep, enum rdma_failure failure, const char *format, ...);
__attribute__((cold)) void rcoll_rdma_fail_peer(struct rdma_peer *peer, enum rdma_failure failure,
                                                const char *reason);
__attribute__((cold)) void rcoll_rdma_path_failed(struct rdma_endpoint *ep, const char *symptom);
__attribute__((cold)) void rcoll_rdma_on_disconnected(struct rdma_endpoint *ep);
void rcoll_rdma_disconnect(int rank, const char *reason);
bool rcoll_rdma_read_events(void);
bool rcoll_rdma_report_losses(void);
void rcoll_rdma_check_paths(void);
void rcoll_rdma_tick(void);
