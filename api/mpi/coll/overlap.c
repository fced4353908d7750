/* Finds overlap among the blocks of an all-to-all or neighbourhood collective.
 *
 * Most calls receive into blocks in rising order, and send from another buffer, which one pass confirms. The
 * rest have their blocks sorted by address, so that each needs comparing only with those that start before
 * it. The sort is a radix sort, so the check costs no more for each block at 10,000 ranks than at 10. */
#include "api/mpi/coll/overlap.h"

#include "api/mpi/core/object.h"

#include <stdlib.h>

struct span {
    uintptr_t start, end;
    bool written;
};

static struct span span_of(const void *buffer, rcoll_block block, bool written)
{
    uintptr_t start = (uintptr_t)buffer + (uintptr_t)block.offset;
    return (struct span){start, start + block.bytes, written};
}

static bool are_plainly_apart(const rcoll_call *call, int sent, int received)
{
    uintptr_t start = 0, end = 0; /* of all the received blocks so far */
    for (int i = 0; i < received; i++) {
        struct span span = span_of(call->output, call->output_blocks[i], true);
        if (span.start == span.end)
            continue;
        if (span.start < end)
            return false;
        if (end == 0)
            start = span.start;
        end = span.end;
    }
    for (int i = 0; i < sent; i++) {
        struct span span = span_of(call->input, call->input_blocks[i], false);
        if (span.start < span.end && span.start < end && start < span.end)
            return false;
    }
    return true;
}

/* Sorts by start, moving the spans between the two arrays. Returns the array that they end in. */
static const struct span *sort(struct span *spans, struct span *spare, size_t count)
{
    enum { DIGIT_BITS = 6, DIGITS = 1 << DIGIT_BITS };

    uintptr_t differing_bits = 0;
    for (size_t i = 1; i < count; i++)
        differing_bits |= spans[i].start ^ spans[0].start;

    for (unsigned shift = 0; differing_bits; shift += DIGIT_BITS, differing_bits >>= DIGIT_BITS) {
        if (differing_bits % DIGITS == 0)
            continue;
        size_t next[DIGITS + 1] = {0}; /* where the next span with each digit goes */
        for (size_t i = 0; i < count; i++)
            next[(spans[i].start >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[next[(spans[i].start >> shift) % DIGITS]++] = spans[i];
        struct span *sorted = spare;
        spare = spans;
        spans = sorted;
    }
    return spans;
}

/* Blocks that are only read may overlap each other. */
static bool are_apart_in_order(const struct span *spans, size_t count, bool may_share)
{
    uintptr_t read_end = 0, written_end = 0;
    for (const struct span *span = spans; span < spans + count; span++) {
        if (span->written && span->start < written_end && !may_share)
            return FAIL(MPI_ERR_BUFFER, "two blocks of recvbuf overlap; check the counts and displacements");
        if (span->start < (span->written ? read_end : written_end))
            return FAIL(MPI_ERR_BUFFER,
                        "sendbuf and recvbuf overlap; no block may be both sent and received");
        uintptr_t *end = span->written ? &written_end : &read_end;
        if (span->end > *end)
            *end = span->end;
    }
    return true;
}

bool rcoll_mpi_blocks_are_apart(const rcoll_call *call, int sent, int received, int unchanged, bool may_share)
{
    if (are_plainly_apart(call, sent, received))
        return true;

    size_t most = (size_t)sent + (size_t)received, count = 0;
    struct span *spans = rcoll_mpi_allocate(2 * most, sizeof *spans);
    if (!spans)
        return false;
    for (int i = 0; i < sent; i++)
        if (call->input_blocks[i].bytes)
            spans[count++] = span_of(call->input, call->input_blocks[i], false);
    for (int i = 0; i < received; i++)
        if (call->output_blocks[i].bytes && i != unchanged)
            spans[count++] = span_of(call->output, call->output_blocks[i], true);
    bool apart = are_apart_in_order(sort(spans, spans + most, count), count, may_share);
    free(spans);
    return apart;
}
