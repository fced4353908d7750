/* Which receive gets which message. */
#include "tests/messages/scenarios.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>

enum { KINDS = LENGTH(typical_lengths) };

static void check_nothing_waits(int from, int tag)
{
    bool found = true;
    CHECK_OK(rcoll_iprobe(from, tag, RCOLL_WORLD, &found, NULL));
    CHECK(!found);
}

static void receive(size_t bytes, int from, int tag)
{
    struct test_message in = message_to_receive(bytes, bytes, from, tag);
    message_irecv(&in, from, tag);
    message_finish_receive(&in);
}

/* Of the receives that fit a message, the one that was posted first takes it, wildcard or not. */
static void check_posting_order(void)
{
    for (int shift = 0; shift < 4; shift++) {
        struct test_message in[4], out[4];
        for (int i = 0; i < 4; i++) {
            in[i] = message_to_receive(i + 1, 8, previous_rank(), INT_MAX);
            message_irecv(&in[i], (i + shift) & 1 ? RCOLL_ANY_SOURCE : previous_rank(),
                          (i + shift) & 2 ? RCOLL_ANY_TAG : INT_MAX);
        }
        barrier();
        for (int i = 0; i < 4; i++)
            out[i] = message_isend(i + 1, next_rank(), INT_MAX);
        for (int i = 0; i < 4; i++) {
            message_finish_receive(&in[i]);
            message_finish_send(&out[i]);
        }
    }
}

/* A wildcard takes nothing of a collective or of another communicator. */
static void check_isolation(void)
{
    struct test_message in = message_to_receive(8, 8, previous_rank(), 3);
    message_irecv(&in, RCOLL_ANY_SOURCE, RCOLL_ANY_TAG);
    rcoll_comm *other;
    rcoll_request *request;
    int value = 1, got = 0;
    CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &other));
    CHECK_OK(rcoll_iallreduce(RCOLL_IN_PLACE, &value, 1, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD, &request));
    CHECK_OK(rcoll_wait(&request, NULL));
    CHECK_OK(rcoll_sendrecv(&value, sizeof value, next_rank(), 3, &got, sizeof got, previous_rank(), 3,
                            RCOLL_BYTE, other, NULL));
    CHECK_EQ(got, world_size);
    CHECK_OK(rcoll_comm_free(other));
    check_pending(in.request);
    barrier();
    struct test_message out = message_isend(8, next_rank(), 3);
    message_finish_receive(&in);
    message_finish_send(&out);
}

/* Wildcards see each sender's messages in order, and each of them once. */
static void check_fan_in(void)
{
    struct test_message out[KINDS];
    int *seen = allocate(world_size, sizeof(int));
    for (int tag = 0; tag < KINDS; tag++)
        out[tag] = message_isend(typical_lengths[KINDS - 1 - tag], 0, tag);
    for (int i = 0; world_rank == 0 && i < KINDS * world_size; i++) {
        struct test_message in = message_to_receive(0, typical_lengths[KINDS - 1], 0, 0);
        rcoll_status status;
        CHECK_OK(rcoll_recv(in.buffer.data, in.buffer.bytes, RCOLL_BYTE, RCOLL_ANY_SOURCE, RCOLL_ANY_TAG,
                            RCOLL_WORLD, &status));
        CHECK(status.source >= 0 && status.source < world_size && seen[status.source] < KINDS);
        in.from = status.source;
        in.tag = seen[in.from]++;
        in.bytes = typical_lengths[KINDS - 1 - in.tag];
        message_check(&in, &status);
        buffer_free(&in.buffer);
    }
    for (int tag = 0; tag < KINDS; tag++)
        message_finish_send(&out[tag]);
    free(seen);
    barrier();
}

void scenario_wildcards(void)
{
    check_fan_in();
    check_posting_order();
    barrier();
    check_isolation();
}

/* A probe reports the message that a receive would take, and leaves it there. */
void scenario_probe(void)
{
    struct test_message out[KINDS];
    int from = previous_rank();
    check_nothing_waits(RCOLL_ANY_SOURCE, RCOLL_ANY_TAG);
    barrier();
    for (int tag = 0; tag < KINDS; tag++)
        out[tag] = message_isend(typical_lengths[tag], next_rank(), tag);

    rcoll_status status;
    for (bool found = false; !found; sched_yield())
        CHECK_OK(rcoll_iprobe(from, KINDS - 1, RCOLL_WORLD, &found, &status));
    check_status(&status, from, KINDS - 1, typical_lengths[KINDS - 1]);
    check_nothing_waits(from, KINDS);
    for (int tag = 0; tag < KINDS; tag++) {
        for (int again = 0; again < 2; again++) {
            CHECK_OK(rcoll_probe(RCOLL_ANY_SOURCE, RCOLL_ANY_TAG, RCOLL_WORLD, &status));
            check_status(&status, from, tag, typical_lengths[tag]);
        }
        receive(status.bytes, from, tag);
    }
    check_nothing_waits(RCOLL_ANY_SOURCE, RCOLL_ANY_TAG);
    for (int tag = 0; tag < KINDS; tag++)
        message_finish_send(&out[tag]);
}

/* A matched message is hidden from other probes and receives, and may be truncated like any other. */
void scenario_matched_probe(void)
{
    int from = previous_rank();
    for (int i = 0; i < 2 * KINDS; i++) {
        size_t bytes = typical_lengths[i / 2];
        struct test_message first = message_isend(bytes, next_rank(), 1);
        struct test_message second = message_isend(bytes + 1, next_rank(), 1);
        rcoll_message *message = NULL;
        rcoll_status status;
        if (i % 2)
            CHECK_OK(rcoll_mprobe(RCOLL_ANY_SOURCE, 1, RCOLL_WORLD, &message, &status));
        for (; !message; sched_yield())
            CHECK_OK(rcoll_improbe(from, RCOLL_ANY_TAG, RCOLL_WORLD, &message, &status));
        check_status(&status, from, 1, bytes);
        receive(bytes + 1, from, 1);
        rcoll_message *none = message;
        CHECK_OK(rcoll_improbe(from, 1, RCOLL_WORLD, &none, NULL));
        CHECK(none == NULL);

        struct test_message in = message_to_receive(bytes, i % 2 ? bytes : bytes / 2, from, 1);
        CHECK_OK(rcoll_imrecv(in.buffer.data, in.buffer.bytes, RCOLL_BYTE, message, &in.request));
        message_finish_receive(&in);
        message_finish_send(&first);
        message_finish_send(&second);
        barrier();
    }
}

/* Of two equal sends the second is taken back, and only the first arrives. */
static void cancel_send(size_t bytes)
{
    struct test_message kept = message_isend(bytes, next_rank(), 2);
    rcoll_request *taken_back;
    rcoll_status status;
    char *data = calloc(1, bytes + 1);
    CHECK_OK(rcoll_isend(data, bytes, RCOLL_BYTE, next_rank(), 2, RCOLL_WORLD, &taken_back));
    CHECK_OK(rcoll_cancel(taken_back));
    CHECK_OK(rcoll_cancel(taken_back));
    CHECK_OK(rcoll_wait(&taken_back, &status));
    CHECK(status.cancelled);
    free(data);
    barrier();

    struct test_message in = message_to_receive(bytes, bytes, previous_rank(), 2);
    message_irecv(&in, in.from, 2);
    message_finish_receive(&in);
    message_finish_send(&kept);
    bool found;
    CHECK_OK(rcoll_iprobe(previous_rank(), 2, RCOLL_WORLD, &found, NULL));
    CHECK(!found);
    barrier();
}

/* What is cancelled moves nothing, and what has matched goes on. */
void scenario_cancel(void)
{
    for (int i = 0; i < KINDS; i++) {
        size_t bytes = typical_lengths[i];
        struct test_message withdrawn = message_to_receive(bytes, bytes, previous_rank(), 1);
        message_irecv(&withdrawn, i % 2 ? RCOLL_ANY_SOURCE : previous_rank(), 1);
        CHECK_OK(rcoll_cancel(withdrawn.request));
        barrier();

        struct test_message out = message_isend(bytes, next_rank(), 1);
        CHECK_OK(rcoll_probe(previous_rank(), 1, RCOLL_WORLD, NULL));
        struct test_message in = message_to_receive(bytes, bytes, previous_rank(), 1);
        message_irecv(&in, in.from, 1);
        CHECK_OK(rcoll_cancel(in.request));
        barrier();
        CHECK_OK(rcoll_cancel(out.request));
        message_finish_receive(&in);
        rcoll_status status;
        CHECK_OK(rcoll_wait(&out.request, &status));
        CHECK(!status.cancelled);
        message_finish_send(&out);

        CHECK_OK(rcoll_wait(&withdrawn.request, &status));
        CHECK(status.cancelled);
        buffer_check(&withdrawn.buffer, "a cancelled receive");
        buffer_free(&withdrawn.buffer);
        cancel_send(bytes);
    }
}

void scenario_bad_arguments(void)
{
    rcoll_comm *world = RCOLL_WORLD;
    rcoll_request *request;
    int data = 0;
    bool found;
    CHECK_BAD(rcoll_send(&data, 1, RCOLL_INT32, 777, 0, world), "777");
    CHECK_BAD(rcoll_send(&data, 1, RCOLL_INT32, world_size, 0, world), "");
    CHECK_BAD(rcoll_send(&data, 1, RCOLL_INT32, RCOLL_ANY_SOURCE, 0, world), "-1");
    CHECK_BAD(rcoll_ssend(&data, 1, RCOLL_INT32, 0, RCOLL_ANY_TAG, world), "-2");
    CHECK_BAD(rcoll_send(&data, 1, (rcoll_type)99, 0, 0, world), "99");
    CHECK_BAD(rcoll_send(&data, SIZE_MAX / 2, RCOLL_INT32, 0, 0, world), "");
    CHECK_BAD(rcoll_send(NULL, 1, RCOLL_INT32, 0, 0, world), "NULL");
    CHECK_BAD(rcoll_send(&data, 1, RCOLL_INT32, 0, 0, NULL), "NULL");
    CHECK_BAD(rcoll_isend(&data, 1, RCOLL_INT32, 0, 0, world, NULL), "NULL");
    CHECK_BAD(rcoll_recv(&data, 1, RCOLL_INT32, -9, 0, world, NULL), "-9");
    CHECK_BAD(rcoll_recv(&data, 1, RCOLL_INT32, 0, -9, world, NULL), "-9");
    CHECK_BAD(rcoll_irecv(NULL, 1, RCOLL_INT32, 0, 0, world, &request), "NULL");
    CHECK_BAD(rcoll_recv_init(&data, 1, RCOLL_INT32, 777, 0, world, &request), "777");
    CHECK_BAD(rcoll_probe(777, 0, world, NULL), "777");
    CHECK_BAD(rcoll_iprobe(0, -9, world, &found, NULL), "-9");
    CHECK_BAD(rcoll_iprobe(0, 0, world, NULL, NULL), "NULL");
    CHECK_BAD(rcoll_mprobe(0, 0, world, NULL, NULL), "NULL");
    CHECK_BAD(rcoll_imrecv(&data, 1, RCOLL_INT32, NULL, &request), "NULL");
    CHECK_BAD(rcoll_wait(NULL, NULL), "NULL");
    CHECK_BAD(rcoll_start(NULL), "NULL");
    CHECK_BAD(rcoll_peek(NULL, NULL, NULL), "'done'");
    CHECK_BAD(rcoll_wait_all(NULL, 1, NULL), "'requests'");
    CHECK_BAD(rcoll_await_any(NULL, 0, NULL), "'index'");
    CHECK_BAD(rcoll_await_any(NULL, 1, &(size_t){0}), "'requests'");
    /* Neither half of a refused exchange may start. */
    CHECK_BAD(rcoll_sendrecv(&data, 4, next_rank(), 0, &data, 4, 777, 0, RCOLL_BYTE, world, NULL), "777");
    CHECK_BAD(rcoll_sendrecv(&data, 4, 777, 0, &data, 4, previous_rank(), 0, RCOLL_BYTE, world, NULL), "777");
    barrier();
    struct test_message out = message_isend(3, next_rank(), 0);
    receive(3, previous_rank(), 0);
    message_finish_send(&out);
    check_nothing_waits(RCOLL_ANY_SOURCE, RCOLL_ANY_TAG);
}
