/* The frames of stream.h over one TCP connection for each pair of ranks. On the wire, each struct rcoll_frame
 * is followed by the `bytes` of its fragment, so both ends must have the same byte order.
 *
 * A short message is one write. Long contiguous data is written from, and read into, the program's own
 * buffers. */
#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/base/sparse.h"
#include "runtime/job/deaths.h"
#include "runtime/transport/stream.h"
#include "runtime/transport/tcp/addresses.h"
#include "runtime/transport/tcp/bursts.h"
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
    READ_AHEAD_BYTES = 8 << 10, /* read with a frame, before it is known where its data belongs */
    JOINED_BYTES = 2 << 10,
    PACKED_BYTES = 64 << 10,
    EVENTS = 32,
    HELD_BYTES = 16 << 10, /* longer messages would gain little from sharing a packet */
    FLUSHED_BYTES = 4 * FRAGMENT_BYTES,
};

struct connection {
    bool used;              /* until then, the whole struct is zero */
    int socket;             /* -1 before the connection is made, and after it has ended */
    struct rcoll_list link; /* in tcp.connected */
    int error;              /* from a write, reported by the next read */
    bool flushing, congested;
    struct rcoll_stream stream;

    uint64_t sent_after;    /* the number of the poll that its latest non-blocking send followed */
    struct rcoll_list held; /* in tcp.holding */

    struct rcoll_frame writing;
    struct rcoll_source source;
    size_t written; /* of the frame and its data; 0 if none is begun */

    size_t unread; /* of the current frame's data */
    size_t carried;
    char carry[sizeof(struct rcoll_frame)]; /* part of a frame, or of an element */
};

static struct tcp_state {
    const struct rcoll_upcalls *upcalls;
    struct connection *connections; /* by peer; see sparse.h */
    struct rcoll_list connected;
    struct connection *latest; /* the one that was read last, and probably has the next data too */
    int connection_count, congested_count;
    int epoll;
    bool listening;     /* for connections on demand */
    char *bounce;       /* for what cannot be read straight into its sink */
    char *packed;       /* for data with a layout, on its way to a socket */
    unsigned shortcuts; /* polls that found data on `latest` */
    int64_t next_check; /* of silent peers */
    uint64_t polls;
    struct rcoll_list holding; /* connections with sends that wait for the next poll */
    struct rcoll_bursts bursts;
} tcp = {.epoll = -1};

static void watch(struct connection *connection, int how, bool congested)
{
    struct epoll_event event = {.events = congested ? EPOLLIN | EPOLLOUT : EPOLLIN, .data.ptr = connection};
    epoll_ctl(tcp.epoll, how, connection->socket, &event);
    tcp.congested_count += congested - connection->congested;
    connection->congested = congested;
}

static struct connection *use(int peer)
{
    struct connection *connection = &tcp.connections[peer];
    if (!connection->used) {
        *connection = (struct connection){.used = true, .socket = -1};
        rcoll_stream_init(&connection->stream, peer);
        rcoll_list_init(&connection->held);
    }
    return connection;
}

static struct connection *connection_to(int peer)
{
    if (!tcp.connections[peer].used)
        rcoll_tcp_call(peer);
    return use(peer);
}

static void disconnect(struct connection *connection)
{
    watch(connection, EPOLL_CTL_DEL, false);
    close(connection->socket);
    connection->socket = -1;
    rcoll_list_remove(&connection->link);
    tcp.connection_count--;
    if (tcp.latest == connection)
        tcp.latest = NULL;
}

static const char *tcp_device(int peer)
{
    static char text[INET6_ADDRSTRLEN];
    union rcoll_socket_address address = {0};
    socklen_t length = sizeof address;
    if (!tcp.connections[peer].used || getsockname(tcp.connections[peer].socket, &address.any, &length) != 0)
        return NULL;
    rcoll_address_text(&address, text);
    return text;
}

static void end_connection(int peer, const char *reason)
{
    if (use(peer)->socket >= 0)
        disconnect(&tcp.connections[peer]);
    else
        rcoll_tcp_take_socket(peer); /* which ends the call, and bars any other */
    tcp.upcalls->lost(peer, reason);
    rcoll_stream_fail(&tcp.connections[peer].stream);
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
    end_connection(connection->stream.peer, reason);
}

/* ---- Sending ---- */

static ssize_t write_rest(const struct connection *connection, int flags)
{
    const struct rcoll_frame *frame = &connection->writing;
    const struct rcoll_source *source = &connection->source;
    size_t written = connection->written;
    /* Copying a short message costs less than making the kernel gather it. */
    if (frame->bytes <= JOINED_BYTES) {
        char joined[sizeof *frame + JOINED_BYTES];
        memcpy(joined, frame, sizeof *frame);
        rcoll_buffer_read(source->buffer, source->offset, joined + sizeof *frame, frame->bytes);
        return send(connection->socket, joined + written, sizeof *frame + frame->bytes - written, flags);
    }
    size_t of_frame = rcoll_min(written, sizeof *frame);
    size_t of_data = written - of_frame;
    struct iovec parts[2] = {{(char *)frame + of_frame, sizeof *frame - of_frame},
                             {tcp.packed, frame->bytes - of_data}};
    if (source->buffer->layout) {
        /* All connections share `packed`, so what the socket does not take is packed again next time. */
        parts[1].iov_len = rcoll_min(parts[1].iov_len, PACKED_BYTES);
        rcoll_buffer_read(source->buffer, source->offset + of_data, tcp.packed, parts[1].iov_len);
    } else {
        parts[1].iov_base = (char *)source->buffer->base + source->offset + of_data;
    }
    return sendmsg(connection->socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, flags);
}

/* Returns whether the socket took anything. Each write uses up some of the budget. */
static bool write_frame(struct connection *connection, size_t *budget)
{
    struct rcoll_frame *frame = &connection->writing;
    if (connection->written == 0) {
        connection->source = rcoll_stream_next(&connection->stream, frame);
        frame->rts.address = 0; /* of no use to another host */
        if (rcoll_frame_has_data(frame->kind))
            frame->bytes = (uint32_t)rcoll_min(frame->length, FRAGMENT_BYTES);
    }
    *budget -= rcoll_min(*budget, rcoll_max(frame->bytes, HELD_BYTES));
    /* The kernel then keeps the data for the next write, which is sure to follow unless the socket is full. A
     * full socket has data in flight, whose acknowledgement sends the rest. */
    bool more_follows =
        *budget > 0 && frame->bytes <= HELD_BYTES && rcoll_stream_has_more_sends(&connection->stream);
    ssize_t taken = write_rest(connection, MSG_NOSIGNAL | (more_follows ? MSG_MORE : 0));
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
    bool wrote = false;
    connection->flushing = true;
    /* A reader that keeps up would otherwise hold this thread here for a whole long message. */
    size_t budget = FLUSHED_BYTES;
    while (budget > 0 && !rcoll_stream_idle(&connection->stream) && write_frame(connection, &budget))
        wrote = true;
    connection->flushing = false;
    if (connection->congested == rcoll_stream_idle(&connection->stream))
        watch(connection, EPOLL_CTL_MOD, !connection->congested);
    return wrote;
}

static void tcp_send(int peer, struct rcoll_outgoing *outgoing)
{
    rcoll_stream_send(&connection_to(peer)->stream, outgoing);
    flush(&tcp.connections[peer]);
}

static bool end_burst(void)
{
    bool wrote = false;
    if (!rcoll_list_empty(&tcp.holding))
        rcoll_burst_ends(&tcp.bursts, rcoll_now());
    while (!rcoll_list_empty(&tcp.holding)) {
        struct connection *connection = RCOLL_OWNER(tcp.holding.next, struct connection, held);
        rcoll_list_remove(&connection->held);
        wrote |= flush(connection);
    }
    return wrote;
}

static void tcp_send_soon(int peer, struct rcoll_outgoing *outgoing)
{
    struct connection *connection = connection_to(peer);
    rcoll_stream_send(&connection->stream, outgoing);
    bool in_burst = connection->sent_after == tcp.polls && outgoing->buffer.bytes <= HELD_BYTES;
    connection->sent_after = tcp.polls;
    if (in_burst && rcoll_burst_holds(&tcp.bursts, rcoll_now())) {
        if (rcoll_list_empty(&connection->held))
            rcoll_list_append(&tcp.holding, &connection->held);
        return;
    }
    if (in_burst)
        end_burst();
    flush(connection);
}

static void tcp_clear_to_send(int peer, struct rcoll_rts rts, struct rcoll_sink *sink)
{
    rcoll_stream_clear_to_send(&tcp.connections[peer].stream, rts, sink, false);
    flush(&tcp.connections[peer]);
}

/* ---- Receiving ---- */

/* Hands on whole frames and whole units of data, and keeps the rest for next time. */
static bool parse(struct connection *connection, const char *at, size_t left)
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
                !rcoll_stream_accept(stream, &frame, tcp.upcalls))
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
    bool direct =
        connection->unread && sink && rcoll_sink_is_contiguous(sink) && stream->received < sink->buffer.bytes;
    char *into = direct ? (char *)sink->buffer.base + stream->received : tcp.bounce + connection->carried;
    size_t room = direct
                      ? rcoll_min(connection->unread, sink->buffer.bytes - stream->received)
                      : rcoll_min(connection->unread + READ_AHEAD_BYTES, BOUNCE_BYTES - connection->carried);
    ssize_t got = recv(connection->socket, into, room, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (got <= 0) {
        lose(connection, connection->error || got == 0 ? connection->error : errno);
        return true;
    }

    tcp.latest = connection;
    if (direct) {
        connection->unread -= (size_t)got;
        rcoll_stream_filled(stream, (size_t)got);
        return true;
    }
    memcpy(tcp.bounce, connection->carry, connection->carried);
    if (parse(connection, tcp.bounce, connection->carried + (size_t)got))
        flush(connection);
    else
        lose(connection, EPROTO);
    return true;
}

static bool tcp_poll(void)
{
    tcp.polls++;
    bool moved = end_burst();
    /* Reading at once saves the system call that would only say to read. */
    if (tcp.latest)
        moved |= read_some(tcp.latest);
    if (tcp.latest && tcp.congested_count == 0) {
        if (tcp.connection_count == 1 && !tcp.listening)
            return moved;
        /* The other connections still get every eighth poll. */
        tcp.shortcuts += moved;
        if (moved && tcp.shortcuts % 8 != 0)
            return true;
    }

    struct epoll_event ready[EVENTS];
    int count = epoll_wait(tcp.epoll, ready, EVENTS, 0);
    for (int i = 0; i < count; i++) {
        struct connection *connection = ready[i].data.ptr;
        if (!connection) {
            moved |= rcoll_tcp_advance();
            continue;
        }
        if (ready[i].events & EPOLLOUT)
            moved |= flush(connection);
        if (ready[i].events & ~(uint32_t)EPOLLOUT)
            moved |= read_some(connection);
    }
    return moved;
}

static void tcp_sever(int peer, const char *reason)
{
    struct connection *connection = use(peer);
    while (rcoll_is_dead(peer) && connection->socket >= 0 && read_some(connection))
        if (connection->socket < 0)
            return; /* it has been lost by reading to the end */
    end_connection(peer, reason);
}

static int tcp_arm(bool for_messages_only)
{
    (void)for_messages_only;
    return tcp.epoll;
}

/* Keepalives cover idle connections, and this covers those with data on the way. TCP_USER_TIMEOUT
 * would also cut off a live rank that has not read for a while, which is no error. The kernels send and
 * answer these packets, so it does not matter whether either process was stopped meanwhile. */
static void tcp_tick(void)
{
    if (tcp.listening)
        rcoll_tcp_check_calls();
    if (rcoll_now() < tcp.next_check)
        return;
    tcp.next_check = rcoll_now() + RCOLL_SECOND;
    RCOLL_EACH (connection, &tcp.connected, struct connection, link) {
        struct tcp_info info;
        socklen_t length = sizeof info;
        if (getsockopt(connection->socket, IPPROTO_TCP, TCP_INFO, &info, &length) == 0 &&
            info.tcpi_retransmits + info.tcpi_probes >= 3 &&
            info.tcpi_last_ack_recv * RCOLL_MILLISECOND > rcoll_settings.silence_timeout)
            lose(connection, ETIMEDOUT);
    }
}

/* ---- Setting up ---- */

static void free_state(void)
{
    rcoll_sparse_table_free(tcp.connections, rcoll_job.size, sizeof *tcp.connections);
    free(tcp.bounce);
    free(tcp.packed);
    tcp = (struct tcp_state){.epoll = -1};
}

/* Memory is allocated here and not in settle, because the other ranks are told why an open has failed. */
static int tcp_open(const struct rcoll_upcalls *calls, struct rcoll_blob *published)
{
    tcp.upcalls = calls;
    tcp.polls = 1;
    rcoll_list_init(&tcp.holding);
    rcoll_list_init(&tcp.connected);
    tcp.connections = rcoll_sparse_table(rcoll_job.size, sizeof *tcp.connections);
    tcp.bounce = malloc(BOUNCE_BYTES);
    tcp.packed = malloc(PACKED_BYTES);
    int rc =
        tcp.connections && tcp.bounce && tcp.packed ? rcoll_tcp_listen(published) : rcoll_out_of_memory();
    if (rc < 0)
        free_state();
    return rc;
}

static void on_outcome(int peer, int socket, const char *reason)
{
    if (socket < 0 && tcp.upcalls->is_unused(peer)) {
        rcoll_stream_fail(&tcp.connections[peer].stream);
        tcp.connections[peer] = (struct connection){0};
        rcoll_tcp_forget_call(peer);
        return;
    }
    if (socket < 0) {
        end_connection(peer, reason);
        return;
    }
    struct connection *connection = use(peer);
    connection->socket = socket;
    watch(connection, EPOLL_CTL_ADD, false);
    rcoll_list_append(&tcp.connected, &connection->link);
    tcp.connection_count++;
    flush(connection);
}

static int tcp_settle(const bool *reach)
{
    tcp.epoll = epoll_create1(EPOLL_CLOEXEC);
    if (tcp.epoll < 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create an epoll descriptor: %m");
    for (int peer = 0; peer < rcoll_job.size; peer++) {
        int socket = reach[peer] ? rcoll_tcp_take_socket(peer) : -1;
        if (socket >= 0)
            on_outcome(peer, socket, NULL);
    }
    int calls = rcoll_tcp_end_init(on_outcome);
    tcp.listening = calls >= 0;
    if (tcp.listening &&
        epoll_ctl(tcp.epoll, EPOLL_CTL_ADD, calls, &(struct epoll_event){.events = EPOLLIN}) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot watch for TCP connections: %m");
    return RCOLL_OK;
}

/* Closing with unread data would reset the connection, and lose what the peer has not received yet. */
static void drain(void)
{
    RCOLL_EACH (connection, &tcp.connected, struct connection, link) {
        shutdown(connection->socket, SHUT_WR);
        watch(connection, EPOLL_CTL_MOD, false);
    }
    int64_t deadline = rcoll_running_time() + 2 * RCOLL_SECOND;
    while (tcp.connection_count && rcoll_running_time() < deadline) {
        struct epoll_event ready;
        if (epoll_wait(tcp.epoll, &ready, 1, 100) != 1)
            continue;
        struct connection *connection = ready.data.ptr;
        if (connection && recv(connection->socket, tcp.bounce, BOUNCE_BYTES, 0) <= 0)
            disconnect(connection);
    }
    RCOLL_EACH (connection, &tcp.connected, struct connection, link)
        disconnect(connection);
}

static void tcp_close(void)
{
    rcoll_tcp_end_setup();
    if (tcp.epoll >= 0) {
        drain();
        close(tcp.epoll);
    }
    free_state();
}

static size_t tcp_eager_limit(void)
{
    return EAGER_LIMIT;
}

const struct rcoll_transport rcoll_transport_tcp = {
    .name = "tcp",
    .connects_on_demand = true,
    .open = tcp_open,
    .connect = rcoll_tcp_connect,
    .serve = rcoll_tcp_serve,
    .settle = tcp_settle,
    .close = tcp_close,
    .eager_limit = tcp_eager_limit,
    .send = tcp_send,
    .send_soon = tcp_send_soon,
    .clear_to_send = tcp_clear_to_send,
    .poll = tcp_poll,
    .tick = tcp_tick,
    .sever = tcp_sever,
    .arm = tcp_arm,
    .device = tcp_device,
};
