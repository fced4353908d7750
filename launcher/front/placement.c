#include "launcher/front/placement.h"

#include "launcher/binding.h"
#include "runtime/base/error.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/utsname.h>

static const char *own_name(void)
{
    static struct utsname system;
    uname(&system);
    return system.nodename;
}

static bool is_own_address(const char *name)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return false;
    bool found = false;
    char address[NI_MAXHOST];
    for (const struct ifaddrs *at = interfaces; at && !found; at = at->ifa_next)
        found = at->ifa_addr &&
                getnameinfo(at->ifa_addr, sizeof(struct sockaddr_in6), address, sizeof address, NULL, 0,
                            NI_NUMERICHOST) == 0 &&
                strcasecmp(address, name) == 0;
    freeifaddrs(interfaces);
    return found;
}

bool rcoll_is_this_host(const char *name)
{
    bool numeric = strchr(name, ':') || name[strspn(name, "0123456789.")] == '\0';
    return !strcasecmp(name, "localhost") || !strcasecmp(name, own_name()) ||
           (numeric && is_own_address(name));
}

/* Two agents on this machine would each take all its CPUs. */
static void merge_own_names(struct hosts *hosts)
{
    struct hosts merged = {.counted = hosts->counted};
    char *first = NULL;
    for (int i = 0; i < hosts->count; i++) {
        struct host host = hosts->items[i];
        if (!host.user && rcoll_is_this_host(host.name))
            host.name = first = first ? first : host.name;
        if (rcoll_hosts_add(&merged, &host) < 0)
            rcoll_die(STATUS_USAGE, "%s", rcoll_error_message());
    }
    rcoll_hosts_free(hosts);
    *hosts = merged;
}

static int count_cores(void)
{
    hwloc_topology_t topology = rcoll_topology_load();
    if (!topology)
        return 1;
    int cores = rcoll_topology_cores(topology);
    hwloc_topology_destroy(topology);
    return cores;
}

static void find_hosts(struct options *options)
{
    struct hosts *hosts = &options->hosts;
    const char *nodes = getenv("SLURM_JOB_NODELIST");
    bool in_slurm = nodes && getenv("SLURM_JOB_ID");
    options->use_srun = in_slurm && !options->rsh;

    if (hosts->count > 0) {
        merge_own_names(hosts);
    } else if (in_slurm) {
        if (rcoll_hosts_parse_slurm(hosts, nodes, getenv("SLURM_TASKS_PER_NODE")) < 0)
            rcoll_die(STATUS_USAGE, "%s", rcoll_error_message());
    } else {
        struct host here = {.name = (char *)own_name(),
                            .slots = options->job.programs[0].ranks ? 1 : count_cores()};
        if (rcoll_hosts_add(hosts, &here) < 0) { /* a machine may call itself anything */
            here.name = "localhost";
            rcoll_hosts_add(hosts, &here);
        }
    }
    for (int i = 0; options->ranks_per_host && i < hosts->count; i++) {
        hosts->items[i].slots = options->ranks_per_host;
        hosts->counted = true;
    }
}

/* One rank a host; but a lone host gets two, so that there is something to measure. */
static void give_slots_to_check(struct hosts *hosts)
{
    for (int i = 0; i < hosts->count; i++)
        hosts->items[i].slots = hosts->items[i].most_slots = hosts->count == 1 ? 2 : 1;
}

static void count_ranks(struct job *job, const struct hosts *hosts)
{
    int slots = 0;
    for (int i = 0; i < hosts->count; i++)
        slots += hosts->items[i].slots;
    for (struct program *program = job->programs; program < job->programs + job->program_count; program++) {
        if (program->ranks == 0)
            program->ranks = job->program_count == 1 ? slots : 1;
        job->size += program->ranks;
        if (job->size > JOB_MOST_RANKS)
            rcoll_die(STATUS_USAGE, "the job would have %d ranks, but the most is %d", job->size,
                      JOB_MOST_RANKS);
    }
}

static bool has_room(const struct host *host, int taken, bool beyond_slots)
{
    return (beyond_slots || taken < host->slots) && (!host->most_slots || taken < host->most_slots);
}

/* Deals ranks from `next` on, like cards, until they or the room run out. Returns the next one. */
static int deal(struct options *options, int *taken, int next, bool beyond_slots)
{
    const struct hosts *hosts = &options->hosts;
    bool fill = options->mapping == MAP_BLOCK && hosts->counted && !beyond_slots;
    for (int host = 0, passed = 0; next < options->job.size && passed < hosts->count;) {
        bool room = has_room(&hosts->items[host], taken[host], beyond_slots);
        if (room) {
            options->job.host_of[next++] = host;
            taken[host]++;
        }
        passed = room ? 0 : passed + 1;
        if (!room || !fill)
            host = (host + 1) % hosts->count;
    }
    return next;
}

static int by_value(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

void rcoll_place_ranks(struct options *options)
{
    struct job *job = &options->job;
    struct hosts *hosts = &options->hosts;
    find_hosts(options);
    if (options->check)
        give_slots_to_check(hosts);
    count_ranks(job, hosts);

    int *taken = rcoll_zeroed((size_t)hosts->count, sizeof *taken);
    job->host_of = rcoll_zeroed((size_t)job->size, sizeof *job->host_of);
    int placed = deal(options, taken, deal(options, taken, 0, false), true);
    if (placed < job->size)
        rcoll_die(STATUS_USAGE, "the job has %d ranks, but the hosts' max_slots allow only %d", job->size,
                  placed);
    if (options->mapping == MAP_BLOCK)
        qsort(job->host_of, (size_t)job->size, sizeof *job->host_of, by_value);

    /* Every host has a slot, so those that got no rank are the last. */
    for (int i = 0; i < hosts->count && taken[i] > 0; i++)
        rcoll_strings_add(&job->hosts, hosts->items[i].name);
    free(taken);

    unsigned long long unique;
    if (getrandom(&unique, sizeof unique, 0) != sizeof unique)
        rcoll_die(STATUS_FAILED, "cannot get random bytes: %m");
    job->name = rcoll_format("rdmarun-%016llx@1", unique);
}

void rcoll_print_placement(const struct options *options)
{
    const struct job *job = &options->job;
    int here = -1;
    int width = (int)strlen("host");
    for (int i = 0; i < job->hosts.count; i++) {
        if (!options->use_srun && rcoll_is_this_host(job->hosts.items[i]))
            here = i;
        if ((int)strlen(job->hosts.items[i]) > width)
            width = (int)strlen(job->hosts.items[i]);
    }
    hwloc_cpuset_t *sets = here < 0 ? NULL : rcoll_binding_divide(rcoll_topology_load(), job, here);

    printf("rank  %-*s  %-12s  program\n", width, "host", "CPUs");
    for (int rank = 0, local = 0; rank < job->size; rank++) {
        int host = job->host_of[rank];
        char cpus[1024];
        if (host == here && sets)
            hwloc_bitmap_list_snprintf(cpus, sizeof cpus, sets[local++]);
        else
            snprintf(cpus, sizeof cpus, "%s", host == here || job->binding == BIND_NONE ? "any" : "?");
        printf("%-4d  %-*s  %-12s  %s\n", rank, width, job->hosts.items[host], cpus,
               job->programs[rcoll_job_program_of(job, rank)].arguments.items[0]);
    }
    rcoll_exit_after_printing();
}
