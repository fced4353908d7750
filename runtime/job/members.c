#include "runtime/job/members.h"

#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/rlimits.h"
#include "runtime/base/settings.h"
#include "runtime/job/limits.h"
#include "runtime/job/locality.h"
#include "runtime/status/record.h"

#include <assert.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SETTINGS_BYTES = 2048 };

/* What a rank publishes. The first two fields are the same in every version of rcoll, so that a rank can name
 * the host that runs another version. */
struct rank_info {
    uint32_t protocol;
    char hostname[256];
    int32_t pid;
    int32_t record, traced;
    struct rcoll_locality locality;
    double cpu_quota;
    uint64_t file_size_limit, address_space_left;
    uint64_t secret[2];
    uint64_t network; /* the namespace, which also bounds the abstract sockets that set up shared memory */
    char boot[40];
    cpu_set_t cpus;
    char settings[]; /* a line for each that must be equal on all ranks */
};
_Static_assert(offsetof(struct rank_info, protocol) == 0 && offsetof(struct rank_info, hostname) == 4,
               "other versions read these fields");

static void describe_machine(struct rank_info *me)
{
    struct stat network;
    if (stat("/proc/self/ns/net", &network) == 0)
        me->network = network.st_ino;
    if (!rcoll_read_line("/proc/sys/kernel/random/boot_id", me->boot, sizeof me->boot))
        memcpy(me->boot, me->hostname, sizeof me->boot);
    if (sched_getaffinity(0, sizeof me->cpus, &me->cpus) != 0)
        memset(&me->cpus, 0xff, sizeof me->cpus); /* more CPUs than the set holds */
    me->cpu_quota = rcoll_cpu_share();
    me->file_size_limit = rcoll_file_size_limit();
    me->address_space_left = rcoll_address_space_left();
    me->locality = rcoll_locality_find("/sys/devices/system/cpu", &me->cpus);
}

int rcoll_members_describe_self(const char *hostname, int record, const char *more_settings,
                                struct rcoll_blob *blob)
{
    if (rcoll_job.rank == 0 && getrandom(rcoll_job.secret, sizeof rcoll_job.secret, 0) < 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot get random bytes for the job's secret: %m");
    struct rank_info *me = calloc(1, sizeof *me + SETTINGS_BYTES);
    if (!me)
        return rcoll_out_of_memory();

    me->protocol = RCOLL_PROTOCOL;
    me->pid = getpid();
    me->record = record;
    me->traced = rcoll_trace != NULL;
    memcpy(me->secret, rcoll_job.secret, sizeof me->secret);
    snprintf(me->hostname, sizeof me->hostname, "%s", hostname);
    describe_machine(me);
    size_t used = (size_t)snprintf(me->settings, SETTINGS_BYTES, "%s", more_settings);
    assert(used < SETTINGS_BYTES);
    rcoll_settings_shared(me->settings + used, SETTINGS_BYTES - used);
    *blob = (struct rcoll_blob){me, sizeof *me + strlen(me->settings) + 1};
    return rcoll_locality_pretend(&me->locality, rcoll_settings.pretend_hosts, rcoll_job.rank);
}

/* The first line of `lines` that `others` lacks, or NULL. */
static const char *missing_line(const char *lines, const char *others)
{
    for (size_t length; *lines; lines += length) {
        length = (size_t)(strchrnul(lines, '\n') - lines);
        length += lines[length] == '\n';
        if (!memmem(others, strlen(others), lines, length))
            return lines;
    }
    return NULL;
}

/* Everyone is compared with rank 0, so that all ranks report the same fault. */
static int check_agreement(const struct rcoll_blob *infos, int rank)
{
    const struct rank_info *first = infos[0].data;
    const struct rank_info *other = infos[rank].data;
    if (infos[rank].bytes <= sizeof *other || other->protocol != RCOLL_PROTOCOL ||
        ((const char *)other)[infos[rank].bytes - 1] != '\0')
        return rcoll_fail(RCOLL_ERR_SETTING,
                          "rank %d on %.255s runs another version of rcoll than rank %d (" RCOLL_VERSION
                          "); install the same one on every host",
                          rank,
                          infos[rank].bytes < offsetof(struct rank_info, pid) ? "some host" : other->hostname,
                          rcoll_job.rank);

    const char *theirs = missing_line(other->settings, first->settings);
    const char *line = theirs ? theirs : missing_line(first->settings, other->settings);
    if (!line)
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_SETTING,
                      "rank %d on %s has %.*s, but rank %d on %s does not; set it alike on all ranks",
                      theirs ? rank : 0, (theirs ? other : first)->hostname, (int)strcspn(line, "\n"), line,
                      theirs ? 0 : rank, (theirs ? first : other)->hostname);
}

static bool same_kernel(const struct rank_info *a, const struct rank_info *b)
{
    return memcmp(a->boot, b->boot, sizeof a->boot) == 0;
}

static bool same_host(const struct rank_info *a, const struct rank_info *b)
{
    return a->locality.pretend_host == b->locality.pretend_host && a->network == b->network &&
           same_kernel(a, b) && strcmp(a->hostname, b->hostname) == 0;
}

/* The lowest rank on the same host. */
static int find_host(const struct rcoll_blob *infos, int rank)
{
    /* Backwards, since neighbours usually share a host. */
    for (int other = rank - 1; other >= 0; other--)
        if (same_host(infos[rank].data, infos[other].data))
            return rcoll_job.members[other].host;
    return rank;
}

/* A cache that spans NUMA nodes counts as one in each, so that the scopes nest. */
static void find_node_and_cache(const struct rcoll_blob *infos, int rank)
{
    struct rcoll_member *member = &rcoll_job.members[rank];
    const struct rcoll_locality *ours = &((const struct rank_info *)infos[rank].data)->locality;
    member->node = member->cache = rank;
    /* Backwards, as for hosts: the nearest rank under the same cache has both answers. */
    for (int other = rank - 1; other >= member->host && member->cache == rank; other--) {
        const struct rcoll_member *earlier = &rcoll_job.members[other];
        const struct rcoll_locality *theirs = &((const struct rank_info *)infos[other].data)->locality;
        if (earlier->host != member->host || theirs->node != ours->node)
            continue;
        member->node = earlier->node;
        if (theirs->cache == ours->cache)
            member->cache = earlier->cache;
    }
}

/* Finds whether the machine is crowded. Ranks that share memory must agree on that, so all of them judge it
 * from the CPUs and the quota of their host's lowest rank. */
static void find_cpu_pressure(const struct rcoll_blob *infos)
{
    const struct rank_info *me = infos[rcoll_job.members[rcoll_job.rank].host].data;
    cpu_set_t usable = me->cpus;
    int neighbours = 0;
    int on_my_cpus = 0;
    rcoll_job.one_machine = true;
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        const struct rank_info *other = infos[rank].data;
        rcoll_job.one_machine &= same_kernel(me, other) && me->network == other->network;
        if (!same_kernel(me, other))
            continue;
        neighbours++;
        on_my_cpus += CPU_EQUAL(&me->cpus, &other->cpus);
        CPU_OR(&usable, &usable, &other->cpus);
    }
    rcoll_job.crowded =
        neighbours > CPU_COUNT(&usable) || neighbours > me->cpu_quota || on_my_cpus > CPU_COUNT(&me->cpus);
    if (rcoll_settings.pretend_crowded != RCOLL_CROWDED_AUTO)
        rcoll_job.crowded = rcoll_settings.pretend_crowded == RCOLL_CROWDED_YES;
    const struct rank_info *own = infos[rcoll_job.rank].data;
    rcoll_job.quota_limited = own->cpu_quota < CPU_COUNT(&usable);
}

/* Ranks that share memory must agree on its size, so the tightest limit among them counts. */
static void find_memory_limits(const struct rcoll_blob *infos)
{
    rcoll_job.file_size_limit = rcoll_job.address_space_left = SIZE_MAX;
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        const struct rank_info *other = infos[rank].data;
        if (rcoll_job.members[rank].host != rcoll_job.members[rcoll_job.rank].host)
            continue;
        rcoll_job.file_size_limit = rcoll_min(rcoll_job.file_size_limit, other->file_size_limit);
        rcoll_job.address_space_left = rcoll_min(rcoll_job.address_space_left, other->address_space_left);
    }
}

int rcoll_members_read(const struct rcoll_blob *infos)
{
    rcoll_job.members = calloc((size_t)rcoll_job.size, sizeof *rcoll_job.members);
    if (!rcoll_job.members)
        return rcoll_out_of_memory();
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        int rc = check_agreement(infos, rank);
        if (rc < 0)
            return rc;
        const struct rank_info *info = infos[rank].data;
        struct rcoll_member *member = &rcoll_job.members[rank];
        member->pid = info->pid;
        member->record = info->record;
        rcoll_job.traced = info->traced && (rank == 0 || rcoll_job.traced);
        member->host = find_host(infos, rank);
        find_node_and_cache(infos, rank);
        member->hostname = member->host == rank ? strndup(info->hostname, sizeof info->hostname - 1)
                                                : rcoll_job.members[member->host].hostname;
        if (!member->hostname)
            return rcoll_out_of_memory();
    }
    memcpy(rcoll_job.secret, ((const struct rank_info *)infos[0].data)->secret, sizeof rcoll_job.secret);
    find_cpu_pressure(infos);
    find_memory_limits(infos);
    return RCOLL_OK;
}

void rcoll_members_free(void)
{
    for (int rank = 0; rcoll_job.members && rank < rcoll_job.size; rank++)
        if (rcoll_job.members[rank].host == rank)
            free(rcoll_job.members[rank].hostname);
    free(rcoll_job.members);
    rcoll_job.members = NULL;
}
