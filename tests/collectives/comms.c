/* Making and freeing communicators. */
#include "tests/collectives/scenarios.h"

#include <limits.h>
#include <stdlib.h>

enum { MAX_RANKS = 64 };

struct members {
    int count;
    int ranks[MAX_RANKS];
};

/* The ranks from `first`, in steps of `step`, while they are in the world. */
static struct members every(int first, int step)
{
    struct members members = {0};
    CHECK(world_size <= MAX_RANKS);
    for (int rank = first; rank >= 0 && rank < world_size; rank += step)
        members.ranks[members.count++] = rank;
    return members;
}

/* Checks who is in it, and that messages and collectives find them. Then frees it. */
static void check_comm(rcoll_comm *comm, const struct members *members)
{
    int size = members->count;
    int rank = rcoll_rank(comm);
    CHECK_EQ(rcoll_size(comm), size);
    CHECK(rank >= 0 && rank < size);
    CHECK_EQ(members->ranks[rank], world_rank);
    int32_t gathered[MAX_RANKS];
    CHECK_OK(rcoll_allgather(&world_rank, gathered, 1, RCOLL_INT32, comm));
    for (int i = 0; i < size; i++) {
        CHECK_EQ(gathered[i], members->ranks[i]);
        CHECK_EQ(rcoll_world_rank(comm, i), members->ranks[i]);
        CHECK(strcmp(rcoll_path(comm, i), rcoll_path(RCOLL_WORLD, members->ranks[i])) == 0);
    }

    int got;
    rcoll_status status;
    CHECK_OK(rcoll_sendrecv(&world_rank, 1, (rank + 1) % size, 0, &got, 1, RCOLL_ANY_SOURCE, 0, RCOLL_INT32,
                            comm, &status));
    CHECK_EQ(status.bytes, sizeof got);
    CHECK_EQ(status.source, (rank + size - 1) % size);
    CHECK_EQ(got, members->ranks[status.source]);

    uint64_t state = mix(members->ranks[0], size);
    for (int i = 0; i < 10; i++) {
        struct test_case_spec spec = draw_spec(&state, comm, 64 * KIB);
        test_case_run(&spec);
    }
    CHECK_OK(rcoll_comm_free(comm));
}

void scenario_split(void)
{
    rcoll_comm *comm;
    struct members members = every(0, 1);
    CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &comm));
    check_comm(comm, &members);

    /* Equal keys keep the order. */
    members = every(world_rank % 3, 3);
    CHECK_OK(rcoll_comm_split(RCOLL_WORLD, INT_MAX - world_rank % 3, 7, &comm));
    check_comm(comm, &members);

    /* Keys so far apart that their difference overflows. */
    members = every(world_size - 1, -1);
    int key = world_rank == 0 ? INT_MAX : INT_MIN + world_size - world_rank;
    CHECK_OK(rcoll_comm_split(RCOLL_WORLD, 0, key, &comm));
    check_comm(comm, &members);

    members = every(1, 2);
    CHECK_OK(rcoll_comm_split(RCOLL_WORLD, world_rank % 2 ? 0 : RCOLL_NO_COLOR, 0, &comm));
    if (world_rank % 2)
        check_comm(comm, &members);
    else
        CHECK(comm == NULL);

    members = (struct members){1, {world_rank}};
    CHECK_OK(rcoll_comm_dup(rcoll_self(), &comm));
    check_comm(comm, &members);
}

/* Needs the paths of auto or shm, where the ranks of a host are those that share memory. */
void scenario_split_host(void)
{
    struct members members = {0};
    for (int rank = world_size - 1; rank >= 0; rank--)
        if (list_has("self,shm", rcoll_path(RCOLL_WORLD, rank)))
            members.ranks[members.count++] = rank;
    rcoll_comm *comm;
    CHECK_OK(rcoll_comm_split_host(RCOLL_WORLD, -world_rank, &comm));
    check_comm(comm, &members);
}

/* Only members call, and groups that overlap follow each other with the same tag. */
void scenario_create(void)
{
    for (int step = 1; step <= 3; step++)
        for (int last = world_size - 1; last >= 0 && last >= world_size - 2; last--) {
            struct members members = every(last, -step);
            if (world_rank > last || (last - world_rank) % step != 0)
                continue;
            rcoll_comm *comm;
            CHECK_OK(rcoll_comm_create(RCOLL_WORLD, members.ranks, members.count, 0, &comm));
            check_comm(comm, &members);
        }
}

/* The even ranks, reversed, join the odd ones. The leaders are not the first of their sides. */
void scenario_join(void)
{
    if (world_size < 2)
        return;
    struct members sides[] = {every((world_size - 1) / 2 * 2, -2), every(1, 2)};
    int mine = world_rank % 2;
    rcoll_comm *side, *joined;
    CHECK_OK(rcoll_comm_split(RCOLL_WORLD, mine, mine ? world_rank : -world_rank, &side));
    int leader = sides[mine].count - 1;
    int other_leader = sides[!mine].ranks[sides[!mine].count - 1];
    bool leading = rcoll_rank(side) == leader;
    CHECK_OK(rcoll_comm_join(side, leader, leading ? RCOLL_WORLD : NULL, leading ? other_leader : -7,
                             leading ? 42 : -7, &joined));
    CHECK_OK(rcoll_comm_free(side));

    int first = sides[0].ranks[0] < sides[1].ranks[0] ? 0 : 1;
    struct members members = sides[first];
    for (int i = 0; i < sides[!first].count; i++)
        members.ranks[members.count++] = sides[!first].ranks[i];
    check_comm(joined, &members);
}

/* Duplicates start without waiting for anyone, and finish in any order amid other calls. */
void scenario_idup(void)
{
    enum { COPIES = 4 };
    rcoll_comm *copies[COPIES];
    rcoll_request *requests[COPIES];
    if (world_rank > 0)
        CHECK_OK(rcoll_recv(NULL, 0, RCOLL_BYTE, world_rank - 1, 0, RCOLL_WORLD, NULL));
    for (int i = 0; i < COPIES; i++)
        CHECK_OK(rcoll_comm_idup(RCOLL_WORLD, &copies[i], &requests[i]));
    if (world_rank < world_size - 1)
        CHECK_OK(rcoll_send(NULL, 0, RCOLL_BYTE, world_rank + 1, 0, RCOLL_WORLD));
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    for (int i = 0; i < COPIES; i++)
        CHECK_OK(rcoll_wait(&requests[(i + world_rank) % COPIES], NULL));
    struct members members = every(0, 1);
    for (int i = 0; i < COPIES; i++)
        check_comm(copies[i], &members);
}

static void keep_left(const void *left, void *right, size_t count, void *context)
{
    (void)context;
    memcpy(right, left, count * sizeof(int));
}

/* Requests outlive their communicator and their operator. */
void scenario_free_pending(void)
{
    enum { TESTS = 20 };
    rcoll_comm *comm;
    rcoll_op *op;
    CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &comm));
    CHECK_OK(rcoll_op_create(keep_left, sizeof(int), NULL, &op));
    /* Each rank frees before the next starts, so its requests are certainly pending. */
    if (world_rank > 0)
        CHECK_OK(rcoll_recv(NULL, 0, RCOLL_BYTE, world_rank - 1, 0, RCOLL_WORLD, NULL));
    struct test_case tests[TESTS];
    uint64_t state = 0;
    for (int i = 0; i < TESTS; i++) {
        struct test_case_spec spec = draw_spec(&state, comm, 512 * KIB);
        spec.form = RCOLL_NONBLOCKING;
        test_case_open(&tests[i], &spec);
        test_case_start(&tests[i]);
    }
    int mine = 100 + world_rank, leftmost = 0, neighbour = 0;
    int next = (world_rank + 1) % world_size;
    rcoll_request *requests[3];
    CHECK_OK(rcoll_iallreduce(&mine, &leftmost, 1, RCOLL_INT32, op, comm, &requests[0]));
    CHECK_OK(rcoll_irecv(&neighbour, 1, RCOLL_INT32, next, 0, comm, &requests[1]));
    CHECK_OK(rcoll_issend(&mine, 1, RCOLL_INT32, (world_rank + world_size - 1) % world_size, 0, comm,
                          &requests[2]));
    CHECK_OK(rcoll_comm_free(comm));
    rcoll_op_free(op);
    if (next > 0)
        CHECK_OK(rcoll_send(NULL, 0, RCOLL_BYTE, next, 0, RCOLL_WORLD));

    CHECK_OK(rcoll_wait_all(requests, LENGTH(requests), NULL));
    CHECK_EQ(leftmost, 100);
    CHECK_EQ(neighbour, 100 + next);
    for (int i = 0; i < TESTS; i++) {
        test_case_finish(&tests[i]);
        test_case_close(&tests[i]);
    }
}

/* Ten thousand are alive at once, each with traffic of its own, in little memory. */
void scenario_many_comms(void)
{
    int count = 10000;
    rcoll_comm **comms = (rcoll_comm **)allocate(count, sizeof(rcoll_comm *));
    size_t before = heap_bytes();
    for (int i = 0; i < count; i++)
        CHECK_OK(i % 10 ? rcoll_comm_dup(comms[i / 2], &comms[i])
                        : rcoll_comm_split(RCOLL_WORLD, 0, 0, &comms[i]));
    size_t each = (heap_bytes() - before) / count;
    CHECK_THAT(each > 0 && each <= 2 * KIB, "a communicator takes %zu bytes", each);
    if (world_rank == 0)
        printf("a communicator takes %zu bytes\n", each);

    /* The same source and tag on all of them, with each hundred received in the opposite order. */
    for (int i = count - 1; i >= 0; i--)
        CHECK_OK(rcoll_send(&i, 1, RCOLL_INT32, (world_rank + 1) % world_size, 0, comms[i]));
    for (int n = 0; n < count; n++) {
        int i = count - 100 - n / 100 * 100 + n % 100;
        int got;
        CHECK_OK(rcoll_recv(&got, 1, RCOLL_INT32, RCOLL_ANY_SOURCE, RCOLL_ANY_TAG, comms[i], NULL));
        CHECK_EQ(got, i);
        if (i % 10 == 0 || i < 64) {
            CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &got, 1, RCOLL_INT32, RCOLL_SUM, comms[i]));
            CHECK_EQ(got, i * world_size);
        }
    }
    for (int i = 0; i < count; i++)
        CHECK_OK(rcoll_comm_free(comms[i]));
    free((void *)comms);
}
