/* The report, as text for people. */
#include "launcher/check/check.h"

#include "runtime/base/numbers.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_COLUMNS = 16 };

static void print_limit(const char *name, uint64_t value, uint64_t unit, const char *unit_name)
{
    if (value == UNLIMITED)
        printf(", %s unlimited", name);
    else
        printf(", %s %" PRIu64 "%s", name, value / unit, unit_name);
}

static const char *or_unknown(const char *text)
{
    return *text ? text : "unknown";
}

static void print_port(const struct rcoll_port_facts *port, const struct card *card)
{
    printf("  %s:%d  %s, %s, %g Gb/s, MTU %d", port->device, port->number, port->fabric, port->state,
           port->gigabits_per_second, port->mtu);
    if (port->numa_node >= 0)
        printf(", NUMA node %d", port->numa_node);
    printf(", near %s%s,", *port->cpus ? "CPUs " : "no particular CPUs", port->cpus);
    for (int i = 0; i < port->address_count; i++)
        printf(" %s", port->addresses[i]);
    puts(port->address_count ? "" : " no address");
    if (*card->driver || *card->firmware)
        printf("    driver %s, firmware %s, PCI ID %s\n", or_unknown(card->driver),
               or_unknown(card->firmware), or_unknown(card->pci_id));
}

static void print_host(const struct host *host)
{
    printf("%s: %d CPU%s", host->name, host->cpus, host->cpus == 1 ? "" : "s");
    print_limit("memlock", host->memlock_bytes, RCOLL_KIB, " KiB");
    print_limit("open files", host->open_files, 1, "");
    puts(host->port_count ? "" : ", no RDMA ports");
    printf("  Linux %s on %s, libibverbs %s\n", host->kernel, host->machine, or_unknown(host->libibverbs));
    for (int i = 0; i < host->port_count; i++)
        print_port(&host->ports[i], &host->cards[i]);
}

static void print_matrix(const struct check *check, const char *title, bool of_latency)
{
    int width = 9;
    for (int host = 0; host < check->host_count; host++)
        width = (int)rcoll_max((size_t)width, strlen(check->hosts[host].name));
    printf("\n%s\n%*s", title, width, "");
    for (int to = 0; to < check->host_count; to++)
        printf(" %*s ", width, check->hosts[to].name);
    for (int from = 0; from < check->host_count; from++) {
        printf("\n%-*s", width, check->hosts[from].name);
        for (int to = 0; to < check->host_count; to++) {
            const struct link *link = link_of(check, from, to);
            if (from == to)
                printf(" %*s ", width, "-");
            else
                printf(" %*.1f%c", width, of_latency ? link->latency_us : link->megabytes_per_second,
                       link->slow ? '*' : ' ');
        }
    }
    putchar('\n');
}

static void print_links(const struct check *check)
{
    static const char *const words[PATHS] = {"Shared memory", "RDMA", "TCP"};
    if (check->host_count > 1 && check->host_count <= MOST_COLUMNS) {
        print_matrix(check, "Latency (us); * marks a slow link", true);
        print_matrix(check, "Bandwidth (MB/s), from row to column", false);
    }
    putchar('\n');
    for (enum path path = 0; path < PATHS; path++) {
        int pairs = 0;
        for (int a = 0; a < check->ranks; a++)
            for (int b = a + 1; b < check->ranks; b++)
                pairs += link_of(check, a, b)->path == path;
        if (pairs == 0)
            continue;
        if (check->host_count == 1)
            printf("%s will be used between this host's ranks", words[path]);
        else
            printf("%s will be used between %d pair%s of hosts", words[path], pairs, pairs == 1 ? "" : "s");
        printf(": typically %.2f us and %.1f MB/s.\n", check->typical[path].latency_us,
               check->typical[path].megabytes_per_second);
    }
    if (check->host_count > MOST_COLUMNS)
        puts("--json has the figures of every link.");
}

static void print_transfer(const struct transfer *transfer, double gigabits)
{
    char of_rate[16] = "-";
    if (gigabits > 0)
        snprintf(of_rate, sizeof of_rate, "%.0f%%",
                 100 * transfer->megabytes_per_second / (gigabits * MEGABYTES_PER_GIGABIT));
    printf("%-9s  %-11s %6zu %9.1f %8s %6.0f%% %14.1f  %s\n", operation_names[transfer->operation],
           memory_names[transfer->memory], transfer->bytes / RCOLL_KIB, transfer->megabytes_per_second,
           of_rate, 100 * transfer->share_copied, transfer->registrations,
           transfer->wrong_words ? "WRONG" : "right");
}

static void print_transfers(const struct check *check)
{
    int from = check->pair[0], to = check->pair[1];
    double gigabits = rate_of(check, from, to);
    const struct transfer *end = check->transfers + check->transfer_count;
    printf("\nRDMA from %s to %s: %.2f us for 8 bytes, and ports of %g Gb/s\n", check->hosts[from].name,
           check->hosts[to].name, link_of(check, from, to)->latency_us, gigabits);
    puts("operation  memory         KiB      MB/s  of rate  copied  registrations  data");
    for (const struct transfer *transfer = check->transfers; transfer < end; transfer++)
        print_transfer(transfer, gigabits);
    for (const struct transfer *transfer = check->transfers; transfer < end; transfer++)
        if (has_overlap_figures(transfer))
            printf("Of the %s's time, %.0f%% is left after sleeping and %.0f%% after computing.\n",
                   operation_names[transfer->operation], 100 * transfer->share_left[ABSENCE_SLEEPING],
                   100 * transfer->share_left[ABSENCE_COMPUTING]);
}

void print_text(const struct check *check)
{
    printf("rcoll %s\n", RCOLL_VERSION);
    for (int host = 0; host < check->host_count; host++)
        print_host(&check->hosts[host]);
    if (check->links)
        print_links(check);
    if (check->transfer_count > 0)
        print_transfers(check);
    for (const struct finding *finding = check->findings; finding < check->findings + check->finding_count;
         finding++) {
        printf("\n%s: ", finding->fatal ? "Error" : "Warning");
        for (int i = 0; i < 2 && finding->hosts[i] >= 0; i++)
            printf("%s%s", check->hosts[finding->hosts[i]].name,
                   i == 0 && finding->hosts[1] >= 0 ? " and " : ": ");
        printf("%s\n  Remedy: %s\n", finding->problem, finding->remedy);
    }
    printf("\nA job %s run.\n", can_run(check) ? "can" : "cannot");
}
