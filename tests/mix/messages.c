/* The messages of the mix. They are sent in the order of round->messages, and received in any order.
 *
 * Every rank makes every draw, whether or not it takes part in the event, so that all draw alike. */
#include "tests/mix/mix.h"

#include <sched.h>
#include <stdlib.h>

/* LONGEST is twice the highest eager limit. There are few tags, so that messages share envelopes. */
enum { LONGEST = 1 << 20, TAGS = 3 };
/* Tags on the control communicator. */
enum { TAG_READY, TAG_NEVER_SENT, TAG_NEVER_RECEIVED };

enum mode { STANDARD, SYNCHRONOUS, BUFFERED, READY, MODES };
/* CANCELLED starts a request, cancels it while its match may be on the way, and starts it again if the
 * cancellation won. The last two are for receives alone. */
enum form { NONBLOCKING, PERSISTENT, CANCELLED, BLOCKING, PROBED, MATCHED, FORMS };

static const char *const mode_names[MODES] = {"standard", "synchronous", "buffered", "ready"};
static const char *const form_names[FORMS] = {"non-blocking", "persistent", "cancelled",
                                              "blocking",     "probed",     "matched"};

void draw_messages(struct round *round)
{
    round->messages_sent = 0;
    for (int i = 0; i < MESSAGES; i++) {
        struct message *message = &round->messages[i];
        if (i > 0 && draw(round, 2) == 0) {
            /* A burst between one pair lets a short message try to overtake a long one. */
            message->comm = message[-1].comm;
            message->from = message[-1].from;
            message->to = message[-1].to;
        } else {
            message->from = draw(round, world_size);
            message->to = draw(round, world_size);
            message->comm = draw(round, message->from % 2 == message->to % 2 ? COMMS : COMMS - 1);
        }
        message->tag = draw(round, TAGS);
        message->bytes = draw_length(round, LONGEST);
        message->sent = message->received = false;
    }
}

/* ---- Layouts ---- */

/* How one side lays out its bytes: in blocks with gaps between them, or contiguously if `gap` is 0. */
struct layout {
    size_t bytes, block, gap;
};

static struct layout draw_layout(struct round *round, size_t bytes)
{
    size_t block = 1 + draw(round, bytes > 4 * KIB ? 5000 : 16);
    return (struct layout){bytes, block, draw(round, 3) == 0 ? 1 + draw(round, 9) : 0};
}

static size_t extent_of(struct layout layout)
{
    return layout.bytes + layout.bytes / layout.block * layout.gap;
}

/* The type of the whole layout, for a call with a count of *count. */
static MPI_Datatype type_make(struct layout layout, int *count)
{
    *count = layout.gap ? 1 : (int)layout.bytes;
    if (!layout.gap)
        return MPI_BYTE;
    int blocks = (int)(layout.bytes / layout.block);
    int stride = (int)(layout.block + layout.gap);
    MPI_Datatype vector, type;
    MPI_Type_vector(blocks, (int)layout.block, stride, MPI_BYTE, &vector);
    MPI_Type_create_struct(2, (int[]){1, (int)(layout.bytes % layout.block)},
                           (MPI_Aint[]){0, (MPI_Aint)blocks * stride}, (MPI_Datatype[]){vector, MPI_BYTE},
                           &type);
    MPI_Type_free(&vector);
    MPI_Type_commit(&type);
    return type;
}

/* Called while the request is still active, which must keep the type alive. */
static void type_free(MPI_Datatype type)
{
    if (type != MPI_BYTE)
        MPI_Type_free(&type);
}

/* Makes the buffer in the first run. Fills it with noise, and expects the message among the noise. */
static void prepare(const struct round *round, const struct message *message, struct layout layout,
                    struct buffer *buffer)
{
    size_t index = message - round->messages;
    if (round->run == 0)
        *buffer = buffer_make(extent_of(layout), index % 8);
    buffer_reset(buffer);
    buffer_remember(buffer);
    char *packed = allocate(message->bytes, 1);
    pattern_fill(packed, message->bytes, mix(round->key, index));
    for (size_t at = 0; at < message->bytes; at += layout.block) {
        size_t left = message->bytes - at;
        memcpy(buffer->expected + at / layout.block * (layout.block + layout.gap), packed + at,
               left < layout.block ? left : layout.block);
    }
    free(packed);
}

/* Cancels a request and waits for it. */
static bool cancel(MPI_Request *request, MPI_Status *status)
{
    int cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, status);
    MPI_Test_cancelled(status, &cancelled);
    return cancelled;
}

static void activate(const struct round *round, struct operation *operation, const struct message *message,
                     enum form form, const char *kind)
{
    snprintf(operation->label, sizeof operation->label,
             "round %d, run %d, %s %s %s of message %td (%zu bytes, %d to %d, tag %d, communicator %d)",
             round->number, round->run, form_names[form], kind, operation->receives ? "receive" : "send",
             message - round->messages, message->bytes, message->from, message->to, message->tag,
             message->comm);
    operation->persistent = form == PERSISTENT;
    operation->active = true;
}

/* ---- Sends ---- */

static void start_send(struct round *round, struct message *message, struct layout layout, enum mode mode,
                       enum form form)
{
    static __typeof__(MPI_Send) *const blocking[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    static __typeof__(MPI_Isend) *const nonblocking[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    static __typeof__(MPI_Isend) *const persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init,
                                                        MPI_Rsend_init};
    struct operation *send = &message->send;
    activate(round, send, message, form, mode_names[mode]);
    prepare(round, message, layout, &send->input);
    char *data = send->input.data;
    if (data)
        memcpy(data, send->input.expected, send->input.bytes);

    MPI_Comm comm = round->comms[message->comm];
    int to = rank_in(message->comm, message->to);
    int count;
    MPI_Datatype type = type_make(layout, &count);
    if (form == BLOCKING) {
        blocking[mode](data, count, type, to, message->tag, comm);
        operation_check(send, MPI_STATUS_IGNORE);
    } else if (form == PERSISTENT) {
        if (round->run == 0)
            persistent[mode](data, count, type, to, message->tag, comm, &send->request);
        MPI_Start(&send->request);
    } else {
        nonblocking[mode](data, count, type, to, message->tag, comm, &send->request);
    }
    if (form == CANCELLED) {
        MPI_Status status;
        if (cancel(&send->request, &status))
            nonblocking[mode](data, count, type, to, message->tag, comm, &send->request);
        else
            operation_check(send, &status);
    }
    type_free(type);
}

void send_next_message(struct round *round)
{
    struct message *message = &round->messages[round->messages_sent++];
    struct layout layout = draw_layout(round, message->bytes);
    enum mode mode = draw(round, message->received ? MODES : READY);
    enum form form = draw(round, message->received || mode == BUFFERED ? BLOCKING + 1 : BLOCKING);
    message->sent = true;

    /* A ready send must know that its receive has really been posted. */
    if (mode == READY && message->from != message->to) {
        if (world_rank == message->to)
            MPI_Send(NULL, 0, MPI_BYTE, message->from, TAG_READY, round->control);
        if (world_rank == message->from)
            MPI_Recv(NULL, 0, MPI_BYTE, message->to, TAG_READY, round->control, MPI_STATUS_IGNORE);
    }
    if (world_rank == message->from)
        start_send(round, message, layout, mode, form);
}

/* ---- Receives ---- */

struct wildcards {
    bool source, tag;
};

/* Another message that a receive meant for `message` might match, or NULL if MPI's rules leave it no choice.
 * A message whose receive is posted goes to that receive, and those of one sender match in order. */
static struct message *rival(struct round *round, const struct message *message, struct wildcards any)
{
    for (struct message *other = round->messages; other < round->messages + MESSAGES; other++) {
        if (other->received || other->comm != message->comm || other->to != message->to)
            continue;
        if (!any.tag && other->tag != message->tag)
            continue;
        if (other->from == message->from ? other < message : any.source)
            return other;
    }
    return NULL;
}

static void probe(int from, int tag, MPI_Comm comm, bool polls, MPI_Message *matched, MPI_Status *status)
{
    if (!polls && matched)
        MPI_Mprobe(from, tag, comm, matched, status);
    else if (!polls)
        MPI_Probe(from, tag, comm, status);
    for (int found = !polls; !found; sched_yield()) {
        if (matched)
            MPI_Improbe(from, tag, comm, &found, matched, status);
        else
            MPI_Iprobe(from, tag, comm, &found, status);
    }
}

static void start_receive(struct round *round, struct message *message, struct layout layout,
                          struct wildcards any, enum form form, bool polls)
{
    struct operation *receive = &message->receive;
    receive->receives = message;
    activate(round, receive, message, form, any.source || any.tag ? "wildcard" : "exact");
    prepare(round, message, layout, &receive->output);

    char *data = receive->output.data;
    MPI_Comm comm = round->comms[message->comm];
    int from = any.source ? MPI_ANY_SOURCE : rank_in(message->comm, message->from);
    int tag = any.tag ? MPI_ANY_TAG : message->tag;
    int count;
    MPI_Datatype type = type_make(layout, &count);
    MPI_Status status;
    if (form == BLOCKING) {
        MPI_Recv(data, count, type, from, tag, comm, &status);
        operation_check(receive, &status);
    } else if (form == PROBED) {
        probe(from, tag, comm, polls, NULL, &status);
        MPI_Recv(data, count, type, status.MPI_SOURCE, status.MPI_TAG, comm, MPI_STATUS_IGNORE);
        operation_check(receive, &status);
    } else if (form == MATCHED) {
        MPI_Message matched;
        probe(from, tag, comm, polls, &matched, &status);
        MPI_Imrecv(data, count, type, &matched, &receive->request);
    } else if (form == PERSISTENT) {
        if (round->run == 0)
            MPI_Recv_init(data, count, type, from, tag, comm, &receive->request);
        MPI_Start(&receive->request);
    } else {
        MPI_Irecv(data, count, type, from, tag, comm, &receive->request);
    }
    if (form == CANCELLED) {
        if (cancel(&receive->request, &status))
            MPI_Irecv(data, count, type, from, tag, comm, &receive->request);
        else
            operation_check(receive, &status);
    }
    type_free(type);
}

void receive_message(struct round *round, struct message *message)
{
    struct message *earlier = rival(round, message, (struct wildcards){0});
    if (earlier)
        message = earlier;
    struct wildcards any;
    any.source = draw(round, 2);
    any.tag = draw(round, 2);
    if (rival(round, message, any))
        any = (struct wildcards){0};
    size_t spare_bytes = draw(round, 2) ? draw(round, 100) : 0;
    struct layout layout = draw_layout(round, message->bytes + spare_bytes);
    enum form form = draw(round, message->sent ? FORMS : BLOCKING);
    bool polls = draw(round, 2);
    message->received = true;
    if (world_rank == message->to)
        start_receive(round, message, layout, any, form, polls);
}

/* With no match to race against, these cancellations must succeed. */
void cancel_unmatched(struct round *round)
{
    int rank = draw(round, world_size);
    int peer = draw(round, world_size);
    int bytes = (int)draw_length(round, LONGEST);
    if (world_rank != rank)
        return;
    char *data = allocate(bytes, 1);
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(data, bytes, MPI_BYTE, MPI_ANY_SOURCE, TAG_NEVER_SENT, round->control, &request);
    CHECK(cancel(&request, &status));
    MPI_Issend(data, bytes, MPI_BYTE, peer, TAG_NEVER_RECEIVED, round->control, &request);
    CHECK(cancel(&request, &status));
    free(data);
}
