/* The sends whose request to send (RTS) awaits its answer, for all transports. Receivers may answer in any
 * order, so a send is found by a hash of its peer and its id, at a cost that does not grow with their number.
 *
 * While an outgoing is here, its `link` and the last two words of its `state` are in use. */
#pragma once

#include "runtime/transport/transport.h"

/* It never fails: with no memory for more buckets, the chains only get longer. */
void rcoll_awaiting_add(struct rcoll_outgoing *outgoing, int peer, uint64_t id);
/* NULL if there is none, so the id may be whatever the peer has sent. */
struct rcoll_outgoing *rcoll_awaiting_find(int peer, uint64_t id);
void rcoll_awaiting_remove(struct rcoll_outgoing *outgoing);
/* Moves all of a lost peer's to the end of a list. */
void rcoll_awaiting_take_all(int peer, struct rcoll_list *taken);
/* Forgets them all, and does not touch them. */
void rcoll_awaiting_close(void);
