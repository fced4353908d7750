#include "launcher/agent/checkpoint.h"

#include "launcher/agent/agent.h"
#include "launcher/agent/processes.h"
#include "launcher/agent/records.h"
#include "runtime/base/proc.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Each of the two waits, for programs to stop and for scripts to forward, has this many polls. */
enum { POLL_MS = 10, MOST_POLLS = 100 };

struct recipient {
    pid_t pid;
    bool is_wrapper; /* another recipient descends from it */
    bool is_wrapped; /* it descends from another recipient */
    bool paused;
};

static struct recipient *recipients; /* NULL between requests */
static int recipient_count;
static bool wrappers_signalled;
static int polls;
static struct event *poll_timer;

static void find_recipients(void)
{
    pid_t *programs = rcoll_zeroed((size_t)rcoll_agent.rank_count, sizeof *programs);
    for (int i = 0; i < rcoll_agent.rank_count; i++)
        programs[i] = rcoll_records_program(&rcoll_agent.ranks[i]);

    DIR *processes = opendir("/proc");
    for (pid_t pid; (pid = rcoll_process_next_in_job(processes)) >= 0;) {
        bool is_program = false;
        for (int i = 0; i < rcoll_agent.rank_count; i++)
            is_program |= programs[i] == pid;
        if (!rcoll_process_expects(pid, SIGUSR1, is_program))
            continue;
        recipients = rcoll_need(reallocarray(recipients, (size_t)recipient_count + 1, sizeof *recipients));
        recipients[recipient_count++] = (struct recipient){.pid = pid};
    }
    free(programs);
}

static void find_wrappers_of(struct recipient *recipient)
{
    pid_t ancestor = rcoll_read_proc_stat(recipient->pid).parent;
    for (; rcoll_process_is_in_job(ancestor); ancestor = rcoll_read_proc_stat(ancestor).parent)
        for (int i = 0; i < recipient_count; i++)
            if (recipients[i].pid == ancestor) {
                recipients[i].is_wrapper = true;
                recipient->is_wrapped = true;
            }
}

static bool is_stopped(pid_t pid)
{
    char state = rcoll_read_proc_stat(pid).state;
    return state == 'T' || state == 't';
}

static bool needs_pause(const struct recipient *recipient)
{
    /* A shell with job control, which gives each command a process group, would stop waiting for it. */
    bool under_job_control = getpgid(recipient->pid) == recipient->pid;
    return recipient->is_wrapped && !recipient->is_wrapper && !under_job_control &&
           !is_stopped(recipient->pid);
}

static void signal_wrappers(void)
{
    for (int i = 0; i < recipient_count; i++)
        if (recipients[i].is_wrapper && rcoll_process_is_in_job(recipients[i].pid))
            kill(recipients[i].pid, SIGUSR1);
    wrappers_signalled = true;
    polls = 0;
}

void rcoll_checkpoint_flush(void)
{
    if (!recipients)
        return;
    if (!wrappers_signalled)
        signal_wrappers();
    for (int i = 0; i < recipient_count; i++)
        if (recipients[i].paused && rcoll_process_is_in_job(recipients[i].pid)) {
            kill(recipients[i].pid, SIGUSR1);
            kill(recipients[i].pid, SIGCONT);
        }
    evtimer_del(poll_timer);
    free(recipients);
    recipients = NULL;
    recipient_count = 0;
}

static bool is_wait_over(void)
{
    for (int i = 0; i < recipient_count; i++) {
        pid_t pid = recipients[i].pid;
        if (!recipients[i].paused)
            continue;
        if (wrappers_signalled ? !rcoll_process_has_pending(pid, SIGUSR1) : !is_stopped(pid))
            return false;
    }
    return true;
}

static void on_poll(int fd, short what, void *context)
{
    rcoll_timer_set(poll_timer, POLL_MS);
    if (++polls < MOST_POLLS && !is_wait_over())
        return;
    if (wrappers_signalled)
        rcoll_checkpoint_flush();
    else
        signal_wrappers();
}

void rcoll_checkpoint_request(void)
{
    rcoll_checkpoint_flush();
    find_recipients();
    if (!recipients)
        return;
    for (int i = 0; i < recipient_count; i++)
        find_wrappers_of(&recipients[i]);
    for (int i = 0; i < recipient_count; i++) {
        recipients[i].paused = needs_pause(&recipients[i]);
        if (!recipients[i].is_wrapper)
            kill(recipients[i].pid, recipients[i].paused ? SIGSTOP : SIGUSR1);
    }
    if (!poll_timer)
        poll_timer = rcoll_need(evtimer_new(rcoll_agent.loop, on_poll, NULL));
    wrappers_signalled = false;
    polls = 0;
    rcoll_timer_set(poll_timer, 0);
}
