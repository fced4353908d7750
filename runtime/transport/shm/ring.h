/* The ring through which one rank sends frames to another on its host.
 *
 * A cell is one frame, with its data if that is short. It takes as many cache lines as it needs, so the
 * shortest messages cost one line each, and a run of them lies in adjacent lines that the CPU reads ahead.
 *
 *     writer:  fills the cell, and then stores its `stamp`: its number of lines, and whether the lap is odd
 *     reader:  waits for a stamp of this lap, reads the cell, and advances `consumed` past it
 *
 * So the reader polls the very line that brings the message. If that line held data in the lap before, any
 * byte might pass for a stamp, so the writer clears it before the reader gets there. Positions count lines,
 * and only ever grow. */
#pragma once

#include "runtime/transport/shm/segment.h"
#include "runtime/transport/stream.h"

enum { RCOLL_RING_LINES = 128, RCOLL_CELL_DATA = 320, RCOLL_ODD_LAP = 0x80 };

struct rcoll_cell {
    _Alignas(RCOLL_LINE) _Atomic uint8_t stamp;
    uint8_t kind;
    uint16_t chunk;  /* unless the data is here; once consumed, the chunk that the writer gets back */
    uint32_t length; /* for EAGER; the reader knows it for other data */
    struct rcoll_envelope envelope;
    union {
        char data[RCOLL_CELL_DATA];
        struct {
            struct rcoll_stream_rts rts;
            uint64_t length;
        } control;
    };
};
_Static_assert(offsetof(struct rcoll_cell, control.length) < RCOLL_LINE, "a frame with no data is one line");
_Static_assert(RCOLL_CELL_DATA % RCOLL_FRAGMENT_UNIT == 0, "a fragment must not split an element");

struct rcoll_ring {
    _Alignas(RCOLL_APART) _Atomic uint32_t consumed;
    atomic_bool severed; /* by the writer, whose memory must then not be read */
    /* A cell that starts near the end runs on into the spare lines, and the next one starts as far in. */
    _Alignas(RCOLL_APART) char memory[RCOLL_RING_LINES * RCOLL_LINE + sizeof(struct rcoll_cell)];
};

static inline struct rcoll_cell *rcoll_ring_cell(struct rcoll_ring *ring, uint32_t position)
{
    return (struct rcoll_cell *)(ring->memory + (size_t)(position % RCOLL_RING_LINES) * RCOLL_LINE);
}

static inline uint32_t rcoll_cell_lines(size_t data_bytes)
{
    return (uint32_t)rcoll_divide_up(offsetof(struct rcoll_cell, data) + data_bytes, RCOLL_LINE);
}

static inline uint8_t rcoll_ring_lap(uint32_t position)
{
    return position / RCOLL_RING_LINES % 2 ? RCOLL_ODD_LAP : 0;
}

/* ---- The writer's end ---- */

struct rcoll_ring_writer {
    struct rcoll_ring *ring;
    uint32_t position;
    uint32_t consumed;                /* when it last looked */
    bool held_data[RCOLL_RING_LINES]; /* whether a line was the second or a later one of its cell */
};

static inline void rcoll_ring_refresh(struct rcoll_ring_writer *writer)
{
    /* Acquire: the reader has finished with those cells and their chunks. */
    writer->consumed = atomic_load_explicit(&writer->ring->consumed, memory_order_acquire);
}

/* The line after the cell must be free too, as it may have to be cleared. */
static inline bool rcoll_ring_has_room(const struct rcoll_ring_writer *writer, uint32_t lines)
{
    return writer->position - writer->consumed + lines < RCOLL_RING_LINES;
}

/* For a cell that has been written, in this lap or the one before. */
static inline bool rcoll_ring_is_consumed(const struct rcoll_ring_writer *writer, uint32_t position)
{
    return writer->position - position > writer->position - writer->consumed;
}

/* Hands over the cell at the writer's position. */
static inline void rcoll_ring_publish(struct rcoll_ring_writer *writer, uint32_t lines)
{
    uint32_t start = writer->position, end = start + lines;
    for (uint32_t position = start + 1; position != end; position++)
        writer->held_data[position % RCOLL_RING_LINES] = true;
    if (writer->held_data[end % RCOLL_RING_LINES]) {
        writer->held_data[end % RCOLL_RING_LINES] = false;
        /* Relaxed: the release below orders it. */
        atomic_store_explicit(&rcoll_ring_cell(writer->ring, end)->stamp, 0, memory_order_relaxed);
    }
    /* Release: the frame and its data come before the stamp. */
    atomic_store_explicit(&rcoll_ring_cell(writer->ring, start)->stamp,
                          (uint8_t)(rcoll_ring_lap(start) | lines), memory_order_release);
    writer->position = end;
}

/* The reader is watching the next line, but those after it can be taken back from its cache now. A burst of
 * sends then does not wait for them one by one. */
static inline void rcoll_ring_claim_ahead(const struct rcoll_ring_writer *writer)
{
    enum { CLAIMED = 8 * RCOLL_LINE };
    size_t first = (size_t)((writer->position + 1) % RCOLL_RING_LINES) * RCOLL_LINE;
    const char *lines = writer->ring->memory + rcoll_min(first, sizeof writer->ring->memory - CLAIMED);
#pragma GCC unroll 8
    for (size_t offset = 0; offset < CLAIMED; offset += RCOLL_LINE)
        rcoll_prefetch_to_write(lines + offset);
}

/* ---- The reader's end ---- */

/* The lines of the cell at a position, or 0 if it has not been written. */
static inline uint32_t rcoll_ring_peek(struct rcoll_ring *ring, uint32_t position)
{
    /* Acquire: pairs with rcoll_ring_publish. */
    uint8_t stamp = atomic_load_explicit(&rcoll_ring_cell(ring, position)->stamp, memory_order_acquire);
    return (stamp & RCOLL_ODD_LAP) == rcoll_ring_lap(position) ? stamp & ~RCOLL_ODD_LAP : 0;
}

static inline void rcoll_ring_consume(struct rcoll_ring *ring, uint32_t end)
{
    /* Release: the writer may now reuse the cells and their chunks. */
    atomic_store_explicit(&ring->consumed, end, memory_order_release);
}
