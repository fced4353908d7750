#include "runtime/job/limits.h"

#include "runtime/base/error.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

bool rcoll_read_line(const char *path, char *line, size_t capacity)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = fgets(line, (int)capacity, file) != NULL;
    fclose(file);
    if (found)
        line[strcspn(line, "\n")] = '\0';
    return found;
}

static bool read_control(const char *folder, const char *name, char *line, size_t capacity)
{
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return rcoll_read_line(path, line, capacity);
}

static long quota_of(const char *folder, bool unified)
{
    char line[64];
    char *rest;
    if (!read_control(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", line, sizeof line))
        return INT_MAX;
    long quota = strtol(line, &rest, 10); /* "max" and -1 both mean none */
    if (quota <= 0 || (!unified && !read_control(folder, "cpu.cfs_period_us", line, sizeof line)))
        return INT_MAX;
    long period = strtol(unified ? rest : line, NULL, 10);
    return period > 0 ? (quota + period - 1) / period : INT_MAX;
}

int rcoll_cpu_quota(void)
{
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return INT_MAX;
    long least = INT_MAX;
    char line[PATH_MAX / 2];
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        bool unified = strncmp(line, "0::", 3) == 0;
        if (!unified && !strstr(line, ":cpu:") && !strstr(line, ":cpu,"))
            continue;
        const char *root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
        const char *group = strchr(line, '/');
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s%s", root, group ? group : "");
        /* Any ancestor may hold the tightest quota. */
        for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0') {
            long quota = quota_of(folder, unified);
            least = quota < least ? quota : least;
        }
    }
    fclose(groups);
    return (int)least;
}

static int open_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return 64;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

int rcoll_reserve_descriptors(int count)
{
    enum { SPARE = 8 };
    struct rlimit limit;
    rlim_t needed = (rlim_t)open_descriptors() + (rlim_t)count + SPARE;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return RCOLL_OK;
    if (limit.rlim_max < needed) {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, sizeof host - 1);
        return rcoll_fail(
            RCOLL_ERR_SYSTEM,
            "a rank on %s needs %lu descriptors, but the limit is %lu; raise it with 'ulimit -n %lu'", host,
            (unsigned long)needed, (unsigned long)limit.rlim_max, (unsigned long)needed);
    }
    /* The program keeps the room that it had, unless ours is lost in that anyway. */
    if (limit.rlim_cur < 2 * needed) {
        rlim_t wanted = limit.rlim_cur + needed;
        limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
        if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
            return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot raise the descriptor limit to %lu: %m",
                              (unsigned long)limit.rlim_cur);
    }
    return RCOLL_OK;
}
