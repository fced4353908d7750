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

enum { BATCH = 128 /* the kernel takes 253 descriptors at once */, STRANGERS = 4, LOOK_MS = 100 };

struct greeting {
    uint64_t secret[2];
    int64_t rank;
};

struct parcel {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(BATCH * sizeof(int))];
};

/* Returns the number of descriptors that it has room for. */
static size_t wrap(struct parcel *parcel, int remaining)
{
    size_t count = rcoll_min((size_t)remaining, BATCH);
    *parcel = (struct parcel){.part = {&parcel->byte, 1}};
    parcel->message = (struct msghdr){.msg_iov = &parcel->part,
                                      .msg_iovlen = 1,
                                      .msg_control = parcel->control,
                                      .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    *(struct cmsghdr *)parcel->control = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    return count;
}

static bool send_descriptors(int socket, const int *descriptors, int count)
{
    for (int done = 0; done < count; done += BATCH) {
        struct parcel parcel;
        size_t batch = wrap(&parcel, count - done);
        memcpy(parcel.control + CMSG_LEN(0), descriptors + done, batch * sizeof(int));
        if (TEMP_FAILURE_RETRY(sendmsg(socket, &parcel.message, MSG_NOSIGNAL)) != 1)
            return false;
    }
    return true;
}

static bool receive_descriptors(int socket, int *descriptors, int count)
{
    for (int done = 0; done < count; done += BATCH) {
        struct parcel parcel;
        size_t batch = wrap(&parcel, count - done);
        if (TEMP_FAILURE_RETRY(recvmsg(socket, &parcel.message, MSG_CMSG_CLOEXEC)) != 1 ||
            (parcel.message.msg_flags & MSG_CTRUNC) || parcel.message.msg_controllen == 0)
            return false;
        memcpy(descriptors + done, parcel.control + CMSG_LEN(0), batch * sizeof(int));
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

int rcoll_handover_listen(struct rcoll_blob *card)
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
    *card = (struct rcoll_blob){address, length};
    return listener;
}

/* ---- Waiting for a rank ---- */

static bool name_awaited(void *subject, char *text, size_t capacity)
{
    int rank = *(const int *)subject;
    snprintf(text, capacity, "rank %d on %s (pid %d) %s", rank, rcoll_hostname(rank),
             rcoll_job.members[rank].pid,
             rcoll_segment.seat == 0 ? "has not taken the shared memory, so it is slow or stopped"
                                     : "has not handed over the shared memory");
    /* One guest speaks for all. */
    return rcoll_segment.seat <= 1;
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

struct reception {
    int *guests; /* sockets by seat, or -1 */
    /* The listener, and then the callers that have not yet proven themselves, oldest first. */
    struct pollfd *waiting;
    int count, capacity;
};

/* Takes a caller out of those that wait, and returns its socket. */
static int take_caller(struct reception *reception, int index)
{
    struct pollfd *caller = &reception->waiting[index];
    int socket = caller->fd;
    memmove(caller, caller + 1, (size_t)(--reception->count - index) * sizeof *caller);
    return socket;
}

static void accept_caller(struct reception *reception)
{
    int socket = accept4(reception->waiting[0].fd, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0)
        return;
    if (!same_user(socket)) {
        close(socket);
        return;
    }
    if (reception->count == reception->capacity)
        close(take_caller(reception, 1));
    reception->waiting[reception->count++] = (struct pollfd){.fd = socket, .events = POLLIN};
}

static void hear_caller(struct reception *reception, int socket)
{
    struct greeting greeting;
    int seat = -1;
    if (recv(socket, &greeting, sizeof greeting, MSG_DONTWAIT) == sizeof greeting &&
        memcmp(greeting.secret, rcoll_job.secret, sizeof greeting.secret) == 0 && greeting.rank >= 0 &&
        greeting.rank < rcoll_job.size)
        seat = rcoll_segment.seat_of[greeting.rank];
    if (seat <= 0 || reception->guests[seat] >= 0) {
        close(socket);
        return;
    }
    reception->guests[seat] = socket;
    reception->capacity--; /* which keeps the total of sockets bounded */
}

/* Every rank listens until the handover is over or it has failed. Unlike a pid, that shows across pid
 * namespaces. */
static bool has_gone(struct rcoll_blob card)
{
    int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe < 0)
        return false;
    bool refused = connect(probe, card.data, (socklen_t)card.bytes) != 0 && errno == ECONNREFUSED;
    close(probe);
    return refused;
}

/* Admits whoever comes, until the guest at `seat` has. */
static int admit_until(struct reception *reception, const struct rcoll_blob *cards, int seat)
{
    int rank = rcoll_segment.rank_at[seat];
    struct rcoll_init_wait wait = {.name_absent = name_awaited, .subject = &rank};
    while (reception->guests[seat] < 0) {
        int rc = rcoll_init_wait_check(&wait);
        if (rc < 0)
            return rc;
        if (poll(reception->waiting, (nfds_t)reception->count, LOOK_MS) <= 0) {
            if (has_gone(cards[rank]))
                return lost(rank);
            continue;
        }
        int ready = reception->count - 1;
        while (!reception->waiting[ready].revents)
            ready--;
        if (ready == 0)
            accept_caller(reception);
        else
            hear_caller(reception, take_caller(reception, ready));
    }
    return RCOLL_OK;
}

static int serve_guests(const int *guests, const int *descriptors, int count)
{
    /* Descriptors in flight count against the user's limit, so only a few guests are served at once. */
    size_t in_flight = rcoll_min(256, (size_t)sysconf(_SC_OPEN_MAX) / 4);
    int window = (int)rcoll_max(1, in_flight / (size_t)count);
    int served = 1;
    for (int seat = 1; seat < rcoll_segment.seats; seat++) {
        for (; served < seat + window && served < rcoll_segment.seats; served++)
            if (!send_descriptors(guests[served], descriptors, count))
                return lost(rcoll_segment.rank_at[served]);
        int rc = await_rank(guests[seat], rcoll_segment.rank_at[seat], 0);
        if (rc < 0)
            return rc;
        if (!receive_byte(guests[seat]))
            return lost(rcoll_segment.rank_at[seat]);
    }
    for (int seat = 1; seat < rcoll_segment.seats; seat++)
        send_byte(guests[seat]);
    return RCOLL_OK;
}

static int receive_guests(struct reception *reception, const struct rcoll_blob *cards, const int *descriptors,
                          int count)
{
    int seats = rcoll_segment.seats;
    for (int seat = 0; seat < seats; seat++)
        reception->guests[seat] = -1;
    int rc = RCOLL_OK;
    for (int seat = 1; rc == RCOLL_OK && seat < seats; seat++)
        rc = admit_until(reception, cards, seat);
    if (rc == RCOLL_OK)
        rc = serve_guests(reception->guests, descriptors, count);

    while (reception->count > 1)
        close(take_caller(reception, 1));
    for (int seat = 1; seat < seats; seat++)
        if (reception->guests[seat] >= 0)
            close(reception->guests[seat]);
    return rc;
}

int rcoll_handover_give(int listener, const struct rcoll_blob *cards, const int *descriptors, int count)
{
    struct reception reception = {.count = 1, .capacity = rcoll_segment.seats + STRANGERS};
    reception.guests = calloc((size_t)rcoll_segment.seats, sizeof *reception.guests);
    reception.waiting = calloc((size_t)reception.capacity, sizeof *reception.waiting);
    int rc;
    if (reception.guests && reception.waiting) {
        reception.waiting[0] = (struct pollfd){.fd = listener, .events = POLLIN};
        rc = receive_guests(&reception, cards, descriptors, count);
    } else {
        rc = rcoll_out_of_memory();
    }
    free(reception.guests);
    free(reception.waiting);
    return rc;
}

/* ---- A guest ---- */

static int visit(int socket, struct rcoll_blob card, int *descriptors, int count, int (*get_ready)(void))
{
    /* The leader may be waiting for another guest, and then knows better whom to name. */
    const int64_t delay = 2 * RCOLL_SECOND;
    int leader = rcoll_segment.rank_at[0];
    struct greeting greeting = {{rcoll_job.secret[0], rcoll_job.secret[1]}, rcoll_job.rank};
    if (TEMP_FAILURE_RETRY(connect(socket, card.data, (socklen_t)card.bytes)) != 0 || !same_user(socket) ||
        TEMP_FAILURE_RETRY(send(socket, &greeting, sizeof greeting, MSG_NOSIGNAL)) < 0)
        return lost(leader);

    int rc = await_rank(socket, leader, delay);
    if (rc < 0)
        return rc;
    if (!receive_descriptors(socket, descriptors, count))
        return lost(leader);
    if ((rc = get_ready()) < 0)
        return rc;
    if (!send_byte(socket))
        return lost(leader);
    if ((rc = await_rank(socket, leader, delay)) < 0)
        return rc;
    return receive_byte(socket) ? RCOLL_OK : lost(leader);
}

int rcoll_handover_take(struct rcoll_blob leader, int *descriptors, int count, int (*get_ready)(void))
{
    int line = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (line < 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot open a local socket: %m");
    int rc = visit(line, leader, descriptors, count, get_ready);
    close(line);
    return rc;
}
