/* The report as JSON. Each host, link and finding is printed by itself on a line, because a large cluster has
 * millions of links. */
#include "launcher/check/check.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Jansson refuses text that is not UTF-8, which a name or a message that was cut short may be. The report
 * must not be lost for that, so each byte that is not part of a character becomes a question mark. */
static json_t *string_of(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *mended = need(strdup(text));
    for (char *at = mended; *at;) {
        /* A character has one to four bytes, and no shorter part of it is valid. */
        json_t *character = NULL;
        for (size_t bytes = 1; !character && bytes <= strnlen(at, 4); bytes++)
            character = json_stringn(at, bytes);
        if (character)
            at += json_string_length(character);
        else
            *at++ = '?';
        json_decref(character);
    }
    string = need(json_string(mended));
    free(mended);
    return string;
}

static json_t *figure(double value)
{
    return isfinite(value) ? json_real(round(value * 1000) / 1000) : json_null();
}

static json_t *limit_of(uint64_t limit)
{
    return limit == UNLIMITED ? json_null() : json_integer((json_int_t)limit);
}

static json_t *string_or_null(const char *text)
{
    return *text ? string_of(text) : json_null();
}

static json_t *describe_port(const struct rcoll_port_facts *port, const struct card *card)
{
    json_t *addresses = json_array();
    for (int i = 0; i < port->address_count; i++)
        json_array_append_new(addresses, string_of(port->addresses[i]));
    /* clang-format off */
    return need(json_pack("{so si so so so si so so so so so so}",
        "device", string_of(port->device),
        "port", port->number,
        "fabric", string_of(port->fabric),
        "state", string_of(port->state),
        "gigabits_per_second", figure(port->gigabits_per_second),
        "mtu", port->mtu,
        "numa_node", port->numa_node < 0 ? json_null() : json_integer(port->numa_node),
        "near_cpus", string_of(port->cpus),
        "addresses", addresses,
        "driver", string_or_null(card->driver),
        "firmware", string_or_null(card->firmware),
        "pci_id", string_or_null(card->pci_id)));
    /* clang-format on */
}

static json_t *describe_host(const struct host *host)
{
    json_t *ports = json_array();
    for (int i = 0; i < host->port_count; i++)
        json_array_append_new(ports, describe_port(&host->ports[i], &host->cards[i]));
    /* clang-format off */
    return json_pack("{so so so so si so so so}",
        "name", string_of(host->name),
        "kernel", string_of(host->kernel),
        "machine", string_of(host->machine),
        "libibverbs", string_or_null(host->libibverbs),
        "cpus", host->cpus,
        "memlock_bytes", limit_of(host->memlock_bytes),
        "open_files", limit_of(host->open_files),
        "ports", ports);
    /* clang-format on */
}

static json_t *describe_link(const struct check *check, int from, int to)
{
    const struct link *link = link_of(check, from, to);
    /* clang-format off */
    return json_pack("{so so ss so so sb}",
        "from", string_of(check->hosts[from].name),
        "to", string_of(check->hosts[to].name),
        "path", path_names[link->path],
        "latency_us", figure(link->latency_us),
        "megabytes_per_second", figure(link->megabytes_per_second),
        "slow", link->slow);
    /* clang-format on */
}

static json_t *describe_transfer(const struct check *check, const struct transfer *transfer)
{
    int from = check->pair[0], to = check->pair[1];
    double rate = rate_of(check, from, to) * MEGABYTES_PER_GIGABIT;
    bool overlap = has_overlap_figures(transfer);
    /* clang-format off */
    return json_pack("{so so ss ss sI so so so so so so sI}",
        "from", string_of(check->hosts[from].name),
        "to", string_of(check->hosts[to].name),
        "operation", operation_names[transfer->operation],
        "memory", memory_names[transfer->memory],
        "bytes", (json_int_t)transfer->bytes,
        "megabytes_per_second", figure(transfer->megabytes_per_second),
        "share_of_rate", figure(rate > 0 ? transfer->megabytes_per_second / rate : NAN),
        "share_copied", figure(transfer->share_copied),
        "registrations_per_call", figure(transfer->registrations),
        "share_left_after_sleeping", figure(overlap ? transfer->share_left[ABSENCE_SLEEPING] : NAN),
        "share_left_after_computing", figure(overlap ? transfer->share_left[ABSENCE_COMPUTING] : NAN),
        "wrong_words", (json_int_t)transfer->wrong_words);
    /* clang-format on */
}

static json_t *describe_finding(const struct check *check, const struct finding *finding)
{
    json_t *hosts = json_array();
    for (int i = 0; i < 2 && finding->hosts[i] >= 0; i++)
        json_array_append_new(hosts, string_of(check->hosts[finding->hosts[i]].name));
    /* clang-format off */
    return json_pack("{ss ss so so ss}",
        "severity", finding->fatal ? "error" : "warning",
        "kind", finding->kind,
        "hosts", hosts,
        "problem", string_of(finding->problem),
        "remedy", finding->remedy);
    /* clang-format on */
}

/* Prints an item of an array, and frees it. */
static void print_item(json_t *item, bool first)
{
    fputs(first ? "\n  " : ",\n  ", stdout);
    /* With more digits than a double holds, 0.1 would appear as 0.10000000000000001. */
    json_dumpf(need(item), stdout, JSON_REAL_PRECISION(15));
    json_decref(item);
}

void print_json(const struct check *check)
{
    printf("{\"format\": 1, \"rcoll\": \"%s\", \"can_run\": %s,\n\"hosts\": [", RCOLL_VERSION,
           can_run(check) ? "true" : "false");
    for (int host = 0; host < check->host_count; host++)
        print_item(describe_host(&check->hosts[host]), host == 0);
    fputs("],\n\"links\": [", stdout);
    for (int from = 0; check->links && from < check->host_count; from++)
        for (int to = 0; to < check->ranks; to++)
            if (from != to)
                print_item(describe_link(check, from, to), from == 0 && to == 1);
    fputs("],\n\"transfers\": [", stdout);
    for (int i = 0; i < check->transfer_count; i++)
        print_item(describe_transfer(check, &check->transfers[i]), i == 0);
    fputs("],\n\"findings\": [", stdout);
    for (int i = 0; i < check->finding_count; i++)
        print_item(describe_finding(check, &check->findings[i]), i == 0);
    puts("]}");
}
