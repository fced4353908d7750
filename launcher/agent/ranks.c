#include "launcher/agent/ranks.h"

#include "launcher/agent/agent.h"
#include "launcher/agent/environment.h"
#include "launcher/agent/exec.h"
#include "launcher/agent/filters.h"
#include "launcher/agent/input.h"
#include "launcher/agent/processes.h"
#include "launcher/agent/records.h"
#include "launcher/agent/streams.h"
#include "launcher/agent/terminal.h"
#include "launcher/common/deadline.h"
#include "launcher/common/process.h"
#include "launcher/common/ulimits.h"
#include "runtime/base/error.h"
#include "runtime/base/parse.h"
#include "runtime/base/proc.h"

#include <assert.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static struct exec_failure *exec_failures; /* one for each rank, in memory that it shares until its exec */

/* hwloc's own call would allocate, which a child of a threaded process must not. A refusal leaves
 * the rank unbound, which costs only speed. */
static void bind_to(hwloc_const_cpuset_t cpus)
{
    cpu_set_t mask[16] = {0};
    for (int cpu = hwloc_bitmap_first(cpus); cpu >= 0; cpu = hwloc_bitmap_next(cpus, cpu))
        CPU_SET_S((size_t)cpu, sizeof mask, mask);
    sched_setaffinity(0, sizeof mask, mask);
}

static void report_binding(const struct rank *rank, hwloc_const_cpuset_t cpus)
{
    char list[1024] = "";
    if (cpus)
        hwloc_bitmap_list_snprintf(list, sizeof list, cpus);
    char *text = rcoll_format("rank %d is %s%s", rank->number, cpus ? "bound to CPUs " : "not bound", list);
    rcoll_agent_notice(text);
    free(text);
}

static int spawn(int index, char **environment, hwloc_const_cpuset_t cpus)
{
    struct rank *rank = &rcoll_agent.ranks[index];
    int streams[3];
    streams[STDIN_FILENO] = rcoll_rank_input_make(rank->number);
    if (streams[STDIN_FILENO] < 0 || !rcoll_streams_make(rank->number, &streams[STDOUT_FILENO]))
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot make the standard streams of rank %d: %m", rank->number);
    if (rcoll_agent.job.report_bindings)
        report_binding(rank, cpus);

    pid_t pid = rcoll_fork_detached(streams, RCOLL_LEADS_GROUP, SIGKILL);
    if (pid == 0) {
        if (cpus)
            bind_to(cpus);
        rcoll_inheritance_restore();
        rcoll_exec(rcoll_agent_program_of(rank), environment, &exec_failures[index]);
    }
    if (pid < 0)
        return rcoll_fail(
            RCOLL_ERR_SYSTEM, "cannot start rank %d: %m%s", rank->number,
            errno == EAGAIN ? rcoll_limits_blame_tasks(rcoll_agent_tasks(rcoll_agent.rank_count)) : "");
    for (int fd = 0; fd < 3; fd++)
        close(streams[fd]);
    setpgid(pid, pid); /* the child does this too, but may not have come that far */
    if (rank->number == rcoll_agent.job.input_rank)
        rcoll_terminal_give(pid);
    rank->pid = pid;
    rank->group = pid;
    rcoll_agent.running++;
    return RCOLL_OK;
}

int rcoll_ranks_start(const hwloc_cpuset_t *cpus)
{
    exec_failures = mmap(NULL, (size_t)rcoll_agent.rank_count * sizeof *exec_failures, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (exec_failures == MAP_FAILED)
        return rcoll_fail(RCOLL_ERR_MEMORY, "cannot map memory: %m");

    int rc = RCOLL_OK;
    for (int i = 0; i < rcoll_agent.rank_count && rc == RCOLL_OK; i++) {
        struct strings environment = {0};
        rc = rcoll_environment_build(i, &environment);
        if (rc == RCOLL_OK)
            rc = spawn(i, environment.items, cpus ? cpus[i] : NULL);
        rcoll_strings_free(&environment);
    }
    return rc;
}

/* The agent adopts the children that outlive a rank. Until it has reaped the last of them, the group's id
 * cannot pass to another process. */
static bool has_child_in(pid_t group)
{
    return group != 0 && waitid(P_PGID, (id_t)group, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static void signal_rank(const struct rank *rank, int number)
{
    if (has_child_in(rank->group))
        kill(-rank->group, number);
    if (rank->pid != 0 && getpgid(rank->pid) != rank->group)
        kill(rank->pid, number);
}

void rcoll_ranks_signal(int number)
{
    for (int i = 0; i < rcoll_agent.rank_count; i++)
        signal_rank(&rcoll_agent.ranks[i], number);
}

bool rcoll_ranks_kill(int number)
{
    const struct rank *rank = rcoll_agent_rank(number);
    if (rank)
        signal_rank(rank, SIGKILL);
    return rank != NULL;
}

/* `programs` has each rank's MPI program, which a wrapper may have moved to another process group. */
static void stop_process(pid_t pid, const pid_t *programs, int number)
{
    pid_t group = getpgid(pid);
    for (int i = 0; i < rcoll_agent.rank_count; i++) {
        const struct rank *rank = &rcoll_agent.ranks[i];
        bool is_rank = pid == rank->pid || pid == programs[i];
        if (!is_rank && group != rank->group)
            continue;
        /* A rank that has failed is on its way out, and its processes may still be writing their output. */
        if (!is_rank && rcoll_is_filter(pid))
            rcoll_filters_await(pid, rank->failed ? 0 : number);
        else if (!rank->failed)
            kill(pid, number);
        return;
    }
}

/* A fork that is under way gives its child our SIGSTOP, but not a SIGCONT that comes before the child exists.
 * So SIGCONT is repeated for as long as the ranks take to end. */
static void continue_ranks(void *unused)
{
    enum { REPEAT_MS = 100 };
    static struct deadline *again;
    if (!again)
        again = rcoll_deadline_new(rcoll_agent.loop, continue_ranks, NULL);
    rcoll_ranks_signal(SIGCONT);
    rcoll_deadline_set(again, REPEAT_MS);
}

static void stop_all_but_filters(int number)
{
    pid_t *programs = rcoll_zeroed((size_t)rcoll_agent.rank_count, sizeof *programs);
    for (int i = 0; i < rcoll_agent.rank_count; i++) {
        const struct rank *rank = &rcoll_agent.ranks[i];
        programs[i] = rcoll_records_program(rank);
        /* Otherwise a child that is forked while we go through the processes could miss the signal. */
        if (!rank->failed)
            signal_rank(rank, SIGSTOP);
    }
    DIR *processes = opendir("/proc");
    for (pid_t pid; (pid = rcoll_process_next_in_job(processes)) >= 0;)
        stop_process(pid, programs, number);
    free(programs);
    continue_ranks(NULL);
}

void rcoll_ranks_stop(int number)
{
    struct rank *end = rcoll_agent.ranks + rcoll_agent.rank_count;
    /* Peers see a rank's sockets close before we can reap it, so the root cause may be exiting right now.
     * All ranks are flagged before any is signalled, because one death brings on others. */
    for (struct rank *rank = rcoll_agent.ranks; rank < end; rank++)
        if (rank->pid != 0 && !rcoll_read_proc_stat(rank->pid).exiting)
            rank->flags |= ENDED_AFTER_STOP; /* atomic, since PMIx may be adding another bit */

    if (number == SIGKILL)
        rcoll_ranks_signal(SIGKILL);
    else
        stop_all_but_filters(number);
}

static bool is_crash(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE || number == SIGABRT;
}

/* Returns text to add to the front end's line about the rank, to be freed. */
static char *explain_status(const struct rank *rank, int status, const struct rusage *usage)
{
    /* A wrapper script exits with 128 plus the signal that killed its program. */
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - STATUS_SIGNAL;
    const char *limit = rcoll_limits_blame_signal(number, usage);
    if (*limit || !is_crash(number))
        return rcoll_format("%s", limit);

    pid_t program = rcoll_records_program(rank);
    if (!program && !WIFSIGNALED(status))
        return rcoll_format("%s", "");
    const char *setting = rcoll_strings_value(&rcoll_agent_program_of(rank)->environment, "RCOLL_BACKTRACE");
    bool has_backtrace = rcoll_is_one_of(setting, "1|yes|on|true");
    return rcoll_format("; its pid was %d%s", (int)(WIFSIGNALED(status) ? rank->pid : program),
                        has_backtrace ? "" : ", and --backtrace would show where it crashed");
}

static void report_end(int index, int status, const struct rusage *usage)
{
    struct rank *rank = &rcoll_agent.ranks[index];
    int flags = rank->flags; /* up to date, because PMIx sets them before it answers the rank */
    char *explanation;
    if (exec_failures[index].error != 0) {
        flags |= ENDED_NEVER_RAN;
        explanation = rcoll_exec_explain(rcoll_agent_program_of(rank), &exec_failures[index]);
    } else {
        explanation = explain_status(rank, status, usage);
    }

    assert(rcoll_agent.running > 0);
    rank->pid = 0;
    rank->failed |= status != 0;
    rcoll_agent.running--;
    int code = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
    flags = rcoll_records_close(rank, flags);
    rcoll_channel_send(&rcoll_agent.front, (struct message){MESSAGE_ENDED, rank->number, code, flags,
                                                            explanation, strlen(explanation)});
    free(explanation);
}

/* The kernel stops a rank that uses the terminal while another process group has it. */
static void on_stopped(const struct rank *rank, int number)
{
    if (number != SIGTTIN && number != SIGTTOU)
        return;
    rcoll_terminal_give(rank->pid);
    signal_rank(rank, SIGCONT);
}

void rcoll_ranks_reap(void)
{
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | WUNTRACED, &usage)) > 0;)
        for (int i = 0; i < rcoll_agent.rank_count; i++) {
            if (rcoll_agent.ranks[i].pid != pid)
                continue;
            if (WIFSTOPPED(status))
                on_stopped(&rcoll_agent.ranks[i], WSTOPSIG(status));
            else
                report_end(i, status, &usage);
        }
}
