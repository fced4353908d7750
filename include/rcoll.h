/* rcoll: collectives and messages between the ranks of a job.
 *
 * A function that can fail returns RCOLL_OK or a negative code, and rcoll_error_message() then says
 * what happened. Counts and displacements are in elements. rcoll_ext.h has what libraries built on
 * top of this one need. */
#ifndef RCOLL_H
#define RCOLL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum {
    RCOLL_OK = 0,
    RCOLL_ERR_ARGUMENT = -1,  /* nothing was started, and the communicator is still usable */
    RCOLL_ERR_STATE = -2,     /* before init, after finalize, or a request in the wrong state */
    RCOLL_ERR_SETTING = -3,   /* an RCOLL_ variable is malformed, or differs between ranks */
    RCOLL_ERR_MEMORY = -4,    /* an allocation failed */
    RCOLL_ERR_SYSTEM = -5,    /* the operating system, the launcher or a device refused */
    RCOLL_ERR_TRUNCATED = -6, /* a message was longer than its receive, which holds the start */
    RCOLL_ERR_MISMATCH = -7,  /* ranks disagree about a collective call */
    RCOLL_ERR_PEER = -8,      /* another rank died, left or cannot be reached */
    RCOLL_ERR_TIMEOUT = -9,   /* a wait outlasted RCOLL_TIMEOUT */
    RCOLL_ERR_REVOKED = -10,  /* a rank has called rcoll_comm_revoke */
    RCOLL_ERR_PENDING = -11,  /* a receive from any source is still pending, and a possible sender has died */
};

/* The calling thread's latest error, valid until its next one. */
const char *rcoll_error_message(void);

typedef enum rcoll_type {
    RCOLL_BYTE, /* raw data: only the bitwise and user-defined operators apply */
    RCOLL_INT8,
    RCOLL_INT16,
    RCOLL_INT32,
    RCOLL_INT64,
    RCOLL_UINT8,
    RCOLL_UINT16,
    RCOLL_UINT32,
    RCOLL_UINT64,
    RCOLL_FP16,
    RCOLL_BF16,
    RCOLL_FLOAT,
    RCOLL_DOUBLE,
    RCOLL_LONG_DOUBLE,
    RCOLL_FLOAT_COMPLEX,
    RCOLL_DOUBLE_COMPLEX,
    RCOLL_LONG_DOUBLE_COMPLEX,
    /* For RCOLL_MINLOC and RCOLL_MAXLOC: struct { VALUE value; int32_t location; } */
    RCOLL_INT16_LOC,
    RCOLL_INT32_LOC,
    RCOLL_INT64_LOC,
    RCOLL_FLOAT_LOC,
    RCOLL_DOUBLE_LOC,
    RCOLL_LONG_DOUBLE_LOC,
    /* Fortran's, whose location has the type of the value: float[2] and double[2] */
    RCOLL_FLOAT_PAIR,
    RCOLL_DOUBLE_PAIR,
    /* Fortran's widest numbers: a signed integer, and IEEE quadruple precision */
    RCOLL_INT128,
    RCOLL_FLOAT128,
    RCOLL_FLOAT128_COMPLEX,
} rcoll_type;

/* Integers wrap. Min and max give NaN if any operand is NaN, and put -0 below +0. Of equal values,
 * minloc and maxloc keep the lower location. A NaN result is always the same quiet NaN. */
typedef struct rcoll_op rcoll_op;
#define RCOLL_SUM ((rcoll_op *)1)
#define RCOLL_PROD ((rcoll_op *)2)
#define RCOLL_MIN ((rcoll_op *)3)
#define RCOLL_MAX ((rcoll_op *)4)
#define RCOLL_BAND ((rcoll_op *)5)
#define RCOLL_BOR ((rcoll_op *)6)
#define RCOLL_BXOR ((rcoll_op *)7)
#define RCOLL_LAND ((rcoll_op *)8)
#define RCOLL_LOR ((rcoll_op *)9)
#define RCOLL_LXOR ((rcoll_op *)10)
#define RCOLL_MINLOC ((rcoll_op *)11)
#define RCOLL_MAXLOC ((rcoll_op *)12)

/* Sets right[i] = left[i] op right[i] for `count` elements of `element_bytes` each. `left` always
 * comes from lower ranks, so the operator need not commute. It runs with the library's lock held, so it must
 * neither call this library nor wait for another thread. Reduce structs as RCOLL_BYTE. An operator may be
 * freed while requests still use it. */
typedef void rcoll_op_fn(const void *left, void *right, size_t count, void *context);
int rcoll_op_create(rcoll_op_fn *function, size_t element_bytes, void *context, rcoll_op **op);
void rcoll_op_free(rcoll_op *op);

/* ---- The job. A program started with no launcher is a job of one rank. ---- */

typedef struct rcoll_comm rcoll_comm;

int rcoll_init(void);
/* Waits for every rank to call it. Also returns a failure that no other call has, such as a mismatch
 * among ranks that only sent. */
int rcoll_finalize(void);
/* Ends every rank. The launcher exits with `status`, or with 1 if its low byte is 0. */
__attribute__((noreturn)) void rcoll_abort(int status);

/* All ranks of the job; NULL before init and after finalize. */
rcoll_comm *rcoll_world(void);
#define RCOLL_WORLD (rcoll_world())

/* These two return the value, or a negative code. */
int rcoll_rank(const rcoll_comm *comm);
int rcoll_size(const rcoll_comm *comm);

/* Page-aligned memory that is registered with the network once, and so moves without a copy. */
int rcoll_alloc(size_t bytes, void **memory);
int rcoll_free(void *memory);

/* ---- Communicators. Every rank of `comm` calls, unless stated. ---- */

#define RCOLL_NO_COLOR (-1)

int rcoll_comm_dup(rcoll_comm *comm, rcoll_comm **copy);
/* Groups ranks by colour, ordered by key and then by rank. RCOLL_NO_COLOR gives NULL. */
int rcoll_comm_split(rcoll_comm *comm, int color, int key, rcoll_comm **part);
int rcoll_comm_split_host(rcoll_comm *comm, int key, rcoll_comm **part);
/* Only the listed ranks call. `tag` tells apart creations that run in several threads at once. */
int rcoll_comm_create(rcoll_comm *comm, const int *ranks, int count, int tag, rcoll_comm **part);
/* Waits for nobody. Requests that are still pending complete as usual. */
int rcoll_comm_free(rcoll_comm *comm);
/* Waits for nobody. This rank's errors, stall notices and trace then show the name's first 47 bytes. */
int rcoll_comm_set_name(rcoll_comm *comm, const char *name);

/* ---- Requests ---- */

typedef struct rcoll_request rcoll_request;

typedef struct rcoll_status {
    int source;
    int tag;
    size_t bytes; /* received; from a probe, the whole message */
    bool cancelled;
    size_t reserved[2]; /* for later versions; the library zeroes it */
} rcoll_status;

/* On completion these return the operation's own result, fill `status` unless it is NULL, and free
 * the request and set it to NULL unless it is persistent. A NULL or idle request is complete. */
int rcoll_wait(rcoll_request **request, rcoll_status *status);
int rcoll_test(rcoll_request **request, bool *done, rcoll_status *status);
/* Completes them all, and returns the first error. */
int rcoll_wait_all(rcoll_request **requests, size_t count, rcoll_status *statuses);
/* Starts an idle persistent request. */
int rcoll_start(rcoll_request *request);
/* A request that is still running finishes first, in the background. */
int rcoll_request_free(rcoll_request *request);

/* ---- Messages. Tags are 0 to INT_MAX. Those of one sender on one communicator stay in order. ---- */

#define RCOLL_ANY_SOURCE (-1)
#define RCOLL_ANY_TAG (-2)

int rcoll_send(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm);
int rcoll_isend(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm,
                rcoll_request **request);
/* Synchronous: completes only once a receive has matched it. */
int rcoll_ssend(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm);
int rcoll_issend(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm,
                 rcoll_request **request);
int rcoll_recv(void *data, size_t count, rcoll_type type, int from, int tag, rcoll_comm *comm,
               rcoll_status *status);
int rcoll_irecv(void *data, size_t count, rcoll_type type, int from, int tag, rcoll_comm *comm,
                rcoll_request **request);
/* A send and a receive at once, so that ranks that send to each other cannot deadlock. The two buffers must
 * not overlap. */
int rcoll_sendrecv(const void *input, size_t input_count, int to, int send_tag, void *output,
                   size_t output_count, int from, int recv_tag, rcoll_type type, rcoll_comm *comm,
                   rcoll_status *status);
int rcoll_probe(int from, int tag, rcoll_comm *comm, rcoll_status *status);
int rcoll_iprobe(int from, int tag, rcoll_comm *comm, bool *found, rcoll_status *status);

/* ---- Collectives ----
 *
 * Each comes in three forms: rcoll_NAME blocks, rcoll_iNAME starts a request, and rcoll_NAME_init
 * makes a persistent one for rcoll_start. All ranks call a communicator's collectives in the same
 * order and form. Arrays of counts and displacements are copied before the call returns; NULL
 * displacements mean that the blocks lie end to end.
 *
 * With RCOLL_IN_PLACE as `input`, a rank's operand is taken from where it lies in `output`. In
 * reduce and gather only the root may do so. In scatter the root passes it as `output`. */
#define RCOLL_IN_PLACE ((void *)1)

int rcoll_barrier(rcoll_comm *comm);
int rcoll_ibarrier(rcoll_comm *comm, rcoll_request **request);
int rcoll_barrier_init(rcoll_comm *comm, rcoll_request **request);

int rcoll_bcast(void *data, size_t count, rcoll_type type, int root, rcoll_comm *comm);
int rcoll_ibcast(void *data, size_t count, rcoll_type type, int root, rcoll_comm *comm,
                 rcoll_request **request);
int rcoll_bcast_init(void *data, size_t count, rcoll_type type, int root, rcoll_comm *comm,
                     rcoll_request **request);

/* The order of a reduction depends on the communicator's size alone, and so do its bits. */
int rcoll_allreduce(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op,
                    rcoll_comm *comm);
int rcoll_iallreduce(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op,
                     rcoll_comm *comm, rcoll_request **request);
int rcoll_allreduce_init(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op,
                         rcoll_comm *comm, rcoll_request **request);

int rcoll_reduce(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op, int root,
                 rcoll_comm *comm);
int rcoll_ireduce(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op,
                  int root, rcoll_comm *comm, rcoll_request **request);
int rcoll_reduce_init(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op,
                      int root, rcoll_comm *comm, rcoll_request **request);

/* `input` has a block for every rank, and each rank gets the reduction of its own. */
int rcoll_reduce_scatter(const void *input, void *output, size_t block_count, rcoll_type type,
                         const rcoll_op *op, rcoll_comm *comm);
int rcoll_ireduce_scatter(const void *input, void *output, size_t block_count, rcoll_type type,
                          const rcoll_op *op, rcoll_comm *comm, rcoll_request **request);
int rcoll_reduce_scatter_init(const void *input, void *output, size_t block_count, rcoll_type type,
                              const rcoll_op *op, rcoll_comm *comm, rcoll_request **request);

int rcoll_reduce_scatterv(const void *input, void *output, const size_t *counts, rcoll_type type,
                          const rcoll_op *op, rcoll_comm *comm);
int rcoll_ireduce_scatterv(const void *input, void *output, const size_t *counts, rcoll_type type,
                           const rcoll_op *op, rcoll_comm *comm, rcoll_request **request);
int rcoll_reduce_scatterv_init(const void *input, void *output, const size_t *counts, rcoll_type type,
                               const rcoll_op *op, rcoll_comm *comm, rcoll_request **request);

/* Scan reduces ranks 0 to this one. Exscan stops one short, and leaves rank 0's output alone. */
int rcoll_scan(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op,
               rcoll_comm *comm);
int rcoll_iscan(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op,
                rcoll_comm *comm, rcoll_request **request);
int rcoll_scan_init(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op,
                    rcoll_comm *comm, rcoll_request **request);

int rcoll_exscan(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op,
                 rcoll_comm *comm);
int rcoll_iexscan(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op,
                  rcoll_comm *comm, rcoll_request **request);
int rcoll_exscan_init(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op,
                      rcoll_comm *comm, rcoll_request **request);

int rcoll_gather(const void *input, void *output, size_t block_count, rcoll_type type, int root,
                 rcoll_comm *comm);
int rcoll_igather(const void *input, void *output, size_t block_count, rcoll_type type, int root,
                  rcoll_comm *comm, rcoll_request **request);
int rcoll_gather_init(const void *input, void *output, size_t block_count, rcoll_type type, int root,
                      rcoll_comm *comm, rcoll_request **request);

int rcoll_scatter(const void *input, void *output, size_t block_count, rcoll_type type, int root,
                  rcoll_comm *comm);
int rcoll_iscatter(const void *input, void *output, size_t block_count, rcoll_type type, int root,
                   rcoll_comm *comm, rcoll_request **request);
int rcoll_scatter_init(const void *input, void *output, size_t block_count, rcoll_type type, int root,
                       rcoll_comm *comm, rcoll_request **request);

int rcoll_allgather(const void *input, void *output, size_t block_count, rcoll_type type, rcoll_comm *comm);
int rcoll_iallgather(const void *input, void *output, size_t block_count, rcoll_type type, rcoll_comm *comm,
                     rcoll_request **request);
int rcoll_allgather_init(const void *input, void *output, size_t block_count, rcoll_type type,
                         rcoll_comm *comm, rcoll_request **request);

int rcoll_alltoall(const void *input, void *output, size_t block_count, rcoll_type type, rcoll_comm *comm);
int rcoll_ialltoall(const void *input, void *output, size_t block_count, rcoll_type type, rcoll_comm *comm,
                    rcoll_request **request);
int rcoll_alltoall_init(const void *input, void *output, size_t block_count, rcoll_type type,
                        rcoll_comm *comm, rcoll_request **request);

int rcoll_gatherv(const void *input, size_t count, void *output, const size_t *counts,
                  const size_t *displacements, rcoll_type type, int root, rcoll_comm *comm);
int rcoll_igatherv(const void *input, size_t count, void *output, const size_t *counts,
                   const size_t *displacements, rcoll_type type, int root, rcoll_comm *comm,
                   rcoll_request **request);
int rcoll_gatherv_init(const void *input, size_t count, void *output, const size_t *counts,
                       const size_t *displacements, rcoll_type type, int root, rcoll_comm *comm,
                       rcoll_request **request);

int rcoll_scatterv(const void *input, const size_t *counts, const size_t *displacements, void *output,
                   size_t count, rcoll_type type, int root, rcoll_comm *comm);
int rcoll_iscatterv(const void *input, const size_t *counts, const size_t *displacements, void *output,
                    size_t count, rcoll_type type, int root, rcoll_comm *comm, rcoll_request **request);
int rcoll_scatterv_init(const void *input, const size_t *counts, const size_t *displacements, void *output,
                        size_t count, rcoll_type type, int root, rcoll_comm *comm, rcoll_request **request);

int rcoll_allgatherv(const void *input, size_t count, void *output, const size_t *counts,
                     const size_t *displacements, rcoll_type type, rcoll_comm *comm);
int rcoll_iallgatherv(const void *input, size_t count, void *output, const size_t *counts,
                      const size_t *displacements, rcoll_type type, rcoll_comm *comm,
                      rcoll_request **request);
int rcoll_allgatherv_init(const void *input, size_t count, void *output, const size_t *counts,
                          const size_t *displacements, rcoll_type type, rcoll_comm *comm,
                          rcoll_request **request);

int rcoll_alltoallv(const void *input, const size_t *input_counts, const size_t *input_displacements,
                    void *output, const size_t *output_counts, const size_t *output_displacements,
                    rcoll_type type, rcoll_comm *comm);
int rcoll_ialltoallv(const void *input, const size_t *input_counts, const size_t *input_displacements,
                     void *output, const size_t *output_counts, const size_t *output_displacements,
                     rcoll_type type, rcoll_comm *comm, rcoll_request **request);
int rcoll_alltoallv_init(const void *input, const size_t *input_counts, const size_t *input_displacements,
                         void *output, const size_t *output_counts, const size_t *output_displacements,
                         rcoll_type type, rcoll_comm *comm, rcoll_request **request);

/* ---- Windows: memory that other ranks put data into, with no receive. Offsets are in bytes. ---- */

typedef struct rcoll_window rcoll_window;

/* Every rank of `comm` calls, with sizes of its own. It gets `bytes` of zeroed, page-aligned memory, and
 * `signals` counters that start at 0. If one rank fails, all do. */
int rcoll_window_alloc(size_t bytes, int signals, rcoll_comm *comm, void **memory, rcoll_window **window);
/* Every rank calls. It flushes, waits for the others, and frees the memory too. In a job that survives
 * deaths, the window is also gone after RCOLL_ERR_PEER or RCOLL_ERR_REVOKED. */
int rcoll_window_free(rcoll_window *window);

/* Returns when `data` may be changed, which can be before it has landed. */
int rcoll_put(const void *data, size_t bytes, int to, size_t offset, rcoll_window *window);
/* Also adds 1 to a signal of the target, once this put and the caller's earlier ones there have landed. */
int rcoll_put_signal(const void *data, size_t bytes, int to, size_t offset, int signal, rcoll_window *window);
/* With these, `data` must stay as it is until a flush has returned. */
int rcoll_put_async(const void *data, size_t bytes, int to, size_t offset, rcoll_window *window);
int rcoll_put_signal_async(const void *data, size_t bytes, int to, size_t offset, int signal,
                           rcoll_window *window);
/* These return when the data of the caller's puts has landed, at one rank or at all. */
int rcoll_flush(int to, rcoll_window *window);
int rcoll_flush_all(rcoll_window *window);

/* For the caller's own signals. `count`, unless NULL, gets the signal's value. */
int rcoll_signal_wait(int signal, uint64_t at_least, rcoll_window *window, uint64_t *count);
int rcoll_signal_test(int signal, uint64_t at_least, rcoll_window *window, bool *reached, uint64_t *count);

/* ---- Recovery. Under `rdmarun --with-ft ulfm`, a call that needs a dead rank gives RCOLL_ERR_PEER. ---- */

/* Waits for nobody. At every rank, the communicator's messages and collectives then end with
 * RCOLL_ERR_REVOKED. The calls below still work on it. */
int rcoll_comm_revoke(rcoll_comm *comm);
/* Returns 1 or 0, as far as this rank has heard. */
int rcoll_comm_is_revoked(rcoll_comm *comm);
/* Returns how many members this rank knows to have died, and writes the first `capacity` of their ranks. The
 * list only grows. */
int rcoll_comm_failed(rcoll_comm *comm, int *ranks, int capacity);
/* Acknowledges up to `count` from the start of that list, and returns how many are acknowledged. Until all
 * are, receives and probes from any source do not wait. */
int rcoll_comm_acknowledge(rcoll_comm *comm, int count);

/* These two are collective, and have the same outcome at all survivors. They block if `request` is NULL. */

/* Replaces *flags by the bitwise AND of the ranks' values. It does so too if it gives RCOLL_ERR_PEER, which
 * means that a member has died, and some rank had not acknowledged that. */
int rcoll_comm_agree(rcoll_comm *comm, uint64_t *flags, rcoll_request **request);
/* Makes a communicator of the survivors, in their old order. */
int rcoll_comm_shrink(rcoll_comm *comm, rcoll_comm **shrunk, rcoll_request **request);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
