/* Handles waits that last. It publishes them in the rank's status record, has the ranks of a collective
 * compare their histories, prints a stall notice if the launcher does not, and applies RCOLL_TIMEOUT. */
#pragma once

void rcoll_watchdog_open(void);
void rcoll_watchdog_close(void);
