/* Tries the transports in order: shared memory, RDMA, TCP. Each gets the pairs that are still unconnected:
 *
 *     open -> exchange addresses -> connect -> exchange failures -> settle
 *
 * The exchanges are collective, so all ranks try the same transports, and both ends of a pair choose alike.
 */
#include "runtime/transport/paths.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/transport/awaiting.h"

#include <stdlib.h>

struct rcoll_paths rcoll_paths;

/* What a rank tells the others after trying a network. A rank that had no failure sends nothing. */
struct failure_report {
    char reason[RCOLL_MESSAGE_BYTES];
    bool connect_failed;
    int unreached[];
};

/* One transport's attempt at the pairs that are still unconnected. */
struct attempt {
    const struct rcoll_transport *transport;
    bool *reach;
    bool open;
    bool connect_failed;              /* a connection was tried in vain; in the end, by any rank */
    char reason[RCOLL_MESSAGE_BYTES]; /* why some pair stays unconnected; in the end, the same on all ranks */
};

static void note_reason(struct attempt *attempt)
{
    if (!*attempt->reason)
        snprintf(attempt->reason, sizeof attempt->reason, "%s", rcoll_error_message());
}

static bool any_peer_unconnected(void)
{
    for (int peer = 0; peer < rcoll_job.size; peer++)
        if (!rcoll_paths.to[peer])
            return true;
    return false;
}

/* The most peers that any rank reaches by a network. */
static int most_remote_peers(void)
{
    int *population = calloc((size_t)rcoll_job.size, sizeof *population);
    if (!population)
        return rcoll_out_of_memory();
    int fewest = rcoll_settings.transport == RCOLL_TRANSPORT_RDMA ? 1 : rcoll_job.size;
    for (int rank = 0; rank < rcoll_job.size; rank++)
        population[rcoll_job.members[rank].host]++;
    for (int host = 0; host < rcoll_job.size; host++)
        if (population[host] > 0 && population[host] < fewest)
            fewest = population[host];
    free(population);
    return rcoll_job.size - fewest;
}

static int choose_when_to_connect(void)
{
    int peers = most_remote_peers();
    rcoll_paths.on_demand = rcoll_settings.connect == RCOLL_CONNECT_AUTO
                                ? peers > rcoll_settings.mesh_limit
                                : rcoll_settings.connect == RCOLL_CONNECT_DEMAND;
    return peers < 0 ? peers : RCOLL_OK;
}

static int connect_pairs(struct attempt *attempt, const struct rcoll_upcalls *upcalls)
{
    const struct rcoll_transport *transport = attempt->transport;
    struct rcoll_blob mine = {0};
    if (any_peer_unconnected()) {
        int opened = transport->open(upcalls, &mine);
        if (opened == RCOLL_ERR_SETTING) /* a mistake, which no fallback should hide */
            return opened;
        if (opened < 0)
            note_reason(attempt);
        attempt->open = opened == RCOLL_OK;
    }
    int addresses = rcoll_job_publish(mine, NULL);
    free(mine.data);
    if (addresses < 0)
        return addresses;

    for (int peer = 0; peer < rcoll_job.size; peer++)
        attempt->reach[peer] = attempt->open && !rcoll_paths.to[peer];
    if (attempt->open && transport->connect(addresses, attempt->reach) < 0) {
        note_reason(attempt);
        attempt->connect_failed = true;
    }
    return RCOLL_OK;
}

static void read_report(struct attempt *attempt, int peer, struct rcoll_blob blob)
{
    const struct failure_report *report = blob.data;
    if (blob.bytes < sizeof *report)
        return;
    attempt->connect_failed |= report->connect_failed;
    if (!*attempt->reason)
        snprintf(attempt->reason, sizeof attempt->reason, "rank %d on %.64s: %.420s", peer,
                 rcoll_hostname(peer), report->reason);
    for (size_t i = 0; i < (blob.bytes - sizeof *report) / sizeof(int); i++)
        if (report->unreached[i] == rcoll_job.rank)
            attempt->reach[peer] = false;
}

/* Only the end that started a connection knows that it failed, so the ranks exchange their failures. */
static int agree(struct attempt *attempt)
{
    struct failure_report *report = calloc(1, sizeof *report + (size_t)rcoll_job.size * sizeof(int));
    if (!report)
        return rcoll_out_of_memory();
    size_t count = 0;
    for (int peer = 0; attempt->open && peer < rcoll_job.size; peer++)
        if (!rcoll_paths.to[peer] && !attempt->reach[peer])
            report->unreached[count++] = peer;
    report->connect_failed = attempt->connect_failed;
    memcpy(report->reason, attempt->reason, sizeof report->reason);
    struct rcoll_blob mine = {report, *attempt->reason ? sizeof *report + count * sizeof(int) : 0};
    struct rcoll_blob *blobs;
    int rc = rcoll_job_exchange(mine, attempt->open ? attempt->transport->serve : NULL, &blobs);
    free(report);
    if (rc < 0)
        return rc;

    *attempt->reason = '\0';
    for (int peer = 0; peer < rcoll_job.size; peer++)
        read_report(attempt, peer, blobs[peer]);
    rcoll_job_free_blobs(blobs);
    return RCOLL_OK;
}

/* Grows by the time for which this process is stopped. */
static int64_t time_stopped(void)
{
    return rcoll_now() - rcoll_running_time();
}

/* Returns 1 if `mine` is true on any rank, 0 if on none, or an error. */
static int true_anywhere(bool mine)
{
    struct rcoll_blob *blobs;
    int rc = rcoll_job_exchange((struct rcoll_blob){&mine, mine ? sizeof mine : 0}, NULL, &blobs);
    if (rc < 0)
        return rc;
    bool any = false;
    for (int rank = 0; rank < rcoll_job.size; rank++)
        any |= blobs[rank].bytes > 0;
    rcoll_job_free_blobs(blobs);
    return any;
}

/* A rank that connects cannot tell a stopped peer from a broken path, and gives up on both. But the ranks
 * then wait for each other to exchange failures, and if one turns out to have been stopped, they all start
 * again. */
static int connect_and_agree(struct attempt *attempt, const struct rcoll_upcalls *upcalls)
{
    for (;;) {
        int64_t stopped_before = time_stopped();
        int rc = connect_pairs(attempt, upcalls);
        if (rc < 0 || !attempt->transport->settle)
            return rc;
        rc = agree(attempt);
        if (rc < 0 || !attempt->connect_failed)
            return rc;
        int again = true_anywhere(time_stopped() - stopped_before > rcoll_settings.connect_timeout / 2);
        if (again <= 0)
            return again;
        if (attempt->open)
            attempt->transport->close();
        *attempt = (struct attempt){.transport = attempt->transport, .reach = attempt->reach};
    }
}

/* Leaves in `reason` why some pair that the transport should have served is still unconnected, or "". */
static int try_transport(const struct rcoll_transport *transport, const struct rcoll_upcalls *upcalls,
                         char *reason)
{
    struct attempt attempt = {.transport = transport, .reach = calloc((size_t)rcoll_job.size, sizeof(bool))};
    if (!attempt.reach)
        return rcoll_out_of_memory();
    int rc = transport->connects_on_demand ? choose_when_to_connect() : RCOLL_OK;
    if (rc == RCOLL_OK)
        rc = connect_and_agree(&attempt, upcalls);
    if (rc == RCOLL_OK && attempt.open && transport->settle)
        rc = transport->settle(attempt.reach);

    bool used = false;
    for (int peer = 0; rc == RCOLL_OK && peer < rcoll_job.size; peer++)
        if (attempt.reach[peer]) {
            rcoll_paths.to[peer] = transport;
            used = true;
        }
    if (used && transport->registrar)
        rcoll_memory_set_registrar(transport->registrar());
    if (used)
        rcoll_paths.open[rcoll_paths.open_count++] = transport;
    else if (attempt.open)
        transport->close();
    memcpy(reason, attempt.reason, sizeof attempt.reason);
    free(attempt.reach);
    return rc;
}

static int require(const struct rcoll_transport *transport, const struct rcoll_upcalls *upcalls)
{
    char reason[RCOLL_MESSAGE_BYTES];
    int rc = try_transport(transport, upcalls, reason);
    if (rc == RCOLL_OK && *reason)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot connect over %s: %s", transport->name, reason);
    return rc;
}

/* The lowest rank that is not on rank 0's host, or 0. */
static int first_remote_rank(void)
{
    for (int rank = 0; rank < rcoll_job.size; rank++)
        if (rcoll_job.members[rank].host != 0)
            return rank;
    return 0;
}

static int connect_best(const struct rcoll_upcalls *upcalls)
{
    int rc = require(&rcoll_transport_shm, upcalls);
    int remote = rc < 0 ? 0 : first_remote_rank();
    if (remote == 0)
        return rc;
    if (rcoll_settings.transport == RCOLL_TRANSPORT_SHM)
        return rcoll_fail(
            RCOLL_ERR_SETTING,
            "the transport is shm, but rank 0 on %s and rank %d on %s share no memory; use auto",
            rcoll_hostname(0), remote, rcoll_hostname(remote));

    char reason[RCOLL_MESSAGE_BYTES] = "the hosts are pretend ones";
    if (!*rcoll_settings.pretend_hosts)
        rc = try_transport(&rcoll_transport_rdma, upcalls, reason);
    if (rc < 0 || !*reason)
        return rc;
    if (rcoll_job.rank == 0)
        rcoll_notice("using TCP where RDMA is unavailable: %s", reason);
    return require(&rcoll_transport_tcp, upcalls);
}

int rcoll_paths_connect(const struct rcoll_upcalls *upcalls)
{
    rcoll_paths.to = calloc((size_t)rcoll_job.size, sizeof(void *));
    if (!rcoll_paths.to)
        return rcoll_out_of_memory();
    rcoll_paths.to[rcoll_job.rank] = &rcoll_transport_self;
    int rc = rcoll_transport_self.open(upcalls, NULL);
    if (rc < 0 || rcoll_job.size == 1)
        return rc;
    rcoll_paths.shared_memory =
        rcoll_settings.transport == RCOLL_TRANSPORT_AUTO || rcoll_settings.transport == RCOLL_TRANSPORT_SHM;
    if (rcoll_paths.shared_memory)
        return connect_best(upcalls);

    /* Only shared memory can open before the ranks have met. */
    rc = rcoll_job_publish((struct rcoll_blob){0}, NULL);
    if (rc < 0)
        return rc;
    return require(rcoll_settings.transport == RCOLL_TRANSPORT_RDMA ? &rcoll_transport_rdma
                                                                    : &rcoll_transport_tcp,
                   upcalls);
}

void rcoll_paths_close(void)
{
    rcoll_memory_drop_registrations();
    RCOLL_EACH_TRANSPORT (transport)
        transport->close();
    rcoll_awaiting_close();
    free((void *)rcoll_paths.to);
    rcoll_paths = (struct rcoll_paths){0};
}
