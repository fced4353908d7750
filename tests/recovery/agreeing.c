/* Agreeing and shrinking. */
#include "rcoll_ext.h"
#include "tests/recovery/ranks.h"
#include "tests/support/heap.h"

#define WORLD MPI_COMM_WORLD

/* Each rank clears its own bit, so the result shows who has voted. */
static void expect_agreement(MPI_Comm comm, int expected, int voters)
{
    int flag = ~(1 << me);
    GIVES(MPIX_Comm_agree(comm, &flag), expected);
    CHECK_EQ(~flag, voters);
}

void agreeing(void)
{
    int voters = (1 << everyone) - 1;
    MPI_Comm comm = copy_of(WORLD);
    MPI_Group failed;
    expect_agreement(comm, MPI_SUCCESS, voters);
    /* Agreements have an order of their own, apart from that of collectives. */
    MPI_Request early;
    int flag = 1;
    if (me > 0)
        WORKS(MPI_Barrier(comm));
    WORKS(MPIX_Comm_iagree(comm, &flag, &early));
    if (me == 0)
        WORKS(MPI_Barrier(comm));
    WORKS(MPI_Wait(&early, MPI_STATUS_IGNORE));
    meet(comm);
    /* The others begin before they can have heard of the death. */
    if (me == 0)
        usleep(20000);
    die_if(0);
    voters &= ~1;
    expect_agreement(comm, MPIX_ERR_PROC_FAILED, voters);
    WORKS(MPIX_Comm_get_failed(comm, &failed));
    CHECK_EQ(last_of(failed), 0);

    WORKS(MPIX_Comm_revoke(comm));
    if (me != everyone - 1)
        WORKS(MPIX_Comm_failure_ack(comm));
    expect_agreement(comm, MPIX_ERR_PROC_FAILED, voters);
    WORKS(MPIX_Comm_failure_ack(comm));
    expect_agreement(comm, MPI_SUCCESS, voters);

    int flags[3];
    MPI_Request requests[3];
    for (int i = 0; i < 3; i++) {
        flags[i] = i | 8 << me;
        WORKS(MPIX_Comm_iagree(comm, &flags[i], &requests[i]));
    }
    WORKS(MPI_Comm_free(&comm));
    for (int i = 2; i >= 0; i--) {
        WORKS(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
        CHECK_EQ(flags[i], i);
    }
}

/* Rank 2 votes for itself and rank 3, and dies before it can pass the decision on. Rank 3 then has to get it
 * from rank 0, which has freed the communicator and is in finalize. Needs RCOLL_PROGRESS_THREAD=no. */
void agreeing_and_leaving(void)
{
    MPI_Comm comm = copy_of(WORLD);
    MPI_Request request;
    int flag = ~(1 << me);
    if (me == 2)
        WORKS(MPI_Recv(NULL, 0, MPI_INT, 3, 0, WORLD, MPI_STATUS_IGNORE));
    WORKS(MPIX_Comm_iagree(comm, &flag, &request));
    if (me == 3)
        WORKS(MPI_Send(NULL, 0, MPI_INT, 2, 0, WORLD));
    if (me == 2)
        usleep(100000);
    die_if(2);
    int code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    printf("decided %d %x\n", code, (unsigned)flag);
    WORKS(MPI_Comm_free(&comm));
}

/* ---- Shrinking ---- */

static double term(int rank)
{
    return (rank % 2 ? 1e16 : -1e16) / (rank + 3) + 0.1 * rank;
}

/* The brackets that every communicator of this size uses. */
static double tree_sum(int first, int count)
{
    int split = 1;
    while (2 * split < count)
        split *= 2;
    return count == 1 ? term(first) : tree_sum(first, split) + tree_sum(first + split, count - split);
}

static uint64_t board_bytes(void)
{
    uint64_t value = 0;
    const char *name;
    for (size_t i = 0; (name = rcoll_counter(i, &value)) && strcmp(name, "board_bytes") != 0;)
        i++;
    CHECK(name);
    return value;
}

/* Returns whether it used a board. */
static bool check_sum(MPI_Comm comm)
{
    uint64_t before = board_bytes();
    double sum = term(rank_in(comm));
    WORKS(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, comm));
    CHECK(sum == tree_sum(0, size_of(comm)));
    return board_bytes() > before;
}

static void replace_by_survivors(MPI_Comm *comm, bool blocks)
{
    MPI_Comm shrunk;
    MPI_Request request = MPI_REQUEST_NULL;
    WORKS(blocks ? MPIX_Comm_shrink(*comm, &shrunk) : MPIX_Comm_ishrink(*comm, &shrunk, &request));
    WORKS(MPI_Comm_free(comm));
    WORKS(MPI_Wait(&request, MPI_STATUS_IGNORE));
    *comm = shrunk;
}

/* The lowest rank dies, again and again. Each time the survivors go on with a split of a copy of the shrunk
 * communicator. */
void shrinking(void)
{
    MPI_Comm comm = copy_of(WORLD);
    bool has_board = check_sum(comm);
    for (int victim = 0; victim < everyone - 2; victim++) {
        meet(comm);
        die_if(victim);
        if (victim % 2) {
            int code = MPI_Barrier(comm);
            CHECK(code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_REVOKED);
            WORKS(MPIX_Comm_revoke(comm));
        }
        replace_by_survivors(&comm, victim < 2);
        CHECK_EQ(size_of(comm), everyone - victim - 1);
        CHECK_EQ(rank_in(comm), me - victim - 1);
        CHECK_EQ(check_sum(comm), has_board);
        MPI_Comm copy = copy_of(comm);
        WORKS(MPI_Comm_free(&comm));
        WORKS(MPI_Comm_split(copy, 0, me, &comm));
        WORKS(MPI_Comm_free(&copy));
        CHECK_EQ(check_sum(comm), has_board);
    }
    WORKS(MPI_Comm_free(&comm));
}

/* The groups are the even and the odd ranks, and rank 0 dies. */
void between_groups(void)
{
    MPI_Comm half, inter;
    int remote = 0, remotes = 0, count;
    for (int rank = 1 - me % 2; rank < everyone; rank += 2) {
        remote |= 1 << rank;
        remotes += rank > 0;
    }
    WORKS(MPI_Comm_split(WORLD, me % 2, 0, &half));
    WORKS(MPI_Intercomm_create(half, 0, WORLD, 1 - me % 2, 0, &inter));
    expect_agreement(inter, MPI_SUCCESS, remote);
    die_if(0);
    GIVES(MPI_Barrier(inter), MPIX_ERR_PROC_FAILED);
    GIVES(MPI_Allreduce(&me, &count, 1, MPI_INT, MPI_SUM, inter), MPIX_ERR_PROC_FAILED);
    expect_agreement(inter, MPIX_ERR_PROC_FAILED, remote & ~1);
    replace_by_survivors(&inter, false);
    CHECK_EQ(size_of(inter), everyone - 1 - remotes);
    CHECK_EQ(rank_in(inter), (me - 1) / 2);
    WORKS(MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, inter));
    CHECK_EQ(count, remotes);
    expect_agreement(inter, MPI_SUCCESS, remote & ~1);
    WORKS(MPI_Comm_free(&inter));
    WORKS(MPI_Comm_free(&half));
}

/* Not even the smallest block is lost in each round. */
static void check_no_leak(size_t before, size_t rounds)
{
    CHECK_THAT(heap_bytes() < before + rounds * 16, "the heap has grown from %zu to %zu bytes", before,
               heap_bytes());
}

/* Each round leaves unreceived messages, and a collective that only some ranks have begun. */
static void recover_once(int round)
{
    static int data[LONG];
    MPI_Comm comm;
    MPI_Request requests[3];
    WORKS(MPIX_Comm_shrink(WORLD, &comm));
    int next = (rank_in(comm) + 1) % size_of(comm);
    WORKS(MPI_Isend(data, 1, MPI_INT, next, 0, comm, &requests[0]));
    WORKS(MPI_Isend(data, LONG, MPI_INT, next, 0, comm, &requests[1]));
    requests[2] = MPI_REQUEST_NULL;
    if (rank_in(comm) == round % size_of(comm))
        WORKS(MPIX_Comm_revoke(comm));
    else
        WORKS(MPI_Ibarrier(comm, &requests[2]));
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    GIVES(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    if (requests[2] != MPI_REQUEST_NULL)
        GIVES(MPI_Wait(&requests[2], MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    replace_by_survivors(&comm, round % 2);
    check_sum(comm);
    WORKS(MPI_Comm_free(&comm));
}

void repeating(void)
{
    enum { WARM_UP = 50, ROUNDS = 400 };
    bool has_board = check_sum(WORLD);
    meet(WORLD);
    die_if(1);
    size_t before = 0;
    for (int round = -WARM_UP; round < ROUNDS; round++) {
        if (round == 0)
            before = heap_bytes();
        recover_once(round + WARM_UP);
    }
    MPI_Comm comm;
    WORKS(MPIX_Comm_shrink(WORLD, &comm));
    CHECK_EQ(check_sum(comm), has_board);
    WORKS(MPI_Comm_free(&comm));
    check_no_leak(before, ROUNDS);
}

/* Rank 0 needs no other to get a duplicate. It revokes that, of which the others know nothing. */
void repeating_in_vain(void)
{
    enum { WARM_UP = 1100, ROUNDS = 1000 };
    MPI_Comm comm = copy_of(WORLD);
    size_t before = 0;
    for (int round = -WARM_UP; round < ROUNDS; round++) {
        if (round == 0)
            before = heap_bytes();
        if (me == 0) {
            MPI_Comm copy = copy_of(comm);
            WORKS(MPIX_Comm_revoke(copy));
            WORKS(MPIX_Comm_revoke(comm));
            WORKS(MPI_Comm_free(&copy));
        } else {
            GIVES(MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
        }
        replace_by_survivors(&comm, true);
    }
    check_no_leak(before, ROUNDS);
    WORKS(MPI_Comm_free(&comm));
}

/* ---- The rest ---- */

void aborting(void)
{
    MPI_Comm pair;
    WORKS(MPI_Comm_split(WORLD, me / 2, 0, &pair));
    meet(WORLD);
    if (me == 1)
        MPI_Abort(pair, 3);
    await_deaths(WORLD, 2);
    CHECK(me >= 2);
    WORKS(MPI_Barrier(pair));
    WORKS(MPI_Comm_free(&pair));
}

/* Through the native API. */
void without_deaths(void)
{
    int *tolerant, found;
    WORKS(MPI_Comm_get_attr(WORLD, MPIX_FT, &tolerant, &found));
    printf("MPIX_FT is %d\n", found ? *tolerant : -1);
    rcoll_comm *comm, *shrunk;
    CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &comm));
    if (me == everyone - 1)
        CHECK_OK(rcoll_comm_revoke(comm));
    CHECK_FAILS(rcoll_barrier(comm), RCOLL_ERR_REVOKED);
    CHECK(strstr(rcoll_error_message(), "has revoked communicator"));
    CHECK_EQ(rcoll_comm_is_revoked(comm), 1);
    uint64_t flags = ~(UINT64_C(1) << (63 - me));
    CHECK_OK(rcoll_comm_agree(comm, &flags, NULL));
    CHECK(flags == UINT64_MAX >> everyone);
    CHECK_EQ(rcoll_comm_failed(comm, NULL, 0), 0);
    CHECK_EQ(rcoll_comm_acknowledge(comm, everyone), 0);
    CHECK_FAILS(rcoll_comm_acknowledge(comm, -1), RCOLL_ERR_ARGUMENT);
    CHECK_FAILS(rcoll_comm_agree(comm, NULL, NULL), RCOLL_ERR_ARGUMENT);
    CHECK_OK(rcoll_comm_shrink(comm, &shrunk, NULL));
    CHECK(rcoll_size(shrunk) == everyone && rcoll_rank(shrunk) == me);
    CHECK_OK(rcoll_barrier(shrunk));
    CHECK_OK(rcoll_comm_free(comm));
    CHECK_OK(rcoll_comm_free(shrunk));
}

/* Rank 1 finalizes in place of agreeing. */
void agreeing_with_nobody(void)
{
    if (me == 1)
        MPI_Finalize();
    else if (rcoll_comm_agree(RCOLL_WORLD, &(uint64_t){0}, NULL) == RCOLL_ERR_PEER)
        printf("%s\n", rcoll_error_message());
    if (me != 1)
        MPI_Finalize();
    exit(0);
}
