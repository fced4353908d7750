/* death_ranks SCENARIO [NUMBER]: ranks die at chosen points. Each that comes through finalize prints
 * "survived". */
#include "rcoll_ext.h"
#include "tests/deaths/dying.h"
#include "tests/support/scenario.h"

#include <pmix.h>
#include <sys/stat.h>

static int rank, size, number;

static void expect_death(int code)
{
    CHECK_EQ(class_of(code), MPIX_ERR_PROC_FAILED);
}

/* Unlike a barrier, this works even if a rank that has passed it dies at once. */
static void meet(MPI_Comm comm)
{
    WORKS(MPIX_Comm_agree(comm, &(int){0}));
}

static int known_deaths(void)
{
    MPI_Group failed;
    int count;
    CHECK_EQ(MPIX_Comm_get_failed(MPI_COMM_WORLD, &failed), MPI_SUCCESS);
    MPI_Group_size(failed, &count);
    MPI_Group_free(&failed);
    return count;
}

static void await_deaths(int count)
{
    while (known_deaths() < count) {
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
        usleep(1000);
    }
}

static MPI_Comm shrunk(MPI_Comm comm)
{
    MPI_Comm next;
    CHECK_EQ(MPIX_Comm_shrink(comm, &next), MPI_SUCCESS);
    return next;
}

static void expect_to_work(MPI_Comm comm, int ranks)
{
    int sum;
    CHECK_EQ(MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
    CHECK_EQ(sum, ranks);
}

static void recover(int dead)
{
    await_deaths(dead);
    MPI_Comm comm = shrunk(MPI_COMM_WORLD);
    expect_to_work(comm, size - dead);
    MPI_Comm_free(&comm);
}

/* ---- The launcher ---- */

static void one_is_killed(void)
{
    if (rank == number)
        raise(SIGKILL);
    recover(1);
}

static void one_exits(void)
{
    if (rank == 1)
        _exit(number);
    recover(1);
}

static void all_are_killed(void)
{
    raise(SIGKILL);
}

static void one_aborts(void)
{
    if (rank == 1)
        MPI_Abort(MPI_COMM_WORLD, number);
    pause();
}

static void one_fails_after_finalize(void)
{
    one_is_killed();
    MPI_Finalize();
    _exit(rank == 1 ? 7 : 0);
}

/* The last host has two ranks. Their agent is their parent, and gets the signal. */
static void a_host_goes(void)
{
    meet(MPI_COMM_WORLD);
    if (rank == size - 1)
        kill(getppid(), number);
    if (rank >= size - 2)
        pause();
    recover(2);
}

static void one_is_late(void)
{
    one_is_killed();
    if (rank == size - 1)
        sleep(3);
}

static void survivors_fence(void)
{
    one_is_killed();
    PMIx_Fence(NULL, 0, NULL, 0);
}

static void survivors_time_out(void)
{
    static char data[4 << 20];
    if (rank == 1)
        raise(SIGSTOP);
    if (rank == 0)
        CHECK(MPI_Send(data, sizeof data, MPI_CHAR, 1, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
    recover(1);
}

/* ---- Finalize. The number is the set of ranks that die. ---- */

static void die_before_finalize(void)
{
    if (number >> rank & 1)
        raise(SIGKILL);
}

static void die_while_others_finalize(void)
{
    if (number >> rank & 1) {
        usleep(100000);
        raise(SIGKILL);
    }
}

/* The last rank keeps them there until they have died. */
static void die_in_finalize(void)
{
    if (number >> rank & 1)
        signal_after(SIGKILL, 100000000);
    if (rank == size - 1)
        await_deaths(__builtin_popcount((unsigned)number));
}

/* ---- Windows ---- */

static MPI_Win make_window(MPI_Comm comm, bool allocated, size_t bytes)
{
    static long given;
    long *memory = &given;
    MPI_Win window;
    CHECK_EQ(allocated ? MPI_Win_allocate((MPI_Aint)bytes, 1, MPI_INFO_NULL, comm, (void *)&memory, &window)
                       : MPI_Win_create(memory, sizeof given, 1, MPI_INFO_NULL, comm, &window),
             MPI_SUCCESS);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    *memory = 0;
    meet(comm);
    return window;
}

static int wait_for_the_dead_rank(MPI_Win window, MPI_Group dead)
{
    long seen = 0;
    int rc = MPI_SUCCESS;
    switch (rank) {
    case 0: return MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    case 1: return MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    case 2: return MPI_Win_fence(0, window);
    case 3: return MPI_Win_post(dead, 0, window) == MPI_SUCCESS ? MPI_Win_wait(window) : MPIX_ERR_PROC_FAILED;
    default: /* a lock of the program's own */
        rc = MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        while (rc == MPI_SUCCESS && seen == 0) {
            rc = MPI_Fetch_and_op(NULL, &seen, MPI_LONG, 1, 0, MPI_NO_OP, window);
            rc = rc == MPI_SUCCESS ? MPI_Win_flush(1, window) : rc;
        }
        return rc;
    }
}

static void a_lock_holder_dies(void)
{
    MPI_Win window = make_window(MPI_COMM_WORLD, number, sizeof(long));
    MPI_Group world, dead;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &(int){size - 1}, &dead);
    if (rank == size - 1)
        CHECK_EQ(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window), MPI_SUCCESS);
    meet(MPI_COMM_WORLD);
    if (rank == size - 1) {
        usleep(50000);
        raise(SIGKILL);
    }
    expect_death(wait_for_the_dead_rank(window, dead));
    expect_death(MPI_Win_free(&window));
    MPI_Group_free(&dead);
    MPI_Group_free(&world);
    recover(1);
}

/* Rank 1 puts until it hears of the death, which is usually in the middle of a put. */
static void given_memory_is_left_alone(void)
{
    enum { BYTES = 32 << 20 };
    static char memory[BYTES];
    MPI_Win window;
    memset(memory, rank, BYTES);
    CHECK_EQ(MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window), MPI_SUCCESS);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    CHECK_EQ(MPI_Win_lock_all(MPI_MODE_NOCHECK, window), MPI_SUCCESS);
    meet(MPI_COMM_WORLD);
    if (rank == 2) {
        usleep(50000);
        raise(SIGKILL);
    }
    while (rank == 1 && WORKS(MPI_Put(memory, BYTES, MPI_CHAR, 0, 0, BYTES, MPI_CHAR, window)))
        continue;
    await_deaths(1);
    WORKS(MPI_Win_unlock_all(window));
    expect_death(MPI_Win_free(&window));
    if (rank == 0)
        memory[BYTES - 1] = 0;
    recover(1);
    CHECK_EQ(memory[BYTES - 1], rank);
}

static void windows_reuse_the_heap(void)
{
    for (int i = 0; i < 20; i++) {
        MPI_Win window = make_window(MPI_COMM_WORLD, true, 4 << 20);
        CHECK_EQ(MPI_Win_free(&window), MPI_SUCCESS);
    }
}

/* ---- What the dead have held ---- */

static uint64_t counter(const char *name)
{
    uint64_t value;
    for (size_t i = 0; strcmp(rcoll_counter(i, &value), name) != 0; i++)
        continue;
    return value;
}

static void expect_a_board(MPI_Comm comm, int ranks)
{
    uint64_t before = counter("board_bytes");
    expect_to_work(comm, ranks);
    CHECK_THAT(counter("board_bytes") > before, "a communicator of %d ranks has no board", ranks);
}

/* The host has boards for the world and two more. Of those, the last rank dies holding one, and before it has
 * joined the other. Rank 1 lives, and never joins that either. */
static void boards_come_free(void)
{
    MPI_Comm comm = shrunk(MPI_COMM_WORLD);
    for (int ranks = size; ranks > 3; ranks--) {
        MPI_Comm unused;
        MPI_Request request = MPI_REQUEST_NULL;
        expect_a_board(comm, ranks);
        CHECK_EQ(MPI_Comm_dup(comm, &unused), MPI_SUCCESS);
        if (rank == 0)
            CHECK_EQ(MPI_Ibarrier(unused, &request), MPI_SUCCESS);
        meet(comm);
        if (rank == ranks - 1)
            raise(SIGKILL);
        await_deaths(size - ranks + 1);
        WORKS(MPI_Wait(&request, MPI_STATUS_IGNORE));
        MPI_Comm next = shrunk(comm);
        MPI_Comm_free(&unused);
        MPI_Comm_free(&comm);
        comm = next;
        meet(comm);
    }
    MPI_Comm_free(&comm);
}

static long mappings_of_windows(void)
{
    long count = 0;
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps);
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "rcoll-heap") != NULL;
    fclose(maps);
    return count;
}

static long shared_window_bytes(void)
{
    for (int fd = 0;; fd++) {
        char path[64], name[64] = "";
        struct stat file;
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        CHECK(fd < 1024);
        if (readlink(path, name, sizeof name - 1) > 0 && strstr(name, "rcoll-heap") && fstat(fd, &file) == 0)
            return file.st_blocks * 512;
    }
}

/* The lowest rank, which has got the memory for all, dies each time. */
static void windows_come_free(void)
{
    enum { BYTES = 1 << 20 };
    MPI_Comm comm = shrunk(MPI_COMM_WORLD);
    for (int dead = 0; dead < size - 2; dead++) {
        MPI_Win window = make_window(comm, true, BYTES);
        CHECK(mappings_of_windows() > 0 && shared_window_bytes() >= BYTES);
        meet(comm);
        if (rank == dead)
            raise(SIGKILL);
        expect_death(MPI_Win_free(&window));
        MPI_Comm next = shrunk(comm);
        MPI_Comm_free(&comm);
        comm = next;
        while (mappings_of_windows() > 0 || shared_window_bytes() >= BYTES)
            MPI_Iprobe(0, 0, comm, &(int){0}, MPI_STATUS_IGNORE);
        meet(comm);
    }
    MPI_Comm_free(&comm);
}

/* Rank 0 fills all its chunks with messages for ranks that never read them. A long send to rank 1, which
 * reads nothing meanwhile, can then complete only if the chunks have come back. */
static void chunks_come_free(void)
{
    static char data[256 << 10];
    int pids[8];
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &go, NULL);
    CHECK(size <= (int)LENGTH(pids));
    CHECK_EQ(MPI_Gather(&(int){getpid()}, 1, MPI_INT, pids, 1, MPI_INT, 0, MPI_COMM_WORLD), MPI_SUCCESS);
    if (rank > 0)
        sigwaitinfo(&go, NULL);
    if (rank == 1)
        CHECK_EQ(MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
    if (rank > 0)
        return;
    for (int other = 2; other < size; other++)
        CHECK_EQ(MPI_Send(data, sizeof data, MPI_CHAR, other, 0, MPI_COMM_WORLD), MPI_SUCCESS);
    for (int other = 2; other < size; other++)
        kill(pids[other], SIGKILL);
    await_deaths(size - 2);
    CHECK_EQ(MPI_Send(data, sizeof data, MPI_CHAR, 1, 0, MPI_COMM_WORLD), MPI_SUCCESS);
    kill(pids[1], SIGUSR2);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(one_is_killed),
        SCENARIO(one_exits),
        SCENARIO(all_are_killed),
        SCENARIO(one_aborts),
        SCENARIO(one_fails_after_finalize),
        SCENARIO(a_host_goes),
        SCENARIO(one_is_late),
        SCENARIO(survivors_fence),
        SCENARIO(survivors_time_out),
        SCENARIO(die_before_finalize),
        SCENARIO(die_while_others_finalize),
        SCENARIO(die_in_finalize),
        SCENARIO(a_lock_holder_dies),
        SCENARIO(given_memory_is_left_alone),
        SCENARIO(windows_reuse_the_heap),
        SCENARIO(boards_come_free),
        SCENARIO(windows_come_free),
        SCENARIO(chunks_come_free),
        {0},
    };
    const struct scenario *scenario = find_scenario(scenarios, argv[1]);
    number = argc > 2 ? (int)strtol(argv[2], NULL, 0) : 0;
    start();
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    scenario->run();
    CHECK_EQ(MPI_Finalize(), MPI_SUCCESS);
    puts("survived");
    return 0;
}
