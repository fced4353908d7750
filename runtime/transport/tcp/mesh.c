#include "runtime/transport/tcp/mesh.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/job/limits.h"
#include "runtime/transport/proof.h"
#include "runtime/transport/tcp/interfaces.h"
#include "runtime/transport/tcp/listener.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CALLS = 16, CALLERS = 32, LINES = CALLS + CALLERS };

/* The caller sends one, and the listener answers with one. */
struct greeting {
    struct claim {
        uint32_t protocol;
        int32_t from, to;
        uint32_t attempt; /* the caller's; a later connection replaces an earlier one */
    } claim;
    struct rcoll_proof proof;
};

/* A connection in its handshake. The first CALLS lines are ours, and the rest came to the listener. */
struct line {
    int peer;
    int attempt;
    bool may_yet_work; /* an address of this pass through the list was slow, not wrong */
    bool kept_waiting; /* an address of the first pass took the call, and gave no answer in time */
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
    struct {
        int socket;
        uint32_t attempt;
    } made[]; /* by peer */
} * mesh;

static void drop(int *socket)
{
    if (*socket >= 0)
        close(*socket);
    *socket = -1;
}

static int open_listener(void)
{
    int rc = rcoll_interfaces_survey(&mesh->mine);
    if (rc < 0)
        return rc;
    int listener =
        rcoll_listener_open(rcoll_job.one_machine ? &mesh->mine.list[0].ip : NULL, &mesh->mine.port);
    if (listener < 0)
        return listener;
    mesh->watched[LINES] = (struct pollfd){.fd = listener, .events = POLLIN};
    return RCOLL_OK;
}

int rcoll_tcp_listen(struct rcoll_blob *card)
{
    int rc = rcoll_reserve_descriptors(rcoll_job.size + 2);
    if (rc < 0)
        return rc;
    mesh = calloc(1, sizeof *mesh + (size_t)rcoll_job.size * sizeof *mesh->made);
    if (!mesh)
        return rcoll_out_of_memory();
    for (int i = 0; i <= LINES; i++)
        mesh->watched[i].fd = -1;
    for (int peer = 0; peer < rcoll_job.size; peer++)
        mesh->made[peer].socket = -1;

    rc = open_listener();
    size_t bytes = offsetof(struct rcoll_addresses, list) + mesh->mine.count * sizeof *mesh->mine.list;
    void *copy = rc < 0 ? NULL : malloc(bytes);
    if (!copy) {
        rcoll_tcp_hang_up();
        return rc < 0 ? rc : rcoll_out_of_memory();
    }
    *card = (struct rcoll_blob){memcpy(copy, &mesh->mine, bytes), bytes};
    return RCOLL_OK;
}

/* Proves a claim that is sent over this socket, or received from it. Returns false with errno set. */
static bool prove(int socket, enum rcoll_purpose purpose, bool sent, struct claim claim,
                  struct rcoll_proof *proof)
{
    union rcoll_socket_address sender = {0};
    union rcoll_socket_address receiver = {0};
    if (getsockname(socket, sent ? &sender.any : &receiver.any, &(socklen_t){sizeof sender}) != 0 ||
        getpeername(socket, sent ? &receiver.any : &sender.any, &(socklen_t){sizeof sender}) != 0)
        return false;
    struct {
        struct claim claim;
        uint16_t ports[2];
    } message = {claim, {rcoll_address_port(&sender), rcoll_address_port(&receiver)}};
    *proof = rcoll_prove(purpose, &sender.any, &receiver.any, &message, sizeof message);
    return true;
}

/* Returns false with errno set. */
static bool greet(int socket, enum rcoll_purpose purpose, int peer, uint32_t attempt)
{
    struct greeting greeting = {.claim = {RCOLL_PROTOCOL, rcoll_job.rank, peer, attempt}};
    if (!prove(socket, purpose, true, greeting.claim, &greeting.proof))
        return false;
    return send(socket, &greeting, sizeof greeting, MSG_NOSIGNAL) == sizeof greeting;
}

static void give_up(struct line *line, int error)
{
    union rcoll_socket_address address;
    char text[INET6_ADDRSTRLEN];
    rcoll_address_for_socket(&line->addresses.list[0].ip, 0, &address);
    rcoll_address_text(&address, text);
    mesh->reach[line->peer] = false;
    mesh->result = rcoll_fail(RCOLL_ERR_SYSTEM,
                              "cannot reach rank %d on %s at %s%s, port %d: %s; check routes, firewalls and "
                              "NAT, or set RCOLL_TCP_INTERFACES and RCOLL_TCP_PORTS",
                              line->peer, rcoll_hostname(line->peer), text,
                              line->addresses.count > 1 ? " or its other addresses" : "",
                              line->addresses.port, strerror(error));
}

/* Moves on to the next address, `error` being what was wrong with the last. */
static void dial(int index, int error)
{
    struct line *line = &mesh->lines[index];
    struct pollfd *watched = &mesh->watched[index];
    for (int64_t now = rcoll_running_time();; error = errno) {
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
static int hear(int index, enum rcoll_purpose purpose)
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
    struct rcoll_proof expected;
    if (!prove(mesh->watched[index].fd, purpose, false, heard->claim, &expected))
        return errno;
    bool genuine = rcoll_proofs_match(heard->proof, expected) && heard->claim.protocol == RCOLL_PROTOCOL &&
                   heard->claim.from >= 0 && heard->claim.from < rcoll_job.size;
    return genuine ? 0 : EPROTO;
}

/* A caller that lost patience with one connection has made another, and the two may be heard in any order. */
static void establish(int index)
{
    const struct claim *claim = &mesh->lines[index].heard.claim;
    if (claim->attempt < mesh->made[claim->from].attempt) {
        drop(&mesh->watched[index].fd);
        return;
    }
    drop(&mesh->made[claim->from].socket);
    mesh->made[claim->from].socket = mesh->watched[index].fd;
    mesh->made[claim->from].attempt = claim->attempt;
    mesh->watched[index].fd = -1;
}

static void take_answer(int index)
{
    struct line *line = &mesh->lines[index];
    if (line->heard.claim.from != line->peer) {
        dial(index, EPROTO);
    } else if (line->kept_waiting && (line->attempt - 1) % line->addresses.count > 0) {
        /* The peer may only have been busy when a better address was tried, so the list gets another pass. */
        line->kept_waiting = false;
        line->attempt = (int)rcoll_round_up((size_t)line->attempt, line->addresses.count);
        line->give_up_at = rcoll_running_time() + rcoll_settings.connect_timeout;
        dial(index, ETIMEDOUT);
    } else {
        establish(index);
    }
}

static void continue_call(int index)
{
    struct line *line = &mesh->lines[index];
    struct pollfd *watched = &mesh->watched[index];
    int error = EAGAIN;
    if (watched->revents && watched->events == POLLOUT) {
        watched->events = POLLIN;
        getsockopt(watched->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
        if (error == 0)
            error = greet(watched->fd, RCOLL_TCP_CALL, line->peer, (uint32_t)line->attempt) ? EAGAIN : errno;
    } else if (watched->revents) {
        error = hear(index, RCOLL_TCP_ANSWER);
    } else if (rcoll_running_time() > line->retry_at) {
        error = ETIMEDOUT;
        line->kept_waiting |= watched->events == POLLIN && line->attempt <= line->addresses.count;
    }
    if (error == 0)
        take_answer(index);
    else if (error != EAGAIN)
        dial(index, error);
}

/* A rank that was reached by mistake answers too, which tells the caller to try elsewhere. */
static void answer_caller(int index)
{
    const struct claim *claim = &mesh->lines[index].heard.claim;
    int error = hear(index, RCOLL_TCP_CALL);
    if (error == EAGAIN)
        return;
    bool answered =
        error == 0 && greet(mesh->watched[index].fd, RCOLL_TCP_ANSWER, claim->from, claim->attempt);
    if (answered && claim->to == rcoll_job.rank)
        establish(index);
    else
        drop(&mesh->watched[index].fd);
}

/* With every line busy the callers are dropped in turn. A stranger cannot hold one, and a rank calls again.
 */
static void accept_caller(void)
{
    int socket = accept4(mesh->watched[LINES].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) {
        /* Silent strangers must not keep the last descriptors either. */
        if (errno == EMFILE)
            drop(&mesh->watched[CALLS + mesh->next_caller++ % CALLERS].fd);
        return;
    }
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

static struct rcoll_addresses read_card(struct rcoll_blob card)
{
    struct rcoll_addresses addresses = {0};
    if (card.data)
        memcpy(&addresses, card.data, rcoll_min(card.bytes, sizeof addresses));
    addresses.count = (uint16_t)rcoll_min(addresses.count, RCOLL_MAX_ADDRESSES);
    return addresses;
}

static struct rcoll_addresses addresses_of(int rank, const struct rcoll_blob *cards)
{
    struct rcoll_addresses addresses = read_card(cards[rank]);
    struct rcoll_addresses lowest = read_card(cards[rcoll_job.members[rank].host]);
    rcoll_addresses_inherit(&addresses, &lowest);
    return addresses;
}

static void start_call(int index, int peer, const struct rcoll_blob *cards)
{
    struct line *line = &mesh->lines[index];
    *line = (struct line){.peer = peer,
                          .give_up_at = rcoll_running_time() + rcoll_settings.connect_timeout,
                          .addresses = addresses_of(peer, cards)};
    rcoll_addresses_rank(&line->addresses, &mesh->mine);
    dial(index, EADDRNOTAVAIL);
}

int rcoll_tcp_call(const struct rcoll_blob *cards, bool *reach)
{
    mesh->reach = reach;
    mesh->mine = addresses_of(rcoll_job.rank, cards);
    /* Downwards from the neighbour, so that not everyone calls rank 0 first. */
    for (int peer = rcoll_job.rank - 1;; rcoll_tcp_serve()) {
        bool calling = false;
        for (int i = 0; i < CALLS; i++) {
            /* TCP is the last resort, so after one failure the job is lost anyway. */
            for (; mesh->watched[i].fd < 0 && peer >= 0; peer--)
                if (reach[peer] && (reach[peer] = mesh->result == RCOLL_OK))
                    start_call(i, peer, cards);
            calling |= mesh->watched[i].fd >= 0;
        }
        if (!calling)
            return mesh->result;
    }
}

int rcoll_tcp_claim(int peer)
{
    int socket = mesh->made[peer].socket;
    mesh->made[peer].socket = -1;
    return socket;
}

void rcoll_tcp_hang_up(void)
{
    if (!mesh)
        return;
    for (int i = 0; i <= LINES; i++)
        drop(&mesh->watched[i].fd);
    for (int peer = 0; peer < rcoll_job.size; peer++)
        drop(&mesh->made[peer].socket);
    free(mesh);
    mesh = NULL;
}
