/* The first message each way on a TCP connection, by which a rank proves that it belongs to the job. */
#pragma once

#include "runtime/transport/proof.h"

struct rcoll_hello {
    struct rcoll_claim {
        uint32_t protocol;
        int32_t from, to;
        uint32_t attempt; /* the client's; a later connection replaces an earlier one */
    } claim;
    struct rcoll_proof proof;
};

/* A hello may arrive in pieces. This starts as zeros. */
struct rcoll_hello_reader {
    struct rcoll_hello hello;
    size_t bytes;
};

/* Returns false with errno set. */
bool rcoll_hello_send(int socket, enum rcoll_proof_purpose purpose, int peer, uint32_t attempt);
/* Returns 0 once a genuine hello has arrived whole, EAGAIN until then, or what went wrong. */
int rcoll_hello_read(int socket, struct rcoll_hello_reader *reader, enum rcoll_proof_purpose purpose);
