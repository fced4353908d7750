#include "tests/collectives/trial.h"

#include <inttypes.h>
#include <stdlib.h>

enum { REDUCES = 1, ROOTED = 2, IN_PLACE = 4, BLOCKS = 8, VARIES = 16, MAX_EDGES = 2, EVERYONE = -1 };

static const struct {
    const char *name;
    int traits;
} collectives[COLLECTIVES] = {
    [RCOLL_BARRIER] = {"barrier", 0},
    [RCOLL_BCAST] = {"bcast", ROOTED},
    [RCOLL_ALLREDUCE] = {"allreduce", REDUCES | IN_PLACE},
    [RCOLL_REDUCE] = {"reduce", REDUCES | ROOTED | IN_PLACE},
    [RCOLL_REDUCE_SCATTER] = {"reduce_scatter", REDUCES | IN_PLACE | BLOCKS},
    [RCOLL_REDUCE_SCATTERV] = {"reduce_scatterv", REDUCES | IN_PLACE | BLOCKS | VARIES},
    [RCOLL_SCAN] = {"scan", REDUCES | IN_PLACE},
    [RCOLL_EXSCAN] = {"exscan", REDUCES | IN_PLACE},
    [RCOLL_GATHER] = {"gather", ROOTED | IN_PLACE | BLOCKS},
    [RCOLL_GATHERV] = {"gatherv", ROOTED | IN_PLACE | BLOCKS | VARIES},
    [RCOLL_SCATTER] = {"scatter", ROOTED | IN_PLACE | BLOCKS},
    [RCOLL_SCATTERV] = {"scatterv", ROOTED | IN_PLACE | BLOCKS | VARIES},
    [RCOLL_ALLGATHER] = {"allgather", IN_PLACE | BLOCKS},
    [RCOLL_ALLGATHERV] = {"allgatherv", IN_PLACE | BLOCKS | VARIES},
    [RCOLL_ALLTOALL] = {"alltoall", IN_PLACE | BLOCKS},
    [RCOLL_ALLTOALLV] = {"alltoallv", IN_PLACE | BLOCKS | VARIES},
    [RCOLL_NEIGHBORS] = {"neighbors", BLOCKS | VARIES},
};

const char *collective_name(rcoll_collective collective)
{
    return collectives[collective].name;
}

bool collective_reduces(rcoll_collective collective)
{
    return collectives[collective].traits & REDUCES;
}

bool collective_has_root(rcoll_collective collective)
{
    return collectives[collective].traits & ROOTED;
}

bool collective_works_in_place(rcoll_collective collective)
{
    return collectives[collective].traits & IN_PLACE;
}

bool collective_has_blocks(rcoll_collective collective)
{
    return collectives[collective].traits & BLOCKS;
}

/* ---- Who sends what to whom ---- */

static uint64_t key_of(const struct trial *trial, int from, int to, int edge)
{
    return mix(mix(mix(trial->spec.seed, from), to), edge);
}

static size_t count_of(const struct trial *trial, int from, int to, int edge)
{
    const struct trial_spec *spec = &trial->spec;
    if (!(collectives[spec->collective].traits & VARIES))
        return spec->count;
    /* In place, a block is replaced by one of its own length. */
    bool swap = spec->collective == RCOLL_ALLTOALLV && spec->in_place && from > to;
    uint64_t state = swap ? key_of(trial, to, from, edge) : key_of(trial, from, to, edge);
    size_t kind = draw_below(&state, 4);
    return kind == 0 ? 0 : kind == 1 ? draw_below(&state, spec->count + 1) : spec->count;
}

static void add_block(const struct trial *trial, struct side *side, int from, int to, int edge)
{
    side->blocks[side->block_count++] = (struct block){.peer = side == &trial->input ? to : from,
                                                       .count = count_of(trial, from, to, edge),
                                                       .key = key_of(trial, from, to, edge)};
}

static void list_neighbors(struct trial *trial)
{
    int me = trial->rank;
    for (int edge = 0; edge < MAX_EDGES; edge++)
        for (int i = 0; i < trial->size; i++) {
            int peer = (me + i) % trial->size;
            if (key_of(trial, me, peer, MAX_EDGES) % (MAX_EDGES + 1) > (unsigned)edge)
                add_block(trial, &trial->input, me, peer, edge);
            if (key_of(trial, peer, me, MAX_EDGES) % (MAX_EDGES + 1) > (unsigned)edge)
                add_block(trial, &trial->output, peer, me, edge);
        }
}

static void list_blocks(struct trial *trial)
{
    struct side *input = &trial->input;
    struct side *output = &trial->output;
    int me = trial->rank;
    int root = trial->spec.root;
    switch (trial->spec.collective) {
    case RCOLL_BARRIER: break;
    case RCOLL_BCAST: add_block(trial, output, root, EVERYONE, 0); break;
    case RCOLL_ALLREDUCE:
    case RCOLL_REDUCE:
    case RCOLL_SCAN:
    case RCOLL_EXSCAN:
        add_block(trial, input, me, EVERYONE, 0);
        /* Away from the root the output is NULL at times, and otherwise must stay as it is. */
        if (trial->spec.collective != RCOLL_REDUCE || me == root || trial->spec.seed % 3)
            add_block(trial, output, EVERYONE, me, 0);
        break;
    case RCOLL_REDUCE_SCATTER:
    case RCOLL_REDUCE_SCATTERV:
        for (int peer = 0; peer < trial->size; peer++)
            add_block(trial, input, EVERYONE, peer, 0);
        add_block(trial, output, EVERYONE, me, 0);
        break;
    case RCOLL_GATHER:
    case RCOLL_GATHERV:
    case RCOLL_ALLGATHER:
    case RCOLL_ALLGATHERV:
        add_block(trial, input, me, EVERYONE, 0);
        for (int peer = 0; peer < trial->size; peer++)
            if (me == root || !collective_has_root(trial->spec.collective))
                add_block(trial, output, peer, EVERYONE, 0);
        break;
    case RCOLL_SCATTER:
    case RCOLL_SCATTERV:
        for (int peer = 0; me == root && peer < trial->size; peer++)
            add_block(trial, input, root, peer, 0);
        add_block(trial, output, root, me, 0);
        break;
    case RCOLL_ALLTOALL:
    case RCOLL_ALLTOALLV:
        for (int peer = 0; peer < trial->size; peer++) {
            add_block(trial, input, me, peer, 0);
            add_block(trial, output, peer, me, 0);
        }
        break;
    case RCOLL_NEIGHBORS: list_neighbors(trial); break;
    }
}

/* Places the blocks end to end, or out of order with gaps. Returns the elements that they span. */
static size_t place_blocks(const struct trial *trial, struct side *side, uint64_t *state)
{
    int traits = collectives[trial->spec.collective].traits;
    side->end_to_end = !(traits & VARIES) || (traits & REDUCES) || side->block_count < 2 ||
                       trial->spec.count == 0 || draw_below(state, 3) == 0;
    size_t turn = side->end_to_end ? 0 : draw_below(state, side->block_count);
    size_t end = 0;
    for (int i = 0; i < side->block_count; i++) {
        struct block *block =
            &side->blocks[side->end_to_end ? (size_t)i : (turn + side->block_count - i) % side->block_count];
        block->displacement = end + (side->end_to_end ? 0 : draw_below(state, 3));
        end = block->displacement + block->count;
    }
    return end;
}

static size_t draw_misalignment(uint64_t *state)
{
    return draw_below(state, 2) ? 0 : draw_below(state, 64);
}

/* ---- Data ---- */

static bool is_scatter(const struct trial *trial)
{
    return trial->spec.collective == RCOLL_SCATTER || trial->spec.collective == RCOLL_SCATTERV;
}

static size_t bytes_of(const struct trial *trial, size_t count)
{
    return count * trial->spec.reduction.element_bytes;
}

static void write_block(const struct trial *trial, char *base, const struct block *where, uint64_t key)
{
    if (where->count > 0)
        pattern_fill(base + bytes_of(trial, where->displacement), bytes_of(trial, where->count),
                     mix(key, trial->runs));
}

static void write_moved_input(struct trial *trial)
{
    const struct side *input = &trial->input;
    const struct side *output = &trial->output;
    if (trial->spec.collective == RCOLL_BCAST && trial->rank == trial->spec.root)
        write_block(trial, output->buffer.data, output->blocks, output->blocks->key);
    for (int i = 0; i < input->block_count; i++)
        if (trial->in_place && !is_scatter(trial))
            write_block(trial, output->buffer.data, &output->blocks[input->block_count > 1 ? i : trial->rank],
                        input->blocks[i].key);
        else
            write_block(trial, input->buffer.data, &input->blocks[i], input->blocks[i].key);
}

static void expect_moved(struct trial *trial)
{
    const struct side *output = &trial->output;
    for (int i = 0; i < output->block_count && !(trial->in_place && is_scatter(trial)); i++)
        write_block(trial, output->buffer.expected, &output->blocks[i], output->blocks[i].key);
}

static struct operands operands_of(const struct trial *trial)
{
    const struct block *last = &trial->input.blocks[trial->input.block_count - 1];
    return (struct operands){trial->spec.reduction, last->displacement + last->count,
                             mix(trial->spec.seed, trial->runs)};
}

static void expect_reduced(struct trial *trial)
{
    struct operands operands = operands_of(trial);
    rcoll_collective collective = trial->spec.collective;
    char *expected = trial->output.buffer.expected;
    const struct block *share = &trial->input.blocks[collective_has_blocks(collective) ? trial->rank : 0];
    int last = trial->rank - (collective == RCOLL_EXSCAN);
    if (collective == RCOLL_SCAN || collective == RCOLL_EXSCAN) {
        if (last >= 0)
            operands_scan(&operands, last, expected);
    } else if (collective != RCOLL_REDUCE || trial->rank == trial->spec.root) {
        operands_reduce(&operands, trial->size, share->displacement, share->count, expected);
    }
}

static void write_data(struct trial *trial)
{
    bool reduces = collective_reduces(trial->spec.collective);
    buffer_reset(&trial->input.buffer);
    buffer_reset(&trial->output.buffer);
    if (reduces) {
        struct operands operands = operands_of(trial);
        operands_fill(&operands, trial->rank,
                      (trial->in_place ? &trial->output : &trial->input)->buffer.data);
    } else {
        write_moved_input(trial);
    }
    buffer_remember(&trial->input.buffer);
    buffer_remember(&trial->output.buffer);
    if (reduces)
        expect_reduced(trial);
    else
        expect_moved(trial);
}

/* An in-place reduce-scatter promises nothing about the operand that follows its result. */
static void excuse_leftovers(struct trial *trial)
{
    struct buffer *buffer = &trial->output.buffer;
    if (!trial->in_place || !collective_reduces(trial->spec.collective) || !buffer->data)
        return;
    size_t result = bytes_of(trial, trial->output.blocks->count);
    memcpy(buffer->expected + result, buffer->data + result, buffer->bytes - result);
}

/* ---- Running ---- */

static void check_trial(const struct trial *trial, int rc)
{
    CHECK_THAT(rc == RCOLL_OK, "%s returned %d: %s", trial->label, rc, rcoll_error_message());
}

static void write_label(struct trial *trial)
{
    static const char *const forms[] = {"blocking", "non-blocking", "persistent"};
    const struct trial_spec *spec = &trial->spec;
    snprintf(trial->label, sizeof trial->label,
             "%s %s:%s%s at rank %d of %d, root %d, %zu x %zu bytes of %s, operator %d, seed %" PRIu64,
             forms[spec->form], collective_name(spec->collective),
             spec->algorithm ? spec->algorithm : "table", spec->in_place ? " in place" : "", trial->rank,
             trial->size, spec->root, spec->count, spec->reduction.element_bytes,
             rcoll_type_name(spec->reduction.type),
             spec->reduction.user_defined ? 0 : (int)(uintptr_t)spec->reduction.op, spec->seed);
}

void trial_open(struct trial *trial, const struct trial_spec *spec)
{
    *trial = (struct trial){.spec = *spec, .rank = rcoll_rank(spec->comm), .size = rcoll_size(spec->comm)};
    trial->in_place = spec->in_place && (!collective_has_root(spec->collective) || trial->rank == spec->root);
    write_label(trial);
    trial->input.blocks = allocate(MAX_EDGES * trial->size, sizeof(struct block));
    trial->output.blocks = allocate(MAX_EDGES * trial->size, sizeof(struct block));
    list_blocks(trial);

    uint64_t state = mix(spec->seed, trial->rank);
    size_t input_count = place_blocks(trial, &trial->input, &state);
    size_t output_count = place_blocks(trial, &trial->output, &state);
    if (trial->in_place && collective_reduces(spec->collective))
        output_count = input_count;
    if (trial->in_place)
        *(is_scatter(trial) ? &output_count : &input_count) = 0;
    trial->input.buffer = buffer_make(bytes_of(trial, input_count), draw_misalignment(&state));
    trial->output.buffer = buffer_make(bytes_of(trial, output_count), draw_misalignment(&state));
    if (spec->form == RCOLL_PERSISTENT)
        check_trial(trial, trial_call(trial));
}

void trial_start(struct trial *trial)
{
    trial->runs++;
    write_data(trial);
    check_trial(trial,
                trial->spec.form == RCOLL_PERSISTENT ? rcoll_start(trial->request) : trial_call(trial));
}

void trial_finish(struct trial *trial)
{
    check_trial(trial, rcoll_wait(&trial->request, NULL));
    CHECK((trial->request != NULL) == (trial->spec.form == RCOLL_PERSISTENT));
    excuse_leftovers(trial);
    buffer_check(&trial->output.buffer, trial->label);
    buffer_check(&trial->input.buffer, trial->label);
}

void trial_close(struct trial *trial)
{
    if (trial->request)
        check_trial(trial, rcoll_request_free(trial->request));
    buffer_free(&trial->input.buffer);
    buffer_free(&trial->output.buffer);
    free(trial->input.blocks);
    free(trial->output.blocks);
}

void trial_run(const struct trial_spec *spec)
{
    struct trial trial;
    trial_open(&trial, spec);
    for (int run = 0; run < (spec->form == RCOLL_PERSISTENT ? 2 : 1); run++) {
        trial_start(&trial);
        trial_finish(&trial);
    }
    trial_close(&trial);
}
