/* Puts, gets and accumulates at their origin: this picks the route for each, and cuts it into fragments. */
#include "runtime/base/numbers.h"
#include "runtime/job/deaths.h"
#include "runtime/request/request.h"
#include "runtime/rma/private.h"
#include "runtime/transport/shm/cross_memory.h"
#include "runtime/transport/shm/segment.h"

enum {
    /* Up to here a blocking put is better copied than waited for, even from registered memory. */
    MOST_BYTES_COPIED = 8 << 10,
    /* Blocks with gaps between them go one by one if they are this long, or this few. Otherwise the system
     * call or work request for each would cost more than packing them into a message. */
    LONG_BLOCK = 4 << 10,
    FEW_BLOCKS = 4,
    /* In the epoch of a fence or a start, the target is busy with accesses of its own. Beyond this length,
     * copying a message out of the ring would slow it more than a cross-memory copy slows the origin. */
    MOST_BYTES_BY_RING = 64 << 10,
};

static char scratch[RMA_PIECE_BYTES];

static enum rcoll_call_kind call_of(struct rcoll_effect effect)
{
    if (rma_is_atomic(effect))
        return RCOLL_CALL_ACCUMULATE;
    return effect.action == RCOLL_PUT ? RCOLL_CALL_PUT : RCOLL_CALL_GET;
}

struct rcoll_wait rcoll_operation_describe(void *subject)
{
    const struct rcoll_operation *operation = subject;
    struct rcoll_context *context = rcoll_window_context(operation->target->window);
    return rcoll_wait_on(context, call_of(operation->effect), operation->remote.bytes, 0,
                         operation->target->peer);
}

static bool has_failed(const struct rcoll_operation *operation)
{
    return rcoll_window_context(operation->target->window)->revoked;
}

/* ---- Pieces ---- */

/* Describes the target's bytes from `at`: at most `most` of them, in whole elements. */
static struct rma_piece next_piece(const struct rcoll_operation *operation, size_t at, size_t most,
                                   struct rcoll_strided_run runs[RMA_PIECE_RUNS])
{
    struct rma_piece piece = {.effect = operation->effect, .runs = runs, .run_count = 1};
    size_t element = operation->effect.element_bytes;
    piece.bytes = operation->remote.bytes - at;
    if (piece.bytes > most)
        piece.bytes = most - most % element;
    if (!operation->remote.layout) {
        *runs = (struct rcoll_strided_run){(uintptr_t)operation->remote.base + at, 0, 1, piece.bytes};
        return piece;
    }
    /* The last run may end inside a value-and-location pair with a gap. The piece is then cut before it. */
    for (size_t wanted = piece.bytes;; wanted = piece.bytes - piece.bytes % element) {
        piece.run_count = RMA_PIECE_RUNS;
        piece.bytes = rcoll_buffer_runs(&operation->remote, at, wanted, runs, &piece.run_count);
        if (piece.bytes % element == 0)
            return piece;
    }
}

static void pack_operands(const struct rcoll_operation *operation, size_t at, size_t bytes, char *operands)
{
    if (rma_operand_bytes(operation->effect, bytes) > 0)
        rcoll_buffer_read(&operation->origin, at, operands, bytes);
    if (operation->effect.action == RCOLL_COMPARE_AND_SWAP)
        rcoll_copy(operands + bytes, operation->compared, bytes);
}

static void send_piece(const struct rcoll_operation *operation, const struct rma_piece *piece, size_t at)
{
    size_t run_bytes = piece->run_count * sizeof *piece->runs;
    size_t bytes = run_bytes + rma_operand_bytes(piece->effect, piece->bytes);
    struct rma_fragment *fragment = rcoll_fragment_new(operation, run_bytes + piece->bytes);
    char *message = fragment ? rcoll_fragment_message(fragment, bytes) : NULL;
    if (!message)
        return;
    memcpy(message, piece->runs, run_bytes);
    pack_operands(operation, at, piece->bytes, message + run_bytes);
    if (piece->effect.fetches)
        rcoll_fragment_expect(fragment, &operation->result, at, piece->bytes);
    rcoll_fragment_send(fragment, rma_header(operation->target->window, RCOLL_KIND_WINDOW, RMA_ACCESS,
                                             rma_access_bits(piece)));
}

/* ---- Cross-memory copies ---- */

/* Whether the target will soon serve a message. One that takes part in the epoch is about to make a call. */
static bool is_attentive(struct rcoll_target *target)
{
    return !rma_is_passive(target->window) || rcoll_attention_claim(target);
}

/* An access that a dynamic window does not seem to cover is left for its target to judge. */
static bool can_copy_across(struct rcoll_target *target, uintptr_t offset, size_t bytes)
{
    if (target->pid == 0)
        target->pid = rcoll_segment_pid(rcoll_segment.local_rank_of[target->peer]);
    if (rcoll_is_dead(target->peer)) /* its pid may be another process's by now */
        target->pid = -1;
    if (target->pid <= 0)
        target->route = RCOLL_BY_MESSAGE;
    return target->pid > 0 && (target->window->kind != RCOLL_WINDOW_DYNAMIC ||
                               (rcoll_copy_attachments(target) && rcoll_is_attached(target, offset, bytes)));
}

/* Returns false if the kernel refuses, or the part is closed. Messages then take over for good. */
static bool copy_across(struct rcoll_target *target, bool writes, uintptr_t offset,
                        const struct rcoll_buffer *buffer, size_t at, size_t bytes)
{
    uint64_t address = target->address + offset - at;
    /* The owner of a failed window gets its memory back without waiting for any call of this rank's. */
    if (rcoll_job.survives)
        rma_set_bit(target, RCOLL_COPIERS, target->window->comm->rank);
    bool copied = !rcoll_job.survives || !atomic_load(&target->control->closed);
    if (copied)
        copied = writes ? rcoll_cross_memory_write(target->pid, address, buffer, at, at + bytes)
                        : rcoll_cross_memory_read(target->pid, address, buffer, at, at + bytes);
    if (rcoll_job.survives)
        rma_clear_bit(target, RCOLL_COPIERS, target->window->comm->rank);
    if (!copied)
        target->route = RCOLL_BY_MESSAGE;
    return copied;
}

/* ---- Puts and gets ---- */

/* A long put goes as eager fragments and not as one rendezvous, so that puts land in order. */
static void put_as_messages(const struct rcoll_operation *operation, uintptr_t offset, size_t at,
                            size_t bytes)
{
    struct rcoll_target *target = operation->target;
    size_t eager_limit = rcoll_peer_eager_limit(target->peer);
    size_t sent = 0;
    do {
        size_t part = rcoll_min(bytes - sent, eager_limit);
        /* Data that the target waits for (see attention.c) counts as load, which bounds that wait. */
        struct rma_fragment *fragment = rcoll_fragment_new(operation, target->promised ? part : 0);
        if (!fragment)
            return;
        rcoll_fragment_refer(fragment, &operation->origin, at + sent, part);
        int signal = sent + part == bytes ? operation->signal : RCOLL_NO_SIGNAL;
        rcoll_fragment_send(fragment, rma_header(target->window, RCOLL_KIND_PUT, signal, offset + sent));
        sent += part;
    } while (sent < bytes);
}

static void get_as_messages(const struct rcoll_operation *operation, uintptr_t offset, size_t at,
                            size_t bytes)
{
    for (size_t asked = 0; asked < bytes && !has_failed(operation); asked += RMA_PIECE_BYTES) {
        struct rcoll_strided_run run = {offset + asked, 0, 1, rcoll_min(bytes - asked, RMA_PIECE_BYTES)};
        send_piece(operation, &(struct rma_piece){operation->effect, &run, 1, run.bytes, NULL}, at + asked);
    }
}

static void move_by_rdma(const struct rcoll_operation *operation, uintptr_t offset, size_t at, size_t bytes)
{
    struct rcoll_target *target = operation->target;
    bool puts = operation->effect.action == RCOLL_PUT;
    bool notifies = operation->signal != RCOLL_NO_SIGNAL && target->key.first_notification;
    struct rma_fragment *fragment = bytes > 0 || notifies ? rcoll_fragment_new(operation, 0) : NULL;
    if (fragment) {
        rcoll_fragment_refer(fragment, puts ? &operation->origin : &operation->result, at, bytes);
        if (!operation->blocking || bytes > MOST_BYTES_COPIED)
            rcoll_buffer_find_region(&fragment->rma.outgoing.buffer);
        if (notifies)
            fragment->rma.notification =
                (uint16_t)(target->key.first_notification + (uint32_t)operation->signal);
        target->notified |= notifies;
        rcoll_fragment_post(fragment, puts ? RCOLL_RMA_WRITE : RCOLL_RMA_READ, offset);
    }
    if (operation->signal != RCOLL_NO_SIGNAL && !notifies)
        put_as_messages(operation, 0, 0, 0);
}

/* Returns how much of a block has gone, from its start, to a neighbour whose memory is its own. */
static size_t move_to_neighbour(const struct rcoll_operation *operation, uintptr_t offset, size_t at,
                                size_t bytes)
{
    struct rcoll_target *target = operation->target;
    bool puts = operation->effect.action == RCOLL_PUT;
    bool suits_ring = rma_is_passive(target->window) || bytes <= MOST_BYTES_BY_RING;
    size_t sent = 0;
    while (suits_ring && sent < bytes && !has_failed(operation) && is_attentive(target)) {
        size_t part = rcoll_min(bytes - sent, RMA_PIECE_BYTES);
        (puts ? put_as_messages : get_as_messages)(operation, offset + sent, at + sent, part);
        sent += part;
    }
    if (sent < bytes && can_copy_across(target, offset + sent, bytes - sent) &&
        copy_across(target, puts, offset + sent, puts ? &operation->origin : &operation->result, at + sent,
                    bytes - sent))
        return bytes;
    return sent;
}

/* Moves the packed bytes from `at`, which are contiguous at the target. */
static void move_block(const struct rcoll_operation *operation, uintptr_t offset, size_t at, size_t bytes)
{
    enum rcoll_route route = operation->target->route;
    size_t moved = route == RCOLL_CROSS_MEMORY ? move_to_neighbour(operation, offset, at, bytes) : 0;
    if (moved > 0 && moved == bytes)
        return;
    if (route == RCOLL_BY_RDMA)
        move_by_rdma(operation, offset, at, bytes);
    else if (operation->effect.action == RCOLL_PUT)
        put_as_messages(operation, offset + moved, at + moved, bytes - moved);
    else
        get_as_messages(operation, offset + moved, at + moved, bytes - moved);
}

static bool goes_by_block(const struct rcoll_operation *operation, const struct rma_piece *piece)
{
    size_t blocks = 0;
    for (size_t i = 0; i < piece->run_count; i++)
        blocks += piece->runs[i].count;
    return operation->target->route != RCOLL_BY_MESSAGE &&
           (blocks <= FEW_BLOCKS || piece->bytes / blocks >= LONG_BLOCK);
}

static void move_with_gaps(const struct rcoll_operation *operation)
{
    struct rcoll_strided_run runs[RMA_PIECE_RUNS];
    for (size_t at = 0; at < operation->remote.bytes && !has_failed(operation);) {
        struct rma_piece piece = next_piece(operation, at, SIZE_MAX, runs);
        if (goes_by_block(operation, &piece)) {
            for (const struct rcoll_strided_run *run = runs; run < runs + piece.run_count; run++)
                for (size_t i = 0; i < run->count; i++, at += run->bytes)
                    move_block(operation, run->offset + i * run->stride, at, run->bytes);
            continue;
        }
        if (piece.bytes > RMA_PIECE_BYTES)
            piece = next_piece(operation, at, RMA_PIECE_BYTES, runs);
        if (operation->target->route == RCOLL_CROSS_MEMORY)
            is_attentive(operation->target); /* if so, the flush need not ask */
        send_piece(operation, &piece, at);
        at += piece.bytes;
    }
}

static void copy(const struct rcoll_buffer *to, const struct rcoll_buffer *from)
{
    size_t bytes = to->bytes;
    if (!to->layout && !from->layout) {
        if (bytes > 0)
            memmove(to->base, from->base, bytes);
    } else if (!to->layout) {
        rcoll_buffer_read(from, 0, to->base, bytes);
    } else if (!from->layout) {
        rcoll_buffer_write(to, 0, from->base, bytes);
    } else {
        enum { IN_CACHE = 8 << 10 };
        for (size_t at = 0; at < bytes; at += IN_CACHE) {
            rcoll_buffer_read(from, at, scratch, rcoll_min(bytes - at, IN_CACHE));
            rcoll_buffer_write(to, at, scratch, rcoll_min(bytes - at, IN_CACHE));
        }
    }
}

static void move_mapped(const struct rcoll_operation *operation)
{
    const struct rcoll_target *target = operation->target;
    struct rcoll_buffer remote = {.base = (void *)(target->address + (uintptr_t)operation->remote.base),
                                  .bytes = operation->remote.bytes,
                                  .layout = operation->remote.layout};
    if (operation->effect.action == RCOLL_PUT)
        copy(&remote, &operation->origin);
    else
        copy(&operation->result, &remote);
    rma_raise_signal(target, operation->signal);
}

/* ---- Accumulates ---- */

static bool apply_across(const struct rcoll_operation *operation, const struct rma_piece *piece, size_t at)
{
    static char copied[RMA_PIECE_BYTES];
    struct rcoll_buffer data = {.base = copied, .bytes = piece->bytes};
    uintptr_t offset = piece->runs->offset;
    bool reads = piece->effect.fetches || piece->effect.action != RCOLL_REPLACE;
    if (reads && !copy_across(operation->target, false, offset, &data, 0, piece->bytes))
        return false;
    rcoll_piece_apply(piece, (uintptr_t)copied - offset, &operation->result, at);
    return piece->effect.action == RCOLL_FETCH ||
           copy_across(operation->target, true, offset, &data, 0, piece->bytes);
}

/* Returns false if the piece must go as a message. It must if an earlier one may still be on its way. */
static bool accumulate_here(const struct rcoll_operation *operation, struct rma_piece *piece, size_t at)
{
    struct rcoll_target *target = operation->target;
    bool mapped = target->route == RCOLL_MAPPED;
    if (!mapped && (target->route != RCOLL_CROSS_MEMORY || is_attentive(target) || !rma_is_one_block(piece) ||
                    !can_copy_across(target, piece->runs->offset, piece->bytes)))
        return false;
    /* Messages that were promised attention are about to be answered. */
    if (!mapped && !target->posted)
        rcoll_window_await_idle(target->window, target);
    if (rma_has_messages(target) || has_failed(operation))
        return false;
    if (!rma_try_accumulate_lock(target, target->window->comm->rank + 1) &&
        !rcoll_accumulate_lock_await(operation))
        return false;
    /* Programs often fetch into the variable that held the operand. */
    piece->operands = (const char *)((uintptr_t)operation->origin.base + at);
    if (operation->origin.layout || (piece->effect.fetches && piece->bytes <= RCOLL_FRAGMENT_UNIT)) {
        pack_operands(operation, at, piece->bytes, scratch);
        piece->operands = scratch;
    }
    bool applied = true;
    if (mapped)
        rcoll_piece_apply(piece, target->address, &operation->result, at);
    else
        applied = apply_across(operation, piece, at);
    rma_release_accumulate_lock(target);
    /* Copying across holds the lock a hundred times as long as loads and stores do, so the owner gets a turn
     * of the same length. Relaxed: it is only a hint. */
    if (!mapped && atomic_load_explicit(&target->control->waiting, memory_order_relaxed))
        rma_pause(RMA_MOST_PAUSES);
    return applied;
}

static void send_accumulate(const struct rcoll_operation *operation, const struct rma_piece *piece, size_t at)
{
    if (!rma_is_one_block(piece) || !rma_can_stream(piece->effect)) {
        send_piece(operation, piece, at);
        return;
    }
    struct rma_fragment *fragment = rcoll_fragment_new(operation, piece->bytes);
    if (!fragment)
        return;
    rcoll_fragment_refer(fragment, &operation->origin, at, piece->bytes);
    rcoll_fragment_send(fragment, rma_header(operation->target->window, RCOLL_KIND_ACCUMULATE,
                                             rma_effect_tag(piece->effect), piece->runs->offset));
}

static void accumulate(struct rcoll_operation *operation)
{
    if (operation->target->route == RCOLL_BY_RDMA && rcoll_card_try(operation))
        return;
    struct rcoll_strided_run runs[RMA_PIECE_RUNS];
    for (size_t at = 0; at < operation->remote.bytes && !has_failed(operation);) {
        struct rma_piece piece = next_piece(operation, at, RMA_PIECE_BYTES, runs);
        if (!accumulate_here(operation, &piece, at))
            send_accumulate(operation, &piece, at);
        at += piece.bytes;
    }
}

/* ---- Operations ---- */

static bool is_complete(void *subject)
{
    return ((struct rcoll_operation *)subject)->completion->fragments == 0;
}

RCOLL_OUT_OF_LINE int rcoll_operation_run(struct rcoll_operation *operation)
{
    struct rcoll_target *target = operation->target;
    rcoll_window *window = target->window;
    size_t bytes = operation->remote.bytes;
    enum rcoll_call_kind call = call_of(operation->effect);
    rcoll_record_call_on(rcoll_window_context(window), call, bytes, 0, target->peer);
    int rc = rcoll_comm_outcome(window->comm);
    if (rc == RCOLL_OK && !rcoll_epoch_is_open(target))
        rc = rcoll_epoch_open_gate(target);
    window->accessed = window->stored = true;
    if (rc < 0 || (bytes == 0 && operation->signal == RCOLL_NO_SIGNAL))
        return rc;
    struct rcoll_event *event = rcoll_event_begin(RCOLL_EVENT_CALL);
    rma_count_traffic(target, rma_operand_bytes(operation->effect, bytes) ? bytes : 0,
                      operation->effect.fetches ? bytes : 0);

    struct rcoll_completion completion = {0};
    if (operation->blocking)
        operation->completion = &completion;
    if (call == RCOLL_CALL_ACCUMULATE)
        accumulate(operation);
    else if (target->route == RCOLL_MAPPED)
        move_mapped(operation);
    else if (operation->remote.layout)
        move_with_gaps(operation);
    else
        move_block(operation, (uintptr_t)operation->remote.base, 0, bytes);
    if (completion.fragments > 0)
        rcoll_wait_until(is_complete, rcoll_operation_describe, operation);
    operation->completion = NULL;
    rcoll_event_end(event);
    return rcoll_comm_outcome(window->comm);
}

/* ---- Requests ---- */

struct access_request {
    rcoll_request request;
    struct rcoll_completion completion;
    struct rcoll_wait wait;
};
_Static_assert(sizeof(struct access_request) <= RCOLL_REQUEST_BYTES, "it must fit in a request");

static struct rcoll_wait describe_request(const rcoll_request *request)
{
    return ((const struct access_request *)request)->wait;
}

/* A rank that is finalizing still serves its windows, until it hangs up. */
static bool is_hopeless(const rcoll_request *request)
{
    return !rcoll_peer_is_connected(describe_request(request).peer);
}

RCOLL_OUT_OF_LINE int rcoll_operation_start(struct rcoll_operation *operation, rcoll_request **request)
{
    static const struct rcoll_request_ops ops = {.describe = describe_request, .is_hopeless = is_hopeless};
    const rcoll_window *window = operation->target->window;
    struct access_request *made = (struct access_request *)rcoll_request_new(&ops, window->comm);
    if (!made)
        return rcoll_out_of_memory();
    made->wait = rcoll_operation_describe(operation);
    /* The count starts at 1, so that the request cannot end before its last fragment is made. */
    made->completion = (struct rcoll_completion){1, &made->request};
    operation->completion = &made->completion;
    rcoll_request_begin(&made->request);
    int rc = rcoll_operation_run(operation);
    rcoll_completion_drop(&made->completion, window);
    if (rc < 0)
        rcoll_request_release(&made->request);
    else
        *request = &made->request;
    return rc;
}
