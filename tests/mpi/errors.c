/* Bad arguments, handlers, and the calls that are not supported. */
#include "tests/mpi/ranks.h"

#include <dlfcn.h>

CASE(bad_arguments_are_named)
{
    int data[64] = {0}, number;
    MPI_Request request;
    MPI_Datatype raw, type = MPI_INT;
    MPI_Comm comm = WORLD;
    MPI_Group group;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(2, MPI_INT, &raw);
    MPI_Comm_group(WORLD, &group);

    CHECK_ERROR(MPI_Send(data, -3, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "MPI_Send: count is -3");
    CHECK_ERROR(MPI_Send_c(data, INT64_MAX, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT,
                "MPI_Send_c: count is 9223372036854775807");
    CHECK_ERROR(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "buf is NULL");
    CHECK_ERROR(MPI_Send(data, 1, raw, 0, 0, WORLD), MPI_ERR_TYPE, "datatype has not been committed");
    CHECK_ERROR(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE,
                "datatype is MPI_DATATYPE_NULL");
    CHECK_ERROR(MPI_Send(data, 1, (MPI_Datatype)group, 0, 0, WORLD), MPI_ERR_TYPE, "which is not a datatype");
    CHECK_ERROR(MPI_Ssend(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK, "dest is -1");
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG, "tag is -2");
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM, "comm is MPI_COMM_NULL");
    CHECK_ERROR(MPI_Irecv(data, 1, MPI_INT, 99, 0, WORLD, &request), MPI_ERR_RANK,
                "source is 99, but must be from 0 to");
    CHECK_ERROR(MPI_Irecv(data, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG, "request is NULL");
    CHECK_ERROR(MPI_Wait(&(MPI_Request){NULL}, NULL), MPI_ERR_REQUEST, "request is 0");
    CHECK_ERROR(MPI_Start(&(MPI_Request){MPI_REQUEST_NULL}), MPI_ERR_REQUEST, "request is MPI_REQUEST_NULL");
    CHECK_ERROR(MPI_Bcast(data, 1, MPI_INT, 99, WORLD), MPI_ERR_ROOT, "MPI_Bcast: root is 99");
    CHECK_ERROR(MPI_Allreduce(data, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER,
                "recvbuf is MPI_IN_PLACE");
    CHECK_ERROR(MPI_Allreduce(data, data + 2, 1, MPI_DOUBLE, MPI_BXOR, WORLD), MPI_ERR_OP,
                "MPI_BXOR, which does not apply to MPI_DOUBLE");
    CHECK_ERROR(MPI_Iallreduce(data, data + 2, 1, MPI_INT, MPI_OP_NULL, WORLD, &request), MPI_ERR_OP,
                "MPI_Iallreduce: op is MPI_OP_NULL");
    MPI_Datatype pairs;
    MPI_Type_contiguous(2, MPI_DOUBLE_INT, &pairs);
    CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, data, 1, committed(pairs), MPI_MAXLOC, WORLD), MPI_ERR_OP,
                "does not apply to a datatype derived from MPI_DOUBLE_INT");
    MPI_Type_free(&pairs);
    CHECK_ERROR(MPI_Allgather(data, 2, MPI_INT, data + 2, 1, MPI_INT, WORLD), MPI_ERR_TRUNCATE, "8 bytes");
    CHECK_ERROR(MPI_Alltoallv(data, NULL, data, MPI_INT, data, data, data, MPI_INT, WORLD), MPI_ERR_ARG,
                "sendcounts is NULL");
    CHECK_ERROR(MPI_Neighbor_alltoall(data, 1, MPI_INT, data, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY,
                "no topology");
    CHECK_ERROR(MPI_Comm_split(WORLD, -5, 0, &comm), MPI_ERR_ARG, "color is -5");
    CHECK_ERROR(MPI_Comm_free(&comm), MPI_ERR_COMM, "MPI_COMM_WORLD");
    CHECK_ERROR(MPI_Comm_remote_size(WORLD, &number), MPI_ERR_COMM, "intercommunicator");
    CHECK_ERROR(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, data), MPI_ERR_KEYVAL, "keyval is 501");
    CHECK_ERROR(MPI_Cart_create(WORLD, 1, (int[]){99}, data, false, &comm), MPI_ERR_ARG, "99 ranks");
    CHECK(comm == MPI_COMM_NULL);
    CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE, "MPI_INT");
    CHECK_ERROR(MPI_Type_create_subarray(1, (int[]){4}, (int[]){3}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG, "is 2, but must be from 0 to 1");
    CHECK_ERROR(MPI_Pack(data, 3, MPI_INT, data + 3, 8, &(int){0}, WORLD), MPI_ERR_TRUNCATE, "12 bytes");
    CHECK_ERROR(MPI_Group_incl(group, 2, (int[]){0, 0}, &group), MPI_ERR_RANK, "rank 0 is listed twice");
    CHECK_ERROR(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS, "dims[0] is 2");
    CHECK_ERROR(MPI_Info_delete(MPI_INFO_NULL, "key"), MPI_ERR_INFO, "info is MPI_INFO_NULL");
    CHECK_ERROR(MPI_Init(NULL, NULL), MPI_ERR_OTHER, "only once");

    CHECK_EQ(MPI_Allreduce(&(int){1}, &number, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK_EQ(number, ranks);
    MPI_Type_free(&raw);
    MPI_Group_free(&group);
}

static MPI_Comm handled_comm;
static int handled_code;

static void handle(MPI_Comm *comm, int *code, ...)
{
    handled_comm = *comm;
    handled_code = *code;
}

CASE(handlers_are_inherited_and_called)
{
    MPI_Errhandler handler;
    MPI_Comm parent, child;
    int error_class, code;
    MPI_Comm_dup(WORLD, &parent);
    MPI_Comm_create_errhandler(handle, &handler);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_split(parent, 0, 0, &child);
    MPI_Comm_free(&parent);
    CHECK_EQ(MPI_Comm_rank(child, NULL), MPI_ERR_ARG);
    CHECK(handled_comm == child && handled_code == MPI_ERR_ARG);
    CHECK_EQ(MPI_Type_size(MPI_DATATYPE_NULL, &code), MPI_ERR_TYPE);
    CHECK(handled_comm == MPI_COMM_SELF && handled_code == MPI_ERR_TYPE);

    MPI_Add_error_class(&error_class);
    MPI_Add_error_code(error_class, &code);
    MPI_Add_error_string(code, "out of ideas");
    MPI_Comm_call_errhandler(child, code);
    CHECK_ERROR(handled_code, error_class, "out of ideas");
    CHECK_ERROR(MPI_Remove_error_class(error_class), MPI_ERR_ARG, "still has code");
    MPI_Comm_free(&child);

    int again;
    MPI_Remove_error_string(code);
    MPI_Remove_error_code(code);
    MPI_Add_error_code(error_class, &again);
    CHECK_EQ(again, code); /* or adding and removing would grow the table for ever */
}

CASE(creation_from_groups_fails_on_the_handler_it_is_given)
{
    MPI_Errhandler handler;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Comm_create_errhandler(handle, &handler);
    MPI_Comm_group(MPI_COMM_SELF, &group);
    CHECK_ERROR(MPI_Comm_create_from_group(group, NULL, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm), MPI_ERR_ARG,
                "stringtag is NULL");
    CHECK_ERROR(MPI_Intercomm_create_from_groups(group, 7, group, 0, "tag", MPI_INFO_NULL, handler, &comm),
                MPI_ERR_RANK, "local_leader is 7");
    CHECK(handled_comm == MPI_COMM_NULL && handled_code == MPI_ERR_RANK);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_create_from_group(group, "tag", MPI_INFO_NULL, (MPI_Errhandler)group, &comm),
                MPI_ERR_ERRHANDLER, "not an error handler");
    MPI_Errhandler_free(&handler);
    MPI_Group_free(&group);
}

CASE(a_mismatch_is_returned_under_the_name_of_its_communicator)
{
    int in[2] = {0}, out[2];
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_name(comm, "halo");
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (ranks > 1) {
        int code = MPI_Allreduce(in, out, rank ? 1 : 2, MPI_INT, MPI_SUM, comm);
        CHECK_ERROR(code, MPI_ERR_NOT_SAME, "allreduce");
        CHECK_ERROR(code, MPI_ERR_NOT_SAME, "halo");
    }
    MPI_Comm_free(&comm);
}

static int barriers;

/* What a profiler does. */
int MPI_Barrier(MPI_Comm comm)
{
    __atomic_fetch_add(&barriers, 1, __ATOMIC_RELAXED); /* only a count */
    return PMPI_Barrier(comm);
}

CASE(a_profiler_sees_only_the_programs_calls)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Barrier(copy);
    MPI_Comm_free(&copy);
    CHECK_EQ(barriers, 1);
}

/* The cases named "special" need more of the test than that they succeed. */

CASE(special_fatal_error)
{
    MPI_Bcast(&rank, -7, MPI_INT, 0, WORLD);
}

CASE(special_abort)
{
    if (rank == 1)
        MPI_Abort(WORLD, 42);
    MPI_Barrier(WORLD);
}

CASE(special_bad_window_aborts_self)
{
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ABORT);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 1)
        MPI_Win_fence(0, MPI_WIN_NULL);
    CHECK_EQ(MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    puts("rank 0 has survived");
}

static void call_unsupported(const char *name, void (*function)(void))
{
    /* With every argument zero, an error goes to the default handler. */
    typedef int any_call(long, long, long, long, long, long, long, long, long, long, long, long, long, long);
    CHECK_ERROR(((any_call *)function)(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
                MPI_ERR_UNSUPPORTED_OPERATION, name);
    puts(name);
}

CASE(special_unsupported_calls)
{
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (char *name = strtok(getenv("UNSUPPORTED"), " "); name; name = strtok(NULL, " "))
        call_unsupported(name, (void (*)(void))dlsym(RTLD_DEFAULT, name));

    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wattribute-warning"
    CHECK_ERROR(MPI_Comm_accept("port", MPI_INFO_NULL, 0, WORLD, &(MPI_Comm){0}),
                MPI_ERR_UNSUPPORTED_OPERATION, "MPI_Comm_accept");
#pragma GCC diagnostic pop
}
