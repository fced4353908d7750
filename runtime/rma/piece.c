/* Applies a piece of an access to memory of this process. The origin does this to a part that it has mapped,
 * and the target does it for a message. For an atomic access, the caller holds the accumulate lock. */
#include "runtime/base/numbers.h"
#include "runtime/datatype/kernel.h"
#include "runtime/datatype/layout.h"
#include "runtime/rma/private.h"

bool rcoll_effect_is_valid(struct rcoll_effect effect)
{
    if (effect.action != RCOLL_ACCUMULATE)
        return effect.action <= RCOLL_COMPARE_AND_SWAP && effect.element_bytes - 1U < RCOLL_FRAGMENT_UNIT;
    size_t whole = rcoll_type_bytes(effect.type);
    bool is_packed_pair = effect.op >= RCOLL_OP_MINLOC && effect.element_bytes > sizeof(int32_t) &&
                          effect.element_bytes < whole;
    return rcoll_kernel_find(effect.type, effect.op) && (effect.element_bytes == whole || is_packed_pair);
}

/* Copies between the runs and their packed form. */
static void copy_runs(const struct rma_piece *piece, uintptr_t part, char *packed, bool gathers)
{
    for (const struct rcoll_strided_run *run = piece->runs; run < piece->runs + piece->run_count; run++) {
        rcoll_layout layout = {.root = {.stride = run->stride, .count = 1, .bytes = run->bytes}};
        struct rcoll_buffer buffer = {.base = (void *)(part + run->offset),
                                      .bytes = run->count * run->bytes,
                                      .layout = run->count > 1 ? &layout : NULL};
        if (gathers)
            rcoll_buffer_read(&buffer, 0, packed, buffer.bytes);
        else
            rcoll_buffer_write(&buffer, 0, packed, buffer.bytes);
        packed += buffer.bytes;
    }
}

/* A pair of a value and an int is packed without the gaps that its kernel expects. */
static void reduce_packed_pairs(rcoll_kernel *kernel, size_t element_bytes, char *data, const char *operands,
                                size_t bytes)
{
    size_t value_bytes = element_bytes - sizeof(int32_t);
    size_t location = rcoll_max(value_bytes, sizeof(int32_t));
    for (size_t at = 0; at < bytes; at += element_bytes) {
        char left[RCOLL_FRAGMENT_UNIT] = {0}, right[RCOLL_FRAGMENT_UNIT] = {0};
        memcpy(left, data + at, value_bytes);
        memcpy(left + location, data + at + value_bytes, sizeof(int32_t));
        memcpy(right, operands + at, value_bytes);
        memcpy(right + location, operands + at + value_bytes, sizeof(int32_t));
        kernel(left, left, right, 1);
        memcpy(data + at, left, value_bytes);
        memcpy(data + at + value_bytes, left + location, sizeof(int32_t));
    }
}

static void reduce(const struct rma_piece *piece, char *data)
{
    struct rcoll_effect effect = piece->effect;
    rcoll_kernel *kernel = rcoll_kernel_find(effect.type, effect.op);
    if (effect.element_bytes != rcoll_type_bytes(effect.type))
        reduce_packed_pairs(kernel, effect.element_bytes, data, piece->operands, piece->bytes);
    else
        kernel(data, data, piece->operands, (uint32_t)piece->bytes / effect.element_bytes);
}

void rcoll_piece_apply(const struct rma_piece *piece, uintptr_t part, const struct rcoll_buffer *result,
                       size_t at)
{
    static char gathered[RMA_PIECE_BYTES];
    rcoll_action action = piece->effect.action;
    bool replaces = action == RCOLL_PUT || action == RCOLL_REPLACE;
    bool has_gaps = !rma_is_one_block(piece);
    char *data = has_gaps ? gathered : (char *)(part + piece->runs->offset);
    if (has_gaps && (piece->effect.fetches || !replaces))
        copy_runs(piece, part, gathered, true);
    if (piece->effect.fetches)
        rcoll_buffer_write(result, at, data, piece->bytes);

    if (action == RCOLL_COMPARE_AND_SWAP)
        replaces = memcmp(data, piece->operands + piece->bytes, piece->bytes) == 0;
    if (action == RCOLL_ACCUMULATE)
        reduce(piece, data);
    if (has_gaps && (replaces || action == RCOLL_ACCUMULATE))
        copy_runs(piece, part, replaces ? (char *)piece->operands : gathered, false);
    else if (replaces)
        rcoll_copy(data, piece->operands, piece->bytes);
}
