/* Proves that a handshake comes from a rank of this job, without giving the job's secret away.
 *
 * A rank tries a peer's addresses in turn, and one of them may lead to a stranger. So a proof is an HMAC,
 * keyed with the secret, of the handshake and of the addresses at both ends of the connection. Each end takes
 * those addresses from its own kernel. A stranger who replays or relays a proof has to do so over a
 * connection with other addresses, where it is worth nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sockaddr;

enum { RCOLL_MOST_PROVEN_BYTES = 56 };

struct rcoll_proof {
    uint8_t bytes[16];
};

/* A proof for one purpose serves no other, so neither an echo nor another transport accepts it. */
enum rcoll_proof_purpose {
    RCOLL_TCP_CALL,
    RCOLL_TCP_ANSWER,
    RCOLL_RDMA_REQUEST,
    RCOLL_RDMA_ACCEPT,
    RCOLL_PUBLIC_NAME,
};

/* Only the IP addresses or GIDs of `sender` and `receiver` count, and not their ports. `bytes` is at most
 * RCOLL_MOST_PROVEN_BYTES. */
struct rcoll_proof rcoll_prove(enum rcoll_proof_purpose purpose, const struct sockaddr *sender,
                               const struct sockaddr *receiver, const void *message, size_t bytes);
/* Takes the same time wherever they differ. */
bool rcoll_proofs_match(struct rcoll_proof a, struct rcoll_proof b);

/* A number that is equal on all ranks and differs between jobs. It tells nothing about the secret, so anyone
 * may see it. */
uint64_t rcoll_public_name(uint64_t subject);
