#include "api/mpi/io/agreement.h"

#define PREFIX "MPI_File_"

/* ---- Steps ---- */

bool rcoll_mpi_operation_note(struct operation *operation, bool succeeded)
{
    if (!succeeded && operation->failure.error_class == MPI_SUCCESS) {
        operation->failure.error_class = rcoll_mpi_error_class();
        rcoll_mpi_copy_text(operation->failure.message, rcoll_mpi_error_message(), MPI_MAX_ERROR_STRING);
    }
    return succeeded;
}

bool rcoll_mpi_operation_note_native(struct operation *operation, int result)
{
    operation->broken |= result < 0;
    return rcoll_mpi_operation_note(operation, native_ok(result));
}

static void submit(struct operation *operation, rcoll_call call, operation_step *next)
{
    const struct comm *comm = operation->file->comm;
    call.struct_bytes = sizeof call;
    if (comm->size > 1)
        rcoll_mpi_operation_note_native(
            operation, rcoll_submit(&call, comm->native, operation->form, &operation->request));
    await_request(operation, next);
}

void rcoll_mpi_operation_reduce(struct operation *operation, void *items, size_t bytes, const rcoll_op *op,
                                operation_step *next)
{
    rcoll_call call = {.collective = RCOLL_ALLREDUCE,
                       .input = RCOLL_IN_PLACE,
                       .output = items,
                       .bytes = bytes,
                       .type = op == RCOLL_MIN ? RCOLL_INT32 : RCOLL_BYTE,
                       .op = op};
    submit(operation, call, next);
}

bool rcoll_mpi_operation_collect(struct operation *operation, rcoll_status *status)
{
    if (operation->request)
        rcoll_mpi_operation_note_native(operation, rcoll_wait(&operation->request, status));
    return !operation->broken;
}

/* ---- The conclusion ---- */

static void end(struct operation *operation)
{
    rcoll_mpi_operation_collect(operation, NULL);
    operation->next = NULL;
}

/* A rank that has failed too keeps its own error, which says more about its data. */
static void take_failure(struct operation *operation)
{
    end(operation);
    if (operation->broken || operation->failure.error_class != MPI_SUCCESS)
        return;
    const rcoll_comm *comm = operation->file->comm->native;
    const struct failure *theirs = &operation->their_failure;
    int rank = operation->first_failed;
    rcoll_mpi_operation_note(operation,
                             FAIL(theirs->error_class, "on rank %d (%s): %s", rcoll_world_rank(comm, rank),
                                  rcoll_host(comm, rank), theirs->message));
}

static void spread_failure(struct operation *operation)
{
    if (!rcoll_mpi_operation_collect(operation, NULL) || operation->first_failed == INT32_MAX) {
        operation->next = NULL;
        return;
    }
    struct failure *failure = &operation->their_failure;
    *failure = (struct failure){.error_class = operation->failure.error_class};
    if (failure->error_class != MPI_SUCCESS)
        rcoll_mpi_copy_text(failure->message, operation->failure.message, sizeof failure->message);
    rcoll_call call = {.collective = RCOLL_BCAST,
                       .root = operation->first_failed,
                       .output = failure,
                       .bytes = sizeof *failure};
    submit(operation, call, take_failure);
}

void rcoll_mpi_operation_conclude(struct operation *operation)
{
    if (operation->broken) {
        operation->next = NULL;
        return;
    }
    bool failed = operation->failure.error_class != MPI_SUCCESS;
    operation->first_failed = failed ? operation->file->comm->rank : INT32_MAX;
    rcoll_mpi_operation_reduce(operation, &operation->first_failed, sizeof operation->first_failed, RCOLL_MIN,
                               spread_failure);
}

/* ---- The opening ---- */

static uint64_t saturated_sum(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static void combine_openings(const void *left, void *right, size_t count, void *unused)
{
    (void)count, (void)unused;
    struct opening sum, other;
    memcpy(&sum, left, sizeof sum);
    memcpy(&other, right, sizeof other);
    bool differ = sum.first.kind != other.first.kind || sum.first.value != other.first.value;
    if (sum.dissent.rank == 0)
        sum.dissent = differ ? other.first : other.dissent;
    sum.low = other.low < sum.low ? other.low : sum.low;
    sum.high = other.high > sum.high ? other.high : sum.high;
    sum.bytes = saturated_sum(sum.bytes, other.bytes);
    sum.spans = saturated_sum(sum.spans, other.spans);
    sum.runs = saturated_sum(sum.runs, other.runs);
    sum.ranks_with_data += other.ranks_with_data;
    sum.failed |= other.failed;
    sum.descends |= other.descends;
    sum.shared_moved |= other.shared_moved;
    memcpy(right, &sum, sizeof sum);
}

static bool describe_dissent(const struct operation *operation)
{
    static const char *const arguments[CALL_KINDS] = {
        [CALL_OPEN] = "amode",         [CALL_SET_SIZE] = "size",
        [CALL_PREALLOCATE] = "size",   [CALL_SET_VIEW] = "datarep, or in using MPI_DISPLACEMENT_CURRENT",
        [CALL_SET_ATOMICITY] = "flag", [CALL_SEEK_SHARED] = "offset or whence",
    };
    const struct claim *first = &operation->opening.first, *other = &operation->opening.dissent;
    const rcoll_comm *comm = operation->file->comm->native;
    int first_rank = rcoll_world_rank(comm, first->rank), other_rank = rcoll_world_rank(comm, other->rank);
    if (first->kind != other->kind)
        return FAIL(MPI_ERR_NOT_SAME, "rank %d called " PREFIX "%s but rank %d called " PREFIX "%s",
                    first_rank, first->call, other_rank, other->call);
    return FAIL(MPI_ERR_NOT_SAME, "ranks %d and %d differ in their %s", first_rank, other_rank,
                arguments[first->kind]);
}

static void judge_opening(struct operation *operation)
{
    const struct opening *opening = &operation->opening;
    if (!rcoll_mpi_operation_collect(operation, NULL)) {
        operation->next = NULL;
    } else if (opening->failed) {
        rcoll_mpi_operation_conclude(operation);
    } else if (opening->dissent.rank != 0) {
        rcoll_mpi_operation_note(operation, describe_dissent(operation));
        operation->next = NULL;
    } else {
        operation->next = operation->work;
        operation->awaited_count = 0;
    }
}

static void open_call(struct operation *operation)
{
    struct file *file = operation->file;
    rcoll_mpi_file_show_call(file, operation->call);
    rcoll_mpi_operation_reduce(operation, &operation->opening, sizeof operation->opening,
                               file->combine_openings, judge_opening);
}

bool rcoll_mpi_agreement_prepare(struct file *file)
{
    return native_ok(
        rcoll_op_create(combine_openings, sizeof(struct opening), NULL, &file->combine_openings));
}

/* ---- Running ---- */

static void reset(struct operation *operation, struct file *file, operation_step *first, bool ok)
{
    /* The two messages are long, and are written before they are read. */
    memset(operation, 0, offsetof(struct operation, failure.message));
    operation->file = file;
    operation->form = RCOLL_BLOCKING;
    operation->next = first;
    rcoll_mpi_operation_note(operation, ok);
}

void rcoll_mpi_operation_init(struct operation *operation, struct file *file, const char *call,
                              enum call_kind kind, int64_t value, bool ok)
{
    reset(operation, file, open_call, ok);
    operation->call = call;
    struct opening *opening = &operation->opening;
    opening->first = (struct claim){.value = value, .rank = file->comm->rank, .kind = (uint8_t)kind};
    rcoll_mpi_copy_text(opening->first.call, call + strlen(PREFIX), sizeof opening->first.call);
    opening->low = INT64_MAX;
    opening->failed = !ok;
}

bool rcoll_mpi_operation_outcome(const struct operation *operation)
{
    const struct failure *failure = &operation->failure;
    return failure->error_class == MPI_SUCCESS || FAIL(failure->error_class, "%s", failure->message);
}

static void end_task(void *task)
{
    rcoll_task_end(task);
}

/* This waits through a task of its own. A plain wait would seem to need no other rank, so a stall notice
 * could not say whom the earlier calls wait for, and RCOLL_TIMEOUT could not end it. */
static void await_nonblocking_calls(struct file *file)
{
    rcoll_request *task;
    if (rcoll_task_create("a non-blocking call on a file", &task) == RCOLL_OK) {
        rcoll_task_after(task, &file->latest, 1, end_task, task);
        rcoll_wait(&task, NULL);
    }
    rcoll_wait(&file->latest, NULL);
}

bool rcoll_mpi_operation_run(struct operation *operation)
{
    if (operation->file->latest)
        await_nonblocking_calls(operation->file);
    while (operation->next)
        operation->next(operation);
    return rcoll_mpi_operation_outcome(operation);
}

bool rcoll_mpi_file_agree(struct file *file, const char *call, enum call_kind kind, int64_t value, bool ok)
{
    struct operation operation;
    rcoll_mpi_operation_init(&operation, file, call, kind, value, ok);
    return rcoll_mpi_operation_run(&operation);
}

bool rcoll_mpi_file_conclude(struct file *file, bool ok)
{
    struct operation operation;
    reset(&operation, file, rcoll_mpi_operation_conclude, ok);
    return rcoll_mpi_operation_run(&operation);
}
