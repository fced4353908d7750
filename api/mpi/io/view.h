/* Views. A view is a layout whose addresses are positions in the file, so the bytes that it shows are the
 * layout's packed bytes. */
#pragma once

#include "api/mpi/io/datarep.h"

struct view {
    MPI_Offset displacement;
    const struct datarep *datarep;
    struct datatype *etype, *filetype; /* the program's */
    struct datatype *tile;             /* the filetype as it lies in the file */
    size_t etype_bytes;                /* in the file */
    size_t run_bytes;                  /* the mean length of a tile's runs of contiguous bytes */
    bool overlaps;                     /* a tile shows some byte twice, which is allowed for reading */
};

/* The bytes that one call reads or writes. An index counts them from 0, and a position is a byte's place in
 * the file. */
struct region {
    MPI_Offset base;            /* the position of the layout's first element */
    const rcoll_layout *layout; /* NULL if the bytes are contiguous */
    size_t skipped, bytes;
    MPI_Offset low, high; /* no byte lies outside these positions */
    bool ascending;       /* each byte lies after the one before it */
};

/* On failure the view is left empty. */
bool rcoll_mpi_view_make(struct view *view, MPI_Offset displacement, MPI_Datatype etype,
                         MPI_Datatype filetype, const char *datarep, bool writable);
void rcoll_mpi_view_free(struct view *view);
/* `offset` counts etypes. */
bool rcoll_mpi_view_region(const struct view *view, MPI_Offset offset, size_t bytes, struct region *region);
bool rcoll_mpi_view_position(const struct view *view, MPI_Offset offset, MPI_Offset *position);
/* The offset of the first etype that starts at or after the end of a file of this size. */
MPI_Offset rcoll_mpi_view_end(const struct view *view, MPI_Offset file_size);

/* As rcoll_layout_list, but the offsets of the parts are positions. */
void rcoll_mpi_region_list(const struct region *region, size_t index, size_t *bytes, rcoll_layout_part *parts,
                           size_t *count);
MPI_Offset rcoll_mpi_region_position(const struct region *region, size_t index);
/* The first index from `first` on whose position is not below `position`. The region must be ascending. */
size_t rcoll_mpi_region_index(const struct region *region, size_t first, MPI_Offset position);
