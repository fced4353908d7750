/* A rank that uses PMIx alone. Its arguments are steps, taken in order; "2:STEP" is for rank 2 only. */
#include "tests/support/check.h"

#include <pmix.h>
#include <pmix_tool.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

static pmix_proc_t self;

static pmix_value_t *get(pmix_rank_t rank, const char *key)
{
    pmix_proc_t process = self;
    process.rank = rank;
    pmix_value_t *value;
    pmix_status_t status = PMIx_Get(&process, key, NULL, 0, &value);
    CHECK_THAT(status == PMIX_SUCCESS, "%s of rank %u: %s", key, rank, PMIx_Error_string(status));
    return value;
}

static int get_number(pmix_rank_t rank, const char *key)
{
    pmix_value_t *value = get(rank, key);
    int number = value->type == PMIX_UINT16 ? value->data.uint16 : (int)value->data.uint32;
    PMIX_VALUE_RELEASE(value);
    return number;
}

static void describe(void)
{
    pmix_value_t *host = get(self.rank, PMIX_HOSTNAME);
    printf("rank %u of %d, program %d, local %d of %d on %s\n", self.rank,
           get_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE), get_number(self.rank, PMIX_APPNUM),
           get_number(self.rank, PMIX_LOCAL_RANK), get_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE),
           host->data.string);
    PMIX_VALUE_RELEASE(host);
}

static void on_fenced(pmix_status_t status, void *done)
{
    CHECK_EQ(status, PMIX_SUCCESS);
    sem_post(done);
}

/* Every rank publishes a number, and checks everyone's. */
static void exchange(bool collect)
{
    static int round;
    pmix_key_t key;
    snprintf(key, sizeof key, "round-%d", ++round);
    pmix_value_t mine = {.type = PMIX_UINT32, .data.uint32 = self.rank * 1000 + (uint32_t)round};
    CHECK_EQ(PMIx_Put(PMIX_GLOBAL, key, &mine), PMIX_SUCCESS);
    CHECK_EQ(PMIx_Commit(), PMIX_SUCCESS);

    pmix_info_t info = {0};
    PMIx_Info_load(&info, PMIX_COLLECT_DATA, &collect, PMIX_BOOL);
    sem_t done;
    sem_init(&done, 0, 0);
    CHECK_EQ(PMIx_Fence_nb(NULL, 0, &info, 1, on_fenced, &done), PMIX_SUCCESS);
    sem_wait(&done);
    for (int rank = get_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE) - 1; rank >= 0; rank--)
        CHECK_EQ(get_number((pmix_rank_t)rank, key), rank * 1000 + round);
}

/* Adds to the next exchange. The bytes are random, since PMIx compresses them. */
static void fill(size_t kibibytes)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {malloc(kibibytes << 10), kibibytes << 10}};
    CHECK_EQ(getrandom(value.data.bo.bytes, value.data.bo.size, 0), value.data.bo.size);
    CHECK_EQ(PMIx_Put(PMIX_GLOBAL, "filling", &value), PMIX_SUCCESS);
    free(value.data.bo.bytes);
}

static void fence_with(pmix_rank_t other)
{
    pmix_proc_t pair[2] = {self, self};
    pair[other > self.rank].rank = other;
    CHECK_EQ(PMIx_Fence(pair, 2, NULL, 0), PMIX_SUCCESS);
}

static void attach_as_tool(void)
{
    pmix_info_t server = {0};
    PMIx_Info_load(&server, PMIX_SERVER_URI, getenv("SERVER"), PMIX_STRING);
    CHECK_EQ(PMIx_tool_init(&self, &server, 1), PMIX_SUCCESS);
}

static void await_signal(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    puts("ready");
    printf("got signal %d\n", sigwaitinfo(&set, NULL));
}

static void say_caught(int number)
{
    if (number == SIGUSR2)
        _exit(0);
    if (write(STDOUT_FILENO, "caught\n", strlen("caught\n")) < 0)
        _exit(1);
}

/* Prints a line each time the signal comes, until SIGUSR2 does. */
static void count_signals(int number)
{
    struct sigaction action = {.sa_handler = say_caught};
    sigfillset(&action.sa_mask);
    sigaction(number, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
    printf("ready %d\n", (int)getpid());
    for (;;)
        pause();
}

static bool is(const char *step, const char *name)
{
    return strcspn(step, "=") == strlen(name) && strncmp(step, name, strlen(name)) == 0;
}

static void take(const char *step)
{
    const char *sign = strchr(step, '=');
    int number = sign ? (int)strtol(sign + 1, NULL, 10) : 0;
    if (is(step, "init"))
        CHECK_EQ(PMIx_Init(&self, NULL, 0), PMIX_SUCCESS);
    else if (is(step, "finalize"))
        CHECK_EQ(PMIx_Finalize(NULL, 0), PMIX_SUCCESS);
    else if (is(step, "tool"))
        attach_as_tool();
    else if (is(step, "sigwait"))
        await_signal(number);
    else if (is(step, "count"))
        count_signals(number);
    else if (is(step, "describe"))
        describe();
    else if (is(step, "exchange") || is(step, "lookup"))
        exchange(is(step, "exchange"));
    else if (is(step, "fill"))
        fill((size_t)number);
    else if (is(step, "fence"))
        PMIx_Fence(NULL, 0, NULL, 0);
    else if (is(step, "pair"))
        fence_with((pmix_rank_t)number);
    else if (is(step, "abort"))
        PMIx_Abort(number, "the matrix is singular", NULL, 0);
    else if (is(step, "exit"))
        _exit(number);
    else if (is(step, "raise"))
        raise(number);
    else if (is(step, "sleep"))
        usleep((useconds_t)number * 1000);
    else
        CHECK_THAT(false, "no step is called %s", step);
}

int main(int argc, char **argv)
{
    const char *rank = getenv("PMIX_RANK");
    CHECK(rank);
    setlinebuf(stdout);
    for (int i = 1; i < argc; i++) {
        const char *colon = strchr(argv[i], ':');
        if (!colon || strtol(argv[i], NULL, 10) == strtol(rank, NULL, 10))
            take(colon ? colon + 1 : argv[i]);
    }
    return 0;
}
