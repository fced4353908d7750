/* What the public functions share. Each checks its arguments, takes the lock, and calls the layer below. */
#pragma once

#include "runtime/base/error.h"
#include "runtime/comm/comm.h"
#include "runtime/datatype/kernel.h"
#include "runtime/message/progress.h"
#include "runtime/status/signature.h"

extern bool rcoll_running;

/* As rcoll_init_threads. `joined`, unless NULL, runs once the launcher is reached, and before any peer is. */
int rcoll_init_with(rcoll_threads level, int (*joined)(void));

/* ---- Checks of arguments, which need no lock ---- */

/* Returns RCOLL_ERR_STATE, with the reason. */
int rcoll_not_running(void);

static inline int rcoll_check_given(const void *pointer, const char *name)
{
    if (pointer)
        return RCOLL_OK;
    rcoll_fail(RCOLL_ERR_ARGUMENT, "the argument '%s' is NULL", name);
    return RCOLL_ERR_ARGUMENT;
}

/* For the first argument that a call checks. */
static inline int rcoll_check_handle(const void *handle, const char *name)
{
    return rcoll_running ? rcoll_check_given(handle, name) : rcoll_not_running();
}

static inline int rcoll_check_comm(const rcoll_comm *comm)
{
    return rcoll_check_handle(comm, "comm");
}

static inline int rcoll_check_tag(int tag)
{
    return tag >= 0 ? RCOLL_OK
                    : rcoll_fail(RCOLL_ERR_ARGUMENT, "the tag is %d, but must not be negative", tag);
}

static inline int rcoll_check_rank(const rcoll_comm *comm, const char *what, int rank)
{
    if (rank >= 0 && rank < comm->context.size)
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_ARGUMENT, "the %s is %d, but must be 0 to %d", what, rank,
                      comm->context.size - 1);
}

/* For a struct that starts with `struct_bytes`. */
int rcoll_check_struct(const void *given, size_t bytes, const char *name);

int rcoll_check_timeout(double seconds);
/* In nanoseconds, which are 0 only if the seconds are. */
int64_t rcoll_timeout_of(double seconds);

int rcoll_bad_count(size_t count, rcoll_type type);

static inline int rcoll_count_bytes(size_t count, rcoll_type type, size_t *bytes)
{
    size_t each = rcoll_type_bytes(type);
    if (each == 0 || __builtin_mul_overflow(count, each, bytes) || *bytes > RCOLL_MOST_BYTES) {
        rcoll_bad_count(count, type);
        return RCOLL_ERR_ARGUMENT;
    }
    return RCOLL_OK;
}

/* Describes `count` elements as a buffer, which has no layout if they turn out to be contiguous. */
int rcoll_check_elements(const void *data, size_t count, const rcoll_layout *layout,
                         struct rcoll_buffer *buffer);

/* ---- Parts of init and finalize ---- */

/* These are collective over the world. */
void rcoll_report(void);
void rcoll_compare_clocks(rcoll_comm *world, int which_reading);
