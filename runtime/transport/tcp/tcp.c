/* Frames over one TCP connection a pair. A short message is one write, and long data is read straight
 * into its receive buffer. Both ends must have the same byte order. */
#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/transport/stream.h"
#include "runtime/transport/tcp/addresses.h"
#include "runtime/transport/tcp/mesh.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    EAGER_LIMIT = 512 << 10,
    FRAGMENT_BYTES = 512 << 10,
    BOUNCE_BYTES = 128 << 10,
    GLANCE_BYTES = 8 << 10, /* read with a frame, before it is known where its data belongs */
    JOINED_BYTES = 2 << 10,
    PACKED_BYTES = 64 << 10,
    EVENTS = 32,
};

struct connection {
    int socket;
    int error; /* from a write, reported by the next read */
    bool flushing, congested;
    struct rcoll_stream stream;

    struct rcoll_frame writing;
    struct rcoll_source source;
    size_t written; /* of the frame and its data; 0 if none is begun */

    size_t unread; /* of the current frame's data */
    size_t carried;
    char carry[sizeof(struct rcoll_frame)]; /* part of a frame, or of an element */
};

static const struct rcoll_upcalls *upcalls;
static struct connection *connections; /* by peer */
static struct connection *latest;      /* the one that spoke last, and probably speaks next */
static int connection_count, congested_count;
static int events = -1;
static char *bounce, *packed;

static void watch(struct connection *connection, int how, bool congested)
{
    struct epoll_event event = {.events = congested ? EPOLLIN | EPOLLOUT : EPOLLIN, .data.ptr = connection};
    epoll_ctl(events, how, connection->socket, &event);
    congested_count += congested - connection->congested;
    connection->congested = congested;
}

static void disconnect(struct connection *connection)
{
    watch(connection, EPOLL_CTL_DEL, false);
    close(connection->socket);
    connection->socket = -1;
    connection_count--;
    if (latest == connection)
        latest = NULL;
}

static const char *tcp_device(int peer)
{
    static char text[INET6_ADDRSTRLEN];
    union rcoll_socket_address address = {0};
    socklen_t length = sizeof address;
    if (getsockname(connections[peer].socket, &address.any, &length) != 0)
        return NULL;
    rcoll_address_text(&address, text);
    return text;
}

static void tcp_sever(int peer, const char *reason)
{
    disconnect(&connections[peer]);
    upcalls->lost(peer, reason);
    rcoll_stream_fail(&connections[peer].stream);
}

/* A kernel closes or resets the connections of a process that dies; a broken path gives other errors. */
static void lose(struct connection *connection, int error)
{
    char reason[160] = "ended without finalizing";
    const char *device = tcp_device(connection->stream.peer);
    if (error == EPROTO)
        snprintf(reason, sizeof reason, "sent nonsense over TCP");
    else if (error != 0 && error != ECONNRESET && error != EPIPE)
        snprintf(reason, sizeof reason,
                 "no longer answers over TCP from %s (%s): its host or the path is down",
                 device ? device : "here", strerror(error));
    tcp_sever(connection->stream.peer, reason);
}

/* ---- Sending ---- */

static ssize_t write_rest(const struct connection *connection)
{
    const struct rcoll_frame *frame = &connection->writing;
    const struct rcoll_source *source = &connection->source;
    size_t written = connection->written;
    /* Copying a short message costs less than making the kernel gather it. */
    if (frame->bytes <= JOINED_BYTES) {
        char joined[sizeof *frame + JOINED_BYTES];
        memcpy(joined, frame, sizeof *frame);
        rcoll_buffer_read(source->buffer, source->offset, joined + sizeof *frame, frame->bytes);
        return send(connection->socket, joined + written, sizeof *frame + frame->bytes - written,
                    MSG_NOSIGNAL);
    }
    size_t of_frame = rcoll_min(written, sizeof *frame);
    size_t of_data = written - of_frame;
    struct iovec parts[2] = {{(char *)frame + of_frame, sizeof *frame - of_frame},
                             {packed, frame->bytes - of_data}};
    if (source->buffer->layout) {
        /* All connections share `packed`, so what the socket does not take is packed again next time. */
        parts[1].iov_len = rcoll_min(parts[1].iov_len, PACKED_BYTES);
        rcoll_buffer_read(source->buffer, source->offset + of_data, packed, parts[1].iov_len);
    } else {
        parts[1].iov_base = (char *)source->buffer->base + source->offset + of_data;
    }
    return sendmsg(connection->socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
}

/* Returns whether the socket took anything. */
static bool write_frame(struct connection *connection)
{
    struct rcoll_frame *frame = &connection->writing;
    if (connection->written == 0) {
        connection->source = rcoll_stream_next(&connection->stream, frame);
        frame->offer.address = 0; /* of no use to another host */
        if (rcoll_frame_has_data(frame->kind))
            frame->bytes = (uint32_t)rcoll_min(frame->length, FRAGMENT_BYTES);
    }
    ssize_t taken = write_rest(connection);
    if (taken < 0) {
        if (errno != EAGAIN && errno != EINTR && !connection->error) {
            connection->error = errno;
            shutdown(connection->socket, SHUT_RD);
        }
        return false;
    }
    connection->written += (size_t)taken;
    if (connection->written == sizeof *frame + frame->bytes) {
        connection->written = 0;
        rcoll_stream_written(&connection->stream, frame);
    }
    return true;
}

static bool flush(struct connection *connection)
{
    if (connection->flushing || connection->socket < 0)
        return false;
    bool moved = false;
    connection->flushing = true;
    while (!rcoll_stream_idle(&connection->stream) && write_frame(connection))
        moved = true;
    connection->flushing = false;
    if (connection->congested == rcoll_stream_idle(&connection->stream))
        watch(connection, EPOLL_CTL_MOD, !connection->congested);
    return moved;
}

static void tcp_send(int peer, struct rcoll_outgoing *outgoing)
{
    rcoll_stream_send(&connections[peer].stream, outgoing);
    flush(&connections[peer]);
}

static void tcp_fetch(int peer, struct rcoll_rts offer, struct rcoll_sink *sink)
{
    rcoll_stream_fetch(&connections[peer].stream, offer, sink, false);
    flush(&connections[peer]);
}

/* ---- Receiving ---- */

/* Hands on whole frames and whole units of data, and keeps the rest for next time. */
static bool digest(struct connection *connection, const char *at, size_t left)
{
    struct rcoll_stream *stream = &connection->stream;
    for (;;) {
        if (connection->unread == 0) {
            struct rcoll_frame frame;
            if (left < sizeof frame)
                break;
            memcpy(&frame, at, sizeof frame);
            at += sizeof frame;
            left -= sizeof frame;
            if ((frame.kind == RCOLL_FRAME_EAGER && frame.length > EAGER_LIMIT) ||
                !rcoll_stream_accept(stream, &frame, upcalls))
                return false;
            connection->unread = frame.bytes;
            if (!rcoll_frame_has_data(frame.kind))
                continue;
        }
        size_t bytes = rcoll_min(left, connection->unread);
        if (bytes < connection->unread && stream->sink && stream->sink->consume)
            bytes -= bytes % RCOLL_FRAGMENT_UNIT;
        if (stream->sink)
            rcoll_sink_put(stream->sink, stream->received, at, bytes);
        at += bytes;
        left -= bytes;
        connection->unread -= bytes;
        rcoll_stream_filled(stream, bytes);
        if (connection->unread)
            break;
    }
    memcpy(connection->carry, at, left);
    connection->carried = left;
    return true;
}

static bool read_some(struct connection *connection)
{
    struct rcoll_stream *stream = &connection->stream;
    const struct rcoll_sink *sink = stream->sink;
    bool straight =
        connection->unread && sink && rcoll_sink_is_contiguous(sink) && stream->received < sink->buffer.bytes;
    char *into = straight ? (char *)sink->buffer.base + stream->received : bounce + connection->carried;
    size_t room = straight ? rcoll_min(connection->unread, sink->buffer.bytes - stream->received)
                           : rcoll_min(connection->unread + GLANCE_BYTES, BOUNCE_BYTES - connection->carried);
    ssize_t got = recv(connection->socket, into, room, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (got <= 0) {
        lose(connection, connection->error || got == 0 ? connection->error : errno);
        return true;
    }

    latest = connection;
    if (straight) {
        connection->unread -= (size_t)got;
        rcoll_stream_filled(stream, (size_t)got);
        return true;
    }
    memcpy(bounce, connection->carry, connection->carried);
    if (digest(connection, bounce, connection->carried + (size_t)got))
        flush(connection);
    else
        lose(connection, EPROTO);
    return true;
}

static bool tcp_poll(void)
{
    /* Reading at once saves the system call that would only say to read. */
    bool moved = latest && read_some(latest);
    static unsigned shortcuts;
    if (latest && congested_count == 0 && (connection_count == 1 || (moved && ++shortcuts % 8 != 0)))
        return moved;

    struct epoll_event ready[EVENTS];
    int count = epoll_wait(events, ready, EVENTS, 0);
    for (int i = 0; i < count; i++) {
        struct connection *connection = ready[i].data.ptr;
        if (ready[i].events & EPOLLOUT)
            moved |= flush(connection);
        if (ready[i].events & ~(uint32_t)EPOLLOUT)
            moved |= read_some(connection);
    }
    return moved;
}

static int tcp_arm(void)
{
    return events;
}

/* Keepalives cover idle connections, and this covers those with data on the way. TCP_USER_TIMEOUT
 * would also cut off a live rank that has not read for a while, and slow is legal. The kernels send and
 * answer these packets, so it does not matter whether either process was stopped meanwhile. */
static void tcp_tick(void)
{
    static int64_t next_check;
    if (rcoll_now() < next_check)
        return;
    next_check = rcoll_now() + RCOLL_SECOND;
    for (int peer = 0; peer < rcoll_job.size; peer++) {
        struct tcp_info info;
        socklen_t length = sizeof info;
        if (connections[peer].socket >= 0 &&
            getsockopt(connections[peer].socket, IPPROTO_TCP, TCP_INFO, &info, &length) == 0 &&
            info.tcpi_retransmits + info.tcpi_probes >= 3 &&
            info.tcpi_last_ack_recv * RCOLL_MILLISECOND > rcoll_settings.silence_timeout)
            lose(&connections[peer], ETIMEDOUT);
    }
}

/* ---- Setting up ---- */

static int tcp_open(const struct rcoll_upcalls *calls, struct rcoll_blob *card)
{
    upcalls = calls;
    return rcoll_tcp_listen(card);
}

static void configure(int socket)
{
    enum { PROBES = 4 };
    int seconds = (int)(rcoll_settings.silence_timeout / RCOLL_SECOND);
    const int options[][3] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, seconds / 2},
        {IPPROTO_TCP, TCP_KEEPINTVL, seconds < 2 * PROBES ? 1 : seconds / 2 / PROBES},
        {IPPROTO_TCP, TCP_KEEPCNT, PROBES},
        {SOL_SOCKET, SO_KEEPALIVE, 1},
    };
    for (size_t i = 0; i < RCOLL_LENGTH(options); i++)
        setsockopt(socket, options[i][0], options[i][1], &options[i][2], sizeof(int));
}

static int tcp_settle(const bool *reach)
{
    connections = calloc((size_t)rcoll_job.size, sizeof *connections);
    bounce = malloc(BOUNCE_BYTES);
    packed = malloc(PACKED_BYTES);
    if (!connections || !bounce || !packed)
        return rcoll_out_of_memory();
    events = epoll_create1(EPOLL_CLOEXEC);
    if (events < 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create an epoll descriptor: %m");
    for (int peer = 0; peer < rcoll_job.size; peer++) {
        struct connection *connection = &connections[peer];
        connection->socket = reach[peer] ? rcoll_tcp_claim(peer) : -1;
        if (connection->socket < 0)
            continue;
        rcoll_stream_init(&connection->stream, peer);
        configure(connection->socket);
        watch(connection, EPOLL_CTL_ADD, false);
        connection_count++;
    }
    rcoll_tcp_hang_up();
    return RCOLL_OK;
}

/* Closing with unread data would reset the connection, and lose what the peer has not received yet. */
static void drain(void)
{
    for (int peer = 0; peer < rcoll_job.size; peer++)
        if (connections[peer].socket >= 0) {
            shutdown(connections[peer].socket, SHUT_WR);
            watch(&connections[peer], EPOLL_CTL_MOD, false);
        }
    int64_t deadline = rcoll_running_time() + 2 * RCOLL_SECOND;
    while (connection_count && rcoll_running_time() < deadline) {
        struct epoll_event ready;
        if (epoll_wait(events, &ready, 1, 100) != 1)
            continue;
        struct connection *connection = ready.data.ptr;
        if (recv(connection->socket, bounce, BOUNCE_BYTES, 0) <= 0)
            disconnect(connection);
    }
    for (int peer = 0; peer < rcoll_job.size; peer++)
        if (connections[peer].socket >= 0)
            disconnect(&connections[peer]);
}

static void tcp_close(void)
{
    rcoll_tcp_hang_up();
    if (events >= 0) {
        drain();
        close(events);
    }
    free(connections);
    free(bounce);
    free(packed);
    connections = NULL;
    bounce = packed = NULL;
    events = -1;
}

static size_t tcp_eager_limit(void)
{
    return EAGER_LIMIT;
}

const struct rcoll_transport rcoll_transport_tcp = {
    .name = "tcp",
    .open = tcp_open,
    .connect = rcoll_tcp_call,
    .serve = rcoll_tcp_serve,
    .settle = tcp_settle,
    .close = tcp_close,
    .eager_limit = tcp_eager_limit,
    .send = tcp_send,
    .clear_to_send = tcp_fetch,
    .poll = tcp_poll,
    .tick = tcp_tick,
    .sever = tcp_sever,
    .arm = tcp_arm,
    .device = tcp_device,
};
