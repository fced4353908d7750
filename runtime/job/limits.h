/* The limits that a container or a shell puts on this process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How many CPUs' worth of time its cgroup allows, rounded up; INT_MAX if there is no quota. */
int rcoll_cpu_quota(void);
/* Makes room for `count` more descriptors, or says what limit is needed. */
int rcoll_reserve_descriptors(int count);

/* Reads the first line of a small file, without its newline. */
bool rcoll_read_line(const char *path, char *line, size_t capacity);
