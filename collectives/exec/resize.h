/* Adapts the plan of an alltoallv to new counts, which many programs change at every call. As long as the
 * same blocks are empty, only the spans of the steps change. */
#pragma once

#include "collectives/plan/plan.h"

/* Whether each step of a plan for these blocks moves a whole block, straight to where it belongs. */
bool rcoll_plan_is_resizable(const struct rcoll_plan *plan, const rcoll_block *inputs,
                             const rcoll_block *outputs);
bool rcoll_same_blocks_are_empty(const rcoll_block *first, const rcoll_block *second, int count);
void rcoll_plan_resize(struct rcoll_plan *plan, const rcoll_block *inputs, const rcoll_block *outputs);
