#include "tests/messages/scenarios.h"

static uint64_t key_of(const struct test_message *message)
{
    return mix(mix(message->from, message->tag), message->bytes);
}

static struct test_message blank(size_t bytes, size_t capacity, int from, int tag, bool sending)
{
    struct test_message message = {.from = from, .tag = tag, .bytes = bytes};
    uint64_t state = key_of(&message) + sending;
    message.buffer = buffer_make(capacity, draw_below(&state, 2) ? 0 : draw_below(&state, 64));
    buffer_reset(&message.buffer);
    if (sending)
        pattern_fill(message.buffer.data, bytes, key_of(&message));
    buffer_remember(&message.buffer);
    return message;
}

struct test_message message_to_send(size_t bytes, int tag)
{
    return blank(bytes, bytes, world_rank, tag, true);
}

struct test_message message_to_receive(size_t bytes, size_t capacity, int from, int tag)
{
    return blank(bytes, capacity, from, tag, false);
}

struct test_message message_isend(size_t bytes, int to, int tag)
{
    struct test_message message = message_to_send(bytes, tag);
    CHECK_OK(rcoll_isend(message.buffer.data, bytes, RCOLL_BYTE, to, tag, RCOLL_WORLD, &message.request));
    return message;
}

void message_irecv(struct test_message *message, int source, int tag)
{
    CHECK_OK(rcoll_irecv(message->buffer.data, message->buffer.bytes, RCOLL_BYTE, source, tag, RCOLL_WORLD,
                         &message->request));
}

void check_status(const rcoll_status *status, int source, int tag, size_t bytes)
{
    CHECK_THAT(status->source == source && status->tag == tag && status->bytes == bytes && !status->cancelled,
               "rank %d got %zu bytes from %d with tag %d%s, not %zu from %d with tag %d", world_rank,
               status->bytes, status->source, status->tag, status->cancelled ? ", cancelled" : "", bytes,
               source, tag);
}

void message_check(struct test_message *message, const rcoll_status *status)
{
    size_t received = message->bytes < message->buffer.bytes ? message->bytes : message->buffer.bytes;
    char label[96];
    snprintf(label, sizeof label, "%zu bytes from rank %d with tag %d", message->bytes, message->from,
             message->tag);
    if (status)
        check_status(status, message->from, message->tag, received);
    pattern_fill(message->buffer.expected, received, key_of(message));
    buffer_check(&message->buffer, label);
}

void message_finish_send(struct test_message *message)
{
    CHECK_OK(rcoll_wait(&message->request, NULL));
    CHECK(message->request == NULL);
    buffer_check(&message->buffer, "a send buffer");
    /* The library must have done with it. */
    buffer_reset(&message->buffer);
    buffer_free(&message->buffer);
}

void message_finish_receive(struct test_message *message)
{
    rcoll_status status;
    CHECK_FAILS(rcoll_wait(&message->request, &status),
                message->bytes > message->buffer.bytes ? RCOLL_ERR_TRUNCATED : RCOLL_OK);
    CHECK(message->request == NULL);
    message_check(message, &status);
    buffer_free(&message->buffer);
}

void check_pending(rcoll_request *request)
{
    for (int i = 0; i < 3; i++) {
        bool done;
        pause_ms(i > 0);
        CHECK_OK(rcoll_test(&request, &done, NULL));
        CHECK_THAT(!done, "at rank %d a request completed too soon", world_rank);
    }
}

void barrier(void)
{
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
}
