/* What the files of this folder share, and the messages of a window.
 *
 *     origin                                    target
 *       -- PUT: offset, signal, data ----------->   read straight into the part
 *       -- ACCUMULATE: offset, effect, data ---->   a contiguous one, applied as it arrives
 *       -- ACCESS: effect, runs, operands ------>   any other access, in pieces
 *       <- REPLY: what was there -----------------   if it fetches, or was promised attention
 *       -- FLUSH ------------------------------->
 *       <- REPLY ---------------------------------
 *
 * All of these are eager, so they arrive in order. A target serves them, and COMPLETED, in that order
 * too. So a reply belongs to the oldest request that has had none, and it proves that everything before that
 * request has taken effect. lock.c and card.c draw the other messages. */
#pragma once

#include "runtime/base/counters.h"
#include "runtime/message/active.h"
#include "runtime/rma/window.h"

/* What a message of the kind RCOLL_KIND_WINDOW says. It is in the envelope's `tag`. */
enum rma_verb {
    RMA_ACCESS,
    RMA_FLUSH,
    RMA_COMPLETED,
    RMA_POSTED,
    RMA_REFUSED, /* an access lay outside the attached memory; its data is a struct rcoll_refusal */
    RMA_KEY,     /* its data is a struct rcoll_window_key */
    RMA_LOCK,
    RMA_LOCK_INSIST,
    RMA_LOCK_HOLDER,
    RMA_LOCK_GRANTED,
    RMA_UNLOCK,
    RMA_LOCK_RELEASED,
    RMA_CARD_QUERY,
    RMA_CARD_ANSWER,
    RMA_CARD_RECALL,
    RMA_CARD_RETURNED,
};

/* Flags in the `ordinal` of a fragment's envelope. */
enum { RMA_PASSIVE = 1, RMA_PROMISED = 2 };

/* `value` goes in the envelope's `offset`. */
static inline struct rcoll_envelope rma_header(const rcoll_window *window, enum rcoll_kind kind, int32_t tag,
                                               uint64_t value)
{
    return (struct rcoll_envelope){.context = window->comm->context.id,
                                   .offset = value,
                                   .tag = tag,
                                   .rank = window->comm->rank,
                                   .kind = kind};
}

/* Sends a message that has no data and gets no reply. */
void rcoll_rma_tell(struct rcoll_target *target, enum rma_verb verb, uint64_t value);

static inline void rma_count_traffic(const struct rcoll_target *target, size_t sent, size_t received)
{
    struct rcoll_traffic *traffic = rcoll_peer_traffic(target->peer);
    traffic->bytes_sent += sent;
    traffic->bytes_received += received;
    rcoll_counters.bytes_sent += sent;
}

/* ---- Control blocks. Their accesses are sequentially consistent, as each side of every protocol here stores
 * to one word and then loads another. ---- */

static inline _Atomic uint64_t *rma_bitmap(const struct rcoll_target *part, enum rcoll_bitmap bitmap)
{
    return part->control->bitmaps + (size_t)bitmap * part->window->bitmap_words;
}

static inline uint64_t rma_bit(int rank)
{
    return UINT64_C(1) << (unsigned)rank % 64;
}

static inline void rma_set_bit(const struct rcoll_target *part, enum rcoll_bitmap bitmap, int rank)
{
    atomic_fetch_or(&rma_bitmap(part, bitmap)[rank / 64], rma_bit(rank));
}

static inline void rma_clear_bit(const struct rcoll_target *part, enum rcoll_bitmap bitmap, int rank)
{
    atomic_fetch_and(&rma_bitmap(part, bitmap)[rank / 64], ~rma_bit(rank));
}

static inline bool rma_has_bit(const struct rcoll_target *part, enum rcoll_bitmap bitmap, int rank)
{
    return atomic_load(&rma_bitmap(part, bitmap)[rank / 64]) & rma_bit(rank);
}

/* ---- piece.c: applies an access to the memory of a part ---- */

enum { RMA_PIECE_BYTES = 56 << 10, RMA_PIECE_RUNS = 256 };
_Static_assert(RMA_PIECE_BYTES + RMA_PIECE_RUNS * sizeof(struct rcoll_strided_run) <= 64 << 10,
               "an ACCESS must be eager on every transport");

/* As much of an access as one message, or one turn at the accumulate lock, takes. It holds whole elements. */
struct rma_piece {
    struct rcoll_effect effect;
    const struct rcoll_strided_run *runs; /* their offsets count from the start of the part */
    size_t run_count;
    size_t bytes;
    const char *operands; /* packed; for a compare-and-swap, the value to compare with follows */
};

/* In the envelope's `offset`, for an ACCESS. */
union rma_access_header {
    struct {
        struct rcoll_effect effect;
        uint16_t run_count;
    };
    uint64_t bits;
};
_Static_assert(sizeof(union rma_access_header) == sizeof(uint64_t), "it must fit an envelope's offset");

static inline uint64_t rma_access_bits(const struct rma_piece *piece)
{
    union rma_access_header header = {.bits = 0};
    header.effect = piece->effect;
    header.run_count = (uint16_t)piece->run_count;
    return header.bits;
}

static inline bool rma_is_one_block(const struct rma_piece *piece)
{
    return piece->run_count == 1 && piece->runs->count == 1;
}

/* In the envelope's `tag`, for an ACCUMULATE, which never fetches. */
static inline int32_t rma_effect_tag(struct rcoll_effect effect)
{
    return effect.action | effect.op << 8 | effect.type << 16 | effect.element_bytes << 24;
}

static inline struct rcoll_effect rma_effect_of(uint32_t tag)
{
    return (struct rcoll_effect){(uint8_t)tag, (uint8_t)(tag >> 8), (uint8_t)(tag >> 16),
                                 (uint8_t)(tag >> 24), false};
}

/* Whether an atomic access can go as an ACCUMULATE, which a transport may cut at any RCOLL_FRAGMENT_UNIT. */
static inline bool rma_can_stream(struct rcoll_effect effect)
{
    return (effect.action == RCOLL_ACCUMULATE || effect.action == RCOLL_REPLACE) && !effect.fetches &&
           (effect.element_bytes & (effect.element_bytes - 1)) == 0;
}

static inline bool rma_is_passive(const rcoll_window *window)
{
    return window->epoch == RCOLL_LOCK_EPOCH || window->epoch == RCOLL_LOCK_ALL_EPOCH;
}

static inline bool rma_is_atomic(struct rcoll_effect effect)
{
    return effect.action != RCOLL_PUT && effect.action != RCOLL_GET;
}

static inline size_t rma_operand_bytes(struct rcoll_effect effect, size_t bytes)
{
    if (effect.action == RCOLL_GET || effect.action == RCOLL_FETCH)
        return 0;
    return effect.action == RCOLL_COMPARE_AND_SWAP ? 2 * bytes : bytes;
}

/* If it fetches, what was there before goes into `result`, from its packed byte `at`. */
void rcoll_piece_apply(const struct rma_piece *piece, uintptr_t part, const struct rcoll_buffer *result,
                       size_t at);

/* ---- fragment.c ---- */

/* Counts the fragments of one operation. */
struct rcoll_completion {
    size_t fragments;
    rcoll_request *request; /* unless NULL, it ends with the last of them */
};

/* One message with any reply, or one RDMA operation. */
struct rma_fragment {
    struct rcoll_rma rma;
    struct rcoll_sink reply;
    struct rcoll_list awaiting_reply, of_target, of_window;
    uint64_t number; /* how many the window had made before it */
    struct rcoll_target *target;
    struct rcoll_completion *completion;
    unsigned holds; /* by the transport, and by the reply */
    size_t load;
    char *message; /* that it owns */
    _Alignas(max_align_t) char short_message[96];
};

/* Waits for room. `held_bytes` is how much data will be held for it, here or at the target. NULL if the
 * window has failed. */
struct rma_fragment *rcoll_fragment_new(const struct rcoll_operation *operation, size_t held_bytes);
/* Gives it a message of its own. NULL if memory ran out, and the fragment is then gone. */
char *rcoll_fragment_message(struct rma_fragment *fragment, size_t bytes);
/* Makes its data a range of a buffer. */
void rcoll_fragment_refer(struct rma_fragment *fragment, const struct rcoll_buffer *buffer, size_t at,
                          size_t bytes);
/* The reply goes into a range of `result`, or is empty if that is NULL. */
void rcoll_fragment_expect(struct rma_fragment *fragment, const struct rcoll_buffer *result, size_t at,
                           size_t bytes);
void rcoll_fragment_send(struct rma_fragment *fragment, struct rcoll_envelope header);
void rcoll_fragment_post(struct rma_fragment *fragment, enum rcoll_rma_kind kind, uint64_t offset);
struct rcoll_sink *rcoll_fragment_on_reply(struct rcoll_target *target, size_t bytes);
void rcoll_completion_drop(struct rcoll_completion *completion, const rcoll_window *window);
/* For a window that has been revoked: no longer waits for replies. */
void rcoll_fragments_abandon(rcoll_window *window);
void rcoll_fragments_open(void);
void rcoll_fragments_close(void);
struct rcoll_wait rcoll_operation_describe(void *subject);

/* Whether a message to the target may not have taken effect yet. */
static inline bool rma_has_messages(const struct rcoll_target *target)
{
    return target->posted || !rcoll_list_empty(&target->awaiting_reply);
}

/* ---- lock.c ---- */

/* Waits for the lock that `target->lock` names, and opens the target's gate. */
void rcoll_lock_acquire(struct rcoll_target *target);
void rcoll_lock_give_up(struct rcoll_target *target);
void rcoll_lock_on_message(struct rcoll_target *sender, const struct rcoll_envelope *header);
void rcoll_lock_wake_waiters(const struct rcoll_target *part);
/* False if the window has failed, or if the card holds the lock. */
bool rcoll_accumulate_lock_await(const struct rcoll_operation *operation);

enum { RMA_MOST_PAUSES = 256 }; /* a few microseconds */

static inline void rma_pause(int times)
{
    for (int i = 0; i < times; i++)
#ifdef __x86_64__
        __builtin_ia32_pause();
#else
        atomic_signal_fence(memory_order_seq_cst); /* only keeps the loop */
#endif
}

static inline bool rma_try_accumulate_lock(const struct rcoll_target *part, int32_t holder)
{
    /* Acquire: pairs with the release below, so the last holder's results are seen. */
    return atomic_compare_exchange_strong_explicit(&part->control->accumulating, &(int32_t){0}, holder,
                                                   memory_order_acquire, memory_order_relaxed);
}

static inline void rma_release_accumulate_lock(const struct rcoll_target *part)
{
    atomic_store_explicit(&part->control->accumulating, 0, memory_order_release);
    /* Relaxed, and with no fence: a rank counts as waiting for milliseconds before it sleeps. */
    if (atomic_load_explicit(&part->control->waiting, memory_order_relaxed))
        rcoll_lock_wake_waiters(part);
}

/* ---- attention.c ---- */

/* Whether a rank of this host promises to serve the next message at once. */
bool rcoll_attention_claim(struct rcoll_target *target);
void rcoll_attention_count_served(int change);
void rcoll_attention_count_window(int change);

/* ---- card.c ---- */

/* Returns whether it has dealt with the operation. */
bool rcoll_card_try(struct rcoll_operation *operation);
void rcoll_card_atomic_done(struct rcoll_target *target);
void rcoll_card_recall(rcoll_window *window);
void rcoll_card_on_message(struct rcoll_target *sender, const struct rcoll_envelope *header);

/* ---- target.c ---- */

void rcoll_targets_open(void);
void rcoll_target_init_backlog(rcoll_window *window);
/* Lets the messages that wait for the accumulate lock try again. */
void rcoll_target_resume_backlog(rcoll_window *window);
void rcoll_target_forget(rcoll_window *window);

/* ---- signal.c ---- */

/* Wakes the owner of a part on this host, if a call of its is asleep. */
void rcoll_rma_wake(const struct rcoll_target *part);

static inline void rma_signal_add(struct rcoll_signal *signal)
{
    /* Release: whoever sees the count sees the data before it. */
    atomic_fetch_add_explicit(&signal->count, 1, memory_order_release);
}

/* For a put to a mapped part, which may name no signal. */
static inline void rma_raise_signal(const struct rcoll_target *target, int signal)
{
    if (signal == RCOLL_NO_SIGNAL)
        return;
    rma_signal_add(&target->signals[signal]);
    rcoll_rma_wake(target);
}
