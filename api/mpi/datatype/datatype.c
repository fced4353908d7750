/* Building and freeing derived types. */
#include "api/mpi/datatype/datatype.h"

#include "api/mpi/core/attributes.h"

#include <stdlib.h>

static MPI_Count min(MPI_Count a, MPI_Count b)
{
    return a < b ? a : b;
}

static MPI_Count max(MPI_Count a, MPI_Count b)
{
    return a > b ? a : b;
}

struct datatype *rcoll_mpi_type_new(int combiner)
{
    struct datatype *type = rcoll_mpi_object_new(KIND_DATATYPE, sizeof *type);
    if (type) {
        type->handle = (MPI_Datatype)type;
        type->contents.combiner = combiner;
        type->repeats = type->alignment = 1;
    }
    return type;
}

/* Drops a reference, and puts the type on the list if that was the last. */
static void drop_type(struct datatype *type, struct datatype **to_free)
{
    if (type->permanent || !drop(&type->object))
        return;
    type->next_to_free = *to_free;
    *to_free = type;
}

void rcoll_mpi_type_release(struct datatype *type)
{
    struct datatype *to_free = NULL;
    drop_type(type, &to_free);
    while (to_free) {
        type = to_free;
        to_free = type->next_to_free;
        for (size_t i = 0; i < type->block_count; i++)
            drop_type(type->blocks[i].type, &to_free);
        for (size_t i = 0; i < type->contents.type_count; i++)
            drop_type(type->contents.types[i], &to_free);
        for (int kind = 0; kind < ARGUMENT_KINDS; kind++)
            free(type->contents.numbers[kind]);
        free(type->contents.types);
        free(type->blocks);
        rcoll_layout *layout = layout_of(type);
        if (layout)
            rcoll_layout_free(&layout);
        rcoll_mpi_object_delete(&type->object);
    }
}

MPI_Count rcoll_mpi_type_mul_add(struct datatype *type, MPI_Count a, MPI_Count b, MPI_Count c)
{
    MPI_Count result;
    if (!__builtin_mul_overflow(a, b, &result) && !__builtin_add_overflow(result, c, &result))
        return result;
    rcoll_mpi_set_error(MPI_ERR_VALUE_TOO_LARGE, "the type's size or bounds do not fit in 64 bits");
    type->broken = true;
    return 0;
}

void rcoll_mpi_type_add_block(struct datatype *type, MPI_Count offset, MPI_Count count,
                              struct datatype *child)
{
    if (count == 0 || (child->size == 0 && !child->explicit_bounds))
        return;
    if (type->block_count) {
        struct block *last = &type->blocks[type->block_count - 1];
        if (last->type == child &&
            offset == rcoll_mpi_type_mul_add(type, last->count, child->extent, last->offset)) {
            last->count = rcoll_mpi_type_mul_add(type, 1, last->count, count);
            return;
        }
    }
    if (!type->broken && GROW(type->blocks, type->block_count))
        type->blocks[type->block_count++] = (struct block){offset, count, hold_type(child)};
    else
        type->broken = true;
}

void rcoll_mpi_type_save_argument(struct datatype *type, enum argument_kind kind, MPI_Count value)
{
    struct contents *contents = &type->contents;
    if (!type->broken && GROW(contents->numbers[kind], contents->number_count[kind]))
        contents->numbers[kind][contents->number_count[kind]++] = value;
    else
        type->broken = true;
}

void rcoll_mpi_type_save_type_argument(struct datatype *type, struct datatype *argument)
{
    struct contents *contents = &type->contents;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): it is an array of pointers. */
    if (!type->broken && GROW(contents->types, contents->type_count))
        contents->types[contents->type_count++] = hold_type(argument);
    else
        type->broken = true;
}

/* ---- Size and bounds ---- */

struct range {
    MPI_Count low, high;
};

static const struct range no_range = {INT64_MAX, INT64_MIN};

/* What `count` copies of a range cover, `step` apart from `offset`. */
static struct range sweep(struct datatype *type, struct range range, MPI_Count offset, MPI_Count count,
                          MPI_Count step)
{
    MPI_Count last = rcoll_mpi_type_mul_add(type, count - 1, step, offset);
    return (struct range){rcoll_mpi_type_mul_add(type, 1, range.low, min(offset, last)),
                          rcoll_mpi_type_mul_add(type, 1, range.high, max(offset, last))};
}

static void cover(struct datatype *type, struct range *whole, const struct block *block, struct range of_one)
{
    struct range range = sweep(type, of_one, block->offset, block->count, block->type->extent);
    range = sweep(type, range, 0, type->repeats, type->stride);
    *whole = (struct range){min(whole->low, range.low), max(whole->high, range.high)};
}

static void measure_bounds(struct datatype *type)
{
    for (size_t i = 0; i < type->block_count; i++)
        type->explicit_bounds |= type->blocks[i].type->explicit_bounds;

    /* A bound that was set explicitly overrides those that follow from data. */
    struct range lower = no_range, upper = no_range, data = no_range;
    for (const struct block *block = type->blocks; block < type->blocks + type->block_count; block++) {
        const struct datatype *child = block->type;
        unsigned overridden = type->explicit_bounds & ~child->explicit_bounds;
        if (!(overridden & LOWER_BOUND))
            cover(type, &lower, block, (struct range){child->lb, child->lb});
        if (!(overridden & UPPER_BOUND))
            cover(type, &upper, block, (struct range){child->lb + child->extent, child->lb + child->extent});
        if (child->size)
            cover(type, &data, block, (struct range){child->true_lb, child->true_ub});
    }
    type->lb = lower.low;
    type->extent = rcoll_mpi_type_mul_add(type, -1, lower.low, upper.high);
    if (type->size) {
        type->true_lb = data.low;
        type->true_ub = data.high;
        rcoll_mpi_type_mul_add(type, -1, data.low, data.high);
    }

    /* The standard rounds up the extent of every type, and not only that of a struct. */
    MPI_Count excess = type->extent % type->alignment;
    if (!(type->explicit_bounds & UPPER_BOUND) && excess)
        type->extent = rcoll_mpi_type_mul_add(type, 1, type->extent, type->alignment - excess);
}

static void measure_data(struct datatype *type)
{
    MPI_Count end = 0;
    for (const struct block *block = type->blocks; block < type->blocks + type->block_count; block++) {
        struct datatype *child = block->type;
        if (child->size == 0)
            continue;
        if (child->depth >= type->depth)
            type->depth = child->depth + 1;
        bool first = type->size == 0;
        MPI_Count start = rcoll_mpi_type_mul_add(type, 1, block->offset, child->true_lb);
        type->dense &= (block->count == 1 ? child->dense : child->contiguous) && (first || start == end);
        end = rcoll_mpi_type_mul_add(type, block->count, child->size, start);
        type->basic = first || type->basic == child->basic ? child->basic : NULL;
        type->alignment = max(type->alignment, child->alignment);
        type->size = rcoll_mpi_type_mul_add(type, block->count, child->size, type->size);
        type->elements = rcoll_mpi_type_mul_add(type, block->count, child->elements, type->elements);
        type->external_size =
            rcoll_mpi_type_mul_add(type, block->count, child->external_size, type->external_size);
    }
    type->dense &= type->repeats == 1 || type->stride == type->size || type->size == 0;
    type->size = rcoll_mpi_type_mul_add(type, type->size, type->repeats, 0);
    type->elements = rcoll_mpi_type_mul_add(type, type->elements, type->repeats, 0);
    type->external_size = rcoll_mpi_type_mul_add(type, type->external_size, type->repeats, 0);
}

static void decide_contiguity(struct datatype *type)
{
    type->contiguous = type->dense && (type->extent == type->size || type->size == 0);
}

void rcoll_mpi_type_measure(struct datatype *type)
{
    type->dense = true;
    if (type->repeats && type->block_count && !type->broken) {
        measure_data(type);
        measure_bounds(type);
    }
    /* The reduction kernels expect the gap in a pair such as MPI_DOUBLE_INT, and packing removes it. */
    if (type->basic && type->basic->contiguous) {
        type->family = type->basic->family;
        type->arithmetic = type->basic->arithmetic;
    }
    decide_contiguity(type);
}

void rcoll_mpi_type_resize(struct datatype *type, MPI_Count lb, MPI_Count extent)
{
    rcoll_mpi_type_mul_add(type, 1, lb, extent);
    type->lb = lb;
    type->extent = extent;
    type->explicit_bounds = LOWER_BOUND | UPPER_BOUND;
    decide_contiguity(type);
}

bool rcoll_mpi_type_publish(struct datatype *type, MPI_Datatype *newtype)
{
    if (type->broken) {
        rcoll_mpi_type_release(type);
        return false;
    }
    type->handles = 1;
    *newtype = type->handle;
    return true;
}

/* ---- Arrays ---- */

/* Adds a type that was built only to be a block. */
static void absorb(struct datatype *type, MPI_Count offset, struct datatype *child)
{
    if (!child || child->broken)
        type->broken = true;
    else
        rcoll_mpi_type_add_block(type, offset, 1, child);
    if (child)
        rcoll_mpi_type_release(child);
}

static void lay_out_slice(struct datatype *type, const struct slice *slice, struct datatype *cell)
{
    MPI_Count left = slice->run ? max(slice->size - slice->start, 0) : 0;
    MPI_Count whole_runs = left < slice->run || !left ? 0 : (left - slice->run) / slice->period + 1;
    MPI_Count rest_start = rcoll_mpi_type_mul_add(type, whole_runs, slice->period, slice->start);

    struct datatype *runs = rcoll_mpi_type_new(MPI_COMBINER_HVECTOR);
    if (runs) {
        runs->repeats = whole_runs;
        runs->stride = rcoll_mpi_type_mul_add(runs, slice->period, cell->extent, 0);
        rcoll_mpi_type_add_block(runs, 0, slice->run, cell);
        rcoll_mpi_type_measure(runs);
    }
    absorb(type, rcoll_mpi_type_mul_add(type, slice->start, cell->extent, 0), runs);
    if (left && rest_start < slice->size)
        rcoll_mpi_type_add_block(type, rcoll_mpi_type_mul_add(type, rest_start, cell->extent, 0),
                                 slice->size - rest_start, cell);
    rcoll_mpi_type_measure(type);
    rcoll_mpi_type_resize(type, 0, rcoll_mpi_type_mul_add(type, slice->size, cell->extent, 0));
}

void rcoll_mpi_type_slice(struct datatype *type, const struct slice *slices, int dimensions,
                          struct datatype *cell)
{
    hold_type(cell);
    for (int i = 0; i < dimensions - 1 && !type->broken; i++) {
        struct datatype *row = rcoll_mpi_type_new(MPI_COMBINER_RESIZED);
        if (row) {
            lay_out_slice(row, &slices[i], cell);
            rcoll_mpi_type_release(cell);
            cell = row;
        }
        type->broken = !row || row->broken;
    }
    if (!type->broken)
        lay_out_slice(type, &slices[dimensions - 1], cell);
    rcoll_mpi_type_release(cell);
}

/* ---- Bytes and elements ---- */

/* Converts an amount of packed data from bytes to basic elements, or back. */
static MPI_Count convert(const struct datatype *type, MPI_Count amount, bool from_bytes)
{
    MPI_Count result = 0;
    const struct block endless = {.count = INT64_MAX, .type = (struct datatype *)type};
    const struct block *block = &endless;
    while (amount) {
        const struct datatype *at = block->type;
        MPI_Count from = from_bytes ? at->size : at->elements, to = from_bytes ? at->elements : at->size;
        MPI_Count whole = from ? min(amount / from, block->count) : block->count;
        amount -= whole * from;
        result += whole * to;
        if (whole == block->count) {
            if (block == &endless)
                return amount ? MPI_UNDEFINED : result;
            block++;
        } else if (amount) {
            if (!at->block_count)
                return MPI_UNDEFINED;
            MPI_Count repeats = amount / (from / at->repeats);
            amount -= repeats * (from / at->repeats);
            result += repeats * (to / at->repeats);
            block = at->blocks;
        }
    }
    return result;
}

MPI_Count rcoll_mpi_type_elements_in(const struct datatype *type, MPI_Count bytes)
{
    return type->size ? convert(type, bytes, true) : 0;
}

MPI_Count rcoll_mpi_type_bytes_of(const struct datatype *type, MPI_Count elements)
{
    return type->size ? convert(type, elements, false) : 0;
}

/* ---- Calls ---- */

/* A program may commit every type of a long chain, and use only the last. Their layouts together would take
 * memory that grows with the square of the chain's length. So deeper types get theirs at first use. */
enum { DEEPEST_FLATTENED_AT_COMMIT = 32 };

static bool commit(struct datatype *type)
{
    if (type->committed || type->commit_deferred) /* other threads may be reading it */
        return true;
    if (type->depth > DEEPEST_FLATTENED_AT_COMMIT)
        type->commit_deferred = true;
    else if (rcoll_mpi_type_flatten(type))
        type->committed = true;
    else
        return false;
    return true;
}

bool rcoll_mpi_type_finish_commit(struct datatype *type, const char *name)
{
    if (!type->commit_deferred)
        return FAIL(MPI_ERR_TYPE, "%s has not been committed", name);
    return rcoll_mpi_type_flatten(type);
}

ENTRY(MPI_Type_commit, MPI_Datatype *datatype)
{
    if (!NOT_NULL(datatype))
        return RAISE(NO_COMM);
    struct datatype *type = find_type(*datatype, "datatype");
    if (!type)
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, commit(type));
}

static bool free_type(MPI_Datatype *datatype)
{
    if (!NOT_NULL(datatype))
        return false;
    struct datatype *type = find_type(*datatype, "datatype");
    if (!type)
        return false;
    if (type->permanent)
        return FAIL(MPI_ERR_TYPE, "datatype is %s, which is predefined", type->name);
    if (add_to_count(&type->handles, -1) == 0 && !rcoll_mpi_attributes_clear(&type->attributes, *datatype)) {
        add_to_count(&type->handles, 1);
        return false;
    }
    rcoll_mpi_type_release(type);
    *datatype = MPI_DATATYPE_NULL;
    return true;
}

ENTRY(MPI_Type_free, MPI_Datatype *datatype)
{
    return CHECKED(NO_COMM, free_type(datatype));
}

ENTRY(MPI_Type_dup, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct datatype *old = FIND_TYPE(oldtype), *type;
    if (!old || !NOT_NULL(newtype))
        return RAISE(NO_COMM);
    type = rcoll_mpi_type_new(MPI_COMBINER_DUP);
    if (!type)
        return RAISE(NO_COMM);
    rcoll_mpi_type_save_type_argument(type, old);
    rcoll_mpi_type_add_block(type, 0, 1, old);
    rcoll_mpi_type_measure(type);
    if ((old->committed || old->commit_deferred) && !type->broken)
        type->broken = !commit(type);
    if (!rcoll_mpi_type_publish(type, newtype))
        return RAISE(NO_COMM);
    if (rcoll_mpi_attributes_copy(&old->attributes, oldtype, &type->attributes))
        return MPI_SUCCESS;
    rcoll_mpi_attributes_discard(&type->attributes, *newtype);
    free_type(newtype);
    return RAISE(NO_COMM);
}

ENTRY(MPI_Get_address, const void *location, MPI_Aint *address)
{
    if (!NOT_NULL(address))
        return RAISE(NO_COMM);
    *address = (MPI_Aint)location;
    return MPI_SUCCESS;
}

ENTRY_RETURNING(MPI_Aint, MPI_Aint_add, MPI_Aint base, MPI_Aint disp)
{
    return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp);
}

ENTRY_RETURNING(MPI_Aint, MPI_Aint_diff, MPI_Aint addr1, MPI_Aint addr2)
{
    return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2);
}
