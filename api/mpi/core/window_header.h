/* What the calls for error handlers, attributes and names need of a window. Those calls are in core/errors.c,
 * comm/caching.c and comm/names.c.
 *
 * A window's struct starts with this one. Make it with rcoll_mpi_holder_new(KIND_WIN, bytes), and fill in the
 * predefined attributes. MPI_Win_free starts with rcoll_mpi_attributes_clear(&header->attributes, win). */
#pragma once

#include "api/mpi/core/errors.h"

struct window_header {
    struct holder holder;
    struct attribute *attributes;
    /* MPI_WIN_BASE, MPI_WIN_SIZE, MPI_WIN_DISP_UNIT, MPI_WIN_CREATE_FLAVOR and MPI_WIN_MODEL */
    void *base;
    MPI_Aint size;
    int disp_unit, flavor, model;
    rcoll_comm *native_comm; /* which gets the name too, for messages */
    char name[MPI_MAX_OBJECT_NAME];
};
