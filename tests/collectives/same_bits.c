/* A float sum whose operands cancel, so that every order of addition gives other bits. */
#include "tests/collectives/scenarios.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_RANKS = 64 };

static float operands[MAX_RANKS];

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float sum_by_tree(void)
{
    float level[MAX_RANKS] = {0};
    int width = 1;
    while (2 * width <= world_size)
        width *= 2;
    int pairs = world_size - width;
    for (int i = 0; i < width; i++)
        level[i] = i < pairs ? operands[2 * i] + operands[2 * i + 1] : operands[i + pairs];
    for (; width > 1; width /= 2)
        for (int i = 0; i < width / 2; i++)
            level[i] = level[2 * i] + level[2 * i + 1];
    return level[0];
}

/* Whether adding round a ring gives other bits than the tree, from every start that is not the tree. */
static bool rings_differ(void)
{
    for (int start = world_size > 3 ? 0 : 1; start < world_size; start++) {
        float sum = 0;
        for (int i = 0; i < world_size; i++)
            sum += operands[(start + i) % world_size];
        if (sum == sum_by_tree())
            return false;
    }
    return true;
}

static void choose_operands(void)
{
    CHECK(world_size >= 3 && world_size <= MAX_RANKS);
    uint64_t state = 0;
    do {
        double total = 0;
        for (int i = 0; i < world_size; i++) {
            float fraction = (float)draw_below(&state, 1 << 24) - (1 << 23);
            operands[i] = i < world_size - 1 ? ldexpf(fraction, (int)draw_below(&state, 8)) : (float)-total;
            total += operands[i];
        }
    } while (!rings_differ());
}

/* Every element holds the same operands, so the sum is checked at every offset. */
static void check_sum(rcoll_collective collective, const char *algorithm, rcoll_form form, size_t count)
{
    static int root;
    root = (root + 1) % world_size;
    size_t total = collective == RCOLL_REDUCE_SCATTER ? count * world_size : count;
    float *input = allocate(total, sizeof(float));
    float *output = allocate(count, sizeof(float));
    for (size_t i = 0; i < total; i++)
        input[i] = operands[world_rank];
    for (size_t i = 0; i < count; i++)
        output[i] = NAN;
    rcoll_call call = {.struct_bytes = sizeof call,
                       .collective = collective,
                       .root = collective == RCOLL_REDUCE ? root : 0,
                       .input = input,
                       .output = output,
                       .bytes = count * sizeof(float),
                       .op = RCOLL_SUM,
                       .type = RCOLL_FLOAT};
    rcoll_request *request = NULL;
    CHECK_OK(rcoll_submit(&call, RCOLL_WORLD, form, &request));
    if (form == RCOLL_PERSISTENT)
        CHECK_OK(rcoll_start(request));
    CHECK_OK(rcoll_wait(&request, NULL));
    if (request)
        CHECK_OK(rcoll_request_free(request));

    uint32_t expected = bits_of(sum_by_tree());
    for (size_t i = 0; i < count && (collective != RCOLL_REDUCE || world_rank == root); i++)
        CHECK_THAT(bits_of(output[i]) == expected, "%s:%s in form %d: element %zu of %zu is %a, not %a",
                   collective_name(collective), algorithm ? algorithm : "table", form, i, count, output[i],
                   sum_by_tree());
    free(input);
    free(output);
}

/* The sum alone and inside buffers of up to max=BYTES. Rank 0 prints its bits. Needs three ranks. */
void scenario_same_bits(void)
{
    static const rcoll_collective collectives[] = {RCOLL_ALLREDUCE, RCOLL_REDUCE, RCOLL_REDUCE_SCATTER};
    size_t longest = option_number("max", MIB) / sizeof(float) + 5;
    const size_t counts[] = {1, 67, longest / 50, longest};
    choose_operands();
    for (size_t c = 0; c < LENGTH(collectives); c++) {
        rcoll_collective collective = collectives[c];
        size_t blocks = collective == RCOLL_REDUCE_SCATTER ? world_size : 1;
        const char *name = NULL;
        size_t next = 0;
        do {
            CHECK_OK(rcoll_comm_set_algorithm(RCOLL_WORLD, collective, name));
            for (size_t i = 0; !algorithm_reorders(collective, name) && i < FORMS * LENGTH(counts); i++)
                check_sum(collective, name, i % FORMS, (counts[i / FORMS] + blocks - 1) / blocks);
        } while ((name = rcoll_algorithm(collective, next++)));
        CHECK_OK(rcoll_comm_set_algorithm(RCOLL_WORLD, collective, NULL));
    }
    float sum = operands[world_rank];
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &sum, 1, RCOLL_FLOAT, RCOLL_SUM, RCOLL_WORLD));
    if (world_rank == 0)
        printf("bits %08" PRIx32 "\n", bits_of(sum));
}

/* With RCOLL_ALGORITHM=allreduce:ring, integers work and what depends on the order is refused. */
void scenario_refused_order(void)
{
    float real = 1;
    CHECK_REFUSED(rcoll_allreduce(RCOLL_IN_PLACE, &real, 1, RCOLL_FLOAT, RCOLL_SUM, RCOLL_WORLD),
                  RCOLL_ERR_SETTING, "ring");
    struct reduction user;
    for (uint64_t state = 0; !(user = reduction_draw(&state, 1, false)).user_defined;)
        continue;
    CHECK_REFUSED(rcoll_allreduce(RCOLL_IN_PLACE, &real, sizeof real, user.type, user.op, RCOLL_WORLD),
                  RCOLL_ERR_SETTING, "ring");
    test_case_run(&(struct test_case_spec){.comm = RCOLL_WORLD,
                                           .collective = RCOLL_ALLREDUCE,
                                           .count = 1000,
                                           .reduction = reduction_builtin(RCOLL_INT32, RCOLL_SUM)});
}
