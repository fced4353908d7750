#include "runtime/transport/slices.h"

struct rcoll_list rcoll_slices = {&rcoll_slices, &rcoll_slices};

void rcoll_slices_run_one(void)
{
    struct rcoll_sliced_work *work = RCOLL_OWNER(rcoll_slices.next, struct rcoll_sliced_work, link);
    rcoll_list_remove(&work->link);
    work->run(work);
}
