/* Eager and rendezvous messages over any ordered pipe of frames. Shared memory and TCP differ only in how
 * they carry a frame and its fragment of data.
 *
 *     eager                 rendezvous              rendezvous, with nothing left to send
 *     EAGER, MORE... -->    RTS ------------->      RTS ------->
 *                           <------------- CTS      <------- FIN
 *                           DATA, MORE... --->
 *
 * The fragments of two messages are never interleaved, though a CTS or FIN may come between fragments. DATA
 * frames come in the order of their CTS frames, so they need no id. Every fragment but a message's last is a
 * multiple of RCOLL_FRAGMENT_UNIT. */
#pragma once

#include "runtime/transport/transport.h"

enum rcoll_frame_kind {
    RCOLL_FRAME_EAGER, /* an envelope, and the start of `length` bytes */
    RCOLL_FRAME_RTS,   /* an envelope, for `length` bytes that stay with the sender */
    RCOLL_FRAME_CTS,   /* asks for `length` bytes of an RTS */
    RCOLL_FRAME_FIN,   /* the receiver needs nothing more of an RTS */
    RCOLL_FRAME_DATA,  /* the start of the answer to the oldest CTS */
    RCOLL_FRAME_MORE,  /* continues the latest EAGER or DATA; `length` is what remains */
};

/* The id of an RTS is the address of its outgoing, with this bit set if the sender is blocking. */
enum { RCOLL_RTS_BLOCKING = 1 };
static_assert(__alignof__(struct rcoll_outgoing) > RCOLL_RTS_BLOCKING, "the bit must be free in an address");

/* The part of struct rcoll_rts that a stream needs. */
struct rcoll_stream_rts {
    uint64_t id, address;
};

struct rcoll_frame {
    struct rcoll_envelope envelope;
    struct rcoll_stream_rts rts;
    uint64_t length;
    uint32_t kind;
    uint32_t bytes; /* of the fragment that comes with this frame */
};

/* Where the data of a frame that is being written comes from. */
struct rcoll_source {
    const struct rcoll_buffer *buffer; /* NULL for CTS and FIN */
    size_t offset;
};

/* Both directions between this rank and one peer. */
struct rcoll_stream {
    int peer;
    struct rcoll_list sending;       /* outgoings with frames to write */
    struct rcoll_list answering;     /* sinks whose CTS or FIN is not written yet */
    struct rcoll_list awaiting_data; /* sinks that wait for their DATA */
    struct rcoll_sink *sink;         /* of the data that is arriving; NULL drops it */
    size_t received, expected;
};

static_assert(RCOLL_FRAME_DATA == RCOLL_FRAME_FIN + 1, "rcoll_frame_has_data counts on this order");

static inline bool rcoll_frame_has_data(uint32_t kind)
{
    return kind == RCOLL_FRAME_EAGER || kind >= RCOLL_FRAME_DATA;
}

static inline bool rcoll_stream_idle(const struct rcoll_stream *stream)
{
    return rcoll_list_empty(&stream->sending) && rcoll_list_empty(&stream->answering);
}

/* Whether a further message is queued behind the one that is being written. */
static inline bool rcoll_stream_has_more_sends(const struct rcoll_stream *stream)
{
    return stream->sending.next != stream->sending.previous;
}

void rcoll_stream_init(struct rcoll_stream *stream, int peer);
void rcoll_stream_send(struct rcoll_stream *stream, struct rcoll_outgoing *outgoing);
/* `copied` says that the sink has been filled by other means. */
void rcoll_stream_clear_to_send(struct rcoll_stream *stream, struct rcoll_rts rts, struct rcoll_sink *sink,
                                bool copied);
/* Ends everything that the stream holds with RCOLL_ERR_PEER. */
void rcoll_stream_fail(struct rcoll_stream *stream);

/* Describes the next frame of a stream that is not idle, and says where its data is. The transport sets
 * frame->bytes, writes the frame, and then calls rcoll_stream_written. */
struct rcoll_source rcoll_stream_next(const struct rcoll_stream *stream, struct rcoll_frame *frame);
void rcoll_stream_written(struct rcoll_stream *stream, const struct rcoll_frame *frame);

/* Returns false for a frame that makes no sense here. If the frame has data, the transport then puts
 * it in stream->sink at stream->received, and reports each part, even if empty, with rcoll_stream_filled. */
bool rcoll_stream_accept(struct rcoll_stream *stream, const struct rcoll_frame *frame,
                         const struct rcoll_upcalls *upcalls);
void rcoll_stream_filled(struct rcoll_stream *stream, size_t bytes);
/* The `length` that the next DATA or MORE frame must have. */
size_t rcoll_stream_awaited(const struct rcoll_stream *stream);
