/* MPI_Alloc_mem and MPI_Free_mem. */
#include "api/mpi/core/info.h"

#include "runtime/base/parse.h"

#include <stdlib.h>
#include <unistd.h>

/* Native memory is aligned to a page. A stricter alignment is cut out of a larger allocation, whose start is
 * kept here for MPI_Free_mem. */
static struct aligned {
    struct aligned *next;
    void *given, *allocation;
} * aligned_list;

static bool read_alignment(MPI_Info info, size_t *alignment)
{
    char text[MPI_MAX_INFO_VAL + 1];
    *alignment = 1;
    if (!rcoll_mpi_info_hint(info, "mpi_minimum_memory_alignment", text))
        return true;
    int64_t value = rcoll_parse_whole(text, INT64_MAX);
    if (value < 0 || (value & (value - 1)))
        return FAIL(MPI_ERR_INFO_VALUE, "mpi_minimum_memory_alignment is \"%s\", but must be a power of two",
                    text);
    *alignment = (size_t)value;
    return true;
}

static bool allocate(size_t bytes, size_t alignment, void **memory)
{
    if (alignment <= (size_t)getpagesize())
        return native_ok(rcoll_alloc(bytes, memory));

    struct aligned *entry = rcoll_mpi_allocate(1, sizeof *entry);
    if (!entry || !native_ok(rcoll_alloc(bytes + alignment, &entry->allocation))) {
        free(entry);
        return false;
    }
    *memory = entry->given = (char *)entry->allocation + -(uintptr_t)entry->allocation % alignment;
    rcoll_mpi_lock();
    entry->next = aligned_list;
    aligned_list = entry;
    rcoll_mpi_unlock();
    return true;
}

/* Returns the native allocation that `memory` lies in, and forgets it. */
static void *take_allocation(void *memory)
{
    rcoll_mpi_lock();
    struct aligned **link = &aligned_list;
    while (*link && (*link)->given != memory)
        link = &(*link)->next;
    struct aligned *entry = *link;
    if (entry) {
        *link = entry->next;
        memory = entry->allocation;
    }
    rcoll_mpi_unlock();
    free(entry);
    return memory;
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
    if (!base || native_ok(rcoll_free(take_allocation(base))))
        return MPI_SUCCESS;
    rcoll_mpi_set_error_class(MPI_ERR_BASE);
    return RAISE(NO_COMM);
}
