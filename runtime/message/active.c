#include "runtime/base/numbers.h"
#include "runtime/message/demand.h"

#include <stdlib.h>

struct control {
    union {
        struct rcoll_outgoing outgoing;
        struct rcoll_sink sink;
    };
    struct rcoll_envelope envelope;
    int peer;
    _Alignas(max_align_t) char data[];
};

static rcoll_listener *listeners[RCOLL_KINDS];
static rcoll_placer *put_placer;
static int pending;

void rcoll_control_listen(enum rcoll_kind kind, rcoll_listener *listener)
{
    listeners[kind] = listener;
}

void rcoll_control_place_puts(rcoll_placer *placer)
{
    put_placer = placer;
}

void rcoll_control_notified(int peer, uint16_t bell)
{
    if (listeners[RCOLL_KIND_NOTIFICATION])
        listeners[RCOLL_KIND_NOTIFICATION](
            peer, &(struct rcoll_envelope){.kind = RCOLL_KIND_NOTIFICATION, .tag = bell}, "", 0);
}

int rcoll_controls_pending(void)
{
    return pending;
}

static void sent(struct rcoll_outgoing *outgoing, int result)
{
    (void)result;
    pending--;
    free(RCOLL_OWNER(outgoing, struct control, outgoing));
}

void rcoll_control_send(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    bytes = rcoll_min(bytes, rcoll_min(RCOLL_CONTROL_BYTES, rcoll_peers[peer].eager_limit));
    struct control *control = rcoll_peer_meet(peer) ? malloc(sizeof *control + bytes) : NULL;
    if (!control)
        return;
    if (bytes)
        memcpy(control->data, data, bytes);
    control->outgoing =
        (struct rcoll_outgoing){.envelope = *envelope, .data = control->data, .bytes = bytes, .done = sent};
    pending++;
    rcoll_peers[peer].path->send(peer, &control->outgoing);
}

static void received(struct rcoll_sink *sink, int result)
{
    struct control *control = RCOLL_OWNER(sink, struct control, sink);
    if (result == RCOLL_OK)
        listeners[control->envelope.kind](control->peer, &control->envelope, control->data, sink->bytes);
    free(control);
}

struct rcoll_sink *rcoll_control_arrived(int peer, const struct rcoll_envelope *envelope, size_t bytes)
{
    if (envelope->kind == RCOLL_KIND_PUT && put_placer)
        return put_placer(peer, envelope, bytes);
    if (envelope->kind >= RCOLL_KINDS || !listeners[envelope->kind] || bytes > RCOLL_CONTROL_BYTES)
        return NULL;
    struct control *control = calloc(1, sizeof *control + bytes + 1);
    if (!control)
        return NULL;
    control->sink = (struct rcoll_sink){.buffer = control->data, .bytes = bytes, .done = received};
    control->envelope = *envelope;
    control->peer = peer;
    return &control->sink;
}
