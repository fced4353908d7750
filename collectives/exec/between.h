/* Checks a collective between two groups, and works out this rank's part in it. */
#pragma once

#include "collectives/algorithms/between.h"
#include "collectives/exec/view.h"

/* Fills in *between, and clears the arguments in *call that this rank ignores. */
int rcoll_between_describe(rcoll_call *call, int boundary, size_t remote_bytes, const rcoll_comm *comm,
                           struct rcoll_between *between);
/* As rcoll_view_create. */
int rcoll_between_view(rcoll_call *call, struct rcoll_between *between, enum rcoll_buffer_id side,
                       const rcoll_layout *const *layouts, const rcoll_comm *comm, struct rcoll_view **view);
struct rcoll_signature rcoll_between_signature(const rcoll_call *call, const struct rcoll_between *between,
                                               rcoll_form form);
