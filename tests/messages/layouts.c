/* Messages whose data is not contiguous, at either end or at both. */
#include "tests/messages/scenarios.h"

#include <stdlib.h>

/* An element is three blocks, `gap` bytes apart. Without a gap the data has no layout. */
struct shape {
    size_t block, gap;
};
static const struct shape shapes[] = {{1, 0}, {8, 8}, {13, 3}, {20000, 100}};
enum { BLOCKS = 3, SHAPES = LENGTH(shapes) };

struct strided {
    struct shape shape;
    struct buffer buffer;
    rcoll_layout *layout;
    size_t count, bytes;
};

/* Has the fewest elements that hold `bytes`. */
static struct strided strided_make(struct shape shape, size_t bytes)
{
    size_t each = shape.gap ? BLOCKS * shape.block : 1;
    size_t stride = shape.block + shape.gap;
    struct strided data = {.shape = shape, .count = (bytes + each - 1) / each};
    data.bytes = data.count * each;
    data.buffer = buffer_make(data.bytes / shape.block * stride, 1);
    buffer_reset(&data.buffer);
    buffer_remember(&data.buffer);
    rcoll_layout_part part = {.count = BLOCKS, .stride = (ptrdiff_t)stride, .length = shape.block};
    if (shape.gap)
        CHECK_OK(rcoll_layout_create(&part, 1, (ptrdiff_t)(BLOCKS * stride), &data.layout));
    return data;
}

/* Spreads the first bytes of a sender's pattern over the blocks of `memory`. */
static void spread(struct shape shape, char *memory, size_t bytes, uint64_t key)
{
    char *packed = allocate(bytes + 1, 1);
    pattern_fill(packed, bytes, key);
    size_t block = shape.gap ? shape.block : bytes;
    for (size_t done = 0; done < bytes; done += block, memory += block + shape.gap)
        memcpy(memory, packed + done, bytes - done < block ? bytes - done : block);
    free(packed);
}

enum way { SENDRECV, EXPECTED, UNEXPECTED, SYNCHRONOUS, PERSISTENT, MATCHED, WAYS };

/* Sends `out` to the next rank and receives `in` from the previous one. Returns the receive's result. */
static int exchange(enum way way, struct strided *out, struct strided *in, rcoll_status *status)
{
    int to = next_rank();
    int from = previous_rank();
    if (way == SENDRECV)
        return rcoll_sendrecv_layout(out->buffer.data, out->count, out->layout, to, 0, in->buffer.data,
                                     in->count, in->layout, from, 0, RCOLL_WORLD, status);
    rcoll_form form = way == PERSISTENT ? RCOLL_PERSISTENT : RCOLL_NONBLOCKING;
    rcoll_request *send = NULL;
    rcoll_request *receive = NULL;
    if (way != UNEXPECTED && way != MATCHED) {
        CHECK_OK(rcoll_recv_layout(in->buffer.data, in->count, in->layout, from, 0, RCOLL_WORLD, form, NULL,
                                   &receive));
        CHECK_OK(rcoll_layout_free(&in->layout)); /* the request keeps it */
        barrier();
    }
    if (way == SYNCHRONOUS)
        CHECK_OK(
            rcoll_ssend_layout(out->buffer.data, out->count, out->layout, to, 0, RCOLL_WORLD, form, &send));
    else
        CHECK_OK(rcoll_send_layout(out->buffer.data, out->count, out->layout, to, 0, RCOLL_WORLD,
                                   way == EXPECTED ? RCOLL_BLOCKING : form, &send));
    CHECK_OK(rcoll_layout_free(&out->layout));
    if (way == PERSISTENT) {
        CHECK_OK(rcoll_start(receive));
        CHECK_OK(rcoll_start(send));
    }
    if (way == MATCHED) {
        rcoll_message *message;
        CHECK_OK(rcoll_mprobe(from, 0, RCOLL_WORLD, &message, NULL));
        CHECK_OK(rcoll_imrecv_layout(in->buffer.data, in->count, in->layout, message, &receive));
    }
    int rc;
    if (way == UNEXPECTED) {
        CHECK_OK(rcoll_probe(from, 0, RCOLL_WORLD, NULL));
        rc = rcoll_recv_layout(in->buffer.data, in->count, in->layout, from, 0, RCOLL_WORLD, RCOLL_BLOCKING,
                               status, NULL);
    } else {
        rc = rcoll_wait(&receive, status);
    }
    CHECK_OK(rcoll_wait(&send, NULL));
    if (way == PERSISTENT) {
        CHECK_OK(rcoll_request_free(send));
        CHECK_OK(rcoll_request_free(receive));
    }
    return rc;
}

/* Each end rounds the length up to its own elements, so some messages are truncated, and some end inside an
 * element. */
static void try_shapes(enum way way, struct shape sent, struct shape received, size_t bytes)
{
    struct strided out = strided_make(sent, bytes);
    struct strided in = strided_make(received, bytes);
    spread(sent, out.buffer.data, out.bytes, mix(world_rank, bytes));
    buffer_remember(&out.buffer);
    size_t arriving = out.bytes < in.bytes ? out.bytes : in.bytes;
    spread(received, in.buffer.expected, arriving, mix(previous_rank(), bytes));

    rcoll_status status;
    CHECK_FAILS(exchange(way, &out, &in, &status), out.bytes > in.bytes ? RCOLL_ERR_TRUNCATED : RCOLL_OK);
    check_status(&status, previous_rank(), 0, arriving);
    char label[96];
    snprintf(label, sizeof label, "%zu bytes from blocks of %zu into blocks of %zu, in way %d", bytes,
             sent.block, received.block, way);
    buffer_check(&in.buffer, label);
    buffer_check(&out.buffer, "a send buffer");
    buffer_free(&in.buffer);
    buffer_free(&out.buffer);
    CHECK_OK(rcoll_layout_free(&in.layout));
    CHECK_OK(rcoll_layout_free(&out.layout));
}

/* max=BYTES leaves out the longer messages. */
void scenario_layouts(void)
{
    unsigned trials = 0;
    for (size_t i = 0; i < LENGTH(typical_lengths) && typical_lengths[i] <= option_number("max", MIB); i++)
        for (int pair = 0; pair < SHAPES * SHAPES; pair++)
            try_shapes(trials++ % WAYS, shapes[pair / SHAPES], shapes[pair % SHAPES], typical_lengths[i]);

    struct strided data = strided_make(shapes[1], 0);
    CHECK_BAD(rcoll_send_layout(NULL, SIZE_MAX / 2, data.layout, 0, 0, RCOLL_WORLD, RCOLL_BLOCKING, NULL),
              "elements of 24 bytes are allowed");
    CHECK_BAD(rcoll_send_layout(NULL, 0, data.layout, 0, 0, RCOLL_WORLD, RCOLL_PERSISTENT + 1, NULL),
              "no rcoll_form");
    CHECK_BAD(rcoll_send_layout(NULL, 0, data.layout, 0, 0, RCOLL_WORLD, RCOLL_PERSISTENT, NULL),
              "'request'");
    buffer_free(&data.buffer);
    CHECK_OK(rcoll_layout_free(&data.layout));
}
