/* Declares every call. Part of mpi.h.
 *
 * The two tables list each call once, and every entry declares both MPI_name and PMPI_name. They are
 * read twice: the second time gives the `_c` forms of the counted calls, with wider types. */

#ifdef __GNUC__
/* The tables use variadic macros. GCC and Clang provide those in C89 and C++98 too, but -pedantic objects to
 * them outside a system header, and g++ before version 13 has no other way to switch that warning off. */
#pragma GCC system_header
#pragma GCC visibility push(default)
#endif

#define RCOLL_MPI_TWINS(type, name, ...) \
    type MPI_##name(__VA_ARGS__);        \
    type PMPI_##name(__VA_ARGS__);

#define RCOLL_MPI_OF RCOLL_MPI_TWINS
#define RCOLL_MPI(name, ...) RCOLL_MPI_OF(int, name, __VA_ARGS__)
#define RCOLL_MPI_COUNTED(name, ...) RCOLL_MPI_TWINS(int, name, __VA_ARGS__)
#define RCOLL_COUNT int
#define RCOLL_DISPL int
#define RCOLL_BYTES MPI_Aint
#define RCOLL_CONVERSION MPI_Datarep_conversion_function
#include "calls.h"
#include "unsupported.h"
#undef RCOLL_MPI_OF
#undef RCOLL_MPI_COUNTED
#undef RCOLL_COUNT
#undef RCOLL_DISPL
#undef RCOLL_BYTES
#undef RCOLL_CONVERSION

#define RCOLL_MPI_OF(type, name, ...)
#define RCOLL_MPI_COUNTED(name, ...) RCOLL_MPI_TWINS(int, name##_c, __VA_ARGS__)
#define RCOLL_COUNT MPI_Count
#define RCOLL_DISPL MPI_Aint
#define RCOLL_BYTES MPI_Count
#define RCOLL_CONVERSION MPI_Datarep_conversion_function_c
#include "calls.h"       /* NOLINT(readability-duplicate-include) */
#include "unsupported.h" /* NOLINT(readability-duplicate-include) */
#undef RCOLL_MPI_OF
#undef RCOLL_MPI_COUNTED
#undef RCOLL_COUNT
#undef RCOLL_DISPL
#undef RCOLL_BYTES
#undef RCOLL_CONVERSION

#undef RCOLL_MPI
#undef RCOLL_MPI_TWINS

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
