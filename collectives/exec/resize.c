#include "collectives/exec/resize.h"

static int peer_of(const struct rcoll_plan *plan, const struct rcoll_step *step)
{
    return step->kind == RCOLL_STEP_COPY ? plan->parameters.placement->rank : step->peer;
}

static bool reads(const struct rcoll_step *step)
{
    return step->kind == RCOLL_STEP_SEND || step->kind == RCOLL_STEP_COPY;
}

static bool writes(const struct rcoll_step *step)
{
    return step->kind == RCOLL_STEP_RECV || step->kind == RCOLL_STEP_COPY;
}

static bool is_block(struct rcoll_span span, enum rcoll_buffer_id buffer, rcoll_block block)
{
    return span.buffer == buffer && span.offset == block.offset && span.bytes == block.bytes;
}

bool rcoll_plan_is_resizable(const struct rcoll_plan *plan, const rcoll_block *inputs,
                             const rcoll_block *outputs)
{
    for (int i = 0; i < plan->step_count; i++) {
        const struct rcoll_step *step = &plan->steps[i];
        int peer = peer_of(plan, step);
        if ((!reads(step) && !writes(step)) ||
            (reads(step) && !is_block(step->left, RCOLL_INPUT, inputs[peer])) ||
            (writes(step) && !is_block(step->to, RCOLL_OUTPUT, outputs[peer])))
            return false;
    }
    return plan->edge_count == 0;
}

bool rcoll_same_blocks_are_empty(const rcoll_block *first, const rcoll_block *second, int count)
{
    for (int i = 0; i < count; i++)
        if ((first[i].bytes == 0) != (second[i].bytes == 0))
            return false;
    return true;
}

static void place(struct rcoll_plan *plan, struct rcoll_span *span, rcoll_block block)
{
    span->offset = block.offset;
    span->bytes = block.bytes;
    if (block.bytes > 0)
        rcoll_plan_extend(plan, *span);
}

void rcoll_plan_resize(struct rcoll_plan *plan, const rcoll_block *inputs, const rcoll_block *outputs)
{
    plan->extent[RCOLL_INPUT].bytes = plan->extent[RCOLL_OUTPUT].bytes = 0;
    for (int i = 0; i < plan->step_count; i++) {
        struct rcoll_step *step = &plan->steps[i];
        if (reads(step))
            place(plan, &step->left, inputs[peer_of(plan, step)]);
        if (writes(step))
            place(plan, &step->to, outputs[peer_of(plan, step)]);
    }
}
