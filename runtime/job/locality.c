/* This reads two files. A whole hwloc topology would take thousands on a large host, in every rank, and not
 * every launcher passes one on. */
#include "runtime/job/locality.h"

#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/parse.h"

#include <glob.h>
#include <hwloc/linux.h>
#include <limits.h>
#include <stdio.h>

static bool covers(hwloc_const_bitmap_t part, const cpu_set_t *cpus)
{
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus) && !hwloc_bitmap_isset(part, cpu))
            return false;
    return true;
}

/* Finds the NUMA node or cache that holds all of `cpus`. `masks` is a pattern for files in the first CPU's
 * folder. The last match counts, which for caches is the highest level. */
static int32_t find_part(const char *folder, const char *masks, const cpu_set_t *cpus)
{
    int first = 0;
    while (first < CPU_SETSIZE && !CPU_ISSET(first, cpus))
        first++;
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/cpu%d/%s", folder, first, masks);

    glob_t found = {0};
    hwloc_bitmap_t part = hwloc_bitmap_alloc();
    bool confined = part && glob(pattern, 0, NULL, &found) == 0 &&
                    hwloc_linux_read_path_as_cpumask(found.gl_pathv[found.gl_pathc - 1], part) == 0 &&
                    covers(part, cpus);
    int32_t name = confined ? hwloc_bitmap_first(part) : RCOLL_UNCONFINED;
    hwloc_bitmap_free(part);
    globfree(&found);
    return name;
}

struct rcoll_locality rcoll_locality_find(const char *folder, const cpu_set_t *cpus)
{
    return (struct rcoll_locality){.node = find_part(folder, "node[0-9]*/cpumap", cpus),
                                   .cache = find_part(folder, "cache/index[0-9]/shared_cpu_map", cpus)};
}

/* Reads HOST[.NODE[.CACHE]], and returns what follows it, or NULL. */
static const char *read_item(const char *text, struct rcoll_locality *locality)
{
    *locality = (struct rcoll_locality){.node = RCOLL_UNCONFINED, .cache = RCOLL_UNCONFINED};
    int32_t *fields[] = {&locality->pretend_host, &locality->node, &locality->cache};
    for (size_t i = 0; i < RCOLL_LENGTH(fields); i++, text++) {
        *fields[i] = (int32_t)rcoll_scan_whole(&text, INT32_MAX);
        if (*fields[i] < 0)
            return NULL;
        if (*text != '.')
            return !*text || *text == ',' ? text : NULL;
    }
    return NULL;
}

int rcoll_locality_pretend(struct rcoll_locality *locality, const char *list, int rank)
{
    int count = 1;
    for (const char *c = list; *c; c++)
        count += *c == ',';
    const char *text = list;
    for (int i = 0; *list && i < count; i++, text++) {
        struct rcoll_locality item;
        text = read_item(text, &item);
        if (!text)
            return rcoll_fail(RCOLL_ERR_SETTING,
                              "RCOLL_PRETEND_HOSTS is '%s', but must be a list of HOST[.NODE[.CACHE]], "
                              "such as 0,0,1",
                              list);
        if (i == rank % count)
            *locality = item;
    }
    return RCOLL_OK;
}
