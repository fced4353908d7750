/* Runs the state machine of agreement.h over active messages, which no revocation stops.
 *
 * An instance outlives its request, and may outlive its communicator, since others may need its decision
 * after this rank has returned. So it holds only the group. */
#include "runtime/recovery/agree.h"

#include "runtime/job/deaths.h"
#include "runtime/message/active.h"
#include "runtime/recovery/agreement.h"

#include <stdlib.h>

struct instance {
    struct rcoll_agreement machine;
    struct rcoll_list link;
    uint64_t context, number;
    struct rcoll_group *group;
    int deaths_examined;           /* how many of the job's deaths have been looked at */
    struct agree_request *request; /* NULL once that has ended */
    struct rcoll_deferred *then;   /* in place of a request; NULL once it has been deferred */
};

struct agree_request {
    rcoll_request request;
    struct rcoll_call_record call;
    struct instance *instance; /* NULL once it has ended */
    int unacknowledged;        /* the world rank whose death has made it fail, or RCOLL_NOBODY */
    int asked, absent; /* the latest finalizing peers that were asked, and that have denied being in it */
    uint64_t *flags;   /* NULL in a shrink */
    rcoll_comm *shrunk;
};
_Static_assert(sizeof(struct agree_request) <= RCOLL_REQUEST_BYTES, "rcoll_request_new must have room");

/* A vote for an agreement that this rank has yet to begin. */
struct early_vote {
    struct rcoll_list link;
    struct rcoll_active_message message;
    uint64_t data[];
};

/* Beside the machine's messages: a question whether a rank is in an agreement, and its answer if not. */
enum { ASK_IF_PRESENT = RCOLL_AGREEMENT_FORGET + 1, ABSENT };

static struct rcoll_list instances, early_votes;

static struct agree_request *agree_of(const rcoll_request *request)
{
    return RCOLL_OWNER(request, struct agree_request, request);
}

/* ---- Outcomes ---- */

static int end_agreeing(struct agree_request *self, const struct rcoll_vote *decision)
{
    const struct rcoll_context *context = &self->request.comm->context;
    *self->flags = decision->flags;
    for (int i = 0; i < rcoll_agreement_words(context->size); i++) {
        uint64_t unacknowledged = decision->words[i].dead & ~decision->words[i].acknowledged;
        if (unacknowledged) {
            self->unacknowledged = context->members[i * 64 + __builtin_ctzll(unacknowledged)];
            return RCOLL_ERR_PEER;
        }
    }
    return RCOLL_OK;
}

static int end_shrinking(struct agree_request *self, const struct rcoll_vote *decision)
{
    rcoll_comm *comm = self->request.comm;
    struct rcoll_group *group = rcoll_group_new(comm->context.size);
    int size = 0;
    for (int rank = 0; group && rank < comm->context.size; rank++) {
        if (rank == comm->rank)
            group->rank = size;
        if (!rcoll_vote_has_dead(decision, rank))
            group->members[size++] = comm->context.members[rank];
    }
    if (group)
        group->size = size;
    int rc = group ? rcoll_comm_regroup(self->shrunk, group) : rcoll_out_of_memory();
    self->shrunk->context.id = decision->context;
    rcoll_comm_id_known(self->shrunk);
    if (rc < 0) { /* The others must not wait for this rank in the new communicator. */
        rcoll_context_revoke(&self->shrunk->context, rcoll_out_of_memory());
        rcoll_context_revoke(&comm->context, rcoll_out_of_memory());
    }
    return rc;
}

static void end_request(struct agree_request *self, int result)
{
    self->instance->request = NULL;
    self->instance = NULL;
    rcoll_request_end(&self->request, result);
}

static void deliver_decision(struct instance *instance)
{
    struct agree_request *self = instance->request;
    const struct rcoll_vote *decision = instance->machine.vote;
    /* The program may ask next who has died, and must find these. */
    for (int i = 0; i < rcoll_agreement_words(instance->machine.size); i++)
        for (uint64_t dead = decision->words[i].dead; dead; dead &= dead - 1)
            rcoll_await_news_of_death(instance->group->members[i * 64 + __builtin_ctzll(dead)]);
    end_request(self, self->flags ? end_agreeing(self, decision) : end_shrinking(self, decision));
}

/* ---- Instances ---- */

static void destroy_instance(struct instance *instance)
{
    rcoll_list_remove(&instance->link);
    rcoll_group_release(instance->group);
    free(instance);
}

static void send(struct rcoll_agreement *machine, int to, enum rcoll_agreement_message message)
{
    const struct instance *instance = RCOLL_OWNER(machine, struct instance, machine);
    struct rcoll_envelope header = {.kind = RCOLL_KIND_AGREEMENT,
                                    .context = instance->context,
                                    .serial = instance->number,
                                    .rank = machine->rank,
                                    .ordinal = message};
    rcoll_active_send(instance->group->members[to], &header, machine->vote,
                      message == RCOLL_AGREEMENT_FORGET ? 0 : rcoll_vote_bytes(machine->size));
}

static void advance(struct instance *instance)
{
    const struct rcoll_group *group = instance->group;
    int deaths = rcoll_deaths_count();
    /* The latest may be counted before it is flagged. */
    for (int rank = 0; instance->deaths_examined < deaths && rank < group->size; rank++)
        if (rcoll_is_dead(group->members[rank]) || group->members[rank] == rcoll_deaths.ranks[deaths - 1])
            rcoll_agreement_note_death(&instance->machine, rank);
    instance->deaths_examined = deaths;
    rcoll_agreement_advance(&instance->machine);
    if (instance->machine.decided && instance->request)
        deliver_decision(instance);
    if (instance->machine.decided && instance->then) {
        rcoll_defer(instance->then);
        instance->then = NULL;
    }
    if (instance->machine.forgotten)
        destroy_instance(instance);
}

static void on_death(void)
{
    RCOLL_EACH (instance, &instances, struct instance, link)
        advance(instance);
}

/* ---- Arrivals ---- */

static bool is_for(const struct instance *instance, const struct rcoll_envelope *header)
{
    return instance->context == header->context && instance->number == header->serial;
}

static void receive(struct instance *instance, const struct rcoll_active_message *message)
{
    const struct rcoll_envelope *header = &message->header;
    int size = instance->machine.size;
    bool is_whole = header->ordinal == RCOLL_AGREEMENT_FORGET || message->bytes == rcoll_vote_bytes(size);
    if (is_whole && header->rank >= 0 && header->rank < size)
        rcoll_agreement_receive(&instance->machine, header->rank, header->ordinal, message->data);
}

static void keep_early_vote(const struct rcoll_active_message *message)
{
    struct early_vote *early = malloc(sizeof *early + message->bytes);
    /* Without the vote, all ranks would wait for ever. */
    if (!early && rcoll_job.survives)
        rcoll_deaths_end_self(1, "it has run out of memory");
    if (!early)
        rcoll_job_abort(1, "out of memory in an agreement");
    early->message = *message;
    early->message.data = memcpy(early->data, message->data, message->bytes);
    rcoll_list_append(&early_votes, &early->link);
}

static void on_message(const struct rcoll_active_message *message)
{
    struct rcoll_envelope header = message->header;
    RCOLL_EACH (instance, &instances, struct instance, link)
        if (is_for(instance, &header)) {
            if (header.ordinal == ABSENT && instance->request)
                instance->request->absent = message->peer;
            if (header.ordinal >= ASK_IF_PRESENT)
                return;
            receive(instance, message);
            advance(instance);
            return;
        }
    if (header.ordinal == RCOLL_AGREEMENT_VOTE && !rcoll_is_dead(message->peer))
        keep_early_vote(message);
    /* This rank no longer knows its rank there. The answer keeps the asker's own, which serves as well. */
    header.ordinal = header.ordinal == ASK_IF_PRESENT ? ABSENT : rcoll_agreement_late_answer(header.ordinal);
    if (header.ordinal != RCOLL_AGREEMENT_NOTHING)
        rcoll_active_send(message->peer, &header, NULL, 0);
}

/* ---- The request ---- */

static int awaited_peer(const struct agree_request *self)
{
    if (!self->instance)
        return self->unacknowledged;
    return self->instance->group->members[rcoll_agreement_awaited(&self->instance->machine)];
}

static struct rcoll_wait describe(const rcoll_request *request)
{
    return (struct rcoll_wait){agree_of(request)->call, &request->comm->context,
                               awaited_peer(agree_of(request))};
}

/* A rank that has finalized still answers for an agreement that it has been in, so it is asked whether it
 * was. None has forgotten the agreement while this one lacks the decision. */
static bool is_hopeless(const rcoll_request *request)
{
    struct agree_request *self = agree_of(request);
    if (request->state != RCOLL_REQUEST_RUNNING)
        return false;
    int peer = awaited_peer(self);
    if (!rcoll_peer_is_gone(peer) || rcoll_is_dead(peer))
        return false;
    if (self->asked != peer)
        rcoll_active_send(peer,
                          &(struct rcoll_envelope){.kind = RCOLL_KIND_AGREEMENT,
                                                   .context = self->instance->context,
                                                   .serial = self->instance->number,
                                                   .ordinal = ASK_IF_PRESENT},
                          NULL, 0);
    self->asked = peer;
    return self->absent == peer || (!rcoll_job.survives && rcoll_peer_has_failed(peer));
}

/* Without the instance, this rank counts as absent too once it has finalized. */
static bool give_up(rcoll_request *request)
{
    struct agree_request *self = agree_of(request);
    struct rcoll_context *context = &request->comm->context;
    struct instance *instance = self->instance;
    self->unacknowledged = awaited_peer(self);
    rcoll_context_revoke(context, rcoll_peer_error(self->unacknowledged));
    end_request(self, rcoll_context_count_dead(context) > 0 ? RCOLL_ERR_PEER : context->revoked);
    destroy_instance(instance);
    return true;
}

static void destroy(rcoll_request *request)
{
    if (agree_of(request)->shrunk)
        rcoll_comm_release(agree_of(request)->shrunk);
}

/* Other ranks depend on it. */
static bool holds_up_finalize(const rcoll_request *request)
{
    (void)request;
    return true;
}

static const struct rcoll_request_ops agree_ops = {.describe = describe,
                                                   .is_hopeless = is_hopeless,
                                                   .give_up = give_up,
                                                   .destroy = destroy,
                                                   .holds_up_finalize = holds_up_finalize};

/* NULL if memory ran out. The vote and the machine's words follow the struct. */
static struct instance *new_instance(rcoll_comm *comm)
{
    int size = comm->context.size;
    struct instance *instance =
        calloc(1, sizeof *instance + rcoll_vote_bytes(size) +
                      (size_t)rcoll_agreement_words(size) * sizeof(struct rcoll_agreement_word));
    int *acknowledged = malloc(((size_t)comm->context.dead.acknowledged + 1) * sizeof *acknowledged);
    if (!instance || !acknowledged) {
        free(instance);
        free(acknowledged);
        return NULL;
    }
    struct rcoll_vote *vote = (struct rcoll_vote *)(instance + 1);
    instance->machine =
        (struct rcoll_agreement){.rank = comm->rank, .size = size, .send = send, .vote = vote};
    instance->machine.words = (struct rcoll_agreement_word *)((char *)vote + rcoll_vote_bytes(size));
    rcoll_context_list_dead(&comm->context, acknowledged, comm->context.dead.acknowledged);
    for (int i = 0; i < comm->context.dead.acknowledged; i++)
        vote->words[acknowledged[i] / 64].acknowledged |= rcoll_agreement_bit(acknowledged[i]);
    free(acknowledged);
    return instance;
}

static void enlist(struct instance *instance, rcoll_comm *comm)
{
    instance->context = comm->context.id;
    instance->number = ++comm->agreements;
    instance->group = comm->group;
    instance->group->references++;
    rcoll_list_append(&instances, &instance->link);
}

static void begin(struct instance *instance)
{
    RCOLL_EACH (early, &early_votes, struct early_vote, link)
        if (is_for(instance, &early->message.header)) {
            receive(instance, &early->message);
            rcoll_list_remove(&early->link);
            free(early);
        }
    advance(instance);
}

static int start(rcoll_comm *comm, uint64_t *flags, rcoll_comm *shrunk, rcoll_request **request)
{
    if (comm->context.id == RCOLL_NO_CONTEXT)
        return rcoll_fail(RCOLL_ERR_STATE, "the call that makes this communicator has not succeeded");
    struct instance *instance = new_instance(comm);
    rcoll_request *made = instance ? rcoll_request_new(&agree_ops, comm) : NULL;
    if (!made) {
        free(instance);
        return rcoll_out_of_memory();
    }
    struct agree_request *self = agree_of(made);
    enlist(instance, comm);
    instance->request = self;
    instance->machine.vote->flags = flags ? *flags : UINT64_MAX;
    instance->machine.vote->context = shrunk ? rcoll_new_context_id() : RCOLL_NO_CONTEXT;

    self->call = rcoll_call_on(&comm->context, shrunk ? RCOLL_CALL_SHRINK : RCOLL_CALL_AGREE, 0,
                               (int32_t)(instance->number & INT32_MAX), RCOLL_NOBODY);
    self->instance = instance;
    self->unacknowledged = self->asked = self->absent = RCOLL_NOBODY;
    self->flags = flags;
    self->shrunk = shrunk;
    if (shrunk)
        shrunk->references++;
    made->event = rcoll_call_begin(self->call, RCOLL_EVENT_REQUEST);
    rcoll_request_begin(made);
    rcoll_request_mark_long(made);
    *request = made;
    begin(instance);
    return RCOLL_OK;
}

void rcoll_meet_in_background(rcoll_comm *comm, struct rcoll_deferred *then)
{
    struct instance *instance = new_instance(comm);
    if (!instance)
        return;
    enlist(instance, comm);
    instance->then = then;
    begin(instance);
}

int rcoll_start_agreeing(rcoll_comm *comm, uint64_t *flags, rcoll_request **request)
{
    return start(comm, flags, NULL, request);
}

int rcoll_start_shrinking(rcoll_comm *comm, rcoll_comm **shrunk, rcoll_request **request)
{
    rcoll_comm *made;
    int rc = rcoll_comm_new(comm->group, RCOLL_NO_CONTEXT, &made);
    if (rc < 0)
        return rc;
    rc = start(comm, NULL, made, request);
    if (rc < 0)
        rcoll_comm_release(made);
    else
        *shrunk = made;
    return rc;
}

void rcoll_agreements_open(void)
{
    rcoll_list_init(&instances);
    rcoll_list_init(&early_votes);
    rcoll_on_death = on_death;
    rcoll_active_listen(RCOLL_KIND_AGREEMENT, on_message);
}

void rcoll_agreements_close(void)
{
    RCOLL_EACH (instance, &instances, struct instance, link)
        destroy_instance(instance);
    RCOLL_EACH (early, &early_votes, struct early_vote, link)
        free(early);
    rcoll_on_death = NULL;
}
