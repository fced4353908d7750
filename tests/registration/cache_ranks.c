#include "tests/registration/cache_ranks.h"
#include "tests/support/scenario.h"

#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>

int rank;
static const char *step;

static uint64_t value_at(size_t index, uint64_t seed)
{
    return seed << 32 | index;
}

void fill(char *data, size_t bytes, uint64_t seed)
{
    for (size_t i = 0; i < bytes / 8; i++)
        ((uint64_t *)data)[i] = value_at(i, seed);
}

void verify(const char *data, size_t bytes, uint64_t seed)
{
    for (size_t i = 0; i < bytes / 8; i++)
        CHECK_THAT(((const uint64_t *)data)[i] == value_at(i, seed), "rank %d, %s: old data at byte %zu",
                   rank, step, 8 * i);
}

uint64_t next_seed(void)
{
    static uint64_t seed;
    return ++seed;
}

void send_from(int sender, char *data, size_t bytes)
{
    uint64_t seed = next_seed();
    if (rank == sender) {
        fill(data, bytes, seed);
        CHECK_OK(rcoll_ssend(data, bytes, RCOLL_BYTE, 1 - rank, 0, RCOLL_WORLD));
    } else {
        CHECK_OK(rcoll_recv(data, bytes, RCOLL_BYTE, sender, 0, RCOLL_WORLD, NULL));
        verify(data, bytes, seed);
    }
}

void use_in_message(char *data)
{
    send_from(0, data, MESSAGE);
}

void use_in_bcast(char *data)
{
    uint64_t seed = next_seed();
    if (rank == 0)
        fill(data, BUFFER, seed);
    CHECK_OK(rcoll_bcast(data, BUFFER, RCOLL_BYTE, 0, RCOLL_WORLD));
    verify(data, BUFFER, seed);
}

void use_in_allreduce(char *data)
{
    uint64_t seed = next_seed();
    uint64_t *values = (uint64_t *)data;
    for (size_t i = 0; i < BUFFER / 8; i++)
        values[i] = rank == 0 ? value_at(i, seed) - 3 * seed * seed : 3 * seed * seed;
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, data, BUFFER / 8, RCOLL_UINT64, RCOLL_SUM, RCOLL_WORLD));
    verify(data, BUFFER, seed);
}

void prime(use_buffer *use, char *data)
{
    for (int tries = 0, served = 0; served < 2; tries++) {
        CHECK_THAT(tries < 200, "rank %d, %s: the cache does not take the buffer", rank, step);
        uint64_t refusals = counter("rdma_cache_refusals");
        uint64_t holds = counter("rdma_cache_hits") + counter("rdma_cache_misses");
        use(data);
        served = counter("rdma_cache_refusals") == refusals &&
                 counter("rdma_cache_hits") + counter("rdma_cache_misses") > holds;
        CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &served, 1, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));
    }
}

void map_at(char *address, size_t bytes, int flags)
{
    CHECK(mmap(address, bytes, READ_WRITE, ANONYMOUS | flags, -1, 0) == address);
}

char *map_apart(size_t bytes)
{
    static atomic_size_t made; /* sequentially consistent, though only its value matters */
    char *address = (char *)0x200000000000 + atomic_fetch_add(&made, 1) * (64 << 20);
    map_at(address, bytes, MAP_FIXED_NOREPLACE);
    return address;
}

struct task {
    void (*function)(char *data);
    char *data;
};

static void *run_task(void *argument)
{
    const struct task *task = argument;
    task->function(task->data);
    return NULL;
}

void in_another_thread(void (*function)(char *data), char *data)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, run_task, &(struct task){function, data}), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

long pinned_bytes(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    CHECK(status);
    long kib = -1;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, "VmPin:", 6) == 0)
            kib = strtol(line + 6, NULL, 10);
    fclose(status);
    CHECK(kib >= 0);
    return kib << 10;
}

static bool reader_runs(void)
{
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    bool found = false;
    for (const struct dirent *task; (task = readdir(tasks));) {
        char text[300];
        snprintf(text, sizeof text, "/proc/self/task/%s/comm", task->d_name);
        FILE *name = fopen(text, "re");
        if (!name)
            continue;
        found |= fgets(text, sizeof text, name) && strcmp(text, "rcoll-memory\n") == 0;
        fclose(name);
    }
    closedir(tasks);
    return found;
}

/* The child holds a copy of the userfaultfd, so the kernel would go on waiting for its events to be read. */
static void finalize_beside_a_child(void)
{
    char *data = map_apart(MAPPING);
    prime(use_in_message, data);
    CHECK(reader_runs());
    int alive[2];
    CHECK_EQ(pipe(alive), 0);
    pid_t child = fork();
    if (child == 0) {
        close(alive[1]);
        _exit((int)read(alive[0], data, 1));
    }
    CHECK_OK(rcoll_finalize());
    CHECK_EQ(munmap(data, MAPPING), 0);
    close(alive[1]);
    CHECK_EQ(waitpid(child, NULL, 0), child);
    /* A thread is still listed for a moment after it has been joined. */
    while (reader_runs())
        usleep(1000);
    CHECK_EQ(pinned_bytes(), 0);
}

static void initialize(void)
{
    CHECK_OK(rcoll_init());
    rank = rcoll_rank(RCOLL_WORLD);
    CHECK_EQ(rcoll_size(RCOLL_WORLD), 2);
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    CHECK(!reader_runs());
}

static void finalize(void)
{
    CHECK_OK(rcoll_finalize());
}

int main(int argc, char **argv)
{
    static const struct scenario steps[] = {
        {"refuse_userfaultfd", refuse_userfaultfd},
        {"open_userfaultfd", open_userfaultfd},
        {"lower_memlock", lower_memlock},
        {"init", initialize},
        {"changes", step_changes},
        {"allocator", step_allocator},
        {"stacks", step_stacks},
        {"files", step_files},
        {"fork", step_fork},
        {"zero_page", step_zero_page},
        {"persistent", step_persistent},
        {"own_calls", step_own_calls},
        {"mix", step_mix},
        {"reuse", step_reuse},
        {"rights", step_rights},
        {"sweep", step_sweep},
        {"file_reads", step_file_reads},
        {"byte_bound", step_byte_bound},
        {"region_bound", step_region_bound},
        {"memlock", step_memlock},
        {"staged", step_staged},
        {"finalize", finalize},
        {"finalize_beside_a_child", finalize_beside_a_child},
        {0},
    };
    for (int i = 1; i < argc; i++) {
        step = argv[i];
        find_scenario(steps, step)->run();
    }
    return 0;
}
