#include "tests/collectives/scenarios.h"

#define ROW(name) {#name, scenario_##name},

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {COLLECTIVE_SCENARIOS(ROW)};
    int status = run_scenarios(argc, argv, scenarios, LENGTH(scenarios));
    reduction_free_operators();
    return status;
}
