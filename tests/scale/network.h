/* A network to the pretend ranks of pretend.h, for counting what the layers above a transport do. It takes
 * the place of RDMA in a program that has pretend_network_dep, and connects on demand.
 *
 * A pretend rank drops what it is sent, except that it finalizes when a real rank does. */
#pragma once

#include "runtime/message/kinds.h"
#include "runtime/transport/transport.h"

struct pretend_network {
    long messages, bytes; /* that this rank has sent */
    int peers;            /* to which it has sent any */
    /* Optional. Sees each message that a pretend rank gets. */
    void (*on_message)(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes);
};

extern struct pretend_network pretend_network;

/* Has a pretend rank send an eager message to this one, which arrives at a later poll. */
void pretend_send(int peer, struct rcoll_envelope envelope, const void *data, size_t bytes);
/* Reports that the connection to a pretend rank has failed. */
void pretend_disconnect(int peer);
