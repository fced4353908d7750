#include "launcher/agent/server.h"

#include "launcher/agent/agent.h"
#include "launcher/common/ulimits.h"
#include "runtime/base/error.h"

#include <pmix.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* Every rank unpacks all that PMIx is told. So in a larger job than this, PMIx learns no more of another
 * host's ranks than the maps say. */
enum { MOST_DESCRIBED_RANKS = 1024 };

static int check(pmix_status_t status, const char *action)
{
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED)
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_SYSTEM, "PMIx cannot %s: %s", action, PMIx_Error_string(status));
}

static void add_number(void *list, const char *key, int number)
{
    PMIx_Info_list_add(list, key, &(uint32_t){(uint32_t)number}, PMIX_UINT32);
}

/* Frees the list. */
static pmix_data_array_t to_array(void *list)
{
    pmix_data_array_t array = {0};
    PMIx_Info_list_convert(list, &array);
    PMIx_Info_list_release(list);
    return array;
}

/* Moves `inner` into `list`. */
static void add_list(void *list, const char *key, void *inner)
{
    pmix_data_array_t array = to_array(inner);
    PMIx_Info_list_add(list, key, &array, PMIX_DATA_ARRAY);
    PMIx_Data_array_destruct(&array);
}

/* Adds "a,b" and "0,1;2,3", from which PMIx works out who is where. */
static void add_maps(void *list, const struct job *job)
{
    struct evbuffer *hosts = rcoll_need(evbuffer_new());
    struct evbuffer *ranks = rcoll_need(evbuffer_new());
    for (int host = 0; host < job->hosts.count; host++) {
        evbuffer_add_printf(hosts, "%s%s", host ? "," : "", job->hosts.items[host]);
        const char *separator = host ? ";" : "";
        for (int rank = 0; rank < job->size; rank++)
            if (job->host_of[rank] == host) {
                evbuffer_add_printf(ranks, "%s%d", separator, rank);
                separator = ",";
            }
    }
    evbuffer_add(hosts, "", 1);
    evbuffer_add(ranks, "", 1);

    char *map;
    if (PMIx_generate_regex((const char *)evbuffer_pullup(hosts, -1), &map) == PMIX_SUCCESS) {
        PMIx_Info_list_add(list, PMIX_NODE_MAP, map, PMIX_REGEX);
        free(map);
    }
    if (PMIx_generate_ppn((const char *)evbuffer_pullup(ranks, -1), &map) == PMIX_SUCCESS) {
        PMIx_Info_list_add(list, PMIX_PROC_MAP, map, PMIX_REGEX);
        free(map);
    }
    evbuffer_free(hosts);
    evbuffer_free(ranks);
}

static void add_ranks(void *list, const struct job *job)
{
    uint16_t *placed = rcoll_zeroed((size_t)job->hosts.count, sizeof *placed);
    for (int rank = 0; rank < job->size; rank++) {
        int host = job->host_of[rank];
        uint16_t local = placed[host]++;
        if (host != rcoll_agent.host && job->size > MOST_DESCRIBED_RANKS)
            continue;
        void *info = rcoll_need(PMIx_Info_list_start());
        PMIx_Info_list_add(info, PMIX_RANK, &(pmix_rank_t){(pmix_rank_t)rank}, PMIX_PROC_RANK);
        add_number(info, PMIX_APPNUM, rcoll_job_program_of(job, rank));
        add_number(info, PMIX_NODEID, host);
        PMIx_Info_list_add(info, PMIX_HOSTNAME, job->hosts.items[host], PMIX_STRING);
        PMIx_Info_list_add(info, PMIX_LOCAL_RANK, &local, PMIX_UINT16);
        PMIx_Info_list_add(info, PMIX_NODE_RANK, &local, PMIX_UINT16);
        add_list(list, PMIX_PROC_DATA, info);
    }
    free(placed);
}

static int register_job(const struct job *job)
{
    void *list = rcoll_need(PMIx_Info_list_start());
    add_number(list, PMIX_JOB_SIZE, job->size);
    add_number(list, PMIX_UNIV_SIZE, job->size);
    add_number(list, PMIX_MAX_PROCS, job->size);
    add_number(list, PMIX_JOB_NUM_APPS, job->program_count);
    add_maps(list, job);
    add_ranks(list, job);

    pmix_nspace_t name;
    PMIX_LOAD_NSPACE(name, job->name);
    pmix_data_array_t info = to_array(list);
    pmix_status_t status =
        PMIx_server_register_nspace(name, rcoll_agent.rank_count, info.array, info.size, NULL, NULL);
    PMIx_Data_array_destruct(&info);
    return check(status, "register the job");
}

static void *do_nothing(void *context)
{
    return NULL;
}

/* PMIx's own error does not say what it lacked. */
static const char *guess_why_init_failed(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) != 0)
        return rcoll_limits_blame_tasks(rcoll_agent_tasks(rcoll_agent.rank_count));
    pthread_join(thread, NULL);
    return " (is the loopback interface up?)";
}

int rcoll_server_start(hwloc_topology_t topology)
{
    /* The other stores are slower to start, and leave files behind when killed. */
    setenv("PMIX_MCA_gds", "hash", 1);

    pmix_info_t settings[3] = {0};
    size_t count = 0;
    PMIx_Info_load(&settings[count++], PMIX_HOSTNAME, rcoll_agent.job.hosts.items[rcoll_agent.host],
                   PMIX_STRING);
    PMIx_Info_load(&settings[count++], PMIX_HOSTNAME_KEEP_FQDN, &(bool){true}, PMIX_BOOL);
    /* Given none, PMIx would discover the machine again, with all its devices. */
    if (topology)
        PMIx_Info_load(&settings[count++], PMIX_TOPOLOGY2, &(pmix_topology_t){"hwloc", topology}, PMIX_TOPO);

    if (check(PMIx_server_init(&rcoll_server_upcalls, settings, count), "start its server") < 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "%s%s", rcoll_error_message(), guess_why_init_failed());
    return register_job(&rcoll_agent.job);
}

int rcoll_server_admit(int rank, struct strings *environment)
{
    pmix_proc_t process;
    PMIX_LOAD_PROCID(&process, rcoll_agent.job.name, (pmix_rank_t)rank);
    char **added = NULL;
    int rc =
        check(PMIx_server_register_client(&process, geteuid(), getegid(), rcoll_agent_rank(rank), NULL, NULL),
              "register a rank");
    if (rc == RCOLL_OK)
        rc = check(PMIx_server_setup_fork(&process, &added), "prepare a rank");
    for (char **assignment = added; assignment && *assignment; assignment++) {
        rcoll_strings_assign(environment, *assignment);
        free(*assignment);
    }
    free(added);
    return rc;
}

static void on_announced(pmix_status_t status, void *context)
{
    pmix_info_t *info = context;
    PMIX_INFO_FREE(info, 1);
}

bool rcoll_server_announce_deaths(const struct message *message)
{
    struct reader reader = {message->data, message->length, false};
    size_t count = message->length / sizeof(int32_t);
    pmix_proc_t *dead = rcoll_zeroed(count, sizeof *dead);
    for (size_t i = 0; i < count; i++) {
        int rank = rcoll_take_number(&reader, 0, rcoll_agent.job.size - 1);
        PMIX_LOAD_PROCID(&dead[i], rcoll_agent.job.name, (pmix_rank_t)rank);
    }
    if (count == 0 || reader.bad) {
        free(dead);
        return false;
    }
    pmix_info_t *info = rcoll_zeroed(1, sizeof *info);
    PMIx_Info_load(info, PMIX_EVENT_AFFECTED_PROCS, &(pmix_data_array_t){PMIX_PROC, count, dead},
                   PMIX_DATA_ARRAY);
    free(dead);
    /* With no source named, the event also reaches a program that has outlived the dead rank's script. */
    pmix_status_t status =
        PMIx_Notify_event(PMIX_ERR_PROC_TERM_WO_SYNC, NULL, PMIX_RANGE_LOCAL, info, 1, on_announced, info);
    if (check(status, "announce a death") < 0)
        rcoll_agent_report_failure(STATUS_FAILED, rcoll_error_message());
    return true;
}
