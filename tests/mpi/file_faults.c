/* Files whose system calls fail, and programs that misuse them. */
#include "tests/mpi/files.h"

#include <errno.h>
#include <signal.h>

enum { COUNT = 20000 };

static const char *const ways[] = {AGGREGATED, "collective_buffering=false"};

static MPI_File open_cyclic(const char *hints)
{
    MPI_File file = open_file(WORLD, "a", NEW_FILE, hints);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    set_cyclic_view(file, 50);
    return file;
}

CASE(files_continue_short_and_interrupted_system_calls)
{
    int *values = cyclic_values(COUNT, 50);
    for (size_t way = 0; way < LENGTH(ways); way++) {
        int found[COUNT] = {0};
        put_contents("a", "", 0);
        MPI_File file = open_cyclic(ways[way]);
        system_calls.most_bytes = 77;
        OK(MPI_File_write_at_all(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_File_read_at_all(file, 0, found, COUNT, MPI_INT, MPI_STATUS_IGNORE));
        system_calls.most_bytes = 0;
        CHECK(memcmp(found, values, sizeof found) == 0);
        OK(MPI_File_close(&file));
        check_counts_up("a", ranks * COUNT);
    }
    free(values);
}

CASE(files_give_one_ranks_failure_to_all)
{
    int *values = cyclic_values(COUNT, 50), found[COUNT];
    bool fails = rank == (ranks > 1);
    char words[64];
    snprintf(words, sizeof words, fails ? "/a: cannot write" : "/a: on rank 1 (");
    for (size_t way = 0; way < LENGTH(ways); way++) {
        MPI_File file = open_cyclic(ways[way]);
        MPI_Status status;
        MPI_Request request;
        system_calls.write_errno = fails ? EDQUOT : 0;
        system_calls.good_writes = system_calls.writes + (ranks > 1 ? 3 : 0);
        CHECK_ERROR(MPI_File_write_at_all(file, 0, values, COUNT, MPI_INT, &status), MPI_ERR_QUOTA, words);
        CHECK_EQ(count_of(&status, MPI_INT), 0);
        OK(MPI_File_iwrite_at_all(file, 0, values, COUNT, MPI_INT, &request));
        CHECK_ERROR(MPI_Wait(&request, &status), MPI_ERR_QUOTA, "quota exceeded");

        system_calls.write_errno = 0;
        OK(MPI_File_write_at_all(file, 0, values, COUNT, MPI_INT, &status));
        check_counts_up("a", ranks * COUNT);
        system_calls.read_errno = fails ? EIO : 0;
        CHECK_ERROR(MPI_File_read_at_all(file, 0, found, COUNT, MPI_INT, &status), MPI_ERR_IO, "cannot read");
        system_calls.read_errno = 0;

        system_calls.sync_errno = fails ? EIO : 0;
        CHECK_ERROR(MPI_File_close(&file), MPI_ERR_IO, "cannot sync what was written: Input/output error");
        CHECK(file == MPI_FILE_NULL);
    }
    free(values);
}

static MPI_File being_written;

static void sync_as_another_thread_might(void)
{
    OK(MPI_File_sync(being_written));
}

CASE(files_sync_a_write_that_an_earlier_sync_overtook)
{
    put_contents("a", "", 0);
    being_written = open_file(MPI_COMM_SELF, "a", MPI_MODE_WRONLY, "");
    system_calls.before_write = sync_as_another_thread_might;
    OK(MPI_File_write_at(being_written, rank, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    system_calls.syncs = 0;
    OK(MPI_File_close(&being_written));
    CHECK_EQ(system_calls.syncs, 1);
}

static void check_disk_is_full(const char *path)
{
    int *values = cyclic_values(COUNT, 50);
    for (size_t way = 0; way < LENGTH(ways); way++) {
        MPI_File file;
        MPI_Request request;
        MPI_Info info = info_of(ways[way]);
        OK(MPI_File_open(WORLD, path, MPI_MODE_WRONLY, info, &file));
        MPI_Info_free(&info);
        set_cyclic_view(file, 50);
        CHECK_ERROR(MPI_File_write_all(file, values, COUNT, MPI_INT, NULL), MPI_ERR_NO_SPACE, path);
        CHECK_ERROR(MPI_File_write(file, values, COUNT, MPI_INT, NULL), MPI_ERR_NO_SPACE, "No space left");
        CHECK_ERROR(MPI_File_write_ordered(file, values, COUNT, MPI_INT, NULL), MPI_ERR_NO_SPACE, path);
        OK(MPI_File_iwrite(file, values, COUNT, MPI_INT, &request));
        CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE, path);
        OK(MPI_File_close(&file));
    }
    free(values);
}

CASE(files_report_a_full_device)
{
    check_disk_is_full("/dev/full");
}

/* TEST_FOLDER is a file system of 64 KiB. */
CASE(special_files_fill_a_disk)
{
    put_contents("a", "", 0);
    check_disk_is_full(path_of("a"));
    MPI_File file = open_cyclic("");
    CHECK_ERROR(MPI_File_preallocate(file, 1 << 20), MPI_ERR_NO_SPACE, "cannot allocate 1048576 bytes");
    OK(MPI_File_close(&file));
}

static int handled;

static void count_error(MPI_File *file, int *code, ...)
{
    CHECK(*code != MPI_SUCCESS && *file != NULL);
    if (++handled == 5)
        *code = MPI_SUCCESS;
}

CASE(files_that_cannot_be_opened_fail_on_all_ranks)
{
    MPI_File file;
    put_contents("a", "", 0);
#define OPEN(name, amode) MPI_File_open(WORLD, path_of(name), amode, MPI_INFO_NULL, &file)
    CHECK_ERROR(OPEN(rank == ranks - 1 ? "b" : "a", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE, "No such file");
    CHECK(file == MPI_FILE_NULL);
    CHECK_ERROR(OPEN("a/b", NEW_FILE), MPI_ERR_BAD_FILE, "/a/b: ");
    CHECK_ERROR(OPEN("", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE, "directory");
    CHECK_ERROR(OPEN("a", rank == 0 ? 0 : NEW_FILE), MPI_ERR_AMODE, "exactly one");
    CHECK_ERROR(OPEN("a", MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE, "MPI_MODE_CREATE");
    if (ranks > 1)
        CHECK_ERROR(OPEN("a", rank ? NEW_FILE : MPI_MODE_RDWR), MPI_ERR_NOT_SAME,
                    "0 and 1 differ in their amode");

    MPI_Errhandler handler;
    MPI_File_create_errhandler(count_error, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    CHECK_ERROR(OPEN("b", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE, "/b: ");
    OK(OPEN("a", MPI_MODE_RDONLY));
    CHECK_ERROR(MPI_File_write(file, "", 1, MPI_CHAR, NULL), MPI_ERR_READ_ONLY, "MPI_MODE_RDONLY");
    CHECK_ERROR(MPI_File_set_size(file, 0), MPI_ERR_READ_ONLY, "MPI_MODE_RDONLY");
    OK(MPI_File_close(&file));
    CHECK_ERROR(MPI_File_sync(file), MPI_ERR_FILE, "MPI_FILE_NULL");
    CHECK_EQ(handled, 4);
    OK(MPI_File_sync(file));
}

CASE(files_refuse_bad_views_and_arguments)
{
    MPI_File file = open_cyclic("");
    const struct {
        int lengths[2], places[2];
        const char *words;
    } bad[] = {{{1, 1}, {3, 0}, "go backwards"}, {{1, 1}, {-2, 2}, "negative"}, {{3, 1}, {0, 1}, "overlap"}};
    for (size_t i = 0; i < LENGTH(bad); i++) {
        MPI_Datatype type;
        MPI_Type_indexed(2, bad[i].lengths, bad[i].places, MPI_INT, &type);
        MPI_Type_commit(&type);
        CHECK_ERROR(
            MPI_File_set_view(file, 0, MPI_INT, rank == ranks - 1 ? type : MPI_INT, "native", MPI_INFO_NULL),
            MPI_ERR_IO, bad[i].words);
        MPI_Type_free(&type);
    }
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "odd", MPI_INFO_NULL),
                MPI_ERR_UNSUPPORTED_DATAREP, "odd");
    CHECK_ERROR(MPI_File_set_view(file, -5, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG, "is -5");
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_ARG,
                "etypes");

    int *values = cyclic_values(50, 50), count = rank == ranks - 1 ? -1 : 1;
    MPI_Request request;
    CHECK_ERROR(MPI_File_write_all(file, values, count, MPI_INT, NULL), MPI_ERR_COUNT, "count is -1");
    CHECK_ERROR(MPI_File_write_ordered(file, values, count, MPI_INT, NULL), MPI_ERR_COUNT, "count is -1");
    int code = MPI_File_iwrite_at_all(file, 0, values, count, MPI_INT, &request);
    CHECK_ERROR(count < 0 ? code : MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_COUNT, "count is -1");
    CHECK_ERROR(MPI_File_write_at(file, -1, values, 1, MPI_INT, NULL), MPI_ERR_ARG, "offset is -1");
    CHECK_ERROR(MPI_File_write_at(file, INT64_MAX / 4, values, 9, MPI_INT, NULL), MPI_ERR_ARG,
                "largest position");
    CHECK_ERROR(MPI_File_write(file, values, 3, MPI_BYTE, NULL), MPI_ERR_IO, "whole number of etypes");
    CHECK_ERROR(MPI_File_seek(file, -9, MPI_SEEK_SET), MPI_ERR_ARG, "outside the view");
    CHECK_ERROR(MPI_File_read_all_end(file, values, NULL), MPI_ERR_IO, "no split collective");
    check_contents("a", "", 0);

    /* The first view is still in force. */
    OK(MPI_File_write_at_all_begin(file, 0, values, 50, MPI_INT));
    CHECK_ERROR(MPI_File_write_all_begin(file, values, 1, MPI_INT), MPI_ERR_IO, "another split collective");
    OK(MPI_File_write_at_all_end(file, values, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    check_counts_up("a", 50 * ranks);
    free(values);
}

CASE(five_ranks_that_disagree_about_files_get_an_error)
{
    MPI_File file = open_cyclic("");
    bool odd = rank == 3;
    int value = 0;
    CHECK_ERROR(odd ? MPI_File_close(&file) : MPI_File_write_all(file, &value, 1, MPI_INT, NULL),
                MPI_ERR_NOT_SAME, "/a: rank 0 called MPI_File_write_all but rank 3 called MPI_File_close");
    CHECK_ERROR(odd ? MPI_File_read_ordered(file, &value, 1, MPI_INT, NULL) : MPI_File_sync(file),
                MPI_ERR_NOT_SAME, "rank 3 called MPI_File_read_ordered");
    CHECK_ERROR(MPI_File_set_size(file, odd), MPI_ERR_NOT_SAME, "ranks 0 and 3 differ in their size");
    CHECK_ERROR(MPI_File_set_atomicity(file, odd), MPI_ERR_NOT_SAME, "flag");
    CHECK_ERROR(MPI_File_seek_shared(file, odd, MPI_SEEK_SET), MPI_ERR_NOT_SAME, "offset");
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, odd ? "external32" : "native", MPI_INFO_NULL),
                MPI_ERR_NOT_SAME, "datarep");
    OK(odd ? MPI_File_write_all(file, NULL, 0, MPI_INT, NULL)
           : MPI_File_write_at_all(file, 0, &value, 1, MPI_INT, NULL));

    /* This mistake is found by the check of all collectives, and the file is of no more use. */
    MPI_Request request = MPI_REQUEST_NULL;
    int code = odd ? MPI_File_iread_all(file, &value, 1, MPI_INT, &request) : MPI_File_sync(file);
    CHECK_ERROR(odd ? MPI_Wait(&request, MPI_STATUS_IGNORE) : code, MPI_ERR_NOT_SAME, "/a: ");
    CHECK_ERROR(MPI_File_close(&file), MPI_ERR_NOT_SAME, "/a: ");
    CHECK(file == MPI_FILE_NULL);
}

CASE(special_files_stall)
{
    MPI_File file = open_cyclic("");
    if (rank == 1)
        pause();
    MPI_File_write_all(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
}

/* The close waits for the second write, and that for the first. */
CASE(special_files_stall_behind_requests)
{
    MPI_File file = open_cyclic("");
    MPI_Request requests[2];
    if (rank == 1)
        pause();
    for (size_t i = 0; i < LENGTH(requests); i++)
        MPI_File_iwrite_all(file, &rank, 1, MPI_INT, &requests[i]);
    MPI_File_close(&file);
}

/* Each rank writes with both pointers, and dies without closing the file. */
CASE(special_files_are_killed)
{
    MPI_File file;
    OK(MPI_File_open(WORLD, getenv("TEST_FILE"), NEW_FILE, MPI_INFO_NULL, &file));
    OK(MPI_File_write_shared(file, "s", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_write_ordered(file, "o", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    MPI_Barrier(WORLD);
    raise(SIGKILL);
}

/* The last rank dies, and the others outlive the launcher's SIGTERM to see what their calls return. */
CASE(special_files_lose_a_rank)
{
    signal(SIGTERM, SIG_IGN);
    MPI_File file = open_cyclic(ways[0]);
    MPI_Request request;
    if (rank == ranks - 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        raise(SIGKILL);
    }
    OK(MPI_File_iwrite_all(file, &rank, 1, MPI_INT, &request));
    MPI_Send(NULL, 0, MPI_INT, ranks - 1, 0, WORLD);
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED, "/a: ");
    CHECK_ERROR(MPI_File_close(&file), MPI_ERR_PROC_ABORTED, "/a: ");
    puts("survived");
    fflush(stdout);
    _exit(0);
}
