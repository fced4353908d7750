/* Looks after waits that last. It publishes them in the rank's status record, has the ranks of a collective
 * check that they agree, gives notice of a stall if the launcher does not, and applies RCOLL_TIMEOUT. */
#pragma once

void rcoll_watchdog_open(void);
void rcoll_watchdog_close(void);
