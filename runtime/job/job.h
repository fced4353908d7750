/* Who is in the job, and a way for ranks to exchange addresses before any transport works. */
#pragma once

#include "rcoll_ext.h"
#include "runtime/base/protocol.h"
#include "runtime/job/blob.h"

/* Every rank keeps one for every other, so it must stay small. */
struct rcoll_member {
    int pid;
    int host; /* the lowest rank with which it can share memory */
    /* The lowest rank of its host that is in the same NUMA node, and the lowest under the same last-level
     * cache. Ranks that are not bound within one node, or one cache, count as sharing one. */
    int node, cache;
};

struct rcoll_local_rank {
    int rank;
    int record; /* its descriptor for its status record */
};

/* Only rank, size and app are known before the first exchange. */
struct rcoll_job {
    int rank, size, app;
    struct rcoll_member *members;   /* by rank */
    struct rcoll_local_rank *local; /* the ranks of this host, in order */
    int local_size;
    uint64_t secret[2]; /* random, and known to this job's ranks alone */
    bool one_machine;   /* every rank has the same kernel and network namespace, so loopback serves */
    bool crowded;       /* this machine has more ranks than usable CPUs: it is oversubscribed */
    bool quota_limited; /* a cgroup's quota allows less time than the CPUs have, so spinning uses it up */
    bool survives;      /* the job goes on when a rank dies; see deaths.h */
    bool traced;        /* every rank keeps a trace */
    /* The fewest bytes that any rank of this host has left under 'ulimit -f' and 'ulimit -v'. */
    size_t file_size_limit, address_space_left;
};

extern struct rcoll_job rcoll_job;

/* The name of a rank's host. */
const char *rcoll_hostname(int rank);

/* `more_settings` has a line "NAME=value" for each input, other than a setting, that must be equal on all
 * ranks. It is empty if there is none. `store` is NULL unless the ranks meet in one. */
int rcoll_job_join(const char *more_settings, const rcoll_store *store);

/* ---- Exchanges. They are collective, and their requests to the launcher do not grow with the job. While one
 * waits, it calls `serve` again and again, unless that is NULL. ---- */

/* Lets any rank fetch `mine`. Returns the number of this exchange, or an error. */
int rcoll_job_publish(struct rcoll_blob mine, void (*serve)(void));
/* Gets what one rank has published, which the caller frees. It works on any thread that holds the library's
 * lock until the job is left, and needs nothing of that rank. It costs one request to the launcher's server
 * on this host, and fails if that gives no value, or no answer within RCOLL_CONNECT_TIMEOUT. */
int rcoll_job_fetch(int exchange, int rank, struct rcoll_blob *theirs);

/* Takes every rank's blob, by rank. It may run on any ranks, so it must not depend on which. */
typedef int rcoll_summarizer(const struct rcoll_blob *all, struct rcoll_blob *summary);
/* Gives every rank the summary of all ranks' blobs, which the caller frees, or the summarizer's failure. */
int rcoll_job_summarize(struct rcoll_blob mine, rcoll_summarizer *summarize, void (*serve)(void),
                        struct rcoll_blob *summary);
/* An allgather: `all` gets every rank's blob, by rank. In a large job, nearly all should be empty. */
int rcoll_job_exchange(struct rcoll_blob mine, void (*serve)(void), struct rcoll_blob **all);
void rcoll_job_free_blobs(struct rcoll_blob *all);

/* Undoes a join that succeeded or was through a store, and clears rcoll_job. */
void rcoll_job_leave(void);
__attribute__((noreturn)) void rcoll_job_abort(int status, const char *reason);
