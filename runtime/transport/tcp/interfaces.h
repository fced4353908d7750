/* Finds the addresses at which this rank can be reached, and what makes one better than another. */
#pragma once

#include "runtime/transport/tcp/addresses.h"

/* Lists those that RCOLL_TCP_INTERFACES and RCOLL_TCP_EXCLUDE allow, or loopback if the job is on one
 * machine. Only a host's lowest rank fills in `named` and `megabits`, so that a large job does not flood the
 * name service. The list is never empty, unless an error is returned. */
int rcoll_interfaces_list(struct rcoll_addresses *found);
/* The speed per second of the interface that has this address, or 0 if that is unknown. */
uint32_t rcoll_interface_megabits(const char *address);
