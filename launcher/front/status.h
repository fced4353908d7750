/* Shows who waits for whom: in a stall, on SIGUSR1, and to "rdmarun --status". */
#pragma once

#include "launcher/common/wire.h"

void rcoll_status_start(void);
void rcoll_status_on_stall(const struct message *stall);
/* Returns false if the message is invalid. */
bool rcoll_status_on_record(const struct message *record);

/* Shows the user's jobs whose rdmarun runs on this host, and exits. */
__attribute__((noreturn)) void rcoll_status_show_jobs(void);
