/* Building and freeing derived types. */
#include "api/mpi/datatype/datatype.h"

#include "api/mpi/core/attributes.h"

#include <stdlib.h>

static MPI_Count least(MPI_Count a, MPI_Count b)
{
    return a < b ? a : b;
}

static MPI_Count most(MPI_Count a, MPI_Count b)
{
    return a > b ? a : b;
}

struct datatype *rcoll_mpi_type_new(int combiner)
{
    struct datatype *type = rcoll_mpi_object_new(KIND_DATATYPE, sizeof *type);
    if (type) {
        type->handle = (MPI_Datatype)type;
        type->recipe.combiner = combiner;
        type->repeats = type->alignment = 1;
    }
    return type;
}

void rcoll_mpi_type_release(struct datatype *type)
{
    if (type->permanent || !drop(&type->object))
        return;
    for (size_t i = 0; i < type->part_count; i++)
        rcoll_mpi_type_release(type->parts[i].type);
    for (size_t i = 0; i < type->recipe.type_count; i++)
        rcoll_mpi_type_release(type->recipe.types[i]);
    for (int kind = 0; kind < ARGUMENT_KINDS; kind++)
        free(type->recipe.numbers[kind]);
    free(type->recipe.types);
    free(type->parts);
    rcoll_mpi_object_delete(&type->object);
}

MPI_Count rcoll_mpi_type_scale(struct datatype *type, MPI_Count a, MPI_Count b, MPI_Count c)
{
    MPI_Count result;
    if (!__builtin_mul_overflow(a, b, &result) && !__builtin_add_overflow(result, c, &result))
        return result;
    rcoll_mpi_record(MPI_ERR_VALUE_TOO_LARGE, "the type's size or bounds do not fit in 64 bits");
    type->broken = true;
    return 0;
}

static bool make_room(struct datatype *type, void *array_address, size_t count, size_t item_bytes)
{
    type->broken = type->broken || !rcoll_mpi_grow(array_address, count, item_bytes);
    return !type->broken;
}

void rcoll_mpi_type_add(struct datatype *type, MPI_Count offset, MPI_Count count, struct datatype *child)
{
    if (count == 0 || (child->size == 0 && !child->resized))
        return;
    if (type->part_count) {
        struct part *last = &type->parts[type->part_count - 1];
        if (last->type == child &&
            offset == rcoll_mpi_type_scale(type, last->count, child->extent, last->offset)) {
            last->count = rcoll_mpi_type_scale(type, 1, last->count, count);
            return;
        }
    }
    if (make_room(type, &type->parts, type->part_count, sizeof *type->parts))
        type->parts[type->part_count++] = (struct part){offset, count, hold_type(child)};
}

void rcoll_mpi_type_note(struct datatype *type, enum argument_kind kind, MPI_Count value)
{
    struct recipe *recipe = &type->recipe;
    if (make_room(type, &recipe->numbers[kind], recipe->number_count[kind], sizeof value))
        recipe->numbers[kind][recipe->number_count[kind]++] = value;
}

void rcoll_mpi_type_note_type(struct datatype *type, struct datatype *argument)
{
    struct recipe *recipe = &type->recipe;
    if (make_room(type, &recipe->types, recipe->type_count, sizeof(void *)))
        recipe->types[recipe->type_count++] = hold_type(argument);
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
    MPI_Count last = rcoll_mpi_type_scale(type, count - 1, step, offset);
    return (struct range){rcoll_mpi_type_scale(type, 1, range.low, least(offset, last)),
                          rcoll_mpi_type_scale(type, 1, range.high, most(offset, last))};
}

static void cover(struct datatype *type, struct range *whole, const struct part *part, struct range of_one)
{
    struct range range = sweep(type, of_one, part->offset, part->count, part->type->extent);
    range = sweep(type, range, 0, type->repeats, type->stride);
    *whole = (struct range){least(whole->low, range.low), most(whole->high, range.high)};
}

static void measure_bounds(struct datatype *type)
{
    for (size_t i = 0; i < type->part_count; i++)
        type->resized |= type->parts[i].type->resized;

    /* Bounds that were set by hand override those that follow from data. */
    struct range bounds = no_range, data = no_range;
    for (const struct part *part = type->parts; part < type->parts + type->part_count; part++) {
        const struct datatype *child = part->type;
        if (child->resized == type->resized)
            cover(type, &bounds, part, (struct range){child->lb, child->lb + child->extent});
        if (child->size)
            cover(type, &data, part, (struct range){child->true_lb, child->true_ub});
    }
    type->lb = bounds.low;
    type->extent = rcoll_mpi_type_scale(type, -1, bounds.low, bounds.high);
    if (type->size) {
        type->true_lb = data.low;
        type->true_ub = data.high;
        rcoll_mpi_type_scale(type, -1, data.low, data.high);
    }

    /* The standard rounds up the extent of every type, and not only that of a struct. */
    MPI_Count excess = type->extent % type->alignment;
    if (!type->resized && excess)
        type->extent = rcoll_mpi_type_scale(type, 1, type->extent, type->alignment - excess);
}

static void measure_data(struct datatype *type)
{
    MPI_Count end = 0;
    for (const struct part *part = type->parts; part < type->parts + type->part_count; part++) {
        struct datatype *child = part->type;
        if (child->size == 0)
            continue;
        bool first = type->size == 0;
        MPI_Count start = rcoll_mpi_type_scale(type, 1, part->offset, child->true_lb);
        type->dense &= (part->count == 1 ? child->dense : child->contiguous) && (first || start == end);
        end = rcoll_mpi_type_scale(type, part->count, child->size, start);
        type->basic = first || type->basic == child->basic ? child->basic : NULL;
        type->alignment = most(type->alignment, child->alignment);
        type->size = rcoll_mpi_type_scale(type, part->count, child->size, type->size);
        type->elements = rcoll_mpi_type_scale(type, part->count, child->elements, type->elements);
        type->external_size =
            rcoll_mpi_type_scale(type, part->count, child->external_size, type->external_size);
    }
    type->dense &= type->repeats == 1 || type->stride == type->size || type->size == 0;
    type->size = rcoll_mpi_type_scale(type, type->size, type->repeats, 0);
    type->elements = rcoll_mpi_type_scale(type, type->elements, type->repeats, 0);
    type->external_size = rcoll_mpi_type_scale(type, type->external_size, type->repeats, 0);
}

static void decide_contiguity(struct datatype *type)
{
    type->contiguous = type->dense && (type->extent == type->size || type->size == 0);
}

void rcoll_mpi_type_seal(struct datatype *type)
{
    type->dense = true;
    if (type->repeats && type->part_count && !type->broken) {
        measure_data(type);
        measure_bounds(type);
    }
    /* A pair with a gap is no operand once it has been packed. */
    if (type->basic && type->basic->contiguous) {
        type->family = type->basic->family;
        type->arithmetic = type->basic->arithmetic;
    }
    decide_contiguity(type);
}

void rcoll_mpi_type_resize(struct datatype *type, MPI_Count lb, MPI_Count extent)
{
    rcoll_mpi_type_scale(type, 1, lb, extent);
    type->lb = lb;
    type->extent = extent;
    type->resized = true;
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

/* Adds a type that was built only to be a part. */
static void absorb(struct datatype *type, MPI_Count offset, struct datatype *child)
{
    if (!child || child->broken)
        type->broken = true;
    else
        rcoll_mpi_type_add(type, offset, 1, child);
    if (child)
        rcoll_mpi_type_release(child);
}

static void lay_out_slice(struct datatype *type, const struct slice *slice, struct datatype *cell)
{
    MPI_Count left = slice->run ? most(slice->size - slice->start, 0) : 0;
    MPI_Count whole_runs = left < slice->run || !left ? 0 : (left - slice->run) / slice->period + 1;
    MPI_Count rest_start = rcoll_mpi_type_scale(type, whole_runs, slice->period, slice->start);

    struct datatype *runs = rcoll_mpi_type_new(MPI_COMBINER_HVECTOR);
    if (runs) {
        runs->repeats = whole_runs;
        runs->stride = rcoll_mpi_type_scale(runs, slice->period, cell->extent, 0);
        rcoll_mpi_type_add(runs, 0, slice->run, cell);
        rcoll_mpi_type_seal(runs);
    }
    absorb(type, rcoll_mpi_type_scale(type, slice->start, cell->extent, 0), runs);
    if (left && rest_start < slice->size)
        rcoll_mpi_type_add(type, rcoll_mpi_type_scale(type, rest_start, cell->extent, 0),
                           slice->size - rest_start, cell);
    rcoll_mpi_type_seal(type);
    rcoll_mpi_type_resize(type, 0, rcoll_mpi_type_scale(type, slice->size, cell->extent, 0));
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
    const struct part endless = {.count = INT64_MAX, .type = (struct datatype *)type};
    const struct part *part = &endless;
    while (amount) {
        const struct datatype *at = part->type;
        MPI_Count from = from_bytes ? at->size : at->elements, to = from_bytes ? at->elements : at->size;
        MPI_Count whole = from ? least(amount / from, part->count) : part->count;
        amount -= whole * from;
        result += whole * to;
        if (whole == part->count) {
            if (part == &endless)
                return amount ? MPI_UNDEFINED : result;
            part++;
        } else if (amount) {
            if (!at->part_count)
                return MPI_UNDEFINED;
            MPI_Count repeats = amount / (from / at->repeats);
            amount -= repeats * (from / at->repeats);
            result += repeats * (to / at->repeats);
            part = at->parts;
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

ENTRY(MPI_Type_commit, MPI_Datatype *datatype)
{
    struct datatype *type;
    if (!GIVEN(datatype) || !(type = find_type(*datatype, "datatype")))
        return RAISE(NO_COMM);
    if (!type->committed) /* other threads may be reading a committed type */
        type->committed = true;
    return MPI_SUCCESS;
}

static bool free_type(MPI_Datatype *datatype)
{
    struct datatype *type;
    if (!GIVEN(datatype) || !(type = find_type(*datatype, "datatype")))
        return false;
    if (type->permanent)
        return FAIL(MPI_ERR_TYPE, "datatype is %s, which is predefined", type->name);
    if (count_by(&type->handles, -1) == 0 && !rcoll_mpi_attributes_clear(&type->attributes, *datatype)) {
        count_by(&type->handles, 1);
        return false;
    }
    rcoll_mpi_type_release(type);
    *datatype = MPI_DATATYPE_NULL;
    return true;
}

ENTRY(MPI_Type_free, MPI_Datatype *datatype)
{
    return OUTCOME(NO_COMM, free_type(datatype));
}

ENTRY(MPI_Type_dup, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct datatype *old = FIND_TYPE(oldtype), *type;
    if (!old || !GIVEN(newtype) || !(type = rcoll_mpi_type_new(MPI_COMBINER_DUP)))
        return RAISE(NO_COMM);
    rcoll_mpi_type_note_type(type, old);
    rcoll_mpi_type_add(type, 0, 1, old);
    rcoll_mpi_type_seal(type);
    type->committed = old->committed;
    if (!rcoll_mpi_type_publish(type, newtype))
        return RAISE(NO_COMM);
    if (rcoll_mpi_attributes_copy(&old->attributes, oldtype, &type->attributes))
        return MPI_SUCCESS;
    free_type(newtype);
    return RAISE(NO_COMM);
}

ENTRY(MPI_Get_address, const void *location, MPI_Aint *address)
{
    if (!GIVEN(address))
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
