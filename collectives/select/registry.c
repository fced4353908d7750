/* Every algorithm, under the name that settings and tuning tables use for it. */
#include "collectives/select/select.h"
#include "runtime/base/error.h"
#include "runtime/status/signature.h"

#include <stdio.h>
#include <string.h>

/* A collective's first algorithm must need nothing, as it is used when no rule matches. "grouped" and
 * "two_level" are the same idea, on one host and on several, so they share their builders. */
static const struct rcoll_algorithm algorithms[] = {
    {RCOLL_BARRIER, "direct", rcoll_direct, RCOLL_NEEDS_NOTHING},
    {RCOLL_BARRIER, "grouped", rcoll_grouped, RCOLL_NEEDS_GROUPS_IN_HOST},
    {RCOLL_BARRIER, "dissemination", rcoll_dissemination, RCOLL_NEEDS_NOTHING},
    {RCOLL_BARRIER, "two_level", rcoll_grouped, RCOLL_NEEDS_GROUPS_ON_HOSTS},
    {RCOLL_BARRIER, "knomial", rcoll_knomial, RCOLL_NEEDS_NOTHING},

    {RCOLL_BCAST, "direct", rcoll_direct, RCOLL_NEEDS_NOTHING},
    {RCOLL_BCAST, "binomial", rcoll_binomial_bcast, RCOLL_NEEDS_NOTHING},
    {RCOLL_BCAST, "sliced", rcoll_sliced, RCOLL_NEEDS_NOTHING},
    {RCOLL_BCAST, "chain", rcoll_chain, RCOLL_NEEDS_NOTHING},
    {RCOLL_BCAST, "two_level", rcoll_two_level_bcast, RCOLL_NEEDS_GROUPS_ON_HOSTS},
    {RCOLL_BCAST, "multicast", rcoll_multicast_bcast, RCOLL_NEEDS_ALL_RANKS},
    {RCOLL_BCAST, "knomial", rcoll_knomial, RCOLL_NEEDS_NOTHING},
    {RCOLL_BCAST, "multitree", rcoll_multitree_bcast, RCOLL_NEEDS_NOTHING},

    {RCOLL_ALLREDUCE, "direct", rcoll_direct, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLREDUCE, "grouped", rcoll_grouped, RCOLL_NEEDS_GROUPS_IN_HOST},
    {RCOLL_ALLREDUCE, "doubling", rcoll_doubling, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLREDUCE, "halving", rcoll_halving, RCOLL_NEEDS_POWER_OF_TWO},
    {RCOLL_ALLREDUCE, "folding", rcoll_halving, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLREDUCE, "sliced", rcoll_sliced, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLREDUCE, "ring", rcoll_ring_allreduce, RCOLL_NEEDS_EXACT},
    {RCOLL_ALLREDUCE, "two_level", rcoll_grouped, RCOLL_NEEDS_GROUPS_ON_HOSTS},
    {RCOLL_ALLREDUCE, "knomial", rcoll_knomial, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLREDUCE, "multitree", rcoll_multitree, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLREDUCE, "subtrees", rcoll_subtrees_reduce, RCOLL_NEEDS_SPLIT_HOSTS},

    {RCOLL_REDUCE, "direct", rcoll_direct, RCOLL_NEEDS_NOTHING},
    {RCOLL_REDUCE, "grouped", rcoll_grouped, RCOLL_NEEDS_GROUPS_IN_HOST},
    {RCOLL_REDUCE, "tree", rcoll_tree_reduce, RCOLL_NEEDS_NOTHING},
    {RCOLL_REDUCE, "sliced", rcoll_sliced, RCOLL_NEEDS_NOTHING},
    {RCOLL_REDUCE, "two_level", rcoll_grouped, RCOLL_NEEDS_GROUPS_ON_HOSTS},
    {RCOLL_REDUCE, "knomial", rcoll_knomial, RCOLL_NEEDS_NOTHING},
    {RCOLL_REDUCE, "multitree", rcoll_multitree, RCOLL_NEEDS_NOTHING},
    {RCOLL_REDUCE, "subtrees", rcoll_subtrees_reduce, RCOLL_NEEDS_SPLIT_HOSTS},

    {RCOLL_REDUCE_SCATTER, "direct", rcoll_direct, RCOLL_NEEDS_NOTHING},
    {RCOLL_REDUCE_SCATTER, "grouped", rcoll_two_level_reduce_scatter, RCOLL_NEEDS_GROUPS_IN_HOST},
    {RCOLL_REDUCE_SCATTER, "tree", rcoll_tree_reduce_scatter, RCOLL_NEEDS_NOTHING},
    {RCOLL_REDUCE_SCATTER, "two_level", rcoll_two_level_reduce_scatter, RCOLL_NEEDS_GROUPS_ON_HOSTS},
    {RCOLL_REDUCE_SCATTER, "multitree", rcoll_multitree_reduce_scatter, RCOLL_NEEDS_NOTHING},
    {RCOLL_REDUCE_SCATTER, "subtrees", rcoll_subtrees_reduce_scatter, RCOLL_NEEDS_SPLIT_HOSTS},

    {RCOLL_SCAN, "doubling", rcoll_doubling_scan, RCOLL_NEEDS_NOTHING},
    {RCOLL_SCAN, "sliced", rcoll_sliced_scan, RCOLL_NEEDS_NOTHING},

    {RCOLL_GATHER, "direct", rcoll_direct, RCOLL_NEEDS_NOTHING},
    {RCOLL_GATHER, "binomial", rcoll_binomial_gather, RCOLL_NEEDS_NOTHING},
    {RCOLL_GATHER, "knomial", rcoll_knomial, RCOLL_NEEDS_NOTHING},
    {RCOLL_GATHER, "two_level", rcoll_two_level_rooted, RCOLL_NEEDS_GROUPS_ON_HOSTS},

    {RCOLL_SCATTER, "direct", rcoll_direct, RCOLL_NEEDS_NOTHING},
    {RCOLL_SCATTER, "binomial", rcoll_binomial_scatter, RCOLL_NEEDS_NOTHING},
    {RCOLL_SCATTER, "knomial", rcoll_knomial, RCOLL_NEEDS_NOTHING},
    {RCOLL_SCATTER, "two_level", rcoll_two_level_rooted, RCOLL_NEEDS_GROUPS_ON_HOSTS},

    {RCOLL_ALLGATHER, "direct", rcoll_direct, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLGATHER, "grouped", rcoll_two_level_allgather, RCOLL_NEEDS_GROUPS_IN_HOST},
    {RCOLL_ALLGATHER, "bruck", rcoll_bruck_allgather, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLGATHER, "ring", rcoll_ring_allgather, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLGATHER, "two_level", rcoll_two_level_allgather, RCOLL_NEEDS_GROUPS_ON_HOSTS},
    {RCOLL_ALLGATHER, "k_bruck", rcoll_k_bruck_allgather, RCOLL_NEEDS_NOTHING},

    {RCOLL_ALLTOALL, "direct", rcoll_direct, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLTOALL, "bruck", rcoll_bruck_alltoall, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLTOALL, "k_bruck", rcoll_k_bruck_alltoall, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLTOALL, "two_level", rcoll_two_level_alltoall, RCOLL_NEEDS_ROOM_TO_SORT},

    {RCOLL_GATHERV, "direct", rcoll_direct, RCOLL_NEEDS_NOTHING},
    {RCOLL_SCATTERV, "direct", rcoll_direct, RCOLL_NEEDS_NOTHING},
    {RCOLL_ALLTOALLV, "direct", rcoll_direct, RCOLL_NEEDS_NOTHING},
    {RCOLL_NEIGHBORS, "direct", rcoll_sparse, RCOLL_NEEDS_NOTHING},
};

rcoll_collective rcoll_algorithm_family(rcoll_collective collective)
{
    return rcoll_traits[collective].counts_are_local ? collective : rcoll_traits[collective].family;
}

const struct rcoll_algorithm *rcoll_algorithm_at(rcoll_collective collective, size_t index)
{
    rcoll_collective family = rcoll_algorithm_family(collective);
    for (size_t i = 0; i < RCOLL_LENGTH(algorithms); i++)
        if (algorithms[i].family == family && index-- == 0)
            return &algorithms[i];
    return NULL;
}

int rcoll_algorithm_find(rcoll_collective collective, const char *name, const struct rcoll_algorithm **found)
{
    char names[256] = "";
    for (size_t i = 0; (*found = rcoll_algorithm_at(collective, i)); i++) {
        if (strcmp((*found)->name, name) == 0)
            return RCOLL_OK;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", (*found)->name);
    }
    return rcoll_fail(RCOLL_ERR_ARGUMENT, "'%s' is no algorithm for %s, which has %s", name,
                      rcoll_traits[collective].name, names);
}

/* `subtrees` and the two-level alltoall keep copies of the whole input, on every rank of a host. These limits
 * bound that scratch. The second admits blocks of 2 KiB among 10,000 ranks. */
enum { LONGEST_IN_SUBTREES = 4 << 20, LONGEST_SORTED = 20 << 20 };

/* Long data is shared among as many ranks of each host as the smallest host has. On a much larger host, those
 * few would collect many times the data's length each. */
static bool can_share_evenly(const struct rcoll_partition *hosts, size_t bytes)
{
    for (int i = 0; bytes > 4 * (size_t)RCOLL_SHORT_BYTES && i < hosts->count; i++)
        if (rcoll_group_team(hosts, i).size > 3 * hosts->smallest)
            return false;
    return true;
}

bool rcoll_algorithm_fits(const struct rcoll_algorithm *algorithm,
                          const struct rcoll_plan_parameters *parameters, const struct rcoll_task *task)
{
    bool all_ranks = task->team.size == parameters->placement->size && !task->team.ranks;
    int groups = rcoll_groups_for(parameters, task->block_bytes)->count;
    bool grouped = all_ranks && groups > 1 && groups < parameters->placement->size;
    const struct rcoll_partition *hosts = &parameters->placement->hosts;
    switch (algorithm->need) {
    case RCOLL_NEEDS_POWER_OF_TWO: return task->team.size == rcoll_floor_pow2(task->team.size);
    case RCOLL_NEEDS_ALL_RANKS: return all_ranks;
    case RCOLL_NEEDS_GROUPS_IN_HOST: return grouped && hosts->count == 1;
    case RCOLL_NEEDS_GROUPS_ON_HOSTS: return grouped && hosts->count > 1;
    case RCOLL_NEEDS_ROOM_TO_SORT:
        return grouped && hosts->count > 1 && task->block_bytes <= LONGEST_SORTED / (size_t)task->team.size;
    case RCOLL_NEEDS_SPLIT_HOSTS:
        return all_ranks && hosts->count > 1 && groups > hosts->count &&
               task->input.whole.bytes <= LONGEST_IN_SUBTREES &&
               can_share_evenly(hosts, task->input.whole.bytes);
    case RCOLL_NEEDS_EXACT: return parameters->exact;
    default: return true;
    }
}
