#include "runtime/recovery/agreement.h"

#include <string.h>

enum { NOBODY = -1 };

static bool is_dead(const struct rcoll_agreement *agreement, int rank)
{
    return agreement->words[rank / 64].dead & rcoll_agreement_bit(rank);
}

/* ---- The tree. A rank's subtree is the run of ranks that it starts. ---- */

static int subtree_size(int rank)
{
    return rank & -rank;
}

static int find_parent(const struct rcoll_agreement *agreement)
{
    int ancestor = agreement->rank;
    do
        ancestor -= subtree_size(ancestor);
    while (ancestor > 0 && is_dead(agreement, ancestor));
    while (is_dead(agreement, ancestor))
        ancestor++;
    return ancestor < agreement->rank ? ancestor : NOBODY;
}

/* The first child that has yet to report on the current pass, or NOBODY. */
static int missing_child(const struct rcoll_agreement *agreement)
{
    int end = agreement->parent == NOBODY ? agreement->size : agreement->rank + subtree_size(agreement->rank);
    for (int child = agreement->rank + 1; child < end && child < agreement->size;) {
        const struct rcoll_agreement_word *word = &agreement->words[child / 64];
        if (is_dead(agreement, child))
            child++;
        else if ((agreement->decided ? word->decided : word->voted) & rcoll_agreement_bit(child))
            child += subtree_size(child);
        else
            return child;
    }
    return NOBODY;
}

int rcoll_agreement_awaited(const struct rcoll_agreement *agreement)
{
    int child = missing_child(agreement);
    return child == NOBODY ? agreement->parent : child;
}

/* ---- Going down. These answer those who have asked, who may know of deaths that this rank does not. ---- */

/* The highest rank has the largest subtree, so it goes first. */
static void answer(struct rcoll_agreement *agreement, enum rcoll_agreement_message message)
{
    for (int i = rcoll_agreement_words(agreement->size) - 1; i >= 0; i--) {
        const struct rcoll_agreement_word *word = &agreement->words[i];
        uint64_t asking = message == RCOLL_AGREEMENT_FORGET ? word->decided : word->voted & ~word->decided;
        for (asking &= ~word->dead; asking;) {
            int rank = i * 64 + 63 - __builtin_clzll(asking);
            asking &= ~rcoll_agreement_bit(rank);
            agreement->send(agreement, rank, message);
        }
    }
}

static void decide(struct rcoll_agreement *agreement)
{
    agreement->decided = true;
    answer(agreement, RCOLL_AGREEMENT_DECISION);
}

static void forget(struct rcoll_agreement *agreement)
{
    agreement->forgotten = true;
    answer(agreement, RCOLL_AGREEMENT_FORGET);
}

/* ---- Events ---- */

void rcoll_agreement_note_death(struct rcoll_agreement *agreement, int rank)
{
    agreement->words[rank / 64].dead |= rcoll_agreement_bit(rank);
    if (!agreement->decided)
        agreement->vote->words[rank / 64].dead |= rcoll_agreement_bit(rank);
}

static void combine(struct rcoll_vote *mine, const struct rcoll_vote *theirs, int size)
{
    mine->flags &= theirs->flags;
    if (theirs->context < mine->context)
        mine->context = theirs->context;
    for (int i = 0; i < rcoll_agreement_words(size); i++) {
        mine->words[i].dead |= theirs->words[i].dead;
        mine->words[i].acknowledged &= theirs->words[i].acknowledged;
    }
}

void rcoll_agreement_receive(struct rcoll_agreement *agreement, int from,
                             enum rcoll_agreement_message message, const struct rcoll_vote *vote)
{
    /* This rank may have told a new parent that it has no decision, and must not take the old one's now. */
    if (is_dead(agreement, from))
        return;
    if (message == RCOLL_AGREEMENT_FORGET) {
        agreement->words[from / 64].decided &= ~rcoll_agreement_bit(from);
        forget(agreement);
    } else if (message == RCOLL_AGREEMENT_VOTE) {
        agreement->words[from / 64].voted |= rcoll_agreement_bit(from);
        if (agreement->decided)
            agreement->send(agreement, from, RCOLL_AGREEMENT_DECISION);
        else
            combine(agreement->vote, vote, agreement->size);
    } else {
        agreement->words[from / 64].decided |= rcoll_agreement_bit(from);
        if (agreement->decided)
            return;
        memcpy(agreement->vote, vote, rcoll_vote_bytes(agreement->size));
        decide(agreement);
    }
}

/* A child that has come to this rank by a death may have been told to forget, and would then never report. */
static void prompt_missing_child(struct rcoll_agreement *agreement)
{
    int child = missing_child(agreement);
    if (child == NOBODY || agreement->words[child / 64].voted & rcoll_agreement_bit(child))
        return;
    agreement->words[child / 64].voted |= rcoll_agreement_bit(child);
    agreement->send(agreement, child, RCOLL_AGREEMENT_DECISION);
}

void rcoll_agreement_advance(struct rcoll_agreement *agreement)
{
    int parent = find_parent(agreement);
    if (parent != agreement->parent)
        agreement->reported = RCOLL_AGREEMENT_NOTHING;
    agreement->parent = parent;
    while (!agreement->forgotten && missing_child(agreement) == NOBODY) {
        enum rcoll_agreement_message due =
            agreement->decided ? RCOLL_AGREEMENT_DECIDED : RCOLL_AGREEMENT_VOTE;
        if (parent == NOBODY && agreement->decided) {
            forget(agreement);
        } else if (parent == NOBODY) {
            decide(agreement);
        } else if (agreement->reported != due) {
            agreement->reported = due;
            agreement->send(agreement, parent, due);
        } else {
            return;
        }
    }
    if (agreement->decided && !agreement->forgotten)
        prompt_missing_child(agreement);
}
