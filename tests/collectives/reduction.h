/* What a reduction must give: the scalar model's operators, applied in the documented order. */
#pragma once

#include "tests/collectives/scenario.h"

/* A type and an operator on it. */
struct reduction {
    rcoll_type type;
    const rcoll_op *op;
    size_t element_bytes;
    bool user_defined;
};

struct reduction reduction_builtin(rcoll_type type, const rcoll_op *op);
/* Draws one whose elements have at most `max_bytes`. A user-defined one neither commutes nor associates,
 * so that any other order of evaluation shows. `any_order` asks for one whose order cannot matter. */
struct reduction reduction_draw(uint64_t *state, size_t max_bytes, bool any_order);
void reduction_free_operators(void);

/* Operands repeat after a prime number of elements, so that the slow model sees only one period. */
struct operands {
    struct reduction reduction;
    size_t count;
    uint64_t seed;
};

void operands_fill(const struct operands *operands, int rank, char *data);
/* Elements `first` to `first + count` of the fixed tree over `size` ranks. */
void operands_reduce(const struct operands *operands, int size, size_t first, size_t count, char *data);
/* The inclusive scan at `rank`. */
void operands_scan(const struct operands *operands, int rank, char *data);
