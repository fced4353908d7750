/* Grids. Ranks run through them with the last dimension fastest. */
#include "api/mpi/topo/topology.h"

/* How many ranks apart two neighbours in this dimension are. */
static int rank_stride(const struct topology *grid, int dimension)
{
    int ranks = 1;
    for (int i = dimension + 1; i < grid->dimensions; i++)
        ranks *= grid->sizes[i];
    return ranks;
}

static int coordinate(const struct topology *grid, int rank, int dimension)
{
    return rank / rank_stride(grid, dimension) % grid->sizes[dimension];
}

static int shifted(const struct topology *grid, int rank, int dimension, int64_t distance)
{
    int size = grid->sizes[dimension], from = coordinate(grid, rank, dimension);
    int64_t to = from + distance;
    if (grid->periodic[dimension])
        to = (to % size + size) % size;
    return to >= 0 && to < size ? rank + ((int)to - from) * rank_stride(grid, dimension) : MPI_PROC_NULL;
}

/* Takes the dimensions that `keep` marks, or all if it is NULL. */
static bool attach_grid(int dimensions, const int *sizes, const int *periodic, const int *keep,
                        MPI_Comm *newcomm)
{
    int kept = 0;
    for (int i = 0; i < dimensions; i++)
        kept += !keep || keep[i];
    struct topology *grid = rcoll_mpi_topology_new(MPI_CART, 2 * kept, 2 * kept, 2 * (size_t)kept);
    if (grid) {
        grid->sizes = grid->storage;
        grid->periodic = grid->storage + kept;
        for (int i = 0; i < dimensions; i++) {
            if (!keep || keep[i]) {
                grid->sizes[grid->dimensions] = sizes[i];
                grid->periodic[grid->dimensions++] = periodic[i] != 0;
            }
        }
        int rank = ((struct comm *)*newcomm)->rank;
        for (int i = 0; i < 2 * kept; i++)
            grid->sources.ranks[i] = grid->destinations.ranks[i] = shifted(grid, rank, i / 2, i % 2 ? 1 : -1);
    }
    return rcoll_mpi_topology_attach(grid, newcomm);
}

static bool count_cells(const struct comm *comm, int ndims, const int *dims, const int *periods, int *count)
{
    if (!NOT_NEGATIVE(MPI_ERR_DIMS, ndims) || !ARRAY_NOT_NULL(dims, ndims) || !ARRAY_NOT_NULL(periods, ndims))
        return false;
    int64_t cells = 1;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] <= 0)
            return FAIL(MPI_ERR_DIMS, "dims[%d] is %d, but must be positive", i, dims[i]);
        if ((cells *= dims[i]) > comm->size)
            return FAIL(MPI_ERR_ARG, "dims make a grid of %lld ranks or more, but comm has %d",
                        (long long)cells, comm->size);
    }
    *count = (int)cells;
    return true;
}

ENTRY(MPI_Cart_map, MPI_Comm comm, int ndims, const int dims[], const int periods[], int *newrank)
{
    const struct comm *communicator = FIND_INTRACOMM(comm);
    int cells = 0;
    if (!communicator || !count_cells(communicator, ndims, dims, periods, &cells))
        return RAISE(comm);
    return CHECKED(comm,
                   SET_OUTPUT(newrank, communicator->rank < cells ? communicator->rank : MPI_UNDEFINED));
}

ENTRY(MPI_Cart_create, MPI_Comm comm_old, int ndims, const int dims[], const int periods[], int reorder,
      MPI_Comm *comm_cart)
{
    (void)reorder;
    struct comm *communicator = FIND_INTRACOMM(comm_old);
    int cells = 0;
    if (comm_cart)
        *comm_cart = MPI_COMM_NULL;
    if (!communicator || !count_cells(communicator, ndims, dims, periods, &cells) || !NOT_NULL(comm_cart))
        return RAISE(comm_old);
    if (!rcoll_mpi_comm_of_first(communicator, cells, comm_cart))
        return RAISE(comm_old);
    if (*comm_cart == MPI_COMM_NULL)
        return MPI_SUCCESS;
    return CHECKED(comm_old, attach_grid(ndims, dims, periods, NULL, comm_cart));
}

ENTRY(MPI_Cart_sub, MPI_Comm comm, const int remain_dims[], MPI_Comm *newcomm)
{
    const struct topology *grid = rcoll_mpi_topology_find(comm, MPI_CART);
    if (!grid || !ARRAY_NOT_NULL(remain_dims, grid->dimensions) || !NOT_NULL(newcomm))
        return RAISE(comm);
    struct comm *communicator = (struct comm *)comm;
    int color = 0;
    for (int i = 0; i < grid->dimensions; i++)
        if (!remain_dims[i])
            color += coordinate(grid, communicator->rank, i) * rank_stride(grid, i);
    if (!rcoll_mpi_comm_split(communicator, color, 0, newcomm))
        return RAISE(comm);
    return CHECKED(comm, attach_grid(grid->dimensions, grid->sizes, grid->periodic, remain_dims, newcomm));
}

ENTRY(MPI_Cartdim_get, MPI_Comm comm, int *ndims)
{
    const struct topology *grid = rcoll_mpi_topology_find(comm, MPI_CART);
    if (!grid)
        return RAISE(comm);
    return CHECKED(comm, SET_OUTPUT(ndims, grid->dimensions));
}

static bool locate(const struct topology *grid, int rank, int maxdims, int *coords)
{
    if (!IN_RANGE(MPI_ERR_ARG, maxdims, grid->dimensions, INT32_MAX) ||
        !ARRAY_NOT_NULL(coords, grid->dimensions))
        return false;
    for (int i = 0; i < grid->dimensions; i++)
        coords[i] = coordinate(grid, rank, i);
    return true;
}

ENTRY(MPI_Cart_coords, MPI_Comm comm, int rank, int maxdims, int coords[])
{
    const struct topology *grid = rcoll_mpi_topology_find(comm, MPI_CART);
    if (!grid || !IS_INDEX(MPI_ERR_RANK, rank, ((struct comm *)comm)->size))
        return RAISE(comm);
    return CHECKED(comm, locate(grid, rank, maxdims, coords));
}

ENTRY(MPI_Cart_get, MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[])
{
    const struct topology *grid = rcoll_mpi_topology_find(comm, MPI_CART);
    if (!grid || !locate(grid, ((struct comm *)comm)->rank, maxdims, coords) ||
        !SET_OUTPUT_ARRAY(dims, maxdims, grid->sizes, grid->dimensions))
        return RAISE(comm);
    return CHECKED(comm, SET_OUTPUT_ARRAY(periods, maxdims, grid->periodic, grid->dimensions));
}

ENTRY(MPI_Cart_rank, MPI_Comm comm, const int coords[], int *rank)
{
    const struct topology *grid = rcoll_mpi_topology_find(comm, MPI_CART);
    if (!grid || !ARRAY_NOT_NULL(coords, grid->dimensions))
        return RAISE(comm);
    int found = 0;
    for (int i = 0; i < grid->dimensions; i++) {
        if (!grid->periodic[i] && !IS_INDEX(MPI_ERR_ARG, coords[i], grid->sizes[i]))
            return RAISE(comm);
        found = shifted(grid, found, i, coords[i]);
    }
    return CHECKED(comm, SET_OUTPUT(rank, found));
}

ENTRY(MPI_Cart_shift, MPI_Comm comm, int direction, int disp, int *rank_source, int *rank_dest)
{
    const struct topology *grid = rcoll_mpi_topology_find(comm, MPI_CART);
    if (!grid || !IS_INDEX(MPI_ERR_ARG, direction, grid->dimensions))
        return RAISE(comm);
    int rank = ((struct comm *)comm)->rank;
    if (!SET_OUTPUT(rank_source, shifted(grid, rank, direction, -(int64_t)disp)))
        return RAISE(comm);
    return CHECKED(comm, SET_OUTPUT(rank_dest, shifted(grid, rank, direction, disp)));
}
