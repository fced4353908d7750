/* What the public functions share. Unless stated, those declared here expect the lock to be held. */
#pragma once

#include "collectives/exec/prepare.h"
#include "runtime/message/cancel.h"
#include "runtime/message/match.h"
#include "runtime/message/progress.h"
#include "runtime/request/test_loop.h"
#include "runtime/status/trace.h"

extern bool rcoll_running;

/* As rcoll_init_threads. `joined`, unless NULL, runs once the launcher is reached, and before any peer is. */
int rcoll_init_with(rcoll_threads level, int (*joined)(void));

/* ---- Checks of arguments, which need no lock ---- */

/* Returns RCOLL_ERR_STATE, with the reason. */
int rcoll_not_running(void);

static inline int rcoll_check_given(const void *pointer, const char *name)
{
    if (pointer)
        return RCOLL_OK;
    rcoll_fail(RCOLL_ERR_ARGUMENT, "the argument '%s' is NULL", name);
    return RCOLL_ERR_ARGUMENT;
}

/* For the first argument that a call checks. */
static inline int rcoll_check_handle(const void *handle, const char *name)
{
    return rcoll_running ? rcoll_check_given(handle, name) : rcoll_not_running();
}

static inline int rcoll_check_comm(const rcoll_comm *comm)
{
    return rcoll_check_handle(comm, "comm");
}

static inline int rcoll_check_tag(int tag)
{
    return tag >= 0 ? RCOLL_OK
                    : rcoll_fail(RCOLL_ERR_ARGUMENT, "the tag is %d, but must not be negative", tag);
}

static inline int rcoll_check_rank(const rcoll_comm *comm, const char *what, int rank)
{
    if (rank >= 0 && rank < comm->context.size)
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_ARGUMENT, "the %s is %d, but must be 0 to %d", what, rank,
                      comm->context.size - 1);
}

/* For a struct that starts with `struct_bytes`. */
int rcoll_check_struct(const void *given, size_t known_bytes, const char *name);

int rcoll_bad_count(size_t count, rcoll_type type);

static inline int rcoll_count_bytes(size_t count, rcoll_type type, size_t *bytes)
{
    size_t each = rcoll_type_bytes(type);
    if (each == 0 || __builtin_mul_overflow(count, each, bytes) || *bytes > RCOLL_MOST_BYTES) {
        rcoll_bad_count(count, type);
        return RCOLL_ERR_ARGUMENT;
    }
    return RCOLL_OK;
}

/* ---- Requests ---- */

enum rcoll_request_kind { RCOLL_REQUEST_SEND, RCOLL_REQUEST_RECEIVE, RCOLL_REQUEST_COLLECTIVE };

enum rcoll_request_state {
    RCOLL_REQUEST_IDLE,
    RCOLL_REQUEST_RUNNING,
    RCOLL_REQUEST_FINISHING, /* its hook has yet to run */
    RCOLL_REQUEST_COMPLETE,
};

/* A send or a receive, as the caller described it. */
struct rcoll_transfer {
    void *data;
    size_t bytes;
    int rank, tag;
    uint32_t purpose; /* 0 for the program's messages */
    bool synchronous;
};

struct rcoll_request {
    enum rcoll_request_kind kind;
    enum rcoll_request_state state;
    int result;
    bool persistent, orphan, cancelled;
    rcoll_comm *comm;
    rcoll_comm *creates; /* kept alive, since the request writes its context */
    const rcoll_hooks *hooks;
    void *context;
    struct rcoll_deferred deferred;
    struct rcoll_list orphanage; /* for a collective that was freed while running */
    struct rcoll_event *event;
    struct rcoll_transfer transfer;
    struct rcoll_retraction retraction;
    union {
        struct rcoll_outgoing outgoing;
        struct rcoll_receive receive;
        struct rcoll_run *run;
    };
};

/* A blocking call keeps its request on the stack, and needs only this. */
static inline void rcoll_request_init(rcoll_request *request, enum rcoll_request_kind kind, rcoll_comm *comm)
{
    request->kind = kind;
    request->state = RCOLL_REQUEST_IDLE;
    request->persistent = request->orphan = false;
    request->comm = comm;
    request->creates = NULL;
    request->hooks = NULL;
    request->event = NULL;
    rcoll_list_init(&request->retraction.link);
}

/* NULL if memory ran out. */
rcoll_request *rcoll_request_new(enum rcoll_request_kind kind, rcoll_comm *comm);
void rcoll_request_begin(rcoll_request *request, enum rcoll_event_type type);
/* For one that begins in another way. */
void rcoll_request_set_running(rcoll_request *request);
void rcoll_request_end(rcoll_request *request, int result);
/* Waits, fills `status` unless it is NULL, and returns the result with its message set. */
int rcoll_request_await(rcoll_request *request, rcoll_status *status);
/* Waits for collectives that were freed while running, which other ranks may depend on. */
void rcoll_requests_drain(void);
void rcoll_requests_close(void);

void rcoll_transfer_begin(rcoll_request *request, bool blocking);
void rcoll_transfer_cancel(rcoll_request *request);
struct rcoll_call_record rcoll_transfer_act(const rcoll_request *request);
/* Whether only ranks that have finalized could send what `from` names. */
bool rcoll_senders_gone(const rcoll_comm *comm, int from);
void rcoll_give_up_on(rcoll_comm *comm, int from);

/* Blocking messages of the library's own, which never match the program's. */
enum rcoll_purpose {
    RCOLL_FOR_BOARD = 1,
    RCOLL_FOR_CREATE,
    RCOLL_FOR_JOIN,
    RCOLL_FOR_REPORT,
    RCOLL_FOR_CLOCK
};
int rcoll_setup_send(rcoll_comm *comm, enum rcoll_purpose purpose, int to, int tag, const void *data,
                     size_t bytes);
int rcoll_setup_recv(rcoll_comm *comm, enum rcoll_purpose purpose, int from, int tag, void *data,
                     size_t bytes);

/* ---- Collectives ---- */

/* `label` is what a report of a mismatch calls it. */
int rcoll_collective_submit(const rcoll_call *call, int label, rcoll_comm *comm, rcoll_form form,
                            rcoll_request **request);
int rcoll_ask_for_board(rcoll_comm *comm);

/* These are collective over the world. */
void rcoll_report(void);
void rcoll_compare_clocks(rcoll_comm *world, int which_reading);
