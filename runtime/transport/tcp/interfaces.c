#include "runtime/transport/tcp/interfaces.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/parse.h"
#include "runtime/base/proc.h"
#include "runtime/base/settings.h"
#include "runtime/job/job.h"
#include "runtime/transport/ip.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdlib.h>

#define LOOKUP_PATIENCE RCOLL_SECOND

/* Whether the entry has an address that a socket can be told to reach, with no scope. */
static bool is_usable(const struct ifaddrs *interface)
{
    if (!interface->ifa_addr || !interface->ifa_netmask || !(interface->ifa_flags & IFF_UP))
        return false;
    if (interface->ifa_addr->sa_family != AF_INET6)
        return interface->ifa_addr->sa_family == AF_INET;
    struct in6_addr ip = rcoll_ip_of(interface->ifa_addr);
    return !IN6_IS_ADDR_LINKLOCAL(&ip);
}

/* ---- The settings ---- */

static bool parse_ip(const char *text, struct in6_addr *ip)
{
    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) != 1)
        return inet_pton(AF_INET6, text, ip) == 1;
    *ip = rcoll_ip_of_v4(v4);
    return true;
}

/* An item is a subnet, an address, or a pattern for an interface's name. Returns 1 if it matches, 0 if it
 * does not, and -1 if it is none of those. */
static int match_item(char *item, const struct ifaddrs *interface)
{
    char *length = item;
    struct in6_addr subnet;
    strsep(&length, "/");
    if (!parse_ip(item, &subnet)) {
        bool is_name = !length && item[strspn(item, "0123456789.")] != '\0' && !strchr(item, ' ');
        return is_name ? fnmatch(item, interface->ifa_name, 0) == 0 : -1;
    }
    long host_bits = 0;
    if (length) {
        long all_bits = strchr(item, ':') ? 128 : 32;
        long prefix = rcoll_parse_whole(length, all_bits);
        if (prefix < 0)
            return -1;
        host_bits = all_bits - prefix;
    }
    struct in6_addr ip = rcoll_ip_of(interface->ifa_addr);
    return IN6_IS_ADDR_V4MAPPED(&ip) == IN6_IS_ADDR_V4MAPPED(&subnet) &&
           rcoll_same_subnet(&ip, &subnet, 128 - (int)host_bits);
}

/* Returns 1 if any item of a setting's list matches, 0 if none does, or an error. */
static int match_list(const char *setting, const char *list, const struct ifaddrs *interface)
{
    bool any = false;
    while (*list) {
        char item[64];
        int length = (int)strcspn(list, ",");
        int match = -1;
        if (snprintf(item, sizeof item, "%.*s", length, list) < (int)sizeof item)
            match = match_item(item, interface);
        if (match < 0)
            return rcoll_fail(
                RCOLL_ERR_SETTING,
                "%s has '%.*s', which is neither an interface, such as eth0 or ib*, nor a subnet, "
                "such as 10.1.0.0/16",
                setting, length, list);
        any |= match;
        list += length + (list[length] == ',');
    }
    return any;
}

/* Returns 1 if the address is to be published, 0 if it is not, or an error. */
static int is_wanted(const struct ifaddrs *interface)
{
    int included = match_list("RCOLL_TCP_INTERFACES", rcoll_settings.tcp_interfaces, interface);
    int excluded = match_list("RCOLL_TCP_EXCLUDE", rcoll_settings.tcp_exclude, interface);
    if (included < 0 || excluded < 0)
        return RCOLL_ERR_SETTING;
    bool loopback = interface->ifa_flags & IFF_LOOPBACK;
    if (rcoll_job.one_machine)
        return loopback;
    return !loopback && !excluded && (included || !*rcoll_settings.tcp_interfaces);
}

static int explain_none(const struct ifaddrs *all)
{
    char list[256] = "";
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        if (!is_usable(one) || (one->ifa_flags & IFF_LOOPBACK))
            continue;
        char text[INET6_ADDRSTRLEN];
        size_t used = strlen(list);
        rcoll_address_text((const void *)one->ifa_addr, text);
        snprintf(list + used, sizeof list - used, "%s%s (%s)", used ? ", " : "", one->ifa_name, text);
    }
    if (rcoll_job.one_machine || !*list)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "no %s interface is up with an IP address",
                          rcoll_job.one_machine ? "loopback" : "network");
    return rcoll_fail(
        RCOLL_ERR_SETTING,
        "RCOLL_TCP_INTERFACES='%s' and RCOLL_TCP_EXCLUDE='%s' leave no address on %s, which has %s",
        rcoll_settings.tcp_interfaces, rcoll_settings.tcp_exclude, rcoll_hostname(rcoll_job.rank), list);
}

/* ---- Names and speeds ---- */

/* Returns NULL if the name is unknown, or if the name service is slow. */
static struct addrinfo *look_up(const char *name)
{
    /* These are static because the C library's thread goes on using them if this gives up. */
    static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    static struct gaicb request;
    static char asked[NI_MAXHOST];
    if (*asked && gai_error(&request) == EAI_INPROGRESS)
        return NULL;
    snprintf(asked, sizeof asked, "%s", name);
    request = (struct gaicb){.ar_name = asked, .ar_request = &hints};
    if (getaddrinfo_a(GAI_NOWAIT, (struct gaicb *[]){&request}, 1, NULL) != 0)
        return NULL;
    int64_t deadline = rcoll_running_time() + LOOKUP_PATIENCE;
    while (gai_error(&request) == EAI_INPROGRESS && rcoll_running_time() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 200 * RCOLL_MICROSECOND}, NULL);
    return gai_error(&request) == 0 ? request.ar_result : NULL;
}

static void mark_named(struct rcoll_addresses *addresses, const char *name)
{
    struct addrinfo *results = look_up(name);
    for (const struct addrinfo *result = results; result; result = result->ai_next) {
        struct in6_addr ip = rcoll_ip_of(result->ai_addr);
        for (int i = 0; i < addresses->count; i++)
            addresses->list[i].named |= IN6_ARE_ADDR_EQUAL(&ip, &addresses->list[i].ip);
    }
    if (results)
        freeaddrinfo(results);
}

static uint32_t megabits_of(const struct ifaddrs *interface)
{
    char path[64];
    char line[16];
    /* A further address of eth0 may be labelled eth0:1. */
    snprintf(path, sizeof path, "/sys/class/net/%.*s/speed", (int)strcspn(interface->ifa_name, ":"),
             interface->ifa_name);
    long speed = rcoll_read_line(path, line, sizeof line) ? strtol(line, NULL, 10) : 0;
    return speed > 0 ? (uint32_t)speed : 0;
}

uint32_t rcoll_interface_megabits(const char *address)
{
    struct in6_addr wanted;
    struct ifaddrs *all;
    if (!parse_ip(address, &wanted) || getifaddrs(&all) != 0)
        return 0;
    uint32_t megabits = 0;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        if (!is_usable(one))
            continue;
        struct in6_addr ip = rcoll_ip_of(one->ifa_addr);
        if (IN6_ARE_ADDR_EQUAL(&ip, &wanted))
            megabits = megabits_of(one);
    }
    freeifaddrs(all);
    return megabits;
}

/* ---- Listing the addresses ---- */

static int collect_addresses(const struct ifaddrs *all, struct rcoll_addresses *found)
{
    bool appraises = !rcoll_job.one_machine && rcoll_job.members[rcoll_job.rank].host == rcoll_job.rank;
    int capacity = rcoll_job.one_machine ? 1 : RCOLL_MAX_ADDRESSES;
    found->count = 0;
    for (const struct ifaddrs *one = all; one && found->count < capacity; one = one->ifa_next) {
        int wanted = is_usable(one) ? is_wanted(one) : 0;
        if (wanted < 0)
            return wanted;
        if (!wanted)
            continue;
        struct rcoll_interface_address *address = &found->list[found->count++];
        address->ip = rcoll_ip_of(one->ifa_addr);
        address->prefix = rcoll_prefix_of(one->ifa_netmask);
        address->megabits = appraises ? megabits_of(one) : 0;
        address->named = false;
    }
    if (found->count == 0)
        return explain_none(all);
    if (appraises && found->count > 1)
        mark_named(found, rcoll_hostname(rcoll_job.rank));
    return RCOLL_OK;
}

int rcoll_interfaces_list(struct rcoll_addresses *found)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot list network interfaces: %m");
    int rc = collect_addresses(all, found);
    freeifaddrs(all);
    return rc;
}
