/* Groups, communicators, topologies and what is cached on them. */
#include "tests/mpi/ranks.h"

static int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

static int rank_in(MPI_Comm comm)
{
    int mine;
    MPI_Comm_rank(comm, &mine);
    return mine;
}

/* `members` has a digit for each rank of the world. Frees the group. */
static void check_group(MPI_Group group, const char *members)
{
    MPI_Group world;
    int size, translated[5];
    MPI_Comm_group(WORLD, &world);
    MPI_Group_size(group, &size);
    CHECK_EQ(size, strlen(members));
    MPI_Group_translate_ranks(group, size, (int[]){0, 1, 2, 3, 4}, world, translated);
    for (int i = 0; i < size; i++)
        CHECK_EQ(translated[i], members[i] - '0');
    MPI_Group_free(&group);
    MPI_Group_free(&world);
}

/* Frees the communicator. */
static void check_comm(MPI_Comm comm, const char *members, const char *remote_members)
{
    MPI_Group group;
    int inter;
    MPI_Comm_test_inter(comm, &inter);
    CHECK_EQ(inter, remote_members != NULL);
    CHECK_EQ(members[rank_in(comm)] - '0', rank);
    MPI_Comm_group(comm, &group);
    check_group(group, members);
    if (remote_members) {
        MPI_Comm_remote_group(comm, &group);
        check_group(group, remote_members);
    }
    MPI_Comm_free(&comm);
}

static MPI_Group group_of(const char *members)
{
    MPI_Group world, group;
    int chosen[5], count = 0;
    for (; members[count]; count++)
        chosen[count] = members[count] - '0';
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, chosen, &group);
    MPI_Group_free(&world);
    return group;
}

CASE(five_ranks_form_groups)
{
    MPI_Group a = group_of("3104"), b = group_of("021"), made;
    MPI_Group_union(a, b, &made);
    check_group(made, "31042");
    MPI_Group_intersection(a, b, &made);
    check_group(made, "10");
    MPI_Group_difference(a, a, &made);
    CHECK(made == MPI_GROUP_EMPTY);
    MPI_Group_range_incl(a, 2, (int[][3]){{3, 0, -2}, {0, 0, 1}}, &made);
    check_group(made, "413");
    MPI_Group_excl(a, 2, (int[]){2, 0}, &made);
    check_group(made, "14");
    MPI_Group_free(&a);
    MPI_Group_free(&b);
}

CASE(five_ranks_form_communicators)
{
    const char *members = rank % 2 ? "31" : "420";
    MPI_Group group = group_of(members);
    MPI_Comm comm;
    MPI_Request request;
    int result;
    MPI_Comm_split(WORLD, rank % 2, -rank, &comm);
    check_comm(comm, members, NULL);
    MPI_Comm_create(WORLD, group, &comm);
    check_comm(comm, members, NULL);
    MPI_Comm_create_group(WORLD, group, 9, &comm);
    check_comm(comm, members, NULL);
    MPI_Comm_create_from_group(group, "half", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    check_comm(comm, members, NULL);
    MPI_Comm_split_type(WORLD, rank ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, -rank, MPI_INFO_NULL, &comm);
    if (rank)
        check_comm(comm, "4321", NULL);
    else
        CHECK(comm == MPI_COMM_NULL);
    MPI_Comm_idup(WORLD, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_compare(WORLD, comm, &result);
    CHECK_EQ(result, MPI_CONGRUENT);
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(comm)) == comm);
    check_comm(comm, "01234", NULL);
    MPI_Group_free(&group);
}

CASE(five_ranks_form_intercommunicators)
{
    bool odd = rank % 2;
    const char *mine = odd ? "13" : "024", *theirs = odd ? "024" : "13";
    MPI_Comm side, inter, made;
    MPI_Comm_split(WORLD, odd, 0, &side);
    MPI_Intercomm_create(side, 1, rank_in(side) == 1 ? WORLD : MPI_COMM_NULL, odd ? 2 : 3, 5, &inter);

    MPI_Request sends[3];
    int peers = (int)strlen(theirs), from;
    for (int peer = 0; peer < peers; peer++)
        MPI_Isend(&rank, 1, MPI_INT, peer, 0, inter, &sends[peer]);
    for (int peer = 0; peer < peers; peer++) {
        MPI_Status status;
        MPI_Recv(&from, 1, MPI_INT, MPI_ANY_SOURCE, 0, inter, &status);
        CHECK_EQ(theirs[status.MPI_SOURCE] - '0', from);
    }
    MPI_Waitall(peers, sends, MPI_STATUSES_IGNORE);

    MPI_Intercomm_merge(inter, !odd, &made);
    check_comm(made, "13024", NULL);
    MPI_Comm_dup(inter, &made);
    check_comm(made, mine, theirs);
    MPI_Comm_split(inter, rank == 2, -rank, &made);
    if (rank == 2)
        CHECK(made == MPI_COMM_NULL);
    else
        check_comm(made, odd ? "31" : "40", odd ? "40" : "31");
    MPI_Group local = group_of(mine), remote = group_of(theirs);
    MPI_Intercomm_create_from_groups(local, 1, remote, 1, "both", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
    CHECK_ERROR(MPI_Bcast(NULL, 0, MPI_INT, ranks, made), MPI_ERR_ROOT, "MPI_Bcast");
    check_comm(made, mine, theirs);
    check_comm(inter, mine, theirs);
    MPI_Comm_free(&side);
    MPI_Group_free(&local);
    MPI_Group_free(&remote);
}

CASE(five_ranks_form_topologies)
{
    MPI_Comm grid, row, graph;
    int found[4], source, dest;
    MPI_Cart_create(WORLD, 2, (int[]){2, 2}, (int[]){true, false}, true, &grid);
    if (rank == 4) {
        CHECK(grid == MPI_COMM_NULL);
    } else {
        MPI_Cart_shift(grid, 0, -3, &source, &dest);
        CHECK(source == (rank ^ 2) && dest == source);
        MPI_Cart_shift(grid, 1, 1, &source, &dest);
        CHECK(rank % 2 ? source == rank - 1 && dest == MPI_PROC_NULL
                       : source == MPI_PROC_NULL && dest == rank + 1);
        MPI_Cart_rank(grid, (int[]){-1, 1}, &dest);
        CHECK_EQ(dest, 3);
        MPI_Cart_sub(grid, (int[]){true, false}, &row);
        MPI_Cart_get(row, 1, &found[0], &found[1], &found[2]);
        CHECK(found[0] == 2 && found[1] && found[2] == rank / 2 && size_of(row) == 2);
        check_comm(row, rank % 2 ? "13" : "02", NULL);
        MPI_Comm_free(&grid);
    }

    MPI_Graph_create(WORLD, 5, (int[]){4, 5, 6, 7, 8}, (int[]){4, 3, 2, 1, 0, 0, 0, 0}, false, &graph);
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, found, 1, MPI_INT, graph);
    CHECK(rank ? found[0] == 0 : found[0] == 4 && found[3] == 1);
    MPI_Comm_free(&graph);

    MPI_Dist_graph_create_adjacent(WORLD, 1, &left, &left, 1, &right, &rank, MPI_INFO_NULL, false, &graph);
    MPI_Comm_dup(graph, &row);
    MPI_Comm_free(&graph);
    MPI_Dist_graph_neighbors(row, 1, &found[0], &found[1], 1, &found[2], &found[3]);
    CHECK(found[0] == left && found[1] == left && found[2] == right && found[3] == rank);
    MPI_Comm_free(&row);
}

CASE(grids_are_as_square_as_can_be)
{
    static const int shapes[][4] = {{1, 1, 1, 1},
                                    {7, 7, 1, 1},
                                    {72, 6, 4, 3},
                                    {360, 9, 8, 5},
                                    {4096, 16, 16, 16},
                                    {2147483647, 2147483647, 1, 1},
                                    {2095133040, 1292, 1287, 1260}};
    for (int i = 0; i < (int)LENGTH(shapes); i++) {
        int dims[3] = {0};
        MPI_Dims_create(shapes[i][0], 3, dims);
        CHECK_THAT(memcmp(dims, &shapes[i][1], sizeof dims) == 0, "%d x %d x %d", dims[0], dims[1], dims[2]);
    }
    int dims[40] = {0, 3};
    MPI_Dims_create(24, (int)LENGTH(dims), dims);
    CHECK(dims[0] == 2 && dims[1] == 3 && dims[3] == 2 && dims[4] == 1 && dims[39] == 1);
}

static char deletions[8];

static int note_deletion(MPI_Comm comm, int keyval, void *value, void *state)
{
    (void)comm, (void)keyval, (void)state;
    int finalized;
    MPI_Finalized(&finalized);
    CHECK(!finalized);
    deletions[strlen(deletions)] = *(char *)value;
    return MPI_SUCCESS;
}

static void check_deletions(void)
{
    CHECK_THAT(strcmp(deletions, "abcb") == 0, "the deletions were %s", deletions);
}

CASE(attributes_are_copied_and_deleted_newest_first)
{
    int copied, private, flag, *limit;
    char *value;
    MPI_Comm copy;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_deletion, &copied, NULL);
    MPI_Keyval_create(MPI_NULL_COPY_FN, note_deletion, &private, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, copied, "a");
    MPI_Comm_set_attr(MPI_COMM_SELF, copied, "b");
    MPI_Attr_put(MPI_COMM_SELF, private, "c");
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Comm_get_attr(copy, private, &value, &flag);
    CHECK(!flag);
    MPI_Comm_get_attr(copy, copied, &value, &flag);
    CHECK(flag && *value == 'b');
    MPI_Comm_get_attr(copy, MPI_TAG_UB, &limit, &flag);
    CHECK(flag && *limit == INT32_MAX);
    MPI_Comm_free_keyval(&copied);
    MPI_Comm_free_keyval(&private);
    MPI_Comm_free(&copy);
    atexit(check_deletions);
}

CASE(info_keeps_pairs_and_hints)
{
    MPI_Info info, copy;
    MPI_Comm comm;
    char text[MPI_MAX_INFO_KEY];
    int length = 3, flag, count;
    MPI_Info_create(&info);
    MPI_Info_set(info, "gone", "soon");
    MPI_Info_set(info, "mpi_assert_no_any_tag", "false");
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(copy, "gone");
    MPI_Info_get_nkeys(copy, &count);
    MPI_Info_get_nthkey(copy, 0, text);
    CHECK(count == 1 && strcmp(text, "mpi_assert_no_any_tag") == 0);
    MPI_Comm_dup_with_info(WORLD, info, &comm);
    MPI_Info_free(&info);
    MPI_Comm_get_info(comm, &info);
    MPI_Info_get_string(info, "mpi_assert_no_any_tag", &length, text, &flag);
    CHECK(flag && length == 5 && strcmp(text, "tr") == 0);
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
    MPI_Comm_free(&comm);
}
