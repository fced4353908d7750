/* How an MPI function is defined, checks its arguments, and fails.
 *
 * A helper that fails sets the thread's error class and message with FAIL, and returns false or NULL. The MPI
 * function then calls RAISE, which adds the function's name and invokes the error handler of a
 * communicator, file, window or session (see errors.h).
 *
 * docs/architecture.md says how to add a function. */
#pragma once

#include "mpi.h"
#include "rcoll_ext.h"
#include "rcoll_mpi/bindings.h"

/* Opens the definition of an MPI function: ENTRY(MPI_Name, parameters). The code gets the name PMPI_Name, and
 * MPI_Name is a weak alias of it, which a profiler may replace. */
#define ENTRY(name, ...) ENTRY_RETURNING(int, name, __VA_ARGS__)
#define ENTRY_RETURNING(type, name, ...)                                     \
    extern __typeof__(P##name) name __attribute__((weak, alias("P" #name))); \
    type P##name(__VA_ARGS__)

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

__attribute__((cold, format(printf, 2, 3))) void rcoll_mpi_set_error(int error_class, const char *format,
                                                                     ...);
__attribute__((cold)) void rcoll_mpi_set_native_error(int code);
/* The class of this thread's latest error, and a way to change it that keeps the message. */
int rcoll_mpi_error_class(void);
const char *rcoll_mpi_error_message(void);
void rcoll_mpi_set_error_class(int error_class);
/* Hands the recorded error to the handler of `comm`, and returns its class if the handler returns. */
__attribute__((cold)) int rcoll_mpi_raise(MPI_Comm comm, const char *call);
__attribute__((cold)) int rcoll_mpi_raise_on_file(MPI_File fh, const char *call);
__attribute__((cold)) int rcoll_mpi_raise_on_win(MPI_Win win, const char *call);
__attribute__((cold)) int rcoll_mpi_raise_on_session(MPI_Session session, const char *call);
__attribute__((cold)) int rcoll_mpi_unsupported(MPI_Comm comm, const char *call);

/* Errors that concern no communicator belong to MPI_COMM_SELF. */
#define NO_COMM MPI_COMM_NULL
#define CALL_NAME (&__func__[1]) /* without the P of PMPI_ */
/* clang-format off */
#define RAISE(handle)                            \
    _Generic((handle),                           \
        MPI_Comm: rcoll_mpi_raise,               \
        MPI_File: rcoll_mpi_raise_on_file,       \
        MPI_Win: rcoll_mpi_raise_on_win,         \
        MPI_Session: rcoll_mpi_raise_on_session)(handle, CALL_NAME)
/* clang-format on */
/* The code for an MPI function to return: MPI_SUCCESS, or else what raising the error gives. */
#define CHECKED(handle, succeeded) ((succeeded) ? MPI_SUCCESS : RAISE(handle))

#define FAIL(...) (rcoll_mpi_set_error(__VA_ARGS__), false)

/* Whether a call of the native API succeeded. If not, its error becomes this thread's MPI error. */
static inline bool native_ok(int code)
{
    if (code >= 0)
        return true;
    rcoll_mpi_set_native_error(code);
    return false;
}

/* ---- Checks, which set the error if they fail. The macros put the argument's name in the message. ---- */

static inline bool check_not_null(const void *pointer, const char *name)
{
    return pointer || FAIL(MPI_ERR_ARG, "%s is NULL", name);
}

static inline bool check_not_negative(int error_class, MPI_Count value, const char *name)
{
    return value >= 0 || FAIL(error_class, "%s is %lld, but must not be negative", name, (long long)value);
}

static inline bool check_in_range(int error_class, MPI_Count value, MPI_Count low, MPI_Count high,
                                  const char *name)
{
    return (value >= low && value <= high) || FAIL(error_class, "%s is %lld, but must be from %lld to %lld",
                                                   name, (long long)value, (long long)low, (long long)high);
}

/* Stores a result in an output argument, which must not be NULL. */
static inline bool set_output(int *out, int value, const char *name)
{
    if (out)
        *out = value;
    return check_not_null(out, name);
}

#define SET_OUTPUT(out, value) set_output(out, value, #out)
#define NOT_NULL(pointer) check_not_null((const void *)(pointer), #pointer)
#define ARRAY_NOT_NULL(array, length) ((length) <= 0 || NOT_NULL(array))
#define NOT_NEGATIVE(error_class, value) check_not_negative(error_class, value, #value)
#define IN_RANGE(error_class, value, low, high) check_in_range(error_class, value, low, high, #value)
#define IS_INDEX(error_class, value, limit) \
    check_in_range(error_class, value, 0, (MPI_Count)(limit)-1, #value)

/* Copies as much of `text` as fits in `room` bytes with its terminator, and returns that length. */
int rcoll_mpi_copy_text(char *out, const char *text, size_t room);
