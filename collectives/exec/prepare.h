/* Finds or builds the run for a call. A run is a plan together with the state needed to execute it. Each
 * communicator caches its latest runs, so a repeated call is not checked or planned again, and allocates
 * nothing. */
#pragma once

#include "collectives/exec/between.h"
#include "collectives/exec/run.h"

/* Whether a call would use a board if it had one, and if its algorithm can. */
bool rcoll_suits_board(const rcoll_call *call);

/* On success the run has the call's buffers and operator, and belongs to the caller until rcoll_run_release.
 * `board` may be NULL. Except for a persistent call, it is the communicator's. */
int rcoll_run_prepare(const rcoll_call *call, int label, rcoll_form form, rcoll_comm *comm,
                      struct rcoll_board *board, struct rcoll_run **run);
int rcoll_run_prepare_between(const rcoll_call *call, const struct rcoll_between *between, rcoll_form form,
                              rcoll_comm *comm, struct rcoll_run **run);
void rcoll_run_release(struct rcoll_run *run);

/* Destroys a communicator's cached runs. */
void rcoll_run_cache_clear(rcoll_comm *comm);
/* At finalize, after every communicator's runs have been cleared. */
void rcoll_run_cache_close(void);
