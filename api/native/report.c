/* RCOLL_REPORT: where each rank ran, and how much it exchanged with whom. Rank 0 prints it all, in order. */
#include "api/native/api.h"

#include "runtime/base/counters.h"
#include "runtime/base/settings.h"
#include "runtime/memory/cache.h"
#include "runtime/p2p/p2p.h"
#include "runtime/transport/shm/board.h"
#include "runtime/transport/shm/cross_memory.h"

#include <hwloc.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>

static void print_cpus(FILE *stream)
{
    cpu_set_t allowed;
    char list[256] = "unknown";
    hwloc_bitmap_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? hwloc_bitmap_alloc() : NULL;
    for (unsigned cpu = 0; cpus && cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            hwloc_bitmap_set(cpus, cpu);
    if (cpus)
        hwloc_bitmap_list_snprintf(list, sizeof list, cpus);
    hwloc_bitmap_free(cpus);
    fputs(list, stream);
}

static const char *device_to(int peer)
{
    const struct rcoll_transport *transport = rcoll_peer_transport(peer);
    return rcoll_peer_is_connected(peer) && transport->device ? transport->device(peer) : NULL;
}

/* The fast paths within a host that this rank had to do without. */
static void describe_slow_paths(FILE *stream)
{
    for (int peer = 0; rcoll_settings.cross_memory && peer < rcoll_job.size; peer++) {
        const char *refusal =
            rcoll_peer_transport(peer)->shares_memory ? rcoll_cross_memory_refusal(peer) : NULL;
        if (refusal) {
            fprintf(stream, "rcoll:   cross-memory copies from rank %d are refused: %s\n", peer, refusal);
            break;
        }
    }
    if (rcoll_boards.denied)
        fprintf(stream,
                "rcoll:   communicators that got no board, and used messages: %" PRIu64
                " (the host has %d boards; %s)\n",
                rcoll_boards.denied, rcoll_boards.count,
                rcoll_boards.count < rcoll_settings.boards
                    ? "'ulimit -f' or 'ulimit -v' leaves room for no more"
                    : "raise RCOLL_BOARDS");
}

static void describe_rank(FILE *stream)
{
    const char *device = NULL;
    for (int peer = 0; !device && peer < rcoll_job.size; peer++)
        device = device_to(peer);
    fprintf(stream, "rcoll: rank %d on %s, CPUs ", rcoll_job.rank, rcoll_hostname(rcoll_job.rank));
    print_cpus(stream);
    const struct rcoll_member *me = &rcoll_job.members[rcoll_job.rank];
    fprintf(stream, ", NUMA group %d, cache group %d, device %s, %s kernels\n", me->node, me->cache,
            device ? device : "none", rcoll_kernels_form());
    for (int peer = 0; peer < rcoll_job.size; peer++) {
        const struct rcoll_traffic *traffic = rcoll_peer_traffic(peer);
        if (peer == rcoll_job.rank)
            continue;
        device = device_to(peer);
        fprintf(stream, "rcoll:   to rank %d by %s%s%s: sent %" PRIu64 " bytes, received %" PRIu64 "\n", peer,
                rcoll_peer_transport(peer)->name, device ? " " : "", device ? device : "",
                traffic->bytes_sent, traffic->bytes_received);
    }
    if (rcoll_counters.board_bytes)
        fprintf(stream, "rcoll:   to its host by shm boards: sent %" PRIu64 " bytes\n",
                rcoll_counters.board_bytes);
    rcoll_cache_report(stream);
    describe_slow_paths(stream);
    if (rcoll_thread_failure())
        fprintf(stream, "rcoll:   no progress thread, so data moved only inside calls: %s\n",
                rcoll_thread_failure());
}

void rcoll_report(void)
{
    enum { LINE_BYTES = 512 };
    rcoll_comm *world = rcoll_world();
    size_t capacity = ((size_t)rcoll_job.size + 7) * LINE_BYTES;
    char *text = calloc(1, capacity);
    FILE *stream = text ? fmemopen(text, capacity - 1, "w") : NULL;
    if (stream) {
        describe_rank(stream);
        fclose(stream);
    }
    if (rcoll_job.rank != 0 &&
        rcoll_setup_send(world, RCOLL_FOR_REPORT, 0, 0, text, text ? strlen(text) + 1 : 0) == RCOLL_OK)
        capacity = 0;
    /* After a failure, each rank speaks for itself. */
    for (int rank = 1; text && capacity; rank++) {
        fputs(text, stderr);
        *text = '\0';
        if (rcoll_job.rank != 0 || rank == rcoll_job.size ||
            rcoll_setup_recv(world, RCOLL_FOR_REPORT, rank, 0, text, capacity - 1) < 0)
            break;
    }
    free(text);
}
