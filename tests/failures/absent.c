/* The last rank stays away: absent WAIT HOW [FILE]. The others wait for it in the way that WAIT names.
 * It is "late" until FILE appears, or it "stops", "finalizes", "exits", "fails" or "dies". */
#include "tests/failures/scenario.h"

#include <signal.h>
#include <time.h>

enum { LONG = 1 << 20 };

static int32_t data[LONG];
static int last;

static void stay_away(void)
{
    const char *how = arguments[0];
    printf("absent %d\n", getpid());
    if (strcmp(how, "late") == 0)
        await_file(arguments[1]);
    else if (strcmp(how, "stops") == 0)
        raise(SIGSTOP);
    else if (strcmp(how, "dies") == 0)
        raise(SIGKILL);
    else if (strcmp(how, "finalizes") == 0 && rcoll_world())
        exit(show(rcoll_finalize()) < 0 ? 3 : 0);
    else
        exit(strcmp(how, "fails") == 0 ? 9 : 0);
}

/* The launcher answers a rank's early end with SIGTERM. The others ignore that, to show their own errors. */
static void outlive_absent_rank(void)
{
    const char *how = arguments[0];
    if (strcmp(how, "exits") == 0 || strcmp(how, "fails") == 0 || strcmp(how, "dies") == 0)
        signal(SIGTERM, SIG_IGN);
}

static void begin(void)
{
    outlive_absent_rank();
    start();
    last = size - 1;
    if (show(rcoll_barrier(RCOLL_WORLD)) < 0)
        exit(3);
    if (rank == last)
        stay_away();
}

static void end(int rc)
{
    if (show(rc) < 0 || show(rcoll_finalize()) < 0)
        exit(3);
}

static void in_allreduce(void)
{
    begin();
    end(rcoll_allreduce(RCOLL_IN_PLACE, data, 8, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));
}

static void in_long_allreduce(void)
{
    begin();
    end(rcoll_allreduce(RCOLL_IN_PLACE, data, LONG, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));
}

/* Each rank waits for the next, so only one waits for the absent rank itself. */
static void in_chain(void)
{
    begin();
    int rc = rank == last ? RCOLL_OK : rcoll_recv(data, 1, RCOLL_INT32, rank + 1, 7, RCOLL_WORLD, NULL);
    end(rc < 0 || rank == 0 ? rc : rcoll_send(data, 1, RCOLL_INT32, rank - 1, 7, RCOLL_WORLD));
}

static void in_any_source(void)
{
    begin();
    end(rank == last ? rcoll_send(data, 1, RCOLL_INT32, 0, 7, RCOLL_WORLD)
                     : rcoll_probe(RCOLL_ANY_SOURCE, RCOLL_ANY_TAG, RCOLL_WORLD, NULL));
}

static void in_send(void)
{
    begin();
    if (rank == last) {
        int rc = rcoll_recv(data, LONG, RCOLL_INT32, 0, 7, RCOLL_WORLD, NULL);
        CHECK_THAT(rc < 0 || data[LONG - 1] == 0, "it received what was written after the send had failed");
        end(rc);
        return;
    }
    int rc = rcoll_send(data, LONG, RCOLL_INT32, last, 7, RCOLL_WORLD);
    data[LONG - 1] = 1;
    /* A late receiver is to find this process still there. */
    if (show(rc) < 0 && strcmp(arguments[0], "late") == 0)
        pause();
    exit(rc < 0 || show(rcoll_finalize()) < 0 ? 3 : 0);
}

static void in_tests(void)
{
    begin();
    rcoll_request *request;
    int rc = rcoll_ibarrier(RCOLL_WORLD, &request);
    for (bool done = false; rc == RCOLL_OK && !done; usleep(200))
        rc = rcoll_test(&request, &done, NULL);
    end(rc);
}

static void in_signal_tests(void)
{
    void *memory;
    rcoll_window *window;
    start();
    CHECK_OK(rcoll_window_alloc(0, 1, RCOLL_WORLD, &memory, &window));
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    int rc = RCOLL_OK;
    if (rank == size - 1) {
        stay_away();
        rc = rcoll_put_signal(NULL, 0, 0, 0, 0, window);
    }
    for (bool reached = rank != 0; rc == RCOLL_OK && !reached; usleep(200))
        rc = rcoll_signal_test(0, 1, window, &reached, NULL);
    end(rc);
}

/* Rank 0 does its part of a reduction and is then as idle as the absent rank, but it is not to blame. */
static void in_part(void)
{
    rcoll_comm *copy;
    start();
    CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &copy));
    if (rank == size - 1)
        stay_away();
    rcoll_request *request;
    CHECK_OK(rcoll_comm_set_algorithm(copy, RCOLL_GATHER, "direct"));
    CHECK_OK(rcoll_igather(data, data + 8, 1, RCOLL_INT32, 1, copy, &request));
    CHECK_OK(rcoll_wait(&request, NULL));
    if (rank == 0)
        await_file(arguments[1]);
    end(RCOLL_OK);
}

static void in_finalize(void)
{
    begin();
    end(RCOLL_OK);
}

static void in_init(void)
{
    if (launched_as() == 1)
        stay_away();
    end(rcoll_init());
}

/* Nobody is absent. */
static void in_deadlock(void)
{
    start();
    end(rcoll_recv(data, 1, RCOLL_INT32, (rank + 1) % size, 7, RCOLL_WORLD, NULL));
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

/* Rank 0 computes for a long while, and tests now and then for word to stop. */
static void while_computing(void)
{
    start();
    rcoll_request *request;
    CHECK_OK(rcoll_irecv(data, 1, RCOLL_INT32, 0, 7, RCOLL_WORLD, &request));
    for (time_t until = time(NULL) + 3; time(NULL) < until;) {
        for (double began = cpu_seconds(); cpu_seconds() < began + 0.002;) {
        }
        CHECK_OK(rcoll_test(&request, &(bool){false}, NULL));
    }
    CHECK_OK(rcoll_cancel(request));
    end(rcoll_wait(&request, NULL));
}

static void at_rest(void)
{
    start();
    if (rank == 1)
        sleep(3);
    double before = cpu_seconds();
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    CHECK_THAT(cpu_seconds() - before < 0.02 * 3, "waiting took %g s of CPU", cpu_seconds() - before);
    end(RCOLL_OK);
}

/* Each survivor shows what all of its pending calls return. */
static void with_requests(void)
{
    rcoll_comm *copy;
    rcoll_request *requests[4];
    outlive_absent_rank();
    start();
    last = size - 1;
    CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &copy));
    if (rank == last) {
        for (int i = 0; i < last; i++)
            CHECK_OK(rcoll_recv(NULL, 0, RCOLL_BYTE, i, 1, RCOLL_WORLD, NULL));
        stay_away();
    }
    CHECK_OK(rcoll_irecv(data, 1, RCOLL_INT32, RCOLL_ANY_SOURCE, 7, RCOLL_WORLD, &requests[0]));
    CHECK_OK(rcoll_irecv(data + 1, 1, RCOLL_INT32, (rank + 1) % last, 7, copy, &requests[1]));
    CHECK_OK(rcoll_issend(data + 2, 1, RCOLL_INT32, last, 7, RCOLL_WORLD, &requests[2]));
    CHECK_OK(
        rcoll_iallreduce(RCOLL_IN_PLACE, data + 8, LONG / 2, RCOLL_INT32, RCOLL_SUM, copy, &requests[3]));
    rcoll_send(NULL, 0, RCOLL_BYTE, last, 1, RCOLL_WORLD);
    for (int i = 0; i < 4; i++)
        show(rcoll_wait(&requests[i], NULL));
    show(rcoll_finalize());
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv, (struct scenario[]){{"allreduce", in_allreduce},
                                                  {"long_allreduce", in_long_allreduce},
                                                  {"chain", in_chain},
                                                  {"any_source", in_any_source},
                                                  {"send", in_send},
                                                  {"tests", in_tests},
                                                  {"signal_tests", in_signal_tests},
                                                  {"part", in_part},
                                                  {"finalize", in_finalize},
                                                  {"init", in_init},
                                                  {"deadlock", in_deadlock},
                                                  {"computing", while_computing},
                                                  {"rest", at_rest},
                                                  {"requests", with_requests},
                                                  {0}});
}
