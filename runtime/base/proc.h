/* What the kernel shows in /proc and /sys, chiefly of a process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Reads the first line of a small file, without its newline. */
bool rcoll_read_line(const char *path, char *line, size_t capacity);

struct rcoll_proc_stat {
    char state; /* a letter, as in proc(5) */
    int parent;
    bool exiting; /* though perhaps it cannot be reaped yet */
};

/* All is zero if the process is gone. */
struct rcoll_proc_stat rcoll_read_proc_stat(int pid);

/* These give false or 0 if the process is gone, or may not be looked at. */

/* Whether a line of /proc/PID/`file` contains `text`. */
bool rcoll_proc_mentions(int pid, const char *file, const char *text);
/* For each of several texts, how many lines contain it. The file is read once. */
void rcoll_proc_count_mentions(int pid, const char *file, const char *const *texts, int *counts,
                               size_t text_count);
/* Whether `entry`, a NAME=VALUE, was in the environment that the process started with. */
bool rcoll_proc_started_with(int pid, const char *entry);
/* Counts the children of the process's main thread. */
int rcoll_proc_count_children(int pid);
