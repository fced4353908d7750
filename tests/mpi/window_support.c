/* The functions of windows.h. */
#include "tests/mpi/windows.h"

bool on_one_host(void)
{
    MPI_Comm host;
    int size;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &size);
    MPI_Comm_free(&host);
    return size == ranks;
}

struct window open_window(int flavor, size_t bytes)
{
    struct window window = {.flavor = flavor, .bases = calloc(ranks, sizeof(MPI_Aint))};
    MPI_Aint size = (MPI_Aint)bytes, base = 0;
    if (flavor == MPI_WIN_FLAVOR_ALLOCATE) {
        MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, (void *)&window.memory, &window.win);
    } else if (flavor == MPI_WIN_FLAVOR_SHARED) {
        MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, WORLD, (void *)&window.memory, &window.win);
    } else if (flavor == MPI_WIN_FLAVOR_CREATE) {
        window.memory = calloc(1, bytes);
        MPI_Win_create(window.memory, size, 1, MPI_INFO_NULL, WORLD, &window.win);
    } else {
        window.memory = calloc(1, bytes);
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window.win);
        MPI_Win_attach(window.win, window.memory, size);
        MPI_Get_address(window.memory, &base);
    }
    MPI_Allgather(&base, 1, MPI_AINT, window.bases, 1, MPI_AINT, WORLD);
    return window;
}

void close_window(struct window *window)
{
    MPI_Win_free(&window->win);
    CHECK(window->win == MPI_WIN_NULL);
    if (window->flavor == MPI_WIN_FLAVOR_CREATE || window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        free(window->memory);
    free(window->bases);
}

void on_each_flavor(size_t bytes, void (*run)(struct window *window))
{
    static const int flavors[] = {MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_DYNAMIC,
                                  MPI_WIN_FLAVOR_SHARED};
    size_t count = LENGTH(flavors) - !on_one_host();
    for (size_t i = 0; i < count; i++) {
        struct window window = open_window(flavors[i], bytes);
        run(&window);
        close_window(&window);
    }
}

void meet(const struct window *window)
{
    MPI_Win_flush_all(window->win);
    MPI_Barrier(WORLD);
    MPI_Win_sync(window->win);
}

MPI_Group group_of(int count, const int *members)
{
    MPI_Group world, group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, members, &group);
    MPI_Group_free(&world);
    return group;
}
