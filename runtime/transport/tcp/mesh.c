#include "runtime/transport/tcp/mesh.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/base/sparse.h"
#include "runtime/job/limits.h"
#include "runtime/transport/paths.h"
#include "runtime/transport/tcp/hello.h"
#include "runtime/transport/tcp/interfaces.h"
#include "runtime/transport/tcp/listener.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { CALLS_IN_INIT = 16, INBOUND = 32, EVENTS = 64 };
#define LISTENER_PAUSE (100 * RCOLL_MILLISECOND)

/* A connection that is being made. */
struct handshake {
    int socket; /* or -1 */
    bool outbound, hello_sent;
    struct rcoll_hello_reader received;
    int64_t accepted_at; /* if it is inbound */
};

/* This rank's call to a peer, and the connection that either has made. */
struct pair {
    /* FAILED is yet to be reported, and after TAKEN the pair gets no connection. */
    enum { UNUSED, CALLING, FAILED, CONNECTED, TAKEN } state;
    struct rcoll_list link;            /* in mesh->calls, while CALLING or FAILED */
    struct handshake call;             /* it has no socket in the pause between two passes */
    struct rcoll_addresses *addresses; /* best first; kept for the call, and NULL if there are none */
    char *fetch_error;                 /* why there are none, if the launcher has failed */
    int attempt;
    bool may_yet_work; /* an address of this pass through the list was slow, not wrong */
    bool kept_waiting; /* an address of the first pass accepted the connection, and gave no answer in time */
    int64_t retry_at, give_up_at;
    int error; /* once FAILED */

    int socket; /* these two are set once CONNECTED */
    uint32_t socket_attempt;
};

static struct mesh {
    struct rcoll_addresses mine;
    int published; /* the exchange that has the ranks' addresses */
    int listener, epoll;
    struct pair *pairs; /* by peer; see sparse.h */
    struct rcoll_list calls;
    int call_count;
    struct handshake inbound[INBOUND];
    unsigned next_victim;
    int64_t listen_again_at; /* 0 while the listener is watched */
    bool noticed_no_accept, noticed_no_answer;
    rcoll_tcp_outcome *outcome; /* NULL during init */
    bool *reach;                /* this and `result` serve only init */
    int result;
} * mesh;

static int peer_of(const struct pair *pair)
{
    return (int)(pair - mesh->pairs);
}

/* ---- Sockets ---- */

static bool watch(int how, int socket, struct handshake *handshake, uint32_t events)
{
    return epoll_ctl(mesh->epoll, how, socket, &(struct epoll_event){events, {.ptr = handshake}}) == 0;
}

/* A forked child may hold the socket too, so closing it would not end the watch. */
static int detach_socket(struct handshake *handshake)
{
    int socket = handshake->socket;
    if (socket >= 0)
        watch(EPOLL_CTL_DEL, socket, NULL, 0);
    *handshake = (struct handshake){.socket = -1, .outbound = handshake->outbound};
    return socket;
}

static void hang_up(struct handshake *handshake)
{
    if (handshake->socket >= 0)
        close(detach_socket(handshake));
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

/* The remedy, if the error means that this rank is out of descriptors or memory. NULL for any other. */
static const char *advice_on_lack(int error)
{
    if (error == EMFILE)
        return "raise the descriptor limit with 'ulimit -n'";
    if (error == ENFILE)
        return "raise the host's descriptor limit, fs.file-max";
    return error == ENOMEM || error == ENOBUFS ? "free some memory" : NULL;
}

/* ---- Connections that are made ---- */

static void end_call(struct pair *pair)
{
    if (pair->state != CALLING && pair->state != FAILED)
        return;
    hang_up(&pair->call);
    rcoll_list_remove(&pair->link);
    mesh->call_count--;
    free(pair->addresses);
    free(pair->fetch_error);
}

int rcoll_tcp_take_socket(int peer)
{
    struct pair *pair = mesh ? &mesh->pairs[peer] : NULL;
    if (!pair || (pair->state == UNUSED && !mesh->outcome))
        return -1;
    int socket = pair->state == CONNECTED ? pair->socket : -1;
    end_call(pair);
    pair->state = TAKEN;
    return socket;
}

void rcoll_tcp_forget_call(int peer)
{
    mesh->pairs[peer].state = UNUSED;
}

/* A client that lost patience with one connection has made another, and the two may arrive in any order. */
static void establish(struct handshake *handshake)
{
    struct rcoll_claim claim = handshake->received.hello.claim;
    struct pair *pair = &mesh->pairs[claim.from];
    int socket = detach_socket(handshake);
    if (pair->state == CONNECTED && claim.attempt < pair->socket_attempt) {
        close(socket);
        return;
    }
    if (pair->state == CONNECTED)
        close(pair->socket);
    end_call(pair);
    pair->state = CONNECTED;
    pair->socket = socket;
    pair->socket_attempt = claim.attempt;
    if (mesh->outcome)
        mesh->outcome(claim.from, rcoll_tcp_take_socket(claim.from), NULL);
}

/* ---- The client ---- */

/* The list is empty if the rank has published no address. */
static int fetch_addresses(int rank, struct rcoll_addresses *addresses)
{
    struct rcoll_blob published = {0};
    int rc = rcoll_job_fetch(mesh->published, rank, &published);
    *addresses = (struct rcoll_addresses){0};
    if (rc == RCOLL_OK && published.data)
        memcpy(addresses, published.data, rcoll_min(published.bytes, sizeof *addresses));
    free(published.data);
    addresses->count = (uint16_t)rcoll_min(addresses->count, RCOLL_MAX_ADDRESSES);
    return rc;
}

static int inherit_from_host(struct rcoll_addresses *addresses, int rank)
{
    int host = rcoll_job.members[rank].host;
    if (host == rank || addresses->count < 2)
        return RCOLL_OK;
    struct rcoll_addresses lowest;
    int rc = fetch_addresses(host, &lowest);
    rcoll_addresses_inherit(addresses, &lowest);
    return rc;
}

/* Returns false, having set `error` or `fetch_error`, if the call cannot be made. */
static bool find_addresses(struct pair *pair)
{
    struct rcoll_addresses found;
    pair->error = ENOMEM;
    if (fetch_addresses(peer_of(pair), &found) < 0 || inherit_from_host(&found, peer_of(pair)) < 0) {
        pair->fetch_error = strdup(rcoll_error_message());
        return false;
    }
    rcoll_addresses_rank(&found, &mesh->mine);
    pair->addresses = malloc(sizeof found);
    if (pair->addresses)
        *pair->addresses = found;
    return pair->addresses != NULL;
}

/* The text follows "cannot be reached". */
static void explain_failure(const struct pair *pair, char *text, size_t capacity)
{
    const struct rcoll_addresses *addresses = pair->addresses;
    const char *advice = advice_on_lack(pair->error);
    char ip[INET6_ADDRSTRLEN];
    if (pair->fetch_error)
        snprintf(text, capacity, "without its addresses: %s", pair->fetch_error);
    else if (advice)
        snprintf(text, capacity, "while rank %d can open no socket: %s; %s", rcoll_job.rank,
                 strerror(pair->error), advice);
    else if (!addresses || addresses->port == 0)
        snprintf(text, capacity, "by TCP, as it has published no address");
    else
        snprintf(text, capacity,
                 "at %s%s, port %d: %s; check routes, firewalls and NAT, or set "
                 "RCOLL_TCP_INTERFACES and RCOLL_TCP_PORTS",
                 rcoll_ip_text(&addresses->list[0].ip, ip),
                 addresses->count > 1 ? " or its other addresses" : "", addresses->port,
                 strerror(pair->error));
}

static void report_failure(struct pair *pair)
{
    int peer = peer_of(pair);
    /* A peer with no port has not been able to listen, and says why itself. */
    bool says_why_itself = pair->addresses && pair->addresses->port == 0;
    char why[RCOLL_MESSAGE_BYTES / 2];
    explain_failure(pair, why, sizeof why);
    rcoll_tcp_take_socket(peer);
    if (mesh->outcome) {
        char reason[RCOLL_MESSAGE_BYTES];
        snprintf(reason, sizeof reason, "cannot be reached %s", why);
        mesh->outcome(peer, -1, reason);
        return;
    }
    mesh->reach[peer] = false;
    if (!says_why_itself)
        mesh->result =
            rcoll_fail(RCOLL_ERR_SYSTEM, "cannot reach rank %d on %s %s", peer, rcoll_hostname(peer), why);
}

/* Returns false with errno set. */
static bool dial(struct pair *pair)
{
    struct handshake *call = &pair->call;
    const struct rcoll_addresses *addresses = pair->addresses;
    pair->retry_at = rcoll_running_time() + (pair->attempt / addresses->count + 1) * RCOLL_SECOND;
    union rcoll_socket_address address;
    socklen_t length = rcoll_address_for_socket(&addresses->list[pair->attempt++ % addresses->count].ip,
                                                addresses->port, &address);
    call->socket = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (call->socket < 0)
        return false;
    configure(call->socket);
    return (connect(call->socket, &address.any, length) == 0 || errno == EINPROGRESS) &&
           watch(EPOLL_CTL_ADD, call->socket, call, EPOLLOUT);
}

/* Moves on to the next address, `error` being what was wrong with the last. After init this rank may have
 * computed for most of the time that a call has, so a pass through the list is never cut short. */
static void try_next_address(struct pair *pair, int error)
{
    int count = pair->addresses->count;
    for (int64_t now = rcoll_running_time();; error = errno) {
        hang_up(&pair->call);
        pair->may_yet_work |= error == ETIMEDOUT || error == ECONNRESET;
        int pass = count ? pair->attempt / count : 0;
        bool new_pass = count == 0 || pair->attempt % count == 0;
        bool late = now > pair->give_up_at && (new_pass || !mesh->outcome);
        if (count == 0 || late || (new_pass && pass > 0 && !pair->may_yet_work)) {
            pair->state = FAILED;
            pair->error = error;
            return;
        }
        pair->may_yet_work &= !new_pass;
        /* A peer that hangs up at once must not be called as fast as the network allows. */
        bool pauses = new_pass && pass > 0 && error != ETIMEDOUT && now < pair->retry_at;
        if (pauses || dial(pair))
            return;
    }
}

static void restart_deadline(struct pair *pair)
{
    pair->give_up_at = rcoll_running_time() + rcoll_settings.connect_timeout;
}

void rcoll_tcp_call(int peer)
{
    struct pair *pair = &mesh->pairs[peer];
    *pair = (struct pair){.state = CALLING, .call = {.socket = -1, .outbound = true}};
    rcoll_list_append(&mesh->calls, &pair->link);
    mesh->call_count++;
    if (!find_addresses(pair)) {
        pair->state = FAILED;
        return;
    }
    restart_deadline(pair);
    try_next_address(pair, EADDRNOTAVAIL);
}

static void take_answer(struct pair *pair)
{
    if (pair->call.received.hello.claim.from != peer_of(pair)) {
        try_next_address(pair, EPROTO);
    } else if (pair->kept_waiting && (pair->attempt - 1) % pair->addresses->count > 0) {
        /* The peer may only have been busy when a better address was tried, so the list gets another pass. */
        pair->kept_waiting = false;
        pair->attempt = (int)rcoll_round_up((size_t)pair->attempt, (size_t)pair->addresses->count);
        restart_deadline(pair);
        try_next_address(pair, ETIMEDOUT);
    } else {
        establish(&pair->call);
    }
}

/* Call this once connecting has ended. Returns EAGAIN, or what went wrong. */
static int greet(struct pair *pair)
{
    struct handshake *call = &pair->call;
    int error = 0;
    getsockopt(call->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error != 0)
        return error;
    call->hello_sent =
        rcoll_hello_send(call->socket, RCOLL_TCP_CALL, peer_of(pair), (uint32_t)pair->attempt) &&
        watch(EPOLL_CTL_MOD, call->socket, call, EPOLLIN);
    return call->hello_sent ? EAGAIN : errno;
}

static void continue_call(struct pair *pair)
{
    int error = pair->call.hello_sent
                    ? rcoll_hello_read(pair->call.socket, &pair->call.received, RCOLL_TCP_ANSWER)
                    : greet(pair);
    /* The server has dropped this call for a newer one, while one of the two ranks was computing. */
    if (mesh->outcome && error == ECONNRESET && rcoll_running_time() > pair->retry_at)
        restart_deadline(pair);
    if (error == 0)
        take_answer(pair);
    else if (error != EAGAIN)
        try_next_address(pair, error);
}

static struct pair *first_failed(void)
{
    RCOLL_EACH (pair, &mesh->calls, struct pair, link)
        if (pair->state == FAILED)
            return pair;
    return NULL;
}

/* A silent stranger cannot be told from a peer that computes, so all that can be done is to name it. */
static void notice_silence(const struct pair *pair)
{
    const struct rcoll_addresses *addresses = pair->addresses;
    char ip[INET6_ADDRSTRLEN];
    mesh->noticed_no_answer = true;
    rcoll_notice("rank %d has no answer from rank %d at %s, port %d; unless that rank is busy or stopped, "
                 "another program listens there: leave the address out with RCOLL_TCP_EXCLUDE",
                 rcoll_job.rank, peer_of(pair),
                 rcoll_ip_text(&addresses->list[(pair->attempt - 1) % addresses->count].ip, ip),
                 addresses->port);
}

/* A call that has an event waiting is not late, however long this rank has been away. */
static void check_call(struct pair *pair, int64_t now)
{
    const struct handshake *call = &pair->call;
    struct pollfd watched = {.fd = call->socket, .events = call->hello_sent ? POLLIN : POLLOUT};
    if (now <= pair->retry_at)
        return;
    if (call->socket < 0) {
        if (!dial(pair))
            try_next_address(pair, errno);
    } else if (mesh->outcome && call->hello_sent) {
        if (now > pair->retry_at + rcoll_settings.connect_timeout && pair->addresses->count > 1 &&
            !mesh->noticed_no_answer && poll(&watched, 1, 0) == 0)
            notice_silence(pair);
    } else if (poll(&watched, 1, 0) == 0) {
        pair->kept_waiting |= call->hello_sent && pair->attempt <= pair->addresses->count;
        try_next_address(pair, ETIMEDOUT);
    }
}

void rcoll_tcp_check_calls(void)
{
    int64_t now = rcoll_running_time();
    if (mesh->listen_again_at && now > mesh->listen_again_at &&
        watch(EPOLL_CTL_MOD, mesh->listener, NULL, EPOLLIN))
        mesh->listen_again_at = 0;
    RCOLL_EACH (pair, &mesh->calls, struct pair, link)
        if (pair->state == CALLING)
            check_call(pair, now);
    /* A report may start or end other calls. */
    for (struct pair *pair; (pair = first_failed());)
        report_failure(pair);
}

/* ---- The server ---- */

/* When two calls cross, the higher rank's wins. The lower rank is turned away, and keeps calling until it has
 * accepted the higher rank's call. */
static bool turns_away(int peer)
{
    const struct pair *pair = &mesh->pairs[peer];
    return pair->state == TAKEN || (pair->state == CALLING && pair->call.hello_sent && rcoll_job.rank > peer);
}

/* A rank that was reached by mistake answers too, which tells the client to try elsewhere. */
static void continue_inbound(struct handshake *handshake)
{
    const struct rcoll_claim *claim = &handshake->received.hello.claim;
    int error = rcoll_hello_read(handshake->socket, &handshake->received, RCOLL_TCP_CALL);
    if (error == EAGAIN)
        return;
    bool for_this_rank = claim->to == rcoll_job.rank;
    bool answered = error == 0 && !(for_this_rank && turns_away(claim->from)) &&
                    rcoll_hello_send(handshake->socket, RCOLL_TCP_ANSWER, claim->from, claim->attempt);
    if (answered && for_this_rank)
        establish(handshake);
    else
        hang_up(handshake);
}

/* The listener stays readable while its caller cannot be accepted, which would keep every wait awake. */
static void pause_listener(int error)
{
    int64_t now = rcoll_running_time();
    watch(EPOLL_CTL_MOD, mesh->listener, NULL, 0);
    mesh->listen_again_at = now + LISTENER_PAUSE;
    if (mesh->outcome && !mesh->noticed_no_accept) {
        mesh->noticed_no_accept = true;
        rcoll_notice("rank %d cannot accept a peer's connection, which waits: %s; %s", rcoll_job.rank,
                     strerror(error), advice_on_lack(error));
    }
    /* Connections that have sent no hello must not keep the last descriptors. */
    for (struct handshake *handshake = mesh->inbound; handshake < mesh->inbound + INBOUND; handshake++)
        if (handshake->socket >= 0 && now > handshake->accepted_at + LISTENER_PAUSE) {
            continue_inbound(handshake);
            hang_up(handshake);
        }
}

/* When all inbound handshakes are in use, they are dropped in turn. So a stranger cannot hold one, and a rank
 * that is dropped connects again. Returns whether there was a client to accept. */
static bool accept_client(void)
{
    int socket = accept4(mesh->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0 && advice_on_lack(errno))
        pause_listener(errno);
    if (socket < 0)
        return false;
    struct handshake *handshake = mesh->inbound;
    while (handshake < mesh->inbound + INBOUND && handshake->socket >= 0)
        handshake++;
    if (handshake == mesh->inbound + INBOUND) {
        handshake = &mesh->inbound[mesh->next_victim++ % INBOUND];
        hang_up(handshake);
    }
    handshake->socket = socket;
    handshake->accepted_at = rcoll_running_time();
    configure(socket);
    if (!watch(EPOLL_CTL_ADD, socket, handshake, EPOLLIN))
        hang_up(handshake);
    return true;
}

/* ---- Events ---- */

/* Events are taken one at a time, as acting on one may close the socket of another. */
static bool take_events(int milliseconds)
{
    bool moved = false;
    struct epoll_event event;
    for (int i = 0; i < EVENTS && epoll_wait(mesh->epoll, &event, 1, i ? 0 : milliseconds) == 1; i++) {
        struct handshake *handshake = event.data.ptr;
        moved |= handshake != NULL;
        if (!handshake)
            moved |= accept_client();
        else if (handshake->outbound)
            continue_call(RCOLL_OWNER(handshake, struct pair, call));
        else
            continue_inbound(handshake);
    }
    return moved;
}

bool rcoll_tcp_advance(void)
{
    return take_events(0);
}

void rcoll_tcp_serve(void)
{
    take_events(1);
    rcoll_tcp_check_calls();
}

/* ---- Init and finalize ---- */

static int open_listener(void)
{
    int rc = rcoll_interfaces_list(&mesh->mine);
    if (rc < 0)
        return rc;
    mesh->listener =
        rcoll_listener_open(rcoll_job.one_machine ? &mesh->mine.list[0].ip : NULL, &mesh->mine.port);
    if (mesh->listener < 0)
        return mesh->listener;
    mesh->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (mesh->epoll < 0 || !watch(EPOLL_CTL_ADD, mesh->listener, NULL, EPOLLIN))
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot watch for TCP connections: %m");
    return RCOLL_OK;
}

int rcoll_tcp_listen(struct rcoll_blob *published)
{
    int rc = rcoll_reserve_descriptors(rcoll_job.size + 3);
    if (rc < 0)
        return rc;
    mesh = calloc(1, sizeof *mesh);
    if (!mesh)
        return rcoll_out_of_memory();
    mesh->listener = mesh->epoll = -1;
    for (int i = 0; i < INBOUND; i++)
        mesh->inbound[i].socket = -1;
    rcoll_list_init(&mesh->calls);
    mesh->pairs = rcoll_sparse_table(rcoll_job.size, sizeof *mesh->pairs);

    rc = mesh->pairs ? open_listener() : rcoll_out_of_memory();
    size_t bytes = offsetof(struct rcoll_addresses, list) + mesh->mine.count * sizeof *mesh->mine.list;
    if (rc == RCOLL_OK)
        rc = rcoll_blob_copy((struct rcoll_blob){&mesh->mine, bytes}, published);
    if (rc < 0)
        rcoll_tcp_end_setup();
    return rc;
}

int rcoll_tcp_connect(int published, bool *reach)
{
    mesh->published = published;
    mesh->reach = reach;
    mesh->result = inherit_from_host(&mesh->mine, rcoll_job.rank);
    /* Downwards from the neighbour, so that not everyone connects to rank 0 first. */
    for (int peer = rcoll_job.rank - 1;; rcoll_tcp_serve()) {
        for (; mesh->call_count < CALLS_IN_INIT && peer >= 0; peer--) {
            if (!reach[peer] || rcoll_paths_defer(peer))
                continue;
            /* TCP is the last resort, so after one failure the job is lost anyway. */
            if (mesh->result < 0)
                reach[peer] = false;
            else
                rcoll_tcp_call(peer);
        }
        if (mesh->call_count == 0)
            return mesh->result;
    }
}

int rcoll_tcp_end_init(rcoll_tcp_outcome *outcome)
{
    if (!rcoll_paths.on_demand) {
        rcoll_tcp_end_setup();
        return -1;
    }
    mesh->outcome = outcome;
    return mesh->epoll;
}

void rcoll_tcp_end_setup(void)
{
    if (!mesh)
        return;
    for (int i = 0; i < INBOUND; i++)
        hang_up(&mesh->inbound[i]);
    for (int peer = 0; mesh->pairs && peer < rcoll_job.size; peer++) {
        int socket = mesh->pairs[peer].state == UNUSED ? -1 : rcoll_tcp_take_socket(peer);
        if (socket >= 0)
            close(socket);
    }
    if (mesh->listener >= 0)
        close(mesh->listener);
    if (mesh->epoll >= 0)
        close(mesh->epoll);
    rcoll_sparse_table_free(mesh->pairs, rcoll_job.size, sizeof *mesh->pairs);
    free(mesh);
    mesh = NULL;
}
