/* The traits of each collective, and a call's signature: the arguments on which all ranks must agree. */
#pragma once

#include "runtime/datatype/kernel.h"

#include <assert.h>

enum { RCOLL_COLLECTIVE_COUNT = RCOLL_NEIGHBORS + 1 };

/* What the program called, for reports: a collective, or one of these calls, which run collectives inside. */
enum rcoll_label {
    RCOLL_LABEL_DUP = RCOLL_COLLECTIVE_COUNT,
    RCOLL_LABEL_SPLIT,
    RCOLL_LABEL_JOIN,
    RCOLL_LABEL_WINDOW_ALLOC,
    RCOLL_LABEL_WINDOW_FREE,
    RCOLL_LABEL_WINDOW_FENCE,
    RCOLL_LABELS,
};

struct rcoll_traits {
    const char *name;
    rcoll_collective family; /* whose algorithms it uses */
    bool rooted, reduces;
    bool lists_input, lists_output; /* it has a list of blocks; in a rooted collective, only the root does */
    bool counts_are_local;          /* no rank knows all the counts */
};

extern const struct rcoll_traits rcoll_traits[RCOLL_LABELS];

static inline enum rcoll_op_code rcoll_op_code_of(const rcoll_op *op)
{
    return (uintptr_t)op < RCOLL_OP_USER ? (enum rcoll_op_code)(uintptr_t)op : RCOLL_OP_USER;
}

const char *rcoll_op_name(enum rcoll_op_code op);

struct rcoll_signature {
    union {
        struct {
            uint64_t bytes : 48;
            uint64_t label : 5;
            uint64_t op : 4;
            /* RCOLL_BYTE unless the operator is built in, as ranks may otherwise use different types. */
            uint64_t type : 5;
            uint64_t form : 2;
        };
        uint64_t bits;
    };
    int32_t root; /* or a hash of the counts, where all ranks list them; or see rcoll_is_between */
};

static_assert(RCOLL_LABELS <= 1 << 5 && RCOLL_OP_USER < 1 << 4 && RCOLL_TYPE_COUNT <= 1 << 5 &&
                  RCOLL_PERSISTENT < 1 << 2,
              "each field of a signature must hold all its values");

/* The longest data that a signature has room for. */
#define RCOLL_MOST_BYTES ((size_t)1 << 47)

/* ---- Calls between two groups ---- */

/* Such a call's `root` is negative: it is from rcoll_root_between or rcoll_bytes_between. */
static inline bool rcoll_is_between(struct rcoll_signature signature)
{
    return signature.root < 0;
}

/* The root's group, and its index there or RCOLL_NO_ROOT. */
static inline int32_t rcoll_root_between(bool in_second_group, int index)
{
    return ~((index + 1) * 2 + in_second_group);
}

/* The length of the second group's blocks, as far as it fits. `bytes` has that of the first. */
static inline int32_t rcoll_bytes_between(size_t bytes)
{
    return ~(int32_t)(bytes < INT32_MAX ? bytes : INT32_MAX);
}

/* The other ranks of a root's group know only which collective it is, and that the root is one of them. This
 * gives their signature, which is all that a history can hash. */
struct rcoll_signature rcoll_common_signature(struct rcoll_signature signature);

enum { RCOLL_SIGNATURE_TEXT = 128 };

/* Such as "allreduce(37 x int32, sum)". */
const char *rcoll_signature_text(struct rcoll_signature signature, char text[RCOLL_SIGNATURE_TEXT]);
