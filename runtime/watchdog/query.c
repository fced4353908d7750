#include "runtime/watchdog/query.h"

#include "runtime/base/numbers.h"
#include "runtime/job/deaths.h"
#include "runtime/message/active.h"

#include <stdlib.h>
#include <string.h>

/* How long a query waits for replies. In a large job it has to make connections first. */
#define REPLY_TIME ((rcoll_job.size > RCOLL_SMALL_JOB ? 2 : 1) * RCOLL_SECOND)
#define TURN_TIME (RCOLL_SECOND / 2)

enum {
    TURN_GROWTH = 4,   /* each turn has this many times the ranks of the turn before */
    SECOND_TRIES = 8,  /* ranks of a silent host */
    MOST_ASKED = 1024, /* hosts at first, and as many ranks at the second try; each takes a connection */
};

/* A query's envelope has the rank that asks in `rank`. `answer` is set if the query is for a stall notice,
 * and clear if it is for a timeout. `ordinal` is one of these values, which say for whom the receiver
 * replies. With ONLY_TELL_HOST, it passes the query to the other ranks of its host, and nobody replies. */
enum { FOR_NOBODY, FOR_ITSELF, FOR_ITS_HOST, ONLY_TELL_HOST };

static struct {
    struct rcoll_record *records; /* by rank; NULL until the first query */
    struct rcoll_snapshot snapshot;
    int64_t started_at; /* of the latest query */
    bool for_notice, asked_twice;
    int64_t last_notice;
    int64_t timeout_heard_at; /* when another rank last began to report one */
} state;

static bool is_local(int rank)
{
    return rcoll_job.members[rank].host == rcoll_job.members[rcoll_job.rank].host;
}

/* A rank in another pid namespace, or one that has ended, has no record to read. */
static bool read_record(struct rcoll_local_rank local, struct rcoll_record *copy)
{
    if (local.rank == rcoll_job.rank)
        *copy = *rcoll_record;
    else if (!rcoll_record_read_from(rcoll_job.members[local.rank].pid, local.record, local.rank, copy))
        return false;
    rcoll_record_assess(copy);
    return true;
}

/* ---- Answering ---- */

static void send_reply(int asker, const struct rcoll_record *record)
{
    rcoll_active_send(asker, &(struct rcoll_envelope){.kind = RCOLL_KIND_STATUS_REPLY}, record,
                      sizeof *record);
}

/* Only the first MOST_ASKED hosts are asked. Each tells every MOST_ASKED-th host after it. */
static void tell_unasked_hosts(struct rcoll_envelope query)
{
    int own = 0;
    for (int rank = 0; rank < rcoll_job.members[rcoll_job.rank].host; rank++)
        own += rcoll_job.members[rank].host == rank;
    query.ordinal = ONLY_TELL_HOST;
    for (int rank = 0, index = 0; rank < rcoll_job.size; rank++) {
        if (rcoll_job.members[rank].host != rank)
            continue;
        if (index >= MOST_ASKED && index % MOST_ASKED == own % MOST_ASKED && index != own &&
            rank != rcoll_job.members[query.rank].host)
            rcoll_active_send(rank, &query, NULL, 0);
        index++;
    }
}

/* Passes a query to the other ranks of this host, with this rank's reading of their records. A rank whose
 * record could not be read is told to reply for itself. */
static void cover_host(struct rcoll_envelope query)
{
    bool asked = query.ordinal == FOR_ITS_HOST;
    if (asked)
        tell_unasked_hosts(query);
    for (int i = 0; i < rcoll_job.local_size; i++) {
        struct rcoll_local_rank local = rcoll_job.local[i];
        struct rcoll_record copy;
        bool was_read = asked && read_record(local, &copy);
        if (was_read && query.rank == rcoll_job.rank)
            state.records[local.rank] = copy;
        else if (was_read)
            send_reply(query.rank, &copy);
        query.ordinal = asked && !was_read ? FOR_ITSELF : FOR_NOBODY;
        if (local.rank != rcoll_job.rank)
            rcoll_active_send(local.rank, &query, NULL, 0);
    }
}

static void on_query(const struct rcoll_active_message *query)
{
    int asker = query->header.rank;
    if (asker < 0 || asker >= rcoll_job.size || asker == rcoll_job.rank)
        return;
    /* Of the ranks that ask at the same time, the lowest gives the notice. */
    int64_t now = rcoll_now();
    bool takes_precedence =
        state.for_notice && now - state.started_at < 2 * REPLY_TIME && rcoll_job.rank < asker;
    if (query->header.answer && !takes_precedence)
        state.last_notice = now;
    if (!query->header.answer && !rcoll_status_timeout_elsewhere(now))
        state.timeout_heard_at = now;

    if (query->header.ordinal == FOR_ITS_HOST || query->header.ordinal == ONLY_TELL_HOST) {
        cover_host(query->header);
    } else if (query->header.ordinal == FOR_ITSELF) {
        struct rcoll_record copy = *rcoll_record;
        rcoll_record_assess(&copy);
        send_reply(asker, &copy);
    }
}

/* ---- Asking ---- */

static void on_reply(const struct rcoll_active_message *reply)
{
    const struct rcoll_record *record = reply->data;
    if (state.records && reply->bytes == sizeof *record && record->rank >= 0 && record->rank < rcoll_job.size)
        state.records[record->rank] = *record;
}

static struct rcoll_envelope own_query(void)
{
    return (struct rcoll_envelope){.kind = RCOLL_KIND_STATUS_QUERY,
                                   .rank = rcoll_job.rank,
                                   .answer = state.for_notice,
                                   .ordinal = FOR_ITS_HOST};
}

static void ask(int rank)
{
    state.records[rank].condition = RCOLL_NO_REPLY;
    struct rcoll_envelope query = own_query();
    rcoll_active_send(rank, &query, NULL, 0);
}

static void start(bool for_notice, int64_t now)
{
    state.started_at = now;
    state.for_notice = for_notice;
    state.asked_twice = false;
    for (int rank = 0; rank < rcoll_job.size; rank++)
        state.records[rank] =
            (struct rcoll_record){.pid = rcoll_job.members[rank].pid,
                                  .condition = is_local(rank) ? RCOLL_NO_REPLY : RCOLL_NOT_QUERIED};
    cover_host(own_query());
    for (int rank = 0, hosts = 0; rank < rcoll_job.size && hosts < MOST_ASKED; rank++) {
        if (rcoll_job.members[rank].host != rank)
            continue;
        hosts++;
        if (!is_local(rank))
            ask(rank);
    }
}

/* Asks more ranks of each host that has not replied. In a small job that is all of them. */
static void ask_silent_hosts(void)
{
    state.asked_twice = true;
    char *tries_left = calloc((size_t)rcoll_job.size, 1); /* by a host's lowest rank */
    if (!tries_left)
        return;
    memset(tries_left, rcoll_job.size > RCOLL_SMALL_JOB ? SECOND_TRIES : RCOLL_SMALL_JOB,
           (size_t)rcoll_job.size);
    for (int rank = 0; rank < rcoll_job.size; rank++)
        if (state.records[rank].version)
            tries_left[rcoll_job.members[rank].host] = 0;
    for (int rank = 0, asked = 0; rank < rcoll_job.size && asked < MOST_ASKED; rank++) {
        int host = rcoll_job.members[rank].host;
        if (state.records[rank].condition != RCOLL_NOT_QUERIED || tries_left[host] == 0 ||
            state.records[host].condition == RCOLL_NOT_QUERIED)
            continue;
        tries_left[host]--;
        asked++;
        ask(rank);
    }
    free(tries_left);
}

/* A host that has replied has passed the query to all its ranks, so those with no record were asked too. */
static void mark_the_unanswering(void)
{
    for (int rank = 0; rank < rcoll_job.size; rank++)
        if (state.records[rank].condition == RCOLL_NOT_QUERIED &&
            state.records[rcoll_job.members[rank].host].version)
            state.records[rank].condition = RCOLL_NO_REPLY;
}

const struct rcoll_snapshot *rcoll_status_query(bool for_notice, int64_t since, int64_t now)
{
    if (!state.records)
        state.records = calloc((size_t)rcoll_job.size, sizeof *state.records);
    if (!state.records)
        return NULL;
    if (state.started_at < since || (for_notice && !state.for_notice))
        start(for_notice, now);
    if (!state.asked_twice && now - state.started_at >= REPLY_TIME / 3) {
        ask_silent_hosts();
        return NULL;
    }
    if (now - state.started_at < REPLY_TIME)
        return NULL;
    mark_the_unanswering();
    for (int rank = 0; rcoll_job.survives && rank < rcoll_job.size; rank++)
        if (rcoll_is_dead(rank))
            state.records[rank] = (struct rcoll_record){.condition = RCOLL_DEAD};
    state.snapshot = (struct rcoll_snapshot){rcoll_job.size, state.records, rcoll_hostname};
    return &state.snapshot;
}

/* Rank 0 has the first turn. The others are scattered over the later ones, so whichever ranks are waiting,
 * the first turn that has any of them has only a few. */
int64_t rcoll_status_query_delay(void)
{
    if (rcoll_job.size <= RCOLL_SMALL_JOB || rcoll_job.rank == 0)
        return 0;
    int64_t delay = TURN_TIME;
    uint64_t lot = rcoll_mix(rcoll_mix(0, (uint64_t)rcoll_job.rank), 0) % (uint64_t)rcoll_job.size;
    for (; lot >= TURN_GROWTH; lot /= TURN_GROWTH)
        delay += TURN_TIME;
    return delay;
}

int64_t rcoll_status_timeout_elsewhere(int64_t now)
{
    int64_t age = now - state.timeout_heard_at + 1;
    bool asks_too = state.started_at && !state.for_notice && now - state.started_at < RCOLL_REPORT_TIME;
    bool recent = state.timeout_heard_at && age < 3 * RCOLL_REPORT_TIME;
    return rcoll_job.size > RCOLL_SMALL_JOB && recent && !asks_too ? age : 0;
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
