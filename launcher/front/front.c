#include "launcher/front/front.h"

#include "launcher/common/process.h"
#include "launcher/common/srun.h"
#include "launcher/common/ulimits.h"
#include "launcher/front/agents.h"
#include "launcher/front/deaths.h"
#include "launcher/front/fences.h"
#include "launcher/front/files.h"
#include "launcher/front/input.h"
#include "launcher/front/output.h"
#include "launcher/front/status.h"
#include "launcher/front/terminal.h"
#include "launcher/front/timeline.h"
#include "runtime/base/clock.h"
#include "runtime/base/settings.h"

#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* After the grace period, how long agents may send no output before they are disconnected. */
    DISCONNECT_MS = 5000,
    /* After a signal, how long a reader may take none of the last output. */
    LAST_OUTPUT_MS = 1000,
    /* A second Ctrl-C kills, but "timeout" and its like send one signal twice in quick succession. */
    REPEAT_MS = 200,
};

struct front rcoll_front;

/* The failure that decides the exit status and the last line. */
static struct {
    enum cause cause;
    int status;
    char text[4096];
} root_cause;

static struct deadline *disconnect_timer, *last_output_timer, *time_limit;
static int64_t last_output_at; /* on the deadlines' clock */
static int stop_signal;        /* the first signal that asked us to stop */
static bool interrupted_twice; /* a second Ctrl-C has come */

/* The rank that has called PMIx_Init most often, and the one that ended after the fewest calls. */
static struct {
    int rank, inits;
} ahead, behind = {.inits = INT_MAX};

void rcoll_front_tell_agents(enum message_type type, int code)
{
    for (int host = 0; host < rcoll_front.job->hosts.count; host++)
        rcoll_channel_send(&rcoll_front.agents[host].channel, (struct message){type, .code = code});
}

static void stop_job(int number)
{
    rcoll_front_tell_agents(MESSAGE_STOP, number);
    int grace_ms = number == SIGKILL ? 0 : rcoll_front.job->grace_ms;
    rcoll_deadline_set(disconnect_timer, rcoll_front.started ? grace_ms + DISCONNECT_MS : 0);
}

void rcoll_front_fail(enum cause cause, int status, const char *format, ...)
{
    bool first = root_cause.cause == CAUSE_NONE;
    if (!first && (cause <= root_cause.cause || cause == CAUSE_OUTSIDE))
        return;
    root_cause.cause = cause;
    root_cause.status = status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(root_cause.text, sizeof root_cause.text, format, arguments);
    va_end(arguments);
    if (first)
        stop_job(stop_signal && stop_signal != SIGXCPU ? stop_signal : SIGTERM);
}

bool rcoll_front_survives(void)
{
    return rcoll_settings.fault_tolerance && rcoll_front.started && root_cause.cause == CAUSE_NONE;
}

const char *rcoll_front_host_of(int rank)
{
    return rcoll_front.job->hosts.items[rcoll_front.job->host_of[rank]];
}

/* PMIx does not tell who waits in a fence, but a rank that has initialized will soon enter one. */
static void check_missing_init(void)
{
    if (behind.inits < ahead.inits)
        rcoll_front_fail(CAUSE_EXIT, STATUS_FAILED,
                         "rank %d on %s exited without initializing%s, but rank %d needs it", behind.rank,
                         rcoll_front_host_of(behind.rank), behind.inits ? " again" : "", ahead.rank);
}

static void on_initialized(const struct message *init)
{
    if (init->detail > ahead.inits) {
        ahead.rank = init->rank;
        ahead.inits = init->detail;
    }
    check_missing_init();
}

static void on_failed(const struct message *end)
{
    enum cause cause = end->detail & ENDED_SAW_PEER_FAIL ? CAUSE_SAW_PEER_FAIL : CAUSE_EXIT;
    int status = end->code;
    int length = (int)end->length;
    char *how;
    if (end->detail & ENDED_NEVER_RAN) {
        how = rcoll_format("%.*s", length, end->data);
    } else if (end->code < 0) {
        cause = CAUSE_DEATH;
        status = STATUS_SIGNAL - end->code;
        how = rcoll_format("was killed by %s%.*s", rcoll_signal_words(-end->code), length, end->data);
    } else if (end->code > 0) {
        how = rcoll_format("exited with status %d%.*s", end->code, length, end->data);
    } else {
        status = STATUS_FAILED;
        how = rcoll_format("%s", "exited without finalizing");
    }
    /* A rank that has finalized and then exits with an error has not died, but gives the job's result. */
    bool has_died = end->code < 0 || end->detail & ENDED_UNFINALIZED;
    if (rcoll_front_survives() && has_died && end->detail & ENDED_AFTER_INIT)
        rcoll_deaths_on_rank(end->rank, status, how);
    else
        rcoll_front_fail(cause, status, "rank %d on %s %s%s", end->rank, rcoll_front_host_of(end->rank), how,
                         rcoll_front_survives() && !(end->detail & ENDED_AFTER_INIT)
                             ? "; a job survives only the deaths of ranks that have finished init"
                             : "");
    free(how);
}

static void on_ended(const struct message *end)
{
    int rank = end->rank;
    /* If the job goes on, it was only that rank's host that was told to stop. */
    if (end->detail & ENDED_AFTER_STOP && !rcoll_front_survives())
        return;
    if (end->code != 0 || end->detail & ENDED_UNFINALIZED)
        on_failed(end);
    else
        rcoll_deaths_on_success(rank);

    if (end->detail / ENDED_INIT_COUNT < behind.inits) {
        behind.rank = rank;
        behind.inits = end->detail / ENDED_INIT_COUNT;
    }
    check_missing_init();
    rcoll_fences_leave(rank);
}

static void on_abort(const struct message *abort)
{
    int status = abort->code & 0xFF;
    rcoll_front_fail(CAUSE_ABORT, status ? status : STATUS_FAILED,
                     "rank %d on %s aborted with status %d%s%.*s", abort->rank,
                     rcoll_front_host_of(abort->rank), abort->code, abort->length ? ": " : "",
                     (int)abort->length, abort->data);
}

static bool on_rank_message(struct agent_proxy *agent, const struct message *message)
{
    if (rcoll_front.job->host_of[message->rank] != agent->host)
        return false;
    switch (message->type) {
    case MESSAGE_OUTPUT: last_output_at = rcoll_deadline_clock(); return rcoll_output_on_data(agent, message);
    case MESSAGE_ABORT: on_abort(message); return true;
    case MESSAGE_EXPEL: return rcoll_deaths_on_expel(message->rank, message->detail);
    case MESSAGE_INITIALIZED: on_initialized(message); return true;
    case MESSAGE_RECORD: return rcoll_status_on_record(message);
    case MESSAGE_TRACE: return rcoll_timeline_take(message);
    case MESSAGE_ENDED:
        if (message->code < -SIGRTMAX || message->code > 0xFF)
            return false;
        on_ended(message);
        return true;
    case MESSAGE_LOOKUP_REPLY:
        if (message->detail >= rcoll_front.job->hosts.count)
            return false;
        rcoll_channel_send(&rcoll_front.agents[message->detail].channel, *message);
        return true;
    default: return false;
    }
}

static void on_notice(const struct agent_proxy *agent, const struct message *notice)
{
    char *text = rcoll_format("%s: %.*s", rcoll_front.job->hosts.items[agent->host], (int)notice->length,
                              notice->data);
    rcoll_output_say(text);
    free(text);
}

static void on_agent_failed(const struct agent_proxy *agent, const struct message *failure)
{
    /* The host is being shut down. Its agent stops its ranks, and then reports their deaths. */
    if (rcoll_front_survives() && failure->code == STATUS_SIGNAL + SIGTERM)
        on_notice(agent, failure);
    else
        rcoll_front_fail(CAUSE_OUTSIDE, failure->code & 0xFF ? failure->code : STATUS_FAILED, "%s: %.*s",
                         rcoll_front.job->hosts.items[agent->host], (int)failure->length, failure->data);
}

bool rcoll_front_on_message(struct agent_proxy *agent, const struct message *message)
{
    const struct job *job = rcoll_front.job;
    if (message->rank >= job->size)
        return false;
    switch (message->type) {
    case MESSAGE_INPUT_ACK: return rcoll_input_on_ack(message->detail);
    case MESSAGE_TERMINAL_OUTPUT: rcoll_user_terminal_write(message); return true;
    case MESSAGE_TERMINAL_MODES: rcoll_user_terminal_set_modes(message->code); return true;
    case MESSAGE_HEARTBEAT: return true;
    case MESSAGE_NOTICE: on_notice(agent, message); return true;
    case MESSAGE_STALL: rcoll_status_on_stall(message); return true;
    case MESSAGE_FENCE: return rcoll_fences_enter(agent->host, message);
    case MESSAGE_LOOKUP: {
        struct channel *holder = &rcoll_front.agents[job->host_of[message->rank]].channel;
        struct message nothing = {MESSAGE_LOOKUP_REPLY, message->rank, .code = message->code};
        rcoll_channel_send(holder->open ? holder : &agent->channel, holder->open ? *message : nothing);
        return true;
    }
    case MESSAGE_FAILED: on_agent_failed(agent, message); return true;
    default: return on_rank_message(agent, message);
    }
}

static void start_job(void)
{
    rcoll_user_terminal_start();
    struct evbuffer *description = rcoll_need(evbuffer_new());
    rcoll_job_encode(rcoll_front.job, description);
    struct message message = {MESSAGE_JOB, .data = (const char *)evbuffer_pullup(description, -1),
                              .length = evbuffer_get_length(description)};
    /* Ranks and ssh notice a silent host first, and can say more about it. */
    int32_t heartbeat_timeout_ms = (int32_t)(2 * rcoll_settings.silence_timeout / RCOLL_MILLISECOND);
    for (; message.code < rcoll_front.job->hosts.count; message.code++) {
        struct agent_proxy *agent = &rcoll_front.agents[message.code];
        message.detail = agent->local ? 0 : heartbeat_timeout_ms;
        rcoll_channel_send(&agent->channel, message);
    }
    evbuffer_free(description);
    rcoll_front.started = true;
    rcoll_input_start();
}

__attribute__((noreturn)) static void leave(void)
{
    rcoll_user_terminal_release();
    /* A shell leaves its loop only for a command that died of the Ctrl-C. */
    if (stop_signal == SIGINT && root_cause.status == STATUS_SIGNAL + SIGINT) {
        signal(SIGINT, SIG_DFL);
        raise(SIGINT);
    }
    _exit(root_cause.status);
}

static void print_root_cause(void)
{
    if (*root_cause.text)
        rcoll_output_say(root_cause.text);
    *root_cause.text = '\0';
}

void rcoll_front_advance(void)
{
    bool greeted = true;
    bool finished = true;
    for (int host = 0; host < rcoll_front.job->hosts.count; host++) {
        greeted &= rcoll_front.agents[host].channel.greeted;
        finished &= rcoll_front.agents[host].finished;
    }
    if (greeted && !rcoll_front.started && root_cause.cause == CAUSE_NONE)
        start_job();
    if (!finished)
        return;

    if (rcoll_front_survives())
        rcoll_deaths_finish();
    rcoll_deadline_cancel(time_limit);
    rcoll_files_close();
    rcoll_timeline_finish();
    if (stop_signal && !rcoll_deadline_pending(last_output_timer))
        rcoll_deadline_set(last_output_timer, LAST_OUTPUT_MS);
    if (rcoll_output_idle())
        print_root_cause();
    if (rcoll_output_idle())
        leave();
}

static void on_last_output_over(void *context)
{
    static uint64_t written;
    if (!interrupted_twice && written != rcoll_output_written()) {
        written = rcoll_output_written();
        rcoll_deadline_set(last_output_timer, LAST_OUTPUT_MS);
        return;
    }
    print_root_cause();
    leave();
}

/* Over a slow network, the ranks' last output may take longer to arrive than the ranks took to end. */
static void on_disconnect_timer(void *context)
{
    if (rcoll_front.started && rcoll_deadline_clock() - last_output_at < DISCONNECT_MS * RCOLL_MILLISECOND)
        rcoll_deadline_set(disconnect_timer, DISCONNECT_MS);
    else
        rcoll_agents_disconnect();
}

static void on_time_limit(void *context)
{
    rcoll_front_fail(CAUSE_OUTSIDE, STATUS_TIME_LIMIT, "the job reached its time limit of %g s",
                     (double)rcoll_front.options->time_limit_ms / 1000);
}

static void on_stop_signal(int number, short what, void *context)
{
    static int64_t first_at;
    if (!stop_signal) {
        stop_signal = number;
        first_at = rcoll_now();
        rcoll_front_fail(CAUSE_OUTSIDE, STATUS_SIGNAL + number, "the job was stopped by %s%s",
                         rcoll_signal_words(number), rcoll_limits_blame_signal(number, NULL));
    } else if (number == SIGINT && rcoll_now() - first_at > REPEAT_MS * RCOLL_MILLISECOND) {
        stop_job(SIGKILL);
        interrupted_twice = true;
    }
    rcoll_front_advance();
}

static void on_passed_signal(int number, short what, void *context)
{
    rcoll_front_tell_agents(MESSAGE_SIGNAL, number);
}

/* The kernel drops SIGTSTP for a process with no shell to resume it, so the ranks get SIGSTOP. */
static void on_suspend(int number, short what, void *context)
{
    rcoll_front_tell_agents(MESSAGE_SIGNAL, SIGSTOP);
    for (int host = 0; host < rcoll_front.job->hosts.count; host++)
        rcoll_channel_flush(&rcoll_front.agents[host].channel);
    rcoll_user_terminal_release();
    struct sigaction ours;
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(number);
    sigaction(number, &ours, NULL);
    rcoll_front_tell_agents(MESSAGE_SIGNAL, SIGCONT);
}

/* A signal that was ignored when we started, as under nohup, stays so. */
static void watch_unless_ignored(int number, event_callback_fn handler)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
        rcoll_watch_signal(rcoll_front.loop, number, handler, NULL);
}

void rcoll_front_run(struct options *options)
{
    struct job *job = &options->job;
    rcoll_output_describe(options);
    if (options->use_srun)
        rcoll_srun_drop_node_variables(job);
    rcoll_front = (struct front){.options = options, .job = job, .loop = rcoll_loop_new()};
    disconnect_timer = rcoll_deadline_new(rcoll_front.loop, on_disconnect_timer, NULL);
    last_output_timer = rcoll_deadline_new(rcoll_front.loop, on_last_output_over, NULL);
    time_limit = rcoll_deadline_new(rcoll_front.loop, on_time_limit, NULL);
    if (options->time_limit_ms > 0)
        rcoll_deadline_set(time_limit, options->time_limit_ms);

    if (options->trace)
        rcoll_timeline_open(options->trace);
    rcoll_agents_start();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    watch_unless_ignored(SIGHUP, on_stop_signal);
    watch_unless_ignored(SIGINT, on_stop_signal);
    watch_unless_ignored(SIGQUIT, on_stop_signal);
    watch_unless_ignored(SIGTERM, on_stop_signal);
    watch_unless_ignored(SIGXCPU, on_stop_signal);
    watch_unless_ignored(SIGUSR2, on_passed_signal);
    watch_unless_ignored(SIGTSTP, on_suspend);
    rcoll_output_start();
    rcoll_files_create();
    rcoll_status_start();
    event_base_dispatch(rcoll_front.loop);
    rcoll_die(STATUS_FAILED, "the event loop failed: %m");
}
