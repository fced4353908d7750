/* What each host has. The ranks exchange this through the launcher, which works even if no transport does. */
#include "launcher/check/check.h"

#include "runtime/transport/transport.h"

#include <glob.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static uint64_t limit_in_numbers(rlim_t limit)
{
    return limit == RLIM_INFINITY ? UNLIMITED : limit;
}

static int count_kernel_devices(void)
{
    glob_t found = {0};
    int count = glob("/sys/class/infiniband/*", 0, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void try_rdma(struct host *host)
{
    static const struct rcoll_upcalls none;
    struct rcoll_blob address = {0};
    if (rcoll_transport_rdma.open(&none, &address) == RCOLL_OK)
        rcoll_transport_rdma.close();
    else
        snprintf(host->rdma_error, sizeof host->rdma_error, "%s", rcoll_error_message());
    free(address.data);
}

static void describe(struct host *host)
{
    cpu_set_t cpus;
    struct rlimit memlock = {0};
    struct rlimit files = {0};
    getrlimit(RLIMIT_MEMLOCK, &memlock);
    getrlimit(RLIMIT_NOFILE, &files);
    host->cpus =
        sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : (int)sysconf(_SC_NPROCESSORS_ONLN);
    host->memlock_bytes = limit_in_numbers(memlock.rlim_cur);
    host->open_files = limit_in_numbers(files.rlim_max); /* the library raises the soft limit itself */
    host->kernel_devices = count_kernel_devices();
    host->port_count = rcoll_rdma_inventory(host->ports, MOST_PORTS);
    try_rdma(host);
}

int gather_hosts(struct check *check)
{
    static struct host mine;
    struct rcoll_blob *blobs;
    /* The RDMA transport opens only after the first exchange, which fills in rcoll_job. */
    int rc = rcoll_job_exchange((struct rcoll_blob){0}, NULL, &blobs);
    if (rc < 0)
        return rc;
    rcoll_job_free_blobs(blobs);
    describe(&mine);
    rc = rcoll_job_exchange((struct rcoll_blob){&mine, sizeof mine}, NULL, &blobs);
    if (rc < 0)
        return rc;
    check->ranks = rcoll_job.size;
    check->hosts = need(calloc((size_t)check->ranks, sizeof *check->hosts));
    for (int rank = 0; rank < check->ranks && rc == RCOLL_OK; rank++) {
        struct host *host = &check->hosts[rank];
        if (blobs[rank].bytes == sizeof *host)
            memcpy(host, blobs[rank].data, sizeof *host);
        else
            rc = rcoll_fail(RCOLL_ERR_SYSTEM, "%s has another version of rcoll", rcoll_hostname(rank));
        snprintf(host->name, sizeof host->name, "%s", rcoll_hostname(rank));
    }
    rcoll_job_free_blobs(blobs);
    bool lone = strcmp(check->hosts[0].name, check->hosts[check->ranks - 1].name) == 0;
    check->host_count = rc < 0 ? 0 : lone ? 1 : check->ranks;
    return rc;
}
