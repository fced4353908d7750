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

enum { OUTBOUND = 16, INBOUND = 32, HANDSHAKES = OUTBOUND + INBOUND };

/* The client sends one, and the server answers with one. */
struct hello {
    struct claim {
        uint32_t protocol;
        int32_t from, to;
        uint32_t attempt; /* the client's; a later connection replaces an earlier one */
    } claim;
    struct rcoll_proof proof;
};

/* A connection that is being made. This rank started the first OUTBOUND, and accepted the rest. */
struct handshake {
    int peer;
    int attempt;
    bool may_yet_work; /* an address of this pass through the list was slow, not wrong */
    bool kept_waiting; /* an address of the first pass accepted the connection, and gave no answer in time */
    int64_t retry_at, give_up_at;
    struct rcoll_addresses addresses;
    struct hello received;
    size_t received_bytes;
};

static struct mesh {
    struct rcoll_addresses mine;
    struct handshake handshakes[HANDSHAKES];
    struct pollfd watched[HANDSHAKES + 1]; /* by handshake, and then the listener */
    int next_victim;
    bool *reach;
    int result;
    struct {
        int socket;
        uint32_t attempt;
    } made[]; /* by peer */
} * mesh;

static void close_socket(int *socket)
{
    if (*socket >= 0)
        close(*socket);
    *socket = -1;
}

static int open_listener(void)
{
    int rc = rcoll_interfaces_list(&mesh->mine);
    if (rc < 0)
        return rc;
    int listener =
        rcoll_listener_open(rcoll_job.one_machine ? &mesh->mine.list[0].ip : NULL, &mesh->mine.port);
    if (listener < 0)
        return listener;
    mesh->watched[HANDSHAKES] = (struct pollfd){.fd = listener, .events = POLLIN};
    return RCOLL_OK;
}

int rcoll_tcp_listen(struct rcoll_blob *published)
{
    int rc = rcoll_reserve_descriptors(rcoll_job.size + 2);
    if (rc < 0)
        return rc;
    mesh = calloc(1, sizeof *mesh + (size_t)rcoll_job.size * sizeof *mesh->made);
    if (!mesh)
        return rcoll_out_of_memory();
    for (int i = 0; i <= HANDSHAKES; i++)
        mesh->watched[i].fd = -1;
    for (int peer = 0; peer < rcoll_job.size; peer++)
        mesh->made[peer].socket = -1;

    rc = open_listener();
    size_t bytes = offsetof(struct rcoll_addresses, list) + mesh->mine.count * sizeof *mesh->mine.list;
    void *copy = rc < 0 ? NULL : malloc(bytes);
    if (!copy) {
        rcoll_tcp_end_setup();
        return rc < 0 ? rc : rcoll_out_of_memory();
    }
    *published = (struct rcoll_blob){memcpy(copy, &mesh->mine, bytes), bytes};
    return RCOLL_OK;
}

/* Proves a claim that is sent over this socket, or received from it. Returns false with errno set. */
static bool prove(int socket, enum rcoll_proof_purpose purpose, bool sent, struct claim claim,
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
static bool send_hello(int socket, enum rcoll_proof_purpose purpose, int peer, uint32_t attempt)
{
    struct hello hello = {.claim = {RCOLL_PROTOCOL, rcoll_job.rank, peer, attempt}};
    if (!prove(socket, purpose, true, hello.claim, &hello.proof))
        return false;
    return send(socket, &hello, sizeof hello, MSG_NOSIGNAL) == sizeof hello;
}

static void give_up(struct handshake *handshake, int error)
{
    union rcoll_socket_address address;
    char text[INET6_ADDRSTRLEN];
    rcoll_address_for_socket(&handshake->addresses.list[0].ip, 0, &address);
    rcoll_address_text(&address, text);
    mesh->reach[handshake->peer] = false;
    mesh->result = rcoll_fail(RCOLL_ERR_SYSTEM,
                              "cannot reach rank %d on %s at %s%s, port %d: %s; check routes, firewalls and "
                              "NAT, or set RCOLL_TCP_INTERFACES and RCOLL_TCP_PORTS",
                              handshake->peer, rcoll_hostname(handshake->peer), text,
                              handshake->addresses.count > 1 ? " or its other addresses" : "",
                              handshake->addresses.port, strerror(error));
}

/* Moves on to the next address, `error` being what was wrong with the last. */
static void try_next_address(int index, int error)
{
    struct handshake *handshake = &mesh->handshakes[index];
    struct pollfd *watched = &mesh->watched[index];
    for (int64_t now = rcoll_running_time();; error = errno) {
        close_socket(&watched->fd);
        handshake->may_yet_work |= error == ETIMEDOUT || error == ECONNRESET;
        int count = handshake->addresses.count;
        int pass = count ? handshake->attempt / count : 0;
        bool new_pass = count == 0 || handshake->attempt % count == 0;
        if (count == 0 || now > handshake->give_up_at || (new_pass && pass > 0 && !handshake->may_yet_work)) {
            give_up(handshake, error);
            return;
        }
        handshake->may_yet_work &= !new_pass;
        handshake->received_bytes = 0;
        handshake->retry_at = now + (pass + 1) * RCOLL_SECOND;

        union rcoll_socket_address address;
        socklen_t length = rcoll_address_for_socket(
            &handshake->addresses.list[handshake->attempt++ % count].ip, handshake->addresses.port, &address);
        watched->events = POLLOUT;
        watched->fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (watched->fd >= 0 && (connect(watched->fd, &address.any, length) == 0 || errno == EINPROGRESS))
            return;
    }
}

/* Returns 0 once a genuine hello has arrived whole, EAGAIN until then, or what went wrong. */
static int receive_hello(int index, enum rcoll_proof_purpose purpose)
{
    struct handshake *handshake = &mesh->handshakes[index];
    struct hello *received = &handshake->received;
    ssize_t got = recv(mesh->watched[index].fd, (char *)received + handshake->received_bytes,
                       sizeof *received - handshake->received_bytes, 0);
    if (got <= 0)
        return got == 0 ? ECONNRESET : errno;
    handshake->received_bytes += (size_t)got;
    if (handshake->received_bytes < sizeof *received)
        return EAGAIN;
    struct rcoll_proof expected;
    if (!prove(mesh->watched[index].fd, purpose, false, received->claim, &expected))
        return errno;
    bool genuine = rcoll_proofs_match(received->proof, expected) &&
                   received->claim.protocol == RCOLL_PROTOCOL && received->claim.from >= 0 &&
                   received->claim.from < rcoll_job.size;
    return genuine ? 0 : EPROTO;
}

/* A client that lost patience with one connection has made another, and the two may arrive in any order. */
static void establish(int index)
{
    const struct claim *claim = &mesh->handshakes[index].received.claim;
    if (claim->attempt < mesh->made[claim->from].attempt) {
        close_socket(&mesh->watched[index].fd);
        return;
    }
    close_socket(&mesh->made[claim->from].socket);
    mesh->made[claim->from].socket = mesh->watched[index].fd;
    mesh->made[claim->from].attempt = claim->attempt;
    mesh->watched[index].fd = -1;
}

static void take_answer(int index)
{
    struct handshake *handshake = &mesh->handshakes[index];
    if (handshake->received.claim.from != handshake->peer) {
        try_next_address(index, EPROTO);
    } else if (handshake->kept_waiting && (handshake->attempt - 1) % handshake->addresses.count > 0) {
        /* The peer may only have been busy when a better address was tried, so the list gets another pass. */
        handshake->kept_waiting = false;
        handshake->attempt = (int)rcoll_round_up((size_t)handshake->attempt, handshake->addresses.count);
        handshake->give_up_at = rcoll_running_time() + rcoll_settings.connect_timeout;
        try_next_address(index, ETIMEDOUT);
    } else {
        establish(index);
    }
}

static void continue_outbound(int index)
{
    struct handshake *handshake = &mesh->handshakes[index];
    struct pollfd *watched = &mesh->watched[index];
    int error = EAGAIN;
    if (watched->revents && watched->events == POLLOUT) {
        watched->events = POLLIN;
        getsockopt(watched->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
        if (error == 0)
            error = send_hello(watched->fd, RCOLL_TCP_CALL, handshake->peer, (uint32_t)handshake->attempt)
                        ? EAGAIN
                        : errno;
    } else if (watched->revents) {
        error = receive_hello(index, RCOLL_TCP_ANSWER);
    } else if (rcoll_running_time() > handshake->retry_at) {
        error = ETIMEDOUT;
        handshake->kept_waiting |=
            watched->events == POLLIN && handshake->attempt <= handshake->addresses.count;
    }
    if (error == 0)
        take_answer(index);
    else if (error != EAGAIN)
        try_next_address(index, error);
}

/* A rank that was reached by mistake answers too, which tells the client to try elsewhere. */
static void continue_inbound(int index)
{
    const struct claim *claim = &mesh->handshakes[index].received.claim;
    int error = receive_hello(index, RCOLL_TCP_CALL);
    if (error == EAGAIN)
        return;
    bool answered =
        error == 0 && send_hello(mesh->watched[index].fd, RCOLL_TCP_ANSWER, claim->from, claim->attempt);
    if (answered && claim->to == rcoll_job.rank)
        establish(index);
    else
        close_socket(&mesh->watched[index].fd);
}

/* When all inbound handshakes are in use, they are dropped in turn. So a stranger cannot hold one, and a rank
 * that is dropped connects again. */
static void accept_client(void)
{
    int socket = accept4(mesh->watched[HANDSHAKES].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) {
        /* Silent strangers must not keep the last descriptors either. */
        if (errno == EMFILE)
            close_socket(&mesh->watched[OUTBOUND + mesh->next_victim++ % INBOUND].fd);
        return;
    }
    int index = OUTBOUND;
    while (index < HANDSHAKES && mesh->watched[index].fd >= 0)
        index++;
    if (index == HANDSHAKES)
        index = OUTBOUND + mesh->next_victim++ % INBOUND;
    close_socket(&mesh->watched[index].fd);
    mesh->watched[index] = (struct pollfd){.fd = socket, .events = POLLIN};
    mesh->handshakes[index].received_bytes = 0;
}

void rcoll_tcp_serve(void)
{
    /* poll refuses more entries than the descriptor limit, idle ones included. */
    struct pollfd busy[HANDSHAKES + 1];
    nfds_t count = 0;
    for (int i = 0; i <= HANDSHAKES; i++)
        if (mesh->watched[i].fd >= 0)
            busy[count++] = mesh->watched[i];
    if (poll(busy, count, 1) < 0)
        return;
    for (int i = 0, next = 0; i <= HANDSHAKES; i++)
        mesh->watched[i].revents = (short)(mesh->watched[i].fd >= 0 ? busy[next++].revents : 0);

    for (int i = 0; i < HANDSHAKES; i++) {
        if (i < OUTBOUND && mesh->watched[i].fd >= 0)
            continue_outbound(i);
        else if (mesh->watched[i].revents)
            continue_inbound(i);
    }
    if (mesh->watched[HANDSHAKES].revents)
        accept_client();
}

static struct rcoll_addresses read_addresses(int exchange, int rank)
{
    struct rcoll_blob published = {0};
    rcoll_job_fetch(exchange, rank, &published);
    struct rcoll_addresses addresses = {0};
    if (published.data)
        memcpy(&addresses, published.data, rcoll_min(published.bytes, sizeof addresses));
    free(published.data);
    addresses.count = (uint16_t)rcoll_min(addresses.count, RCOLL_MAX_ADDRESSES);
    return addresses;
}

static struct rcoll_addresses addresses_of(int rank, int published)
{
    struct rcoll_addresses addresses = read_addresses(published, rank);
    struct rcoll_addresses lowest = read_addresses(published, rcoll_job.members[rank].host);
    rcoll_addresses_inherit(&addresses, &lowest);
    return addresses;
}

static void start_outbound(int index, int peer, int published)
{
    struct handshake *handshake = &mesh->handshakes[index];
    *handshake = (struct handshake){.peer = peer,
                                    .give_up_at = rcoll_running_time() + rcoll_settings.connect_timeout,
                                    .addresses = addresses_of(peer, published)};
    rcoll_addresses_rank(&handshake->addresses, &mesh->mine);
    try_next_address(index, EADDRNOTAVAIL);
}

int rcoll_tcp_connect(int published, bool *reach)
{
    mesh->reach = reach;
    mesh->mine = addresses_of(rcoll_job.rank, published);
    for (int peer = 0; peer < rcoll_job.size; peer++)
        reach[peer] = reach[peer] && read_addresses(published, peer).count > 0;
    /* Downwards from the neighbour, so that not everyone connects to rank 0 first. */
    for (int peer = rcoll_job.rank - 1;; rcoll_tcp_serve()) {
        bool connecting = false;
        for (int i = 0; i < OUTBOUND; i++) {
            /* TCP is the last resort, so after one failure the job is lost anyway. */
            for (; mesh->watched[i].fd < 0 && peer >= 0; peer--) {
                if (mesh->result < 0)
                    reach[peer] = false;
                if (reach[peer])
                    start_outbound(i, peer, published);
            }
            connecting |= mesh->watched[i].fd >= 0;
        }
        if (!connecting)
            return mesh->result;
    }
}

int rcoll_tcp_take_socket(int peer)
{
    int socket = mesh->made[peer].socket;
    mesh->made[peer].socket = -1;
    return socket;
}

void rcoll_tcp_end_setup(void)
{
    if (!mesh)
        return;
    for (int i = 0; i <= HANDSHAKES; i++)
        close_socket(&mesh->watched[i].fd);
    for (int peer = 0; peer < rcoll_job.size; peer++)
        close_socket(&mesh->made[peer].socket);
    free(mesh);
    mesh = NULL;
}
