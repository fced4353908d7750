/* Turns a call into a task: lays out its buffers as spans and blocks, in place or not. */
#include "collectives/select/select.h"
#include "runtime/base/error.h"
#include "runtime/status/signature.h"

/* The list is copied, since steps on a board keep referring to it. */
static struct rcoll_blocks listed_blocks(struct rcoll_plan *plan, enum rcoll_buffer_id buffer,
                                         const rcoll_block *list, int count)
{
    rcoll_block *copy = rcoll_plan_allocate(plan, (size_t)count, sizeof *copy);
    struct rcoll_blocks blocks = {.whole.buffer = buffer, .list = copy};
    for (int i = 0; copy && i < count; i++) {
        copy[i] = list[i];
        blocks.whole.bytes += list[i].bytes;
    }
    return blocks;
}

static struct rcoll_blocks blocks_of(struct rcoll_plan *plan, enum rcoll_buffer_id buffer,
                                     const rcoll_call *call, const rcoll_block *list)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    int size = plan->parameters.placement->size;
    if (traits->lists_input || traits->lists_output)
        return listed_blocks(plan, buffer, list, size);
    return (struct rcoll_blocks){.whole = {buffer, 0, (size_t)size * call->bytes}, .stride = call->bytes};
}

/* An alltoall in place would overwrite blocks that it has yet to send, so it sends from a copy. */
static struct rcoll_blocks copy_to_scratch(struct rcoll_plan *plan, const struct rcoll_blocks *blocks,
                                           int count)
{
    if (!blocks->list) {
        struct rcoll_span whole = rcoll_plan_scratch(plan, blocks->whole.bytes);
        rcoll_plan_copy(plan, whole, blocks->whole);
        return (struct rcoll_blocks){.whole = whole, .stride = blocks->stride};
    }
    struct rcoll_blocks copy = rcoll_plan_scratch_for(plan, blocks->list, count);
    for (int i = 0; copy.list && i < count; i++)
        rcoll_plan_copy(plan, rcoll_block_at(&copy, i), rcoll_block_at(blocks, i));
    return copy;
}

static void describe_buffers(struct rcoll_plan *plan, const rcoll_call *call, struct rcoll_task *task)
{
    int me = task->team.me;
    bool in_place = call->input == RCOLL_IN_PLACE;
    enum rcoll_buffer_id operands = in_place ? RCOLL_OUTPUT : RCOLL_INPUT;
    task->input.whole = (struct rcoll_span){operands, 0, task->block_bytes};
    task->output.whole = (struct rcoll_span){RCOLL_OUTPUT, 0, task->block_bytes};
    if (rcoll_traits[call->collective].rooted && me != task->root)
        return;
    switch (task->collective) {
    case RCOLL_REDUCE_SCATTER:
        task->input = blocks_of(plan, operands, call, call->input_blocks);
        task->output.whole.bytes = rcoll_block_at(&task->input, me).bytes;
        if (in_place)
            task->output.whole = rcoll_plan_scratch(plan, task->output.whole.bytes);
        break;
    case RCOLL_GATHER:
    case RCOLL_ALLGATHER:
        task->output = blocks_of(plan, RCOLL_OUTPUT, call, call->output_blocks);
        if (in_place)
            task->input.whole = rcoll_block_at(&task->output, me);
        break;
    case RCOLL_SCATTER:
        task->input = blocks_of(plan, RCOLL_INPUT, call, call->input_blocks);
        if (call->output == RCOLL_IN_PLACE)
            task->output.whole = rcoll_block_at(&task->input, me);
        break;
    case RCOLL_ALLTOALL:
        task->output = blocks_of(plan, RCOLL_OUTPUT, call, call->output_blocks);
        task->input = in_place ? copy_to_scratch(plan, &task->output, task->team.size)
                               : blocks_of(plan, RCOLL_INPUT, call, call->input_blocks);
        break;
    case RCOLL_NEIGHBORS:
        task->input =
            listed_blocks(plan, RCOLL_INPUT, call->input_blocks, call->neighbors->destination_count);
        task->output = listed_blocks(plan, RCOLL_OUTPUT, call->output_blocks, call->neighbors->source_count);
        break;
    default: break;
    }
}

void rcoll_build_selected(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    rcoll_select(&plan->parameters, task)->build(plan, task);
}

void rcoll_plan_call(struct rcoll_plan *plan, const rcoll_call *call, const struct rcoll_algorithm *wanted)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    const struct rcoll_placement *placement = plan->parameters.placement;
    struct rcoll_task task = {
        .collective = call->collective == RCOLL_EXSCAN ? RCOLL_EXSCAN : traits->family,
        .team = {.size = placement->size, .me = placement->rank},
        .root = traits->rooted ? call->root : 0,
        .block_bytes = call->collective == RCOLL_BARRIER ? 0 : call->bytes,
        .counts_are_local = traits->counts_are_local,
        .on_board = placement->hosts.count == 1,
        .neighbors = call->neighbors,
    };
    describe_buffers(plan, call, &task);
    if (plan->error)
        return;
    /* A broadcast among one rank has no steps, but a NULL buffer must still be refused. */
    if (call->collective == RCOLL_BCAST)
        plan->extent[RCOLL_OUTPUT] = task.output.whole;
    const rcoll_block *list = task.input.list ? task.input.list : task.output.list;
    for (int i = 0; list && !task.counts_are_local && i < placement->size; i++)
        task.block_bytes = rcoll_max(i ? task.block_bytes : 0, list[i].bytes);

    if (wanted && wanted->need == RCOLL_NEEDS_EXACT && !plan->parameters.exact) {
        plan->error =
            rcoll_fail(RCOLL_ERR_SETTING,
                       "the algorithm %s:%s would change the bits of a floating-point or user-defined "
                       "reduction; choose another",
                       traits->name, wanted->name);
        return;
    }
    if (!wanted || task.counts_are_local || !rcoll_algorithm_fits(wanted, &plan->parameters, &task))
        wanted = rcoll_select(&plan->parameters, &task);
    plan->algorithm = wanted->name;
    plan->place = rcoll_selection_place(&plan->parameters, &task);
    plan->parameters.build_part = rcoll_build_selected;
    wanted->build(plan, &task);
    /* A reduce-scatter in place has left its result in scratch. */
    if (task.output.whole.buffer == RCOLL_SCRATCH)
        rcoll_plan_copy(plan, (struct rcoll_span){RCOLL_OUTPUT, 0, task.output.whole.bytes},
                        task.output.whole);
}
