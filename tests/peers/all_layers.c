/* Real ranks that share memory, among thousands of pretend ones. Rank 2 prints its heap after collectives. */
#include "runtime/job/bootstrap.h"
#include "tests/support/check.h"
#include "tests/support/heap.h"

int main(void)
{
    double value = 0;
    rcoll_request *request;
    CHECK_OK(rcoll_init());
    CHECK_OK(rcoll_bcast(&value, 1, RCOLL_DOUBLE, 0, RCOLL_WORLD));
    /* The pretend ranks never answer this one. */
    CHECK_OK(rcoll_iallreduce(RCOLL_IN_PLACE, &value, 1, RCOLL_DOUBLE, RCOLL_SUM, RCOLL_WORLD, &request));
    if (rcoll_job.rank == 2)
        printf("heap=%zu\n", heap_bytes());
    fflush(stdout);
    CHECK(rcoll_job_publish((struct rcoll_blob){0}, NULL) >= 0);
    rcoll_bootstrap_pmix.close();
    _exit(0);
}
