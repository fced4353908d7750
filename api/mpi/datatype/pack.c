/* Packing and unpacking: one walk over a type's tree, which copies whole rows of runs at its leaves. */
#include "api/mpi/datatype/data.h"

#include <string.h>

struct cursor {
    char *packed;
    size_t left;
    bool unpacking;
};

/* With `piece` a constant, each copy is a load and a store. A run of up to two pieces takes two,
 * which overlap. */
ALWAYS_INLINE void copy_short_runs(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                                   size_t runs, size_t bytes, size_t piece)
{
    size_t rest = bytes - piece;
    if (rest == 0) {
        for (; runs; runs--, to += to_step, from += from_step)
            memcpy(to, from, piece);
        return;
    }
    for (; runs; runs--, to += to_step, from += from_step) {
        memcpy(to, from, piece);
        memcpy(to + rest, from + rest, piece);
    }
}

ALWAYS_INLINE void copy_runs(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step, size_t runs,
                             size_t bytes)
{
    if (bytes > 64) {
        for (; runs; runs--, to += to_step, from += from_step)
            memcpy(to, from, bytes);
    } else if (bytes >= 32) {
        copy_short_runs(to, to_step, from, from_step, runs, bytes, 32);
    } else if (bytes >= 16) {
        copy_short_runs(to, to_step, from, from_step, runs, bytes, 16);
    } else if (bytes >= 8) {
        copy_short_runs(to, to_step, from, from_step, runs, bytes, 8);
    } else if (bytes >= 4) {
        copy_short_runs(to, to_step, from, from_step, runs, bytes, 4);
    } else if (bytes >= 2) {
        copy_short_runs(to, to_step, from, from_step, runs, bytes, 2);
    } else if (bytes == 1) {
        copy_short_runs(to, to_step, from, from_step, runs, bytes, 1);
    }
}

/* Moves `runs` runs of `bytes` each, `step` apart in the program's memory. */
ALWAYS_INLINE void move(struct cursor *cursor, char *at, MPI_Count runs, MPI_Count step, MPI_Count bytes)
{
    size_t run = (size_t)bytes, whole = (size_t)runs, total = whole * run;
    if (total > cursor->left) { /* a short message ends here */
        total = cursor->left;
        whole = total / run;
        memcpy(add_offset(at, (MPI_Count)whole * step), cursor->packed + whole * run, total % run);
    }
    if (cursor->unpacking)
        copy_runs(at, step, cursor->packed, bytes, whole, run);
    else
        copy_runs(cursor->packed, bytes, at, step, whole, run);
    cursor->packed += total;
    cursor->left -= total;
}

static bool is_run(const struct block *block)
{
    return block->type->contiguous || (block->count == 1 && block->type->dense);
}

/* Walks `count` elements of `type`, `step` apart. */
static void walk(struct cursor *cursor, const struct datatype *type, char *base, MPI_Count count,
                 MPI_Count step)
{
    if (type->dense) {
        bool joined = step == type->size;
        move(cursor, add_offset(base, type->true_lb), joined ? 1 : count, step,
             joined ? count * type->size : type->size);
        return;
    }
    const struct block *first = type->blocks, *end = first + type->block_count;
    for (; count && cursor->left; count--, base = add_offset(base, step)) {
        if (type->block_count == 1 && is_run(first)) {
            move(cursor, add_offset(base, first->offset + first->type->true_lb), type->repeats, type->stride,
                 first->count * first->type->size);
            continue;
        }
        for (MPI_Count repeat = 0; repeat < type->repeats && cursor->left; repeat++) {
            for (const struct block *block = first; block < end; block++) {
                char *at = add_offset(base, repeat * type->stride + block->offset);
                if (is_run(block))
                    move(cursor, add_offset(at, block->type->true_lb), 1, 0,
                         block->count * block->type->size);
                else
                    walk(cursor, block->type, at, block->count, block->type->extent);
            }
        }
    }
}

void rcoll_mpi_pack(const struct data *data, void *packed)
{
    if (data->bytes)
        walk(&(struct cursor){packed, data->bytes, false}, data->type, data->base, data->count,
             data->type->extent);
}

void rcoll_mpi_unpack(const struct data *data, const void *packed, size_t bytes)
{
    if (bytes)
        walk(&(struct cursor){(char *)packed, bytes, true}, data->type, data->base, data->count,
             data->type->extent);
}
