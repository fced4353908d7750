/* The ring through which one rank sends frames to another on its host.
 *
 * A cell is one frame, with its data if that is short. It takes as many cache lines as it needs, so the
 * shortest messages cost one line each, and a run of them lies in adjacent lines that the CPU reads ahead.
 *
 *     writer:  fills the cell, clears the `lines` of the cell after it, and stores its own `lines`
 *     reader:  waits for `lines` to be other than 0, reads the cell, and advances `consumed` by that much
 *
 * So the reader polls the line that brings the message, and never mistakes old data for a cell. Positions
 * count lines, and only ever grow. */
#pragma once

#include "runtime/transport/shm/segment.h"
#include "runtime/transport/stream.h"

enum { RCOLL_RING_LINES = 128, RCOLL_CELL_DATA = 320 };

struct rcoll_cell {
    _Alignas(RCOLL_LINE) _Atomic uint8_t lines;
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

/* ---- For the writer ---- */

static inline uint32_t rcoll_ring_consumed(const struct rcoll_ring *ring)
{
    /* Acquire: the reader has finished with those cells and their chunks. */
    return atomic_load_explicit(&ring->consumed, memory_order_acquire);
}

/* The line after the cell must be free too, as it is cleared. */
static inline bool rcoll_ring_has_room(uint32_t written, uint32_t consumed, uint32_t lines)
{
    return written - consumed + lines < RCOLL_RING_LINES;
}

static inline void rcoll_ring_publish(struct rcoll_ring *ring, uint32_t position, uint32_t lines)
{
    /* Relaxed, as the release below puts this store, the frame and its data before the cell's own mark. */
    atomic_store_explicit(&rcoll_ring_cell(ring, position + lines)->lines, 0, memory_order_relaxed);
    atomic_store_explicit(&rcoll_ring_cell(ring, position)->lines, (uint8_t)lines, memory_order_release);
}

/* ---- For the reader ---- */

/* The lines of the cell at a position, or 0 if it has not been written. */
static inline uint32_t rcoll_ring_peek(struct rcoll_ring *ring, uint32_t position)
{
    /* Acquire: pairs with rcoll_ring_publish. */
    return atomic_load_explicit(&rcoll_ring_cell(ring, position)->lines, memory_order_acquire);
}

static inline void rcoll_ring_consume(struct rcoll_ring *ring, uint32_t end)
{
    /* Release: the writer may now reuse the cells and their chunks. */
    atomic_store_explicit(&ring->consumed, end, memory_order_release);
}
