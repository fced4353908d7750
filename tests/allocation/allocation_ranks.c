/* A short program for two ranks, in which one allocation fails: allocation_ranks PART RANK NUMBER.
 *
 * Allocation NUMBER of that part fails on that rank. With NUMBER 0 none fails, and the rank prints how many
 * the part made. An error ends the job with its message, and a wrong result with "check failed". */
#include "tests/allocation/failing.h"
#include "tests/support/check.h"
#include "tests/support/scenario.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* LONG integers are more than any eager limit. */
enum { SHORT = 100, LONG = 160 << 10 };

static int rank, other;
static MPI_Comm alone;
static int input[2 * LONG], output[2 * LONG];

static int value(int owner, int index)
{
    return 2 * index + owner;
}

/* Checks that the output has every `stride`th value of a rank, and clears it. */
static void expect_values_of(int owner, int count, int stride)
{
    for (int i = 0; i < count; i++)
        CHECK_EQ(output[i], value(owner, i * stride));
    memset(output, 0, count * sizeof *output);
}

static void expect_sums(int count)
{
    for (int i = 0; i < count; i++)
        CHECK_EQ(output[i], value(0, i) + value(1, i));
    memset(output, 0, count * sizeof *output);
}

/* For calls of the native API, which has no error handlers. */
static void must(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "%s\n", rcoll_error_message());
        exit(3);
    }
}

static MPI_Datatype every_other(int count)
{
    MPI_Datatype type;
    MPI_Type_vector(count, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

/* MPI_Init returns an error only if the initial error handler says so. This program is slow to report it. */
static void init(void)
{
    int code = MPI_Init(NULL, NULL);
    if (code != MPI_SUCCESS) {
        char text[MPI_MAX_ERROR_STRING];
        usleep(200000);
        MPI_Error_string(code, text, &(int){0});
        fprintf(stderr, "%s\n", text);
        exit(3);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static void messages(void)
{
    /* The first two arrive before their receives, as the third is received first. */
    MPI_Request requests[2];
    MPI_Datatype strided = every_other(LONG);
    MPI_Isend(input, SHORT, MPI_INT, other, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(input, 1, strided, other, 2, MPI_COMM_WORLD, &requests[1]);
    MPI_Sendrecv(NULL, 0, MPI_INT, other, 3, NULL, 0, MPI_INT, other, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(output, SHORT, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    expect_values_of(other, SHORT, 1);
    MPI_Message message;
    MPI_Mprobe(other, MPI_ANY_TAG, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(output, LONG, MPI_INT, &message, MPI_STATUS_IGNORE);
    expect_values_of(other, LONG, 2);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Type_free(&strided);

    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(input, LONG, MPI_INT, other, 4, MPI_COMM_WORLD);
    MPI_Recv_init(output, LONG, MPI_INT, other, 4, MPI_COMM_WORLD, &requests[0]);
    MPI_Start(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[0]);
    expect_values_of(other, LONG, 1);

    memcpy(output, input, SHORT * sizeof *input);
    MPI_Sendrecv_replace(output, SHORT, MPI_INT, other, 5, other, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    expect_values_of(other, SHORT, 1);
}

static bool is_cancelled(MPI_Request *request)
{
    MPI_Status status;
    int cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

static void cancel(void)
{
    MPI_Request request;
    MPI_Issend(input, SHORT, MPI_INT, other, 1, MPI_COMM_WORLD, &request);
    int cancelled = is_cancelled(&request);
    MPI_Isend(input, SHORT, MPI_INT, other, 1, MPI_COMM_WORLD, &request);
    cancelled += is_cancelled(&request);
    MPI_Irecv(output, SHORT, MPI_INT, other, 2, MPI_COMM_WORLD, &request);
    cancelled += is_cancelled(&request);
    /* If the communicator fails, a short send counts as sent, and it is the next call that has the error. */
    MPI_Sendrecv(input, 1, MPI_INT, other, 3, output, 1, MPI_INT, other, 3, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    expect_values_of(other, 1, 1);
    CHECK_EQ(cancelled, 3);
}

static void collectives(void)
{
    MPI_Request request;
    MPI_Allreduce(input, output, SHORT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    expect_sums(SHORT);
    MPI_Iallreduce(input, output, LONG, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_sums(LONG);

    MPI_Datatype strided = every_other(SHORT);
    MPI_Allgather_init(input, 1, strided, output, SHORT, MPI_INT, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    MPI_Type_free(&strided);
    expect_values_of(0, SHORT, 2);

    const int counts[] = {SHORT, SHORT};
    MPI_Alltoallv(input, counts, (int[]){0, 0}, MPI_INT, output, counts, (int[]){SHORT, 0}, MPI_INT,
                  MPI_COMM_WORLD);
    expect_values_of(1, SHORT, 1);
}

static void communicators(void)
{
    MPI_Comm copy;
    MPI_Request request;
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_split(copy, rank, 0, &alone);
    MPI_Comm_free(&copy);
}

static void topologies(void)
{
    MPI_Comm inter, merged, ring;
    MPI_Intercomm_create(alone, 0, MPI_COMM_WORLD, other, 1, &inter);
    MPI_Intercomm_merge(inter, rank, &merged);
    MPI_Allreduce(input, output, SHORT, MPI_INT, MPI_SUM, merged);
    expect_sums(SHORT);
    MPI_Cart_create(merged, 1, (int[]){2}, (int[]){1}, 0, &ring);
    MPI_Neighbor_allgather(input, SHORT, MPI_INT, output, SHORT, MPI_INT, ring);
    expect_values_of(other, SHORT, 1);
    MPI_Comm *made[] = {&alone, &inter, &merged, &ring};
    for (size_t i = 0; i < LENGTH(made); i++)
        MPI_Comm_free(made[i]);
}

static void windows(void)
{
    void *memory;
    rcoll_window *window;
    const size_t bytes = LONG * sizeof *input;
    must(rcoll_window_alloc(bytes, 1, RCOLL_WORLD, &memory, &window));
    must(rcoll_put_async(input, bytes / 2, other, 0, window));
    must(rcoll_put_signal(input + LONG / 2, bytes / 2, other, bytes / 2, 0, window));
    must(rcoll_flush_all(window));
    must(rcoll_signal_wait(0, 1, window, NULL));
    memcpy(output, memory, bytes);
    expect_values_of(other, LONG, 1);
    must(rcoll_window_free(window));
}

static void finalize(void)
{
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    static const struct scenario parts[] = {
        {"init", init},
        {"messages", messages},
        {"cancel", cancel},
        {"collectives", collectives},
        {"communicators", communicators},
        {"topologies", topologies},
        {"windows", windows},
        {"finalize", finalize},
        {0},
    };
    const char *rank_text = getenv("PMIX_RANK");
    CHECK(argc == 4 && rank_text);
    rank = (int)strtol(rank_text, NULL, 10);
    other = 1 - rank;
    for (int i = 0; i < 2 * LONG; i++)
        input[i] = value(rank, i);
    int number = (int)strtol(argv[3], NULL, 10);

    /* Every part runs in every job, as a failure that is survived may do its harm later. */
    for (const struct scenario *part = parts; part->name; part++) {
        bool chosen = strcmp(part->name, argv[1]) == 0 && strcmp(rank_text, argv[2]) == 0;
        fail_allocation(chosen ? number : 0);
        part->run();
        int count = allocations_counted();
        if (chosen && number == 0)
            printf("%d allocations\n", count);
    }
    return 0;
}
