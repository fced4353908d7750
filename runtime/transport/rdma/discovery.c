/* Finds this host's RDMA ports, puts them in order for this rank, and listens on their addresses. */
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/transport/rdma/devices.h"
#include "runtime/transport/rdma/inventory.h"
#include "runtime/transport/rdma/private.h"

#include <errno.h>
#include <hwloc/linux.h>
#include <hwloc/openfabrics-verbs.h>
#include <math.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_FOUND = 128, MAX_ADDRESSES_PER_PORT = 6, BACKLOG = 1024, GID_PREFIX_BITS = 64 };

struct discovery {
    struct found {
        struct rdma_port port;
        bool active;
        struct rdma_address addresses[MAX_ADDRESSES_PER_PORT];
        struct rdma_listener listeners[MAX_ADDRESSES_PER_PORT];
        size_t address_count;
    } found[MAX_FOUND];
    struct rcoll_device_port ports[MAX_FOUND];
    struct rcoll_device_choice choices[MAX_FOUND];
    int count;
};

enum rdma_fabric rcoll_rdma_fabric_of(const struct ibv_device *device, const struct ibv_port_attr *state)
{
    if (device->transport_type == IBV_TRANSPORT_IWARP)
        return RDMA_IWARP;
    if (device->transport_type != IBV_TRANSPORT_IB)
        return RDMA_DATAGRAMS_ONLY;
    return state->link_layer == IBV_LINK_LAYER_ETHERNET ? RDMA_ROCE : RDMA_INFINIBAND;
}

static void add_ports(struct discovery *discovery, struct ibv_context *verbs)
{
    struct ibv_device_attr device;
    if (ibv_query_device(verbs, &device) != 0)
        return;
    const char *name = ibv_get_device_name(verbs->device);
    for (int number = 1; number <= device.phys_port_cnt && discovery->count < MAX_FOUND; number++) {
        struct ibv_port_attr state;
        if (ibv_query_port(verbs, (uint8_t)number, &state) != 0)
            continue;
        discovery->ports[discovery->count] = (struct rcoll_device_port){
            .device = name,
            .number = number,
            .gigabits_per_second = rcoll_rdma_gigabits_per_second(verbs->device, number)};
        struct found *found = &discovery->found[discovery->count++];
        struct rdma_port *port = &found->port;
        found->active = state.state == IBV_PORT_ACTIVE;
        port->verbs = verbs;
        port->number = (uint8_t)number;
        port->longest_write = state.max_msg_sz ? state.max_msg_sz : SIZE_MAX;
        port->fabric = rcoll_rdma_fabric_of(verbs->device, &state);
        snprintf(port->name, sizeof port->name, device.phys_port_cnt > 1 ? "%s:%u" : "%s", name,
                 port->number);
    }
}

static bool is_bound_to(const struct rdma_cm_id *id, const struct rdma_port *port)
{
    return id->verbs == port->verbs && id->port_num == port->number;
}

/* Binding tells which port, if any, has an address. That leaves out bridges and plain Ethernet. */
struct rdma_cm_id *rcoll_rdma_bind_interface(struct rdma_event_channel *events,
                                             const struct ifaddrs *interface)
{
    struct sockaddr *address = interface->ifa_addr;
    struct rdma_cm_id *id;
    if (!address || !interface->ifa_netmask ||
        (address->sa_family != AF_INET && address->sa_family != AF_INET6) ||
        (interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP ||
        rdma_create_id(events, &id, NULL, RDMA_PS_TCP) != 0)
        return NULL;
    if (rdma_bind_addr(id, address) == 0 && id->verbs)
        return id;
    rdma_destroy_id(id);
    return NULL;
}

/* Takes ownership of the listener's id. */
static void add_address(struct discovery *discovery, struct rdma_address address,
                        struct rdma_listener listener)
{
    address.service = rdma_get_src_port(listener.id);
    for (int i = 0; i < discovery->count; i++) {
        struct found *found = &discovery->found[i];
        if (!is_bound_to(listener.id, &found->port) || found->address_count == MAX_ADDRESSES_PER_PORT)
            continue;
        found->addresses[found->address_count] = address;
        found->listeners[found->address_count++] = listener;
        discovery->ports[i].usable = found->active && found->port.fabric != RDMA_DATAGRAMS_ONLY;
        return;
    }
    rdma_destroy_id(listener.id);
}

static void add_interface(struct discovery *discovery, const struct ifaddrs *interface)
{
    struct rdma_cm_id *id = rcoll_rdma_bind_interface(rcoll_rdma.events, interface);
    if (!id)
        return;
    struct rdma_address address = {.ip = rcoll_ip_of(interface->ifa_addr),
                                   .prefix_bits = rcoll_prefix_of(interface->ifa_netmask)};
    add_address(discovery, address, (struct rdma_listener){id, if_nametoindex(interface->ifa_name)});
}

/* A port's first GID is its own, and its first partition key is normally that of the default partition. */
static void add_gid(struct discovery *discovery, const struct rdma_port *port)
{
    struct rdma_address address = {.prefix_bits = GID_PREFIX_BITS, .is_gid = true};
    union ibv_gid gid;
    __be16 key;
    struct rdma_cm_id *id;
    if (ibv_query_gid(port->verbs, port->number, 0, &gid) != 0 ||
        ibv_query_pkey(port->verbs, port->number, 0, &key) != 0 ||
        rdma_create_id(rcoll_rdma.events, &id, NULL, rdma_port_space_of(&address)) != 0)
        return;
    memcpy(&address.ip, &gid, sizeof gid);
    union rdma_socket_address here = rcoll_rdma_socket_address(&address, 0, ntohs(key));
    if (rdma_bind_addr(id, &here.any) == 0)
        add_address(discovery, address, (struct rdma_listener){id, ntohs(key)});
    else
        rdma_destroy_id(id);
}

/* Discovering I/O takes a tenth of a second, so devices are placed by sysfs unless a file has them. */
static hwloc_topology_t load_topology(void)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return NULL;
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (getenv("HWLOC_XMLFILE"))
        hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (hwloc_topology_load(topology) == 0)
        return topology;
    hwloc_topology_destroy(topology);
    return NULL;
}

static int choose(struct discovery *discovery)
{
    int usable = 0;
    for (int i = 0; i < discovery->count; i++)
        usable += discovery->ports[i].usable;
    hwloc_topology_t topology = usable > 1 ? load_topology() : NULL;
    hwloc_cpuset_t local_cpus[MAX_FOUND] = {0};
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    bool placed = topology && cpus && hwloc_linux_get_tid_cpubind(topology, 0, cpus) == 0;
    for (int i = 0; placed && i < discovery->count; i++) {
        struct ibv_device *device = discovery->found[i].port.verbs->device;
        local_cpus[i] = hwloc_bitmap_alloc();
        if (local_cpus[i] && hwloc_ibv_get_device_cpuset(topology, device, local_cpus[i]) == 0)
            discovery->ports[i].cpus = local_cpus[i];
    }

    int on_host = 0;
    for (int rank = 0; rank < rcoll_job.rank; rank++)
        on_host += rcoll_job.members[rank].host == rcoll_job.members[rcoll_job.rank].host;
    int chosen = rcoll_devices_choose(placed ? topology : NULL, cpus, on_host, rcoll_settings.devices,
                                      discovery->ports, discovery->count, discovery->choices);
    for (int i = 0; i < discovery->count; i++)
        hwloc_bitmap_free(local_cpus[i]);
    hwloc_bitmap_free(cpus);
    if (topology)
        hwloc_topology_destroy(topology);
    return chosen;
}

/* Explains why no port is usable, by the one that is closest to working. */
static int explain_no_port(const struct discovery *discovery)
{
    const struct found *best = NULL;
    for (int i = 0; i < discovery->count; i++)
        if (rcoll_devices_admit(rcoll_settings.devices, &discovery->ports[i]) &&
            (!best || discovery->found[i].active > best->active))
            best = &discovery->found[i];
    if (!best)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "no RDMA device answers: see 'ibv_devinfo'");
    if (best->port.fabric == RDMA_DATAGRAMS_ONLY)
        return rcoll_fail(RCOLL_ERR_SYSTEM,
                          "RDMA device %s has no reliable connections (RC), which rcoll needs; "
                          "AWS's EFA and Cisco's usNIC have only datagrams",
                          best->port.name);
    bool infiniband = best->port.fabric == RDMA_INFINIBAND;
    if (!best->active)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "RDMA port %s is down: check its cable, %s, and 'rdma link'",
                          best->port.name, infiniband ? "the subnet manager" : "its network interface");
    return rcoll_fail(RCOLL_ERR_SYSTEM, "RDMA port %s has no IP address: %s", best->port.name,
                      infiniband ? "its GID cannot be used either, so set up IPoIB ('modprobe ib_ipoib')"
                                 : "give its network interface one with 'ip address add'");
}

static int use_port(struct discovery *discovery, struct rcoll_device_choice choice)
{
    struct found *found = &discovery->found[choice.port];
    int index = rcoll_rdma.port_count++;
    bool listening = false;
    rcoll_rdma.ports[index] = found->port;
    rcoll_rdma.ports[index].tier = choice.tier;
    for (size_t i = 0; i < found->address_count && rcoll_rdma.address_count < RDMA_MAX_ADDRESSES; i++) {
        struct rdma_listener listener = found->listeners[i];
        struct rdma_address address = found->addresses[i];
        if (rcoll_rdma_set_service_level(listener.id) != RCOLL_OK)
            return RCOLL_ERR_SYSTEM;
        if (rdma_listen(listener.id, BACKLOG) != 0) {
            /* iWARP refuses an IPv6 address that is still being checked for duplicates. Others may serve. */
            if (errno == EADDRNOTAVAIL && (listening || i + 1 < found->address_count))
                continue;
            return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot listen on %s: %m", found->port.name);
        }
        listening = true;
        address.fabric = (uint8_t)found->port.fabric;
        address.port = (uint8_t)index;
        address.tier = (uint8_t)choice.tier;
        address.gigabits = (uint16_t)ceil(discovery->ports[choice.port].gigabits_per_second);
        rcoll_rdma.addresses[rcoll_rdma.address_count] = address;
        rcoll_rdma.listeners[rcoll_rdma.address_count++] = listener;
        found->listeners[i].id = NULL;
    }
    return RCOLL_OK;
}

static int discover(struct discovery *discovery)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot list network interfaces: %m");
    for (struct ibv_context **device = rcoll_rdma.devices; *device; device++)
        add_ports(discovery, *device);
    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next)
        add_interface(discovery, interface);
    freeifaddrs(interfaces);
    /* Even a port with an IP address listens at its GID, as a peer may have none. Coming last, the GID is
     * tried after the IP addresses of the same subnet. */
    for (const struct found *found = discovery->found; found < discovery->found + discovery->count; found++)
        if (found->active && found->port.fabric == RDMA_INFINIBAND)
            add_gid(discovery, &found->port);

    int chosen = choose(discovery);
    if (chosen <= 0)
        return chosen < 0 ? chosen : explain_no_port(discovery);
    int rc = RCOLL_OK;
    for (int i = 0; i < chosen && i < RDMA_MAX_PORTS && rc == RCOLL_OK; i++)
        rc = use_port(discovery, discovery->choices[i]);
    return rc;
}

int rcoll_rdma_discover_ports(void)
{
    struct discovery *discovery = calloc(1, sizeof *discovery);
    if (!discovery)
        return rcoll_fail(RCOLL_ERR_MEMORY, "no memory to list RDMA ports");
    int rc = discover(discovery);
    for (const struct found *found = discovery->found; found < discovery->found + discovery->count; found++)
        for (size_t i = 0; i < found->address_count; i++)
            if (found->listeners[i].id)
                rdma_destroy_id(found->listeners[i].id);
    free(discovery);
    return rc;
}

void rcoll_rdma_stop_listening(void)
{
    for (size_t i = 0; i < rcoll_rdma.address_count; i++) {
        if (rcoll_rdma.listeners[i].id)
            rdma_destroy_id(rcoll_rdma.listeners[i].id);
        rcoll_rdma.listeners[i].id = NULL;
    }
}

struct rdma_port *rcoll_rdma_port_of(const struct rdma_cm_id *id)
{
    EACH_PORT (port)
        if (is_bound_to(id, port))
            return port;
    return NULL;
}
