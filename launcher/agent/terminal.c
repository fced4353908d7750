#include "launcher/agent/terminal.h"

#include "launcher/agent/agent.h"
#include "runtime/base/numbers.h"

#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <unistd.h>

/* No event tells that a program has emptied a terminal, or that the front end has caught up. */
enum { RETRY_MS = 50, LONGEST_LINE = 4095 };

static int roles;
static struct winsize size;
static int master = -1, slave = -1;
static struct event *readable, *read_retry, *write_retry;
static struct evbuffer *typed;
static bool input_ended;
static int write_retry_ms = 1;

bool rcoll_terminal_is(int role)
{
    return roles & role;
}

void rcoll_terminal_copy_size(int fd)
{
    ioctl(fd, TIOCSWINSZ, &size);
}

/* With EXTPROC the kernel leaves editing and echo to us, but still shows programs the usual modes, and tells
 * us when they change any. A program that resets the modes may clear it. */
static void report_modes(void)
{
    struct termios modes;
    if (tcgetattr(master, &modes) != 0)
        return;
    if (!(modes.c_lflag & EXTPROC)) {
        modes.c_lflag |= EXTPROC;
        modes.c_oflag &= ~(tcflag_t)OPOST; /* the user's terminal does that */
        tcsetattr(master, TCSANOW, &modes);
    }
    int off = (modes.c_lflag & ECHO ? 0 : MODE_NO_ECHO) | (modes.c_lflag & ICANON ? 0 : MODE_NO_LINES);
    if (roles & TERMINAL_INPUT)
        rcoll_channel_send(&rcoll_agent.front, (struct message){MESSAGE_TERMINAL_MODES, .code = off});
}

/* Each read gives a packet, whose first byte says whether it holds output or tells of a change. */
static bool read_packet(void)
{
    char packet[4096];
    ssize_t length = read(master, packet, sizeof packet);
    if (length <= 0)
        return false;
    if (packet[0] != TIOCPKT_DATA)
        report_modes();
    else
        rcoll_channel_send(&rcoll_agent.front, (struct message){MESSAGE_TERMINAL_OUTPUT, .data = packet + 1,
                                                                .length = (size_t)length - 1});
    return true;
}

static void on_readable(int fd, short what, void *context)
{
    if (evbuffer_get_length(rcoll_agent.front.out) >= WIRE_WINDOW) {
        rcoll_timer_set(read_retry, RETRY_MS);
        return;
    }
    read_packet();
    event_add(readable, NULL);
}

void rcoll_terminal_drain(void)
{
    while (master >= 0 && read_packet())
        continue;
}

/* With EXTPROC a read returns all that has been written, where a real terminal would stop at the end of a
 * line. And the kernel takes Ctrl-D for the end of input only if it comes alone. */
static size_t next_write_length(void)
{
    size_t length = rcoll_min(evbuffer_get_length(typed), LONGEST_LINE);
    struct termios modes;
    if (tcgetattr(master, &modes) != 0 || !(modes.c_lflag & ICANON))
        return length;
    const char *text = rcoll_need(evbuffer_pullup(typed, (ev_ssize_t)length));
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\n')
            return i + 1;
        if (text[i] == CEOF)
            return i == 0 ? 1 : i;
    }
    return length;
}

/* Each write waits until the last has been read. Once input has ended for good, every read gets a Ctrl-D. */
static void write_typed(int fd, short what, void *context)
{
    bool all_read = poll(&(struct pollfd){.fd = slave, .events = POLLIN}, 1, 0) == 0;
    write_retry_ms = 2 * write_retry_ms < RETRY_MS ? 2 * write_retry_ms : RETRY_MS;
    if (all_read && evbuffer_get_length(typed) > 0) {
        int written = evbuffer_write_atmost(typed, master, (ev_ssize_t)next_write_length());
        if (written > 0)
            rcoll_channel_send(&rcoll_agent.front, (struct message){MESSAGE_INPUT_ACK, .detail = written});
        write_retry_ms = 1; /* a program that reads pasted text soon wants the next line */
    } else if (all_read && input_ended) {
        if (write(master, &(char){CEOF}, 1) != 1)
            return;
    }
    if (evbuffer_get_length(typed) > 0 || input_ended)
        rcoll_timer_set(write_retry, write_retry_ms);
}

/* A host without pseudo-terminals runs the job as a batch system would. */
static void open_terminal(void)
{
    if (openpty(&master, &slave, NULL, NULL, &size) != 0)
        return;
    /* The agent leads the ranks' session, and must not be stopped for using its terminal. */
    signal(SIGTTOU, SIG_IGN);
    ioctl(slave, TIOCSCTTY, 0);
    ioctl(master, TIOCPKT, &(int){1});
    evutil_make_socket_nonblocking(master);
    report_modes();

    typed = rcoll_need(evbuffer_new());
    readable = rcoll_need(event_new(rcoll_agent.loop, master, EV_READ, on_readable, NULL));
    read_retry = rcoll_need(evtimer_new(rcoll_agent.loop, on_readable, NULL));
    write_retry = rcoll_need(evtimer_new(rcoll_agent.loop, write_typed, NULL));
    event_add(readable, NULL);
    /* Nobody would answer a question on /dev/tty unless the front end reads the user's terminal. */
    input_ended = !(roles & TERMINAL_INPUT);
    write_typed(-1, 0, NULL);
}

void rcoll_terminal_describe(const struct message *message)
{
    roles = message->detail;
    size = (struct winsize){.ws_row = (unsigned short)((uint32_t)message->code >> 16),
                            .ws_col = (unsigned short)message->code};
    if (master >= 0)
        rcoll_terminal_copy_size(master);
    else if (!rcoll_agent.ranks && roles & (TERMINAL_CONTROLS | TERMINAL_INPUT))
        open_terminal();
}

static bool carries_input(void)
{
    return master >= 0 && roles & TERMINAL_INPUT;
}

int rcoll_terminal_input(void)
{
    return carries_input() ? slave : -1;
}

bool rcoll_terminal_feed(const char *data, size_t length)
{
    if (!carries_input())
        return false;
    input_ended = length == 0;
    evbuffer_add(typed, data, length);
    write_typed(-1, 0, NULL);
    return true;
}

void rcoll_terminal_give(pid_t group)
{
    if (slave >= 0)
        tcsetpgrp(slave, group);
}
