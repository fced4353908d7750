/* Sends, receives and probes on a communicator that loses its last rank. */
#include "tests/recovery/ranks.h"

#include <pthread.h>

#define WORLD MPI_COMM_WORLD

static int data[LONG];

static void pass_round_survivors(int tag)
{
    int survivors = everyone - 1, previous = (me + survivors - 1) % survivors, got = -1;
    WORKS(MPI_Sendrecv(&me, 1, MPI_INT, (me + 1) % survivors, tag, &got, 1, MPI_INT, previous, tag, WORLD,
                       MPI_STATUS_IGNORE));
    CHECK_EQ(got, previous);
}

void messages(void)
{
    int victim = everyone - 1, value = 0, parts[2] = {0}, flag;
    MPI_Request before[5] = {MPI_REQUEST_NULL};
    for (int rank = 0; me == victim && rank < victim; rank++)
        WORKS(MPI_Send(&(int){77}, 1, MPI_INT, rank, 1, WORLD));
    if (me != victim) {
        WORKS(MPI_Probe(victim, 1, WORLD, MPI_STATUS_IGNORE));
        WORKS(MPI_Irecv(&value, 1, MPI_INT, victim, 2, WORLD, &before[0]));
        WORKS(MPI_Isend(data, LONG, MPI_INT, victim, 2, WORLD, &before[1]));
        WORKS(MPI_Issend(&me, 1, MPI_INT, victim, 2, WORLD, &before[2]));
        WORKS(MPI_Precv_init(parts, 2, 1, MPI_INT, victim, 2, WORLD, MPI_INFO_NULL, &before[3]));
        WORKS(MPI_Psend_init(data, 2, 1, MPI_INT, victim, 2, WORLD, MPI_INFO_NULL, &before[4]));
        WORKS(MPI_Startall(2, &before[3]));
    }
    meet(WORLD);
    die_if(victim);
    /* Nobody sends what the first waits for. */
    MPI_Request pair[2];
    MPI_Status statuses[2];
    WORKS(MPI_Irecv(&flag, 1, MPI_INT, (me + 1) % victim, 9, WORLD, &pair[0]));
    WORKS(MPI_Irecv(&flag, 1, MPI_INT, victim, 9, WORLD, &pair[1]));
    GIVES(MPI_Waitall(2, pair, statuses), MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_ERR_PENDING && statuses[1].MPI_ERROR == MPIX_ERR_PROC_FAILED);
    WORKS(MPI_Cancel(&pair[0]));
    WORKS(MPI_Wait(&pair[0], MPI_STATUS_IGNORE));
    for (size_t i = 0; i < LENGTH(before); i++)
        GIVES(MPI_Wait(&before[i], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    WORKS(MPI_Request_free(&before[3]));
    WORKS(MPI_Request_free(&before[4]));
    pass_round_survivors(3);

    WORKS(MPI_Recv(&value, 1, MPI_INT, victim, 1, WORLD, MPI_STATUS_IGNORE));
    CHECK_EQ(value, 77);
    GIVES(MPI_Recv(&value, 1, MPI_INT, victim, 1, WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    char text[MPI_MAX_ERROR_STRING], expected[32];
    MPI_Error_string(MPIX_ERR_PROC_FAILED, text, &(int){0});
    snprintf(expected, sizeof expected, "MPI_Recv: rank %d on ", victim);
    CHECK_THAT(strstr(text, expected) && strstr(text, " has died"), "%s", text);
    GIVES(MPI_Send(&me, 1, MPI_INT, victim, 1, WORLD), MPIX_ERR_PROC_FAILED);
    GIVES(MPI_Probe(victim, 1, WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    GIVES(MPI_Iprobe(victim, 1, WORLD, &flag, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    MPI_Request after;
    WORKS(MPI_Isend(&me, 1, MPI_INT, victim, 1, WORLD, &after));
    GIVES(MPI_Wait(&after, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);

    MPI_Group failed;
    WORKS(MPIX_Comm_get_failed(WORLD, &failed));
    CHECK_EQ(last_of(failed), victim);
    GIVES(MPI_Barrier(WORLD), MPIX_ERR_PROC_FAILED);
    pass_round_survivors(4);
    WORKS(MPIX_Comm_is_revoked(WORLD, &flag));
    CHECK(!flag);

    /* The others finalize in place of shrinking. */
    MPI_Comm shrunk;
    if (me == 0)
        GIVES(MPIX_Comm_shrink(WORLD, &shrunk), MPIX_ERR_PROC_FAILED);
}

static void expect_pending(MPI_Request request)
{
    MPI_Request same = request;
    MPI_Status status;
    int flag = true, index = -1, count = 0;
    GIVES(MPI_Wait(&same, &status), MPIX_ERR_PROC_FAILED_PENDING);
    GIVES(MPI_Test(&same, &flag, &status), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK(!flag);
    GIVES(MPI_Waitany(1, &same, &index, &status), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK_EQ(index, 0);
    GIVES(MPI_Waitall(1, &same, &status), MPI_ERR_IN_STATUS);
    CHECK_EQ(status.MPI_ERROR, MPIX_ERR_PROC_FAILED_PENDING);
    status.MPI_ERROR = 0;
    GIVES(MPI_Waitsome(1, &same, &count, &index, &status), MPI_ERR_IN_STATUS);
    CHECK(count == 1 && status.MPI_ERROR == MPIX_ERR_PROC_FAILED_PENDING);
    CHECK(same == request);
}

void wildcards(void)
{
    int victim = everyone - 1, got[2] = {-1, -1}, value = 0, flag, count;
    MPI_Request requests[2];
    MPI_Group acknowledged;
    WORKS(MPI_Irecv(&got[0], 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &requests[0]));
    WORKS(MPI_Recv_init(&got[1], 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &requests[1]));
    WORKS(MPI_Start(&requests[1]));
    meet(WORLD);
    die_if(victim);
    if (me % 2)
        GIVES(MPI_Probe(MPI_ANY_SOURCE, 2, WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    expect_pending(requests[0]);
    expect_pending(requests[1]);
    GIVES(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    GIVES(MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 2, MPI_ANY_SOURCE, 2, WORLD,
                               MPI_STATUS_IGNORE),
          MPIX_ERR_PROC_FAILED);
    GIVES(MPI_Iprobe(MPI_ANY_SOURCE, 2, WORLD, &flag, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);

    /* The receives that have failed take nothing, and a message that is there needs no acknowledgement. */
    WORKS(MPI_Send(&(int){5}, 1, MPI_INT, me, 2, WORLD));
    WORKS(MPI_Probe(me, 2, WORLD, MPI_STATUS_IGNORE));
    CHECK_EQ(value, 0);
    WORKS(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, MPI_STATUS_IGNORE));
    CHECK_EQ(value, 5);

    WORKS(MPIX_Comm_failure_get_acked(WORLD, &acknowledged));
    CHECK(acknowledged == MPI_GROUP_EMPTY);
    WORKS(MPIX_Comm_ack_failed(WORLD, 0, &count));
    CHECK_EQ(count, 0);
    WORKS(MPIX_Comm_ack_failed(WORLD, everyone, &count));
    CHECK_EQ(count, 1);
    WORKS(MPIX_Comm_failure_get_acked(WORLD, &acknowledged));
    CHECK_EQ(last_of(acknowledged), victim);
    WORKS(MPI_Test(&requests[0], &flag, MPI_STATUS_IGNORE));
    CHECK(!flag);
    meet(WORLD);
    for (int tag = 0; tag < 2; tag++)
        WORKS(MPI_Send(&me, 1, MPI_INT, (me + 1) % victim, tag, WORLD));
    WORKS(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK(got[0] == (me + victim - 1) % victim && got[1] == got[0]);
    WORKS(MPI_Request_free(&requests[1]));
}

static void *receive_in_vain(void *comm)
{
    GIVES(MPI_Recv(&(int){0}, 1, MPI_INT, me, 0, *(MPI_Comm *)comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    meet(*(MPI_Comm *)comm);
    return NULL;
}

/* One thread frees another by revoking, and both then agree at once. */
void threads(void)
{
    MPI_Comm comm = copy_of(WORLD), shrunk;
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, receive_in_vain, &comm), 0);
    meet(WORLD);
    die_if(0);
    GIVES(MPI_Barrier(WORLD), MPIX_ERR_PROC_FAILED);
    WORKS(MPIX_Comm_revoke(comm));
    WORKS(MPIX_Comm_shrink(WORLD, &shrunk));
    CHECK_EQ(size_of(shrunk), everyone - 1);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    WORKS(MPI_Comm_free(&comm));
    WORKS(MPI_Comm_free(&shrunk));
}
