#include "runtime/base/clock.h"

int64_t rcoll_running_time(void)
{
    static int64_t running, read_at;
    int64_t now = rcoll_now();
    running += now - read_at < RCOLL_LONGEST_SLEEP ? now - read_at : RCOLL_LONGEST_SLEEP;
    read_at = now;
    return running;
}
