/* The entry point of every collective, whether blocking, non-blocking or persistent. The caller holds the
 * library's lock. */
#pragma once

#include "collectives/select/select.h"
#include "runtime/comm/comm.h"

/* `label` names the call in a report of a mismatch. It is the collective itself, or an rcoll_label. */
int rcoll_collective_submit(const rcoll_call *call, int label, rcoll_comm *comm, rcoll_form form,
                            rcoll_request **request);
int rcoll_collective_submit_layout(const rcoll_call *call, const rcoll_layout *const *input_layouts,
                                   const rcoll_layout *const *output_layouts, rcoll_comm *comm,
                                   rcoll_form form, rcoll_request **request);
int rcoll_collective_submit_between(const rcoll_call *call, int boundary, size_t remote_bytes,
                                    const rcoll_layout *const *input_layouts,
                                    const rcoll_layout *const *output_layouts, rcoll_comm *comm,
                                    rcoll_form form, rcoll_request **request);
/* For a running collective that writes the id of a new communicator. The request keeps that communicator
 * alive, and calls rcoll_comm_id_known when it ends. */
void rcoll_collective_creates(rcoll_request *request, rcoll_comm *comm);

/* Gives a communicator a board on each host, if one is free. All its ranks must call this, but none waits. A
 * communicator's first blocking or non-blocking collective calls it, so that the few boards go to the
 * communicators that use them. */
int rcoll_ask_for_board(rcoll_comm *comm);
/* Sets the algorithm that a communicator uses for a collective. NULL restores automatic selection. */
int rcoll_choose_algorithm(rcoll_comm *comm, rcoll_collective collective,
                           const struct rcoll_algorithm *algorithm);
