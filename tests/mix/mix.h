/* A seeded random mix of overlapping MPI messages and collectives, in which every byte is checked.
 *
 * All ranks draw the same sequence of events from the seed, and each performs its own part of each event.
 * An event blocks only if all that it waits for was started by the same or an earlier event, so the mix
 * cannot deadlock under a correct MPI. Nothing keeps the ranks in step within a round, so messages arrive
 * both before and after their receives.
 *
 * Each round runs twice, with the same events and new data. Persistent requests are made in the first run,
 * and started again in the second. */
#pragma once

#include "tests/collectives/scenario.h"

#include <mpi.h>

enum { COMMS = 3, MESSAGES = 40, COLLECTIVES = 8, RUNS = 2 };

/* This rank's part of a send, a receive or a collective. */
struct operation {
    struct buffer input, output;
    MPI_Request request;
    bool persistent;
    bool active;
    const struct message *receives; /* what the status must describe; NULL unless this is a receive */
    char label[160];
};

/* `from` and `to` are ranks of the world. */
struct message {
    int comm, from, to, tag;
    size_t bytes;
    bool sent, received; /* whether the events that start its two sides have been drawn */
    struct operation send, receive;
};

struct collective {
    struct operation operation;
    int *counts; /* the three arrays of an alltoallv, which must last as long as its request */
};

/* One thread's state. Threads have communicators of their own. */
struct round {
    /* The world, the world in reverse order, and the ranks whose parity is this rank's. */
    MPI_Comm comms[COMMS];
    MPI_Comm control; /* for what a wildcard receive must not match */
    MPI_Op user_sum;
    uint64_t random; /* equal on all ranks */
    uint64_t key;    /* of this run's data */
    int number, run;
    struct message messages[MESSAGES];
    struct collective collectives[COLLECTIVES];
    int messages_sent, collectives_started;
};

static inline int draw(struct round *round, int bound)
{
    return (int)draw_below(&round->random, bound);
}

/* A length in bytes, up to about `most`, at or near one where a protocol changes. */
size_t draw_length(struct round *round, size_t most);
/* A world rank's rank in comms[comm]. */
int rank_in(int comm, int rank);

/* Checks the data and the status of an operation that has completed. */
void operation_check(struct operation *operation, const MPI_Status *status);
/* Waits for an operation if it is active, or polls it, and checks it. */
void operation_complete(struct operation *operation, bool polls);

void draw_messages(struct round *round);
void send_next_message(struct round *round);
/* `message` has no receive yet. An earlier message with the same envelope is received in its place. */
void receive_message(struct round *round, struct message *message);
void cancel_unmatched(struct round *round);

void start_next_collective(struct round *round);
void user_sum(void *left, void *right, int *count, MPI_Datatype *type);
