/* A communicator: a group of ranks, the channel that they talk on, and the count of their collectives. */
#pragma once

#include "collectives/comm/layout.h"
#include "collectives/plan/call.h"
#include "runtime/message/channel.h"
#include "runtime/message/peer.h"

enum { RCOLL_WORLD_CONTEXT, RCOLL_SELF_CONTEXT };

/* Duplicates share their group, which is what makes them cheap. */
struct rcoll_group {
    int references;
    int size, rank;
    struct rcoll_layout layout; /* worked out when first needed */
    int members[];              /* world ranks */
};

struct rcoll_comm {
    struct rcoll_channel channel;
    int rank;
    int references; /* the program's handle, and each request */
    struct rcoll_group *group;

    uint32_t calls; /* collectives so far; a persistent one counts when it is made */
    uint64_t trail; /* a hash of their signatures, so that a disagreement shows in every later message */

    bool board_asked_for;
    struct rcoll_board *board;
    struct rcoll_link prepared; /* idle runs, the latest first */
    int prepared_count;
    const struct rcoll_algorithm **algorithms; /* chosen by the program, by family; or NULL */
    uint32_t choices;    /* how often it has chosen, which outdates the runs prepared before */
    rcoll_block *blocks; /* room to convert the counts of one call */
};

/* The caller fills in `members` and `rank`. */
struct rcoll_group *rcoll_group_new(int size);
const struct rcoll_layout *rcoll_group_layout(struct rcoll_group *group);

/* A context that no other rank will ever make, and this one never again. */
uint64_t rcoll_new_context(void);
/* A group that nothing else refers to is freed if this fails. */
int rcoll_comm_new(struct rcoll_group *group, uint64_t context, rcoll_comm **comm);
void rcoll_comm_release(rcoll_comm *comm);
void rcoll_comm_destroy(rcoll_comm *comm);

enum { RCOLL_COMM_TEXT = 48 };
const char *rcoll_comm_text(const rcoll_comm *comm, char text[RCOLL_COMM_TEXT]);

/* Counts a collective, and fills in the envelope for its messages. */
static inline void rcoll_comm_begin_call(rcoll_comm *comm, struct rcoll_signature signature,
                                         struct rcoll_envelope *envelope)
{
    *envelope = (struct rcoll_envelope){
        .context = comm->channel.context,
        .signature = signature.bits,
        .tag = (int32_t)(++comm->calls & INT32_MAX),
        .rank = signature.root,
        .kind = signature.form == RCOLL_PERSISTENT ? RCOLL_KIND_PERSISTENT : RCOLL_KIND_COLLECTIVE,
        .trail = comm->trail >> 40,
    };
    comm->trail = rcoll_mix(comm->trail + (uint32_t)signature.root, signature.bits);
}

/* Fails the communicator, showing what a rank of it sent and what this one expected. */
void rcoll_comm_disagree(rcoll_comm *comm, int rank, const struct rcoll_envelope *theirs, size_t their_bytes,
                         const struct rcoll_envelope *mine, size_t my_bytes);
