/* What only MPICH's binary interface has. Numbers are spelt out where a ready-made program would hold them.
 */
#include "tests/mpi/ranks.h"

#include <pthread.h>
#include <unistd.h>

CASE(constants_are_those_of_mpich)
{
    int size, sum = rank, version[2];
    MPI_Comm_size(0x44000000, &size);
    CHECK_EQ(size, ranks);
    MPI_Type_size(0x4c00080b, &size); /* MPI_DOUBLE, whose second byte is its size */
    CHECK_EQ(size, 8);
    MPI_Allreduce((void *)-1, &sum, 1, 0x4c000405, 0x58000003, 0x44000000);
    CHECK_EQ(sum, ranks * (ranks - 1) / 2);

    uint16_t half = 0x3c00, brain = 0x3f80; /* 1 in each, and below, 3 */
    MPI_Allreduce(MPI_IN_PLACE, &half, 1, 0x4c000246, MPI_SUM, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &brain, 1, 0x4c00024c, MPI_SUM, WORLD);
    CHECK(ranks == 3 && half == 0x4200 && brain == 0x4040);

    int status[5] = {7, 7, 7, 7, 7};
    MPI_Recv(NULL, 0, MPI_INT, -1, 5, WORLD, (MPI_Status *)status);
    CHECK(memcmp(status, (int[]){0, 0, -1, -1, 7}, sizeof status) == 0);

    MPI_Abi_get_version(&version[0], &version[1]);
    CHECK(version[0] == -1 && version[1] == -1);
}

CASE(a_status_holds_a_large_count_beside_its_flag)
{
    MPI_Status status = {.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG, .MPI_ERROR = MPI_ERR_ROOT};
    MPI_Count count;
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_set_elements_c(&status, MPI_BYTE, 0x580000001);
    CHECK_EQ(status.count_lo, (int)0x80000001);
    CHECK_EQ(status.count_hi_and_cancelled, 5 << 1 | 1);
    CHECK(status.MPI_SOURCE == -2 && status.MPI_TAG == -1 && status.MPI_ERROR == 7);
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    CHECK_EQ(count, 0x580000001);
}

/* Each of these means something in the standard ABI. */
CASE(values_of_the_other_interface_are_refused)
{
    int size;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_size(0x101, &size), MPI_ERR_COMM, "comm");
    CHECK_ERROR(MPI_Type_size(0x209, &size), MPI_ERR_TYPE, "datatype");
    CHECK_ERROR(MPI_Type_size(1 << 25, &size), MPI_ERR_TYPE, "datatype");
    CHECK_ERROR(MPI_Probe(0, -2, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TAG, "tag");
    CHECK_ERROR(MPI_Comm_split_type(WORLD, 221, 0, MPI_INFO_NULL, &size), MPI_ERR_ARG, "split_type");
}

static int seen_comm, seen_code;

static void note_error(MPI_Comm *comm, int *code, ...)
{
    seen_comm = *comm;
    seen_code = *code;
}

CASE(error_codes_keep_their_meaning)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    CHECK_EQ(handler, 0x14000000);
    CHECK_EQ(MPI_Bcast(&rank, 1, MPI_INT, ranks, comm), 7);
    CHECK(seen_comm == comm && seen_code == 7);

    int added, *last, flag;
    MPI_Add_error_class(&added);
    MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &flag);
    CHECK(added > 0x3fffffff && *last == added);
    const int codes[] = {added, 54, 62, 1001, 16383, 20000, 0x3fffffff, 0x7fffffff};
    for (size_t i = 0; i < LENGTH(codes); i++) {
        MPI_Comm_call_errhandler(comm, codes[i]);
        CHECK_EQ(seen_code, codes[i]);
    }

    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    int two[2] = {0};
    MPI_Irecv(&flag, 1, MPI_INT, left, 0, comm, &requests[1]);
    MPI_Send(two, 2, MPI_INT, right, 0, comm);
    CHECK_EQ(MPI_Waitall(2, requests, statuses), 17);
    CHECK(statuses[0].MPI_ERROR == 0 && statuses[1].MPI_ERROR == 14);
    MPI_Comm_free(&comm);
}

CASE(predefined_attributes_and_contents_are_translated)
{
    int *value, flag;
    MPI_Comm_get_attr(WORLD, MPI_IO, &value, &flag);
    CHECK(flag && *value == -2);
    MPI_Comm_get_attr(WORLD, MPI_HOST, &value, &flag);
    CHECK(flag && *value == -1);

    /* The standard ABI has taken 19 to mean the default. */
    const int given[] = {2,
                         1,
                         2,
                         40,
                         6,
                         MPI_DISTRIBUTE_CYCLIC,
                         MPI_DISTRIBUTE_BLOCK,
                         19,
                         MPI_DISTRIBUTE_DFLT_DARG,
                         2,
                         1,
                         MPI_ORDER_FORTRAN};
    int read[LENGTH(given)], size;
    MPI_Datatype type, old;
    MPI_Type_create_darray(2, 1, 2, given + 3, given + 5, given + 7, given + 9, given[11], MPI_INT, &type);
    MPI_Type_get_contents(type, LENGTH(read), 0, 1, read, NULL, &old);
    CHECK(memcmp(read, given, sizeof given) == 0 && old == MPI_INT);
    MPI_Type_size(type, &size);
    CHECK_EQ(size, 19 * 6 * 4);
    MPI_Type_free(&type);
}

/* The translated array is gone when the call returns. */
CASE(a_persistent_collective_outlives_its_array_of_types)
{
    enum { MOST = 8 };
    int out[MOST], in[MOST], counts[MOST], places[MOST];
    MPI_Datatype types[MOST], type = spaced_int();
    MPI_Request request;
    for (int i = 0; i < ranks; i++) {
        counts[i] = 1;
        places[i] = i * (int)sizeof(int);
        types[i] = i % 2 ? type : MPI_INT;
    }
    MPI_Alltoallw_init(out, counts, places, types, in, counts, places, types, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < ranks; i++)
            out[i] = 100 * round + 10 * rank + i;
        MPI_Startall(1, &request);
        MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
        for (int i = 0; i < ranks; i++)
            CHECK_EQ(in[i], 100 * round + 10 * i + rank);
    }
    MPI_Request_free(&request);
    /* With MPI_IN_PLACE, the send types must not be read. */
    MPI_Datatype *volatile nowhere = (MPI_Datatype *)8;
    MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, nowhere, in, counts, places, types, WORLD);
    CHECK(memcmp(in, out, (size_t)ranks * sizeof *in) == 0);
    MPI_Type_free(&type);
}

static int query(void *state, MPI_Status *status)
{
    status->MPI_SOURCE = MPI_PROC_NULL;
    status->MPI_TAG = *(int *)state;
    return MPI_Status_set_elements(status, MPI_INT, 3);
}

static int refuse_to_free(void *state)
{
    ++*(int *)state;
    return MPI_ERR_TRUNCATE;
}

CASE(a_generalised_request_sees_its_own_interface)
{
    int state = 5, count;
    MPI_Request request;
    MPI_Status status;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Grequest_start(query, refuse_to_free, NULL, &state, &request);
    MPI_Grequest_complete(request);
    CHECK_EQ(MPI_Wait(&request, &status), 14);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(status.MPI_SOURCE == -1 && status.MPI_TAG == 5 && count == 3 && state == 6);
}

CASE(files_have_modes_offsets_and_numbers_of_their_own)
{
    char name[] = "/tmp/rcoll-mpich-XXXXXX";
    close(mkstemp(name));
    const int mode = MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    int read_mode, count, data[3] = {1, 2, 3};
    MPI_File file;
    MPI_Status status;
    CHECK_EQ(MPI_File_open(MPI_COMM_SELF, name, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_get_amode(file, &read_mode);
    CHECK_EQ(read_mode, 8 | 16);
    CHECK(MPI_File_f2c(MPI_File_c2f(file)) == file && MPI_File_c2f(MPI_FILE_NULL) == 0);
    MPI_File_write(file, data, 3, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_seek(file, -4, MPI_SEEK_END);
    MPI_File_read(file, data, 3, MPI_INT, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == 1 && data[0] == 3);
    MPI_File_close(&file);
    CHECK(file == NULL);
    CHECK_EQ(MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_RDONLY, MPI_INFO_NULL, &file), 37);
}

CASE(windows_have_assertions_locks_and_attributes_of_their_own)
{
    int *base, *value, flag, one = 1, before;
    MPI_Win win;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &value, &flag);
    CHECK(flag && *value == 2);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(&rank, 1, MPI_INT, right, 0, 1, MPI_INT, win);
    MPI_Put(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOSUCCEED, win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
    MPI_Fetch_and_op(&one, &before, MPI_INT, right, 0, MPI_SUM, win);
    MPI_Win_unlock(right, win);
    CHECK_EQ(before, rank);
    MPI_Win_free(&win);
    CHECK_EQ(win, 0x20000000);
}

enum { THREADS = 4, PENDING = 100, ROUNDS = 50 };

static void *exchange(void *argument)
{
    const int tag = *(int *)argument;
    for (int round = 0; round < ROUNDS; round++) {
        int out[PENDING], in[PENDING];
        MPI_Request requests[2 * PENDING];
        MPI_Status statuses[2 * PENDING];
        for (int i = 0; i < PENDING; i++) {
            out[i] = 1000 * tag + i;
            MPI_Irecv(&in[i], 1, MPI_INT, rank, tag, WORLD, &requests[i]);
            MPI_Isend(&out[i], 1, MPI_INT, rank, tag, WORLD, &requests[PENDING + i]);
            CHECK_THAT(requests[i] < 4096 + 4 * PENDING * THREADS,
                       "the numbers of requests are not used again");
        }
        MPI_Waitall(2 * PENDING, requests, statuses);
        for (int i = 0; i < PENDING; i++)
            CHECK(in[i] == out[i] && statuses[i].MPI_TAG == tag && requests[i] == MPI_REQUEST_NULL);
    }
    return NULL;
}

CASE(threads_share_the_numbers_of_requests)
{
    pthread_t threads[THREADS];
    int tags[THREADS] = {0, 1, 2, 3};
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, exchange, &tags[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

CASE(special_mismatch)
{
    int value = 0;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, WORLD);
}

CASE(special_stall)
{
    if (rank == 1)
        pause();
    MPI_Barrier(WORLD);
}
