/* Times what applications do between their blocking collectives, through plain MPI.
 *
 *   patterns [OPERATION or FAMILY,... [MAX_BYTES]]
 *
 * Prints "operation bytes microseconds", measured as yardstick.c does: inputs are rewritten before
 * every timed call, results are checked after every batch, and a figure is the median over batches
 * of the slowest rank's mean.
 *
 *   messages  pingpong    there and back
 *             halo        six receives and six sends round a ring, then one wait
 *             stream      64 sends in flight, then a reply
 *             column      a sendrecv of every fourth double, by a vector type
 *             face        a sendrecv of half of each 256-byte row, by a vector type
 *   requests  iallreduce, ibcast, ialltoall: start and wait;  persistent: an allreduce
 *             alltoallv   counts that change at every call
 *             split       a communicator is made, used once and freed
 *   overlap   the time in an iallreduce and its wait, when a sleep of 20 ms lies between them
 *   backlog   `bytes` / 8 receives with distinct tags, matched in reverse
 */
#include "world.h"

enum { CELL_US = 30000, MOST_BYTES = 4 << 20, SPAN = 4 * MOST_BYTES, IN_FLIGHT = 64 };
enum { MOST_RANKS = SPAN / (64 << 10) }; /* an alltoall's longest blocks must fit */

static int turn;
static double *input, *output, idle_us;
static MPI_Request requests[MOST_BYTES / 64], standing;
static MPI_Datatype shape;

static double value(int owner)
{
    return 1 + owner + turn % 7;
}
static double from_left(void)
{
    return value(left);
}
static double from_root(void)
{
    return value(0);
}
static double total(void)
{
    return ranks * value(0) + ranks * (ranks - 1) / 2.0;
}
static void finish(MPI_Request *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void pingpong(int n)
{
    if (rank % 2 == 0)
        MPI_Send(input, n, MPI_DOUBLE, right, 0, WORLD);
    MPI_Recv(output, n, MPI_DOUBLE, left, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank % 2 == 1)
        MPI_Send(input, n, MPI_DOUBLE, right, 0, WORLD);
}

static void halo(int n)
{
    for (int side = 0; side < 6; side++)
        MPI_Irecv(output + side * n, n, MPI_DOUBLE, side % 2 ? right : left, side, WORLD, &requests[side]);
    for (int side = 0; side < 6; side++)
        MPI_Isend(input + side * n, n, MPI_DOUBLE, side % 2 ? left : right, side, WORLD, &requests[6 + side]);
    MPI_Waitall(12, requests, MPI_STATUSES_IGNORE);
}

static void stream(int n)
{
    for (int i = 0; i < IN_FLIGHT; i++)
        if (rank % 2)
            MPI_Irecv(output + i * n, n, MPI_DOUBLE, left, 0, WORLD, &requests[i]);
        else
            MPI_Isend(input + i * n, n, MPI_DOUBLE, right, 0, WORLD, &requests[i]);
    MPI_Waitall(IN_FLIGHT, requests, MPI_STATUSES_IGNORE);
    if (rank % 2)
        MPI_Send(input, 1, MPI_DOUBLE, right, 1, WORLD);
    else
        MPI_Recv(output, 1, MPI_DOUBLE, left, 1, WORLD, MPI_STATUS_IGNORE);
}

static void shaped(int n)
{
    (void)n;
    MPI_Sendrecv(input, 1, shape, right, 0, output, 1, shape, left, 0, WORLD, MPI_STATUS_IGNORE);
}

static void backlog(int n)
{
    for (int i = 0; i < n; i++)
        MPI_Irecv(output + i, 1, MPI_DOUBLE, left, i, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (int i = n - 1; i >= 0; i--)
        MPI_Send(input + i, 1, MPI_DOUBLE, right, i, WORLD);
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
}

static void iallreduce(int n)
{
    MPI_Iallreduce(input, output, n, MPI_DOUBLE, MPI_SUM, WORLD, requests);
    finish(requests);
}

static void ibcast(int n)
{
    MPI_Ibcast(rank ? output : input, n, MPI_DOUBLE, 0, WORLD, requests);
    finish(requests);
    output[0] = rank ? output[0] : input[0];
}

static void ialltoall(int n)
{
    MPI_Ialltoall(input, n, MPI_DOUBLE, output, n, MPI_DOUBLE, WORLD, requests);
    finish(requests);
}

static void persistent(int n)
{
    (void)n;
    MPI_Start(&standing);
    finish(&standing);
}

static void alltoallv(int n)
{
    int sent[MOST_RANKS], received[MOST_RANKS], offsets[MOST_RANKS];
    for (int peer = 0; peer < ranks; peer++) {
        sent[peer] = n - (turn * 7 + rank + 3 * peer) % (n / 2 + 1);
        received[peer] = n - (turn * 7 + peer + 3 * rank) % (n / 2 + 1);
        offsets[peer] = peer * n;
    }
    MPI_Alltoallv(input, sent, offsets, MPI_DOUBLE, output, received, offsets, MPI_DOUBLE, WORLD);
}

static void split(int n)
{
    MPI_Comm part;
    MPI_Comm_split(WORLD, 0, -rank, &part);
    MPI_Allreduce(input, output, n, MPI_DOUBLE, MPI_SUM, part);
    MPI_Comm_free(&part);
}

static void overlap(int n)
{
    MPI_Iallreduce(input, output, n, MPI_DOUBLE, MPI_SUM, WORLD, requests);
    idle_us -= now_us();
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    idle_us += now_us();
    finish(requests);
}

static const struct pattern {
    const char *family, *name;
    void (*call)(int count);
    double (*expected)(void); /* in the first double that it delivers */
    int spread;               /* doubles rewritten for each of `count`; 0 stands for the number of ranks */
    int sizes[4];
} patterns[] = {
    {"messages", "pingpong", pingpong, from_left, 1, {8, 2 << 10, 256 << 10}},
    {"messages", "halo", halo, from_left, 6, {64, 8 << 10, 256 << 10}},
    {"messages", "stream", stream, from_left, IN_FLIGHT, {8, 4 << 10, 128 << 10}},
    {"messages", "column", shaped, from_left, 4, {2 << 10, 64 << 10, 4 << 20}},
    {"messages", "face", shaped, from_left, 2, {2 << 10, 64 << 10, 4 << 20}},
    {"backlog", "backlog", backlog, from_left, 1, {800, 32000}},
    {"requests", "iallreduce", iallreduce, total, 1, {8, 4 << 10, 64 << 10, 1 << 20}},
    {"requests", "ibcast", ibcast, from_root, 1, {8, 64 << 10, 1 << 20}},
    {"requests", "ialltoall", ialltoall, from_root, 0, {8, 64 << 10}},
    {"requests", "persistent", persistent, total, 1, {8, 4 << 10, 64 << 10, 1 << 20}},
    {"requests", "alltoallv", alltoallv, from_root, 0, {1 << 10, 64 << 10}},
    {"requests", "split", split, total, 1, {8}},
    {"overlap", "overlap", overlap, total, 1, {1 << 20, 4 << 20}},
};

static void set_up(const struct pattern *p, int count)
{
    int row = strcmp(p->name, "face") == 0 ? 16 : 1;
    if (p->call == shaped) {
        MPI_Type_vector(count / row, row, row * p->spread, MPI_DOUBLE, &shape);
        MPI_Type_commit(&shape);
    }
    if (p->call == persistent)
        MPI_Allreduce_init(input, output, count, MPI_DOUBLE, MPI_SUM, WORLD, MPI_INFO_NULL, &standing);
}

static void tear_down(const struct pattern *p)
{
    if (p->call == shaped)
        MPI_Type_free(&shape);
    if (p->call == persistent)
        MPI_Request_free(&standing);
}

/* Returns the slowest rank's mean time per call; *wall_us gets the whole batch's time per call. */
static double batch(const struct pattern *p, int count, int calls, double *wall_us)
{
    double mine[2] = {0, -now_us()}, slowest[2];
    int written = count * (p->spread ? p->spread : ranks);
    for (int c = 0; c < calls; c++) {
        turn++;
        double fill = value(rank);
        for (int i = 0; i < written; i++)
            input[i] = fill;
        idle_us = 0;
        MPI_Barrier(WORLD);
        double start = now_us();
        p->call(count);
        mine[0] += now_us() - start - idle_us;
    }
    mine[1] += now_us();
    double got = output[0];
    if (got != p->expected()) {
        fprintf(stderr, "%s: rank %d got %g, not %g\n", p->name, rank, got, p->expected());
        MPI_Abort(WORLD, 1);
    }
    MPI_Allreduce(mine, slowest, 2, MPI_DOUBLE, MPI_MAX, WORLD);
    *wall_us = slowest[1] / calls;
    return slowest[0] / calls;
}

static void measure(const struct pattern *p, int bytes)
{
    int count = bytes / (int)sizeof(double);
    double wall_us, times[BATCHES];
    set_up(p, count);
    batch(p, count, 2, &wall_us);
    batch(p, count, 3, &wall_us);
    int calls = 2 + (int)((double)CELL_US / BATCHES / wall_us);
    for (int b = 0; b < BATCHES; b++)
        times[b] = batch(p, count, calls, &wall_us);
    tear_down(p);
    if (rank == 0)
        printf("%s %d %.3f\n", p->name, bytes, median(times, BATCHES));
}

int main(int argc, char **argv)
{
    start_mpi(&argc, &argv);
    if (ranks % 2 || ranks > MOST_RANKS) {
        fprintf(stderr, "patterns needs an even number of ranks, at most %d\n", MOST_RANKS);
        MPI_Abort(WORLD, 2);
    }
    const char *list = argc > 1 ? argv[1] : "messages,requests";
    long max_bytes = argc > 2 ? strtol(argv[2], NULL, 10) : MOST_BYTES;
    input = aligned_alloc(4096, SPAN);
    output = aligned_alloc(4096, SPAN);

    for (const struct pattern *p = patterns; p < patterns + sizeof patterns / sizeof *patterns; p++)
        for (int s = 0; s < 4 && p->sizes[s] && p->sizes[s] <= max_bytes; s++)
            if (is_listed(list, p->family) || is_listed(list, p->name))
                measure(p, p->sizes[s]);
    free(input);
    free(output);
    return MPI_Finalize();
}
