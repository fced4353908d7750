/* hardware_ranks TOPOLOGY CPUS,CPUS,... REQUEST...
 *
 * Each rank seems to be bound to its range of CPUs in one of hwloc's synthetic topologies. For each request,
 * rank 0 prints a line with every rank's result: the first world rank of its new communicator, or "-". A
 * request is a resource's name, "unguided" (which splits again and again), or "info". */
#include "tests/support/check.h"

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#define KEY "mpi_hw_resource_type"

static int rank, ranks, first_cpu = -1, last_cpu;

/* hwloc calls this one in place of the C library's. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the header's names are reserved. */
__attribute__((visibility("default"))) int sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *cpus)
{
    memset(cpus, 0, bytes);
    if (first_cpu < 0)
        return syscall(SYS_sched_getaffinity, pid, bytes, cpus) < 0 ? -1 : 0;
    for (int cpu = first_cpu; cpu <= last_cpu; cpu++)
        CPU_SET_S(cpu, bytes, cpus);
    return 0;
}

static void print_parts(const char *label, MPI_Comm part)
{
    int first = part == MPI_COMM_NULL ? -1 : rank, firsts[16];
    if (part != MPI_COMM_NULL)
        MPI_Bcast(&first, 1, MPI_INT, 0, part);
    MPI_Gather(&first, 1, MPI_INT, firsts, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank != 0)
        return;
    printf("%s ", label);
    for (int i = 0; i < ranks; i++)
        putchar(firsts[i] < 0 ? '-' : '0' + firsts[i]);
    putchar('\n');
}

static void split_guided(const char *resource, MPI_Info info)
{
    MPI_Comm part, twin;
    int likeness;
    MPI_Info_set(info, KEY, resource);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &part);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &twin);
    print_parts(resource, part);
    CHECK_EQ(part == MPI_COMM_NULL, twin == MPI_COMM_NULL);
    if (part == MPI_COMM_NULL)
        return;
    MPI_Comm_compare(part, twin, &likeness);
    CHECK_EQ(likeness, MPI_CONGRUENT);
    MPI_Comm_free(&part);
    MPI_Comm_free(&twin);
}

static void split_unguided(MPI_Info info)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (;;) {
        MPI_Comm part = MPI_COMM_NULL;
        char resource[64] = "";
        if (comm != MPI_COMM_NULL) {
            MPI_Comm_split_type(comm, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &part);
            MPI_Comm_free(&comm);
        }
        comm = part;
        int any = part != MPI_COMM_NULL;
        MPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
        if (!any)
            return;
        MPI_Info_get_string(info, KEY, &(int){sizeof resource}, resource, &any);
        print_parts(resource, part);
    }
}

static void print_resources(void)
{
    MPI_Info info;
    int count, found;
    MPI_Get_hw_resource_info(&info);
    MPI_Info_get_nkeys(info, &count);
    for (int i = 0; rank == 0 && i < count; i++) {
        char key[MPI_MAX_INFO_KEY], value[8];
        MPI_Info_get_nthkey(info, i, key);
        MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found);
        printf("%s=%s\n", key, value);
    }
    MPI_Info_free(&info);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(argc > 3 && ranks <= 10);
    setenv("HWLOC_SYNTHETIC", argv[1], true);
    setenv("HWLOC_THISSYSTEM", "1", true);
    char *range = strtok(argv[2], ",");
    for (int i = 0; i < rank; i++)
        range = strtok(NULL, ",");
    first_cpu = (int)strtol(range, &range, 10);
    last_cpu = *range ? (int)strtol(range + 1, NULL, 10) : first_cpu;

    for (int i = 3; i < argc; i++) {
        MPI_Info info;
        MPI_Info_create(&info);
        if (strcmp(argv[i], "unguided") == 0)
            split_unguided(info);
        else if (strcmp(argv[i], "info") == 0)
            print_resources();
        else
            split_guided(argv[i], info);
        MPI_Info_free(&info);
    }
    return MPI_Finalize();
}
