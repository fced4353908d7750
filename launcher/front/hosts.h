/* Host lists, in the dialects of Open MPI, MPICH and Slurm. Nothing here looks a name up. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define HOSTFILE_MOST_BYTES (1 << 20)
#ifndef MOST_HOSTS /* lowered for fuzzing, to bring it within reach */
#define MOST_HOSTS 4096
#endif

struct host {
    char *name;
    char *user;     /* to log in as, or NULL */
    int slots;      /* each mention adds its count, or 1 */
    int most_slots; /* 0 if there is no limit */
};

struct hosts {
    struct host *items;
    int count;
    bool counted; /* some host was given slots, or was repeated */
};

/* Each adds to `hosts`. `origin` names the text in errors. */
int rcoll_hosts_parse_file(struct hosts *hosts, const char *origin, const char *text, size_t length);
int rcoll_hosts_read_file(struct hosts *hosts, const char *path);
int rcoll_hosts_parse_list(struct hosts *hosts, const char *origin, const char *list);
/* Copies `host`, or adds its slots to those of an earlier mention. */
int rcoll_hosts_add(struct hosts *hosts, const struct host *host);
void rcoll_hosts_free(struct hosts *hosts);

/* Takes a list such as "n[01-03,7],gpu", and tasks for each such as "2(x4),1", or NULL. */
int rcoll_hosts_parse_slurm(struct hosts *hosts, const char *nodes, const char *tasks);
