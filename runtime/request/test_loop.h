/* A program that tests in a loop, and does little else, is waiting. Such a loop gets what any wait gets: a
 * place in the trace, a stall notice and a timeout. */
#pragma once

#include "runtime/message/progress.h"

/* For each test or probe that found nothing. `hopeless` says that the ranks that could end the wait have
 * finalized. Returns true if the caller is to fail the operation for that reason, as a wait would. */
bool rcoll_tested_in_vain(rcoll_describer *describe, void *subject, bool hopeless);

/* For a test that succeeded, or a wait. */
static inline void rcoll_end_test_loop(void)
{
    rcoll_record->calls++;
}

/* For finalize. */
void rcoll_test_loop_reset(void);
