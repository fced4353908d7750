/* Point-to-point messages. Arguments have been checked, and the library's lock is held. */
#pragma once

#include "runtime/message/match.h"
#include "runtime/request/request.h"

/* Messages of the library's own, which never match the program's or each other's. */
enum rcoll_purpose {
    RCOLL_FOR_PROGRAM,
    RCOLL_FOR_CREATE,
    RCOLL_FOR_JOIN,
    RCOLL_FOR_REPORT,
    RCOLL_FOR_CLOCK,
    RCOLL_FOR_PARTITIONS, /* the last, as partitioned.c uses all higher values */
};

enum rcoll_transfer_mode { RCOLL_SEND, RCOLL_SYNCHRONOUS_SEND, RCOLL_RECEIVE };

/* A send or a receive, as the caller described it. */
struct rcoll_transfer {
    struct rcoll_buffer buffer;
    int rank, tag;
    enum rcoll_transfer_mode mode;
    enum rcoll_purpose purpose;
};

/* Field by field, for the reason given at rcoll_envelope_copy. */
static inline void rcoll_p2p_address(struct rcoll_envelope *envelope, const rcoll_comm *comm, int tag,
                                     enum rcoll_purpose purpose)
{
    envelope->context = comm->context.id;
    envelope->serial = 0;
    envelope->tag = tag;
    envelope->rank = comm->rank;
    envelope->ordinal = purpose;
    envelope->kind = purpose == RCOLL_FOR_PROGRAM ? RCOLL_KIND_MESSAGE : RCOLL_KIND_SETUP;
    envelope->history_hash = 0;
}

/* ---- transfer.c ---- */

int rcoll_p2p_blocking(rcoll_comm *comm, const struct rcoll_transfer *transfer, rcoll_status *status);
int rcoll_p2p_sendrecv(rcoll_comm *comm, const struct rcoll_transfer *send,
                       const struct rcoll_transfer *receive, rcoll_status *status);
/* Makes a request, and starts it unless it is persistent. */
int rcoll_p2p_request(rcoll_comm *comm, const struct rcoll_transfer *transfer, bool persistent,
                      rcoll_request **request);
/* Starts a request that receives the message of a matched probe. */
int rcoll_p2p_receive_matched(rcoll_message *message, const struct rcoll_transfer *transfer,
                              rcoll_request **request);

/* Blocking messages of the library's own. */
int rcoll_setup_send(rcoll_comm *comm, enum rcoll_purpose purpose, int to, int tag, const void *data,
                     size_t bytes);
int rcoll_setup_recv(rcoll_comm *comm, enum rcoll_purpose purpose, int from, int tag, void *data,
                     size_t bytes);

/* ---- partitioned.c ---- */

/* Makes a persistent request. `partitions` divides the length of the buffer. */
int rcoll_partitioned_init(rcoll_comm *comm, const struct rcoll_transfer *transfer, int partitions,
                           rcoll_request **request);
/* These two check their arguments. */
int rcoll_partitioned_ready(rcoll_request *request, int partition);
int rcoll_partitioned_arrived(rcoll_request *request, int partition, bool *arrived);

/* ---- probe.c ---- */

enum rcoll_probe_flags {
    RCOLL_PROBE_WAITS = 1,
    RCOLL_PROBE_MATCHES = 2, /* it takes the message out of matching, for rcoll_p2p_receive_matched */
};

/* *message is NULL if there is none. */
int rcoll_p2p_probe(rcoll_comm *comm, int from, int tag, int flags, rcoll_message **message,
                    rcoll_status *status);
