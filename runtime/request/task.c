#include "runtime/request/task.h"

#include <stdio.h>

struct task {
    rcoll_request request;
    const char *name;
    rcoll_request *const *awaited; /* those that have not been seen to end */
    size_t awaited_count;
    void (*step)(void *context); /* NULL unless one is scheduled */
    void *context;
    struct rcoll_deferred resumption;
    struct rcoll_list link;
};
_Static_assert(sizeof(struct task) <= RCOLL_REQUEST_BYTES, "rcoll_request_new must have room");

/* Oldest first. */
static struct rcoll_list tasks = {&tasks, &tasks};

static struct task *task_of(const rcoll_request *request)
{
    return RCOLL_OWNER(request, struct task, request);
}

static bool has_ended(const rcoll_request *request)
{
    return !request || request->state == RCOLL_REQUEST_IDLE || request->state == RCOLL_REQUEST_COMPLETE;
}

static const rcoll_request *running_part(const rcoll_request *request)
{
    const struct task *task = task_of(request);
    return task->awaited_count > 0 && !has_ended(*task->awaited) ? *task->awaited : NULL;
}

static const struct rcoll_request_ops task_ops;

static bool is_task(const rcoll_request *request)
{
    return request->ops == &task_ops;
}

/* Tasks take turns by waiting for one that has no steps, which an earlier task then ends. So such a wait is
 * shown as that of the nearest earlier task that needs a peer, and RCOLL_TIMEOUT can end it. */
static const rcoll_request *blocking_part(const rcoll_request *request)
{
    const rcoll_request *part = running_part(request);
    if (!part || !is_task(part) || running_part(part))
        return part;
    for (const struct rcoll_list *link = task_of(request)->link.previous; link != &tasks;
         link = link->previous) {
        const rcoll_request *earlier = running_part(&RCOLL_OWNER(link, struct task, link)->request);
        if (earlier && !is_task(earlier))
            return earlier;
    }
    return part;
}

static struct rcoll_wait describe(const rcoll_request *request)
{
    const rcoll_request *part = blocking_part(request);
    if (part)
        return part->ops->describe(part);
    struct rcoll_call_record call = {.kind = RCOLL_CALL_TASK};
    snprintf(call.comm_name.text, sizeof call.comm_name.text, "%s", task_of(request)->name);
    for (const char *letter = call.comm_name.text; *letter; letter++)
        call.detail = call.detail * 31 + (unsigned char)*letter;
    return (struct rcoll_wait){call, NULL, RCOLL_NOBODY};
}

static bool is_hopeless(const rcoll_request *request)
{
    const rcoll_request *part = running_part(request);
    return part && part->ops->is_hopeless && part->ops->is_hopeless(part);
}

static bool has_next_step(const rcoll_request *request)
{
    return task_of(request)->step != NULL;
}

static void destroy(rcoll_request *request)
{
    rcoll_list_remove(&task_of(request)->link);
}

static const struct rcoll_request_ops task_ops = {
    .describe = describe, .is_hopeless = is_hopeless, .destroy = destroy, .holds_up_finalize = has_next_step};

rcoll_request *rcoll_task_new(rcoll_comm *self, const char *name)
{
    rcoll_request *request = rcoll_request_new(&task_ops, self);
    if (!request)
        return NULL;
    struct task *task = task_of(request);
    task->name = name;
    task->awaited_count = 0;
    task->step = NULL;
    rcoll_list_append(&tasks, &task->link);
    rcoll_request_begin(request);
    return request;
}

bool rcoll_task_is_open(const rcoll_request *request)
{
    return is_task(request) && request->state == RCOLL_REQUEST_RUNNING && !has_next_step(request);
}

static void advance(struct task *task)
{
    for (; task->awaited_count > 0; task->awaited++, task->awaited_count--) {
        if (!has_ended(*task->awaited)) {
            rcoll_request_set_successor(*task->awaited, &task->resumption);
            return;
        }
    }
    void (*step)(void *) = task->step;
    void *context = task->context;
    task->step = NULL;
    rcoll_unlock();
    step(context);
    rcoll_lock();
}

/* A step calls the library, which runs what has been deferred. Other tasks then queue here until the step
 * has returned, or else the stack would grow with their number. */
static void resume(struct rcoll_deferred *resumption)
{
    static _Thread_local struct rcoll_list queue;
    static _Thread_local bool in_step;
    if (!in_step)
        rcoll_list_init(&queue);
    rcoll_list_append(&queue, &resumption->link);
    if (in_step)
        return;
    in_step = true;
    while (!rcoll_list_empty(&queue)) {
        struct task *task = RCOLL_OWNER(queue.next, struct task, resumption.link);
        rcoll_list_remove(&task->resumption.link);
        advance(task);
    }
    in_step = false;
}

void rcoll_task_schedule(rcoll_request *request, rcoll_request *const *awaited, size_t count,
                         void (*step)(void *context), void *context)
{
    struct task *task = task_of(request);
    task->awaited = awaited;
    task->awaited_count = count;
    task->step = step;
    task->context = context;
    task->resumption.run = resume;
    rcoll_defer(&task->resumption);
}
