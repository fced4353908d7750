#include "launcher/common/channel.h"

#include "launcher/common/util.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

ssize_t rcoll_read_into(struct evbuffer *buffer, int fd)
{
    static char bytes[64 << 10]; /* too much for the stack under a low 'ulimit -s' */
    ssize_t length = read(fd, bytes, sizeof bytes);
    if (length > 0 && evbuffer_add(buffer, bytes, (size_t)length) != 0)
        rcoll_die(STATUS_FAILED, "out of memory");
    return length;
}

static void end(struct channel *channel, bool garbled)
{
    rcoll_channel_close(channel);
    channel->on_close(channel->owner, garbled);
}

static void on_readable(int fd, short what, void *context)
{
    struct channel *channel = context;
    ssize_t length = rcoll_read_into(channel->in, fd);
    if (length <= 0) {
        if (length == 0 || errno != EAGAIN)
            end(channel, false);
        return;
    }
    if (channel->on_greeting && !channel->greeted) {
        char *version = rcoll_wire_find_greeting(channel->in);
        if (!version)
            return;
        channel->greeted = true;
        channel->on_greeting(channel->owner, version);
        free(version);
    }
    while (channel->open) {
        struct message message;
        int used = rcoll_wire_peek(channel->in, &message);
        if (used == 0)
            return;
        if (used < 0 || !channel->on_message(channel->owner, &message)) {
            end(channel, true);
            return;
        }
        evbuffer_drain(channel->in, (size_t)used);
    }
}

static void on_writable(int fd, short what, void *context)
{
    struct channel *channel = context;
    /* A broken stream is reported by the reading side, after the peer's last messages. */
    if (evbuffer_write(channel->out, fd) < 0 && errno != EAGAIN)
        evbuffer_drain(channel->out, evbuffer_get_length(channel->out));
    if (evbuffer_get_length(channel->out) > 0)
        event_add(channel->writable, NULL);
}

void rcoll_channel_open(struct channel *channel, struct event_base *loop, int read_fd, int write_fd)
{
    evutil_make_socket_nonblocking(read_fd);
    evutil_make_socket_nonblocking(write_fd);
    channel->in = rcoll_need(evbuffer_new());
    channel->out = rcoll_need(evbuffer_new());
    channel->readable = rcoll_need(event_new(loop, read_fd, EV_READ | EV_PERSIST, on_readable, channel));
    channel->writable = rcoll_need(event_new(loop, write_fd, EV_WRITE, on_writable, channel));
    channel->open = true;
    event_add(channel->readable, NULL);
}

void rcoll_channel_greet(struct channel *channel)
{
    evbuffer_add_printf(channel->out, "\n" WIRE_GREETING WIRE_VERSION "\n");
    event_add(channel->writable, NULL);
}

void rcoll_channel_send(struct channel *channel, struct message message)
{
    if (!channel->open)
        return;
    rcoll_wire_put(channel->out, &message);
    event_add(channel->writable, NULL);
}

void rcoll_channel_send_shared(struct channel *channel, struct message message, struct evbuffer *data)
{
    if (!channel->open)
        return;
    message.length = evbuffer_get_length(data);
    rcoll_wire_put_header(channel->out, &message);
    if (evbuffer_add_buffer_reference(channel->out, data) != 0)
        rcoll_die(STATUS_FAILED, "out of memory");
    event_add(channel->writable, NULL);
}

void rcoll_channel_flush(struct channel *channel)
{
    while (channel->open && evbuffer_get_length(channel->out) > 0) {
        struct pollfd writable = {.fd = event_get_fd(channel->writable), .events = POLLOUT};
        if (poll(&writable, 1, -1) == 1)
            on_writable(writable.fd, EV_WRITE, channel);
    }
}

void rcoll_channel_await_close(struct channel *channel)
{
    struct pollfd readable = {.fd = event_get_fd(channel->readable), .events = POLLIN};
    char ignored[4096];
    ssize_t length;
    do {
        poll(&readable, 1, -1);
        length = read(readable.fd, ignored, sizeof ignored);
    } while (length > 0 || (length < 0 && errno == EAGAIN));
}

void rcoll_channel_close(struct channel *channel)
{
    if (!channel->open)
        return;
    channel->open = false;
    event_del(channel->readable);
    event_del(channel->writable);
    close(event_get_fd(channel->readable));
    close(event_get_fd(channel->writable));
}
