/* The algorithms by name, and the selection of one. Selection depends only on values that are equal on all
 * the ranks that build a task, so they all select the same algorithm. */
#pragma once

#include "collectives/algorithms/algorithms.h"

/* The condition under which an algorithm can be used. */
enum rcoll_need {
    RCOLL_NEEDS_NOTHING,
    RCOLL_NEEDS_POWER_OF_TWO,
    RCOLL_NEEDS_ALL_RANKS,       /* the team is the whole communicator */
    RCOLL_NEEDS_GROUPS_IN_HOST,  /* the whole communicator, in several groups on one host */
    RCOLL_NEEDS_GROUPS_ON_HOSTS, /* the whole communicator, in groups on several hosts */
    RCOLL_NEEDS_SPLIT_HOSTS,     /* all ranks, hosts that the fixed order splits up, and a bounded input */
    RCOLL_NEEDS_ROOM_TO_SORT,    /* all ranks, in groups on several hosts, and a bounded input */
    RCOLL_NEEDS_EXACT,           /* the order of operands cannot change the result */
};

struct rcoll_algorithm {
    rcoll_collective family;
    const char *name;
    rcoll_builder *build;
    enum rcoll_need need;
};

/* The collective whose algorithms and selection rules this one uses: allgather for allgatherv, say. A
 * collective in which no rank knows all the counts, such as gatherv, has its own. */
rcoll_collective rcoll_algorithm_family(rcoll_collective collective);
/* Enumerates a collective's algorithms. Returns NULL after the last. */
const struct rcoll_algorithm *rcoll_algorithm_at(rcoll_collective collective, size_t index);
int rcoll_algorithm_find(rcoll_collective collective, const char *name, const struct rcoll_algorithm **found);
bool rcoll_algorithm_fits(const struct rcoll_algorithm *algorithm,
                          const struct rcoll_plan_parameters *parameters, const struct rcoll_task *task);

/* What RCOLL_ALGORITHM asks for, or NULL. */
const struct rcoll_algorithm *rcoll_selection_override(rcoll_collective family);
const struct rcoll_algorithm *rcoll_select(const struct rcoll_plan_parameters *parameters,
                                           const struct rcoll_task *task);
/* The word that tuning tables have for where a task runs. */
const char *rcoll_selection_place(const struct rcoll_plan_parameters *parameters,
                                  const struct rcoll_task *task);

/* Builds a task with the algorithm that the table selects. */
rcoll_builder rcoll_build_selected;
/* Appends the steps for a call that has been checked. `wanted`, unless NULL, is used if it fits. */
void rcoll_plan_call(struct rcoll_plan *plan, const rcoll_call *call, const struct rcoll_algorithm *wanted);
