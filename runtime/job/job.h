/* Who is in the job, and the launcher's help in getting ranks to meet. Only standard PMIx is used. */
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
    /* The lowest of those in its NUMA node, and under its last-level cache. Ranks that are not bound within
     * one count as being together. */
    int node, cache;
};

/* Only rank, size and app are known before the first exchange. */
struct rcoll_job {
    int rank, size, app;
    struct rcoll_member *members;
    uint64_t secret[2]; /* random, and known to this job's ranks alone */
    bool one_machine;   /* every rank has the same kernel and network namespace, so loopback serves */
    bool crowded;       /* this machine has more ranks than usable CPUs */
    bool rationed;      /* a CPU quota allows less than the CPUs could do, so spinning uses it up */
    bool traced;        /* every rank keeps a trace */
    /* The least room that any rank of this host has under 'ulimit -f' and 'ulimit -v'. */
    size_t file_room, address_room;
};

extern struct rcoll_job rcoll_job;

/* What a rank tells all others. `data` comes from malloc, and is NULL for an empty card. */
struct rcoll_blob {
    void *data;
    size_t bytes;
};

/* The name of a rank's host. */
static inline const char *rcoll_hostname(int rank)
{
    return rcoll_job.members[rank].hostname;
}

int rcoll_job_join(void);
/* Gives every rank's card to every rank. `serve`, unless NULL, is called again and again meanwhile. */
int rcoll_job_exchange(struct rcoll_blob mine, void (*serve)(void), struct rcoll_blob **all);
void rcoll_job_free_blobs(struct rcoll_blob *all);
void rcoll_job_leave(void);
__attribute__((noreturn)) void rcoll_job_abort(int status, const char *reason);
