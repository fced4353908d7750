#include "tests/messages/scenarios.h"

static uint64_t key_of(const struct letter *letter)
{
    return mix(mix(letter->from, letter->tag), letter->bytes);
}

static struct letter blank(size_t bytes, size_t capacity, int from, int tag, bool sending)
{
    struct letter letter = {.from = from, .tag = tag, .bytes = bytes};
    uint64_t state = key_of(&letter) + sending;
    letter.buffer = buffer_make(capacity, draw_below(&state, 2) ? 0 : draw_below(&state, 64));
    buffer_reset(&letter.buffer);
    if (sending)
        pattern_fill(letter.buffer.data, bytes, key_of(&letter));
    buffer_remember(&letter.buffer);
    return letter;
}

struct letter letter_to_send(size_t bytes, int tag)
{
    return blank(bytes, bytes, world_rank, tag, true);
}

struct letter letter_to_receive(size_t bytes, size_t capacity, int from, int tag)
{
    return blank(bytes, capacity, from, tag, false);
}

struct letter letter_isend(size_t bytes, int to, int tag)
{
    struct letter letter = letter_to_send(bytes, tag);
    CHECK_OK(rcoll_isend(letter.buffer.data, bytes, RCOLL_BYTE, to, tag, RCOLL_WORLD, &letter.request));
    return letter;
}

void letter_irecv(struct letter *letter, int source, int tag)
{
    CHECK_OK(rcoll_irecv(letter->buffer.data, letter->buffer.bytes, RCOLL_BYTE, source, tag, RCOLL_WORLD,
                         &letter->request));
}

void check_status(const rcoll_status *status, int source, int tag, size_t bytes)
{
    CHECK_THAT(status->source == source && status->tag == tag && status->bytes == bytes && !status->cancelled,
               "rank %d got %zu bytes from %d with tag %d%s, not %zu from %d with tag %d", world_rank,
               status->bytes, status->source, status->tag, status->cancelled ? ", cancelled" : "", bytes,
               source, tag);
}

void letter_check(struct letter *letter, const rcoll_status *status)
{
    size_t received = letter->bytes < letter->buffer.bytes ? letter->bytes : letter->buffer.bytes;
    char label[96];
    snprintf(label, sizeof label, "%zu bytes from rank %d with tag %d", letter->bytes, letter->from,
             letter->tag);
    if (status)
        check_status(status, letter->from, letter->tag, received);
    pattern_fill(letter->buffer.expected, received, key_of(letter));
    buffer_check(&letter->buffer, label);
}

void letter_finish_send(struct letter *letter)
{
    CHECK_OK(rcoll_wait(&letter->request, NULL));
    CHECK(letter->request == NULL);
    buffer_check(&letter->buffer, "a send buffer");
    /* The library must have done with it. */
    buffer_reset(&letter->buffer);
    buffer_free(&letter->buffer);
}

void letter_finish_receive(struct letter *letter)
{
    rcoll_status status;
    CHECK_FAILS(rcoll_wait(&letter->request, &status),
                letter->bytes > letter->buffer.bytes ? RCOLL_ERR_TRUNCATED : RCOLL_OK);
    CHECK(letter->request == NULL);
    letter_check(letter, &status);
    buffer_free(&letter->buffer);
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
