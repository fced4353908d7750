#include "launcher/front/output.h"

#include "launcher/common/ulimits.h"
#include "launcher/front/files.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { NOBODY = -1, OURSELVES = -2 };

struct sink {
    const char *name;
    struct evbuffer *queue;
    struct event *writable;
    int writer;          /* the rank whose line is unfinished, or NOBODY */
    bool *newline_added; /* by rank: we added the newline to its unfinished line, so its own is dropped */
    bool is_file, failed;
};

/* Streams that lead to the same place share a sink, so that our own line comes last. */
static struct sink *sinks[STREAMS];
static uint64_t bytes_written;

/* For the files of --output-file and --error-file. */
static struct evbuffer *for_file;
static bool (*file_in_mid_line)[STREAMS]; /* by rank */

static void acknowledge(struct agent_proxy *agent)
{
    for (int stream = 0; stream < STREAMS; stream++)
        if (agent->unacknowledged[stream] >= WIRE_WINDOW / 4 &&
            evbuffer_get_length(sinks[stream]->queue) < WIRE_WINDOW) {
            rcoll_channel_send(&agent->channel, (struct message){MESSAGE_OUTPUT_ACK, .code = stream,
                                                                 .detail = agent->unacknowledged[stream]});
            agent->unacknowledged[stream] = 0;
        }
}

void rcoll_output_fail(const char *name)
{
    /* Like other commands, say nothing about a reader that has closed its pipe. */
    if (errno == EPIPE)
        rcoll_front_fail(CAUSE_OUTSIDE, STATUS_SIGNAL + SIGPIPE, "%s", "");
    else
        rcoll_front_fail(CAUSE_OUTSIDE, STATUS_FAILED, "cannot write to %s: %m%s", name,
                         errno == EFBIG ? rcoll_limits_blame_signal(SIGXFSZ, NULL) : "");
}

/* The descriptor is shared with other processes, so it is left blocking. Once it is ready, it takes
 * PIPE_BUF bytes without waiting. */
static void write_what_fits(struct sink *sink)
{
    int fd = event_get_fd(sink->writable);
    struct pollfd ready = {.fd = fd, .events = POLLOUT};
    while (evbuffer_get_length(sink->queue) > 0 && !sink->failed && poll(&ready, 1, 0) == 1) {
        int written = evbuffer_write_atmost(sink->queue, fd, sink->is_file ? -1 : PIPE_BUF);
        if (written >= 0) {
            bytes_written += (uint64_t)written;
        } else if (errno != EAGAIN && errno != EINTR) {
            rcoll_output_fail(sink->name);
            sink->failed = true;
        }
    }
    if (sink->failed)
        evbuffer_drain(sink->queue, evbuffer_get_length(sink->queue));
    if (evbuffer_get_length(sink->queue) > 0)
        event_add(sink->writable, NULL);
}

static void on_writable(int fd, short what, void *context)
{
    write_what_fits(context);
    for (int host = 0; host < rcoll_front.job->hosts.count; host++)
        acknowledge(&rcoll_front.agents[host]);
    rcoll_front_advance();
}

static void end_line_of_other(struct sink *sink, int writer)
{
    if (sink->writer == NOBODY || sink->writer == writer)
        return;
    evbuffer_add(sink->queue, "\n", 1);
    sink->newline_added[sink->writer] = true;
    sink->writer = NOBODY;
}

static bool has_prefix(void)
{
    return rcoll_front.options->tag_pattern || rcoll_front.options->timestamp_output;
}

static void add_prefix(struct evbuffer *out, int rank)
{
    if (rcoll_front.options->timestamp_output) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        char date[32];
        strftime(date, sizeof date, "%FT%T", localtime_r(&now.tv_sec, &(struct tm){0}));
        evbuffer_add_printf(out, "%s.%03ld ", date, now.tv_nsec / 1000000);
    }
    if (rcoll_front.options->tag_pattern)
        rcoll_expand_pattern(out, rcoll_front.options->tag_pattern, rank);
}

/* Adds a rank's output, with any prefix at the start of each line. */
static void add_lines(struct evbuffer *out, int rank, const char *data, const char *end, bool in_mid_line)
{
    while (data < end) {
        const char *newline = has_prefix() ? memchr(data, '\n', (size_t)(end - data)) : NULL;
        const char *next = newline ? newline + 1 : end;
        if (!in_mid_line)
            add_prefix(out, rank);
        evbuffer_add(out, data, (size_t)(next - data));
        in_mid_line = false;
        data = next;
    }
}

static void show(struct sink *sink, const struct message *output)
{
    int rank = output->rank;
    const char *data = output->data;
    const char *end = data + output->length;
    /* One byte more or less would ruin binary data. If it is text after all, it came in whole lines. */
    if (output->detail && !has_prefix()) {
        evbuffer_add(sink->queue, data, output->length);
        sink->writer = NOBODY;
        return;
    }
    if (sink->newline_added[rank] && *data == '\n')
        data++;
    sink->newline_added[rank] = false;
    if (data == end)
        return;
    end_line_of_other(sink, rank);
    add_lines(sink->queue, rank, data, end, sink->writer == rank);
    sink->writer = end[-1] == '\n' ? NOBODY : rank;
}

static void save(enum stream stream, const struct message *output)
{
    const char *end = output->data + output->length;
    bool *in_mid_line = &file_in_mid_line[output->rank][stream];
    add_lines(for_file, output->rank, output->data, end, *in_mid_line);
    *in_mid_line = end[-1] != '\n';
    rcoll_files_write(output->rank, stream, for_file);
}

static bool is_shown(const struct options *options, enum stream stream)
{
    return !options->output_pattern[stream] || options->output_also_shown;
}

bool rcoll_output_on_data(struct agent_proxy *agent, const struct message *message)
{
    if (message->code < 0 || message->code >= STREAMS || message->length == 0 ||
        message->length > (size_t)(INT_MAX - agent->unacknowledged[message->code]))
        return false;
    enum stream stream = (enum stream)message->code;
    if (rcoll_front.options->output_pattern[stream])
        save(stream, message);
    if (is_shown(rcoll_front.options, stream))
        show(sinks[stream], message);
    agent->unacknowledged[stream] += (int)message->length;
    event_add(sinks[stream]->writable, NULL);
    return true;
}

void rcoll_output_say(const char *text)
{
    struct sink *sink = sinks[STREAM_ERROR];
    end_line_of_other(sink, OURSELVES);
    evbuffer_add_printf(sink->queue, "rdmarun: ");
    /* The text may quote names from files and processes, which must not control the terminal. */
    for (const char *at = text; *at; at++)
        evbuffer_add(sink->queue, iscntrl((unsigned char)*at) && !strchr("\n\t", *at) ? "?" : at, 1);
    evbuffer_add(sink->queue, "\n", 1);
    write_what_fits(sink);
}

uint64_t rcoll_output_written(void)
{
    return bytes_written;
}

bool rcoll_output_idle(void)
{
    return evbuffer_get_length(sinks[STREAM_OUT]->queue) + evbuffer_get_length(sinks[STREAM_ERROR]->queue) ==
           0;
}

static bool streams_lead_to_one_place(void)
{
    struct stat out;
    struct stat error;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
           out.st_dev == error.st_dev && out.st_ino == error.st_ino;
}

void rcoll_output_describe(struct options *options)
{
    const char *out = options->output_pattern[STREAM_OUT];
    const char *error = options->output_pattern[STREAM_ERROR];
    bool saved_alike = out && error ? strcmp(out, error) == 0 : out == error;
    bool shown_alike = !is_shown(options, STREAM_OUT) || streams_lead_to_one_place();
    options->job.one_output = options->merge_errors || (saved_alike && shown_alike);
    options->job.terminal = is_shown(options, STREAM_OUT) && isatty(STDOUT_FILENO);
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
        .newline_added = rcoll_zeroed((size_t)rcoll_front.job->size, sizeof(bool)),
        .is_file = fstat(fd, &file) == 0 && S_ISREG(file.st_mode),
    };
    return sink;
}

void rcoll_output_start(void)
{
    sinks[STREAM_OUT] = open_sink(STDOUT_FILENO, "standard output");
    sinks[STREAM_ERROR] =
        streams_lead_to_one_place() ? sinks[STREAM_OUT] : open_sink(STDERR_FILENO, "standard error");
    for_file = rcoll_need(evbuffer_new());
    file_in_mid_line = rcoll_zeroed((size_t)rcoll_front.job->size, sizeof *file_in_mid_line);
}
