#include "collectives/plan/hazards.h"

#include "runtime/base/array.h"
#include "runtime/base/numbers.h"

enum { NONE = -1, FIRST_RANGES = 16 };

/* A buffer's ranges are linked in order, and each ends where the next starts. Range 0 starts below every
 * position. The others also form a search tree, since an alltoallv's blocks may lie in any order. The tree is
 * a treap: no range has a higher priority than its parent, and random priorities keep it shallow. */
struct rcoll_range {
    ptrdiff_t start;
    int writer;  /* a step, or NONE */
    int readers; /* the head of a list in hazards->readers, or NONE */
    int next;
    int children[2]; /* before and after it, or 0 */
};

/* Lists only grow at the front, so the halves of a split range can share one. */
struct rcoll_reader {
    int step;
    int next;
};

static int range_at(const struct rcoll_hazards *hazards, ptrdiff_t position)
{
    int found = 0;
    for (int at = hazards->root; at;) {
        bool after = position >= hazards->ranges[at].start;
        if (after)
            found = at;
        at = hazards->ranges[at].children[after];
    }
    return found;
}

void rcoll_hazards_visit(const struct rcoll_hazards *hazards, ptrdiff_t start, ptrdiff_t end, bool writes,
                         void (*visit)(void *context, int step), void *context)
{
    const struct rcoll_range *ranges = hazards->ranges;
    for (int i = range_at(hazards, start); ranges && i != NONE && ranges[i].start < end; i = ranges[i].next) {
        if (ranges[i].writer != NONE)
            visit(context, ranges[i].writer);
        for (int r = ranges[i].readers; writes && r != NONE; r = hazards->readers[r].next)
            visit(context, hazards->readers[r].step);
    }
}

static uint64_t priority(int range)
{
    return rcoll_mix(rcoll_mix(0, (uint64_t)range), 0);
}

/* The range goes as deep as its priority allows. The subtree that was there is split into its children. */
static void add_to_tree(struct rcoll_hazards *hazards, int added)
{
    struct rcoll_range *ranges = hazards->ranges;
    ptrdiff_t start = ranges[added].start;
    int *link = &hazards->root;
    while (*link && priority(*link) > priority(added))
        link = &ranges[*link].children[start > ranges[*link].start];
    int *sides[] = {&ranges[added].children[0], &ranges[added].children[1]};
    for (int at = *link; at;) {
        bool after = ranges[at].start > start;
        *sides[after] = at;
        sides[after] = &ranges[at].children[!after];
        at = *sides[after];
    }
    *sides[0] = *sides[1] = 0;
    *link = added;
}

/* Returns the range that starts exactly at the position, or NONE if memory ran out. */
static int split_at(struct rcoll_hazards *hazards, ptrdiff_t position)
{
    int before = range_at(hazards, position);
    if (hazards->ranges[before].start == position)
        return before;
    if (hazards->range_count >= FIRST_RANGES && !RCOLL_GROW(hazards->ranges, hazards->range_count))
        return NONE;
    int added = hazards->range_count++;
    hazards->ranges[added] = hazards->ranges[before];
    hazards->ranges[added].start = position;
    hazards->ranges[before].next = added;
    add_to_tree(hazards, added);
    return added;
}

bool rcoll_hazards_record(struct rcoll_hazards *hazards, ptrdiff_t start, ptrdiff_t end, bool writes,
                          int step)
{
    if (!hazards->ranges) {
        hazards->ranges = malloc(FIRST_RANGES * sizeof *hazards->ranges);
        if (!hazards->ranges)
            return false;
        hazards->ranges[0] =
            (struct rcoll_range){.start = PTRDIFF_MIN, .writer = NONE, .readers = NONE, .next = NONE};
        hazards->range_count = 1;
    }
    int first = split_at(hazards, start);
    int last = first == NONE ? NONE : split_at(hazards, end);
    if (last == NONE)
        return false;
    for (int i = first; i != last; i = hazards->ranges[i].next) {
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
    return true;
}

void rcoll_hazards_clear(struct rcoll_hazards *hazards)
{
    free(hazards->ranges);
    free(hazards->readers);
    *hazards = (struct rcoll_hazards){0};
}
