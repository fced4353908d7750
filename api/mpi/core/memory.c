/* MPI_Alloc_mem and MPI_Free_mem. */
#include "api/mpi/core/info.h"

#include "runtime/base/parse.h"
#include "runtime/base/tree.h"

#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

/* Native memory comes in whole pages, and is registered. Less than a page is copied by every transport
 * anyway, so it comes from malloc. An alignment above a page is cut out of a larger native allocation. Blocks
 * of those two kinds are recorded for MPI_Free_mem. */
struct block {
    void *given;
    void *native; /* that it lies in, or NULL if it is from malloc */
};

static void *blocks; /* a tree, by `given` */

static bool read_alignment(MPI_Info info, size_t *alignment)
{
    char text[MPI_MAX_INFO_VAL + 1];
    *alignment = _Alignof(max_align_t);
    if (!rcoll_mpi_info_hint(info, "mpi_minimum_memory_alignment", text))
        return true;
    int64_t value = rcoll_parse_whole(text, INT64_MAX);
    if (value < 0 || (value & (value - 1)))
        return FAIL(MPI_ERR_INFO_VALUE, "mpi_minimum_memory_alignment is \"%s\", but must be a power of two",
                    text);
    if ((size_t)value > *alignment)
        *alignment = (size_t)value;
    return true;
}

static void free_block(struct block *block)
{
    if (block->native)
        rcoll_free(block->native);
    else
        free(block->given);
    free(block);
}

static bool allocate(size_t bytes, size_t alignment, void **memory)
{
    size_t page = (size_t)getpagesize();
    if (bytes >= page && alignment <= page)
        return native_ok(rcoll_alloc(bytes, memory));

    struct block *block = rcoll_mpi_allocate(1, sizeof *block);
    if (!block)
        return false;
    if (alignment <= page) {
        block->given = aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
    } else if (native_ok(rcoll_alloc(bytes + alignment, &block->native))) {
        block->given = (char *)block->native + -(uintptr_t)block->native % alignment;
    } else {
        free(block);
        return false;
    }
    rcoll_mpi_lock();
    bool recorded = block->given && rcoll_tree_add(&blocks, &block->given);
    rcoll_mpi_unlock();
    if (!recorded) {
        free_block(block);
        return FAIL(MPI_ERR_NO_MEM, "cannot allocate %zu bytes", bytes);
    }
    *memory = block->given;
    return true;
}

/* Returns the record of a block, if it has one, and forgets it. */
static struct block *take_block(void *memory)
{
    rcoll_mpi_lock();
    const void *entry = rcoll_tree_find(&blocks, &memory);
    if (entry)
        rcoll_tree_remove(&blocks, entry);
    rcoll_mpi_unlock();
    return entry ? RCOLL_OWNER(entry, struct block, given) : NULL;
}

ENTRY(MPI_Alloc_mem, MPI_Aint size, MPI_Info info, void *baseptr)
{
    size_t alignment;
    if (!NOT_NEGATIVE(MPI_ERR_ARG, size) || !rcoll_mpi_info_check(info) || !NOT_NULL(baseptr) ||
        !read_alignment(info, &alignment))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, allocate(size ? (size_t)size : 1, alignment, baseptr));
}

ENTRY(MPI_Free_mem, void *base)
{
    struct block *block = take_block(base);
    if (block)
        free_block(block);
    if (block || !base || native_ok(rcoll_free(base)))
        return MPI_SUCCESS;
    rcoll_mpi_set_error_class(MPI_ERR_BASE);
    return RAISE(NO_COMM);
}
