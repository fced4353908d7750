/* Joining and leaving the job, over whichever bootstrap the process was started with. */
#include "runtime/job/job.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/job/bootstrap.h"
#include "runtime/job/members.h"
#include "runtime/job/origin.h"
#include "runtime/status/record.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

struct rcoll_job rcoll_job;

static struct job_state {
    const struct rcoll_bootstrap *bootstrap; /* NULL before init and after finalize */
    int exchanges;                           /* so far; each has a key of its own */
} state;

void rcoll_job_free_blobs(struct rcoll_blob *all)
{
    for (int rank = 0; all && rank < rcoll_job.size; rank++)
        free(all[rank].data);
    free(all);
}

static int get_from_all(const char *key, struct rcoll_blob **all)
{
    struct rcoll_blob *values = calloc((size_t)rcoll_job.size, sizeof *values);
    if (!values)
        return rcoll_out_of_memory();
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        int rc = state.bootstrap->get(rank, key, &values[rank]);
        if (rc < 0) {
            rcoll_job_free_blobs(values);
            return rc;
        }
    }
    *all = values;
    return RCOLL_OK;
}

static int read_members(void)
{
    struct rcoll_blob *infos = NULL;
    int rc = get_from_all(RCOLL_FIRST_KEY, &infos);
    for (int rank = 0; rc == RCOLL_OK && rank < rcoll_job.size; rank++)
        if (!infos[rank].data)
            rc = rcoll_fail(RCOLL_ERR_PEER, "rank %d ended before it joined the job", rank);
    if (rc == RCOLL_OK)
        rc = rcoll_members_read(infos);
    rcoll_job_free_blobs(infos);
    return rc;
}

int rcoll_job_join(const char *more_settings)
{
    assert(!state.bootstrap);
    int rc = rcoll_origin_find();
    if (rc < 0)
        return rc;
    rcoll_job.rank = rcoll_origin.rank;
    rcoll_job.size = 1;
    state.bootstrap = rcoll_origin.is_rank ? &rcoll_bootstrap_pmix : &rcoll_bootstrap_singleton;

    /* The status record comes first, so that the launcher can name a rank that is stuck in the bootstrap. */
    int record = rcoll_record_open(rcoll_origin.is_rank ? rcoll_job.rank : RCOLL_NOBODY);
    struct rcoll_bootstrap_info place = {.size = 1};
    gethostname(place.hostname, sizeof place.hostname - 1);
    rc = state.bootstrap->open(&place);
    if (rc < 0)
        return rc;
    rcoll_job.rank = place.rank;
    rcoll_job.size = place.size;
    rcoll_job.app = place.app;

    struct rcoll_blob info = {0};
    rc = rcoll_members_describe_self(place.hostname, record, more_settings, &info);
    if (rc == RCOLL_OK)
        rc = state.bootstrap->put(RCOLL_FIRST_KEY, info);
    free(info.data);
    /* A larger job reads these after the first exchange's fence, which saves a fence of their own. */
    if (rc == RCOLL_OK && rcoll_job.size == 1)
        rc = read_members();
    return rc;
}

int rcoll_job_exchange(struct rcoll_blob mine, void (*serve)(void), struct rcoll_blob **all)
{
    char key[32];
    snprintf(key, sizeof key, "exchange.%d", state.exchanges++);
    int rc = state.bootstrap->put(key, mine);
    if (rc == RCOLL_OK)
        rc = state.bootstrap->fence(serve);
    if (rc == RCOLL_OK && !rcoll_job.members)
        rc = read_members();
    return rc < 0 ? rc : get_from_all(key, all);
}

/* A script's next program must not start a fence while a rank of its host is still connected as this program
 * (see pmix.c). rdmarun holds the next program back. Under another launcher, this program stays until the
 * host's other ranks have disconnected too, which they show by closing their status records. */
static void wait_for_local_ranks_to_leave(void)
{
    int64_t deadline = rcoll_running_time() + rcoll_settings.connect_timeout;
    int host = rcoll_job.members[rcoll_job.rank].host;
    for (int rank = host; rank < rcoll_job.size; rank++) {
        const struct rcoll_member *other = &rcoll_job.members[rank];
        if (other->host != host)
            continue;
        struct rcoll_record record;
        while (rcoll_record_read_from(other->pid, other->record, rank, &record) &&
               rcoll_running_time() < deadline)
            nanosleep(&(struct timespec){.tv_nsec = RCOLL_MILLISECOND}, NULL);
    }
}

void rcoll_job_leave(void)
{
    assert(state.bootstrap && rcoll_job.members);
    state.bootstrap->close();
    rcoll_record_close();
    if (rcoll_origin.wrapped && !rcoll_launcher_watches)
        wait_for_local_ranks_to_leave();
    rcoll_members_free();
    rcoll_origin = (struct rcoll_origin){0};
    rcoll_job = (struct rcoll_job){0};
    state = (struct job_state){0};
}

void rcoll_job_abort(int status, const char *reason)
{
    if ((status & 0xff) == 0)
        status = 1;
    fflush(NULL);
    const struct rcoll_bootstrap *bootstrap = state.bootstrap ? state.bootstrap : &rcoll_bootstrap_singleton;
    bootstrap->abort(status, reason);
    _exit(status);
}
