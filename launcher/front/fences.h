/* Joins the shares that hosts bring to a PMIx fence, and gives each of them the whole. */
#pragma once

#include "launcher/common/wire.h"

/* Returns false if the message makes no sense. */
bool rcoll_fences_enter(int host, const struct message *message);
/* Notes that a rank has ended, and fails the job if a fence can now never end. */
void rcoll_fences_leave(int rank);
