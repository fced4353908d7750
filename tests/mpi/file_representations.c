/* Files whose data is converted: external32, and representations that a program registers. */
#include "tests/mpi/files.h"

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
