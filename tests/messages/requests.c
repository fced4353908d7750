/* The life of a request: persistence, the ways to complete it, hooks and threads. */
#include "tests/messages/scenarios.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

void scenario_persistent(void)
{
    for (size_t i = 0; i < 2 * LENGTH(typical_lengths); i++) {
        size_t bytes = typical_lengths[i / 2];
        char *in = allocate(bytes, 1), *out = allocate(bytes, 1);
        rcoll_request *requests[2];
        rcoll_status statuses[2];
        CHECK_OK(rcoll_recv_init(in, bytes, RCOLL_BYTE, RCOLL_ANY_SOURCE, RCOLL_ANY_TAG, RCOLL_WORLD,
                                 &requests[0]));
        CHECK_OK((i % 2 ? rcoll_ssend_init : rcoll_send_init)(out, bytes, RCOLL_BYTE, next_rank(), 9,
                                                              RCOLL_WORLD, &requests[1]));
        CHECK_OK(rcoll_wait_all(requests, 2, NULL));

        /* A cancelled run leaves no trace on the next. */
        CHECK_OK(rcoll_start(requests[0]));
        CHECK_FAILS(rcoll_start(requests[0]), RCOLL_ERR_STATE);
        CHECK_OK(rcoll_cancel(requests[0]));
        CHECK_OK(rcoll_wait(&requests[0], statuses));
        CHECK(statuses[0].cancelled);
        barrier();

        for (int run = 0; run < 3; run++) {
            pattern_fill(out, bytes, mix(run, world_rank));
            CHECK_OK(rcoll_start(requests[run % 2]));
            CHECK_OK(rcoll_start(requests[1 - run % 2]));
            CHECK_OK(rcoll_wait_all(requests, 2, statuses));
            CHECK(requests[0] && requests[1]);
            check_status(&statuses[0], previous_rank(), 9, bytes);
            CHECK(pattern_holds(in, bytes, mix(run, previous_rank())));
        }
        CHECK_OK(rcoll_request_free(requests[0]));
        CHECK_OK(rcoll_request_free(requests[1]));
        free(in);
        free(out);
    }
}

static void check_await_any(void)
{
    struct test_message in[2] = {message_to_receive(8, 8, previous_rank(), 0),
                                 message_to_receive(8, 8, previous_rank(), 1)};
    size_t index;
    CHECK_OK(rcoll_await_any((rcoll_request *[]){NULL, NULL}, 2, &index));
    CHECK_EQ(index, 2);
    message_irecv(&in[0], previous_rank(), 0);
    message_irecv(&in[1], previous_rank(), 1);
    CHECK_FAILS(rcoll_start(in[0].request), RCOLL_ERR_STATE);
    for (int tag = 1; tag >= 0; tag--) {
        struct test_message out = message_isend(8, next_rank(), tag);
        CHECK_OK(rcoll_await_any((rcoll_request *[]){in[0].request, in[1].request}, 2, &index));
        CHECK_EQ(index, tag);
        bool done;
        rcoll_status status;
        CHECK_OK(rcoll_peek(in[tag].request, &done, &status));
        CHECK(done);
        check_status(&status, previous_rank(), tag, 8);
        message_finish_receive(&in[tag]);
        message_finish_send(&out);
        barrier();
    }
}

/* A freed send still arrives, moved by rcoll_progress alone. */
static void check_freed_send(size_t bytes)
{
    struct test_message out = message_isend(bytes, next_rank(), 0);
    CHECK_OK(rcoll_request_free(out.request));
    struct test_message in = message_to_receive(bytes, bytes, previous_rank(), 0);
    message_irecv(&in, in.from, 0);
    for (bool done = false; !done; sched_yield()) {
        CHECK_OK(rcoll_progress());
        CHECK_OK(rcoll_peek(in.request, &done, NULL));
    }
    message_finish_receive(&in);
    barrier();
    buffer_free(&out.buffer);
}

static void check_wait_all_goes_past_an_error(void)
{
    struct test_message in[2] = {message_to_receive(8, 4, previous_rank(), 0),
                                 message_to_receive(8, 8, previous_rank(), 1)};
    struct test_message out[2];
    for (int tag = 0; tag < 2; tag++) {
        message_irecv(&in[tag], previous_rank(), tag);
        out[tag] = message_isend(8, next_rank(), tag);
    }
    rcoll_request *requests[] = {in[0].request, in[1].request, NULL};
    rcoll_status statuses[3];
    CHECK_FAILS(rcoll_wait_all(requests, 3, statuses), RCOLL_ERR_TRUNCATED);
    for (int tag = 0; tag < 2; tag++) {
        CHECK(requests[tag] == NULL);
        message_check(&in[tag], &statuses[tag]);
        buffer_free(&in[tag].buffer);
        message_finish_send(&out[tag]);
    }
}

void scenario_requests(void)
{
    bool done = false;
    CHECK_OK(rcoll_test(&(rcoll_request *){NULL}, &done, NULL));
    CHECK(done);
    check_await_any();
    for (size_t i = 0; i < LENGTH(typical_lengths); i++)
        check_freed_send(typical_lengths[i]);
    check_wait_all_goes_past_an_error();
}

/* Packs at the start and unpacks at the end, as a layer with datatypes would. */
struct packer {
    int source, staged, unpacked;
    int starts, completions, releases, result;
    rcoll_request *request, *reply;
    rcoll_status status;
};

static void pack(void *context)
{
    struct packer *packer = context;
    packer->staged = packer->source;
    packer->starts++;
}

static void unpack(void *context, int result, const rcoll_status *status)
{
    struct packer *packer = context;
    packer->unpacked = packer->staged;
    packer->result = result;
    packer->status = *status;
    packer->completions++;
    /* Hooks may call the library, so no lock may be held. */
    if (packer->reply)
        CHECK_OK(rcoll_start(packer->reply));
}

static void release(void *context)
{
    ((struct packer *)context)->releases++;
}

static const rcoll_hooks packing = {sizeof packing, pack, unpack, release};

static void check_hooks_on_collective(void)
{
    struct packer packer = {0};
    CHECK_OK(rcoll_allreduce_init(RCOLL_IN_PLACE, &packer.staged, 1, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD,
                                  &packer.request));
    CHECK_OK(rcoll_request_set_hooks(packer.request, &packing, &packer));
    CHECK_EQ(packer.starts + packer.completions, 0);
    for (int run = 1; run <= 3; run++) {
        packer.source = run;
        CHECK_OK(rcoll_start(packer.request));
        CHECK_OK(rcoll_wait(&packer.request, NULL));
        CHECK_EQ(packer.unpacked, run * world_size);
        CHECK(packer.starts == run && packer.completions == run && packer.releases == 0);
    }
    CHECK_OK(rcoll_request_free(packer.request));
    CHECK_EQ(packer.releases, 1);
}

/* Hooks that are set after the run has ended see its result at once. */
static void check_late_hooks(void)
{
    struct packer packer = {0};
    size_t index;
    CHECK_OK(rcoll_irecv(&packer.staged, 1, RCOLL_INT32, previous_rank(), 4, RCOLL_WORLD, &packer.request));
    CHECK_OK(rcoll_send((int[]){7, 8}, 2, RCOLL_INT32, next_rank(), 4, RCOLL_WORLD));
    CHECK_OK(rcoll_await_any(&packer.request, 1, &index));
    CHECK_OK(rcoll_request_set_hooks(packer.request, &packing, &packer));
    CHECK(packer.completions == 1 && packer.unpacked == 7 && packer.result == RCOLL_ERR_TRUNCATED);
    check_status(&packer.status, previous_rank(), 4, sizeof(int));
    CHECK_FAILS(rcoll_wait(&packer.request, NULL), RCOLL_ERR_TRUNCATED);
    CHECK(packer.starts == 0 && packer.completions == 1 && packer.releases == 1);
}

/* A freed request's hook runs inside whichever call is waiting, and sends what that call waits for. */
static void check_hooks_in_background(void)
{
    struct packer packer = {0};
    CHECK_OK(
        rcoll_send_init(&packer.unpacked, 1, RCOLL_INT32, previous_rank(), 6, RCOLL_WORLD, &packer.reply));
    CHECK_OK(rcoll_irecv(&packer.staged, 1, RCOLL_INT32, previous_rank(), 5, RCOLL_WORLD, &packer.request));
    CHECK_OK(rcoll_request_set_hooks(packer.request, &packing, &packer));
    CHECK_OK(rcoll_request_free(packer.request));
    CHECK_EQ(packer.releases, 0);
    barrier();
    int token = 100 + world_rank, echo = 0;
    CHECK_OK(rcoll_sendrecv(&token, sizeof token, next_rank(), 5, &echo, sizeof echo, next_rank(), 6,
                            RCOLL_BYTE, RCOLL_WORLD, NULL));
    CHECK_EQ(echo, token);
    barrier();
    CHECK(packer.completions == 1 && packer.releases == 1);
    CHECK_OK(rcoll_wait(&packer.reply, NULL));
    CHECK_OK(rcoll_request_free(packer.reply));
}

void scenario_hooks(void)
{
    check_hooks_on_collective();
    check_late_hooks();
    check_hooks_in_background();
}

enum { PAIRS = 3 };
static size_t rounds;

static size_t length_in(size_t round)
{
    return typical_lengths[round % 16 < LENGTH(typical_lengths) ? round % 16 : 1];
}

static void *keep_sending(void *tag)
{
    for (size_t round = 0; round < rounds; round++) {
        struct test_message out = message_to_send(length_in(round), *(int *)tag);
        /* So that receivers are asleep at times. */
        if (round % 32 == 0)
            pause_ms(3);
        CHECK_OK((round % 3 ? rcoll_send : rcoll_ssend)(out.buffer.data, out.bytes, RCOLL_BYTE, next_rank(),
                                                        out.tag, RCOLL_WORLD));
        message_finish_send(&out);
    }
    return NULL;
}

static void *keep_receiving(void *tag)
{
    for (size_t round = 0; round < rounds; round++) {
        struct test_message in =
            message_to_receive(length_in(round), length_in(round), previous_rank(), *(int *)tag);
        rcoll_message *message;
        if (round % 2) {
            message_irecv(&in, RCOLL_ANY_SOURCE, in.tag);
        } else {
            CHECK_OK(rcoll_mprobe(in.from, in.tag, RCOLL_WORLD, &message, NULL));
            CHECK_OK(rcoll_imrecv(in.buffer.data, in.bytes, RCOLL_BYTE, message, &in.request));
        }
        message_finish_receive(&in);
    }
    return NULL;
}

/* Threads block in messages=N sends and receives while the main one runs collectives. Needs threads=1. */
void scenario_threads(void)
{
    pthread_t threads[2 * PAIRS];
    int tags[PAIRS] = {0, 1, 2};
    rounds = option_number("messages", 200);
    for (int i = 0; i < 2 * PAIRS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, i % 2 ? keep_sending : keep_receiving, &tags[i / 2]), 0);
    for (size_t round = 0; round < rounds; round++) {
        size_t sum = round;
        CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &sum, 1, RCOLL_UINT64, RCOLL_SUM, RCOLL_WORLD));
        CHECK_EQ(sum, round * world_size);
    }
    for (int i = 0; i < 2 * PAIRS; i++)
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
}
