/* An alltoallv or alltoallw in which each rank has a block for the next alone.
 *
 *     sparse_ranks CALL SENT EXPECTED AFTERWARDS
 *
 * Rank 0 sends SENT ints and rank 1 expects EXPECTED; the other pairs agree on one. Errors are fatal. */
#include "rcoll_ext.h"
#include "tests/support/check.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 8, MOST_INTS = 1 << 18 };

static int input[MOST_INTS], output[MOST_INTS];
static int sent[MOST_RANKS], expected[MOST_RANKS], zeros[MOST_RANKS];

static uint64_t messages_sent(void)
{
    uint64_t value;
    for (size_t i = 0; strcmp(rcoll_counter(i, &value), "messages_sent") != 0;)
        i++;
    return value;
}

static void exchange(const char *call)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Datatype types[MOST_RANKS];
    for (int i = 0; i < MOST_RANKS; i++)
        types[i] = MPI_INT;
    if (strcmp(call, "alltoallv") == 0)
        MPI_Alltoallv(input, sent, zeros, MPI_INT, output, expected, zeros, MPI_INT, MPI_COMM_WORLD);
    if (strcmp(call, "ialltoallw") == 0)
        MPI_Ialltoallw(input, sent, zeros, types, output, expected, zeros, types, MPI_COMM_WORLD, &request);
    if (strcmp(call, "alltoallv_init") == 0) {
        MPI_Alltoallv_init(input, sent, zeros, MPI_INT, output, expected, zeros, MPI_INT, MPI_COMM_WORLD,
                           MPI_INFO_NULL, &request);
        MPI_Start(&request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL)
        MPI_Request_free(&request);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(argc == 5 && ranks <= MOST_RANKS);
    int right = (rank + 1) % ranks, left = (rank + ranks - 1) % ranks;
    sent[right] = rank == 0 ? (int)strtol(argv[2], NULL, 10) : 1;
    expected[left] = rank == 1 ? (int)strtol(argv[3], NULL, 10) : 1;
    input[0] = 100 + rank;

    MPI_Barrier(MPI_COMM_WORLD);
    uint64_t before = messages_sent();
    exchange(argv[1]);
    if (strcmp(argv[2], argv[3]) == 0)
        CHECK(messages_sent() - before <= (sent[right] > 0));
    CHECK_EQ(output[0], expected[left] ? 100 + left : 0);

    /* None of these calls may take a block of the first. */
    sent[right] = expected[left] = 1;
    for (int i = 0; strcmp(argv[4], "more") == 0 && i < 40; i++) {
        input[0] = i;
        exchange(argv[1]);
        CHECK_EQ(output[0], i);
    }
    puts("reached finalize");
    fflush(stdout);
    return MPI_Finalize();
}
