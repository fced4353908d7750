/* This folder is compiled twice: for the calls that count in `int`, and for their `_c` forms. */
#pragma once

#include "api/mpi/entry.h"

#include <limits.h>

#if LARGE_COUNTS_BUILD
#define COUNTED(name, ...) ENTRY(name##_c, __VA_ARGS__)
typedef MPI_Count count_type;
typedef MPI_Aint displacement_type; /* in a collective */
typedef MPI_Count bytes_type;       /* in a datatype */
#else
#define COUNTED(name, ...) ENTRY(name, __VA_ARGS__)
typedef int count_type;
typedef int displacement_type;
typedef MPI_Aint bytes_type;
#endif

/* What does not fit is MPI_UNDEFINED. */
static inline bool answer_count(count_type *out, MPI_Count value, const char *name)
{
    if (out)
        *out = (count_type)value == value ? (count_type)value : MPI_UNDEFINED;
    return is_given(out, name);
}

#define ANSWER_COUNT(out, value) answer_count(out, value, #out)
