/* The start and end of the library's life in a process. */
#include "api/native/api.h"

#include "collectives/exec/hooks.h"
#include "collectives/exec/submit.h"
#include "collectives/select/tuning.h"
#include "runtime/base/settings.h"
#include "runtime/job/identity.h"
#include "runtime/memory/memory.h"
#include "runtime/request/request.h"
#include "runtime/rma/window.h"
#include "runtime/status/text.h"
#include "runtime/watchdog/watchdog.h"

#include <stdlib.h>

bool rcoll_running;
static bool started_once;
static rcoll_comm *world, *self;

int rcoll_not_running(void)
{
    return rcoll_fail(RCOLL_ERR_STATE, started_once ? "rcoll has been finalized, or failed to start"
                                                    : "rcoll_init has not been called");
}

static int make_range(int first, int size, uint64_t context, rcoll_comm **comm)
{
    struct rcoll_group *group = rcoll_group_new(size);
    if (!group)
        return rcoll_out_of_memory();
    group->rank = rcoll_job.rank - first;
    for (int rank = 0; rank < size; rank++)
        group->members[rank] = first + rank;
    return rcoll_comm_new(group, context, comm);
}

static int read_settings(void)
{
    uint64_t tuning;
    int rc = rcoll_settings_load();
    if (rc < 0 || (rc = rcoll_kernels_select(rcoll_settings.kernels)) < 0 ||
        (rc = rcoll_tuning_load(&tuning)) < 0)
        return rc;
    if (rcoll_settings.timeout && rcoll_settings.timeout < rcoll_settings.connect_timeout)
        rcoll_settings.connect_timeout = rcoll_settings.timeout;
    if (tuning)
        rcoll_identity_require("RCOLL_TUNING", tuning);
    return RCOLL_OK;
}

static int join_job(rcoll_threads level, int (*joined)(void))
{
    int rc = rcoll_job_join();
    if (rc < 0 || (joined && (rc = joined()) < 0))
        return rc;
    if (rcoll_job.rank == 0)
        rcoll_settings_warn_unknown();
    if ((rc = rcoll_progress_open(level == RCOLL_THREADS_MULTIPLE)) < 0 || (rc = rcoll_peers_open()) < 0)
        return rc;
    rcoll_comms_open(&rcoll_collective_hooks);
    rcoll_requests_open();
    rcoll_windows_open();
    rcoll_watchdog_open();
    rcoll_collectives_open();
    if ((rc = make_range(0, rcoll_job.size, RCOLL_WORLD_CONTEXT, &world)) < 0 ||
        (rc = make_range(rcoll_job.rank, 1, RCOLL_SELF_CONTEXT, &self)) < 0)
        return rc;
    rcoll_enter();
    rc = rcoll_ask_for_board(world);
    if (rc == RCOLL_OK && rcoll_job.traced)
        rcoll_compare_clocks(world, 0);
    rcoll_record->wait.since = 0;
    rcoll_record->phase = RCOLL_INITIALIZED;
    return rcoll_leave(rc);
}

int rcoll_init_with(rcoll_threads level, int (*joined)(void))
{
    if (level != RCOLL_THREADS_SERIALIZED && level != RCOLL_THREADS_MULTIPLE)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the thread level is %d, which is no rcoll_threads",
                          (int)level);
    if (started_once)
        return rcoll_fail(RCOLL_ERR_STATE, "rcoll can be initialized only once in a process");
    int rc = read_settings();
    if (rc < 0) {
        rcoll_tuning_unload();
        return rc;
    }
    started_once = true;
    rc = join_job(level, joined);
    rcoll_running = rc == RCOLL_OK;
    return rc;
}

int rcoll_init_threads(rcoll_threads level)
{
    return rcoll_init_with(level, NULL);
}

int rcoll_init(void)
{
    return rcoll_init_threads(RCOLL_THREADS_SERIALIZED);
}

int rcoll_finalize(void)
{
    if (!rcoll_running)
        return rcoll_not_running();
    rcoll_enter();
    struct rcoll_event *event =
        rcoll_call_begin((struct rcoll_call_record){.kind = RCOLL_CALL_FINALIZE}, RCOLL_EVENT_CALL);
    rcoll_requests_drain();
    rcoll_windows_drain();
    rcoll_record->phase = RCOLL_IN_FINALIZE;
    if (rcoll_settings.report)
        rcoll_report();
    if (rcoll_job.traced && !world->context.revoked)
        rcoll_compare_clocks(world, 1);
    rcoll_comms_finalize();
    int rc = rcoll_peers_close();
    rcoll_run_deferred();
    rcoll_running = false;
    rcoll_windows_close();
    int unreported = rcoll_comms_close();
    rc = unreported < 0 ? unreported : rc;
    rcoll_event_end(event);
    rcoll_collectives_close();
    rcoll_watchdog_close();
    rcoll_requests_close();
    rcoll_tuning_unload();
    rcoll_job_leave();
    rcoll_leave(rc);
    rcoll_progress_close();
    return rc;
}

void rcoll_abort_because(int status, const char *reason)
{
    rcoll_job_abort(status, reason ? reason : "");
}

void rcoll_abort(int status)
{
    rcoll_job_abort(status, "");
}

rcoll_comm *rcoll_world(void)
{
    return rcoll_running ? world : NULL;
}

rcoll_comm *rcoll_self(void)
{
    return rcoll_running ? self : NULL;
}

const char *rcoll_version(void)
{
    return RCOLL_VERSION;
}

int rcoll_app_index(void)
{
    return rcoll_running ? rcoll_job.app : rcoll_not_running();
}

int rcoll_alloc(size_t bytes, void **memory)
{
    int rc = rcoll_check_handle((void *)memory, "memory");
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_leave(rcoll_memory_allocate(bytes, memory));
}

int rcoll_free(void *memory)
{
    rcoll_enter();
    bool known = !memory || rcoll_memory_free(memory);
    return rcoll_leave(known ? RCOLL_OK
                             : rcoll_fail(RCOLL_ERR_ARGUMENT, "%p is not from rcoll_alloc", memory));
}
