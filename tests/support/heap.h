/* For rank programs that put a bound on the library's memory. */
#pragma once

#include <malloc.h>

/* A sanitizer has an allocator of its own, of which mallinfo2 knows nothing. Otherwise this is NULL. */
__attribute__((weak)) size_t sanitizer_heap_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");

/* The bytes that malloc has given out and that have not been freed. */
static inline size_t heap_bytes(void)
{
    if (sanitizer_heap_bytes)
        return sanitizer_heap_bytes();
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}
