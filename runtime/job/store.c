/* The store only sets and gets keys, so fences are built from those. Ranks form a tree, and each sets its key
 * for a fence once its children have set theirs. The key of rank 0 therefore says that all have come.
 *
 *     rcoll/SIZE/job          a random name for this job, which rank 0 sets
 *     rcoll/JOB/RANK/KEY      a value that the rank has put, or its key for a fence
 *
 * The store may hold the keys of earlier jobs, as when torchrun restarts a group, and a rank may read the
 * name of such a job before rank 0 has replaced it. If that job's first fence is over although this rank has
 * not come, the rank knows that the name is old. Otherwise the fence never ends, since its rank 0 has gone.
 * So a rank keeps reading the name until it has passed a first fence. */
#include "runtime/job/store.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/job/stall.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum { FAN_IN = 32, KEY_BYTES = 128, LOOKS_PER_NAME = 8 };

static struct meeting {
    rcoll_store store;
    uint64_t job;
    bool job_is_old; /* or no name has been read yet */
    unsigned looks;  /* at the first fence */
    int fences;      /* that this rank has passed */
    int64_t awaited; /* the next child whose key this rank needs for the current fence */
    bool reported;   /* this rank has set its own */
} meeting;

/* ---- Keys and values ---- */

struct key {
    char text[KEY_BYTES];
};

static struct key key_of(int rank, const char *name)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "rcoll/%016" PRIx64 "/%d/%s", meeting.job, rank, name);
    return key;
}

static struct key fence_key(int rank)
{
    char name[32];
    snprintf(name, sizeof name, "fence.%d", meeting.fences);
    return key_of(rank, name);
}

static struct key job_key(void)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "rcoll/%d/job", meeting.store.size);
    return key;
}

static int set_key(struct key key, const void *data, size_t bytes)
{
    const char *failure = meeting.store.set(meeting.store.context, key.text, data, bytes);
    if (failure)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "rank %d cannot write to the job's store: %s", meeting.store.rank,
                          failure);
    return RCOLL_OK;
}

/* Returns 1 if the key is set, 0 if not, or an error. The data stays the store's. */
static int get_key(struct key key, struct rcoll_blob *value)
{
    const void *data = NULL;
    size_t bytes = 0;
    const char *failure = meeting.store.get(meeting.store.context, key.text, &data, &bytes);
    *value = (struct rcoll_blob){(void *)data, bytes};
    if (failure)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "rank %d cannot read from the job's store: %s",
                          meeting.store.rank, failure);
    return bytes > 0;
}

/* Some stores take an empty value for none, so each has one more byte at its end. */
static int store_put(const char *name, struct rcoll_blob value)
{
    struct rcoll_packer packer = {0};
    struct rcoll_blob padded = {0};
    rcoll_pack_raw(&packer, value.data, value.bytes);
    rcoll_pack_raw(&packer, ".", 1);
    int rc = rcoll_pack_end(&packer, &padded);
    if (rc == RCOLL_OK)
        rc = set_key(key_of(meeting.store.rank, name), padded.data, padded.bytes);
    free(padded.data);
    return rc;
}

static int store_get(int rank, const char *name, struct rcoll_blob *value)
{
    struct rcoll_blob padded;
    int found = get_key(key_of(rank, name), &padded);
    *value = (struct rcoll_blob){0};
    if (found == 0)
        return rcoll_fail(RCOLL_ERR_PEER, "the job's store has lost what rank %d published", rank);
    return found < 0 ? found : rcoll_blob_copy((struct rcoll_blob){padded.data, padded.bytes - 1}, value);
}

/* ---- Fences. The functions that look return 1 for yes, 0 for no, or an error. ---- */

static int64_t first_child(int rank)
{
    return (int64_t)rank * FAN_IN + 1;
}

static int has_reported(int rank)
{
    return get_key(fence_key(rank), &(struct rcoll_blob){0});
}

/* Moves *child on to the first of a rank's children that has not reported. */
static int children_have_reported(int rank, int64_t *child)
{
    for (; *child < first_child(rank) + FAN_IN && *child < meeting.store.size; ++*child) {
        int reported = has_reported((int)*child);
        if (reported <= 0)
            return reported;
    }
    return 1;
}

static void begin_fence(void)
{
    meeting.awaited = first_child(meeting.store.rank);
    meeting.reported = false;
}

static int fence_is_over(void)
{
    int rank = meeting.store.rank;
    if (!meeting.reported) {
        int rc = children_have_reported(rank, &meeting.awaited);
        if (rc <= 0)
            return rc;
        rc = set_key(fence_key(rank), ".", 1);
        if (rc < 0)
            return rc;
        meeting.reported = true;
    }
    return rank == 0 ? 1 : has_reported(0);
}

static int first_fence_is_over(void)
{
    /* A name that is not known to be old is nearly always right, so it is seldom read again. */
    if (!meeting.job_is_old && ++meeting.looks % LOOKS_PER_NAME != 0)
        return fence_is_over();
    struct rcoll_blob name;
    int rc = get_key(job_key(), &name);
    if (rc <= 0)
        return rc;
    if (name.bytes == sizeof meeting.job && memcmp(name.data, &meeting.job, name.bytes) != 0) {
        memcpy(&meeting.job, name.data, name.bytes);
        rc = has_reported(0);
        if (rc < 0)
            return rc;
        meeting.job_is_old = rc;
        begin_fence();
    }
    return meeting.job_is_old ? 0 : fence_is_over();
}

/* Goes down the tree through ranks that have not reported. The last has no child to wait for, so it is absent
 * itself. Rank 0 or 1 gives the stall notice. To spare the store, the others search only at their timeout. */
static bool name_absent(void *subject, char *text, size_t capacity)
{
    const struct rcoll_init_wait *wait = subject;
    if (meeting.store.rank > 1 && !wait->timed_out)
        return false;
    int absent = 0;
    for (int64_t child = 1; !meeting.job_is_old && children_have_reported(absent, &child) == 0;) {
        absent = (int)child;
        child = first_child(absent);
    }
    if (meeting.fences == 0)
        snprintf(text, capacity, "rank %d of %d has not called init with this store", absent,
                 meeting.store.size);
    else
        snprintf(text, capacity, "rank %d has ended, or is stuck or stopped while connecting", absent);
    return meeting.store.rank == (absent == 0 ? 1 : 0);
}

/* All ranks poll one store, so the pauses grow with the job's size as well as with the wait. However large
 * the job, the store gets 20,000 looks a second at most, and 5,000 in a long wait. */
static int64_t pause_after(int64_t waited)
{
    int64_t shortest = 50 * RCOLL_MICROSECOND * meeting.store.size;
    return shortest + (int64_t)rcoll_min((size_t)waited / 8, (size_t)(RCOLL_SECOND / 8 + 3 * shortest));
}

/* Pauses in slices, because rcoll_init_wait_check must be called within RCOLL_LONGEST_SLEEP. */
static int pause_for(int64_t pause, struct rcoll_init_wait *wait, void (*serve)(void))
{
    int rc = RCOLL_OK;
    for (int64_t left = pause; left > 0 && (rc = rcoll_init_wait_check(wait)) == RCOLL_OK;) {
        int64_t slice = (int64_t)rcoll_min((size_t)left, RCOLL_LONGEST_SLEEP / 2);
        if (!serve)
            nanosleep(&(struct timespec){.tv_nsec = (long)slice}, NULL);
        for (int64_t until = rcoll_now() + slice; serve && rcoll_now() < until;)
            serve();
        left -= slice;
    }
    return rc;
}

static int pass_fence(int (*is_over)(void), void (*serve)(void))
{
    struct rcoll_init_wait wait = {.name_absent = name_absent, .subject = &wait};
    int64_t since = rcoll_now();
    int rc = 0;
    begin_fence();
    while (rc == 0 && (rc = is_over()) == 0)
        rc = pause_for(pause_after(rcoll_now() - since), &wait, serve);
    meeting.fences++;
    return rc < 0 ? rc : RCOLL_OK;
}

static int store_fence(void (*serve)(void))
{
    return pass_fence(fence_is_over, serve);
}

/* ---- Opening and closing ---- */

static int store_open(struct rcoll_bootstrap_info *info)
{
    info->rank = meeting.store.rank;
    info->size = meeting.store.size;
    if (info->rank > 0)
        return pass_fence(first_fence_is_over, NULL);
    if (getrandom(&meeting.job, sizeof meeting.job, 0) < 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot get random bytes for the job's name: %m");
    meeting.job_is_old = false;
    int rc = set_key(job_key(), &meeting.job, sizeof meeting.job);
    return rc < 0 ? rc : store_fence(NULL);
}

static void store_close(void)
{
    meeting = (struct meeting){0};
}

const struct rcoll_bootstrap *rcoll_bootstrap_of_store(const rcoll_store *store)
{
    static const struct rcoll_bootstrap bootstrap = {
        .open = store_open,
        .put = store_put,
        .fence = store_fence,
        .get = store_get,
        .fetch = store_get,
        .close = store_close,
    };
    meeting = (struct meeting){.store = *store, .job_is_old = true};
    return &bootstrap;
}
