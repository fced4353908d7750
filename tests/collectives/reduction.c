#include "tests/collectives/reduction.h"

#include "tests/support/model.h"

#include <pthread.h>
#include <stdlib.h>

/* Some straddle a cache line, a fragment and a whole board slot. */
static size_t user_element_bytes[] = {1, 3, 7, 12, 24, 33, 64, 1000, 40001};
static rcoll_op *user_ops[LENGTH(user_element_bytes)];

/* Each byte depends on its neighbour too, so an element that is cut in two comes out wrong. */
static void entangle(const void *left, void *right, size_t count, void *context)
{
    size_t bytes = *(const size_t *)context;
    const unsigned char *a = left;
    unsigned char *b = right;
    for (; count > 0; count--, a += bytes, b += bytes) {
        for (size_t i = 0; i + 1 < bytes; i++)
            b[i] = 3 * a[i] + 5 * b[i] + (a[i + 1] >> 3);
        b[bytes - 1] = 3 * a[bytes - 1] + 5 * b[bytes - 1] + (a[0] >> 3);
    }
}

struct reduction reduction_builtin(rcoll_type type, const rcoll_op *op)
{
    return (struct reduction){type, op, model_bytes(type), false};
}

static void create_operators(void)
{
    for (size_t i = 0; i < LENGTH(user_ops); i++)
        CHECK_OK(rcoll_op_create(entangle, user_element_bytes[i], &user_element_bytes[i], &user_ops[i]));
}

static struct reduction user_defined(size_t index)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_operators);
    size_t bytes = user_element_bytes[index];
    return (struct reduction){bytes % 4 ? RCOLL_BYTE : RCOLL_INT32, user_ops[index], bytes, true};
}

struct reduction reduction_draw(uint64_t *state, size_t max_bytes, bool any_order)
{
    for (;;) {
        struct reduction drawn;
        size_t kind = any_order ? 0 : draw_below(state, 3);
        const rcoll_op *op = model_op((int)draw_below(state, MODEL_OPS));
        if (kind == 0)
            drawn = reduction_builtin(draw_below(state, any_order ? RCOLL_UINT64 + 1 : MODEL_TYPES), op);
        else if (kind == 1)
            drawn = reduction_builtin(RCOLL_FP16 + draw_below(state, 4), RCOLL_SUM);
        else
            drawn = user_defined(draw_below(state, LENGTH(user_ops)));
        if (drawn.element_bytes <= max_bytes && (drawn.user_defined || model_applies(drawn.type, drawn.op)))
            return drawn;
    }
}

void reduction_free_operators(void)
{
    for (size_t i = 0; i < LENGTH(user_ops); i++)
        if (user_ops[i])
            rcoll_op_free(user_ops[i]);
}

static size_t period_of(const struct operands *operands)
{
    size_t period = operands->reduction.element_bytes > 64 ? 7 : 131;
    return operands->count < period ? operands->count : period;
}

static char *one_period(const struct operands *operands, int rank)
{
    const struct reduction *reduction = &operands->reduction;
    size_t count = period_of(operands);
    char *data = allocate(count, reduction->element_bytes);
    uint64_t seed = mix(operands->seed, rank);
    if (reduction->user_defined)
        pattern_fill(data, count * reduction->element_bytes, seed);
    else
        model_fill(reduction->type, operands->seed % 4 ? MODEL_TAME : MODEL_HOSTILE, seed, data, count);
    return data;
}

/* Frees `left`, and returns the result in the memory of `right`. */
static char *combine(const struct operands *operands, char *left, char *right)
{
    struct reduction reduction = operands->reduction;
    if (reduction.user_defined)
        entangle(left, right, period_of(operands), &reduction.element_bytes);
    else
        model_reduce(reduction.type, reduction.op, right, left, right, period_of(operands));
    free(left);
    return right;
}

/* Frees `period`. */
static void tile(const struct operands *operands, char *period, size_t first, size_t count, char *data)
{
    size_t element_bytes = operands->reduction.element_bytes;
    for (size_t done = 0, run; done < count; done += run) {
        size_t phase = (first + done) % period_of(operands);
        run = period_of(operands) - phase < count - done ? period_of(operands) - phase : count - done;
        memcpy(data + done * element_bytes, period + phase * element_bytes, run * element_bytes);
    }
    free(period);
}

void operands_fill(const struct operands *operands, int rank, char *data)
{
    tile(operands, one_period(operands, rank), 0, operands->count, data);
}

/* A perfect binary tree over `leaves` leaves, of which those below `pairs` are two ranks each. */
static char *subtree(const struct operands *operands, int first, int leaves, int pairs)
{
    if (leaves > 1)
        return combine(operands, subtree(operands, first, leaves / 2, pairs),
                       subtree(operands, first + leaves / 2, leaves / 2, pairs));
    if (first < pairs)
        return combine(operands, one_period(operands, 2 * first), one_period(operands, 2 * first + 1));
    return one_period(operands, first + pairs);
}

void operands_reduce(const struct operands *operands, int size, size_t first, size_t count, char *data)
{
    int leaves = 1;
    while (2 * leaves <= size)
        leaves *= 2;
    tile(operands, subtree(operands, 0, leaves, size - leaves), first, count, data);
}

/* What `rank` holds once the distances below `reach` are done, with v[i] = v[i - d] op v[i] for each. */
static char *prefix(const struct operands *operands, int rank, int reach)
{
    if (reach == 1)
        return one_period(operands, rank);
    char *own = prefix(operands, rank, reach / 2);
    return rank < reach / 2 ? own : combine(operands, prefix(operands, rank - reach / 2, reach / 2), own);
}

void operands_scan(const struct operands *operands, int rank, char *data)
{
    int reach = 1;
    while (reach <= rank)
        reach *= 2;
    tile(operands, prefix(operands, rank, reach), 0, operands->count, data);
}
