/* Waiting for, testing and getting the status of one, any, some or all of a list of requests. */
#include "api/mpi/p2p/task.h"

#include <stdlib.h>

enum { FEW = 64 }; /* requests in a list */

enum mode {
    WAIT,
    TEST,
    GET_STATUS, /* as TEST, but the requests are left as they are */
};

struct completion {
    enum mode mode;
    int count;
    MPI_Request *handles;
    struct object *failed; /* see note_failure */
    bool interrupted;      /* a request has failed, and is still pending */
};

/* NULL if the request is null or inactive, or if it is listed twice and has just been freed. */
static struct request *active_request(const struct completion *list, int i)
{
    if (list->handles[i] == MPI_REQUEST_NULL)
        return NULL;
    struct request *request = (struct request *)list->handles[i];
    return request->object.kind == KIND_REQUEST && request->active ? request : NULL;
}

/* The first native request that is not done, or NULL. */
static rcoll_request *running_native(const struct request *request)
{
    for (size_t i = 0; i < request->native_count; i++) {
        bool done = true;
        rcoll_peek(request->natives[i], &done, NULL);
        if (!done)
            return request->natives[i];
    }
    return NULL;
}

static bool get_status(struct request *request, MPI_Status *status, struct object **failed)
{
    if (task_of(request))
        return rcoll_mpi_task_report(task_of(request), status, failed);
    rcoll_status received = {0};
    bool succeeded = true, done;
    for (size_t i = 0; i < request->native_count; i++)
        if (!native_ok(rcoll_peek(request->natives[i], &done, &received)))
            succeeded = false;
    set_request_status(status, request->status_kind, request->comm, &received);
    if (!succeeded)
        note_failure(&request->comm->object, failed);
    return succeeded;
}

/* After a death, a receive from any source fails without completing. A receive is the last native request. */
static bool is_interrupted(struct completion *list, struct request *request, MPI_Status *status)
{
    if (request->status_kind != RECEIVE_STATUS || request->native_count == 0)
        return false;
    rcoll_request *native = request->natives[request->native_count - 1];
    bool done;
    int result;
    do {
        if (list->mode == WAIT)
            rcoll_await_any(&native, 1, &(size_t){0});
        result = rcoll_peek(native, &done, NULL);
    } while (!done && list->mode == WAIT);
    if (done && result != RCOLL_ERR_PENDING)
        return false;
    /* If it is not done, another thread has acknowledged the death since this one looked. */
    rcoll_mpi_set_error(MPIX_ERR_PROC_FAILED_PENDING, "%s", rcoll_error_message());
    set_empty_status(status);
    note_failure(&request->comm->object, &list->failed);
    list->interrupted = true;
    return true;
}

/* Takes a request's result, waiting for it if need be. */
ALWAYS_INLINE bool collect(struct completion *list, int i, MPI_Status *status)
{
    struct request *request = active_request(list, i);
    if (!request) {
        set_empty_status(status);
        return true;
    }
    if (rcoll_mpi_fault_tolerant && is_interrupted(list, request, status))
        return false;
    if (list->mode == GET_STATUS)
        return get_status(request, status, &list->failed);
    bool persistent = request->persistent;
    bool succeeded = rcoll_mpi_request_wait(request, status, &list->failed);
    if (!persistent)
        list->handles[i] = MPI_REQUEST_NULL;
    return succeeded;
}

/* Fills status number `slot`. MPI_ERROR is set in every status, or else in none. */
static void collect_among(struct completion *list, int i, MPI_Status *statuses, int slot)
{
    bool failed_before = list->failed;
    bool succeeded = collect(list, i, statuses ? &statuses[slot] : NULL);
    if (!statuses || !list->failed)
        return;
    for (int earlier = 0; !failed_before && earlier < slot; earlier++)
        statuses[earlier].MPI_ERROR = MPI_SUCCESS;
    statuses[slot].MPI_ERROR = succeeded ? MPI_SUCCESS : rcoll_mpi_error_class();
}

static bool has_no_failure(const struct completion *list)
{
    if (list->failed)
        rcoll_mpi_set_error_class(MPI_ERR_IN_STATUS);
    return !list->failed;
}

ALWAYS_INLINE bool check_list(const struct completion *list)
{
    return check_not_negative(MPI_ERR_COUNT, list->count, "count") &&
           (list->count == 0 || check_not_null(list->handles, "request"));
}

ALWAYS_INLINE bool check_handles(const struct completion *list, int first, int end)
{
    for (int i = first; i < end; i++)
        if (list->handles[i] != MPI_REQUEST_NULL && !find_request(list->handles[i]))
            return false;
    return true;
}

ALWAYS_INLINE bool progress_unless_waiting(const struct completion *list)
{
    return list->mode == WAIT || native_ok(rcoll_progress());
}

ALWAYS_INLINE bool check_and_progress(const struct completion *list)
{
    return check_list(list) && check_handles(list, 0, list->count) && progress_unless_waiting(list);
}

/* A native request that must complete before this one does, or NULL if this one is known to be done. */
static rcoll_request *next_native(const struct request *request)
{
    return request->storage == EMBEDDED ? request->inline_natives[0] : running_native(request);
}

/* Room for one native request for each request of the list. The caller frees it unless it is `few`. */
static rcoll_request **room_for_natives(const struct completion *list, rcoll_request *few[FEW])
{
    return list->count <= FEW ? few : rcoll_mpi_allocate((size_t)list->count, sizeof(void *));
}

static bool await_any_native(const struct completion *list)
{
    rcoll_request *few[FEW], **natives = room_for_natives(list, few);
    if (!natives)
        return false;
    size_t count = 0, index;
    bool one_is_done = false;
    for (int i = 0; i < list->count && !one_is_done; i++) {
        if (!active_request(list, i))
            continue;
        natives[count] = next_native(active_request(list, i));
        one_is_done = !natives[count++];
    }
    bool awaited = one_is_done || native_ok(rcoll_await_any(natives, count, &index));
    if (natives != few)
        free(natives);
    return awaited;
}

enum { NONE_YET = -1 };

/* A request that is done may have no native request, and then collecting it would not enter the library.
 * Waiting for nothing does enter it, so that a request that is always ready cannot starve the others. */
static bool let_others_progress(void)
{
    return native_ok(rcoll_wait(&(rcoll_request *){NULL}, NULL));
}

/* Sets *first to the first of up to FEW requests that is done, or else to NONE_YET if any is active. */
static void search_batch(const struct completion *list, int start, int end, int *first)
{
    rcoll_request *natives[FEW];
    int places[FEW];
    size_t count = 0;
    for (int i = start; i < end && *first < 0; i++) {
        const struct request *request = active_request(list, i);
        if (!request)
            continue;
        *first = request->storage == EMBEDDED || running_native(request) ? NONE_YET : i;
        if (request->storage == EMBEDDED) {
            natives[count] = request->inline_natives[0];
            places[count++] = i;
        }
    }
    size_t index;
    if (count > 0 && rcoll_peek_any(natives, count, &index) == RCOLL_OK && index < count)
        *first = places[index];
}

/* *first is the first request that is done, NONE_YET, or MPI_UNDEFINED if none is active. A program calls
 * this once for each request of a list, so handles are checked only as far as the search goes. */
static bool find_done(const struct completion *list, int *first)
{
    for (bool polled = false;; polled = true) {
        *first = MPI_UNDEFINED;
        for (int start = 0, end; start < list->count && *first < 0; start = end) {
            while (start < list->count - 1 && list->handles[start] == MPI_REQUEST_NULL)
                start++;
            end = list->count - start > FEW ? start + FEW : list->count;
            if (!check_handles(list, start, end))
                return false;
            search_batch(list, start, end, first);
        }
        if (list->mode != WAIT)
            return true;
        if (*first != NONE_YET)
            return let_others_progress();
        /* A wait ends at the first message, and the next call would search the whole list again. */
        bool moved = list->count > FEW && !polled ? native_ok(rcoll_progress()) : await_any_native(list);
        if (!moved)
            return false;
    }
}

ALWAYS_INLINE bool complete_one(struct completion *list, int *flag, MPI_Status *status)
{
    if (!check_and_progress(list) || !NOT_NULL(flag))
        return false;
    const struct request *request = active_request(list, 0);
    *flag = list->mode == WAIT || !request || !running_native(request);
    if (!*flag)
        return true;
    bool succeeded = collect(list, 0, status);
    *flag = !list->interrupted;
    return succeeded;
}

static bool complete_any(struct completion *list, int *index, int *flag, MPI_Status *status)
{
    int first;
    if (!NOT_NULL(index) || !NOT_NULL(flag) || !check_list(list) || !progress_unless_waiting(list) ||
        !find_done(list, &first))
        return false;
    *flag = first != NONE_YET;
    *index = first >= 0 ? first : MPI_UNDEFINED;
    if (first == MPI_UNDEFINED)
        set_empty_status(status);
    if (first < 0)
        return true;
    bool succeeded = collect(list, first, status);
    *flag = !list->interrupted;
    return succeeded;
}

static bool complete_some(struct completion *list, int *outcount, int *indices, MPI_Status *statuses)
{
    int first;
    if (!NOT_NULL(outcount) || !ARRAY_NOT_NULL(indices, list->count) || !check_and_progress(list) ||
        !find_done(list, &first))
        return false;
    /* A pass over a long list takes longer than many messages do. So take in all that have come by now. */
    if (list->mode == WAIT && first >= 0 && list->count > FEW) {
        if (!native_ok(rcoll_progress()))
            return false;
        first = 0;
    }
    *outcount = first == MPI_UNDEFINED ? MPI_UNDEFINED : 0;
    for (int i = first; i >= 0 && i < list->count; i++) {
        if (active_request(list, i) && !running_native(active_request(list, i))) {
            indices[*outcount] = i;
            collect_among(list, i, statuses, (*outcount)++);
        }
    }
    return has_no_failure(list);
}

/* Waits for up to FEW requests from `first` on, with two native calls in all. It stops at one that fails or
 * is on the heap, and returns how many it has collected. */
static int collect_batch(const struct completion *list, int first, MPI_Status *statuses)
{
    rcoll_request *natives[FEW];
    size_t count = 0;
    for (; count < FEW && first + (int)count < list->count; count++) {
        const struct request *request = active_request(list, first + (int)count);
        if (request && request->storage == ON_HEAP)
            break;
        natives[count] = request ? request->inline_natives[0] : NULL;
    }
    if (rcoll_await_all(natives, count, &count) < 0)
        return 0;

    /* As in wait_and_free_embedded, what a status needs is taken out before the wait frees the request. */
    struct {
        enum status_kind kind;
        struct comm *comm; /* NULL if the request was null or inactive */
        bool persistent;
    } taken[FEW];
    for (size_t i = 0; i < count; i++) {
        struct request *request = active_request(list, first + (int)i);
        taken[i].comm = request ? request->comm : NULL;
        if (!request) {
            natives[i] = NULL;
            continue;
        }
        taken[i].kind = request->status_kind;
        taken[i].persistent = request->persistent;
        if (request->persistent) {
            request->active = false;
            continue;
        }
        list->handles[first + i] = MPI_REQUEST_NULL;
        if (request->storage == EMBEDDED)
            invalidate_handle(&request->object);
    }
    rcoll_status native_statuses[FEW];
    rcoll_wait_all(natives, count, statuses ? native_statuses : NULL);
    for (size_t i = 0; i < count; i++) {
        if (statuses && taken[i].comm)
            set_request_status(&statuses[first + i], taken[i].kind, taken[i].comm, &native_statuses[i]);
        else if (statuses)
            set_empty_status(&statuses[first + i]);
        if (taken[i].comm && !taken[i].persistent)
            release_request_comm(taken[i].comm);
    }
    return (int)count;
}

/* Waits until all are done, or any has failed after a death, wherever it is in the list. It notes that
 * failure, so that the others are left pending. Returns false if memory ran out. */
static bool await_all_or_failure(struct completion *list)
{
    rcoll_request *few[FEW], **natives = room_for_natives(list, few);
    if (!natives)
        return false;
    for (int i = 0; i < list->count; i++) {
        const struct request *request = active_request(list, i);
        natives[i] = request && request->native_count ? request->natives[request->native_count - 1] : NULL;
    }
    size_t succeeded = 0;
    rcoll_await_all(natives, (size_t)list->count, &succeeded);
    for (int i = (int)succeeded; i < list->count && !list->failed; i++)
        if (natives[i] && !native_ok(rcoll_peek(natives[i], &(bool){false}, NULL)))
            note_failure(&active_request(list, i)->comm->object, &list->failed);
    if (natives != few)
        free(natives);
    return true;
}

ALWAYS_INLINE bool complete_all(struct completion *list, int *flag, MPI_Status *statuses)
{
    if (!SET_OUTPUT(flag, true) || !check_and_progress(list))
        return false;
    if (rcoll_mpi_fault_tolerant && list->mode == WAIT && list->count > 1 && !await_all_or_failure(list))
        return false;
    for (int i = 0; list->mode != WAIT && i < list->count && *flag; i++)
        *flag = !active_request(list, i) || !running_native(active_request(list, i));
    for (int i = 0; *flag && i < list->count; i++) {
        int collected = list->mode == GET_STATUS || list->failed ? 0 : collect_batch(list, i, statuses);
        if (collected > 0) {
            i += collected - 1;
            continue;
        }
        /* After a failure the rest may never complete, and the program must hear of it. */
        if (!list->failed || !active_request(list, i) || !running_native(active_request(list, i)))
            collect_among(list, i, statuses, i);
        else if (statuses)
            statuses[i].MPI_ERROR = MPI_ERR_PENDING;
    }
    *flag &= !list->interrupted;
    return has_no_failure(list);
}

static int raise_for(const struct completion *list, const char *call)
{
    return rcoll_mpi_raise_failure(list->failed, call);
}

#define NO_FLAG (&(int){0})

ENTRY(MPI_Wait, MPI_Request *request, MPI_Status *status)
{
    struct completion list = {WAIT, 1, request, NULL, false};
    return complete_one(&list, NO_FLAG, status) ? MPI_SUCCESS : raise_for(&list, CALL_NAME);
}

ENTRY(MPI_Test, MPI_Request *request, int *flag, MPI_Status *status)
{
    struct completion list = {TEST, 1, request, NULL, false};
    return complete_one(&list, flag, status) ? MPI_SUCCESS : raise_for(&list, CALL_NAME);
}

ENTRY(MPI_Request_get_status, MPI_Request request, int *flag, MPI_Status *status)
{
    struct completion list = {GET_STATUS, 1, &request, NULL, false};
    return complete_one(&list, flag, status) ? MPI_SUCCESS : raise_for(&list, CALL_NAME);
}

ENTRY(MPI_Waitany, int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    struct completion list = {WAIT, count, requests, NULL, false};
    return complete_any(&list, index, NO_FLAG, status) ? MPI_SUCCESS : raise_for(&list, CALL_NAME);
}

ENTRY(MPI_Testany, int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status)
{
    struct completion list = {TEST, count, requests, NULL, false};
    return complete_any(&list, index, flag, status) ? MPI_SUCCESS : raise_for(&list, CALL_NAME);
}

ENTRY(MPI_Request_get_status_any, int count, const MPI_Request requests[], int *index, int *flag,
      MPI_Status *status)
{
    struct completion list = {GET_STATUS, count, (MPI_Request *)requests, NULL, false};
    return complete_any(&list, index, flag, status) ? MPI_SUCCESS : raise_for(&list, CALL_NAME);
}

ENTRY(MPI_Waitsome, int incount, MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses)
{
    struct completion list = {WAIT, incount, requests, NULL, false};
    return complete_some(&list, outcount, indices, statuses) ? MPI_SUCCESS : raise_for(&list, CALL_NAME);
}

ENTRY(MPI_Testsome, int incount, MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses)
{
    struct completion list = {TEST, incount, requests, NULL, false};
    return complete_some(&list, outcount, indices, statuses) ? MPI_SUCCESS : raise_for(&list, CALL_NAME);
}

ENTRY(MPI_Request_get_status_some, int incount, const MPI_Request requests[], int *outcount, int indices[],
      MPI_Status *statuses)
{
    struct completion list = {GET_STATUS, incount, (MPI_Request *)requests, NULL, false};
    return complete_some(&list, outcount, indices, statuses) ? MPI_SUCCESS : raise_for(&list, CALL_NAME);
}

ENTRY(MPI_Waitall, int count, MPI_Request requests[], MPI_Status *statuses)
{
    struct completion list = {WAIT, count, requests, NULL, false};
    return complete_all(&list, NO_FLAG, statuses) ? MPI_SUCCESS : raise_for(&list, CALL_NAME);
}

ENTRY(MPI_Testall, int count, MPI_Request requests[], int *flag, MPI_Status *statuses)
{
    struct completion list = {TEST, count, requests, NULL, false};
    return complete_all(&list, flag, statuses) ? MPI_SUCCESS : raise_for(&list, CALL_NAME);
}

ENTRY(MPI_Request_get_status_all, int count, const MPI_Request requests[], int *flag, MPI_Status *statuses)
{
    struct completion list = {GET_STATUS, count, (MPI_Request *)requests, NULL, false};
    return complete_all(&list, flag, statuses) ? MPI_SUCCESS : raise_for(&list, CALL_NAME);
}
