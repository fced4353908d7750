/* Waiting for, testing and looking at one, any, some or all of a list of requests. */
#include "api/mpi/p2p/request.h"

#include <stdlib.h>

enum manner {
    WAIT,
    TEST,
    LOOK, /* as TEST, but the requests are left as they are */
};

struct completion {
    enum manner manner;
    int count;
    MPI_Request *handles;
    struct comm *blamed; /* of the first request that failed; held, as that request may be gone */
};

/* NULL if the request is null or inactive. */
static struct request *active(const struct completion *list, int i)
{
    struct request *request = (struct request *)list->handles[i];
    return list->handles[i] != MPI_REQUEST_NULL && request->active ? request : NULL;
}

/* The first part that is not done, or NULL. */
static rcoll_request *running_part(const struct request *request)
{
    for (size_t i = 0; i < request->part_count; i++) {
        bool done = true;
        rcoll_peek(request->parts[i], &done, NULL);
        if (!done)
            return request->parts[i];
    }
    return NULL;
}

static bool look_at(const struct request *request, MPI_Status *status)
{
    rcoll_status received = {0};
    bool succeeded = true, done;
    for (size_t i = 0; i < request->part_count; i++)
        if (!native_ok(rcoll_peek(request->parts[i], &done, &received)))
            succeeded = false;
    set_reply(status, request, &received);
    return succeeded;
}

/* Takes a request's result, waiting for it if need be. */
ALWAYS_INLINE bool collect(struct completion *list, int i, MPI_Status *status)
{
    struct request *request = active(list, i);
    if (!request) {
        set_empty_status(status);
        return true;
    }
    bool succeeded =
        list->manner == LOOK ? look_at(request, status) : rcoll_mpi_request_wait(request, status);
    if (!succeeded && !list->blamed) {
        list->blamed = request->comm;
        hold(&list->blamed->object);
    }
    if (list->manner != LOOK && !request->persistent) {
        rcoll_mpi_request_delete(request);
        list->handles[i] = MPI_REQUEST_NULL;
    }
    return succeeded;
}

/* Fills status number `slot`. MPI_ERROR is set in every status, or else in none. */
static void collect_among(struct completion *list, int i, MPI_Status *statuses, int slot)
{
    bool failed_before = list->blamed;
    bool succeeded = collect(list, i, statuses ? &statuses[slot] : NULL);
    if (!statuses || !list->blamed)
        return;
    for (int earlier = 0; !failed_before && earlier < slot; earlier++)
        statuses[earlier].MPI_ERROR = MPI_SUCCESS;
    statuses[slot].MPI_ERROR = succeeded ? MPI_SUCCESS : rcoll_mpi_error_class();
}

static bool has_no_failure(const struct completion *list)
{
    if (list->blamed)
        rcoll_mpi_set_error_class(MPI_ERR_IN_STATUS);
    return !list->blamed;
}

ALWAYS_INLINE bool begin(const struct completion *list)
{
    if (!check_not_negative(MPI_ERR_COUNT, list->count, "count") ||
        !(list->count == 0 || check_not_null(list->handles, "request")))
        return false;
    for (int i = 0; i < list->count; i++)
        if (list->handles[i] != MPI_REQUEST_NULL && !find_request(list->handles[i]))
            return false;
    return list->manner == WAIT || native_ok(rcoll_progress());
}

static bool await_a_part(const struct completion *list)
{
    enum { FEW = 64 };
    rcoll_request *few[FEW];
    rcoll_request **parts =
        list->count <= FEW ? few : rcoll_mpi_allocate((size_t)list->count, sizeof(void *));
    size_t count = 0, index;
    bool one_is_done = false;
    for (int i = 0; parts && i < list->count && !one_is_done; i++)
        if (active(list, i))
            one_is_done = !(parts[count++] = running_part(active(list, i)));
    bool awaited = parts && (one_is_done || native_ok(rcoll_await_any(parts, count, &index)));
    if (parts != few)
        free(parts);
    return awaited;
}

enum { NONE_YET = -1 };

/* A request that is done may have no native part, and then collecting it would not enter the library. Waiting
 * for nothing does enter it, so that a request that is always ready cannot starve the others. */
static bool let_others_progress(void)
{
    return native_ok(rcoll_wait(&(rcoll_request *){NULL}, NULL));
}

/* *first is the first request that is done, NONE_YET, or MPI_UNDEFINED if none is active. */
static bool find_done(const struct completion *list, int *first)
{
    do {
        *first = MPI_UNDEFINED;
        for (int i = 0; i < list->count && *first < 0; i++)
            if (active(list, i))
                *first = running_part(active(list, i)) ? NONE_YET : i;
        if (list->manner != WAIT)
            return true;
        if (*first != NONE_YET)
            return let_others_progress();
    } while (await_a_part(list));
    return false;
}

ALWAYS_INLINE bool one(struct completion *list, int *flag, MPI_Status *status)
{
    return begin(list) &&
           SET_OUTPUT(flag, list->manner == WAIT || !active(list, 0) || !running_part(active(list, 0))) &&
           (!*flag || collect(list, 0, status));
}

static bool any(struct completion *list, int *index, int *flag, MPI_Status *status)
{
    int first;
    if (!NOT_NULL(index) || !NOT_NULL(flag) || !begin(list) || !find_done(list, &first))
        return false;
    *flag = first != NONE_YET;
    *index = first >= 0 ? first : MPI_UNDEFINED;
    if (first == MPI_UNDEFINED)
        set_empty_status(status);
    return first < 0 || collect(list, first, status);
}

static bool some(struct completion *list, int *outcount, int *indices, MPI_Status *statuses)
{
    int first;
    if (!NOT_NULL(outcount) || !ARRAY_NOT_NULL(indices, list->count) || !begin(list) ||
        !find_done(list, &first))
        return false;
    *outcount = first == MPI_UNDEFINED ? MPI_UNDEFINED : 0;
    for (int i = first; i >= 0 && i < list->count; i++) {
        if (active(list, i) && !running_part(active(list, i))) {
            indices[*outcount] = i;
            collect_among(list, i, statuses, (*outcount)++);
        }
    }
    return has_no_failure(list);
}

ALWAYS_INLINE bool all(struct completion *list, int *flag, MPI_Status *statuses)
{
    if (!SET_OUTPUT(flag, true) || !begin(list))
        return false;
    for (int i = 0; list->manner != WAIT && i < list->count && *flag; i++)
        *flag = !active(list, i) || !running_part(active(list, i));
    for (int i = 0; *flag && i < list->count; i++) {
        /* After a failure the rest may never complete, and the program must hear of it. */
        if (!list->blamed || !active(list, i) || !running_part(active(list, i)))
            collect_among(list, i, statuses, i);
        else if (statuses)
            statuses[i].MPI_ERROR = MPI_ERR_PENDING;
    }
    return has_no_failure(list);
}

static int raise_for(const struct completion *list, const char *call)
{
    int code = rcoll_mpi_raise(list->blamed ? comm_handle(list->blamed) : NO_COMM, call);
    if (list->blamed)
        release_comm(list->blamed);
    return code;
}

#define COMPLETE(which, manner, count, handles, ...)                          \
    struct completion list = {manner, count, (MPI_Request *)(handles), NULL}; \
    return which(&list, __VA_ARGS__) ? MPI_SUCCESS : raise_for(&list, CALL_NAME)
#define NO_FLAG (&(int){0})

ENTRY(MPI_Wait, MPI_Request *request, MPI_Status *status)
{
    COMPLETE(one, WAIT, 1, request, NO_FLAG, status);
}

ENTRY(MPI_Test, MPI_Request *request, int *flag, MPI_Status *status)
{
    COMPLETE(one, TEST, 1, request, flag, status);
}

ENTRY(MPI_Request_get_status, MPI_Request request, int *flag, MPI_Status *status)
{
    COMPLETE(one, LOOK, 1, &request, flag, status);
}

ENTRY(MPI_Waitany, int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    COMPLETE(any, WAIT, count, requests, index, NO_FLAG, status);
}

ENTRY(MPI_Testany, int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status)
{
    COMPLETE(any, TEST, count, requests, index, flag, status);
}

ENTRY(MPI_Request_get_status_any, int count, const MPI_Request requests[], int *index, int *flag,
      MPI_Status *status)
{
    COMPLETE(any, LOOK, count, requests, index, flag, status);
}

ENTRY(MPI_Waitsome, int incount, MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses)
{
    COMPLETE(some, WAIT, incount, requests, outcount, indices, statuses);
}

ENTRY(MPI_Testsome, int incount, MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses)
{
    COMPLETE(some, TEST, incount, requests, outcount, indices, statuses);
}

ENTRY(MPI_Request_get_status_some, int incount, const MPI_Request requests[], int *outcount, int indices[],
      MPI_Status *statuses)
{
    COMPLETE(some, LOOK, incount, requests, outcount, indices, statuses);
}

ENTRY(MPI_Waitall, int count, MPI_Request requests[], MPI_Status *statuses)
{
    COMPLETE(all, WAIT, count, requests, NO_FLAG, statuses);
}

ENTRY(MPI_Testall, int count, MPI_Request requests[], int *flag, MPI_Status *statuses)
{
    COMPLETE(all, TEST, count, requests, flag, statuses);
}

ENTRY(MPI_Request_get_status_all, int count, const MPI_Request requests[], int *flag, MPI_Status *statuses)
{
    COMPLETE(all, LOOK, count, requests, flag, statuses);
}
