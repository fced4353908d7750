/* The tool interface. tests/sessions uses it before MPI_Init and after MPI_Finalize. */
#include "tests/mpi/ranks.h"

/* These calls invoke no handler, so each needs a check. */
#define OK(call) CHECK_EQ(call, MPI_SUCCESS)

static MPI_T_enum read_setting(const char *name, MPI_Datatype expected, void *value)
{
    int index, count, scope, length = 0;
    MPI_Datatype type;
    MPI_T_enum choices;
    MPI_T_cvar_handle handle;
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_get_info(index, NULL, &length, NULL, &type, &choices, NULL, NULL, NULL, &scope));
    CHECK(type == expected && scope == MPI_T_SCOPE_READONLY && length == (int)strlen(name) + 1);
    OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    CHECK_EQ(count, type == MPI_CHAR ? 256 : 1);
    OK(MPI_T_cvar_read(handle, value));
    CHECK_EQ(MPI_T_cvar_write(handle, value), MPI_T_ERR_CVAR_SET_NEVER);
    OK(MPI_T_cvar_handle_free(&handle));
    CHECK_EQ(MPI_T_cvar_read(handle, value), MPI_T_ERR_INVALID_HANDLE);
    return choices;
}

CASE(control_variables_are_the_settings_in_force)
{
    int number, count, length = 4;
    unsigned long long bytes;
    double seconds;
    char text[256] = "unchanged";
    CHECK_EQ(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    OK(MPI_T_init_thread(MPI_THREAD_FUNNELED, &number));
    CHECK_EQ(number, MPI_THREAD_FUNNELED);
    setenv("RCOLL_RAILS", "2", true); /* too late to count */
    CHECK(read_setting("RCOLL_RAILS", MPI_INT, &number) == MPI_T_ENUM_NULL && number == 4);
    read_setting("RCOLL_PROGRESS_THREAD", MPI_INT, &number);
    CHECK_EQ(number, 1);
    read_setting("RCOLL_UNEXPECTED_BYTES", MPI_UNSIGNED_LONG_LONG, &bytes);
    CHECK_EQ(bytes, 64 << 20);
    read_setting("RCOLL_SILENCE_TIMEOUT", MPI_DOUBLE, &seconds);
    CHECK(seconds == 30);
    read_setting("RCOLL_DEVICES", MPI_CHAR, text);
    CHECK(text[0] == '\0');

    MPI_T_enum choices = read_setting("RCOLL_TRANSPORT", MPI_INT, &number);
    OK(MPI_T_enum_get_info(choices, &count, text, &length));
    CHECK(count == 4 && strcmp(text, "RCO") == 0 && length == 4);
    OK(MPI_T_enum_get_item(choices, number, &count, text, &(int){sizeof text}));
    CHECK(count == number && strcmp(text, "shm") == 0);
    CHECK_EQ(MPI_T_enum_get_item(choices, 4, &count, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &count, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQ(MPI_T_cvar_get_index("RCOLL_NOTHING", &number), MPI_T_ERR_INVALID_NAME);
    CHECK_EQ(MPI_T_cvar_handle_alloc(-1, NULL, &(MPI_T_cvar_handle){0}, &count), MPI_T_ERR_INVALID_INDEX);
    OK(MPI_T_finalize());
    CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
}

static void send_to_self(int bytes)
{
    char out[1000] = "", in[1000];
    MPI_Send(out, bytes, MPI_CHAR, rank, 0, WORLD);
    MPI_Recv(in, bytes, MPI_CHAR, rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static MPI_T_pvar_handle handle_for(MPI_T_pvar_session session, const char *name, int var_class)
{
    int index, count, readonly, continuous, atomic;
    MPI_T_pvar_handle handle;
    OK(MPI_T_pvar_get_index(name, var_class, &index));
    OK(MPI_T_pvar_get_info(index, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &readonly,
                           &continuous, &atomic));
    CHECK(readonly == (var_class == MPI_T_PVAR_CLASS_HIGHWATERMARK) && continuous == readonly &&
          atomic != readonly);
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    CHECK_EQ(count, 1);
    return handle;
}

static unsigned long long value_of(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    unsigned long long value;
    OK(MPI_T_pvar_read(session, handle, &value));
    return value;
}

CASE(performance_variables_count_while_they_are_started)
{
    MPI_T_pvar_session one, other;
    unsigned long long value;
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0}));
    OK(MPI_T_pvar_session_create(&one));
    OK(MPI_T_pvar_session_create(&other));
    MPI_T_pvar_handle bytes = handle_for(one, "bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
    MPI_T_pvar_handle peak = handle_for(one, "bytes_held_peak", MPI_T_PVAR_CLASS_HIGHWATERMARK);
    MPI_T_pvar_handle total = handle_for(other, "bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
    CHECK_EQ(MPI_T_pvar_get_index("bytes_sent", MPI_T_PVAR_CLASS_TIMER, &(int){0}), MPI_T_ERR_INVALID_NAME);

    OK(MPI_T_pvar_start(other, total));
    send_to_self(1);
    OK(MPI_T_pvar_start(one, MPI_T_PVAR_ALL_HANDLES));
    send_to_self(20);
    OK(MPI_T_pvar_stop(one, bytes));
    send_to_self(300);
    OK(MPI_T_pvar_start(one, bytes));
    send_to_self(4);
    OK(MPI_T_pvar_readreset(one, bytes, &value));
    CHECK_EQ(value, 24);
    CHECK_EQ(value_of(one, bytes), 0);
    OK(MPI_T_pvar_write(one, bytes, &value));
    send_to_self(5);
    CHECK_EQ(value_of(one, bytes), 29);
    OK(MPI_T_pvar_reset(one, MPI_T_PVAR_ALL_HANDLES));
    CHECK_EQ(value_of(one, bytes), 0);
    CHECK_EQ(value_of(other, total), 330);
    CHECK(value_of(one, peak) >= 300);

    CHECK_EQ(MPI_T_pvar_stop(one, peak), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQ(MPI_T_pvar_reset(one, peak), MPI_T_ERR_PVAR_NO_WRITE);
    CHECK_EQ(MPI_T_pvar_read(one, total, &value), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQ(MPI_T_pvar_read(one, MPI_T_PVAR_ALL_HANDLES, &value), MPI_T_ERR_INVALID_HANDLE);
    OK(MPI_T_pvar_handle_free(one, &bytes));
    OK(MPI_T_pvar_session_free(&one));
    OK(MPI_T_pvar_session_free(&other));
    CHECK_EQ(MPI_T_pvar_start(one, MPI_T_PVAR_ALL_HANDLES), MPI_T_ERR_INVALID_SESSION);
    OK(MPI_T_finalize());
}

CASE(each_variable_has_one_category_and_there_are_no_events)
{
    int categories, cvars, pvars, number, indices[256], owners[2][256] = {0};
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &number));
    OK(MPI_T_category_get_num(&categories));
    for (int category = 0; category < categories; category++) {
        char name[64];
        OK(MPI_T_category_get_info(category, name, &(int){sizeof name}, NULL, NULL, &cvars, &pvars, &number));
        CHECK(cvars + pvars > 0 && number == 0);
        OK(MPI_T_category_get_index(name, &number));
        CHECK_EQ(number, category);
        OK(MPI_T_category_get_cvars(category, LENGTH(indices), indices));
        for (int i = 0; i < cvars; i++)
            owners[0][indices[i]]++;
        OK(MPI_T_category_get_pvars(category, LENGTH(indices), indices));
        for (int i = 0; i < pvars; i++)
            owners[1][indices[i]]++;
        OK(MPI_T_category_get_categories(category, 0, NULL));
        OK(MPI_T_category_get_events(category, 0, NULL));
        OK(MPI_T_category_get_num_events(category, &number));
        CHECK_EQ(number, 0);
    }
    OK(MPI_T_cvar_get_num(&cvars));
    OK(MPI_T_pvar_get_num(&pvars));
    for (int i = 0; i < 256; i++)
        CHECK(owners[0][i] == (i < cvars) && owners[1][i] == (i < pvars));
    OK(MPI_T_category_get_index("tcp", &number));
    OK(MPI_T_category_get_cvars(number, 1, indices));
    OK(MPI_T_cvar_get_index("RCOLL_TCP_INTERFACES", &number));
    CHECK_EQ(indices[0], number);
    OK(MPI_T_category_changed(&number));
    CHECK_EQ(MPI_T_category_get_cvars(categories, 0, NULL), MPI_T_ERR_INVALID_INDEX);

    for (int i = 0; i < pvars; i++) {
        int length = 0;
        OK(MPI_T_pvar_get_info(i, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &length, NULL, NULL, NULL, NULL));
        CHECK_THAT(length > 1, "performance variable %d has no description", i);
    }

    int events = -1, sources = -1;
    OK(MPI_T_event_get_num(&events));
    OK(MPI_T_source_get_num(&sources));
    CHECK(events == 0 && sources == 0);
    CHECK_EQ(MPI_T_event_get_index("message", &number), MPI_T_ERR_INVALID_NAME);
    const int by_index[] = {
        MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
        MPI_T_source_get_timestamp(0, NULL),
        MPI_T_event_get_info(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
        MPI_T_event_handle_alloc(0, NULL, MPI_INFO_NULL, NULL),
    };
    const int by_handle[] = {
        MPI_T_event_handle_free(NULL, NULL, NULL),
        MPI_T_event_handle_set_info(NULL, MPI_INFO_NULL),
        MPI_T_event_handle_get_info(NULL, NULL),
        MPI_T_event_register_callback(NULL, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, NULL, NULL),
        MPI_T_event_callback_set_info(NULL, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL),
        MPI_T_event_callback_get_info(NULL, MPI_T_CB_REQUIRE_NONE, NULL),
        MPI_T_event_set_dropped_handler(NULL, NULL),
        MPI_T_event_read(NULL, 0, NULL),
        MPI_T_event_copy(NULL, NULL),
        MPI_T_event_get_source(NULL, NULL),
        MPI_T_event_get_timestamp(NULL, NULL),
    };
    for (size_t i = 0; i < LENGTH(by_index); i++)
        CHECK_EQ(by_index[i], MPI_T_ERR_INVALID_INDEX);
    for (size_t i = 0; i < LENGTH(by_handle); i++)
        CHECK_EQ(by_handle[i], MPI_T_ERR_INVALID_HANDLE);
    OK(MPI_T_finalize());
}
