/* Joining and leaving the job, over whichever bootstrap the process was started with. */
#include "runtime/job/job.h"

#include "runtime/base/clock.h"
#include "runtime/base/settings.h"
#include "runtime/job/deaths.h"
#include "runtime/job/gather.h"
#include "runtime/job/identity.h"
#include "runtime/job/members.h"
#include "runtime/job/origin.h"
#include "runtime/job/store.h"
#include "runtime/status/record.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct rcoll_job rcoll_job;

static struct job_state {
    const struct rcoll_bootstrap *bootstrap; /* NULL before init and after finalize */
    pid_t process;                           /* that joined */
    int exchanges;                           /* so far; each has a key of its own */
} state;

static int read_members(void (*serve)(void))
{
    struct rcoll_blob summary = {0};
    int rc = rcoll_gather_summary(state.bootstrap, RCOLL_FIRST_KEY, rcoll_members_summarize, serve, &summary);
    if (rc == RCOLL_OK)
        rc = rcoll_members_read(summary);
    free(summary.data);
    return rc;
}

/* A script's next program, or this one's next init, must not start a fence while a rank of its host is still
 * connected from before (see pmix.c). rdmarun holds it back. Under another launcher, this process waits for
 * the host's other ranks, whose status records show when they have disconnected. */
static struct leavers {
    struct leaver {
        int rank, pid, record;
    } * ranks;
    int count;
} leavers;

static void note_leavers(void)
{
    leavers.ranks = calloc((size_t)rcoll_job.local_size, sizeof *leavers.ranks);
    leavers.count = leavers.ranks ? rcoll_job.local_size : 0;
    for (int i = 0; i < leavers.count; i++) {
        struct rcoll_local_rank other = rcoll_job.local[i];
        leavers.ranks[i] = (struct leaver){other.rank, rcoll_job.members[other.rank].pid, other.record};
    }
}

static void wait_for_leavers(void)
{
    int64_t deadline = rcoll_running_time() + rcoll_settings.connect_timeout;
    for (int i = 0; i < leavers.count; i++) {
        struct leaver other = leavers.ranks[i];
        struct rcoll_record record;
        while (rcoll_record_read_from(other.pid, other.record, other.rank, &record) &&
               record.phase == RCOLL_IN_FINALIZE && rcoll_running_time() < deadline)
            nanosleep(&(struct timespec){.tv_nsec = RCOLL_MILLISECOND}, NULL);
    }
    free(leavers.ranks);
    leavers = (struct leavers){0};
}

int rcoll_job_join(const char *more_settings, const rcoll_store *store)
{
    assert(!state.bootstrap);
    wait_for_leavers();
    int rc = store ? RCOLL_OK : rcoll_origin_find();
    if (rc < 0)
        return rc;
    rcoll_job.rank = store ? store->rank : rcoll_origin.rank;
    rcoll_job.size = 1;
    state.process = getpid();
    state.bootstrap = rcoll_origin.is_rank ? &rcoll_bootstrap_pmix : &rcoll_bootstrap_singleton;
    if (store)
        state.bootstrap = rcoll_bootstrap_of_store(store);

    /* The status record comes first, so that the launcher can name a rank that is stuck in the bootstrap. */
    int record = rcoll_record_open(rcoll_job.rank, rcoll_origin.is_rank);
    struct rcoll_bootstrap_info place = {.size = 1};
    gethostname(place.hostname, sizeof place.hostname - 1);
    rc = state.bootstrap->open(&place);
    if (rc < 0)
        return rc;
    rcoll_job.rank = place.rank;
    rcoll_job.size = place.size;
    rcoll_job.app = place.app;
    rcoll_job.survives = rcoll_settings.fault_tolerance && rcoll_job.size > 1;
    rc = rcoll_job.survives ? rcoll_deaths_open(state.bootstrap) : RCOLL_OK;
    if (rc < 0)
        return rc;

    struct rcoll_blob info = {0};
    rc = rcoll_identity_of_self(place.hostname, record, more_settings, &info);
    if (rc == RCOLL_OK)
        rc = state.bootstrap->put(RCOLL_FIRST_KEY, info);
    free(info.data);
    /* A larger job reads these after the first exchange's fence, which saves a fence of their own. */
    if (rc == RCOLL_OK && rcoll_job.size == 1)
        rc = read_members(NULL);
    return rc;
}

struct key {
    char text[32];
};

static struct key key_of(int exchange)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "exchange.%d", exchange);
    return key;
}

int rcoll_job_publish(struct rcoll_blob mine, void (*serve)(void))
{
    int exchange = state.exchanges++;
    int rc = state.bootstrap->put(key_of(exchange).text, mine);
    if (rc == RCOLL_OK)
        rc = rcoll_job.members ? state.bootstrap->fence(serve) : read_members(serve);
    return rc < 0 ? rc : exchange;
}

int rcoll_job_fetch(int exchange, int rank, struct rcoll_blob *theirs)
{
    return state.bootstrap->fetch(rank, key_of(exchange).text, theirs);
}

int rcoll_job_summarize(struct rcoll_blob mine, rcoll_summarizer *summarize, void (*serve)(void),
                        struct rcoll_blob *summary)
{
    struct key key = key_of(state.exchanges++);
    int rc = rcoll_job.members ? RCOLL_OK : read_members(serve);
    if (rc == RCOLL_OK)
        rc = state.bootstrap->put(key.text, mine);
    return rc < 0 ? rc : rcoll_gather_summary(state.bootstrap, key.text, summarize, serve, summary);
}

int rcoll_job_exchange(struct rcoll_blob mine, void (*serve)(void), struct rcoll_blob **all)
{
    struct rcoll_blob list = {0};
    int rc = rcoll_job_summarize(mine, NULL, serve, &list);
    if (rc == RCOLL_OK)
        rc = rcoll_gather_split(list, all);
    free(list.data);
    return rc;
}

void rcoll_job_leave(void)
{
    assert(state.bootstrap);
    state.bootstrap->close();
    rcoll_deaths_close();
    if (rcoll_origin.is_rank && !rcoll_launcher_watches)
        note_leavers();
    rcoll_record_close();
    if (rcoll_origin.wrapped)
        wait_for_leavers();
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
    /* A forked child ends alone. It lacks PMIx's thread, and would wait for that for ever. */
    if (state.process == getpid() && state.bootstrap->abort)
        state.bootstrap->abort(status, reason);
    else if (*reason)
        fprintf(stderr, "rcoll: %s\n", reason);
    _exit(status);
}
