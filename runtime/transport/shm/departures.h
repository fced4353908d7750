/* Finds the ranks of this host that have ended.
 *
 * Only the kernel knows, and asking it about one rank takes a system call that walks the locks of all. So the
 * ranks share the asking. Each rank's turn to be asked about comes once in a tenth of a second, and whoever
 * looks next asks about all whose turns have come. The answers are kept in shared memory. */
#pragma once

#include <stdbool.h>

/* Comes before the segment is attached. */
void rcoll_departures_reserve(void);
/* Returns false for as long as no rank of the host has ended or given up on another. */
bool rcoll_departures_look(void);
/* Asks the kernel about one rank now, without waiting for its turn. */
void rcoll_departures_ask(int local_rank);
bool rcoll_departures_has_ended(int local_rank);
/* Call after giving up on a neighbour. */
void rcoll_departures_announce(void);
