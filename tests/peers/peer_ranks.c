/* Scenarios about eager credits and late connections. `budget=BYTES` repeats RCOLL_UNEXPECTED_BYTES. */
#include "tests/messages/scenarios.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

static void send_to(int peer, size_t bytes, int tag)
{
    struct test_message out = message_isend(bytes, peer, tag);
    message_finish_send(&out);
}

static void receive_from(int peer, size_t bytes, int tag)
{
    struct test_message in = message_to_receive(bytes, bytes, peer, tag);
    message_irecv(&in, peer, tag);
    message_finish_receive(&in);
}

static void send_then_receive(int peer, int messages, size_t bytes)
{
    for (int i = 0; i < messages; i++)
        send_to(peer, bytes, i);
    for (int i = 0; i < messages; i++)
        receive_from(peer, bytes, i);
}

/* With a budget of 32 KiB, each round is several times a sender's first share, and fits the whole. */
static void facing(void)
{
    int peer = (world_rank ^ 1) % world_size;
    for (size_t round = option_number("rounds", 50); round > 0; round--) {
        send_then_receive(peer, 1, 8000);
        send_then_receive(peer, 8, 1024);
        send_then_receive(peer, 100, 8);
    }
    CHECK(counter("bytes_held_peak") <= option_number("budget", 0));
}

/* Rank 1 sends rank 0 twice its budget, which is not received until rank 0 has faced rank 2. Their rounds are
 * longer than a share can become. */
static void flooded(void)
{
    enum { BYTES = 16000 };
    size_t budget = option_number("budget", 0);
    int count = (int)(2 * budget / BYTES);
    struct test_message *flood = allocate(count, sizeof *flood);
    CHECK_EQ(world_size, 3);
    for (int i = 0; world_rank == 1 && i < count; i++)
        flood[i] = message_isend(BYTES, 0, i);
    if (world_rank == 0)
        CHECK_OK(rcoll_probe(1, count - 1, RCOLL_WORLD, NULL));
    if (world_rank != 1)
        send_then_receive(2 - world_rank, count / 8, BYTES);
    for (int i = 0; i < count; i++)
        if (world_rank == 0)
            receive_from(1, BYTES, i);
        else if (world_rank == 1)
            message_finish_send(&flood[i]);
    free(flood);
    CHECK(counter("bytes_held_peak") <= budget);
}

/* Rank 1 starts sends of twice the budget, with tags 0 to *last, and rank 0 waits until it sees the last. */
static struct test_message *overfill(size_t bytes, int *last)
{
    *last = (int)(2 * option_number("budget", 0) / bytes);
    struct test_message *out = allocate(*last + 1, sizeof *out);
    for (int i = 0; world_rank == 1 && i <= *last; i++)
        out[i] = message_isend(bytes, 0, i);
    if (world_rank == 0)
        CHECK_OK(rcoll_probe(1, *last, RCOLL_WORLD, NULL));
    return out;
}

/* Rank 1 sends twice the budget, and its last send must complete once the others have been received. */
static void lagging(void)
{
    enum { BYTES = 16000 };
    int last;
    struct test_message *out = overfill(BYTES, &last);
    for (int i = 0; world_rank == 0 && i < last; i++)
        receive_from(1, BYTES, i);
    for (int i = 0; world_rank == 1 && i <= last; i++)
        message_finish_send(&out[i]);
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    if (world_rank == 0)
        receive_from(1, BYTES, last);
    free(out);
}

/* A sender may fill nearly its equal part of the budget: with one message to itself, or many to another. */
static void equal_part(void)
{
    enum { BYTES = 16000 };
    size_t part = option_number("budget", 0) / (size_t)world_size / 16 * 15;
    send_then_receive(world_rank, 1, part);
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    send_then_receive(world_size - 1 - world_rank, (int)(part / BYTES), BYTES);
}

/* Rank 0 enters finalize with short messages that it has seen, and has had no room to fetch. */
static void unfetched(void)
{
    enum { BYTES = 8000 };
    int last;
    struct test_message *out = overfill(BYTES, &last);
    for (int i = 0; world_rank == 1 && i <= last; i++)
        message_finish_send(&out[i]);
    free(out);
    /* The barrier that follows a scenario would keep rank 0 from finalizing. */
    CHECK_OK(rcoll_finalize());
    if (world_rank == 0)
        puts("passed unfetched");
    exit(0);
}

/* Finalize drops a short message that has no receive, whether or not its sender had credits. */
static void unreceived(void)
{
    if (world_rank == 1)
        send_to(0, 8000, 0);
}

/* Every rank sends to every other before it has looked at the network, so their calls cross. */
static void crossing(void)
{
    struct test_message *out = allocate(world_size, sizeof *out);
    for (int peer = 0; peer < world_size; peer++)
        out[peer] = message_isend(100, peer, 0);
    for (int peer = 0; peer < world_size; peer++)
        receive_from(peer, 100, 0);
    for (int peer = 0; peer < world_size; peer++)
        message_finish_send(&out[peer]);
    free(out);
}

/* All call the last rank, and then compute for longer than it does, with their hellos unsent. */
static void incast(void)
{
    int last = world_size - 1;
    if (world_rank == last) {
        for (int peer = 0; peer < last; peer++)
            receive_from(peer, 8, 0);
        return;
    }
    struct test_message out = message_isend(8, last, 0);
    pause_ms(2000);
    message_finish_send(&out);
}

static bool is_tcp_listener(int descriptor)
{
    int accepts = 0;
    int domain = AF_UNIX;
    getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &accepts, &(socklen_t){sizeof accepts});
    getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    return accepts && domain != AF_UNIX;
}

/* A rank goes on listening only if it connects on demand. */
static void listening(void)
{
    size_t listeners = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        listeners += is_tcp_listener(descriptor);
    CHECK_EQ(listeners, option_number("listeners", 0));
}

/* Returns the limit as it was. */
static struct rlimit use_up_descriptors(void)
{
    struct rlimit before;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free, before.rlim_max}), 0);
    return before;
}

/* Rank 1 calls rank 3, which has no descriptor at first. Run it with no progress thread. */
static void cannot_accept(void)
{
    if (world_rank == 1)
        send_to(3, 8, 0);
    if (world_rank != 3)
        return;
    struct pollfd listener = {.events = POLLIN};
    while (!is_tcp_listener(listener.fd))
        listener.fd++;
    struct rlimit before = use_up_descriptors();
    CHECK_EQ(poll(&listener, 1, -1), 1);
    for (int i = 0; i < 30; i++) {
        bool found;
        CHECK_OK(rcoll_iprobe(2, 0, RCOLL_WORLD, &found, NULL));
        pause_ms(10);
    }
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
    receive_from(1, 8, 0);
}

/* The others wait, on pairs that init has connected, so that rank 3 cannot call rank 1 too early. */
static void cannot_call(void)
{
    static const int from[] = {1, -1, 0, 2}, to[] = {2, 0, 3, -1};
    if (world_rank != 1) {
        receive_from(from[world_rank], 8, 1);
        if (to[world_rank] >= 0)
            send_to(to[world_rank], 8, 1);
        return;
    }
    struct rlimit before = use_up_descriptors();
    send_to(to[world_rank], 8, 1);
    int rc = rcoll_recv(NULL, 0, RCOLL_BYTE, 3, 0, RCOLL_WORLD, NULL);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
    CHECK_OK(rc);
}

/* Rank 1 waits for rank 0 until it has asked all ranks for their status. That takes a connection to rank 3.
 */
static void stall_rank_1(void)
{
    if (world_rank == 0) {
        pause_ms(2500);
        send_to(1, 8, 0);
    } else if (world_rank == 1) {
        receive_from(0, 8, 0);
    }
}

static void cannot_query(void)
{
    struct rlimit before = world_rank == 1 ? use_up_descriptors() : (struct rlimit){0};
    stall_rank_1();
    if (world_rank == 1) {
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
        send_to(3, 8, 0);
    } else if (world_rank == 3) {
        pause_ms(4000); /* waiting for rank 1 would connect the two from this end */
        receive_from(1, 8, 0);
    }
}

/* Rank 3 connects to the ranks that finalize needs, and never accepts rank 1. */
static void query_unaccepted(void)
{
    if (world_rank == 0 || world_rank == 2)
        receive_from(3, 8, 1);
    if (world_rank == 3) {
        send_to(0, 8, 1);
        send_to(2, 8, 1);
        receive_from(0, 8, 1);
        /* Finalize closes some descriptors, so the limit must be lower than any of those. */
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){STDERR_FILENO + 1, STDERR_FILENO + 1}), 0);
    } else if (world_rank == 0) {
        send_to(3, 8, 1);
    }
    stall_rank_1();
    /* The barrier that follows a scenario would use the pair. */
    CHECK_OK(rcoll_finalize());
    _exit(0); /* a leak checker would need a descriptor */
}

/* Ranks 1 and 3 connect while the window is made, so at least one of them has had no key to give. */
static void late_key(void)
{
    enum { PUTS = 5 };
    int peer = 4 - world_rank;
    int *memory;
    rcoll_window *window;
    CHECK_OK(rcoll_window_alloc(PUTS * sizeof *memory, 1, RCOLL_WORLD, (void **)&memory, &window));
    for (int i = 0; i < PUTS && world_rank % 2 == 1; i++) {
        uint64_t writes = counter("rdma_writes");
        CHECK_OK(rcoll_put_signal(&i, sizeof i, peer, i * sizeof i, 0, window));
        CHECK_OK(rcoll_flush(peer, window));
        CHECK(i == 0 || counter("rdma_writes") == writes + 1);
        CHECK_OK(rcoll_signal_wait(0, i + 1, window, NULL));
        CHECK_EQ(memory[i], i);
    }
    CHECK_OK(rcoll_window_free(window));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"facing", facing},
        {"flooded", flooded},
        {"unreceived", unreceived},
        {"crossing", crossing},
        {"late_key", late_key},
        {"incast", incast},
        {"listening", listening},
        {"lagging", lagging},
        {"cannot_accept", cannot_accept},
        {"cannot_call", cannot_call},
        {"equal_part", equal_part},
        {"unfetched", unfetched},
        {"cannot_query", cannot_query},
        {"query_unaccepted", query_unaccepted},
        {0},
    };
    return run_scenarios(argc, argv, scenarios);
}
