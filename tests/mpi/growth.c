/* Far more communicators, types, keys and codes than a program is likely to have. */
#include "tests/mpi/ranks.h"
#include "tests/support/heap.h"

enum { MANY = 20000 };

/* Level i adds the int i at an irregular place, in turn after and before the levels within it. */
static void check_chain_of_types(bool commit_each)
{
    static int from[3 * MANY + 3], packed[MANY + 1];
    MPI_Datatype type = MPI_INT, outer;
    size_t before = heap_bytes();
    for (int level = 1; level <= MANY; level++) {
        MPI_Aint offsets[2];
        MPI_Datatype types[2];
        int added = level % 2, place = 3 * level + level % 3;
        offsets[added] = (MPI_Aint)sizeof(int) * place;
        types[added] = MPI_INT;
        offsets[!added] = 0;
        types[!added] = type;
        MPI_Type_create_struct(2, (int[]){1, 1}, offsets, types, &outer);
        if (level > 1)
            MPI_Type_free(&type);
        type = commit_each ? committed(outer) : outer;
        from[place] = level;
        if (level % 1000 == 0)
            CHECK(heap_bytes() - before < (size_t)level * 1000);
    }
    MPI_Type_commit(&type);
    MPI_Type_dup(type, &outer);
    MPI_Type_free(&type);
    MPI_Sendrecv(from, 1, outer, 0, 0, packed, MANY + 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    for (int i = 0; i <= MANY; i++)
        CHECK_EQ(packed[i], i <= MANY / 2 ? MANY - 2 * i : 2 * (i - MANY / 2) - 1);
    MPI_Type_free(&outer);
}

CASE(a_long_chain_of_types_takes_linear_memory)
{
    /* With MALLOC_PERTURB_, a realloc beside the first chain's freed memory fills all of that again. */
    mallopt(M_PERTURB, 0);
    check_chain_of_types(false);
    check_chain_of_types(true);
}

CASE(a_deep_type_still_needs_its_commit)
{
    MPI_Datatype type, outer;
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    for (int level = 0; level < 100; level++) {
        MPI_Type_contiguous(1, type, &outer);
        MPI_Type_free(&type);
        type = outer;
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Send((int[3]){0}, 1, type, right, 0, WORLD), MPI_ERR_TYPE, "has not been committed");
    MPI_Type_free(&type);
}

CASE(equal_communicators_share_their_group)
{
    enum { COUNT = 200 };
    MPI_Comm comms[2][COUNT], original;
    size_t bytes[2];
    MPI_Comm_split(MPI_COMM_SELF, 0, 0, &original);
    for (int splits = 0; splits < 2; splits++) {
        size_t before = heap_bytes();
        for (int i = 0; i < COUNT; i++) {
            if (splits)
                MPI_Comm_split(MPI_COMM_SELF, 0, 0, &comms[splits][i]);
            else
                MPI_Comm_dup(original, &comms[splits][i]);
            MPI_Barrier(comms[splits][i]);
        }
        bytes[splits] = heap_bytes() - before;
    }
    CHECK_THAT(bytes[1] < bytes[0] + (size_t)COUNT * 64, "splits took %zu bytes, and duplicates %zu",
               bytes[1], bytes[0]);
    for (int i = 0; i < 2 * COUNT; i++)
        MPI_Comm_free(&comms[i % 2][i / 2]);
    MPI_Comm_free(&original);
}

CASE(five_ranks_keep_a_group_after_its_communicator)
{
    MPI_Group world, listed, group;
    MPI_Comm comm;
    int order[] = {3, 0, 4, 1, 2}, translated[5], gathered[5];
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 5, order, &listed);
    MPI_Comm_create_group(WORLD, listed, 0, &comm);
    MPI_Allgather(&rank, 1, MPI_INT, gathered, 1, MPI_INT, comm);
    MPI_Comm_group(comm, &group);
    MPI_Comm_free(&comm);
    MPI_Group_free(&listed);
    MPI_Group_translate_ranks(world, 5, order, group, translated);
    for (int i = 0; i < 5; i++) {
        CHECK_EQ(gathered[i], order[i]);
        CHECK_EQ(translated[i], i);
    }
    MPI_Group_free(&group);
    MPI_Group_free(&world);
}

CASE(many_attributes_keep_their_values)
{
    static int keys[MANY];
    MPI_Comm first, second;
    MPI_Comm_dup(MPI_COMM_SELF, &first);
    for (int i = 0; i < MANY; i++) {
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[i], NULL);
        MPI_Comm_set_attr(first, keys[i], &keys[i]);
    }
    MPI_Comm_dup(first, &second);
    for (int i = 0; i < MANY; i += 2)
        MPI_Comm_delete_attr(first, keys[i]);
    for (int i = 0; i < MANY; i++) {
        int *value, found;
        MPI_Comm_get_attr(first, keys[i], (void *)&value, &found);
        CHECK_EQ(found, i % 2);
        MPI_Comm_get_attr(second, keys[i], (void *)&value, &found);
        CHECK(found && value == &keys[i]);
    }
    MPI_Comm_free(&first);
    MPI_Comm_free(&second);

    int highest = keys[MANY - 1];
    for (int i = 0; i < MANY; i++)
        MPI_Comm_free_keyval(&keys[i]);
    for (int i = 0; i < MANY; i++) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keys[i], NULL);
        CHECK(keys[i] <= highest);
    }
}

static void check_nth_key(MPI_Info info, int number, int expected)
{
    char key[MPI_MAX_INFO_KEY];
    MPI_Info_get_nthkey(info, number, key);
    CHECK_EQ(strtol(key, NULL, 10), expected);
}

CASE(many_info_keys_keep_their_order)
{
    MPI_Info info, copy;
    char key[16];
    MPI_Info_create(&info);
    for (int i = 0; i < MANY; i++) {
        snprintf(key, sizeof key, "%d", i);
        MPI_Info_set(info, key, key);
    }
    MPI_Info_dup(info, &copy);
    for (int i = 0; i < MANY; i++) {
        check_nth_key(copy, MANY - 1 - i, MANY - 1 - i);
        check_nth_key(info, 0, i);
        snprintf(key, sizeof key, "%d", i);
        MPI_Info_delete(info, key);
    }
    for (int i = 0; i < MANY; i += 7)
        check_nth_key(copy, i, i);
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
}

CASE(many_error_codes_are_used_again)
{
    static int classes[MANY], codes[MANY];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < MANY; i++) {
            MPI_Add_error_class(&classes[i]);
            MPI_Add_error_code(classes[i], &codes[i]);
            CHECK(codes[i] <= MPI_ERR_LASTCODE + 2 * MANY);
        }
        CHECK_ERROR(MPI_Remove_error_class(classes[5]), MPI_ERR_ARG, "still has code");
        for (int i = 0; i < MANY; i++) {
            int error_class;
            MPI_Error_class(codes[i], &error_class);
            CHECK_EQ(error_class, classes[i]);
            CHECK_EQ(MPI_Remove_error_code(codes[i]), MPI_SUCCESS);
            CHECK_EQ(MPI_Remove_error_class(classes[i]), MPI_SUCCESS);
        }
    }
}
