/* A job that exchanges data, and whose ranks are stopped on the way.
 *
 *   stopper never | in_call SECONDS | in_answer SECONDS | in_transfer SECONDS */
#include "tests/failures/scenario.h"

#include <dlfcn.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

static bool stops_in_call, stops_in_answer;
static int stops;

/* A child of the rank continues it. */
static void stop(void)
{
    pid_t parent = getpid();
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        close_range(3, ~0U, 0);
        kill(parent, SIGSTOP);
        usleep((useconds_t)(strtod(arguments[0], NULL) * 1e6));
        kill(parent, SIGCONT);
        _exit(0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
    stops++;
}

/* Only the transport makes sockets that do not block from the start. */
int socket(int domain, int type, int protocol)
{
    static int made;
    /* The first is the listener. */
    if (stops_in_call && domain != AF_UNIX && (type & SOCK_NONBLOCK) && ++made == 2)
        stop();
    return ((__typeof__(socket) *)dlsym(RTLD_NEXT, "socket"))(domain, type, protocol);
}

int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len, int flags)
{
    if (stops_in_answer && stops == 0)
        stop();
    return ((__typeof__(accept4) *)dlsym(RTLD_NEXT, "accept4"))(fd, addr, addr_len, flags);
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    if (stops_in_answer && stops == 0)
        stop();
    return ((__typeof__(rdma_accept) *)dlsym(RTLD_NEXT, "rdma_accept"))(id, conn_param);
}

static void finish(int expected_stops)
{
    int total = stops;
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &total, 1, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));
    CHECK_EQ(total, expected_stops);
    CHECK_OK(rcoll_finalize());
}

static void never(void)
{
    start();
    finish(0);
}

static void in_call(void)
{
    stops_in_call = true;
    start();
    finish(1);
}

static void in_answer(void)
{
    stops_in_answer = true;
    start();
    finish(1);
}

/* Rank 1 is sent more than its socket holds, so rank 0 has data waiting for as long as the stop lasts. */
static void in_transfer(void)
{
    enum { MESSAGES = 64, BYTES = 256 << 10 };
    static char data[BYTES];
    start();
    if (rank == 1)
        stop();
    for (int i = 0; i < MESSAGES; i++) {
        data[BYTES - 1] = (char)(rank == 0 ? i : -1);
        if (rank == 0)
            CHECK_OK(rcoll_send(data, BYTES, RCOLL_BYTE, 1, 0, RCOLL_WORLD));
        else
            CHECK_OK(rcoll_recv(data, BYTES, RCOLL_BYTE, 0, 0, RCOLL_WORLD, NULL));
        CHECK_EQ(data[BYTES - 1], i);
    }
    finish(1);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv, (struct scenario[]){{"never", never},
                                                  {"in_call", in_call},
                                                  {"in_answer", in_answer},
                                                  {"in_transfer", in_transfer},
                                                  {0}});
}
