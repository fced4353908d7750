/* Sessions beside MPI_Init, and the handlers that are not a communicator's. tests/sessions has the cases in
 * which MPI starts and ends in other ways. */
#include "tests/mpi/ranks.h"

static void check_value(MPI_Info *info, const char *key, const char *expected)
{
    char value[64] = "";
    int found;
    MPI_Info_get_string(*info, key, &(int){sizeof value}, value, &found);
    CHECK_THAT(found && strcmp(value, expected) == 0, "%s is \"%s\", not \"%s\"", key, value, expected);
    MPI_Info_free(info);
}

static MPI_Comm comm_of(MPI_Session session, const char *set)
{
    MPI_Group group;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, set, &group);
    MPI_Comm_create_from_group(group, set, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Group_free(&group);
    return comm;
}

/* 0 if the split gives no communicator. */
static int size_of_split(MPI_Comm comm, const char *set)
{
    MPI_Info info;
    MPI_Comm part;
    int size = 0;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_pset_name", set);
    CHECK_EQ(MPI_Comm_split_type(comm, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &part), MPI_SUCCESS);
    MPI_Info_free(&info);
    if (part != MPI_COMM_NULL) {
        MPI_Comm_size(part, &size);
        MPI_Comm_free(&part);
    }
    return size;
}

CASE(a_session_has_two_process_sets)
{
    MPI_Session session;
    MPI_Info info;
    char name[MPI_MAX_PSET_NAME_LEN] = "unchanged", size[16];
    int count, length = 0, likeness;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Session_get_info(session, &info);
    check_value(&info, "thread_level", "MPI_THREAD_SERIALIZED"); /* MPI_Init did not ask for threads */

    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    CHECK_EQ(count, 2);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, name);
    CHECK(length == sizeof "mpi://WORLD" && strcmp(name, "unchanged") == 0);
    length = 8;
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &length, name);
    CHECK(length == sizeof "mpi://SELF" && strcmp(name, "mpi://S") == 0);
    CHECK_ERROR(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 2, &length, name), MPI_ERR_ARG, "n is 2");
    CHECK_ERROR(MPI_Session_get_pset_info(session, "app://sea", &info), MPI_ERR_ARG, "\"app://sea\"");
    snprintf(size, sizeof size, "%d", ranks);
    MPI_Session_get_pset_info(session, "mpi://WORLD", &info);
    check_value(&info, "mpi_size", size);

    MPI_Comm all = comm_of(session, "mpi://WORLD"), own = comm_of(session, "mpi://SELF"), copy;
    MPI_Comm_compare(all, WORLD, &likeness);
    CHECK_EQ(likeness, MPI_CONGRUENT);
    MPI_Comm_compare(own, MPI_COMM_SELF, &likeness);
    CHECK_EQ(likeness, MPI_CONGRUENT);
    MPI_Comm_dup(all, &copy);
    CHECK_EQ(size_of_split(copy, "mpi://WORLD"), ranks);
    CHECK_EQ(size_of_split(copy, "mpi://SELF"), 1);
    CHECK_EQ(size_of_split(copy, "app://sea"), 0);
    CHECK_EQ(size_of_split(WORLD, "mpi://WORLD"), 0); /* it derives from no session */
    MPI_Comm_free(&copy);
    MPI_Comm_free(&own);
    MPI_Comm_free(&all);
    CHECK(MPI_Session_fromint(MPI_Session_toint(session)) == session);
    MPI_Session_finalize(&session);
    CHECK(session == MPI_SESSION_NULL);
}

CASE(a_session_buffer_serves_what_derives_from_the_session)
{
    static char room[64];
    int data[32] = {rank}, size;
    void *address;
    MPI_Count large_size;
    MPI_Session session;
    MPI_Group group, same;
    MPI_Comm comm;
    MPI_Request request;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    /* The session must survive the way through a communicator's group and an operation on that. */
    MPI_Comm first = comm_of(session, "mpi://WORLD");
    MPI_Comm_group(first, &group);
    MPI_Group_excl(group, 0, NULL, &same);
    MPI_Comm_create_from_group(same, "again", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);

    MPI_Session_attach_buffer(session, room, sizeof room);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Bsend(data, 1, MPI_INT, right, 0, WORLD), MPI_ERR_BUFFER, "no buffer is attached");
    CHECK_ERROR(MPI_Bsend(data, 32, MPI_INT, right, 0, comm), MPI_ERR_BUFFER, "buffer's 64");
    CHECK_EQ(MPI_Bsend(data, 1, MPI_INT, right, 0, comm), MPI_SUCCESS);
    MPI_Session_iflush_buffer(session, &request);
    MPI_Recv(data, 1, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE);
    CHECK_EQ(data[0], left);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Session_flush_buffer(session);
    MPI_Session_detach_buffer(session, &address, &size);
    CHECK(address == room && size == sizeof room);
    MPI_Session_attach_buffer_c(session, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Session_detach_buffer_c(session, &address, &large_size);
    CHECK(address == MPI_BUFFER_AUTOMATIC);

    MPI_Group_free(&group);
    MPI_Group_free(&same);
    MPI_Comm_free(&first);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

static struct {
    void *handle;
    int code;
} heard;

static void on_session_error(MPI_Session *session, int *code, ...)
{
    heard.handle = *session;
    heard.code = *code;
}

static void on_file_error(MPI_File *file, int *code, ...)
{
    heard.handle = *file;
    heard.code = *code;
}

CASE(sessions_and_the_null_file_have_handlers)
{
    MPI_Errhandler for_sessions, for_files, found;
    MPI_Session session;
    MPI_Info info;
    MPI_Session_create_errhandler(on_session_error, &for_sessions);
    MPI_File_create_errhandler(on_file_error, &for_files);
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "many");
    CHECK_ERROR(MPI_Session_init(info, for_sessions, &session), MPI_ERR_INFO_VALUE, "\"many\"");
    CHECK(heard.handle == MPI_SESSION_NULL && heard.code == MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    CHECK_ERROR(MPI_Session_set_errhandler(session, for_files), MPI_ERR_ERRHANDLER, "not made for sessions");
    MPI_Session_set_errhandler(session, for_sessions);
    MPI_Session_get_errhandler(session, &found);
    CHECK(found == for_sessions);
    MPI_Errhandler_free(&found);
    MPI_Errhandler_free(&for_sessions);
    CHECK_EQ(MPI_Session_call_errhandler(session, MPI_ERR_TAG), MPI_SUCCESS);
    CHECK(heard.handle == session && heard.code == MPI_ERR_TAG);
    MPI_Session_finalize(&session);

    MPI_File_get_errhandler(MPI_FILE_NULL, &found);
    CHECK(found == MPI_ERRORS_RETURN);
    MPI_File_set_errhandler(MPI_FILE_NULL, for_files);
    MPI_File_call_errhandler(MPI_FILE_NULL, MPI_ERR_IO);
    CHECK(heard.handle == MPI_FILE_NULL && heard.code == MPI_ERR_IO);
    /* An error on a bad handle goes to MPI_FILE_NULL if that was to be a file, and else to MPI_COMM_SELF. */
    CHECK_ERROR(MPI_File_get_errhandler((MPI_File)WORLD, &found), MPI_ERR_FILE, "not a file");
    CHECK(heard.handle == MPI_FILE_NULL && heard.code == MPI_ERR_FILE);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    MPI_Errhandler_free(&for_files);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Session_finalize(&session), MPI_ERR_SESSION, "session is MPI_SESSION_NULL");
    CHECK_ERROR(MPI_Win_get_errhandler(MPI_WIN_NULL, &found), MPI_ERR_WIN, "win is MPI_WIN_NULL");
    CHECK_ERROR(MPI_Win_set_errhandler(MPI_WIN_NULL, MPI_ERRORS_RETURN), MPI_ERR_WIN, "MPI_WIN_NULL");
    CHECK_ERROR(MPI_Win_call_errhandler(MPI_WIN_NULL, MPI_ERR_IO), MPI_ERR_WIN, "MPI_WIN_NULL");
    CHECK_ERROR(MPI_Win_set_attr(MPI_WIN_NULL, MPI_WIN_BASE, NULL), MPI_ERR_WIN, "MPI_WIN_NULL");
    CHECK_ERROR(MPI_Win_get_attr(MPI_WIN_NULL, MPI_WIN_BASE, NULL, NULL), MPI_ERR_WIN, "MPI_WIN_NULL");
    CHECK_ERROR(MPI_Win_delete_attr(MPI_WIN_NULL, MPI_WIN_BASE), MPI_ERR_WIN, "MPI_WIN_NULL");
    CHECK_ERROR(MPI_Win_set_name(MPI_WIN_NULL, "name"), MPI_ERR_WIN, "MPI_WIN_NULL");
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Win_get_name(MPI_WIN_NULL, name, &(int){0});
    CHECK(strcmp(name, "MPI_WIN_NULL") == 0);
}
