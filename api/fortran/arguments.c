#include "api/fortran/arguments.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* gfortran aligns a common block for the widest vectors, and the linker warns of a definition with less. */
#define COMMON __attribute__((aligned(64)))
COMMON struct first_common mpipriv1_;
COMMON struct second_common mpipriv2_;
COMMON struct character_common mpiprivc_;
COMMON MPI_Fint mpifcmb5_, mpifcmb9_, mpifcmba_;

COMMON MPI_Fint MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;
#ifndef RCOLL_MPICH_ABI /* where libmpi.so.12 has these */
COMMON MPI_Status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
#endif
COMMON MPI_Fint f08_unweighted, f08_weights_empty, f08_buffer_automatic, f08_errcodes_ignore;
COMMON char f08_argv_null, f08_argvs_null;

void *rcoll_fortran_buffer(void *buffer)
{
    if (buffer == &mpipriv1_.in_place || buffer == &MPIR_F08_MPI_IN_PLACE)
        return MPI_IN_PLACE;
    if (buffer == &mpipriv1_.bottom || buffer == &MPIR_F08_MPI_BOTTOM)
        return MPI_BOTTOM;
    return buffer == &mpifcmba_ || buffer == &f08_buffer_automatic ? MPI_BUFFER_AUTOMATIC : buffer;
}

MPI_Status *rcoll_fortran_status(MPI_Status *status)
{
    bool ignored = status == &mpipriv1_.status_ignore || status == &mpipriv2_.statuses_ignore ||
                   status == &MPIR_F08_MPI_STATUS_IGNORE_OBJ || status == &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
    return ignored ? MPI_STATUS_IGNORE : status; /* In C, MPI_STATUSES_IGNORE is the same value. */
}

int *rcoll_fortran_weights(MPI_Fint *weights)
{
    if (weights == &mpifcmb5_ || weights == &f08_unweighted)
        return MPI_UNWEIGHTED;
    return weights == &mpifcmb9_ || weights == &f08_weights_empty ? MPI_WEIGHTS_EMPTY : weights;
}

int *rcoll_fortran_errcodes(MPI_Fint *errcodes)
{
    bool ignored = errcodes == &mpipriv2_.errcodes_ignore || errcodes == &f08_errcodes_ignore;
    return ignored ? MPI_ERRCODES_IGNORE : errcodes;
}

/* ---- Memory for the length of a call ---- */

void rcoll_fortran_explain(const char *reason)
{
    fprintf(stderr, "rcoll: %s\n", reason);
}

int rcoll_fortran_no_memory(void)
{
    PMPI_Comm_call_errhandler(MPI_COMM_SELF, MPI_ERR_NO_MEM);
    return MPI_ERR_NO_MEM;
}

void *rcoll_fortran_take(struct scratch *scratch, MPI_Count count, size_t bytes)
{
    size_t needed = ((count > 0 ? (size_t)count * bytes : 0) + sizeof(void *) - 1) & -sizeof(void *);
    if (needed <= sizeof scratch->room - scratch->used) {
        scratch->used += needed;
        return scratch->room + scratch->used - needed;
    }
    void **block = (void **)malloc(sizeof *block + needed);
    if (!block) {
        rcoll_fortran_explain("there is no memory to convert a Fortran argument");
        return NULL;
    }
    *block = (void *)scratch->allocated;
    scratch->allocated = block;
    return (void *)(block + 1);
}

void rcoll_fortran_close_scratch(struct scratch *scratch)
{
    for (void **block = scratch->allocated, **next; block; block = next) {
        next = (void **)*block;
        free((void *)block);
    }
}

/* ---- Strings ---- */

static size_t trimmed_length(const char *text, size_t length)
{
    while (length > 0 && text[length - 1] == ' ')
        length--;
    return length;
}

char *rcoll_fortran_string(struct scratch *scratch, const char *text, size_t length, bool indented)
{
    length = trimmed_length(text, length);
    for (; !indented && length > 0 && *text == ' '; length--)
        text++;
    char *copy = rcoll_fortran_take(scratch, (MPI_Count)length + 1, 1);
    if (copy) {
        memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

void rcoll_fortran_put_string(char *out, size_t length, const char *text)
{
    size_t used = strnlen(text, length);
    memcpy(out, text, used);
    memset(out + used, ' ', length - used);
}

static char **spaced_strings(struct scratch *scratch, const char *first, size_t length, size_t step,
                             int count)
{
    if (count < 0)
        for (count = 0; trimmed_length(first + (size_t)count * step, length) > 0;)
            count++;
    char **strings = (char **)rcoll_fortran_take(scratch, count + 1, sizeof *strings);
    if (!strings)
        return NULL;
    for (int i = 0; i < count; i++)
        strings[i] = rcoll_fortran_string(scratch, first + (size_t)i * step, length, false);
    strings[count] = NULL;
    return strings;
}

char **rcoll_fortran_strings(struct scratch *scratch, const char *first, size_t length, int count)
{
    if (first == &mpiprivc_.argv_null || first == &f08_argv_null)
        return MPI_ARGV_NULL;
    return spaced_strings(scratch, first, length, length, count);
}

char ***rcoll_fortran_string_lists(struct scratch *scratch, const char *first, size_t length, int count)
{
    if (first == &mpiprivc_.argvs_null || first == &f08_argvs_null)
        return MPI_ARGVS_NULL;
    char ***lists = (char ***)rcoll_fortran_take(scratch, count, sizeof *lists);
    for (int i = 0; lists && i < count; i++)
        lists[i] = spaced_strings(scratch, first + (size_t)i * length, length, (size_t)count * length, -1);
    return lists;
}

/* ---- Arguments that count only at the root ---- */

bool rcoll_fortran_is_root(MPI_Comm comm, int root)
{
    int rank;
    return comm != MPI_COMM_NULL && PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS && rank == root;
}
