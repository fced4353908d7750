/* The part of limits.h that concerns control groups. The launcher compiles it too. */
#include "runtime/job/limits.h"

#include "runtime/base/proc.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool read_control(const char *folder, const char *name, char *line, size_t capacity)
{
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return rcoll_read_line(path, line, capacity);
}

static double quota_of(const char *folder, bool unified)
{
    char line[64];
    char *rest;
    if (!read_control(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", line, sizeof line))
        return INFINITY;
    long quota = strtol(line, &rest, 10); /* "max" and -1 both mean none */
    if (quota <= 0 || (!unified && !read_control(folder, "cpu.cfs_period_us", line, sizeof line)))
        return INFINITY;
    long period = strtol(unified ? rest : line, NULL, 10);
    return period > 0 ? (double)quota / (double)period : INFINITY;
}

double rcoll_cgroup_cpus(const char *membership, const char *mounts)
{
    FILE *groups = fopen(membership, "re");
    if (!groups)
        return INFINITY;
    double least = INFINITY;
    char line[PATH_MAX / 2];
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        bool unified = strncmp(line, "0::", 3) == 0;
        if (!unified && !strstr(line, ":cpu:") && !strstr(line, ":cpu,") && !strstr(line, ",cpu:"))
            continue;
        const char *group = strchr(line, '/');
        char folder[PATH_MAX];
        size_t root = (size_t)snprintf(folder, sizeof folder, "%s%s", mounts, unified ? "" : "/cpu");
        snprintf(folder + root, sizeof folder - root, "%s", group ? group : "");
        /* Any ancestor may hold the tightest quota. */
        for (; strlen(folder) >= root; *strrchr(folder, '/') = '\0') {
            double quota = quota_of(folder, unified);
            least = quota < least ? quota : least;
        }
    }
    fclose(groups);
    return least;
}

double rcoll_cpu_share(void)
{
    return rcoll_cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup");
}

int rcoll_cpu_quota(void)
{
    double share = rcoll_cpu_share();
    if (share >= INT_MAX)
        return INT_MAX;
    int whole = (int)share;
    return whole < share ? whole + 1 : whole;
}
