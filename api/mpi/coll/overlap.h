/* Collectives whose blocks share memory.
 *
 * The standard forbids that. But other MPIs accept the same buffer twice where the program means
 * MPI_IN_PLACE, so this one does too. Any other overlap would corrupt data. Staged data is a copy, and
 * overlaps nothing. Data with gaps may lie between the bytes of other data, so its extent proves nothing. */
#pragma once

#include "api/mpi/core/entry.h"

static inline bool overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
    return (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes && a_bytes &&
           b_bytes;
}

static inline bool refuse_overlap(void)
{
    return FAIL(MPI_ERR_BUFFER, "sendbuf and recvbuf overlap; use separate buffers, or MPI_IN_PLACE");
}

/* Fails if one of the call's first `received` output blocks overlaps one of its first `sent` input blocks, or
 * another output block unless those `may_share`. Output block `unchanged` is left out; pass -1 to check them
 * all. Takes linear time. */
bool rcoll_mpi_blocks_are_apart(const rcoll_call *call, int sent, int received, int unchanged,
                                bool may_share);
