/* What a rank has under way to the targets of a window, and the flushes that wait for it. A flush of all
 * targets visits only those that have been accessed since the last one. */
#include "runtime/base/numbers.h"
#include "runtime/datatype/layout.h"
#include "runtime/request/request.h"
#include "runtime/rma/private.h"

#include <inttypes.h>
#include <stdlib.h>

/* A fragment's load is 1, and 1 more for each LOAD_BYTES that are held for it. An access that would take a
 * window past MOST_LOAD waits. */
enum { MOST_LOAD = 1024, LOAD_BYTES = 4 << 10 };

/* A message that has been delivered may still lie in its target's backlog, with a header. So it adds to the
 * load of the next request for a reply, and one is made after this many bytes at the latest. */
enum { MOST_UNANSWERED_BYTES = MOST_LOAD / 4 * LOAD_BYTES, HELD_HEADER_BYTES = 128 };

/* Fragments for reuse, which all windows share. At most MOST_LOAD are kept. */
static struct {
    struct rcoll_list fragments;
    int count;
} spares;

void rcoll_fragments_open(void)
{
    rcoll_list_init(&spares.fragments);
    spares.count = 0;
}

void rcoll_fragments_close(void)
{
    RCOLL_EACH (fragment, &spares.fragments, struct rma_fragment, awaiting_reply)
        free(fragment);
    rcoll_fragments_open();
}

/* ---- The end of a fragment ---- */

void rcoll_completion_drop(struct rcoll_completion *completion, const rcoll_window *window)
{
    if (--completion->fragments == 0 && completion->request)
        rcoll_request_end(completion->request, window->comm->context.revoked);
}

static void release(struct rma_fragment *fragment, int result)
{
    struct rcoll_target *target = fragment->target;
    rcoll_window *window = target->window;
    if (result < 0)
        rcoll_context_peer_gone(rcoll_window_context(window), target->peer);
    if (--fragment->holds > 0)
        return;
    rcoll_count_long_operations(-1);
    rcoll_list_remove(&fragment->of_target);
    rcoll_list_remove(&fragment->of_window);
    window->load -= fragment->load;
    if (fragment->completion)
        rcoll_completion_drop(fragment->completion, window);
    if (fragment->rma.outgoing.buffer.layout)
        rcoll_layout_release(fragment->rma.outgoing.buffer.layout);
    if (fragment->reply.buffer.layout)
        rcoll_layout_release(fragment->reply.buffer.layout);
    free(fragment->message);
    if (spares.count < MOST_LOAD) {
        rcoll_list_prepend(&spares.fragments, &fragment->awaiting_reply);
        spares.count++;
    } else {
        free(fragment);
    }
}

static void delivered(struct rcoll_outgoing *outgoing, int result)
{
    release(RCOLL_OWNER(outgoing, struct rma_fragment, rma.outgoing), result);
}

static void atomic_done(struct rcoll_outgoing *outgoing, int result)
{
    rcoll_card_atomic_done(RCOLL_OWNER(outgoing, struct rma_fragment, rma.outgoing)->target);
    delivered(outgoing, result);
}

static void replied(struct rcoll_sink *sink, int result)
{
    release(RCOLL_OWNER(sink, struct rma_fragment, reply), result);
}

struct rcoll_sink *rcoll_fragment_on_reply(struct rcoll_target *target, size_t bytes)
{
    struct rma_fragment *fragment = RCOLL_FIRST(&target->awaiting_reply, struct rma_fragment, awaiting_reply);
    if (!fragment)
        return NULL;
    rcoll_list_remove(&fragment->awaiting_reply);
    /* The reply to an access that was refused is empty. */
    fragment->reply.buffer.bytes = rcoll_min(fragment->reply.buffer.bytes, bytes);
    return &fragment->reply;
}

static void abandon(struct rcoll_target *target)
{
    RCOLL_EACH (fragment, &target->awaiting_reply, struct rma_fragment, awaiting_reply) {
        rcoll_list_remove(&fragment->awaiting_reply);
        release(fragment, RCOLL_OK);
    }
}

void rcoll_fragments_abandon(rcoll_window *window)
{
    RCOLL_EACH (target, &window->used, struct rcoll_target, used)
        abandon(target);
}

/* ---- Making one ---- */

/* The oldest fragment under way to a target, or to any if that is NULL. Returns NULL if there is none. */
static const struct rma_fragment *oldest(rcoll_window *window, struct rcoll_target *target)
{
    return target ? RCOLL_FIRST(&target->fragments, struct rma_fragment, of_target)
                  : RCOLL_FIRST(&window->fragments, struct rma_fragment, of_window);
}

static struct rcoll_wait describe_lack_of_room(void *subject)
{
    const struct rma_fragment *fragment = oldest(((struct rcoll_operation *)subject)->target->window, NULL);
    struct rcoll_wait wait = rcoll_operation_describe(subject);
    if (fragment)
        wait.peer = fragment->target->peer;
    return wait;
}

static bool has_room(void *subject)
{
    const rcoll_window *window = ((struct rcoll_operation *)subject)->target->window;
    return window->load < MOST_LOAD || rcoll_window_context(window)->revoked;
}

static struct rma_fragment *make_fragment(struct rcoll_target *target, size_t load)
{
    struct rcoll_context *context = rcoll_window_context(target->window);
    if (!rcoll_peer_connect(target->peer))
        rcoll_context_peer_gone(context, target->peer);
    if (context->revoked)
        return NULL;
    struct rma_fragment *fragment = RCOLL_FIRST(&spares.fragments, struct rma_fragment, awaiting_reply);
    if (fragment) {
        rcoll_list_remove(&fragment->awaiting_reply);
        spares.count--;
    } else if (!(fragment = malloc(sizeof *fragment))) {
        rcoll_context_revoke(context, rcoll_out_of_memory());
        return NULL;
    }
    fragment->rma.outgoing.buffer = (struct rcoll_buffer){0};
    fragment->rma.outgoing.blocking = false;
    fragment->rma.outgoing.done = delivered;
    fragment->rma.notification = 0;
    fragment->reply.buffer.layout = NULL;
    fragment->target = target;
    fragment->completion = NULL;
    fragment->holds = 1;
    fragment->load = load;
    fragment->message = NULL;
    target->window->load += load;
    fragment->number = target->window->fragments_made++;
    rcoll_list_append(&target->fragments, &fragment->of_target);
    rcoll_list_append(&target->window->fragments, &fragment->of_window);
    rcoll_count_long_operations(1);
    return fragment;
}

struct rma_fragment *rcoll_fragment_new(const struct rcoll_operation *operation, size_t held_bytes)
{
    if (!has_room((void *)operation))
        rcoll_wait_until(has_room, describe_lack_of_room, (void *)operation);
    struct rma_fragment *fragment = make_fragment(operation->target, 1 + held_bytes / LOAD_BYTES);
    if (fragment && operation->completion) {
        fragment->completion = operation->completion;
        fragment->completion->fragments++;
    }
    return fragment;
}

char *rcoll_fragment_message(struct rma_fragment *fragment, size_t bytes)
{
    char *message = fragment->short_message;
    if (bytes > sizeof fragment->short_message)
        message = fragment->message = malloc(bytes);
    fragment->rma.outgoing.buffer = (struct rcoll_buffer){.base = message, .bytes = bytes};
    if (!message) {
        rcoll_context_revoke(rcoll_window_context(fragment->target->window), rcoll_out_of_memory());
        release(fragment, RCOLL_OK);
    }
    return message;
}

/* The program may free a layout as soon as its call has returned. */
static struct rcoll_buffer hold_range(const struct rcoll_buffer *buffer, size_t at, size_t bytes)
{
    if (!buffer->layout)
        return (struct rcoll_buffer){.base = (void *)((uintptr_t)buffer->base + at), .bytes = bytes};
    rcoll_layout_retain(buffer->layout);
    return (struct rcoll_buffer){
        .base = buffer->base, .bytes = bytes, .layout = buffer->layout, .skipped = at};
}

void rcoll_fragment_refer(struct rma_fragment *fragment, const struct rcoll_buffer *buffer, size_t at,
                          size_t bytes)
{
    fragment->rma.outgoing.buffer = hold_range(buffer, at, bytes);
}

void rcoll_fragment_expect(struct rma_fragment *fragment, const struct rcoll_buffer *result, size_t at,
                           size_t bytes)
{
    fragment->reply.buffer = result ? hold_range(result, at, bytes) : (struct rcoll_buffer){0};
    fragment->reply.blocking = false;
    fragment->reply.consume = NULL;
    fragment->reply.done = replied;
    fragment->holds++;
    rcoll_list_append(&fragment->target->awaiting_reply, &fragment->awaiting_reply);
}

static void note_unflushed(struct rcoll_target *target)
{
    if ((target->written || target->posted) && rcoll_list_empty(&target->unflushed))
        rcoll_list_append(&target->window->unflushed, &target->unflushed);
}

static void send_message(struct rma_fragment *fragment, struct rcoll_envelope header)
{
    struct rcoll_target *target = fragment->target;
    /* The target may be computing by the time of a flush, so it must answer while it still polls. */
    if (target->promised && fragment->holds == 1)
        rcoll_fragment_expect(fragment, NULL, 0, 0);
    header.ordinal =
        (rma_is_passive(target->window) ? RMA_PASSIVE : 0) | (target->promised ? RMA_PROMISED : 0);
    target->promised = false;
    /* A reply does all that a flush would. */
    target->posted = fragment->holds == 1;
    note_unflushed(target);
    if (!target->posted) {
        fragment->load += target->unanswered_bytes / LOAD_BYTES;
        target->window->load += target->unanswered_bytes / LOAD_BYTES;
        target->unanswered_bytes = 0;
    } else if (header.kind != RCOLL_KIND_PUT) {
        target->unanswered_bytes += HELD_HEADER_BYTES + fragment->rma.outgoing.buffer.bytes;
    }
    fragment->rma.outgoing.envelope = header;
    rcoll_active_start(target->peer, &fragment->rma.outgoing);
}

static void ask_for_reply(struct rcoll_target *target)
{
    struct rma_fragment *fragment = make_fragment(target, 0);
    if (!fragment)
        return;
    rcoll_fragment_expect(fragment, NULL, 0, 0);
    send_message(fragment, rma_header(target->window, RCOLL_KIND_WINDOW, RMA_FLUSH, 0));
}

void rcoll_fragment_send(struct rma_fragment *fragment, struct rcoll_envelope header)
{
    struct rcoll_target *target = fragment->target;
    send_message(fragment, header);
    if (target->unanswered_bytes >= MOST_UNANSWERED_BYTES)
        ask_for_reply(target);
}

void rcoll_fragment_post(struct rma_fragment *fragment, enum rcoll_rma_kind kind, uint64_t offset)
{
    struct rcoll_target *target = fragment->target;
    if (kind != RCOLL_RMA_READ)
        target->written = kind != RCOLL_RMA_FLUSH;
    note_unflushed(target);
    if (kind == RCOLL_RMA_FETCH_ADD || kind == RCOLL_RMA_COMPARE_SWAP)
        fragment->rma.outgoing.done = atomic_done;
    fragment->rma.kind = kind;
    fragment->rma.address = target->address + offset;
    fragment->rma.key = &target->key.key;
    rcoll_peer_transport(target->peer)->rma(target->peer, &fragment->rma);
}

RCOLL_OUT_OF_LINE void rcoll_rma_tell(struct rcoll_target *target, enum rma_verb verb, uint64_t value)
{
    struct rcoll_envelope header = rma_header(target->window, RCOLL_KIND_WINDOW, verb, value);
    target->notified = true;
    rcoll_active_send(target->peer, &header, NULL, 0);
}

/* ---- Flushes ---- */

/* Writes are flushed by the target's device, and messages by a request and its reply. */
static void begin_flush(struct rcoll_target *target)
{
    struct rma_fragment *fragment = target->written ? make_fragment(target, 0) : NULL;
    if (fragment)
        rcoll_fragment_post(fragment, RCOLL_RMA_FLUSH, 0);
    if (target->posted)
        ask_for_reply(target);
    rcoll_list_remove(&target->unflushed);
}

/* A flush does not wait for what other threads start after it, as they might never pause. */
struct flush {
    struct rcoll_target *target;
    uint64_t fragments_made;
};

static bool is_earlier(const struct rma_fragment *fragment, uint64_t fragments_made)
{
    return fragment && fragment->number < fragments_made;
}

/* Even after a failure, the program's data is its own again only when the transport has let go of it. */
static bool is_idle(void *subject)
{
    const struct flush *flush = subject;
    struct rcoll_target *target = flush->target;
    if (!rcoll_list_empty(&target->awaiting_reply) && !rcoll_peer_is_connected(target->peer))
        rcoll_context_peer_gone(rcoll_window_context(target->window), target->peer);
    return !is_earlier(oldest(target->window, target), flush->fragments_made);
}

static struct rcoll_wait describe_flush(void *subject)
{
    const struct rcoll_target *target = ((struct flush *)subject)->target;
    return rcoll_wait_on(rcoll_window_context(target->window), RCOLL_CALL_FLUSH, 0, 0, target->peer);
}

void rcoll_window_await_idle(rcoll_window *window, struct rcoll_target *target)
{
    uint64_t made = window->fragments_made;
    for (const struct rma_fragment *next; is_earlier(next = oldest(window, target), made);)
        rcoll_wait_until(is_idle, describe_flush, &(struct flush){next->target, made});
}

static int outcome(rcoll_window *window)
{
    const struct rcoll_target *refuser = window->refuser;
    if (!refuser || window->comm->context.revoked)
        return rcoll_comm_outcome(window->comm);
    window->refuser = NULL;
    return rcoll_fail(RCOLL_ERR_ARGUMENT,
                      "an earlier access to %" PRIu64 " bytes at address %#" PRIx64
                      " lay outside the memory that rank %d has attached to %s",
                      window->refusal.bytes, window->refusal.address, refuser->rank,
                      rcoll_window_text(window).text);
}

RCOLL_OUT_OF_LINE int rcoll_window_flush_slowly(rcoll_window *window, struct rcoll_target *target,
                                                bool locally)
{
    if (!locally && target && !rcoll_list_empty(&target->unflushed))
        begin_flush(target);
    while (!locally && !target && !rcoll_list_empty(&window->unflushed))
        begin_flush(RCOLL_OWNER(window->unflushed.next, struct rcoll_target, unflushed));
    rcoll_window_await_idle(window, target);
    return outcome(window);
}

/* Only the reply to a flush by message proves that a notification has been handled. One that came later could
 * be taken for another window's, or touch memory that has been given to another. */
int rcoll_window_settle(rcoll_window *window)
{
    RCOLL_EACH (target, &window->used, struct rcoll_target, used)
        if (target->notified) {
            target->posted = true;
            note_unflushed(target);
        }
    return rcoll_window_flush(window, NULL, false);
}
