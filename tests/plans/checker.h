/* Runs every rank's plan in one process, on symbols in place of data, and proves it right or says why not. */
#pragma once

extern "C" {
#include "collectives/plan/plan.h"
}

#include "tests/plans/memory.h"

#include <array>

namespace plans
{

struct Rank {
    const rcoll_plan *plan = nullptr;
    rcoll_location location = {};
    int group = 0; /* for Cost::rounds_within_groups */
    std::array<Memory, RCOLL_BUFFERS> memory;
    Memory expected; /* in the output; where it holds nothing, anything will do */

    int host() const { return location.in[RCOLL_SCOPE_HOST]; }
};

struct Cost {
    int rounds = 0;               /* the longest chain of messages and board steps */
    int rounds_within_groups = 0; /* the most links of any chain that stay within a group */
    size_t bytes = 0;             /* the most that a rank sends in messages */
    size_t bytes_between_hosts = 0;
    size_t bytes_between_nodes = 0, bytes_between_caches = 0; /* these two count boards too */
    int slots_read = 0;    /* the most slots of other ranks that one rank reads on a board */
    size_t bytes_read = 0; /* the most bytes that it reads from them */
};

/* Throws a Fault for the first of these that fails:
 * - Steps stay within their buffers, and no two that the edges leave unordered touch the same byte unless
 *   both only read it.
 * - Sends and receives pair up with equal lengths, and the ranks of a host agree on each board step.
 * - Everything finishes though a send ends only with its receive, and a board step only with all the host's.
 * - Each output holds what is expected. In a barrier, each rank has heard from all. */
Cost check(std::vector<Rank> &ranks, bool barrier);

/* The first of those checks, for one rank. */
void check_spans(const rcoll_plan &plan, const std::array<Memory, RCOLL_BUFFERS> &memory);

} // namespace plans
