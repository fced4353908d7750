/* A scalar model of the built-in operators, for C and C++. It is slow and plain on purpose, and shares
 * no code with the kernels. Results are comparable with memcmp: padding is zero, and there is one NaN. */
#pragma once

#include "rcoll.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MODEL_TYPES = RCOLL_FLOAT128_COMPLEX + 1, MODEL_OPS = 12 };

/* The operators, by index from 0. */
const rcoll_op *model_op(int index);
size_t model_bytes(rcoll_type type);
bool model_applies(rcoll_type type, const rcoll_op *op);

/* out[i] = left[i] op right[i], at any alignment. `out` may be either operand. */
void model_reduce(rcoll_type type, const rcoll_op *op, void *out, const void *left, const void *right,
                  size_t count);

typedef enum model_values {
    MODEL_TAME,    /* finite, of mixed sign and size, so that the order of a sum shows in its bits */
    MODEL_HOSTILE, /* also NaNs with payloads, infinities, zeros, subnormals, and noise in the padding */
} model_values;

/* Element i depends on `seed` and i alone. */
void model_fill(rcoll_type type, model_values values, uint64_t seed, void *data, size_t count);

#ifdef __cplusplus
}
#endif
