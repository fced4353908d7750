/* Checks what the message layer promises to the layers above it, and no public function shows. Like those
 * layers, it holds the lock while it touches anything that the progress thread may.
 *
 *     internal_ranks active_messages|unused_peers */
#include "runtime/message/active.h"
#include "runtime/message/private.h"
#include "tests/messages/scenarios.h"

#include <stdlib.h>

/* Only windows use these two kinds, and this program has none. */
#define FOR_LISTENER RCOLL_KIND_WINDOW
#define FOR_HANDLER RCOLL_KIND_PUT

static int heard, unfinished;
static struct rcoll_sink sink;

static void listener(const struct rcoll_active_message *message)
{
    CHECK_EQ(message->peer, previous_rank());
    CHECK_EQ(message->bytes, message->header.offset);
    CHECK(pattern_holds(message->data, message->bytes, mix(message->peer, message->bytes)));
    CHECK_EQ(((const char *)message->data)[message->bytes], 0);
    heard++;
}

static void landed(struct rcoll_sink *filled, int result)
{
    CHECK_OK(result);
    CHECK(
        pattern_holds(filled->buffer.base, filled->buffer.bytes, mix(previous_rank(), filled->buffer.bytes)));
    free(filled->buffer.base);
    unfinished--;
}

/* The header says whether to take the data or drop it. */
static struct rcoll_sink *handler(int peer, const struct rcoll_envelope *header, size_t bytes)
{
    CHECK_EQ(peer, previous_rank());
    if (!header->answer)
        return NULL;
    sink = (struct rcoll_sink){.buffer = {.base = allocate(bytes, 1), .bytes = bytes}, .done = landed};
    return &sink;
}

static void sent(struct rcoll_outgoing *outgoing, int result)
{
    CHECK_OK(result);
    free(outgoing->buffer.base);
    unfinished--;
}

static struct rcoll_buffer pattern(size_t bytes)
{
    struct rcoll_buffer buffer = {.base = allocate(bytes + 1, 1), .bytes = bytes};
    pattern_fill(buffer.base, bytes, mix(world_rank, bytes));
    return buffer;
}

static void send_copy(size_t bytes)
{
    char *data = pattern(bytes).base;
    rcoll_active_send(next_rank(), &(struct rcoll_envelope){.kind = FOR_LISTENER, .offset = bytes}, data,
                      bytes);
    memset(data, 0, bytes);
    free(data);
}

static bool is_finished(int messages)
{
    rcoll_enter();
    return rcoll_leave(heard == messages && unfinished == 0);
}

static void active_messages(void)
{
    rcoll_enter();
    rcoll_active_listen(FOR_LISTENER, listener);
    rcoll_active_handle(FOR_HANDLER, handler);
    unfinished = 3; /* two sends, and one sink */
    rcoll_leave(RCOLL_OK);
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));

    rcoll_enter();
    size_t limit = rcoll_peer_eager_limit(next_rank());
    const size_t lengths[] = {limit + 1, 0, limit, 3 * limit + 5, 8};
    for (size_t i = 0; i < LENGTH(lengths); i++)
        send_copy(lengths[i]);
    struct rcoll_outgoing outgoings[2];
    for (int wanted = 0; wanted < 2; wanted++) {
        outgoings[wanted] = (struct rcoll_outgoing){
            .envelope = {.kind = FOR_HANDLER, .answer = wanted}, .buffer = pattern(2 * limit), .done = sent};
        rcoll_active_start(next_rank(), &outgoings[wanted]);
    }
    rcoll_leave(RCOLL_OK);
    while (!is_finished(LENGTH(lengths)))
        CHECK_OK(rcoll_progress());
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));

    /* The data of this one comes after its sender's word that it is finalizing, and must not be lost. */
    rcoll_enter();
    send_copy(8 * limit);
    rcoll_leave(RCOLL_OK);
    CHECK_OK(rcoll_finalize());
    CHECK_EQ(heard, LENGTH(lengths) + 1);
}

/* A barrier in which every message is to or from rank 0. */
static void meet_at_rank_0(void)
{
    if (world_rank > 0) {
        CHECK_OK(rcoll_sendrecv(NULL, 0, 0, 0, NULL, 0, 0, 0, RCOLL_BYTE, RCOLL_WORLD, NULL));
        return;
    }
    for (int rank = 1; rank < world_size; rank++)
        CHECK_OK(rcoll_recv(NULL, 0, RCOLL_BYTE, RCOLL_ANY_SOURCE, 0, RCOLL_WORLD, NULL));
    for (int rank = 1; rank < world_size; rank++)
        CHECK_OK(rcoll_send(NULL, 0, RCOLL_BYTE, rank, 0, RCOLL_WORLD));
}

/* The table's pages take memory only once they are written, so an unused peer's entry must still be zero. */
static void unused_peers(void)
{
    static const char zeros[sizeof(struct rcoll_peer)];
    bool found;
    meet_at_rank_0();
    CHECK_OK(rcoll_iprobe(RCOLL_ANY_SOURCE, 1, RCOLL_WORLD, &found, NULL));
    rcoll_enter();
    for (int peer = 0; peer < world_size; peer++) {
        CHECK(rcoll_path(RCOLL_WORLD, peer) && rcoll_peer_is_connected(peer) && !rcoll_peer_is_gone(peer));
        bool written = memcmp((const char *)&rcoll_peers.table[peer], zeros, sizeof zeros) != 0;
        if (peer != world_rank)
            CHECK_EQ(written, peer == 0 || world_rank == 0);
    }
    rcoll_leave(RCOLL_OK);
    meet_at_rank_0();
    CHECK_OK(rcoll_finalize());
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    CHECK_OK(rcoll_init());
    world_rank = rcoll_rank(RCOLL_WORLD);
    world_size = rcoll_size(RCOLL_WORLD);
    if (strcmp(argv[1], "active_messages") == 0) {
        active_messages();
    } else {
        CHECK(strcmp(argv[1], "unused_peers") == 0);
        unused_peers();
    }
    printf("passed %s\n", argv[1]);
    return 0;
}
