/* The built-in operators, in the best form for this CPU. Every form gives the same bits. */
#pragma once

#include "rcoll_ext.h"

enum { RCOLL_TYPE_COUNT = RCOLL_FLOAT128_COMPLEX + 1 };

/* The values of the handles RCOLL_SUM and so on. */
enum rcoll_op_code {
    RCOLL_OP_NONE,
    RCOLL_OP_SUM,
    RCOLL_OP_PROD,
    RCOLL_OP_MIN,
    RCOLL_OP_MAX,
    RCOLL_OP_BAND,
    RCOLL_OP_BOR,
    RCOLL_OP_BXOR,
    RCOLL_OP_LAND,
    RCOLL_OP_LOR,
    RCOLL_OP_LXOR,
    RCOLL_OP_MINLOC,
    RCOLL_OP_MAXLOC,
    RCOLL_OP_USER,
};

/* out[i] = left[i] op right[i], at any alignment. `out` is one of the two, or overlaps neither. */
typedef void rcoll_kernel(void *out, const void *left, const void *right, size_t count);

/* Picks a form by name, or the best one for "". Fails, naming RCOLL_KERNELS, if the CPU lacks it. */
int rcoll_kernels_select(const char *form);
const char *rcoll_kernels_form(void);
/* NULL if the operator does not apply to the type. */
rcoll_kernel *rcoll_kernel_find(rcoll_type type, enum rcoll_op_code op);
