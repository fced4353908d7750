#include "runtime/transport/tcp/mesh.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/job/limits.h"
#include "runtime/transport/tcp/addresses.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CALLS = 16, CALLERS = 32, LINES = CALLS + CALLERS };

/* Each side proves the job with its own half of the secret, so an echo proves nothing. */
struct greeting {
    uint64_t proof;
    int32_t from, to;
    uint32_t protocol;
    uint32_t spare;
};

/* A connection in its handshake. The first CALLS lines are ours, and the rest came to the listener. */
struct line {
    int peer;
    int attempt;
    bool may_yet_work; /* an address of this pass through the list was slow, not wrong */
    int64_t retry_at, give_up_at;
    struct rcoll_addresses addresses;
    struct greeting heard;
    size_t heard_bytes;
};

static struct mesh {
    struct rcoll_addresses mine;
    struct line lines[LINES];
    struct pollfd watched[LINES + 1]; /* by line, and then the listener */
    int next_caller;
    bool *reach;
    int result;
    int sockets[]; /* by peer */
} * mesh;

static void drop(int *socket)
{
    if (*socket >= 0)
        close(*socket);
    *socket = -1;
}

static int listen_on(const struct in6_addr *ip)
{
    union rcoll_socket_address address;
    socklen_t length = rcoll_address_for_socket(ip, 0, &address);
    int listener = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int no = 0;
    if (listener < 0)
        return -1;
    if (address.any.sa_family == AF_INET6)
        setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
    if (bind(listener, &address.any, length) != 0 || listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, &address.any, &length) != 0)
        drop(&listener);
    mesh->mine.port = ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
    return listener;
}

static int open_listener(void)
{
    static const struct in6_addr any_v4 = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    rcoll_addresses_find(&mesh->mine, rcoll_job.one_machine);
    if (mesh->mine.count == 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "no %s interface is up with an IP address",
                          rcoll_job.one_machine ? "loopback" : "network");
    if (rcoll_job.one_machine)
        mesh->mine.count = 1;
    int listener = listen_on(rcoll_job.one_machine ? &mesh->mine.list[0].ip : &in6addr_any);
    if (listener < 0 && !rcoll_job.one_machine)
        listener = listen_on(&any_v4);
    if (listener < 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot listen on a TCP port: %m");
    mesh->watched[LINES] = (struct pollfd){.fd = listener, .events = POLLIN};
    return RCOLL_OK;
}

int rcoll_tcp_listen(struct rcoll_card *card)
{
    int rc = rcoll_reserve_descriptors(rcoll_job.size + 2);
    if (rc < 0)
        return rc;
    mesh = calloc(1, sizeof *mesh + (size_t)rcoll_job.size * sizeof(int));
    if (!mesh)
        return rcoll_out_of_memory();
    for (int i = 0; i <= LINES; i++)
        mesh->watched[i].fd = -1;
    for (int peer = 0; peer < rcoll_job.size; peer++)
        mesh->sockets[peer] = -1;

    rc = open_listener();
    size_t bytes = offsetof(struct rcoll_addresses, list) + mesh->mine.count * sizeof *mesh->mine.list;
    void *copy = rc < 0 ? NULL : malloc(bytes);
    if (!copy) {
        rcoll_tcp_hang_up();
        return rc < 0 ? rc : rcoll_out_of_memory();
    }
    *card = (struct rcoll_card){memcpy(copy, &mesh->mine, bytes), bytes};
    return RCOLL_OK;
}

static bool greet(int socket, int peer, int half)
{
    struct greeting greeting = {rcoll_job.secret[half], rcoll_job.rank, peer, RCOLL_PROTOCOL, 0};
    return send(socket, &greeting, sizeof greeting, MSG_NOSIGNAL) == sizeof greeting;
}

static void give_up(struct line *line, int error)
{
    union rcoll_socket_address address;
    char text[INET6_ADDRSTRLEN];
    rcoll_address_for_socket(&line->addresses.list[0].ip, 0, &address);
    rcoll_address_text(&address, text);
    mesh->reach[line->peer] = false;
    mesh->result = rcoll_fail(
        RCOLL_ERR_SYSTEM, "cannot reach rank %d on %s at %s%s, port %d: %s; check routes and firewalls",
        line->peer, rcoll_hostname(line->peer), text,
        line->addresses.count > 1 ? " or its other addresses" : "", line->addresses.port, strerror(error));
}

/* Moves on to the next address, `error` being what was wrong with the last. */
static void dial(int index, int error)
{
    struct line *line = &mesh->lines[index];
    struct pollfd *watched = &mesh->watched[index];
    for (int64_t now = rcoll_now();; error = errno) {
        drop(&watched->fd);
        line->may_yet_work |= error == ETIMEDOUT || error == ECONNRESET;
        int count = line->addresses.count;
        int pass = count ? line->attempt / count : 0;
        bool new_pass = count == 0 || line->attempt % count == 0;
        if (count == 0 || now > line->give_up_at || (new_pass && pass > 0 && !line->may_yet_work)) {
            give_up(line, error);
            return;
        }
        line->may_yet_work &= !new_pass;
        line->heard_bytes = 0;
        line->retry_at = now + (pass + 1) * RCOLL_SECOND;

        union rcoll_socket_address address;
        socklen_t length = rcoll_address_for_socket(&line->addresses.list[line->attempt++ % count].ip,
                                                    line->addresses.port, &address);
        watched->events = POLLOUT;
        watched->fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (watched->fd >= 0 && (connect(watched->fd, &address.any, length) == 0 || errno == EINPROGRESS))
            return;
    }
}

/* Returns 0 once a true greeting is whole, EAGAIN until then, or what went wrong. */
static int hear(int index, int half)
{
    struct line *line = &mesh->lines[index];
    struct greeting *heard = &line->heard;
    ssize_t got = recv(mesh->watched[index].fd, (char *)heard + line->heard_bytes,
                       sizeof *heard - line->heard_bytes, 0);
    if (got <= 0)
        return got == 0 ? ECONNRESET : errno;
    line->heard_bytes += (size_t)got;
    if (line->heard_bytes < sizeof *heard)
        return EAGAIN;
    bool genuine = heard->proof == rcoll_job.secret[half] && heard->protocol == RCOLL_PROTOCOL &&
                   heard->from >= 0 && heard->from < rcoll_job.size;
    return genuine ? 0 : EPROTO;
}

static void establish(int index, int peer)
{
    drop(&mesh->sockets[peer]); /* a caller that lost patience with one connection has made another */
    mesh->sockets[peer] = mesh->watched[index].fd;
    mesh->watched[index].fd = -1;
}

static void continue_call(int index)
{
    struct line *line = &mesh->lines[index];
    struct pollfd *watched = &mesh->watched[index];
    int error = EAGAIN;
    if (watched->revents && watched->events == POLLOUT) {
        watched->events = POLLIN;
        error = greet(watched->fd, line->peer, 0) ? EAGAIN : errno;
    } else if (watched->revents) {
        error = hear(index, 1);
    }
    if (error == 0 && line->heard.from == line->peer)
        establish(index, line->peer);
    else if (error != EAGAIN)
        dial(index, error ? error : EPROTO);
    else if (!watched->revents && rcoll_now() > line->retry_at)
        dial(index, ETIMEDOUT);
}

/* A rank that was reached by mistake answers too, which tells the caller to try elsewhere. */
static void answer_caller(int index)
{
    const struct greeting *heard = &mesh->lines[index].heard;
    int error = hear(index, 0);
    if (error == 0 && greet(mesh->watched[index].fd, heard->from, 1) && heard->to == rcoll_job.rank)
        establish(index, heard->from);
    else if (error != EAGAIN)
        drop(&mesh->watched[index].fd);
}

/* With every line busy the callers are dropped in turn. A stranger cannot hold one, and a rank calls again.
 */
static void accept_caller(void)
{
    int socket = accept4(mesh->watched[LINES].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0)
        return;
    int index = CALLS;
    while (index < LINES && mesh->watched[index].fd >= 0)
        index++;
    if (index == LINES)
        index = CALLS + mesh->next_caller++ % CALLERS;
    drop(&mesh->watched[index].fd);
    mesh->watched[index] = (struct pollfd){.fd = socket, .events = POLLIN};
    mesh->lines[index].heard_bytes = 0;
}

void rcoll_tcp_serve(void)
{
    /* poll refuses more entries than the descriptor limit, idle ones included. */
    struct pollfd busy[LINES + 1];
    nfds_t count = 0;
    for (int i = 0; i <= LINES; i++)
        if (mesh->watched[i].fd >= 0)
            busy[count++] = mesh->watched[i];
    if (poll(busy, count, 1) < 0)
        return;
    for (int i = 0, next = 0; i <= LINES; i++)
        mesh->watched[i].revents = (short)(mesh->watched[i].fd >= 0 ? busy[next++].revents : 0);

    for (int i = 0; i < LINES; i++) {
        if (i < CALLS && mesh->watched[i].fd >= 0)
            continue_call(i);
        else if (mesh->watched[i].revents)
            answer_caller(i);
    }
    if (mesh->watched[LINES].revents)
        accept_caller();
}

static void start_call(int index, int peer, struct rcoll_card card)
{
    struct line *line = &mesh->lines[index];
    *line = (struct line){.peer = peer, .give_up_at = rcoll_now() + rcoll_settings.connect_timeout};
    memcpy(&line->addresses, card.data,
           card.bytes < sizeof line->addresses ? card.bytes : sizeof line->addresses);
    rcoll_addresses_rank(&line->addresses, &mesh->mine);
    dial(index, EADDRNOTAVAIL);
}

int rcoll_tcp_call(const struct rcoll_card *cards, bool *reach)
{
    mesh->reach = reach;
    /* Downwards from the neighbour, so that not everyone calls rank 0 first. */
    for (int peer = rcoll_job.rank - 1;; rcoll_tcp_serve()) {
        bool calling = false;
        for (int i = 0; i < CALLS; i++) {
            /* TCP is the last resort, so after one failure the job is lost anyway. */
            for (; mesh->watched[i].fd < 0 && peer >= 0; peer--)
                if (reach[peer] && (reach[peer] = mesh->result == RCOLL_OK))
                    start_call(i, peer, cards[peer]);
            calling |= mesh->watched[i].fd >= 0;
        }
        if (!calling)
            return mesh->result;
    }
}

int rcoll_tcp_claim(int peer)
{
    int socket = mesh->sockets[peer];
    mesh->sockets[peer] = -1;
    return socket;
}

void rcoll_tcp_hang_up(void)
{
    if (!mesh)
        return;
    for (int i = 0; i <= LINES; i++)
        drop(&mesh->watched[i].fd);
    for (int peer = 0; peer < rcoll_job.size; peer++)
        drop(&mesh->sockets[peer]);
    free(mesh);
    mesh = NULL;
}
