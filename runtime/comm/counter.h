/* A communicator's counter, which lies at its rank 0. It is the shared pointer of an MPI file. */
#pragma once

#include "runtime/comm/comm.h"

void rcoll_comm_counters_open(void);
/* As rcoll_comm_fetch_add, with the library's lock held. */
int rcoll_comm_counter_add(rcoll_comm *comm, int64_t amount, int64_t *before);
