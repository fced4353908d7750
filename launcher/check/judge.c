/* Turns facts and figures into findings, each with its remedy. */
#include "launcher/check/check.h"

#include "runtime/base/array.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/transport/rdma/devices.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* A few more switches on the way can double a latency, and that is no fault. */
enum { LATENCY_FACTOR = 3, BANDWIDTH_FACTOR = 2, AMPLE_MEMLOCK = 64 << 20, NOBODY = -1 };
/* A sound link carries more than a quarter of its rate. One TCP connection is limited by a CPU core, so it is
 * not expected to fill an interface that is faster than TCP_GIGABITS. */
enum { RATE_FACTOR = 4, TCP_GIGABITS = 10 };
/* Headers are copied too, and starting and ending a call take some time, so neither share is ever quite 0. */
#define MOST_SHARE_COPIED 0.1
#define MOST_SHARE_LEFT 0.25

const char *const operation_names[OPERATIONS] = {"send", "exchange", "allreduce"};
const char *const memory_names[MEMORIES] = {"reused", "fresh", "remapped", "rcoll_alloc"};

#define MEMLOCK_REMEDY \
    "raise it with 'ulimit -l', in limits.conf, or with LimitMEMLOCK for the service that starts jobs"
#define SLOW_REMEDY                                                                                       \
    "check cables, switch ports and error counters ('rdma statistic', 'ethtool -S'), and look for other " \
    "load"

__attribute__((format(printf, 6, 7))) static void add_finding(struct check *check, const char *kind, int host,
                                                              int other, const char *remedy,
                                                              const char *format, ...)
{
    char problem[2 * RCOLL_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    check->findings =
        need(rcoll_grown(check->findings, (size_t)check->finding_count, sizeof *check->findings));
    check->findings[check->finding_count++] =
        (struct finding){false, kind, {host, other}, need(strdup(problem)), remedy};
}

void judge_failure(struct check *check, const char *reason)
{
    add_finding(check, "job_failed", NOBODY, NOBODY, "mend what the message names, and run the check again",
                "%s", reason);
    check->findings[check->finding_count - 1].fatal = true;
}

bool can_run(const struct check *check)
{
    for (int i = 0; i < check->finding_count; i++)
        if (check->findings[i].fatal)
            return false;
    return true;
}

/* ---- Hosts ---- */

static bool is_admitted(const struct rcoll_port_facts *port)
{
    return rcoll_devices_admit(rcoll_settings.devices,
                               &(struct rcoll_device_port){.device = port->device, .number = port->number});
}

static double top_rate(const struct host *host)
{
    double top = 0;
    for (const struct rcoll_port_facts *port = host->ports; port < host->ports + host->port_count; port++)
        if (port->active && is_admitted(port) && port->gigabits_per_second > top)
            top = port->gigabits_per_second;
    return top;
}

/* Returns whether it is unusable. */
static bool judge_port(struct check *check, int host, const struct rcoll_port_facts *port)
{
    bool infiniband = strcmp(port->fabric, "InfiniBand") == 0;
    /* InfiniBand needs no IP address, and none would help a device that has only datagrams. */
    bool lacks_address =
        port->address_count == 0 && (strcmp(port->fabric, "RoCE") == 0 || strcmp(port->fabric, "iWARP") == 0);
    if (!port->active)
        add_finding(check, "port_down", host, NOBODY,
                    infiniband
                        ? "check its cable and the subnet manager, or leave it out of RCOLL_DEVICES"
                        : "check its cable and its network interface, or leave it out of RCOLL_DEVICES",
                    "port %s:%d is %s", port->device, port->number, port->state);
    else if (lacks_address)
        add_finding(check, "no_address", host, NOBODY, "give its network interface one with 'ip address add'",
                    "port %s:%d has no IP address", port->device, port->number);
    else if (*port->arp_rival)
        add_finding(check, "shared_subnet", host, NOBODY,
                    "run 'sysctl net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2', or give "
                    "each port a subnet of its own",
                    "%s answers ARP requests for port %s:%d, so peers may send to the wrong card",
                    port->arp_rival, port->device, port->number);
    return !port->active || lacks_address;
}

static void judge_host(struct check *check, int index, double best_rate)
{
    const struct host *host = &check->hosts[index];
    bool explained = false;
    for (const struct rcoll_port_facts *port = host->ports; port < host->ports + host->port_count; port++)
        if (is_admitted(port))
            explained |= judge_port(check, index, port);

    if (host->port_count == 0 && host->kernel_devices > 0)
        add_finding(check, "no_access", index, NOBODY,
                    "install rdma-core's providers, load ib_uverbs, and let this user or container open "
                    "/dev/infiniband",
                    "the kernel has RDMA devices, but none can be opened");
    else if (host->port_count == 0 && check->host_count > 1 &&
             rcoll_settings.transport != RCOLL_TRANSPORT_TCP)
        add_finding(check, "no_device", index, NOBODY, "if it has a card, load its driver; see 'rdma link'",
                    "there is no RDMA device");
    else if (host->port_count > 0 && *host->rdma_error && !explained)
        add_finding(check, "no_rdma", index, NOBODY, "mend what the message names", "%s", host->rdma_error);

    if (top_rate(host) > 0 && top_rate(host) < best_rate)
        add_finding(
            check, "low_rate", index, NOBODY, "if the cards are alike, check the cable and the switch port",
            "its best port runs at %g Gb/s, where another host's runs at %g", top_rate(host), best_rate);
    if (host->port_count > 0 && host->memlock_bytes < AMPLE_MEMLOCK)
        add_finding(check, "low_memlock", index, NOBODY, MEMLOCK_REMEDY,
                    "memlock is %zu KiB, so little can be registered, and long transfers will be copied",
                    (size_t)host->memlock_bytes / RCOLL_KIB);
}

void judge_hosts(struct check *check)
{
    double best_rate = 0;
    for (int host = 0; host < check->host_count; host++)
        if (top_rate(&check->hosts[host]) > best_rate)
            best_rate = top_rate(&check->hosts[host]);
    for (int host = 0; host < check->host_count; host++)
        judge_host(check, host, best_rate);
}

/* ---- Links ---- */

static int ascending(const void *first, const void *second)
{
    double a = *(const double *)first;
    double b = *(const double *)second;
    return (a > b) - (a < b);
}

/* The better quartile, and not the median: one bad host among three spoils two links in three. */
static struct link find_typical(const struct check *check, enum path path)
{
    size_t links = (size_t)check->ranks * (size_t)check->ranks;
    double *latencies = need(calloc(2 * links, sizeof *latencies));
    double *rates = latencies + links;
    size_t count = 0;
    for (const struct link *link = check->links; link < check->links + links; link++)
        if (link->path == path && link->latency_us > 0) {
            latencies[count] = link->latency_us;
            rates[count++] = link->megabytes_per_second;
        }
    qsort(latencies, count, sizeof *latencies, ascending);
    qsort(rates, count, sizeof *rates, ascending);
    struct link typical = {.path = path};
    if (count > 0)
        typical = (struct link){.path = path,
                                .latency_us = latencies[count / 4],
                                .megabytes_per_second = rates[count - 1 - count / 4]};
    free(latencies);
    return typical;
}

void mark_slow_links(struct check *check)
{
    for (enum path path = 0; path < PATHS; path++)
        check->typical[path] = find_typical(check, path);
    for (int from = 0; check->host_count > 1 && from < check->ranks; from++)
        for (int to = 0; to < check->ranks; to++) {
            struct link *link = link_of(check, from, to);
            const struct link *typical = &check->typical[link->path];
            link->slow =
                from != to && (link->latency_us > LATENCY_FACTOR * typical->latency_us ||
                               link->megabytes_per_second * BANDWIDTH_FACTOR < typical->megabytes_per_second);
        }
}

static bool is_slow_pair(const struct check *check, int a, int b)
{
    return link_of(check, a, b)->slow || link_of(check, b, a)->slow;
}

static bool is_slow_host(const struct check *check, int host)
{
    for (int other = 0; other < check->host_count; other++)
        if (other != host && !is_slow_pair(check, host, other))
            return false;
    return check->host_count > 2;
}

static void judge_pair(struct check *check, int a, int b, bool explained)
{
    const struct link *there = link_of(check, a, b);
    const struct link *back = link_of(check, b, a);
    const struct link *typical = &check->typical[there->path];
    if (is_slow_pair(check, a, b) && !explained)
        add_finding(
            check, "slow_link", a, b, SLOW_REMEDY,
            "the link is slow: %.1f us, %.1f MB/s there and %.1f back, where %.1f us and %.1f MB/s are "
            "typical",
            there->latency_us, there->megabytes_per_second, back->megabytes_per_second, typical->latency_us,
            typical->megabytes_per_second);
    if (there->path == PATH_TCP && rcoll_settings.transport != RCOLL_TRANSPORT_TCP &&
        !*check->hosts[a].rdma_error && !*check->hosts[b].rdma_error)
        add_finding(
            check, "no_route", a, b,
            "check that their ports' addresses reach each other ('rping'); '--transport rdma' shows the "
            "error",
            "both have RDMA, but it does not connect them, so they use TCP");
}

double rate_of(const struct check *check, int from, int to)
{
    const struct link *link = link_of(check, from, to);
    if (link->path == PATH_RDMA)
        return fmin(top_rate(&check->hosts[from]), top_rate(&check->hosts[to]));
    return fmin(link->interface_gigabits, link_of(check, to, from)->interface_gigabits);
}

static bool is_below_rate(const struct check *check, int from, int to)
{
    const struct link *link = link_of(check, from, to);
    double gigabits = rate_of(check, from, to);
    if (link->path == PATH_TCP)
        gigabits = fmin(gigabits, TCP_GIGABITS);
    return link->megabytes_per_second * RATE_FACTOR < gigabits * MEGABYTES_PER_GIGABIT;
}

/* Comparing links with each other cannot show a fault that slows them all. */
static void judge_network(struct check *check, enum path path)
{
    int links = 0;
    int below = 0;
    double best = 0;
    double its_rate = 0;
    for (int from = 0; from < check->host_count; from++)
        for (int to = 0; to < check->host_count; to++) {
            const struct link *link = link_of(check, from, to);
            if (from == to || link->path != path)
                continue;
            links++;
            if (link->slow || !is_below_rate(check, from, to))
                continue;
            below++;
            if (link->megabytes_per_second >= best) {
                best = link->megabytes_per_second;
                its_rate = rate_of(check, from, to);
            }
        }
    if (below > 0)
        add_finding(
            check, "slow_network", NOBODY, NOBODY, SLOW_REMEDY,
            "%d of %d %s links are far below their rate: the best of them carries %.1f MB/s, where %g Gb/s "
            "is %.0f MB/s",
            below, links, path == PATH_RDMA ? "RDMA" : "TCP", best, its_rate,
            its_rate * MEGABYTES_PER_GIGABIT);
}

void judge_links(struct check *check)
{
    judge_network(check, PATH_RDMA);
    judge_network(check, PATH_TCP);
    bool *slow = need(calloc((size_t)check->ranks, sizeof *slow));
    for (int host = 0; host < check->host_count; host++) {
        slow[host] = is_slow_host(check, host);
        if (slow[host])
            add_finding(check, "slow_host", host, NOBODY, SLOW_REMEDY,
                        "its links to all other hosts are slow");
    }
    for (int a = 0; a < check->host_count; a++)
        for (int b = a + 1; b < check->host_count; b++)
            judge_pair(check, a, b, slow[a] || slow[b]);
    free(slow);
}

/* ---- Transfers ---- */

/* A slow link has a finding of its own, and would not show what the other hosts can do. */
bool choose_pair(const struct check *check, int pair[2])
{
    bool found = false;
    for (int a = 0; a < check->host_count; a++)
        for (int b = a + 1; b < check->host_count; b++) {
            bool slow = is_slow_pair(check, a, b);
            if (link_of(check, a, b)->path != PATH_RDMA || (slow && found))
                continue;
            pair[0] = a;
            pair[1] = b;
            found = true;
            if (!slow)
                return true;
        }
    return found;
}

static void judge_data(struct check *check, const struct transfer *transfer)
{
    if (transfer->wrong_words == 0)
        return;
    bool was_unmapped = transfer->memory == MEMORY_FRESH || transfer->memory == MEMORY_REMAPPED;
    add_finding(
        check, "wrong_data", check->pair[0], check->pair[1],
        was_unmapped ? "set RCOLL_RDMA_CACHE=0, run the check again, and send us both reports (--json)"
                     : "use '--transport tcp' until the cause is known, and send us this report (--json)",
        "%s of %zu KiB in %s memory delivered %" PRIu64 " wrong words", operation_names[transfer->operation],
        transfer->bytes / RCOLL_KIB, memory_names[transfer->memory], transfer->wrong_words);
    check->findings[check->finding_count - 1].fatal = true;
}

/* Only sends are judged, since a reduction must pass its data through the CPU anyway. */
static void judge_copies(struct check *check)
{
    const int *pair = check->pair;
    bool low_memlock = check->hosts[pair[0]].memlock_bytes < AMPLE_MEMLOCK ||
                       check->hosts[pair[1]].memlock_bytes < AMPLE_MEMLOCK;
    for (const struct transfer *transfer = check->transfers;
         transfer < check->transfers + check->transfer_count; transfer++)
        if (transfer->operation == OPERATION_SEND && transfer->memory == MEMORY_REUSED &&
            transfer->bytes >= LONG_BYTES && transfer->share_copied > MOST_SHARE_COPIED) {
            add_finding(
                check, "copies", pair[0], pair[1],
                low_memlock ? "memlock is low: " MEMLOCK_REMEDY
                            : "run the check with --report, which says why; until that is mended, take "
                              "long buffers from rcoll_alloc or MPI_Alloc_mem",
                "ordinary memory is copied even when it is used again: %.0f%% of a message of %zu KiB",
                100 * transfer->share_copied, transfer->bytes / RCOLL_KIB);
            return;
        }
}

/* A thread that works while the program sleeps may still find no CPU while it computes. */
static void judge_overlap(struct check *check)
{
    static const char *const verbs[ABSENCES] = {"sleeps", "computes"};
    static const char *const remedies[ABSENCES] = {
        "leave RCOLL_PROGRESS_THREAD on, or have the program call MPI_Test or rcoll_test now and then",
        "give each rank one more CPU than it computes on, for the progress thread"};
    for (enum absence absence = 0; absence < ABSENCES; absence++)
        for (const struct transfer *transfer = check->transfers;
             transfer < check->transfers + check->transfer_count; transfer++)
            if (transfer->share_left[absence] > MOST_SHARE_LEFT) {
                add_finding(
                    check, "no_overlap", check->pair[0], check->pair[1], remedies[absence],
                    "transfers do not finish while the program %s: %.0f%% of an %s's time is left afterwards",
                    verbs[absence], 100 * transfer->share_left[absence],
                    operation_names[transfer->operation]);
                return;
            }
}

void judge_transfers(struct check *check)
{
    if (check->transfer_count == 0) /* Even the hosts may be unknown. */
        return;
    for (int i = 0; i < check->transfer_count; i++)
        judge_data(check, &check->transfers[i]);
    judge_copies(check);
    judge_overlap(check);
}
