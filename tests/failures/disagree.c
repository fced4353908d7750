/* Ranks that disagree about collectives, and ranks that only seem to. The last rank is the odd one.
 * Errors are shown, and every rank finalizes and exits with 0. */
#include "tests/failures/scenario.h"

enum { ROOM = 1 << 19, UNTOUCHED = -7 };

static int32_t input[ROOM], output[ROOM];
static bool odd;
static rcoll_form form;

/* A call as "COLLECTIVE,COUNT,TYPE,OPERATOR,ROOT", all numbers, with a root of -1 for the rank itself. */
static int call(const char *text, rcoll_comm *comm)
{
    long fields[5];
    for (int i = 0; i < 5; i++) {
        char *end;
        fields[i] = strtol(text, &end, 10);
        text = end + 1;
    }
    rcoll_call what = {.struct_bytes = sizeof what,
                       .collective = (rcoll_collective)fields[0],
                       .input = input,
                       .output = output,
                       .bytes = (size_t)fields[1] * sizeof *input,
                       .type = (rcoll_type)fields[2],
                       .op = (const rcoll_op *)fields[3],
                       .root = fields[4] < 0 ? rank : (int)fields[4]};
    rcoll_request *request;
    int rc = rcoll_submit(&what, comm, form, &request);
    if (rc < 0 || form == RCOLL_BLOCKING)
        return rc;
    if (form == RCOLL_PERSISTENT)
        CHECK_OK(rcoll_start(request));
    for (bool done = false; rc == RCOLL_OK && !done; usleep(1000))
        rc = rcoll_test(&request, &done, NULL);
    CHECK_OK(rcoll_request_free(request));
    return rc;
}

/* A rank that is slow to leave a call may hear there of what another has done in the next. */
static void show_or_exit(int rc)
{
    if (show(rc) == RCOLL_OK)
        return;
    show(rcoll_finalize());
    exit(0);
}

static void begin(void)
{
    start();
    odd = rank == size - 1;
    for (int i = 0; i < ROOM; i++) {
        input[i] = odd ? 1000 : 0;
        output[i] = UNTOUCHED;
    }
    for (int i = 0; i < 4; i++)
        show_or_exit(rcoll_barrier(RCOLL_WORLD));
}

/* calls USUAL ODD USUAL_FORM ODD_FORM NEXT_STEP */
static void calls(void)
{
    begin();
    const char *next_step = arguments[4];
    rcoll_comm *comm = RCOLL_WORLD;
    if (strcmp(next_step, "free") == 0 || strcmp(next_step, "fresh") == 0)
        show_or_exit(rcoll_comm_dup(RCOLL_WORLD, &comm));
    if (strcmp(next_step, "free") == 0)
        show_or_exit(rcoll_barrier(comm));
    form = (rcoll_form)strtol(arguments[2 + odd], NULL, 10);
    int rc = *arguments[odd] ? show(call(arguments[odd], comm)) : RCOLL_OK;
    for (int i = 0; !odd && i < ROOM; i++)
        CHECK_THAT(output[i] == UNTOUCHED || output[i] == 0, "rank %d took data from the odd one", rank);

    if (rc == RCOLL_OK && strcmp(next_step, "free") != 0 && strcmp(next_step, "finalize") != 0)
        rc = show(rcoll_barrier(comm));
    if (rc < 0)
        CHECK_FAILS(rcoll_barrier(comm), rc);
    if (comm != RCOLL_WORLD)
        CHECK_OK(rcoll_comm_free(comm));
    show(rcoll_finalize());
}

/* By the time that anyone receives, the root's call history no longer holds the mismatched call. */
static void run_ahead(void)
{
    begin();
    int rc = show(rcoll_ibcast(output, 1, RCOLL_INT32, rank, RCOLL_WORLD, &(rcoll_request *){NULL}));
    for (int i = 0; rc == RCOLL_OK && i < 100; i++) {
        rcoll_request *request;
        if ((rc = show(rcoll_ibcast(output, 1, RCOLL_INT32, 0, RCOLL_WORLD, &request))) == RCOLL_OK)
            rc = show(rcoll_wait(&request, NULL));
    }
    rcoll_finalize();
}

static void pair_counts(void)
{
    begin();
    size_t given[] = {1, odd ? 1 : 3};
    size_t expected[] = {1, 1};
    if (show(rcoll_alltoallv(input, given, NULL, output, expected, NULL, RCOLL_INT32, RCOLL_WORLD)) ==
        RCOLL_OK)
        show(rcoll_barrier(RCOLL_WORLD));
    show(rcoll_finalize());
}

/* Rank 0 counts on a neighbour that does not count on it, and that goes on to wait for a message. */
static void one_sided_neighbour(void)
{
    begin();
    rcoll_neighbors neighbors = {.sources = (int[]){1}, .source_count = !odd};
    rcoll_call what = {sizeof what, RCOLL_NEIGHBORS, .output = output, .output_blocks = &(rcoll_block){0, 4},
                       .neighbors = &neighbors};
    if (show(rcoll_submit(&what, RCOLL_WORLD, RCOLL_BLOCKING, NULL)) == RCOLL_OK)
        show(rcoll_recv(output, 1, RCOLL_INT32, 0, 0, RCOLL_WORLD, NULL));
    show(rcoll_finalize());
}

static void algorithms(void)
{
    begin();
    CHECK_OK(rcoll_comm_set_algorithm(RCOLL_WORLD, RCOLL_ALLREDUCE, rcoll_algorithm(RCOLL_ALLREDUCE, odd)));
    show(rcoll_allreduce(input, output, 64, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));
    show(rcoll_finalize());
}

/* Each pause is long enough for the waiting ranks to compare their calls with the late rank's. */
static void legal(void)
{
    begin();
    rcoll_comm *copy;
    rcoll_request *requests[2];
    CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &copy));
    for (int i = 0; i < 2; i++)
        CHECK_OK(
            rcoll_allreduce_init(input, output + 8 * i, 1 + i, RCOLL_INT32, RCOLL_SUM, copy, &requests[i]));
    for (int i = 0; i < 2; i++)
        CHECK_OK(rcoll_start(requests[(i + rank) % 2]));
    if (odd)
        usleep(1300000);
    CHECK_OK(rcoll_wait_all(requests, 2, NULL));
    for (int i = 0; i < 2; i++)
        CHECK_OK(rcoll_request_free(requests[i]));

    /* Rank 0 runs far ahead and frees the communicator, while a rank in the middle waits for the last. */
    if (odd)
        usleep(1300000);
    for (int i = 0; i < 40; i++) {
        CHECK_OK(rcoll_ireduce(input, output, 1, RCOLL_INT32, RCOLL_SUM, 1, copy, requests));
        CHECK_OK(rcoll_wait(requests, NULL));
    }
    CHECK_OK(rcoll_comm_free(copy));

    /* The same bytes as other types, a call that one rank gets wrong and repeats, and a choice undone. */
    CHECK_OK(rcoll_bcast(output, odd ? 8 : 2, odd ? RCOLL_BYTE : RCOLL_FLOAT, 0, RCOLL_WORLD));
    if (odd) {
        CHECK_FAILS(rcoll_bcast(output, 1, RCOLL_BYTE, size, RCOLL_WORLD), RCOLL_ERR_ARGUMENT);
        CHECK_OK(rcoll_comm_set_algorithm(RCOLL_WORLD, RCOLL_BCAST, rcoll_algorithm(RCOLL_BCAST, 1)));
        CHECK_OK(rcoll_comm_set_algorithm(RCOLL_WORLD, RCOLL_BCAST, NULL));
    }
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));

    /* The others finalize before the root has so much as begun. */
    if (odd)
        usleep(1300000);
    CHECK_OK(rcoll_gather(input, output, 1, RCOLL_INT32, size - 1, RCOLL_WORLD));
    CHECK_OK(rcoll_finalize());
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv, (struct scenario[]){{"calls", calls},
                                                  {"run_ahead", run_ahead},
                                                  {"pair_counts", pair_counts},
                                                  {"one_sided_neighbour", one_sided_neighbour},
                                                  {"algorithms", algorithms},
                                                  {"legal", legal},
                                                  {0}});
}
