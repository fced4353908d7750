#include "runtime/job/members.h"

#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/job/identity.h"
#include "runtime/job/limits.h"

#include <string.h>

/* A rank, as the one that makes the summary sees it. */
struct entry {
    struct rcoll_identity is;
    struct rcoll_member member;
    /* These are worked out for a host's lowest rank alone. */
    bool crowded;
    int usable_cpus;
    uint64_t file_size_limit, address_space_left;
};

/* In the order of their lowest ranks. */
static struct hosts {
    struct host {
        int lowest;
        char *name;
    } * items;
    int count;
} hosts;

/* ---- Checking ---- */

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
static int check_agreement(const struct rcoll_identity *first, const struct rcoll_identity *other)
{
    const char *theirs = missing_line(other->settings, first->settings);
    const char *line = theirs ? theirs : missing_line(first->settings, other->settings);
    if (!line)
        return RCOLL_OK;
    const struct rcoll_identity *with = theirs ? other : first;
    const struct rcoll_identity *without = theirs ? first : other;
    return rcoll_fail(
        RCOLL_ERR_SETTING, "rank %d on %s has %.*s, but rank %d on %s does not; set it alike on all ranks",
        with->rank, with->hostname, (int)strcspn(line, "\n"), line, without->rank, without->hostname);
}

/* ---- Making the summary ---- */

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Zero for ranks that can share memory. The hosts of one kernel come together. */
static int compare_hosts(const struct rcoll_identity *a, const struct rcoll_identity *b)
{
    if (a->boot != b->boot)
        return COMPARE(a->boot, b->boot);
    if (a->network != b->network)
        return COMPARE(a->network, b->network);
    if (a->locality.pretend_host != b->locality.pretend_host)
        return COMPARE(a->locality.pretend_host, b->locality.pretend_host);
    return strcmp(a->hostname, b->hostname);
}

static int by_host(const void *left, const void *right)
{
    const struct rcoll_identity *a = &(*(struct entry *const *)left)->is;
    const struct rcoll_identity *b = &(*(struct entry *const *)right)->is;
    int order = compare_hosts(a, b);
    return order ? order : COMPARE(a->rank, b->rank);
}

/* Places the host's rank with this index. A cache that spans NUMA nodes counts as one in each, so that the
 * scopes nest. */
static void place_on_host(struct entry *const *host, int index)
{
    const struct rcoll_identity *me = &host[index]->is;
    struct rcoll_member *member = &host[index]->member;
    *member =
        (struct rcoll_member){.pid = me->pid, .host = host[0]->is.rank, .node = me->rank, .cache = me->rank};
    /* Backwards, since neighbours usually share a cache, and the nearest that does has both answers. */
    for (int other = index - 1; other >= 0 && member->cache == me->rank; other--) {
        if (host[other]->is.locality.node != me->locality.node)
            continue;
        member->node = host[other]->member.node;
        if (host[other]->is.locality.cache == me->locality.cache)
            member->cache = host[other]->member.cache;
    }
    /* Ranks that share memory must agree on its size, so the tightest limit among them counts. */
    host[0]->file_size_limit = rcoll_min(host[0]->file_size_limit, me->file_size_limit);
    host[0]->address_space_left = rcoll_min(host[0]->address_space_left, me->address_space_left);
}

/* Finds whether the machine is crowded. Ranks that share memory must agree on that, so it is judged from the
 * CPUs and the quota of their host's lowest rank. */
static void find_cpu_pressure(struct entry *lowest, struct entry *const *machine, int count)
{
    const struct rcoll_identity *me = &lowest->is;
    cpu_set_t usable = me->cpus;
    int on_my_cpus = 0;
    for (int i = 0; i < count; i++) {
        on_my_cpus += CPU_EQUAL(&me->cpus, &machine[i]->is.cpus);
        CPU_OR(&usable, &usable, &machine[i]->is.cpus);
    }
    lowest->usable_cpus = CPU_COUNT(&usable);
    lowest->crowded =
        count > lowest->usable_cpus || count > me->cpu_quota || on_my_cpus > CPU_COUNT(&me->cpus);
}

/* Takes the ranks that run under one kernel, sorted by host. */
static void place_on_machine(struct entry *const *machine, int count)
{
    for (int i = 0, first = 0; i < count; i++) {
        if (compare_hosts(&machine[first]->is, &machine[i]->is) != 0)
            first = i;
        if (first == i) {
            machine[i]->file_size_limit = machine[i]->address_space_left = SIZE_MAX;
            find_cpu_pressure(machine[i], machine, count);
        }
        place_on_host(machine + first, i - first);
    }
}

static void place_all(struct entry **sorted)
{
    qsort((void *)sorted, (size_t)rcoll_job.size, sizeof(struct entry *), by_host);
    for (int first = 0, end = 1; end <= rcoll_job.size; end++)
        if (end == rcoll_job.size || sorted[end]->is.boot != sorted[first]->is.boot) {
            place_on_machine(sorted + first, end - first);
            first = end;
        }
}

/* A rank's numbers are mostly close to those of the rank before, so only the differences are packed. */
static int pack_summary(const struct entry *entries, struct rcoll_blob *summary)
{
    bool one_machine = true;
    bool traced = true;
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        const struct rcoll_identity *other = &entries[rank].is;
        one_machine &= other->boot == entries[0].is.boot && other->network == entries[0].is.network;
        traced &= other->traced;
    }
    struct rcoll_packer packer = {0};
    rcoll_pack_raw(&packer, entries[0].is.secret, sizeof entries[0].is.secret);
    rcoll_pack_number(&packer, one_machine);
    rcoll_pack_number(&packer, traced);
    struct rcoll_member before = {0};
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        const struct entry *entry = &entries[rank];
        rcoll_pack_number(&packer, entry->member.pid - before.pid);
        rcoll_pack_number(&packer, entry->member.host - before.host);
        rcoll_pack_number(&packer, entry->member.node - before.node);
        rcoll_pack_number(&packer, entry->member.cache - before.cache);
        rcoll_pack_number(&packer, entry->is.record);
        before = entry->member;
        if (entry->member.host != rank)
            continue;
        rcoll_pack_text(&packer, entry->is.hostname);
        rcoll_pack_number(&packer, entry->crowded);
        rcoll_pack_number(&packer, entry->usable_cpus);
        rcoll_pack_number(&packer, (int64_t)entry->file_size_limit);
        rcoll_pack_number(&packer, (int64_t)entry->address_space_left);
    }
    return rcoll_pack_end(&packer, summary);
}

int rcoll_members_summarize(const struct rcoll_blob *identities, struct rcoll_blob *summary)
{
    struct entry *entries = calloc((size_t)rcoll_job.size, sizeof *entries);
    struct entry **sorted = (struct entry **)calloc((size_t)rcoll_job.size, sizeof(struct entry *));
    int rc = entries && sorted ? RCOLL_OK : rcoll_out_of_memory();
    for (int rank = 0; rc == RCOLL_OK && rank < rcoll_job.size; rank++) {
        sorted[rank] = &entries[rank];
        rc = rcoll_identity_unpack(identities[rank], rank, &entries[rank].is);
        if (rc == RCOLL_OK)
            rc = check_agreement(&entries[0].is, &entries[rank].is);
    }
    if (rc == RCOLL_OK) {
        place_all(sorted);
        rc = pack_summary(entries, summary);
    }
    free((void *)sorted);
    free(entries);
    return rc;
}

/* ---- Reading the summary ---- */

static int read_host(struct rcoll_unpacker *fields, int lowest, bool mine)
{
    if (!RCOLL_GROW(hosts.items, hosts.count))
        return rcoll_out_of_memory();
    char *name = strdup(rcoll_unpack_text(fields));
    if (!name)
        return rcoll_out_of_memory();
    hosts.items[hosts.count++] = (struct host){lowest, name};
    bool crowded = rcoll_unpack_number(fields);
    int usable_cpus = (int)rcoll_unpack_number(fields);
    size_t file_size_limit = (size_t)rcoll_unpack_number(fields);
    size_t address_space_left = (size_t)rcoll_unpack_number(fields);
    if (!mine)
        return RCOLL_OK;
    rcoll_job.crowded = rcoll_settings.pretend_crowded == RCOLL_CROWDED_AUTO
                            ? crowded
                            : rcoll_settings.pretend_crowded == RCOLL_CROWDED_YES;
    rcoll_job.quota_limited = rcoll_cpu_share() < usable_cpus;
    rcoll_job.file_size_limit = file_size_limit;
    rcoll_job.address_space_left = address_space_left;
    return RCOLL_OK;
}

/* Also takes in what concerns the host whose lowest rank is `my_host`. */
static int read_ranks(struct rcoll_unpacker fields, int my_host)
{
    struct rcoll_member member = {0};
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        member.pid += (int)rcoll_unpack_number(&fields);
        member.host += (int)rcoll_unpack_number(&fields);
        member.node += (int)rcoll_unpack_number(&fields);
        member.cache += (int)rcoll_unpack_number(&fields);
        rcoll_job.members[rank] = member;
        int record = (int)rcoll_unpack_number(&fields);
        int rc = member.host == rank ? read_host(&fields, rank, rank == my_host) : RCOLL_OK;
        if (rc < 0)
            return rc;
        if (member.host != my_host)
            continue;
        if (!RCOLL_GROW(rcoll_job.local, rcoll_job.local_size))
            return rcoll_out_of_memory();
        rcoll_job.local[rcoll_job.local_size++] = (struct rcoll_local_rank){rank, record};
    }
    return RCOLL_OK;
}

static void forget_hosts(void)
{
    for (int i = 0; i < hosts.count; i++)
        free(hosts.items[i].name);
    free(hosts.items);
    hosts = (struct hosts){0};
}

int rcoll_members_read(struct rcoll_blob summary)
{
    rcoll_job.members = calloc((size_t)rcoll_job.size, sizeof *rcoll_job.members);
    if (!rcoll_job.members)
        return rcoll_out_of_memory();
    struct rcoll_unpacker fields = rcoll_unpacker_of(summary);
    rcoll_unpack_raw(&fields, rcoll_job.secret, sizeof rcoll_job.secret);
    rcoll_job.one_machine = rcoll_unpack_number(&fields);
    rcoll_job.traced = rcoll_unpack_number(&fields);
    /* The first pass finds which host is this rank's. */
    int rc = read_ranks(fields, -1);
    forget_hosts();
    return rc < 0 ? rc : read_ranks(fields, rcoll_job.members[rcoll_job.rank].host);
}

static int by_lowest_rank(const void *rank, const void *host)
{
    return COMPARE(*(const int *)rank, ((const struct host *)host)->lowest);
}

const char *rcoll_hostname(int rank)
{
    const struct host *host = bsearch(&rcoll_job.members[rank].host, hosts.items, (size_t)hosts.count,
                                      sizeof *hosts.items, by_lowest_rank);
    return host->name;
}

void rcoll_members_free(void)
{
    forget_hosts();
    free(rcoll_job.members);
    free(rcoll_job.local);
}
