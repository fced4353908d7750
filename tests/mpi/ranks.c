#include "tests/mpi/ranks.h"

#include "tests/support/scenario.h"

int rank, ranks, left, right;

static struct scenario cases[256];
static int case_count;

void add_case(const char *name, void (*run)(void))
{
    CHECK(case_count + 1 < (int)LENGTH(cases));
    cases[case_count++] = (struct scenario){name, run};
}

void run_case(const char *name)
{
    find_scenario(cases, name)->run();
}

void check_error(const char *file, int line, const char *call, int code, int error_class, const char *words)
{
    char message[MPI_MAX_ERROR_STRING];
    int actual, length;
    MPI_Error_class(code, &actual);
    MPI_Error_string(code, message, &length);
    if (actual != error_class || !strstr(message, words))
        check_failed(file, line, "%s gave class %d and \"%s\", not class %d and \"%s\"", call, actual,
                     message, error_class, words);
}

int draw(int low, int high)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return low + (int)((state >> 33) % (uint64_t)(high - low + 1));
}

MPI_Datatype committed(MPI_Datatype type)
{
    MPI_Type_commit(&type);
    return type;
}

MPI_Datatype spaced_int(void)
{
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
    return committed(type);
}

static int environment_keys(void)
{
    MPI_Info info;
    int count;
    MPI_Info_create_env(0, NULL, &info);
    MPI_Info_get_nkeys(info, &count);
    MPI_Info_free(&info);
    return count;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (strcmp(argv[1], "--list") == 0) {
        for (int i = 0; i < case_count; i++)
            puts(cases[i].name);
        return 0;
    }
    if (strcmp(argv[1], "--before-init") == 0)
        return MPI_Comm_rank(WORLD, &rank);

    int provided, flag;
    int required = strstr(argv[1], "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int keys = environment_keys();
    MPI_Initialized(&flag);
    CHECK(!flag);
    MPI_Init_thread(&argc, &argv, required, &provided);
    CHECK_EQ(provided, required);
    CHECK_EQ(environment_keys(), keys);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    left = (rank + ranks - 1) % ranks;
    right = (rank + 1) % ranks;

    run_case(argv[1]);
    MPI_Finalize();
    MPI_Finalized(&flag);
    CHECK(flag);
    return 0;
}
