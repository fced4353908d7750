#include "runtime/job/identity.h"

#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/proc.h"
#include "runtime/base/rlimits.h"
#include "runtime/base/settings.h"
#include "runtime/job/bootstrap.h"
#include "runtime/job/limits.h"
#include "runtime/status/record.h"

#include <assert.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SETTINGS_BYTES = 2048 };

static void describe_machine(struct rcoll_identity *me)
{
    struct stat network;
    if (stat("/proc/self/ns/net", &network) == 0)
        me->network = network.st_ino;
    char boot[40];
    bool has_boot = rcoll_read_line("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    for (const char *c = has_boot ? boot : me->hostname; *c; c++)
        me->boot = rcoll_mix(me->boot, (uint8_t)*c);
    if (sched_getaffinity(0, sizeof me->cpus, &me->cpus) != 0)
        memset(&me->cpus, 0xff, sizeof me->cpus); /* more CPUs than the set holds */
    me->cpu_quota = rcoll_cpu_share();
    me->file_size_limit = rcoll_file_size_limit();
    me->address_space_left = rcoll_address_space_left();
    me->locality = rcoll_locality_find("/sys/devices/system/cpu", &me->cpus);
}

int rcoll_identity_of_self(const char *hostname, int record, const char *more_settings,
                           struct rcoll_blob *blob)
{
    char settings[SETTINGS_BYTES];
    struct rcoll_identity me = {.rank = rcoll_job.rank,
                                .hostname = hostname,
                                .settings = settings,
                                .pid = getpid(),
                                .record = record,
                                .traced = rcoll_trace != NULL};
    if (me.rank == 0 && getrandom(me.secret, sizeof me.secret, 0) < 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot get random bytes for the job's secret: %m");
    describe_machine(&me);
    size_t used = (size_t)snprintf(settings, sizeof settings, "%s", more_settings);
    assert(used < sizeof settings);
    rcoll_settings_shared(settings + used, sizeof settings - used);
    int rc = rcoll_locality_pretend(&me.locality, rcoll_settings.pretend_hosts, me.rank);
    return rc < 0 ? rc : rcoll_identity_pack(&me, blob);
}

/* The protocol's number comes first in every version of rcoll, so that any two refuse each other. The host's
 * name should stay second, so that this version can say where a later one runs. */
int rcoll_identity_pack(const struct rcoll_identity *identity, struct rcoll_blob *blob)
{
    struct rcoll_packer packer = {0};
    rcoll_pack_raw(&packer, &(uint32_t){RCOLL_PROTOCOL}, sizeof(uint32_t));
    rcoll_pack_text(&packer, identity->hostname);
    rcoll_pack_text(&packer, identity->settings);
    rcoll_pack_number(&packer, identity->pid);
    rcoll_pack_number(&packer, identity->record);
    rcoll_pack_number(&packer, identity->traced);
    rcoll_pack_number(&packer, identity->locality.pretend_host);
    rcoll_pack_number(&packer, identity->locality.node);
    rcoll_pack_number(&packer, identity->locality.cache);
    rcoll_pack_raw(&packer, &identity->cpu_quota, sizeof identity->cpu_quota);
    rcoll_pack_number(&packer, (int64_t)identity->file_size_limit);
    rcoll_pack_number(&packer, (int64_t)identity->address_space_left);
    rcoll_pack_raw(&packer, identity->secret, identity->rank == 0 ? sizeof identity->secret : 0);
    rcoll_pack_raw(&packer, &identity->boot, sizeof identity->boot);
    rcoll_pack_number(&packer, (int64_t)identity->network);
    size_t cpu_bytes = sizeof identity->cpus;
    while (cpu_bytes > 0 && ((const char *)&identity->cpus)[cpu_bytes - 1] == 0)
        cpu_bytes--;
    rcoll_pack_raw(&packer, &identity->cpus, cpu_bytes);
    return rcoll_pack_end(&packer, blob);
}

int rcoll_identity_unpack(struct rcoll_blob blob, int rank, struct rcoll_identity *identity)
{
    if (!blob.data)
        return rcoll_fail(RCOLL_ERR_PEER, "rank %d ended before it joined the job", rank);
    struct rcoll_unpacker fields = rcoll_unpacker_of(blob);
    uint32_t protocol;
    rcoll_unpack_raw(&fields, &protocol, sizeof protocol);
    *identity = (struct rcoll_identity){.rank = rank, .hostname = rcoll_unpack_text(&fields)};
    identity->settings = rcoll_unpack_text(&fields);
    identity->pid = (int)rcoll_unpack_number(&fields);
    identity->record = (int)rcoll_unpack_number(&fields);
    identity->traced = rcoll_unpack_number(&fields);
    identity->locality.pretend_host = (int32_t)rcoll_unpack_number(&fields);
    identity->locality.node = (int32_t)rcoll_unpack_number(&fields);
    identity->locality.cache = (int32_t)rcoll_unpack_number(&fields);
    rcoll_unpack_raw(&fields, &identity->cpu_quota, sizeof identity->cpu_quota);
    identity->file_size_limit = (uint64_t)rcoll_unpack_number(&fields);
    identity->address_space_left = (uint64_t)rcoll_unpack_number(&fields);
    rcoll_unpack_raw(&fields, identity->secret, rank == 0 ? sizeof identity->secret : 0);
    rcoll_unpack_raw(&fields, &identity->boot, sizeof identity->boot);
    identity->network = (uint64_t)rcoll_unpack_number(&fields);
    rcoll_unpack_raw(&fields, &identity->cpus, rcoll_min(fields.left, sizeof identity->cpus));
    if (protocol != RCOLL_PROTOCOL || fields.bad)
        return rcoll_fail(RCOLL_ERR_SETTING, "rank %d on %.255s" RCOLL_OTHER_VERSION, rank,
                          *identity->hostname ? identity->hostname : "some host", rcoll_job.rank);
    return RCOLL_OK;
}
