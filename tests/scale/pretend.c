#include "tests/scale/pretend.h"

#include "runtime/base/array.h"
#include "runtime/base/numbers.h"
#include "runtime/job/gather.h"
#include "tests/support/check.h"

#include <pmix.h>
#include <unistd.h>

/* The linker sends the library's calls of a PMIx function to wrapped_NAME. */
#define WRAP(name) \
    __typeof__(name) real_##name __asm__("__real_" #name), wrapped_##name __asm__("__wrap_" #name)
WRAP(PMIx_Get);
WRAP(PMIx_Get_nb);
WRAP(PMIx_Put);
WRAP(PMIx_Fence_nb);

struct pretend pretend;

/* What this rank has put. */
static struct own_value {
    char *key;
    struct rcoll_blob value;
} * own;
static int own_count;

static struct unanswered {
    pmix_value_cbfunc_t answered;
    void *context;
} unanswered;

static bool is_lost(const char *key)
{
    return pretend.lost_keys && strstr(key, pretend.lost_keys);
}

static bool is_pretend(pmix_rank_t rank)
{
    return rank != PMIX_RANK_WILDCARD && (int)rank >= pretend.real_ranks;
}

static int host_of(int rank)
{
    return 1 + (rank - pretend.real_ranks) / PRETEND_PER_HOST;
}

static struct rcoll_blob identity_of(int rank, struct rcoll_blob mine)
{
    struct rcoll_identity identity;
    CHECK_OK(rcoll_identity_unpack(mine, rcoll_job.rank, &identity));
    int local_rank = (rank - pretend.real_ranks) % PRETEND_PER_HOST;
    char hostname[32];
    snprintf(hostname, sizeof hostname, "pretend%d", host_of(rank));
    identity.rank = rank;
    identity.hostname = hostname;
    identity.pid = 1000 * host_of(rank) + local_rank;
    identity.boot = rcoll_mix(identity.boot, (uint64_t)host_of(rank));
    identity.locality = (struct rcoll_locality){.node = local_rank / 96 * 96, .cache = local_rank / 8 * 8};
    CPU_ZERO(&identity.cpus);
    CPU_SET(local_rank, &identity.cpus);
    if (pretend.edit_identity)
        pretend.edit_identity(&identity);
    struct rcoll_blob blob;
    CHECK_OK(rcoll_identity_pack(&identity, &blob));
    return blob;
}

static struct rcoll_blob value_of(int rank, const char *key)
{
    int i = 0;
    while (i < own_count && strcmp(own[i].key, key) != 0)
        i++;
    CHECK_THAT(i < own_count, "this rank has not put %s", key);
    struct rcoll_blob value;
    if (strstr(key, RCOLL_FIRST_KEY))
        value = identity_of(rank, own[i].value);
    else
        CHECK_OK(rcoll_blob_copy(own[i].value, &value));
    if (pretend.edit_value)
        pretend.edit_value(rank, key, &value);
    return value;
}

/* What the first rank of a group puts as KEY/1; see gather.h. The level above belongs to a real rank. */
static struct rcoll_blob list_of(int first, const char *key)
{
    char *plain = strndup(key, strcspn(key, "/"));
    struct rcoll_packer packer = {0};
    for (int rank = first; rank < first + RCOLL_GATHER_FAN_IN && rank < rcoll_job.size; rank++) {
        struct rcoll_blob value = value_of(rank, plain);
        rcoll_gather_append(&packer, rank, value);
        free(value.data);
    }
    free(plain);
    struct rcoll_blob list;
    CHECK_OK(rcoll_pack_end(&packer, &list));
    return list;
}

static pmix_value_t *answer_for(int rank, const char *key)
{
    pmix_value_t *value = calloc(1, sizeof *value);
    CHECK(value);
    if (strcmp(key, PMIX_HOSTNAME) == 0) {
        value->type = PMIX_STRING;
        CHECK(asprintf(&value->data.string, "pretend%d", host_of(rank)) > 0);
        return value;
    }
    struct rcoll_blob blob = strchr(key, '/') ? list_of(rank, key) : value_of(rank, key);
    *value = (pmix_value_t){.type = PMIX_BYTE_OBJECT, .data.bo = {blob.data, blob.bytes}};
    return value;
}

static void enlarge_job(uint32_t *size)
{
    const char *wanted = getenv("PRETEND_RANKS");
    pretend.real_ranks = (int)*size;
    if (!wanted)
        return;
    *size = (uint32_t)strtol(wanted, NULL, 10);
    CHECK(pretend.real_ranks >= 2 && *size <= RCOLL_GATHER_FAN_IN * RCOLL_GATHER_FAN_IN);
}

pmix_status_t wrapped_PMIx_Get(const pmix_proc_t *proc, const char key[], const pmix_info_t info[],
                               size_t count, pmix_value_t **value)
{
    pmix_status_t status = PMIX_SUCCESS;
    while (pretend.gets_block && strstr(key, RCOLL_FIRST_KEY) && is_pretend(proc->rank))
        pause();
    if (is_lost(key))
        status = PMIX_ERR_NOT_FOUND;
    else if (is_pretend(proc->rank))
        *value = answer_for((int)proc->rank, key);
    else
        status = real_PMIx_Get(proc, key, info, count, value);
    pretend.gets_from_pretend += is_pretend(proc->rank);
    pretend.gets += strncmp(key, "rcoll.", strlen("rcoll.")) == 0;
    if (status == PMIX_SUCCESS && (*value)->type == PMIX_BYTE_OBJECT)
        pretend.bytes_got += (long)(*value)->data.bo.size;
    if (status == PMIX_SUCCESS && strcmp(key, PMIX_JOB_SIZE) == 0)
        enlarge_job(&(*value)->data.uint32);
    return status;
}

pmix_status_t wrapped_PMIx_Get_nb(const pmix_proc_t *proc, const char key[], const pmix_info_t info[],
                                  size_t count, pmix_value_cbfunc_t answered, void *context)
{
    bool probe = strstr(key, RCOLL_FIRST_KEY);
    pretend.probes += probe;
    pretend.gets += !probe;
    pretend.gets_from_pretend += !probe && is_pretend(proc->rank);
    if (pretend.server_is_silent) {
        unanswered = (struct unanswered){answered, context};
    } else if (pretend.is_late) { /* the real ranks have all joined, and the real server may be slow */
        if (!probe || !pretend.is_late((int)proc->rank))
            answered(probe ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, NULL, context);
    } else if (is_lost(key)) {
        answered(PMIX_ERR_NOT_FOUND, NULL, context);
    } else if (is_pretend(proc->rank)) {
        pmix_value_t *value = answer_for((int)proc->rank, key);
        answered(PMIX_SUCCESS, value, context);
        PMIX_VALUE_RELEASE(value);
    } else {
        return real_PMIx_Get_nb(proc, key, info, count, answered, context);
    }
    return PMIX_SUCCESS;
}

void pretend_answer_late(void)
{
    char late[] = "late";
    unanswered.answered(PMIX_SUCCESS,
                        &(pmix_value_t){.type = PMIX_BYTE_OBJECT, .data.bo = {late, sizeof late}},
                        unanswered.context);
}

pmix_status_t wrapped_PMIx_Put(pmix_scope_t scope, const char key[], pmix_value_t *value)
{
    struct rcoll_blob blob = {0};
    if (value->type == PMIX_BYTE_OBJECT)
        blob = (struct rcoll_blob){value->data.bo.bytes, value->data.bo.size};
    pretend.puts++;
    pretend.bytes_put += (long)blob.bytes;
    if (!strchr(key, '/')) {
        CHECK(RCOLL_GROW(own, own_count));
        own[own_count].key = strdup(key);
        CHECK_OK(rcoll_blob_copy(blob, &own[own_count++].value));
    }
    return real_PMIx_Put(scope, key, value);
}

pmix_status_t wrapped_PMIx_Fence_nb(const pmix_proc_t procs[], size_t proc_count, const pmix_info_t info[],
                                    size_t count, pmix_op_cbfunc_t ended, void *context)
{
    pretend.fences++;
    if (!pretend.is_late)
        return real_PMIx_Fence_nb(procs, proc_count, info, count, ended, context);
    CHECK_EQ(PMIx_Fence(procs, proc_count, info, count), PMIX_SUCCESS);
    pretend.on_fence();
    return PMIX_SUCCESS;
}
