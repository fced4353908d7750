/* The memory of windows, and the errors of their calls. */
#include "tests/mpi/windows.h"

#include <stddef.h>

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
