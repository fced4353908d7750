/* The algorithms by name, and the table that selects one. It is keyed only on what is equal on all ranks. */
#pragma once

#include "collectives/algorithms/algorithms.h"

enum rcoll_need {
    RCOLL_NEEDS_NOTHING,
    RCOLL_NEEDS_POWER_OF_TWO,
    RCOLL_NEEDS_ALL_RANKS,       /* so it cannot be part of another algorithm */
    RCOLL_NEEDS_GROUPS_IN_HOST,  /* and all ranks, on one host */
    RCOLL_NEEDS_GROUPS_ON_HOSTS, /* and all ranks, on several */
    RCOLL_NEEDS_EXACT,           /* it does not keep the fixed order */
};

struct rcoll_algorithm {
    rcoll_collective family;
    const char *name;
    rcoll_builder *build;
    enum rcoll_need need;
};

/* The collective whose algorithms, and choice among them, this one shares. Where no rank knows all the
 * counts, that is itself. */
rcoll_collective rcoll_algorithm_family(rcoll_collective collective);
/* NULL past the last. */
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

/* Appends the steps for a call whose arguments have been checked. `wanted`, unless NULL, is used if it fits.
 */
void rcoll_plan_call(struct rcoll_plan *plan, const rcoll_call *call, const struct rcoll_algorithm *wanted);
