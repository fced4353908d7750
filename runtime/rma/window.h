/* A window is memory on each rank of a communicator, which the other ranks read and write with no receive.
 * The rank that makes an access is its origin, and the rank whose part it touches is its target.
 *
 * Active messages can carry any access (target.c serves them). These routes are used where they are faster:
 *
 *     the target's part is       put and get                 accumulate
 *     mapped here                loads and stores            the same, under the part's accumulate lock
 *     another process's, here    cross-memory copies         the same, under that lock
 *     registered, over RDMA      RDMA writes and reads       the card's atomics, by the rules of card.c
 *
 * Making and freeing a window, and the barrier of a fence, are collective, so they are in api/native.
 * Everything here expects the library's lock to be held. */
#pragma once

#include "runtime/comm/comm.h"
#include "runtime/datatype/buffer.h"
#include "runtime/message/progress.h"
#include "runtime/status/text.h"
#include "runtime/status/trace.h"
#include "runtime/transport/slices.h"

#include <stdatomic.h>

/* Each has a cache line, since different ranks add to different signals. */
struct rcoll_signal {
    _Alignas(64) _Atomic uint64_t count;
};

enum { RCOLL_NO_SIGNAL = -1 };

/* Bitmaps of the window's ranks, in each part's control block. */
enum rcoll_bitmap {
    RCOLL_SHARERS,   /* hold a shared lock on the part */
    RCOLL_WAITERS,   /* are on its host, and must be woken when one of its locks is released */
    RCOLL_POSTED,    /* have exposed their parts to this one's owner, who has not yet taken note */
    RCOLL_COMPLETED, /* have ended their access epoch here, and the owner has not yet taken note */
    RCOLL_COPIERS,   /* are in a cross-memory copy with it, in a job that survives deaths */
    RCOLL_BITMAPS,
};

/* The locks and the notifications of a part, which the ranks of its host share. The owner stands in for the
 * ranks of other hosts. A lock holds its holder's rank plus one, or 0 while it is free. */
struct rcoll_control {
    _Atomic int32_t accumulating; /* the accumulate lock; it may also hold RCOLL_HELD_BY_CARD */
    _Atomic int32_t exclusive;
    _Atomic int32_t waiting;                          /* ranks in RCOLL_WAITERS, for any of the locks */
    _Atomic int32_t waiting_readers, waiting_writers; /* those that want a shared or an exclusive lock */
    _Atomic int32_t queued, queued_writers; /* ranks of other hosts that wait, and the writers among them */
    _Atomic bool neighbours_turn;           /* those in RCOLL_WAITERS go before those that are queued */
    _Atomic bool closed;      /* the owner has abandoned the window, and no cross-memory copy may begin */
    _Atomic uint64_t context; /* the window's, for as long as the memory has not been released */
    /* Where the owner's attachments are in its own memory. The version is odd while they change. */
    _Atomic uint64_t attachments_version, attachments_address, attachment_count;
    _Atomic uint64_t bitmaps[];
};

enum { RCOLL_HELD_BY_CARD = -1 };

/* What every rank knows of each part. */
struct rcoll_part {
    uint64_t bytes;
    uint64_t unit; /* of displacements */
    uint64_t signals;
};

/* What every rank tells all others while a window is made. */
struct rcoll_part_offer {
    struct rcoll_part part;
    uint64_t address; /* of memory that the program gave */
    uint64_t context; /* an id for the window's own context; rank 0's is used */
    uint32_t kind;
    uint32_t has_keys; /* it may have keys for ranks that are connected already */
};

/* What lets one rank reach a part over RDMA. All zero if it cannot. */
struct rcoll_window_key {
    uint64_t address;
    uint32_t first_notification; /* the immediate data for signal 0; or 0, if signals must come as messages */
    struct rcoll_key key;
};

enum rcoll_route { RCOLL_BY_MESSAGE, RCOLL_MAPPED, RCOLL_CROSS_MEMORY, RCOLL_BY_RDMA };
enum rcoll_lock { RCOLL_NO_LOCK, RCOLL_SHARED_LOCK, RCOLL_EXCLUSIVE_LOCK };

/* How far this rank's access epoch has got at one target. Only fences open one at all targets at once. */
enum rcoll_gate {
    RCOLL_GATE_CLOSED,
    RCOLL_GATE_AWAITS_POST,
    RCOLL_GATE_AWAITS_LOCK,
    RCOLL_GATE_OPEN,
};

enum rcoll_card_use {
    RCOLL_CARD_UNTRIED,
    RCOLL_CARD_ASKED,
    RCOLL_CARD_GRANTED,
    RCOLL_CARD_RECALLED,
    RCOLL_CARD_OVER
};

/* Memory that is attached to a dynamic window. */
struct rcoll_attachment {
    uintptr_t start, end;
};

/* Another rank of the window, or this one. It is all zero until it is first used. */
struct rcoll_target {
    rcoll_window *window;
    int rank, peer;
    struct rcoll_part part;
    enum rcoll_route route;
    enum rcoll_gate gate;
    uintptr_t address;             /* of its part, as the route needs it */
    char *memory;                  /* its part, if the program can use that with loads and stores */
    struct rcoll_control *control; /* these two are NULL unless it shares memory with this rank */
    struct rcoll_signal *signals;
    pid_t pid;                            /* for cross-memory copies; 0 until the first */
    struct rcoll_attachment *attachments; /* sorted; those of another rank are a copy */
    size_t attachment_count;
    uint64_t attachments_version;
    struct rcoll_window_key key;
    struct rcoll_list used;      /* in the window's lists of these names */
    struct rcoll_list unflushed; /* it may have been `written` or `posted` to */
    struct rcoll_list in_epoch;  /* its gate is not closed */

    /* As a target of this rank. */
    struct rcoll_list fragments;      /* that are under way, the oldest first */
    struct rcoll_list awaiting_reply; /* fragments, in the order of their requests */
    size_t unanswered_bytes; /* sent since the last request for a reply, which its backlog may hold */
    bool written, posted;    /* there have been writes, or messages, that no flush covers yet */
    bool notified;           /* it was sent something that must arrive before the window is freed */
    bool promised;           /* it waits for the next message; see attention.c */
    enum rcoll_lock lock;    /* that this rank holds on it, or has asked for */
    int holder;              /* of the lock that this rank waits for, when that was last known */
    int waiting_threads;     /* for its locks */
    enum rcoll_card_use card;
    size_t card_atomics; /* that are under way */

    /* As an origin, whose messages this rank serves. */
    struct rcoll_sink sink; /* for the put or the accumulate that is arriving */
    int32_t arriving_tag;
    bool wants_reply;
    bool key_offered;
    bool has_card;               /* it may use the card's atomics on this rank's part */
    bool insists;                /* it no longer lets waiting writers go first */
    enum rcoll_lock wanted_lock; /* while it is queued */
    struct rcoll_list queued;
};

enum rcoll_epoch {
    RCOLL_NO_EPOCH,
    RCOLL_FENCE_EPOCH,
    RCOLL_START_EPOCH,
    RCOLL_LOCK_EPOCH,
    RCOLL_LOCK_ALL_EPOCH
};

struct rcoll_window {
    rcoll_comm *comm;             /* its own */
    struct rcoll_target *targets; /* by rank; see sparse.h */
    struct rcoll_target *mine;
    enum rcoll_epoch epoch; /* in which this rank is an origin */
    bool open_to_all;       /* the epoch needs nothing more at any target */
    bool accessed;          /* since the last fence */
    bool is_shared;         /* the program may use other ranks' parts with loads and stores */
    bool serves_passively;  /* see target.c */
    bool is_copied_to;      /* across processes, by ranks of this host */
    bool abandoned;         /* it has failed and been freed, and serves no more messages */
    int transfers;          /* into or out of this rank's part, that a transport has under way */
    bool stored;            /* to a mapped part, since the last memory barrier */
    unsigned syncs;         /* calls that have synchronised */
    rcoll_window_kind kind;
    struct rcoll_list link;
    struct rcoll_list used, unflushed, in_epoch; /* of targets */
    struct rcoll_list fragments;                 /* of all targets, the oldest first */
    uint64_t fragments_made;
    size_t load; /* of all fragments; see fragment.c */

    struct rcoll_part *parts; /* by rank; or just one, if all are equal */
    bool equal_parts;
    size_t bitmap_words;
    char *mapping; /* the control blocks of this host's ranks, and any parts that were allocated */
    size_t mapping_bytes;
    uint64_t heap_offset; /* of the mapping in the host's heap, or 0 */
    int claimer;          /* the world rank that has allocated the mapping */
    int file;             /* with no heap, the memory as a file, until all ranks have opened it */
    struct rcoll_region *region;
    uint32_t first_notification;

    /* The ranks of an exposure epoch. The first `awaited` have yet to complete. */
    bool exposed;
    int *origins;
    int awaited, origin_room;

    struct rcoll_list lock_queue; /* of origins on other hosts */
    bool granting;
    struct rcoll_list backlog; /* of messages that wait for the accumulate lock */
    struct rcoll_sliced_work backlog_work;
    int card;       /* which of this host's cards has been granted atomics, or 0 */
    int card_users; /* origins that have not given them up */
    bool card_recalled;

    struct rcoll_deferred destruction; /* of one that is abandoned */

    /* An access that a target has refused, and that no call has reported yet. */
    struct rcoll_refusal {
        uint64_t address, bytes;
    } refusal;
    struct rcoll_target *refuser;
};

static inline struct rcoll_context *rcoll_window_context(const rcoll_window *window)
{
    return &window->comm->context;
}

/* ---- window.c: a window's memory ---- */

extern struct rcoll_list rcoll_windows;

void rcoll_windows_open(void);
/* For finalize: the first before the peers are closed, and the second after. */
void rcoll_windows_drain(void);
void rcoll_windows_close(void);

/* The steps of making one, in order. NULL if memory ran out. */
rcoll_window *rcoll_window_new(const rcoll_comm *comm, rcoll_window_kind kind);
/* Even after an error the offer is filled in, so that this rank can go on to report that. */
int rcoll_window_offer(rcoll_window *window, const void *memory, struct rcoll_part part,
                       struct rcoll_part_offer *offer);
/* The first rank of each host gets the memory for all of them. `place` tells the others where it is. */
int rcoll_window_claim(rcoll_window *window, const struct rcoll_part_offer *offers, uint64_t *place);
int rcoll_window_map(rcoll_window *window, const struct rcoll_part_offer *offers, const uint64_t *places);
struct rcoll_window_key rcoll_window_key_for(const rcoll_window *window, int peer);
void rcoll_window_take_key(rcoll_window *window, int rank, const struct rcoll_window_key *key);
/* Once every rank has mapped it. */
void rcoll_window_made(rcoll_window *window);
void rcoll_window_destroy(rcoll_window *window);
/* For a window that has failed. It is destroyed when all survivors have abandoned it, since until then their
 * accesses may still land. */
void rcoll_window_abandon(rcoll_window *window);

/* Such as "the window halo", for messages. */
struct rcoll_text rcoll_window_text(const rcoll_window *window);

__attribute__((cold, noinline)) void rcoll_target_first_use(rcoll_window *window, int rank);

static inline struct rcoll_target *rcoll_target_of(rcoll_window *window, int rank)
{
    if (!window->targets[rank].window)
        rcoll_target_first_use(window, rank);
    return &window->targets[rank];
}

static inline const struct rcoll_part *rcoll_part_of(const rcoll_window *window, int rank)
{
    return &window->parts[window->equal_parts ? 0 : rank];
}

/* ---- dynamic.c: attached memory ---- */

int rcoll_window_add_attachment(rcoll_window *window, uintptr_t start, size_t bytes);
int rcoll_window_remove_attachment(rcoll_window *window, uintptr_t start);
bool rcoll_is_attached(const struct rcoll_target *owner, uintptr_t start, size_t bytes);
/* Brings the copy of a neighbour's attachments up to date, by a cross-memory copy. False if it cannot now. */
bool rcoll_copy_attachments(struct rcoll_target *owner);

/* ---- access.c: puts, gets and accumulates, at their origin ---- */

/* How an access treats the target's data. */
struct rcoll_effect {
    uint8_t action; /* an rcoll_action */
    uint8_t op;     /* an rcoll_op_code */
    uint8_t type;
    uint8_t element_bytes; /* when packed */
    bool fetches;
};

bool rcoll_effect_is_valid(struct rcoll_effect effect);

/* An access whose arguments have been checked. Its three buffers have the same number of bytes. */
struct rcoll_operation {
    struct rcoll_target *target;
    struct rcoll_effect effect;
    struct rcoll_buffer remote; /* its base is an offset into the target's part */
    struct rcoll_buffer origin, result;
    const void *compared;
    int signal;
    bool blocking;                       /* it returns only when its buffers are free */
    struct rcoll_completion *completion; /* unless NULL, counts its fragments */
};

int rcoll_operation_run(struct rcoll_operation *operation);
/* The same with a request, which completes when the operation's buffers are free. */
int rcoll_operation_start(struct rcoll_operation *operation, rcoll_request **request);

/* ---- fast_path.c ---- */

/* A put or a get with no gaps on either side. It needs no struct if the target's part is mapped. */
int rcoll_contiguous_run(struct rcoll_target *target, rcoll_action action, void *data, size_t bytes,
                         uintptr_t offset, int signal, bool blocking);

/* Does a checked, contiguous atomic access to a mapped part, if it can without waiting. */
bool rcoll_atomic_try(struct rcoll_target *target, const rcoll_access *access, uintptr_t offset);

/* ---- fragment.c: what is under way, and flushes ---- */

/* Waits until the buffers of all accesses so far are free. Here and below, a NULL target means all. */
void rcoll_window_await_idle(rcoll_window *window, struct rcoll_target *target);
int rcoll_window_flush_slowly(rcoll_window *window, struct rcoll_target *target, bool locally);

/* Unless it is only `locally`, this also waits until the accesses have taken effect. */
static inline int rcoll_window_flush(rcoll_window *window, struct rcoll_target *target, bool locally)
{
    if (rcoll_list_empty(&window->fragments) && rcoll_list_empty(&window->unflushed) && !window->refuser &&
        !window->comm->context.revoked)
        return RCOLL_OK;
    return rcoll_window_flush_slowly(window, target, locally);
}

/* A flush after which nothing at all is on its way to any rank. */
int rcoll_window_settle(rcoll_window *window);

/* ---- epoch.c: synchronisation ---- */

static inline bool rcoll_epoch_is_open(const struct rcoll_target *target)
{
    return target->window->open_to_all || target->gate == RCOLL_GATE_OPEN;
}

/* For a target that is not open: waits for the lock or the post that was put off until now, or fails. */
int rcoll_epoch_open_gate(struct rcoll_target *target);

/* Fails if any epoch is open that a fence does not close. */
int rcoll_epoch_check_closed(const rcoll_window *window);
void rcoll_epoch_fenced(rcoll_window *window, bool opens);
int rcoll_epoch_lock(struct rcoll_target *target, enum rcoll_lock lock, bool unchecked);
int rcoll_epoch_unlock(struct rcoll_target *target);
int rcoll_epoch_lock_all(rcoll_window *window, bool unchecked);
int rcoll_epoch_unlock_all(rcoll_window *window);
/* Fails unless this rank has locked the target or, for NULL, any. */
int rcoll_epoch_check_passive(const rcoll_window *window, const struct rcoll_target *target);
int rcoll_epoch_post(rcoll_window *window, const int *ranks, int count, bool unchecked);
int rcoll_epoch_start(rcoll_window *window, const int *ranks, int count, bool unchecked);
int rcoll_epoch_complete(rcoll_window *window);
/* With `done` it is a test. */
int rcoll_epoch_wait(rcoll_window *window, bool *done);

/* ---- signal.c ---- */

/* These give the signal's count, and return an error only if that is below `at_least`. */
int rcoll_window_await_signal(rcoll_window *window, int signal, uint64_t at_least, uint64_t *count);
int rcoll_window_test_signal(rcoll_window *window, int signal, uint64_t at_least, uint64_t *count);
