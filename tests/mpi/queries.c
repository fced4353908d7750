/* The many small functions that ask for a value or set one. A case covers several, as each case is a job. */
#include "tests/mpi/ranks.h"

#include <time.h>

/* Frees the info object. */
static void check_info(MPI_Info info, const char *key, const char *expected)
{
    char value[MPI_MAX_INFO_VAL + 1];
    int length, found;
    MPI_Info_get_valuelen(info, key, &length, &found);
    CHECK(found && length == (int)strlen(expected));
    MPI_Info_get(info, key, length, value, &found);
    CHECK_THAT(found && strcmp(value, expected) == 0, "%s is \"%s\"", key, value);
    MPI_Info_get(info, "no such key", length, value, &found);
    CHECK(!found);
    MPI_Info_free(&info);
}

static void ask_about_the_library(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING], host[MPI_MAX_PROCESSOR_NAME] = "";
    int major, minor, length, level;
    MPI_Get_version(&major, &minor);
    CHECK(major == 5 && minor == 0);
    MPI_Abi_get_version(&major, &minor);
    CHECK(major == 1 && minor == 0);
    MPI_Get_library_version(text, &length);
    CHECK(strncmp(text, "rcoll ", 6) == 0 && length == (int)strlen(text) && length > 6);
    MPI_Get_processor_name(text, &length);
    CHECK_EQ(gethostname(host, sizeof host - 1), 0);
    CHECK(length > 0 && length == (int)strlen(text) && strncmp(text, host, (size_t)length) == 0);
    MPI_Query_thread(&level);
    CHECK_EQ(level, MPI_THREAD_SINGLE);
    CHECK_EQ(MPI_Pcontrol(1), MPI_SUCCESS);

    MPI_Comm parent = WORLD;
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);

    double start = MPI_Wtime();
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    double seconds = MPI_Wtime() - start;
    CHECK(seconds > 0.001 && seconds < 1000);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);
}

static void ask_about_fortran(void)
{
    MPI_Info info;
    MPI_Abi_get_info(&info);
    check_info(info, "mpi_count_size", "8");
    MPI_Abi_get_fortran_info(&info);
    CHECK_ERROR(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI, "set already");
    check_info(info, "mpi_integer_size", "4");

    int yes = -1, no = -1, is_set, size;
    MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &is_set);
    CHECK(yes == 1 && no == 0 && is_set);
    CHECK_ERROR(MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no), MPI_ERR_ABI, "set already");

    MPI_Datatype type;
    MPI_Type_create_f90_integer(10, &type);
    MPI_Type_size(type, &size);
    CHECK_EQ(size, 8);
    MPI_Type_create_f90_complex(7, MPI_UNDEFINED, &type);
    MPI_Type_size(type, &size);
    CHECK_EQ(size, 16);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    CHECK(type == MPI_DOUBLE_INT);
    MPI_Type_get_value_index(MPI_INT, MPI_DOUBLE, &type);
    CHECK(type == MPI_DATATYPE_NULL);

    double array[3];
    MPI_Aint first, last;
    MPI_Get_address(&array[0], &first);
    MPI_Get_address(&array[2], &last);
    CHECK(MPI_Aint_diff(first, last) == -16 && MPI_Aint_add(first, 16) == last);
}

CASE(the_library_describes_itself)
{
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    ask_about_the_library();
    ask_about_fortran();
}

/* ---- Handles and attributes ---- */

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
static void on_file_error(MPI_File *file, int *code, ...) {}

static void on_window_error(MPI_Win *window, int *code, ...) {}

static void on_session_error(MPI_Session *session, int *code, ...) {}

static void keep_right(void *in, void *inout, int *length, MPI_Datatype *datatype) {}

static int count_deletion(MPI_Datatype type, int key, void *value, void *deletions)
{
    ++*(int *)deletions;
    return MPI_SUCCESS;
}
#pragma GCC diagnostic pop

#define CHECK_ROUND_TRIP(Kind, handle) CHECK(MPI_##Kind##_fromint(MPI_##Kind##_toint(handle)) == (handle))

static void make_error_handlers(void)
{
    MPI_Errhandler handlers[3], current;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_File_create_errhandler(on_file_error, &handlers[0]);
    MPI_Win_create_errhandler(on_window_error, &handlers[1]);
    MPI_Session_create_errhandler(on_session_error, &handlers[2]);
    for (size_t i = 0; i < LENGTH(handlers); i++) {
        CHECK_ROUND_TRIP(Errhandler, handlers[i]);
        CHECK_ERROR(MPI_Comm_set_errhandler(WORLD, handlers[i]), MPI_ERR_ERRHANDLER,
                    "not made for communicators");
        MPI_Errhandler_free(&handlers[i]);
    }
    MPI_Comm_get_errhandler(WORLD, &current);
    CHECK(current == MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void convert_handles(void)
{
    MPI_Op op;
    int commutes;
    MPI_Op_create(keep_right, false, &op);
    CHECK_ROUND_TRIP(Op, op);
    MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);
    MPI_Op_commutative(MPI_SUM, &commutes);
    CHECK(commutes);
    MPI_Op_free(&op);

    MPI_Request request;
    MPI_Message message;
    MPI_Isend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Mprobe(0, 0, MPI_COMM_SELF, &message, MPI_STATUS_IGNORE);
    CHECK_ROUND_TRIP(Message, message);
    MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
    int number = MPI_Request_toint(request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(MPI_Request_fromint(number) == NULL); /* The number goes with the request. */

    CHECK_ROUND_TRIP(Info, MPI_INFO_ENV);
    CHECK_ROUND_TRIP(Group, MPI_GROUP_EMPTY);
    CHECK_ROUND_TRIP(Session, MPI_SESSION_NULL);
    CHECK_ROUND_TRIP(Win, MPI_WIN_NULL);
}

static void cache_attributes(void)
{
    int key, found, deletions = 0;
    void *value;
    MPI_Datatype type = spaced_int(), copy;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &key, &deletions);
    MPI_Type_set_attr(type, key, &rank);
    MPI_Type_dup(type, &copy);
    MPI_Type_delete_attr(type, key);
    MPI_Type_get_attr(type, key, &value, &found);
    CHECK(!found && deletions == 1);
    MPI_Type_get_attr(copy, key, &value, &found);
    CHECK(found && value == &rank);
    MPI_Type_free_keyval(&key);
    MPI_Type_free(&type);
    MPI_Type_free(&copy);
    CHECK(key == MPI_KEYVAL_INVALID && deletions == 2);

    MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, &key, NULL);
    for (int deprecated = 0; deprecated < 2; deprecated++) {
        MPI_Attr_put(WORLD, key, &ranks);
        MPI_Attr_get(WORLD, key, &value, &found);
        CHECK(found && value == &ranks);
        (deprecated ? MPI_Attr_delete : MPI_Comm_delete_attr)(WORLD, key);
        MPI_Attr_get(WORLD, key, &value, &found);
        CHECK(!found);
    }
    MPI_Keyval_free(&key);
    CHECK_EQ(key, MPI_KEYVAL_INVALID);

    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_set_attr(WORLD, key, NULL), MPI_ERR_KEYVAL, "for communicators");
    CHECK_EQ(MPI_Win_free_keyval(&key), MPI_SUCCESS);
    CHECK_EQ(key, MPI_KEYVAL_INVALID);
}

CASE(every_kind_of_handle_has_a_number_and_some_have_attributes)
{
    make_error_handlers();
    convert_handles();
    cache_attributes();
}

/* ---- Groups, hints and topologies ---- */

static void ask_about_groups(void)
{
    MPI_Group world, others;
    int position, result;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_range_excl(world, 1, (int[][3]){{0, 0, 1}}, &others);
    MPI_Group_rank(others, &position);
    CHECK_EQ(position, rank ? rank - 1 : MPI_UNDEFINED);
    MPI_Group_compare(world, others, &result);
    CHECK_EQ(result, MPI_UNEQUAL);
    MPI_Group_compare(world, world, &result);
    CHECK_EQ(result, MPI_IDENT);
    MPI_Group_free(&others);
    MPI_Group_free(&world);
}

static void give_hints(void)
{
    MPI_Info hints, used;
    MPI_Comm copy;
    MPI_Request request;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "mpi_assert_no_any_tag", "true");
    MPI_Comm_idup_with_info(WORLD, hints, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_get_info(copy, &used);
    check_info(used, "mpi_assert_no_any_tag", "true");
    MPI_Info_set(hints, "mpi_assert_no_any_tag", "false");
    MPI_Comm_set_info(copy, hints);
    MPI_Comm_get_info(copy, &used);
    check_info(used, "mpi_assert_no_any_tag", "false");
    MPI_Info_free(&hints);
    MPI_Comm_free(&copy);
}

static void ask_about_topologies(void)
{
    MPI_Comm comm;
    int value, coordinates[2], periods[2] = {false, false};
    MPI_Topo_test(WORLD, &value);
    CHECK_EQ(value, MPI_UNDEFINED);
    MPI_Cart_map(WORLD, 2, (int[]){1, 1}, periods, &value);
    CHECK_EQ(value, rank ? MPI_UNDEFINED : 0);
    MPI_Cart_create(WORLD, 2, (int[]){ranks, 1}, periods, false, &comm);
    MPI_Topo_test(comm, &value);
    CHECK_EQ(value, MPI_CART);
    MPI_Cartdim_get(comm, &value);
    CHECK_EQ(value, 2);
    MPI_Cart_coords(comm, right, 2, coordinates);
    CHECK(coordinates[0] == right && coordinates[1] == 0);
    MPI_Comm_free(&comm);

    /* One node, with two edges to itself. */
    int index[1] = {2}, edges[2] = {0, 0}, nodes;
    MPI_Graph_map(WORLD, 1, index, edges, &value);
    CHECK_EQ(value, rank ? MPI_UNDEFINED : 0);
    MPI_Graph_create(MPI_COMM_SELF, 1, index, edges, false, &comm);
    MPI_Graphdims_get(comm, &nodes, &value);
    CHECK(nodes == 1 && value == 2);
    index[0] = edges[0] = edges[1] = value = -1;
    MPI_Graph_get(comm, 1, 2, index, edges);
    CHECK(index[0] == 2 && edges[0] == 0 && edges[1] == 0);
    MPI_Graph_neighbors_count(comm, 0, &value);
    CHECK_EQ(value, 2);
    MPI_Comm_free(&comm);
}

CASE(groups_hints_and_topologies_can_be_queried)
{
    ask_about_groups();
    give_hints();
    ask_about_topologies();
}

/* ---- Requests and statuses ---- */

static void set_status_fields(void)
{
    MPI_Status status = {0};
    int source, tag, error, cancelled;
    MPI_Status_set_source(&status, 3);
    MPI_Status_set_tag(&status, 4);
    MPI_Status_set_error(&status, MPI_ERR_OP);
    MPI_Status_set_cancelled(&status, true);
    CHECK(status.MPI_SOURCE == 3 && status.MPI_TAG == 4 && status.MPI_ERROR == MPI_ERR_OP);
    MPI_Status_get_source(&status, &source);
    MPI_Status_get_tag(&status, &tag);
    MPI_Status_get_error(&status, &error);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(source == 3 && tag == 4 && error == MPI_ERR_OP && cancelled);
}

static void get_statuses_without_freeing(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int done, count, indices[2];
    for (int tag = 0; tag < 2; tag++)
        MPI_Irecv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF, &requests[tag]);
    MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF);
    do
        MPI_Request_get_status(requests[1], &done, &statuses[0]);
    while (!done);
    CHECK_EQ(statuses[0].MPI_TAG, 1);
    MPI_Request_get_status_some(2, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 1 && statuses[0].MPI_TAG == 1);
    MPI_Request_get_status_all(2, requests, &done, statuses);
    CHECK(!done);
    MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
    CHECK(!done);

    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    while (!done)
        MPI_Request_get_status_all(2, requests, &done, statuses);
    CHECK(statuses[0].MPI_TAG == 0 && statuses[1].MPI_TAG == 1);
    for (int tag = 0; tag < 2; tag++) {
        MPI_Test(&requests[tag], &done, &statuses[0]);
        CHECK(done && statuses[0].MPI_TAG == tag && requests[tag] == MPI_REQUEST_NULL);
    }
}

/* The buffer holds only one message at a time. */
static void flush_buffers(void)
{
    enum { BYTES = 1 << 20 };
    static char buffer[BYTES + MPI_BSEND_OVERHEAD], out[BYTES], in[BYTES];
    MPI_Request receive, flush;
    for (int way = 0; way < 3; way++) {
        if (way == 0)
            MPI_Buffer_attach(buffer, sizeof buffer);
        if (way == 2) {
            MPI_Buffer_detach(&(void *){NULL}, &(int){0});
            MPI_Comm_attach_buffer(MPI_COMM_SELF, buffer, sizeof buffer);
        }
        out[BYTES - 1] = (char)(way + 1);
        MPI_Bsend(out, BYTES, MPI_CHAR, 0, 0, MPI_COMM_SELF);
        if (way == 1)
            MPI_Buffer_iflush(&flush);
        MPI_Irecv(in, BYTES, MPI_CHAR, 0, 0, MPI_COMM_SELF, &receive);
        switch (way) {
        case 0: CHECK_EQ(MPI_Buffer_flush(), MPI_SUCCESS); break;
        case 1: CHECK_EQ(MPI_Wait(&flush, MPI_STATUS_IGNORE), MPI_SUCCESS); break;
        default: CHECK_EQ(MPI_Comm_flush_buffer(MPI_COMM_SELF), MPI_SUCCESS);
        }
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
        CHECK_EQ(in[BYTES - 1], way + 1);
    }
}

CASE(requests_and_statuses_can_be_queried)
{
    set_status_fields();
    get_statuses_without_freeing();
    flush_buffers();
}
