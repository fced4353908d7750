/* The target's side of a window: serves the messages that private.h draws.
 *
 * A handler may not wait. So when another rank of the host holds the accumulate lock, or the card does, an
 * accumulate joins the window's backlog, and what must stay in order with it follows it there. */
#include "runtime/base/numbers.h"
#include "runtime/datatype/kernel.h"
#include "runtime/rma/private.h"
#include "runtime/transport/shm/segment.h"

#include <sched.h>
#include <stdlib.h>

static rcoll_window *latest; /* that a message was for */

static rcoll_window *find_window(uint64_t context)
{
    if (latest && latest->comm->context.id == context)
        return latest;
    RCOLL_EACH (window, &rcoll_windows, rcoll_window, link)
        if (window->comm->context.id == context)
            return latest = window;
    return NULL;
}

/* A key is good for one port, so there is none for a rank until it has connected. Its signals stay in order
 * when it changes to writes, as those share a queue with its messages. The data of its puts may not. */
static void offer_key(struct rcoll_target *sender)
{
    struct rcoll_window_key key = rcoll_window_key_for(sender->window, sender->peer);
    struct rcoll_envelope header = rma_header(sender->window, RCOLL_KIND_WINDOW, RMA_KEY, 0);
    sender->key_offered = true;
    if (key.address)
        rcoll_active_send(sender->peer, &header, &key, sizeof key);
}

/* The sender, as a rank of the window that a header names; or NULL. */
static struct rcoll_target *sender_of(int peer, const struct rcoll_envelope *header)
{
    rcoll_window *window = find_window(header->context);
    if (!window || !window->mapping || window->abandoned || header->rank < 0 ||
        header->rank >= window->comm->context.size || window->comm->context.members[header->rank] != peer)
        return NULL;
    struct rcoll_target *sender = rcoll_target_of(window, header->rank);
    if (header->ordinal & RMA_PROMISED)
        rcoll_attention_count_served(1);
    if (!sender->key_offered)
        offer_key(sender);
    /* The progress thread answers other ranks only a tenth of a second after the program's last call. Once
     * ranks rely on it, the window counts as a long operation, which the thread takes up far sooner. */
    bool is_passive = header->ordinal || (header->kind == RCOLL_KIND_WINDOW && header->tag == RMA_LOCK);
    if (is_passive && !window->serves_passively && sender != window->mine) {
        window->serves_passively = true;
        rcoll_count_long_operations(1);
    }
    return sender;
}

static void blame(const struct rcoll_target *sender, const char *what)
{
    rcoll_fail(RCOLL_ERR_PEER, "rank %d on %s sent %s", sender->peer, rcoll_hostname(sender->peer), what);
    rcoll_context_revoke(rcoll_window_context(sender->window), RCOLL_ERR_PEER);
}

static void reply(const struct rcoll_target *sender, const void *data, size_t bytes)
{
    struct rcoll_envelope header = rma_header(sender->window, RCOLL_KIND_WINDOW_REPLY, 0, 0);
    const struct rcoll_transport *transport = rcoll_peer_transport(sender->peer);
    if (!transport->send_now || !rcoll_peer_is_connected(sender->peer) ||
        !transport->send_now(sender->peer, &header, data, bytes))
        rcoll_active_send(sender->peer, &header, data, bytes);
}

struct loan {
    struct rcoll_outgoing outgoing;
    rcoll_window *window;
};

static void lent(struct rcoll_outgoing *outgoing, int result)
{
    (void)result;
    struct loan *loan = RCOLL_OWNER(outgoing, struct loan, outgoing);
    loan->window->transfers--;
    rcoll_count_long_operations(-1);
    if (outgoing->envelope.answer)
        rcoll_attention_count_served(1);
    free(loan);
}

/* Answers a get from where the data lies. A promise of attention is kept only once all of that has gone. */
static void reply_from_part(const struct rcoll_target *sender, void *data, size_t bytes, bool promised)
{
    enum { MOST_BYTES_COPIED = 4 << 10 };
    struct loan *loan = bytes > MOST_BYTES_COPIED ? malloc(sizeof *loan) : NULL;
    if (!loan) {
        reply(sender, data, bytes);
        return;
    }
    *loan = (struct loan){{.envelope = rma_header(sender->window, RCOLL_KIND_WINDOW_REPLY, promised, 0),
                           .buffer = {.base = data, .bytes = bytes},
                           .done = lent},
                          sender->window};
    sender->window->transfers++;
    rcoll_count_long_operations(1);
    if (promised)
        rcoll_attention_count_served(-1);
    rcoll_active_start(sender->peer, &loan->outgoing);
}

/* ---- Ranges ---- */

static bool is_inside(const rcoll_window *window, uint64_t offset, uint64_t bytes)
{
    uint64_t room = window->mine->part.bytes;
    if (window->kind == RCOLL_WINDOW_DYNAMIC)
        return rcoll_is_attached(window->mine, offset, bytes);
    return offset <= room && bytes <= room - offset;
}

/* An origin checks the range itself, except in a dynamic window. So only there is a bad range no fault. */
static bool check_range(const struct rcoll_target *sender, uint64_t offset, uint64_t bytes)
{
    if (is_inside(sender->window, offset, bytes))
        return true;
    struct rcoll_envelope header = rma_header(sender->window, RCOLL_KIND_WINDOW, RMA_REFUSED, 0);
    if (sender->window->kind == RCOLL_WINDOW_DYNAMIC)
        rcoll_active_send(sender->peer, &header, &(struct rcoll_refusal){offset, bytes},
                          sizeof(struct rcoll_refusal));
    else
        blame(sender, "an access that lies outside the window");
    return false;
}

static bool check_run(const struct rcoll_target *sender, const struct rcoll_strided_run *run)
{
    uint64_t span;
    if (!__builtin_mul_overflow(run->count - 1, run->stride, &span) &&
        !__builtin_add_overflow(span, run->bytes, &span) && is_inside(sender->window, run->offset, span))
        return true;
    /* It runs backwards, or over gaps between attachments. */
    for (size_t i = 0; i < run->count; i++)
        if (!check_range(sender, run->offset + i * run->stride, run->bytes))
            return false;
    return true;
}

/* ---- Accesses in pieces ---- */

static bool decode(const struct rcoll_active_message *message, struct rma_piece *piece)
{
    union rma_access_header header = {.bits = message->header.offset};
    size_t run_bytes = header.run_count * sizeof(struct rcoll_strided_run);
    if (header.run_count == 0 || run_bytes > message->bytes || !rcoll_effect_is_valid(header.effect))
        return false;
    *piece = (struct rma_piece){header.effect, message->data, header.run_count, 0,
                                (const char *)message->data + run_bytes};
    for (const struct rcoll_strided_run *run = piece->runs; run < piece->runs + piece->run_count; run++) {
        if (run->count - 1 >= RMA_PIECE_BYTES || run->bytes - 1 >= RMA_PIECE_BYTES)
            return false;
        piece->bytes += run->count * run->bytes;
    }
    return piece->bytes <= RMA_PIECE_BYTES && piece->bytes % header.effect.element_bytes == 0 &&
           message->bytes == run_bytes + rma_operand_bytes(header.effect, piece->bytes);
}

/* Returns false if it must wait for the accumulate lock. */
static bool serve_access(const struct rcoll_target *sender, const struct rcoll_active_message *message)
{
    static char fetched[RMA_PIECE_BYTES];
    const struct rcoll_target *mine = sender->window->mine;
    struct rma_piece piece;
    if (!decode(message, &piece)) {
        blame(sender, "a malformed access to a window");
        return true;
    }
    bool atomic = rma_is_atomic(piece.effect);
    if (atomic && !rma_try_accumulate_lock(mine, mine->rank + 1))
        return false;
    bool inside = true;
    for (size_t i = 0; inside && i < piece.run_count; i++)
        inside = check_run(sender, &piece.runs[i]);
    bool promised = message->header.ordinal & RMA_PROMISED;
    if (inside && piece.effect.action == RCOLL_GET && rma_is_one_block(&piece)) {
        reply_from_part(sender, (void *)(mine->address + piece.runs->offset), piece.bytes, promised);
        return true;
    }
    if (inside)
        rcoll_piece_apply(&piece, mine->address, &(struct rcoll_buffer){.base = fetched}, 0);
    if (atomic)
        rma_release_accumulate_lock(mine);
    if (piece.effect.fetches || promised)
        reply(sender, fetched, inside && piece.effect.fetches ? piece.bytes : 0);
    return true;
}

static bool serve_in_order(const struct rcoll_target *sender, const struct rcoll_active_message *message)
{
    if (message->header.tag == RMA_ACCESS)
        return serve_access(sender, message);
    if (message->header.tag == RMA_FLUSH)
        reply(sender, NULL, 0);
    else
        rma_set_bit(sender->window->mine, RCOLL_COMPLETED, sender->rank);
    return true;
}

/* ---- The backlog ---- */

struct held_message {
    struct rcoll_list link;
    struct rcoll_active_message message;
    _Alignas(max_align_t) char data[];
};

void rcoll_target_resume_backlog(rcoll_window *window)
{
    if (!rcoll_list_empty(&window->backlog))
        rcoll_slices_queue(&window->backlog_work);
}

/* Finalize runs slices without checking on peers, so this checks whether the lock's holder has died. */
static void give_way_to(const struct rcoll_target *holder)
{
    sched_yield();
    if (rcoll_segment_pid(rcoll_segment.local_rank_of[holder->peer]) >= 0)
        return;
    rcoll_fail(RCOLL_ERR_PEER, "rank %d on %s ended in the middle of an accumulate", holder->peer,
               rcoll_hostname(holder->peer));
    rcoll_context_revoke(rcoll_window_context(holder->window), RCOLL_ERR_PEER);
}

static void serve_backlog(struct rcoll_sliced_work *work)
{
    rcoll_window *window = RCOLL_OWNER(work, rcoll_window, backlog_work);
    struct held_message *held = RCOLL_OWNER(window->backlog.next, struct held_message, link);
    if (window->comm->context.revoked ||
        serve_in_order(&window->targets[held->message.header.rank], &held->message)) {
        rcoll_list_remove(&held->link);
        free(held);
    } else {
        int32_t holder = atomic_load(&window->mine->control->accumulating);
        if (holder == RCOLL_HELD_BY_CARD) {
            rcoll_card_recall(window);
            return;
        }
        if (holder > 0 && holder - 1 != window->mine->rank)
            give_way_to(&window->targets[holder - 1]);
    }
    rcoll_target_resume_backlog(window);
}

/* Returns room for the message's data, or NULL. */
static char *hold_back(rcoll_window *window, const struct rcoll_envelope *header, size_t bytes)
{
    struct held_message *held = malloc(sizeof *held + bytes);
    if (!held) {
        rcoll_context_revoke(rcoll_window_context(window), rcoll_out_of_memory());
        return NULL;
    }
    held->message = (struct rcoll_active_message){.header = *header, .data = held->data, .bytes = bytes};
    rcoll_list_append(&window->backlog, &held->link);
    rcoll_target_resume_backlog(window);
    return held->data;
}

static void serve_or_hold(const struct rcoll_target *sender, const struct rcoll_active_message *message)
{
    if (rcoll_list_empty(&sender->window->backlog) && serve_in_order(sender, message))
        return;
    char *held = hold_back(sender->window, &message->header, message->bytes);
    if (held)
        rcoll_copy(held, message->data, message->bytes);
}

void rcoll_target_init_backlog(rcoll_window *window)
{
    rcoll_list_init(&window->backlog);
    rcoll_list_init(&window->backlog_work.link);
    window->backlog_work.run = serve_backlog;
}

void rcoll_target_forget(rcoll_window *window)
{
    latest = NULL;
    rcoll_count_long_operations(-window->serves_passively);
    rcoll_list_remove(&window->backlog_work.link);
    RCOLL_EACH (held, &window->backlog, struct held_message, link)
        free(held);
}

/* ---- Contiguous puts and accumulates, which need no copy of the message ---- */

static void reply_in_order(const struct rcoll_target *sender)
{
    serve_or_hold(sender, &(struct rcoll_active_message){.header = {.tag = RMA_FLUSH, .rank = sender->rank}});
}

static void accumulate_fragment(struct rcoll_sink *sink, size_t at, const void *operands, size_t bytes)
{
    const struct rcoll_target *sender = RCOLL_OWNER(sink, struct rcoll_target, sink);
    rcoll_window *window = sender->window;
    const struct rcoll_target *mine = window->mine;
    struct rcoll_strided_run run = {(uintptr_t)sink->buffer.base - mine->address + at, 0, 1, bytes};
    struct rma_piece piece = {rma_effect_of((uint32_t)sender->arriving_tag), &run, 1, bytes, operands};
    if (rcoll_list_empty(&window->backlog) && rma_try_accumulate_lock(mine, mine->rank + 1)) {
        rcoll_piece_apply(&piece, mine->address, NULL, 0);
        rma_release_accumulate_lock(mine);
        return;
    }
    struct rcoll_envelope header = rma_header(window, RCOLL_KIND_WINDOW, RMA_ACCESS, rma_access_bits(&piece));
    header.rank = sender->rank;
    char *held = hold_back(window, &header, sizeof run + bytes);
    if (held)
        memcpy(mempcpy(held, &run, sizeof run), operands, bytes);
}

static void landed(struct rcoll_sink *sink, int result)
{
    const struct rcoll_target *sender = RCOLL_OWNER(sink, struct rcoll_target, sink);
    sender->window->transfers--;
    if (result == RCOLL_OK && !sink->consume && sender->arriving_tag != RCOLL_NO_SIGNAL)
        rma_signal_add(&sender->window->mine->signals[sender->arriving_tag]);
    if (result == RCOLL_OK && sender->wants_reply)
        reply_in_order(sender);
}

static bool is_well_formed(const rcoll_window *window, const struct rcoll_envelope *header, size_t bytes)
{
    if (header->kind == RCOLL_KIND_PUT)
        return header->signal >= RCOLL_NO_SIGNAL && header->signal < (int64_t)window->mine->part.signals;
    struct rcoll_effect effect = rma_effect_of((uint32_t)header->tag);
    return effect.element_bytes > 0 && rcoll_effect_is_valid(effect) && rma_can_stream(effect) &&
           bytes <= RMA_PIECE_BYTES && bytes % effect.element_bytes == 0;
}

static struct rcoll_sink *place_data(int peer, const struct rcoll_envelope *header, size_t bytes)
{
    struct rcoll_target *sender = sender_of(peer, header);
    if (!sender)
        return NULL;
    if (!check_range(sender, header->offset, bytes)) {
        if (header->ordinal & RMA_PROMISED)
            reply_in_order(sender);
        return NULL;
    }
    if (!is_well_formed(sender->window, header, bytes)) {
        blame(sender, "a malformed access to a window");
        return NULL;
    }
    rcoll_peer_traffic(peer)->bytes_received += bytes;
    sender->sink.buffer.base = (void *)(sender->window->mine->address + header->offset);
    sender->sink.buffer.bytes = bytes;
    sender->sink.buffer.region = NULL;
    sender->sink.consume = header->kind == RCOLL_KIND_PUT ? NULL : accumulate_fragment;
    sender->sink.done = landed;
    sender->arriving_tag = header->tag;
    sender->wants_reply = header->ordinal & RMA_PROMISED;
    sender->window->transfers++;
    return &sender->sink;
}

/* A notification has no data, and says only which signal of which window it is for. */
static struct rcoll_sink *on_notification(int peer, const struct rcoll_envelope *header, size_t bytes)
{
    (void)peer;
    (void)bytes;
    RCOLL_EACH (window, &rcoll_windows, rcoll_window, link) {
        uint32_t signal = (uint32_t)header->signal - window->first_notification;
        if (window->first_notification && signal < window->mine->part.signals)
            rma_signal_add(&window->mine->signals[signal]);
    }
    return NULL;
}

/* ---- Arrivals ---- */

static void on_message(const struct rcoll_active_message *message)
{
    struct rcoll_target *sender = sender_of(message->peer, &message->header);
    if (!sender)
        return;
    rcoll_window *window = sender->window;
    switch (message->header.tag) {
    case RMA_ACCESS:
    case RMA_FLUSH:
    case RMA_COMPLETED: serve_or_hold(sender, message); break;
    case RMA_POSTED: rma_set_bit(window->mine, RCOLL_POSTED, sender->rank); break;
    case RMA_REFUSED:
        if (!window->refuser && message->bytes == sizeof window->refusal) {
            window->refuser = sender;
            memcpy(&window->refusal, message->data, sizeof window->refusal);
        }
        break;
    case RMA_KEY:
        if (message->bytes == sizeof(struct rcoll_window_key))
            rcoll_window_take_key(window, sender->rank, message->data);
        break;
    case RMA_CARD_QUERY:
    case RMA_CARD_ANSWER:
    case RMA_CARD_RECALL:
    case RMA_CARD_RETURNED: rcoll_card_on_message(sender, &message->header); break;
    default: rcoll_lock_on_message(sender, &message->header);
    }
}

static struct rcoll_sink *place_reply(int peer, const struct rcoll_envelope *header, size_t bytes)
{
    struct rcoll_target *sender = sender_of(peer, header);
    return sender ? rcoll_fragment_on_reply(sender, bytes) : NULL;
}

void rcoll_targets_open(void)
{
    rcoll_active_handle(RCOLL_KIND_PUT, place_data);
    rcoll_active_handle(RCOLL_KIND_ACCUMULATE, place_data);
    rcoll_active_handle(RCOLL_KIND_NOTIFICATION, on_notification);
    rcoll_active_handle(RCOLL_KIND_WINDOW_REPLY, place_reply);
    rcoll_active_listen(RCOLL_KIND_WINDOW, on_message);
}
