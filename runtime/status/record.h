/* A rank's status record: its latest call, and what it is waiting for.
 *
 * The record is in a memfd, so other processes on the host can read it while the rank computes or is stopped.
 * The rank writes it with plain stores, and nobody reads it in a healthy job. A reader may get a torn copy,
 * so a record is only ever used for reports. The field `program` is the one that the launcher writes and the
 * rank reads. */
#pragma once

#include "runtime/base/protocol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Holds the path of the file that rdmarun has made, and watches. Under other launchers a rank makes its own.
 */
#define RCOLL_RECORD_VARIABLE "RDMARUN_RECORD"

enum { RCOLL_RECORD_VERSION = 0x72630000 + RCOLL_PROTOCOL, RCOLL_RECORD_COMMS = 20, RCOLL_NOBODY = -1 };

enum rcoll_call_kind {
    RCOLL_CALL_NONE,
    RCOLL_CALL_INIT,
    RCOLL_CALL_FINALIZE,
    RCOLL_CALL_COLLECTIVE,
    RCOLL_CALL_SEND,
    RCOLL_CALL_RECEIVE,
    RCOLL_CALL_PROBE,
    RCOLL_CALL_SETUP, /* a message of the library's own */
    RCOLL_CALL_PUT,
    RCOLL_CALL_FLUSH,
    RCOLL_CALL_SIGNAL, /* a wait for signal `number` to reach `detail` */
    RCOLL_CALL_GET,
    RCOLL_CALL_ACCUMULATE,
    RCOLL_CALL_LOCK, /* exclusive if `detail` is set; `number` is a world rank that holds it, or RCOLL_NOBODY
                      */
    RCOLL_CALL_UNLOCK,
    RCOLL_CALL_POST,
    RCOLL_CALL_START,
    RCOLL_CALL_COMPLETE,
    RCOLL_CALL_EXPOSURE, /* the wait that ends an exposure epoch */
    RCOLL_CALL_TASK,     /* work of the rank's own; `comm_name` says what, and `detail` is a hash of that */
    RCOLL_CALL_PSEND,    /* a partitioned message */
    RCOLL_CALL_PRECV,
    RCOLL_CALL_PREADY, /* a partitioned send, whose partition `detail` the rank has yet to mark as ready */
    RCOLL_CALL_AGREE,  /* `number` counts a communicator's agreements, of which a shrink is one */
    RCOLL_CALL_SHRINK,
};

/* What the program has named a communicator: printable UTF-8, and empty if it has given no name. */
struct rcoll_name {
    char text[48];
};

/* A call, in a form that is cheap to store. */
struct rcoll_call_record {
    uint64_t context;
    uint64_t detail; /* a collective's signature, or a message's bytes */
    int32_t number;  /* of a collective on its communicator, or a tag */
    int32_t rank;    /* a root, or a message's peer in the world */
    uint64_t kind;   /* an rcoll_call_kind */
    struct rcoll_name comm_name;
};

enum rcoll_phase { RCOLL_BEFORE_INIT, RCOLL_IN_INIT, RCOLL_INITIALIZED, RCOLL_IN_FINALIZE, RCOLL_FINALIZED };
enum rcoll_condition {
    RCOLL_NO_REPLY, /* the rank has not answered a query */
    RCOLL_ALIVE,
    RCOLL_STOPPED,
    RCOLL_ENDED,
    RCOLL_NOT_QUERIED, /* no query has reached the rank */
    RCOLL_DEAD,        /* the job goes on without it, so no rank waits for it */
};

struct rcoll_record {
    uint32_t version;
    int32_t rank, pid;
    uint32_t phase;         /* an rcoll_phase */
    int64_t stall_after;    /* RCOLL_STALL_AFTER; 0 if the rank wants no notice */
    int64_t timeout;        /* RCOLL_TIMEOUT; 0 for none */
    uint64_t saw_peer_fail; /* a peer ended first, so this rank's own end is not the root cause */
    uint64_t calls;         /* how many it has made */
    struct rcoll_call_record last;

    /* A script may run several programs in turn as one rank. The launcher writes this when each connects. */
    struct rcoll_program {
        uint32_t number; /* how many programs ran before this one */
        uint32_t early;  /* set until all ranks of the host have reached this program */
    } program;

    /* Its oldest wait, once that has lasted a while. */
    struct {
        struct rcoll_call_record call;
        int64_t since;
        int32_t peer; /* one that it needs next, or RCOLL_NOBODY */
        /* A program that tests in a loop does not say when it stops, so such a wait expires instead. */
        uint32_t polling;
        int64_t polled_at;
        uint64_t polled_calls;
    } wait;

    /* For the first communicators that the rank belongs to, how many collectives it has called on each. */
    struct rcoll_call_count {
        uint64_t context;
        uint32_t calls;
        uint32_t used;
    } comms[RCOLL_RECORD_COMMS];

    /* Filled in by the reader. */
    uint64_t condition; /* an rcoll_condition */
    int64_t waited;     /* 0 unless it is waiting */
};

/* ---- A trace, which follows the record in its file if the launcher has made room ---- */

enum { RCOLL_TRACE_EVENTS = 1 << 20 };

enum rcoll_event_type {
    RCOLL_EVENT_CALL,    /* a blocking call */
    RCOLL_EVENT_REQUEST, /* a request, from its start to its end */
    RCOLL_EVENT_WAIT,    /* a wait for a request, or a loop of tests */
};

struct rcoll_event {
    struct rcoll_call_record call;
    int64_t begin, end; /* `end` is 0 if it never came */
    int32_t thread;
    uint16_t type;
    uint16_t program; /* counted from 0, where a script runs several in turn */
};

struct rcoll_trace {
    uint64_t count; /* those past RCOLL_TRACE_EVENTS are only counted */
    int64_t host;   /* the rank that takes the clock samples for this one's host */
    /* At init and finalize: this host's time, and what to add to get rank 0's. */
    struct rcoll_clock_sample {
        int64_t at, offset;
    } clock_samples[2];
    struct rcoll_event events[];
};

/* ---- Writing ---- */

extern struct rcoll_record *rcoll_record; /* this rank's; never NULL */
extern struct rcoll_trace *rcoll_trace;   /* NULL unless tracing */
extern bool rcoll_launcher_watches;

/* Maps this rank's record, and returns its file descriptor. If there is no file, this returns -1 and the
 * record is private memory. `launched` says whether the process is one of a launcher's ranks. */
int rcoll_record_open(int rank, bool launched);
void rcoll_record_close(void);

static inline void rcoll_record_call(struct rcoll_call_record call)
{
    rcoll_record->last = call;
    rcoll_record->calls++;
}

/* ---- Reading ---- */

/* Returns a descriptor, or -1 with the thread's error set. */
int rcoll_record_create(int rank, bool with_trace);
/* Reads a record of this host, from a descriptor of this process or of another. */
bool rcoll_record_read(int file, int rank, struct rcoll_record *copy);
bool rcoll_record_read_from(int pid, int file, int rank, struct rcoll_record *copy);
/* Fills in `condition` and `waited`, for a copy that was just made on the rank's own host. */
void rcoll_record_assess(struct rcoll_record *copy);
