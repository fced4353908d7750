/* The edges of a grid, the callbacks of attributes, and other corners that the main cases do not reach. */
#include "tests/mpi/ranks.h"

#include <limits.h>

static void check_source(const MPI_Status *status, int source, int tag)
{
    int count;
    MPI_Get_count(status, MPI_INT, &count);
    CHECK_EQ(status->MPI_SOURCE, source);
    CHECK_EQ(status->MPI_TAG, source == MPI_PROC_NULL ? MPI_ANY_TAG : tag);
    CHECK_EQ(count, source != MPI_PROC_NULL);
}

/* The first rank only sends, and the last only receives. */
CASE(a_halo_moves_along_a_line)
{
    enum { SENDRECV, REPLACE, ISENDRECV, ISENDRECV_REPLACE, ISEND, PERSISTENT, WAYS };
    int from = rank > 0 ? rank - 1 : MPI_PROC_NULL, to = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    for (int way = 0; way < WAYS; way++) {
        int mine = 100 * way + rank, got = mine;
        MPI_Status status;
        MPI_Request request;
        switch (way) {
        case SENDRECV:
            MPI_Sendrecv(&mine, 1, MPI_INT, to, way, &got, 1, MPI_INT, from, way, WORLD, &status);
            break;
        case REPLACE: MPI_Sendrecv_replace(&got, 1, MPI_INT, to, way, from, way, WORLD, &status); break;
        case ISENDRECV:
            MPI_Isendrecv(&mine, 1, MPI_INT, to, way, &got, 1, MPI_INT, from, way, WORLD, &request);
            MPI_Wait(&request, &status);
            break;
        case ISENDRECV_REPLACE:
            MPI_Isendrecv_replace(&got, 1, MPI_INT, to, way, from, way, WORLD, &request);
            MPI_Wait(&request, &status);
            break;
        case ISEND:
            MPI_Isend(&mine, 1, MPI_INT, to, way, WORLD, &request);
            MPI_Probe(from, way, WORLD, &status);
            check_source(&status, from, way);
            MPI_Recv(&got, 1, MPI_INT, from, way, WORLD, &status);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            break;
        default:
            MPI_Send_init(&mine, 1, MPI_INT, to, way, WORLD, &request);
            MPI_Start(&request);
            MPI_Recv(&got, 1, MPI_INT, from, way, WORLD, &status);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_Request_free(&request);
        }
        CHECK_EQ(got, rank > 0 ? mine - 1 : mine);
        check_source(&status, from, way);
    }
}

CASE(waiting_for_any_of_nothing_gives_an_empty_status)
{
    MPI_Request none[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status status = {.MPI_SOURCE = 5, .MPI_TAG = 5};
    int index = 0, flag = false;
    MPI_Testany(2, none, &index, &flag, &status);
    CHECK(flag && index == MPI_UNDEFINED && status.MPI_SOURCE == MPI_ANY_SOURCE &&
          status.MPI_TAG == MPI_ANY_TAG);
    status.MPI_TAG = index = 0;
    MPI_Waitany(2, none, &index, &status);
    CHECK(index == MPI_UNDEFINED && status.MPI_TAG == MPI_ANY_TAG);
}

CASE(a_matched_receive_reports_truncation_to_its_communicator)
{
    int sent[2] = {rank, rank}, got[2] = {-1, -1};
    MPI_Comm comm;
    MPI_Request request;
    MPI_Message message;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Isend(sent, 2, MPI_INT, right, 0, comm, &request);
    MPI_Mprobe(left, 0, comm, &message, MPI_STATUS_IGNORE);
    CHECK_ERROR(MPI_Mrecv(got, 1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "MPI_Mrecv");
    CHECK_EQ(got[1], -1);
    CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Comm_free(&comm);
}

/* These pairs have a gap, after the index and before it. */
CASE(pairs_with_a_gap_are_reduced)
{
    struct {
        double value;
        int index;
    } wide[2] = {{rank, rank}, {7, rank}};
    struct {
        short value;
        int index;
    } narrow[2] = {{(short)-rank, rank}, {7, ranks - rank}};
    MPI_Allreduce(MPI_IN_PLACE, wide, 2, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, narrow, 2, MPI_SHORT_INT, MPI_MINLOC, WORLD);
    CHECK(wide[0].value == ranks - 1 && wide[0].index == ranks - 1 && wide[1].value == 7 &&
          wide[1].index == 0);
    CHECK(narrow[0].value == 1 - ranks && narrow[0].index == ranks - 1 && narrow[1].value == 7 &&
          narrow[1].index == 1);
}

CASE(allocated_memory_carries_a_long_message)
{
    enum { COUNT = 100000 };
    int *memory;
    MPI_Alloc_mem(COUNT * sizeof(int), MPI_INFO_NULL, (void *)&memory);
    for (int i = 0; i < COUNT; i++)
        memory[i] = i + rank;
    MPI_Sendrecv_replace(memory, COUNT, MPI_INT, right, 0, left, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(memory[i], i + left);
    MPI_Free_mem(memory);
}

/* ---- Attributes ---- */

/* INT_MIN if the communicator does not have it. */
static int attribute(MPI_Comm comm, int key)
{
    int *value, found;
    MPI_Comm_get_attr(comm, key, (void *)&value, &found);
    return found ? *value : INT_MIN;
}

CASE(the_world_has_the_predefined_attributes)
{
    CHECK_EQ(attribute(WORLD, MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQ(attribute(WORLD, MPI_HOST), MPI_PROC_NULL);
    CHECK_EQ(attribute(WORLD, MPI_WTIME_IS_GLOBAL), false);
    CHECK_EQ(attribute(WORLD, MPI_APPNUM), 0);
    CHECK_EQ(attribute(WORLD, MPI_UNIVERSE_SIZE), ranks);
}

/* The first program has one rank. */
CASE(special_two_programs)
{
    CHECK_EQ(attribute(WORLD, MPI_APPNUM), rank > 0);
}

/* What a key's callbacks do, and how many of its values exist. */
struct policy {
    int wanted, copy_code, delete_code, values;
};

static int copy_next(MPI_Comm comm, int key, void *state, void *value, void *copy, int *wanted)
{
    struct policy *policy = state;
    CHECK_EQ(attribute(comm, key), *(int *)value);
    *(int **)copy = (int *)value + 1;
    *wanted = policy->wanted;
    policy->values += policy->wanted && policy->copy_code == MPI_SUCCESS;
    return policy->copy_code;
}

static int delete_counted(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value;
    struct policy *policy = state;
    policy->values -= policy->delete_code == MPI_SUCCESS;
    return policy->delete_code;
}

CASE(attribute_callbacks_may_change_decline_or_fail)
{
    enum { KEYS = 3, MIDDLE = 1 };
    int values[2] = {10, 11}, keys[KEYS];
    struct policy policies[KEYS];
    MPI_Comm original, copy;
    MPI_Comm_dup(WORLD, &original);
    MPI_Comm_set_errhandler(original, MPI_ERRORS_RETURN);
    for (int i = 0; i < KEYS; i++) {
        policies[i] = (struct policy){.wanted = i != MIDDLE, .values = 1};
        MPI_Comm_create_keyval(copy_next, delete_counted, &keys[i], &policies[i]);
        MPI_Comm_set_attr(original, keys[i], values);
    }
    CHECK_EQ(MPI_Comm_dup(original, &copy), MPI_SUCCESS);
    for (int i = 0; i < KEYS; i++)
        CHECK_EQ(attribute(copy, keys[i]), i == MIDDLE ? INT_MIN : 11);
    MPI_Comm_free(&copy);

    /* In whichever order keys are copied, one has been by then, and that copy must be deleted. */
    policies[MIDDLE].copy_code = MPI_ERR_INTERN;
    CHECK_ERROR(MPI_Comm_dup(original, &copy), MPI_ERR_INTERN, "the copy callback");
    CHECK(copy == MPI_COMM_NULL);
    for (int i = 0; i < KEYS; i++)
        CHECK_EQ(policies[i].values, 1);

    policies[MIDDLE].delete_code = -77; /* which is no error code */
    CHECK_ERROR(MPI_Comm_delete_attr(original, keys[MIDDLE]), MPI_ERR_OTHER, "returned -77");
    CHECK_ERROR(MPI_Comm_free(&original), MPI_ERR_OTHER, "the delete callback");
    CHECK_EQ(attribute(original, keys[MIDDLE]), 10);
    policies[MIDDLE].delete_code = MPI_SUCCESS;
    CHECK_EQ(MPI_Comm_free(&original), MPI_SUCCESS);
    for (int i = 0; i < KEYS; i++) {
        CHECK_EQ(policies[i].values, 0);
        MPI_Comm_free_keyval(&keys[i]);
    }
}

/* ---- Communicators ---- */

CASE(five_ranks_compare_in_another_order_and_with_other_members)
{
    MPI_Comm reversed, low, even, unguided;
    int result;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_compare(WORLD, reversed, &result);
    CHECK_EQ(result, MPI_SIMILAR);
    /* For ranks 0, 2 and 3, these two have the same size. */
    MPI_Comm_split(WORLD, rank < 3, 0, &low);
    MPI_Comm_split(WORLD, rank % 2, 0, &even);
    MPI_Comm_compare(low, even, &result);
    CHECK_EQ(result, MPI_UNEQUAL);
    /* No hardware divides a single rank. */
    MPI_Comm_split_type(MPI_COMM_SELF, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL, &unguided);
    CHECK(unguided == MPI_COMM_NULL);
    MPI_Comm_free(&reversed);
    MPI_Comm_free(&low);
    MPI_Comm_free(&even);
}

/* ---- Bad arguments ---- */

CASE(bad_arguments_of_constructors_are_named)
{
    int one = 1, zero = 0, number;
    MPI_Aint bytes;
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Group world, group;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_group(WORLD, &world);

    CHECK_ERROR(MPI_Type_indexed(2, (int[]){1, -4}, (int[]){0, 1}, MPI_INT, &type), MPI_ERR_ARG,
                "length 1 is -4");
    CHECK_ERROR(MPI_Type_create_subarray(1, &one, &one, &zero, 99, MPI_INT, &type), MPI_ERR_ARG,
                "order is 99");
    CHECK_ERROR(MPI_Type_create_darray(4, 0, 1, (int[]){8}, (int[]){MPI_DISTRIBUTE_BLOCK},
                                       (int[]){MPI_DISTRIBUTE_DFLT_DARG}, (int[]){3}, MPI_ORDER_C, MPI_INT,
                                       &type),
                MPI_ERR_ARG, "psizes[0] is 3");
    CHECK_ERROR(MPI_Type_create_f90_real(99, 1, &type), MPI_ERR_ARG, "99 digits");
    CHECK_ERROR(MPI_Pack_external_size("native", 1, MPI_INT, &bytes), MPI_ERR_UNSUPPORTED_DATAREP,
                "\"native\"");
    CHECK_ERROR(MPI_Group_range_incl(world, 1, (int[][3]){{0, 0, 0}}, &group), MPI_ERR_ARG, "a stride of 0");
    CHECK_ERROR(MPI_Op_free(&(MPI_Op){MPI_SUM}), MPI_ERR_OP, "MPI_SUM, which is predefined");
    CHECK_ERROR(MPI_Info_set(MPI_INFO_ENV, "key", "value"), MPI_ERR_INFO, "cannot be changed");
    CHECK_ERROR(MPI_Add_error_string(MPI_ERR_TAG, "text"), MPI_ERR_ARG, "that the program has added");
    CHECK_ERROR(MPI_Dims_create(6, 2, (int[]){1, 2}), MPI_ERR_DIMS, "dims make 2 ranks");
    CHECK_ERROR(MPI_Cart_create(WORLD, 1, (int[]){-2}, &zero, false, &comm), MPI_ERR_DIMS, "dims[0] is -2");
    CHECK_ERROR(MPI_Graph_create(WORLD, 1, (int[]){-1}, &zero, false, &comm), MPI_ERR_ARG, "index[0] is -1");
    CHECK_ERROR(MPI_Dist_graph_create_adjacent(WORLD, 1, &left, (int[]){-3}, 1, &right, &one, MPI_INFO_NULL,
                                               false, &comm),
                MPI_ERR_ARG, "[0] is -3");
    CHECK_ERROR(MPI_Dist_graph_create_adjacent(WORLD, 1, (int[]){99}, &one, 1, &right, &one, MPI_INFO_NULL,
                                               false, &comm),
                MPI_ERR_RANK, "[0] is 99");
    CHECK_ERROR(MPI_Cartdim_get(WORLD, &number), MPI_ERR_TOPOLOGY, "comm has no");
    if (ranks > 1)
        CHECK_ERROR(MPI_Comm_create(MPI_COMM_SELF, world, &comm), MPI_ERR_GROUP, "is not in comm");

    CHECK_EQ(MPI_Allreduce(&one, &number, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK_EQ(number, ranks);
    MPI_Group_free(&world);
}
