/* Gives the plan of an alltoallv other blocks. Programs change their counts at every call, and while the same
 * blocks are empty, the steps stay the same but for their spans. */
#pragma once

#include "collectives/plan/plan.h"

/* Whether each step of a plan for these blocks moves a whole block, straight to where it belongs. */
bool rcoll_plan_is_resizable(const struct rcoll_plan *plan, const rcoll_block *inputs,
                             const rcoll_block *outputs);
bool rcoll_same_blocks_are_empty(const rcoll_block *first, const rcoll_block *second, int count);
void rcoll_plan_resize(struct rcoll_plan *plan, const rcoll_block *inputs, const rcoll_block *outputs);
