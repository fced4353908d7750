/* The inputs to the selection of an algorithm: RCOLL_ALGORITHM, and the rules of RCOLL_TUNING and of the
 * built-in table. */
#pragma once

#include "collectives/select/select.h"
#include "runtime/status/signature.h"

enum rcoll_place {
    RCOLL_ANYWHERE,
    RCOLL_ON_BOARD,
    RCOLL_ON_CROWDED_BOARD, /* rules for any board apply there too */
    RCOLL_ON_HOST,
    RCOLL_ON_NETWORK,
    RCOLL_PLACES,
};
extern const char *const rcoll_place_names[RCOLL_PLACES];

struct rcoll_rule {
    const struct rcoll_algorithm *algorithm;
    enum rcoll_place place;
    size_t fewest_ranks, ranks, bytes;
};

struct rcoll_tuning {
    struct rcoll_rule *rules; /* in the order in which they are tried */
    int rule_count;
    const struct rcoll_algorithm *overrides[RCOLL_COLLECTIVE_COUNT];
};
extern struct rcoll_tuning rcoll_tuning;

/* `hash` is of the rules in RCOLL_TUNING, or 0. */
int rcoll_tuning_load(uint64_t *hash);
void rcoll_tuning_unload(void);
