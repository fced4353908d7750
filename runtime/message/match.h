/* Pairs arriving messages with receives, in order, and holds the messages that come before theirs. */
#pragma once

#include "runtime/message/context.h"
#include "runtime/message/index.h"
#include "runtime/message/peer.h"

/* The caller fills in the sink (with `bytes` as its capacity), envelope, context and peer.
 *
 * Context, kind, tag and ordinal select a message. After a match `envelope` and `peer` are the sender's.
 * A collective's message must also agree in signature, root, history_hash and length; otherwise none of it is
 * taken and the receive ends with RCOLL_ERR_MISMATCH. Any other error means that the context has failed, or
 * the peer is gone. */
struct rcoll_receive {
    struct rcoll_sink sink;
    struct rcoll_envelope envelope; /* the tag may be RCOLL_ANY_TAG */
    struct rcoll_context *context;
    int peer;      /* or RCOLL_ANY_SOURCE */
    size_t length; /* of the whole message */
    uint64_t age;  /* orders receives that name a peer against those that take any */
    struct rcoll_list link;
    struct rcoll_index_entry entry; /* see queues.c */
};

/* A message that came before its receive. */
struct rcoll_message {
    struct rcoll_envelope envelope;
    int peer;
    int result;      /* in a rendezvous, an error means that the sender has been told to keep its data */
    bool rendezvous; /* so its data is still with the sender */
    bool filling;    /* eager data is still arriving */
    bool claimed;
    bool overflow; /* it lacked credits, and is or will be fetched; see credits.c */
    bool capped;   /* with `overflow`: its sender has too much there for now */
    size_t length;
    struct rcoll_rts rts;
    struct rcoll_context *context;  /* set while a matched probe holds it */
    struct rcoll_receive *claimant; /* once claimed; NULL drops the data */
    struct rcoll_list of_peer, of_all;
    struct rcoll_index_entry *entries; /* see queues.c */
    struct rcoll_sink sink;
    char data[];
};

void rcoll_receive_post(struct rcoll_receive *receive);
/* Returns false if it has matched already. Otherwise `done` is never called. */
bool rcoll_receive_withdraw(struct rcoll_receive *receive);

struct rcoll_message *rcoll_message_find(int peer, const struct rcoll_envelope *wanted);
/* For a matched probe: takes a message out of matching. rcoll_message_receive then delivers and frees it. */
void rcoll_message_reserve(struct rcoll_message *message, struct rcoll_context *context);
void rcoll_message_receive(struct rcoll_message *message, struct rcoll_receive *receive);
/* Drops a context's unexpected messages. */
void rcoll_match_drop(uint64_t context, bool collectives_only);

/* For reading only: a peer's unexpected messages, linked by `of_peer`, and the posted receives that name it.
 * RCOLL_ANY_SOURCE gives all messages, linked by `of_all`, and the receives from any source. */
struct rcoll_list *rcoll_unexpected_from(int peer);
struct rcoll_list *rcoll_posted_for(int peer);
