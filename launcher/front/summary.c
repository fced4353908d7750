/* What a trace says about where the time went. */
#include "launcher/front/timeline.h"

#include "launcher/front/front.h"
#include "runtime/base/array.h"
#include "runtime/base/clock.h"
#include "runtime/status/text.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_NAMES = 80, MOST_LATE_RANKS = 5 };

struct total {
    struct rcoll_text name;
    int rank;
    uint64_t count;
    int64_t time;
};

/* One rank's part in a collective call. */
struct rank_event {
    const struct rcoll_event *event;
    int rank;
};

static int longest_first(const void *first, const void *second)
{
    const struct total *a = first;
    const struct total *b = second;
    return (a->time < b->time) - (a->time > b->time);
}

/* A request costs its rank only the time that it is waited for. */
static void print_times(const struct timeline *timelines, FILE *stream)
{
    struct total totals[MOST_NAMES] = {0};
    size_t names = 0;
    for (const struct timeline *line = timelines; line < timelines + rcoll_front.job->size; line++)
        for (size_t i = 0; i < line->count; i++) {
            const struct rcoll_event *event = &line->trace->events[i];
            struct rcoll_text name = rcoll_call_name(&event->call);
            size_t at = 0;
            while (at < names && strcmp(totals[at].name.text, name.text) != 0)
                at++;
            if (at == MOST_NAMES)
                continue;
            names += at == names;
            totals[at].name = name;
            totals[at].count += event->type != RCOLL_EVENT_WAIT;
            totals[at].time += event->type != RCOLL_EVENT_REQUEST ? event->end - event->begin : 0;
        }
    qsort(totals, names, sizeof *totals, longest_first);
    fprintf(stream, "\n  %-22s %10s %12s %12s", "summed over ranks", "calls", "seconds", "mean us");
    for (const struct total *total = totals; total < totals + names; total++)
        fprintf(stream, "\n  %-22s %10" PRIu64 " %12.6f %12.2f", total->name.text, total->count,
                (double)total->time / RCOLL_SECOND,
                (double)total->time / RCOLL_MICROSECOND / (double)(total->count ? total->count : 1));
}

static int by_call(const void *first, const void *second)
{
    const struct rcoll_event *a = ((const struct rank_event *)first)->event;
    const struct rcoll_event *b = ((const struct rank_event *)second)->event;
    if (a->program != b->program)
        return a->program - b->program;
    if (a->call.context != b->call.context)
        return a->call.context < b->call.context ? -1 : 1;
    return (a->call.number > b->call.number) - (a->call.number < b->call.number);
}

/* The last rank to begin a call is charged with the time that the others had spent in it by then. */
static void charge(const struct rank_event *call, const struct rank_event *end, struct total *charges)
{
    const struct rank_event *last = NULL;
    for (const struct rank_event *each = call; each < end; each++)
        if (each->event->type != RCOLL_EVENT_WAIT && (!last || each->event->begin > last->event->begin))
            last = each;
    if (!last)
        return;
    charges[last->rank].count++;
    for (const struct rank_event *each = call; each < end; each++) {
        int64_t until = each->event->end < last->event->begin ? each->event->end : last->event->begin;
        if (each->event->type != RCOLL_EVENT_REQUEST && until > each->event->begin)
            charges[last->rank].time += until - each->event->begin;
    }
}

static void print_late_ranks(const struct timeline *timelines, FILE *stream)
{
    const struct job *job = rcoll_front.job;
    struct total *charges = rcoll_zeroed((size_t)job->size, sizeof *charges);
    struct rank_event *events = NULL;
    size_t count = 0;
    for (int rank = 0; rank < job->size; rank++) {
        charges[rank].rank = rank;
        for (size_t i = 0; i < timelines[rank].count; i++) {
            const struct rcoll_event *event = &timelines[rank].trace->events[i];
            if (!rcoll_call_is_numbered(&event->call) || event->call.context == RCOLL_SELF_CONTEXT)
                continue;
            events = rcoll_need(rcoll_grown(events, count, sizeof *events));
            events[count++] = (struct rank_event){event, rank};
        }
    }
    if (count)
        qsort(events, count, sizeof *events, by_call);
    uint64_t calls = 0;
    for (size_t first = 0, end = 0; first < count; first = end, calls++) {
        while (end < count && by_call(&events[first], &events[end]) == 0)
            end++;
        charge(events + first, events + end, charges);
    }

    qsort(charges, (size_t)job->size, sizeof *charges, longest_first);
    for (int i = 0; i < job->size && i < MOST_LATE_RANKS && charges[i].time > 0; i++)
        fprintf(stream,
                "\n  rank %d on %s kept the others waiting for %.6f s, and came last to %" PRIu64
                " of %" PRIu64 " collectives",
                charges[i].rank, rcoll_front_host_of(charges[i].rank), (double)charges[i].time / RCOLL_SECOND,
                charges[i].count, calls);
    free(events);
    free(charges);
}

void rcoll_timeline_summarize(const struct timeline *timelines, FILE *stream)
{
    print_times(timelines, stream);
    print_late_ranks(timelines, stream);
}
