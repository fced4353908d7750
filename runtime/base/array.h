/* Arrays that grow by one item at a time. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

/* Makes room for one more item in a malloc'ed array that holds `count` and has only ever grown by one.
 * Its capacity is then the next power of two, so nobody has to store it. False if memory ran out. */
#define RCOLL_GROW(array, count)                                             \
    __extension__({                                                          \
        void *grown_ = rcoll_grown(array, (size_t)(count), sizeof *(array)); \
        if (grown_)                                                          \
            (array) = grown_;                                                \
        grown_ != NULL;                                                      \
    })

/* The same as a function. It returns the array, which may have moved, or NULL and leaves it as it was. */
static inline void *rcoll_grown(void *array, size_t count, size_t item_bytes)
{
    return count & (count - 1) ? array : reallocarray(array, count ? 2 * count : 1, item_bytes);
}
