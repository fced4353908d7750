/* A plan is one rank's part in a collective, as plain data: its steps, and the dependencies among them.
 *
 * An algorithm appends steps as if they ran one after another. The plan derives the dependencies from the
 * spans of memory that the steps read and write, so independent steps overlap. A plan keeps its first error
 * for rcoll_plan_seal to return, so algorithms need not check for errors. */
#pragma once

#include "collectives/plan/placement.h"
#include "rcoll_ext.h"
#include "runtime/base/numbers.h"

/* A span is a range of one of these buffers. It holds no address, so a plan can be reused with other buffers.
 * RCOLL_INPUT is never written. */
enum rcoll_buffer_id { RCOLL_INPUT, RCOLL_OUTPUT, RCOLL_SCRATCH, RCOLL_BUFFERS };

struct rcoll_span {
    enum rcoll_buffer_id buffer;
    ptrdiff_t offset;
    size_t bytes;
};

/* A span with a block for each member of a team. The blocks are given by `list`, or start every `stride`
 * bytes. With neither, each member's block is the whole span. */
struct rcoll_blocks {
    struct rcoll_span whole;
    size_t stride;
    const rcoll_block *list;
};

/* Every writer gives every reader a piece of data. That takes a message for each pair, or a single step on a
 * board. A board is shared memory in which each of a communicator's ranks on one host writes its pieces, for
 * the others to read (runtime/transport/shm/board.h). */
struct rcoll_exchange {
    struct rcoll_team writers, readers;
    struct rcoll_blocks source; /* a writer's pieces, by reader */
    struct rcoll_blocks target; /* where a reader puts them, by writer */
    bool personalized;          /* readers get different pieces */
    bool combine;               /* the pieces are reduced into target.whole, in the fixed order */
    /* Use the board if there is one. Every rank of the board must then append this exchange, even if it is in
     * neither team. They must agree on `longest` and, if it is personalized, on the number of readers. */
    bool on_board;
    size_t longest; /* the bytes in the longest piece */
    bool sparse;    /* an empty piece takes no message */
};

/* The kinds that are messages come first, up to RCOLL_STEP_RECV_REDUCE. */
enum rcoll_step_kind {
    RCOLL_STEP_SEND,        /* sends `left` */
    RCOLL_STEP_RECV,        /* receives into `to` */
    RCOLL_STEP_RECV_REDUCE, /* to = left op received, or received op left if `peer_first` */
    RCOLL_STEP_COPY,        /* to = left */
    RCOLL_STEP_REDUCE,      /* to = left op right; with a user's operator, `to` is `right` */
    RCOLL_STEP_PICK,        /* to = the blocks of `left` that `picks` lists */
    RCOLL_STEP_FENCE,
    RCOLL_STEP_BOARD, /* exchanges[ordinal]; these run one at a time, in order */
};

enum { RCOLL_NONE = -1 };

/* Sorting p blocks takes one step with such a list, where copies would take p. */
struct rcoll_picks {
    size_t block_bytes;
    int from[]; /* for each block of the target, the number of a block of the source */
};

struct rcoll_step {
    enum rcoll_step_kind kind;
    bool peer_first;
    int peer;         /* a rank of the communicator */
    uint32_t ordinal; /* a rank's nth send to a peer meets that peer's nth receive from it */
    struct rcoll_span to, left, right;
    const struct rcoll_picks *picks;
    int waits;                 /* the number of steps that this one depends on */
    int first_edge, last_edge; /* the list of edges to the steps that depend on this one */
};

struct rcoll_edge {
    int step;
    int next;
};

struct rcoll_plan;
struct rcoll_task;

/* What a plan is built for. */
struct rcoll_plan_parameters {
    const struct rcoll_placement *placement;
    size_t element_bytes; /* spans of a reduction are cut only between elements */
    bool exact;           /* the order of operands cannot change the result */
    bool user_op;
    bool has_board;
    bool crowded; /* this host has more ranks than CPUs; other hosts may differ */
    /* Builds a task that is part of a larger one, with whichever algorithm suits that part. */
    void (*build_part)(struct rcoll_plan *plan, const struct rcoll_task *task);
};

struct rcoll_plan {
    struct rcoll_plan_parameters parameters;
    struct rcoll_step *steps;
    struct rcoll_edge *edges;
    struct rcoll_exchange *exchanges;
    int step_count, edge_count, exchange_count;
    struct rcoll_span extent[RCOLL_BUFFERS]; /* the range of each buffer that the plan needs */
    const char *algorithm, *place;           /* as the selection table names them */
    bool multicast; /* the steps are a broadcast tree, which hardware multicast may replace */
    int error;
    struct rcoll_plan_memory *memory;
    size_t memory_bytes;
    struct rcoll_build_state *building; /* NULL once the plan is sealed */
};

void rcoll_plan_begin(struct rcoll_plan *plan, struct rcoll_plan_parameters parameters);
int rcoll_plan_seal(struct rcoll_plan *plan);
void rcoll_plan_destroy(struct rcoll_plan *plan);

struct rcoll_span rcoll_plan_scratch(struct rcoll_plan *plan, size_t bytes);
/* Scratch with blocks of these lengths, end to end. The result has no list if memory ran out. */
struct rcoll_blocks rcoll_plan_scratch_for(struct rcoll_plan *plan, const rcoll_block *list, int count);
/* Zeroed memory that lasts as long as the plan, for lists of ranks and blocks. If there is none, this sets
 * the plan's error and returns NULL. */
void *rcoll_plan_allocate(struct rcoll_plan *plan, size_t count, size_t item_bytes);

void rcoll_plan_send(struct rcoll_plan *plan, struct rcoll_span data, int peer);
void rcoll_plan_recv(struct rcoll_plan *plan, struct rcoll_span to, int peer);
void rcoll_plan_recv_reduce(struct rcoll_plan *plan, struct rcoll_span to, struct rcoll_span mine, int peer,
                            bool peer_first);
/* In a copy or a reduction, any two spans must be identical or disjoint. */
void rcoll_plan_copy(struct rcoll_plan *plan, struct rcoll_span to, struct rcoll_span from);
void rcoll_plan_reduce(struct rcoll_plan *plan, struct rcoll_span to, struct rcoll_span left,
                       struct rcoll_span right);
/* A list for the caller to fill. Like rcoll_plan_allocate, this may return NULL. */
struct rcoll_picks *rcoll_plan_picks(struct rcoll_plan *plan, int count, size_t block_bytes);
/* The two spans must be disjoint. */
void rcoll_plan_pick(struct rcoll_plan *plan, struct rcoll_span to, struct rcoll_span from,
                     const struct rcoll_picks *picks);
/* Carries out a part of such a step: it fills `bytes` at `to`, which is `offset` into the target. */
void rcoll_pick(char *to, const char *from, const struct rcoll_picks *picks, size_t offset, size_t bytes);
/* Makes all later steps wait for all earlier ones, where the order does not follow from the data. */
void rcoll_plan_fence(struct rcoll_plan *plan);
void rcoll_plan_exchange(struct rcoll_plan *plan, const struct rcoll_exchange *exchange);
/* Appends an exchange as one step on the board. Algorithms call rcoll_plan_exchange instead. */
void rcoll_plan_board(struct rcoll_plan *plan, const struct rcoll_exchange *exchange);

/* A part of a span. It is cut short where the span ends. */
static inline struct rcoll_span rcoll_part(struct rcoll_span span, size_t offset, size_t bytes)
{
    offset = rcoll_min(offset, span.bytes);
    return (struct rcoll_span){span.buffer, span.offset + (ptrdiff_t)offset,
                               rcoll_min(bytes, span.bytes - offset)};
}

/* Widens the extent of a span's buffer to cover the span, which must not be empty. */
static inline void rcoll_plan_extend(struct rcoll_plan *plan, struct rcoll_span span)
{
    struct rcoll_span *extent = &plan->extent[span.buffer];
    if (extent->bytes == 0)
        *extent = span;
    ptrdiff_t start = span.offset < extent->offset ? span.offset : extent->offset;
    extent->bytes = rcoll_max((size_t)extent->offset - (size_t)start + extent->bytes,
                              (size_t)span.offset - (size_t)start + span.bytes);
    extent->offset = start;
}

static inline bool rcoll_same_place(struct rcoll_span a, struct rcoll_span b)
{
    return a.buffer == b.buffer && a.offset == b.offset;
}

static inline struct rcoll_blocks rcoll_whole(struct rcoll_span span)
{
    return (struct rcoll_blocks){.whole = span};
}

static inline struct rcoll_span rcoll_block_at(const struct rcoll_blocks *blocks, int index)
{
    if (blocks->list)
        return (struct rcoll_span){blocks->whole.buffer, blocks->whole.offset + blocks->list[index].offset,
                                   blocks->list[index].bytes};
    return blocks->stride ? rcoll_part(blocks->whole, (size_t)index * blocks->stride, blocks->stride)
                          : blocks->whole;
}

/* Cuts a span between elements into `count` blocks; the last ones may be short or empty. */
static inline struct rcoll_blocks rcoll_plan_slice(const struct rcoll_plan *plan, struct rcoll_span span,
                                                   int count)
{
    size_t stride =
        rcoll_round_up(rcoll_divide_up(span.bytes, (size_t)count), plan->parameters.element_bytes);
    return (struct rcoll_blocks){.whole = span, .stride = stride};
}
