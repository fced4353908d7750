#include "launcher/front/timeline.h"

#include "launcher/front/output.h"
#include "runtime/status/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *file_name;
static FILE *file;
static struct timeline *timelines;

/* The name counts too, because some file systems show every file as executable. */
static bool is_program(const char *path)
{
    const char *extension = strrchr(path, '.');
    if (extension && strcmp(extension, ".json") == 0)
        return false;
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR);
}

void rcoll_timeline_open(const char *path)
{
    /* A user who thinks that --trace takes no value names their program here. */
    if (is_program(path))
        rcoll_die(STATUS_USAGE, "--trace would overwrite the program '%s'; name a file, such as trace.json",
                  path);
    file_name = path;
    file = fopen(path, "we");
    if (!file)
        rcoll_die(STATUS_USAGE, "--trace: cannot write to '%s': %m", path);
    timelines = rcoll_zeroed((size_t)rcoll_front.job->size, sizeof *timelines);
}

bool rcoll_timeline_take(const struct message *trace)
{
    if (!file || trace->length < sizeof(struct rcoll_trace) || timelines[trace->rank].trace)
        return false;
    timelines[trace->rank] =
        (struct timeline){memcpy(rcoll_zeroed(trace->length, 1), trace->data, trace->length),
                          (trace->length - sizeof(struct rcoll_trace)) / sizeof(struct rcoll_event)};
    return true;
}

/* Clocks drift, so the offset is interpolated if the job ran long enough to take a second sample. */
static int64_t on_common_clock(int64_t time, const struct rcoll_clock_sample samples[2])
{
    double drift = samples[1].at > samples[0].at ? (double)(samples[1].offset - samples[0].offset) /
                                                       (double)(samples[1].at - samples[0].at)
                                                 : 0;
    return time + samples[0].offset + (int64_t)(drift * (double)(time - samples[0].at));
}

/* Puts all events on one clock, and returns the earliest time. A call that never returned is made to end at
 * the latest time. */
static int64_t align(int size)
{
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    for (struct timeline *line = timelines; line < timelines + size; line++) {
        int64_t host = line->count ? line->trace->host : -1;
        if (host < 0 || host >= size || !timelines[host].trace) {
            line->count = 0;
            continue;
        }
        const struct rcoll_clock_sample *samples = timelines[host].trace->clock_samples;
        for (size_t i = 0; i < line->count; i++) {
            struct rcoll_event *event = &line->trace->events[i];
            /* Its rank was killed in the middle of recording it. */
            if (event->begin == 0) {
                line->count = i;
                break;
            }
            event->begin = on_common_clock(event->begin, samples);
            event->end = event->end ? on_common_clock(event->end, samples) : 0;
            first = event->begin < first ? event->begin : first;
            last = event->begin > last ? event->begin : last;
            last = event->end > last ? event->end : last;
        }
    }
    for (struct timeline *line = timelines; line < timelines + size; line++)
        for (size_t i = 0; i < line->count; i++)
            if (line->trace->events[i].end == 0)
                line->trace->events[i].end = last;
    return first;
}

/* A communicator's name is printable, so only two of its characters can be special in JSON. */
static void write_escaped(const char *text)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', file);
        fputc(*text, file);
    }
}

static void write_event(const struct rcoll_event *event, int rank, size_t index, int64_t origin)
{
    struct rcoll_text name = rcoll_call_name(&event->call);
    double begin = (double)(event->begin - origin) / 1000;
    double end = (double)(event->end - origin) / 1000;
    /* Requests overlap freely, so they get tracks of their own. */
    if (event->type == RCOLL_EVENT_REQUEST)
        fprintf(file, ",\n{\"ph\":\"b\",\"cat\":\"request\",\"id\":\"%d.%zu\"", rank, index);
    else
        fprintf(file, ",\n{\"ph\":\"X\",\"dur\":%.3f", end - begin);
    fprintf(file, ",\"ts\":%.3f,\"pid\":%d,\"tid\":%d,\"name\":\"%s%s\",\"args\":{\"call\":\"", begin,
            rank + 1, event->thread, event->type == RCOLL_EVENT_WAIT ? "wait for " : "", name.text);
    write_escaped(rcoll_call_text(&event->call).text);
    fputs("\"}}", file);
    if (event->type == RCOLL_EVENT_REQUEST)
        fprintf(file,
                ",\n{\"ph\":\"e\",\"cat\":\"request\",\"id\":\"%d.%zu\",\"ts\":%.3f,\"pid\":%d,\"tid\":%d,"
                "\"name\":\"%s\"}",
                rank, index, end, rank + 1, event->thread, name.text);
}

/* In the trace format a rank is a process, numbered from 1 since 0 stands for the kernel. No host name needs
 * escaping. */
static void write_events(const struct job *job, int64_t origin)
{
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", file);
    for (int rank = 0; rank < job->size; rank++) {
        fprintf(
            file,
            "%s\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"rank %d on %s\"}}",
            rank ? "," : "", rank + 1, rank, rcoll_front_host_of(rank));
        for (size_t i = 0; i < timelines[rank].count; i++)
            write_event(&timelines[rank].trace->events[i], rank, i, origin);
    }
    fputs("\n],\"otherData\":{\"format\":1}}\n", file);
}

void rcoll_timeline_finish(void)
{
    const struct job *job = rcoll_front.job;
    if (!file)
        return;
    write_events(job, align(job->size));
    bool written = !ferror(file);
    written &= fclose(file) == 0;
    file = NULL;
    if (!written) {
        rcoll_front_fail(CAUSE_OUTSIDE, STATUS_FAILED, "--trace: cannot write to '%s': %m", file_name);
        return;
    }

    char *text;
    size_t length;
    FILE *stream = rcoll_need(open_memstream(&text, &length));
    uint64_t kept = 0;
    uint64_t dropped = 0;
    for (const struct timeline *line = timelines; line < timelines + job->size; line++) {
        kept += line->count;
        dropped += line->count == RCOLL_TRACE_EVENTS ? line->trace->count - line->count : 0;
    }
    fprintf(stream, "wrote %" PRIu64 " events to %s", kept, file_name);
    if (dropped)
        fprintf(stream, ", but not the last %" PRIu64 ": a rank has room for %d", dropped,
                RCOLL_TRACE_EVENTS);
    rcoll_timeline_summarize(timelines, stream);
    fclose(stream);
    rcoll_output_say(text);
    free(text);
}
