/* Grids. Ranks run through them with the last dimension fastest. */
#include "api/mpi/topo/topology.h"

/* How many ranks apart two neighbours in this dimension are. */
static int pitch(const struct topology *grid, int dimension)
{
    int ranks = 1;
    for (int i = dimension + 1; i < grid->dimensions; i++)
        ranks *= grid->sizes[i];
    return ranks;
}

static int coordinate(const struct topology *grid, int rank, int dimension)
{
    return rank / pitch(grid, dimension) % grid->sizes[dimension];
}

static int shifted(const struct topology *grid, int rank, int dimension, int64_t distance)
{
    int size = grid->sizes[dimension], from = coordinate(grid, rank, dimension);
    int64_t to = from + distance;
    if (grid->periodic[dimension])
        to = (to % size + size) % size;
    return to >= 0 && to < size ? rank + ((int)to - from) * pitch(grid, dimension) : MPI_PROC_NULL;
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

static bool place_in_grid(const struct comm *comm, int ndims, const int *dims, const int *periods,
                          int *newrank)
{
    if (!NATURAL(MPI_ERR_DIMS, ndims) || !GIVEN_ARRAY(dims, ndims) || !GIVEN_ARRAY(periods, ndims))
        return false;
    int64_t cells = 1;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] <= 0)
            return FAIL(MPI_ERR_DIMS, "dims[%d] is %d, but must be positive", i, dims[i]);
        if ((cells *= dims[i]) > comm->size)
            return FAIL(MPI_ERR_ARG, "dims make a grid of %lld ranks or more, but comm has %d",
                        (long long)cells, comm->size);
    }
    return ANSWER(newrank, comm->rank < cells ? comm->rank : MPI_UNDEFINED);
}

ENTRY(MPI_Cart_map, MPI_Comm comm, int ndims, const int dims[], const int periods[], int *newrank)
{
    const struct comm *on = FIND_INTRACOMM(comm);
    return OUTCOME(comm, on && place_in_grid(on, ndims, dims, periods, newrank));
}

ENTRY(MPI_Cart_create, MPI_Comm comm_old, int ndims, const int dims[], const int periods[], int reorder,
      MPI_Comm *comm_cart)
{
    (void)reorder;
    struct comm *on = FIND_INTRACOMM(comm_old);
    int rank;
    if (comm_cart)
        *comm_cart = MPI_COMM_NULL;
    return OUTCOME(comm_old,
                   on && place_in_grid(on, ndims, dims, periods, &rank) && GIVEN(comm_cart) &&
                       rcoll_mpi_comm_split(on, rank == MPI_UNDEFINED ? MPI_UNDEFINED : 0, 0, comm_cart) &&
                       (rank == MPI_UNDEFINED || attach_grid(ndims, dims, periods, NULL, comm_cart)));
}

ENTRY(MPI_Cart_sub, MPI_Comm comm, const int remain_dims[], MPI_Comm *newcomm)
{
    const struct topology *grid = rcoll_mpi_topology_find(comm, MPI_CART);
    if (!grid || !GIVEN_ARRAY(remain_dims, grid->dimensions) || !GIVEN(newcomm))
        return RAISE(comm);
    struct comm *on = (struct comm *)comm;
    int color = 0;
    for (int i = 0; i < grid->dimensions; i++)
        if (!remain_dims[i])
            color += coordinate(grid, on->rank, i) * pitch(grid, i);
    return OUTCOME(comm,
                   rcoll_mpi_comm_split(on, color, 0, newcomm) &&
                       attach_grid(grid->dimensions, grid->sizes, grid->periodic, remain_dims, newcomm));
}

ENTRY(MPI_Cartdim_get, MPI_Comm comm, int *ndims)
{
    const struct topology *grid = rcoll_mpi_topology_find(comm, MPI_CART);
    return OUTCOME(comm, grid && ANSWER(ndims, grid->dimensions));
}

static bool locate(const struct topology *grid, int rank, int maxdims, int *coords)
{
    if (!WITHIN(MPI_ERR_ARG, maxdims, grid->dimensions, INT32_MAX) || !GIVEN_ARRAY(coords, grid->dimensions))
        return false;
    for (int i = 0; i < grid->dimensions; i++)
        coords[i] = coordinate(grid, rank, i);
    return true;
}

ENTRY(MPI_Cart_coords, MPI_Comm comm, int rank, int maxdims, int coords[])
{
    const struct topology *grid = rcoll_mpi_topology_find(comm, MPI_CART);
    return OUTCOME(comm, grid && BELOW(MPI_ERR_RANK, rank, ((struct comm *)comm)->size) &&
                             locate(grid, rank, maxdims, coords));
}

ENTRY(MPI_Cart_get, MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[])
{
    const struct topology *grid = rcoll_mpi_topology_find(comm, MPI_CART);
    return OUTCOME(comm, grid && locate(grid, ((struct comm *)comm)->rank, maxdims, coords) &&
                             ANSWER_LIST(dims, maxdims, grid->sizes, grid->dimensions) &&
                             ANSWER_LIST(periods, maxdims, grid->periodic, grid->dimensions));
}

ENTRY(MPI_Cart_rank, MPI_Comm comm, const int coords[], int *rank)
{
    const struct topology *grid = rcoll_mpi_topology_find(comm, MPI_CART);
    if (!grid || !GIVEN_ARRAY(coords, grid->dimensions))
        return RAISE(comm);
    int found = 0;
    for (int i = 0; i < grid->dimensions; i++) {
        if (!grid->periodic[i] && !BELOW(MPI_ERR_ARG, coords[i], grid->sizes[i]))
            return RAISE(comm);
        found = shifted(grid, found, i, coords[i]);
    }
    return OUTCOME(comm, ANSWER(rank, found));
}

ENTRY(MPI_Cart_shift, MPI_Comm comm, int direction, int disp, int *rank_source, int *rank_dest)
{
    const struct topology *grid = rcoll_mpi_topology_find(comm, MPI_CART);
    if (!grid || !BELOW(MPI_ERR_ARG, direction, grid->dimensions))
        return RAISE(comm);
    int rank = ((struct comm *)comm)->rank;
    return OUTCOME(comm, ANSWER(rank_source, shifted(grid, rank, direction, -(int64_t)disp)) &&
                             ANSWER(rank_dest, shifted(grid, rank, direction, disp)));
}
