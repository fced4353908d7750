#pragma once

#include <string.h>

/* As memcpy, but 4 to 16 bytes are copied inline, and the pointers may be NULL if there are no bytes. */
static inline void rcoll_copy(void *to, const void *from, size_t bytes)
{
    char *target = (char *)to;
    const char *source = (const char *)from;
    if (bytes > 16 || (bytes < 4 && bytes > 0)) {
        memcpy(target, source, bytes);
    } else if (bytes >= 8) {
        memcpy(target, source, 8);
        memcpy(target + bytes - 8, source + bytes - 8, 8);
    } else if (bytes > 0) {
        memcpy(target, source, 4);
        memcpy(target + bytes - 4, source + bytes - 4, 4);
    }
}
