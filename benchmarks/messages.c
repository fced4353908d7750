/* Messages between two ranks. */
#include "sweep.h"

enum { DATA_TAG, DONE_TAG };

static int latency(struct trial *t)
{
    if (t->rank == 0)
        must(rcoll_send(t->input, t->count, t->type, 1, DATA_TAG, RCOLL_WORLD));
    must(rcoll_recv(t->output, t->count, t->type, 1 - t->rank, DATA_TAG, RCOLL_WORLD, NULL));
    return t->rank == 0 ? RCOLL_OK : rcoll_send(t->input, t->count, t->type, 0, DATA_TAG, RCOLL_WORLD);
}

/* As in osu_bw, a window's messages share one buffer on each side, and a reply ends the window. */
static int bandwidth(struct trial *t)
{
    static rcoll_request *requests[MOST_IN_FLIGHT];
    for (long i = 0; i < t->options->window; i++)
        must(t->rank == 0
                 ? rcoll_isend(t->input, t->count, t->type, 1, DATA_TAG, RCOLL_WORLD, &requests[i])
                 : rcoll_irecv(t->output, t->count, t->type, 0, DATA_TAG, RCOLL_WORLD, &requests[i]));
    must(rcoll_wait_all(requests, t->options->window, NULL));
    return t->rank == 0 ? rcoll_recv(NULL, 0, RCOLL_BYTE, 1, DONE_TAG, RCOLL_WORLD, NULL)
                        : rcoll_send(NULL, 0, RCOLL_BYTE, 0, DONE_TAG, RCOLL_WORLD);
}

const struct command message_commands[] = {
    {SWEEP(latency, PING_PONG)},
    {SWEEP(bandwidth, STREAMED)},
    {0},
};
