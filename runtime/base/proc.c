#include "runtime/base/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

/* Fields of /proc/PID/stat, as proc(5) numbers them, and the kernel's PF_EXITING. */
enum { STAT_NAME = 2, STAT_STATE = 3, STAT_PARENT = 4, STAT_FLAGS = 9, FLAG_EXITING = 4 };

static const char *field_of(const char *text, int field)
{
    const char *at = strrchr(text, ')'); /* the name may hold anything */
    for (int passed = STAT_NAME; at && passed < field; passed++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

struct rcoll_proc_stat rcoll_read_proc_stat(int pid)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (struct rcoll_proc_stat){0};
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length < 0 ? 0 : length] = '\0';
    return (struct rcoll_proc_stat){
        .state = *field_of(text, STAT_STATE),
        .parent = (int)strtol(field_of(text, STAT_PARENT), NULL, 10),
        .exiting = strtoul(field_of(text, STAT_FLAGS), NULL, 10) & FLAG_EXITING,
    };
}

/* Sets each of `counts` to how many items of /proc/PID/`file` match the text of the same index. */
static void count_items(int pid, const char *file, char separator,
                        bool (*matches)(const char *item, const char *text), const char *const *texts,
                        int *counts, size_t text_count)
{
    memset(counts, 0, text_count * sizeof *counts);
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return;
    char *item = NULL;
    size_t capacity = 0;
    while (getdelim(&item, &capacity, separator, stream) > 0)
        for (size_t i = 0; i < text_count; i++)
            counts[i] += matches(item, texts[i]);
    free(item);
    fclose(stream);
}

static bool contains(const char *item, const char *text)
{
    return strstr(item, text) != NULL;
}

static bool equals(const char *item, const char *text)
{
    return strcmp(item, text) == 0;
}

void rcoll_proc_count_mentions(int pid, const char *file, const char *const *texts, int *counts,
                               size_t text_count)
{
    count_items(pid, file, '\n', contains, texts, counts, text_count);
}

bool rcoll_proc_mentions(int pid, const char *file, const char *text)
{
    int count;
    rcoll_proc_count_mentions(pid, file, &text, &count, 1);
    return count > 0;
}

bool rcoll_proc_started_with(int pid, const char *entry)
{
    int count;
    count_items(pid, "environ", '\0', equals, &entry, &count, 1);
    return count > 0;
}

int rcoll_proc_count_children(int pid)
{
    char file[48];
    snprintf(file, sizeof file, "task/%d/children", pid);
    const char *any = "";
    int count;
    count_items(pid, file, ' ', contains, &any, &count, 1);
    return count;
}
