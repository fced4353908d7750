#include "runtime/memory/mappings.h"

#include "runtime/base/proc.h"

#include <stdlib.h>
#include <string.h>

FILE *rcoll_mappings_open(void)
{
    /* /proc/self/maps is empty once the main thread has exited. */
    return fopen("/proc/thread-self/maps", "re");
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". Anonymous memory has no device and no inode. */
bool rcoll_mappings_next(FILE *list, struct rcoll_mapping *mapping)
{
    char line[128];
    char *at;
    if (!fgets(line, sizeof line, list))
        return false;
    mapping->range.start = strtoul(line, &at, 16);
    mapping->range.end = strtoul(at + 1, &at, 16);
    static const char anonymous[] = "p 00000000 00:00 0 ";
    size_t skipped = strlen(" rwx");
    mapping->private_anonymous =
        strlen(at) > skipped && strncmp(at + skipped, anonymous, strlen(anonymous)) == 0;
    while (!strchr(line, '\n') && fgets(line, sizeof line, list))
        continue;
    return true;
}

static unsigned long max_map_count(void)
{
    enum { KERNEL_DEFAULT = 65530 };
    char text[32];
    bool known = rcoll_read_line("/proc/sys/vm/max_map_count", text, sizeof text);
    return known ? strtoul(text, NULL, 10) : KERNEL_DEFAULT;
}

bool rcoll_mappings_are_scarce(void)
{
    FILE *list = rcoll_mappings_open();
    if (!list)
        return true;
    unsigned long count = 0;
    for (struct rcoll_mapping mapping; rcoll_mappings_next(list, &mapping);)
        count++;
    fclose(list);
    return count > max_map_count() / 2;
}
