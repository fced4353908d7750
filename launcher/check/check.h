/* The health check: a job that rdmarun --check starts, with a rank on each host, or two on a lone one. */
#pragma once

#include "runtime/base/error.h"
#include "runtime/transport/rdma/inventory.h"

#include <stdint.h>

enum { MOST_PORTS = 16, MOST_TRANSFERS = 24, MEGABYTES_PER_GIGABIT = 125 };
/* From this length up, ordinary memory that is used again should not be copied. */
enum { LONG_BYTES = 1 << 20 };
#define UNLIMITED UINT64_MAX

/* Each is empty if the kernel does not show it. */
struct card {
    char driver[24], firmware[32];
    char pci_id[10]; /* vendor:device */
};

/* What a rank finds out about its host. It is sent to the other ranks as plain bytes. */
struct host {
    char name[256];
    char kernel[65], machine[16], libibverbs[24];
    int cpus;
    uint64_t memlock_bytes, open_files;
    int kernel_devices;                   /* whether or not they can be opened */
    char rdma_error[RCOLL_MESSAGE_BYTES]; /* why the RDMA transport does not start, or "" */
    int port_count;
    struct rcoll_port_facts ports[MOST_PORTS];
    struct card cards[MOST_PORTS]; /* that of each port */
};

enum path { PATH_SHM, PATH_RDMA, PATH_TCP, PATHS };

/* One direction between two ranks. */
struct link {
    enum path path;
    double latency_us, megabytes_per_second;
    bool slow;                 /* compared with the other links */
    double interface_gigabits; /* over TCP, the rate of the sender's interface; 0 if unknown */
};

enum operation { OPERATION_SEND, OPERATION_EXCHANGE, OPERATION_ALLREDUCE, OPERATIONS };
enum memory {
    MEMORY_REUSED,   /* ordinary memory that earlier calls have used */
    MEMORY_FRESH,    /* mapped for each call */
    MEMORY_REMAPPED, /* used by earlier calls, then unmapped and mapped again at the same address */
    MEMORY_RCOLL_ALLOC,
    MEMORIES
};
/* What the program does between starting an operation and waiting for it. */
enum absence { ABSENCE_SLEEPING, ABSENCE_COMPUTING, ABSENCES };

/* An operation between the two hosts of check.pair. */
struct transfer {
    enum operation operation;
    enum memory memory;
    size_t bytes;
    double megabytes_per_second;
    double share_copied;         /* 1 if every byte is copied at both ends */
    double registrations;        /* in one call, at both ends together */
    double share_left[ABSENCES]; /* of its usual time; see has_overlap_figures */
    uint64_t wrong_words;
};

static inline bool has_overlap_figures(const struct transfer *transfer)
{
    return transfer->operation != OPERATION_SEND;
}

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
    int pair[2];
    int transfer_count; /* 0 if no hosts are joined by RDMA */
    struct transfer transfers[MOST_TRANSFERS];
};

extern const char *const path_names[PATHS];
extern const char *const operation_names[OPERATIONS];
extern const char *const memory_names[MEMORIES];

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

/* transfers.c. Collective, and needs the links. */
int measure_transfers(struct check *check);

/* judge.c */
/* The rate of a link's slower end in Gb/s, or 0 if that is unknown. */
double rate_of(const struct check *check, int from, int to);
/* Picks the hosts whose transfers are measured. False if RDMA joins none. */
bool choose_pair(const struct check *check, int pair[2]);
void mark_slow_links(struct check *check);
void judge_hosts(struct check *check);
void judge_links(struct check *check);
void judge_transfers(struct check *check);
void judge_failure(struct check *check, const char *reason);
bool can_run(const struct check *check);

/* print.c */
void print_text(const struct check *check);

/* json.c */
void print_json(const struct check *check);
