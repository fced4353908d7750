/* Generalised requests, and the native tasks that they stand on. */
#include "rcoll_ext.h"
#include "tests/mpi/ranks.h"

#include <pthread.h>
#include <unistd.h>

struct work {
    int queries, frees, cancels, cancelled_complete;
    int query_code, free_code, cancel_code;
};

static int query(void *state, MPI_Status *status)
{
    struct work *work = state;
    CHECK_EQ(work->frees, 0);
    work->queries++;
    status->MPI_SOURCE = 5;
    status->MPI_TAG = 6;
    MPI_Status_set_elements(status, MPI_INT, 7);
    MPI_Status_set_cancelled(status, work->cancels > 0);
    return work->query_code;
}

static int release(void *state)
{
    struct work *work = state;
    work->frees++;
    return work->free_code;
}

static int cancel(void *state, int complete)
{
    struct work *work = state;
    work->cancels++;
    work->cancelled_complete = complete;
    return work->cancel_code;
}

static MPI_Request begin(struct work *work)
{
    MPI_Request request;
    MPI_Grequest_start(query, release, cancel, work, &request);
    return request;
}

static MPI_Request completed(struct work *work)
{
    MPI_Request request = begin(work);
    MPI_Grequest_complete(request);
    return request;
}

enum { WAITS = 4, TESTS = 4, WAYS = WAITS + TESTS + 4 };

/* The first of the two requests is null. Returns whether the second is complete. */
static bool complete_by(int way, MPI_Request requests[2], MPI_Status *status)
{
    MPI_Status both[2];
    int flag = 1, index = 1, count = 1;
    switch (way) {
    case 0: MPI_Wait(&requests[1], status); break;
    case 1: MPI_Waitany(2, requests, &index, status); break;
    case 2: MPI_Waitsome(2, requests, &count, &index, status); break;
    case 3: MPI_Waitall(2, requests, both); break;
    case 4: MPI_Test(&requests[1], &flag, status); break;
    case 5: MPI_Testany(2, requests, &index, &flag, status); break;
    case 6: MPI_Testsome(2, requests, &count, &index, status); break;
    case 7: MPI_Testall(2, requests, &flag, both); break;
    case 8: MPI_Request_get_status(requests[1], &flag, status); break;
    case 9: MPI_Request_get_status_any(2, requests, &index, &flag, status); break;
    case 10: MPI_Request_get_status_some(2, requests, &count, &index, status); break;
    default: MPI_Request_get_status_all(2, requests, &flag, both); break;
    }
    if (!flag || !count)
        return false;
    CHECK_EQ(index, 1);
    if (way % 4 == 3)
        *status = both[1];
    return true;
}

static void check_completion(int way, MPI_Request requests[2], const MPI_Status *status, struct work *work)
{
    int count;
    MPI_Get_count(status, MPI_INT, &count);
    CHECK(status->MPI_SOURCE == 5 && status->MPI_TAG == 6 && count == 7);
    bool keeps_request = way >= WAITS + TESTS;
    CHECK_EQ(work->queries, 1);
    CHECK_EQ(work->frees, !keeps_request);
    CHECK_EQ(requests[1] != MPI_REQUEST_NULL, keeps_request);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    CHECK_EQ(work->queries, 1 + keeps_request);
    CHECK_EQ(work->frees, 1);
}

CASE(generalised_requests_complete_in_every_call)
{
    for (int way = 0; way < WAYS; way++) {
        struct work work = {0};
        MPI_Request requests[] = {MPI_REQUEST_NULL, begin(&work)};
        MPI_Status status;
        CHECK(way < WAITS || !complete_by(way, requests, &status));
        MPI_Grequest_complete(requests[1]);
        CHECK_EQ(work.queries, 0);
        CHECK(complete_by(way, requests, &status));
        check_completion(way, requests, &status, &work);
    }
}

CASE(generalised_requests_are_cancelled_and_freed)
{
    struct work early = {0}, late = {0}, cancelled = {0};
    MPI_Request request = begin(&early), copy = request;
    MPI_Request_free(&request);
    CHECK(request == MPI_REQUEST_NULL && early.frees == 0);
    MPI_Grequest_complete(copy);
    CHECK(early.frees == 1 && early.queries == 0);

    request = completed(&late);
    MPI_Request_free(&request);
    CHECK(late.frees == 1 && late.queries == 0);

    request = begin(&cancelled);
    MPI_Cancel(&request);
    CHECK(cancelled.cancels == 1 && !cancelled.cancelled_complete);
    MPI_Grequest_complete(request);
    MPI_Cancel(&request);
    CHECK(cancelled.cancels == 2 && cancelled.cancelled_complete);
    MPI_Status status;
    int flag;
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);
}

CASE(generalised_requests_pass_errors_on)
{
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Request request = completed(&(struct work){.query_code = MPI_ERR_IO});
    CHECK_ERROR(MPI_Request_get_status(request, &(int){0}, MPI_STATUS_IGNORE), MPI_ERR_IO, "query_fn");
    CHECK_ERROR(MPI_Grequest_complete(request), MPI_ERR_REQUEST, "complete already");
    CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST, "not persistent");
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_IO, "query_fn");
    request = completed(
        &(struct work){.query_code = MPI_ERR_IO, .free_code = MPI_ERR_FILE, .cancel_code = MPI_ERR_OP});
    CHECK_ERROR(MPI_Cancel(&request), MPI_ERR_OP, "cancel_fn");
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_FILE, "free_fn");

    MPI_Request copy = request = begin(&(struct work){.free_code = MPI_ERR_FILE});
    MPI_Request_free(&request);
    request = copy;
    CHECK_ERROR(MPI_Request_free(&request), MPI_ERR_REQUEST, "freed already");
    CHECK_ERROR(MPI_Grequest_complete(copy), MPI_ERR_FILE, "free_fn");

    MPI_Request three[] = {completed(&(struct work){0}), completed(&(struct work){.free_code = MPI_ERR_FILE}),
                           completed(&(struct work){0})};
    MPI_Status statuses[3];
    CHECK_ERROR(MPI_Waitall(3, three, statuses), MPI_ERR_IN_STATUS, "free_fn");
    for (int i = 0; i < 3; i++)
        CHECK_EQ(statuses[i].MPI_ERROR, i == 1 ? MPI_ERR_FILE : MPI_SUCCESS);

    MPI_Ibarrier(MPI_COMM_SELF, &request);
    CHECK_ERROR(MPI_Grequest_complete(request), MPI_ERR_REQUEST, "not a generalised request");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *complete_soon(void *request)
{
    usleep(15000); /* by when the waiter is usually asleep */
    MPI_Grequest_complete(request);
    return NULL;
}

CASE(generalised_requests_are_completed_by_other_threads)
{
    for (int way = 0; way < WAYS; way++) {
        struct work work = {0};
        MPI_Request requests[] = {MPI_REQUEST_NULL, begin(&work)};
        MPI_Status status;
        pthread_t thread;
        CHECK_EQ(pthread_create(&thread, NULL, complete_soon, requests[1]), 0);
        while (!complete_by(way, requests, &status))
            continue;
        check_completion(way, requests, &status, &work);
        pthread_join(thread, NULL);
    }
}

CASE(special_generalised_request_is_never_completed)
{
    MPI_Request request = begin(&(struct work){0});
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

CASE(special_message_beside_a_generalised_request_never_comes)
{
    int nothing;
    MPI_Request requests[] = {MPI_REQUEST_NULL, begin(&(struct work){0})};
    MPI_Irecv(&nothing, 1, MPI_INT, left, 0, WORLD, &requests[0]);
    MPI_Waitany(2, requests, &(int){0}, MPI_STATUS_IGNORE);
}

/* ---- Native tasks ---- */

enum { LAPS = 3, RELAYS = 3000 };

/* Passes a number round the ring, one hop in each step. */
static struct relay {
    rcoll_request *task, *messages[2];
    int tag, hops, out, in;
} relays[RELAYS];
static int depth;

static void hop(void *context)
{
    struct relay *relay = context;
    CHECK_EQ(++depth, 1);
    CHECK_EQ(rcoll_wait_all(relay->messages, 2, NULL), RCOLL_OK);
    relay->out = relay->in + 1;
    if (relay->hops++ == LAPS * ranks) {
        CHECK_EQ(rcoll_task_end(relay->task), RCOLL_OK);
    } else {
        rcoll_irecv(&relay->in, 1, RCOLL_INT32, left, relay->tag, RCOLL_WORLD, &relay->messages[0]);
        rcoll_isend(&relay->out, 1, RCOLL_INT32, right, relay->tag, RCOLL_WORLD, &relay->messages[1]);
        CHECK_EQ(rcoll_task_after(relay->task, relay->messages, 2, hop, relay), RCOLL_OK);
        CHECK_EQ(rcoll_task_end(relay->task), RCOLL_ERR_STATE);
    }
    depth--;
}

CASE(steps_of_many_tasks_run_one_at_a_time)
{
    for (int i = 0; i < RELAYS; i++) {
        relays[i] = (struct relay){.tag = i, .in = 1000 * rank + i};
        CHECK_EQ(rcoll_task_create("a relay", &relays[i].task), RCOLL_OK);
        CHECK_EQ(rcoll_task_after(relays[i].task, NULL, 0, hop, &relays[i]), RCOLL_OK);
    }
    for (int i = 0; i < RELAYS; i++) {
        rcoll_request *task = relays[i].task;
        CHECK_EQ(rcoll_wait(&task, NULL), RCOLL_OK);
        CHECK_EQ(relays[i].in, 1000 * rank + i + LAPS * ranks);
    }
}

static void end_task(void *task)
{
    CHECK_EQ(rcoll_task_end(task), RCOLL_OK);
}

/* The first task waits for a message that never comes, and the second for the first one's turn to end. */
CASE(special_task_waits_its_turn_behind_a_late_message)
{
    int nothing;
    rcoll_request *turn, *first, *second, *message;
    rcoll_task_create("a turn", &turn);
    rcoll_task_create("the first", &first);
    rcoll_task_create("the second", &second);
    rcoll_irecv(&nothing, 1, RCOLL_INT32, left, 0, RCOLL_WORLD, &message);
    rcoll_task_after(first, &message, 1, end_task, turn);
    rcoll_task_after(second, &turn, 1, end_task, second);
    CHECK_EQ(rcoll_wait(&second, NULL), RCOLL_OK);
    CHECK_EQ(rcoll_wait(&message, NULL), RCOLL_ERR_TIMEOUT);
    end_task(first);
    CHECK_EQ(rcoll_wait_all((rcoll_request *[]){turn, first}, 2, NULL), RCOLL_OK);
}
