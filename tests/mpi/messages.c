/* Messages and requests. */
#include "tests/mpi/ranks.h"

#include <sys/resource.h>

enum { LONG_COUNT = 300000 }; /* past every eager limit */

static int *numbers(int count, int step, int owner)
{
    int *data = calloc((size_t)count * step + 1, sizeof *data);
    CHECK(data);
    for (int i = 0; i < count && owner >= 0; i++)
        data[i * step] = owner + i + 1;
    return data;
}

/* Gaps must be untouched. Frees the data. */
static void check_numbers(int *data, int count, int step, int owner)
{
    for (int i = 0; i < count * step; i++)
        CHECK_EQ(data[i], i % step ? 0 : owner + i / step + 1);
    free(data);
}

static void check_status(const MPI_Status *status, int source, int tag, int count)
{
    int actual;
    MPI_Get_count(status, MPI_INT, &actual);
    CHECK_EQ(status->MPI_SOURCE, source);
    CHECK_EQ(status->MPI_TAG, tag);
    CHECK_EQ(actual, count);
}

CASE(every_send_mode_with_every_layout)
{
    __typeof__(MPI_Send) *const blocking[] = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
    __typeof__(MPI_Isend) *const posting[] = {MPI_Isend,     MPI_Issend,     MPI_Irsend,     MPI_Ibsend,
                                              MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init};
    MPI_Datatype types[] = {MPI_INT, spaced_int()};
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int round = 0; round < 12 * 4; round++) {
        int mode = round / 4, from = round % 2, to = round / 2 % 2,
            count = (int[]){0, 5, LONG_COUNT}[round % 3];
        int *out = numbers(count, from + 1, rank), *in = numbers(count + 1, to + 1, -1);
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        MPI_Status statuses[2];
        MPI_Irecv(in, count + 1, types[to], MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
        MPI_Barrier(WORLD);
        if (mode < 4)
            blocking[mode](out, count, types[from], right, round, WORLD);
        else
            posting[mode - 4](out, count, types[from], right, round, WORLD, &requests[1]);
        if (mode >= 8)
            MPI_Start(&requests[1]);
        MPI_Waitall(2, requests, statuses);
        if (mode >= 8)
            MPI_Request_free(&requests[1]);
        CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
        check_status(&statuses[0], left, round, count);
        CHECK_EQ(in[count * (to + 1)], 0);
        check_numbers(in, count, to + 1, left);
        free(out);
    }
    MPI_Type_free(&types[1]);
}

CASE(persistent_messages_pack_at_each_start)
{
    int out[4] = {0}, in[4] = {0};
    MPI_Datatype type = spaced_int();
    MPI_Request requests[2];
    MPI_Recv_init(in, 2, type, left, 0, WORLD, &requests[0]);
    MPI_Send_init_c(out, 2, type, right, 0, WORLD, &requests[1]);
    MPI_Type_free(&type);
    for (int round = 1; round < 4; round++) {
        out[2] = round * 100 + rank;
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_EQ(in[2], round * 100 + left);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

CASE(a_request_outlives_its_handles)
{
    int *out = numbers(LONG_COUNT, 2, rank), *in = numbers(LONG_COUNT, 2, -1);
    MPI_Datatype type = spaced_int();
    MPI_Comm comm;
    MPI_Request send, receive;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Irecv(in, LONG_COUNT, type, left, 0, comm, &receive);
    MPI_Isend(out, LONG_COUNT, type, right, 0, comm, &send);
    MPI_Request_free(&send);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    check_numbers(in, LONG_COUNT, 2, left);
    free(out);
}

CASE(replacing_exchanges_keep_what_they_send)
{
    int *data = numbers(LONG_COUNT, 1, rank), index;
    MPI_Status status;
    MPI_Request request;
    MPI_Sendrecv_replace(data, LONG_COUNT, MPI_INT, right, 1, left, 1, WORLD, &status);
    CHECK_EQ(data[LONG_COUNT - 1], left + LONG_COUNT);
    MPI_Isendrecv_replace(data, LONG_COUNT, MPI_INT, left, 2, right, 2, WORLD, &request);
    MPI_Waitany(1, &request, &index, &status);
    check_status(&status, right, 2, LONG_COUNT);
    check_numbers(data, LONG_COUNT, 1, rank);
}

CASE(absolute_addresses_start_from_bottom)
{
    int out = rank, in = -1;
    MPI_Aint addresses[2];
    MPI_Datatype types[2];
    MPI_Get_address(&out, &addresses[0]);
    MPI_Get_address(&in, &addresses[1]);
    for (int i = 0; i < 2; i++)
        MPI_Type_create_hindexed_block(1, 1, &addresses[i], MPI_INT, &types[i]);
    MPI_Sendrecv(MPI_BOTTOM, 1, committed(types[0]), right, 0, MPI_BOTTOM, 1, committed(types[1]), left, 0,
                 WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(in, left);
    MPI_Type_free(&types[0]);
    MPI_Type_free(&types[1]);
}

CASE(probes_see_and_take_messages)
{
    int out[3] = {1, 2, 3}, in[6] = {0}, flag;
    MPI_Request sends[2];
    MPI_Status status;
    MPI_Message message;
    MPI_Datatype type = spaced_int();
    MPI_Isend(out, 3, MPI_INT, right, 7, WORLD, &sends[0]);
    MPI_Isend(out, 1, MPI_INT, right, 7, WORLD, &sends[1]);
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    check_status(&status, left, 7, 3);
    MPI_Improbe(left, 8, WORLD, &flag, &message, &status);
    CHECK(!flag);
    MPI_Mprobe(left, 7, WORLD, &message, &status);
    MPI_Recv(in, 3, MPI_INT, left, 7, WORLD, &status);
    check_status(&status, left, 7, 1);
    MPI_Mrecv(in, 3, type, &message, &status);
    CHECK(message == MPI_MESSAGE_NULL && in[2] == 2 && in[4] == 3);
    MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
    MPI_Type_free(&type);
}

CASE(the_null_process_answers_at_once)
{
    int value = 5, index;
    MPI_Status status;
    MPI_Message message;
    MPI_Request request;
    MPI_Bsend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    check_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    MPI_Recv(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, WORLD, &status);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Imrecv(&value, 1, MPI_INT, &message, &request);
    MPI_Waitany(1, &request, &index, &status);
    check_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    CHECK(index == 0 && value == 5);
}

CASE(lists_of_requests_complete_in_any_order)
{
    enum { MANY = 100 };
    int values[MANY], indices[MANY], count, index, flag;
    MPI_Request requests[MANY];
    MPI_Status status, statuses[MANY];
    for (int i = 0; i < MANY; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, left, i, WORLD, &requests[i]);
    MPI_Testany(MANY, requests, &index, &flag, &status);
    MPI_Testsome(MANY, requests, &count, indices, statuses);
    CHECK(!flag && index == MPI_UNDEFINED && count == 0);
    MPI_Barrier(WORLD);

    MPI_Send(&rank, 1, MPI_INT, right, 70, WORLD);
    MPI_Waitany(MANY, requests, &index, &status);
    CHECK(index == 70 && requests[70] == MPI_REQUEST_NULL);
    MPI_Cancel(&requests[3]);
    do
        MPI_Request_get_status_any(MANY, requests, &index, &flag, &status);
    while (!flag);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag && index == 3 && requests[3] != MPI_REQUEST_NULL);
    MPI_Testall(MANY, requests, &flag, statuses);
    CHECK(!flag && requests[3] != MPI_REQUEST_NULL);
    MPI_Wait(&requests[3], MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);

    for (int i = MANY - 1; i >= 0; i--)
        if (i != 3 && i != 70)
            MPI_Send(&i, 1, MPI_INT, right, i, WORLD);
    int total = 0;
    for (count = 0; count != MPI_UNDEFINED; MPI_Waitsome(MANY, requests, &count, indices, statuses))
        for (int i = 0; i < count; i++, total++)
            CHECK(statuses[i].MPI_TAG == indices[i] && values[indices[i]] == indices[i]);
    CHECK_EQ(total, MANY - 2);
}

static bool cancels(MPI_Request *request)
{
    int cancelled, index;
    MPI_Status status;
    MPI_Cancel(request);
    MPI_Waitany(1, request, &index, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

CASE(sends_of_every_mode_can_be_cancelled)
{
    __typeof__(&MPI_Isend)
        const calls[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init};
    int *out = numbers(LONG_COUNT, 1, rank), *room = numbers(LONG_COUNT, 1, rank), found;
    MPI_Buffer_attach(room, LONG_COUNT * sizeof *room); /* which a cancelled send must give back */
    for (size_t i = 0; i < 2 * LENGTH(calls); i++) {
        bool persistent = i / 2 >= LENGTH(calls) / 2;
        MPI_Request request;
        calls[i / 2](out, i % 2 ? LONG_COUNT : 1, MPI_INT, right, 0, WORLD, &request);
        for (int run = 0; persistent && run < 2; run++) {
            MPI_Start(&request);
            CHECK(cancels(&request));
        }
        if (persistent)
            MPI_Request_free(&request);
        else
            CHECK(cancels(&request));
    }
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    MPI_Buffer_detach(&room, &found);
    free(room);
    free(out);
}

/* The receiver may be in MPI_Finalize by the time that it is asked. */
CASE(a_send_that_was_received_is_not_cancelled)
{
    int in;
    MPI_Request request;
    MPI_Isend(&rank, 1, MPI_INT, right, 0, WORLD, &request);
    MPI_Recv(&in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    CHECK(!cancels(&request) && in == left);
}

CASE(truncation_is_reported_and_survived)
{
    int out[3] = {1, 2, 3}, in[5] = {0}, later;
    MPI_Datatype type = spaced_int();
    MPI_Request requests[3];
    MPI_Status statuses[3];
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Sendrecv(out, 3, MPI_INT, 0, 0, in, 2, type, 0, 0, MPI_COMM_SELF, statuses),
                MPI_ERR_TRUNCATE, "MPI_Sendrecv");
    CHECK(in[0] == 1 && in[2] == 2 && in[4] == 0);

    MPI_Isend(out, 3, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Irecv(in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[1]);
    MPI_Irecv(&later, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &requests[2]);
    CHECK_ERROR(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS, "MPI_Waitall");
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE &&
          statuses[2].MPI_ERROR == MPI_ERR_PENDING);
    MPI_Send(out, 1, MPI_INT, 0, 1, MPI_COMM_SELF);
    CHECK_EQ(MPI_Waitall(3, requests, statuses), MPI_SUCCESS);
    MPI_Type_free(&type);
}

CASE(buffered_sends_keep_to_their_buffer)
{
    int size = LONG_COUNT * (int)sizeof(int) + MPI_BSEND_OVERHEAD, *out = numbers(LONG_COUNT, 1, rank),
        detached_size;
    void *buffer = malloc((size_t)size), *detached;
    MPI_Request flush;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Bsend(out, 1, MPI_INT, right, 0, WORLD), MPI_ERR_BUFFER, "no buffer");
    MPI_Comm_attach_buffer(WORLD, buffer, size);
    for (int round = 0; round < 3; round++) {
        int *in = numbers(LONG_COUNT, 1, -1);
        CHECK_EQ(MPI_Bsend(out, LONG_COUNT, MPI_INT, right, 0, WORLD), MPI_SUCCESS);
        CHECK_ERROR(MPI_Bsend(out, LONG_COUNT, MPI_DOUBLE, right, 0, WORLD), MPI_ERR_BUFFER, "2400000 bytes");
        MPI_Comm_iflush_buffer(WORLD, &flush);
        MPI_Recv(in, LONG_COUNT, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&flush, MPI_STATUS_IGNORE);
        check_numbers(in, LONG_COUNT, 1, left);
    }
    MPI_Comm_detach_buffer(WORLD, &detached, &detached_size);
    CHECK(detached == buffer && detached_size == size);
    free(buffer);
    free(out);
}

static long peak_kib(void)
{
    struct rusage usage;
    CHECK_EQ(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss;
}

CASE(a_strided_message_is_not_copied_whole)
{
    enum { COUNT = 8 << 20, PACKED_KIB = COUNT / 1024 * sizeof(int) };
    int *data = numbers(COUNT, 2, rank);
    long before = peak_kib();
    MPI_Datatype column;
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Sendrecv(data, 1, column, right, 0, data + 1, 1, column, left, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_THAT(peak_kib() - before < PACKED_KIB / 2, "it took %ld KiB more", peak_kib() - before);
    for (int i = 0; i < COUNT; i++)
        CHECK(data[2 * i] == rank + i + 1 && data[2 * i + 1] == left + i + 1);
    MPI_Type_free(&column);
    free(data);
}

CASE(a_completed_request_is_no_longer_a_handle)
{
    MPI_Request request;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Ibarrier(WORLD, &request);
    MPI_Request stale = request;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_ERROR(MPI_Wait(&stale, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "has been freed");

    /* A request that is listed twice must be freed only once, or two later ones would share its memory. */
    MPI_Request twice[2];
    MPI_Ibarrier(WORLD, &twice[0]);
    twice[1] = twice[0];
    MPI_Waitall(2, twice, MPI_STATUSES_IGNORE);
    MPI_Ibarrier(WORLD, &twice[0]);
    MPI_Ibarrier(WORLD, &twice[1]);
    CHECK(twice[0] != twice[1]);
    MPI_Waitall(2, twice, MPI_STATUSES_IGNORE);
}

/* These share one object, which must survive whatever is done to any of them. */
CASE(requests_for_the_null_process_are_independent)
{
    MPI_Request requests[4];
    MPI_Status statuses[4];
    for (int i = 0; i < 3; i++)
        MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[i]);
    MPI_Recv_init(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[3]);
    MPI_Start(&requests[3]);
    MPI_Request_free(&requests[0]);
    MPI_Waitall(4, requests, statuses);
    for (int i = 1; i < 4; i++)
        check_status(&statuses[i], MPI_PROC_NULL, MPI_ANY_TAG, 0);
    CHECK(requests[1] == MPI_REQUEST_NULL && requests[2] == MPI_REQUEST_NULL);
    MPI_Request_free(&requests[3]);
}
