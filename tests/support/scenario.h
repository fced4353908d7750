/* A rank program has a table of scenarios, and its arguments name those that it runs. */
#pragma once

#include "tests/support/check.h"

#include <string.h>

struct scenario {
    const char *name; /* NULL ends a table */
    void (*run)(void);
};

/* The row of a scenario that is named after its function. */
/* clang-format off */
#define SCENARIO(function) {#function, function}
/* clang-format on */

/* Ends the rank if there is none. `name` is NULL if the argument is missing. */
static inline const struct scenario *find_scenario(const struct scenario *table, const char *name)
{
    CHECK_THAT(name, "an argument must name a scenario");
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    check_failed(__FILE__, __LINE__, "there is no scenario called %s", name);
}
