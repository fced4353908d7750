/* What each host has. The ranks exchange this through the launcher, which works even if no transport does. */
#include "launcher/check/check.h"

#include "runtime/base/proc.h"
#include "runtime/transport/transport.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/utsname.h>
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

/* The last part of the name that a link leads to, or "". It lies in `resolved`. */
static const char *target_of(const char *path, char resolved[PATH_MAX])
{
    return realpath(path, resolved) ? strrchr(resolved, '/') + 1 : "";
}

static void read_attribute(const char *device, const char *name, char *line, size_t capacity)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/sys/class/infiniband/%s/%s", device, name);
    if (!rcoll_read_line(path, line, capacity))
        *line = '\0';
}

static void describe_card(const char *device, struct card *card)
{
    char path[PATH_MAX], resolved[PATH_MAX], vendor[16], model[16];
    snprintf(path, sizeof path, "/sys/class/infiniband/%s/device/driver", device);
    snprintf(card->driver, sizeof card->driver, "%s", target_of(path, resolved));
    read_attribute(device, "fw_ver", card->firmware, sizeof card->firmware);
    read_attribute(device, "device/vendor", vendor, sizeof vendor); /* such as 0x15b3 */
    read_attribute(device, "device/device", model, sizeof model);
    if (strlen(vendor) > 2 && strlen(model) > 2)
        snprintf(card->pci_id, sizeof card->pci_id, "%.4s:%.4s", vendor + 2, model + 2);
}

static void note_versions(struct host *host)
{
    struct utsname system = {0};
    uname(&system);
    snprintf(host->kernel, sizeof host->kernel, "%s", system.release);
    snprintf(host->machine, sizeof host->machine, "%.15s", system.machine);

    /* No call gives rdma-core's version, but the library's name ends with it: libibverbs.so.1.14.44.0. */
    Dl_info library;
    char resolved[PATH_MAX];
    if (dladdr(dlsym(RTLD_DEFAULT, "ibv_open_device"), &library)) {
        const char *suffix = strstr(target_of(library.dli_fname, resolved), ".so.");
        snprintf(host->libibverbs, sizeof host->libibverbs, "%s", suffix ? suffix + strlen(".so.") : "");
    }
    for (int i = 0; i < host->port_count; i++)
        describe_card(host->ports[i].device, &host->cards[i]);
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
    note_versions(host);
    try_rdma(host);
}

int gather_hosts(struct check *check)
{
    static struct host mine;
    struct rcoll_blob *blobs;
    /* The RDMA transport opens only after the first exchange, which fills in rcoll_job. */
    int rc = rcoll_job_publish((struct rcoll_blob){0}, NULL);
    if (rc < 0)
        return rc;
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
