#include "runtime/transport/rdma/inventory.h"

#include "runtime/base/parse.h"
#include "runtime/base/proc.h"
#include "runtime/transport/rdma/private.h"

#include <limits.h>
#include <math.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool read_attribute(const struct ibv_device *device, const char *name, char *line, size_t capacity)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", device->ibdev_path, name);
    return rcoll_read_line(path, line, capacity);
}

double rcoll_rdma_gigabits_per_second(const struct ibv_device *device, int number)
{
    char name[32];
    char line[64]; /* such as "2.5 Gb/sec (1X SDR)" */
    snprintf(name, sizeof name, "ports/%d/rate", number);
    if (!read_attribute(device, name, line, sizeof line))
        return 0;
    line[strcspn(line, " ")] = '\0';
    return fmax(0, rcoll_parse_decimal(line));
}

static const char *state_name(enum ibv_port_state state)
{
    switch (state) {
    case IBV_PORT_ACTIVE: return "active";
    case IBV_PORT_INIT: return "initializing";
    case IBV_PORT_ARMED: return "armed";
    default: return "down";
    }
}

static void describe(struct ibv_device *device, int number, const struct ibv_port_attr *state,
                     struct rcoll_port_facts *port)
{
    static const char *const fabrics[] = {[RDMA_INFINIBAND] = "InfiniBand",
                                          [RDMA_ROCE] = "RoCE",
                                          [RDMA_IWARP] = "iWARP",
                                          [RDMA_DATAGRAMS_ONLY] = "datagrams only"};
    *port = (struct rcoll_port_facts){.number = number,
                                      .active = state->state == IBV_PORT_ACTIVE,
                                      .mtu = 128 << state->active_mtu,
                                      .numa_node = -1};
    snprintf(port->device, sizeof port->device, "%s", ibv_get_device_name(device));
    snprintf(port->state, sizeof port->state, "%s", state_name(state->state));
    snprintf(port->fabric, sizeof port->fabric, "%s", fabrics[rcoll_rdma_fabric_of(device, state)]);
    port->gigabits_per_second = rcoll_rdma_gigabits_per_second(device, number);
    char line[64];
    if (read_attribute(device, "device/numa_node", line, sizeof line))
        port->numa_node = (int)strtol(line, NULL, 10);
    read_attribute(device, "device/local_cpulist", port->cpus, sizeof port->cpus);
}

static int list_ports(struct rcoll_port_facts *ports, int capacity)
{
    int count = 0;
    struct ibv_device **devices = ibv_get_device_list(NULL);
    for (struct ibv_device **device = devices; device && *device; device++) {
        struct ibv_context *verbs = ibv_open_device(*device);
        struct ibv_device_attr limits;
        struct ibv_port_attr state;
        if (!verbs)
            continue;
        int numbers = ibv_query_device(verbs, &limits) == 0 ? limits.phys_port_cnt : 0;
        for (int number = 1; number <= numbers && count < capacity; number++)
            if (ibv_query_port(verbs, (uint8_t)number, &state) == 0)
                describe(*device, number, &state, &ports[count++]);
        ibv_close_device(verbs);
    }
    if (devices)
        ibv_free_device_list(devices);
    return count;
}

static bool is_set(const char *interface, const char *setting)
{
    char path[PATH_MAX];
    char line[16];
    snprintf(path, sizeof path, "/proc/sys/net/ipv4/conf/%s/%s", interface, setting);
    return rcoll_read_line(path, line, sizeof line) && strcmp(line, "0") != 0;
}

/* By default, Linux answers an ARP request for any of its addresses on every interface that hears it. */
static bool answers_for_others(const char *interface)
{
    return !is_set("all", "arp_ignore") && !is_set(interface, "arp_ignore") && !is_set("all", "arp_filter") &&
           !is_set(interface, "arp_filter");
}

static bool is_ipv4_with_arp(const struct ifaddrs *interface)
{
    return interface->ifa_addr && interface->ifa_addr->sa_family == AF_INET &&
           (interface->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK | IFF_NOARP)) == IFF_RUNNING;
}

/* A peer that gets the rival's answer sends its RDMA packets to a card that does not have the address. */
static void find_arp_rival(const struct ifaddrs *interfaces, const struct ifaddrs *own,
                           struct rcoll_port_facts *port)
{
    if (!is_ipv4_with_arp(own))
        return;
    struct in6_addr own_ip = rcoll_ip_of(own->ifa_addr);
    for (const struct ifaddrs *other = interfaces; other; other = other->ifa_next) {
        if (!is_ipv4_with_arp(other))
            continue;
        struct in6_addr other_ip = rcoll_ip_of(other->ifa_addr);
        if (!rcoll_same_subnet(&own_ip, &other_ip, rcoll_prefix_of(own->ifa_netmask)))
            continue;
        /* An address may have a label such as eth0:1 in place of its interface's name. */
        unsigned index = if_nametoindex(other->ifa_name);
        char name[IF_NAMESIZE];
        if (index != if_nametoindex(own->ifa_name) && if_indextoname(index, name) && answers_for_others(name))
            snprintf(port->arp_rival, sizeof port->arp_rival, "%s", name);
    }
}

static void place_address(struct rdma_event_channel *events, const struct ifaddrs *interfaces,
                          const struct ifaddrs *interface, struct rcoll_port_facts *ports, int count)
{
    struct rdma_cm_id *id = rcoll_rdma_bind_interface(events, interface);
    if (!id)
        return;
    for (struct rcoll_port_facts *port = ports; port < ports + count; port++) {
        if (port->number != id->port_num || strcmp(port->device, ibv_get_device_name(id->verbs->device)) != 0)
            continue;
        find_arp_rival(interfaces, interface, port);
        if (port->address_count < RCOLL_LISTED_ADDRESSES &&
            getnameinfo(interface->ifa_addr, sizeof(struct sockaddr_in6),
                        port->addresses[port->address_count], sizeof *port->addresses, NULL, 0,
                        NI_NUMERICHOST) == 0)
            port->address_count++;
    }
    rdma_destroy_id(id);
}

int rcoll_rdma_inventory(struct rcoll_port_facts *ports, int capacity)
{
    int count = list_ports(ports, capacity);
    struct rdma_event_channel *events = count > 0 ? rdma_create_event_channel() : NULL;
    struct ifaddrs *interfaces;
    if (events && getifaddrs(&interfaces) == 0) {
        for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next)
            place_address(events, interfaces, at, ports, count);
        freeifaddrs(interfaces);
    }
    if (events)
        rdma_destroy_event_channel(events);
    return count;
}
