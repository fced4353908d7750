/* What each rank publishes about itself at init. */
#pragma once

#include "runtime/job/blob.h"
#include "runtime/job/locality.h"

struct rcoll_identity {
    int rank; /* not published */
    const char *hostname;
    const char *settings; /* a line for each that must be equal on all ranks */
    int pid;
    int record; /* its descriptor for its status record */
    bool traced;
    struct rcoll_locality locality;
    double cpu_quota;
    uint64_t file_size_limit, address_space_left;
    uint64_t secret[2]; /* only rank 0 has it */
    uint64_t boot;      /* tells its kernel from any other */
    uint64_t network;   /* the namespace, which also bounds the abstract sockets that set up shared memory */
    cpu_set_t cpus;
};

/* Packs this rank's identity. At rank 0, this also draws the job's secret. */
int rcoll_identity_of_self(const char *hostname, int record, const char *more_settings,
                           struct rcoll_blob *blob);
int rcoll_identity_pack(const struct rcoll_identity *identity, struct rcoll_blob *blob);
/* The texts stay in `blob`. Fails if the rank has published nothing, or runs another version. */
int rcoll_identity_unpack(struct rcoll_blob blob, int rank, struct rcoll_identity *identity);
