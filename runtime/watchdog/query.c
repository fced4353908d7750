#include "runtime/watchdog/query.h"

#include "runtime/base/clock.h"
#include "runtime/message/peer.h"

#include <stdlib.h>

#define ANSWERS_TAKE RCOLL_SECOND

_Static_assert(sizeof(struct rcoll_record) <= RCOLL_CONTROL_BYTES, "a record travels as one message");

int64_t rcoll_survey_noticed_at;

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

static void hear_question(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    (void)data;
    (void)bytes;
    /* Of the ranks that ask at the same time, the lowest gives the notice. */
    int64_t now = rcoll_now();
    bool rival = is_for_notice && now - started_at < 2 * ANSWERS_TAKE && rcoll_job.rank < peer;
    if (envelope->tag && !rival)
        rcoll_survey_noticed_at = now;

    bool same_host = rcoll_job.members[peer].host == rcoll_job.members[rcoll_job.rank].host;
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        struct rcoll_record copy;
        bool mine = rank == rcoll_job.rank;
        if ((mine || !same_host) && read_record(rank, &copy) && (mine || !copy.waited))
            rcoll_control_send(peer, &(struct rcoll_envelope){.kind = RCOLL_KIND_RECORD}, &copy, sizeof copy);
    }
}

static void hear_record(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    (void)peer;
    (void)envelope;
    const struct rcoll_record *record = data;
    if (records && bytes == sizeof *record && record->rank >= 0 && record->rank < rcoll_job.size)
        records[record->rank] = *record;
}

static void start(bool for_notice, int64_t now)
{
    started_at = now;
    is_for_notice = for_notice;
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        /* Every rank of a stalled job may survey, and that must not connect them all. */
        bool unconnected = rcoll_peers[rank].unconnected;
        if (!read_record(rank, &records[rank]))
            records[rank] = (struct rcoll_record){.pid = rcoll_job.members[rank].pid,
                                                  .condition = unconnected ? RCOLL_UNASKED : RCOLL_UNHEARD};
        if (rank != rcoll_job.rank && !unconnected)
            rcoll_control_send(rank, &(struct rcoll_envelope){.kind = RCOLL_KIND_SURVEY, .tag = for_notice},
                               NULL, 0);
    }
}

const struct rcoll_view *rcoll_survey(bool for_notice, int64_t since, int64_t now)
{
    static struct rcoll_view view;
    if (!records && !(records = calloc((size_t)rcoll_job.size, sizeof *records)))
        return NULL;
    if (started_at < since || (for_notice && !is_for_notice))
        start(for_notice, now);
    view = (struct rcoll_view){rcoll_job.size, records, rcoll_hostname};
    return now - started_at >= ANSWERS_TAKE ? &view : NULL;
}

void rcoll_survey_open(void)
{
    rcoll_control_listen(RCOLL_KIND_SURVEY, hear_question);
    rcoll_control_listen(RCOLL_KIND_RECORD, hear_record);
}

void rcoll_survey_close(void)
{
    free(records);
    records = NULL;
}
