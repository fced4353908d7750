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

const struct rcoll_transport *const rcoll_transports[] = {NULL, &rcoll_transport_self, &rcoll_transport_shm,
                                                          &rcoll_transport_rdma, &rcoll_transport_tcp};

/* One transport's attempt at the pairs that are still unconnected. */
struct attempt {
    const struct rcoll_transport *transport;
    bool *reach;
    bool open;
    bool connect_failed;              /* this rank failed to connect; after `agree`, some rank did */
    char reason[RCOLL_MESSAGE_BYTES]; /* why some pair stays unconnected; after `agree`, on any rank */
};

static void note_reason(struct attempt *attempt)
{
    if (!*attempt->reason)
        snprintf(attempt->reason, sizeof attempt->reason, "%s", rcoll_error_message());
}

/* Finds the transport's index in rcoll_transports. The peer has no path yet, so the search starts at 0. */
static void set_path(int peer, const struct rcoll_transport *transport)
{
    while (rcoll_path_to(peer) != transport)
        rcoll_paths.to[peer]++;
}

static bool any_peer_unconnected(void)
{
    for (int peer = 0; peer < rcoll_job.size; peer++)
        if (!rcoll_path_to(peer))
            return true;
    return false;
}

/* Each connection of a host takes a queue pair on its card, or on each card with several rails, and the card
 * makes them one at a time. MOST_PEERS is how many connections get full-sized buffers from a rank's default
 * budget of locked memory. */
bool rcoll_paths_mesh_fits(int local_ranks, int remote_peers)
{
    enum { MOST_PEERS = 256 };
    return remote_peers <= MOST_PEERS && (int64_t)local_ranks * remote_peers <= rcoll_settings.mesh_limit;
}

static int choose_when_to_connect(void)
{
    int *population = calloc((size_t)rcoll_job.size, sizeof *population);
    if (!population)
        return rcoll_out_of_memory();
    for (int rank = 0; rank < rcoll_job.size; rank++)
        population[rcoll_job.members[rank].host]++;
    bool fits = true;
    for (int host = 0; host < rcoll_job.size; host++)
        if (population[host] > 0)
            fits &= rcoll_paths_mesh_fits(
                population[host], rcoll_job.size - (rcoll_paths.shared_memory ? population[host] : 1));
    free(population);
    rcoll_paths.on_demand =
        rcoll_settings.connect == RCOLL_CONNECT_AUTO ? !fits : rcoll_settings.connect == RCOLL_CONNECT_DEMAND;
    return RCOLL_OK;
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
        attempt->reach[peer] = attempt->open && !rcoll_path_to(peer);
    if (attempt->open && transport->connect(addresses, attempt->reach) < 0) {
        note_reason(attempt);
        attempt->connect_failed = true;
    }
    return RCOLL_OK;
}

/* ---- Agreeing on what failed ----
 *
 * A rank that had a failure reports its reason, whether it tried a connection in vain, and the peers that it
 * has not reached. The summary has the first of the reasons, and the rest of each report after its rank. */

enum { END_OF_PEERS = -1, EVERY_PEER = -2 };

static int pack_report(const struct attempt *attempt, struct rcoll_blob *report)
{
    struct rcoll_packer packer = {0};
    rcoll_pack_text(&packer, attempt->reason);
    rcoll_pack_number(&packer, attempt->connect_failed);
    for (int peer = 0; attempt->open && peer < rcoll_job.size; peer++)
        if (!rcoll_path_to(peer) && !attempt->reach[peer])
            rcoll_pack_number(&packer, peer);
    rcoll_pack_number(&packer, attempt->open ? END_OF_PEERS : EVERY_PEER);
    return rcoll_pack_end(&packer, report);
}

static int summarize_reports(const struct rcoll_blob *reports, struct rcoll_blob *summary)
{
    struct rcoll_packer packer = {0};
    bool first = true;
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        if (!reports[rank].data)
            continue;
        struct rcoll_unpacker report = rcoll_unpacker_of(reports[rank]);
        const char *reason = rcoll_unpack_text(&report);
        char text[RCOLL_MESSAGE_BYTES];
        if (first) {
            snprintf(text, sizeof text, "rank %d on %.64s: %.420s", rank, rcoll_hostname(rank), reason);
            rcoll_pack_text(&packer, text);
        }
        first = false;
        rcoll_pack_number(&packer, rank);
        rcoll_pack_raw(&packer, report.at, report.left);
    }
    return rcoll_pack_end(&packer, summary);
}

/* Marks the hosts at both ends of a connection that was tried in vain. */
static void read_report(struct attempt *attempt, struct rcoll_unpacker *summary, bool *doubtful)
{
    int rank = (int)rcoll_unpack_number(summary);
    bool connect_failed = rcoll_unpack_number(summary);
    attempt->connect_failed |= connect_failed;
    int peer;
    while ((peer = (int)rcoll_unpack_number(summary)) >= 0 && !summary->bad) {
        if (peer == rcoll_job.rank)
            attempt->reach[rank] = false;
        doubtful[rcoll_job.members[rank].host] |= connect_failed;
        doubtful[rcoll_job.members[peer].host] |= connect_failed;
    }
    if (peer == EVERY_PEER)
        attempt->reach[rank] = false;
}

/* A pair that connects on demand cannot fall back later. So it leaves this transport now, if a connection to
 * or from either of its hosts has failed in init. */
static int read_summary(struct attempt *attempt, struct rcoll_blob blob)
{
    bool *doubtful = calloc((size_t)rcoll_job.size, sizeof *doubtful);
    if (!doubtful)
        return rcoll_out_of_memory();
    struct rcoll_unpacker summary = rcoll_unpacker_of(blob);
    snprintf(attempt->reason, sizeof attempt->reason, "%s", rcoll_unpack_text(&summary));
    while (summary.left > 0 && !summary.bad)
        read_report(attempt, &summary, doubtful);
    for (int peer = 0; peer < rcoll_job.size; peer++)
        if (rcoll_paths_defer(peer) &&
            (doubtful[rcoll_job.members[peer].host] || doubtful[rcoll_job.members[rcoll_job.rank].host]))
            attempt->reach[peer] = false;
    free(doubtful);
    return RCOLL_OK;
}

/* Only the end that started a connection knows that it failed, and a pair that connects on demand has not
 * looked at each other's addresses. So the ranks exchange their failures. */
static int agree(struct attempt *attempt)
{
    struct rcoll_blob report = {0};
    struct rcoll_blob summary = {0};
    int rc = *attempt->reason ? pack_report(attempt, &report) : RCOLL_OK;
    if (rc == RCOLL_OK)
        rc = rcoll_job_summarize(report, summarize_reports, attempt->open ? attempt->transport->serve : NULL,
                                 &summary);
    if (rc == RCOLL_OK)
        rc = read_summary(attempt, summary);
    free(report.data);
    free(summary.data);
    return rc;
}

/* ---- Trying the transports ---- */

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
            set_path(peer, transport);
            used = true;
        }
    if (used && transport->registrar)
        rcoll_memory_set_registrar(transport->registrar());
    /* After an error it is for the caller to say when the peers may see their connections close. */
    if (used || (rc < 0 && attempt.open))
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

static int connect_all(const struct rcoll_upcalls *upcalls)
{
    rcoll_paths.to = calloc((size_t)rcoll_job.size, sizeof *rcoll_paths.to);
    if (!rcoll_paths.to)
        return rcoll_out_of_memory();
    set_path(rcoll_job.rank, &rcoll_transport_self);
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

int rcoll_paths_connect(const struct rcoll_upcalls *upcalls)
{
    int rc = connect_all(upcalls);
    for (int peer = 0; rc == RCOLL_OK && peer < rcoll_job.size; peer++)
        if (!rcoll_path_to(peer))
            rc = rcoll_fail(RCOLL_ERR_PEER, "no transport connects rank %d to rank %d on %s", rcoll_job.rank,
                            peer, rcoll_hostname(peer));
    return rc;
}

void rcoll_paths_close(void)
{
    rcoll_memory_drop_registrations();
    RCOLL_EACH_TRANSPORT (transport)
        transport->close();
    rcoll_awaiting_close();
    free(rcoll_paths.to);
    rcoll_paths = (struct rcoll_paths){0};
}
