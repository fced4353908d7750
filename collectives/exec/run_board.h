/* The board's side of a run. */
#pragma once

#include "collectives/exec/run.h"

/* Works out, once, where each piece of the plan's exchanges goes. The memory is the plan's. */
int rcoll_run_prepare_board(struct rcoll_run *run);
/* Returns once that exchange is over or the context has failed. */
void rcoll_run_on_board(struct rcoll_run *run, uint32_t exchange);
/* For a request: does what can be done of an exchange without waiting, up to about a slice. Returns whether
 * the exchange is over, and sets *moved if it did anything. */
bool rcoll_run_try_board(struct rcoll_run *run, uint32_t exchange, bool *moved);
