#include "api/mpi/io/view.h"

#include "runtime/base/numbers.h"

enum { PARTS_AT_ONCE = 64 };

/* ---- Regions ---- */

void rcoll_mpi_region_list(const struct region *region, size_t index, size_t *bytes, rcoll_layout_part *parts,
                           size_t *count)
{
    /* It cannot fail, as rcoll_mpi_view_region has checked the region's last byte. */
    rcoll_layout_list(region->layout, region->skipped + index, bytes, parts, count);
    for (size_t i = 0; i < *count; i++)
        parts[i].offset += region->base;
}

MPI_Offset rcoll_mpi_region_position(const struct region *region, size_t index)
{
    rcoll_layout_part part;
    rcoll_mpi_region_list(region, index, &(size_t){1}, &part, &(size_t){1});
    return part.offset;
}

size_t rcoll_mpi_region_index(const struct region *region, size_t first, MPI_Offset position)
{
    if (position <= region->low)
        return first;
    size_t end = region->bytes;
    if (position >= region->high)
        return end;
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (rcoll_mpi_region_position(region, middle) < position)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static bool is_too_far(MPI_Offset offset)
{
    return FAIL(MPI_ERR_ARG, "at offset %lld, the data would end beyond the largest position in a file",
                (long long)offset);
}

bool rcoll_mpi_view_region(const struct view *view, MPI_Offset offset, size_t bytes, struct region *region)
{
    const struct datatype *tile = view->tile;
    *region = (struct region){.base = view->displacement, .ascending = true};
    if (!NOT_NEGATIVE(MPI_ERR_ARG, offset))
        return false;
    if (bytes == 0 || tile->size == 0)
        return true;

    MPI_Offset first, last, end;
    if (__builtin_mul_overflow(offset, view->etype_bytes, &first) ||
        __builtin_add_overflow(first, bytes - 1, &last))
        return is_too_far(offset);
    MPI_Offset first_tile = first / tile->size, last_tile = last / tile->size;
    if (__builtin_mul_overflow(last_tile, tile->extent, &end) ||
        __builtin_add_overflow(end, view->displacement, &end) ||
        __builtin_add_overflow(end, tile->true_ub, &end))
        return is_too_far(offset);

    region->base += first_tile * tile->extent;
    region->skipped = (size_t)(first % tile->size);
    region->bytes = bytes;
    if (tile->contiguous || (tile->dense && first_tile == last_tile)) {
        region->low = region->base += tile->true_lb + (MPI_Offset)region->skipped;
        region->high = region->low + (MPI_Offset)bytes;
        region->skipped = 0;
        return true;
    }

    region->layout = layout_of(tile);
    rcoll_layout_part part;
    if (!native_ok(rcoll_layout_list(region->layout, region->skipped + bytes - 1, &(size_t){1}, &part,
                                     &(size_t){1})))
        return false;
    /* Programs do resize a filetype to less than its data, and then stay within the first tile. */
    bool tiles_overlap = first_tile < last_tile && tile->extent < tile->true_ub - tile->true_lb;
    region->ascending = !view->overlaps && !tiles_overlap;
    region->low = region->ascending ? rcoll_mpi_region_position(region, 0) : region->base;
    region->high = region->ascending ? region->base + part.offset + 1 : end;
    return true;
}

bool rcoll_mpi_view_position(const struct view *view, MPI_Offset offset, MPI_Offset *position)
{
    struct region region;
    if (!rcoll_mpi_view_region(view, offset, 1, &region))
        return false;
    *position = rcoll_mpi_region_position(&region, 0);
    return true;
}

MPI_Offset rcoll_mpi_view_end(const struct view *view, MPI_Offset file_size)
{
    const struct datatype *tile = view->tile;
    MPI_Offset shown = file_size - view->displacement - tile->true_lb;
    if (shown <= 0 || tile->size == 0)
        return 0;
    if (!tile->contiguous) {
        /* The tiles before this one end within the file. */
        MPI_Offset beyond_first = shown - (tile->true_ub - tile->true_lb);
        MPI_Offset tiles = beyond_first < 0 || tile->extent == 0 ? 0 : beyond_first / tile->extent + 1;
        struct region last = {.base = view->displacement + tiles * tile->extent,
                              .layout = layout_of(tile),
                              .bytes = (size_t)tile->size,
                              .high = INT64_MAX};
        shown = tiles * tile->size + (MPI_Offset)rcoll_mpi_region_index(&last, 0, file_size);
    }
    return (MPI_Offset)rcoll_divide_up((size_t)shown, view->etype_bytes);
}

/* ---- Making a view ---- */

/* Checks that a type's blocks go forwards, and counts its runs. The error class is the one MPICH gives. */
static bool check_blocks(struct datatype *type, const char *name, bool writable, size_t *runs, bool *overlaps)
{
    *runs = 1;
    *overlaps = false;
    if (type->true_lb < 0 || type->extent < 0)
        return FAIL(MPI_ERR_IO, "%s has a negative displacement or extent", name);
    if (!rcoll_mpi_type_flatten(type))
        return false;
    if (type->dense)
        return true;
    ptrdiff_t latest = -1, end = -1; /* where the latest block starts, and where all so far end */
    *runs = 0;
    for (size_t done = 0, bytes; done < (size_t)type->size; done += bytes) {
        rcoll_layout_part parts[PARTS_AT_ONCE];
        size_t count = LENGTH(parts);
        bytes = (size_t)type->size - done;
        if (!native_ok(rcoll_layout_list(layout_of(type), done, &bytes, parts, &count)))
            return false;
        for (const rcoll_layout_part *part = parts; part < parts + count; part++) {
            bool repeats = part->count > 1;
            if (part->offset < latest || (repeats && part->stride < 0))
                return FAIL(MPI_ERR_IO, "the displacements of %s go backwards, near byte %td", name,
                            part->offset);
            *overlaps |= part->offset < end || (repeats && (size_t)part->stride < part->length);
            *runs += part->count - (part->offset == end);
            latest = part->offset + (ptrdiff_t)(part->count - 1) * part->stride;
            end = latest + (ptrdiff_t)part->length;
        }
    }
    return !(*overlaps && writable) ||
           FAIL(MPI_ERR_IO, "%s has blocks that overlap, which needs MPI_MODE_RDONLY", name);
}

static bool measure(struct view *view, bool writable)
{
    size_t runs;
    struct datatype *unit = rcoll_mpi_datarep_type(view->datarep, view->etype);
    if (!unit)
        return false;
    bool ok = check_blocks(unit, "etype", writable, &runs, &view->overlaps);
    /* A rank that has no data may give an empty etype too. */
    view->etype_bytes = rcoll_max((size_t)unit->size, 1);
    rcoll_mpi_type_release(unit);
    view->tile = ok ? rcoll_mpi_datarep_type(view->datarep, view->filetype) : NULL;
    if (!view->tile || !check_blocks(view->tile, "filetype", writable, &runs, &view->overlaps))
        return false;
    size_t bytes = (size_t)view->tile->size;
    view->run_bytes = rcoll_max(bytes / rcoll_max(runs, 1), 1);
    return bytes % view->etype_bytes == 0 ||
           FAIL(MPI_ERR_ARG, "filetype has %zu bytes, so it is not made of etypes of %zu", bytes,
                view->etype_bytes);
}

bool rcoll_mpi_view_make(struct view *view, MPI_Offset displacement, MPI_Datatype etype,
                         MPI_Datatype filetype, const char *datarep, bool writable)
{
    *view = (struct view){.displacement = displacement};
    struct datatype *unit = find_committed(etype, "etype");
    struct datatype *tile = unit ? find_committed(filetype, "filetype") : NULL;
    if (!tile || !rcoll_mpi_datarep_find(datarep, &view->datarep))
        return false;
    view->etype = hold_type(unit);
    view->filetype = hold_type(tile);
    if (measure(view, writable))
        return true;
    rcoll_mpi_view_free(view);
    return false;
}

void rcoll_mpi_view_free(struct view *view)
{
    if (view->etype) {
        rcoll_mpi_type_release(view->etype);
        rcoll_mpi_type_release(view->filetype);
    }
    if (view->tile)
        rcoll_mpi_type_release(view->tile);
    *view = (struct view){0};
}
