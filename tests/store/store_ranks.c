/* Ranks that meet in a store, which is a folder with a file for each key.
 *
 *     store_ranks FOLDER SCENARIO SIZE [FIRST END]     forks the ranks from FIRST to before END, or all */
#include "rcoll_ext.h"
#include "tests/support/check.h"
#include "tests/support/scenario.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static const char *folder;
static int rank, size;
static int calls_until_failure = -1;

/* ---- The store ---- */

static void path_of(const char *key, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%s", folder, key);
    for (char *slash = path + strlen(folder) + 1; (slash = strchr(slash, '/'));)
        *slash = '_';
}

static const char *set(void *context, const char *key, const void *value, size_t bytes)
{
    CHECK(context == &folder && bytes > 0);
    if (calls_until_failure-- == 0)
        return "the store is on fire";
    char path[PATH_MAX], draft[PATH_MAX];
    path_of(key, path);
    snprintf(draft, sizeof draft, "%s/draft-%d", folder, rank);
    FILE *file = fopen(draft, "w");
    CHECK(file && fwrite(value, bytes, 1, file) == 1 && fclose(file) == 0 && rename(draft, path) == 0);
    return NULL;
}

static const char *get(void *context, const char *key, const void **value, size_t *bytes)
{
    static char contents[1 << 16];
    CHECK(context == &folder);
    if (calls_until_failure-- == 0)
        return "the store is on fire";
    char path[PATH_MAX];
    path_of(key, path);
    FILE *file = fopen(path, "r");
    if (!file)
        return errno == ENOENT ? NULL : strerror(errno);
    *value = contents;
    *bytes = fread(contents, 1, sizeof contents, file);
    fclose(file);
    return NULL;
}

static rcoll_store store_for(int as_rank, int of_size, double timeout)
{
    return (rcoll_store){sizeof(rcoll_store), as_rank, of_size, timeout, (void *)&folder, set, get};
}

static int join(int as_rank, int of_size, double timeout)
{
    rcoll_store store = store_for(as_rank, of_size, timeout);
    return rcoll_init_store(&store, RCOLL_THREADS_SERIALIZED);
}

/* A barrier that needs no job. */
static void meet(const char *name)
{
    char key[64];
    snprintf(key, sizeof key, "%s-%d", name, rank);
    set((void *)&folder, key, ".", 1);
    for (int other = 0; other < size; other++) {
        snprintf(key, sizeof key, "%s-%d", name, other);
        const void *value = NULL;
        for (size_t bytes = 0; !get((void *)&folder, key, &value, &bytes) && !value;)
            usleep(10000);
    }
}

/* ---- Scenarios ---- */

#define CHECK_SAYS(text) CHECK_THAT(strstr(rcoll_error_message(), text), "%s", rcoll_error_message())

/* Every pair exchanges a long message. */
static void exchange(void)
{
    enum { COUNT = 20000 };
    int me = rcoll_rank(RCOLL_WORLD), ranks = rcoll_size(RCOLL_WORLD);
    int *out = calloc(2 * (size_t)ranks * COUNT, sizeof *out), *in = out + ranks * COUNT;
    for (int i = 0; i < ranks * COUNT; i++)
        out[i] = i * ranks + me;
    CHECK_OK(rcoll_alltoall(out, in, COUNT, RCOLL_INT32, RCOLL_WORLD));
    for (int i = 0; i < ranks * COUNT; i++)
        CHECK_EQ(in[i], (me * COUNT + i % COUNT) * ranks + i / COUNT);
    free(out);
}

static void run_job(int as_rank, int of_size)
{
    CHECK_OK(join(as_rank, of_size, 0));
    CHECK_EQ(rcoll_rank(RCOLL_WORLD), as_rank);
    CHECK_EQ(rcoll_size(RCOLL_WORLD), of_size);
    exchange();
    CHECK_OK(rcoll_finalize());
}

static void paths(void)
{
    CHECK_OK(join(rank, size, 0));
    exchange();
    for (int peer = 0; rank == 0 && peer < size; peer++) {
        char address[64] = "";
        if (strcmp(rcoll_path(RCOLL_WORLD, peer), "rdma") == 0)
            CHECK_OK(rcoll_rdma_address(RCOLL_WORLD, peer, address, sizeof address));
        printf("%s%s%s;", rcoll_path(RCOLL_WORLD, peer), *address ? " from " : "", address);
    }
    CHECK_OK(rcoll_finalize());
}

static int open_files(void)
{
    int count = 0;
    DIR *list = opendir("/proc/self/fd");
    while (readdir(list))
        count++;
    closedir(list);
    return count;
}

/* A rank 0 that is late leaves the others with the keys of the job before. */
static void again(void)
{
    run_job(rank, size);
    int files = open_files();
    if (rank == 0)
        usleep(200000);
    run_job(rank, size);
    run_job(size - 1 - rank, size);
    if (rank > 0)
        run_job(rank - 1, size - 1);
    CHECK_EQ(open_files(), files);
}

/* The rank that was absent comes first the next time, and so completes the keys of the job that failed. */
static void retry_without(int absent)
{
    char words[64];
    snprintf(words, sizeof words, "in init; rank %d of %d has not called init", absent, size);
    if (rank != absent) {
        CHECK_FAILS(join(rank, size, 2), RCOLL_ERR_TIMEOUT);
        CHECK_SAYS(words);
        CHECK(!strstr(rcoll_error_message(), "RCOLL_TIMEOUT"));
    }
    meet("failed");
    if (rank != absent)
        usleep(200000);
    run_job(rank, size);
}

static void retry_without_first(void)
{
    retry_without(0);
}

static void retry_without_last(void)
{
    meet("started");
    retry_without(size - 1);
}

/* The store of a lone rank fails at each call in turn. */
static void failing_store(void)
{
    for (int calls = 0; rank == 0; calls++) {
        calls_until_failure = calls;
        if (join(0, 1, 0) == RCOLL_OK) {
            CHECK(calls > 3);
            CHECK_OK(rcoll_finalize());
            break;
        }
        CHECK_SAYS("the job's store: the store is on fire");
    }
    calls_until_failure = -1;
    run_job(rank, size);
}

/* With these pretend hosts, init fails only after it has opened shared memory. */
static void retry_after_late_failure(void)
{
    setenv("RCOLL_PRETEND_HOSTS", "0,0,1", true);
    setenv("RCOLL_TRANSPORT", "shm", true);
    int files = open_files();
    CHECK_FAILS(join(rank, size, 0), RCOLL_ERR_SETTING);
    CHECK_SAYS("share no memory");
    CHECK_EQ(open_files(), files);
    unsetenv("RCOLL_TRANSPORT");
    run_job(rank, size);
}

static void death(void)
{
    CHECK_OK(join(rank, size, 0));
    meet("joined");
    if (rank == 0)
        _exit(0);
    CHECK_FAILS(rcoll_barrier(RCOLL_WORLD), RCOLL_ERR_PEER);
    CHECK_SAYS("rank 0 on ");
    CHECK_FAILS(rcoll_finalize(), RCOLL_ERR_PEER);
    run_job(rank - 1, size - 1);
}

static void late(void)
{
    if (rank == 1)
        sleep(3);
    CHECK_OK(join(rank, size, 0));
    if (rank == 1)
        sleep(4);
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    CHECK_OK(rcoll_finalize());
}

static void comm_timeout(void)
{
    rcoll_comm *hasty;
    CHECK_OK(join(rank, size, 0));
    CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &hasty));
    CHECK_FAILS(rcoll_comm_set_timeout(hasty, NAN), RCOLL_ERR_ARGUMENT);
    CHECK_OK(rcoll_comm_set_timeout(hasty, 0.2));
    if (rank == 0) {
        CHECK_FAILS(rcoll_barrier(hasty), RCOLL_ERR_TIMEOUT);
        CHECK_SAYS("rank 0 timed out after 0.2 s in barrier");
        CHECK_SAYS("rank 1 on ");
    }
    meet("timed-out");
    if (rank == 0)
        sleep(2); /* which would be too long for the other communicator */
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    if (rank == 0) {
        CHECK_OK(rcoll_comm_set_timeout(RCOLL_WORLD, 0.2));
        CHECK(rcoll_finalize() < 0);
    }
    meet("left");
    if (rank > 0)
        CHECK(rcoll_finalize() < 0);
}

static void arguments(void)
{
    CHECK_FAILS(rcoll_init_store(NULL, RCOLL_THREADS_SERIALIZED), RCOLL_ERR_ARGUMENT);
    CHECK_FAILS(join(2, 2, 0), RCOLL_ERR_ARGUMENT);
    CHECK_SAYS("a job of 2 ranks has no rank 2");
    CHECK_FAILS(join(-1, 2, 0), RCOLL_ERR_ARGUMENT);
    CHECK_FAILS(join(0, 1, -1), RCOLL_ERR_ARGUMENT);
    rcoll_store store = store_for(0, 1, 0);
    store.get = NULL;
    CHECK_FAILS(rcoll_init_store(&store, RCOLL_THREADS_SERIALIZED), RCOLL_ERR_ARGUMENT);
    CHECK_SAYS("'get' is NULL");

    CHECK_OK(join(0, 1, INFINITY));
    CHECK_FAILS(join(0, 1, 0), RCOLL_ERR_STATE);
    exchange();
    CHECK_OK(rcoll_finalize());
    CHECK_OK(rcoll_init());
    CHECK_OK(rcoll_finalize());
}

static const struct scenario scenarios[] = {
    {"paths", paths},
    {"again", again},
    {"retry_without_first", retry_without_first},
    {"retry_without_last", retry_without_last},
    {"failing_store", failing_store},
    {"retry_after_late_failure", retry_after_late_failure},
    {"death", death},
    {"late", late},
    {"comm_timeout", comm_timeout},
    {"arguments", arguments},
    {0},
};

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

int main(int argc, char **argv)
{
    CHECK(argc == 4 || argc == 6);
    folder = argv[1];
    size = number(argv[3]);
    const struct scenario *scenario = find_scenario(scenarios, argv[2]);
    int end = argc == 6 ? number(argv[5]) : size;
    for (rank = argc == 6 ? number(argv[4]) : 0; rank < end; rank++) {
        pid_t child = fork();
        CHECK(child >= 0);
        if (child == 0) {
            scenario->run();
            return 0;
        }
    }
    for (int status; wait(&status) > 0;)
        CHECK_EQ(status, 0);
    return 0;
}
