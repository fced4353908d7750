/* What a program can have many of. */
#include "tests/mpi/ranks.h"
#include "tests/support/heap.h"

#include <stddef.h>
#include <string.h>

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

/* A rank's messages to itself complete their receives at once, so the test decides which are done. */
CASE(waitany_finds_the_first_that_is_done_in_a_long_list)
{
    enum { COUNT = 300, STEP = 77 };
    MPI_Request requests[COUNT];
    int values[COUNT], index, flag;
    for (int i = 0; i < COUNT; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, rank, i, WORLD, &requests[i]);
    for (int sent = 0; sent < COUNT; sent += 2) {
        int a = sent * STEP % COUNT, b = (sent + 1) * STEP % COUNT;
        MPI_Testany(COUNT, requests, &index, &flag, MPI_STATUS_IGNORE);
        CHECK(!flag && index == MPI_UNDEFINED);
        MPI_Send(&a, 1, MPI_INT, rank, a, WORLD);
        MPI_Send(&b, 1, MPI_INT, rank, b, WORLD);
        MPI_Status status;
        MPI_Waitany(COUNT, requests, &index, &status);
        CHECK(index == (a < b ? a : b) && status.MPI_TAG == index && values[index] == index);
        MPI_Testany(COUNT, requests, &index, &flag, &status);
        CHECK(flag && index == (a < b ? b : a) && status.MPI_TAG == index && values[index] == index);
    }
    MPI_Waitany(COUNT, requests, &index, MPI_STATUS_IGNORE);
    CHECK_EQ(index, MPI_UNDEFINED);
}

CASE(waitall_takes_a_long_list_of_every_kind)
{
    enum { COUNT = 500, KINDS = 7, TOO_LONG = 301 };
    MPI_Request requests[COUNT];
    MPI_Status statuses[COUNT];
    int values[COUNT];
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int i = 0; i < COUNT; i++) {
        requests[i] = MPI_REQUEST_NULL;
        if (i % KINDS == 1)
            MPI_Irecv(&values[i], 1, MPI_INT, MPI_PROC_NULL, i, comm, &requests[i]);
        else if (i % KINDS == 2 || i % KINDS == 3)
            MPI_Recv_init(&values[i], 1, MPI_INT, left, i, comm, &requests[i]);
        else if (i % KINDS != 4)
            MPI_Irecv(&values[i], 1, MPI_INT, left, i, comm, &requests[i]);
        if (i % KINDS == 2)
            MPI_Start(&requests[i]);
    }
    for (int i = COUNT - 1; i >= 0; i--)
        if (i % KINDS != 1 && i % KINDS != 3 && i % KINDS != 4)
            MPI_Ssend((int[]){i, i}, i == TOO_LONG ? 2 : 1, MPI_INT, right, i, comm);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    CHECK_EQ(MPI_Waitall(COUNT, requests, statuses), MPI_ERR_IN_STATUS);
    for (int i = 0; i < COUNT; i++) {
        CHECK_EQ(statuses[i].MPI_ERROR, i == TOO_LONG ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        CHECK_EQ(requests[i] != MPI_REQUEST_NULL, i % KINDS == 2 || i % KINDS == 3);
        if (i % KINDS == 1 || i % KINDS == 3 || i % KINDS == 4)
            CHECK_EQ(statuses[i].MPI_SOURCE, i % KINDS == 1 ? MPI_PROC_NULL : MPI_ANY_SOURCE);
        else
            CHECK(statuses[i].MPI_SOURCE == left && statuses[i].MPI_TAG == i && values[i] == i);
        if (requests[i] != MPI_REQUEST_NULL)
            MPI_Request_free(&requests[i]);
    }
}

CASE(cancelling_takes_back_just_those_sends_among_many)
{
    enum { COUNT = 600 };
    MPI_Request requests[COUNT];
    MPI_Status statuses[COUNT];
    int values[COUNT], cancelled, got;
    for (int i = 0; i < COUNT; i++) {
        values[i] = i;
        MPI_Isend(&values[i], 1, MPI_INT, right, 0, WORLD, &requests[i]);
    }
    for (int i = COUNT - 1; i >= 0; i -= 2)
        MPI_Cancel(&requests[i]);
    MPI_Waitall(COUNT, requests, statuses);
    MPI_Barrier(WORLD);
    for (int i = 0; i < COUNT; i++) {
        MPI_Test_cancelled(&statuses[i], &cancelled);
        CHECK_EQ(cancelled, i % 2);
        if (cancelled)
            continue;
        MPI_Recv(&got, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(got, i);
    }
}

/* Cells of every length lap the ring many times, and their bytes take every value that a stamp can have. */
CASE(short_messages_of_mixed_lengths_arrive_whole)
{
    enum { BURST = 50, LONGEST = 400 };
    static unsigned char out[BURST][LONGEST], in[LONGEST];
    MPI_Request requests[BURST];
    for (int first = 0; first < MANY; first += BURST) {
        for (int i = first; i < first + BURST; i++) {
            memset(out[i - first], i / 3, LONGEST);
            MPI_Isend(out[i - first], i * 37 % LONGEST, MPI_BYTE, right, 0, WORLD, &requests[i - first]);
        }
        for (int i = first, count; i < first + BURST; i++) {
            MPI_Status status;
            MPI_Recv(in, LONGEST, MPI_BYTE, left, MPI_ANY_TAG, WORLD, &status);
            MPI_Get_count(&status, MPI_BYTE, &count);
            CHECK_EQ(count, i * 37 % LONGEST);
            CHECK(memcmp(in, out[i - first], (size_t)count) == 0);
        }
        MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
    }
}

static int refuse_copy(MPI_Comm comm, int key, void *state, void *value, void *copy, int *flag)
{
    (void)comm, (void)key, (void)state, (void)value, (void)copy;
    *flag = 0;
    return MPI_ERR_OTHER;
}

static int delete_only_originals(MPI_Comm comm, int key, void *value, void *original)
{
    (void)key, (void)value;
    return comm == *(MPI_Comm *)original ? MPI_SUCCESS : MPI_ERR_OTHER;
}

/* The next communicator is likely to get the memory of the one that failed. */
CASE(a_failed_dup_leaves_no_attribute_behind)
{
    MPI_Comm original, copy;
    int copied, refused, found;
    MPI_Comm_dup(MPI_COMM_SELF, &original);
    MPI_Comm_set_errhandler(original, MPI_ERRORS_RETURN);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, delete_only_originals, &copied, &original);
    MPI_Comm_create_keyval(refuse_copy, MPI_COMM_NULL_DELETE_FN, &refused, NULL);
    MPI_Comm_set_attr(original, copied, &copied);
    MPI_Comm_set_attr(original, refused, &refused);
    CHECK(MPI_Comm_dup(original, &copy) != MPI_SUCCESS);
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Comm_get_attr(copy, copied, &(void *){NULL}, &found);
    CHECK(!found);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&original);
    MPI_Comm_free_keyval(&copied);
    MPI_Comm_free_keyval(&refused);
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
