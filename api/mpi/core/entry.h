/* How a call enters the library, and how it fails.
 *
 * Inside, a function that fails records an error class and a message, and returns false or NULL.
 * The entry point then raises the error once, under its own name, on a communicator's handler. */
#pragma once

#include "mpi.h"
#include "rcoll_ext.h"

/* Opens the definition of an MPI function: ENTRY(MPI_Name, parameters). The code gets the name PMPI_Name, and
 * MPI_Name is a weak alias of it, which a profiler may replace. */
#define ENTRY(name, ...) ENTRY_RETURNING(int, name, __VA_ARGS__)
#define ENTRY_RETURNING(type, name, ...)                                     \
    extern __typeof__(P##name) name __attribute__((weak, alias("P" #name))); \
    type P##name(__VA_ARGS__)

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

__attribute__((cold, format(printf, 2, 3))) void rcoll_mpi_record(int error_class, const char *format, ...);
__attribute__((cold)) void rcoll_mpi_record_native(int code);
/* The class of this thread's latest error, and a way to change it that keeps the message. */
int rcoll_mpi_recorded(void);
void rcoll_mpi_reclassify(int error_class);
/* Hands the recorded error to the handler of `comm`, and returns its class if the handler returns. */
__attribute__((cold)) int rcoll_mpi_raise(MPI_Comm comm, const char *call);
__attribute__((cold)) int rcoll_mpi_unsupported(MPI_Comm comm, const char *call);

/* Errors that concern no communicator belong to MPI_COMM_SELF. */
#define NO_COMM MPI_COMM_NULL
#define CALL_NAME (&__func__[1])
#define RAISE(comm) rcoll_mpi_raise(comm, CALL_NAME)
#define OUTCOME(comm, succeeded) ((succeeded) ? MPI_SUCCESS : RAISE(comm))

#define FAIL(...) (rcoll_mpi_record(__VA_ARGS__), false)

static inline bool native(int code)
{
    if (code >= 0)
        return true;
    rcoll_mpi_record_native(code);
    return false;
}

/* ---- Checks. The macros put the argument's name in the message. ---- */

static inline bool is_given(const void *pointer, const char *name)
{
    return pointer || FAIL(MPI_ERR_ARG, "%s is NULL", name);
}

static inline bool is_natural(int error_class, MPI_Count value, const char *name)
{
    return value >= 0 || FAIL(error_class, "%s is %lld, but must not be negative", name, (long long)value);
}

static inline bool is_within(int error_class, MPI_Count value, MPI_Count low, MPI_Count high,
                             const char *name)
{
    return (value >= low && value <= high) || FAIL(error_class, "%s is %lld, but must be from %lld to %lld",
                                                   name, (long long)value, (long long)low, (long long)high);
}

static inline bool answer(int *out, int value, const char *name)
{
    if (out)
        *out = value;
    return is_given(out, name);
}

#define ANSWER(out, value) answer(out, value, #out)
#define GIVEN(pointer) is_given((const void *)(pointer), #pointer)
#define GIVEN_ARRAY(array, length) ((length) <= 0 || GIVEN(array))
#define NATURAL(error_class, value) is_natural(error_class, value, #value)
#define WITHIN(error_class, value, low, high) is_within(error_class, value, low, high, #value)
#define BELOW(error_class, value, limit) is_within(error_class, value, 0, (MPI_Count)(limit)-1, #value)

/* Copies as much of `text` as fits in `room` bytes with its terminator, and returns that length. */
int rcoll_mpi_copy_text(char *out, const char *text, size_t room);
