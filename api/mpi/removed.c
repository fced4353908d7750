/* The calls that MPI-3 removed and old programs still make. Each is its successor under another name. */
#include "api/mpi/datatype/datatype.h"

ENTRY(MPI_Address, const void *location, MPI_Aint *address)
{
    return PMPI_Get_address(location, address);
}

ENTRY(MPI_Type_hvector, int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype,
      MPI_Datatype *newtype)
{
    return PMPI_Type_create_hvector(count, blocklength, stride, oldtype, newtype);
}

ENTRY(MPI_Type_hindexed, int count, const int blocklengths[], const MPI_Aint displacements[],
      MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return PMPI_Type_create_hindexed(count, blocklengths, displacements, oldtype, newtype);
}

ENTRY(MPI_Type_struct, int count, const int blocklengths[], const MPI_Aint displacements[],
      const MPI_Datatype types[], MPI_Datatype *newtype)
{
    return PMPI_Type_create_struct(count, blocklengths, displacements, types, newtype);
}

ENTRY(MPI_Type_extent, MPI_Datatype datatype, MPI_Aint *extent)
{
    return PMPI_Type_get_extent(datatype, &(MPI_Aint){0}, extent);
}

ENTRY(MPI_Type_lb, MPI_Datatype datatype, MPI_Aint *displacement)
{
    return PMPI_Type_get_extent(datatype, displacement, &(MPI_Aint){0});
}

ENTRY(MPI_Type_ub, MPI_Datatype datatype, MPI_Aint *displacement)
{
    const struct datatype *type = FIND_TYPE(datatype);
    if (!type || !NOT_NULL(displacement))
        return RAISE(NO_COMM);
    *displacement = type->lb + type->extent;
    return MPI_SUCCESS;
}

ENTRY(MPI_Errhandler_create, MPI_Comm_errhandler_function *comm_errhandler_fn, MPI_Errhandler *errhandler)
{
    return PMPI_Comm_create_errhandler(comm_errhandler_fn, errhandler);
}

ENTRY(MPI_Errhandler_set, MPI_Comm comm, MPI_Errhandler errhandler)
{
    return PMPI_Comm_set_errhandler(comm, errhandler);
}

ENTRY(MPI_Errhandler_get, MPI_Comm comm, MPI_Errhandler *errhandler)
{
    return PMPI_Comm_get_errhandler(comm, errhandler);
}
