/* The choice buffers of mpi_f08, which may be array sections such as a(1:n:2, 3:5).
 *
 * The standard treats a section as if its elements were contiguous. One that is not is given to C in one of
 * two ways:
 *  - As a datatype, if the buffer has a count and a datatype to itself, as in a send. Nothing is copied.
 *  - As a contiguous copy. A collective needs that, since its datatype may describe several buffers, or its
 *    count one of many blocks. If the call returns a request, the request keeps the copy and updates it. */
#pragma once

#include "api/fortran/arguments.h"

/* gfortran's description of an array of any rank, unchanged since version 8. */
struct descriptor {
    char *base;
    size_t offset, element_bytes;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span; /* the unit of the strides, in bytes */
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[];
};

enum usage {
    WRITTEN = 1 << 0,
    NEVER_COPIED = 1 << 1, /* MPI uses it after the call, and no request says when to update a copy */
};

/* What a call has made for its sections. No call has more than two that need anything. */
struct sections {
    struct copy *copies; /* a list */
    int type_count;
    MPI_Datatype types[2];
};

/* The arguments to pass on in place of a buffer, its count and its datatype. */
struct described {
    void *address;
    MPI_Count count;
    MPI_Fint datatype;
};

/* Both give a NULL address if they fail, for the C call to refuse. */
void *rcoll_fortran_contiguous(struct sections *sections, const struct descriptor *array, enum usage usage);
struct described rcoll_fortran_describe(struct sections *sections, const struct descriptor *array,
                                        enum usage usage, MPI_Count count, MPI_Fint datatype);
/* Follows the C call, which returned `code`. `request` is NULL if it makes none. `ierror` may be NULL. */
void rcoll_fortran_close_sections(struct sections *sections, MPI_Fint code, const MPI_Fint *request,
                                  MPI_Fint *ierror);
