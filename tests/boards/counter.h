#pragma once

#include "rcoll_ext.h"
#include "tests/mpi/ranks.h"

static inline uint64_t counter(const char *wanted)
{
    uint64_t value;
    const char *name;
    for (size_t i = 0; (name = rcoll_counter(i, &value)); i++)
        if (strcmp(name, wanted) == 0)
            return value;
    check_failed(__FILE__, __LINE__, "there is no counter %s", wanted);
}
