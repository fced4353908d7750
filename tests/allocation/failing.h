/* Makes one allocation of rcoll's libraries fail. Those of PMIx, hwloc and the C library never do. */
#pragma once

/* Counts allocations from 1, starting now. The one with this number fails, and says so on stdout; if the
 * number is 0, none does. */
void fail_allocation(int number);
/* Stops counting and failing. Returns how many allocations were counted. */
int allocations_counted(void);
