/* MPIX_Request_add_hooks, by which a binding to another language follows a request. */
#include "api/mpi/p2p/request.h"

#include <stdlib.h>

/* The native requests of an MPI request share these, so a hook may run more than once. */
struct hooks {
    int references;
    MPIX_Request_hook_function *start, *complete;
    MPIX_Destructor_function *destructor;
    void *state;
};

static void run_start(void *context)
{
    const struct hooks *hooks = context;
    hooks->start(hooks->state);
}

static void run_complete(void *context, int result, const rcoll_status *status)
{
    const struct hooks *hooks = context;
    (void)status;
    if (result == RCOLL_OK)
        hooks->complete(hooks->state);
}

static void release_hooks(void *context)
{
    struct hooks *hooks = context;
    if (add_to_count(&hooks->references, -1) > 0)
        return;
    if (hooks->destructor)
        hooks->destructor(hooks->state);
    free(hooks);
}

ENTRY(MPIX_Request_add_hooks, MPI_Request request, MPIX_Request_hook_function *start_fn,
      MPIX_Request_hook_function *complete_fn, MPIX_Destructor_function *destructor_fn, void *extra_state)
{
    static const rcoll_hooks calls = {sizeof calls, run_start, run_complete, release_hooks};
    const struct request *found = find_request(request);
    if (!found || !NOT_NULL(start_fn) || !NOT_NULL(complete_fn))
        return RAISE(NO_COMM);
    if (found->buffered)
        return CHECKED(NO_COMM, FAIL(MPI_ERR_REQUEST, "a persistent buffered send cannot work on a copy"));
    struct hooks *hooks = rcoll_mpi_allocate(1, sizeof *hooks);
    if (!hooks)
        return RAISE(NO_COMM);
    *hooks = (struct hooks){1 + (int)found->native_count, start_fn, complete_fn, destructor_fn, extra_state};
    for (size_t i = 0; i < found->native_count; i++) {
        if (native_ok(rcoll_request_set_hooks(found->natives[i], &calls, hooks)))
            continue;
        hooks->destructor = NULL;
        add_to_count(&hooks->references, -(int)(found->native_count - i));
        release_hooks(hooks);
        return RAISE(NO_COMM);
    }
    if (found->native_count == 0 && found->active)
        complete_fn(extra_state);
    release_hooks(hooks);
    return MPI_SUCCESS;
}
