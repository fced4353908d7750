/* What libraries built on rcoll need, the MPI layer among them. Most programs want only rcoll.h.
 *
 * The structs here never change: a new need gets a new function. */
#ifndef RCOLL_EXT_H
#define RCOLL_EXT_H

#include "rcoll.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- The job ---- */

typedef enum rcoll_threads {
    RCOLL_THREADS_SERIALIZED, /* one call at a time, from any thread: what rcoll_init gives */
    RCOLL_THREADS_MULTIPLE,
} rcoll_threads;

int rcoll_init_threads(rcoll_threads level);

/* A key-value store that all ranks of a job can reach, such as a framework's own. Keys are short ASCII text,
 * and values are bytes and never empty. The store may hold the keys of earlier jobs, but two jobs must not
 * start in it at once.
 *
 * The two functions return NULL, or why they have failed. What they give must last until the next call. They
 * are called one at a time, from any thread, until finalize. They must not call this library. */
typedef struct rcoll_store {
    size_t struct_bytes; /* sizeof(rcoll_store) */
    int rank, size;
    double timeout; /* in seconds; unless it is 0, it takes the place of RCOLL_TIMEOUT */
    void *context;
    /* Replaces any earlier value. Once it has returned, a rank that sees a later key sees this one too. */
    const char *(*set)(void *context, const char *key, const void *value, size_t bytes);
    /* Does not wait for the key, and leaves *value and *bytes alone if it is not set. */
    const char *(*get)(void *context, const char *key, const void **value, size_t *bytes);
} rcoll_store;

/* As rcoll_init_threads, for ranks that find each other in a store and ignore any launcher. The struct is
 * copied. This may be called again after finalize or a failure, and with another rank and size. */
int rcoll_init_store(const rcoll_store *store, rcoll_threads level);

/* As rcoll_abort, with a reason that the launcher shows once however many ranks give one. */
__attribute__((noreturn)) void rcoll_abort_because(int status, const char *reason);
/* The same for a mistake in the program: it adds the caller's stack to the reason, and stops in a debugger.
 */
__attribute__((noreturn)) void rcoll_abort_with_stack(int status, const char *reason);

const char *rcoll_version(void);
/* Which of the launcher's programs this rank runs, from 0. */
int rcoll_app_index(void);
/* The name of a rank's host, and the path to it: "self", "shm", "rdma" or "tcp". NULL on error. */
const char *rcoll_host(const rcoll_comm *comm, int rank);
const char *rcoll_path(const rcoll_comm *comm, int rank);
/* The numeric IP address at this end of the RDMA connection to a rank. Fails if there is none yet. */
int rcoll_rdma_address(const rcoll_comm *comm, int rank, char *text, size_t capacity);
/* This process's totals, by index from 0. Returns the name, or NULL past the last. */
const char *rcoll_counter(size_t index, uint64_t *value);
/* A sentence on what it counts, or NULL past the last. */
const char *rcoll_counter_help(size_t index);

typedef enum rcoll_setting_kind {
    RCOLL_SETTING_IS_FLAG,
    RCOLL_SETTING_IS_CHOICE,
    RCOLL_SETTING_IS_NUMBER,
    RCOLL_SETTING_IS_BYTES,
    RCOLL_SETTING_IS_SECONDS,
    RCOLL_SETTING_IS_TEXT,
} rcoll_setting_kind;

typedef struct rcoll_setting_value {
    rcoll_setting_kind kind;
    const char *help;
    const char *allowed; /* "word|word" for a choice, "lowest..highest" for a quantity, and otherwise "" */
    const char *text;    /* the value of a text, and otherwise NULL */
    double number; /* the value of the others, where a choice is its word's index; -1 if it is invalid */
} rcoll_setting_value;

/* The RCOLL_ settings, by index from 0. Returns the name, or NULL past the last. Before init and after
 * finalize, the value is the one that init would take from the environment. */
const char *rcoll_setting(size_t index, rcoll_setting_value *value);

/* 0 and NULL for what is no type. */
size_t rcoll_type_bytes(rcoll_type type);
const char *rcoll_type_name(rcoll_type type);
/* right[i] = left[i] op right[i], with the same kernels as a collective. */
int rcoll_reduce_local(const void *left, void *right, size_t count, rcoll_type type, const rcoll_op *op);

/* ---- Communicators ---- */

/* This rank alone. */
rcoll_comm *rcoll_self(void);
/* Returns the rank in the world, or a negative code. */
int rcoll_world_rank(const rcoll_comm *comm, int rank);
/* As RCOLL_TIMEOUT, for this rank's waits on one communicator, including those under way; 0 undoes it. New
 * communicators do not inherit it. The world's also holds in finalize. */
int rcoll_comm_set_timeout(rcoll_comm *comm, double seconds);
/* *copy is set at once, and may be used when the request has completed. */
int rcoll_comm_idup(rcoll_comm *comm, rcoll_comm **copy, rcoll_request **request);
/* Returns the lowest rank of the world that shares a host with this rank of `comm`, or a negative code. */
int rcoll_host_leader(const rcoll_comm *comm, int rank);
/* Each communicator has one counter, which starts at 0 and lies at its rank 0. This adds to it atomically,
 * and gives the value before. Rank 0 need not call, as its progress thread answers, but it must not have
 * freed the communicator. */
int rcoll_comm_fetch_add(rcoll_comm *comm, int64_t amount, int64_t *before);
/* Joins two disjoint communicators, whose leaders meet on `bridge` with `tag`; those three arguments
 * count only at the leader. Each side keeps its order, and the side whose rank 0 is lower in the
 * world comes first. */
int rcoll_comm_join(rcoll_comm *side, int leader, rcoll_comm *bridge, int other_leader, int tag,
                    rcoll_comm **joined);

/* ---- Requests ---- */

/* Hooks run with no lock held, and may call anything that does not wait. Any may be NULL. */
typedef struct rcoll_hooks {
    size_t struct_bytes;          /* sizeof(rcoll_hooks) */
    void (*start)(void *context); /* in rcoll_start, before any data is read */
    /* After each run, and before the request counts as complete. Any thread that calls the library may run
     * it. For a send it may run before a cancellation is settled, so only the status of the wait or test
     * tells of that. */
    void (*complete)(void *context, int result, const rcoll_status *status);
    void (*release)(void *context); /* when the request is gone */
} rcoll_hooks;

/* `hooks` must outlive the request. If the run has ended already, `complete` is called at once.
 * A request takes a second set, for a layer further out: that one starts first, and completes last. */
int rcoll_request_set_hooks(rcoll_request *request, const rcoll_hooks *hooks, void *context);
/* Memory that comes with every request, for the state of an outer layer, which then needs no allocation of
 * its own. It is aligned for any type and not cleared, and it lasts until the request is gone. */
enum { RCOLL_REQUEST_ROOM = 96 };
void *rcoll_request_room(rcoll_request *request);
/* Withdraws a send or receive that has not matched, which then completes as cancelled. Others go on.
 * A send learns which it is only once its receiver has answered. */
int rcoll_cancel(rcoll_request *request);
/* As rcoll_test, but it neither moves data nor frees the request. */
int rcoll_peek(const rcoll_request *request, bool *done, rcoll_status *status);
/* Moves what data can move, without waiting. */
int rcoll_progress(void);
/* Waits until one of the running requests is complete and gives its index, or `count` if none is
 * running. The request is left as it is, for rcoll_wait to finish. */
int rcoll_await_any(rcoll_request *const *requests, size_t count, size_t *index);
/* The same, but it neither waits nor moves data, and gives `count` if none is complete. */
int rcoll_peek_any(rcoll_request *const *requests, size_t count, size_t *index);
/* Waits for the requests in turn, and stops at one that has failed. Gives the number before that one, or
 * `count`. These too are left as they are. */
int rcoll_await_all(rcoll_request *const *requests, size_t count, size_t *succeeded);

/* Waits for the requests of a communicator that were freed before they were complete. */
int rcoll_await_freed(rcoll_comm *comm);
/* The same for all communicators of one owner, freed ones too. As in finalize, a receive that has not matched
 * is left alone. An owner is any pointer, and at first NULL. */
int rcoll_await_freed_of(const void *owner);
int rcoll_comm_set_owner(rcoll_comm *comm, const void *owner);

/* A task is a request whose work the caller does, and which runs until rcoll_task_end. It may be freed before
 * that. `name` must outlive it, and is what a stall notice shows while it waits for no other request. */
int rcoll_task_create(const char *name, rcoll_request **task);
/* Calls `step` once the requests are complete, as a hook is called, and perhaps before this returns. They are
 * left for rcoll_wait to finish. The array must last until then, and no other task may wait for them. */
int rcoll_task_after(rcoll_request *task, rcoll_request *const *requests, size_t count,
                     void (*step)(void *context), void *context);
int rcoll_task_end(rcoll_request *task);

/* ---- Messages ---- */

int rcoll_send_init(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm,
                    rcoll_request **request);
int rcoll_ssend_init(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm,
                     rcoll_request **request);
int rcoll_recv_init(void *data, size_t count, rcoll_type type, int from, int tag, rcoll_comm *comm,
                    rcoll_request **request);

/* A matched probe takes the message out of matching, for rcoll_imrecv alone to receive. */
typedef struct rcoll_message rcoll_message;
int rcoll_mprobe(int from, int tag, rcoll_comm *comm, rcoll_message **message, rcoll_status *status);
/* *message is NULL if there is none. */
int rcoll_improbe(int from, int tag, rcoll_comm *comm, rcoll_message **message, rcoll_status *status);
int rcoll_imrecv(void *data, size_t count, rcoll_type type, rcoll_message *message, rcoll_request **request);

/* ---- Data that is not contiguous ---- */

/* A layout says where the bytes of one element lie, and in which order they are sent. Messages are packed and
 * unpacked as they move, with no copy of the whole. Only the number of bytes has to agree between a send and
 * its receive: they may have different layouts, or one may have none. */
typedef struct rcoll_layout rcoll_layout;

/* `count` blocks, each `stride` bytes after the one before. The first is `offset` bytes from the element's
 * address. A block is `length` bytes or, with `inner`, that many elements of the inner layout. */
typedef struct rcoll_layout_part {
    ptrdiff_t offset;
    size_t count;
    ptrdiff_t stride;
    size_t length;
    const rcoll_layout *inner;
} rcoll_layout_part;

/* An element is the parts in the order given, and elements lie `extent` bytes apart. The parts and their
 * inner layouts are copied. Layouts nest to any depth, and their size does not depend on `count` or `length`.
 *
 * These six functions may be called from any thread, and also before init and after finalize. */
int rcoll_layout_create(const rcoll_layout_part *parts, size_t part_count, ptrdiff_t extent,
                        rcoll_layout **layout);
/* Sets *layout to NULL. Requests that use the layout, persistent ones too, keep it until they are gone. */
int rcoll_layout_free(rcoll_layout **layout);
/* How many bytes an element has when it is packed. */
size_t rcoll_layout_bytes(const rcoll_layout *layout);
/* These copy the packed bytes from `offset` to `offset + bytes` of the elements at `data`. The range may
 * begin and end inside an element.
 *
 * Here and below, a NULL layout means elements of one byte. With a layout `data` may be NULL, and the offsets
 * are then addresses. */
int rcoll_pack(const void *data, const rcoll_layout *layout, size_t offset, void *packed, size_t bytes);
int rcoll_unpack(void *data, const rcoll_layout *layout, size_t offset, const void *packed, size_t bytes);
/* Lists where such a range lies, in order, as parts with no inner layout. Their offsets count from the first
 * element. *count and *bytes are the most that may be listed, and become what was. */
int rcoll_layout_list(const rcoll_layout *layout, size_t offset, size_t *bytes, rcoll_layout_part *parts,
                      size_t *count);

typedef enum rcoll_form { RCOLL_BLOCKING, RCOLL_NONBLOCKING, RCOLL_PERSISTENT } rcoll_form;

/* Sends and receives of `count` elements. A blocking call ignores `request`, and the others ignore `status`.
 * A status counts packed bytes, and a shorter message may end inside an element. The data is read or written
 * until the request completes. The blocks of a receive must not overlap. */
int rcoll_send_layout(const void *data, size_t count, const rcoll_layout *layout, int to, int tag,
                      rcoll_comm *comm, rcoll_form form, rcoll_request **request);
int rcoll_ssend_layout(const void *data, size_t count, const rcoll_layout *layout, int to, int tag,
                       rcoll_comm *comm, rcoll_form form, rcoll_request **request);
int rcoll_recv_layout(void *data, size_t count, const rcoll_layout *layout, int from, int tag,
                      rcoll_comm *comm, rcoll_form form, rcoll_status *status, rcoll_request **request);
int rcoll_imrecv_layout(void *data, size_t count, const rcoll_layout *layout, rcoll_message *message,
                        rcoll_request **request);
int rcoll_sendrecv_layout(const void *input, size_t input_count, const rcoll_layout *input_layout, int to,
                          int send_tag, void *output, size_t output_count, const rcoll_layout *output_layout,
                          int from, int recv_tag, rcoll_comm *comm, rcoll_status *status);

/* ---- Partitioned messages ---- */

/* Persistent requests for `partitions` parts of `count` elements each. They match only each other, once, in
 * the order of these calls, and allow no wildcard. The two sides may divide the message differently. */
int rcoll_psend_init(const void *data, int partitions, size_t count, const rcoll_layout *layout, int to,
                     int tag, rcoll_comm *comm, rcoll_request **request);
int rcoll_precv_init(void *data, int partitions, size_t count, const rcoll_layout *layout, int from, int tag,
                     rcoll_comm *comm, rcoll_request **request);
/* Sends a partition. After each rcoll_start, the request needs this once for every partition. */
int rcoll_pready(rcoll_request *request, int partition);
/* Whether a receive's partition is in place, or the request is idle. Moves data, as rcoll_test does. */
int rcoll_parrived(rcoll_request *request, int partition, bool *arrived);

/* ---- Any collective, described in bytes ---- */

typedef enum rcoll_collective {
    RCOLL_BARRIER,
    RCOLL_BCAST, /* the data is `output`, at the root too */
    RCOLL_ALLREDUCE,
    RCOLL_REDUCE,
    RCOLL_REDUCE_SCATTER,
    RCOLL_REDUCE_SCATTERV, /* input_blocks, in rank order and end to end */
    RCOLL_SCAN,
    RCOLL_EXSCAN,
    RCOLL_GATHER,
    RCOLL_GATHERV, /* output_blocks at the root */
    RCOLL_SCATTER,
    RCOLL_SCATTERV, /* input_blocks at the root */
    RCOLL_ALLGATHER,
    RCOLL_ALLGATHERV, /* output_blocks */
    RCOLL_ALLTOALL,
    RCOLL_ALLTOALLV, /* both; in place, output_blocks alone */
    RCOLL_NEIGHBORS, /* both, and `neighbors` */
} rcoll_collective;

typedef struct rcoll_block {
    ptrdiff_t offset;
    size_t bytes;
} rcoll_block;

/* Input block i goes to destinations[i], and output block i comes from sources[i]. Blocks between
 * one pair of ranks match in the order listed. */
typedef struct rcoll_neighbors {
    const int *destinations;
    const int *sources;
    int destination_count;
    int source_count;
} rcoll_neighbors;

typedef struct rcoll_call {
    size_t struct_bytes; /* sizeof(rcoll_call) */
    rcoll_collective collective;
    int root;
    const void *input;
    void *output;
    size_t bytes; /* of one rank's block; unused where blocks describe both buffers */
    const rcoll_block *input_blocks;
    const rcoll_block *output_blocks;
    const rcoll_neighbors *neighbors;
    rcoll_type type; /* these two are for reductions only */
    const rcoll_op *op;
} rcoll_call;

/* `call` and its arrays are copied. A blocking call ignores `request`. */
int rcoll_submit(const rcoll_call *call, rcoll_comm *comm, rcoll_form form, rcoll_request **request);
/* The same for data with gaps, which is packed and unpacked as it moves. Reductions cannot have layouts.
 *
 * An array has a layout for each listed block of its buffer, or else one for the whole buffer. A NULL array
 * or entry means contiguous bytes. The call's `bytes` count packed bytes, and a block's offset is that of its
 * first element. Ranks need agree only on the bytes. The input must not overlap the output. */
int rcoll_submit_layout(const rcoll_call *call, const rcoll_layout *const *input_layouts,
                        const rcoll_layout *const *output_layouts, rcoll_comm *comm, rcoll_form form,
                        rcoll_request **request);

/* The same between two groups, as on an intercommunicator of MPI: the ranks below `boundary`, and the others.
 * Each rank gets data from the other group only. There is no scan, no neighbour exchange and nothing in
 * place.
 *
 * Blocks are listed by rank in the other group, except that a reduce-scatter divides its result among this
 * rank's own. In an allgather or alltoall, `bytes` is the length of a block that is sent, and `remote_bytes`
 * of one that is received. The root is a rank of `comm`. The other ranks of its group give RCOLL_NO_ROOT, and
 * the rest of their call is ignored. */
enum { RCOLL_NO_ROOT = -1 };
int rcoll_submit_between(const rcoll_call *call, int boundary, size_t remote_bytes,
                         const rcoll_layout *const *input_layouts, const rcoll_layout *const *output_layouts,
                         rcoll_comm *comm, rcoll_form form, rcoll_request **request);

/* The names of a collective's algorithms, by index from 0; NULL past the last. */
const char *rcoll_algorithm(rcoll_collective collective, size_t index);
/* As RCOLL_ALGORITHM, for one communicator. All its ranks must choose alike, between the same two
 * collectives; NULL undoes the choice. */
int rcoll_comm_set_algorithm(rcoll_comm *comm, rcoll_collective collective, const char *name);
/* Which algorithm a call would use now, and its place in a tuning table. Nothing is sent. For
 * RCOLL_PERSISTENT it assumes that the request gets a board if the communicator has one. */
int rcoll_explain(const rcoll_call *call, rcoll_comm *comm, rcoll_form form, const char **algorithm,
                  const char **place);

/* ---- Windows with epochs, as MPI has them ---- */

typedef enum rcoll_window_kind {
    RCOLL_WINDOW_ALLOCATED,    /* each part is zeroed, and starts a page */
    RCOLL_WINDOW_SHARED,       /* all ranks are on one host, and their parts lie end to end */
    RCOLL_WINDOW_SHARED_APART, /* the same, but each part starts a page */
    RCOLL_WINDOW_GIVEN,        /* *memory is the program's own */
    RCOLL_WINDOW_DYNAMIC,      /* memory is attached later, and displacements are addresses */
} rcoll_window_kind;

/* As rcoll_window_alloc, but the window has no signals, and is accessed only in epochs. Displacements in this
 * rank's part count in `unit` bytes. Below, a call that does not suit the open epochs gives RCOLL_ERR_STATE.
 */
int rcoll_window_create(rcoll_window_kind kind, void **memory, size_t bytes, size_t unit, rcoll_comm *comm,
                        rcoll_window **window);
/* The window's own communicator, for its name and its ranks. */
rcoll_comm *rcoll_window_comm(const rcoll_window *window);
/* Describes a rank's part. *memory is NULL if it cannot be used with loads and stores from here. */
int rcoll_window_query(rcoll_window *window, int rank, void **memory, size_t *bytes, size_t *unit);
int rcoll_window_attach(rcoll_window *window, void *memory, size_t bytes);
int rcoll_window_detach(rcoll_window *window, const void *memory);

/* All but the first two are atomic for each element, and take effect in the order of their calls. */
typedef enum rcoll_action {
    RCOLL_PUT,
    RCOLL_GET,
    RCOLL_ACCUMULATE, /* with a built-in operator */
    RCOLL_REPLACE,
    RCOLL_FETCH,
    RCOLL_COMPARE_AND_SWAP, /* of one element */
} rcoll_action;

/* Each of the three places has `bytes` packed bytes, and a layout unless they are contiguous. */
typedef struct rcoll_access {
    rcoll_action action;
    int target;
    size_t bytes;
    ptrdiff_t displacement; /* in the target's units */
    /* From there, in bytes: where the data begins if it is contiguous, or else its lowest byte. Data with a
     * layout ends within `span` bytes of that. */
    ptrdiff_t lowest;
    size_t span;
    const rcoll_layout *target_layout;
    const void *data; /* unless the action is to get or fetch */
    const rcoll_layout *data_layout;
    void *result;
    const rcoll_layout *result_layout;
    /* The rest is for atomic actions. A pair of a value and its location is packed without its gaps. */
    bool fetches; /* for an accumulate or a replace: what the target had before goes to `result` */
    rcoll_type type;
    size_t element_bytes;
    const rcoll_op *op;
    const void *compared;
} rcoll_access;

/* The buffers are in use until a flush or the end of the epoch or, if `request` is not NULL, until that
 * completes. An access outside the target's part gives RCOLL_ERR_ARGUMENT: at once or, in a dynamic window,
 * from the call that completes it. */
int rcoll_window_access(const rcoll_access *access, rcoll_window *window, rcoll_request **request);
/* The same for a put or a get of contiguous bytes, with no request. */
int rcoll_window_move(rcoll_action action, void *data, size_t bytes, int target, ptrdiff_t displacement,
                      rcoll_window *window);

/* In the calls below, this stands for all ranks. With `unchecked`, the program vouches that no lock
 * conflicts, or that the posts have come before the starts. */
enum { RCOLL_ALL_RANKS = -1 };

int rcoll_window_fence(bool opens_epoch, rcoll_window *window);
/* A lock of all ranks is shared. */
int rcoll_window_lock(int target, bool exclusive, bool unchecked, rcoll_window *window);
int rcoll_window_unlock(int target, rcoll_window *window);
/* Under a lock, waits until accesses have taken effect or, if `locally`, until their buffers are free. */
int rcoll_window_complete_accesses(int target, bool locally, rcoll_window *window);
/* A memory barrier, which now and then serves other ranks too, so that a loop may poll the window with it. */
int rcoll_window_sync(rcoll_window *window);
int rcoll_window_post(const int *ranks, int count, bool unchecked, rcoll_window *window);
int rcoll_window_start(const int *ranks, int count, bool unchecked, rcoll_window *window);
int rcoll_window_complete(rcoll_window *window);
/* Ends the epoch of a post. If `done` is not NULL, it only tests whether it can. */
int rcoll_window_wait(rcoll_window *window, bool *done);

/* ---- Recovery ---- */

/* Whether the job goes on when a rank dies. */
bool rcoll_is_fault_tolerant(void);
/* For a communicator that the program cannot see, and so cannot revoke. It is then revoked when a member
 * dies. While it serves a call on `served`, unless that is NULL, also when that loses a member or is revoked.
 */
int rcoll_comm_set_helper(rcoll_comm *helper, rcoll_comm *served);
/* As rcoll_abort_because. In a fault-tolerant job it ends only the members, unless they are all the ranks. */
__attribute__((noreturn)) void rcoll_comm_abort(rcoll_comm *comm, int status, const char *reason);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
