#include "launcher/common/deadline.h"

#include "launcher/common/util.h"
#include "runtime/base/clock.h"

/* rcoll_running_time takes a longer gap between two readings for a stop, so a deadline sleeps in steps. */
#define LONGEST_STEP (RCOLL_LONGEST_SLEEP * 4 / 5)

struct deadline {
    struct event *step;
    int64_t due;
    void (*on_expiry)(void *context);
    void *context;
};

static bool clock_is_paused;

int64_t rcoll_deadline_clock(void)
{
    static int64_t elapsed, read_at;
    int64_t now = rcoll_running_time();
    if (!clock_is_paused)
        elapsed += now - read_at;
    read_at = now;
    return elapsed;
}

void rcoll_deadline_pause(bool paused)
{
    rcoll_deadline_clock();
    clock_is_paused = paused;
}

static void sleep_one_step(struct deadline *deadline, int64_t left)
{
    int64_t step = left < LONGEST_STEP && !clock_is_paused ? left : LONGEST_STEP;
    rcoll_timer_set(deadline->step, (int)((step + RCOLL_MILLISECOND - 1) / RCOLL_MILLISECOND));
}

static void on_step(int fd, short what, void *context)
{
    struct deadline *deadline = context;
    int64_t left = deadline->due - rcoll_deadline_clock();
    if (left > 0)
        sleep_one_step(deadline, left);
    else
        deadline->on_expiry(deadline->context);
}

struct deadline *rcoll_deadline_new(struct event_base *loop, void (*on_expiry)(void *context), void *context)
{
    struct deadline *deadline = rcoll_zeroed(1, sizeof *deadline);
    deadline->step = rcoll_need(evtimer_new(loop, on_step, deadline));
    deadline->on_expiry = on_expiry;
    deadline->context = context;
    return deadline;
}

void rcoll_deadline_set(struct deadline *deadline, int64_t milliseconds)
{
    int64_t left = milliseconds * RCOLL_MILLISECOND;
    deadline->due = rcoll_deadline_clock() + left;
    sleep_one_step(deadline, left);
}

void rcoll_deadline_cancel(struct deadline *deadline)
{
    evtimer_del(deadline->step);
}

bool rcoll_deadline_pending(const struct deadline *deadline)
{
    return evtimer_pending(deadline->step, NULL);
}
