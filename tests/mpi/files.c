/* The calls that read and write files, their pointers, atomic mode and properties. */
#include "tests/mpi/files.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

/* ---- Every call that reads or writes ---- */

enum { SHORT_COUNT = 6, SHORT_RUN = 2 };

/* As BLOCKING, for a split collective. */
#define SPLIT(call, width, ...) \
    (MPI_File_##call##_begin##width(file, __VA_ARGS__), MPI_File_##call##_end(file, data, &status))

/* Each form moves the rank's next SHORT_COUNT ints. */
#define OWN_FORMS(verb, width)                          \
    STEP(BLOCKING(verb##width, DATA));                  \
    STEP(BLOCKING(verb##_all##width, DATA));            \
    STEP(REQUEST(verb##width, DATA));                   \
    STEP(REQUEST(verb##_all##width, DATA));             \
    STEP(SPLIT(verb##_all, width, DATA));               \
    STEP(BLOCKING(verb##_at##width, offset, DATA));     \
    STEP(BLOCKING(verb##_at_all##width, offset, DATA)); \
    STEP(REQUEST(verb##_at##width, offset, DATA));      \
    STEP(REQUEST(verb##_at_all##width, offset, DATA));  \
    STEP(SPLIT(verb##_at_all, width, offset, DATA));    \
    MPI_File_get_position(file, &position);             \
    CHECK_EQ(position, offset - 5L * SHORT_COUNT);      \
    MPI_File_seek(file, 5L * SHORT_COUNT, MPI_SEEK_CUR)
#define IN_TURN(call)                          \
    for (int turn = 0; turn < ranks; turn++) { \
        if (turn == rank)                      \
            call;                              \
        MPI_Barrier(WORLD);                    \
    }
#define SHARED_FORMS(verb, width)                        \
    STEP(BLOCKING(verb##_ordered##width, DATA));         \
    STEP(SPLIT(verb##_ordered, width, DATA));            \
    STEP(IN_TURN(BLOCKING(verb##_shared##width, DATA))); \
    STEP(IN_TURN(REQUEST(verb##_shared##width, DATA)))
#define DATA data, SHORT_COUNT, MPI_INT
#define STEP(call)                                     \
    status = (MPI_Status){0};                          \
    call;                                              \
    CHECK_EQ(count_of(&status, MPI_INT), SHORT_COUNT); \
    offset += SHORT_COUNT;                             \
    data += SHORT_COUNT

CASE(files_every_form_at_offsets_and_own_pointers)
{
    enum { COUNT = 20 * SHORT_COUNT };
    MPI_File file = open_file(WORLD, "a", NEW_FILE, AGGREGATED);
    int *values = cyclic_values(COUNT, SHORT_RUN), found[COUNT] = {0}, *data = values;
    MPI_Offset offset = 0, position;
    MPI_Status status;
    MPI_Request request;
    set_cyclic_view(file, SHORT_RUN);
    OWN_FORMS(write, );
    OWN_FORMS(write, _c);
    MPI_File_sync(file);
    check_counts_up("a", ranks * COUNT);

    set_cyclic_view(file, SHORT_RUN);
    data = found;
    offset = 0;
    OWN_FORMS(read, );
    OWN_FORMS(read, _c);
    CHECK(memcmp(found, values, sizeof found) == 0);
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);
    free(values);
}

CASE(files_every_form_at_the_shared_pointer)
{
    enum { COUNT = 8 * SHORT_COUNT };
    MPI_File file = open_file(WORLD, "a", NEW_FILE, "");
    int *values = cyclic_values(COUNT, SHORT_COUNT), found[COUNT] = {0}, *data = values;
    MPI_Offset offset = 0, position;
    MPI_Status status;
    MPI_Request request;
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "internal", MPI_INFO_NULL);
    SHARED_FORMS(write, );
    SHARED_FORMS(write, _c);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQ(position, ranks * offset);
    MPI_File_sync(file);
    check_counts_up("a", ranks * COUNT);

    MPI_File_seek_shared(file, -position, MPI_SEEK_END);
    data = found;
    SHARED_FORMS(read, );
    SHARED_FORMS(read, _c);
    CHECK(memcmp(found, values, sizeof found) == 0);
    MPI_File_close(&file);
    free(values);
}

/* ---- Pointers ---- */

enum { RECORDS = 200, THREADS = 2 };

struct writer {
    MPI_File file;
    int first;
};

static void *append_records(void *argument)
{
    const struct writer *writer = argument;
    for (int i = writer->first; i < writer->first + RECORDS; i++)
        MPI_File_write_shared(writer->file, (int[]){i, ~i}, 2, MPI_INT, MPI_STATUS_IGNORE);
    return NULL;
}

CASE(files_give_threads_of_all_ranks_places_of_their_own)
{
    MPI_File file = open_file(WORLD, "a", NEW_FILE, "");
    pthread_t threads[THREADS];
    struct writer writers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        writers[i] = (struct writer){file, (rank * THREADS + i) * RECORDS};
        pthread_create(&threads[i], NULL, append_records, &writers[i]);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    MPI_File_sync(file);
    int records = ranks * THREADS * RECORDS, record[2];
    bool *seen = calloc((size_t)records, sizeof *seen);
    for (int i = 0; i < records; i++) {
        MPI_File_read(file, record, 2, MPI_INT, MPI_STATUS_IGNORE);
        CHECK(record[1] == ~record[0] && record[0] >= 0 && record[0] < records && !seen[record[0]]);
        seen[record[0]] = true;
    }
    MPI_File_close(&file);
    free(seen);
}

CASE(files_share_a_pointer_while_rank_0_makes_no_call)
{
    MPI_File file = open_file(WORLD, "a", NEW_FILE, "");
    if (rank > 0)
        MPI_File_write_shared(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    for (struct stat status; rank == 0 && stat(path_of("a"), &status) == 0 && status.st_size < ranks - 1;)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    MPI_Barrier(WORLD);
    MPI_Offset position;
    MPI_File_get_position_shared(file, &position);
    CHECK_EQ(position, ranks - 1);
    MPI_File_close(&file);
}

CASE(files_start_their_pointers_at_the_end_or_at_a_new_view)
{
    put_contents("a", "0123456789", 10);
    MPI_File file = open_file(WORLD, "a", MPI_MODE_RDWR | MPI_MODE_APPEND, "");
    check_pointers(file, 10, 10);
    MPI_File_set_view(file, 1, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    check_pointers(file, 0, 0);
    MPI_File_seek(file, 7, MPI_SEEK_SET);
    MPI_File_seek_shared(file, 1, MPI_SEEK_END);
    MPI_File_seek_shared(file, -2, MPI_SEEK_CUR);
    check_pointers(file, 7, 2);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    check_pointers(file, 0, 0);
    MPI_File_close(&file);
}

CASE(files_are_created_exclusively_and_written_in_sequence)
{
    int amode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL;
    MPI_File file = open_file(WORLD, "ufs:a", amode, "file_perm=0600"), again;
    CHECK_ERROR(MPI_File_open(WORLD, path_of("ufs:a"), amode, MPI_INFO_NULL, &again), MPI_ERR_FILE_EXISTS,
                "ufs:a");
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_ordered(file, &(int){ranks + rank}, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_File_write(file, &rank, 1, MPI_INT, NULL), MPI_ERR_UNSUPPORTED_OPERATION, "SEQUENTIAL");
    OK(MPI_File_close(&file));
    CHECK(total(system_calls.syncs) > 0);
    check_counts_up("ufs:a", 2 * ranks);
    struct stat status;
    CHECK(stat(path_of("ufs:a"), &status) == 0 && (status.st_mode & 0777) == 0600);
}

/* ---- Atomic mode ---- */

CASE(files_in_atomic_mode_show_whole_writes)
{
    enum { COUNT = 300 };
    MPI_File file = open_file(WORLD, "a", NEW_FILE, AGGREGATED);
    MPI_Datatype spaced = spaced_int();
    MPI_File_set_view(file, 0, MPI_INT, spaced, "native", MPI_INFO_NULL);
    int values[COUNT], atomic;
    MPI_File_set_atomicity(file, true);
    MPI_File_get_atomicity(file, &atomic);
    CHECK(atomic);
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < COUNT; i++)
            values[i] = round * ranks + rank;
        (round % 4 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, values, COUNT, MPI_INT,
                                                                MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 1; i < COUNT; i++)
            CHECK_EQ(values[i], values[0]);
    }
    MPI_File_close(&file);
    MPI_Type_free(&spaced);
}

/* ---- The rest ---- */

static void check_hint(MPI_File file, const char *key, const char *expected)
{
    MPI_Info info;
    char value[MPI_MAX_INFO_VAL] = "";
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &(int){0});
    CHECK_THAT(strcmp(value, expected) == 0, "%s is \"%s\", not \"%s\"", key, value, expected);
    MPI_Info_free(&info);
}

CASE(files_show_their_properties)
{
    path_of("");
    CHECK(chdir(path_of("")) == 0);
    MPI_File file;
    MPI_Info info =
        info_of(rank == 0 ? "cb_nodes=9999 cb_buffer_size=8192 unknown=1" : "cb_buffer_size=5000");
    OK(MPI_File_open(WORLD, "a", NEW_FILE | MPI_MODE_DELETE_ON_CLOSE, info, &file));
    CHECK(chdir("/") == 0);
    MPI_Info_set(info, "cb_buffer_size", "much");
    OK(MPI_File_set_info(file, info));
    MPI_Info_free(&info);
    char text[MPI_MAX_DATAREP_STRING];
    snprintf(text, sizeof text, "%d", ranks);
    check_hint(file, "cb_nodes", text);
    check_hint(file, "cb_buffer_size", "8192");
    check_hint(file, "filename", "a");
    check_hint(file, "unknown", "");
    CHECK(MPI_File_fromint(MPI_File_toint(file)) == file);

    int number;
    MPI_Group group;
    MPI_File_get_amode(file, &number);
    CHECK_EQ(number, NEW_FILE | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_get_group(file, &group);
    MPI_Group_rank(group, &number);
    CHECK_EQ(number, rank);
    MPI_Group_free(&group);

    MPI_Datatype spaced = spaced_int(), etype, filetype;
    MPI_Offset offset;
    OK(MPI_File_set_view(file, 12, MPI_INT, spaced, "internal", MPI_INFO_NULL));
    MPI_Type_free(&spaced);
    MPI_File_get_view(file, &offset, &etype, &filetype, text);
    CHECK(offset == 12 && etype == MPI_INT && strcmp(text, "internal") == 0);
    CHECK_EQ(extent_in(file, filetype), 2 * sizeof(int));

    OK(MPI_File_preallocate(file, 5000));
    OK(MPI_File_preallocate(file, 10));
    MPI_File_get_size(file, &offset);
    CHECK_EQ(offset, 5000);
    OK(MPI_File_close(&file));
    CHECK_ERROR(MPI_File_delete(path_of("a"), MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE, "/a: cannot delete");
}

/* Linux moves a little under 2 GiB in one call. Pages that are only read take no memory, and nor does a
 * device. */
CASE(files_take_more_than_2_gib_in_one_call)
{
    const MPI_Count bytes = (MPI_Count)5 << 30;
    void *zeros = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(zeros != MAP_FAILED);
    MPI_File file;
    MPI_Status status;
    MPI_Count count;
    OK(MPI_File_open(WORLD, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    system_calls.writes = 0;
    OK(MPI_File_write_at_all_c(file, rank * bytes, zeros, bytes, MPI_BYTE, &status));
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    CHECK_EQ(count, bytes);
    CHECK_EQ(system_calls.writes, 3);
    OK(MPI_File_close(&file));
    munmap(zeros, bytes);
}
