#include "launcher/common/job.h"

#include "launcher/common/wire.h"
#include "runtime/base/error.h"

#include <stdlib.h>

int rcoll_job_program_of(const struct job *job, int rank)
{
    int index = 0;
    while (rank >= job->programs[index].ranks)
        rank -= job->programs[index++].ranks;
    return index;
}

int rcoll_job_ranks_on(const struct job *job, int host)
{
    int count = 0;
    for (int rank = 0; rank < job->size; rank++)
        count += job->host_of[rank] == host;
    return count;
}

static void put_strings(struct evbuffer *out, const struct strings *list)
{
    rcoll_put_number(out, list->count);
    for (int i = 0; i < list->count; i++)
        rcoll_put_text(out, list->items[i]);
}

static void take_strings(struct reader *reader, int least, struct strings *list)
{
    for (int left = rcoll_take_number(reader, least, INT32_MAX); left > 0 && !reader->bad; left--)
        rcoll_strings_add(list, rcoll_take_text(reader));
}

static void put_binding(struct evbuffer *out, const struct binding *binding)
{
    rcoll_put_number(out, (int32_t)binding->map_by);
    rcoll_put_number(out, (int32_t)binding->bind_to);
    rcoll_put_number(out, binding->ranks_per_object);
    rcoll_put_number(out, binding->objects_per_host);
    rcoll_put_number(out, binding->cpus_per_rank);
    rcoll_put_number(out, binding->threads_as_cpus);
    rcoll_put_number(out, binding->overload);
    rcoll_put_number(out, binding->consecutive);
    rcoll_put_text(out, binding->cpu_list ? binding->cpu_list : "");
}

static void take_binding(struct reader *reader, struct binding *binding)
{
    binding->map_by = (enum level)rcoll_take_number(reader, LEVEL_UNSET, LEVEL_HOST);
    binding->bind_to = (enum level)rcoll_take_number(reader, LEVEL_UNSET, LEVEL_HOST);
    binding->ranks_per_object = rcoll_take_number(reader, 0, JOB_MOST_RANKS);
    binding->objects_per_host = rcoll_take_number(reader, 0, JOB_MOST_RANKS);
    binding->cpus_per_rank = rcoll_take_number(reader, 0, JOB_MOST_RANKS);
    binding->threads_as_cpus = rcoll_take_number(reader, 0, 1);
    binding->overload = rcoll_take_number(reader, 0, 1);
    binding->consecutive = rcoll_take_number(reader, 0, 1);
    const char *cpu_list = rcoll_take_text(reader);
    binding->cpu_list = *cpu_list ? rcoll_format("%s", cpu_list) : NULL;
}

void rcoll_job_encode(const struct job *job, struct evbuffer *out)
{
    rcoll_put_text(out, job->name);
    put_binding(out, &job->binding);
    rcoll_put_number(out, job->grace_ms);
    rcoll_put_number(out, job->terminal);
    rcoll_put_number(out, job->one_output);
    rcoll_put_number(out, job->traced);
    rcoll_put_number(out, job->input_rank);
    rcoll_put_number(out, job->as_mpiexec);
    rcoll_put_number(out, job->report_bindings);
    put_strings(out, &job->hosts);
    rcoll_put_number(out, job->program_count);
    for (const struct program *p = job->programs; p < job->programs + job->program_count; p++) {
        rcoll_put_number(out, p->ranks);
        rcoll_put_text(out, p->folder);
        put_strings(out, &p->arguments);
        put_strings(out, &p->environment);
    }
    for (int rank = 0; rank < job->size; rank++)
        rcoll_put_number(out, job->host_of[rank]);
}

int rcoll_job_decode(const char *data, size_t length, struct job *job)
{
    struct reader reader = {data, length, false};
    *job = (struct job){.name = rcoll_format("%s", rcoll_take_text(&reader))};
    take_binding(&reader, &job->binding);
    job->grace_ms = rcoll_take_number(&reader, 0, JOB_MOST_GRACE_MS);
    job->terminal = rcoll_take_number(&reader, 0, 1);
    job->one_output = rcoll_take_number(&reader, 0, 1);
    job->traced = rcoll_take_number(&reader, 0, 1);
    job->input_rank = rcoll_take_number(&reader, -1, JOB_MOST_RANKS - 1);
    job->as_mpiexec = rcoll_take_number(&reader, 0, 1);
    job->report_bindings = rcoll_take_number(&reader, 0, 1);
    take_strings(&reader, 1, &job->hosts);
    job->program_count = rcoll_take_number(&reader, 1, JOB_MOST_RANKS);
    job->programs = rcoll_zeroed((size_t)job->program_count, sizeof *job->programs);
    for (struct program *p = job->programs; p < job->programs + job->program_count && !reader.bad; p++) {
        p->ranks = rcoll_take_number(&reader, 1, JOB_MOST_RANKS - job->size);
        job->size += p->ranks;
        p->folder = rcoll_format("%s", rcoll_take_text(&reader));
        take_strings(&reader, 1, &p->arguments);
        take_strings(&reader, 0, &p->environment);
    }
    job->host_of = rcoll_zeroed((size_t)job->size, sizeof *job->host_of);
    for (int rank = 0; rank < job->size; rank++)
        job->host_of[rank] = rcoll_take_number(&reader, 0, job->hosts.count - 1);

    if (!reader.bad && reader.left == 0)
        return RCOLL_OK;
    rcoll_job_free(job);
    return rcoll_fail(RCOLL_ERR_SYSTEM, "the description of the job is malformed");
}

void rcoll_job_free(struct job *job)
{
    for (int i = 0; i < job->program_count; i++) {
        free(job->programs[i].folder);
        rcoll_strings_free(&job->programs[i].arguments);
        rcoll_strings_free(&job->programs[i].environment);
    }
    rcoll_strings_free(&job->hosts);
    free(job->programs);
    free(job->host_of);
    free(job->binding.cpu_list);
    free(job->name);
    *job = (struct job){0};
}
