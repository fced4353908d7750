#include "launcher/front/input.h"

#include "launcher/common/process.h"
#include "launcher/front/front.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

enum { BACKGROUND_RETRY_MS = 250 };

static struct channel *destination;
static struct event *readable, *retry;
static long in_flight;
static bool ended, shared;

static bool has_input_rank(int host)
{
    const struct job *job = rcoll_front.job;
    return job->input_rank >= 0 && job->host_of[job->input_rank] == host;
}

int rcoll_input_share(int host)
{
    /* A rank is in another session, so it would read a terminal even while the job is in the background. */
    bool readable_file = (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) != O_WRONLY && !isatty(STDIN_FILENO);
    if (!has_input_rank(host) || !readable_file)
        return -1;
    int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    shared = fd >= 0;
    if (shared)
        rcoll_inheritance_add(fd);
    return fd;
}

static void watch(int fd, short what, void *context)
{
    if (!ended && in_flight < WIRE_WINDOW)
        event_add(readable, NULL);
}

/* The descriptor is shared with other processes, so it is left blocking, and read only when ready. */
static void on_readable(int fd, short what, void *context)
{
    static char data[64 << 10];
    ssize_t length = read(fd, data, sizeof data);
    int error = length < 0 ? errno : 0;
    if (error == EAGAIN || error == EINTR || (error == EIO && isatty(fd))) {
        rcoll_timer_set(retry, error == EIO ? BACKGROUND_RETRY_MS : 0);
        return;
    }
    /* nohup leaves an input that is open only for writing. */
    if (error != 0 && error != EBADF) {
        errno = error;
        rcoll_front_fail(CAUSE_OUTSIDE, STATUS_FAILED, "cannot read standard input: %m");
    }
    struct message input = {MESSAGE_INPUT, .data = data, .length = length < 0 ? 0 : (size_t)length};
    /* A terminal that has hung up also reads as empty, but isatty fails on it. */
    if (length == 0 && isatty(fd)) {
        input.code = INPUT_CTRL_D;
        data[input.length++] = CEOF;
    }
    ended = input.length == 0;
    in_flight += (long)input.length;
    rcoll_channel_send(destination, input);
    watch(fd, what, context);
}

void rcoll_input_start(void)
{
    const struct job *job = rcoll_front.job;
    if (job->input_rank < 0 || shared)
        return;
    /* In the background, what is typed is for the shell. Reading it then fails instead of stopping us. */
    signal(SIGTTIN, SIG_IGN);
    destination = &rcoll_front.agents[job->host_of[job->input_rank]].channel;
    readable = rcoll_need(event_new(rcoll_front.loop, STDIN_FILENO, EV_READ, on_readable, NULL));
    retry = rcoll_need(evtimer_new(rcoll_front.loop, watch, NULL));
    event_add(readable, NULL);
}

bool rcoll_input_on_ack(int bytes)
{
    if (!readable || bytes > in_flight)
        return false;
    in_flight -= bytes;
    watch(STDIN_FILENO, 0, NULL);
    return true;
}

void rcoll_input_rewind(int host, int unread)
{
    if (!readable || !has_input_rank(host))
        return;
    ended = true;
    event_del(readable);
    lseek(STDIN_FILENO, -(in_flight + unread), SEEK_CUR);
}
