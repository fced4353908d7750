#include "tests/collectives/test_case.h"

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

static uint64_t key_of(const struct test_case *test, int from, int to, int edge)
{
    return mix(mix(mix(test->spec.seed, from), to), edge);
}

static size_t count_of(const struct test_case *test, int from, int to, int edge)
{
    const struct test_case_spec *spec = &test->spec;
    if (!(collectives[spec->collective].traits & VARIES))
        return spec->count;
    /* In place, a block is replaced by one of its own length. */
    bool swap = spec->collective == RCOLL_ALLTOALLV && spec->in_place && from > to;
    uint64_t state = swap ? key_of(test, to, from, edge) : key_of(test, from, to, edge);
    size_t kind = draw_below(&state, 4);
    return kind == 0 ? 0 : kind == 1 ? draw_below(&state, spec->count + 1) : spec->count;
}

static void add_block(const struct test_case *test, struct side *side, int from, int to, int edge)
{
    side->blocks[side->block_count++] = (struct block){.peer = side == &test->input ? to : from,
                                                       .count = count_of(test, from, to, edge),
                                                       .key = key_of(test, from, to, edge)};
}

static void list_neighbors(struct test_case *test)
{
    int me = test->rank;
    for (int edge = 0; edge < MAX_EDGES; edge++)
        for (int i = 0; i < test->size; i++) {
            int peer = (me + i) % test->size;
            if (key_of(test, me, peer, MAX_EDGES) % (MAX_EDGES + 1) > (unsigned)edge)
                add_block(test, &test->input, me, peer, edge);
            if (key_of(test, peer, me, MAX_EDGES) % (MAX_EDGES + 1) > (unsigned)edge)
                add_block(test, &test->output, peer, me, edge);
        }
}

static void list_blocks(struct test_case *test)
{
    struct side *input = &test->input;
    struct side *output = &test->output;
    int me = test->rank;
    int root = test->spec.root;
    switch (test->spec.collective) {
    case RCOLL_BARRIER: break;
    case RCOLL_BCAST: add_block(test, output, root, EVERYONE, 0); break;
    case RCOLL_ALLREDUCE:
    case RCOLL_REDUCE:
    case RCOLL_SCAN:
    case RCOLL_EXSCAN:
        add_block(test, input, me, EVERYONE, 0);
        /* Away from the root the output is NULL at times, and otherwise must stay as it is. */
        if (test->spec.collective != RCOLL_REDUCE || me == root || test->spec.seed % 3)
            add_block(test, output, EVERYONE, me, 0);
        break;
    case RCOLL_REDUCE_SCATTER:
    case RCOLL_REDUCE_SCATTERV:
        for (int peer = 0; peer < test->size; peer++)
            add_block(test, input, EVERYONE, peer, 0);
        add_block(test, output, EVERYONE, me, 0);
        break;
    case RCOLL_GATHER:
    case RCOLL_GATHERV:
    case RCOLL_ALLGATHER:
    case RCOLL_ALLGATHERV:
        add_block(test, input, me, EVERYONE, 0);
        for (int peer = 0; peer < test->size; peer++)
            if (me == root || !collective_has_root(test->spec.collective))
                add_block(test, output, peer, EVERYONE, 0);
        break;
    case RCOLL_SCATTER:
    case RCOLL_SCATTERV:
        for (int peer = 0; me == root && peer < test->size; peer++)
            add_block(test, input, root, peer, 0);
        add_block(test, output, root, me, 0);
        break;
    case RCOLL_ALLTOALL:
    case RCOLL_ALLTOALLV:
        for (int peer = 0; peer < test->size; peer++) {
            add_block(test, input, me, peer, 0);
            add_block(test, output, peer, me, 0);
        }
        break;
    case RCOLL_NEIGHBORS: list_neighbors(test); break;
    }
}

/* Places the blocks end to end, or out of order with gaps. Returns the elements that they span. */
static size_t place_blocks(const struct test_case *test, struct side *side, uint64_t *state)
{
    int traits = collectives[test->spec.collective].traits;
    side->end_to_end = !(traits & VARIES) || (traits & REDUCES) || side->block_count < 2 ||
                       test->spec.count == 0 || draw_below(state, 3) == 0;
    size_t rotation = side->end_to_end ? 0 : draw_below(state, side->block_count);
    size_t end = 0;
    for (int i = 0; i < side->block_count; i++) {
        struct block *block =
            &side->blocks[side->end_to_end ? (size_t)i
                                           : (rotation + side->block_count - i) % side->block_count];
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

static bool is_scatter(const struct test_case *test)
{
    return test->spec.collective == RCOLL_SCATTER || test->spec.collective == RCOLL_SCATTERV;
}

static size_t bytes_of(const struct test_case *test, size_t count)
{
    return count * test->spec.reduction.element_bytes;
}

static void write_block(const struct test_case *test, char *base, const struct block *where, uint64_t key)
{
    if (where->count > 0)
        pattern_fill(base + bytes_of(test, where->displacement), bytes_of(test, where->count),
                     mix(key, test->runs));
}

static void write_moved_input(struct test_case *test)
{
    const struct side *input = &test->input;
    const struct side *output = &test->output;
    if (test->spec.collective == RCOLL_BCAST && test->rank == test->spec.root)
        write_block(test, output->buffer.data, output->blocks, output->blocks->key);
    for (int i = 0; i < input->block_count; i++)
        if (test->in_place && !is_scatter(test))
            write_block(test, output->buffer.data, &output->blocks[input->block_count > 1 ? i : test->rank],
                        input->blocks[i].key);
        else
            write_block(test, input->buffer.data, &input->blocks[i], input->blocks[i].key);
}

static void expect_moved(struct test_case *test)
{
    const struct side *output = &test->output;
    for (int i = 0; i < output->block_count && !(test->in_place && is_scatter(test)); i++)
        write_block(test, output->buffer.expected, &output->blocks[i], output->blocks[i].key);
}

static struct operands operands_of(const struct test_case *test)
{
    const struct block *last = &test->input.blocks[test->input.block_count - 1];
    return (struct operands){test->spec.reduction, last->displacement + last->count,
                             mix(test->spec.seed, test->runs)};
}

static void expect_reduced(struct test_case *test)
{
    struct operands operands = operands_of(test);
    rcoll_collective collective = test->spec.collective;
    char *expected = test->output.buffer.expected;
    const struct block *share = &test->input.blocks[collective_has_blocks(collective) ? test->rank : 0];
    int last = test->rank - (collective == RCOLL_EXSCAN);
    if (collective == RCOLL_SCAN || collective == RCOLL_EXSCAN) {
        if (last >= 0)
            operands_scan(&operands, last, expected);
    } else if (collective != RCOLL_REDUCE || test->rank == test->spec.root) {
        operands_reduce(&operands, test->size, share->displacement, share->count, expected);
    }
}

static void write_data(struct test_case *test)
{
    bool reduces = collective_reduces(test->spec.collective);
    buffer_reset(&test->input.buffer);
    buffer_reset(&test->output.buffer);
    if (reduces) {
        struct operands operands = operands_of(test);
        operands_fill(&operands, test->rank, (test->in_place ? &test->output : &test->input)->buffer.data);
    } else {
        write_moved_input(test);
    }
    buffer_remember(&test->input.buffer);
    buffer_remember(&test->output.buffer);
    if (reduces)
        expect_reduced(test);
    else
        expect_moved(test);
}

/* An in-place reduce-scatter promises nothing about the operand that follows its result. */
static void excuse_leftovers(struct test_case *test)
{
    struct buffer *buffer = &test->output.buffer;
    if (!test->in_place || !collective_reduces(test->spec.collective) || !buffer->data)
        return;
    size_t result = bytes_of(test, test->output.blocks->count);
    memcpy(buffer->expected + result, buffer->data + result, buffer->bytes - result);
}

/* ---- Running ---- */

static void check_call(const struct test_case *test, int rc)
{
    CHECK_THAT(rc == RCOLL_OK, "%s returned %d: %s", test->label, rc, rcoll_error_message());
}

static void write_label(struct test_case *test)
{
    static const char *const forms[] = {"blocking", "non-blocking", "persistent"};
    const struct test_case_spec *spec = &test->spec;
    snprintf(test->label, sizeof test->label,
             "%s %s:%s%s at rank %d of %d, root %d, %zu x %zu bytes of %s, operator %d, seed %" PRIu64,
             forms[spec->form], collective_name(spec->collective),
             spec->algorithm ? spec->algorithm : "table", spec->in_place ? " in place" : "", test->rank,
             test->size, spec->root, spec->count, spec->reduction.element_bytes,
             rcoll_type_name(spec->reduction.type),
             spec->reduction.user_defined ? 0 : (int)(uintptr_t)spec->reduction.op, spec->seed);
}

void test_case_open(struct test_case *test, const struct test_case_spec *spec)
{
    *test = (struct test_case){.spec = *spec, .rank = rcoll_rank(spec->comm), .size = rcoll_size(spec->comm)};
    test->in_place = spec->in_place && (!collective_has_root(spec->collective) || test->rank == spec->root);
    write_label(test);
    test->input.blocks = allocate(MAX_EDGES * test->size, sizeof(struct block));
    test->output.blocks = allocate(MAX_EDGES * test->size, sizeof(struct block));
    list_blocks(test);

    uint64_t state = mix(spec->seed, test->rank);
    size_t input_count = place_blocks(test, &test->input, &state);
    size_t output_count = place_blocks(test, &test->output, &state);
    if (test->in_place && collective_reduces(spec->collective))
        output_count = input_count;
    if (test->in_place)
        *(is_scatter(test) ? &output_count : &input_count) = 0;
    test->input.buffer = buffer_make(bytes_of(test, input_count), draw_misalignment(&state));
    test->output.buffer = buffer_make(bytes_of(test, output_count), draw_misalignment(&state));
    if (spec->form == RCOLL_PERSISTENT)
        check_call(test, test_case_call(test));
}

void test_case_start(struct test_case *test)
{
    test->runs++;
    write_data(test);
    check_call(test, test->spec.form == RCOLL_PERSISTENT ? rcoll_start(test->request) : test_case_call(test));
}

void test_case_finish(struct test_case *test)
{
    check_call(test, rcoll_wait(&test->request, NULL));
    CHECK((test->request != NULL) == (test->spec.form == RCOLL_PERSISTENT));
    excuse_leftovers(test);
    buffer_check(&test->output.buffer, test->label);
    buffer_check(&test->input.buffer, test->label);
}

void test_case_close(struct test_case *test)
{
    if (test->request)
        check_call(test, rcoll_request_free(test->request));
    buffer_free(&test->input.buffer);
    buffer_free(&test->output.buffer);
    free(test->input.blocks);
    free(test->output.blocks);
}

void test_case_run(const struct test_case_spec *spec)
{
    struct test_case test;
    test_case_open(&test, spec);
    for (int run = 0; run < (spec->form == RCOLL_PERSISTENT ? 2 : 1); run++) {
        test_case_start(&test);
        test_case_finish(&test);
    }
    test_case_close(&test);
}
