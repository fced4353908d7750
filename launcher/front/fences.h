/* A PMIx fence across hosts is an allgather: each host with a member sends its contribution, and gets all of
 * them once the last has arrived. */
#pragma once

#include "launcher/common/wire.h"

/* Returns false if the message is invalid. */
bool rcoll_fences_enter(int host, const struct message *message);
/* Notes that a rank has ended, and fails the job if a fence can now never end. */
void rcoll_fences_leave(int rank);
/* The rank has died, and fences go on without it. */
void rcoll_fences_excuse(int rank);
