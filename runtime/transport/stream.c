#include "runtime/transport/stream.h"

#include "runtime/transport/awaiting.h"

#include "rcoll.h"

/* The uses of `state` in outgoings and sinks. */
enum { NEXT_KIND, POSITION, END, RTS_ID };

static struct rcoll_outgoing *first_outgoing(const struct rcoll_list *list)
{
    return RCOLL_OWNER(list->next, struct rcoll_outgoing, link);
}

static struct rcoll_sink *first_sink(const struct rcoll_list *list)
{
    return RCOLL_OWNER(list->next, struct rcoll_sink, link);
}

void rcoll_stream_init(struct rcoll_stream *stream, int peer)
{
    *stream = (struct rcoll_stream){.peer = peer};
    rcoll_list_init(&stream->sending);
    rcoll_list_init(&stream->answering);
    rcoll_list_init(&stream->awaiting_data);
}

static void queue(struct rcoll_stream *stream, struct rcoll_outgoing *outgoing, uint32_t kind, size_t bytes)
{
    outgoing->state[NEXT_KIND] = kind;
    outgoing->state[POSITION] = 0;
    outgoing->state[END] = bytes;
    rcoll_list_append(&stream->sending, &outgoing->link);
}

void rcoll_stream_send(struct rcoll_stream *stream, struct rcoll_outgoing *outgoing)
{
    queue(stream, outgoing, outgoing->rendezvous ? RCOLL_FRAME_RTS : RCOLL_FRAME_EAGER,
          outgoing->buffer.bytes);
}

void rcoll_stream_clear_to_send(struct rcoll_stream *stream, struct rcoll_rts rts, struct rcoll_sink *sink,
                                bool copied)
{
    sink->state[NEXT_KIND] = copied || sink->buffer.bytes == 0 ? RCOLL_FRAME_FIN : RCOLL_FRAME_CTS;
    sink->state[RTS_ID] = rts.id;
    rcoll_list_append(&stream->answering, &sink->link);
}

static uint64_t id_of(const struct rcoll_outgoing *outgoing)
{
    return (uintptr_t)outgoing | (outgoing->blocking ? RCOLL_RTS_BLOCKING : 0);
}

struct rcoll_source rcoll_stream_next(const struct rcoll_stream *stream, struct rcoll_frame *frame)
{
    /* A CTS or FIN goes between fragments, so that a long send does not hold up the other direction. */
    if (!rcoll_list_empty(&stream->answering)) {
        const struct rcoll_sink *sink = first_sink(&stream->answering);
        *frame = (struct rcoll_frame){.kind = (uint32_t)sink->state[NEXT_KIND],
                                      .rts.id = sink->state[RTS_ID],
                                      .length = sink->buffer.bytes};
        return (struct rcoll_source){0};
    }
    const struct rcoll_outgoing *outgoing = first_outgoing(&stream->sending);
    *frame = (struct rcoll_frame){
        .kind = (uint32_t)outgoing->state[NEXT_KIND],
        .envelope = outgoing->envelope,
        .rts = {.id = id_of(outgoing),
                .address = outgoing->buffer.layout ? 0 : (uintptr_t)outgoing->buffer.base},
        .length = outgoing->state[END] - outgoing->state[POSITION],
    };
    return (struct rcoll_source){&outgoing->buffer, outgoing->state[POSITION]};
}

void rcoll_stream_written(struct rcoll_stream *stream, const struct rcoll_frame *frame)
{
    if (frame->kind == RCOLL_FRAME_CTS || frame->kind == RCOLL_FRAME_FIN) {
        struct rcoll_sink *sink = first_sink(&stream->answering);
        rcoll_list_remove(&sink->link);
        if (frame->kind == RCOLL_FRAME_CTS)
            rcoll_list_append(&stream->awaiting_data, &sink->link);
        else
            sink->done(sink, RCOLL_OK);
        return;
    }
    struct rcoll_outgoing *outgoing = first_outgoing(&stream->sending);
    outgoing->state[NEXT_KIND] = RCOLL_FRAME_MORE;
    outgoing->state[POSITION] += frame->bytes;
    if (frame->kind == RCOLL_FRAME_RTS) {
        rcoll_list_remove(&outgoing->link);
        rcoll_awaiting_add(outgoing, stream->peer, id_of(outgoing));
    } else if (outgoing->state[POSITION] == outgoing->state[END]) {
        rcoll_list_remove(&outgoing->link);
        outgoing->done(outgoing, RCOLL_OK);
    }
}

/* The id comes from the peer, so it is looked up and never followed. */
static bool take_answer(struct rcoll_stream *stream, const struct rcoll_frame *frame)
{
    struct rcoll_outgoing *outgoing = rcoll_awaiting_find(stream->peer, frame->rts.id);
    if (!outgoing || frame->length > outgoing->buffer.bytes)
        return false;
    rcoll_awaiting_remove(outgoing);
    if (frame->kind == RCOLL_FRAME_CTS)
        queue(stream, outgoing, RCOLL_FRAME_DATA, frame->length);
    else
        outgoing->done(outgoing, RCOLL_OK);
    return true;
}

size_t rcoll_stream_awaited(const struct rcoll_stream *stream)
{
    if (stream->received != stream->expected || rcoll_list_empty(&stream->awaiting_data))
        return stream->expected - stream->received;
    return first_sink(&stream->awaiting_data)->buffer.bytes;
}

static bool begin_data(struct rcoll_stream *stream, const struct rcoll_frame *frame,
                       const struct rcoll_upcalls *upcalls)
{
    if (stream->received != stream->expected)
        return false;
    if (frame->kind == RCOLL_FRAME_EAGER) {
        stream->sink = upcalls->arrived(stream->peer, &frame->envelope, frame->length);
    } else {
        if (rcoll_list_empty(&stream->awaiting_data) ||
            first_sink(&stream->awaiting_data)->buffer.bytes != frame->length)
            return false;
        stream->sink = first_sink(&stream->awaiting_data);
        rcoll_list_remove(&stream->sink->link);
    }
    stream->received = 0;
    stream->expected = frame->length;
    return true;
}

bool rcoll_stream_accept(struct rcoll_stream *stream, const struct rcoll_frame *frame,
                         const struct rcoll_upcalls *upcalls)
{
    if (frame->bytes > (rcoll_frame_has_data(frame->kind) ? frame->length : 0) ||
        (frame->bytes < frame->length && frame->bytes % RCOLL_FRAGMENT_UNIT != 0))
        return false;
    switch (frame->kind) {
    case RCOLL_FRAME_EAGER:
    case RCOLL_FRAME_DATA: return begin_data(stream, frame, upcalls);
    case RCOLL_FRAME_MORE: return frame->length == stream->expected - stream->received;
    case RCOLL_FRAME_RTS:
        upcalls->rts_arrived(stream->peer, &frame->envelope, frame->length,
                             (struct rcoll_rts){.id = frame->rts.id, .address = frame->rts.address});
        return true;
    case RCOLL_FRAME_CTS:
    case RCOLL_FRAME_FIN: return take_answer(stream, frame);
    default: return false;
    }
}

void rcoll_stream_filled(struct rcoll_stream *stream, size_t bytes)
{
    struct rcoll_sink *sink = stream->sink;
    stream->received += bytes;
    if (sink && stream->received == stream->expected) {
        stream->sink = NULL;
        sink->done(sink, RCOLL_OK);
    }
}

static void fail_outgoings(struct rcoll_list *list)
{
    RCOLL_EACH (outgoing, list, struct rcoll_outgoing, link) {
        rcoll_list_remove(&outgoing->link);
        outgoing->done(outgoing, RCOLL_ERR_PEER);
    }
}

static void fail_sinks(struct rcoll_list *list)
{
    RCOLL_EACH (sink, list, struct rcoll_sink, link) {
        rcoll_list_remove(&sink->link);
        sink->done(sink, RCOLL_ERR_PEER);
    }
}

void rcoll_stream_fail(struct rcoll_stream *stream)
{
    if (stream->sink)
        rcoll_list_append(&stream->awaiting_data, &stream->sink->link);
    stream->sink = NULL;
    fail_sinks(&stream->awaiting_data);
    fail_sinks(&stream->answering);
    rcoll_awaiting_take_all(stream->peer, &stream->sending);
    fail_outgoings(&stream->sending);
}
