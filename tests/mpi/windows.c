/* Windows: their memory, puts and gets, epochs and errors. windows_test.cpp runs these on the other
 * transports. */
#include "tests/mpi/windows.h"

#include "tests/support/heap.h"
#include "tests/support/reports.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/uio.h>

static bool on_one_host(void)
{
    MPI_Comm host;
    int size;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &size);
    MPI_Comm_free(&host);
    return size == ranks;
}

struct window open_window(int flavor, size_t bytes)
{
    struct window window = {.flavor = flavor, .bases = calloc(ranks, sizeof(MPI_Aint))};
    MPI_Aint size = (MPI_Aint)bytes, base = 0;
    if (flavor == MPI_WIN_FLAVOR_ALLOCATE) {
        MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, (void *)&window.memory, &window.win);
    } else if (flavor == MPI_WIN_FLAVOR_SHARED) {
        MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, WORLD, (void *)&window.memory, &window.win);
    } else if (flavor == MPI_WIN_FLAVOR_CREATE) {
        window.memory = calloc(1, bytes);
        MPI_Win_create(window.memory, size, 1, MPI_INFO_NULL, WORLD, &window.win);
    } else {
        window.memory = calloc(1, bytes);
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window.win);
        MPI_Win_attach(window.win, window.memory, size);
        MPI_Get_address(window.memory, &base);
    }
    MPI_Allgather(&base, 1, MPI_AINT, window.bases, 1, MPI_AINT, WORLD);
    return window;
}

void close_window(struct window *window)
{
    MPI_Win_free(&window->win);
    CHECK(window->win == MPI_WIN_NULL);
    if (window->flavor == MPI_WIN_FLAVOR_CREATE || window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        free(window->memory);
    free(window->bases);
}

void on_each_flavor(size_t bytes, void (*run)(struct window *window))
{
    static const int flavors[] = {MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_DYNAMIC,
                                  MPI_WIN_FLAVOR_SHARED};
    size_t count = LENGTH(flavors) - !on_one_host();
    for (size_t i = 0; i < count; i++) {
        struct window window = open_window(flavors[i], bytes);
        run(&window);
        close_window(&window);
    }
}

void meet(const struct window *window)
{
    MPI_Win_flush_all(window->win);
    MPI_Barrier(WORLD);
    MPI_Win_sync(window->win);
}

MPI_Group group_of(int count, const int *members)
{
    MPI_Group world, group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, members, &group);
    MPI_Group_free(&world);
    return group;
}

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

void window_transfers(void)
{
    on_each_flavor((SPREAD * LONGEST + 8) * sizeof(int), transfer_every_shape);
}

CASE(window_puts_and_gets)
{
    window_transfers();
}

/* ---- Locks ---- */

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

/* ---- Memory ---- */

CASE(window_units_are_the_targets)
{
    int data[64] = {0}, value = rank + 1;
    MPI_Win win;
    MPI_Win_create_c(data, sizeof data, 4 * (MPI_Aint)(rank % 8 + 1), MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&value, 1, MPI_INT, right, 3, 1, MPI_INT, win);
    MPI_Put(&value, 1, MPI_INT, MPI_PROC_NULL, 1000, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < 64; i++)
        CHECK_EQ(data[i], i == 3 * (rank % 8 + 1) ? left + 1 : 0);
    MPI_Win_free(&win);
}

CASE(window_shared_memory)
{
    MPI_Comm host;
    MPI_Info info;
    int me, size, flag, unit;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &me);
    MPI_Comm_size(host, &size);
    MPI_Info_create(&info);
    for (int apart = 0; apart < 2; apart++) {
        char *mine, *theirs, *next = NULL, text[8];
        MPI_Win win;
        MPI_Aint bytes, wide_unit;
        MPI_Info used;
        MPI_Info_set(info, "alloc_shared_noncontig", apart ? "true" : "false");
        MPI_Win_allocate_shared_c(3 * (MPI_Aint)me, me + 1, info, host, (void *)&mine, &win);
        MPI_Win_set_info(win, info);
        MPI_Win_get_info(win, &used);
        MPI_Info_get_string(used, "alloc_shared_noncontig", &(int){sizeof text}, text, &flag);
        CHECK(flag && strcmp(text, apart ? "true" : "false") == 0);
        MPI_Info_free(&used);
        MPI_Win_lock_all(0, win);
        for (int i = 0; i < 3 * me; i++)
            mine[i] = (char)me;
        MPI_Win_sync(win);
        MPI_Barrier(host);
        MPI_Win_sync(win);
        for (int other = 0; other < size; other++, next = theirs + bytes) {
            MPI_Win_shared_query(win, other, &bytes, &unit, (void *)&theirs);
            CHECK(bytes == 3 * (MPI_Aint)other && unit == other + 1 && (other != me || theirs == mine));
            CHECK(apart || other == 0 ? (uintptr_t)theirs % _Alignof(max_align_t) == 0 : theirs == next);
            CHECK(other == 0 || (theirs[0] == other && theirs[bytes - 1] == other));
        }
        MPI_Win_shared_query_c(win, MPI_PROC_NULL, &bytes, &wide_unit, (void *)&theirs);
        CHECK(size == 1 ? bytes == 0 : bytes == 3 && wide_unit == 2 && *theirs == 1);
        MPI_Win_unlock_all(win);
        MPI_Win_free(&win);
    }
    MPI_Info_free(&info);
    MPI_Comm_free(&host);
}

/* Rank 0's part is empty, so MPI_PROC_NULL means rank 1's, which no other rank can use. */
CASE(window_query_of_the_programs_memory)
{
    char data[8], *found;
    MPI_Win win;
    MPI_Aint bytes;
    MPI_Win_create(data, rank == 0 ? 0 : sizeof data, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &(int){0}, (void *)&found);
    CHECK(rank == 1 ? bytes == sizeof data && found == data : bytes == 0);
    MPI_Win_shared_query(win, rank, &bytes, &(int){0}, (void *)&found);
    CHECK(rank == 0 ? bytes == 0 : bytes == sizeof data && found == data);
    MPI_Win_free(&win);
}

CASE(window_hundreds_of_attachments)
{
    enum { REGIONS = 300 };
    static int data[2 * REGIONS], values[REGIONS];
    MPI_Win win;
    MPI_Aint ours, theirs;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    for (size_t i = 0; i < REGIONS; i++) {
        MPI_Win_attach(win, &data[2 * (i * 7 % REGIONS)], sizeof(int));
        values[i] = rank + (int)i;
    }
    MPI_Get_address(data, &ours);
    MPI_Sendrecv(&ours, 1, MPI_AINT, left, 0, &theirs, 1, MPI_AINT, right, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Datatype spaced = spaced_int();
    MPI_Win_fence(0, win);
    MPI_Put(values, REGIONS, MPI_INT, right, theirs, REGIONS, spaced, win);
    MPI_Win_fence(0, win);
    for (size_t i = 0; i < REGIONS; i++)
        CHECK(data[2 * i] == left + (int)i && data[2 * i + 1] == 0);
    for (size_t i = 0; i < REGIONS; i += 2)
        MPI_Win_detach(win, &data[2 * i]);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);

    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Win_detach(win, data), MPI_ERR_BASE, "no memory is attached");
    CHECK_ERROR(MPI_Win_attach(win, &data[1], 2 * sizeof(int)), MPI_ERR_RMA_ATTACH, "overlap");
    int got[2] = {-1, -1};
    MPI_Win_lock_all(0, win);
    MPI_Get(&got[0], 1, MPI_INT, right, theirs + 8, 1, MPI_INT, win);
    CHECK_EQ(MPI_Win_flush(right, win), MPI_SUCCESS);
    MPI_Get(&got[1], 1, MPI_INT, right, theirs + 16, 1, MPI_INT, win);
    CHECK_ERROR(MPI_Win_flush(right, win), MPI_ERR_RMA_RANGE, "4 bytes at address 0x");
    MPI_Put(values, 2, MPI_INT, right, theirs + 8, 2, MPI_INT, win);
    CHECK_ERROR(MPI_Win_unlock_all(win), MPI_ERR_RMA_RANGE, "outside the memory that rank");
    CHECK(got[0] == rank + 1 && got[1] == -1);
    CHECK_EQ(MPI_Win_free(&win), MPI_SUCCESS);
    CHECK(data[2] == left + 1 && data[3] == 0);
    MPI_Type_free(&spaced);
}

/* ---- Errors ---- */

CASE(window_creation_fails_everywhere)
{
    MPI_Win win;
    void *memory;
    char text[64];
    snprintf(text, sizeof text, "the window of rank %d on ", ranks - 1);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Win_allocate_c(rank == ranks - 1 ? PTRDIFF_MAX : 8, 1, MPI_INFO_NULL, WORLD,
                                   (void *)&memory, &win),
                MPI_ERR_NO_MEM, text);
    CHECK_ERROR(MPI_Win_allocate(-1, 1, MPI_INFO_NULL, WORLD, (void *)&memory, &win), MPI_ERR_SIZE,
                "size is -1");
    CHECK_ERROR(MPI_Win_create(text, 8, 0, MPI_INFO_NULL, WORLD, &win), MPI_ERR_DISP, "disp_unit is 0");
    if (!on_one_host())
        CHECK_ERROR(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, WORLD, (void *)&memory, &win),
                    MPI_ERR_RMA_SHARED, "cannot share memory with rank");
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

CASE(window_errors_name_the_access_and_the_window)
{
    struct window window = open_window(MPI_WIN_FLAVOR_ALLOCATE, 16);
    MPI_Win win = window.win;
    MPI_Datatype spaced = spaced_int(), backwards;
    MPI_Type_create_resized(MPI_INT, 0, -4, &backwards);
    MPI_Type_commit(&backwards);
    int data[4] = {0}, flag;
    MPI_Win_set_name(win, "halo");
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(
        MPI_Get(data, 1, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC,
        "rank 0 cannot be accessed, as no fence, start or lock has opened an epoch on the window halo");
    CHECK_ERROR(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC, "halo");
    CHECK_ERROR(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC, "halo");
    CHECK_ERROR(MPI_Win_flush(0, win), MPI_ERR_RMA_SYNC, "rank 0 is not locked");
    CHECK_ERROR(MPI_Win_complete(win), MPI_ERR_RMA_SYNC, "no start");
    CHECK_ERROR(MPI_Win_test(win, &flag), MPI_ERR_RMA_SYNC, "no post");
    CHECK_ERROR(MPI_Win_lock(0, 0, 0, win), MPI_ERR_LOCKTYPE, "lock_type is 0");
    CHECK_ERROR(MPI_Win_fence(1, win), MPI_ERR_ASSERT, "assert is 0x1");
    CHECK_ERROR(MPI_Win_attach(win, data, 4), MPI_ERR_RMA_FLAVOR, "MPI_Win_create_dynamic");

    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    CHECK_ERROR(
        MPI_Put(data, 2, MPI_INT, 0, 9, 2, MPI_INT, win), MPI_ERR_RMA_RANGE,
        "8 bytes at displacement 9 (byte 9, with a unit of 1) does not fit the 16 bytes that rank 0 has in "
        "the window halo");
    CHECK_ERROR(MPI_Get(data, 3, MPI_INT, 0, 0, 3, spaced, win), MPI_ERR_RMA_RANGE, "20 bytes");
    CHECK_ERROR(MPI_Get(data, 3, MPI_INT, 0, 4, 3, backwards, win), MPI_ERR_RMA_RANGE, "byte -4");
    CHECK_EQ(MPI_Get(data, 2, MPI_INT, 0, 4, 2, spaced, win), MPI_SUCCESS);
    CHECK_ERROR(MPI_Get(data, 1, MPI_INT, 0, PTRDIFF_MAX, 1, MPI_INT, win), MPI_ERR_RMA_RANGE, "halo");
    CHECK_ERROR(MPI_Get(data, 1, MPI_INT, 0, -4, 1, MPI_INT, win), MPI_ERR_DISP, "target_disp is -4");
    CHECK_ERROR(MPI_Put(data, 2, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_ERR_TRUNCATE, "room for only 4");
    CHECK_ERROR(MPI_Put(data, 1, MPI_INT, ranks, 0, 1, MPI_INT, win), MPI_ERR_RANK, "target_rank");
    CHECK_ERROR(MPI_Accumulate(data, 1, MPI_INT, 0, 0, 1, MPI_FLOAT, MPI_SUM, win), MPI_ERR_TYPE,
                "MPI_FLOAT");
    CHECK_ERROR(MPI_Accumulate(data, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP, "MPI_NO_OP");
    CHECK_ERROR(MPI_Accumulate(data, 1, MPI_FLOAT, 0, 0, 1, MPI_FLOAT, MPI_BOR, win), MPI_ERR_OP, "MPI_BOR");
    CHECK_ERROR(MPI_Compare_and_swap(data, data, data, MPI_FLOAT, 0, 0, win), MPI_ERR_TYPE, "MPI_FLOAT");
    if (ranks > 1)
        CHECK_ERROR(MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC,
                    "rank 1 cannot be accessed");
    CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_ERR_RMA_SYNC, "rank 0 is locked already");
    CHECK_ERROR(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC, "a lock is held");
    CHECK_ERROR(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC, "a lock is held");
    CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC, "a lock is held");
    CHECK_EQ(MPI_Win_unlock(0, win), MPI_SUCCESS);
    MPI_Type_free(&spaced);
    MPI_Type_free(&backwards);
    close_window(&window);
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

/* Starting a job in guests is slow, so one job does it all. */
CASE(special_window_everything)
{
    window_transfers();
    window_atomics();
    window_locks();
    window_passive_target();
    window_groups();
    window_units_are_the_targets();
    window_shared_memory();
    window_query_of_the_programs_memory();
    window_hundreds_of_attachments();
    window_creation_fails_everywhere();
    window_errors_name_the_access_and_the_window();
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
