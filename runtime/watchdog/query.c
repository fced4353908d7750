#include "runtime/watchdog/query.h"

#include "runtime/base/clock.h"
#include "runtime/message/active.h"
#include "runtime/message/peer.h"
#include "runtime/message/progress.h"

#include <stdlib.h>
#include <string.h>

/* How long a query waits for replies. */
#define REPLY_TIME RCOLL_SECOND

static struct {
    struct rcoll_record *records; /* by rank; NULL until the first query */
    struct rcoll_snapshot snapshot;
    int64_t started_at; /* of the latest query */
    bool for_notice;
    int64_t last_notice;
} state;

static bool read_record(int rank, struct rcoll_record *copy)
{
    int i = 0;
    while (i < rcoll_job.local_size && rcoll_job.local[i].rank != rank)
        i++;
    if (rank == rcoll_job.rank)
        *copy = *rcoll_record;
    else if (i == rcoll_job.local_size ||
             !rcoll_record_read_from(rcoll_job.members[rank].pid, rcoll_job.local[i].record, rank, copy))
        return false;
    rcoll_record_assess(copy);
    return true;
}

static void on_query(const struct rcoll_active_message *query)
{
    int peer = query->peer;
    /* Of the ranks that ask at the same time, the lowest gives the notice. */
    int64_t now = rcoll_now();
    bool takes_precedence =
        state.for_notice && now - state.started_at < 2 * REPLY_TIME && rcoll_job.rank < peer;
    if (query->header.answer && !takes_precedence)
        state.last_notice = now;

    bool same_host = rcoll_job.members[peer].host == rcoll_job.members[rcoll_job.rank].host;
    /* Every rank of a stalled job may ask, and reading a whole host for each would slow a rank that computes.
     */
    bool only_mine = same_host || rcoll_progress_state.on_progress_thread;
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        struct rcoll_record copy;
        bool mine = rank == rcoll_job.rank;
        /* A peer on this host has read the other records itself, and a rank that waits replies for itself. */
        if ((!mine && only_mine) || !read_record(rank, &copy))
            continue;
        if (mine || !copy.waited)
            rcoll_active_send(peer, &(struct rcoll_envelope){.kind = RCOLL_KIND_STATUS_REPLY}, &copy,
                              sizeof copy);
    }
}

static void on_reply(const struct rcoll_active_message *reply)
{
    const struct rcoll_record *record = reply->data;
    if (state.records && reply->bytes == sizeof *record && record->rank >= 0 && record->rank < rcoll_job.size)
        state.records[record->rank] = *record;
}

static void start(bool for_notice, int64_t now)
{
    state.started_at = now;
    state.for_notice = for_notice;
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        /* Every rank of a stalled job may ask, and that must not connect them all. */
        bool unconnected = rcoll_peer_is_unused(rank);
        if (!read_record(rank, &state.records[rank]))
            state.records[rank] =
                (struct rcoll_record){.pid = rcoll_job.members[rank].pid,
                                      .condition = unconnected ? RCOLL_NOT_QUERIED : RCOLL_NO_REPLY};
        if (rank != rcoll_job.rank && !unconnected)
            rcoll_active_send(rank,
                              &(struct rcoll_envelope){.kind = RCOLL_KIND_STATUS_QUERY, .answer = for_notice},
                              NULL, 0);
    }
}

const struct rcoll_snapshot *rcoll_status_query(bool for_notice, int64_t since, int64_t now)
{
    if (!state.records)
        state.records = calloc((size_t)rcoll_job.size, sizeof *state.records);
    if (!state.records)
        return NULL;
    if (state.started_at < since || (for_notice && !state.for_notice))
        start(for_notice, now);
    state.snapshot = (struct rcoll_snapshot){rcoll_job.size, state.records, rcoll_hostname};
    return now - state.started_at >= REPLY_TIME ? &state.snapshot : NULL;
}

int64_t rcoll_last_stall_notice(void)
{
    return state.last_notice;
}

void rcoll_set_last_stall_notice(int64_t now)
{
    state.last_notice = now;
}

void rcoll_status_query_open(void)
{
    rcoll_active_listen(RCOLL_KIND_STATUS_QUERY, on_query);
    rcoll_active_listen(RCOLL_KIND_STATUS_REPLY, on_reply);
}

void rcoll_status_query_close(void)
{
    free(state.records);
    memset(&state, 0, sizeof state);
}
