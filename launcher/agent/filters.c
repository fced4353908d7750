#include "launcher/agent/filters.h"

#include "launcher/agent/agent.h"
#include "launcher/agent/input.h"
#include "launcher/agent/processes.h"
#include "launcher/common/deadline.h"
#include "runtime/base/list.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHECKS_PER_GRACE_PERIOD = 3 };

struct filter {
    struct rcoll_list link;
    pid_t pid;
    int signal;      /* 0 if it is to get none, or has had it */
    bool had_writer; /* at the last check */
};

static struct rcoll_list filters = {&filters, &filters};
static struct deadline *check_timer;

/* The path lasts until the next call. */
static const char *input_path(pid_t pid)
{
    static char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd/0", (int)pid);
    return path;
}

bool rcoll_is_filter(pid_t pid)
{
    struct stat input;
    if (!rcoll_process_is_in_job(pid) || stat(input_path(pid), &input) != 0)
        return false;
    return S_ISFIFO(input.st_mode) && !rcoll_rank_input_is(&input);
}

static bool has_writer(pid_t pid)
{
    struct pollfd input = {.fd = open(input_path(pid), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (input.fd < 0)
        return false;
    poll(&input, 1, 0);
    close(input.fd);
    return !(input.revents & POLLHUP);
}

static void check_filters(void *context)
{
    RCOLL_EACH (filter, &filters, struct filter, link) {
        if (filter->signal == 0 || !rcoll_is_filter(filter->pid))
            continue;
        if (filter->had_writer) {
            filter->had_writer = has_writer(filter->pid);
        } else {
            kill(filter->pid, filter->signal);
            filter->signal = 0;
        }
    }
    rcoll_deadline_set(check_timer, 1 + rcoll_agent.job.grace_ms / CHECKS_PER_GRACE_PERIOD);
}

void rcoll_filters_await(pid_t pid, int number)
{
    if (!check_timer) {
        check_timer = rcoll_deadline_new(rcoll_agent.loop, check_filters, NULL);
        check_filters(NULL);
    }
    struct filter *filter = rcoll_zeroed(1, sizeof *filter);
    *filter = (struct filter){.pid = pid, .signal = number, .had_writer = has_writer(pid)};
    rcoll_list_append(&filters, &filter->link);
}

bool rcoll_filters_running(void)
{
    RCOLL_EACH (filter, &filters, struct filter, link)
        if (rcoll_is_filter(filter->pid))
            return true;
    return false;
}
