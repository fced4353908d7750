/* Calls that one rank never joins, because it dies or revokes the communicator. */
#include "tests/recovery/ranks.h"

#define WORLD MPI_COMM_WORLD

enum collective { BARRIER, ALLREDUCE, ALLTOALL, ALLGATHER, BCAST, COLLECTIVES };
enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
enum { CALLS = COLLECTIVES * FORMS * 2, UNTOUCHED = 0x5a };

struct call {
    enum collective collective;
    enum form form;
    int count; /* for each rank */
    MPI_Comm comm;
    MPI_Request request;
    int *in, *out;
    size_t bytes;
};

#define IN_ITS_FORM(call, name, nonblocking, ...)                               \
    ((call)->form == BLOCKING      ? name(__VA_ARGS__)                          \
     : (call)->form == NONBLOCKING ? nonblocking(__VA_ARGS__, &(call)->request) \
                                   : name##_init(__VA_ARGS__, MPI_INFO_NULL, &(call)->request))

static int issue(struct call *call, int root)
{
    int *in = call->in, *out = call->out, count = call->count;
    MPI_Comm comm = call->comm;
    switch (call->collective) {
    case BARRIER: return IN_ITS_FORM(call, MPI_Barrier, MPI_Ibarrier, comm);
    case ALLREDUCE:
        return IN_ITS_FORM(call, MPI_Allreduce, MPI_Iallreduce, in, out, count, MPI_INT, MPI_SUM, comm);
    case ALLTOALL:
        return IN_ITS_FORM(call, MPI_Alltoall, MPI_Ialltoall, in, count, MPI_INT, out, count, MPI_INT, comm);
    case ALLGATHER:
        return IN_ITS_FORM(call, MPI_Allgather, MPI_Iallgather, in, count, MPI_INT, out, count, MPI_INT,
                           comm);
    default: return IN_ITS_FORM(call, MPI_Bcast, MPI_Ibcast, out, count, MPI_INT, root, comm);
    }
}

/* Each has a communicator of its own, so that it is the first there to fail. */
static void prepare(struct call calls[CALLS], int root)
{
    for (int i = 0; i < CALLS; i++) {
        struct call *call = &calls[i];
        *call = (struct call){i % COLLECTIVES, i / COLLECTIVES % FORMS, i < CALLS / 2 ? 1 : LONG / 6,
                              copy_of(WORLD), .request = MPI_REQUEST_NULL};
        call->bytes = (size_t)call->count * (size_t)everyone * sizeof(int);
        call->in = calloc(1, call->bytes);
        call->out = calloc(1, call->bytes);
        CHECK(call->in && call->out);
        if (call->form == PERSISTENT)
            WORKS(issue(call, root));
    }
    meet(WORLD);
}

static void expect_failure(struct call *call, int root, int expected)
{
    if (call->form == BLOCKING) {
        GIVES(issue(call, root), expected);
    } else {
        WORKS(call->form == PERSISTENT ? MPI_Start(&call->request) : issue(call, root));
        GIVES(MPI_Wait(&call->request, MPI_STATUS_IGNORE), expected);
    }
    free(call->in);
    call->in = NULL;
    memset(call->out, UNTOUCHED, call->bytes);
}

static void clean_up(struct call calls[CALLS], bool made_calls)
{
    meet(WORLD);
    for (struct call *call = calls; call < calls + CALLS; call++) {
        for (size_t i = 0; made_calls && i < call->bytes; i++)
            CHECK(((char *)call->out)[i] == UNTOUCHED);
        free(call->in);
        free(call->out);
        if (call->request != MPI_REQUEST_NULL)
            WORKS(MPI_Request_free(&call->request));
        WORKS(MPI_Comm_free(&call->comm));
    }
}

/* Nobody revokes. Rank 0 leaves out some calls, as one does that has met the death elsewhere. */
void collectives(void)
{
    struct call calls[CALLS];
    int victim = everyone / 2;
    prepare(calls, victim);
    die_if(victim);
    for (int i = CALLS - 1; i >= 0; i--) {
        if (me == 0 && i % 7 == 0)
            memset(calls[i].out, UNTOUCHED, calls[i].bytes);
        else
            expect_failure(&calls[i], victim, MPIX_ERR_PROC_FAILED);
    }
    clean_up(calls, true);
}

/* Returns when the others are about to make their call. */
static void await_others(void)
{
    if (me > 0)
        WORKS(MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD));
    for (int rank = 1; me == 0 && rank < everyone; rank++)
        WORKS(MPI_Recv(NULL, 0, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE));
}

static int block_in(int which, MPI_Comm comm)
{
    static int data[LONG];
    MPI_Comm made;
    MPI_Win window;
    switch (which) {
    case 0: return MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    case 1: return MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE);
    case 2: return MPI_Ssend(data, 1, MPI_INT, (me + 1) % everyone, 0, comm);
    case 3: return MPI_Send(data, LONG, MPI_INT, 0, 0, comm);
    case 4: return MPI_Comm_dup(comm, &made);
    case 5: return MPI_Comm_split(comm, 0, 0, &made);
    case 6: return MPI_Win_create(data, sizeof data, 1, MPI_INFO_NULL, comm, &window);
    default: return MPI_Cart_create(comm, 1, &everyone, &(int){0}, false, &made);
    }
}

/* Rank 1 receives the message that it has matched only after the send has ended. */
static void revoke_after_matched_probe(void)
{
    static int data[LONG];
    MPI_Comm comm = copy_of(WORLD);
    MPI_Message message = MPI_MESSAGE_NULL;
    meet(WORLD);
    if (me == 0) {
        GIVES(MPI_Send(data, LONG, MPI_INT, 1, 0, comm), MPIX_ERR_REVOKED);
    } else if (me == 1) {
        WORKS(MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE));
        WORKS(MPIX_Comm_revoke(comm));
    }
    meet(WORLD);
    if (me == 1)
        GIVES(MPI_Mrecv(data, LONG, MPI_INT, &message, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    WORKS(MPI_Comm_free(&comm));
}

void revoking(void)
{
    struct call calls[CALLS];
    prepare(calls, 0);
    for (int i = 0; i < CALLS; i++) {
        await_others();
        if (me == 0)
            WORKS(MPIX_Comm_revoke(calls[i].comm));
        else
            expect_failure(&calls[i], 0, MPIX_ERR_REVOKED);
    }
    clean_up(calls, me > 0);
    for (int which = 0; which < 8; which++) {
        MPI_Comm comm = copy_of(WORLD);
        await_others();
        if (me == 0)
            WORKS(MPIX_Comm_revoke(comm));
        GIVES(block_in(which, comm), MPIX_ERR_REVOKED);
        WORKS(MPIX_Comm_revoke(comm));
        GIVES(MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, comm), MPIX_ERR_REVOKED);
        WORKS(MPI_Comm_free(&comm));
    }
    revoke_after_matched_probe();
}

/* The revoker dies as soon as one rank has heard. The others wait for living ranks, in vain. */
void revoker_dies(void)
{
    MPI_Comm comm = copy_of(WORLD);
    meet(WORLD);
    if (me == 0) {
        WORKS(MPIX_Comm_revoke(comm));
        WORKS(MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE));
    }
    die_if(0);
    GIVES(MPI_Recv(NULL, 0, MPI_INT, me % (everyone - 1) + 1, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    if (me == 1)
        WORKS(MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD));
    await_deaths(WORLD, 1);
    WORKS(MPI_Comm_free(&comm));
}

/* Opening a file starts by duplicating the communicator, and a split by type with a split by host. Rank 0
 * joins that first step alone, which leaves the others blocked on a communicator that the program cannot see.
 */
static void block_on_helper(bool opens_file, bool dies)
{
    MPI_Comm comm = copy_of(WORLD), made;
    MPI_File file;
    MPI_Info info;
    WORKS(MPI_Info_create(&info));
    int expected = dies ? MPIX_ERR_PROC_FAILED : MPIX_ERR_REVOKED;
    meet(WORLD);
    if (me == 0) {
        WORKS(opens_file ? MPI_Comm_dup(comm, &made) : MPI_Comm_split(comm, 0, 0, &made));
        usleep(20000);
        if (dies)
            die_if(0);
        WORKS(MPIX_Comm_revoke(comm));
    } else if (opens_file) {
        GIVES(MPI_File_open(comm, "/dev/null", MPI_MODE_RDONLY, info, &file), expected);
    } else {
        GIVES(MPI_Comm_split_type(comm, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &made), expected);
    }
    meet(WORLD);
    if (me == 0)
        WORKS(MPI_Comm_free(&made));
    WORKS(MPI_Info_free(&info));
    WORKS(MPI_Comm_free(&comm));
}

void helpers(void)
{
    block_on_helper(true, false);
    block_on_helper(false, false);
    block_on_helper(true, true);
}

/* Rank 2 is the parent of rank 3 in the tree by which a group gets its communicator. */
void creations(void)
{
    MPI_Comm made, half;
    MPI_Group all, living;
    MPI_Request request;
    WORKS(MPI_Comm_group(WORLD, &all));
    WORKS(MPI_Group_excl(all, 1, &(int){2}, &living));
    WORKS(MPI_Comm_split(WORLD, me >= 2, 0, &half));
    meet(WORLD);
    die_if(2);
    GIVES(MPI_Comm_split(WORLD, 0, 0, &made), MPIX_ERR_PROC_FAILED);
    GIVES(MPI_Comm_dup(WORLD, &made), MPIX_ERR_PROC_FAILED);
    WORKS(MPI_Comm_idup(WORLD, &made, &request));
    GIVES(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    WORKS(MPI_Comm_free(&made));
    GIVES(MPI_Intercomm_create(half, 0, WORLD, me < 2 ? 2 : 0, 0, &made), MPIX_ERR_PROC_FAILED);

    GIVES(MPI_Comm_create_group(WORLD, all, 0, &made), me == 3 ? MPIX_ERR_PROC_FAILED : MPI_SUCCESS);
    if (me != 3) {
        GIVES(MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, made), MPIX_ERR_PROC_FAILED);
        WORKS(MPI_Comm_free(&made));
    }
    WORKS(MPI_Comm_create_group(WORLD, living, 1, &made));
    WORKS(MPI_Barrier(made));
    WORKS(MPI_Comm_free(&made));
    WORKS(MPI_Comm_free(&half));
    WORKS(MPI_Group_free(&all));
    WORKS(MPI_Group_free(&living));
}
