/* A rank that disturbs its own start-up, by interposing on the calls that the library makes. */
#include "runtime/job/job.h"
#include "tests/failures/scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <pmix.h>
#include <signal.h>
#include <sys/socket.h>

enum { STRANGERS = 100, MOST_LISTENERS = 2 };

static bool invites_strangers, is_newer, stops_on_connecting;
static int strangers[STRANGERS * MOST_LISTENERS];
static int stranger_count;

/* Each of the job's own listeners has a queue of callers before any rank knows of it. */
int listen(int fd, int n)
{
    int rc = ((int (*)(int, int))dlsym(RTLD_NEXT, "listen"))(fd, n);
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    CHECK(getsockname(fd, (struct sockaddr *)&address, &length) == 0);
    bool local = address.ss_family == AF_UNIX;
    /* What a rank of another job would say: right in all but the proof. */
    const uint32_t greeting[] = {RCOLL_PROTOCOL, 1, (uint32_t)launched_as(), 1, 12, 34, 56, 78};
    static const char junk[4000] = "GET / HTTP/1.0\r\n\r\n";
    for (int i = 0; invites_strangers && i < STRANGERS; i++) {
        int caller = socket(address.ss_family, local ? SOCK_SEQPACKET : SOCK_STREAM, 0);
        CHECK(connect(caller, (struct sockaddr *)&address, length) == 0);
        if (i % 5 == 0)
            CHECK(send(caller, junk, sizeof junk, 0) > 0);
        else if (i % 5 == 1)
            CHECK(send(caller, greeting, local ? 16 : sizeof greeting, 0) > 0);
        else if (i % 5 == 2)
            CHECK(send(caller, greeting, 5, 0) > 0);
        else if (i % 5 == 3)
            shutdown(caller, SHUT_WR);
        CHECK(stranger_count < STRANGERS * MOST_LISTENERS);
        strangers[stranger_count++] = caller;
    }
    return rc;
}

static void work(void)
{
    int sum = 1;
    start();
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &sum, 1, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));
    CHECK_EQ(sum, size);
}

/* The silent ones never give up, so a job that waited for any would not get this far. */
static void with_strangers(void)
{
    invites_strangers = true;
    work();
    CHECK(stranger_count > 0);
    for (int i = 0; i < stranger_count; i++) {
        char byte;
        ssize_t got = recv(strangers[i], &byte, 1, 0);
        CHECK_THAT(got == 0 || (got < 0 && errno == ECONNRESET), "stranger %d got an answer", i);
    }
    CHECK_OK(rcoll_finalize());
}

/* An identity starts with the protocol's number. */
pmix_status_t PMIx_Put(pmix_scope_t scope, const char key[], pmix_value_t *val)
{
    if (is_newer && strcmp(key, "rcoll.0.identity") == 0)
        val->data.bo.bytes[0]++;
    return ((__typeof__(PMIx_Put) *)dlsym(RTLD_NEXT, "PMIx_Put"))(scope, key, val);
}

int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    int rc = ((__typeof__(connect) *)dlsym(RTLD_NEXT, "connect"))(fd, addr, len);
    if (stops_on_connecting)
        raise(SIGSTOP);
    stops_on_connecting = false;
    return rc;
}

static void plain(void)
{
    if (show(rcoll_init()) < 0)
        exit(3);
    CHECK_OK(rcoll_finalize());
}

static void newer(void)
{
    is_newer = launched_as() == 1;
    plain();
}

/* Rank 1 stops between connecting to the PMIx server and greeting it. */
static void mute(void)
{
    stops_on_connecting = launched_as() == 1;
    if (!stops_on_connecting)
        usleep(500000);
    plain();
}

/* Rank 1 is a tenth of a second late for each of three collectives. */
static void with_latecomer(void)
{
    rcoll_request *request;
    work();
    for (int i = 0; i < 3; i++) {
        if (rank == 1) {
            for (int peer = 0; peer < size; peer++)
                if (peer != 1)
                    CHECK_OK(rcoll_recv(NULL, 0, RCOLL_BYTE, peer, 0, RCOLL_WORLD, NULL));
            usleep(100000);
        } else {
            CHECK_OK(rcoll_send(NULL, 0, RCOLL_BYTE, 1, 0, RCOLL_WORLD));
        }
        CHECK_OK(i == 0 ? rcoll_ibarrier(RCOLL_WORLD, &request) : rcoll_barrier(RCOLL_WORLD));
        CHECK_OK(rcoll_wait(&request, NULL));
    }
    CHECK_OK(rcoll_finalize());
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv, (struct scenario[]){{"strangers", with_strangers},
                                                  {"plain", plain},
                                                  {"newer", newer},
                                                  {"mute", mute},
                                                  {"latecomer", with_latecomer},
                                                  {0}});
}
