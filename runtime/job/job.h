/* Who is in the job, and a way for ranks to exchange addresses before any transport works. */
#pragma once

#include "runtime/base/protocol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rcoll_member {
    char *hostname;
    int pid;
    int record; /* its descriptor for its status record */
    int host;   /* the lowest rank with which it can share memory */
    /* The lowest rank of its host that is in the same NUMA node, and the lowest under the same last-level
     * cache. Ranks that are not bound within one node, or one cache, count as sharing one. */
    int node, cache;
};

/* Only rank, size and app are known before the first exchange. */
struct rcoll_job {
    int rank, size, app;
    struct rcoll_member *members;
    uint64_t secret[2]; /* random, and known to this job's ranks alone */
    bool one_machine;   /* every rank has the same kernel and network namespace, so loopback serves */
    bool crowded;       /* this machine has more ranks than usable CPUs: it is oversubscribed */
    bool quota_limited; /* a cgroup's quota allows less time than the CPUs have, so spinning uses it up */
    bool traced;        /* every rank keeps a trace */
    /* The fewest bytes that any rank of this host has left under 'ulimit -f' and 'ulimit -v'. */
    size_t file_size_limit, address_space_left;
};

extern struct rcoll_job rcoll_job;

/* What a rank tells all others. `data` comes from malloc, and is NULL if there are no bytes. */
struct rcoll_blob {
    void *data;
    size_t bytes;
};

/* The name of a rank's host. */
static inline const char *rcoll_hostname(int rank)
{
    return rcoll_job.members[rank].hostname;
}

/* `more_settings` has a line "NAME=value" for each input, other than a setting, that must be equal on all
 * ranks. It is empty if there is none. */
int rcoll_job_join(const char *more_settings);
/* An allgather through the bootstrap: `all` gets every rank's blob, by rank. While it waits, it calls `serve`
 * again and again, unless that is NULL. */
int rcoll_job_exchange(struct rcoll_blob mine, void (*serve)(void), struct rcoll_blob **all);
void rcoll_job_free_blobs(struct rcoll_blob *all);
/* Undoes a successful join, and clears rcoll_job. */
void rcoll_job_leave(void);
__attribute__((noreturn)) void rcoll_job_abort(int status, const char *reason);
