/* What a program can have many of. */
#include "tests/mpi/ranks.h"
#include "tests/support/heap.h"

#include <stddef.h>

enum { MANY = 10000 };

CASE(waitsome_returns_all_that_has_arrived)
{
    static MPI_Request requests[MANY];
    static int values[MANY], indices[MANY];
    int last = ranks - 1, calls = 0;
    for (int i = 0; rank == 0 && i < MANY; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, last, i, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; rank == last && i < MANY; i++)
        MPI_Send(&i, 1, MPI_INT, 0, i, WORLD);
    if (rank != 0)
        return;
    for (int open = MANY, done; open > 0; open -= done, calls++) {
        MPI_Waitsome(MANY, requests, &done, indices, MPI_STATUSES_IGNORE);
        CHECK(done > 0);
        for (int i = 0; i < done; i++)
            CHECK_EQ(values[indices[i]], indices[i]);
    }
    /* Whenever the sender runs, it sends far more than five messages in the time of one pass over the list.
     */
    CHECK_THAT(calls < MANY / 5, "it took %d calls", calls);
}

CASE(short_allocations_do_not_take_a_page_each)
{
    static int *memory[MANY];
    size_t before = heap_bytes();
    for (int i = 0; i < MANY; i++) {
        MPI_Alloc_mem(16, MPI_INFO_NULL, &memory[i]);
        CHECK_EQ((uintptr_t)memory[i] % _Alignof(max_align_t), 0);
        *memory[i] = i;
    }
    CHECK(heap_bytes() - before < (size_t)MANY * 200);
    for (int i = 0; i < MANY; i++) {
        CHECK_EQ(*memory[i], i);
        MPI_Free_mem(memory[i]);
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Free_mem(memory[0]), MPI_ERR_BASE, "MPI_Free_mem");
}
