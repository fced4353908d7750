/* The locks of windows, and targets that make no call. */
#include "tests/mpi/windows.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/uio.h>

/* The sum is read and written in two steps, so only the lock keeps it whole. Readers must never see it
 * change. */
static void add_under_locks(struct window *window)
{
    enum { ROUNDS = 12 };
    MPI_Win win = window->win;
    for (int round = 0; round < ROUNDS; round++) {
        int sum, again;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&sum, 1, MPI_INT, 0, window->bases[0], 1, MPI_INT, win);
        MPI_Win_flush(0, win);
        sched_yield();
        sum++;
        MPI_Put(&sum, 1, MPI_INT, 0, window->bases[0], 1, MPI_INT, win);
        MPI_Win_unlock(0, win);

        MPI_Win_lock_all(0, win);
        MPI_Get(&sum, 1, MPI_INT, 0, window->bases[0], 1, MPI_INT, win);
        MPI_Win_flush_local_all(win);
        sched_yield();
        MPI_Get(&again, 1, MPI_INT, 0, window->bases[0], 1, MPI_INT, win);
        MPI_Win_unlock_all(win);
        CHECK_EQ(again, sum);
    }
    /* Ranks that poll under shared locks must not keep the last writer out. */
    for (int sum = 0; sum < ROUNDS * ranks;) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Get(&sum, 1, MPI_INT, 0, window->bases[0], 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
        CHECK(sum <= ROUNDS * ranks);
    }
}

static void hold_several_locks(struct window *window)
{
    for (int mode = 0; mode < 2; mode++) {
        int value = 10 * mode + rank + 1;
        for (int target = 0; target < ranks; target++)
            MPI_Win_lock(mode ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, mode ? MPI_MODE_NOCHECK : 0,
                         window->win);
        for (int target = 0; target < ranks; target++)
            MPI_Put(&value, 1, MPI_INT, target, window->bases[target] + 4 * (MPI_Aint)rank, 1, MPI_INT,
                    window->win);
        for (int target = 0; target < ranks; target++)
            MPI_Win_unlock(target, window->win);
        MPI_Barrier(WORLD);
        for (int origin = 0; origin < ranks; origin++)
            CHECK_EQ(((int *)window->memory)[origin], 10 * mode + origin + 1);
        MPI_Barrier(WORLD);
    }
}

/* Rank 1 keeps its shared lock until rank 2 has had one too, although rank 0 waits to write by then. */
static void read_past_a_waiting_writer(struct window *window)
{
    if (rank == 1)
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
    MPI_Barrier(WORLD);
    if (rank == 2)
        usleep(20000);
    if (rank == 0 || rank == 2)
        MPI_Win_lock(rank == 0 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, window->win);
    if (rank == 2)
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Put(&rank, 1, MPI_INT, 0, window->bases[0], 1, MPI_INT, window->win);
    }
    if (rank == 0)
        CHECK_EQ(*(int *)window->memory, 1);
    if (rank <= 2)
        MPI_Win_unlock(0, window->win);
}

CASE(window_locks)
{
    on_each_flavor(sizeof(int), add_under_locks);
    on_each_flavor(ranks * sizeof(int), hold_several_locks);
    if (ranks >= 3)
        on_each_flavor(sizeof(int), read_past_a_waiting_writer);
}

/* The target makes no call until the last put has landed. */
static void access_a_busy_target(struct window *window)
{
    int *words = (int *)window->memory, last = ranks - 1, before = -1, got = -1;
    if (rank == 0) {
        MPI_Aint base = window->bases[last];
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, window->win);
        MPI_Fetch_and_op(&(int){7}, &before, MPI_INT, last, base, MPI_SUM, window->win);
        MPI_Win_flush(last, window->win);
        MPI_Get(&got, 1, MPI_INT, last, base, 1, MPI_INT, window->win);
        MPI_Win_flush(last, window->win);
        MPI_Put(&got, 1, MPI_INT, last, base + 4, 1, MPI_INT, window->win);
        MPI_Win_unlock(last, window->win);
        CHECK(before == 0 && got == 7);
    }
    /* Relaxed: nothing else is read. */
    while (rank == last && __atomic_load_n(&words[1], __ATOMIC_RELAXED) != 7)
        usleep(500);
}

CASE(window_passive_target)
{
    on_each_flavor(2 * sizeof(int), access_a_busy_target);
}

/* ---- These are run by windows_test.cpp alone. ---- */

/* For two ranks of one host with no progress thread. The program's own memory needs cross-memory copies. */
CASE(special_window_passive_neighbour)
{
    int pid = getpid(), other = 0;
    MPI_Sendrecv_replace(&pid, 1, MPI_INT, right, 0, left, 0, WORLD, MPI_STATUS_IGNORE);
    /* The kernel checks permission before the address. */
    process_vm_readv(pid, &(struct iovec){&other, 1}, 1, &(struct iovec){NULL, 1}, 1, 0);
    int permitted = errno == EFAULT;
    MPI_Allreduce(MPI_IN_PLACE, &permitted, 1, MPI_INT, MPI_LAND, WORLD);
    if (permitted) {
        window_passive_target();
        return;
    }
    struct window window = open_window(MPI_WIN_FLAVOR_ALLOCATE, 2 * sizeof(int));
    access_a_busy_target(&window);
    close_window(&window);
}

/* The others poll under exclusive locks, so some are always in the owner's queue, and they count their turns.
 * An owner that loses its CPU between two locks may miss many, so only most rounds must be short. */
CASE(special_window_owner_takes_turns_with_its_queue)
{
    enum { TURNS, STOP, ROUNDS = 20 };
    for (int shared = 0; shared < 2; shared++) {
        struct window window = open_window(MPI_WIN_FLAVOR_ALLOCATE, 2 * sizeof(int));
        int *words = (int *)window.memory, long_rounds = 0;
        for (int round = 0, turns = 0; rank == 0 && round < ROUNDS;) {
            MPI_Win_lock(shared ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, window.win);
            round += words[TURNS] > turns;
            long_rounds += words[TURNS] > turns + ranks;
            turns = words[TURNS];
            words[STOP] = round == ROUNDS;
            MPI_Win_unlock(0, window.win);
        }
        for (int seen[2] = {0}; rank > 0 && !seen[STOP];) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win);
            MPI_Get_accumulate(((int[]){1, 0}), 2, MPI_INT, seen, 2, MPI_INT, 0, 0, 2, MPI_INT, MPI_SUM,
                               window.win);
            MPI_Win_unlock(0, window.win);
            CHECK(seen[TURNS] < 100000);
        }
        CHECK(long_rounds < ROUNDS / 2);
        close_window(&window);
    }
}

/* Rank 1 takes rank 0's lock, and rank 2 then waits for it. */
static int lock_after_rank_1(void (*holder)(void))
{
    struct window window = open_window(MPI_WIN_FLAVOR_ALLOCATE, sizeof(int));
    free(window.bases);
    MPI_Win_set_name(window.win, "ledger");
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    if (rank == 1)
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.win);
    MPI_Barrier(WORLD);
    if (rank == 1)
        holder();
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
    return rank == 2 ? MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win) : MPI_SUCCESS;
}

static void compute_for_ever(void)
{
    for (;;)
        pause();
}

static void die(void)
{
    raise(SIGKILL);
}

CASE(special_window_lock_is_never_released)
{
    lock_after_rank_1(compute_for_ever);
}

static void finalize(void)
{
    MPI_Finalize();
    _exit(0);
}

static void outlive(void (*holder)(void))
{
    signal(SIGTERM, SIG_IGN); /* the survivors are to end by themselves */
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int code = lock_after_rank_1(holder);
    if (rank == 2) {
        CHECK_ERROR(code, MPI_ERR_PROC_ABORTED, "rank 1 on");
        puts("the wait for the lock has ended");
    }
    fflush(stdout);
    _exit(0);
}

CASE(special_window_lock_holder_dies)
{
    outlive(die);
}

CASE(special_window_lock_holder_finalizes)
{
    outlive(finalize);
}
