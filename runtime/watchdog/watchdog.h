/* Looks after waits that last: asks whether the ranks agree, gives notice of a stall, and times out. */
#pragma once

void rcoll_watch_open(void);
