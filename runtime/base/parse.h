/* Numbers and words in text that users write. Numbers have no sign, and do not depend on the locale.
 * The inline functions need no library, so the benchmarks use them too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads decimal digits, and moves *text past them. Returns -1 if there are none, or if they exceed `most`. */
static inline int64_t rcoll_scan_whole(const char **text, int64_t most)
{
    const char *at = *text;
    int64_t value = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *at - '0', &value))
            return -1;
    if (at == *text || value > most)
        return -1;
    *text = at;
    return value;
}

/* The same, where the number must be all of the text. */
static inline int64_t rcoll_parse_whole(const char *text, int64_t most)
{
    int64_t value = rcoll_scan_whole(&text, most);
    return *text ? -1 : value;
}

/* These return -1 unless the text is a number such as 30 or 0.5, or a length such as 4096, 64K or 1.5GiB. */
double rcoll_parse_decimal(const char *text);
double rcoll_parse_length(const char *text);

/* The place of a word in a list such as "auto|shm", or -1. `compare` is strncmp or strncasecmp. */
int rcoll_index_of_word(const char *words, const char *word, size_t length,
                        int (*compare)(const char *, const char *, size_t));
/* Whether a word, which may be NULL, is in such a list. Case does not matter. */
bool rcoll_is_one_of(const char *word, const char *words);
