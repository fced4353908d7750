/* The cost at the top of each algorithm's file, as arithmetic. */
#pragma once

#include "tests/plans/cases.h"

namespace plans
{

struct Claim {
    const char *file;  /* in collectives/algorithms, less ".c" */
    const char *words; /* what follows "Cost: " there */
    Cost (*limit)(const Case &c);
};

extern const std::vector<Claim> claims;

/* Null if there is none. */
const Claim *claim_for(rcoll_collective collective, const std::string &algorithm);

} // namespace plans
