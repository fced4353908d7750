/* The synchronisation calls of windows. */
#include "api/mpi/comm/group.h"
#include "api/mpi/rma/window.h"

#include <stdlib.h>

static bool check_assert(int assert, int allowed)
{
    return !(assert & ~allowed) ||
           FAIL(MPI_ERR_ASSERT, "assert is %#x, but this call takes only the modes in %#x", assert, allowed);
}

ENTRY(MPI_Win_fence, int assert, MPI_Win win)
{
    const struct window *window = find_window(win);
    if (!window ||
        !check_assert(assert, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED))
        return RAISE(win);
    return CHECKED(win, access_ok(rcoll_window_fence(!(assert &MPI_MODE_NOSUCCEED), window->native)));
}

/* ---- Post, start, complete and wait ---- */

typedef int epoch_opener(const int *ranks, int count, bool unchecked, rcoll_window *window);

static bool open_with_group(epoch_opener *open, MPI_Group group, int assert, int allowed, MPI_Win win)
{
    const struct window *window = find_window(win);
    const struct group *members = window ? FIND_GROUP(group) : NULL;
    if (!members || !check_assert(assert, allowed))
        return false;
    int few[64];
    int count = members->ranks.size;
    int *ranks = (size_t)count <= LENGTH(few) ? few : rcoll_mpi_allocate((size_t)count, sizeof *ranks);
    bool valid = ranks != NULL;
    for (int i = 0; valid && i < count; i++) {
        ranks[i] = rank_in_group(window->group, world_rank_of(members, i));
        if (ranks[i] == MPI_UNDEFINED)
            valid = FAIL(MPI_ERR_GROUP, "rank %d of group is not in the group of win", i);
    }
    if (valid)
        valid = access_ok(open(count ? ranks : NULL, count, assert &MPI_MODE_NOCHECK, window->native));
    if (ranks != few)
        free(ranks);
    return valid;
}

ENTRY(MPI_Win_post, MPI_Group group, int assert, MPI_Win win)
{
    return CHECKED(win, open_with_group(rcoll_window_post, group, assert,
                                        MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT, win));
}

ENTRY(MPI_Win_start, MPI_Group group, int assert, MPI_Win win)
{
    return CHECKED(win, open_with_group(rcoll_window_start, group, assert, MPI_MODE_NOCHECK, win));
}

ENTRY(MPI_Win_complete, MPI_Win win)
{
    const struct window *window = find_window(win);
    return CHECKED(win, window && access_ok(rcoll_window_complete(window->native)));
}

ENTRY(MPI_Win_wait, MPI_Win win)
{
    const struct window *window = find_window(win);
    return CHECKED(win, window && access_ok(rcoll_window_wait(window->native, NULL)));
}

ENTRY(MPI_Win_test, MPI_Win win, int *flag)
{
    const struct window *window = find_window(win);
    bool done = false;
    if (!window || !NOT_NULL(flag) || !access_ok(rcoll_window_wait(window->native, &done)))
        return RAISE(win);
    *flag = done;
    return MPI_SUCCESS;
}

/* ---- Locks ---- */

ENTRY(MPI_Win_lock, int lock_type, int rank, int assert, MPI_Win win)
{
    const struct window *window = find_window(win);
    if (!window || !IS_TARGET(window, rank) || !check_assert(assert, MPI_MODE_NOCHECK))
        return RAISE(win);
    if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
        return CHECKED(win,
                       FAIL(MPI_ERR_LOCKTYPE,
                            "lock_type is %d, but must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE", lock_type));
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    return CHECKED(
        win, access_ok(rcoll_window_lock(rank, lock_type == MPI_LOCK_EXCLUSIVE, assert, window->native)));
}

ENTRY(MPI_Win_lock_all, int assert, MPI_Win win)
{
    const struct window *window = find_window(win);
    if (!window || !check_assert(assert, MPI_MODE_NOCHECK))
        return RAISE(win);
    return CHECKED(win, access_ok(rcoll_window_lock(RCOLL_ALL_RANKS, false, assert, window->native)));
}

ENTRY(MPI_Win_unlock, int rank, MPI_Win win)
{
    const struct window *window = find_window(win);
    if (!window || !IS_TARGET(window, rank))
        return RAISE(win);
    return CHECKED(win, rank == MPI_PROC_NULL || access_ok(rcoll_window_unlock(rank, window->native)));
}

ENTRY(MPI_Win_unlock_all, MPI_Win win)
{
    const struct window *window = find_window(win);
    return CHECKED(win, window && access_ok(rcoll_window_unlock(RCOLL_ALL_RANKS, window->native)));
}

/* ---- Flushes ---- */

ALWAYS_INLINE bool flush(int rank, bool locally, MPI_Win win)
{
    const struct window *window = find_window(win);
    if (!window || !IS_TARGET(window, rank))
        return false;
    return rank == MPI_PROC_NULL || access_ok(rcoll_window_complete_accesses(rank, locally, window->native));
}

ALWAYS_INLINE bool flush_all(bool locally, MPI_Win win)
{
    const struct window *window = find_window(win);
    return window && access_ok(rcoll_window_complete_accesses(RCOLL_ALL_RANKS, locally, window->native));
}

ENTRY(MPI_Win_flush, int rank, MPI_Win win)
{
    return CHECKED(win, flush(rank, false, win));
}

ENTRY(MPI_Win_flush_local, int rank, MPI_Win win)
{
    return CHECKED(win, flush(rank, true, win));
}

ENTRY(MPI_Win_flush_all, MPI_Win win)
{
    return CHECKED(win, flush_all(false, win));
}

ENTRY(MPI_Win_flush_local_all, MPI_Win win)
{
    return CHECKED(win, flush_all(true, win));
}

ENTRY(MPI_Win_sync, MPI_Win win)
{
    const struct window *window = find_window(win);
    return CHECKED(win, window && access_ok(rcoll_window_sync(window->native)));
}
