/* Puts, gets and accumulates on windows, and the signals that puts add to. */
#include "api/native/api.h"

#include "runtime/rma/window.h"

#include <inttypes.h>

static inline int check_target(const rcoll_window *window, int target)
{
    int rc = rcoll_check_handle(window, "window");
    return rc < 0 ? rc : rcoll_check_rank(window->comm, "target", target);
}

/* ---- Accesses with displacements ---- */

static __attribute__((cold, noinline)) int lies_outside(const rcoll_window *window, int target,
                                                        ptrdiff_t displacement, ptrdiff_t lowest, size_t span)
{
    const struct rcoll_part *part = rcoll_part_of(window, target);
    return rcoll_fail(RCOLL_ERR_ARGUMENT,
                      "an access to %zu bytes at displacement %td (byte %.0Lf, with a unit of %" PRIu64
                      ") does not fit the %" PRIu64 " bytes that rank %d has in %s",
                      span, displacement, (long double)displacement * part->unit + lowest, part->unit,
                      part->bytes, target, rcoll_window_text(window).text);
}

/* Turns a displacement into bytes. Only the target knows what is inside a dynamic window. */
static inline int find_offset(const rcoll_window *window, int target, ptrdiff_t displacement,
                              ptrdiff_t lowest, size_t span, ptrdiff_t *offset)
{
    const struct rcoll_part *part = rcoll_part_of(window, target);
    ptrdiff_t first;
    bool inside = !__builtin_mul_overflow(displacement, (ptrdiff_t)part->unit, offset) &&
                  !__builtin_add_overflow(*offset, lowest, &first) && (size_t)first <= part->bytes &&
                  span <= part->bytes - (size_t)first;
    if (inside || span == 0 || window->kind == RCOLL_WINDOW_DYNAMIC)
        return RCOLL_OK;
    return lies_outside(window, target, displacement, lowest, span);
}

static int describe_effect(const rcoll_access *access, struct rcoll_effect *effect)
{
    bool atomic = access->action != RCOLL_PUT && access->action != RCOLL_GET;
    bool must_fetch =
        access->action != RCOLL_PUT && access->action != RCOLL_ACCUMULATE && access->action != RCOLL_REPLACE;
    size_t element_bytes = atomic ? access->element_bytes : 1;
    *effect = (struct rcoll_effect){.action = (uint8_t)access->action,
                                    .op = (uint8_t)(atomic ? rcoll_op_code_of(access->op) : RCOLL_OP_NONE),
                                    .type = (uint8_t)(atomic ? access->type : RCOLL_BYTE),
                                    .element_bytes = (uint8_t)element_bytes,
                                    .fetches = must_fetch || (atomic && access->fetches)};
    if (effect->action != access->action || effect->element_bytes != element_bytes ||
        !rcoll_effect_is_valid(*effect))
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "the action %d cannot be done with this operator on %zu-byte elements",
                          (int)access->action, element_bytes);
    if (access->bytes == element_bytes ||
        (access->action != RCOLL_COMPARE_AND_SWAP && access->bytes % element_bytes == 0))
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_ARGUMENT, "%zu bytes do not suit elements of %zu", access->bytes,
                      element_bytes);
}

static int check_buffers(const rcoll_access *access, struct rcoll_effect effect)
{
    bool gives = access->action != RCOLL_GET && access->action != RCOLL_FETCH;
    if (access->bytes == 0)
        return RCOLL_OK;
    if (gives && !access->data && !access->data_layout)
        return rcoll_check_given(NULL, "data");
    if (effect.fetches && !access->result && !access->result_layout)
        return rcoll_check_given(NULL, "result");
    return access->action == RCOLL_COMPARE_AND_SWAP ? rcoll_check_given(access->compared, "compared")
                                                    : RCOLL_OK;
}

static RCOLL_OUT_OF_LINE int check_and_run(const rcoll_access *access, uintptr_t base, rcoll_window *window,
                                           rcoll_request **request)
{
    struct rcoll_operation operation;
    int rc = describe_effect(access, &operation.effect);
    if (rc == RCOLL_OK)
        rc = check_buffers(access, operation.effect);
    if (rc < 0)
        return rc;
    operation.target = rcoll_target_of(window, access->target);
    operation.remote = (struct rcoll_buffer){(void *)base, access->bytes, access->target_layout, NULL, 0};
    operation.origin =
        (struct rcoll_buffer){(void *)access->data, access->bytes, access->data_layout, NULL, 0};
    operation.result = (struct rcoll_buffer){access->result, access->bytes, access->result_layout, NULL, 0};
    operation.compared = access->compared;
    operation.signal = RCOLL_NO_SIGNAL;
    operation.blocking = false;
    operation.completion = NULL;
    return request ? rcoll_operation_start(&operation, request) : rcoll_operation_run(&operation);
}

/* Whether it is atomic and contiguous, and has the buffers that it needs. */
static inline bool is_plain_atomic(const rcoll_access *access)
{
    if (access->target_layout || access->data_layout || access->result_layout || access->bytes == 0 ||
        (access->fetches && !access->result))
        return false;
    switch (access->action) {
    case RCOLL_ACCUMULATE:
    case RCOLL_REPLACE: return access->data;
    case RCOLL_FETCH: return true;
    case RCOLL_COMPARE_AND_SWAP: return access->data && access->compared;
    default: return false;
    }
}

RCOLL_HOT_PATH int rcoll_window_access(const rcoll_access *access, rcoll_window *window,
                                       rcoll_request **request)
{
    ptrdiff_t offset = 0;
    int rc = rcoll_check_given(access, "access");
    if (rc == RCOLL_OK)
        rc = check_target(window, access->target);
    if (rc == RCOLL_OK)
        rc = find_offset(window, access->target, access->displacement, access->lowest,
                         access->target_layout ? access->span : access->bytes, &offset);
    if (rc != RCOLL_OK)
        return rc;
    uintptr_t base = (uintptr_t)offset + (uintptr_t)(access->target_layout ? 0 : access->lowest);
    rcoll_enter();
    if (request || !is_plain_atomic(access) ||
        !rcoll_atomic_try(&window->targets[access->target], access, base))
        rc = check_and_run(access, base, window, request);
    return rcoll_progress_and_leave(rc);
}

RCOLL_HOT_PATH int rcoll_window_move(rcoll_action action, void *data, size_t bytes, int target,
                                     ptrdiff_t displacement, rcoll_window *window)
{
    ptrdiff_t offset = 0;
    int rc = check_target(window, target);
    if (rc == RCOLL_OK && action != RCOLL_PUT && action != RCOLL_GET)
        rc = rcoll_fail(RCOLL_ERR_ARGUMENT, "the action is %d, but must be a put or a get", (int)action);
    if (rc == RCOLL_OK && bytes > 0)
        rc = rcoll_check_given(data, "data");
    if (rc == RCOLL_OK)
        rc = find_offset(window, target, displacement, 0, bytes, &offset);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(rcoll_contiguous_run(rcoll_target_of(window, target), action, data, bytes,
                                                         (uintptr_t)offset, RCOLL_NO_SIGNAL, false));
}

/* ---- Puts with offsets ---- */

static int check_signal(const rcoll_window *window, int rank, int signal)
{
    uint64_t signals = rcoll_part_of(window, rank)->signals;
    if (signal >= 0 && (uint64_t)signal < signals)
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_ARGUMENT,
                      "the signal is %d, but rank %d's window has %" PRIu64 ", numbered from 0", signal, rank,
                      signals);
}

static int check_put(const void *data, size_t bytes, int to, size_t offset, const rcoll_window *window)
{
    int rc = check_target(window, to);
    if (rc == RCOLL_OK && bytes > 0)
        rc = rcoll_check_given(data, "data");
    if (rc < 0)
        return rc;
    uint64_t room = rcoll_part_of(window, to)->bytes;
    if (offset > room || bytes > room - offset)
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "a put of %zu bytes at offset %zu does not fit the %" PRIu64
                          " bytes of rank %d's window",
                          bytes, offset, room, to);
    return RCOLL_OK;
}

/* `signal` is NULL for a put that has none. */
static int put(const void *data, size_t bytes, int to, size_t offset, const int *signal, bool blocking,
               rcoll_window *window)
{
    int rc = check_put(data, bytes, to, offset, window);
    if (rc == RCOLL_OK && signal)
        rc = check_signal(window, to, *signal);
    if (rc < 0)
        return rc;
    rcoll_enter();
    rc = rcoll_contiguous_run(rcoll_target_of(window, to), RCOLL_PUT, (void *)data, bytes, offset,
                              signal ? *signal : RCOLL_NO_SIGNAL, blocking);
    return rcoll_progress_and_leave(rc);
}

int rcoll_put(const void *data, size_t bytes, int to, size_t offset, rcoll_window *window)
{
    return put(data, bytes, to, offset, NULL, true, window);
}

int rcoll_put_async(const void *data, size_t bytes, int to, size_t offset, rcoll_window *window)
{
    return put(data, bytes, to, offset, NULL, false, window);
}

int rcoll_put_signal(const void *data, size_t bytes, int to, size_t offset, int signal, rcoll_window *window)
{
    return put(data, bytes, to, offset, &signal, true, window);
}

int rcoll_put_signal_async(const void *data, size_t bytes, int to, size_t offset, int signal,
                           rcoll_window *window)
{
    return put(data, bytes, to, offset, &signal, false, window);
}

/* ---- Signals ---- */

static int check_own_signal(const rcoll_window *window, int signal)
{
    int rc = rcoll_check_handle(window, "window");
    return rc < 0 ? rc : check_signal(window, window->comm->rank, signal);
}

int rcoll_signal_wait(int signal, uint64_t at_least, rcoll_window *window, uint64_t *count)
{
    int rc = check_own_signal(window, signal);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(
        rcoll_window_await_signal(window, signal, at_least, count ? count : &(uint64_t){0}));
}

int rcoll_signal_test(int signal, uint64_t at_least, rcoll_window *window, bool *reached, uint64_t *count)
{
    int rc = check_own_signal(window, signal);
    if (rc == RCOLL_OK)
        rc = rcoll_check_given(reached, "reached");
    if (rc < 0)
        return rc;
    uint64_t value;
    rcoll_enter();
    rc = rcoll_window_test_signal(window, signal, at_least, &value);
    *reached = value >= at_least;
    if (count)
        *count = value;
    return rcoll_leave(rc);
}
