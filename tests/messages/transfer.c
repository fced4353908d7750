/* Data arrives whole and in order, whichever protocol carries it. */
#include "tests/messages/scenarios.h"

#include <stdlib.h>

enum timing { RECEIVE_FIRST, SEND_FIRST, BLOCKING, SYNCHRONOUS, TOGETHER, IN_TURN, TIMINGS };

/* Rank 0 starts the ring, so each rank blocks in one message at a time. */
static void pass_blocking(struct test_message *out, struct test_message *in, size_t capacity, int result,
                          rcoll_status *status)
{
    if (world_rank == 0)
        CHECK_OK(rcoll_send(out->buffer.data, out->bytes, RCOLL_BYTE, next_rank(), out->tag, RCOLL_WORLD));
    CHECK_FAILS(rcoll_recv(in->buffer.data, capacity, RCOLL_BYTE, in->from, in->tag, RCOLL_WORLD, status),
                result);
    if (world_rank != 0)
        CHECK_OK(rcoll_send(out->buffer.data, out->bytes, RCOLL_BYTE, next_rank(), out->tag, RCOLL_WORLD));
}

static void pass_round(size_t bytes, size_t capacity, enum timing timing)
{
    int tag = (int)(bytes + timing);
    int result = bytes > capacity ? RCOLL_ERR_TRUNCATED : RCOLL_OK;
    struct test_message in = message_to_receive(bytes, capacity, previous_rank(), tag);
    struct test_message out = message_to_send(bytes, tag);
    rcoll_status status;
    if (timing == SEND_FIRST) {
        CHECK_OK(
            rcoll_isend(out.buffer.data, bytes, RCOLL_BYTE, next_rank(), tag, RCOLL_WORLD, &out.request));
        CHECK_OK(rcoll_probe(in.from, tag, RCOLL_WORLD, &status));
        check_status(&status, in.from, tag, bytes);
        CHECK_FAILS(rcoll_recv(in.buffer.data, capacity, RCOLL_BYTE, in.from, tag, RCOLL_WORLD, &status),
                    result);
    } else if (timing == IN_TURN && world_size > 1) {
        pass_blocking(&out, &in, capacity, result, &status);
    } else if (timing == TOGETHER) {
        CHECK_FAILS(rcoll_sendrecv(out.buffer.data, bytes, next_rank(), tag, in.buffer.data, capacity,
                                   in.from, tag, RCOLL_BYTE, RCOLL_WORLD, &status),
                    result);
    } else {
        message_irecv(&in, in.from, tag);
        if (timing == RECEIVE_FIRST)
            barrier();
        CHECK_OK((timing == SYNCHRONOUS ? rcoll_ssend : rcoll_send)(out.buffer.data, bytes, RCOLL_BYTE,
                                                                    next_rank(), tag, RCOLL_WORLD));
        message_finish_send(&out);
        message_finish_receive(&in);
        return;
    }
    message_check(&in, &status);
    buffer_free(&in.buffer);
    message_finish_send(&out);
}

/* Every length round a threshold up to max=BYTES, by every kind of send and receive. */
void scenario_lengths(void)
{
    size_t max_bytes = option_number("max", MIB);
    for (size_t i = 0, bytes; (bytes = threshold(i)) && bytes <= max_bytes; i++)
        for (size_t length = bytes - 1; length <= bytes + 1; length++)
            for (enum timing timing = 0; timing < TIMINGS; timing++)
                pass_round(length, length + (i + timing) % 2 * 9, timing);

    /* Counts are in elements, and a status is in bytes. */
    double in[4] = {0}, out[3] = {1, 2, 3};
    rcoll_request *request;
    rcoll_status status;
    CHECK_OK(rcoll_irecv(in, 4, RCOLL_DOUBLE, previous_rank(), 0, RCOLL_WORLD, &request));
    CHECK_OK(rcoll_send(out, 3, RCOLL_DOUBLE, next_rank(), 0, RCOLL_WORLD));
    CHECK_OK(rcoll_wait(&request, &status));
    check_status(&status, previous_rank(), 0, sizeof out);
    CHECK(in[2] == 3 && in[3] == 0);
}

/* A short receive holds the start, the send succeeds, and the next message is unharmed. */
void scenario_truncation(void)
{
    for (size_t i = 1; i < LENGTH(typical_lengths); i++)
        for (enum timing timing = 0; timing < TIMINGS; timing++) {
            size_t bytes = typical_lengths[i];
            char number[32];
            snprintf(number, sizeof number, "%zu", bytes);
            pass_round(bytes, 0, timing);
            check_message(__FILE__, __LINE__, number);
            pass_round(bytes, bytes / 2 + 1, timing);
            pass_round(bytes, bytes - 1, timing);
            pass_round(bytes, bytes, timing);
        }
}

static size_t draw_length(uint64_t key, size_t max_bytes)
{
    size_t bound = draw_below(&key, 8) ? 400 : max_bytes >> draw_below(&key, 8);
    return draw_below(&key, bound + 1);
}

/* messages=N of mixed lengths up to max=BYTES share a tag, and no short one overtakes a long one. */
void scenario_order(void)
{
    size_t count = option_number("messages", 200);
    size_t max_bytes = option_number("max", MIB);
    struct test_message *in = allocate(count, sizeof *in);
    struct test_message *out = allocate(count, sizeof *out);
    for (size_t early = 0; early <= count; early += count / 2 + !(count / 2)) {
        for (size_t i = 0; i < count; i++)
            in[i] =
                message_to_receive(draw_length(i, max_bytes), draw_length(i, max_bytes), previous_rank(), 5);
        for (size_t i = 0; i < early; i++)
            message_irecv(&in[i], i % 2 ? previous_rank() : RCOLL_ANY_SOURCE, i % 3 ? 5 : RCOLL_ANY_TAG);
        for (size_t i = 0; i < count; i++)
            out[i] = message_isend(draw_length(i, max_bytes), next_rank(), 5);
        barrier();
        for (size_t i = early; i < count; i++)
            message_irecv(&in[i], i % 2 ? previous_rank() : RCOLL_ANY_SOURCE, i % 3 ? 5 : RCOLL_ANY_TAG);
        for (size_t i = count; i-- > 0;)
            message_finish_receive(&in[i]);
        for (size_t i = 0; i < count; i++)
            message_finish_send(&out[i]);
    }
    free(in);
    free(out);
}

/* Every rank sends to every rank at once, and the receives name tags in the opposite order. */
void scenario_storm(void)
{
    int tags = (int)option_number("messages", 200) / world_size + 1;
    size_t max_bytes = option_number("max", MIB);
    uint64_t seed = option_number("seed", 0);
    int count = tags * world_size;
    struct test_message *out = allocate(count, sizeof *out);
    for (int i = 0; i < count; i++)
        out[i] = message_isend(draw_length(mix(mix(seed, world_rank), i), max_bytes), i % world_size,
                               i / world_size);
    for (int i = count - 1; i >= 0; i--) {
        int from = (i + world_rank) % world_size;
        int tag = i / world_size;
        size_t bytes = draw_length(mix(mix(seed, from), tag * world_size + world_rank), max_bytes);
        struct test_message in = message_to_receive(bytes, bytes, from, tag);
        message_irecv(&in, from, tag);
        message_finish_receive(&in);
    }
    for (int i = 0; i < count; i++)
        message_finish_send(&out[i]);
    free(out);
}

/* A synchronous send stays pending though its message has arrived and been probed. */
void scenario_synchronous(void)
{
    for (size_t i = 0; i < LENGTH(typical_lengths); i++) {
        size_t bytes = typical_lengths[i];
        struct test_message out = message_to_send(bytes, 1);
        CHECK_OK(rcoll_issend(out.buffer.data, bytes, RCOLL_BYTE, next_rank(), 1, RCOLL_WORLD, &out.request));
        CHECK_OK(rcoll_probe(previous_rank(), 1, RCOLL_WORLD, NULL));
        barrier();
        check_pending(out.request);
        barrier();
        struct test_message in = message_to_receive(bytes, bytes, previous_rank(), 1);
        message_irecv(&in, in.from, 1);
        message_finish_send(&out);
        message_finish_receive(&in);
    }
}

enum { AFTER_FLOOD = 1 << 30 };

/* Rank 0 takes a later message from each sender, and collectives run, while the flood is still held. */
static void check_traffic_moves(void)
{
    for (int from = 1; from < world_size; from++)
        for (size_t i = 0; i < LENGTH(typical_lengths); i++) {
            size_t bytes = typical_lengths[i];
            if (world_rank == 0) {
                struct test_message in = message_to_receive(bytes, bytes, from, AFTER_FLOOD);
                message_irecv(&in, from, AFTER_FLOOD);
                message_finish_receive(&in);
            } else if (world_rank == from) {
                struct test_message out = message_isend(bytes, 0, AFTER_FLOOD);
                message_finish_send(&out);
            }
        }
    int sum = 1;
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &sum, 1, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));
    CHECK_EQ(sum, world_size);
}

/* Returns how many of all ranks' sends completed before rank 0 posted a receive. */
static int flood(int count, size_t bytes)
{
    struct test_message *out = allocate(count, sizeof *out);
    for (int i = 0; world_rank > 0 && i < count; i++)
        out[i] = message_isend(bytes, 0, i);
    check_traffic_moves();
    int completed = 0;
    for (int i = 0; world_rank > 0 && i < count; i++) {
        bool done;
        CHECK_OK(rcoll_peek(out[i].request, &done, NULL));
        completed += done;
    }
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &completed, 1, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));

    for (int i = 0; world_rank == 0 && i < count * (world_size - 1); i++) {
        struct test_message in =
            message_to_receive(bytes, bytes, 1 + i % (world_size - 1), i / (world_size - 1));
        message_irecv(&in, in.from, RCOLL_ANY_TAG);
        message_finish_receive(&in);
    }
    for (int i = 0; world_rank > 0 && i < count; i++)
        message_finish_send(&out[i]);
    free(out);
    barrier();
    return completed;
}

/* All ranks send rank 0 twice what it may hold, which budget=BYTES repeats from RCOLL_UNEXPECTED_BYTES.
 * It holds some and never too much, and the room comes back for the next flood. */
void scenario_budget(void)
{
    size_t budget = option_number("budget", 64 * MIB);
    size_t bytes = budget > 16 * MIB ? 60000 : 4000;
    CHECK(world_size > 1);
    for (int round = 0; round < 3; round++) {
        size_t held = flood((int)(2 * budget / bytes) / (world_size - 1) + 10, bytes) * bytes;
        CHECK_THAT(held <= budget && held >= budget / 8,
                   "in round %d, sends of %zu bytes completed on a budget of %zu", round, held, budget);
        CHECK(world_rank > 0 || counter("bytes_held_peak") >= held);
    }
    CHECK_THAT(counter("bytes_held_peak") <= budget, "rank %d held %zu bytes", world_rank,
               (size_t)counter("bytes_held_peak"));
}
