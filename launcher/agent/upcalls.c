/* PMIx calls these on a thread of its own. Each only writes a request and posts it to the agent's
 * loop, which passes it to the front end and completes it when the answer comes.
 *
 * `object` is the caller's rank. It is NULL for a PMIx tool, such as a debugger. */
#include "launcher/agent/agent.h"
#include "launcher/agent/records.h"
#include "launcher/agent/server.h"
#include "runtime/base/list.h"

#include <stdlib.h>
#include <string.h>

struct request {
    struct rcoll_list link;
    struct message message;
    struct evbuffer *data;
    pmix_modex_cbfunc_t on_data; /* for a fence or a lookup */
    pmix_op_cbfunc_t on_done;    /* for an abort */
    void *context;
};

static struct rcoll_list waiting = {&waiting, &waiting};

static struct request *new_request(struct message message, void *context)
{
    struct request *request = rcoll_zeroed(1, sizeof *request);
    *request = (struct request){.message = message, .data = rcoll_need(evbuffer_new()), .context = context};
    rcoll_list_init(&request->link);
    return request;
}

static void free_request(struct request *request)
{
    rcoll_list_remove(&request->link);
    evbuffer_free(request->data);
    free(request);
}

static void send_request(int fd, short what, void *context)
{
    static int32_t last_number;
    struct request *request = context;
    struct message *message = &request->message;
    if (request->on_data)
        message->code = ++last_number;
    message->length = evbuffer_get_length(request->data);
    message->data = (const char *)evbuffer_pullup(request->data, -1);

    if (message->type == MESSAGE_ABORT) {
        struct rank *rank = rcoll_agent_rank(message->rank);
        rank->failed = true;
        /* An abort that follows our own signal did not cause the failure. The update is atomic because the
         * PMIx thread may be setting other bits. */
        if (!(atomic_fetch_or(&rank->flags, ENDED_AFTER_STOP) & ENDED_AFTER_STOP))
            rcoll_channel_send(&rcoll_agent.front, *message);
    } else {
        rcoll_channel_send(&rcoll_agent.front, *message);
    }

    if (request->on_data || request->on_done)
        rcoll_list_append(&waiting, &request->link);
    else
        free_request(request);
    if (rcoll_agent.stopping)
        rcoll_server_release_aborts();
}

static pmix_status_t post(struct request *request)
{
    if (event_base_once(rcoll_agent.loop, -1, EV_TIMEOUT, send_request, request, NULL) != 0)
        rcoll_die(STATUS_FAILED, "out of memory");
    return PMIX_SUCCESS;
}

static bool is_ours(const pmix_proc_t *process)
{
    return strcmp(process->nspace, rcoll_agent.job.name) == 0 &&
           (process->rank == PMIX_RANK_WILDCARD || process->rank < (pmix_rank_t)rcoll_agent.job.size);
}

static pmix_status_t on_connected(const pmix_proc_t *process, void *object, pmix_op_cbfunc_t done,
                                  void *context)
{
    static int most_inits;
    struct rank *rank = object;
    if (!rank)
        return PMIX_OPERATION_SUCCEEDED;
    /* The flags are set on this thread, atomically, because the loop may reap the rank before it would see a
     * request. */
    rank->flags |= ENDED_UNFINALIZED;
    int inits = (rank->flags += ENDED_INIT_COUNT) / ENDED_INIT_COUNT;
    if (inits > 1)
        rcoll_records_start_next_program(rank);
    if (inits > most_inits) {
        most_inits = inits;
        post(new_request((struct message){MESSAGE_INITIALIZED, rank->number, .detail = inits}, NULL));
    }
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_finalized(const pmix_proc_t *process, void *object, pmix_op_cbfunc_t done,
                                  void *context)
{
    struct rank *rank = object;
    if (rank)
        rank->flags &= ~ENDED_UNFINALIZED; /* on this thread, as in on_connected */
    return PMIX_OPERATION_SUCCEEDED;
}

/* The rank is held in PMIx_Abort until the job is being stopped. If it exited sooner, its peers would report
 * that as a second failure. */
static pmix_status_t on_abort(const pmix_proc_t *process, void *object, int status, const char *reason,
                              pmix_proc_t *targets, size_t target_count, pmix_op_cbfunc_t done, void *context)
{
    const struct rank *rank = object;
    if (!rank)
        return PMIX_ERR_NO_PERMISSIONS;
    struct request *request =
        new_request((struct message){MESSAGE_ABORT, rank->number, .code = status}, context);
    evbuffer_add_printf(request->data, "%s", reason ? reason : "");
    request->on_done = done;
    return post(request);
}

void rcoll_server_release_aborts(void)
{
    RCOLL_EACH (request, &waiting, struct request, link)
        if (request->on_done) {
            request->on_done(PMIX_SUCCESS, request->context);
            free_request(request);
        }
}

static pmix_status_t on_job_control(const pmix_proc_t *process, const pmix_proc_t *targets, size_t count,
                                    const pmix_info_t *directives, size_t directive_count,
                                    pmix_info_cbfunc_t done, void *context)
{
    if (!is_ours(process) || !rcoll_agent_rank((int)process->rank))
        return PMIX_ERR_NO_PERMISSIONS;
    if (directive_count != 1 || !PMIX_CHECK_KEY(directives, PMIX_JOB_CTRL_KILL) || count != 1 ||
        !is_ours(targets) || targets->rank == PMIX_RANK_WILDCARD)
        return PMIX_ERR_NOT_SUPPORTED;
    post(new_request(
        (struct message){MESSAGE_EXPEL, (int32_t)process->rank, .detail = (int32_t)targets->rank}, NULL));
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_fence(const pmix_proc_t *members, size_t count, const pmix_info_t *info,
                              size_t info_count, char *contribution, size_t length, pmix_modex_cbfunc_t done,
                              void *context)
{
    bool everyone = false;
    for (size_t i = 0; i < count; i++) {
        if (!is_ours(&members[i]))
            return PMIX_ERR_NOT_SUPPORTED;
        everyone |= members[i].rank == PMIX_RANK_WILDCARD;
    }
    struct request *request =
        new_request((struct message){MESSAGE_FENCE, .detail = everyone ? 0 : (int32_t)count}, context);
    for (int i = 0; i < request->message.detail; i++)
        rcoll_put_number(request->data, (int32_t)members[i].rank);
    if (length > 0)
        evbuffer_add(request->data, contribution, length);
    free(contribution);
    request->on_data = done;
    return post(request);
}

static pmix_status_t on_lookup(const pmix_proc_t *process, const pmix_info_t *info, size_t info_count,
                               pmix_modex_cbfunc_t done, void *context)
{
    if (!is_ours(process) || process->rank == PMIX_RANK_WILDCARD)
        return PMIX_ERR_NOT_FOUND;
    struct request *request = new_request(
        (struct message){MESSAGE_LOOKUP, (int32_t)process->rank, .detail = rcoll_agent.host}, context);
    request->on_data = done;
    return post(request);
}

bool rcoll_server_answer(const struct message *message)
{
    RCOLL_EACH (request, &waiting, struct request, link)
        if (request->on_data && request->message.code == message->code) {
            bool missing = message->type == MESSAGE_LOOKUP_REPLY && message->length == 0;
            char *copy = memcpy(rcoll_zeroed(message->length, 1), message->data, message->length);
            request->on_data(missing ? PMIX_ERR_NOT_FOUND : PMIX_SUCCESS, copy, message->length,
                             request->context, free, copy);
            free_request(request);
            return true;
        }
    return false;
}

static void on_found(pmix_status_t status, char *data, size_t length, void *context)
{
    struct request *request = context;
    if (status == PMIX_SUCCESS && length > 0)
        evbuffer_add(request->data, data, length);
    post(request);
}

bool rcoll_server_lookup(const struct message *message)
{
    if (!rcoll_agent_rank(message->rank))
        return false;
    pmix_proc_t process;
    PMIX_LOAD_PROCID(&process, rcoll_agent.job.name, (pmix_rank_t)message->rank);
    struct request *request = new_request(*message, NULL);
    request->message.type = MESSAGE_LOOKUP_REPLY;
    if (PMIx_server_dmodex_request(&process, on_found, request) != PMIX_SUCCESS)
        post(request);
    return true;
}

pmix_server_module_t rcoll_server_upcalls = {
    .client_connected = on_connected,
    .client_finalized = on_finalized,
    .abort = on_abort,
    .job_control = on_job_control,
    .fence_nb = on_fence,
    .direct_modex = on_lookup,
};
