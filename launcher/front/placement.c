/* Placement first finds the hosts and their slots, then decides how many ranks each host gets, and last
 * numbers those ranks. The programs that name no hosts of their own are placed together, as one. */
#include "launcher/front/placement.h"

#include "launcher/common/binding.h"
#include "runtime/base/error.h"
#include "runtime/job/limits.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/utsname.h>

/* The batch system's name for this machine, if that has a domain which ours lacks, or the reverse. */
static char *own_batch_name;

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

/* Whether a name or address stands for this machine, as far as can be told without a name service. */
static bool is_this_host(const char *name)
{
    bool numeric = strchr(name, ':') || name[strspn(name, "0123456789.")] == '\0';
    return !strcasecmp(name, "localhost") || !strcasecmp(name, own_name()) ||
           (own_batch_name && !strcasecmp(name, own_batch_name)) || (numeric && is_own_address(name));
}

bool rcoll_host_is_local(const struct options *options, int index)
{
    const struct host *host = &options->hosts.items[index];
    if (host->user || !is_this_host(host->name))
        return false;
    /* Slurm starts the agents on its own nodes, but srun refuses any other name, such as "localhost". */
    struct hosts nodes = {0};
    if (options->use_srun)
        rcoll_hosts_from_batch_system(&nodes);
    bool is_slurm_node = rcoll_hosts_find(&nodes, host->name) != NULL;
    rcoll_hosts_free(&nodes);
    return !is_slurm_node;
}

static bool is_short_form(const char *name, const char *full)
{
    return strlen(name) == strcspn(full, ".") && strncasecmp(name, full, strlen(name)) == 0;
}

/* A batch script runs on one of the job's hosts, so a name that differs only by a domain is ours. */
static void find_own_batch_name(const struct hosts *hosts)
{
    const char *own = own_name();
    if (rcoll_hosts_find(hosts, own))
        return;
    for (int i = 0; i < hosts->count && !own_batch_name; i++)
        if (is_short_form(own, hosts->items[i].name) || is_short_form(hosts->items[i].name, own))
            own_batch_name = rcoll_format("%s", hosts->items[i].name);
}

/* Gives this machine the first name that the job used for it. Two agents here would each take all CPUs. */
static char *merged_name(const struct host *host)
{
    static char *first;
    if (host->user || !is_this_host(host->name))
        return host->name;
    if (!first)
        first = rcoll_format("%s", host->name);
    return first;
}

/* Counts objects in what the job may use of this machine. */
static int count_here(const struct binding *binding, enum level level)
{
    hwloc_topology_t topology = rcoll_topology_load();
    if (!topology)
        return 1;
    rcoll_require_valid(rcoll_topology_restrict(topology, binding));
    int count = rcoll_topology_count(topology, level);
    hwloc_topology_destroy(topology);
    return count;
}

static int slots_here(const struct binding *binding)
{
    int cpus = count_here(binding, rcoll_binding_unit(binding));
    int quota = rcoll_cpu_quota();
    int slots = (quota < cpus ? quota : cpus) / (binding->cpus_per_rank ? binding->cpus_per_rank : 1);
    return slots > 0 ? slots : 1;
}

static bool lacks_rank_count(const struct job *job)
{
    return job->program_count == 1 && job->programs[0].ranks == 0;
}

static void find_default_hosts(const struct options *options, struct hosts *hosts)
{
    rcoll_require_valid(rcoll_hosts_from_batch_system(hosts));
    find_own_batch_name(hosts);
    if (hosts->count == 0 && options->default_hostfile)
        rcoll_require_valid(rcoll_hosts_read_file(hosts, options->default_hostfile));
    if (hosts->count > 0)
        return;

    /* Loading the topology takes time, so the slots are counted only if they matter. */
    struct host here = {.name = (char *)own_name(), .slots = 1};
    if (lacks_rank_count(&options->job) || options->within_slots)
        here.slots = slots_here(&options->job.binding);
    if (rcoll_hosts_add(hosts, &here) < 0) { /* a machine may call itself anything */
        here.name = "localhost";
        rcoll_hosts_add(hosts, &here);
    }
}

/* As in Open MPI, a list that is given beside a hostfile picks some of the file's hosts. */
static struct host pick_from_file(struct host host, bool counted, const struct hosts *file)
{
    const struct host *listed = rcoll_hosts_find(file, host.name);
    if (!listed)
        rcoll_die(STATUS_USAGE, "the host %s is not in the hostfile", host.name);
    struct host picked = *listed;
    picked.slots = counted ? host.slots : listed->slots;
    picked.user = host.user ? host.user : listed->user;
    return picked;
}

/* The hosts that some programs run on, with their slots. The caller frees them. */
static struct hosts find_hosts(struct options *options, const struct named_hosts *named)
{
    const struct hosts *file = named->file.count > 0 ? &named->file : &options->common_hosts.file;
    const struct hosts *source = named->list.count > 0 ? &named->list : file;
    struct hosts defaults = {0};
    if (source->count == 0) {
        find_default_hosts(options, &defaults);
        source = &defaults;
    }
    options->hosts.has_ifhn |= source->has_ifhn || file->has_ifhn;

    struct hosts hosts = {.counted = source->counted || file->counted};
    for (int i = 0; i < source->count; i++) {
        struct host host = source->items[i];
        if (source != file && file->count > 0)
            host = pick_from_file(host, source->counted, file);
        if (options->avoid_this_host && is_this_host(host.name))
            continue;
        host.name = merged_name(&host);
        rcoll_require_valid(rcoll_hosts_add(&hosts, &host));
    }
    rcoll_hosts_free(&defaults);
    if (hosts.count == 0)
        rcoll_die(STATUS_USAGE, "no rank may run on this host, but no other host was given");
    return hosts;
}

/* Turns "N ranks for each socket" into ranks for each host. No other host has been reached yet, so this
 * one stands for all. If the size of the job depends on that, each agent checks it. */
static void count_ranks_per_host(struct options *options)
{
    struct binding *binding = &options->job.binding;
    if (!binding->ranks_per_object || options->ranks_per_host)
        return;
    int objects = count_here(binding, binding->map_by);
    if ((int64_t)objects * binding->ranks_per_object > JOB_MOST_RANKS)
        rcoll_die(STATUS_USAGE, "a host would have more than %d ranks", JOB_MOST_RANKS);
    options->ranks_per_host = objects * binding->ranks_per_object;
    if (lacks_rank_count(&options->job))
        binding->objects_per_host = objects;
}

static void adjust_slots(const struct options *options, struct hosts *hosts)
{
    for (struct host *host = hosts->items; host < hosts->items + hosts->count; host++) {
        if (options->ranks_per_host)
            host->slots = options->ranks_per_host;
        if (options->within_slots && (!host->most_slots || host->slots < host->most_slots))
            host->most_slots = host->slots;
        /* The check has one rank on each host; but a lone host gets two, so there is something to measure. */
        if (options->check)
            host->slots = host->most_slots = hosts->count == 1 ? 2 : 1;
    }
    hosts->counted |= options->ranks_per_host > 0;
}

static void count_ranks(struct job *job, const struct hosts *first_hosts)
{
    bool one_for_each_slot = lacks_rank_count(job);
    for (int i = 0; one_for_each_slot && i < first_hosts->count; i++)
        job->programs[0].ranks += first_hosts->items[i].slots;
    for (struct program *program = job->programs; program < job->programs + job->program_count; program++) {
        if (program->ranks == 0)
            program->ranks = 1;
        job->size += program->ranks;
        if (job->size > JOB_MOST_RANKS)
            rcoll_die(STATUS_USAGE, "the job would have %d ranks, but the most is %d", job->size,
                      JOB_MOST_RANKS);
    }
}

/* Gives `left` ranks to the hosts in the given order, where each rank takes `cost` slots; 0 lets a host have
 * more ranks than slots. `taken` counts each host's ranks. Returns how many ranks did not fit. */
static int distribute(const struct hosts *hosts, enum order order, int cost, int *taken, int left)
{
    for (int i = 0, passed = 0; left > 0 && passed < hosts->count;) {
        const struct host *host = &hosts->items[i];
        bool has_slot = (cost == 0 || taken[i] < host->slots / cost) &&
                        (!host->most_slots || taken[i] < host->most_slots);
        if (has_slot) {
            taken[i]++;
            left--;
        }
        passed = has_slot ? 0 : passed + 1;
        if (!has_slot || order == ORDER_CYCLIC)
            i = (i + 1) % hosts->count;
    }
    return left;
}

/* Returns how many ranks each host gets. */
static int *map_ranks(const struct options *options, const struct hosts *hosts, int ranks)
{
    int *taken = rcoll_zeroed((size_t)hosts->count, sizeof *taken);
    int left = ranks;
    /* Slots often count cores. Filling them all with ranks of several cores would overload the first host. */
    int cpus_per_rank = options->ranks_per_host ? 0 : options->job.binding.cpus_per_rank;
    if (options->mapping != ORDER_CYCLIC && hosts->counted)
        left = distribute(hosts, ORDER_BLOCK, cpus_per_rank ? cpus_per_rank : 1, taken, left);
    left = distribute(hosts, ORDER_CYCLIC, 1, taken, left);
    left = distribute(hosts, ORDER_CYCLIC, 0, taken, left);
    if (left > 0)
        rcoll_die(STATUS_USAGE, "the job has %d ranks, but the hosts' %s allow only %d", ranks,
                  options->within_slots ? "slots" : "max_slots", ranks - left);
    return taken;
}

/* Returns the host's index in the job, to which it is added if it is new. */
static int add_to_job(struct options *options, const struct host *host)
{
    rcoll_require_valid(rcoll_hosts_add(&options->hosts, &(struct host){host->name, host->user, .slots = 1}));
    if (options->hosts.count > options->job.hosts.count)
        rcoll_strings_add(&options->job.hosts, host->name);
    return (int)(rcoll_hosts_find(&options->hosts, host->name) - options->hosts.items);
}

static const struct named_hosts *hosts_of(const struct options *options, int program)
{
    const struct named_hosts *own = &options->program_hosts[program];
    return own->list.count > 0 || own->file.count > 0 ? own : &options->common_hosts;
}

/* Places every program that runs on the `named` hosts. */
static void place_programs(struct options *options, const struct named_hosts *named)
{
    struct job *job = &options->job;
    struct hosts hosts = find_hosts(options, named);
    adjust_slots(options, &hosts);
    if (job->size == 0) {
        count_ranks(job, &hosts);
        job->host_of = rcoll_zeroed((size_t)job->size, sizeof *job->host_of);
    }

    int ranks = 0;
    for (int i = 0; i < job->program_count; i++)
        ranks += hosts_of(options, i) == named ? job->programs[i].ranks : 0;
    int *taken = map_ranks(options, &hosts, ranks);
    int *index_in_job = rcoll_zeroed((size_t)hosts.count, sizeof *index_in_job);
    for (int i = 0; i < hosts.count; i++)
        if (taken[i] > 0)
            index_in_job[i] = add_to_job(options, &hosts.items[i]);

    enum order ranking = options->ranking != ORDER_UNSET ? options->ranking : options->mapping;
    int host = 0;
    for (int i = 0, first = 0; i < job->program_count; first += job->programs[i++].ranks) {
        if (hosts_of(options, i) != named)
            continue;
        for (int rank = first; rank < first + job->programs[i].ranks; rank++) {
            while (taken[host] == 0)
                host = (host + 1) % hosts.count;
            job->host_of[rank] = index_in_job[host];
            taken[host]--;
            if (ranking == ORDER_CYCLIC)
                host = (host + 1) % hosts.count;
        }
    }
    free(index_in_job);
    free(taken);
    rcoll_hosts_free(&hosts);
}

void rcoll_place_ranks(struct options *options)
{
    struct job *job = &options->job;
    options->use_srun = rcoll_in_slurm_job() && !options->avoid_srun;
    count_ranks_per_host(options);

    bool common_placed = false;
    for (int i = 0; i < job->program_count; i++) {
        const struct named_hosts *named = hosts_of(options, i);
        if (named != &options->common_hosts || !common_placed)
            place_programs(options, named);
        common_placed |= named == &options->common_hosts;
    }
    if (job->input_rank >= job->size)
        rcoll_die(STATUS_USAGE, "--stdin is %d, but the last rank is %d", job->input_rank, job->size - 1);
    if (options->hosts.has_ifhn)
        rcoll_strings_add(&options->unused, "ifhn= in the hostfile");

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
        if (rcoll_host_is_local(options, i))
            here = i;
        if ((int)strlen(job->hosts.items[i]) > width)
            width = (int)strlen(job->hosts.items[i]);
    }
    hwloc_cpuset_t *sets = NULL;
    hwloc_topology_t topology = here < 0 ? NULL : rcoll_topology_load();
    if (topology) {
        rcoll_require_valid(rcoll_binding_plan(topology, job, here, &sets));
        hwloc_topology_destroy(topology);
    }

    bool unbound = job->binding.bind_to == LEVEL_HOST && !job->binding.cpu_list;
    int local = 0;
    printf("rank  %-*s  %-12s  program\n", width, "host", "CPUs");
    for (int rank = 0; rank < job->size; rank++) {
        int host = job->host_of[rank];
        char cpus[1024];
        if (host == here && sets)
            hwloc_bitmap_list_snprintf(cpus, sizeof cpus, sets[local++]);
        else
            snprintf(cpus, sizeof cpus, "%s", host == here || unbound ? "any" : "?");
        printf("%-4d  %-*s  %-12s  %s\n", rank, width, job->hosts.items[host], cpus,
               job->programs[rcoll_job_program_of(job, rank)].arguments.items[0]);
    }
    rcoll_binding_free(sets, local);
    fflush(stdout);
}
