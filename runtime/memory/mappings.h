/* This process's memory mappings, as the kernel lists them in /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The addresses from `start` up to, but not including, `end`. */
struct rcoll_range {
    uintptr_t start, end;
};

static inline bool rcoll_ranges_overlap(struct rcoll_range a, struct rcoll_range b)
{
    return a.start < b.end && b.start < a.end;
}

struct rcoll_mapping {
    struct rcoll_range range;
    bool private_anonymous;
};

/* The list is in order of address, and the kernel writes only as much of it as is read. The heap and the
 * newest mappings come early. Returns NULL if there is no /proc; otherwise close it with fclose. */
FILE *rcoll_mappings_open(void);
bool rcoll_mappings_next(FILE *list, struct rcoll_mapping *mapping);

/* Whether the process has more than half of the mappings that vm.max_map_count allows. Reads the whole list.
 */
bool rcoll_mappings_are_scarce(void);
