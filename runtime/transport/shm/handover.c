#include "runtime/transport/shm/handover.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/job/stall.h"
#include "runtime/transport/shm/segment.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { BATCH = 128 /* the kernel takes 253 descriptors at once */, SPARE_CLIENTS = 4, LOOK_MS = 100 };

struct hello {
    uint64_t secret[2];
    int64_t rank;
};

struct control_message {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(BATCH * sizeof(int))];
};

/* Returns the number of descriptors that it has room for. */
static size_t prepare_message(struct control_message *packet, int remaining)
{
    size_t count = rcoll_min((size_t)remaining, BATCH);
    *packet = (struct control_message){.part = {&packet->byte, 1}};
    packet->message = (struct msghdr){.msg_iov = &packet->part,
                                      .msg_iovlen = 1,
                                      .msg_control = packet->control,
                                      .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    *(struct cmsghdr *)packet->control = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    return count;
}

static bool send_descriptors(int socket, const int *descriptors, int count)
{
    for (int done = 0; done < count; done += BATCH) {
        struct control_message packet;
        size_t batch = prepare_message(&packet, count - done);
        memcpy(packet.control + CMSG_LEN(0), descriptors + done, batch * sizeof(int));
        if (TEMP_FAILURE_RETRY(sendmsg(socket, &packet.message, MSG_NOSIGNAL)) != 1)
            return false;
    }
    return true;
}

static bool receive_descriptors(int socket, int *descriptors, int count)
{
    for (int done = 0; done < count; done += BATCH) {
        struct control_message packet;
        size_t batch = prepare_message(&packet, count - done);
        if (TEMP_FAILURE_RETRY(recvmsg(socket, &packet.message, MSG_CMSG_CLOEXEC)) != 1 ||
            (packet.message.msg_flags & MSG_CTRUNC) || packet.message.msg_controllen == 0)
            return false;
        memcpy(descriptors + done, packet.control + CMSG_LEN(0), batch * sizeof(int));
    }
    return true;
}

static bool send_byte(int socket)
{
    return TEMP_FAILURE_RETRY(send(socket, "", 1, MSG_NOSIGNAL)) == 1;
}

static bool receive_byte(int socket)
{
    char byte;
    return TEMP_FAILURE_RETRY(recv(socket, &byte, 1, 0)) == 1;
}

static bool same_user(int socket)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

int rcoll_handover_listen(struct rcoll_blob *published)
{
    struct sockaddr_un *address = calloc(1, sizeof *address);
    if (!address)
        return rcoll_out_of_memory();
    socklen_t length = sizeof *address;
    address->sun_family = AF_UNIX;
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* Given no name, the kernel picks a free abstract one. */
    if (listener < 0 || bind(listener, (struct sockaddr *)address, sizeof address->sun_family) != 0 ||
        listen(listener, SOMAXCONN) != 0 || getsockname(listener, (struct sockaddr *)address, &length) != 0) {
        rcoll_fail(RCOLL_ERR_SYSTEM, "cannot open a local socket: %m");
        if (listener >= 0)
            close(listener);
        free(address);
        return RCOLL_ERR_SYSTEM;
    }
    *published = (struct rcoll_blob){address, length};
    return listener;
}

/* ---- Waiting for a rank ---- */

static bool name_awaited(void *subject, char *text, size_t capacity)
{
    int rank = *(const int *)subject;
    snprintf(text, capacity, "rank %d on %s (pid %d) %s", rank, rcoll_hostname(rank),
             rcoll_job.members[rank].pid,
             rcoll_segment.local_rank == 0 ? "has not taken the shared memory, so it is slow or stopped"
                                           : "has not handed over the shared memory");
    /* Of the followers, only the first prints a notice, as all would print the same. */
    return rcoll_segment.local_rank <= 1;
}

/* Waits until `rank` has written to its socket, or has closed it. */
static int await_rank(int socket, int rank, int64_t delay)
{
    struct rcoll_init_wait wait = {.name_absent = name_awaited, .subject = &rank, .delay = delay};
    int rc = RCOLL_OK;
    while (rc == RCOLL_OK && poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, LOOK_MS) <= 0)
        rc = rcoll_init_wait_check(&wait);
    return rc;
}

/* A rank that fails closes its socket before it can report why, and a launcher shows only the first report.
 * So this rank, which knows less, lets the other go first. */
static int lost(int rank)
{
    const int head_start_ms = 1000;
    poll(NULL, 0, head_start_ms);
    return rcoll_fail(RCOLL_ERR_PEER, "rank %d on %s failed or ended while setting up shared memory", rank,
                      rcoll_hostname(rank));
}

/* ---- The leader ---- */

struct server {
    int *followers; /* sockets by local rank, or -1 */
    /* The listener, and then the clients that have not yet proven themselves, oldest first. */
    struct pollfd *waiting;
    int count, capacity;
};

/* Takes a client out of those that wait, and returns its socket. */
static int take_client(struct server *server, int index)
{
    struct pollfd *client = &server->waiting[index];
    int socket = client->fd;
    memmove(client, client + 1, (size_t)(--server->count - index) * sizeof *client);
    return socket;
}

static void accept_client(struct server *server)
{
    int socket = accept4(server->waiting[0].fd, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0)
        return;
    if (!same_user(socket)) {
        close(socket);
        return;
    }
    if (server->count == server->capacity)
        close(take_client(server, 1));
    server->waiting[server->count++] = (struct pollfd){.fd = socket, .events = POLLIN};
}

static void read_hello(struct server *server, int socket)
{
    struct hello hello;
    int local_rank = -1;
    if (recv(socket, &hello, sizeof hello, MSG_DONTWAIT) == sizeof hello &&
        memcmp(hello.secret, rcoll_job.secret, sizeof hello.secret) == 0 && hello.rank >= 0 &&
        hello.rank < rcoll_job.size)
        local_rank = rcoll_segment.local_rank_of[hello.rank];
    if (local_rank <= 0 || server->followers[local_rank] >= 0) {
        close(socket);
        return;
    }
    server->followers[local_rank] = socket;
    server->capacity--; /* which keeps the total of sockets bounded */
}

/* Every rank listens until the handover is over or it has failed. Unlike a pid, that shows across pid
 * namespaces. */
static bool has_gone(int addresses, int rank)
{
    struct rcoll_blob address;
    if (rcoll_job_fetch(addresses, rank, &address) < 0)
        return false;
    int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool refused =
        probe >= 0 && connect(probe, address.data, (socklen_t)address.bytes) != 0 && errno == ECONNREFUSED;
    if (probe >= 0)
        close(probe);
    free(address.data);
    return refused;
}

/* Admits whoever comes, until the follower with this local rank has. */
static int admit_until(struct server *server, int addresses, int local_rank)
{
    int rank = rcoll_segment.world_rank_of[local_rank];
    struct rcoll_init_wait wait = {.name_absent = name_awaited, .subject = &rank};
    while (server->followers[local_rank] < 0) {
        int rc = rcoll_init_wait_check(&wait);
        if (rc < 0)
            return rc;
        if (poll(server->waiting, (nfds_t)server->count, LOOK_MS) <= 0) {
            if (has_gone(addresses, rank))
                return lost(rank);
            continue;
        }
        int ready = server->count - 1;
        while (!server->waiting[ready].revents)
            ready--;
        if (ready == 0)
            accept_client(server);
        else
            read_hello(server, take_client(server, ready));
    }
    return RCOLL_OK;
}

static int serve_followers(const int *followers, const int *descriptors, int count)
{
    /* Descriptors in flight count against the user's limit, so only a few followers are served at once. */
    size_t in_flight = rcoll_min(256, (size_t)sysconf(_SC_OPEN_MAX) / 4);
    int window = (int)rcoll_max(1, in_flight / (size_t)count);
    int served = 1;
    for (int local_rank = 1; local_rank < rcoll_segment.local_size; local_rank++) {
        for (; served < local_rank + window && served < rcoll_segment.local_size; served++)
            if (!send_descriptors(followers[served], descriptors, count))
                return lost(rcoll_segment.world_rank_of[served]);
        int rc = await_rank(followers[local_rank], rcoll_segment.world_rank_of[local_rank], 0);
        if (rc < 0)
            return rc;
        if (!receive_byte(followers[local_rank]))
            return lost(rcoll_segment.world_rank_of[local_rank]);
    }
    for (int local_rank = 1; local_rank < rcoll_segment.local_size; local_rank++)
        send_byte(followers[local_rank]);
    return RCOLL_OK;
}

static int run_server(struct server *server, int addresses, const int *descriptors, int count)
{
    int local_size = rcoll_segment.local_size;
    for (int local_rank = 0; local_rank < local_size; local_rank++)
        server->followers[local_rank] = -1;
    int rc = RCOLL_OK;
    for (int local_rank = 1; rc == RCOLL_OK && local_rank < local_size; local_rank++)
        rc = admit_until(server, addresses, local_rank);
    if (rc == RCOLL_OK)
        rc = serve_followers(server->followers, descriptors, count);

    while (server->count > 1)
        close(take_client(server, 1));
    for (int local_rank = 1; local_rank < local_size; local_rank++)
        if (server->followers[local_rank] >= 0)
            close(server->followers[local_rank]);
    return rc;
}

int rcoll_handover_give(int listener, int addresses, const int *descriptors, int count)
{
    struct server server = {.count = 1, .capacity = rcoll_segment.local_size + SPARE_CLIENTS};
    server.followers = calloc((size_t)rcoll_segment.local_size, sizeof *server.followers);
    server.waiting = calloc((size_t)server.capacity, sizeof *server.waiting);
    int rc;
    if (server.followers && server.waiting) {
        server.waiting[0] = (struct pollfd){.fd = listener, .events = POLLIN};
        rc = run_server(&server, addresses, descriptors, count);
    } else {
        rc = rcoll_out_of_memory();
    }
    free(server.followers);
    free(server.waiting);
    return rc;
}

/* ---- A follower ---- */

static int follow(int socket, struct rcoll_blob address, int *descriptors, int count, int (*get_ready)(void))
{
    /* The leader may be waiting for another follower, and then knows better whom to name. */
    const int64_t delay = 2 * RCOLL_SECOND;
    int leader = rcoll_segment.world_rank_of[0];
    struct hello hello = {{rcoll_job.secret[0], rcoll_job.secret[1]}, rcoll_job.rank};
    if (!address.data || TEMP_FAILURE_RETRY(connect(socket, address.data, (socklen_t)address.bytes)) != 0 ||
        !same_user(socket) || TEMP_FAILURE_RETRY(send(socket, &hello, sizeof hello, MSG_NOSIGNAL)) < 0)
        return lost(leader);

    int rc = await_rank(socket, leader, delay);
    if (rc < 0)
        return rc;
    if (!receive_descriptors(socket, descriptors, count))
        return lost(leader);
    rc = get_ready();
    if (rc < 0)
        return rc;
    if (!send_byte(socket))
        return lost(leader);
    rc = await_rank(socket, leader, delay);
    if (rc < 0)
        return rc;
    return receive_byte(socket) ? RCOLL_OK : lost(leader);
}

int rcoll_handover_take(int addresses, int *descriptors, int count, int (*get_ready)(void))
{
    struct rcoll_blob leader;
    int rc = rcoll_job_fetch(addresses, rcoll_segment.world_rank_of[0], &leader);
    if (rc < 0)
        return rc;
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0) {
        rc = rcoll_fail(RCOLL_ERR_SYSTEM, "cannot open a local socket: %m");
    } else {
        rc = follow(connection, leader, descriptors, count, get_ready);
        close(connection);
    }
    free(leader.data);
    return rc;
}
