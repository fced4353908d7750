/* Values that the standard fixes for calls that few programs make. */
#include "tests/mpi/ranks.h"

#include <float.h>

static void check_name(MPI_Comm comm, MPI_Datatype type, const char *expected)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Comm_get_name(comm, name, &length);
    CHECK_THAT(strcmp(name, expected) == 0 && length == (int)strlen(expected), "comm is \"%s\"", name);
    MPI_Type_get_name(type, name, &length);
    CHECK_THAT(strcmp(name, expected) == 0 && length == (int)strlen(expected), "type is \"%s\"", name);
}

CASE(names_lose_trailing_spaces_and_are_not_inherited)
{
    char longest[2 * MPI_MAX_OBJECT_NAME] = {0};
    MPI_Comm comm, comm_copy;
    MPI_Datatype type, type_copy;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Type_dup(MPI_INT, &type);
    check_name(comm, type, "");

    MPI_Comm_set_name(comm, "  a b  ");
    MPI_Type_set_name(type, "  a b  ");
    check_name(comm, type, "  a b");
    MPI_Comm_dup(comm, &comm_copy);
    MPI_Type_dup(type, &type_copy);
    check_name(comm_copy, type_copy, "");

    memset(longest, 'x', sizeof longest - 1);
    MPI_Comm_set_name(comm, longest);
    MPI_Type_set_name(type, longest);
    longest[MPI_MAX_OBJECT_NAME - 1] = '\0';
    check_name(comm, type, longest);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int length = -1;
    CHECK_ERROR(MPI_Comm_get_name((MPI_Comm)MPI_INT, longest, &length), MPI_ERR_COMM, "not a communicator");
    CHECK(longest[0] == '\0' && length == 0);

    MPI_Comm_free(&comm);
    MPI_Comm_free(&comm_copy);
    MPI_Type_free(&type);
    MPI_Type_free(&type_copy);
}

static int free_own_key(MPI_Comm comm, int keyval, void *value, void *calls)
{
    (void)comm, (void)value;
    ++*(int *)calls;
    return MPI_Comm_free_keyval(&keyval);
}

CASE(a_delete_callback_may_free_its_key)
{
    MPI_Comm first, second;
    int keyval, calls = 0;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, free_own_key, &keyval, &calls);
    MPI_Comm_dup(WORLD, &first);
    MPI_Comm_set_attr(first, keyval, NULL);
    MPI_Comm_dup(first, &second);
    MPI_Comm_free(&first);
    MPI_Comm_free(&second);
    CHECK_EQ(calls, 2);

    /* With its last attribute, the key has gone. */
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_free_keyval(&keyval), MPI_ERR_KEYVAL, "not a key");
}

static MPI_Info info_with(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

CASE(spaces_round_a_hint_are_ignored)
{
    MPI_Comm comm;
    char text[16];
    int flag;
    MPI_Info info = info_with("mpi_assert_exact_length", "  true ");
    MPI_Info_get_string(info, "mpi_assert_exact_length", &(int){sizeof text}, text, &flag);
    CHECK(flag && strcmp(text, "  true ") == 0);
    MPI_Comm_dup_with_info(WORLD, info, &comm);
    MPI_Info_free(&info);
    MPI_Comm_get_info(comm, &info);
    MPI_Info_get_string(info, "mpi_assert_exact_length", &(int){sizeof text}, text, &flag);
    CHECK(flag && strcmp(text, "true") == 0);
    MPI_Info_free(&info);
    MPI_Comm_free(&comm);
}

CASE(hardware_resources_are_uris_that_split_a_communicator)
{
    MPI_Info info;
    MPI_Comm guided, shared;
    char key[MPI_MAX_INFO_KEY];
    int likeness;
    MPI_Get_hw_resource_info(&info);
    MPI_Info_get_nthkey(info, 0, key);
    MPI_Info_free(&info);
    CHECK(strstr(key, "://"));

    info = info_with("mpi_hw_resource_type", key);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &guided);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared);
    MPI_Comm_compare(guided, shared, &likeness);
    CHECK_EQ(likeness, MPI_CONGRUENT);
    MPI_Info_free(&info);
    MPI_Comm_free(&guided);
    MPI_Comm_free(&shared);
}

CASE(memory_has_the_alignment_that_was_asked_for)
{
    enum { BYTES = 5000, ALIGNMENT = 1 << 20 };
    char *memory[3];
    MPI_Info info = info_with("mpi_minimum_memory_alignment", "1048576");
    for (size_t i = 0; i < LENGTH(memory); i++) {
        MPI_Alloc_mem(BYTES, info, &memory[i]);
        CHECK_EQ((uintptr_t)memory[i] % ALIGNMENT, 0);
        memset(memory[i], 1, BYTES);
    }
    for (size_t i = 0; i < LENGTH(memory); i++)
        MPI_Free_mem(memory[i]);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Free_mem(memory[0]), MPI_ERR_BASE, "MPI_Free_mem");
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "3000");
    CHECK_ERROR(MPI_Alloc_mem(BYTES, info, &memory[0]), MPI_ERR_INFO_VALUE, "power of two");
    MPI_Info_free(&info);
}

CASE(an_error_class_is_removed_only_after_its_string)
{
    char text[MPI_MAX_ERROR_STRING];
    int error_class, length, *last, flag;
    MPI_Add_error_class(&error_class);
    MPI_Add_error_string(error_class, "mine");
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Remove_error_class(error_class), MPI_ERR_ARG, "still has a string");
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Remove_error_string(error_class);
    MPI_Remove_error_class(error_class);
    MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &flag);
    CHECK(flag && *last == MPI_ERR_LASTCODE);
    MPI_Add_error_class(&error_class);
    MPI_Error_string(error_class, text, &length);
    CHECK_EQ(length, 0);
    MPI_Remove_error_class(error_class);
}

CASE(extended_precision_is_a_kind_that_can_be_added_up)
{
    MPI_Datatype extended, quadruple;
    MPI_Type_create_f90_real(LDBL_DIG, MPI_UNDEFINED, &extended);
    long double mine = rank == 0 ? 1 + LDBL_EPSILON : 0, sum;
    MPI_Allreduce(&mine, &sum, 1, extended, MPI_SUM, WORLD);
    CHECK(sum == 1 + LDBL_EPSILON);
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 16, &quadruple);
    CHECK(quadruple == MPI_REAL16);
}

CASE(handles_and_statuses_survive_as_fortran_integers)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Status status, copy;
    MPI_Fint integers[MPI_F_STATUS_SIZE];
    int sent[3] = {0}, received[3], count;
    MPI_Comm_dup(WORLD, &comm);
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(comm)) == comm);
    CHECK(MPI_Type_f2c(MPI_Type_c2f(MPI_INT)) == MPI_INT);
    CHECK(MPI_File_f2c(MPI_File_c2f(MPI_FILE_NULL)) == MPI_FILE_NULL);

    MPI_Irecv(received, 3, MPI_INT, left, 7, comm, &request);
    MPI_Fint number = MPI_Request_c2f(request);
    MPI_Send(sent, 3, MPI_INT, right, 7, comm);
    request = MPI_Request_f2c(number);
    MPI_Wait(&request, &status);
    status.MPI_ERROR = MPI_ERR_PENDING;
    CHECK_EQ(MPI_Status_c2f(&status, integers), MPI_SUCCESS);
    CHECK(integers[MPI_F_SOURCE] == left && integers[MPI_F_TAG] == 7);
    CHECK_EQ(MPI_Status_f2c(integers, &copy), MPI_SUCCESS);
    MPI_Get_count(&copy, MPI_INT, &count);
    CHECK(copy.MPI_SOURCE == left && copy.MPI_TAG == 7 && copy.MPI_ERROR == MPI_ERR_PENDING && count == 3);
    MPI_Comm_free(&comm);
}
