/* Runs the mix: mix_ranks SEED ROUNDS THREADS. With THREADS above 1, that many mixes run at once under
 * MPI_THREAD_MULTIPLE. Rank 0 prints the paths to its peers, and "passed" at the end. */
#include "tests/mix/mix.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { MAX_THREADS = 8, OPERATIONS = 2 * MESSAGES + COLLECTIVES };

static int rounds;

size_t draw_length(struct round *round, size_t most)
{
    int count = 0;
    while (threshold(count) <= most)
        count++;
    size_t limit = threshold(draw(round, count));
    /* Some limits count a header, and those of RDMA depend on the device. */
    if (draw(round, 4) == 0)
        return limit - draw(round, (int)limit / 2 + 1);
    return limit - 1 + draw(round, 3);
}

int rank_in(int comm, int rank)
{
    if (comm == 0)
        return rank;
    return comm == 1 ? world_size - 1 - rank : rank / 2;
}

/* ---- Completion ---- */

void operation_check(struct operation *operation, const MPI_Status *status)
{
    const struct message *message = operation->receives;
    if (message) {
        int bytes;
        MPI_Get_count(status, MPI_BYTE, &bytes);
        CHECK_THAT(status->MPI_SOURCE == rank_in(message->comm, message->from) &&
                       status->MPI_TAG == message->tag && (size_t)bytes == message->bytes,
                   "%s: the status has source %d, tag %d and %d bytes", operation->label, status->MPI_SOURCE,
                   status->MPI_TAG, bytes);
    }
    CHECK_THAT((operation->request != MPI_REQUEST_NULL) == operation->persistent,
               "%s: only a persistent request outlives its completion", operation->label);
    if (operation->input.block)
        buffer_check(&operation->input, operation->label);
    if (operation->output.block)
        buffer_check(&operation->output, operation->label);
    /* The library must not read the input from now on. */
    if (operation->input.block)
        buffer_reset(&operation->input);
    operation->active = false;
}

void operation_complete(struct operation *operation, bool polls)
{
    if (!operation->active)
        return;
    MPI_Status status;
    if (polls) {
        for (int done = 0; !done; sched_yield())
            MPI_Test(&operation->request, &done, &status);
    } else {
        MPI_Wait(&operation->request, &status);
    }
    operation_check(operation, &status);
}

static struct operation *operation_at(struct round *round, int index)
{
    if (index >= 2 * MESSAGES)
        return &round->collectives[index - 2 * MESSAGES].operation;
    struct message *message = &round->messages[index / 2];
    return index % 2 ? &message->receive : &message->send;
}

static void complete_one(struct round *round)
{
    int index = draw(round, OPERATIONS);
    bool polls = draw(round, 3) == 0;
    if (index >= 2 * MESSAGES || (round->messages[index / 2].sent && round->messages[index / 2].received))
        operation_complete(operation_at(round, index), polls);
}

/* Completes some of the requests with one of four calls. Returns how many, or MPI_UNDEFINED if none is
 * active. */
static int complete_some(int call, MPI_Request *requests, int *indices, MPI_Status *statuses)
{
    int count = OPERATIONS;
    if (call == 0) {
        MPI_Waitall(OPERATIONS, requests, statuses);
        for (int i = 0; i < OPERATIONS; i++)
            indices[i] = i;
    } else if (call == 1) {
        MPI_Waitany(OPERATIONS, requests, indices, statuses);
        count = indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : 1;
    } else if (call == 2) {
        MPI_Waitsome(OPERATIONS, requests, &count, indices, statuses);
    } else {
        MPI_Testsome(OPERATIONS, requests, &count, indices, statuses);
        sched_yield();
    }
    return count;
}

static void complete_all(struct round *round)
{
    MPI_Request requests[OPERATIONS];
    int active = 0;
    for (int i = 0; i < OPERATIONS; i++) {
        requests[i] = operation_at(round, i)->request;
        active += operation_at(round, i)->active;
    }
    int call = draw(round, 4);
    while (active > 0) {
        int indices[OPERATIONS];
        MPI_Status statuses[OPERATIONS];
        int count = complete_some(call, requests, indices, statuses);
        CHECK_THAT(count != MPI_UNDEFINED, "round %d: %d requests were never reported", round->number,
                   active);
        for (int i = 0; i < count; i++) {
            struct operation *operation = operation_at(round, indices[i]);
            CHECK_THAT(operation->active || call == 0, "%s: it was reported twice", operation->label);
            if (!operation->active)
                continue;
            operation->request = requests[indices[i]];
            operation_check(operation, &statuses[i]);
            active--;
        }
    }
}

/* ---- Rounds ---- */

static void run_events(struct round *round)
{
    draw_messages(round);
    round->collectives_started = 0;
    /* In some rounds most receives come first, and in others most sends. */
    int send_share = 2 + draw(round, 9);
    int received = 0;
    while (round->messages_sent < MESSAGES || received < MESSAGES ||
           round->collectives_started < COLLECTIVES) {
        int event = draw(round, 20);
        if (event < send_share) {
            if (round->messages_sent < MESSAGES)
                send_next_message(round);
        } else if (event < 12) {
            if (received == MESSAGES)
                continue;
            int index = draw(round, MESSAGES);
            while (round->messages[index].received)
                index = (index + 1) % MESSAGES;
            receive_message(round, &round->messages[index]);
            /* The ranks take turns to leave their open operations to the progress thread. */
            if (++received == MESSAGES / 2 && (round->number + round->run) % world_size == world_rank)
                usleep(10000);
        } else if (event == 12) {
            if (round->collectives_started < COLLECTIVES)
                start_next_collective(round);
        } else if (event == 13 && draw(round, 4) == 0) {
            cancel_unmatched(round);
        } else {
            complete_one(round);
        }
    }
    complete_all(round);
    /* A wildcard receive of this run must not meet a message of the next. */
    MPI_Barrier(round->control);
}

static void run_round(struct round *round)
{
    for (int i = 0; i < OPERATIONS; i++)
        *operation_at(round, i) = (struct operation){.request = MPI_REQUEST_NULL};
    uint64_t start = round->random;
    for (round->run = 0; round->run < RUNS; round->run++) {
        round->random = start;
        round->key = mix(start, round->run);
        run_events(round);
    }
    for (int i = 0; i < OPERATIONS; i++) {
        struct operation *operation = operation_at(round, i);
        if (operation->persistent)
            MPI_Request_free(&operation->request);
        buffer_free(&operation->input);
        buffer_free(&operation->output);
    }
}

static void *run_rounds(void *state)
{
    struct round *round = state;
    for (round->number = 0; round->number < rounds; round->number++)
        run_round(round);
    return NULL;
}

static struct round *round_make(uint64_t seed)
{
    struct round *round = allocate(1, sizeof *round);
    round->random = seed;
    MPI_Comm_dup(MPI_COMM_WORLD, &round->control);
    for (int comm = 0; comm < COMMS; comm++)
        MPI_Comm_split(MPI_COMM_WORLD, comm == 2 ? world_rank % 2 : 0, rank_in(comm, world_rank),
                       &round->comms[comm]);
    MPI_Op_create(user_sum, 1, &round->user_sum);
    for (int i = 0; i < COLLECTIVES; i++)
        round->collectives[i].counts = allocate(3 * (size_t)world_size, sizeof(int));
    return round;
}

static void round_free(struct round *round)
{
    for (int i = 0; i < COLLECTIVES; i++)
        free(round->collectives[i].counts);
    MPI_Op_free(&round->user_sum);
    for (int comm = 0; comm < COMMS; comm++)
        MPI_Comm_free(&round->comms[comm]);
    MPI_Comm_free(&round->control);
    free(round);
}

int main(int argc, char **argv)
{
    CHECK_THAT(argc == 4, "usage: %s SEED ROUNDS THREADS", argv[0]);
    uint64_t seed = strtoull(argv[1], NULL, 10);
    rounds = (int)strtol(argv[2], NULL, 10);
    int threads = (int)strtol(argv[3], NULL, 10);
    CHECK(rounds > 0 && threads > 0 && threads <= MAX_THREADS);

    /* Fresh pages for every buffer would cost more than the calls under test. */
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 256 * MIB);

    int level = threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided;
    MPI_Init_thread(&argc, &argv, level, &provided);
    CHECK(provided >= level);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);

    struct round *states[MAX_THREADS] = {NULL};
    pthread_t ids[MAX_THREADS];
    for (int i = 0; i < threads; i++)
        states[i] = round_make(mix(seed, i));
    for (int i = 1; i < threads; i++)
        CHECK_EQ(pthread_create(&ids[i], NULL, run_rounds, states[i]), 0);
    run_rounds(states[0]);
    for (int i = 1; i < threads; i++)
        CHECK_EQ(pthread_join(ids[i], NULL), 0);
    for (int i = 0; i < threads; i++)
        round_free(states[i]);

    for (int peer = 1; world_rank == 0 && peer < world_size; peer++)
        printf("%s ", rcoll_path(RCOLL_WORLD, peer));
    MPI_Finalize();
    if (world_rank == 0)
        printf("passed\n");
    return 0;
}
