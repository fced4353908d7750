/* Messages within a host, as the frames of stream.h.
 *
 * Each ordered pair of ranks has a ring (ring.h), which carries frames and short data. Longer data goes
 * through chunks of the sender's pool, which the frames name. The data of a rendezvous is read straight from
 * the sender's memory, if both buffers are contiguous, the kernel allows it and that is faster.
 *
 * A sender also sets its bit in the receiver's bitmap. That is only a hint which keeps an idle poll from
 * reading every ring; a slow sweep over the rings finds any cell that it misses. */
#include "runtime/base/copy.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/job/deaths.h"
#include "runtime/transport/shm/board.h"
#include "runtime/transport/shm/chunks.h"
#include "runtime/transport/shm/cross_memory.h"
#include "runtime/transport/shm/departures.h"
#include "runtime/transport/shm/heap.h"
#include "runtime/transport/shm/ring.h"
#include "runtime/transport/slices.h"

#include <stdlib.h>

enum {
    CHUNKS_PER_RING = 16,
    EAGER_LIMIT = CHUNKS_PER_RING * RCOLL_CHUNK_BYTES, /* all that can be written with the receiver away */
    WATCHED_RINGS = 4,
    FRAMES_PER_FLUSH = 32,
    CELLS_PER_POLL = 16,
};
_Static_assert(RCOLL_CHUNK_BYTES % RCOLL_FRAGMENT_UNIT == 0, "a fragment must not split an element");

struct neighbour {
    struct rcoll_ring_writer out;
    struct rcoll_ring *in;
    uint32_t read; /* the position in `in` */
    int local_rank;
    _Atomic uint64_t *hint; /* the word of its bitmap that has this rank's bit */
    /* The chunks that are named in `out`, oldest first. */
    unsigned chunks_lent, chunks_reclaimed;
    struct loan {
        uint32_t position;
        uint16_t chunk;
    } loans[CHUNKS_PER_RING];
    pid_t pid; /* for copying from its memory; 0 if that is not possible */
    bool lost;
    bool flushing;
    struct rcoll_list backlog;
    struct rcoll_stream stream;
    struct rcoll_list copying; /* sinks that are being filled from its memory, a slice at a time */
    struct rcoll_sliced_work copy;
};

enum { PID_NOT_ASKED = -2 };

/* The uses of a sink's `state` while it is in `copying`. */
enum { RTS_ID, RTS_ADDRESS, COPIED };

static struct {
    const struct rcoll_upcalls *upcalls;
    struct neighbour *neighbours; /* by local rank */
    struct rcoll_list backlogged; /* neighbours with frames that wait for room */
    size_t bitmaps_offset, bitmap_bytes;
    size_t copied_since_poll;
    int swept;          /* the local rank whose ring was swept last */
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

static unsigned chunks_held(const struct neighbour *by)
{
    return by->chunks_lent - by->chunks_reclaimed;
}

static RCOLL_OUT_OF_LINE void reclaim(struct neighbour *to)
{
    rcoll_ring_refresh(&to->out);
    bool has_ended = to->lost && rcoll_departures_has_ended(to->local_rank);
    for (; chunks_held(to); to->chunks_reclaimed++) {
        const struct loan *loan = &to->loans[to->chunks_reclaimed % CHUNKS_PER_RING];
        if (!has_ended && !rcoll_ring_is_consumed(&to->out, loan->position))
            break;
        uint16_t returned = rcoll_ring_cell(to->out.ring, loan->position)->chunk;
        rcoll_chunk_return(returned, returned != loan->chunk);
    }
}

static bool fits(const struct neighbour *to, size_t bytes)
{
    return rcoll_ring_has_room(&to->out, rcoll_cell_lines(rcoll_min(bytes, RCOLL_CELL_DATA))) &&
           (bytes <= RCOLL_CELL_DATA || chunks_held(to) < CHUNKS_PER_RING);
}

/* Whether the next frame can be written, when `bytes` of its message are left to send. */
static bool has_room(struct neighbour *to, size_t bytes)
{
    if (fits(to, bytes))
        return true;
    reclaim(to);
    return fits(to, bytes);
}

/* Takes chunks back from their readers, as far as is needed. */
static bool has_chunks(unsigned count)
{
    for (int local_rank = 0; rcoll_chunks_free() < count && local_rank < rcoll_segment.local_size;
         local_rank++)
        if (chunks_held(&shm.neighbours[local_rank]))
            reclaim(&shm.neighbours[local_rank]);
    return rcoll_chunks_free() >= count;
}

/* Slow receivers may hold all of this rank's chunks. Data then goes through the cells, so it still moves. */
static RCOLL_OUT_OF_LINE uint16_t take_chunk(struct neighbour *to)
{
    if (!has_chunks(1))
        return RCOLL_NO_CHUNK;
    uint16_t chunk = rcoll_chunk_take();
    to->loans[to->chunks_lent++ % CHUNKS_PER_RING] = (struct loan){to->out.position, chunk};
    return chunk;
}

static void post(struct neighbour *to, uint32_t lines)
{
    rcoll_ring_publish(&to->out, lines);

    _Atomic uint64_t *bitmap = to->hint;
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
    if (!has_room(to, has_data ? frame.length : 0))
        return false;

    struct rcoll_cell *cell = rcoll_ring_cell(to->out.ring, to->out.position);
    uint16_t chunk = has_data && frame.length > RCOLL_CELL_DATA ? take_chunk(to) : RCOLL_NO_CHUNK;
    if (has_data) {
        frame.bytes = (uint32_t)rcoll_min(frame.length, chunk ? RCOLL_CHUNK_BYTES : RCOLL_CELL_DATA);
        rcoll_buffer_read(source.buffer, source.offset, chunk ? rcoll_chunk_data(chunk) : cell->data,
                          frame.bytes);
    } else {
        cell->control.rts = frame.rts;
        cell->control.length = frame.length;
    }
    cell->kind = (uint8_t)frame.kind;
    cell->chunk = chunk;
    cell->length = (uint32_t)frame.length;
    cell->envelope = frame.envelope;
    post(to, rcoll_cell_lines(chunk ? 0 : frame.bytes));
    rcoll_stream_written(&to->stream, &frame);
    return true;
}

static RCOLL_OUT_OF_LINE bool flush(struct neighbour *to)
{
    if (to->flushing)
        return false;
    int frames = 0;
    to->flushing = true;
    /* A reader that keeps up would otherwise hold this thread here for a whole long message. */
    while (frames < FRAMES_PER_FLUSH && !rcoll_stream_idle(&to->stream) && write_frame(to))
        frames++;
    to->flushing = false;
    rcoll_list_remove(&to->backlog);
    if (!rcoll_stream_idle(&to->stream))
        rcoll_list_append(&shm.backlogged, &to->backlog);
    return frames > 0;
}

static RCOLL_HOT_PATH bool shm_send_now(int peer, const struct rcoll_envelope *envelope, const void *data,
                                        size_t bytes)
{
    struct neighbour *to = neighbour_of(peer);
    if (bytes > RCOLL_CHUNK_BYTES || !rcoll_stream_idle(&to->stream) || !has_room(to, bytes))
        return false;
    struct rcoll_cell *cell = rcoll_ring_cell(to->out.ring, to->out.position);
    uint16_t chunk = RCOLL_NO_CHUNK;
    uint32_t lines = 1;
    if (bytes <= RCOLL_CELL_DATA) {
        rcoll_copy(cell->data, data, bytes);
        lines = rcoll_cell_lines(bytes);
    } else {
        chunk = take_chunk(to);
        if (!chunk)
            return false;
        memcpy(rcoll_chunk_data(chunk), data, bytes);
    }
    cell->kind = RCOLL_FRAME_EAGER;
    cell->chunk = chunk;
    cell->length = (uint32_t)bytes;
    rcoll_envelope_copy(&cell->envelope, envelope);
    post(to, lines);
    rcoll_ring_claim_ahead(&to->out);
    return true;
}

static void shm_send(int peer, struct rcoll_outgoing *outgoing)
{
    const struct rcoll_buffer *buffer = &outgoing->buffer;
    if (!outgoing->rendezvous && !buffer->layout &&
        shm_send_now(peer, &outgoing->envelope, buffer->base, buffer->bytes)) {
        outgoing->done(outgoing, RCOLL_OK);
        return;
    }
    struct neighbour *to = neighbour_of(peer);
    /* The hint makes the receiver ask for the data in chunks, so it is dropped if too few are free. */
    outgoing->blocking = outgoing->blocking && outgoing->rendezvous && has_chunks(CHUNKS_PER_RING);
    rcoll_stream_send(&to->stream, outgoing);
    flush(to);
}

/* ---- Receiving ---- */

static bool has_severed(const struct neighbour *from)
{
    /* Sequentially consistent: a copy that ended before the mark was made read data that was still valid. */
    atomic_thread_fence(memory_order_seq_cst);
    return atomic_load(&from->in->severed);
}

/* Copies the next slice. After the last, or a refusal, it answers the sender and unlinks the sink. */
static void copy_slice(struct neighbour *from, struct rcoll_sink *sink)
{
    struct rcoll_rts rts = {.id = sink->state[RTS_ID], .address = sink->state[RTS_ADDRESS]};
    size_t end = rcoll_min(sink->state[COPIED] + RCOLL_SLICE_BYTES, sink->buffer.bytes);
    /* A refusal may begin at any time, with a new seccomp filter for one; the chunks then take over. */
    if (from->pid > 0 &&
        !rcoll_cross_memory_read(from->pid, rts.address, &sink->buffer, sink->state[COPIED], end))
        from->pid = 0;
    sink->state[COPIED] = end;
    /* A dead rank's pid may be another process's by now. */
    bool valid = from->pid > 0 && !has_severed(from) && !rcoll_is_dead(from->stream.peer);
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
     * On a crowded host the ranks take turns, so the data must fit in the chunks of one turn. */
    bool both_wait =
        sink->blocking && sender_waits && (!rcoll_job.crowded || sink->buffer.bytes <= EAGER_LIMIT);
    /* Unpacking after a copy across is a second copy, which is worth it only to go on without the sender. */
    bool suits_chunks = both_wait || sink->consume || (sink->buffer.layout && sender_waits);
    if (from->pid == PID_NOT_ASKED)
        from->pid = rcoll_segment_pid(from->local_rank);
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

static RCOLL_OUT_OF_LINE void lose(struct neighbour *neighbour, const char *reason)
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

static size_t capacity_of(const struct rcoll_cell *cell)
{
    return cell->chunk ? RCOLL_CHUNK_BYTES : RCOLL_CELL_DATA;
}

/* Hands a cell's data to a sink, if there is one. */
static void take_data(struct rcoll_cell *cell, struct rcoll_sink *sink, size_t offset, size_t bytes)
{
    uint16_t chunk = cell->chunk;
    if (sink)
        rcoll_sink_put(sink, offset, chunk ? rcoll_chunk_data(chunk) : cell->data, bytes);
    uint16_t returned = chunk ? rcoll_chunk_swap(chunk) : RCOLL_NO_CHUNK;
    if (returned != chunk)
        cell->chunk = returned;
}

static RCOLL_OUT_OF_LINE bool read_frame(struct neighbour *from, struct rcoll_cell *cell)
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
    frame.bytes = (uint32_t)rcoll_min(frame.length, capacity_of(cell));
    if (!rcoll_stream_accept(stream, &frame, shm.upcalls))
        return false;
    take_data(cell, stream->sink, stream->received, frame.bytes);
    rcoll_stream_filled(stream, frame.bytes);
    return true;
}

/* A message that is whole in one frame needs nothing of the stream. */
static bool read_cell(struct neighbour *from, struct rcoll_cell *cell)
{
    size_t bytes = cell->length;
    if (cell->kind != RCOLL_FRAME_EAGER || bytes > capacity_of(cell))
        return read_frame(from, cell);
    struct rcoll_sink *sink = shm.upcalls->arrived(from->stream.peer, &cell->envelope, bytes);
    take_data(cell, sink, 0, bytes);
    if (sink)
        sink->done(sink, RCOLL_OK);
    return true;
}

static bool read_ring(struct neighbour *from)
{
    uint32_t lines = rcoll_ring_peek(from->in, from->read);
    if (lines == 0 || from->lost)
        return false;
    struct rcoll_cell *cell = rcoll_ring_cell(from->in, from->read);
    for (uint32_t line = 1; line <= lines; line++)
        __builtin_prefetch((char *)cell + (size_t)line * RCOLL_LINE);
    if (!read_cell(from, cell))
        lose(from, "wrote nonsense into shared memory");
    from->read += lines;
    return true;
}

/* Room is given for a run of cells at a time. A writer whose ring is full would otherwise follow the reader
 * cell by cell, and the two would pass the position's cache line back and forth for every message. */
static bool give_room(struct neighbour *from, int cells_read)
{
    if (cells_read == 0)
        return false;
    rcoll_ring_consume(from->in, from->read);
    rcoll_segment_wake(rcoll_segment.sleepers, from->local_rank);
    return true;
}

/* Takes all that was in the ring. A sender that keeps ahead cannot hold this thread here for longer. */
static RCOLL_OUT_OF_LINE RCOLL_HOT_PATH bool empty_ring(struct neighbour *from)
{
    int cells = 0;
    while (cells < RCOLL_RING_LINES && read_ring(from))
        cells++;
    return give_room(from, cells);
}

/* A look at the next cell costs a cache miss before the caller can go on. It is worth that only if a receive
 * is posted for what may be there. Long messages go one at a time, so that sends get their turns. */
static bool read_expected(struct neighbour *from)
{
    int cells = 0;
    for (bool more = true; more && rcoll_ring_peek(from->in, from->read); cells++) {
        more = rcoll_ring_cell(from->in, from->read)->length <= RCOLL_CELL_DATA && cells < CELLS_PER_POLL;
        if (!read_ring(from))
            break;
        more = more && shm.upcalls->expects(from->stream.peer);
    }
    return give_room(from, cells);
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
            if (read_expected(&shm.neighbours[word * RCOLL_WORD_BITS + __builtin_ctzll(active)]))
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

static RCOLL_OUT_OF_LINE bool serve_backlog(struct neighbour *neighbour)
{
    /* Two ranks that have filled each other's rings would otherwise take turns, one cell at a time. */
    bool moved = !fits(neighbour, RCOLL_CELL_DATA) && sweep(neighbour->local_rank);
    return flush(neighbour) || moved;
}

static RCOLL_HOT_PATH bool shm_poll(void)
{
    shm.copied_since_poll = 0;
    bool moved = read_active_rings();
    if (!moved && rcoll_segment.local_size > WATCHED_RINGS + 1) {
        shm.swept = shm.swept + 1 < rcoll_segment.local_size ? shm.swept + 1 : 0;
        moved = sweep(shm.swept);
    }
    /* One at a time, since a flush may reorder the list. */
    if (!rcoll_list_empty(&shm.backlogged))
        moved |= serve_backlog(RCOLL_OWNER(shm.backlogged.next, struct neighbour, backlog));
    if (rcoll_boards.poller_count > 0)
        moved |= rcoll_boards_poll();
    return moved;
}

static int shm_arm(bool for_messages_only)
{
    int wakeup = rcoll_segment_arm(for_messages_only && rcoll_boards.poller_count == 0);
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

static void shm_sever(int peer, const char *reason)
{
    struct neighbour *neighbour = neighbour_of(peer);
    if (rcoll_is_dead(peer)) {
        rcoll_departures_ask(neighbour->local_rank);
        empty_ring(neighbour);
    }
    atomic_store(&neighbour->out.ring->severed, true); /* pairs with has_severed */
    rcoll_departures_announce();
    if (!neighbour->lost)
        lose(neighbour, reason);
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
    size_t rings_offset = rcoll_segment_reserve(local_size * local_size * sizeof(struct rcoll_ring));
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

    struct rcoll_ring *rings = (struct rcoll_ring *)(rcoll_segment.base + rings_offset);
    for (int local_rank = 0; local_rank < rcoll_segment.local_size; local_rank++) {
        struct neighbour *neighbour = &shm.neighbours[local_rank];
        neighbour->local_rank = local_rank;
        neighbour->out.ring = &rings[(size_t)local_rank * local_size + (size_t)rcoll_segment.local_rank];
        neighbour->in = &rings[(size_t)rcoll_segment.local_rank * local_size + (size_t)local_rank];
        neighbour->hint = &active_rings(local_rank)[rcoll_segment.local_rank / RCOLL_WORD_BITS];
        neighbour->pid = rcoll_settings.cross_memory ? PID_NOT_ASKED : 0;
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
    .send_now = shm_send_now,
    .clear_to_send = shm_clear_to_send,
    .poll = shm_poll,
    .tick = shm_tick,
    .sever = shm_sever,
    .arm = shm_arm,
    .disarm = rcoll_segment_disarm,
};
