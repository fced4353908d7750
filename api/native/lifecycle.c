/* The start and end of the library's life in a process. */
#include "api/native/api.h"

#include "collectives/exec/hooks.h"
#include "collectives/exec/submit.h"
#include "collectives/select/tuning.h"
#include "runtime/base/settings.h"
#include "runtime/comm/counter.h"
#include "runtime/job/limits.h"
#include "runtime/memory/memory.h"
#include "runtime/recovery/agree.h"
#include "runtime/request/request.h"
#include "runtime/rma/window.h"
#include "runtime/status/text.h"
#include "runtime/watchdog/watchdog.h"

#include <inttypes.h>
#include <stdlib.h>

bool rcoll_running;
static bool started_once;
static bool unfinished; /* the runtime runs, or an init has failed half way and left its state behind */
static struct predefined {
    rcoll_comm *world, *self;
} predefined;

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

static int read_settings(const rcoll_store *store, uint64_t *tuning_hash)
{
    int rc = rcoll_settings_load();
    if (rc == RCOLL_OK)
        rc = rcoll_kernels_select(rcoll_settings.kernels);
    if (rc == RCOLL_OK)
        rc = rcoll_tuning_load(tuning_hash);
    rcoll_timeout_origin = " (RCOLL_TIMEOUT)";
    if (store && store->timeout > 0) {
        rcoll_settings.timeout = rcoll_timeout_of(store->timeout);
        rcoll_timeout_origin = "";
    }
    if (rcoll_settings.timeout && rcoll_settings.timeout < rcoll_settings.connect_timeout)
        rcoll_settings.connect_timeout = rcoll_settings.timeout;
    return rc;
}

static int join_job(const rcoll_store *store, uint64_t tuning_hash)
{
    /* The ranks must have equal tuning tables, though their files may have different names. */
    char tuning[64] = "";
    if (tuning_hash)
        snprintf(tuning, sizeof tuning, "RCOLL_TUNING=<contents %016" PRIx64 ">\n", tuning_hash);
    return rcoll_job_join(tuning, store);
}

static int connect_to_peers(rcoll_threads level)
{
    if (rcoll_job.rank == 0)
        rcoll_settings_warn_unknown();
    int rc = rcoll_progress_open(level == RCOLL_THREADS_MULTIPLE);
    return rc < 0 ? rc : rcoll_peers_open();
}

static int open_layers(void)
{
    rcoll_comms_open(&rcoll_collective_hooks);
    rcoll_comm_counters_open();
    rcoll_requests_open();
    rcoll_agreements_open();
    rcoll_windows_open();
    rcoll_watchdog_open();
    rcoll_collectives_open();
    int rc = make_range(0, rcoll_job.size, RCOLL_WORLD_CONTEXT, &predefined.world);
    if (rc == RCOLL_OK)
        rc = make_range(rcoll_job.rank, 1, RCOLL_SELF_CONTEXT, &predefined.self);
    if (rc < 0)
        return rc;
    rcoll_enter();
    rc = rcoll_ask_for_board(predefined.world);
    if (rc == RCOLL_OK && rcoll_job.traced)
        rcoll_compare_clocks(predefined.world, 0);
    rcoll_record->wait.since = 0;
    rcoll_record->phase = RCOLL_INITIALIZED;
    /* A rank on its own finishes every operation inside a call. */
    if (rc == RCOLL_OK && rcoll_settings.progress_thread && rcoll_job.size > 1)
        rcoll_thread_start();
    return rcoll_leave(rc);
}

static int init(rcoll_threads level, const rcoll_store *store, int (*joined)(void))
{
    if (level != RCOLL_THREADS_SERIALIZED && level != RCOLL_THREADS_MULTIPLE)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the thread level is %d, which is no rcoll_threads",
                          (int)level);
    if (unfinished)
        return rcoll_fail(RCOLL_ERR_STATE, rcoll_running ? "rcoll is initialized already"
                                                         : "rcoll cannot start again after a failed init");
    uint64_t tuning_hash = 0;
    int rc = rcoll_check_stack_limit();
    if (rc == RCOLL_OK)
        rc = read_settings(store, &tuning_hash);
    if (rc < 0) {
        rcoll_tuning_unload();
        return rc;
    }
    started_once = unfinished = true;
    /* This comes before PMIx starts a thread of its own. */
    rcoll_lock_open(level == RCOLL_THREADS_MULTIPLE, rcoll_settings.progress_thread);
    rc = join_job(store, tuning_hash);
    if (rc == RCOLL_OK && joined)
        rc = joined();
    if (rc == RCOLL_OK)
        rc = connect_to_peers(level);
    /* Only a rank with a store cleans up and can try again, as PMIx may still have requests open. Under a
     * launcher the connections must stay open too: a peer that saw them close would end the job, and this
     * rank might be stopped before it has given the cause. */
    if (rc < 0 && store) {
        rcoll_peers_forget();
        rcoll_tuning_unload();
        rcoll_job_leave();
        rcoll_progress_close();
        unfinished = false;
    }
    if (rc == RCOLL_OK)
        rc = open_layers();
    rcoll_running = rc == RCOLL_OK;
    return rc;
}

int rcoll_init_with(rcoll_threads level, int (*joined)(void))
{
    return init(level, NULL, joined);
}

int rcoll_init_store(const rcoll_store *store, rcoll_threads level)
{
    int rc = rcoll_check_struct(store, sizeof *store, "rcoll_store");
    if (rc < 0)
        return rc;
    if (!store->set || !store->get)
        return rcoll_check_given(NULL, store->set ? "get" : "set");
    if (store->rank < 0 || store->rank >= store->size)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "a job of %d ranks has no rank %d", store->size, store->rank);
    rc = rcoll_check_timeout(store->timeout);
    return rc < 0 ? rc : init(level, store, NULL);
}

int rcoll_init_threads(rcoll_threads level)
{
    return init(level, NULL, NULL);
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
    rcoll_thread_stop();
    struct rcoll_event *event =
        rcoll_call_begin((struct rcoll_call_record){.kind = RCOLL_CALL_FINALIZE}, RCOLL_EVENT_CALL);
    rcoll_requests_drain();
    rcoll_windows_drain();
    rcoll_record->phase = RCOLL_IN_FINALIZE;
    if (rcoll_settings.report)
        rcoll_report();
    if (rcoll_job.traced && !predefined.world->context.revoked &&
        rcoll_context_count_dead(&predefined.world->context) == 0)
        rcoll_compare_clocks(predefined.world, 1);
    rcoll_comms_finalize();
    int rc = rcoll_peers_close();
    rcoll_run_deferred();
    rcoll_running = false;
    rcoll_windows_close();
    rcoll_agreements_close();
    rcoll_requests_discard_freed();
    int unreported = rcoll_comms_close();
    rc = unreported < 0 ? unreported : rc;
    predefined = (struct predefined){0};
    rcoll_event_end(event);
    rcoll_collectives_close();
    rcoll_watchdog_close();
    rcoll_requests_close();
    rcoll_tuning_unload();
    rcoll_job_leave();
    rcoll_leave(rc);
    rcoll_progress_close();
    unfinished = false;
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
    return rcoll_running ? predefined.world : NULL;
}

rcoll_comm *rcoll_self(void)
{
    return rcoll_running ? predefined.self : NULL;
}

const char *rcoll_version(void)
{
    return RCOLL_VERSION;
}

int rcoll_app_index(void)
{
    return rcoll_running ? rcoll_job.app : rcoll_not_running();
}

const char *rcoll_setting(size_t index, rcoll_setting_value *value)
{
    return rcoll_setting_read(index, rcoll_running, value);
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
