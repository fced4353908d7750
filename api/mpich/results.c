/* Finds the functions of libmpi_abi, and converts the results that the generated calls cannot. */
#include "api/mpich/translate.h"

#include <dlfcn.h>
#include <stdio.h>

struct standard_functions standard;

static void *find(void *library, const char *name)
{
    void *function = library ? dlsym(library, name) : NULL;
    if (function)
        return function;
    fprintf(stderr, "rcoll: libmpi.so.12 finds no %s in libmpi_abi.so.1; install the two together\n", name);
    abort();
}

__attribute__((constructor)) static void find_standard_functions(void)
{
    void *library = dlopen("libmpi_abi.so.1", RTLD_LAZY | RTLD_NOLOAD);
#define FIND(name) standard.name = find(library, "P" #name);
    STANDARD_FUNCTIONS(FIND)
    EXTENSIONS(FIND)
}

int rcoll_mpich_raise(MPI_Comm comm, int error_class)
{
    standard.MPI_Comm_call_errhandler(comm, error_class);
    return error_to_mpich(error_class);
}

MPI_Count rcoll_mpich_sum(const int numbers[], int count)
{
    MPI_Count sum = 0;
    for (int i = 0; numbers && i < count; i++)
        sum += numbers[i];
    return sum;
}

/* Some predefined attributes are the address of a constant. The program may keep that address. */
void rcoll_mpich_convert_attribute(int keyval, void **value)
{
    static int constants[] = {MPICH_ANY_SOURCE, MPICH_PROC_NULL, 1, 2, 3, 4}, last_used_code;
    int converted;
    switch (keyval) {
    case MPI_HOST:
    case MPI_IO: converted = rank_to_mpich(*(int *)*value); break;
    case MPI_WIN_CREATE_FLAVOR: converted = flavor_to_mpich(*(int *)*value); break;
    case MPI_WIN_MODEL: converted = model_to_mpich(*(int *)*value); break;
    case MPI_LASTUSEDCODE:
        /* Atomic only because threads may store the same value at once. */
        __atomic_store_n(&last_used_code, error_to_mpich(*(int *)*value), __ATOMIC_RELAXED);
        *value = &last_used_code;
        return;
    default: return;
    }
    for (int *constant = constants; constant < constants + LENGTH(constants); constant++)
        if (*constant == converted)
            *value = constant;
}

/* The order comes last. In a distributed array, three lists of `ndims` come before it: the distributions,
 * their arguments, and the sizes of the grid of processes. */
void rcoll_mpich_convert_contents(MPI_Datatype datatype, int integers[])
{
    MPI_Count count, unused;
    int combiner;
    standard.MPI_Type_get_envelope_c(datatype, &count, &unused, &unused, &unused, &combiner);
    if (combiner != MPI_COMBINER_SUBARRAY && combiner != MPI_COMBINER_DARRAY)
        return;
    int *order = &integers[count - 1];
    *order = order_to_mpich(*order);
    ptrdiff_t ndims = combiner == MPI_COMBINER_DARRAY ? integers[2] : 0;
    int *distributions = order - 3 * ndims, *dargs = order - 2 * ndims;
    for (ptrdiff_t i = 0; i < ndims; i++) {
        distributions[i] = distribution_to_mpich(distributions[i]);
        dargs[i] = darg_to_mpich(dargs[i]);
    }
}

void rcoll_mpich_copy_text(char *to, const char *from, int room, int *length)
{
    snprintf(to, (size_t)room, "%s", from);
    if (length)
        *length = (int)strlen(to);
}
