#include "launcher/front/terminal.h"

#include "launcher/common/process.h"
#include "launcher/front/front.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum { BACKGROUND_RETRY_MS = 250 };

static struct event *retry;
static int controlling = -1; /* /dev/tty */
static int wanted_modes;
static struct termios shell_modes;
static bool modes_changed;

static int roles_for(const struct agent_proxy *agent)
{
    const struct job *job = rcoll_front.job;
    const struct options *options = rcoll_front.options;
    int roles = 0;
    if (agent->local && controlling >= 0)
        roles |= TERMINAL_CONTROLS;
    if (job->input_rank >= 0 && job->host_of[job->input_rank] == agent->host && isatty(STDIN_FILENO))
        roles |= TERMINAL_INPUT;
    if (!options->output_pattern[STREAM_ERROR] && isatty(STDERR_FILENO))
        roles |= TERMINAL_ERRORS;
    return roles;
}

static void describe(int number, short what, void *context)
{
    struct winsize size = {0};
    ioctl(controlling >= 0 ? controlling : STDOUT_FILENO, TIOCGWINSZ, &size);
    int32_t rows_and_columns = (int32_t)((uint32_t)size.ws_row << 16 | size.ws_col);
    for (struct agent_proxy *agent = rcoll_front.agents;
         agent < rcoll_front.agents + rcoll_front.job->hosts.count; agent++)
        rcoll_channel_send(&agent->channel, (struct message){MESSAGE_TERMINAL, .code = rows_and_columns,
                                                             .detail = roles_for(agent)});
}

static bool is_in_foreground(void)
{
    return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

void rcoll_user_terminal_release(void)
{
    if (modes_changed && is_in_foreground())
        tcsetattr(STDIN_FILENO, TCSANOW, &shell_modes);
    modes_changed = false;
}

void rcoll_user_terminal_set_modes(int modes)
{
    wanted_modes = modes;
    if (modes == 0) {
        rcoll_user_terminal_release();
        return;
    }
    /* A shell sends no signal when it brings a running job to the foreground. */
    if (!is_in_foreground()) {
        rcoll_timer_set(retry, BACKGROUND_RETRY_MS);
        return;
    }
    if (!modes_changed && tcgetattr(STDIN_FILENO, &shell_modes) != 0)
        return;
    struct termios job_modes = shell_modes;
    if (modes & MODE_NO_ECHO)
        job_modes.c_lflag &= ~(tcflag_t)ECHO;
    if (modes & MODE_NO_LINES) {
        job_modes.c_lflag &= ~(tcflag_t)ICANON;
        job_modes.c_cc[VMIN] = 1;
        job_modes.c_cc[VTIME] = 0;
    }
    modes_changed = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &job_modes);
}

static void on_resume(int number, short what, void *context)
{
    rcoll_user_terminal_set_modes(wanted_modes);
}

void rcoll_user_terminal_start(void)
{
    controlling = open("/dev/tty", O_WRONLY | O_CLOEXEC);
    retry = rcoll_need(evtimer_new(rcoll_front.loop, on_resume, NULL));
    describe(0, 0, NULL);
    rcoll_watch_signal(rcoll_front.loop, SIGWINCH, describe, NULL);
    rcoll_watch_signal(rcoll_front.loop, SIGCONT, on_resume, NULL);
}

/* This may wait for the terminal, but Ctrl-C still gets through, as it discards the terminal's queue. */
void rcoll_user_terminal_write(const struct message *output)
{
    for (size_t done = 0; done < output->length;) {
        ssize_t written = write(controlling, output->data + done, output->length - done);
        if (written < 0 && errno != EINTR)
            return;
        done += written < 0 ? 0 : (size_t)written;
    }
}
