/* Files that behave. file_faults.c has the errors. */
#include "tests/mpi/files.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#define AGGREGATED "collective_buffering=true cb_buffer_size=4096"

/* ---- Every call that reads or writes ---- */

enum { SHORT_COUNT = 6, SHORT_RUN = 2 };

/* These make a call of each form, with the arguments before its status or request. */
#define BLOCKING(call, ...) MPI_File_##call(file, __VA_ARGS__, &status)
#define REQUEST(call, ...) (MPI_File_i##call(file, __VA_ARGS__, &request), MPI_Wait(&request, &status))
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

/* ---- Random views against a model ---- */

enum { MOST_BYTES = 60000, HOLE = -1, OLD = 0xee, UNTOUCHED = 0xdd };

/* Deals the bytes out to ranks and holes. The result is this rank's filetype. */
static MPI_Datatype deal_bytes(int *owners, int bytes)
{
    static int lengths[MOST_BYTES], starts[MOST_BYTES];
    int longest = (int[]){1, 3, 70, 9000}[draw(0, 3)], length = draw(1, longest);
    int lowest = draw(HOLE, 0), idle = ranks > 1 ? draw(0, 2 * ranks) : 1;
    int period = draw(0, 1) ? bytes : draw(1, 5 * longest), blocks = 0;
    bool regular = draw(0, 1);
    for (int at = 0, turn = 0; at < period; at += length, turn++) {
        length = regular ? length : draw(1, longest);
        length = length < period - at ? length : period - at;
        int owner = regular ? lowest + turn % (ranks - lowest) : draw(lowest, ranks - 1);
        for (int i = at; i < at + length; i++)
            owners[i] = owner == idle ? HOLE : owner;
        if (owners[at] == rank) {
            starts[blocks] = at;
            lengths[blocks++] = length;
        }
    }
    for (int i = period; i < bytes; i++)
        owners[i] = owners[i - period];
    MPI_Datatype list, tile;
    MPI_Type_indexed(blocks, lengths, starts, MPI_BYTE, &list);
    MPI_Type_create_resized(list, 0, period, &tile);
    MPI_Type_free(&list);
    return committed(tile);
}

static int transfer(MPI_File file, bool writing, int form, int offset, void *data, int count,
                    MPI_Datatype type)
{
    MPI_Status status;
    MPI_Request request;
    if (form == 0)
        writing ? BLOCKING(write_at, offset, data, count, type)
                : BLOCKING(read_at, offset, data, count, type);
    else if (form == 1)
        writing ? REQUEST(write_at_all, offset, data, count, type)
                : REQUEST(read_at_all, offset, data, count, type);
    else
        writing ? BLOCKING(write_at_all, offset, data, count, type)
                : BLOCKING(read_at_all, offset, data, count, type);
    return count_of(&status, MPI_BYTE);
}

/* Each rank writes its bytes from some place on, and reads them back from a file that has been cut short. */
static void try_random_view(void)
{
    static int owners[MOST_BYTES], places[MOST_BYTES];
    static unsigned char expected[MOST_BYTES], memory[2 * MOST_BYTES];
    int bytes = draw(1, MOST_BYTES), start = draw(0, 1) * draw(0, bytes),
        size = draw(0, 1) ? bytes : draw(0, bytes);
    int form = draw(0, 3), spacing = 1 + (draw(0, 1) + rank) % 2, mine = 0, skipped = 0;
    char hints[128];
    snprintf(hints, sizeof hints, "collective_buffering=%s cb_buffer_size=%d cb_nodes=%d",
             draw(0, 3) ? "true" : "automatic", (int[]){4096, 5001, 1 << 20}[draw(0, 2)], draw(1, ranks));
    MPI_Datatype tile = deal_bytes(owners, bytes), element;
    MPI_Type_create_resized(MPI_BYTE, 0, spacing, &element);
    MPI_Type_commit(&element);

    memset(expected, OLD, sizeof expected);
    put_contents("a", expected, (size_t)bytes);
    for (int i = 0; i < bytes; i++) {
        if (owners[i] != HOLE && i >= start)
            expected[i] = (unsigned char)draw(0, 199);
        skipped += owners[i] == rank && i < start;
        if (owners[i] == rank && i >= start) {
            memory[(ptrdiff_t)mine * spacing] = expected[i];
            places[mine++] = i;
        }
    }
    MPI_File file = open_file(WORLD, "a", MPI_MODE_RDWR, hints);
    MPI_File_set_view(file, 0, MPI_BYTE, tile, "native", MPI_INFO_NULL);
    MPI_Type_free(&tile);
    CHECK_EQ(transfer(file, true, form, skipped, memory, mine, element), mine);
    MPI_File_sync(file);
    check_contents("a", expected, (size_t)bytes);

    MPI_File_set_size(file, size);
    memset(memory, UNTOUCHED, sizeof memory);
    int present = 0, shown = 0;
    while (present < mine && places[present] < size)
        present++;
    CHECK_EQ(transfer(file, false, form, skipped, memory, mine, element), present);
    for (int i = 0; i < (int)sizeof memory; i++)
        CHECK_EQ(memory[i],
                 i % spacing == 0 && i / spacing < present ? expected[places[i / spacing]] : UNTOUCHED);

    MPI_Offset end, position;
    for (int i = 0; i < size; i++)
        shown += owners[i] == rank;
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &end);
    CHECK_EQ(end, shown);
    MPI_File_get_byte_offset(file, skipped + mine / 2, &position);
    CHECK(mine == 0 || position == places[mine / 2]);
    MPI_File_close(&file);
    MPI_Type_free(&element);
}

CASE(files_with_random_views_lose_no_byte)
{
    for (int i = 0; i < 60; i++)
        try_random_view();
}

/* ---- Aggregators ---- */

/* An irregular view has as many parts as blocks, and the memory has gaps. */
CASE(files_see_few_system_calls_in_bounded_memory)
{
    enum { COUNT = 1 << 19, BUFFER = 256 << 10 };
    MPI_File file = open_file(WORLD, "a", NEW_FILE, "cb_buffer_size=262144");
    int *places = malloc(COUNT * sizeof(int)), *values = calloc(COUNT, 2 * sizeof(int));
    for (ptrdiff_t i = 0; i < COUNT; i++)
        values[2 * i] = places[i] = (int)i * ranks + (rank + draw(0, ranks)) % ranks;
    MPI_Datatype tile, spaced = spaced_int();
    MPI_Type_create_indexed_block(COUNT, 1, places, MPI_INT, &tile);
    MPI_File_set_view(file, 0, MPI_INT, committed(tile), "native", MPI_INFO_NULL);

    system_calls.watch_heap = true;
    pwrite(-1, "", 0, 0);
    size_t heap_before = system_calls.most_heap;
    system_calls.writes = 0;
    MPI_File_write_at_all(file, 0, values, COUNT, spaced, MPI_STATUS_IGNORE);
    long windows = (long)sizeof(int) * COUNT * ranks / BUFFER;
    if (ranks > 1) {
        CHECK_EQ(total(system_calls.writes), windows);
        size_t grown = system_calls.most_heap - heap_before;
        CHECK_THAT(grown < COUNT * sizeof(int), "the heap grew by %zu bytes", grown);
    }
    check_counts_up("a", COUNT * ranks);

    MPI_Info info = info_of("collective_buffering=true");
    MPI_File_set_info(file, info);
    memset(values, 0, 2 * sizeof(int) * COUNT);
    system_calls.reads = 0;
    MPI_File_read_at_all(file, 0, values, COUNT, spaced, MPI_STATUS_IGNORE);
    CHECK(total(system_calls.reads) <= windows);
    for (ptrdiff_t i = 0; i < COUNT; i++)
        CHECK_EQ(values[2 * i], places[i]);
    MPI_File_close(&file);
    MPI_Info_free(&info);
    MPI_Type_free(&tile);
    MPI_Type_free(&spaced);
    free(places);
    free(values);
}

/* On several hosts, short pieces go through an aggregator, unless all ranks want the same one. */
CASE(special_files_are_read_on_several_hosts)
{
    static const char text[] = "abcdefghij";
    put_contents("a", text, 10);
    MPI_File file = open_file(WORLD, "a", MPI_MODE_RDONLY, "");
    char found[11] = "";
    system_calls.reads = 0;
    MPI_File_read_at_all(file, rank, found, 2, MPI_CHAR, MPI_STATUS_IGNORE);
    CHECK(memcmp(found, text + rank, 2) == 0);
    CHECK_EQ(total(system_calls.reads), 1);

    system_calls.reads = 0;
    MPI_File_read_at_all(file, 0, found, 10, MPI_CHAR, MPI_STATUS_IGNORE);
    CHECK(strcmp(found, text) == 0);
    CHECK_EQ(system_calls.reads, 1);
    MPI_File_close(&file);
}

CASE(files_skip_holes_of_any_size)
{
    const MPI_Aint stride = (MPI_Aint)1 << 36;
    MPI_File file = open_file(WORLD, "a", NEW_FILE | MPI_MODE_DELETE_ON_CLOSE, AGGREGATED);
    MPI_Datatype tile;
    MPI_Type_create_resized(MPI_INT, 0, stride, &tile);
    MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, committed(tile), "native",
                      MPI_INFO_NULL);
    int *values = cyclic_values(5, 1), found[5];
    system_calls.reads = system_calls.writes = 0;
    MPI_File_write_at_all(file, 0, values, 5, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 0, found, 5, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQ(total(system_calls.writes), 5);
    CHECK_EQ(total(system_calls.reads), 5);
    CHECK(memcmp(found, values, sizeof found) == 0);
    MPI_File_close(&file);
    MPI_Type_free(&tile);
    free(values);
}

CASE(files_are_the_same_on_a_cartesian_communicator)
{
    enum { SIDE = 61 };
    int dims[2] = {0}, me, values[SIDE * SIDE], count;
    MPI_Comm grid;
    MPI_Dims_create(ranks, 2, dims);
    MPI_Cart_create(WORLD, 2, dims, (int[]){1, 0}, true, &grid);
    MPI_Comm_rank(grid, &me);
    MPI_Datatype tile;
    MPI_Type_create_darray(ranks, me, 2, (int[]){SIDE, SIDE},
                           (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC},
                           (int[]){MPI_DISTRIBUTE_DFLT_DARG, 3}, dims, MPI_ORDER_FORTRAN, MPI_INT, &tile);
    MPI_Type_commit(&tile);
    int all[SIDE * SIDE], position = 0;
    for (int i = 0; i < SIDE * SIDE; i++)
        all[i] = i;
    MPI_Pack(all, 1, tile, values, sizeof values, &position, WORLD);
    count = position / (int)sizeof(int);
    MPI_File file = open_file(grid, "a", NEW_FILE, AGGREGATED);
    MPI_Comm_free(&grid);
    MPI_File_set_view(file, 0, MPI_INT, tile, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, values, count, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    check_counts_up("a", SIDE * SIDE);
    MPI_Type_free(&tile);
}

CASE(files_are_read_where_ranks_and_blocks_overlap)
{
    static const char text[] = "abcdefghij";
    put_contents("a", text, 10);
    MPI_File file = open_file(WORLD, "a", MPI_MODE_RDONLY, AGGREGATED);
    char found[11] = "";
    MPI_File_read_at_all(file, rank % 3, found, 7, MPI_CHAR, MPI_STATUS_IGNORE);
    CHECK(memcmp(found, text + rank % 3, 7) == 0);

    MPI_Datatype tile;
    MPI_Type_indexed(2, (int[]){3, 2}, (int[]){0, 2}, MPI_CHAR, &tile);
    MPI_File_set_view(file, 0, MPI_CHAR, rank == 0 ? committed(tile) : MPI_CHAR, "native", MPI_INFO_NULL);
    MPI_File_read_all(file, found, 10, MPI_CHAR, MPI_STATUS_IGNORE);
    CHECK(strcmp(found, rank == 0 ? "abccdefggh" : text) == 0);
    MPI_File_close(&file);
    MPI_Type_free(&tile);
}

/* Rank 0 starts all its calls before any other rank starts one, and the last is finished by the close. */
CASE(files_start_collectives_without_waiting_for_other_ranks)
{
    enum { CALLS = 40, EACH = 700 };
    MPI_File files[] = {open_file(WORLD, "a", NEW_FILE, AGGREGATED),
                        open_file(WORLD, "b", NEW_FILE, AGGREGATED)};
    int *values = cyclic_values(CALLS * EACH, 1);
    MPI_Request requests[2][CALLS];
    set_cyclic_view(files[0], 1);
    set_cyclic_view(files[1], 1);
    if (rank > 0)
        MPI_Recv(NULL, 0, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    for (int turn = 0; turn < 2; turn++)
        for (int which = (turn + rank) % 2, i = 0; i < CALLS; i++)
            MPI_File_iwrite_all(files[which], values + (ptrdiff_t)i * EACH, EACH, MPI_INT,
                                &requests[which][i]);
    if (right > 0)
        MPI_Send(NULL, 0, MPI_INT, right, 0, WORLD);
    for (int i = CALLS - 1; i >= 0; i--)
        MPI_Wait(&requests[0][i], MPI_STATUS_IGNORE);
    MPI_File_close(&files[0]);
    MPI_File_close(&files[1]);
    MPI_Waitall(CALLS, requests[1], MPI_STATUSES_IGNORE);
    check_counts_up("a", ranks * CALLS * EACH);
    check_counts_up("b", ranks * CALLS * EACH);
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

static void check_pointers(MPI_File file, MPI_Offset own, MPI_Offset shared)
{
    MPI_Offset position;
    MPI_File_get_position(file, &position);
    CHECK_EQ(position, own);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQ(position, shared);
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

/* ---- Data representations ---- */

static MPI_Count extent_in(MPI_File file, MPI_Datatype type)
{
    MPI_Aint extent;
    MPI_Count large;
    MPI_File_get_type_extent(file, type, &extent);
    MPI_File_get_type_extent_c(file, type, &large);
    CHECK_EQ(extent, large);
    if (type != MPI_LONG)
        MPI_Type_free(&type);
    return large;
}

CASE(files_in_external32_are_big_endian)
{
    MPI_File file = open_file(WORLD, "a", NEW_FILE, AGGREGATED);
    MPI_Datatype tile, gaps, type;
    MPI_Type_create_subarray(1, &ranks, (int[]){1}, &rank, MPI_ORDER_C, MPI_LONG, &tile);
    MPI_Type_vector(3, 1, 2, MPI_LONG, &gaps);
    MPI_Type_commit(&gaps);
    MPI_File_set_view(file, 0, MPI_LONG, committed(tile), "external32", MPI_INFO_NULL);
    MPI_File_write_all(file, (long[]){0x01020300 + rank, 9, -2, 9, 5}, 1, gaps, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    unsigned char expected[3][ranks][4];
    for (int i = 0; i < ranks; i++) {
        memcpy(expected[0][i], (unsigned char[]){1, 2, 3, (unsigned char)i}, 4);
        memcpy(expected[1][i], (unsigned char[]){255, 255, 255, 254}, 4);
        memcpy(expected[2][i], (unsigned char[]){0, 0, 0, 5}, 4);
    }
    check_contents("a", expected, sizeof expected);
    check_pointers(file, 3, 0);

    /* The file now ends inside rank 0's third number. */
    MPI_File_set_size(file, 8L * ranks + 2);
    long found[] = {7, 7, 7, 7, 7};
    MPI_Status status;
    MPI_File_read_at_all(file, 0, found, 1, gaps, &status);
    CHECK_EQ(count_of(&status, gaps), 2);
    CHECK(memcmp(found, (long[]){0x01020300 + rank, 7, -2, 7, 7}, sizeof found) == 0);

    /* Displacements that count elements scale, and those that count bytes do not. */
    CHECK_EQ(extent_in(file, MPI_LONG), 4);
    CHECK_EQ(extent_in(file, tile), 4 * ranks);
#define CHECK_EXTENT(extent, constructor, ...) \
    CHECK_EQ((MPI_Type_##constructor(__VA_ARGS__, &type), extent_in(file, type)), extent)
    CHECK_EXTENT(20, dup, gaps);
    CHECK_EXTENT(40, contiguous, 2, gaps);
    CHECK_EXTENT(100, create_resized, gaps, 4, 100);
    CHECK_EXTENT(52, create_hvector, 2, 1, 32, gaps);
    CHECK_EXTENT(24, indexed, 2, (int[]){1, 2}, (int[]){0, 4}, MPI_LONG);
    CHECK_EXTENT(12, create_hindexed, 2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, MPI_LONG);
    CHECK_EXTENT(28, create_indexed_block_c, 2, 3, (MPI_Count[]){0, 4}, MPI_LONG);
    CHECK_EXTENT(52, create_hindexed_block, 2, 3, (MPI_Aint[]){0, 40}, MPI_LONG);
    CHECK_EXTENT(9, create_struct, 2, (int[]){1, 1}, (MPI_Aint[]){0, 8},
                 (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR});
    CHECK_EXTENT(140, create_subarray_c, 2, (MPI_Count[]){5, 7}, (MPI_Count[]){2, 2}, (MPI_Count[]){1, 1},
                 MPI_ORDER_C, MPI_LONG);
    const int cyclic[] = {MPI_DISTRIBUTE_CYCLIC}, two[] = {2};
    CHECK_EXTENT(44, create_darray, 2, 1, 1, (int[]){11}, cyclic, two, two, MPI_ORDER_C, MPI_LONG);
    CHECK_EXTENT(44, create_darray_c, 2, 1, 1, (MPI_Count[]){11}, cyclic, two, two, MPI_ORDER_C, MPI_LONG);
    MPI_File_close(&file);
    MPI_Type_free(&gaps);
}

/* A representation that keeps ints as three decimal digits. */
static int digits_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    *extent = *(int *)state;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int write_digits(void *data, MPI_Datatype type, int count, void *file, MPI_Offset position,
                        void *state)
{
    (void)type, (void)state;
    for (int i = 0; i < count; i++, file = (char *)file + 3) {
        char text[16];
        if (snprintf(text, sizeof text, "%03d", ((int *)data)[position + i]) != 3)
            return MPI_ERR_ARG;
        memcpy(file, text, 3);
    }
    return MPI_SUCCESS;
}

static int read_digits(void *data, MPI_Datatype type, MPI_Count count, void *file, MPI_Offset position,
                       void *state)
{
    (void)type, (void)state;
    const char *text = file;
    for (int i = 0; i < count; i++, text += 3)
        ((int *)data)[position + i] = (text[0] - '0') * 100 + (text[1] - '0') * 10 + text[2] - '0';
    return MPI_SUCCESS;
}

CASE(files_use_a_registered_representation)
{
    static int width = 3;
    OK(MPI_Register_datarep("to digits", MPI_CONVERSION_FN_NULL, write_digits, digits_extent, &width));
    OK(MPI_Register_datarep_c("from digits", read_digits, MPI_CONVERSION_FN_NULL_C, digits_extent, &width));
    CHECK_ERROR(MPI_Register_datarep("native", NULL, NULL, digits_extent, NULL), MPI_ERR_DUP_DATAREP,
                "native");
    MPI_File file = open_file(WORLD, "a", NEW_FILE, "");
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "to digits", MPI_INFO_NULL);
    MPI_File_write_at_all(file, 1, (int[]){123, 45}, rank == 0 ? 2 : 0, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    check_contents("a", "\0\0\000123045", 9);

    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_File_write_all(file, &(int){rank == 0 ? 1000 : 1}, 1, MPI_INT, NULL), MPI_ERR_CONVERSION,
                "the write function of \"to digits\"");
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_FLOAT, MPI_FLOAT, "to digits", MPI_INFO_NULL),
                MPI_ERR_CONVERSION, "the extent function");
    OK(MPI_File_set_view(file, 3, MPI_INT, MPI_INT, "from digits", MPI_INFO_NULL));
    int found[] = {7, 7, 7};
    MPI_Status status;
    MPI_Request request;
    REQUEST(read_all, found, 3, MPI_INT);
    CHECK(count_of(&status, MPI_INT) == 2 && found[0] == 123 && found[1] == 45 && found[2] == 7);
    OK(MPI_File_close(&file));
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
 * device.
 */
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
