/* Matching with long queues, against a model that walks them from the front. */
#include "tests/messages/scenarios.h"

#include <stdlib.h>

enum { EVENTS = 3000, TAGS = 40, COMMS = 2, NONE = -1 };

/* A message or a receive. A message carries its own index. */
struct event {
    bool is_receive, waiting;
    int comm, source, tag;
    int expected, got;
    rcoll_request *request;
};

static bool selects(const struct event *receive, const struct event *message)
{
    return receive->comm == message->comm &&
           (receive->source == RCOLL_ANY_SOURCE || receive->source == message->source) &&
           (receive->tag == RCOLL_ANY_TAG || receive->tag == message->tag);
}

/* Pairs the newest event with the oldest of the other kind that fits it. */
static void match_in_model(struct event *events, int newest)
{
    for (int old = 0; old < newest; old++) {
        int receive = events[newest].is_receive ? newest : old;
        int message = events[newest].is_receive ? old : newest;
        if (events[old].waiting && events[old].is_receive != events[newest].is_receive &&
            selects(&events[receive], &events[message])) {
            events[receive].expected = message;
            events[old].waiting = events[newest].waiting = false;
            return;
        }
    }
}

/* Long runs of receives alternate with long runs of messages, so that each kind of queue grows in turn. */
static struct event draw_event(uint64_t *state, int index)
{
    struct event event = {.waiting = true, .expected = NONE, .got = NONE};
    event.is_receive = ((index + 250) / 500 % 2 == 0) != (draw_below(state, 10) == 0);
    event.comm = (int)draw_below(state, COMMS);
    event.source = draw_below(state, 8) == 0 ? world_size - 1 : 0;
    event.tag = (int)draw_below(state, TAGS);
    if (event.is_receive && draw_below(state, 4) == 0)
        event.source = RCOLL_ANY_SOURCE;
    if (event.is_receive && draw_below(state, 12) == 0)
        event.tag = RCOLL_ANY_TAG;
    return event;
}

/* Rank 0 returns only when the message has arrived, and the sender only when rank 0 has got that far. */
static void send_to_rank_0(const struct event *event, int index, rcoll_comm *comm)
{
    if (world_rank == event->source && world_rank != 0)
        CHECK_OK(rcoll_recv(NULL, 0, RCOLL_BYTE, 0, 0, RCOLL_WORLD, NULL));
    if (world_rank == event->source)
        CHECK_OK(rcoll_send(&index, 1, RCOLL_INT32, 0, event->tag, comm));
    if (world_rank == event->source && world_rank != 0)
        CHECK_OK(rcoll_send(NULL, 0, RCOLL_BYTE, 0, 0, RCOLL_WORLD));
    if (world_rank == 0)
        CHECK_OK(rcoll_sendrecv(NULL, 0, event->source, 0, NULL, 0, event->source, 0, RCOLL_BYTE, RCOLL_WORLD,
                                NULL));
}

static void cancel_if_waiting(struct event *event)
{
    if (!event->is_receive || !event->waiting)
        return;
    event->waiting = false;
    if (world_rank == 0)
        CHECK_OK(rcoll_cancel(event->request));
}

static void check_receives(struct event *events)
{
    for (int i = 0; i < EVENTS; i++) {
        if (!events[i].is_receive)
            continue;
        rcoll_status status;
        cancel_if_waiting(&events[i]);
        CHECK_OK(rcoll_wait(&events[i].request, &status));
        CHECK_EQ(status.cancelled, events[i].expected == NONE);
        CHECK_THAT(events[i].got == events[i].expected, "receive %d got message %d, and not %d", i,
                   events[i].got, events[i].expected);
    }
}

/* The messages that no receive took are still there, in their order of arrival. */
static void check_messages_left(const struct event *events, rcoll_comm *const *comms)
{
    for (int i = 0; i < EVENTS; i++) {
        int got = NONE;
        if (events[i].is_receive || !events[i].waiting)
            continue;
        CHECK_OK(
            rcoll_recv(&got, 1, RCOLL_INT32, RCOLL_ANY_SOURCE, RCOLL_ANY_TAG, comms[events[i].comm], NULL));
        CHECK_EQ(got, i);
    }
}

void scenario_backlog(void)
{
    struct event *events = allocate(EVENTS, sizeof *events);
    rcoll_comm *comms[COMMS];
    uint64_t state = option_number("seed", 1);
    for (int i = 0; i < COMMS; i++)
        CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &comms[i]));
    for (int i = 0; i < EVENTS; i++) {
        struct event *event = &events[i];
        *event = draw_event(&state, i);
        match_in_model(events, i);
        if (!event->is_receive)
            send_to_rank_0(event, i, comms[event->comm]);
        else if (world_rank == 0)
            CHECK_OK(rcoll_irecv(&event->got, 1, RCOLL_INT32, event->source, event->tag, comms[event->comm],
                                 &event->request));
        if (draw_below(&state, 8) == 0)
            cancel_if_waiting(&events[draw_below(&state, (size_t)i + 1)]);
    }
    if (world_rank == 0) {
        check_receives(events);
        check_messages_left(events, comms);
    }
    barrier();
    for (int i = 0; i < COMMS; i++)
        CHECK_OK(rcoll_comm_free(comms[i]));
    free(events);
}
