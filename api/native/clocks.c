/* For a trace: how far each host's clock is from rank 0's, as measured over the job's own paths. */
#include "api/native/api.h"

#include "runtime/base/clock.h"
#include "runtime/p2p/p2p.h"

enum { ROUNDS = 32 };

static void reply_with_time(rcoll_comm *world, int rank)
{
    for (int round = 0;
         round < ROUNDS && rcoll_setup_recv(world, RCOLL_FOR_CLOCK, rank, 0, NULL, 0) == RCOLL_OK; round++) {
        int64_t now = rcoll_now();
        rcoll_setup_send(world, RCOLL_FOR_CLOCK, rank, 0, &now, sizeof now);
    }
}

/* The error is at most half of the quickest round trip. */
static struct rcoll_clock_sample sample_clock(rcoll_comm *world)
{
    struct rcoll_clock_sample best = {0};
    int64_t quickest = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t theirs;
        int64_t asked = rcoll_now();
        if (rcoll_setup_send(world, RCOLL_FOR_CLOCK, 0, 0, NULL, 0) < 0 ||
            rcoll_setup_recv(world, RCOLL_FOR_CLOCK, 0, 0, &theirs, sizeof theirs) < 0)
            break;
        int64_t trip = rcoll_now() - asked;
        if (trip < quickest) {
            quickest = trip;
            best = (struct rcoll_clock_sample){asked + trip / 2, theirs - (asked + trip / 2)};
        }
    }
    return best;
}

void rcoll_compare_clocks(rcoll_comm *world, int which_reading)
{
    int host = rcoll_job.members[rcoll_job.rank].host;
    for (int rank = 1; rcoll_job.rank == 0 && rank < rcoll_job.size; rank++)
        if (rcoll_job.members[rank].host == rank)
            reply_with_time(world, rank);
    rcoll_trace->host = host;
    if (host != rcoll_job.rank || host == 0)
        return;
    /* Where a script runs several programs in turn, the first reading of the first program stays. */
    rcoll_trace->clock_samples[rcoll_trace->clock_samples[0].at ? 1 : which_reading] = sample_clock(world);
}
