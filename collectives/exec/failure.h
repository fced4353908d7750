/* Ends a communicator's collectives promptly when one of them needs a rank that has died. */
#pragma once

#include "collectives/state.h"

void rcoll_collective_failures_open(void);
/* For a collective that needs a peer which has finalized or failed. It ends all collectives on `comm`. */
void rcoll_collective_peer_gone(rcoll_comm *comm, int peer);
/* Ends the collectives if the call that is about to begin has failed at another rank. */
void rcoll_check_next_collective(rcoll_comm *comm);
/* For a collective that has failed, and yet still waits for its messages to be taken. */
void rcoll_collective_release_sends(const rcoll_comm *comm);
