#include "collectives/plan/hazards.h"

#include "runtime/base/array.h"

#include <string.h>

enum { NONE = -1 };

struct rcoll_range {
    ptrdiff_t start;
    int writer;  /* a step, or NONE */
    int readers; /* the head of a list in hazards->readers, or NONE */
};

/* Lists only grow at the front, so the halves of a split range can share one. */
struct rcoll_reader {
    int step;
    int next;
};

/* The last range that starts at or before the position, or NONE. */
static int range_at(const struct rcoll_hazards *hazards, ptrdiff_t position)
{
    int low = NONE;
    for (int high = hazards->range_count; high - low > 1;) {
        int middle = (low + high) / 2;
        if (hazards->ranges[middle].start <= position)
            low = middle;
        else
            high = middle;
    }
    return low;
}

void rcoll_hazards_visit(const struct rcoll_hazards *hazards, ptrdiff_t start, ptrdiff_t end, bool writes,
                         void (*visit)(void *context, int step), void *context)
{
    int first = range_at(hazards, start);
    for (int i = first == NONE ? 0 : first; i < hazards->range_count && hazards->ranges[i].start < end; i++) {
        const struct rcoll_range *range = &hazards->ranges[i];
        if (range->writer != NONE)
            visit(context, range->writer);
        for (int r = range->readers; writes && r != NONE; r = hazards->readers[r].next)
            visit(context, hazards->readers[r].step);
    }
}

/* Returns the range that starts exactly at the position, or NONE if memory ran out. */
static int split_at(struct rcoll_hazards *hazards, ptrdiff_t position)
{
    int before = range_at(hazards, position);
    if (before != NONE && hazards->ranges[before].start == position)
        return before;
    if (!RCOLL_GROW(hazards->ranges, hazards->range_count))
        return NONE;
    struct rcoll_range *added = &hazards->ranges[before + 1];
    memmove(added + 1, added, (size_t)(hazards->range_count++ - before - 1) * sizeof *added);
    *added = before == NONE ? (struct rcoll_range){.writer = NONE, .readers = NONE} : added[-1];
    added->start = position;
    return before + 1;
}

bool rcoll_hazards_record(struct rcoll_hazards *hazards, ptrdiff_t start, ptrdiff_t end, bool writes,
                          int step)
{
    int first = split_at(hazards, start);
    int last = first == NONE ? NONE : split_at(hazards, end);
    for (int i = first; i < last; i++) {
        struct rcoll_range *range = &hazards->ranges[i];
        if (writes) {
            range->writer = step;
            range->readers = NONE;
            continue;
        }
        if (!RCOLL_GROW(hazards->readers, hazards->reader_count))
            return false;
        hazards->readers[hazards->reader_count] = (struct rcoll_reader){step, range->readers};
        range->readers = hazards->reader_count++;
    }
    return last != NONE;
}

void rcoll_hazards_clear(struct rcoll_hazards *hazards)
{
    free(hazards->ranges);
    free(hazards->readers);
    *hazards = (struct rcoll_hazards){0};
}
