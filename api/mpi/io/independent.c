/* One rank's own reads and writes.
 *
 * A read of short runs fetches the holes between them too, in one system call; this is called data sieving.
 * A write never sieves. It would have to write the holes back, and could undo another rank's write. */
#include "api/mpi/io/file.h"

#include "runtime/base/numbers.h"

#include <stdlib.h>

enum {
    PARTS_AT_ONCE = 64,
    /* The most that is packed or sieved at a time. */
    CHUNK_BYTES = 1 << 20,
    /* Holes are read if runs are at most this far apart, as copying this much costs about a system call. */
    SIEVED_STRIDE = 4096,
};

/* The bytes from `index` to `end` of a transfer's region, and their place in memory. */
struct chunk {
    size_t index, end;
    char *packed;
};

static char *new_chunk(size_t bytes)
{
    char *memory = malloc(rcoll_min(bytes, CHUNK_BYTES));
    if (!memory)
        rcoll_mpi_set_error(MPI_ERR_NO_MEM, "cannot allocate a buffer for the file's data");
    return memory;
}

/* Moves one run, and adds it to what has been moved. */
static bool move_run(struct file_transfer *transfer, const struct chunk *chunk, MPI_Offset position,
                     size_t bytes, bool *at_end)
{
    char *packed = chunk->packed + (transfer->moved - chunk->index);
    size_t moved = bytes;
    bool ok = transfer->writing ? rcoll_mpi_file_write(transfer->file, packed, bytes, position)
                                : rcoll_mpi_file_read(transfer->file, packed, &moved, position);
    transfer->moved += moved;
    *at_end = moved < bytes;
    return ok;
}

static bool move_runs(struct file_transfer *transfer, const struct chunk *chunk)
{
    MPI_Offset run = 0; /* the run that has been found so far, which the next block may continue */
    size_t run_bytes = 0;
    bool at_end;
    for (size_t index = chunk->index, bytes; index < chunk->end; index += bytes) {
        rcoll_layout_part parts[PARTS_AT_ONCE];
        size_t count = LENGTH(parts);
        bytes = chunk->end - index;
        rcoll_mpi_region_list(&transfer->region, index, &bytes, parts, &count);
        for (const rcoll_layout_part *part = parts; part < parts + count; part++) {
            for (size_t i = 0; i < part->count; i++) {
                MPI_Offset block = part->offset + (MPI_Offset)i * part->stride;
                if (block != run + (MPI_Offset)run_bytes) {
                    if (!move_run(transfer, chunk, run, run_bytes, &at_end))
                        return false;
                    if (at_end)
                        return true;
                    run = block;
                    run_bytes = 0;
                }
                run_bytes += part->length;
            }
        }
    }
    return move_run(transfer, chunk, run, run_bytes, &at_end);
}

static bool sieve(struct file_transfer *transfer, const struct chunk *chunk, char *span)
{
    const struct region *region = &transfer->region;
    while (transfer->moved < chunk->end) {
        size_t index = transfer->moved;
        MPI_Offset low = rcoll_mpi_region_position(region, index);
        MPI_Offset limit = low + (MPI_Offset)rcoll_min((size_t)(region->high - low), CHUNK_BYTES);
        size_t end = rcoll_min(rcoll_mpi_region_index(region, index, limit), chunk->end);
        size_t wanted = (size_t)(rcoll_mpi_region_position(region, end - 1) + 1 - low), got = wanted;
        if (!rcoll_mpi_file_read(transfer->file, span, &got, low))
            return false;
        if (got < wanted)
            end = rcoll_mpi_region_index(region, index, low + (MPI_Offset)got);
        rcoll_pack(add_offset(span, region->base - low), region->layout, region->skipped + index,
                   chunk->packed + (index - chunk->index), end - index);
        transfer->moved = end;
        if (got < wanted)
            break;
    }
    return true;
}

static bool is_sieved(const struct file_transfer *transfer)
{
    const struct region *region = &transfer->region;
    if (transfer->writing || !region->layout || !region->ascending)
        return false;
    size_t runs = region->bytes / transfer->file->view.run_bytes;
    return runs > 1 && (size_t)(region->high - region->low) / runs <= SIEVED_STRIDE;
}

/* `staging` is for memory with gaps, and `span` for sieving. Each is NULL if it is not needed. */
static bool move_chunks(struct file_transfer *transfer, char *staging, char *span)
{
    const struct native_buffer *memory = &transfer->memory;
    size_t bytes = transfer->region.bytes;
    for (size_t index = 0; index < bytes && transfer->moved == index; index += CHUNK_BYTES) {
        struct chunk chunk = {0, bytes, memory->base};
        if (staging)
            chunk = (struct chunk){index, rcoll_min(bytes, index + CHUNK_BYTES), staging};
        if (staging && transfer->writing)
            rcoll_pack(memory->base, memory->layout, index, staging, chunk.end - index);
        if (!(span ? sieve(transfer, &chunk, span) : move_runs(transfer, &chunk)))
            return false;
        if (!staging)
            break;
        if (!transfer->writing)
            rcoll_unpack(memory->base, memory->layout, index, staging, transfer->moved - index);
    }
    return true;
}

static bool move_all(struct file_transfer *transfer)
{
    const struct region *region = &transfer->region;
    if (!region->layout && !transfer->memory.layout) {
        struct chunk whole = {0, region->bytes, transfer->memory.base};
        return move_run(transfer, &whole, region->low, region->bytes, &(bool){false});
    }
    bool sieved = is_sieved(transfer);
    char *staging = transfer->memory.layout ? new_chunk(region->bytes) : NULL;
    char *span = sieved ? new_chunk((size_t)(region->high - region->low)) : NULL;
    bool ok =
        (staging || !transfer->memory.layout) && (span || !sieved) && move_chunks(transfer, staging, span);
    free(staging);
    free(span);
    return ok;
}

bool rcoll_mpi_file_transfer(struct file_transfer *transfer)
{
    const struct region *region = &transfer->region;
    transfer->moved = 0;
    if (region->bytes == 0)
        return true;
    return rcoll_mpi_file_lock(transfer->file, region->low, region->high, transfer->writing) &&
           rcoll_mpi_file_unlock(transfer->file, region->low, region->high, move_all(transfer));
}
