/* What is timed in this folder is the connection manager and datagrams themselves, which the library hides.
 * So these benchmarks call rdma-core directly, from the address that the library has proved to work. */
#pragma once

#include "../sweep.h"

#include <rdma/rdma_cma.h>

enum { CM_TIMEOUT_MS = 60000, CM_RESOLVE_MS = 10000 };

/* One end of a pair of ranks. Both ends listen. */
struct cm {
    int rank;
    struct rdma_event_channel *events;
    struct rdma_cm_id *listener;
    struct ibv_pd *pd;
    struct sockaddr_storage here;  /* with no port number */
    struct sockaddr_storage there; /* the other's listener */
    uint64_t token;                /* the private data of both ends */
};

/* Returns 0, or EXIT_USAGE once it has said what is wrong. */
int cm_open(const char *benchmark, enum rdma_port_space space, struct cm *cm);
void cm_close(struct cm *cm);

/* Ends the job with "cannot WHAT" and errno's meaning. */
__attribute__((noreturn)) void cm_fail(const char *what);

static inline void cm_require(bool worked, const char *what)
{
    if (!worked)
        cm_fail(what);
}

/* Takes the next event, without its private data. One that reports a failure ends the job, and a
 * request without our token is rejected. Returns false if none came in time. */
bool cm_next(const struct cm *cm, int milliseconds, struct rdma_cm_event *event);
/* As cm_next, but one has to come. */
struct rdma_cm_event cm_await(const struct cm *cm);
struct rdma_conn_param cm_parameters(const struct cm *cm);

static inline double cm_now_us(void)
{
    return (double)now_ns() / 1e3;
}

int bench_connect(const struct command *command, const struct options *options);
int bench_datagram(const struct command *command, const struct options *options);
