/* One end of the stream between the front end and an agent. Sending never blocks. */
#pragma once

#include "launcher/common/wire.h"

#include <event2/event.h>

struct channel {
    /* Set by the owner. */
    void (*on_greeting)(void *owner, const char *version);          /* NULL if none is expected */
    bool (*on_message)(void *owner, const struct message *message); /* false if it is invalid */
    void (*on_close)(void *owner, bool garbled);
    void *owner;

    struct evbuffer *in, *out;
    struct event *readable, *writable;
    bool open, greeted;
};

/* Takes over the descriptors. */
void rcoll_channel_open(struct channel *channel, struct event_base *loop, int read_fd, int write_fd);
void rcoll_channel_greet(struct channel *channel);
void rcoll_channel_send(struct channel *channel, struct message message);
/* The same for data that goes to many channels, which is not copied. The caller may free it at once. */
void rcoll_channel_send_shared(struct channel *channel, struct message message, struct evbuffer *data);
/* Waits until everything is sent or the other side is gone. */
void rcoll_channel_flush(struct channel *channel);
/* Discards what comes until the other side closes. */
void rcoll_channel_await_close(struct channel *channel);
/* Closes without calling on_close. It may be called from any callback, and again. */
void rcoll_channel_close(struct channel *channel);

/* Reads once, and more than evbuffer_read would. Returns as read does. */
ssize_t rcoll_read_into(struct evbuffer *buffer, int fd);
