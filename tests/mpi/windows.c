/* Puts, gets and epochs of windows. windows_test.cpp runs the cases of windows on the other transports. */
#include "tests/mpi/windows.h"

#include "tests/support/heap.h"
#include "tests/support/reports.h"

#include <pthread.h>

/* ---- Puts and gets, with every shape on each side, in every kind of epoch ---- */

enum { LONGEST = 36000, SPREAD = 3, SHAPES = 5 };
enum epoch { FENCE, START, LOCK, LOCK_ALL, EPOCHS };

/* Where the shapes put int `i` of `count`: end to end, strided, backwards, irregularly, and in two long
 * blocks. */
static int place(int shape, int i, int count)
{
    int places[SHAPES] = {i, 2 * i + 1, 2 * (count - i), SPREAD * i + i * i / 7 % 2,
                          i + 5 * (i >= count / 2)};
    return places[shape];
}

static MPI_Datatype shaped(int shape, int count)
{
    MPI_Datatype type;
    int *places = malloc(count * sizeof *places);
    for (int i = 0; i < count; i++)
        places[i] = place(shape, i, count);
    MPI_Type_create_indexed_block(count, 1, places, MPI_INT, &type);
    free(places);
    return committed(type);
}

static void begin_epoch(enum epoch epoch, MPI_Win win)
{
    MPI_Barrier(WORLD);
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    } else if (epoch == START) {
        MPI_Group origins = group_of(1, &left), targets = group_of(1, &right);
        MPI_Win_post(origins, 0, win);
        MPI_Win_start(targets, 0, win);
        MPI_Group_free(&origins);
        MPI_Group_free(&targets);
    } else if (epoch == LOCK) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
    } else {
        MPI_Win_lock_all(0, win);
    }
}

static void end_epoch(enum epoch epoch, MPI_Win win, bool tests)
{
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    } else if (epoch == START) {
        MPI_Win_complete(win);
        for (int done = 0; tests && !done;)
            MPI_Win_test(win, &done);
        if (!tests)
            MPI_Win_wait(win);
    } else {
        if (epoch == LOCK)
            MPI_Win_unlock(right, win);
        else
            MPI_Win_unlock_all(win);
        MPI_Barrier(WORLD);
    }
}

/* Checks the values, and that nothing else was written. It leaves zeros. */
static void take_values(int *data, int shape, int count, int owner)
{
    for (int i = 0; i < count; i++) {
        CHECK_EQ(data[place(shape, i, count)], 1 + owner + i * ranks);
        data[place(shape, i, count)] = 0;
    }
    for (int i = 0; i < SPREAD * count + 8; i++)
        CHECK_EQ(data[i], 0);
}

static void transfer(const struct window *window, int count, int ours, int theirs, enum epoch epoch)
{
    static int local[SPREAD * LONGEST + 8];
    MPI_Datatype origin = shaped(ours, count), target = shaped(theirs, count);
    MPI_Aint base = window->bases[right];
    MPI_Request request = MPI_REQUEST_NULL;
    bool by_request = epoch >= LOCK && draw(0, 1), plain = ours == 0 && theirs == 0;
    for (int i = 0; i < count; i++)
        local[place(ours, i, count)] = 1 + rank + i * ranks;
    begin_epoch(epoch, window->win);
    if (by_request)
        MPI_Rput(local, 1, origin, right, base, 1, target, window->win, &request);
    else if (plain)
        MPI_Put(local, count, MPI_INT, right, base, count, MPI_INT, window->win);
    else
        MPI_Put_c(local, 1, origin, right, base, 1, target, window->win);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (!by_request && epoch >= LOCK)
        MPI_Win_flush_local(right, window->win);
    if (epoch >= LOCK)
        take_values(local, ours, count, rank);
    end_epoch(epoch, window->win, false);
    if (epoch < LOCK)
        take_values(local, ours, count, rank);

    begin_epoch(epoch, window->win);
    if (by_request)
        MPI_Rget(local, 1, origin, right, base, 1, target, window->win, &request);
    else if (plain)
        MPI_Get(local, count, MPI_INT, right, base, count, MPI_INT, window->win);
    else
        MPI_Get_c(local, 1, origin, right, base, 1, target, window->win);
    MPI_Type_free(&origin);
    MPI_Type_free(&target);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (by_request)
        take_values(local, ours, count, rank);
    end_epoch(epoch, window->win, true);
    if (!by_request)
        take_values(local, ours, count, rank);
    take_values((int *)window->memory, theirs, count, left);
}

static void transfer_every_shape(struct window *window)
{
    int turn = draw(0, EPOCHS);
    for (int theirs = 0; theirs < SHAPES; theirs++) {
        transfer(window, draw(1, 4), draw(0, SHAPES - 1), theirs, turn++ % EPOCHS);
        transfer(window, draw(300, 1500), 0, theirs, turn++ % EPOCHS);
        transfer(window, LONGEST, (theirs * 2) % SHAPES, theirs, turn++ % EPOCHS);
    }
    transfer(window, LONGEST, 1, 0, LOCK);
}

CASE(window_puts_and_gets)
{
    on_each_flavor((SPREAD * LONGEST + 8) * sizeof(int), transfer_every_shape);
}

/* ---- Epochs of groups ---- */

static void use_groups(struct window *window)
{
    MPI_Win win = window->win;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_EQ(MPI_Win_post(MPI_GROUP_EMPTY, 0, win), MPI_SUCCESS);
    CHECK_EQ(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_SUCCESS);
    CHECK_ERROR(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC, "a start has opened an epoch");
    CHECK_ERROR(MPI_Win_post(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC, "a post has opened an epoch");
    CHECK_ERROR(MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC, "not in the group");
    CHECK_EQ(MPI_Win_complete(win), MPI_SUCCESS);
    CHECK_EQ(MPI_Win_wait(win), MPI_SUCCESS);
    MPI_Win_set_errhandler(win, MPI_ERRORS_ARE_FATAL);

    /* A target that posts late must not find that a put has come early. */
    MPI_Group all;
    MPI_Win_get_group(win, &all);
    int *words = (int *)window->memory;
    for (int round = 1; round <= 4; round++) {
        int mode = round == 4 ? MPI_MODE_NOCHECK : 0;
        usleep(rank == round % ranks ? 3000 : 0);
        for (int origin = 0; origin < ranks; origin++)
            CHECK_EQ(words[origin], round - 1);
        MPI_Win_post(all, mode, win);
        if (mode)
            MPI_Barrier(WORLD);
        MPI_Win_start(all, mode, win);
        for (int target = 0; target < ranks; target++)
            MPI_Put(&round, 1, MPI_INT, target, window->bases[target] + 4 * (MPI_Aint)rank, 1, MPI_INT, win);
        MPI_Win_complete(win);
        MPI_Win_wait(win);
    }
    MPI_Group_free(&all);
}

CASE(window_groups)
{
    on_each_flavor(ranks * sizeof(int), use_groups);
}

/* ---- Threads ---- */

enum { THREADS = 3, ADDITIONS = 40 };

static void *add_from_a_thread(void *subject)
{
    const struct window *window = subject;
    int latest = -1;
    for (int i = 0; i < ADDITIONS; i++) {
        int before;
        MPI_Fetch_and_op(&(int){1}, &before, MPI_INT, right, window->bases[right], MPI_SUM, window->win);
        MPI_Win_flush(right, window->win);
        CHECK(before > latest);
        latest = before;
    }
    return NULL;
}

static void add_from_threads(struct window *window)
{
    pthread_t threads[THREADS];
    MPI_Win_lock_all(0, window->win);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, add_from_a_thread, window), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    meet(window);
    CHECK_EQ(*(int *)window->memory, THREADS * ADDITIONS);
    MPI_Win_unlock_all(window->win);
}

CASE(window_shared_by_threads)
{
    on_each_flavor(sizeof(int), add_from_threads);
}

/* ---- These are run by windows_test.cpp alone. ---- */

/* Starting a job in guests is slow, so one job does it all. */
CASE(special_window_everything)
{
    run_case("window_puts_and_gets");
    run_case("window_accumulates");
    run_case("window_locks");
    run_case("window_passive_target");
    run_case("window_groups");
    run_case("window_units_are_the_targets");
    run_case("window_shared_memory");
    run_case("window_query_of_the_programs_memory");
    run_case("window_hundreds_of_attachments");
    run_case("window_creation_fails_everywhere");
    run_case("window_errors_name_the_access_and_the_window");
}

/* Each rank accesses only the next. A long wait sends queries of its own, so the best of several tries
 * counts. */
CASE(special_window_epochs_leave_other_ranks_alone)
{
    enum { LOCK_AND_UNLOCK = 2, GRANT_AND_FLUSH_REPLY = 2 };
    struct window window = open_window(MPI_WIN_FLAVOR_ALLOCATE, sizeof(int));
    bool few = false;
    for (int try = 0; try < 10; try++) {
        uint64_t before = counter("control_messages");
        MPI_Win_lock_all(0, window.win);
        MPI_Put(&rank, 1, MPI_INT, right, 0, 1, MPI_INT, window.win);
        MPI_Win_flush_all(window.win);
        MPI_Win_unlock_all(window.win);
        MPI_Win_fence(0, window.win);
        CHECK_EQ(*(int *)window.memory, left);
        MPI_Win_fence(0, window.win);
        few |= counter("control_messages") - before <= LOCK_AND_UNLOCK + GRANT_AND_FLUSH_REPLY + 1;
    }
    CHECK(few);
    close_window(&window);
}

/* In shared memory, as the ranks must hold each other up with no call. Its atomics are sequentially
 * consistent. */
struct late_get {
    MPI_Win win;
    int pause_us, got;
    _Atomic int outside; /* ranks that have left the library */
    _Atomic bool issued, flushed;
};

static void *get_late(void *subject)
{
    struct late_get *late = subject;
    usleep(late->pause_us);
    MPI_Get(&late->got, 1, MPI_INT, 2, 0, 1, MPI_INT, late->win);
    late->issued = true;
    return NULL;
}

/* Rank 1 holds up a flush until another thread has started a get, which rank 2 does not answer until the
 * flush has returned. If the get came first after all, rank 2 gives up, and the pause is doubled. */
CASE(special_window_flush_leaves_later_accesses_of_threads)
{
    struct window window = open_window(MPI_WIN_FLAVOR_ALLOCATE, sizeof(int));
    struct late_get *late;
    MPI_Win board;
    MPI_Win_allocate_shared(sizeof *late, 1, MPI_INFO_NULL, WORLD, (void *)&late, &board);
    MPI_Win_shared_query(board, 0, &(MPI_Aint){0}, &(int){0}, (void *)&late);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window.win);
    int returned = false;
    for (int pause_us = 20000; !returned; pause_us *= 2) {
        CHECK(pause_us < 2000000);
        if (rank == 0)
            *late = (struct late_get){.win = window.win, .pause_us = pause_us};
        MPI_Barrier(WORLD);
        for (late->outside++; late->outside < ranks;)
            usleep(1000);
        if (rank == 0) {
            pthread_t thread;
            MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window.win);
            CHECK_EQ(pthread_create(&thread, NULL, get_late, late), 0);
            MPI_Win_flush_all(window.win);
            late->flushed = true;
            pthread_join(thread, NULL);
        }
        while (rank > 0 && !late->issued)
            usleep(1000);
        for (int waited = 0; rank == 2 && !late->flushed && waited < pause_us; waited += 1000)
            usleep(1000);
        returned = late->flushed;
        MPI_Bcast(&returned, 1, MPI_INT, 2, WORLD);
        meet(&window);
    }
    MPI_Win_unlock_all(window.win);
    MPI_Win_free(&board);
    close_window(&window);
}

/* Rank 1 keeps taking rank 0's accumulate lock, so what rank 2 sends from another host must wait there. */
CASE(special_window_backlog_is_bounded)
{
    enum { COUNT = 14000, BY_NEIGHBOUR = 10000, BY_MESSAGE = 1000, MOST_HELD = 12 << 20 };
    static int ones[COUNT];
    for (int i = 0; i < COUNT; i++)
        ones[i] = 1;
    struct window window = open_window(MPI_WIN_FLAVOR_ALLOCATE, sizeof ones);
    size_t before = heap_bytes();
    MPI_Request finished;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window.win);
    for (int i = 0; rank > 0 && i < (rank == 1 ? BY_NEIGHBOUR : BY_MESSAGE); i++)
        MPI_Accumulate(ones, COUNT, MPI_INT, 0, 0, COUNT, MPI_INT, MPI_SUM, window.win);
    MPI_Win_flush_all(window.win);
    MPI_Ibarrier(WORLD, &finished);
    for (int done = 0; !done; MPI_Test(&finished, &done, MPI_STATUS_IGNORE))
        CHECK(heap_bytes() < before + MOST_HELD);
    meet(&window);
    for (int i = 0; rank == 0 && i < COUNT; i++)
        CHECK_EQ(((int *)window.memory)[i], BY_NEIGHBOUR + BY_MESSAGE);
    MPI_Win_unlock_all(window.win);
    close_window(&window);
}
