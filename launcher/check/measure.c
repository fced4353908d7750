/* Times every link. In a round each rank has one partner, so the time grows only linearly with the number of
 * ranks.
 *
 * Noise only ever adds time. So each figure is the best of several, and a link that seems slow gets
 * more tries, while the others are quiet. */
#include "launcher/check/check.h"

#include "rcoll_ext.h"
#include "runtime/base/clock.h"
#include "runtime/transport/paths.h"
#include "runtime/transport/tcp/interfaces.h"

#include <stdlib.h>
#include <string.h>

enum { PROBE, STOP };
enum { PASSES = 4, FEWEST_PROBES = 3, MOST_PROBES = 500, FIRST_BYTES = 64 << 10, MOST_BYTES = 4 << 20 };
/* How long one figure is worth probing for, and the time of a probe that is long enough. */
#define PROBE_TIME (20 * RCOLL_MILLISECOND)

const char *const path_names[PATHS] = {"shm", "rdma", "tcp"};

static void *buffer;

/* Lowers *best to the shortest time from sending to the answer. */
static int probe(int peer, size_t bytes, int fewest, int most, int64_t *best)
{
    int64_t begun = rcoll_now();
    for (int i = 0; i < most && (i < fewest || rcoll_now() - begun < PROBE_TIME); i++) {
        int64_t start = rcoll_now();
        int rc = rcoll_send(buffer, bytes, RCOLL_BYTE, peer, PROBE, RCOLL_WORLD);
        if (rc == RCOLL_OK)
            rc = rcoll_recv(NULL, 0, RCOLL_BYTE, peer, PROBE, RCOLL_WORLD, NULL);
        if (rc < 0)
            return rc;
        int64_t took = rcoll_now() - start;
        *best = took < *best ? took : *best;
    }
    return RCOLL_OK;
}

static int measure_to(int peer, struct link *link)
{
    int64_t round_trip = INT64_MAX;
    int rc = probe(peer, 8, 3 * FEWEST_PROBES, MOST_PROBES, &round_trip);
    double latency_us = (double)round_trip / 2 / RCOLL_MICROSECOND;
    if (link->latency_us == 0 || latency_us < link->latency_us)
        link->latency_us = latency_us;

    int64_t took = 0;
    for (size_t bytes = FIRST_BYTES; rc == RCOLL_OK && bytes <= MOST_BYTES && took < PROBE_TIME; bytes *= 4) {
        took = INT64_MAX;
        rc = probe(peer, bytes, FEWEST_PROBES, 3 * FEWEST_PROBES, &took);
        double rate = (double)bytes * RCOLL_MICROSECOND / (double)took;
        if (rate > link->megabytes_per_second)
            link->megabytes_per_second = rate;
    }
    return rc < 0 ? rc : rcoll_send(NULL, 0, RCOLL_BYTE, peer, STOP, RCOLL_WORLD);
}

static int answer_probes(int peer)
{
    for (;;) {
        rcoll_status status;
        int rc = rcoll_recv(buffer, MOST_BYTES, RCOLL_BYTE, peer, RCOLL_ANY_TAG, RCOLL_WORLD, &status);
        if (rc < 0 || status.tag == STOP)
            return rc;
        rc = rcoll_send(NULL, 0, RCOLL_BYTE, peer, PROBE, RCOLL_WORLD);
        if (rc < 0)
            return rc;
    }
}

static bool is_wanted(const struct check *check, int pass, int from, int to)
{
    return from != to && (pass == 0 || link_of(check, from, to)->slow);
}

static int run_round(struct check *check, int pass, int round)
{
    int me = rcoll_rank(RCOLL_WORLD);
    int peer = (round + check->ranks - me) % check->ranks;
    int rc = rcoll_barrier(RCOLL_WORLD);
    for (int direction = 0; direction < 2 && rc == RCOLL_OK; direction++) {
        bool sending = (me < peer) == (direction == 0);
        if (sending && is_wanted(check, pass, me, peer))
            rc = measure_to(peer, link_of(check, me, peer));
        else if (!sending && is_wanted(check, pass, peer, me))
            rc = answer_probes(peer);
    }
    return rc;
}

static void note_paths(struct check *check)
{
    int me = rcoll_rank(RCOLL_WORLD);
    for (int peer = 0; peer < check->ranks; peer++)
        for (enum path path = 0; path < PATHS; path++)
            if (strcmp(rcoll_path(RCOLL_WORLD, peer), path_names[path]) == 0)
                link_of(check, me, peer)->path = path;
}

static void note_interfaces(struct check *check)
{
    int me = rcoll_rank(RCOLL_WORLD);
    for (int peer = 0; peer < check->ranks; peer++) {
        if (rcoll_path_to(peer) != &rcoll_transport_tcp)
            continue;
        const char *address = rcoll_transport_tcp.device(peer);
        if (address)
            link_of(check, me, peer)->interface_gigabits = rcoll_interface_megabits(address) / 1000.0;
    }
}

int measure_links(struct check *check)
{
    size_t ranks = (size_t)check->ranks;
    int rc = rcoll_alloc(MOST_BYTES, &buffer);
    if (rc < 0)
        return rc;
    memset(buffer, 1, MOST_BYTES);
    check->links = need(calloc(ranks * ranks, sizeof *check->links));
    note_interfaces(check);
    for (int pass = 0; pass < PASSES && rc == RCOLL_OK; pass++) {
        for (int round = 0; round < check->ranks && rc == RCOLL_OK; round++)
            rc = run_round(check, pass, round);
        note_paths(check);
        if (rc == RCOLL_OK)
            rc = rcoll_allgather(RCOLL_IN_PLACE, check->links, ranks * sizeof *check->links, RCOLL_BYTE,
                                 RCOLL_WORLD);
        mark_slow_links(check);
    }
    if (rc < 0) {
        free(check->links);
        check->links = NULL;
    }
    rcoll_free(buffer);
    return rc;
}
