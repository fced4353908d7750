#include "runtime/transport/rdma/devices.h"

#include "runtime/base/error.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* An item of the list is DEVICE or DEVICE:PORT, and ends at a comma. */
static bool item_matches(const char *item, const struct rcoll_device_port *port)
{
    char full[128];
    size_t length = strcspn(item, ",");
    size_t full_length = (size_t)snprintf(full, sizeof full, "%s:%d", port->device, port->number);
    return (length == strlen(port->device) || length == full_length) && strncmp(item, full, length) == 0;
}

static const char *next_item(const char *item)
{
    const char *comma = strchr(item, ',');
    return comma ? comma + 1 : NULL;
}

bool rcoll_devices_admit(const char *wanted, const struct rcoll_device_port *port)
{
    for (const char *item = wanted; item; item = next_item(item))
        if (item_matches(item, port))
            return true;
    return !*wanted;
}

static int check_names(const char *wanted, const struct rcoll_device_port *ports, int count)
{
    for (const char *item = *wanted ? wanted : NULL; item; item = next_item(item)) {
        bool found = false;
        for (int i = 0; i < count; i++)
            found |= item_matches(item, &ports[i]);
        if (found)
            continue;
        char present[256] = "none";
        size_t used = 0;
        for (int i = 0; i < count && used < sizeof present; i++)
            used += (size_t)snprintf(present + used, sizeof present - used, "%s%s:%d", i ? ", " : "",
                                     ports[i].device, ports[i].number);
        return rcoll_fail(RCOLL_ERR_SETTING, "RCOLL_DEVICES names '%.*s', but this host's RDMA ports are %s",
                          (int)strcspn(item, ","), item, present);
    }
    return RCOLL_OK;
}

static hwloc_const_cpuset_t local_cpus_of(hwloc_topology_t topology, const struct rcoll_device_port *port)
{
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_osdev(topology, device));)
        if (device->name && strcmp(device->name, port->device) == 0)
            return hwloc_get_non_io_ancestor_obj(topology, device)->cpuset;
    return port->cpus ? port->cpus : hwloc_topology_get_topology_cpuset(topology);
}

/* The number of CPUs in the smallest part of the machine that holds both the rank and the port. */
static int distance(hwloc_topology_t topology, hwloc_const_cpuset_t cpus,
                    const struct rcoll_device_port *port)
{
    hwloc_const_cpuset_t local_cpus = local_cpus_of(topology, port);
    hwloc_obj_t part = hwloc_get_obj_covering_cpuset(topology, cpus);
    if (!part)
        part = hwloc_get_root_obj(topology);
    while (part->parent && !hwloc_bitmap_isincluded(local_cpus, part->cpuset))
        part = part->parent;
    return hwloc_bitmap_weight(part->cpuset);
}

/* A rank's position in the round robin over equally near ports. Neighbours in the machine get consecutive
 * positions, however the launcher numbered them. */
static int position_of(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, int rank)
{
    if (!topology || hwloc_bitmap_weight(cpus) <= 0 ||
        hwloc_bitmap_isincluded(hwloc_topology_get_allowed_cpuset(topology), cpus))
        return rank;
    int first = 0;
    int cores = 0;
    hwloc_obj_t core = NULL;
    while ((core = hwloc_get_next_obj_covering_cpuset_by_type(topology, cpus, HWLOC_OBJ_CORE, core)))
        if (cores++ == 0)
            first = (int)core->logical_index;
    return cores ? first / cores : hwloc_bitmap_first(cpus) / hwloc_bitmap_weight(cpus);
}

struct merit {
    int distance;
    double rate;
};

static const struct merit left_out = {INT_MAX, 0};

static bool is_better(struct merit a, struct merit b)
{
    return a.distance != b.distance ? a.distance < b.distance : a.rate > b.rate;
}

int rcoll_devices_choose(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, int rank, const char *wanted,
                         const struct rcoll_device_port *ports, int count,
                         struct rcoll_device_choice *choices)
{
    int rc = check_names(wanted, ports, count);
    if (rc != RCOLL_OK || count <= 0)
        return rc;

    double best_rate = 0;
    for (int i = 0; i < count; i++)
        if (ports[i].usable)
            best_rate = fmax(best_rate, ports[i].gigabits_per_second);

    struct merit merits[count];
    for (int i = 0; i < count; i++) {
        double rate = ports[i].gigabits_per_second;
        /* A card that is so much slower is there for management or storage, however near it is. */
        bool slow = !*wanted && rate > 0 && rate < best_rate / 2;
        if (!ports[i].usable || slow || !rcoll_devices_admit(wanted, &ports[i]))
            merits[i] = left_out;
        else if (*wanted)
            merits[i] = (struct merit){0};
        else
            merits[i] = (struct merit){topology ? distance(topology, cpus, &ports[i]) : 0, rate};
    }

    int position = position_of(topology, cpus, rank);
    int chosen = 0;
    for (int tier = 0;; tier++) {
        struct merit best = left_out;
        int equals = 0;
        for (int i = 0; i < count; i++) {
            if (is_better(merits[i], best)) {
                best = merits[i];
                equals = 0;
            }
            equals += !is_better(best, merits[i]);
        }
        if (!is_better(best, left_out))
            return chosen;
        for (int i = 0, place = equals - position % equals; i < count; i++)
            if (!is_better(best, merits[i])) {
                choices[chosen + place++ % equals] = (struct rcoll_device_choice){i, tier};
                merits[i] = left_out;
            }
        chosen += equals;
    }
}
