#include "tests/messages/scenarios.h"

#define ROW(name) {#name, scenario_##name},

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {MESSAGE_SCENARIOS(ROW){0}};
    return run_scenarios(argc, argv, scenarios);
}
