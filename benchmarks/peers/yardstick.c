/* Times collectives through plain MPI, so that every runtime is measured by the same source.
 *
 *   yardstick [OPERATION,...|all|none [MAX_BYTES [OFFSET [fine]]]]
 *
 * Prints "operation bytes microseconds". Each rank rewrites its input before every timed call, as
 * a real program does, and the result is checked after every batch. A figure is the median over
 * batches of the slowest rank's mean. `bytes` is the larger of one rank's input and output.
 * Buffers start OFFSET bytes into a page. With 16, where malloc puts long ones, some runtimes slow
 * down fourfold. Sizes go up sixteenfold, or with `fine` by turns a half and a third, to show cliffs.
 */
#include "world.h"

enum { CELL_US = 30000, PAGE = 4096, SHORTEST = 8 };
enum operation {
    BARRIER,
    ALLREDUCE,
    BCAST,
    REDUCE,
    ALLGATHER,
    REDUCE_SCATTER,
    ALLTOALL,
    SENDRECV,
    OPERATIONS
};
static const char *const names[] = {"barrier",   "allreduce",      "bcast",    "reduce",
                                    "allgather", "reduce_scatter", "alltoall", "sendrecv"};

static float *input, *output;

static float value(int owner, int round)
{
    return (float)(1 + owner + round % 7);
}

static int is_blocked(enum operation op)
{
    return op == ALLGATHER || op == REDUCE_SCATTER || op == ALLTOALL;
}

static void call(enum operation op, int count)
{
    int block = count / ranks;
    switch (op) {
    case BARRIER: MPI_Barrier(WORLD); break;
    case ALLREDUCE: MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, WORLD); break;
    case BCAST: MPI_Bcast(rank == 0 ? input : output, count, MPI_FLOAT, 0, WORLD); break;
    case REDUCE: MPI_Reduce(input, output, count, MPI_FLOAT, MPI_SUM, 0, WORLD); break;
    case ALLGATHER: MPI_Allgather(input, block, MPI_FLOAT, output, block, MPI_FLOAT, WORLD); break;
    case REDUCE_SCATTER: MPI_Reduce_scatter_block(input, output, block, MPI_FLOAT, MPI_SUM, WORLD); break;
    case ALLTOALL: MPI_Alltoall(input, block, MPI_FLOAT, output, block, MPI_FLOAT, WORLD); break;
    default:
        MPI_Sendrecv(input, count, MPI_FLOAT, (rank + 1) % ranks, 0, output, count, MPI_FLOAT,
                     (rank + ranks - 1) % ranks, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void verify(enum operation op, int count, int round)
{
    if (op == BARRIER || (op == BCAST && rank == 0) || (op == REDUCE && rank != 0))
        return;
    int block = count / ranks;
    int filled = op == REDUCE_SCATTER ? block : is_blocked(op) ? block * ranks : count;
    float total = 0;
    for (int r = 0; r < ranks; r++)
        total += value(r, round);
    for (int i = 0; i < filled; i++) {
        float expected = op == BCAST                         ? value(0, round)
                         : op == SENDRECV                    ? value(left, round)
                         : op == ALLGATHER || op == ALLTOALL ? value(i / block, round)
                                                             : total;
        if (output[i] != expected) {
            fprintf(stderr, "%s: rank %d element %d is %g, not %g\n", names[op], rank, i, output[i],
                    expected);
            MPI_Abort(WORLD, 1);
        }
    }
}

/* Returns the slowest rank's mean time per call; *wall_us gets the whole batch's time per call. */
static double batch(enum operation op, int count, int calls, double *wall_us)
{
    static int round;
    double mine[2] = {0, -now_us()}, slowest[2];
    int written = op == ALLGATHER ? count / ranks : op == BCAST && rank != 0 ? 0 : count;
    for (int c = 0; c < calls; c++) {
        float fill = value(rank, ++round);
        for (int i = 0; i < written; i++)
            input[i] = fill;
        MPI_Barrier(WORLD);
        double start = now_us();
        call(op, count);
        mine[0] += now_us() - start;
    }
    mine[1] += now_us();
    verify(op, count, round);
    MPI_Allreduce(mine, slowest, 2, MPI_DOUBLE, MPI_MAX, WORLD);
    *wall_us = slowest[1] / calls;
    return slowest[0] / calls;
}

static void measure(enum operation op, size_t bytes)
{
    int count = (int)(bytes / sizeof(float));
    if (is_blocked(op) && count < ranks)
        count = ranks;
    double wall_us, times[BATCHES];
    batch(op, count, 2, &wall_us);
    batch(op, count, 3, &wall_us);
    int calls = 2 + (int)((double)CELL_US / BATCHES / wall_us);
    for (int b = 0; b < BATCHES; b++)
        times[b] = batch(op, count, calls, &wall_us);
    if (rank == 0)
        printf("%s %zu %.3f\n", names[op], op == BARRIER ? 0 : bytes, median(times, BATCHES));
}

static size_t next_size(size_t bytes, int fine)
{
    if (fine)
        return bytes + bytes / (bytes % 3 ? 2 : 3);
    return bytes == SHORTEST ? 256 : 16 * bytes;
}

int main(int argc, char **argv)
{
    start_mpi(&argc, &argv);
    const char *list = argc > 1 ? argv[1] : "all";
    size_t max_bytes = argc > 2 ? strtoull(argv[2], NULL, 10) : 16 << 20;
    size_t offset = argc > 3 ? strtoull(argv[3], NULL, 10) % PAGE : 0;
    int fine = argc > 4 && strcmp(argv[4], "fine") == 0;
    size_t span = ((max_bytes + ranks * sizeof(float)) / PAGE + 2) * PAGE;
    char *memory = aligned_alloc(PAGE, 2 * span);
    input = (float *)(memory + offset);
    output = (float *)(memory + span + offset);

    MPI_Barrier(WORLD);
    for (int op = 0; op < OPERATIONS; op++) {
        bool wanted = is_listed(list, "all") || is_listed(list, names[op]);
        size_t longest = !wanted ? 0 : op == BARRIER ? SHORTEST : max_bytes;
        for (size_t bytes = SHORTEST; bytes <= longest; bytes = next_size(bytes, fine))
            measure(op, bytes);
    }
    free(memory);
    return MPI_Finalize();
}
