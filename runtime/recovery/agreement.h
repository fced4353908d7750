/* Agreement among ranks that may die, as a state machine that does no I/O. It follows the early-returning
 * agreement of Herault and others (SC15), with two more passes so that its state can be freed.
 *
 * The ranks form a binomial tree. A rank's parent is its nearest living ancestor, or failing that the lowest
 * living rank, which is the root. Four messages cross each edge:
 *
 *     child                        parent
 *           --- VOTE ---------->           the votes of its subtree, combined
 *           <-- DECISION -------           what the root has combined; the call can now return
 *           --- DECIDED ------->           its whole subtree has the decision, which goes with this
 *           <-- FORGET ---------           every living rank has it, so nobody will ask again
 *
 * A rank whose parent dies repeats its latest message to the next one. A parent waits for the children of a
 * dead child in its place. So a new root hears from every living rank, directly or not, and if any of them
 * has a decision, that reaches the root before it can make another.
 *
 * No living rank may ever be taken for dead, and every rank must learn of every death in the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum rcoll_agreement_message {
    RCOLL_AGREEMENT_NOTHING,
    RCOLL_AGREEMENT_VOTE,
    RCOLL_AGREEMENT_DECISION,
    RCOLL_AGREEMENT_DECIDED,
    RCOLL_AGREEMENT_FORGET,
};

/* Sets of ranks have a bit for each, so these two cover 64 ranks. */
struct rcoll_vote_word {
    uint64_t dead;         /* combined by OR; it has every rank whose vote is missing */
    uint64_t acknowledged; /* by AND */
};

struct rcoll_agreement_word {
    uint64_t dead;
    uint64_t voted;   /* has voted here, or been sent the decision without that */
    uint64_t decided; /* has sent the decision here, and is to be told when to forget it */
};

/* A decision is a vote too. Combining is idempotent, as a vote may arrive by two ways after a death. */
struct rcoll_vote {
    uint64_t flags;   /* combined by AND */
    uint64_t context; /* the lowest wins */
    struct rcoll_vote_word words[];
};

struct rcoll_agreement {
    int rank, size;
    void (*send)(struct rcoll_agreement *agreement, int to, enum rcoll_agreement_message message);

    bool decided, forgotten;
    int parent;
    enum rcoll_agreement_message reported; /* to that parent */
    struct rcoll_vote *vote;               /* goes with each message; once `decided`, it stays as it is */
    struct rcoll_agreement_word *words;
};

static inline int rcoll_agreement_words(int size)
{
    return (size + 63) / 64;
}

static inline size_t rcoll_vote_bytes(int size)
{
    return sizeof(struct rcoll_vote) + (size_t)rcoll_agreement_words(size) * sizeof(struct rcoll_vote_word);
}

static inline uint64_t rcoll_agreement_bit(int rank)
{
    return UINT64_C(1) << rank % 64;
}

static inline bool rcoll_vote_has_dead(const struct rcoll_vote *vote, int rank)
{
    return vote->words[rank / 64].dead & rcoll_agreement_bit(rank);
}

/* The caller has set the first three members and its own vote, and zeroed `words` and the rest. Each of the
 * next two takes in an event, and the third then acts on all that have come. */
void rcoll_agreement_note_death(struct rcoll_agreement *agreement, int rank);
void rcoll_agreement_receive(struct rcoll_agreement *agreement, int from,
                             enum rcoll_agreement_message message, const struct rcoll_vote *vote);
void rcoll_agreement_advance(struct rcoll_agreement *agreement);

/* What a rank that has forgotten an agreement answers. No VOTE can reach it any more. */
static inline enum rcoll_agreement_message rcoll_agreement_late_answer(enum rcoll_agreement_message message)
{
    bool awaits_answer = message == RCOLL_AGREEMENT_DECISION || message == RCOLL_AGREEMENT_DECIDED;
    return awaits_answer ? RCOLL_AGREEMENT_FORGET : RCOLL_AGREEMENT_NOTHING;
}

/* A rank that this one needs to hear from next, or -1. */
int rcoll_agreement_awaited(const struct rcoll_agreement *agreement);
