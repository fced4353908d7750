/* Starting and stopping the tool interface, and what its calls share. */
#include "api/mpi/tools/tools.h"

#include <string.h>

static int openings; /* guarded by the lock */

bool rcoll_mpi_tools_are_open(void)
{
    rcoll_mpi_lock();
    bool open = openings > 0;
    rcoll_mpi_unlock();
    return open;
}

int rcoll_mpi_tools_refuse(int refusal)
{
    return rcoll_mpi_tools_are_open() ? refusal : MPI_T_ERR_NOT_INITIALIZED;
}

void rcoll_mpi_tools_give_text(const char *text, char *buffer, int *length)
{
    if (!length)
        return;
    if (buffer && *length > 0)
        *length = rcoll_mpi_copy_text(buffer, text, (size_t)*length) + 1;
    else
        *length = (int)strlen(text) + 1;
}

const char *rcoll_mpi_no_name(int index)
{
    (void)index;
    return NULL;
}

int rcoll_mpi_tools_count(name_function *name_of, int *count)
{
    if (!rcoll_mpi_tools_are_open() || !count)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID);
    *count = 0;
    while (name_of(*count))
        ++*count;
    return MPI_SUCCESS;
}

int rcoll_mpi_tools_find(name_function *name_of, const char *name, int *index)
{
    if (!rcoll_mpi_tools_are_open() || !name || !index)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID);
    for (int i = 0; name_of(i); i++) {
        if (strcmp(name_of(i), name) == 0) {
            *index = i;
            return MPI_SUCCESS;
        }
    }
    return MPI_T_ERR_INVALID_NAME;
}

ENTRY(MPI_T_init_thread, int required, int *provided)
{
    if (required != MPI_THREAD_SINGLE && required != MPI_THREAD_FUNNELED &&
        required != MPI_THREAD_SERIALIZED && required != MPI_THREAD_MULTIPLE)
        return MPI_T_ERR_INVALID;
    rcoll_mpi_lock();
    openings++;
    rcoll_mpi_unlock();
    GIVE(provided, required);
    return MPI_SUCCESS;
}

ENTRY(MPI_T_finalize, void)
{
    rcoll_mpi_lock();
    bool open = openings > 0;
    openings -= open;
    rcoll_mpi_unlock();
    return open ? MPI_SUCCESS : MPI_T_ERR_NOT_INITIALIZED;
}
