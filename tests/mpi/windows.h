/* What the cases of windows share. Most run on a window of each flavour in turn. */
#pragma once

#include "tests/mpi/ranks.h"

struct window {
    MPI_Win win;
    int flavor;
    char *memory;
    MPI_Aint *bases; /* by rank: the displacement of its first byte, in a window whose unit is a byte */
};

bool on_one_host(void);
/* The memory is zeroed, and every rank has got this far. */
struct window open_window(int flavor, size_t bytes);
void close_window(struct window *window);
/* Leaves out shared windows if the ranks are on several hosts. */
void on_each_flavor(size_t bytes, void (*run)(struct window *window));
/* After this, every rank may read with loads what the others have flushed. It needs a lock. */
void meet(const struct window *window);
MPI_Group group_of(int count, const int *members);
