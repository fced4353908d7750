#include "launcher/front/input.h"

#include "launcher/front/front.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { BACKGROUND_RETRY_MS = 250 };

static struct channel *destination;
static struct event *readable, *retry;
static long in_flight;
static bool ended;

static void watch(int fd, short what, void *context)
{
    if (!ended && in_flight < WIRE_WINDOW)
        event_add(readable, NULL);
}

/* The descriptor is shared with other processes, so it is left blocking, and read only when ready. */
static void on_readable(int fd, short what, void *context)
{
    char data[64 << 10];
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
    ended = length <= 0;
    rcoll_channel_send(destination,
                       (struct message){MESSAGE_INPUT, .data = data, .length = ended ? 0 : (size_t)length});
    in_flight += ended ? 0 : length;
    watch(fd, what, context);
}

void rcoll_input_start(struct channel *channel)
{
    /* In the background, what is typed is for the shell. Reading it then fails instead of stopping us. */
    signal(SIGTTIN, SIG_IGN);
    destination = channel;
    readable = rcoll_need(event_new(rcoll_front.loop, STDIN_FILENO, EV_READ, on_readable, NULL));
    retry = rcoll_need(evtimer_new(rcoll_front.loop, watch, NULL));
    event_add(readable, NULL);
}

bool rcoll_input_taken(int bytes)
{
    if (!readable || bytes > in_flight)
        return false;
    in_flight -= bytes;
    watch(STDIN_FILENO, 0, NULL);
    return true;
}
