/* form.c is compiled once for each instruction set, and gives one of these tables each time. */
#pragma once

#include "runtime/datatype/kernel.h"

struct rcoll_kernel_table {
    rcoll_kernel *kernels[RCOLL_TYPE_COUNT][RCOLL_OP_USER];
};

extern const struct rcoll_kernel_table rcoll_kernels_portable, rcoll_kernels_avx2, rcoll_kernels_avx512;
