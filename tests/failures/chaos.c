/* Checked calls, while one rank gets a signal at a moment that the seed picks: chaos SEED FAULT PHASE.
 * FAULT is "killed", "stopped" or "paused". A wrong result exits with 66, and an error with 3. */
#include "tests/failures/scenario.h"

#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

enum { BEFORE_INIT, IN_INIT, IN_CALLS, IN_FINALIZE };
enum { MOST = 100000, MOST_RANKS = 8, ROUNDS = 24 };

static int32_t input[MOST * MOST_RANKS], output[MOST * MOST_RANKS];
static unsigned state;
static const char *fault;

/* All ranks draw the same numbers. */
static int draw(int below)
{
    return rand_r(&state) % below;
}

static void signal_self_after(int number, long microseconds)
{
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC,
                       &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number}, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = microseconds * 1000 + 1}, NULL) ==
          0);
}

static void schedule_fault(bool is_victim, int within_microseconds)
{
    int delay = draw(within_microseconds);
    pid_t victim = getpid();
    if (!is_victim)
        return;
    printf("victim %d\n", launched_as());
    /* A pause may begin at any time, so it is another process that ends it. */
    if (strcmp(fault, "paused") == 0 && fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == victim && usleep(150000) == 0)
            kill(victim, SIGCONT);
        _exit(0);
    }
    signal_self_after(strcmp(fault, "killed") == 0 ? SIGKILL : SIGSTOP, delay);
}

static void expect(int index, int32_t value)
{
    if (output[index] == value)
        return;
    printf("wrong result at rank %d\n", rank);
    _exit(66);
}

static void say_exiting(void)
{
    printf("exiting %d\n", rank);
}

/* After a kill the launcher sends SIGTERM at once, which would hide a survivor that hangs. Ranks that are
 * still in init do depend on that signal, as PMIx does not tell them that a fence will never complete. */
static void survive_sigterm(void)
{
    signal(SIGTERM, SIG_IGN);
    CHECK(atexit(say_exiting) == 0);
    printf("survivor %d\n", rank);
}

static void must(int rc)
{
    if (show(rc) < 0)
        exit(3);
}

static void one_round(int round)
{
    int count = 1 + draw((int[]){4, 2000, MOST}[draw(3)]);
    int root = draw(size);
    int before = (rank + size - 1) % size;
    int kind = draw(5);
    rcoll_request *request = NULL;
    for (int i = 0; i < count * size; i++)
        input[i] = output[i] = round + i + rank;
    if (kind == 0)
        must(rcoll_allreduce(input, output, count, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));
    else if (kind == 1)
        must(rcoll_iallreduce(input, output, count, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD, &request));
    else if (kind == 2)
        must(rcoll_bcast(output, count, RCOLL_INT32, root, RCOLL_WORLD));
    else if (kind == 3)
        must(rcoll_sendrecv(input, count * sizeof *input, (rank + 1) % size, 0, output, count * sizeof *input,
                            before, 0, RCOLL_BYTE, RCOLL_WORLD, NULL));
    else
        must(rcoll_alltoall(input, output, count, RCOLL_INT32, RCOLL_WORLD));
    must(rcoll_wait(&request, NULL));

    for (int i = 0; kind < 4 && i < count; i++)
        expect(i, kind < 2 ? (round + i) * size + size * (size - 1) / 2
                           : round + i + (kind == 2 ? root : before));
    for (int i = 0; kind == 4 && i < count * size; i++)
        expect(i, round + rank * count + i % count + i / count);
}

int main(int argc, char **argv)
{
    const char *ranks = getenv("RDMARUN_SIZE");
    CHECK(argc == 4 && ranks);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("process %d\nprocess %d\n", getpid(), getppid());
    state = (unsigned)strtol(argv[1], NULL, 10) * 2654435761U;
    fault = argv[2];
    long phase = strtol(argv[3], NULL, 10);
    size = (int)strtol(ranks, NULL, 10);
    rank = launched_as();
    CHECK(size > 0 && size <= MOST_RANKS);
    bool is_victim = draw(size) == rank;
    bool survives = strcmp(fault, "paused") == 0;
    int fatal_round = draw(ROUNDS);

    schedule_fault(is_victim && phase <= IN_INIT, phase == BEFORE_INIT ? 1 : 30000);
    must(rcoll_init());
    if (!is_victim && strcmp(fault, "killed") == 0)
        survive_sigterm();
    for (int round = 0; round < ROUNDS || (!survives && phase != IN_FINALIZE); round++) {
        schedule_fault(is_victim && phase == IN_CALLS && round == fatal_round, 1000);
        one_round(round);
    }
    schedule_fault(is_victim && phase == IN_FINALIZE, 300);
    must(rcoll_finalize());
    if (is_victim && !survives)
        pause();
    return 0;
}
