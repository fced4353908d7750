#include "launcher/agent/streams.h"

#include "launcher/agent/agent.h"
#include "launcher/agent/terminal.h"
#include "launcher/common/process.h"

#include <assert.h>
#include <errno.h>
#include <pty.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* An unfinished line is held back until it is this long, or has waited this long. */
    LONGEST_LINE = 1 << 20,
    FLUSH_MS = 500,
    TERMINAL_FLUSH_MS = 50,
    /* Data with zero bytes may have no newline for gigabytes, and passes much faster in small pieces. */
    LONGEST_BINARY_LINE = 32 << 10,
    STDIO_BLOCK = 4096,
};

struct source {
    int rank;
    enum stream stream;
    struct event *readable, *flush_timer;
    struct evbuffer *held;
    size_t unbroken_bytes; /* read since the writer last stopped at the end of a line or a prompt */
    bool open;
    bool binary;  /* it has had a zero byte, so the front end must add no newline to it */
    dev_t device; /* with `inode`, identifies the rank's end of the stream */
    ino_t inode;
};

static struct source *sources;
static int source_count, open_count;
static long in_flight[STREAMS]; /* bytes sent that the front end has not acknowledged */
static struct evbuffer *just_read;

static bool reaches_terminal(enum stream stream)
{
    return stream == STREAM_OUT ? rcoll_agent.job.terminal : rcoll_terminal_is(TERMINAL_ERRORS);
}

static bool is_blocked(enum stream stream)
{
    return in_flight[stream] >= WIRE_WINDOW;
}

static void send_held(struct source *source, size_t length)
{
    if (length == 0)
        return;
    const char *data = rcoll_need(evbuffer_pullup(source->held, (ev_ssize_t)length));
    rcoll_channel_send(&rcoll_agent.front,
                       (struct message){MESSAGE_OUTPUT, source->rank, (int32_t)source->stream, source->binary,
                                        data, length});
    evbuffer_drain(source->held, length);
    in_flight[source->stream] += (long)length;
    event_del(source->flush_timer);
}

/* MPICH and the libraries that derive from it fail to start here (see environment.c), in words that give no
 * remedy. They all name this function of theirs. */
static void explain_mpich_failure(const struct source *source, const char *data, size_t length)
{
    static const char function[] = "MPIR_pmi_init(";
    static bool explained;
    if (explained || rcoll_agent_rank(source->rank)->flags >= ENDED_INIT_COUNT ||
        !memmem(data, length, function, strlen(function)))
        return;
    explained = true;
    rcoll_agent_notice("a program here was built for MPICH, Intel MPI or MVAPICH; to run it on rcoll, "
                       "add --abi mpich");
}

/* Takes all of `fresh`. It is searched before it joins the held bytes, so that a long line is copied only
 * once. */
static void send_lines(struct source *source, struct evbuffer *fresh)
{
    size_t length = evbuffer_get_length(fresh);
    const char *data = rcoll_need(evbuffer_pullup(fresh, -1));
    const char *newline = memrchr(data, '\n', length);
    size_t unfinished = evbuffer_get_length(source->held) + length;
    if (newline)
        unfinished = length - (size_t)(newline + 1 - data);
    source->unbroken_bytes = unfinished == 0 ? 0 : source->unbroken_bytes + length;
    bool has_zero = memchr(data, '\0', length) != NULL;
    source->binary |= has_zero;
    if (!has_zero)
        explain_mpich_failure(source, data, length);
    size_t longest = has_zero && !newline ? LONGEST_BINARY_LINE : LONGEST_LINE;

    evbuffer_add_buffer(source->held, fresh);
    bool keep_lines_whole = rcoll_agent.job.size > 1 && unfinished < longest;
    send_held(source, evbuffer_get_length(source->held) - (keep_lines_whole ? unfinished : 0));
}

static void close_source(struct source *source)
{
    send_held(source, evbuffer_get_length(source->held));
    event_del(source->readable);
    close(event_get_fd(source->readable));
    source->open = false;
    open_count--;
}

/* Returns whether there was anything to read. */
static bool read_source(struct source *source)
{
    ssize_t length = rcoll_read_into(just_read, event_get_fd(source->readable));
    if (length > 0)
        send_lines(source, just_read);
    else if (length == 0 || errno != EAGAIN)
        close_source(source);
    return length > 0;
}

static void watch(struct source *source)
{
    event_add(source->readable, NULL);
    /* A writer that pauses after a whole number of blocks is stdio with a full buffer. Its unfinished line is
     * no prompt, so it is not flushed. */
    if (evbuffer_get_length(source->held) == 0 || source->unbroken_bytes % STDIO_BLOCK == 0)
        event_del(source->flush_timer);
    else if (!evtimer_pending(source->flush_timer, NULL))
        rcoll_timer_set(source->flush_timer, reaches_terminal(source->stream) ? TERMINAL_FLUSH_MS : FLUSH_MS);
}

static void on_source(int fd, short what, void *context)
{
    struct source *source = context;
    if (is_blocked(source->stream)) {
        event_del(source->readable);
        event_del(source->flush_timer);
        return;
    }
    bool got_data = read_source(source);
    if (!got_data && what == EV_TIMEOUT) {
        send_held(source, evbuffer_get_length(source->held));
        source->unbroken_bytes = 0;
    }
    if (source->open)
        watch(source);
    else
        rcoll_agent_check_done();
}

bool rcoll_streams_on_ack(int stream, int bytes)
{
    if (stream < 0 || stream >= STREAMS || bytes > in_flight[stream])
        return false;
    bool was_blocked = is_blocked((enum stream)stream);
    in_flight[stream] -= bytes;
    if (!was_blocked || is_blocked((enum stream)stream))
        return true;
    /* Start with another source each time, so that a few ranks cannot fill every window. */
    static int first;
    first = (first + 1) % source_count;
    for (int i = 0; i < source_count; i++) {
        struct source *source = &sources[(first + i) % source_count];
        if (source->open && (int)source->stream == stream) {
            watch(source);
            event_active(source->readable, EV_READ, 0);
        }
    }
    return true;
}

void rcoll_streams_resize(void)
{
    for (const struct source *source = sources; source < sources + source_count; source++)
        if (source->open && reaches_terminal(source->stream))
            rcoll_terminal_copy_size(event_get_fd(source->readable));
}

bool rcoll_streams_open(void)
{
    return open_count > 0;
}

int rcoll_streams_held_by(pid_t pid)
{
    int rank = -1;
    DIR *descriptors = rcoll_proc_list(pid, "fd");
    for (int fd; (fd = rcoll_proc_next(descriptors)) >= 0;) {
        char name[16];
        snprintf(name, sizeof name, "%d", fd);
        struct stat file;
        if (fstatat(dirfd(descriptors), name, &file, 0) != 0)
            continue;
        for (const struct source *source = sources; source < sources + source_count; source++)
            if (source->open && source->device == file.st_dev && source->inode == file.st_ino)
                rank = source->rank;
    }
    return rank;
}

bool rcoll_streams_blocked(void)
{
    return is_blocked(STREAM_OUT) || is_blocked(STREAM_ERROR);
}

void rcoll_streams_drain(void)
{
    for (struct source *source = sources; source < sources + source_count; source++) {
        while (source->open && read_source(source))
            continue;
        if (source->open)
            close_source(source);
    }
}

/* Programs flush each line when they write to a terminal, so a rank gets one if the user has one. */
static bool make_terminal(int ends[2])
{
    struct termios modes;
    if (openpty(&ends[0], &ends[1], NULL, NULL, NULL) != 0)
        return false;
    rcoll_terminal_copy_size(ends[0]);
    if (tcgetattr(ends[1], &modes) == 0) {
        cfmakeraw(&modes);
        tcsetattr(ends[1], TCSANOW, &modes);
    }
    return true;
}

static bool make_output(int rank, enum stream stream, int *end)
{
    int ends[2];
    bool is_terminal = false;
    if (reaches_terminal(stream))
        is_terminal = make_terminal(ends);
    if (!is_terminal && pipe(ends) != 0)
        return false;
    evutil_make_socket_nonblocking(ends[0]);
    struct stat file = {0};
    fstat(ends[1], &file);
    assert(source_count < rcoll_agent.rank_count * STREAMS);
    struct source *source = &sources[source_count++];
    *source = (struct source){
        .rank = rank,
        .stream = stream,
        .readable = rcoll_need(event_new(rcoll_agent.loop, ends[0], EV_READ | EV_PERSIST, on_source, source)),
        .flush_timer = rcoll_need(evtimer_new(rcoll_agent.loop, on_source, source)),
        .held = rcoll_need(evbuffer_new()),
        .open = true,
        .device = file.st_dev,
        .inode = file.st_ino,
    };
    open_count++;
    watch(source);
    *end = ends[1];
    return true;
}

bool rcoll_streams_make(int rank, int ends[2])
{
    if (!sources) {
        sources = rcoll_zeroed((size_t)rcoll_agent.rank_count * STREAMS, sizeof *sources);
        just_read = rcoll_need(evbuffer_new());
    }
    if (!make_output(rank, STREAM_OUT, &ends[STREAM_OUT]))
        return false;
    if (!rcoll_agent.job.one_output)
        return make_output(rank, STREAM_ERROR, &ends[STREAM_ERROR]);
    /* Only a shared pipe keeps a rank's output and errors in the order that it wrote them. */
    ends[STREAM_ERROR] = dup(ends[STREAM_OUT]);
    return ends[STREAM_ERROR] >= 0;
}
