/* The calls that make derived types. Each saves its arguments in the order of MPI_Type_get_contents. */
#include "api/mpi/core/counts.h"
#include "api/mpi/datatype/datatype.h"

#include <stdlib.h>

#define COUNTS (LARGE_COUNTS_BUILD ? LARGE_COUNTS : INTEGERS)
#define BYTES (LARGE_COUNTS_BUILD ? LARGE_COUNTS : ADDRESSES)

#define SAVE_ARGUMENTS(kind, values, count) \
    for (MPI_Count i = 0; i < (count); i++) \
    rcoll_mpi_type_save_argument(type, kind, (values)[i])

/* Starts a type that is made from one other. */
static struct datatype *derive(int combiner, MPI_Datatype oldtype, MPI_Datatype *newtype,
                               struct datatype **old)
{
    *old = FIND_TYPE(oldtype);
    if (!*old || !NOT_NULL(newtype))
        return NULL;
    struct datatype *type = rcoll_mpi_type_new(combiner);
    if (!type)
        return NULL;
    rcoll_mpi_type_save_type_argument(type, *old);
    return type;
}

static bool finish(struct datatype *type, MPI_Datatype *newtype)
{
    rcoll_mpi_type_measure(type);
    return rcoll_mpi_type_publish(type, newtype);
}

COUNTED_ENTRY(MPI_Type_contiguous, MPI_Type_contiguous_c, count_type count, MPI_Datatype oldtype,
              MPI_Datatype *newtype)
{
    struct datatype *old, *type;
    if (!NOT_NEGATIVE(MPI_ERR_COUNT, count))
        return RAISE(NO_COMM);
    type = derive(MPI_COMBINER_CONTIGUOUS, oldtype, newtype, &old);
    if (!type)
        return RAISE(NO_COMM);
    rcoll_mpi_type_save_argument(type, COUNTS, count);
    rcoll_mpi_type_add_block(type, 0, count, old);
    return CHECKED(NO_COMM, finish(type, newtype));
}

COUNTED_ENTRY(MPI_Type_create_resized, MPI_Type_create_resized_c, MPI_Datatype oldtype, bytes_type lb,
              bytes_type extent, MPI_Datatype *newtype)
{
    struct datatype *old, *type = derive(MPI_COMBINER_RESIZED, oldtype, newtype, &old);
    if (!type)
        return RAISE(NO_COMM);
    rcoll_mpi_type_save_argument(type, BYTES, lb);
    rcoll_mpi_type_save_argument(type, BYTES, extent);
    rcoll_mpi_type_add_block(type, 0, 1, old);
    rcoll_mpi_type_measure(type);
    rcoll_mpi_type_resize(type, lb, extent);
    return CHECKED(NO_COMM, rcoll_mpi_type_publish(type, newtype));
}

static bool make_vector(int combiner, MPI_Count count, MPI_Count blocklength, MPI_Count stride,
                        MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct datatype *old, *type;
    if (!NOT_NEGATIVE(MPI_ERR_COUNT, count) || !NOT_NEGATIVE(MPI_ERR_ARG, blocklength))
        return false;
    type = derive(combiner, oldtype, newtype, &old);
    if (!type)
        return false;
    bool in_bytes = combiner == MPI_COMBINER_HVECTOR;
    rcoll_mpi_type_save_argument(type, COUNTS, count);
    rcoll_mpi_type_save_argument(type, COUNTS, blocklength);
    rcoll_mpi_type_save_argument(type, in_bytes ? BYTES : COUNTS, stride);
    type->repeats = count;
    type->stride = rcoll_mpi_type_mul_add(type, stride, in_bytes ? 1 : old->extent, 0);
    rcoll_mpi_type_add_block(type, 0, blocklength, old);
    return finish(type, newtype);
}

COUNTED_ENTRY(MPI_Type_vector, MPI_Type_vector_c, count_type count, count_type blocklength, count_type stride,
              MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return CHECKED(NO_COMM, make_vector(MPI_COMBINER_VECTOR, count, blocklength, stride, oldtype, newtype));
}

COUNTED_ENTRY(MPI_Type_create_hvector, MPI_Type_create_hvector_c, count_type count, count_type blocklength,
              bytes_type stride, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return CHECKED(NO_COMM, make_vector(MPI_COMBINER_HVECTOR, count, blocklength, stride, oldtype, newtype));
}

/* ---- Lists of blocks ---- */

static bool are_lengths(const count_type *blocklengths, MPI_Count count)
{
    if (!ARRAY_NOT_NULL(blocklengths, count))
        return false;
    for (MPI_Count i = 0; i < count; i++)
        if (blocklengths[i] < 0)
            return FAIL(MPI_ERR_ARG, "block length %lld is %lld, but must not be negative", (long long)i,
                        (long long)blocklengths[i]);
    return true;
}

/* There is one length for each block, or one for all. Displacements are in elements or else in bytes. */
static bool make_indexed(int combiner, MPI_Count count, const count_type *lengths, const count_type *elements,
                         const bytes_type *bytes, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    bool uniform = combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    struct datatype *old, *type;
    if (!NOT_NEGATIVE(MPI_ERR_COUNT, count) || !are_lengths(lengths, uniform ? 1 : count) ||
        !(count == 0 || bytes || check_not_null(elements, "displacements")))
        return false;
    type = derive(combiner, oldtype, newtype, &old);
    if (!type)
        return false;
    rcoll_mpi_type_save_argument(type, COUNTS, count);
    SAVE_ARGUMENTS(COUNTS, lengths, uniform ? 1 : count);
    for (MPI_Count i = 0; i < count; i++) {
        MPI_Count displacement = bytes ? bytes[i] : elements[i];
        rcoll_mpi_type_save_argument(type, bytes ? BYTES : COUNTS, displacement);
        rcoll_mpi_type_add_block(type, rcoll_mpi_type_mul_add(type, displacement, bytes ? 1 : old->extent, 0),
                                 lengths[uniform ? 0 : i], old);
    }
    return finish(type, newtype);
}

COUNTED_ENTRY(MPI_Type_indexed, MPI_Type_indexed_c, count_type count, const count_type blocklengths[],
              const count_type displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return CHECKED(NO_COMM, make_indexed(MPI_COMBINER_INDEXED, count, blocklengths, displacements, NULL,
                                         oldtype, newtype));
}

COUNTED_ENTRY(MPI_Type_create_hindexed, MPI_Type_create_hindexed_c, count_type count,
              const count_type blocklengths[], const bytes_type displacements[], MPI_Datatype oldtype,
              MPI_Datatype *newtype)
{
    return CHECKED(NO_COMM, make_indexed(MPI_COMBINER_HINDEXED, count, blocklengths, NULL, displacements,
                                         oldtype, newtype));
}

COUNTED_ENTRY(MPI_Type_create_indexed_block, MPI_Type_create_indexed_block_c, count_type count,
              count_type blocklength, const count_type displacements[], MPI_Datatype oldtype,
              MPI_Datatype *newtype)
{
    return CHECKED(NO_COMM, make_indexed(MPI_COMBINER_INDEXED_BLOCK, count, &blocklength, displacements, NULL,
                                         oldtype, newtype));
}

COUNTED_ENTRY(MPI_Type_create_hindexed_block, MPI_Type_create_hindexed_block_c, count_type count,
              count_type blocklength, const bytes_type displacements[], MPI_Datatype oldtype,
              MPI_Datatype *newtype)
{
    return CHECKED(NO_COMM, make_indexed(MPI_COMBINER_HINDEXED_BLOCK, count, &blocklength, NULL,
                                         displacements, oldtype, newtype));
}

COUNTED_ENTRY(MPI_Type_create_struct, MPI_Type_create_struct_c, count_type count,
              const count_type blocklengths[], const bytes_type displacements[], const MPI_Datatype types[],
              MPI_Datatype *newtype)
{
    if (!NOT_NEGATIVE(MPI_ERR_COUNT, count) || !are_lengths(blocklengths, count) ||
        !ARRAY_NOT_NULL(displacements, count) || !ARRAY_NOT_NULL(types, count) || !NOT_NULL(newtype))
        return RAISE(NO_COMM);
    struct datatype *type = rcoll_mpi_type_new(MPI_COMBINER_STRUCT);
    if (!type)
        return RAISE(NO_COMM);
    rcoll_mpi_type_save_argument(type, COUNTS, count);
    SAVE_ARGUMENTS(COUNTS, blocklengths, count);
    SAVE_ARGUMENTS(BYTES, displacements, count);
    for (MPI_Count i = 0; i < count && !type->broken; i++) {
        struct datatype *member = find_type(types[i], "an entry of types");
        type->broken = !member;
        if (member) {
            rcoll_mpi_type_save_type_argument(type, member);
            rcoll_mpi_type_add_block(type, displacements[i], blocklengths[i], member);
        }
    }
    return CHECKED(NO_COMM, finish(type, newtype));
}

/* ---- Parts of arrays ---- */

static struct slice *new_slices(int ndims, int order)
{
    if (!IN_RANGE(MPI_ERR_ARG, ndims, 1, INT_MAX) ||
        !(order == MPI_ORDER_C || order == MPI_ORDER_FORTRAN ||
          FAIL(MPI_ERR_ARG, "order is %d, but must be MPI_ORDER_C or MPI_ORDER_FORTRAN", order)))
        return NULL;
    return rcoll_mpi_allocate((size_t)ndims, sizeof(struct slice));
}

static struct slice *slice_for(struct slice *slices, int dimension, int ndims, int order)
{
    return &slices[order == MPI_ORDER_C ? ndims - 1 - dimension : dimension];
}

/* Frees the slices, and makes a type of them if they are `valid`. */
static struct datatype *make_array(int combiner, struct slice *slices, int ndims, bool valid,
                                   MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct datatype *old, *type = valid ? derive(combiner, oldtype, newtype, &old) : NULL;
    if (type)
        rcoll_mpi_type_slice(type, slices, ndims, old);
    free(slices);
    return type;
}

COUNTED_ENTRY(MPI_Type_create_subarray, MPI_Type_create_subarray_c, int ndims, const count_type sizes[],
              const count_type subsizes[], const count_type starts[], int order, MPI_Datatype oldtype,
              MPI_Datatype *newtype)
{
    struct slice *slices = new_slices(ndims, order);
    bool valid = slices && NOT_NULL(sizes) && NOT_NULL(subsizes) && NOT_NULL(starts);
    for (int i = 0; valid && i < ndims; i++) {
        valid = NOT_NEGATIVE(MPI_ERR_ARG, sizes[i]) && IN_RANGE(MPI_ERR_ARG, subsizes[i], 0, sizes[i]) &&
                IN_RANGE(MPI_ERR_ARG, starts[i], 0, sizes[i] - subsizes[i]);
        *slice_for(slices, i, ndims, order) = (struct slice){sizes[i], starts[i], subsizes[i], sizes[i]};
    }
    struct datatype *type = make_array(MPI_COMBINER_SUBARRAY, slices, ndims, valid, oldtype, newtype);
    if (!type)
        return RAISE(NO_COMM);
    rcoll_mpi_type_save_argument(type, INTEGERS, ndims);
    SAVE_ARGUMENTS(COUNTS, sizes, ndims);
    SAVE_ARGUMENTS(COUNTS, subsizes, ndims);
    SAVE_ARGUMENTS(COUNTS, starts, ndims);
    rcoll_mpi_type_save_argument(type, INTEGERS, order);
    return CHECKED(NO_COMM, rcoll_mpi_type_publish(type, newtype));
}

/* Every distribution is a cyclic one, with runs of some length. */
static bool distribute(struct slice *slice, MPI_Count gsize, int distrib, int darg, int psize, int coordinate)
{
    if (!NOT_NEGATIVE(MPI_ERR_ARG, gsize) ||
        !IN_RANGE(MPI_ERR_ARG, distrib, MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC))
        return false;
    if (distrib == MPI_DISTRIBUTE_NONE) {
        /* The whole dimension is one run, so only the first process along it gets any data. */
        *slice = (struct slice){gsize, 0, coordinate == 0 ? gsize : 0, gsize};
        return true;
    }
    MPI_Count even = gsize / psize + (gsize % psize != 0), run = darg;
    if (darg == MPIX_DISTRIBUTE_DARG_19)
        run = 19;
    if (darg == MPI_DISTRIBUTE_DFLT_DARG)
        run = distrib == MPI_DISTRIBUTE_CYCLIC ? 1 : even;
    else if (!check_in_range(MPI_ERR_ARG, run, distrib == MPI_DISTRIBUTE_BLOCK && even ? even : 1, INT_MAX,
                             "darg"))
        return false;
    *slice = (struct slice){gsize, coordinate * run, run, psize * run};
    return true;
}

COUNTED_ENTRY(MPI_Type_create_darray, MPI_Type_create_darray_c, int size, int rank, int ndims,
              const count_type gsizes[], const int distribs[], const int dargs[], const int psizes[],
              int order, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct slice *slices = new_slices(ndims, order);
    bool valid = slices && IS_INDEX(MPI_ERR_RANK, rank, size) && NOT_NULL(gsizes) && NOT_NULL(distribs) &&
                 NOT_NULL(dargs) && NOT_NULL(psizes);
    int left = size;
    for (int i = 0; valid && i < ndims; i++) {
        valid =
            (psizes[i] > 0 && left % psizes[i] == 0 && (i < ndims - 1 || left == psizes[i])) ||
            FAIL(MPI_ERR_ARG, "psizes[%d] is %d, but psizes must multiply to size, %d", i, psizes[i], size);
        left /= valid ? psizes[i] : 1;
        valid = valid && distribute(slice_for(slices, i, ndims, order), gsizes[i], distribs[i], dargs[i],
                                    psizes[i], rank / left % psizes[i]);
    }
    struct datatype *type = make_array(MPI_COMBINER_DARRAY, slices, ndims, valid, oldtype, newtype);
    if (!type)
        return RAISE(NO_COMM);
    SAVE_ARGUMENTS(INTEGERS, ((int[]){size, rank, ndims}), 3);
    SAVE_ARGUMENTS(COUNTS, gsizes, ndims);
    SAVE_ARGUMENTS(INTEGERS, distribs, ndims);
    SAVE_ARGUMENTS(INTEGERS, dargs, ndims);
    SAVE_ARGUMENTS(INTEGERS, psizes, ndims);
    rcoll_mpi_type_save_argument(type, INTEGERS, order);
    return CHECKED(NO_COMM, rcoll_mpi_type_publish(type, newtype));
}
