/* The C half of the rank program. Fortran calls these, and so passes everything by reference. */
#include "tests/support/check.h"

#include <mpi.h>
#include <string.h>
#include <sys/mman.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"

void init_in_c_(void)
{
    MPI_Init(NULL, NULL);
}

void unreadable_page_(void **page)
{
    *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(*page != MAP_FAILED);
}

void count_ignored_in_c_(const void *status, const void *statuses, MPI_Fint *count)
{
    *count = (status == MPI_F_STATUS_IGNORE) + (statuses == MPI_F_STATUSES_IGNORE) +
             (status == MPI_F08_STATUS_IGNORE) + (statuses == MPI_F08_STATUSES_IGNORE);
}

void irecv_in_c_(void *buffer, const MPI_Fint *source, const MPI_Fint *comm, MPI_Fint *request)
{
    MPI_Request made;
    MPI_Irecv(buffer, 1, MPI_INT, *source, MPI_ANY_TAG, MPI_Comm_f2c(*comm), &made);
    *request =
        MPI_Request_c2f(made); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): Fortran waits for it. */
}

void check_status_in_c_(const MPI_Fint *integers, const MPI_Fint *source, const MPI_Fint *tag)
{
    MPI_Status status;
    int count;
    MPI_Status_f2c(integers, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(status.MPI_SOURCE == *source && status.MPI_TAG == *tag && count == 1);
}

/* ---- Attributes ---- */

void create_key_in_c_(MPI_Fint *key)
{
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, NULL);
}

void set_pointer_in_c_(const MPI_Fint *comm, const MPI_Fint *key, MPI_Aint *address)
{
    static int target;
    MPI_Comm_set_attr(MPI_Comm_f2c(*comm), *key, &target);
    *address = (MPI_Aint)&target;
}

static void *attribute(MPI_Fint comm, MPI_Fint key)
{
    void *value;
    int found;
    MPI_Comm_get_attr(MPI_Comm_f2c(comm), key, (void *)&value, &found);
    CHECK(found);
    return value;
}

void check_wide_attribute_in_c_(const MPI_Fint *comm, const MPI_Fint *key, const MPI_Aint *expected)
{
    CHECK(*(MPI_Aint *)attribute(*comm, *key) == *expected);
}

void check_narrow_attribute_in_c_(const MPI_Fint *comm, const MPI_Fint *key, const MPI_Fint *expected)
{
    CHECK(*(int *)attribute(*comm, *key) == *expected);
}

/* ---- rcoll cannot spawn, so these take the calls' place, and write down their arguments ---- */

static char spawned[256];

static void note(const char *first, const char *second)
{
    size_t used = strlen(spawned);
    snprintf(spawned + used, sizeof spawned - used, "%s%s", first, second);
}

int PMPI_Comm_spawn_multiple(int count, char *commands[], char **argvs[], const int maxprocs[],
                             const MPI_Info infos[], int root, MPI_Comm comm, MPI_Comm *children, int codes[])
{
    spawned[0] = '\0';
    for (int i = 0; i < count; i++) {
        CHECK(infos[i] == MPI_INFO_NULL);
        note(commands[i], "");
        for (char **argument = argvs == MPI_ARGVS_NULL ? NULL : argvs[i]; argument && *argument; argument++)
            note(",", *argument);
        note(";", "");
    }
    note(codes == MPI_ERRCODES_IGNORE ? "" : " codes", "");
    return MPI_SUCCESS;
}

int PMPI_Comm_spawn(const char *command, char *argv[], int maxprocs, MPI_Info info, int root, MPI_Comm comm,
                    MPI_Comm *children, int codes[])
{
    return PMPI_Comm_spawn_multiple(1, (char **)&command, &argv, &maxprocs, &info, root, comm, children,
                                    codes);
}

void expect_spawned_(const char *expected, size_t length)
{
    CHECK(strlen(spawned) == length && memcmp(spawned, expected, length) == 0);
}
