#include "runtime/job/job.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/job/identity.h"
#include "runtime/job/leaks.h"
#include "runtime/job/limits.h"
#include "runtime/job/origin.h"
#include "runtime/job/stall.h"
#include "runtime/status/record.h"

#include <pmix.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

struct rcoll_job rcoll_job;

static bool launched;
static pmix_proc_t self;
static int local_size; /* the ranks that the launcher started on this host */
static int exchanges;
/* PMIx still holds what a script's earlier programs published, so keys name the program's turn. */
static unsigned turn;
static pmix_key_t identity_key; /* its form must never change, or two versions could not refuse each other */

static int pmix_failure(const char *what, pmix_status_t status)
{
    return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot %s through PMIx: %s", what, PMIx_Error_string(status));
}

/* Where to look for a key. The server takes seconds to give up on one that never comes. */
enum lookup { HERE_ONLY, ASK_SERVER, AWAIT_KEY };

static pmix_value_t *get(pmix_rank_t rank, const char *key, enum lookup lookup)
{
    pmix_proc_t proc = self;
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

/* Launchers differ on whether such numbers are signed. */
static int get_number(pmix_rank_t rank, const char *key, enum lookup lookup)
{
    pmix_value_t *value = get(rank, key, lookup);
    int number = value && (value->type == PMIX_UINT32 || value->type == PMIX_INT) ? value->data.integer : 0;
    release(value);
    return number;
}

static int put(const char *key, struct rcoll_blob card)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {card.data, card.bytes}};
    if (card.bytes == 0)
        value = (pmix_value_t){.type = PMIX_BOOL}; /* so that nobody waits for the key */
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, key, &value);
    return status == PMIX_SUCCESS ? RCOLL_OK : pmix_failure("publish this rank's address", status);
}

static struct rcoll_blob *collect(const char *key)
{
    struct rcoll_blob *cards = calloc((size_t)rcoll_job.size, sizeof *cards);
    for (int rank = 0; launched && cards && rank < rcoll_job.size; rank++) {
        pmix_value_t *value = get((pmix_rank_t)rank, key, AWAIT_KEY);
        if (value && value->type == PMIX_BYTE_OBJECT) {
            cards[rank] = (struct rcoll_blob){value->data.bo.bytes, value->data.bo.size};
            value->data.bo = (pmix_byte_object_t){0};
        }
        release(value);
    }
    return cards;
}

void rcoll_job_free_blobs(struct rcoll_blob *all)
{
    for (int rank = 0; all && rank < rcoll_job.size; rank++)
        free(all[rank].data);
    free(all);
}

/* rdmarun counts a rank's programs. Under another launcher, they show in the identities that they left. */
static void find_turn(void)
{
    for (turn = rcoll_record->program.number;; turn++) {
        snprintf(identity_key, sizeof identity_key, "rcoll.%u.identity", turn);
        pmix_value_t *earlier = rcoll_launcher_watches ? NULL : get(self.rank, identity_key, ASK_SERVER);
        if (!earlier)
            return;
        release(earlier);
    }
}

static int connect_to_server(char *hostname, size_t capacity)
{
    int rc = rcoll_check_room_for_pmix();
    if (rc < 0)
        return rc;
    /* PMIx's thread inherits this mask, so the program's signals never land on it. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct rcoll_watchdog watchdog;
    rcoll_watchdog_start(&watchdog);
    rcoll_excuse_leaks(true);
    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    rcoll_excuse_leaks(false);
    /* While the watchdog still counts against the limit on threads. */
    if (status != PMIX_SUCCESS)
        rc = rcoll_check_room_for_thread();
    rcoll_watchdog_stop(&watchdog);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status != PMIX_SUCCESS)
        return rc < 0 ? rc : pmix_failure("reach the launcher", status);

    launched = true;
    rcoll_job.rank = (int)self.rank;
    /* Slurm gives a script's second program the job's facts only if it asks the server for them. */
    rcoll_job.size = get_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, AWAIT_KEY);
    local_size = get_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, HERE_ONLY);
    rcoll_job.app = get_number(self.rank, PMIX_APPNUM, HERE_ONLY);
    find_turn();
    pmix_value_t *name = get(self.rank, PMIX_HOSTNAME, HERE_ONLY);
    if (name && name->type == PMIX_STRING && name->data.string)
        snprintf(hostname, capacity, "%s", name->data.string);
    release(name);
    return rcoll_job.rank < rcoll_job.size ? RCOLL_OK
                                           : pmix_failure("learn the job's size", PMIX_ERR_NOT_FOUND);
}

int rcoll_job_join(void)
{
    char hostname[256] = "";
    gethostname(hostname, sizeof hostname - 1);
    rcoll_job.size = 1;
    int rc = rcoll_origin_find();
    if (rc < 0)
        return rc;
    /* Before PMIx, since one stopped client can hold its server up, and every other client with it. */
    const char *rank = rcoll_origin.is_rank ? getenv("PMIX_RANK") : NULL;
    rcoll_job.rank = rank ? (int)strtol(rank, NULL, 10) : 0;
    int record = rcoll_record_open(rcoll_origin.is_rank ? rcoll_job.rank : RCOLL_NOBODY);
    if (rcoll_origin.is_rank)
        rc = connect_to_server(hostname, sizeof hostname);
    struct rcoll_blob identity = {0};
    if (rc == RCOLL_OK)
        rc = rcoll_identity_write(hostname, record, &identity);
    if (rc == RCOLL_OK)
        rc = rcoll_job.size == 1 ? rcoll_identities_read(&identity) : put(identity_key, identity);
    free(identity.data);
    return rc;
}

/* ---- Fences. What their callbacks touch is never freed, as one may come after a timeout. ---- */

static sem_t fence_over;
static pmix_status_t fence_status;

static void fence_ended(pmix_status_t status, void *unused)
{
    (void)unused;
    fence_status = status;
    sem_post(&fence_over);
}

static void answered(pmix_status_t status, pmix_value_t *value, void *present)
{
    (void)value;
    /* Relaxed: the flag is all that is read. */
    atomic_store_explicit((atomic_bool *)present, status == PMIX_SUCCESS, memory_order_relaxed);
}

/* A fence does not say who is missing, but only a rank that has come has published its identity.
 * Returns whether this is the lowest rank that has come. */
static bool call_the_roll(void *unused, char *text, size_t capacity)
{
    (void)unused;
    static atomic_bool *present;
    static pmix_proc_t *asked;
    snprintf(text, capacity, "some rank is stuck or stopped while connecting");
    if (rcoll_job.members)
        return rcoll_job.rank == 0;
    if (!present) {
        present = calloc((size_t)rcoll_job.size, sizeof *present);
        asked = calloc((size_t)rcoll_job.size, sizeof *asked);
        for (int rank = 0; present && asked && rank < rcoll_job.size; rank++) {
            PMIX_LOAD_PROCID(&asked[rank], self.nspace, (pmix_rank_t)rank);
            PMIx_Get_nb(&asked[rank], identity_key, NULL, 0, answered, (void *)&present[rank]);
        }
        sleep(1);
    }
    int absent = 0;
    int first_absent = 0;
    bool lowest = true;
    for (int rank = rcoll_job.size - 1; present && rank >= 0; rank--) {
        /* Relaxed: as in `answered`. */
        bool here = rank == rcoll_job.rank || atomic_load_explicit(&present[rank], memory_order_relaxed);
        lowest &= !here || rank >= rcoll_job.rank;
        absent += !here;
        first_absent = here ? first_absent : rank;
    }
    pmix_value_t *host = absent ? get((pmix_rank_t)first_absent, PMIX_HOSTNAME, HERE_ONLY) : NULL;
    if (absent)
        snprintf(text, capacity, "rank %d on %s has not called init (%d of %d ranks have not)%s",
                 first_absent, host && host->type == PMIX_STRING ? host->data.string : "an unknown host",
                 absent, rcoll_job.size,
                 getenv("SLURM_STEP_ID") ? "; if it has failed, only 'srun -K' ends the job" : "");
    release(host);
    return lowest;
}

/* A script may run several programs in turn as one rank. When an earlier program disconnects, OpenPMIx
 * strikes its rank from any fence that is open on the host, so none may be opened before all have gone. */
static bool blame_earlier_program(void *unused, char *text, size_t capacity)
{
    (void)unused;
    snprintf(text, capacity, "another rank of its host has not reached this program of their script");
    return true;
}

static int await_turn(void)
{
    struct rcoll_init_wait wait = {.name_absent = blame_earlier_program};
    int rc = RCOLL_OK;
    /* Relaxed: the launcher writes it through the file, and the flag is all that is read. */
    while (rc == RCOLL_OK && __atomic_load_n(&rcoll_record->program.early, __ATOMIC_RELAXED)) {
        nanosleep(&(struct timespec){.tv_nsec = 5 * RCOLL_MILLISECOND}, NULL);
        rc = rcoll_init_wait_check(&wait);
    }
    return rc;
}

/* Without -K, srun lets a step go on when a task ends before it has called PMIx_Init. Returning an error
 * would leave the other hosts waiting, so this ends the job. */
static void abort_if_slurm_lost_a_task(void)
{
    int left = rcoll_slurm_tasks_left();
    if (left == 0 || left >= local_size)
        return;
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    rcoll_fail(RCOLL_ERR_PEER, "%d of the %d tasks that srun started on %s ended before joining the job",
               local_size - left, local_size, host);
    rcoll_job_abort(1, rcoll_error_message());
}

static int await_fence(void (*serve)(void))
{
    struct rcoll_init_wait wait = {.name_absent = call_the_roll};
    for (;;) {
        if (serve)
            serve();
        if (serve ? sem_trywait(&fence_over) == 0 : rcoll_await_briefly(&fence_over))
            return RCOLL_OK;
        if (!rcoll_job.members)
            abort_if_slurm_lost_a_task();
        int rc = rcoll_init_wait_check(&wait);
        if (rc < 0)
            return rc;
    }
}

static int fence(void (*serve)(void))
{
    int rc = await_turn();
    if (rc < 0)
        return rc;

    static pmix_info_t with_data;
    PMIX_INFO_CONSTRUCT(&with_data);
    PMIx_Info_load(&with_data, PMIX_COLLECT_DATA, &(bool){true}, PMIX_BOOL);
    sem_init(&fence_over, 0, 0);
    struct rcoll_watchdog watchdog;
    rcoll_watchdog_start(&watchdog);
    pmix_status_t status = PMIx_Commit();
    rcoll_watchdog_stop(&watchdog);
    if (status == PMIX_SUCCESS)
        status = PMIx_Fence_nb(NULL, 0, &with_data, 1, fence_ended, NULL);
    if (status == PMIX_SUCCESS) {
        if ((rc = await_fence(serve)) < 0)
            return rc;
        status = fence_status;
    }
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED)
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_PEER, "a rank or the launcher ended during start-up (PMIx says %s)",
                      PMIx_Error_string(status));
}

static int meet_members(void)
{
    struct rcoll_blob *identities = collect(identity_key);
    int rc = identities ? RCOLL_OK : rcoll_out_of_memory();
    for (int rank = 0; rc == RCOLL_OK && rank < rcoll_job.size; rank++)
        if (!identities[rank].data)
            rc = rcoll_fail(RCOLL_ERR_PEER, "rank %d ended before it joined the job", rank);
    if (rc == RCOLL_OK)
        rc = rcoll_identities_read(identities);
    rcoll_job_free_blobs(identities);
    return rc;
}

int rcoll_job_exchange(struct rcoll_blob mine, void (*serve)(void), struct rcoll_blob **all)
{
    pmix_key_t key;
    snprintf(key, sizeof key, "rcoll.%u.card.%d", turn, exchanges++);
    int rc = put(key, mine);
    if (rc < 0)
        return rc;
    if ((rc = fence(serve)) < 0)
        return rc;
    if (!rcoll_job.members && (rc = meet_members()) < 0)
        return rc;
    *all = collect(key);
    return *all ? RCOLL_OK : rcoll_out_of_memory();
}

/* Only rdmarun holds a script's next program back (see await_turn). Under another launcher, this program
 * stays until the host's other ranks have left PMIx too, which they show by closing their records. */
static void outstay_neighbours(void)
{
    int64_t deadline = rcoll_running_time() + rcoll_settings.connect_timeout;
    int host = rcoll_job.members[rcoll_job.rank].host;
    for (int rank = host; rank < rcoll_job.size; rank++) {
        const struct rcoll_member *other = &rcoll_job.members[rank];
        struct rcoll_record record;
        while (other->host == host && rcoll_record_read_from(other->pid, other->record, rank, &record) &&
               rcoll_running_time() < deadline)
            nanosleep(&(struct timespec){.tv_nsec = RCOLL_MILLISECOND}, NULL);
    }
}

void rcoll_job_leave(void)
{
    if (launched)
        PMIx_Finalize(NULL, 0);
    launched = false;
    rcoll_record_close();
    if (rcoll_origin.wrapped && !rcoll_launcher_watches && rcoll_job.members)
        outstay_neighbours();
    rcoll_identities_forget();
}

void rcoll_job_abort(int status, const char *reason)
{
    if ((status & 0xff) == 0)
        status = 1;
    fflush(NULL);
    /* rdmarun shows the reason. Another launcher may not, and may end this rank at once. */
    bool shown = launched && rcoll_launcher_watches && PMIx_Abort(status, reason, NULL, 0) == PMIX_SUCCESS;
    if (!shown && *reason)
        fprintf(stderr, "rcoll: %s\n", reason);
    if (launched && !rcoll_launcher_watches)
        PMIx_Abort(status, reason, NULL, 0);
    _exit(status);
}
