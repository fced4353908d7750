/* How each collective call on a file begins and ends.
 *
 *     opening      an allreduce: have all ranks made the same call, and what will they read or write?
 *     work         skipped if some rank has failed already, as on a bad argument
 *     conclusion   an allreduce finds the lowest rank that has failed, which then broadcasts its error
 *
 * So all ranks return, and all or none return an error. Every call opens with the same allreduce, so ranks
 * that make different calls still meet, and can say how they differ.
 *
 * A call is a series of steps. Each first finishes the native requests of the step before, so the same steps
 * serve a blocking call, which runs them in a loop, and a non-blocking one, which runs each when its requests
 * are complete. */
#pragma once

#include "api/mpi/io/file.h"

/* Calls of one kind match each other. Libraries do mix MPI_File_write_all with MPI_File_write_at_all. */
enum call_kind {
    CALL_OPEN,
    CALL_CLOSE,
    CALL_SYNC,
    CALL_SET_SIZE,
    CALL_PREALLOCATE,
    CALL_SET_INFO,
    CALL_SET_VIEW,
    CALL_SET_ATOMICITY,
    CALL_SEEK_SHARED,
    CALL_READ,
    CALL_WRITE,
    CALL_READ_ORDERED,
    CALL_WRITE_ORDERED,
    CALL_KINDS,
};

/* What one rank has called. */
struct claim {
    int64_t value; /* stands for the arguments that must be the same on all ranks */
    int32_t rank;
    uint8_t kind;
    char call[27]; /* without "MPI_File_" */
};

/* What a rank gives to the opening, and what all get from it. */
struct opening {
    struct claim first, dissent; /* of rank 0, and of a rank that differs; dissent.rank is 0 if none does */
    struct hints hints;          /* of rank 0 */
    MPI_Offset low, high;        /* the positions between which all regions lie */
    uint64_t bytes, spans, runs; /* sums over the regions; a span includes the holes */
    int32_t ranks_with_data;
    bool failed, descends, shared_moved; /* on some rank */
};

struct failure {
    int error_class; /* MPI_SUCCESS if there is none */
    char message[MPI_MAX_ERROR_STRING];
};

struct operation;
typedef void operation_step(struct operation *operation);

struct operation {
    struct file *file;
    const char *call;
    rcoll_form form;
    operation_step *next;          /* NULL once the call is over */
    rcoll_request *const *awaited; /* what the next step finishes */
    size_t awaited_count;
    rcoll_request *request; /* for a step that starts only one */

    struct opening opening;
    operation_step *work; /* follows the opening, unless it is NULL */
    struct file_transfer transfer;

    bool broken; /* a native call has failed, so the ranks cannot conclude together */
    int32_t first_failed;
    struct failure failure;       /* this rank's first */
    struct failure their_failure; /* that of the rank `first_failed` */
};

/* Gives a new file the operator of the opening. */
bool rcoll_mpi_agreement_prepare(struct file *file);
/* Describes the call, with the opening as its first step. Unless the rank is `ok` so far, the thread's error
 * becomes the call's. */
void rcoll_mpi_operation_init(struct operation *operation, struct file *file, const char *call,
                              enum call_kind kind, int64_t value, bool ok);
/* For a blocking call. It first waits for the file's non-blocking collectives. */
bool rcoll_mpi_operation_run(struct operation *operation);
/* For a call that is over. If it has failed, this makes that the thread's error. */
bool rcoll_mpi_operation_outcome(const struct operation *operation);

/* ---- For steps ---- */

/* Keeps the thread's error unless it `succeeded`, or an earlier one has been kept. Returns `succeeded`. */
bool rcoll_mpi_operation_note(struct operation *operation, bool succeeded);
/* The same for the result of a native call. After an error, the call is broken. */
bool rcoll_mpi_operation_note_native(struct operation *operation, int result);
/* Starts an allreduce in place, and has `next` follow. */
void rcoll_mpi_operation_reduce(struct operation *operation, void *items, size_t bytes, const rcoll_op *op,
                                operation_step *next);
/* Finishes operation->request. Returns false if the call is broken. */
bool rcoll_mpi_operation_collect(struct operation *operation, rcoll_status *status);
operation_step rcoll_mpi_operation_conclude;

static inline void await_request(struct operation *operation, operation_step *next)
{
    operation->awaited = &operation->request;
    operation->awaited_count = 1;
    operation->next = next;
}

/* ---- For blocking calls that move no data ---- */

/* The opening. No rank returns before all have come. */
bool rcoll_mpi_file_agree(struct file *file, const char *call, enum call_kind kind, int64_t value, bool ok);
/* The conclusion, for a rank that is `ok` or else has the thread's error. */
bool rcoll_mpi_file_conclude(struct file *file, bool ok);
