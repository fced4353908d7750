/* Slurm's compressed lists. Expanding them here spares starting scontrol for every job. */
#include "launcher/front/hosts.h"

#include "launcher/common/job.h"
#include "runtime/base/error.h"
#include "runtime/base/parse.h"

#include <stdio.h>
#include <string.h>

enum { NAME_BYTES = 256, MOST_DIGITS = 9 };

/* Moves past a number. Returns -1 if there is none. */
static int take_number(const char **text)
{
    return (int)rcoll_scan_whole(text, 999999999);
}

static bool take(const char **text, const char *expected)
{
    if (!rcoll_starts_with(*text, expected))
        return false;
    *text += strlen(expected);
    return true;
}

/* Adds every name that starts with the `used` bytes of `name` and goes on as `pattern` says. Returns
 * where the pattern ends, or NULL. Each level lengthens the name, which bounds the depth. */
// NOLINTNEXTLINE(misc-no-recursion)
static const char *expand(struct hosts *hosts, char name[NAME_BYTES], int used, const char *pattern)
{
    int plain = (int)strcspn(pattern, "[,");
    used += snprintf(name + used, (size_t)(NAME_BYTES - used), "%.*s", plain, pattern);
    pattern += plain;
    if (used + MOST_DIGITS >= NAME_BYTES - 1)
        return NULL;
    if (!take(&pattern, "[")) {
        int before = hosts->count;
        rcoll_hosts_add(hosts, &(struct host){.name = name, .slots = 1});
        return hosts->count > before ? pattern : NULL;
    }

    const char *bracket = strchr(pattern, ']');
    const char *end = NULL;
    do {
        int width = (int)strspn(pattern, "0123456789");
        int first = take_number(&pattern);
        int last = take(&pattern, "-") ? take_number(&pattern) : first;
        if (!bracket || width > MOST_DIGITS || first < 0 || last < first)
            return NULL;
        for (int number = first; number <= last; number++) {
            int digits = snprintf(name + used, (size_t)(NAME_BYTES - used), "%0*d", width, number);
            end = expand(hosts, name, used + digits, bracket + 1);
            if (!end)
                return NULL;
        }
    } while (take(&pattern, ","));
    return pattern == bracket ? end : NULL;
}

static bool assign_slots(struct hosts *hosts, const char *tasks)
{
    int next = 0;
    do {
        int slots = take_number(&tasks);
        int repeats = 1;
        if (take(&tasks, "(x")) {
            repeats = take_number(&tasks);
            if (!take(&tasks, ")"))
                return false;
        }
        if (slots < 1 || slots > JOB_MOST_RANKS || repeats < 1 || repeats > hosts->count - next)
            return false;
        while (repeats-- > 0)
            hosts->items[next++].slots = slots;
    } while (take(&tasks, ","));
    hosts->counted = true;
    return !*tasks && next == hosts->count;
}

int rcoll_hosts_parse_slurm(struct hosts *hosts, const char *nodes, const char *tasks)
{
    char name[NAME_BYTES];
    const char *rest = nodes;
    do
        rest = expand(hosts, name, 0, rest);
    while (rest && take(&rest, ","));
    if (!rest)
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "SLURM_JOB_NODELIST is '%.200s', which is not a list of 1 to %d nodes", nodes,
                          MOST_HOSTS);
    if (tasks && !assign_slots(hosts, tasks))
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "SLURM_TASKS_PER_NODE is '%.200s', which does not fit the %d nodes", tasks,
                          hosts->count);
    return RCOLL_OK;
}
