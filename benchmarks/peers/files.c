/* Times MPI's files, through plain MPI. They lie in the current folder and stay in the page cache, so this
 * measures the library and not the disk.
 *
 *   files [files or OPERATION,... [MAX_BYTES]]
 *
 * Prints "operation bytes microseconds", measured as yardstick.c does: data changes for every batch and is
 * checked after it, and a figure is the median over batches of the slowest rank's mean.
 *
 *   write, read          each rank moves `bytes` in one piece, by itself
 *   write-all, read-all  the same, in a collective call
 *   wcyclic, rcyclic     a collective call moves 1 MiB a rank; ranks alternate in blocks of `bytes`
 *   iwcyclic             the same write, started and then waited for
 *   wstrided, rstrided   the same view, in independent calls
 *   wcube, rcube         each rank has a slab of a cube of doubles, cut across its rows, with ghost cells
 *   shared, ordered      each rank writes `bytes` at the shared pointer
 *   external32           each rank writes `bytes` of doubles, which are converted
 *   open                 a file is opened, given a view and closed
 *   checkpoint           the same, with a collective write of `bytes` and a sync
 */
#include "world.h"

enum { CELL_US = 30000, CYCLIC_BYTES = 1 << 20, MOST_BYTES = 16 << 20, MOST_APPENDS = 1000 };
#define NAME "race.data"
#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

enum shape { PIECE, CYCLIC, CUBE };
enum call { ALONE, TOGETHER, STARTED, SHARED, ORDERED, OPEN, CHECKPOINT };

static const struct pattern {
    const char *name;
    enum shape shape;
    enum call call;
    bool writes;
    int sizes[3];
    const char *datarep;
} patterns[] = {
    {"write", PIECE, ALONE, true, {64, 64 << 10, 4 << 20}, "native"},
    {"read", PIECE, ALONE, false, {64, 64 << 10, 4 << 20}, "native"},
    {"write-all", PIECE, TOGETHER, true, {64, 64 << 10, 4 << 20}, "native"},
    {"read-all", PIECE, TOGETHER, false, {64, 64 << 10, 4 << 20}, "native"},
    {"wcyclic", CYCLIC, TOGETHER, true, {8, 512, 64 << 10}, "native"},
    {"rcyclic", CYCLIC, TOGETHER, false, {8, 512, 64 << 10}, "native"},
    {"iwcyclic", CYCLIC, STARTED, true, {512}, "native"},
    {"wstrided", CYCLIC, ALONE, true, {512, 64 << 10}, "native"},
    {"rstrided", CYCLIC, ALONE, false, {512, 64 << 10}, "native"},
    {"wcube", CUBE, TOGETHER, true, {128 << 10, 8 << 20}, "native"},
    {"rcube", CUBE, TOGETHER, false, {128 << 10, 8 << 20}, "native"},
    {"shared", PIECE, SHARED, true, {64}, "native"},
    {"ordered", PIECE, ORDERED, true, {64}, "native"},
    {"external32", PIECE, ALONE, true, {1 << 20}, "external32"},
    {"open", PIECE, OPEN, false, {8}, "native"},
    {"checkpoint", PIECE, CHECKPOINT, true, {1 << 20}, "native"},
};

static int turn;
static double *data, *packed;

/* One cell: `count` doubles, which lie in memory as one `memory` and in the file as `tile`. */
static struct {
    int count;
    MPI_Offset displacement;
    MPI_Datatype tile, memory;
    MPI_File file;
} cell;

static void fail(const char *condition)
{
    fprintf(stderr, "files: rank %d: check failed: %s\n", rank, condition);
    MPI_Abort(WORLD, 1);
}

/* Whether it writes at the shared pointer. */
static bool appends(const struct pattern *p)
{
    return p->call == SHARED || p->call == ORDERED;
}

static void make_types(const struct pattern *p, int bytes)
{
    int length = bytes / (int)sizeof(double), side = 1;
    cell.count = p->shape == CYCLIC ? CYCLIC_BYTES / (int)sizeof(double) : length;
    cell.displacement = p->shape == PIECE && !appends(p) ? (MPI_Offset)rank * bytes : 0;
    if (p->shape == CUBE) {
        while (side * side * side < length)
            side *= 2;
        int slab[] = {side, side, length / side / side};
        MPI_Type_create_subarray(3, (int[]){side, side, slab[2] * ranks}, slab, (int[]){0, 0, slab[2] * rank},
                                 MPI_ORDER_C, MPI_DOUBLE, &cell.tile);
        MPI_Type_create_subarray(3, (int[]){side + 2, side + 2, slab[2] + 2}, slab, (int[]){1, 1, 1},
                                 MPI_ORDER_C, MPI_DOUBLE, &cell.memory);
    } else {
        MPI_Type_contiguous(cell.count, MPI_DOUBLE, &cell.memory);
        cell.tile = MPI_DOUBLE;
    }
    if (p->shape == CYCLIC)
        MPI_Type_create_subarray(2, (int[]){cell.count / length, length * ranks},
                                 (int[]){cell.count / length, length}, (int[]){0, length * rank}, MPI_ORDER_C,
                                 MPI_DOUBLE, &cell.tile);
    if (p->shape != PIECE)
        MPI_Type_commit(&cell.tile);
    MPI_Type_commit(&cell.memory);
}

static MPI_File open_with_view(const struct pattern *p)
{
    MPI_File file;
    MPI_File_open(WORLD, NAME, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, cell.displacement, MPI_DOUBLE, cell.tile, p->datarep, MPI_INFO_NULL);
    return file;
}

static void call(const struct pattern *p)
{
    MPI_File file = cell.file;
    MPI_Request request;
    MPI_Status status;
    if (p->call == STARTED) {
        MPI_File_iwrite_at_all(file, 0, data, 1, cell.memory, &request);
        MPI_Wait(&request, &status);
    } else if (appends(p)) {
        (p->call == SHARED ? MPI_File_write_shared : MPI_File_write_ordered)(file, data, 1, cell.memory,
                                                                             &status);
    } else if (p->call == OPEN || p->call == CHECKPOINT) {
        file = open_with_view(p);
        if (p->call == CHECKPOINT) {
            MPI_File_write_all(file, data, 1, cell.memory, &status);
            MPI_File_sync(file);
        }
        MPI_File_close(&file);
    } else if (p->writes) {
        (p->call == ALONE ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, data, 1, cell.memory,
                                                                       &status);
    } else {
        (p->call == ALONE ? MPI_File_read_at : MPI_File_read_at_all)(file, 0, data, 1, cell.memory, &status);
    }
}

/* At the shared pointer, a rank may read back what another has written. */
static double value(const struct pattern *p, int index)
{
    return turn + 1e3 * index + (appends(p) ? 0 : 0.5 / (1 + rank));
}

static double batch(const struct pattern *p, int calls)
{
    int bytes = cell.count * (int)sizeof(double);
    turn++;
    for (int i = 0; i < cell.count; i++)
        packed[i] = value(p, i);
    MPI_Unpack(packed, bytes, &(int){0}, data, 1, cell.memory, WORLD);
    if (!p->writes) {
        MPI_File_write_at_all(cell.file, 0, data, 1, cell.memory, MPI_STATUS_IGNORE);
        memset(data, 0, bytes);
    }
    if (appends(p))
        MPI_File_seek_shared(cell.file, 0, MPI_SEEK_SET);

    MPI_Barrier(WORLD);
    double time = -MPI_Wtime();
    for (int i = 0; i < calls; i++)
        call(p);
    time += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, WORLD);

    MPI_Offset last = appends(p) ? ((MPI_Offset)calls * ranks - 1) * cell.count : 0;
    memset(packed, 0, bytes);
    if (p->writes || p->call == OPEN)
        MPI_File_read_at_all(cell.file, last, packed, cell.count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    else
        MPI_Pack(data, 1, cell.memory, packed, bytes, &(int){0}, WORLD);
    for (int i = 0; i < cell.count; i++)
        CHECK(packed[i] == value(p, i));
    MPI_Barrier(WORLD);
    return time * 1e6 / calls;
}

static void measure(const struct pattern *p, int bytes)
{
    double times[BATCHES];
    make_types(p, bytes);
    MPI_File_open(WORLD, NAME, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                  &cell.file);
    MPI_File_set_view(cell.file, cell.displacement, MPI_DOUBLE, cell.tile, p->datarep, MPI_INFO_NULL);
    batch(p, 1);
    int calls = 2 + (int)((double)CELL_US / BATCHES / batch(p, 2));
    if (appends(p) && calls > MOST_APPENDS)
        calls = MOST_APPENDS;
    for (int b = 0; b < BATCHES; b++)
        times[b] = batch(p, calls);
    MPI_File_close(&cell.file);
    MPI_Barrier(WORLD);
    MPI_Type_free(&cell.memory);
    if (p->shape != PIECE)
        MPI_Type_free(&cell.tile);
    if (rank == 0)
        printf("%s %d %.3f\n", p->name, bytes, median(times, BATCHES));
}

int main(int argc, char **argv)
{
    start_mpi(&argc, &argv);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    const char *list = argc > 1 ? argv[1] : "files";
    long max_bytes = argc > 2 ? strtol(argv[2], NULL, 10) : MOST_BYTES;
    data = aligned_alloc(4096, MOST_BYTES);
    packed = aligned_alloc(4096, MOST_BYTES);

    for (const struct pattern *p = patterns; p < patterns + sizeof patterns / sizeof *patterns; p++)
        for (int s = 0; s < 3 && p->sizes[s] && p->sizes[s] <= max_bytes; s++)
            if (is_listed(list, "files") || is_listed(list, p->name))
                measure(p, p->sizes[s]);
    free(data);
    free(packed);
    return MPI_Finalize();
}
