/* The protocol between the front end and an agent. It runs over one byte stream in each direction. After the
 * agent's greeting line, a message is five big-endian 32-bit words (type, rank, code, detail, length) and
 * data.
 *
 *   front end                          agent
 *             <-- greeting
 *             TERMINAL, JOB -->                  once every agent has greeted; the agent starts its ranks
 *             <-- FENCE                          once the host's members have all entered a PMIx fence
 *             FENCE_DONE -->                     once every host with a member has sent FENCE
 *             <-- OUTPUT,  OUTPUT_ACK -->
 *             INPUT -->,  <-- INPUT_ACK
 *             <-- ENDED, ABORT or FAILED
 *             STOP -->                           to every agent, after the first failure or a signal
 *             <-- EXPEL,  KILL -->               a rank has lost another, whose agent is then told to kill it
 *             DEATH -->                          to every agent, in place of STOP, if the job survives deaths
 *             <-- DONE                           the front end then closes the stream, and the agent exits
 *
 * - Each side always reads, and sending never blocks, so a signal never waits behind a slow reader of output.
 *   Instead, a standard stream pauses while WIRE_WINDOW of its bytes are unacknowledged.
 * - DONE follows all of a host's output. If the stream closes before it, the agent kills its ranks, and the
 *   front end fails the job or announces their deaths.
 * - Agents never talk to each other. The front end relays LOOKUP and LOOKUP_REPLY. */
#pragma once

#include "runtime/base/protocol.h"

#include <event2/buffer.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes rdmarun an agent. */
#define AGENT_OPTION "--agent"

/* The greeting is a line, so that it can be found after a login banner. Its form must never change. */
#define WIRE_GREETING "rdmarun agent "
#define WIRE_QUOTE(text) #text
#define WIRE_VERSION_OF(protocol) RCOLL_VERSION " (protocol " WIRE_QUOTE(protocol) ")"
#define WIRE_VERSION WIRE_VERSION_OF(RCOLL_PROTOCOL)

enum {
    WIRE_HEADER_BYTES = 20,
    WIRE_MOST_BYTES = 1 << 30,
    /* How much of a standard stream may be sent before the other side acknowledges it. */
    WIRE_WINDOW = 256 << 10,
};

enum message_type {
    /* To an agent. */
    MESSAGE_JOB,         /* code: the agent's host; detail: heartbeat timeout in ms; data: job.h */
    MESSAGE_INPUT,       /* code: INPUT_; data: for the input rank, or none at the end */
    MESSAGE_OUTPUT_ACK,  /* code: stream; detail: bytes */
    MESSAGE_SIGNAL,      /* code: a signal for every rank */
    MESSAGE_STOP,        /* code: the same, and SIGKILL follows after the grace period */
    MESSAGE_FENCE_DONE,  /* code: request; data: all hosts' contributions */
    MESSAGE_GET_RECORDS, /* asks for every rank's record */
    MESSAGE_TERMINAL,    /* code: the window's rows << 16 | its columns; detail: TERMINAL_ */
    MESSAGE_KILL,        /* rank */
    MESSAGE_DEATH,       /* data: ranks that have died, of any host */

    /* To the front end. */
    MESSAGE_OUTPUT,          /* rank; code: stream; detail: whether it is binary; data */
    MESSAGE_INPUT_ACK,       /* detail: bytes */
    MESSAGE_TERMINAL_OUTPUT, /* data: what was written to /dev/tty */
    MESSAGE_TERMINAL_MODES,  /* code: MODE_ */
    MESSAGE_INITIALIZED,     /* rank; detail: its calls of PMIx_Init, the most on its host so far */
    MESSAGE_ABORT,           /* rank; code: status; data: reason */
    MESSAGE_EXPEL,           /* rank; detail: the rank that it wants killed */
    MESSAGE_ENDED,           /* rank; code: status or minus signal; detail: ENDED_; data: an explanation */
    MESSAGE_FENCE,     /* code: request; detail: how many ranks, 0 for all; data: the ranks, a contribution */
    MESSAGE_FAILED,    /* code: status; data: why the agent cannot go on */
    MESSAGE_NOTICE,    /* data: a line for the user */
    MESSAGE_HEARTBEAT, /* see agent/heartbeat.h */
    MESSAGE_STALL,     /* a rank has waited too long; detail: for how many milliseconds */
    MESSAGE_RECORD,    /* rank; data: its status record, as it lies in memory */
    MESSAGE_TRACE,     /* rank; data: its trace, likewise */
    MESSAGE_DONE,      /* no process is left; detail: bytes of input acknowledged but not read */

    /* From agent to agent, through the front end. */
    MESSAGE_LOOKUP,       /* rank: whose published data; code: request; detail: the host that asks */
    MESSAGE_LOOKUP_REPLY, /* the same, and the data; none if the lookup failed */

    MESSAGE_TYPES
};

enum stream { STREAM_OUT, STREAM_ERROR, STREAMS };

/* How a rank ended. The bits from ENDED_INIT_COUNT up are a counter, so it must stay the highest. */
enum {
    ENDED_UNFINALIZED = 1,   /* no PMIx_Finalize followed its last PMIx_Init */
    ENDED_AFTER_STOP = 2,    /* it had aborted, or was still alive when told to stop */
    ENDED_SAW_PEER_FAIL = 4, /* it had lost a peer */
    ENDED_NEVER_RAN = 8,     /* its program could not be started */
    ENDED_AFTER_INIT = 16,   /* it had got through rcoll's init */
    ENDED_INIT_COUNT = 32,   /* added for each PMIx_Init, since a script may run several programs */
};

/* Ctrl-D comes as its one byte. It ends one read from a terminal, and more input may follow. */
enum { INPUT_DATA, INPUT_CTRL_D };
/* What the user's terminal is to a host's ranks. */
enum { TERMINAL_CONTROLS = 1, TERMINAL_INPUT = 2, TERMINAL_ERRORS = 4 };
/* What a rank has switched off in its terminal. */
enum { MODE_NO_ECHO = 1, MODE_NO_LINES = 2 };

struct message {
    enum message_type type;
    int32_t rank, code, detail;
    const char *data;
    size_t length;
};

void rcoll_wire_put_header(struct evbuffer *out, const struct message *message);
void rcoll_wire_put(struct evbuffer *out, const struct message *message);

/* Reads the first message, whose data stays in `in`. Returns how many bytes to drain after its use,
 * 0 if it is not complete yet, or an error. */
int rcoll_wire_peek(struct evbuffer *in, struct message *message);

/* Drops what precedes the greeting. Returns the version that it names, to be freed, or NULL if none
 * has come yet. */
char *rcoll_wire_find_greeting(struct evbuffer *in);

void rcoll_put_number(struct evbuffer *out, int32_t number);
void rcoll_put_text(struct evbuffer *out, const char *text);

/* Takes fields from a message's data. After one that is missing or out of range, `bad` is set and
 * the rest read as `least` or "". */
struct reader {
    const char *at;
    size_t left;
    bool bad;
};

int32_t rcoll_take_number(struct reader *reader, int32_t least, int32_t most);
const char *rcoll_take_text(struct reader *reader);
