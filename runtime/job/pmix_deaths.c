#include "runtime/job/pmix_deaths.h"

#include "runtime/base/numbers.h"
#include "runtime/job/job.h"
#include "runtime/job/leaks.h"

static struct watch {
    pmix_proc_t self;
    void (*on_death)(int rank); /* NULL unless deaths are watched for */
    size_t handler;
} watch;

static void take_deaths(const pmix_proc_t *dead, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(dead[i].nspace, watch.self.nspace) == 0 && dead[i].rank < (pmix_rank_t)rcoll_job.size)
            watch.on_death((int)dead[i].rank);
}

static void on_event(size_t handler, pmix_status_t code, const pmix_proc_t *source, pmix_info_t info[],
                     size_t count, pmix_info_t results[], size_t result_count,
                     pmix_event_notification_cbfunc_fn_t done, void *context)
{
    (void)handler, (void)code, (void)source, (void)results, (void)result_count;
    for (size_t i = 0; i < count; i++) {
        const pmix_value_t *value = &info[i].value;
        if (PMIX_CHECK_KEY(&info[i], PMIX_EVENT_AFFECTED_PROC) && value->type == PMIX_PROC)
            take_deaths(value->data.proc, 1);
        if (PMIX_CHECK_KEY(&info[i], PMIX_EVENT_AFFECTED_PROCS) && value->type == PMIX_DATA_ARRAY &&
            value->data.darray->type == PMIX_PROC)
            take_deaths(value->data.darray->array, value->data.darray->size);
    }
    done(PMIX_SUCCESS, NULL, 0, NULL, NULL, context);
}

pmix_status_t rcoll_pmix_watch(const pmix_proc_t *self, void (*on_death)(int rank))
{
    static pmix_status_t codes[] = {PMIX_ERR_PROC_TERM_WO_SYNC, PMIX_ERR_PROC_ABORTED_BY_SIG,
                                    PMIX_ERR_PROC_KILLED_BY_CMD, PMIX_ERR_PROC_REQUESTED_ABORT,
                                    PMIX_ERR_EXIT_NONZERO_TERM};
    watch = (struct watch){.self = *self, .on_death = on_death};
    rcoll_excuse_leaks(true);
    pmix_status_t handler =
        PMIx_Register_event_handler(codes, RCOLL_LENGTH(codes), NULL, 0, on_event, NULL, NULL);
    rcoll_excuse_leaks(false);
    watch.handler = (size_t)handler;
    return handler < 0 ? handler : PMIX_SUCCESS;
}

void rcoll_pmix_unwatch(void)
{
    if (watch.on_death)
        PMIx_Deregister_event_handler(watch.handler, NULL, NULL);
    watch = (struct watch){0};
}

/* PMIx may use a request's arguments until it is answered. */
struct kill_request {
    pmix_proc_t target;
    pmix_info_t directive;
};

static void kill_answered(pmix_status_t status, pmix_info_t *info, size_t count, void *request,
                          pmix_release_cbfunc_t release_answer, void *answer)
{
    (void)status, (void)info, (void)count;
    free(request);
    if (release_answer)
        release_answer(answer);
}

void rcoll_pmix_kill(int rank)
{
    struct kill_request *request = calloc(1, sizeof *request);
    if (!request)
        return;
    request->target = watch.self;
    request->target.rank = (pmix_rank_t)rank;
    PMIx_Info_load(&request->directive, PMIX_JOB_CTRL_KILL, &(bool){true}, PMIX_BOOL);
    rcoll_excuse_leaks(true);
    if (PMIx_Job_control_nb(&request->target, 1, &request->directive, 1, kill_answered, request) !=
        PMIX_SUCCESS)
        free(request);
    rcoll_excuse_leaks(false);
}
