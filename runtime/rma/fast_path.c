/* The usual accesses to a mapped part: contiguous, and in an epoch that is open. They take a few nanoseconds,
 * so they build no rcoll_operation. All others go to access.c. */
#include "runtime/datatype/kernel.h"
#include "runtime/rma/private.h"
#include "runtime/status/signature.h"

static RCOLL_OUT_OF_LINE int run_generally(struct rcoll_target *target, rcoll_action action, void *data,
                                           size_t bytes, uintptr_t offset, int signal, bool blocking)
{
    struct rcoll_operation operation;
    operation.target = target;
    operation.effect =
        (struct rcoll_effect){.action = (uint8_t)action, .element_bytes = 1, .fetches = action == RCOLL_GET};
    operation.remote = (struct rcoll_buffer){.base = (void *)offset, .bytes = bytes};
    operation.origin = operation.result = (struct rcoll_buffer){.base = data, .bytes = bytes};
    operation.signal = signal;
    operation.blocking = blocking;
    operation.completion = NULL;
    return rcoll_operation_run(&operation);
}

static bool allows_fast_path(const struct rcoll_target *target)
{
    /* A target that has not been used is all zero, and so not mapped. */
    return target->route == RCOLL_MAPPED && rcoll_epoch_is_open(target) &&
           !target->window->comm->context.revoked && !rcoll_trace;
}

static void note_access(const struct rcoll_target *target, enum rcoll_call_kind call, size_t sent,
                        size_t received)
{
    rcoll_window *window = target->window;
    window->accessed = true;
    window->stored |= sent > 0;
    rcoll_record_call_on(rcoll_window_context(window), call, sent | received, 0, target->peer);
    rma_count_traffic(target, sent, received);
}

static void move_bytes(void *to, const void *from, size_t bytes)
{
    if (bytes == sizeof(uint64_t))
        memmove(to, from, sizeof(uint64_t));
    else
        memmove(to, from, bytes);
}

int rcoll_contiguous_run(struct rcoll_target *target, rcoll_action action, void *data, size_t bytes,
                         uintptr_t offset, int signal, bool blocking)
{
    if (!allows_fast_path(target) || bytes == 0)
        return run_generally(target, action, data, bytes, offset, signal, blocking);
    void *remote = (void *)(target->address + offset);
    if (action == RCOLL_PUT) {
        note_access(target, RCOLL_CALL_PUT, bytes, 0);
        move_bytes(remote, data, bytes);
        rma_raise_signal(target, signal);
    } else {
        note_access(target, RCOLL_CALL_GET, 0, bytes);
        move_bytes(data, remote, bytes);
    }
    return RCOLL_OK;
}

/* For one element of four or eight bytes, which `bytes` is as a constant. */
static inline void apply_to_word(const rcoll_access *access, rcoll_kernel *kernel, void *remote, size_t bytes)
{
    uint64_t before;
    memcpy(&before, remote, bytes);
    if (access->action == RCOLL_ACCUMULATE)
        kernel(remote, remote, access->data, 1);
    else if (access->action == RCOLL_REPLACE ||
             (access->action == RCOLL_COMPARE_AND_SWAP && memcmp(remote, access->compared, bytes) == 0))
        memmove(remote, access->data, bytes);
    memcpy(access->result, &before, bytes);
}

bool rcoll_atomic_try(struct rcoll_target *target, const rcoll_access *access, uintptr_t offset)
{
    size_t bytes = access->bytes;
    size_t element = rcoll_type_bytes(access->type);
    rcoll_kernel *kernel = rcoll_kernel_find(access->type, rcoll_op_code_of(access->op));
    bool suits = access->action == RCOLL_ACCUMULATE ? kernel != NULL : access->fetches;
    if (access->fetches)
        suits &= bytes == element && (bytes == sizeof(uint64_t) || bytes == sizeof(uint32_t));
    if (!suits || element != access->element_bytes || bytes > RMA_PIECE_BYTES || bytes & (element - 1) ||
        !allows_fast_path(target) || rma_has_messages(target) ||
        !rma_try_accumulate_lock(target, target->window->mine->rank + 1))
        return false;
    void *remote = (void *)(target->address + offset);
    if (!access->fetches)
        kernel(remote, remote, access->data, bytes >> __builtin_ctzl(element));
    else if (bytes == sizeof(uint64_t))
        apply_to_word(access, kernel, remote, sizeof(uint64_t));
    else
        apply_to_word(access, kernel, remote, sizeof(uint32_t));
    rma_release_accumulate_lock(target);
    note_access(target, RCOLL_CALL_ACCUMULATE, access->action == RCOLL_FETCH ? 0 : bytes,
                access->fetches ? bytes : 0);
    return true;
}
