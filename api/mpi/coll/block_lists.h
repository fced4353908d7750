/* Buffers whose blocks are described one by one, in the v, w and neighbourhood collectives. */
#pragma once

#include "api/mpi/coll/buffers.h"

/* Where an array is NULL, the single value beside it serves all blocks. */
struct block_list {
    const void *buffer;
    const count_type *counts;
    MPI_Count count;
    const MPI_Datatype *types;
    MPI_Datatype type;
    const displacement_type *displacements; /* in bytes if `types` is given, and otherwise in elements */
    const MPI_Aint *addresses;
    MPI_Count step; /* in elements, from one block to the next */
    struct argument_names names;
};

/* The lists of a v collective, and of a w collective. Each is NULL, with the error set, if an array is
 * missing. */
#define VARYING(buffer_, counts_, displacements_, type_)                              \
    (NOT_NULL(counts_) && NOT_NULL(displacements_)                                    \
         ? &(struct block_list){.buffer = (buffer_),                                  \
                                .counts = (counts_),                                  \
                                .type = (type_),                                      \
                                .displacements = (displacements_),                    \
                                .names = {#buffer_, "an entry of " #counts_, #type_}} \
         : NULL)

#define TYPED(buffer_, counts_, field, offsets, types_)                                               \
    (NOT_NULL(counts_) && NOT_NULL(offsets) && NOT_NULL(types_)                                       \
         ? &(struct block_list){.buffer = (buffer_),                                                  \
                                .counts = (counts_),                                                  \
                                .types = (types_),                                                    \
                                .field = (offsets),                                                   \
                                .names = {#buffer_, "an entry of " #counts_, "an entry of " #types_}} \
         : NULL)

static inline bool find_block(const struct block_list *list, int slot, struct data *data)
{
    MPI_Count count = list->counts ? list->counts[slot] : list->count;
    /* Programs leave the types of empty blocks unset. */
    MPI_Datatype handle = !list->types ? list->type : count ? list->types[slot] : MPI_BYTE;
    struct datatype *type = find_type_of(count, handle, list->names.type);
    if (!type)
        return false;
    MPI_Count offset = list->addresses       ? list->addresses[slot]
                       : list->displacements ? list->displacements[slot]
                                             : slot * list->step;
    if (!list->types)
        offset = (MPI_Count)((uint64_t)offset * (uint64_t)type->extent);
    return check_data(data, add_offset(list->buffer, offset), count, type, list->names);
}

/* Makes `count` blocks one side of the call: those at `slots`, or else the first ones. */
static inline bool add_blocks(struct collective *collective, enum side side, unsigned access,
                              const struct block_list *list, const int *slots, int count)
{
    rcoll_block *blocks = list ? rcoll_mpi_collective_blocks(collective, side) : NULL;
    if (!blocks)
        return false;
    if (list->buffer == MPI_IN_PLACE)
        return FAIL(MPI_ERR_BUFFER, "%s is MPI_IN_PLACE, which is not allowed here", list->names.buffer);
    /* Offsets count from the first block, since the buffer may be MPI_BOTTOM and blocks may be staged. */
    void *base = NULL;
    bool has_base = false;
    struct gaps *gaps = NULL;
    for (int i = 0; i < count; i++) {
        struct data data;
        if (!find_block(list, slots ? slots[i] : i, &data))
            return false;
        void *address = data.base;
        bool is_packed = data.bytes && !is_contiguous(&data) && !collective->stages;
        if (!is_packed && data.bytes && !contiguous_or_staged(&collective->staging, data, access, &address))
            return false;
        if (!has_base && data.bytes)
            base = address;
        has_base |= data.bytes > 0;
        blocks[i] =
            (rcoll_block){data.bytes ? (ptrdiff_t)((uintptr_t)address - (uintptr_t)base) : 0, data.bytes};
        if (is_packed && !gaps) {
            gaps = rcoll_mpi_collective_gaps(collective, side, count);
            if (!gaps)
                return false;
            memcpy(gaps->covered, blocks, (size_t)i * sizeof *blocks);
        }
        if (gaps) {
            gaps->layouts[i] = is_packed ? layout_of(data.type) : NULL;
            gaps->covered[i] =
                is_packed ? (rcoll_block){(ptrdiff_t)((uintptr_t)first_byte(&data) - (uintptr_t)base), 1}
                          : blocks[i];
        }
    }
    set_buffer(collective, side, base);
    if (side == INPUT)
        collective->call.input_blocks = blocks;
    else
        collective->call.output_blocks = blocks;
    return true;
}
