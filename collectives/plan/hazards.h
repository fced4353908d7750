/* Finds the data hazards among a plan's steps. For each range of one buffer, it records the step that wrote
 * the range last and the steps that have read it since. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct rcoll_hazards {
    struct rcoll_range *ranges;
    struct rcoll_reader *readers;
    int range_count, reader_count;
    int root; /* of the search tree of ranges, or 0 */
};

/* Calls `visit` for every step that such an access would have to wait for, possibly more than once. */
void rcoll_hazards_visit(const struct rcoll_hazards *hazards, ptrdiff_t start, ptrdiff_t end, bool writes,
                         void (*visit)(void *context, int step), void *context);
/* Returns false if memory ran out. */
bool rcoll_hazards_record(struct rcoll_hazards *hazards, ptrdiff_t start, ptrdiff_t end, bool writes,
                          int step);
void rcoll_hazards_clear(struct rcoll_hazards *hazards);
