#include "tests/scale/network.h"

#include "runtime/base/numbers.h"
#include "runtime/job/gather.h"
#include "tests/support/check.h"

#include <stdlib.h>

struct pretend_network pretend_network;

struct message {
    struct rcoll_list link;
    int peer;
    struct rcoll_envelope envelope;
    size_t bytes;
    char data[];
};

static const struct rcoll_upcalls *upcalls;
static struct rcoll_list arriving = {&arriving, &arriving};
static bool used[RCOLL_GATHER_FAN_IN * RCOLL_GATHER_FAN_IN];

void pretend_send(int peer, struct rcoll_envelope envelope, const void *data, size_t bytes)
{
    struct message *message = malloc(sizeof *message + bytes);
    CHECK(message);
    *message = (struct message){.peer = peer, .envelope = envelope, .bytes = bytes};
    if (bytes > 0)
        memcpy(message->data, data, bytes);
    rcoll_list_append(&arriving, &message->link);
}

void pretend_disconnect(int peer)
{
    upcalls->lost(peer, "cannot be reached");
}

static int network_open(const struct rcoll_upcalls *calls, struct rcoll_blob *address)
{
    upcalls = calls;
    return rcoll_blob_copy((struct rcoll_blob){"an address", sizeof "an address"}, address);
}

static int network_connect(int addresses, bool *reach)
{
    (void)addresses;
    (void)reach;
    return RCOLL_OK;
}

static int network_settle(const bool *reach)
{
    (void)reach;
    return RCOLL_OK;
}

static void network_close(void) {}

static size_t network_eager_limit(void)
{
    return 8 * RCOLL_KIB;
}

static void network_send(int peer, struct rcoll_outgoing *outgoing)
{
    const struct rcoll_envelope *envelope = &outgoing->envelope;
    pretend_network.messages++;
    pretend_network.bytes += (long)outgoing->buffer.bytes;
    pretend_network.peers += !used[peer];
    used[peer] = true;
    if (envelope->kind == RCOLL_KIND_FINALIZING) {
        pretend_send(peer, *envelope, NULL, 0);
        pretend_send(peer, (struct rcoll_envelope){.kind = RCOLL_KIND_SUBTREE_DONE}, NULL, 0);
    }
    if (pretend_network.on_message)
        pretend_network.on_message(peer, envelope, outgoing->buffer.base, outgoing->buffer.bytes);
    outgoing->done(outgoing, RCOLL_OK);
}

static void deliver(struct message *message)
{
    rcoll_list_remove(&message->link);
    struct rcoll_sink *sink = upcalls->arrived(message->peer, &message->envelope, message->bytes);
    if (sink) {
        rcoll_sink_put(sink, 0, message->data, message->bytes);
        sink->done(sink, RCOLL_OK);
    }
    free(message);
}

/* Delivers all at once, so that no deadline passes in between on a loaded machine. */
static bool network_poll(void)
{
    bool moved = !rcoll_list_empty(&arriving);
    RCOLL_EACH (message, &arriving, struct message, link)
        deliver(message);
    return moved;
}

/* The linker gives this to paths.c in place of RDMA. */
const struct rcoll_transport network __asm__("__wrap_rcoll_transport_rdma") = {
    .name = "pretend",
    .connects_on_demand = true,
    .open = network_open,
    .connect = network_connect,
    .settle = network_settle,
    .close = network_close,
    .eager_limit = network_eager_limit,
    .send = network_send,
    .poll = network_poll,
};
