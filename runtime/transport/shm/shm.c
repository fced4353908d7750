/* Messages within a host, as the frames of stream.h.
 *
 * Each ordered pair of ranks has a ring of cells, and a cell is one frame with room for short data:
 *
 *     sender:   fills the next cell, stores its `stamp`, and sets its own bit in the receiver's bitmap
 *     receiver: polls the rings whose bits are set, reads a cell once it is stamped, and advances `consumed`
 *
 * Longer data goes through chunks of the sender's pool, which the cells name. The data of a rendezvous is
 * read straight from the sender's memory, if both buffers are contiguous, the kernel allows it and that is
 * faster.
 *
 * The sender is never more than CELLS ahead of `consumed`. The bitmap is only a hint that keeps an idle poll
 * from reading every ring; a slow sweep over the rings finds any cell that it misses. */
#include "runtime/base/copy.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/transport/shm/board.h"
#include "runtime/transport/shm/chunks.h"
#include "runtime/transport/shm/cross_memory.h"
#include "runtime/transport/shm/departures.h"
#include "runtime/transport/shm/heap.h"
#include "runtime/transport/slices.h"
#include "runtime/transport/stream.h"

#include <stdlib.h>

enum {
    CELLS = 32,
    CELL_BYTES = 384,
    CELL_DATA = 320,

    CHUNKS_PER_RING = 16,
    EAGER_LIMIT = CHUNKS_PER_RING * RCOLL_CHUNK_BYTES, /* all that can be written with the receiver away */
    WATCHED_RINGS = 4,
};

struct cell {
    _Alignas(RCOLL_LINE) _Atomic uint8_t stamp; /* the low bits of its number in the ring, from 1 */
    uint8_t kind;
    uint16_t chunk;  /* unless the data is here; once consumed, the chunk that the sender gets back */
    uint32_t length; /* for EAGER; the receiver knows it for other data */
    struct rcoll_envelope envelope;
    union {
        char data[CELL_DATA];
        struct {
            struct rcoll_stream_rts rts;
            uint64_t length;
        } control;
    };
};
_Static_assert(CELLS < 256 && 256 % CELLS == 0, "a stamp must tell one lap of the ring from the next");
_Static_assert(CELL_DATA % RCOLL_FRAGMENT_UNIT == 0 && RCOLL_CHUNK_BYTES % RCOLL_FRAGMENT_UNIT == 0,
               "a fragment must not split an element");
_Static_assert(sizeof(struct cell) == CELL_BYTES, "cells should fill whole pairs of lines");

struct ring {
    _Alignas(RCOLL_APART) _Atomic uint32_t consumed;
    atomic_bool severed; /* by the sender, whose memory must then not be read */
    _Alignas(RCOLL_APART) struct cell cells[CELLS];
};

struct neighbour {
    struct ring *out, *in;
    uint32_t written, reclaimed; /* cells of `out` */
    uint32_t read;               /* cells of `in` */
    int local_rank;
    int chunks_held;
    uint16_t chunk_in[CELLS];
    pid_t pid; /* for copying from its memory; 0 if that is not possible */
    bool lost;
    bool flushing;
    struct rcoll_list backlog;
    struct rcoll_stream stream;
    struct rcoll_list copying; /* sinks that are being filled from its memory, a slice at a time */
    struct rcoll_sliced_work copy;
};

/* The uses of a sink's `state` while it is in `copying`. */
enum { RTS_ID, RTS_ADDRESS, COPIED };

static struct {
    const struct rcoll_upcalls *upcalls;
    struct neighbour *neighbours; /* by local rank */
    struct rcoll_list backlogged; /* neighbours with frames that wait for room */
    size_t bitmaps_offset, bitmap_bytes;
    size_t copied_since_poll;
    int swept; /* the local rank whose ring was swept last */
    bool cleared_a_bit; /* of its own bitmap; until then, no ring needs sweeping */
} shm;

/* A rank's bitmap of incoming rings. Each sender sets its bit, which stays set while the ring is in use. */
static _Atomic uint64_t *active_rings(int local_rank)
{
    return (_Atomic uint64_t *)(rcoll_segment.base + shm.bitmaps_offset +
                                (size_t)local_rank * shm.bitmap_bytes);
}

static struct neighbour *neighbour_of(int peer)
{
    return &shm.neighbours[rcoll_segment.local_rank_of[peer]];
}

/* ---- Sending ---- */

static void reclaim(struct neighbour *to)
{
    /* Acquire: the receiver has finished reading those cells and their chunks. */
    uint32_t consumed = atomic_load_explicit(&to->out->consumed, memory_order_acquire);
    for (; to->reclaimed != consumed; to->reclaimed++) {
        uint16_t chunk = to->chunk_in[to->reclaimed % CELLS];
        if (chunk) {
            uint16_t returned = to->out->cells[to->reclaimed % CELLS].chunk;
            rcoll_chunk_return(returned, returned != chunk);
            to->chunks_held--;
        }
    }
}

static bool has_room(struct neighbour *to, bool for_chunk)
{
    if (to->written - to->reclaimed == CELLS || (for_chunk && to->chunks_held == CHUNKS_PER_RING))
        reclaim(to);
    return to->written - to->reclaimed < CELLS && (!for_chunk || to->chunks_held < CHUNKS_PER_RING);
}

/* Takes chunks back from their readers, as far as is needed. */
static bool has_chunks(unsigned count)
{
    for (int local_rank = 0; rcoll_chunks_free() < count && local_rank < rcoll_segment.local_size;
         local_rank++)
        if (shm.neighbours[local_rank].chunks_held)
            reclaim(&shm.neighbours[local_rank]);
    return rcoll_chunks_free() >= count;
}

/* Slow receivers may hold them all. Data then goes through the cells, and still moves. */
static uint16_t take_chunk(struct neighbour *to)
{
    uint16_t chunk = has_chunks(1) ? rcoll_chunk_take() : RCOLL_NO_CHUNK;
    to->chunks_held += chunk != RCOLL_NO_CHUNK;
    return chunk;
}

static void post(struct neighbour *to, struct cell *cell, uint16_t chunk)
{
    cell->chunk = chunk;
    to->chunk_in[to->written % CELLS] = chunk;
    /* Release: the frame and its data come before the stamp. */
    atomic_store_explicit(&cell->stamp, (uint8_t)++to->written, memory_order_release);

    _Atomic uint64_t *bitmap = &active_rings(to->local_rank)[rcoll_segment.local_rank / RCOLL_WORD_BITS];
    uint64_t bit = rcoll_rank_bit(rcoll_segment.local_rank);
    /* Relaxed: the bit is only a hint, and the receiver's sweep finds a ring that it missed. */
    if (!(atomic_load_explicit(bitmap, memory_order_relaxed) & bit))
        atomic_fetch_or_explicit(bitmap, bit, memory_order_release); /* release: the bit follows the stamp */
    rcoll_segment_wake(rcoll_segment.sleepers, to->local_rank);
}

static bool write_frame(struct neighbour *to)
{
    struct rcoll_frame frame;
    struct rcoll_source source = rcoll_stream_next(&to->stream, &frame);
    bool has_data = rcoll_frame_has_data(frame.kind);
    bool wants_chunk = has_data && frame.length > CELL_DATA;
    if (!has_room(to, wants_chunk))
        return false;

    struct cell *cell = &to->out->cells[to->written % CELLS];
    uint16_t chunk = wants_chunk ? take_chunk(to) : 0;
    if (has_data) {
        frame.bytes = (uint32_t)rcoll_min(frame.length, chunk ? RCOLL_CHUNK_BYTES : CELL_DATA);
        rcoll_buffer_read(source.buffer, source.offset, chunk ? rcoll_chunk_data(chunk) : cell->data,
                          frame.bytes);
    } else {
        cell->control.rts = frame.rts;
        cell->control.length = frame.length;
    }
    cell->kind = (uint8_t)frame.kind;
    cell->length = (uint32_t)frame.length;
    cell->envelope = frame.envelope;
    post(to, cell, chunk);
    rcoll_stream_written(&to->stream, &frame);
    return true;
}

static bool flush(struct neighbour *to)
{
    if (to->flushing)
        return false;
    int frames = 0;
    to->flushing = true;
    /* A reader that keeps up would otherwise hold this thread here for a whole long message. */
    while (frames < CELLS && !rcoll_stream_idle(&to->stream) && write_frame(to))
        frames++;
    to->flushing = false;
    rcoll_list_remove(&to->backlog);
    if (!rcoll_stream_idle(&to->stream))
        rcoll_list_append(&shm.backlogged, &to->backlog);
    return frames > 0;
}

static void shm_send(int peer, struct rcoll_outgoing *outgoing)
{
    struct neighbour *to = neighbour_of(peer);
    if (outgoing->rendezvous || outgoing->buffer.bytes > CELL_DATA || outgoing->buffer.layout ||
        !rcoll_stream_idle(&to->stream) || !has_room(to, false)) {
        /* Waiting would not help a sender that has no chunks to pass. */
        outgoing->blocking = outgoing->blocking && outgoing->rendezvous && has_chunks(CHUNKS_PER_RING);
        rcoll_stream_send(&to->stream, outgoing);
        flush(to);
        return;
    }
    struct cell *cell = &to->out->cells[to->written % CELLS];
    rcoll_copy(cell->data, outgoing->buffer.base, outgoing->buffer.bytes);
    cell->kind = RCOLL_FRAME_EAGER;
    cell->length = (uint32_t)outgoing->buffer.bytes;
    cell->envelope = outgoing->envelope;
    post(to, cell, 0);
    /* The receiver is watching the next cell, but the one after can be taken back from its cache now. */
    for (size_t offset = 0; offset < offsetof(struct cell, data) + outgoing->buffer.bytes;
         offset += RCOLL_LINE)
        rcoll_prefetch_to_write((char *)&to->out->cells[(to->written + 1) % CELLS] + offset);
    outgoing->done(outgoing, RCOLL_OK);
}

/* ---- Receiving ---- */

static bool has_severed(const struct neighbour *from)
{
    /* Sequentially consistent: a copy that ended before the mark was made read data that was still valid. */
    atomic_thread_fence(memory_order_seq_cst);
    return atomic_load(&from->in->severed);
}

/* Copies the next slice, and answers the sender if that was the last. Otherwise the sink stays in `copying`.
 */
static void copy_slice(struct neighbour *from, struct rcoll_sink *sink)
{
    struct rcoll_rts rts = {.id = sink->state[RTS_ID], .address = sink->state[RTS_ADDRESS]};
    size_t end = rcoll_min(sink->state[COPIED] + RCOLL_SLICE_BYTES, sink->buffer.bytes);
    /* A refusal may begin at any time, with a new seccomp filter for one; the chunks then take over. */
    if (from->pid > 0 &&
        !rcoll_cross_memory_read(from->pid, rts.address, &sink->buffer, sink->state[COPIED], end))
        from->pid = 0;
    sink->state[COPIED] = end;
    bool valid = from->pid > 0 && !has_severed(from);
    if (valid && end < sink->buffer.bytes)
        return;
    rcoll_list_remove(&sink->link);
    rcoll_stream_clear_to_send(&from->stream, rts, sink, valid);
    flush(from);
}

static void continue_copying(struct rcoll_sliced_work *work)
{
    struct neighbour *from = RCOLL_OWNER(work, struct neighbour, copy);
    copy_slice(from, RCOLL_OWNER(from->copying.next, struct rcoll_sink, link));
    if (!rcoll_list_empty(&from->copying))
        rcoll_slices_queue(work);
}

static void shm_clear_to_send(int peer, struct rcoll_rts rts, struct rcoll_sink *sink)
{
    struct neighbour *from = neighbour_of(peer);
    bool sender_waits = rts.id & RCOLL_RTS_BLOCKING;
    /* Two cores that pipeline chunks beat one that copies across, but only if neither has other work to do.
     */
    bool both_wait = sink->blocking && sender_waits && !rcoll_job.crowded;
    /* Unpacking after a copy across is a second copy, which is worth it only to go on without the sender. */
    bool suits_chunks = both_wait || sink->consume || (sink->buffer.layout && sender_waits);
    if (rts.address == 0 || suits_chunks || from->pid <= 0) {
        rcoll_stream_clear_to_send(&from->stream, rts, sink, false);
        flush(from);
        return;
    }
    sink->state[RTS_ID] = rts.id;
    sink->state[RTS_ADDRESS] = rts.address;
    sink->state[COPIED] = 0;
    rcoll_list_append(&from->copying, &sink->link);
    /* A poll may match a message from every neighbour, and must not copy them all. */
    if (shm.copied_since_poll + sink->buffer.bytes > RCOLL_SLICE_BYTES) {
        rcoll_slices_queue(&from->copy);
        return;
    }
    shm.copied_since_poll += sink->buffer.bytes;
    copy_slice(from, sink);
}

static void lose(struct neighbour *neighbour, const char *reason)
{
    neighbour->lost = true;
    rcoll_list_remove(&neighbour->backlog);
    shm.upcalls->lost(neighbour->stream.peer, reason);
    rcoll_stream_fail(&neighbour->stream);
    rcoll_list_remove(&neighbour->copy.link);
    RCOLL_EACH (sink, &neighbour->copying, struct rcoll_sink, link) {
        rcoll_list_remove(&sink->link);
        sink->done(sink, RCOLL_ERR_PEER);
    }
}

static void shm_sever(int peer, const char *reason)
{
    struct neighbour *neighbour = neighbour_of(peer);
    atomic_store(&neighbour->out->severed, true); /* pairs with has_severed */
    rcoll_departures_announce();
    lose(neighbour, reason);
}

static bool read_cell(struct neighbour *from, struct cell *cell)
{
    struct rcoll_stream *stream = &from->stream;
    struct rcoll_frame frame = {.kind = cell->kind, .envelope = cell->envelope, .length = cell->length};
    if (!rcoll_frame_has_data(frame.kind)) {
        frame.rts = cell->control.rts;
        frame.length = cell->control.length;
        bool valid = rcoll_stream_accept(stream, &frame, shm.upcalls);
        flush(from);
        return valid;
    }
    if (frame.kind != RCOLL_FRAME_EAGER)
        frame.length = rcoll_stream_awaited(stream);
    frame.bytes = (uint32_t)rcoll_min(frame.length, cell->chunk ? RCOLL_CHUNK_BYTES : CELL_DATA);
    if (!rcoll_stream_accept(stream, &frame, shm.upcalls))
        return false;
    if (stream->sink)
        rcoll_sink_put(stream->sink, stream->received,
                       cell->chunk ? rcoll_chunk_data(cell->chunk) : cell->data, frame.bytes);
    uint16_t returned = cell->chunk ? rcoll_chunk_swap(cell->chunk) : RCOLL_NO_CHUNK;
    if (returned != cell->chunk)
        cell->chunk = returned;
    rcoll_stream_filled(stream, frame.bytes);
    return true;
}

/* Takes one cell. Looking at the next would cost a cache miss before the caller can go on. */
static bool read_ring(struct neighbour *from)
{
    struct cell *cell = &from->in->cells[from->read % CELLS];
    /* Acquire: pairs with post. */
    if (atomic_load_explicit(&cell->stamp, memory_order_acquire) != (uint8_t)(from->read + 1) || from->lost)
        return false;
    if (!read_cell(from, cell))
        lose(from, "wrote nonsense into shared memory");
    /* Release: the sender may now reuse the cell and its chunk. */
    atomic_store_explicit(&from->in->consumed, ++from->read, memory_order_release);
    rcoll_segment_wake(rcoll_segment.sleepers, from->local_rank);
    return true;
}

/* Takes all that was in the ring. A sender that keeps ahead cannot hold this thread here for longer. */
static bool empty_ring(struct neighbour *from)
{
    int cells = 0;
    while (cells < CELLS && read_ring(from))
        cells++;
    return cells > 0;
}

static bool read_active_rings(void)
{
    bool moved = false;
    for (int word = 0; word < rcoll_segment.words; word++) {
        _Atomic uint64_t *bitmap = &active_rings(rcoll_segment.local_rank)[word];
        /* Relaxed: only a hint of where to look. */
        uint64_t active = atomic_load_explicit(bitmap, memory_order_relaxed);
        uint64_t quiet = 0;
        int count = 0;
        for (; active; active &= active - 1, count++) {
            if (read_ring(&shm.neighbours[word * RCOLL_WORD_BITS + __builtin_ctzll(active)]))
                moved = true;
            else
                quiet |= active & -active;
        }
        if (count <= WATCHED_RINGS || !quiet)
            continue;
        /* Sequentially consistent: stop watching first, then look again for what came meanwhile. */
        atomic_fetch_and(bitmap, ~quiet);
        shm.cleared_a_bit = true;
        for (; quiet; quiet &= quiet - 1)
            moved |= empty_ring(&shm.neighbours[word * RCOLL_WORD_BITS + __builtin_ctzll(quiet)]);
    }
    return moved;
}

/* A sender that saw its bit still set, just as the receiver cleared it, has not set it again. A ring that was
 * never used cannot be in that state, and reading it would only make the kernel allocate its page. */
static bool sweep(int local_rank)
{
    return shm.neighbours[local_rank].read != 0 && empty_ring(&shm.neighbours[local_rank]);
}

static bool shm_poll(void)
{
    shm.copied_since_poll = 0;
    bool moved = read_active_rings();
    if (!moved && rcoll_segment.local_size > WATCHED_RINGS + 1) {
        shm.swept = shm.swept + 1 < rcoll_segment.local_size ? shm.swept + 1 : 0;
        moved = sweep(shm.swept);
    }
    /* One at a time, since a flush may reorder the list. */
    if (!rcoll_list_empty(&shm.backlogged))
        moved |= flush(RCOLL_OWNER(shm.backlogged.next, struct neighbour, backlog));
    return moved;
}

static int shm_arm(bool for_messages_only)
{
    int wakeup = rcoll_segment_arm(for_messages_only);
    if (!shm.cleared_a_bit && rcoll_list_empty(&shm.backlogged))
        return wakeup;
    /* The caller's last poll tries only one ring of each kind. */
    for (int local_rank = 0; local_rank < rcoll_segment.local_size; local_rank++) {
        bool moved = sweep(local_rank);
        if (!moved && !rcoll_list_empty(&shm.neighbours[local_rank].backlog))
            moved = flush(&shm.neighbours[local_rank]);
        if (moved)
            rcoll_segment_wake(rcoll_segment.sleepers, rcoll_segment.local_rank);
    }
    return wakeup;
}

static void shm_tick(void)
{
    if (!rcoll_departures_look())
        return;
    for (int local_rank = 0; local_rank < rcoll_segment.local_size; local_rank++) {
        struct neighbour *neighbour = &shm.neighbours[local_rank];
        if (local_rank == rcoll_segment.local_rank || neighbour->lost)
            continue;
        bool severed = neighbour->read != 0 && has_severed(neighbour);
        if (!severed && !rcoll_departures_has_ended(local_rank))
            continue;
        empty_ring(neighbour);
        if (!neighbour->lost)
            lose(neighbour, severed ? "gave up waiting for this rank" : "ended without finalizing");
    }
}

/* ---- Setting up ---- */

static int shm_listen(const struct rcoll_upcalls *calls, struct rcoll_blob *address)
{
    shm.upcalls = calls;
    return rcoll_segment_listen(address);
}

static int attach(int addresses)
{
    size_t local_size = (size_t)rcoll_segment.local_size;
    shm.bitmap_bytes = rcoll_round_up((size_t)rcoll_segment.words * sizeof(uint64_t), RCOLL_APART);
    shm.bitmaps_offset = rcoll_segment_reserve(local_size * shm.bitmap_bytes);
    size_t rings_offset = rcoll_segment_reserve(local_size * local_size * sizeof(struct ring));
    rcoll_departures_reserve();
    rcoll_chunks_reserve();
    rcoll_heap_reserve();
    rcoll_boards_reserve();
    /* Before the ranks meet, so that nobody tries a copy too early. */
    if (rcoll_settings.cross_memory)
        rcoll_cross_memory_allow();
    shm.neighbours = calloc(local_size, sizeof *shm.neighbours);
    int rc = shm.neighbours ? rcoll_segment_attach(addresses) : rcoll_out_of_memory();
    if (rc < 0)
        return rc;

    struct ring *rings = (struct ring *)(rcoll_segment.base + rings_offset);
    for (int local_rank = 0; local_rank < rcoll_segment.local_size; local_rank++) {
        struct neighbour *neighbour = &shm.neighbours[local_rank];
        neighbour->local_rank = local_rank;
        neighbour->out = &rings[(size_t)local_rank * local_size + (size_t)rcoll_segment.local_rank];
        neighbour->in = &rings[(size_t)rcoll_segment.local_rank * local_size + (size_t)local_rank];
        neighbour->pid = rcoll_settings.cross_memory ? rcoll_segment_pid(local_rank) : 0;
        rcoll_list_init(&neighbour->backlog);
        rcoll_list_init(&neighbour->copying);
        rcoll_list_init(&neighbour->copy.link);
        neighbour->copy.run = continue_copying;
        rcoll_stream_init(&neighbour->stream, rcoll_segment.world_rank_of[local_rank]);
    }
    rcoll_list_init(&shm.backlogged);
    return RCOLL_OK;
}

static int shm_connect(int addresses, bool *reach)
{
    int rc = rcoll_segment_find_ranks();
    if (rc == RCOLL_OK && rcoll_segment.local_size > 1)
        rc = attach(addresses);
    for (int peer = 0; peer < rcoll_job.size; peer++)
        reach[peer] = reach[peer] && rc == RCOLL_OK && rcoll_segment.local_rank_of[peer] >= 0;
    return rc;
}

static void shm_close(void)
{
    free(shm.neighbours);
    memset(&shm, 0, sizeof shm);
    rcoll_heap_close();
    rcoll_segment_close();
}

static size_t shm_eager_limit(void)
{
    return rcoll_job.crowded ? RCOLL_CROWDED_BYTES : EAGER_LIMIT;
}

const struct rcoll_transport rcoll_transport_shm = {
    .name = "shm",
    .shares_memory = true,
    .open = shm_listen,
    .connect = shm_connect,
    .close = shm_close,
    .eager_limit = shm_eager_limit,
    .send = shm_send,
    .clear_to_send = shm_clear_to_send,
    .poll = shm_poll,
    .tick = shm_tick,
    .sever = shm_sever,
    .arm = shm_arm,
    .disarm = rcoll_segment_disarm,
};
