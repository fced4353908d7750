/* What can be asked of a datatype, alone or with a status. */
#include "api/mpi/core/counts.h"
#include "api/mpi/core/status.h"
#include "api/mpi/datatype/datatype.h"

static bool get_size(MPI_Datatype datatype, count_type *size)
{
    const struct datatype *type = FIND_TYPE(datatype);
    return type && SET_COUNT_OUTPUT(size, type->size);
}

static bool get_bounds(MPI_Datatype datatype, bool of_data, bytes_type *lb, bytes_type *extent)
{
    const struct datatype *type = FIND_TYPE(datatype);
    if (!type || !NOT_NULL(lb) || !NOT_NULL(extent))
        return false;
    *lb = of_data ? type->true_lb : type->lb;
    *extent = of_data ? type->true_ub - type->true_lb : type->extent;
    return true;
}

static bool get_elements(const MPI_Status *status, MPI_Datatype datatype, count_type *count)
{
    const struct datatype *type = FIND_TYPE(datatype);
    return type && NOT_NULL(status) &&
           SET_COUNT_OUTPUT(count, rcoll_mpi_type_elements_in(type, status_bytes(status)));
}

static bool set_elements(MPI_Status *status, MPI_Datatype datatype, count_type count)
{
    const struct datatype *type = FIND_TYPE(datatype);
    if (!type || !NOT_NULL(status) || !NOT_NEGATIVE(MPI_ERR_COUNT, count))
        return false;
    set_status_bytes(status, rcoll_mpi_type_bytes_of(type, count));
    return true;
}

COUNTED_ENTRY(MPI_Type_size, MPI_Type_size_c, MPI_Datatype datatype, count_type *size)
{
    return CHECKED(NO_COMM, get_size(datatype, size));
}

COUNTED_ENTRY(MPI_Type_get_extent, MPI_Type_get_extent_c, MPI_Datatype datatype, bytes_type *lb,
              bytes_type *extent)
{
    return CHECKED(NO_COMM, get_bounds(datatype, false, lb, extent));
}

COUNTED_ENTRY(MPI_Type_get_true_extent, MPI_Type_get_true_extent_c, MPI_Datatype datatype, bytes_type *lb,
              bytes_type *extent)
{
    return CHECKED(NO_COMM, get_bounds(datatype, true, lb, extent));
}

COUNTED_ENTRY(MPI_Get_elements, MPI_Get_elements_c, const MPI_Status *status, MPI_Datatype datatype,
              count_type *count)
{
    return CHECKED(NO_COMM, get_elements(status, datatype, count));
}

COUNTED_ENTRY(MPI_Status_set_elements, MPI_Status_set_elements_c, MPI_Status *status, MPI_Datatype datatype,
              count_type count)
{
    return CHECKED(NO_COMM, set_elements(status, datatype, count));
}

#if LARGE_COUNTS_BUILD
/* The deprecated names of the `_c` forms above. */
ENTRY(MPI_Type_size_x, MPI_Datatype datatype, MPI_Count *size)
{
    return CHECKED(NO_COMM, get_size(datatype, size));
}

ENTRY(MPI_Type_get_extent_x, MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent)
{
    return CHECKED(NO_COMM, get_bounds(datatype, false, lb, extent));
}

ENTRY(MPI_Type_get_true_extent_x, MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent)
{
    return CHECKED(NO_COMM, get_bounds(datatype, true, lb, extent));
}

ENTRY(MPI_Get_elements_x, const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count)
{
    return CHECKED(NO_COMM, get_elements(status, datatype, count));
}

ENTRY(MPI_Status_set_elements_x, MPI_Status *status, MPI_Datatype datatype, MPI_Count count)
{
    return CHECKED(NO_COMM, set_elements(status, datatype, count));
}
#endif

COUNTED_ENTRY(MPI_Get_count, MPI_Get_count_c, const MPI_Status *status, MPI_Datatype datatype,
              count_type *count)
{
    const struct datatype *type = FIND_TYPE(datatype);
    if (!type || !NOT_NULL(status))
        return RAISE(NO_COMM);
    MPI_Count bytes = status_bytes(status), whole = type->size ? bytes / type->size : 0;
    return CHECKED(NO_COMM, SET_COUNT_OUTPUT(count, whole * type->size == bytes ? whole : MPI_UNDEFINED));
}

/* ---- How a type was made ---- */

static const struct contents *find_contents(MPI_Datatype datatype)
{
    const struct datatype *type = FIND_TYPE(datatype);
    if (type && !LARGE_COUNTS_BUILD && type->contents.number_count[LARGE_COUNTS]) {
        rcoll_mpi_set_error(MPI_ERR_TYPE,
                            "datatype was made with large counts; use the _c form of this call");
        return NULL;
    }
    return type ? &type->contents : NULL;
}

static bool get_envelope(MPI_Datatype datatype, count_type *num_integers, count_type *num_addresses,
                         count_type *num_large_counts, count_type *num_datatypes, int *combiner)
{
    const struct contents *contents = find_contents(datatype);
    return contents && SET_COUNT_OUTPUT(num_integers, (MPI_Count)contents->number_count[INTEGERS]) &&
           SET_COUNT_OUTPUT(num_addresses, (MPI_Count)contents->number_count[ADDRESSES]) &&
           SET_COUNT_OUTPUT(num_large_counts, (MPI_Count)contents->number_count[LARGE_COUNTS]) &&
           SET_COUNT_OUTPUT(num_datatypes, (MPI_Count)contents->type_count) &&
           SET_OUTPUT(combiner, contents->combiner);
}

#define HAS_ROOM(array, room, needed)                               \
    (IN_RANGE(MPI_ERR_ARG, room, (MPI_Count)(needed), INT64_MAX) && \
     ARRAY_NOT_NULL(array, (MPI_Count)(needed)))

static bool get_contents(MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses,
                         MPI_Count max_large_counts, MPI_Count max_datatypes, int *integers,
                         MPI_Aint *addresses, MPI_Count *large_counts, MPI_Datatype *datatypes)
{
    const struct contents *contents = find_contents(datatype);
    if (!contents ||
        !(contents->combiner != MPI_COMBINER_NAMED ||
          FAIL(MPI_ERR_TYPE, "datatype is predefined, and has no contents")) ||
        !HAS_ROOM(integers, max_integers, contents->number_count[INTEGERS]) ||
        !HAS_ROOM(addresses, max_addresses, contents->number_count[ADDRESSES]) ||
        !HAS_ROOM(large_counts, max_large_counts, contents->number_count[LARGE_COUNTS]) ||
        !HAS_ROOM(datatypes, max_datatypes, contents->type_count))
        return false;
    for (size_t i = 0; i < contents->number_count[INTEGERS]; i++)
        integers[i] = (int)contents->numbers[INTEGERS][i];
    for (size_t i = 0; i < contents->number_count[ADDRESSES]; i++)
        addresses[i] = contents->numbers[ADDRESSES][i];
    for (size_t i = 0; i < contents->number_count[LARGE_COUNTS]; i++)
        large_counts[i] = contents->numbers[LARGE_COUNTS][i];
    for (size_t i = 0; i < contents->type_count; i++)
        datatypes[i] = share_type(contents->types[i]);
    return true;
}

#if LARGE_COUNTS_BUILD
ENTRY(MPI_Type_get_envelope_c, MPI_Datatype datatype, MPI_Count *num_integers, MPI_Count *num_addresses,
      MPI_Count *num_large_counts, MPI_Count *num_datatypes, int *combiner)
{
    return CHECKED(NO_COMM, get_envelope(datatype, num_integers, num_addresses, num_large_counts,
                                         num_datatypes, combiner));
}

ENTRY(MPI_Type_get_contents_c, MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses,
      MPI_Count max_large_counts, MPI_Count max_datatypes, int integers[], MPI_Aint addresses[],
      MPI_Count large_counts[], MPI_Datatype datatypes[])
{
    return CHECKED(NO_COMM, get_contents(datatype, max_integers, max_addresses, max_large_counts,
                                         max_datatypes, integers, addresses, large_counts, datatypes));
}
#else
ENTRY(MPI_Type_get_envelope, MPI_Datatype datatype, int *num_integers, int *num_addresses, int *num_datatypes,
      int *combiner)
{
    return CHECKED(NO_COMM,
                   get_envelope(datatype, num_integers, num_addresses, &(int){0}, num_datatypes, combiner));
}

ENTRY(MPI_Type_get_contents, MPI_Datatype datatype, int max_integers, int max_addresses, int max_datatypes,
      int integers[], MPI_Aint addresses[], MPI_Datatype datatypes[])
{
    return CHECKED(NO_COMM, get_contents(datatype, max_integers, max_addresses, 0, max_datatypes, integers,
                                         addresses, NULL, datatypes));
}
#endif
