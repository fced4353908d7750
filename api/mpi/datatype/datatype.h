/* Datatypes. A type is a tree that mirrors the constructors that made it, so its memory does not depend on
 * how much data it describes. MPI_Type_commit flattens the tree into a native layout, by which data is
 * packed.
 *
 * Programs may nest types to any depth, so no code walks the tree by recursion. */
#pragma once

#include "api/mpi/core/object.h"

#include <stdatomic.h>

/* The standard's families of basic types, which decide what operators apply. */
enum family {
    FAMILY_INTEGER = 1 << 0,
    FAMILY_REAL = 1 << 1,
    FAMILY_COMPLEX = 1 << 2,
    FAMILY_LOGICAL = 1 << 3,
    FAMILY_BYTE = 1 << 4,
    FAMILY_PAIR = 1 << 5,
};

/* MPI_Type_create_resized sets both bounds, and MPI_LB or MPI_UB sets one. */
enum { LOWER_BOUND = 1 << 0, UPPER_BOUND = 1 << 1 };

/* A block is `count` elements of `type`, the first at `offset`. */
struct block {
    MPI_Count offset, count;
    struct datatype *type;
};

enum argument_kind { INTEGERS, ADDRESSES, LARGE_COUNTS, ARGUMENT_KINDS };

/* The constructor and arguments that made a type, for MPI_Type_get_contents. */
struct contents {
    int combiner;
    MPI_Count *numbers[ARGUMENT_KINDS];
    size_t number_count[ARGUMENT_KINDS];
    struct datatype **types;
    size_t type_count;
};

struct datatype {
    struct object object;
    bool committed;          /* and ready for use */
    bool commit_deferred;    /* committed, but it gets its layout when it is first used */
    bool dense;              /* one element's data is a single run in order, from true_lb */
    bool contiguous;         /* so is that of any number of elements */
    uint8_t explicit_bounds; /* which were set explicitly, here or in a block */
    bool permanent;          /* predefined, and so never freed */
    bool broken;             /* building it failed, and the error is recorded */
    unsigned family;         /* of `basic`, or 0 */
    rcoll_type arithmetic;
    MPI_Count size, true_lb, true_ub, lb, extent, alignment;
    MPI_Count elements, external_size;
    struct datatype *basic;  /* the predefined type of all the data, if there is just one */
    struct datatype *padded; /* for a pair with a gap: the same, with the gap counted as data */

    /* One element is its blocks in order, `repeats` times, `stride` bytes apart. A leaf has none. */
    MPI_Count repeats, stride;
    struct block *blocks;
    size_t block_count;
    size_t depth;                   /* how many levels of types are below this one */
    _Atomic(rcoll_layout *) layout; /* set by the commit, unless the type is contiguous */
    struct datatype *next_to_free;

    MPI_Datatype handle;
    int handles; /* that the program has yet to free */
    struct contents contents;
    struct attribute *attributes;
    char name[MPI_MAX_OBJECT_NAME];
};

enum { PREDEFINED_TYPE_SLOTS = 256 };

#pragma GCC visibility push(hidden)
extern struct datatype *rcoll_mpi_predefined_types[PREDEFINED_TYPE_SLOTS];
#pragma GCC visibility pop

bool rcoll_mpi_types_start(void);

/* ---- Building. An error marks the type as broken, and comes out when it is published. ---- */

struct datatype *rcoll_mpi_type_new(int combiner);
/* Returns a * b + c. If that overflows, it marks `type` as broken. */
MPI_Count rcoll_mpi_type_mul_add(struct datatype *type, MPI_Count a, MPI_Count b, MPI_Count c);
void rcoll_mpi_type_add_block(struct datatype *type, MPI_Count offset, MPI_Count count,
                              struct datatype *child);
void rcoll_mpi_type_save_argument(struct datatype *type, enum argument_kind kind, MPI_Count value);
void rcoll_mpi_type_save_type_argument(struct datatype *type, struct datatype *argument);
/* Works out the size and bounds from the blocks. */
void rcoll_mpi_type_measure(struct datatype *type);
void rcoll_mpi_type_resize(struct datatype *type, MPI_Count lb, MPI_Count extent);
bool rcoll_mpi_type_publish(struct datatype *type, MPI_Datatype *newtype);
void rcoll_mpi_type_release(struct datatype *type);
/* Gives the type its layout, if it needs one and has none. */
bool rcoll_mpi_type_flatten(struct datatype *type);
/* For the use of a type that is not `committed`. Fails unless its commit was only deferred. */
__attribute__((cold)) bool rcoll_mpi_type_finish_commit(struct datatype *type, const char *name);

/* One dimension of an array: of `size` cells, take runs of `run` from `start`, one every `period`. */
struct slice {
    MPI_Count size, start, run, period;
};
/* Gives `type` the layout of such an array of `cell`. The first dimension varies fastest. */
void rcoll_mpi_type_slice(struct datatype *type, const struct slice *slices, int dimensions,
                          struct datatype *cell);

/* ---- Measuring ---- */

/* How many basic elements `bytes` of packed data hold, or MPI_UNDEFINED if they end inside one. */
MPI_Count rcoll_mpi_type_elements_in(const struct datatype *type, MPI_Count bytes);
MPI_Count rcoll_mpi_type_bytes_of(const struct datatype *type, MPI_Count elements);

static inline rcoll_layout *layout_of(const struct datatype *type)
{
    /* Acquire, to pair with the store in rcoll_mpi_type_flatten: one thread may commit a type while another
     * commits a type that contains it. */
    return atomic_load_explicit(&type->layout, memory_order_acquire);
}

static inline struct datatype *predefined_type(MPI_Datatype handle)
{
    uintptr_t slot = (uintptr_t)handle - (uintptr_t)MPI_DATATYPE_NULL;
    return slot < PREDEFINED_TYPE_SLOTS ? rcoll_mpi_predefined_types[slot] : NULL;
}

static inline struct datatype *find_type(MPI_Datatype handle, const char *name)
{
    struct datatype *type = predefined_type(handle);
    return type ? type : find_object(KIND_DATATYPE, handle, name);
}

#define FIND_TYPE(handle) find_type(handle, #handle)

static inline struct datatype *hold_type(struct datatype *type)
{
    if (!type->permanent)
        hold(&type->object);
    return type;
}

/* Gives the program another handle to the type, which it must free unless the type is predefined. */
static inline MPI_Datatype share_type(struct datatype *type)
{
    if (!type->permanent)
        add_to_count(&hold_type(type)->handles, 1);
    return type->handle;
}
