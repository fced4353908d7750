/* Barrier for any p. After the round with gap g, a rank has heard from the 2g ranks up to itself.
 *
 * Cost: L rounds. */
#include "collectives/algorithms/algorithms.h"

void rcoll_dissemination(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_team *team = &task->team;
    for (int gap = 1; gap < team->size; gap *= 2) {
        if (gap > 1)
            rcoll_plan_fence(plan);
        rcoll_plan_send(plan, task->input.whole, rcoll_member_around(team, team->me + gap));
        rcoll_plan_recv(plan, task->output.whole, rcoll_member_around(team, team->me - gap));
    }
}
