/* The bootstrap of a rank that a PMIx launcher started: rdmarun, Slurm or PRRTE. Only standard PMIx is used.
 *
 * A script may run several programs, one after another, as the same rank. That needs two precautions:
 * - The server still holds what the earlier programs put, so every key includes the program's number.
 * - When a program disconnects, OpenPMIx removes its rank from any fence that is open on the host. So no
 *   fence may be started until all the host's ranks have finished their earlier programs. */
#include "runtime/job/bootstrap.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/job/leaks.h"
#include "runtime/job/limits.h"
#include "runtime/job/origin.h"
#include "runtime/job/stall.h"
#include "runtime/status/snapshot.h"

#include <pmix.h>
#include <signal.h>
#include <stdatomic.h>

/* A request for another rank's first key, whose answer shows that the rank has called init. */
struct probe {
    pmix_proc_t proc;
    bool sent;
    atomic_bool answered;
};

/* A wait that times out fails init, and close is then never called. So whatever PMIx's callbacks touch here
 * is still there if they come late. */
static struct client {
    bool connected;
    pmix_proc_t self;
    int size;
    int local_size;   /* the ranks that the launcher started on this host */
    unsigned program; /* how many programs have run as this rank before */
    pmix_key_t first_key;

    bool all_joined; /* a fence has ended */
    pmix_info_t collect_data;
    sem_t fence_over;
    pmix_status_t fence_status;
    struct probe *probes; /* by rank; NULL unless the first fence has stalled */
} client;

static int pmix_failure(const char *what, pmix_status_t status)
{
    return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot %s through PMIx: %s", what, PMIx_Error_string(status));
}

/* ---- Keys and values ---- */

static void qualify(pmix_key_t qualified, const char *key)
{
    snprintf(qualified, sizeof(pmix_key_t), "rcoll.%u.%s", client.program, key);
}

/* Where to look for a key. The server takes seconds to give up on one that never comes. */
enum lookup { HERE_ONLY, ASK_SERVER, AWAIT_KEY };

/* Returns NULL if the key is not found. */
static pmix_value_t *look_up(pmix_rank_t rank, const char *key, enum lookup lookup)
{
    pmix_proc_t proc = client.self;
    pmix_info_t directive;
    pmix_value_t *value = NULL;
    proc.rank = rank;
    PMIX_INFO_CONSTRUCT(&directive);
    PMIx_Info_load(&directive, lookup == ASK_SERVER ? PMIX_IMMEDIATE : PMIX_OPTIONAL,
                   &(bool){lookup != AWAIT_KEY}, PMIX_BOOL);
    rcoll_excuse_leaks(true);
    pmix_status_t status = PMIx_Get(&proc, key, &directive, 1, &value);
    rcoll_excuse_leaks(false);
    return status == PMIX_SUCCESS ? value : NULL;
}

static void release(pmix_value_t *value)
{
    if (value)
        PMIX_VALUE_RELEASE(value);
}

/* Returns 0 if the key is not found. Launchers differ on whether such numbers are signed. */
static int look_up_number(pmix_rank_t rank, const char *key, enum lookup lookup)
{
    pmix_value_t *value = look_up(rank, key, lookup);
    int number = value && (value->type == PMIX_UINT32 || value->type == PMIX_INT) ? value->data.integer : 0;
    release(value);
    return number;
}

/* Leaves `name` as it is if the launcher gives none. */
static void look_up_hostname(pmix_rank_t rank, char *name, size_t capacity)
{
    pmix_value_t *value = look_up(rank, PMIX_HOSTNAME, HERE_ONLY);
    if (value && value->type == PMIX_STRING && value->data.string)
        snprintf(name, capacity, "%s", value->data.string);
    release(value);
}

static int client_put(const char *key, struct rcoll_blob blob)
{
    pmix_key_t qualified;
    qualify(qualified, key);
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {blob.data, blob.bytes}};
    if (blob.bytes == 0)
        value = (pmix_value_t){.type = PMIX_BOOL}; /* a placeholder, so that nobody waits for the key */
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, qualified, &value);
    return status == PMIX_SUCCESS ? RCOLL_OK : pmix_failure("publish this rank's address", status);
}

static int client_get(int rank, const char *key, struct rcoll_blob *blob)
{
    pmix_key_t qualified;
    qualify(qualified, key);
    pmix_value_t *value = look_up((pmix_rank_t)rank, qualified, AWAIT_KEY);
    *blob = (struct rcoll_blob){0};
    if (value && value->type == PMIX_BYTE_OBJECT) {
        *blob = (struct rcoll_blob){value->data.bo.bytes, value->data.bo.size};
        value->data.bo = (pmix_byte_object_t){0};
    }
    release(value);
    return RCOLL_OK;
}

/* ---- Connecting and disconnecting ---- */

/* rdmarun counts a rank's programs. Under another launcher, they show in the first keys that they left. */
static void find_program_number(void)
{
    for (client.program = rcoll_record->program.number;; client.program++) {
        qualify(client.first_key, RCOLL_FIRST_KEY);
        if (rcoll_launcher_watches)
            return;
        pmix_value_t *earlier = look_up(client.self.rank, client.first_key, ASK_SERVER);
        if (!earlier)
            return;
        release(earlier);
    }
}

static int connect_to_server(void)
{
    int rc = rcoll_check_limits_for_pmix();
    if (rc < 0)
        return rc;
    /* PMIx's thread inherits this mask, so the program's signals never land on it. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct rcoll_init_timer timer;
    rcoll_init_timer_start(&timer);
    rcoll_excuse_leaks(true);
    pmix_status_t status = PMIx_Init(&client.self, NULL, 0);
    rcoll_excuse_leaks(false);
    /* PMIx may have failed to start its thread. Try that while the timer's thread still counts too. */
    if (status != PMIX_SUCCESS)
        rc = rcoll_check_limits_for_thread();
    rcoll_init_timer_stop(&timer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status != PMIX_SUCCESS)
        return rc < 0 ? rc : pmix_failure("reach the launcher", status);
    client.connected = true;
    return RCOLL_OK;
}

static int client_open(struct rcoll_bootstrap_info *info)
{
    int rc = connect_to_server();
    if (rc < 0)
        return rc;
    /* Slurm gives a script's second program the job's facts only if it asks the server for them. */
    client.size = look_up_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, AWAIT_KEY);
    client.local_size = look_up_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, HERE_ONLY);
    info->rank = (int)client.self.rank;
    info->size = client.size;
    info->app = look_up_number(client.self.rank, PMIX_APPNUM, HERE_ONLY);
    find_program_number();
    look_up_hostname(client.self.rank, info->hostname, sizeof info->hostname);
    return info->rank < info->size ? RCOLL_OK : pmix_failure("learn the job's size", PMIX_ERR_NOT_FOUND);
}

static void client_close(void)
{
    PMIx_Finalize(NULL, 0);
    /* If the program uses PMIx too, its thread runs on and may still answer a probe. */
    if (!PMIx_Initialized())
        free(client.probes);
    client = (struct client){0};
}

static void client_abort(int status, const char *reason)
{
    /* rdmarun shows the reason. Another launcher may not, and may end this rank at once. */
    if (client.connected && rcoll_launcher_watches && PMIx_Abort(status, reason, NULL, 0) == PMIX_SUCCESS)
        return;
    if (*reason)
        fprintf(stderr, "rcoll: %s\n", reason);
    if (client.connected && !rcoll_launcher_watches)
        PMIx_Abort(status, reason, NULL, 0);
}

/* ---- Who is missing from a fence ---- */

static void probe_answered(pmix_status_t status, pmix_value_t *value, void *context)
{
    (void)value;
    struct probe *probe = context;
    /* Relaxed: the flag is all that is read. */
    atomic_store_explicit(&probe->answered, status == PMIX_SUCCESS, memory_order_relaxed);
}

/* Returns whether the rank is known to have called init. If not, it is asked, once. */
static bool probe_rank(int rank)
{
    struct probe *probe = &client.probes[rank];
    if (rank == (int)client.self.rank)
        return true;
    if (!probe->sent) {
        probe->sent = true;
        PMIX_LOAD_PROCID(&probe->proc, client.self.nspace, (pmix_rank_t)rank);
        PMIx_Get_nb(&probe->proc, client.first_key, NULL, 0, probe_answered, probe);
    }
    return atomic_load_explicit(&probe->answered, memory_order_relaxed); /* as in probe_answered */
}

/* Counts the ranks in a range that have called init. A rank that has not gives no answer, so this waits until
 * `enough` have answered, or none has for a second. */
static int count_joined(int first, int end, int enough)
{
    const int steps = 20;
    int joined = 0;
    for (int quiet = 0; quiet < steps; quiet++) {
        int before = joined;
        joined = 0;
        for (int rank = first; rank < end; rank++)
            joined += probe_rank(rank);
        if (joined >= enough)
            break;
        quiet = joined > before ? 0 : quiet;
        nanosleep(&(struct timespec){.tv_nsec = RCOLL_SECOND / steps}, NULL);
    }
    return joined;
}

/* Every waiting rank asks this, and must not make a slow start slower. Nearly all need only one probe. */
static bool is_lowest_to_join(void)
{
    int me = (int)client.self.rank;
    if (me == 0)
        return true;
    if (count_joined(me - 1, me, 1) > 0)
        return false;
    for (int64_t end = 8; end < me; end *= 8)
        if (count_joined(0, (int)end, 1) > 0)
            return false;
    return me == 1 || count_joined(0, me, 1) == 0;
}

/* A fence does not say who is missing, but only a rank that has called init has put its first key. The lowest
 * such rank asks about all, and gives the notice. */
static bool name_missing_ranks(void *subject, char *text, size_t capacity)
{
    const struct rcoll_init_wait *wait = subject;
    snprintf(text, capacity, "some rank is stuck or stopped while connecting");
    if (client.all_joined)
        return client.self.rank == 0;
    if (!client.probes)
        client.probes = calloc((size_t)client.size, sizeof *client.probes);
    if (!client.probes)
        return false;
    bool lowest = is_lowest_to_join();
    if (!lowest && !wait->timed_out)
        return false;
    if (!lowest && client.size > RCOLL_SMALL_JOB) {
        const unsigned head_start = 5; /* a launcher shows only the first failure, and this one says less */
        sleep(head_start);
        snprintf(text, capacity, "some rank has not called init, or the launcher is slow");
        return false;
    }

    int missing = client.size - count_joined(0, client.size, client.size);
    int first_missing = 0;
    while (first_missing < client.size && probe_rank(first_missing))
        first_missing++;
    if (first_missing == client.size) {
        snprintf(text, capacity, "every rank has called init, so the launcher is slow or a rank is stopped");
        return lowest;
    }
    char host[256] = "an unknown host";
    look_up_hostname((pmix_rank_t)first_missing, host, sizeof host);
    snprintf(text, capacity, "rank %d on %s has not called init (%d of %d ranks have not)%s", first_missing,
             host, missing, client.size,
             getenv("SLURM_STEP_ID") ? "; if it has failed, only 'srun -K' ends the job" : "");
    return lowest;
}

static bool name_earlier_program(void *unused, char *text, size_t capacity)
{
    (void)unused;
    snprintf(text, capacity, "another rank of its host has not reached this program of their script");
    return true;
}

/* Without -K, srun lets a step go on when a task ends before it has called PMIx_Init. Returning an error
 * would leave the other hosts waiting, so this ends the job. */
static void abort_if_slurm_lost_a_task(void)
{
    int left = rcoll_slurm_tasks_left();
    if (left == 0 || left >= client.local_size)
        return;
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    rcoll_fail(RCOLL_ERR_PEER, "%d of the %d tasks that srun started on %s ended before joining the job",
               client.local_size - left, client.local_size, host);
    rcoll_job_abort(1, rcoll_error_message());
}

/* ---- The fence ---- */

static int wait_for_earlier_programs(void)
{
    struct rcoll_init_wait wait = {.name_absent = name_earlier_program};
    int rc = RCOLL_OK;
    /* Relaxed: the launcher writes it through the file, and the flag is all that is read. */
    while (rc == RCOLL_OK && __atomic_load_n(&rcoll_record->program.early, __ATOMIC_RELAXED)) {
        nanosleep(&(struct timespec){.tv_nsec = 5 * RCOLL_MILLISECOND}, NULL);
        rc = rcoll_init_wait_check(&wait);
    }
    return rc;
}

static void fence_ended(pmix_status_t status, void *unused)
{
    (void)unused;
    client.fence_status = status;
    sem_post(&client.fence_over);
}

static int wait_for_fence(void (*serve)(void))
{
    struct rcoll_init_wait wait = {.name_absent = name_missing_ranks, .subject = &wait};
    for (;;) {
        bool over;
        if (serve) {
            serve();
            over = sem_trywait(&client.fence_over) == 0;
        } else {
            over = rcoll_await_briefly(&client.fence_over);
        }
        if (over)
            return RCOLL_OK;
        if (!client.all_joined)
            abort_if_slurm_lost_a_task();
        int rc = rcoll_init_wait_check(&wait);
        if (rc < 0)
            return rc;
    }
}

static int client_fence(void (*serve)(void))
{
    int rc = wait_for_earlier_programs();
    if (rc < 0)
        return rc;

    PMIX_INFO_CONSTRUCT(&client.collect_data);
    PMIx_Info_load(&client.collect_data, PMIX_COLLECT_DATA, &(bool){true}, PMIX_BOOL);
    sem_init(&client.fence_over, 0, 0);
    struct rcoll_init_timer timer;
    rcoll_init_timer_start(&timer);
    pmix_status_t status = PMIx_Commit();
    rcoll_init_timer_stop(&timer);
    if (status == PMIX_SUCCESS)
        status = PMIx_Fence_nb(NULL, 0, &client.collect_data, 1, fence_ended, NULL);
    if (status == PMIX_SUCCESS) {
        rc = wait_for_fence(serve);
        if (rc < 0)
            return rc;
        status = client.fence_status;
    }
    if (status == PMIX_ERR_TIMEOUT && getenv("SLURM_STEP_ID"))
        return rcoll_fail(RCOLL_ERR_TIMEOUT,
                          "Slurm gave up waiting for all ranks to call init; if they are only slow to start, "
                          "raise SLURM_PMIX_TIMEOUT, which is 300 seconds by default");
    if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
        return rcoll_fail(RCOLL_ERR_PEER, "a rank or the launcher ended during start-up (PMIx says %s)",
                          PMIx_Error_string(status));
    client.all_joined = true;
    return RCOLL_OK;
}

const struct rcoll_bootstrap rcoll_bootstrap_pmix = {
    .open = client_open,
    .put = client_put,
    .fence = client_fence,
    .get = client_get,
    .abort = client_abort,
    .close = client_close,
};
