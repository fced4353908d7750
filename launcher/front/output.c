#include "launcher/front/output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NOBODY = -1, OURSELVES = -2 };

struct sink {
    const char *name;
    struct evbuffer *queue;
    struct event *writable;
    int writer;   /* whose line is unfinished */
    bool *broken; /* by rank: its unfinished line was ended for it */
    bool is_file, failed;
};

/* Streams that lead to the same place share a sink, so that our own line comes last. */
static struct sink *sinks[STREAMS];

static void report_taken(struct link *link)
{
    for (int stream = 0; stream < STREAMS; stream++)
        if (link->owed[stream] >= WIRE_WINDOW / 4 &&
            evbuffer_get_length(sinks[stream]->queue) < WIRE_WINDOW) {
            rcoll_channel_send(&link->channel, (struct message){MESSAGE_OUTPUT_TAKEN, .code = stream,
                                                                .detail = link->owed[stream]});
            link->owed[stream] = 0;
        }
}

static void give_up(struct sink *sink)
{
    /* Like other commands, say nothing about a reader that has had enough. */
    if (errno == EPIPE)
        rcoll_front_fail(CAUSE_OUTSIDE, STATUS_SIGNAL + SIGPIPE, "%s", "");
    else
        rcoll_front_fail(CAUSE_OUTSIDE, STATUS_FAILED, "cannot write to %s: %m", sink->name);
    sink->failed = true;
}

/* The descriptor is shared with other processes, so it is left blocking. Once it is ready, it takes
 * PIPE_BUF bytes without waiting. */
static void write_what_fits(struct sink *sink)
{
    int fd = event_get_fd(sink->writable);
    struct pollfd ready = {.fd = fd, .events = POLLOUT};
    while (evbuffer_get_length(sink->queue) > 0 && !sink->failed && poll(&ready, 1, 0) == 1)
        if (evbuffer_write_atmost(sink->queue, fd, sink->is_file ? -1 : PIPE_BUF) < 0 && errno != EAGAIN &&
            errno != EINTR)
            give_up(sink);
    if (sink->failed)
        evbuffer_drain(sink->queue, evbuffer_get_length(sink->queue));
    if (evbuffer_get_length(sink->queue) > 0)
        event_add(sink->writable, NULL);
}

static void on_writable(int fd, short what, void *context)
{
    write_what_fits(context);
    for (int host = 0; host < rcoll_front.job->hosts.count; host++)
        report_taken(&rcoll_front.links[host]);
    rcoll_front_advance();
}

static void end_line_of_other(struct sink *sink, int writer)
{
    if (sink->writer == NOBODY || sink->writer == writer)
        return;
    evbuffer_add(sink->queue, "\n", 1);
    sink->broken[sink->writer] = true;
    sink->writer = NOBODY;
}

static void append(struct sink *sink, int rank, const char *data, const char *end)
{
    if (sink->broken[rank] && *data == '\n')
        data++;
    sink->broken[rank] = false;

    bool tag = rcoll_front.options->tag_output;
    while (data < end) {
        const char *newline = tag ? memchr(data, '\n', (size_t)(end - data)) : NULL;
        const char *next = newline ? newline + 1 : end;
        end_line_of_other(sink, rank);
        if (tag && sink->writer == NOBODY)
            evbuffer_add_printf(sink->queue, "[%d] ", rank);
        evbuffer_add(sink->queue, data, (size_t)(next - data));
        sink->writer = next[-1] == '\n' ? NOBODY : rank;
        data = next;
    }
}

bool rcoll_output_take(struct link *link, const struct message *message)
{
    if (message->code < 0 || message->code >= STREAMS || message->length == 0 ||
        message->length > (size_t)(INT_MAX - link->owed[message->code]))
        return false;
    struct sink *sink = sinks[message->code];
    append(sink, message->rank, message->data, message->data + message->length);
    link->owed[message->code] += (int)message->length;
    event_add(sink->writable, NULL);
    return true;
}

void rcoll_output_say(const char *text)
{
    struct sink *sink = sinks[STREAM_ERROR];
    end_line_of_other(sink, OURSELVES);
    evbuffer_add_printf(sink->queue, "rdmarun: %s\n", text);
    write_what_fits(sink);
}

bool rcoll_output_idle(void)
{
    return evbuffer_get_length(sinks[STREAM_OUT]->queue) + evbuffer_get_length(sinks[STREAM_ERROR]->queue) ==
           0;
}

bool rcoll_output_is_one(void)
{
    struct stat out;
    struct stat error;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
           out.st_dev == error.st_dev && out.st_ino == error.st_ino;
}

static struct sink *open_sink(int fd, const char *name)
{
    struct stat file;
    struct sink *sink = rcoll_zeroed(1, sizeof *sink);
    *sink = (struct sink){
        .name = name,
        .queue = rcoll_need(evbuffer_new()),
        .writable = rcoll_need(event_new(rcoll_front.loop, fd, EV_WRITE, on_writable, sink)),
        .writer = NOBODY,
        .broken = rcoll_zeroed((size_t)rcoll_front.job->size, sizeof(bool)),
        .is_file = fstat(fd, &file) == 0 && S_ISREG(file.st_mode),
    };
    return sink;
}

void rcoll_output_start(void)
{
    sinks[STREAM_OUT] = open_sink(STDOUT_FILENO, "standard output");
    sinks[STREAM_ERROR] =
        rcoll_front.job->one_output ? sinks[STREAM_OUT] : open_sink(STDERR_FILENO, "standard error");
}
