#include "runtime/watchdog/query.h"

#include "runtime/base/clock.h"
#include "runtime/message/active.h"
#include "runtime/message/peer.h"

#include <stdlib.h>

#define ANSWERS_TAKE RCOLL_SECOND

int64_t rcoll_stall_noticed_at;

static struct rcoll_record *records;
static int64_t started_at;
static bool is_for_notice;

static bool read_record(int rank, struct rcoll_record *copy)
{
    const struct rcoll_member *member = &rcoll_job.members[rank];
    if (rank == rcoll_job.rank)
        *copy = *rcoll_record;
    else if (member->host != rcoll_job.members[rcoll_job.rank].host ||
             !rcoll_record_read_from(member->pid, member->record, rank, copy))
        return false;
    rcoll_record_assess(copy);
    return true;
}

static void on_query(const struct rcoll_active_message *query)
{
    int peer = query->peer;
    /* Of the ranks that ask at the same time, the lowest gives the notice. */
    int64_t now = rcoll_now();
    bool rival = is_for_notice && now - started_at < 2 * ANSWERS_TAKE && rcoll_job.rank < peer;
    if (query->header.answer && !rival)
        rcoll_stall_noticed_at = now;

    bool same_host = rcoll_job.members[peer].host == rcoll_job.members[rcoll_job.rank].host;
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        struct rcoll_record copy;
        bool mine = rank == rcoll_job.rank;
        if ((mine || !same_host) && read_record(rank, &copy) && (mine || !copy.waited))
            rcoll_active_send(peer, &(struct rcoll_envelope){.kind = RCOLL_KIND_STATUS_REPLY}, &copy,
                              sizeof copy);
    }
}

static void on_reply(const struct rcoll_active_message *reply)
{
    const struct rcoll_record *record = reply->data;
    if (records && reply->bytes == sizeof *record && record->rank >= 0 && record->rank < rcoll_job.size)
        records[record->rank] = *record;
}

static void start(bool for_notice, int64_t now)
{
    started_at = now;
    is_for_notice = for_notice;
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        /* Every rank of a stalled job may ask, and that must not connect them all. */
        bool unconnected = rcoll_peer_is_unused(rank);
        if (!read_record(rank, &records[rank]))
            records[rank] =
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
    static struct rcoll_snapshot view;
    if (!records && !(records = calloc((size_t)rcoll_job.size, sizeof *records)))
        return NULL;
    if (started_at < since || (for_notice && !is_for_notice))
        start(for_notice, now);
    view = (struct rcoll_snapshot){rcoll_job.size, records, rcoll_hostname};
    return now - started_at >= ANSWERS_TAKE ? &view : NULL;
}

void rcoll_status_query_open(void)
{
    rcoll_active_listen(RCOLL_KIND_STATUS_QUERY, on_query);
    rcoll_active_listen(RCOLL_KIND_STATUS_REPLY, on_reply);
}

void rcoll_status_query_close(void)
{
    free(records);
    records = NULL;
    started_at = rcoll_stall_noticed_at = 0;
}
