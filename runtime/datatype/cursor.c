/* Packs and unpacks, with a cursor that walks a layout's tree.
 *
 * A cursor can start at any packed byte, for a division and a binary search on each level. That is little
 * beside the copy of a fragment, so each fragment gets a new cursor, and a message keeps only an offset. */
#include "runtime/base/copy.h"
#include "runtime/base/inlining.h"
#include "runtime/base/numbers.h"
#include "runtime/datatype/buffer.h"
#include "runtime/datatype/layout.h"

#include <assert.h>

/* The copying is written once for both directions, and relies on being compiled once for each. */
#define SPECIALIZED static inline __attribute__((always_inline))

enum direction { PACK, UNPACK };
enum { PREFETCHED_BYTES = 1024 };

/* One step of the path from the root to the current block. */
struct level {
    const struct rcoll_layout_node *node, *last_sibling;
    size_t iteration;
    uintptr_t origin; /* the address from which the offsets of the node and its siblings count */
};

struct cursor {
    const struct rcoll_layout_node *nodes;
    struct rcoll_layout_node root; /* with as many iterations as the buffer has elements */
    struct level stack[RCOLL_LAYOUT_DEPTH];
};

static inline uintptr_t address_of(const struct level *level)
{
    return level->origin + level->node->offset + level->iteration * level->node->stride;
}

/* Goes down to the first child of a loop's current iteration. */
static inline struct level *push(const struct cursor *cursor, struct level *level)
{
    const struct rcoll_layout_node *first = cursor->nodes + level->node->first_child;
    level[1] = (struct level){first, first + level->node->children - 1, 0, address_of(level)};
    return level + 1;
}

/* Returns the level of the block that holds a packed byte, and changes *offset to its place in that block. */
static struct level *seek(struct cursor *cursor, const struct rcoll_buffer *buffer, size_t *offset)
{
    cursor->nodes = buffer->layout->nodes;
    cursor->root = buffer->layout->root;
    cursor->root.count = rcoll_divide_up(buffer->skipped + buffer->bytes, cursor->root.bytes);
    *offset += buffer->skipped;
    struct level *level = cursor->stack;
    *level = (struct level){&cursor->root, &cursor->root, 0, (uintptr_t)buffer->base};
    for (;;) {
        level->iteration = *offset / level->node->bytes;
        *offset %= level->node->bytes;
        if (level->node->children == 0)
            return level;
        assert(level + 1 < cursor->stack + RCOLL_LAYOUT_DEPTH);
        level = push(cursor, level);
        for (const struct rcoll_layout_node *high = level->last_sibling; level->node < high;) {
            const struct rcoll_layout_node *middle = high - (high - level->node) / 2;
            if (middle->start <= *offset)
                level->node = middle;
            else
                high = middle - 1;
        }
        *offset -= level->node->start;
    }
}

/* Moves on from a block whose iterations are all done. The buffer must have more bytes. */
static inline struct level *next_block(const struct cursor *cursor, struct level *level)
{
    while (level->iteration == level->node->count) {
        if (level->node == level->last_sibling) {
            level--;
            level->iteration++;
        } else {
            level->node++;
            level->iteration = 0;
        }
    }
    while (level->node->children)
        level = push(cursor, level);
    return level;
}

SPECIALIZED void copy_block(enum direction direction, uintptr_t address, char *packed, size_t bytes)
{
    if (direction == PACK)
        rcoll_copy(packed, (const void *)address, bytes);
    else
        rcoll_copy((void *)address, packed, bytes);
}

/* Where `piece` is a constant, this is a load and a store. */
SPECIALIZED void copy_piece(enum direction direction, uintptr_t address, char *packed, size_t piece)
{
    if (direction == PACK)
        memcpy(packed, (const void *)address, piece);
    else
        memcpy((void *)address, packed, piece);
}

/* For a block of one to two pieces. One that is longer than a piece is copied as two that overlap. */
SPECIALIZED void copy_short(enum direction direction, uintptr_t address, char *packed, size_t bytes,
                            size_t piece)
{
    copy_piece(direction, address, packed, piece);
    if (bytes > piece)
        copy_piece(direction, address + bytes - piece, packed + bytes - piece, piece);
}

/* Two doubles are packed with one store, as a core can have only a few stores outstanding. */
SPECIALIZED void copy_pair(enum direction direction, uintptr_t address, uintptr_t stride, char *packed,
                           size_t bytes, size_t piece)
{
    if (direction == PACK && bytes == sizeof(uint64_t)) {
        uint64_t first, second;
        memcpy(&first, (const void *)address, sizeof first);
        memcpy(&second, (const void *)(address + stride), sizeof second);
        uint64_t __attribute__((vector_size(16))) both = {first, second};
        memcpy(packed, &both, sizeof both);
        return;
    }
    copy_short(direction, address, packed, bytes, piece);
    copy_short(direction, address + stride, packed + bytes, bytes, piece);
}

/* Packed data is often in another core's cache, and the CPU's own prefetcher stops at every page. */
SPECIALIZED void prefetch(enum direction direction, uintptr_t address, uintptr_t stride, const char *packed)
{
    __builtin_prefetch((const void *)(address + stride * (stride <= 64 ? 128 : 16)));
    if (direction == UNPACK)
        __builtin_prefetch((const void *)((uintptr_t)packed + PREFETCHED_BYTES));
}

SPECIALIZED void copy_each(enum direction direction, uintptr_t address, uintptr_t stride, char *packed,
                           size_t bytes, size_t count, size_t piece)
{
    size_t pairs = count / 2;
    if (count * bytes > 2 * PREFETCHED_BYTES) {
#pragma GCC unroll 4
        for (; pairs > 0; pairs--, address += 2 * stride, packed += 2 * bytes) {
            prefetch(direction, address, stride, packed);
            copy_pair(direction, address, stride, packed, bytes, piece);
        }
    }
#pragma GCC unroll 2
    for (; pairs > 0; pairs--, address += 2 * stride, packed += 2 * bytes)
        copy_pair(direction, address, stride, packed, bytes, piece);
    if (count % 2)
        copy_short(direction, address, packed, bytes, piece);
}

SPECIALIZED void copy_strided(enum direction direction, uintptr_t address, uintptr_t stride, char *packed,
                              size_t bytes, size_t count, size_t piece)
{
    if (bytes == piece)
        copy_each(direction, address, stride, packed, piece, count, piece);
    else
        copy_each(direction, address, stride, packed, bytes, count, piece);
}

SPECIALIZED void copy_blocks(enum direction direction, const struct level *level, char *packed, size_t count)
{
    uintptr_t address = address_of(level);
    uintptr_t stride = level->node->stride;
    size_t bytes = level->node->bytes;
    if (bytes > 64)
        for (size_t i = 0; i < count; i++, address += stride, packed += bytes) {
            if (bytes < PREFETCHED_BYTES && count * bytes > 2 * PREFETCHED_BYTES)
                for (size_t line = 0; line < bytes; line += 64)
                    prefetch(direction, address + line, stride, packed + line);
            copy_piece(direction, address, packed, bytes);
        }
    else if (bytes >= 32)
        copy_strided(direction, address, stride, packed, bytes, count, 32);
    else if (bytes >= 16)
        copy_strided(direction, address, stride, packed, bytes, count, 16);
    else if (bytes >= 8)
        copy_strided(direction, address, stride, packed, bytes, count, 8);
    else if (bytes >= 4)
        copy_strided(direction, address, stride, packed, bytes, count, 4);
    else if (bytes >= 2)
        copy_strided(direction, address, stride, packed, bytes, count, 2);
    else
        copy_strided(direction, address, stride, packed, 1, count, 1);
}

SPECIALIZED void copy(enum direction direction, const struct rcoll_buffer *buffer, size_t offset,
                      char *packed, size_t left)
{
    assert(left > 0 && offset + left <= buffer->bytes);
    struct cursor cursor;
    struct level *level = seek(&cursor, buffer, &offset);

    /* The range may begin inside a block. */
    if (offset > 0) {
        size_t bytes = rcoll_min(left, level->node->bytes - offset);
        copy_block(direction, address_of(level) + offset, packed, bytes);
        level->iteration++;
        packed += bytes;
        left -= bytes;
    }
    while (left > 0) {
        level = next_block(&cursor, level);
        size_t bytes = level->node->bytes;
        if (left < bytes) {
            copy_block(direction, address_of(level), packed, left);
            return;
        }
        if (level->node->count == 1) { /* as in a struct or an irregular list */
            copy_block(direction, level->origin + level->node->offset, packed, bytes);
            level->iteration = 1;
            packed += bytes;
            left -= bytes;
            continue;
        }
        size_t count = level->node->count - level->iteration;
        if (count * bytes > left)
            count = left / bytes;
        copy_blocks(direction, level, packed, count);
        level->iteration += count;
        packed += count * bytes;
        left -= count * bytes;
    }
}

RCOLL_OUT_OF_LINE void rcoll_buffer_pack(const struct rcoll_buffer *buffer, size_t offset, void *packed,
                                         size_t bytes)
{
    copy(PACK, buffer, offset, packed, bytes);
}

RCOLL_OUT_OF_LINE void rcoll_buffer_unpack(const struct rcoll_buffer *buffer, size_t offset,
                                           const void *packed, size_t bytes)
{
    copy(UNPACK, buffer, offset, (char *)packed, bytes);
}

size_t rcoll_buffer_runs(const struct rcoll_buffer *buffer, size_t offset, size_t bytes,
                         struct rcoll_strided_run *runs, size_t *count)
{
    assert(bytes > 0 && offset + bytes <= buffer->bytes);
    struct cursor cursor;
    struct level *level = seek(&cursor, buffer, &offset);
    size_t left = bytes;
    size_t used = 0;
    for (; left > 0 && used < *count; offset = 0) {
        level = next_block(&cursor, level);
        const struct rcoll_layout_node *node = level->node;
        struct rcoll_strided_run run = {address_of(level) + offset, node->stride, 1,
                                        rcoll_min(left, node->bytes - offset)};
        if (run.bytes == node->bytes)
            run.count = rcoll_min(node->count - level->iteration, left / node->bytes);
        runs[used++] = run;
        level->iteration += run.count;
        left -= run.count * run.bytes;
    }
    *count = used;
    return bytes - left;
}
