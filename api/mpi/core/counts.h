/* For functions that have a large-count form: COUNTED_ENTRY(MPI_Name, MPI_Name_c, parameters).
 *
 * A file that includes this header belongs in counted_sources, in meson.build. It is compiled twice: once to
 * define the functions that count in `int`, and once to define their `_c` forms. */
#pragma once

#include "api/mpi/core/entry.h"

#include <limits.h>

#if LARGE_COUNTS_BUILD
#define COUNTED_ENTRY(name, large_name, ...) ENTRY(large_name, __VA_ARGS__)
typedef MPI_Count count_type;
typedef MPI_Aint displacement_type; /* in a collective */
typedef MPI_Count bytes_type;       /* in a datatype */
#else
#define COUNTED_ENTRY(name, large_name, ...) ENTRY(name, __VA_ARGS__)
typedef int count_type;
typedef int displacement_type;
typedef MPI_Aint bytes_type;
#endif

/* As SET_OUTPUT. A value that does not fit in the output becomes MPI_UNDEFINED. */
static inline bool set_count_output(count_type *out, MPI_Count value, const char *name)
{
    if (out)
        *out = (count_type)value == value ? (count_type)value : MPI_UNDEFINED;
    return check_not_null(out, name);
}

#define SET_COUNT_OUTPUT(out, value) set_count_output(out, value, #out)
