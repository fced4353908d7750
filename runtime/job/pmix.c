/* The bootstrap of a rank that a PMIx launcher started: rdmarun, Slurm or PRRTE. Only standard PMIx is used.
 *
 * A script may run several programs, one after another, as the same rank. That needs two precautions:
 * - The server still holds what the earlier programs put, so every key includes the program's number.
 * - When a program disconnects, OpenPMIx removes its rank from any fence that is open on the host. So no
 *   fence may be started until all the host's ranks have finished their earlier programs. */
#include "runtime/job/bootstrap.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/job/leaks.h"
#include "runtime/job/limits.h"
#include "runtime/job/origin.h"
#include "runtime/job/pmix_deaths.h"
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

/* A request that this rank may give up on. PMIx uses it until the answer comes, so it outlives the client. */
static struct request {
    pmix_proc_t proc;
    pmix_key_t key;
    pmix_info_t directive;
    bool pending;
    sem_t answered; /* PMIx's thread posts it once it has written the fields below */
    pmix_status_t status;
    struct rcoll_blob value;
} fetch, ping;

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

static void load_directive(pmix_info_t *directive, enum lookup lookup)
{
    PMIX_INFO_CONSTRUCT(directive);
    PMIx_Info_load(directive, lookup == ASK_SERVER ? PMIX_IMMEDIATE : PMIX_OPTIONAL,
                   &(bool){lookup != AWAIT_KEY}, PMIX_BOOL);
}

static pmix_status_t get_value(pmix_rank_t rank, const char *key, enum lookup lookup, pmix_value_t **value)
{
    pmix_proc_t proc = client.self;
    pmix_info_t directive;
    proc.rank = rank;
    load_directive(&directive, lookup);
    rcoll_excuse_leaks(true);
    pmix_status_t status = PMIx_Get(&proc, key, &directive, 1, value);
    rcoll_excuse_leaks(false);
    return status;
}

/* Returns NULL if the key is not found. */
static pmix_value_t *look_up(pmix_rank_t rank, const char *key, enum lookup lookup)
{
    pmix_value_t *value = NULL;
    return get_value(rank, key, lookup, &value) == PMIX_SUCCESS ? value : NULL;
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
static void look_up_hostname(pmix_rank_t rank, enum lookup lookup, char *name, size_t capacity)
{
    pmix_value_t *value = look_up(rank, PMIX_HOSTNAME, lookup);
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

static int no_value(int rank, pmix_status_t status)
{
    if (status == PMIX_ERR_NOMEM)
        return rcoll_out_of_memory();
    return rcoll_fail(RCOLL_ERR_PEER, "the launcher has not given what rank %d published (PMIx says %s)",
                      rank, PMIx_Error_string(status));
}

static int client_get(int rank, const char *key, struct rcoll_blob *blob)
{
    pmix_key_t qualified;
    qualify(qualified, key);
    pmix_value_t *value = NULL;
    /* Even after a fence that collects the data, PMIx may have left it with the server. */
    struct rcoll_init_timer timer;
    rcoll_init_timer_start(&timer);
    pmix_status_t status = get_value((pmix_rank_t)rank, qualified, AWAIT_KEY, &value);
    rcoll_init_timer_stop(&timer);
    *blob = (struct rcoll_blob){0};
    if (status != PMIX_SUCCESS) {
        bool never_put = status == PMIX_ERR_NOT_FOUND || status == PMIX_ERR_TIMEOUT;
        return never_put && strcmp(key, RCOLL_FIRST_KEY) == 0 ? RCOLL_OK : no_value(rank, status);
    }
    if (value && value->type == PMIX_BYTE_OBJECT) {
        *blob = (struct rcoll_blob){value->data.bo.bytes, value->data.bo.size};
        value->data.bo = (pmix_byte_object_t){0};
    }
    release(value);
    return RCOLL_OK;
}

/* ---- Requests with a limit on the wait ---- */

/* The value stays PMIx's. */
static void request_answered(pmix_status_t status, pmix_value_t *value, void *context)
{
    struct request *request = context;
    request->status = status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status;
    if (request->status == PMIX_SUCCESS && value && value->type == PMIX_BYTE_OBJECT &&
        rcoll_blob_copy((struct rcoll_blob){value->data.bo.bytes, value->data.bo.size}, &request->value) < 0)
        request->status = PMIX_ERR_NOMEM;
    sem_post(&request->answered);
}

static bool is_pending(struct request *request)
{
    request->pending = request->pending && sem_trywait(&request->answered) != 0;
    return request->pending;
}

/* The request must not be pending. */
static void send_request(struct request *request, int rank, const char *key, enum lookup lookup)
{
    free(request->value.data); /* an answer that came too late */
    *request = (struct request){.proc = client.self, .pending = true};
    request->proc.rank = (pmix_rank_t)rank;
    qualify(request->key, key);
    load_directive(&request->directive, lookup);
    sem_init(&request->answered, 0, 0);
    pmix_status_t status =
        PMIx_Get_nb(&request->proc, request->key, &request->directive, 1, request_answered, request);
    if (status != PMIX_SUCCESS)
        request_answered(status, NULL, request);
}

static int server_is_silent(void)
{
    return rcoll_fail(RCOLL_ERR_TIMEOUT,
                      "the launcher's PMIx server on %s has not answered within RCOLL_CONNECT_TIMEOUT",
                      rcoll_hostname(rcoll_job.rank));
}

/* Returns false if it gives up. */
static bool await_fetch(int rank)
{
    const int64_t notice_after = 3 * RCOLL_SECOND;
    int64_t since = rcoll_running_time();
    for (bool noticed = false; !rcoll_await_briefly(&fetch.answered);) {
        int64_t waited = rcoll_running_time() - since;
        /* A shorter RCOLL_CONNECT_TIMEOUT is meant for the network, and a busy host may need this long. */
        if (waited < notice_after)
            continue;
        if (!noticed)
            rcoll_notice("stall: rank %d has waited %.1f s for the address of rank %d; the launcher's PMIx "
                         "server on %s does not answer",
                         rcoll_job.rank, (double)waited / RCOLL_SECOND, rank, rcoll_hostname(rcoll_job.rank));
        noticed = true;
        if (waited >= rcoll_settings.connect_timeout)
            return false;
    }
    return true;
}

static int client_fetch(int rank, const char *key, struct rcoll_blob *blob)
{
    *blob = (struct rcoll_blob){0};
    /* While one request is overdue, later ones fail at once. Otherwise each would wait out the timeout. */
    if (is_pending(&fetch))
        return server_is_silent();
    rcoll_excuse_leaks(true);
    send_request(&fetch, rank, key, AWAIT_KEY);
    fetch.pending = !await_fetch(rank);
    rcoll_excuse_leaks(false);
    if (fetch.pending)
        return server_is_silent();
    *blob = fetch.value;
    fetch.value = (struct rcoll_blob){0};
    return fetch.status == PMIX_SUCCESS ? RCOLL_OK : no_value(rank, fetch.status);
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
    /* Slurm gives its name for the host only to the first connection, and a process may connect again. */
    static char host[sizeof info->hostname];
    if (!*host)
        look_up_hostname(client.self.rank, ASK_SERVER, host, sizeof host);
    if (*host)
        memcpy(info->hostname, host, sizeof host);
    return info->rank < info->size ? RCOLL_OK : pmix_failure("learn the job's size", PMIX_ERR_NOT_FOUND);
}

static int client_watch(void (*on_death)(int rank))
{
    pmix_status_t status = rcoll_pmix_watch(&client.self, on_death);
    return status == PMIX_SUCCESS ? RCOLL_OK : pmix_failure("ask to be told of deaths", status);
}

static void client_close(void)
{
    rcoll_pmix_unwatch();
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

static bool fence_is_over(void)
{
    int posts = 0;
    sem_getvalue(&client.fence_over, &posts);
    return posts > 0;
}

enum { UNKNOWN = -1 };

/* Counts the ranks that have called init, among those below `end` and the one before this rank, until there
 * are `enough`. A rank that has not gives no answer, but neither does a slow server. So a second of silence
 * counts only after the server has answered a later request, which needs nothing of any rank. The count is
 * UNKNOWN if the server does not, or if the fence ends meanwhile. */
static int count_joined(int end, int enough)
{
    enum { STEPS = 20, STEPS_FOR_SERVER = 3 * STEPS };
    int me = (int)client.self.rank;
    int joined = 0;
    bool pinged = false;
    bool server_answers = false;
    for (int quiet = 0; quiet < (server_answers ? STEPS : STEPS_FOR_SERVER); quiet++) {
        if (fence_is_over())
            return UNKNOWN;
        int before = joined;
        joined = me > end && probe_rank(me - 1);
        for (int rank = 0; rank < end; rank++)
            joined += probe_rank(rank);
        if (joined >= enough)
            return joined;
        if (joined > before)
            quiet = 0;
        if (!server_answers && !is_pending(&ping)) {
            /* PMIx would find a key that exists in this process, without asking the server. */
            if (!pinged)
                send_request(&ping, me, "never-put", ASK_SERVER);
            server_answers = pinged;
            pinged = true;
            quiet = 0;
        }
        nanosleep(&(struct timespec){.tv_nsec = RCOLL_SECOND / STEPS}, NULL);
    }
    return server_answers ? joined : UNKNOWN;
}

/* Returns 0 if no lower rank has called init, more if one has, or UNKNOWN. Every waiting rank asks this, and
 * must not make a slow start slower. Nearly all need only one probe. */
static int find_lower_rank(void)
{
    int me = (int)client.self.rank;
    int found = me > 0 ? count_joined(0, 1) : 0;
    for (int64_t end = 8; found == 0 && end < me; end *= 8)
        found = count_joined((int)end, 1);
    return found == 0 && me > 1 ? count_joined(me, 1) : found;
}

/* Returns true at the host's first rank, which gives the notice. */
static bool name_slow_launcher(char *text, size_t capacity)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    snprintf(text, capacity, "the launcher is slow to answer on %s", host);
    pmix_value_t *local_rank = look_up(client.self.rank, PMIX_LOCAL_RANK, HERE_ONLY);
    bool first =
        local_rank && local_rank->type == PMIX_UINT16 ? local_rank->data.uint16 == 0 : client.self.rank == 0;
    release(local_rank);
    return first && !fence_is_over();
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
    int lower = find_lower_rank();
    if (lower == UNKNOWN)
        return name_slow_launcher(text, capacity);
    bool lowest = lower == 0;
    if (!lowest && !wait->timed_out)
        return false;
    if (!lowest && client.size > RCOLL_SMALL_JOB) {
        /* A launcher shows only the first failure, so let the lowest rank, which can say more, fail first. */
        const unsigned head_start = 5;
        sleep(head_start);
        snprintf(text, capacity, "some rank has not called init, or the launcher is slow");
        return false;
    }

    int joined = count_joined(client.size, client.size);
    if (joined == UNKNOWN)
        return name_slow_launcher(text, capacity);
    int first_missing = 0;
    while (first_missing < client.size && probe_rank(first_missing))
        first_missing++;
    if (first_missing == client.size) {
        snprintf(text, capacity, "every rank has called init, so the launcher is slow or a rank is stopped");
        return lowest;
    }
    char host[256] = "an unknown host";
    look_up_hostname((pmix_rank_t)first_missing, HERE_ONLY, host, sizeof host);
    snprintf(text, capacity, "rank %d on %s has not called init (%d of %d ranks have not)%s", first_missing,
             host, client.size - joined, client.size,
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
                          "Slurm gave up waiting for all ranks to %s, raise SLURM_PMIX_TIMEOUT, which is 300 "
                          "seconds by default",
                          client.all_joined ? "connect to each other; if none is stuck or stopped"
                                            : "call init; if they are only slow to start");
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
    .fetch = client_fetch,
    .abort = client_abort,
    .close = client_close,
    .watch = client_watch,
    .kill = rcoll_pmix_kill,
};
