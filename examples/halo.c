/* Solves Laplace's equation on a rectangle by Jacobi iteration. Each rank owns a strip of rows, and keeps a
 * copy of the row on either side of it: its halo. */
#include <math.h>
#include <rcoll.h>
#include <stdio.h>

enum { ROWS = 8, COLUMNS = 16, TAG = 0 };

/* Rows 0 and ROWS + 1 are the halo. The first and last columns are the fixed boundary. */
typedef double grid[ROWS + 2][COLUMNS + 2];

static void must(int result)
{
    if (result != RCOLL_OK) {
        fprintf(stderr, "%s\n", rcoll_error_message());
        rcoll_abort(1);
    }
}

/* The first and last ranks have only one neighbour. Their other requests stay NULL, which counts as done. */
static void exchange_halo(grid u, int rank, int ranks)
{
    rcoll_request *requests[4] = {NULL};
    if (rank > 0) {
        must(rcoll_irecv(&u[0][1], COLUMNS, RCOLL_DOUBLE, rank - 1, TAG, RCOLL_WORLD, &requests[0]));
        must(rcoll_isend(&u[1][1], COLUMNS, RCOLL_DOUBLE, rank - 1, TAG, RCOLL_WORLD, &requests[1]));
    }
    if (rank < ranks - 1) {
        must(rcoll_irecv(&u[ROWS + 1][1], COLUMNS, RCOLL_DOUBLE, rank + 1, TAG, RCOLL_WORLD, &requests[2]));
        must(rcoll_isend(&u[ROWS][1], COLUMNS, RCOLL_DOUBLE, rank + 1, TAG, RCOLL_WORLD, &requests[3]));
    }
    must(rcoll_wait_all(requests, 4, NULL));
}

/* Returns the largest change of a point. */
static double relax(grid from, grid to)
{
    double largest = 0;
    for (int i = 1; i <= ROWS; i++) {
        for (int j = 1; j <= COLUMNS; j++) {
            to[i][j] = (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]) / 4;
            if (fabs(to[i][j] - from[i][j]) > largest)
                largest = fabs(to[i][j] - from[i][j]);
        }
    }
    return largest;
}

int main(void)
{
    must(rcoll_init());
    int rank = rcoll_rank(RCOLL_WORLD), ranks = rcoll_size(RCOLL_WORLD);

    /* The whole boundary is held at 1, so the solution is 1 everywhere. */
    static grid u[2];
    for (int i = 0; i < ROWS + 2; i++) {
        for (int j = 0; j < COLUMNS + 2; j++) {
            bool top = rank == 0 && i == 0, bottom = rank == ranks - 1 && i == ROWS + 1;
            u[0][i][j] = u[1][i][j] = top || bottom || j == 0 || j == COLUMNS + 1;
        }
    }

    int step = 0;
    for (double change = 1; change > 1e-6; step++) {
        exchange_halo(u[step % 2], rank, ranks);
        change = relax(u[step % 2], u[(step + 1) % 2]);
        must(rcoll_allreduce(RCOLL_IN_PLACE, &change, 1, RCOLL_DOUBLE, RCOLL_MAX, RCOLL_WORLD));
    }

    if (rank == ranks / 2)
        printf("after %d steps the middle is at %.3f\n", step, u[step % 2][ROWS / 2][COLUMNS / 2]);
    must(rcoll_finalize());
    return 0;
}
