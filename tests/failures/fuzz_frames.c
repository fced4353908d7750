/* A libFuzzer target for the frames of a stream, as the real TCP transport reads them from a socket pair.
 * The input is a script of what the peer writes. Whatever that is, data stays within its buffer, and
 * every sink and outgoing ends exactly once. */
#include "runtime/job/deaths.h"
#include "runtime/transport/stream.h"
#include "runtime/transport/tcp/mesh.h"
#include "tests/launcher/fuzz.h"

#include <sys/socket.h>
#include <unistd.h>

enum { SENDS = 4, SEND_BYTES = 300, MOST_SINK_BYTES = 500 };

struct rcoll_job rcoll_job = {.size = 2};
struct rcoll_deaths rcoll_deaths;

static const struct rcoll_transport *const tcp = &rcoll_transport_tcp;
static int ends[2];
static int unfinished;
static bool is_lost;
static struct rcoll_outgoing sends[SENDS];

/* The handshake has no part in this. */
int rcoll_tcp_listen(struct rcoll_blob *published)
{
    return published != NULL;
}
int rcoll_tcp_connect(int published, bool *reach)
{
    return published || reach;
}
void rcoll_tcp_serve(void) {}
void rcoll_tcp_end_setup(void) {}
int rcoll_tcp_end_init(rcoll_tcp_outcome *outcome)
{
    (void)outcome;
    return -1;
}
void rcoll_tcp_forget_call(int peer)
{
    REQUIRE(peer != 1);
}
void rcoll_tcp_call(int peer)
{
    REQUIRE(peer != 1);
}
bool rcoll_tcp_advance(void)
{
    return false;
}
void rcoll_tcp_check_calls(void) {}
int rcoll_tcp_take_socket(int peer)
{
    return ends[peer];
}

struct receiver {
    struct rcoll_sink sink;
    size_t consumed;
};

static void consume(struct rcoll_sink *sink, size_t offset, const void *fragment, size_t bytes)
{
    struct receiver *receiver = RCOLL_OWNER(sink, struct receiver, sink);
    REQUIRE(offset == receiver->consumed && offset % RCOLL_FRAGMENT_UNIT == 0);
    memcpy((char *)sink->buffer.base + offset, fragment, bytes);
    receiver->consumed += bytes;
}

static void received(struct rcoll_sink *sink, int result)
{
    struct receiver *receiver = RCOLL_OWNER(sink, struct receiver, sink);
    REQUIRE(result < 0 ? is_lost : !sink->consume || receiver->consumed == sink->buffer.bytes);
    unfinished--;
    free(sink->buffer.base);
    free(receiver);
}

/* The tag says how it is received: whole or in part, and into memory or by fragments. */
static struct rcoll_sink *new_sink(int tag, size_t bytes)
{
    struct receiver *receiver = calloc(1, sizeof *receiver);
    bytes = (bytes < MOST_SINK_BYTES ? bytes : MOST_SINK_BYTES) / (tag & 1 ? 2 : 1);
    receiver->sink = (struct rcoll_sink){.buffer = {.base = malloc(bytes ? bytes : 1), .bytes = bytes},
                                         .consume = tag & 2 ? consume : NULL,
                                         .done = received};
    unfinished++;
    return &receiver->sink;
}

static struct rcoll_sink *arrived(int peer, const struct rcoll_envelope *envelope, size_t bytes)
{
    REQUIRE(peer == 1 && !is_lost && bytes <= tcp->eager_limit());
    return envelope->tag & 4 ? NULL : new_sink(envelope->tag, bytes);
}

static void rts_arrived(int peer, const struct rcoll_envelope *envelope, size_t bytes, struct rcoll_rts rts)
{
    REQUIRE(!is_lost);
    tcp->clear_to_send(peer, rts, new_sink(envelope->tag, bytes));
}

static void lost(int peer, const char *reason)
{
    REQUIRE(peer == 1 && *reason && !is_lost);
    is_lost = true;
}

static void sent(struct rcoll_outgoing *outgoing, int result)
{
    REQUIRE(outgoing->buffer.base && (result == 0 || is_lost));
    free((void *)outgoing->buffer.base);
    outgoing->buffer.base = NULL;
    unfinished--;
}

static void feed(const void *data, size_t bytes)
{
    char answers[4096];
    send(ends[0], data, bytes, MSG_NOSIGNAL);
    while (tcp->poll() || recv(ends[0], answers, sizeof answers, 0) > 0) {
    }
}

/* A step is four bytes: a frame whose numbers are small enough to make sense, filler, or raw bytes. */
static size_t step(const uint8_t *data, size_t length)
{
    static const char filler[256];
    size_t raw = data[1] < length - 4 ? data[1] : length - 4;
    struct rcoll_frame frame = {.kind = data[0] % 8,
                                .envelope.tag = data[1],
                                .rts.id = (uintptr_t)&sends[data[1] % SENDS],
                                .length = data[2] * 2U,
                                .bytes = data[3] * 2U};
    if (frame.kind == 7)
        feed(data + 4, raw);
    else if (frame.kind == 6)
        feed(filler, data[1]);
    else
        feed(&frame, sizeof frame);
    return 4 + (frame.kind == 7 ? raw : 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    static const struct rcoll_upcalls upcalls = {arrived, rts_arrived, lost, NULL, NULL, NULL};
    is_lost = false;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    REQUIRE(tcp->open(&upcalls, NULL) == 0 && tcp->settle((bool[]){false, true}) == 0);
    for (struct rcoll_outgoing *outgoing = sends; outgoing < sends + SENDS; outgoing++, unfinished++) {
        *outgoing = (struct rcoll_outgoing){
            .buffer = {.base = calloc(1, SEND_BYTES), .bytes = SEND_BYTES}, .rendezvous = true, .done = sent};
        tcp->send(1, outgoing);
    }
    for (size_t at = 0; length - at >= 4 && !is_lost;)
        at += step(data + at, length - at);
    close(ends[0]);
    while (!is_lost)
        tcp->poll();
    REQUIRE(unfinished == 0);
    tcp->close();
    return 0;
}
