/* Host lists, in the dialects of Open MPI, MPICH and the batch systems. Nothing here looks a name up. */
#pragma once

#include <stdbool.h>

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
    bool counted;  /* some host was given slots, or was repeated */
    bool has_ifhn; /* some host had MPICH's choice of interface, which is not used */
};

/* Each adds to `hosts`. `origin` names the text in errors. */
int rcoll_hosts_parse_line(void *hosts, char *line);
int rcoll_hosts_read_file(struct hosts *hosts, const char *path);
int rcoll_hosts_parse_list(struct hosts *hosts, const char *origin, const char *list);
/* Copies `host`, or adds its slots to those of an earlier mention. */
int rcoll_hosts_add(struct hosts *hosts, const struct host *host);
/* Returns NULL if no host has this name. */
struct host *rcoll_hosts_find(const struct hosts *hosts, const char *name);
void rcoll_hosts_free(struct hosts *hosts);

/* Takes a list such as "n[01-03,7],gpu", and tasks for each such as "2(x4),1", or NULL. */
int rcoll_hosts_parse_slurm(struct hosts *hosts, const char *nodes, const char *tasks);
/* Adds the hosts of the batch job that this process runs in. Adds none outside a batch job. */
int rcoll_hosts_from_batch_system(struct hosts *hosts);
bool rcoll_in_slurm_job(void);
