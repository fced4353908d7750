#include "collectives/plan/plan.h"

#include "collectives/plan/hazards.h"
#include "runtime/base/array.h"
#include "runtime/base/copy.h"
#include "runtime/base/error.h"

#include <assert.h>

enum { SCRATCH_ALIGNMENT = 64 };

struct rcoll_plan_memory {
    struct rcoll_plan_memory *next;
    _Alignas(max_align_t) char data[];
};

/* What a plan needs only while steps are being appended. */
struct rcoll_build_state {
    struct rcoll_hazards hazards[RCOLL_BUFFERS];
    int fence; /* the latest fence step, or RCOLL_NONE */
    struct {
        uint32_t sends, receives;
    } messages[]; /* how many there are so far, by peer */
};

void rcoll_plan_begin(struct rcoll_plan *plan, struct rcoll_plan_parameters parameters)
{
    *plan = (struct rcoll_plan){.parameters = parameters, .extent[RCOLL_SCRATCH].buffer = RCOLL_SCRATCH};
    plan->building = calloc(1, sizeof *plan->building +
                                   (size_t)parameters.placement->size * sizeof *plan->building->messages);
    if (plan->building)
        plan->building->fence = RCOLL_NONE;
    else
        plan->error = rcoll_out_of_memory();
}

int rcoll_plan_seal(struct rcoll_plan *plan)
{
    for (int buffer = 0; plan->building && buffer < RCOLL_BUFFERS; buffer++)
        rcoll_hazards_clear(&plan->building->hazards[buffer]);
    free(plan->building);
    plan->building = NULL;
    return plan->error;
}

void rcoll_plan_destroy(struct rcoll_plan *plan)
{
    rcoll_plan_seal(plan);
    while (plan->memory) {
        struct rcoll_plan_memory *memory = plan->memory;
        plan->memory = memory->next;
        free(memory);
    }
    free(plan->steps);
    free(plan->edges);
    free(plan->exchanges);
}

/* Records a failed allocation, and returns whether the plan is still free of errors. */
static bool check_allocation(struct rcoll_plan *plan, bool allocated)
{
    if (!allocated)
        plan->error = rcoll_out_of_memory();
    return plan->error == RCOLL_OK;
}

void *rcoll_plan_allocate(struct rcoll_plan *plan, size_t count, size_t item_bytes)
{
    struct rcoll_plan_memory *memory = calloc(1, sizeof *memory + count * item_bytes);
    check_allocation(plan, memory != NULL);
    if (!memory)
        return NULL;
    memory->next = plan->memory;
    plan->memory = memory;
    plan->memory_bytes += count * item_bytes;
    return memory->data;
}

struct rcoll_span rcoll_plan_scratch(struct rcoll_plan *plan, size_t bytes)
{
    struct rcoll_span span = {RCOLL_SCRATCH, (ptrdiff_t)plan->extent[RCOLL_SCRATCH].bytes, bytes};
    plan->extent[RCOLL_SCRATCH].bytes += rcoll_round_up(bytes, SCRATCH_ALIGNMENT);
    return span;
}

struct rcoll_blocks rcoll_plan_scratch_for(struct rcoll_plan *plan, const rcoll_block *list, int count)
{
    rcoll_block *packed = rcoll_plan_allocate(plan, (size_t)count, sizeof *packed);
    size_t bytes = 0;
    for (int i = 0; packed && i < count; bytes += list[i++].bytes)
        packed[i] = (rcoll_block){(ptrdiff_t)bytes, list[i].bytes};
    return (struct rcoll_blocks){.whole = rcoll_plan_scratch(plan, bytes), .list = packed};
}

/* ---- Dependencies ---- */

/* Makes the newest step wait for an earlier one. */
static void add_dependency(void *context, int earlier)
{
    struct rcoll_plan *plan = context;
    int newest = plan->step_count - 1;
    struct rcoll_step *step = &plan->steps[earlier];
    if (earlier == newest)
        return;
    /* Edges are added in the order of the steps, so a duplicate can only be the last. */
    if (step->last_edge != RCOLL_NONE && plan->edges[step->last_edge].step == newest)
        return;
    if (!check_allocation(plan, RCOLL_GROW(plan->edges, plan->edge_count)))
        return;
    plan->edges[plan->edge_count] = (struct rcoll_edge){newest, RCOLL_NONE};
    if (step->last_edge == RCOLL_NONE)
        step->first_edge = plan->edge_count;
    else
        plan->edges[step->last_edge].next = plan->edge_count;
    step->last_edge = plan->edge_count++;
    plan->steps[newest].waits++;
}

static ptrdiff_t end_of(struct rcoll_span span)
{
    return span.offset + (ptrdiff_t)span.bytes;
}

/* Records that the newest step reads or writes a span, and makes it wait for conflicting steps. */
static void record_access(struct rcoll_plan *plan, struct rcoll_span span, bool writes)
{
    if (span.bytes == 0 || plan->error)
        return;
    if (span.buffer != RCOLL_SCRATCH)
        rcoll_plan_extend(plan, span);
    if (span.buffer == RCOLL_INPUT)
        return;
    struct rcoll_hazards *hazards = &plan->building->hazards[span.buffer];
    rcoll_hazards_visit(hazards, span.offset, end_of(span), writes, add_dependency, plan);
    check_allocation(plan,
                     rcoll_hazards_record(hazards, span.offset, end_of(span), writes, plan->step_count - 1));
}

static void append(struct rcoll_plan *plan, struct rcoll_step step)
{
    if (plan->error)
        return;
    assert(plan->building && step.peer >= 0 && step.peer < plan->parameters.placement->size);
    if (!check_allocation(plan, RCOLL_GROW(plan->steps, plan->step_count)))
        return;
    step.first_edge = step.last_edge = RCOLL_NONE;
    if (step.kind == RCOLL_STEP_SEND)
        step.ordinal = plan->building->messages[step.peer].sends++;
    else if (step.kind == RCOLL_STEP_RECV || step.kind == RCOLL_STEP_RECV_REDUCE)
        step.ordinal = plan->building->messages[step.peer].receives++;
    plan->steps[plan->step_count++] = step;
    if (plan->building->fence != RCOLL_NONE)
        add_dependency(plan, plan->building->fence);
    record_access(plan, step.left, false);
    record_access(plan, step.right, false);
    record_access(plan, step.to, true);
}

/* ---- Steps ---- */

void rcoll_plan_send(struct rcoll_plan *plan, struct rcoll_span data, int peer)
{
    append(plan, (struct rcoll_step){.kind = RCOLL_STEP_SEND, .left = data, .peer = peer});
}

void rcoll_plan_recv(struct rcoll_plan *plan, struct rcoll_span to, int peer)
{
    append(plan, (struct rcoll_step){.kind = RCOLL_STEP_RECV, .to = to, .peer = peer});
}

void rcoll_plan_copy(struct rcoll_plan *plan, struct rcoll_span to, struct rcoll_span from)
{
    if (to.bytes && !rcoll_same_place(to, from))
        append(plan, (struct rcoll_step){.kind = RCOLL_STEP_COPY, .to = to, .left = from});
}

struct rcoll_picks *rcoll_plan_picks(struct rcoll_plan *plan, int count, size_t block_bytes)
{
    struct rcoll_picks *picks =
        rcoll_plan_allocate(plan, 1, sizeof *picks + (size_t)count * sizeof *picks->from);
    if (picks)
        picks->block_bytes = block_bytes;
    return picks;
}

void rcoll_plan_pick(struct rcoll_plan *plan, struct rcoll_span to, struct rcoll_span from,
                     const struct rcoll_picks *picks)
{
    if (to.bytes)
        append(plan, (struct rcoll_step){.kind = RCOLL_STEP_PICK, .to = to, .left = from, .picks = picks});
}

void rcoll_pick(char *to, const char *from, const struct rcoll_picks *picks, size_t offset, size_t bytes)
{
    const int *next = &picks->from[offset / picks->block_bytes];
    for (size_t skipped = offset % picks->block_bytes; bytes > 0; skipped = 0) {
        size_t length = rcoll_min(bytes, picks->block_bytes - skipped);
        rcoll_copy(to, from + (size_t)*next++ * picks->block_bytes + skipped, length);
        to += length;
        bytes -= length;
    }
}

void rcoll_plan_reduce(struct rcoll_plan *plan, struct rcoll_span to, struct rcoll_span left,
                       struct rcoll_span right)
{
    if (to.bytes == 0)
        return;
    /* A user's operator can only overwrite its right operand. */
    struct rcoll_span result = to;
    if (plan->parameters.user_op) {
        result = rcoll_same_place(to, left) ? rcoll_plan_scratch(plan, to.bytes) : to;
        rcoll_plan_copy(plan, result, right);
        right = result;
    }
    append(plan, (struct rcoll_step){.kind = RCOLL_STEP_REDUCE, .to = result, .left = left, .right = right});
    rcoll_plan_copy(plan, to, result);
}

struct search {
    const struct rcoll_plan *plan;
    bool found;
};

static void note_send(void *context, int step)
{
    struct search *search = context;
    search->found |= search->plan->steps[step].kind == RCOLL_STEP_SEND;
}

static bool being_sent(const struct rcoll_plan *plan, struct rcoll_span span)
{
    struct search search = {plan, false};
    if (!plan->error)
        rcoll_hazards_visit(&plan->building->hazards[span.buffer], span.offset, end_of(span), true, note_send,
                            &search);
    return search.found;
}

void rcoll_plan_recv_reduce(struct rcoll_plan *plan, struct rcoll_span to, struct rcoll_span mine, int peer,
                            bool peer_first)
{
    /* Reducing straight from the transport's fragments saves a copy. But fragments may split a user's
     * elements, and two ranks that each wait for their own send before they receive would deadlock. */
    if (!plan->parameters.user_op && !being_sent(plan, to)) {
        append(plan, (struct rcoll_step){.kind = RCOLL_STEP_RECV_REDUCE,
                                         .to = to,
                                         .left = mine,
                                         .peer = peer,
                                         .peer_first = peer_first});
        return;
    }
    struct rcoll_span theirs = rcoll_plan_scratch(plan, to.bytes);
    rcoll_plan_recv(plan, theirs, peer);
    if (peer_first) {
        rcoll_plan_reduce(plan, to, theirs, mine);
    } else if (plan->parameters.user_op) {
        rcoll_plan_reduce(plan, theirs, mine, theirs);
        rcoll_plan_copy(plan, to, theirs);
    } else {
        rcoll_plan_reduce(plan, to, mine, theirs);
    }
}

void rcoll_plan_fence(struct rcoll_plan *plan)
{
    append(plan, (struct rcoll_step){.kind = RCOLL_STEP_FENCE});
    if (plan->error)
        return;
    for (int step = plan->building->fence + 1; step < plan->step_count; step++)
        add_dependency(plan, step);
    plan->building->fence = plan->step_count - 1;
}

static void record_block_accesses(struct rcoll_plan *plan, const struct rcoll_blocks *blocks, int count,
                                  bool writes)
{
    for (int i = 0; i < (blocks->list ? count : 1); i++)
        record_access(plan, blocks->list ? rcoll_block_at(blocks, i) : blocks->whole, writes);
}

void rcoll_plan_board(struct rcoll_plan *plan, const struct rcoll_exchange *exchange)
{
    if (!check_allocation(plan, RCOLL_GROW(plan->exchanges, plan->exchange_count)))
        return;
    plan->exchanges[plan->exchange_count] = *exchange;
    append(plan, (struct rcoll_step){.kind = RCOLL_STEP_BOARD, .ordinal = (uint32_t)plan->exchange_count++});
    if (exchange->writers.me != RCOLL_OUTSIDE)
        record_block_accesses(plan, &exchange->source, exchange->readers.size, false);
    if (exchange->readers.me != RCOLL_OUTSIDE)
        record_block_accesses(plan, &exchange->target, exchange->writers.size, true);
}
