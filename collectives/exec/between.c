#include "collectives/exec/between.h"

#include "collectives/exec/check.h"

/* In a rooted collective, data goes one way only, and only the root has a list. */
static void keep_what_is_used(const rcoll_call *call, struct rcoll_between *between)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    bool from_root = traits->family == RCOLL_BCAST || traits->family == RCOLL_SCATTER;
    bool sends = !traits->rooted || rcoll_is_root(between) == from_root;
    bool receives = !traits->rooted || !sends;
    bool has_lists = !traits->rooted || rcoll_is_root(between);
    if (has_lists && traits->lists_input)
        between->input_blocks = call->input_blocks;
    else if (sends)
        between->sent_bytes = call->bytes;
    if (has_lists && traits->lists_output)
        between->output_blocks = call->output_blocks;
    else if (receives)
        between->received_bytes = call->bytes;
}

static int check_lists(const rcoll_call *call, const struct rcoll_between *between)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    bool has_lists = !traits->rooted || rcoll_is_root(between);
    int rc = rcoll_check_blocks("input", between->input_blocks,
                                has_lists && traits->lists_input ? rcoll_count_inputs(between) : 0);
    if (rc == RCOLL_OK && has_lists && traits->lists_output)
        rc = rcoll_check_blocks("output", between->output_blocks, between->remote.size);
    return rc;
}

int rcoll_between_describe(rcoll_call *call, int boundary, size_t remote_bytes, const rcoll_comm *comm,
                           struct rcoll_between *between)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    struct rcoll_team all = {.size = comm->context.size, .me = comm->rank};
    if (boundary <= 0 || boundary >= all.size)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the boundary is %d, but must be 1 to %d", boundary,
                          all.size - 1);
    if (traits->family == RCOLL_SCAN || traits->family == RCOLL_NEIGHBORS)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "it is not defined between two groups");
    struct rcoll_team groups[] = {rcoll_subteam(&all, 0, boundary),
                                  rcoll_subteam(&all, boundary, all.size - boundary)};
    bool is_second = all.me >= boundary;
    *between = (struct rcoll_between){call->collective, groups[is_second], groups[!is_second],
                                      .root = traits->rooted ? call->root : 0};
    if (between->root == RCOLL_NO_ROOT) {
        *call = (rcoll_call){.collective = call->collective, .root = RCOLL_NO_ROOT};
        return RCOLL_OK;
    }
    if (traits->rooted && !rcoll_is_root(between) &&
        (call->root < between->remote.first || call->root >= between->remote.first + between->remote.size))
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "the root is %d, which is neither this rank nor in the other group", call->root);
    keep_what_is_used(call, between);
    if (call->collective == RCOLL_ALLGATHER || call->collective == RCOLL_ALLTOALL)
        between->received_bytes = remote_bytes;
    if (rcoll_max(between->sent_bytes, between->received_bytes) > RCOLL_MOST_BYTES / (size_t)all.size)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the blocks are too long for %d ranks", all.size);
    if (call->input == RCOLL_IN_PLACE || call->output == RCOLL_IN_PLACE)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "RCOLL_IN_PLACE is not allowed between two groups");
    int rc = check_lists(call, between);
    if (rc < 0 || !traits->reduces) {
        call->op = NULL;
        call->type = RCOLL_BYTE;
        return rc;
    }
    call->input_blocks = between->input_blocks;
    if (between->input_blocks) {
        const rcoll_block *last = &between->input_blocks[between->local.size - 1];
        between->sent_bytes = (size_t)last->offset + last->bytes;
    } else if (call->collective == RCOLL_REDUCE_SCATTER) {
        between->sent_bytes *= (size_t)between->local.size;
    }
    return rcoll_check_reduction(call, between->local.size);
}

int rcoll_between_view(rcoll_call *call, struct rcoll_between *between, enum rcoll_buffer_id side,
                       const rcoll_layout *const *layouts, const rcoll_comm *comm, struct rcoll_view **view)
{
    bool is_input = side == RCOLL_INPUT;
    const rcoll_block **blocks = is_input ? &between->input_blocks : &between->output_blocks;
    /* To a view, these buffers are like those of a neighbour exchange, or else of an ordinary call. */
    rcoll_call like = *call;
    rcoll_neighbors counts = {.destination_count = between->remote.size,
                              .source_count = between->remote.size};
    like.neighbors = &counts;
    like.bytes = is_input ? between->sent_bytes : between->received_bytes;
    if (call->collective == RCOLL_BCAST)
        like.bytes = call->bytes;
    else if (!rcoll_traits[call->collective].reduces)
        like.collective = *blocks ? RCOLL_NEIGHBORS : RCOLL_ALLGATHER;
    int rc = rcoll_view_create(&like, side, layouts, comm, view);
    if (!*view)
        return rc;
    call->input = like.input;
    call->output = like.output;
    if (*blocks)
        *blocks = is_input ? like.input_blocks : like.output_blocks;
    return RCOLL_OK;
}

struct rcoll_signature rcoll_between_signature(const rcoll_call *call, const struct rcoll_between *between,
                                               rcoll_form form)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    bool is_second = between->local.first > 0;
    size_t of_first = is_second ? between->received_bytes : between->sent_bytes;
    size_t of_second = is_second ? between->sent_bytes : between->received_bytes;
    struct rcoll_signature signature = {.label = call->collective, .form = form, .type = RCOLL_BYTE};
    signature.op = rcoll_op_code_of(call->op);
    if (call->op && signature.op != RCOLL_OP_USER)
        signature.type = call->type;
    if (traits->rooted) {
        bool root_is_remote = between->root != RCOLL_NO_ROOT && !rcoll_is_root(between);
        int index = root_is_remote ? between->root - between->remote.first : between->local.me;
        signature.bytes = traits->counts_are_local ? 0 : call->bytes;
        signature.root = rcoll_root_between(is_second != root_is_remote,
                                            between->root == RCOLL_NO_ROOT ? RCOLL_NO_ROOT : index);
    } else if (traits->reduces) {
        signature.bytes = between->sent_bytes;
        signature.root = rcoll_bytes_between(0);
    } else {
        signature.bytes = traits->lists_output ? 0 : of_first;
        signature.root = rcoll_bytes_between(traits->lists_output ? 0 : of_second);
    }
    return signature;
}
