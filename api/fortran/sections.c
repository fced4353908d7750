#include "api/fortran/sections.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DIMENSIONS = 15 };

/* A section as runs of contiguous bytes. The first dimension varies fastest. */
struct shape {
    char *base;
    size_t run, bytes;
    int rank; /* 0 if it is contiguous */
    struct dimension {
        MPI_Count size, step;
    } dimensions[MOST_DIMENSIONS];
};

static void measure(struct shape *shape, const struct descriptor *array)
{
    shape->base = array->base;
    shape->run = shape->bytes = array->element_bytes;
    shape->rank = 0;
    /* An array that is not allocated may have any bounds. Programs pass one where MPI ignores the buffer. */
    if (!array->base)
        return;
    for (int i = 0; i < array->rank; i++) {
        MPI_Count size = array->dimensions[i].upper - array->dimensions[i].lower + 1;
        MPI_Count step = array->dimensions[i].stride * array->span;
        /* An empty array is contiguous. So is one of assumed size, whose last dimension looks empty. */
        if (size <= 0 || shape->bytes == 0) {
            shape->rank = 0;
            return;
        }
        shape->bytes *= (size_t)size;
        if (shape->rank == 0 && step == (MPI_Count)shape->run)
            shape->run = shape->bytes;
        else if (size > 1)
            shape->dimensions[shape->rank++] = (struct dimension){size, step};
    }
}

/* ---- Copies ---- */

struct copy {
    struct copy *next;
    struct shape shape;
    /* Of a buffer that may be written: what the copy held before. Only the bytes that have changed are copied
     * back, since the program or another call may be using the rest of the section. */
    char *before;
    _Alignas(max_align_t) char data[];
};

/* Steps to the next run, and returns false after the last. */
static bool advance(const struct shape *shape, MPI_Count *indices, char **run)
{
    for (int i = 0; i < shape->rank; i++) {
        const struct dimension *dimension = &shape->dimensions[i];
        if (++indices[i] < dimension->size) {
            *run += dimension->step;
            return true;
        }
        *run -= (dimension->size - 1) * dimension->step;
        indices[i] = 0;
    }
    return false;
}

static void fill(struct copy *copy)
{
    const struct shape *shape = &copy->shape;
    MPI_Count indices[MOST_DIMENSIONS] = {0};
    char *run = shape->base, *to = copy->data;
    do
        to = mempcpy(to, run, shape->run);
    while (advance(shape, indices, &run));
    if (copy->before)
        memcpy(copy->before, copy->data, shape->bytes);
}

static void copy_back(const struct copy *copy)
{
    const struct shape *shape = &copy->shape;
    MPI_Count indices[MOST_DIMENSIONS] = {0};
    char *run = shape->base;
    size_t at = 0;
    do {
        for (size_t i = 0; i < shape->run; i++, at++)
            if (copy->data[at] != copy->before[at])
                run[i] = copy->data[at];
    } while (advance(shape, indices, &run));
}

static void fill_all(void *copies)
{
    for (struct copy *copy = copies; copy; copy = copy->next)
        fill(copy);
}

static void copy_all_back(void *copies)
{
    for (const struct copy *copy = copies; copy; copy = copy->next)
        if (copy->before)
            copy_back(copy);
}

static void free_all(void *copies)
{
    for (struct copy *copy = copies, *next; copy; copy = next) {
        next = copy->next;
        free(copy);
    }
}

static void *add_copy(struct sections *sections, const struct shape *shape, enum usage usage)
{
    if (usage & NEVER_COPIED) {
        rcoll_fortran_explain(
            "this call cannot use an array section with these gaps; pass a contiguous array");
        return NULL;
    }
    struct copy *copy = malloc(sizeof *copy + (usage & WRITTEN ? 2 : 1) * shape->bytes);
    if (!copy) {
        rcoll_fortran_explain("there is no memory for a contiguous copy of an array section");
        return NULL;
    }
    *copy = (struct copy){sections->copies, *shape, usage & WRITTEN ? copy->data + shape->bytes : NULL};
    sections->copies = copy;
    fill(copy);
    return copy->data;
}

void *rcoll_fortran_contiguous(struct sections *sections, const struct descriptor *array, enum usage usage)
{
    struct shape shape;
    measure(&shape, array);
    return shape.rank == 0 ? shape.base : add_copy(sections, &shape, usage);
}

/* ---- Datatypes ---- */

/* How many items of the datatype make a run, or 0 if some would reach over a gap. */
static MPI_Count items_in_run(const struct shape *shape, MPI_Datatype item)
{
    MPI_Count lb, extent, true_lb, true_extent, run = (MPI_Count)shape->run;
    if (item == MPI_DATATYPE_NULL || PMPI_Type_get_extent_c(item, &lb, &extent) != MPI_SUCCESS ||
        PMPI_Type_get_true_extent_c(item, &true_lb, &true_extent) != MPI_SUCCESS)
        return 0;
    bool fits = extent > 0 && run % extent == 0 && true_lb >= 0 && true_lb + true_extent <= extent;
    return fits ? run / extent : 0;
}

/* The first `count` items are some whole slices of the last dimension, then some of the one before, and so on
 * down to a part of a run. Level 0 stands for the items of a run, and level i for dimension i - 1. */
static MPI_Datatype type_of_first(const struct shape *shape, MPI_Count count, MPI_Datatype item,
                                  MPI_Count per_run)
{
    enum { LEVELS = MOST_DIMENSIONS + 1 };
    MPI_Datatype slices[LEVELS] = {item}, pieces[LEVELS], whole = MPI_DATATYPE_NULL;
    MPI_Count items[LEVELS] = {1}, offsets[LEVELS], ones[LEVELS], offset = 0;
    struct dimension levels[LEVELS] = {{per_run, (MPI_Count)shape->run / per_run}};
    memcpy(levels + 1, shape->dimensions, (size_t)shape->rank * sizeof *levels);

    for (int i = 0; i < shape->rank; i++) {
        slices[i + 1] = MPI_DATATYPE_NULL;
        PMPI_Type_create_hvector_c(levels[i].size, 1, levels[i].step, slices[i], &slices[i + 1]);
        items[i + 1] = items[i] * levels[i].size;
    }
    int used = 0;
    for (int i = shape->rank; i >= 0; i--) {
        MPI_Count taken = count / items[i];
        if (taken > 0) {
            pieces[used] = MPI_DATATYPE_NULL;
            PMPI_Type_create_hvector_c(taken, 1, levels[i].step, slices[i], &pieces[used]);
            ones[used] = 1;
            offsets[used++] = offset;
        }
        offset += taken * levels[i].step;
        count %= items[i];
        if (i > 0)
            PMPI_Type_free(&slices[i]);
    }
    PMPI_Type_create_struct_c(used, ones, offsets, pieces, &whole);
    PMPI_Type_commit(&whole);
    while (used > 0)
        PMPI_Type_free(&pieces[--used]);
    return whole;
}

struct described rcoll_fortran_describe(struct sections *sections, const struct descriptor *array,
                                        enum usage usage, MPI_Count count, MPI_Fint datatype)
{
    struct shape shape;
    measure(&shape, array);
    if (shape.rank == 0 || count <= 0)
        return (struct described){shape.base, count, datatype};

    MPI_Datatype item = PMPI_Type_f2c(datatype);
    MPI_Count per_run = items_in_run(&shape, item);
    if (per_run == 0)
        return (struct described){add_copy(sections, &shape, usage), count, datatype};
    if (count > per_run * (MPI_Count)(shape.bytes / shape.run)) {
        rcoll_fortran_explain("the count is more than the array section holds");
        return (struct described){NULL, count, datatype};
    }
    MPI_Datatype type = sections->types[sections->type_count++] = type_of_first(&shape, count, item, per_run);
    return (struct described){shape.base, 1, PMPI_Type_c2f(type)};
}

void rcoll_fortran_close_sections(struct sections *sections, MPI_Fint code, const MPI_Fint *request,
                                  MPI_Fint *ierror)
{
    for (int i = 0; i < sections->type_count; i++)
        PMPI_Type_free(&sections->types[i]);
    if (sections->copies && request && code == MPI_SUCCESS) {
        /* If this fails the copies must stay, as the operation is using them. */
        code = PMPIX_Request_add_hooks(PMPI_Request_f2c(*request), fill_all, copy_all_back, free_all,
                                       sections->copies);
    } else if (sections->copies) {
        copy_all_back(sections->copies);
        free_all(sections->copies);
    }
    if (ierror)
        *ierror = code;
}
