/* Runs one scenario. The job goes on when a check fails, so each rank that gets through says so. */
#include "tests/recovery/ranks.h"
#include "tests/support/scenario.h"

#include <signal.h>

int me, everyone;

void check_class(const char *file, int line, const char *text, int code, int expected)
{
    char reason[MPI_MAX_ERROR_STRING];
    if (code == expected)
        return;
    MPI_Error_string(code, reason, &(int){0});
    check_failed(file, line, "at rank %d, %s gave %d, not %d: %s", me, text, code, expected, reason);
}

void meet(MPI_Comm comm)
{
    /* A death may follow so soon that it is in the decision. */
    int code = MPIX_Comm_agree(comm, &(int){0});
    CHECK(code == MPI_SUCCESS || code == MPIX_ERR_PROC_FAILED);
}

MPI_Comm copy_of(MPI_Comm comm)
{
    MPI_Comm copy;
    WORKS(MPI_Comm_dup(comm, &copy));
    return copy;
}

int rank_in(MPI_Comm comm)
{
    int rank;
    WORKS(MPI_Comm_rank(comm, &rank));
    return rank;
}

int size_of(MPI_Comm comm)
{
    int size;
    WORKS(MPI_Comm_size(comm, &size));
    return size;
}

void die_if(int victim)
{
    if (me == victim)
        raise(SIGKILL);
}

void await_deaths(MPI_Comm comm, int count)
{
    for (int known = 0; known < count; usleep(200)) {
        MPI_Group failed;
        WORKS(MPIX_Comm_get_failed(comm, &failed));
        WORKS(MPI_Group_size(failed, &known));
        WORKS(MPI_Group_free(&failed));
    }
}

int last_of(MPI_Group group)
{
    MPI_Group world;
    int size, rank;
    WORKS(MPI_Comm_group(MPI_COMM_WORLD, &world));
    WORKS(MPI_Group_size(group, &size));
    WORKS(MPI_Group_translate_ranks(group, 1, &(int){size - 1}, world, &rank));
    WORKS(MPI_Group_free(&world));
    WORKS(MPI_Group_free(&group));
    return rank;
}

/* For a job that was started with mpi_errors_return. */
static int initial_handler(void)
{
    char name[MPI_MAX_INFO_VAL];
    GIVES(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_OTHER);
    WORKS(MPI_Init(NULL, NULL));
    WORKS(MPI_Info_get_string(MPI_INFO_ENV, "mpi_initial_errhandler", &(int){sizeof name}, name, &(int){0}));
    CHECK(strcmp(name, "mpi_errors_return") == 0);
    GIVES(MPI_Send(NULL, 0, MPI_INT, 9, 0, MPI_COMM_WORLD), MPI_ERR_RANK);
    GIVES(MPI_Send(NULL, 0, MPI_INT, 9, 0, MPI_COMM_SELF), MPI_ERR_RANK);
    WORKS(MPI_Finalize());
    GIVES(MPI_Barrier(MPI_COMM_WORLD), MPI_ERR_OTHER);
    printf("survived\n");
    return 0;
}

static const struct scenario scenarios[] = {
    SCENARIO(messages),
    SCENARIO(wildcards),
    SCENARIO(threads),
    SCENARIO(collectives),
    SCENARIO(creations),
    SCENARIO(revoking),
    SCENARIO(revoker_dies),
    SCENARIO(helpers),
    SCENARIO(agreeing),
    SCENARIO(agreeing_and_leaving),
    SCENARIO(shrinking),
    SCENARIO(between_groups),
    SCENARIO(repeating),
    SCENARIO(aborting),
    SCENARIO(repeating_in_vain),
    SCENARIO(without_deaths),
    SCENARIO(agreeing_with_nobody),
    {0},
};

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 2);
    if (strcmp(argv[1], "initial_handler") == 0)
        return initial_handler();
    const struct scenario *scenario = find_scenario(scenarios, argv[1]);
    MPI_Init_thread(NULL, NULL, scenario->run == threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &(int){0});
    WORKS(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    me = rank_in(MPI_COMM_WORLD);
    everyone = size_of(MPI_COMM_WORLD);
    scenario->run();
    WORKS(MPI_Finalize());
    printf("survived\n");
    return 0;
}
