#include "launcher/agent/input.h"

#include "launcher/agent/agent.h"
#include "launcher/agent/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int shared = -1;
static int rank_end = -1;      /* of the pipe; it is kept to learn what the rank left unread */
static struct event *writable; /* NULL once closed */
static struct evbuffer *queue;
static bool ended;

void rcoll_rank_input_share(int fd)
{
    shared = fd;
}

static void on_writable(int fd, short what, void *context)
{
    int written = evbuffer_get_length(queue) > 0 ? evbuffer_write(queue, fd) : 0;
    if (written > 0)
        rcoll_channel_send(&rcoll_agent.front, (struct message){MESSAGE_INPUT_ACK, .detail = written});

    if (evbuffer_get_length(queue) > 0) {
        event_add(writable, NULL);
    } else if (ended) {
        event_free(writable);
        writable = NULL;
        close(fd);
    }
}

int rcoll_rank_input_make(int rank)
{
    if (rank != rcoll_agent.job.input_rank)
        return open("/dev/null", O_RDONLY);
    if (shared >= 0)
        return dup(shared);
    if (rcoll_terminal_input() >= 0)
        return dup(rcoll_terminal_input());
    int ends[2];
    if (pipe(ends) != 0)
        return -1;
    evutil_make_socket_nonblocking(ends[1]);
    queue = rcoll_need(evbuffer_new());
    writable = rcoll_need(event_new(rcoll_agent.loop, ends[1], EV_WRITE, on_writable, NULL));
    rank_end = ends[0];
    return dup(rank_end);
}

bool rcoll_rank_input_is(const struct stat *file)
{
    struct stat input;
    if (fstat(shared >= 0 ? shared : rank_end, &input) != 0)
        return false;
    return input.st_dev == file->st_dev && input.st_ino == file->st_ino;
}

void rcoll_rank_input_feed(const struct message *input)
{
    if (rcoll_terminal_feed(input->data, input->length))
        return;
    if (!writable || ended)
        return;
    /* A pipe can end only once, so here Ctrl-D is final. */
    ended = input->length == 0 || input->code == INPUT_CTRL_D;
    if (!ended)
        evbuffer_add(queue, input->data, input->length);
    event_add(writable, NULL);
}

int rcoll_rank_input_unread(void)
{
    int bytes = 0;
    if (rank_end >= 0)
        ioctl(rank_end, FIONREAD, &bytes);
    return bytes;
}
