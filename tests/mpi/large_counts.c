/* The `_c` and `_x` forms of the message and datatype functions. collectives.c has those of the collectives.
 */
#include "tests/mpi/ranks.h"

#define HUGE_COUNT ((MPI_Count)5 << 30) /* does not fit in 32 bits */

static int out[2], in[3];

static void prepare(int tag)
{
    out[0] = rank;
    out[1] = tag;
    in[0] = in[1] = in[2] = -1;
}

static void check_received(const int *data, const MPI_Status *status, int tag)
{
    MPI_Count count, elements, elements_x;
    MPI_Get_count_c(status, MPI_INT, &count);
    MPI_Get_elements_c(status, MPI_INT, &elements);
    MPI_Get_elements_x(status, MPI_INT, &elements_x);
    CHECK(count == 2 && elements == 2 && elements_x == 2);
    CHECK(status->MPI_SOURCE == left && status->MPI_TAG == tag);
    CHECK(data[0] == left && data[1] == tag && in[2] == -1);
}

static void send_in_every_mode(void)
{
    __typeof__(MPI_Send_c) *const blocking[] = {MPI_Send_c, MPI_Ssend_c, MPI_Rsend_c, MPI_Bsend_c};
    __typeof__(MPI_Isend_c) *const posting[] = {MPI_Isend_c,      MPI_Issend_c,    MPI_Irsend_c,
                                                MPI_Ibsend_c,     MPI_Send_init_c, MPI_Ssend_init_c,
                                                MPI_Rsend_init_c, MPI_Bsend_init_c};
    for (int mode = 0; mode < 12; mode++) {
        bool persistent = mode >= 8;
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        MPI_Status statuses[2];
        prepare(mode);
        (persistent ? MPI_Recv_init_c : MPI_Irecv_c)(in, 3, MPI_INT, left, mode, WORLD, &requests[0]);
        if (persistent)
            MPI_Start(&requests[0]);
        MPI_Barrier(WORLD);
        if (mode < 4)
            blocking[mode](out, 2, MPI_INT, right, mode, WORLD);
        else
            posting[mode - 4](out, 2, MPI_INT, right, mode, WORLD, &requests[1]);
        if (persistent)
            MPI_Start(&requests[1]);
        MPI_Waitall(2, requests, statuses);
        check_received(in, &statuses[0], mode);
        for (int i = 0; persistent && i < 2; i++)
            MPI_Request_free(&requests[i]);
    }
}

static void receive_in_every_way(void)
{
    for (int way = 0; way < 8; way++) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Message message;
        MPI_Status status;
        prepare(way);
        if (way < 3)
            MPI_Bsend_c(out, 2, MPI_INT, right, way, WORLD);
        if (way < 2)
            MPI_Mprobe(left, way, WORLD, &message, MPI_STATUS_IGNORE);
        switch (way) {
        case 0: MPI_Mrecv_c(in, 3, MPI_INT, &message, &status); break;
        case 1: MPI_Imrecv_c(in, 3, MPI_INT, &message, &request); break;
        case 2: MPI_Recv_c(in, 3, MPI_INT, left, way, WORLD, &status); break;
        case 3: MPI_Sendrecv_c(out, 2, MPI_INT, right, way, in, 3, MPI_INT, left, way, WORLD, &status); break;
        case 4: MPI_Isendrecv(out, 2, MPI_INT, right, way, in, 3, MPI_INT, left, way, WORLD, &request); break;
        case 5:
            MPI_Isendrecv_c(out, 2, MPI_INT, right, way, in, 3, MPI_INT, left, way, WORLD, &request);
            break;
        case 6: MPI_Sendrecv_replace_c(out, 2, MPI_INT, right, way, left, way, WORLD, &status); break;
        default: MPI_Isendrecv_replace_c(out, 2, MPI_INT, right, way, left, way, WORLD, &request);
        }
        if (request != MPI_REQUEST_NULL)
            MPI_Wait(&request, &status);
        check_received(way < 6 ? in : out, &status, way);
    }
}

CASE(messages_with_large_counts)
{
    static char buffers[2][4096];
    void *address;
    MPI_Count size;
    MPI_Buffer_attach_c(buffers[0], sizeof buffers[0]);
    send_in_every_mode();
    MPI_Buffer_detach_c(&address, &size);
    CHECK(address == buffers[0] && size == sizeof buffers[0]);
    MPI_Comm_attach_buffer_c(WORLD, buffers[1], sizeof buffers[1]);
    receive_in_every_way();
    MPI_Comm_detach_buffer_c(WORLD, &address, &size);
    CHECK(address == buffers[1] && size == sizeof buffers[1]);
}

/* Frees the type, whose data must start at `low` and end at `high`. */
static void check_type(MPI_Datatype type, MPI_Count size, MPI_Count low, MPI_Count high)
{
    MPI_Count actual, lb, extent;
    MPI_Aint narrow_lb, narrow_extent;
    MPI_Type_size_x(type, &actual);
    CHECK_EQ(actual, size);
    MPI_Type_get_true_extent_c(type, &lb, &extent);
    CHECK_EQ(lb, low);
    CHECK_EQ(extent, high - low);
    MPI_Type_get_true_extent(type, &narrow_lb, &narrow_extent);
    CHECK(narrow_lb == lb && narrow_extent == extent);
    MPI_Type_free(&type);
}

static void construct_huge_types(void)
{
    const MPI_Count huge = HUGE_COUNT, lengths[] = {1, huge}, places[] = {2, 2 * huge};
    MPI_Datatype type;
    MPI_Type_create_hvector_c(2, huge, 4 * huge, MPI_SHORT, &type);
    check_type(type, 4 * huge, 0, 6 * huge);
    MPI_Type_indexed_c(2, lengths, places, MPI_SHORT, &type);
    check_type(type, 2 + 2 * huge, 4, 6 * huge);
    MPI_Type_create_hindexed_c(2, lengths, places, MPI_SHORT, &type);
    check_type(type, 2 + 2 * huge, 2, 4 * huge);
    MPI_Type_create_indexed_block(2, 3, (int[]){9, 1}, MPI_SHORT, &type);
    check_type(type, 12, 2, 24);
    MPI_Type_create_indexed_block_c(2, huge, places, MPI_SHORT, &type);
    check_type(type, 4 * huge, 4, 6 * huge);
    MPI_Type_create_hindexed_block_c(2, 3, places, MPI_SHORT, &type);
    check_type(type, 12, 2, 2 * huge + 6);
    MPI_Type_create_struct_c(2, lengths, places, (MPI_Datatype[]){MPI_SHORT, MPI_CHAR}, &type);
    check_type(type, 2 + huge, 2, 3 * huge);
    MPI_Type_create_subarray_c(1, (MPI_Count[]){3 * huge}, &huge, &huge, MPI_ORDER_C, MPI_SHORT, &type);
    check_type(type, 2 * huge, 2 * huge, 4 * huge);
    MPI_Type_create_darray_c(2, 1, 1, &huge, (int[]){MPI_DISTRIBUTE_BLOCK}, (int[]){MPI_DISTRIBUTE_DFLT_DARG},
                             (int[]){2}, MPI_ORDER_C, MPI_SHORT, &type);
    check_type(type, huge, huge, 2 * huge);

    MPI_Count lb, extent, contents[2];
    MPI_Datatype old;
    MPI_Type_create_resized_c(MPI_INT, -huge, 3 * huge, &type);
    MPI_Type_get_extent_x(type, &lb, &extent);
    CHECK(lb == -huge && extent == 3 * huge);
    MPI_Type_get_contents_c(type, 0, 0, 2, 1, NULL, NULL, contents, &old);
    CHECK(contents[0] == -huge && contents[1] == 3 * huge && old == MPI_INT);
    check_type(type, sizeof(int), 0, sizeof(int));
}

static void pack_and_unpack(void)
{
    MPI_Datatype spaced = spaced_int();
    int data[3] = {1, 2, 3}, packed[2], size, narrow_position = 0;
    MPI_Count large_size, position = 0;
    MPI_Pack_size(3, spaced, WORLD, &size);
    CHECK_EQ(size, 3 * sizeof(int));
    MPI_Pack_size_c(HUGE_COUNT, spaced, WORLD, &large_size);
    CHECK_EQ(large_size, HUGE_COUNT * sizeof(int));
    MPI_Pack_external_size_c("external32", HUGE_COUNT, MPI_LONG, &large_size);
    CHECK_EQ(large_size, HUGE_COUNT * 4);

    MPI_Pack_c(data, 2, spaced, packed, sizeof packed, &position, WORLD);
    CHECK(position == sizeof packed && packed[0] == 1 && packed[1] == 3);
    prepare(0);
    MPI_Unpack(packed, sizeof packed, &narrow_position, in, 2, spaced, WORLD);
    CHECK(narrow_position == sizeof packed && in[0] == 1 && in[1] == -1 && in[2] == 3);
    position = sizeof(int);
    MPI_Unpack_c(packed, sizeof packed, &position, in, 1, spaced, WORLD);
    CHECK(position == sizeof packed && in[0] == 3);

    position = 0;
    MPI_Pack_external_c("external32", data, 2, spaced, packed, sizeof packed, &position);
    CHECK(position == 8 && memcmp(packed, "\0\0\0\1\0\0\0\3", 8) == 0);
    position = 0;
    MPI_Unpack_external_c("external32", packed, sizeof packed, &position, in, 2, MPI_INT);
    CHECK(position == 8 && in[0] == 1 && in[1] == 3);
    MPI_Type_free(&spaced);
}

CASE(datatypes_with_large_counts)
{
    construct_huge_types();
    pack_and_unpack();

    MPI_Status status;
    MPI_Count elements;
    MPI_Status_set_elements_x(&status, MPI_INT, HUGE_COUNT);
    MPI_Get_elements_x(&status, MPI_SHORT, &elements);
    CHECK_EQ(elements, 2 * HUGE_COUNT);

    int sums[2] = {10, 20};
    MPI_Reduce_local_c((int[]){1, 2}, sums, 2, MPI_INT, MPI_SUM);
    CHECK(sums[0] == 11 && sums[1] == 22);
}
