/* The one way in for every collective, in every form. The library's lock is held. */
#pragma once

#include "collectives/select/select.h"
#include "runtime/comm/comm.h"

/* `label` is what a report of a mismatch calls it: the collective itself, or an rcoll_label. */
int rcoll_collective_submit(const rcoll_call *call, int label, rcoll_comm *comm, rcoll_form form,
                            rcoll_request **request);
/* For a running collective that writes the id of a new communicator. The request keeps that communicator
 * alive, and calls rcoll_comm_id_known when it ends. */
void rcoll_collective_creates(rcoll_request *request, rcoll_comm *comm);

/* Collective. A communicator's first blocking collective does this, so that boards go to those that use them.
 */
int rcoll_ask_for_board(rcoll_comm *comm);
/* NULL undoes the choice. */
int rcoll_choose_algorithm(rcoll_comm *comm, rcoll_collective collective,
                           const struct rcoll_algorithm *algorithm);
