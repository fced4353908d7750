#include "collectives/select/select.h"

#include "collectives/select/tuning.h"
#include "runtime/status/signature.h"

static enum rcoll_place place_of(const struct rcoll_plan_parameters *parameters,
                                 const struct rcoll_task *task)
{
    if (task->on_board && parameters->has_board)
        return RCOLL_ON_BOARD;
    return parameters->placement->hosts.count == 1 ? RCOLL_ON_HOST : RCOLL_ON_NETWORK;
}

static bool place_matches(enum rcoll_place place, const struct rcoll_plan_parameters *parameters,
                          const struct rcoll_task *task)
{
    if (place == RCOLL_ON_CROWDED_BOARD)
        return parameters->crowded && place_of(parameters, task) == RCOLL_ON_BOARD;
    return place == RCOLL_ANYWHERE || place == place_of(parameters, task);
}

const char *rcoll_selection_place(const struct rcoll_plan_parameters *parameters,
                                  const struct rcoll_task *task)
{
    return rcoll_place_names[place_of(parameters, task)];
}

const struct rcoll_algorithm *rcoll_select(const struct rcoll_plan_parameters *parameters,
                                           const struct rcoll_task *task)
{
    rcoll_collective family = rcoll_traits[task->collective].family;
    for (int i = 0; !task->counts_are_local && i < rcoll_tuning.rule_count; i++) {
        const struct rcoll_rule *rule = &rcoll_tuning.rules[i];
        if (rule->algorithm->family == family && place_matches(rule->place, parameters, task) &&
            (size_t)task->team.size >= rule->fewest_ranks && (size_t)task->team.size <= rule->ranks &&
            task->block_bytes <= rule->bytes && rcoll_algorithm_fits(rule->algorithm, parameters, task))
            return rule->algorithm;
    }
    return rcoll_algorithm_at(family, 0);
}

const struct rcoll_algorithm *rcoll_selection_override(rcoll_collective family)
{
    return rcoll_tuning.overrides[family];
}
