/* Other ranks reach the counter by active messages, which rank 0 answers in any call or on its progress
 * thread. So a counter needs no set-up, and no memory that could outlive the job.
 *
 *     any rank   --FETCH_ADD (amount)-->   rank 0
 *                <--FETCH_ADD_REPLY (the value before)--
 */
#include "runtime/comm/counter.h"

#include "runtime/message/active.h"
#include "runtime/message/progress.h"

#include <string.h>

struct question {
    struct rcoll_list link;
    rcoll_comm *comm;
    uint64_t serial, before;
    bool answered;
};

static struct rcoll_list questions;
static uint64_t questions_asked;

static uint64_t add(rcoll_comm *comm, uint64_t amount)
{
    comm->counter += amount;
    return comm->counter - amount;
}

static void on_question(const struct rcoll_active_message *question)
{
    rcoll_comm *comm = rcoll_comm_of(rcoll_context_find(question->header.context));
    uint64_t amount;
    if (question->bytes != sizeof amount)
        return;
    memcpy(&amount, question->data, sizeof amount);
    uint64_t before = comm ? add(comm, amount) : 0;
    struct rcoll_envelope reply = {.kind = RCOLL_KIND_FETCH_ADD_REPLY, .serial = question->header.serial};
    rcoll_active_send(question->peer, &reply, &before, comm ? sizeof before : 0);
}

static void on_reply(const struct rcoll_active_message *reply)
{
    RCOLL_EACH (question, &questions, struct question, link) {
        if (question->serial != reply->header.serial)
            continue;
        question->answered = true;
        if (reply->bytes == sizeof question->before) {
            memcpy(&question->before, reply->data, sizeof question->before);
            return;
        }
        rcoll_fail(RCOLL_ERR_STATE, "rank %d has freed the communicator whose counter it kept", reply->peer);
        rcoll_context_revoke(&question->comm->context, RCOLL_ERR_STATE);
        return;
    }
}

void rcoll_comm_counters_open(void)
{
    rcoll_list_init(&questions);
    rcoll_active_listen(RCOLL_KIND_FETCH_ADD, on_question);
    rcoll_active_listen(RCOLL_KIND_FETCH_ADD_REPLY, on_reply);
}

static bool is_over(void *subject)
{
    struct question *question = subject;
    struct rcoll_context *context = &question->comm->context;
    if (!question->answered && !context->revoked && rcoll_peer_is_gone(context->members[0]))
        rcoll_context_peer_gone(context, context->members[0]);
    return question->answered || context->revoked;
}

static struct rcoll_wait describe(void *subject)
{
    struct rcoll_context *context = &((struct question *)subject)->comm->context;
    return rcoll_wait_on(context, RCOLL_CALL_RECEIVE, 0, RCOLL_ANY_TAG, context->members[0]);
}

int rcoll_comm_counter_add(rcoll_comm *comm, int64_t amount, int64_t *before)
{
    if (comm->rank == 0) {
        /* A rank 0 that made only this call would keep the progress thread away, and starve the others. */
        rcoll_catch_up();
        *before = (int64_t)add(comm, (uint64_t)amount);
        return rcoll_comm_outcome(comm);
    }
    struct question question = {.comm = comm, .serial = ++questions_asked};
    struct rcoll_envelope header = {
        .context = comm->context.id, .kind = RCOLL_KIND_FETCH_ADD, .serial = question.serial};
    rcoll_list_append(&questions, &question.link);
    rcoll_active_send(comm->context.members[0], &header, &amount, sizeof amount);
    rcoll_wait_until(is_over, describe, &question);
    rcoll_list_remove(&question.link);
    *before = (int64_t)question.before;
    return rcoll_comm_outcome(comm);
}
