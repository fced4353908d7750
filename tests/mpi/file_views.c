/* Views of files, and the aggregators that serve collective calls on them. */
#include "tests/mpi/files.h"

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
