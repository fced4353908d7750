#include "tests/collectives/scenarios.h"

#define ROW(name) {#name, scenario_##name},

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {COLLECTIVE_SCENARIOS(ROW){0}};
    int status = run_scenarios(argc, argv, scenarios);
    reduction_free_operators();
    return status;
}
