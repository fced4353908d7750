/* Datatypes, against a model that simply lists every basic element. */
#include "tests/mpi/ranks.h"

enum { MOST_ELEMENTS = 4096 };

struct model {
    MPI_Datatype type;
    int count;
    struct {
        MPI_Aint offset;
        int bytes;
    } elements[MOST_ELEMENTS];
};

static MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lb, extent;
    MPI_Type_get_extent(type, &lb, &extent);
    return extent;
}

static void repeat(struct model *model, const struct model *child, MPI_Aint offset, int count)
{
    for (int i = 0; i < count; i++) {
        for (int e = 0; e < child->count; e++) {
            CHECK(model->count < MOST_ELEMENTS);
            model->elements[model->count] = child->elements[e];
            model->elements[model->count++].offset += offset + i * extent_of(child->type);
        }
    }
}

static void discard(struct model *model)
{
    int integers, addresses, types, combiner;
    MPI_Type_get_envelope(model->type, &integers, &addresses, &types, &combiner);
    if (combiner != MPI_COMBINER_NAMED)
        MPI_Type_free(&model->type);
    free(model);
}

static struct model *random_model(int depth)
{
    struct model *model = calloc(1, sizeof *model);
    CHECK(model);
    if (depth == 0) {
        static const MPI_Datatype basics[5] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE,
                                               MPI_C_DOUBLE_COMPLEX};
        model->type = basics[draw(0, 4)];
        MPI_Type_size(model->type, &model->elements[model->count++].bytes);
        return model;
    }
    struct model *child = random_model(depth - 1), *other = random_model(draw(0, depth - 1));
    MPI_Aint unit = extent_of(child->type);
    int count = draw(0, 9) ? draw(1, 3) : 0, stride = draw(-4, 4);
    int lengths[] = {draw(0, 3), draw(1, 2), draw(0, 2)}, places[] = {draw(-3, 3), draw(0, 5), draw(-5, 9)};
    MPI_Aint addresses[] = {draw(-9, 9), draw(0, 40), draw(0, 99)};
    switch (draw(0, 6)) {
    case 0:
        MPI_Type_contiguous(count, child->type, &model->type);
        repeat(model, child, 0, count);
        break;
    case 1:
        MPI_Type_vector(count, lengths[0], stride, child->type, &model->type);
        for (int i = 0; i < count; i++)
            repeat(model, child, i * stride * unit, lengths[0]);
        break;
    case 2:
        MPI_Type_create_hvector(count, lengths[1], addresses[1], child->type, &model->type);
        for (int i = 0; i < count; i++)
            repeat(model, child, i * addresses[1], lengths[1]);
        break;
    case 3:
        MPI_Type_indexed(count, lengths, places, child->type, &model->type);
        for (int i = 0; i < count; i++)
            repeat(model, child, places[i] * unit, lengths[i]);
        break;
    case 4:
        MPI_Type_create_hindexed_block(count, lengths[1], addresses, child->type, &model->type);
        for (int i = 0; i < count; i++)
            repeat(model, child, addresses[i], lengths[1]);
        break;
    case 5:
        MPI_Type_create_struct(count, lengths, addresses,
                               (MPI_Datatype[]){child->type, other->type, child->type}, &model->type);
        for (int i = 0; i < count; i++)
            repeat(model, i == 1 ? other : child, addresses[i], lengths[i]);
        break;
    default:
        MPI_Type_create_resized(child->type, addresses[0], draw(-8, 40), &model->type);
        repeat(model, child, 0, 1);
    }
    discard(child);
    discard(other);
    return model;
}

/* Sends `whole` as `count` of `type`, and receives a part of it that ends after some element. */
static void check_against(const struct model *whole, MPI_Datatype type, int count)
{
    MPI_Aint low = 0, high = 1;
    int bytes = 0;
    for (int e = 0; e < whole->count; e++) {
        MPI_Aint start = whole->elements[e].offset, end = start + whole->elements[e].bytes;
        low = start < low ? start : low;
        high = end > high ? end : high;
        bytes += whole->elements[e].bytes;
    }
    size_t span = (size_t)(high - low);
    char *memory = calloc(3, span), *packed = malloc((size_t)bytes + 1);
    CHECK(memory && packed);
    char *source = memory - low, *actual = source + span, *expected = actual + span;
    for (size_t i = 0; i < span; i++)
        memory[i] = (char)(i % 251 + 1);

    int position = 0, kept = draw(0, whole->count), kept_bytes = 0;
    MPI_Pack(source, count, type, packed, bytes, &position, WORLD);
    CHECK_EQ(position, bytes);
    position = 0;
    for (int e = 0; e < whole->count; position += whole->elements[e++].bytes) {
        CHECK(memcmp(packed + position, source + whole->elements[e].offset, whole->elements[e].bytes) == 0);
        if (e < kept) {
            memcpy(expected + whole->elements[e].offset, packed + position, whole->elements[e].bytes);
            kept_bytes += whole->elements[e].bytes;
        }
    }

    MPI_Status status;
    int elements;
    MPI_Sendrecv(packed, kept_bytes, MPI_PACKED, 0, 0, actual, count, type, 0, 0, MPI_COMM_SELF, &status);
    CHECK(memcmp(actual + low, expected + low, span) == 0);
    MPI_Get_elements(&status, type, &elements);
    CHECK_EQ(elements, kept);
    MPI_Status_set_elements(&status, type, kept);
    MPI_Get_count(&status, MPI_BYTE, &position);
    CHECK_EQ(position, kept_bytes);
    free(memory);
    free(packed);
}

CASE(random_types_match_the_model)
{
    for (int round = 0; round < 3000; round++) {
        struct model *model = random_model(draw(1, 3)), *whole = calloc(1, sizeof *whole);
        int count = draw(0, 3);
        CHECK(whole);
        repeat(whole, model, 0, count);
        check_against(whole, committed(model->type), count);
        discard(model);
        free(whole);
    }
}

CASE(runs_of_every_length_are_packed)
{
    static struct model whole;
    for (int length = 1; length < 140; length++) {
        MPI_Datatype type;
        MPI_Type_vector(5, length, length + 3, MPI_CHAR, &type);
        for (whole.count = 0; whole.count < 5 * length; whole.count++) {
            whole.elements[whole.count].offset = whole.count + whole.count / length * 3;
            whole.elements[whole.count].bytes = 1;
        }
        check_against(&whole, committed(type), 1);
        MPI_Type_free(&type);
    }
}

CASE(array_parts_match_the_model)
{
    static struct model whole;
    for (int round = 0; round < 400; round++) {
        int sizes[3], subsizes[3], starts[3], grid[3], runs[3], distributions[3], arguments[3];
        for (int d = 0; d < 3; d++) {
            sizes[d] = draw(1, 7);
            starts[d] = draw(0, sizes[d] - 1);
            subsizes[d] = draw(0, sizes[d] - starts[d]);
            distributions[d] =
                (int[]){MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}[draw(0, 2)];
            grid[d] = draw(1, 3);
            bool cyclic = distributions[d] == MPI_DISTRIBUTE_CYCLIC;
            runs[d] = cyclic ? draw(1, 3) : (sizes[d] + grid[d] - 1) / grid[d];
            if (distributions[d] == MPI_DISTRIBUTE_NONE)
                runs[d] = sizes[d];
            arguments[d] = cyclic ? runs[d] : MPI_DISTRIBUTE_DFLT_DARG;
        }
        bool distributed = round % 2, fortran = draw(0, 1);
        int order = fortran ? MPI_ORDER_FORTRAN : MPI_ORDER_C, cells = sizes[0] * sizes[1] * sizes[2];
        int place[] = {draw(0, grid[0] - 1), draw(0, grid[1] - 1), draw(0, grid[2] - 1)};
        MPI_Datatype type;
        if (distributed)
            MPI_Type_create_darray(grid[0] * grid[1] * grid[2],
                                   (place[0] * grid[1] + place[1]) * grid[2] + place[2], 3, sizes,
                                   distributions, arguments, grid, order, MPI_INT, &type);
        else
            MPI_Type_create_subarray(3, sizes, subsizes, starts, order, MPI_INT, &type);

        whole.count = 0;
        for (int cell = 0; cell < 2 * cells; cell++) {
            bool mine = true;
            for (int i = 0, rest = cell; i < 3; i++) {
                int d = fortran ? i : 2 - i, at = rest % sizes[d];
                rest /= sizes[d];
                mine &= distributed ? at / runs[d] % grid[d] == place[d]
                                    : at >= starts[d] && at < starts[d] + subsizes[d];
            }
            whole.elements[whole.count].offset = cell * (MPI_Aint)sizeof(int);
            whole.elements[whole.count].bytes = sizeof(int);
            whole.count += mine;
        }
        check_against(&whole, committed(type), 2);
        MPI_Type_free(&type);
    }
}

static void check_bounds(MPI_Datatype type, MPI_Count lb, MPI_Count extent, MPI_Count true_lb,
                         MPI_Count true_extent)
{
    MPI_Count actual[4];
    MPI_Type_get_extent_c(type, &actual[0], &actual[1]);
    MPI_Type_get_true_extent_x(type, &actual[2], &actual[3]);
    CHECK_THAT(memcmp(actual, (MPI_Count[]){lb, extent, true_lb, true_extent}, sizeof actual) == 0,
               "bounds are %lld %lld %lld %lld", (long long)actual[0], (long long)actual[1],
               (long long)actual[2], (long long)actual[3]);
}

CASE(bounds_follow_the_standard)
{
    MPI_Datatype padded, backwards, resized, sticky;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR},
                           &padded);
    check_bounds(padded, 0, 16, 0, 9);
    MPI_Type_vector(3, 1, -2, padded, &backwards);
    check_bounds(backwards, -64, 80, -64, 73);
    MPI_Type_create_resized(MPI_INT, -3, 9, &resized);
    MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 40}, (MPI_Datatype[]){resized, MPI_DOUBLE},
                           &sticky);
    check_bounds(sticky, -3, 18, 0, 48);
    check_bounds(MPI_SHORT_INT, 0, 8, 0, 8);
    check_bounds(MPI_DOUBLE_INT, 0, 16, 0, 12);
    for (int i = 0; i < 4; i++)
        MPI_Type_free(&(MPI_Datatype[]){padded, backwards, resized, sticky}[i]);
}

CASE(huge_types_cost_nothing)
{
    const MPI_Count many = (MPI_Count)1 << 28;
    MPI_Datatype row, plane, too_big;
    MPI_Type_vector_c(many, 1, 2, MPI_SHORT, &row);
    MPI_Type_contiguous_c(many, row, &plane);
    MPI_Count size, counts[4];
    int small, combiner;
    MPI_Type_size_c(plane, &size);
    MPI_Type_size(plane, &small);
    CHECK_EQ(size, 2 * many * many);
    CHECK_EQ(small, MPI_UNDEFINED);

    MPI_Status status;
    MPI_Status_set_elements_c(&status, plane, many * 5 + 3);
    MPI_Get_count_c(&status, MPI_SHORT, &size);
    CHECK_EQ(size, many * 5 + 3);

    MPI_Type_get_envelope_c(row, &counts[0], &counts[1], &counts[2], &counts[3], &combiner);
    CHECK(combiner == MPI_COMBINER_VECTOR && counts[0] == 0 && counts[2] == 3 && counts[3] == 1);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Type_get_envelope(row, &small, &small, &small, &combiner), MPI_ERR_TYPE, "_c form");
    CHECK_ERROR(MPI_Type_contiguous(1000, plane, &too_big), MPI_ERR_VALUE_TOO_LARGE, "64 bits");
    MPI_Type_free(&row);
    MPI_Type_free(&plane);
}

CASE(contents_outlive_their_handles)
{
    MPI_Datatype inner = spaced_int(), outer, found;
    MPI_Type_create_hindexed(2, (int[]){3, 0}, (MPI_Aint[]){-8, 80}, inner, &outer);
    MPI_Type_free(&inner);
    int integers[3];
    MPI_Aint addresses[2];
    MPI_Type_get_contents(outer, 3, 2, 1, integers, addresses, &found);
    CHECK(integers[0] == 2 && integers[1] == 3 && integers[2] == 0 && addresses[0] == -8 &&
          addresses[1] == 80);
    MPI_Type_free(&outer);
    check_bounds(found, 0, 8, 0, 4);
    MPI_Type_free(&found);
}

CASE(external32_is_big_endian)
{
    struct record {
        long number;
        float real;
        long double precise;
    } record = {-2, 1.5F, -2.5L}, back = {0};
    static const unsigned char expected[24] = {0xff, 0xff, 0xff, 0xfe, 0x3f, 0xc0, 0, 0, 0xc0, 0, 0x40};
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){1, 1, 1},
                           (MPI_Aint[]){0, offsetof(struct record, real), offsetof(struct record, precise)},
                           (MPI_Datatype[]){MPI_LONG, MPI_FLOAT, MPI_LONG_DOUBLE}, &type);
    unsigned char packed[sizeof expected];
    MPI_Aint size, position = 0;
    MPI_Pack_external_size("external32", 1, committed(type), &size);
    CHECK_EQ(size, sizeof expected);
    MPI_Pack_external("external32", &record, 1, type, packed, size, &position);
    CHECK(memcmp(packed, expected, sizeof expected) == 0);
    position = 0;
    MPI_Unpack_external("external32", packed, size, &position, &back, 1, type);
    CHECK(back.number == -2 && back.real == 1.5F && back.precise == -2.5L);
    MPI_Type_free(&type);
}

CASE(every_constructor_rounds_the_extent_up_to_the_alignment)
{
    MPI_Datatype types[3];
    MPI_Type_create_hvector(2, 1, 5, MPI_INT, &types[0]);
    MPI_Type_create_hindexed(2, (int[]){1, 1}, (MPI_Aint[]){0, 5}, MPI_INT, &types[1]);
    MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){0, 5}, MPI_INT, &types[2]);
    for (size_t i = 0; i < LENGTH(types); i++) {
        check_bounds(types[i], 0, 12, 0, 9);
        MPI_Type_free(&types[i]);
    }
}

CASE(a_synonym_has_the_main_name)
{
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Type_get_name(MPI_C_FLOAT_COMPLEX, name, &(int){0});
    CHECK(strcmp(name, "MPI_C_COMPLEX") == 0);
}

CASE(fortran_kinds_are_found)
{
    MPI_Datatype half, real, again;
    int size;
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 2, &half);
    MPI_Type_create_f90_real(MPI_UNDEFINED, 1, &real);
    MPI_Type_create_f90_real(MPI_UNDEFINED, 1, &again);
    MPI_Type_size(real, &size);
    CHECK(half == MPI_REAL2 && real == again && size == 4);
}

/* Nothing that walks the type may use stack in proportion to its depth. */
CASE(types_nest_to_any_depth)
{
    enum { DEPTH = 100000 };
    static int from[2 * DEPTH + 1], to[2 * DEPTH + 1], packed[DEPTH + 1];
    MPI_Datatype type = MPI_INT, outer;
    for (int level = 1; level <= DEPTH; level++) {
        MPI_Aint offsets[2] = {0, level * (MPI_Aint)sizeof(int[2])};
        MPI_Type_create_struct(2, (int[]){1, 1}, offsets, (MPI_Datatype[]){type, MPI_INT}, &outer);
        if (level > 1)
            MPI_Type_free(&type);
        type = outer;
    }
    for (int i = 0; i <= 2 * DEPTH; i++)
        from[i] = i + 1;
    MPI_Type_commit(&type);
    for (int external = 0; external < 2; external++) {
        memset(to, 0, sizeof to);
        if (external) {
            MPI_Pack_external("external32", from, 1, type, packed, sizeof packed, &(MPI_Aint){0});
            MPI_Unpack_external("external32", packed, sizeof packed, &(MPI_Aint){0}, to, 1, type);
        } else {
            MPI_Sendrecv(from, 1, type, right, 0, to, 1, type, left, 0, WORLD, MPI_STATUS_IGNORE);
        }
        for (int i = 0; i <= 2 * DEPTH; i++)
            CHECK_EQ(to[i], i % 2 ? 0 : i + 1);
    }
    MPI_Type_free(&type);
}
