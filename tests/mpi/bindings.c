/* The calls of rcoll_mpi/bindings.h, and those that MPI-3 removed. tests/fortran uses both from Fortran. */
#include "tests/mpi/ranks.h"
#include "tests/support/heap.h"

#include <rcoll_mpi/bindings.h>

struct state {
    int calls, destroyed;
};

static void destroy(void *state)
{
    ((struct state *)state)->destroyed++;
}

static void add(void *in, void *inout, MPI_Count length, MPI_Datatype datatype, void *state)
{
    CHECK(datatype == MPI_INT && !((struct state *)state)->destroyed);
    for (MPI_Count i = 0; i < length; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

static void count_call(void *state)
{
    ((struct state *)state)->calls++;
}

CASE(hooks_that_are_refused_leave_nothing_behind)
{
    enum { TRIES = 10000 };
    struct state taken = {0}, refused = {0};
    MPI_Request request;
    MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    for (int i = 0; i < 2; i++)
        MPIX_Request_add_hooks(request, count_call, count_call, destroy, &taken);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    size_t before = heap_bytes();
    for (int i = 0; i < TRIES; i++)
        CHECK_ERROR(MPIX_Request_add_hooks(request, count_call, count_call, destroy, &refused), MPI_ERR_OTHER,
                    "two sets of hooks");
    CHECK(heap_bytes() < before + TRIES * sizeof(void *));
    MPI_Request_free(&request);
    CHECK(taken.destroyed == 2 && refused.destroyed == 0);
}

CASE(an_operator_keeps_its_state_while_a_request_uses_it)
{
    struct state state = {0};
    MPI_Op op;
    MPI_Request request;
    int one = 1, sum;
    MPIX_Op_create_x(add, destroy, 1, &state, &op);
    MPI_Allreduce_init(&one, &sum, 1, MPI_INT, op, WORLD, MPI_INFO_NULL, &request);
    MPI_Op_free(&op);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == ranks && state.destroyed == 0);
    MPI_Request_free(&request);
    CHECK(state.destroyed == 1);
}

static void count_error(MPI_Comm comm, int code, void *state)
{
    CHECK(comm == WORLD && code == MPI_ERR_OP);
    ((struct state *)state)->calls++;
}

CASE(handlers_and_keys_keep_their_state_while_they_are_held)
{
    struct state of_handler = {0}, of_key = {0};
    MPI_Errhandler handler;
    MPIX_Comm_create_errhandler_x(count_error, destroy, &of_handler, &handler);
    MPI_Errhandler_set(WORLD, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_call_errhandler(WORLD, MPI_ERR_OP);
    CHECK(of_handler.calls == 1 && of_handler.destroyed == 0);
    MPI_Errhandler_set(WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK(of_handler.destroyed == 1);

    int key, found;
    int *narrow;
    MPIX_Comm_create_keyval_as(NULL, NULL, destroy, &key, &of_key, MPIX_ATTR_INT);
    MPIX_Comm_set_attr_as(WORLD, key, (void *)-5, MPIX_ATTR_INT);
    MPI_Comm_free_keyval(&(int){key});
    MPI_Comm_get_attr(WORLD, key, (void *)&narrow, &found);
    CHECK(found && *narrow == -5 && of_key.destroyed == 0);
    MPI_Comm_delete_attr(WORLD, key);
    CHECK(of_key.destroyed == 1);
}

static int raised;

static void note_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    raised = *code;
}

CASE(removed_error_handler_calls)
{
    MPI_Errhandler made, got;
    MPI_Handler_function *function = note_error;
    MPI_Errhandler_create(function, &made);
    MPI_Errhandler_set(WORLD, made);
    MPI_Errhandler_get(WORLD, &got);
    CHECK(got == made && MPI_Bcast(&got, -1, MPI_INT, 0, WORLD) == MPI_ERR_COUNT && raised == MPI_ERR_COUNT);
    MPI_Errhandler_free(&made);
    MPI_Errhandler_free(&got);
}

/* Frees the type. */
static bool has_bounds(MPI_Datatype type, MPI_Aint lb, MPI_Aint ub)
{
    MPI_Aint lower, upper, extent;
    MPI_Type_lb(type, &lower);
    MPI_Type_ub(type, &upper);
    MPI_Type_extent(type, &extent);
    MPI_Type_free(&type);
    return lower == lb && upper == ub && extent == ub - lb;
}

static MPI_Datatype pair_of(MPI_Datatype first, MPI_Aint here, MPI_Datatype second, MPI_Aint there)
{
    MPI_Datatype type;
    MPI_Type_struct(2, (int[]){1, 1}, (MPI_Aint[]){here, there}, (MPI_Datatype[]){first, second}, &type);
    return type;
}

CASE(removed_datatype_calls_and_their_markers)
{
    /* Each marker sets one bound. The extent is rounded up for alignment unless its end is marked. */
    CHECK(has_bounds(pair_of(MPI_INT, 8, MPI_UB, 13), 8, 13));
    CHECK(has_bounds(pair_of(MPI_LB, -3, MPI_INT, 0), -3, 5));
    CHECK(has_bounds(pair_of(MPI_INT, 0, MPI_UB, 2), 0, 2));

    /* A marker holds in every type that is built on it, even against data that lies further out. */
    MPI_Datatype marked = pair_of(MPI_INT, 0, MPI_UB, 6), type;
    CHECK(has_bounds(pair_of(marked, 0, MPI_DOUBLE, 40), 0, 6));
    MPI_Type_hvector(2, 1, 20, marked, &type);
    CHECK(has_bounds(type, 0, 26));

    int values[4] = {1, 2, 3, 4}, received[2], elements;
    MPI_Aint addresses[2];
    MPI_Status status;
    MPI_Address(&values[3], &addresses[0]);
    MPI_Address(&values[1], &addresses[1]);
    MPI_Type_hindexed(2, (int[]){1, 1}, addresses, marked, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv(MPI_BOTTOM, 1, type, 0, 0, received, 2, MPI_INT, 0, 0, MPI_COMM_SELF, &status);
    MPI_Get_elements(&status, marked, &elements);
    CHECK(received[0] == 4 && received[1] == 2 && elements == 2);
    MPI_Type_free(&type);
    MPI_Type_free(&marked);
}
