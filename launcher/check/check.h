/* The health check: a job that rdmarun --check starts, with a rank on each host, or two on a lone one. */
#pragma once

#include "runtime/base/error.h"
#include "runtime/transport/rdma/inventory.h"

#include <stdint.h>

enum { MOST_PORTS = 16 };
#define UNLIMITED UINT64_MAX

/* What a rank finds out about its host. It is sent to the other ranks as plain bytes. */
struct host {
    char name[256];
    int cpus;
    uint64_t memlock_bytes, open_files;
    int kernel_devices;                   /* whether or not they can be opened */
    char rdma_error[RCOLL_MESSAGE_BYTES]; /* why the RDMA transport does not start, or "" */
    int port_count;
    struct rcoll_port_facts ports[MOST_PORTS];
};

enum path { PATH_SHM, PATH_RDMA, PATH_TCP, PATHS };

/* One direction between two ranks. */
struct link {
    enum path path;
    double latency_us, megabytes_per_second;
    bool slow;                 /* compared with the other links */
    double interface_gigabits; /* over TCP, the rate of the sender's interface; 0 if unknown */
};

struct finding {
    bool fatal; /* a job could not run */
    const char *kind;
    int hosts[2]; /* those that it concerns, or -1 */
    char *problem;
    const char *remedy;
};

struct check {
    int ranks;
    int host_count; /* 1 for a lone host's two ranks */
    struct host *hosts;
    struct link *links; /* NULL unless they have been measured */
    struct link typical[PATHS];
    struct finding *findings;
    int finding_count;
};

extern const char *const path_names[PATHS];

static inline struct link *link_of(const struct check *check, int from, int to)
{
    return &check->links[(size_t)from * (size_t)check->ranks + (size_t)to];
}

/* Ends the job when memory runs out. */
__attribute__((returns_nonnull)) void *need(void *allocation);

/* host.c. Collective, and needs only the launcher. */
int gather_hosts(struct check *check);

/* measure.c. Collective. */
int measure_links(struct check *check);

/* judge.c */
void mark_slow_links(struct check *check);
void judge_hosts(struct check *check);
void judge_links(struct check *check);
void judge_failure(struct check *check, const char *reason);

/* print.c */
void print_text(const struct check *check, bool can_run);

/* json.c */
void print_json(const struct check *check, bool can_run);
