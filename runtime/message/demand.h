/* Connections on demand, as messages see them. A rank starts with some peers unconnected. The first message
 * to one is a greeting, so both ends know that they are connected. What is said to everyone (a goodbye, a
 * failure) is said only to those, and to the others if they turn up. */
#pragma once

#include "runtime/message/context.h"
#include "runtime/message/peer.h"
#include "runtime/message/progress.h"

extern int rcoll_unconnected_peers;

void rcoll_demand_open(void);
/* Begins to connect to a peer if it is unconnected. Returns whether messages can be sent to it. */
bool rcoll_peer_meet(int peer);
/* For a wait that lasts: connects to its peer, or to some member if any will do, in case they have gone. */
void rcoll_demand_attend(const struct rcoll_context *context, int peer);

/* Says goodbye to every peer that is connected, now or later. */
void rcoll_say_goodbye(void);
/* Stays to answer new connections until every rank has said its goodbyes and heard its own. */
void rcoll_demand_linger(rcoll_describer *describe);
