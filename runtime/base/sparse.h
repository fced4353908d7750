/* A table with an entry for every rank, of which few are ever used. It starts as zeros, and a page of it
 * takes memory only once it is written. So using an entry cannot fail, and needs no pointer to follow. */
#pragma once

#include <stddef.h>
#include <sys/mman.h>

/* NULL if there is no address space. */
static inline void *rcoll_sparse_table(int entries, size_t entry_bytes)
{
    size_t bytes = (size_t)entries * entry_bytes;
    void *table =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED)
        return NULL;
    /* One write would otherwise bring in a huge page, which holds thousands of entries. */
    madvise(table, bytes, MADV_NOHUGEPAGE);
    return table;
}

static inline void rcoll_sparse_table_free(void *table, int entries, size_t entry_bytes)
{
    if (table)
        munmap(table, (size_t)entries * entry_bytes);
}
