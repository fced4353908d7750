/* Times one-sided communication, through plain MPI.
 *
 *   windows [OPERATION,... [MAX_BYTES]]
 *
 * Prints "operation bytes microseconds". A figure is the median over batches of the slowest rank's mean, and
 * the data is checked after every batch.
 *
 * Each operation runs on a window from MPI_Win_allocate, and then, with "-c" after its name, on one from
 * MPI_Win_create. In the first eight, even ranks access the next rank, which waits in a barrier. In the rest
 * every rank is an origin.
 *
 *   put, get, acc   one access and a flush, under MPI_Win_lock_all; acc sums doubles
 *   fop, cas        MPI_Fetch_and_op or MPI_Compare_and_swap of a long, and a flush
 *   burst           64 puts and a flush
 *   column          a put to every fourth double, by a vector type, and a flush
 *   lock            an exclusive lock, a put and the unlock
 *   counter         every rank fetches and adds to one long of rank 0, and flushes
 *   fence, pscw     a put to the next rank in an epoch of that kind
 */
#include "world.h"

enum { BATCH_US = 2000, SPAN = 4 << 20, BURST = 64, GAP = 4 };

static double *local, *exposed;
static long fetched;
static MPI_Win win;
static MPI_Datatype column_type;
static MPI_Group from_left, to_right;

static void put(int count)
{
    MPI_Put(local, count, MPI_DOUBLE, right, 0, count, MPI_DOUBLE, win);
    MPI_Win_flush(right, win);
}

static void get(int count)
{
    MPI_Get(local, count, MPI_DOUBLE, right, 0, count, MPI_DOUBLE, win);
    MPI_Win_flush(right, win);
}

static void accumulate(int count)
{
    MPI_Accumulate(local, count, MPI_DOUBLE, right, 0, count, MPI_DOUBLE, MPI_SUM, win);
    MPI_Win_flush(right, win);
}

static void add_one_at(int target)
{
    MPI_Fetch_and_op(&(long){1}, &fetched, MPI_LONG, target, 0, MPI_SUM, win);
    MPI_Win_flush(target, win);
}

static void fetch_and_op(int count)
{
    (void)count;
    add_one_at(right);
}

static void counter(int count)
{
    (void)count;
    add_one_at(0);
}

static void compare_and_swap(int count)
{
    (void)count;
    long expected = fetched, next = fetched + 1;
    MPI_Compare_and_swap(&next, &expected, &fetched, MPI_LONG, right, 0, win);
    MPI_Win_flush(right, win);
    fetched++;
}

static void burst(int count)
{
    for (MPI_Aint at = 0; at < (MPI_Aint)BURST * count; at += count)
        MPI_Put(local + at, count, MPI_DOUBLE, right, at, count, MPI_DOUBLE, win);
    MPI_Win_flush(right, win);
}

static void column(int count)
{
    MPI_Put(local, count, MPI_DOUBLE, right, 0, 1, column_type, win);
    MPI_Win_flush(right, win);
}

static void lock(int count)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
    MPI_Put(local, count, MPI_DOUBLE, right, 0, count, MPI_DOUBLE, win);
    MPI_Win_unlock(right, win);
}

static void fence(int count)
{
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(local, count, MPI_DOUBLE, right, 0, count, MPI_DOUBLE, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

static void pscw(int count)
{
    MPI_Win_post(from_left, 0, win);
    MPI_Win_start(to_right, 0, win);
    MPI_Put(local, count, MPI_DOUBLE, right, 0, count, MPI_DOUBLE, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
}

static const struct operation {
    const char *name;
    void (*run)(int count);
    bool locks_all, by_all;
    int sizes[4];
} operations[] = {
    {"put", put, true, false, {8, 1 << 10, 64 << 10, 1 << 20}},
    {"get", get, true, false, {8, 1 << 10, 64 << 10, 1 << 20}},
    {"acc", accumulate, true, false, {8, 1 << 10, 64 << 10, 1 << 20}},
    {"fop", fetch_and_op, true, false, {8}},
    {"cas", compare_and_swap, true, false, {8}},
    {"burst", burst, true, false, {8, 1 << 10}},
    {"column", column, true, false, {1 << 10, 64 << 10}},
    {"lock", lock, false, false, {8, 64 << 10}},
    {"counter", counter, true, true, {8}},
    {"fence", fence, false, true, {8, 1 << 10, 64 << 10}},
    {"pscw", pscw, false, true, {8, 1 << 10, 64 << 10}},
};

/* Every operand is 1, and the window starts as zeros, or as twos for a get. */
static bool is_right(const struct operation *operation, int count, int calls)
{
    void (*run)(int) = operation->run;
    bool is_target = operation->by_all || rank % 2 == 1;
    long number;
    memcpy(&number, exposed, sizeof number);
    if (run == get)
        return is_target || (local[0] == 2 && local[count - 1] == 2);
    if (run == counter)
        return rank != 0 || number == (long)calls * ranks;
    if (run == fetch_and_op || run == compare_and_swap)
        return !is_target || number == calls;
    int last = run == burst ? BURST * count - 1 : (count - 1) * (run == column ? GAP : 1);
    return !is_target || (exposed[0] == (run == accumulate ? calls : 1) && exposed[last] == exposed[0]);
}

static double time_batch(const struct operation *operation, int count, int calls)
{
    int used = count * (operation->run == burst ? BURST : operation->run == column ? GAP : 1);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    for (int i = 0; i < used; i++) {
        local[i] = 1;
        exposed[i] = operation->run == get ? 2 : 0;
    }
    fetched = 0;
    MPI_Win_unlock(rank, win);
    MPI_Barrier(WORLD);
    if (operation->locks_all)
        MPI_Win_lock_all(0, win);
    MPI_Barrier(WORLD);
    double begin = now_us();
    for (int i = 0; i < calls && (operation->by_all || rank % 2 == 0); i++)
        operation->run(count);
    double each = (now_us() - begin) / calls;
    if (operation->locks_all)
        MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    if (!is_right(operation, count, calls)) {
        fprintf(stderr, "%s of %d doubles left wrong data at rank %d\n", operation->name, count, rank);
        MPI_Abort(WORLD, 1);
    }
    MPI_Win_unlock(rank, win);
    MPI_Allreduce(MPI_IN_PLACE, &each, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return each;
}

static void measure(const struct operation *operation, int bytes, const char *suffix)
{
    int count = bytes / (int)sizeof(double);
    MPI_Type_vector(count, 1, GAP, MPI_DOUBLE, &column_type);
    MPI_Type_commit(&column_type);
    int calls = 4;
    while (time_batch(operation, count, calls) * calls < BATCH_US)
        calls *= 2;
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++)
        times[batch] = time_batch(operation, count, calls);
    if (rank == 0)
        printf("%s%s %d %.4f\n", operation->name, suffix, bytes, median(times, BATCHES));
    MPI_Type_free(&column_type);
}

/* "windows" stands for every operation, unless some are named beside it. */
static void measure_all(const char *list, long max_bytes, const char *suffix)
{
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        for (int s = 0; s < 4 && operations[i].sizes[s] && operations[i].sizes[s] <= max_bytes; s++)
            if (strcmp(list, "windows") == 0 || is_listed(list, operations[i].name))
                measure(&operations[i], operations[i].sizes[s], suffix);
    MPI_Win_free(&win);
}

int main(int argc, char **argv)
{
    start_mpi(&argc, &argv);
    if (ranks % 2) {
        fprintf(stderr, "windows needs an even number of ranks\n");
        MPI_Abort(WORLD, 2);
    }
    MPI_Group world;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &left, &from_left);
    MPI_Group_incl(world, 1, &right, &to_right);
    const char *list = argc > 1 ? argv[1] : "windows";
    long max_bytes = argc > 2 ? strtol(argv[2], NULL, 10) : SPAN;
    local = aligned_alloc(4096, SPAN);

    MPI_Win_allocate(SPAN, sizeof(double), MPI_INFO_NULL, WORLD, (void *)&exposed, &win);
    measure_all(list, max_bytes, "");
    exposed = aligned_alloc(4096, SPAN);
    MPI_Win_create(exposed, SPAN, sizeof(double), MPI_INFO_NULL, WORLD, &win);
    measure_all(list, max_bytes, "-c");

    free(exposed);
    free(local);
    MPI_Group_free(&world);
    MPI_Group_free(&from_left);
    MPI_Group_free(&to_right);
    return MPI_Finalize();
}
