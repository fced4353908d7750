#include "api/mpi/io/datarep.h"

#include "api/mpi/core/errors.h"

#include <limits.h>
#include <stdlib.h>

struct datarep {
    const struct datarep *next;
    char name[MPI_MAX_DATAREP_STRING];
    bool is_native;
    /* These are for a representation that the program has registered. The first of a pair reads. */
    MPI_Datarep_conversion_function *convert[2];
    MPI_Datarep_conversion_function_c *convert_large[2];
    MPI_Datarep_extent_function *extent;
    void *state;
};

static const struct datarep external32 = {.name = "external32"};
static const struct datarep internal = {.next = &external32, .name = "internal", .is_native = true};
static const struct datarep native = {.next = &internal, .name = "native", .is_native = true};
/* Under rcoll_mpi_lock. The standard has no call that removes one. */
static const struct datarep *datareps = &native;

static const struct datarep *lookup(const char *name)
{
    const struct datarep *datarep = datareps;
    while (datarep && strcmp(datarep->name, name) != 0)
        datarep = datarep->next;
    return datarep;
}

bool rcoll_mpi_datarep_find(const char *name, const struct datarep **datarep)
{
    if (!check_not_null(name, "datarep"))
        return false;
    rcoll_mpi_lock();
    *datarep = lookup(name);
    rcoll_mpi_unlock();
    return *datarep ||
           FAIL(MPI_ERR_UNSUPPORTED_DATAREP,
                "datarep is \"%s\", which is neither \"native\", \"internal\" nor \"external32\", "
                "and has not been registered",
                name);
}

const char *rcoll_mpi_datarep_name(const struct datarep *datarep)
{
    return datarep->name;
}

static bool add(const char *datarep, struct datarep functions)
{
    if (!rcoll_mpi_is_running() || !NOT_NULL(datarep) ||
        !check_in_range(MPI_ERR_ARG, (MPI_Count)strlen(datarep), 1, MPI_MAX_DATAREP_STRING - 1,
                        "the length of datarep") ||
        !check_not_null((void *)functions.extent, "dtype_file_extent_fn"))
        return false;
    rcoll_mpi_lock();
    struct datarep *made = NULL;
    if (lookup(datarep))
        rcoll_mpi_set_error(MPI_ERR_DUP_DATAREP, "datarep is \"%s\", which exists already", datarep);
    else
        made = rcoll_mpi_allocate(1, sizeof *made);
    if (made) {
        *made = functions;
        rcoll_mpi_copy_text(made->name, datarep, sizeof made->name);
        made->next = datareps;
        datareps = made;
    }
    rcoll_mpi_unlock();
    return made;
}

ENTRY(MPI_Register_datarep, const char *datarep, MPI_Datarep_conversion_function *read_conversion_fn,
      MPI_Datarep_conversion_function *write_conversion_fn, MPI_Datarep_extent_function *dtype_file_extent_fn,
      void *extra_state)
{
    struct datarep functions = {.convert = {read_conversion_fn, write_conversion_fn},
                                .extent = dtype_file_extent_fn,
                                .state = extra_state};
    return CHECKED(MPI_FILE_NULL, add(datarep, functions));
}

ENTRY(MPI_Register_datarep_c, const char *datarep, MPI_Datarep_conversion_function_c *read_conversion_fn,
      MPI_Datarep_conversion_function_c *write_conversion_fn,
      MPI_Datarep_extent_function *dtype_file_extent_fn, void *extra_state)
{
    struct datarep functions = {.convert_large = {read_conversion_fn, write_conversion_fn},
                                .extent = dtype_file_extent_fn,
                                .state = extra_state};
    return CHECKED(MPI_FILE_NULL, add(datarep, functions));
}

/* ---- Types as they lie in a file ----
 *
 * The program's constructors are called again, on basic types of the file's sizes. So displacements that
 * count elements scale, and those that count bytes do not, as the standard says. */

static bool returned(const struct datarep *datarep, int code, const char *function)
{
    return code == MPI_SUCCESS || FAIL(MPI_ERR_CONVERSION, "the %s function of \"%s\" returned the error %d",
                                       function, datarep->name, code);
}

static bool rebuild_basic(const struct datarep *datarep, const struct datatype *type, MPI_Datatype *made)
{
    MPI_Aint size = type->external_size;
    if (datarep->extent && !returned(datarep, datarep->extent(type->handle, &size, datarep->state), "extent"))
        return false;
    if (size <= 0)
        return FAIL(MPI_ERR_CONVERSION, "\"%s\" gives %s an extent of %lld", datarep->name, type->name,
                    (long long)size);
    struct datatype *leaf = rcoll_mpi_type_new(MPI_COMBINER_NAMED);
    if (!leaf)
        return false;
    leaf->dense = leaf->contiguous = true;
    leaf->size = leaf->extent = leaf->true_ub = size;
    leaf->elements = type->elements;
    return rcoll_mpi_type_publish(leaf, made);
}

/* `n` has the numbers of MPI_Type_get_contents in one array, and `i` has the integers among them. */
static int construct(const struct contents *contents, const MPI_Count *n, const int *i,
                     const MPI_Datatype *old, MPI_Datatype *made)
{
    /* The large-count forms of the two array constructors keep their sizes apart, after the integers. */
    bool large = contents->number_count[LARGE_COUNTS] > 0;
    size_t integers = contents->number_count[INTEGERS];
    switch (contents->combiner) {
    case MPI_COMBINER_DUP: return PMPI_Type_dup(*old, made);
    case MPI_COMBINER_CONTIGUOUS: return PMPI_Type_contiguous_c(n[0], *old, made);
    case MPI_COMBINER_RESIZED: return PMPI_Type_create_resized_c(*old, n[0], n[1], made);
    case MPI_COMBINER_VECTOR: return PMPI_Type_vector_c(n[0], n[1], n[2], *old, made);
    case MPI_COMBINER_HVECTOR: return PMPI_Type_create_hvector_c(n[0], n[1], n[2], *old, made);
    case MPI_COMBINER_INDEXED: return PMPI_Type_indexed_c(n[0], n + 1, n + 1 + n[0], *old, made);
    case MPI_COMBINER_HINDEXED: return PMPI_Type_create_hindexed_c(n[0], n + 1, n + 1 + n[0], *old, made);
    case MPI_COMBINER_INDEXED_BLOCK: return PMPI_Type_create_indexed_block_c(n[0], n[1], n + 2, *old, made);
    case MPI_COMBINER_HINDEXED_BLOCK: return PMPI_Type_create_hindexed_block_c(n[0], n[1], n + 2, *old, made);
    case MPI_COMBINER_SUBARRAY: {
        const MPI_Count *sizes = n + (large ? integers : 1);
        return PMPI_Type_create_subarray_c(i[0], sizes, sizes + n[0], sizes + 2 * n[0], i[integers - 1], *old,
                                           made);
    }
    case MPI_COMBINER_DARRAY: {
        const int *distribs = i + 3 + (large ? 0 : n[2]);
        return PMPI_Type_create_darray_c(i[0], i[1], i[2], n + (large ? integers : 3), distribs,
                                         distribs + n[2], distribs + 2 * n[2], i[integers - 1], *old, made);
    }
    default: return PMPI_Type_create_struct_c(n[0], n + 1, n + 1 + n[0], old, made);
    }
}

static bool rebuild_derived(const struct contents *contents, const MPI_Datatype *old, MPI_Datatype *made)
{
    const size_t *counts = contents->number_count;
    MPI_Count *numbers =
        rcoll_mpi_allocate(counts[INTEGERS] + counts[ADDRESSES] + counts[LARGE_COUNTS], sizeof *numbers);
    int *integers = rcoll_mpi_allocate(counts[INTEGERS], sizeof *integers);
    bool ok = numbers && integers;
    for (size_t kind = 0, at = 0; ok && kind < ARGUMENT_KINDS; kind++)
        for (size_t i = 0; i < counts[kind]; i++)
            numbers[at++] = contents->numbers[kind][i];
    for (size_t i = 0; ok && i < counts[INTEGERS]; i++)
        integers[i] = (int)numbers[i];
    ok = ok && construct(contents, numbers, integers, old, made) == MPI_SUCCESS;
    free(numbers);
    free(integers);
    return ok;
}

/* A derived type whose arguments are being rebuilt. */
struct frame {
    struct frame *parent;
    const struct contents *contents;
    size_t done;
    MPI_Datatype rebuilt[];
};

static bool push(struct frame **top, const struct contents *contents)
{
    struct frame *frame = rcoll_mpi_allocate(1, sizeof *frame + contents->type_count * sizeof(MPI_Datatype));
    if (!frame)
        return false;
    frame->parent = *top;
    frame->contents = contents;
    *top = frame;
    return true;
}

static struct frame *pop(struct frame *top)
{
    struct frame *parent = top->parent;
    for (size_t i = 0; i < top->done; i++)
        rcoll_mpi_type_release(FIND_TYPE(top->rebuilt[i]));
    free(top);
    return parent;
}

static struct datatype *rebuild(const struct datarep *datarep, struct datatype *type)
{
    const struct contents root = {.types = &type, .type_count = 1};
    struct frame *top = NULL;
    bool ok = push(&top, &root);
    while (ok && (top->parent || top->done == 0)) {
        MPI_Datatype made;
        struct datatype *next =
            top->done < top->contents->type_count ? top->contents->types[top->done] : NULL;
        if (!next) {
            ok = rebuild_derived(top->contents, top->rebuilt, &made);
            top = pop(top);
        } else if (!next->permanent) {
            ok = push(&top, &next->contents);
            continue;
        } else if (next->size == 0) {
            made = next->handle;
        } else {
            ok = rebuild_basic(datarep, next, &made);
        }
        if (ok)
            top->rebuilt[top->done++] = made;
    }
    struct datatype *rebuilt = ok ? hold_type(FIND_TYPE(top->rebuilt[0])) : NULL;
    while (top)
        top = pop(top);
    return rebuilt;
}

struct datatype *rcoll_mpi_datarep_type(const struct datarep *datarep, struct datatype *type)
{
    return datarep->is_native ? hold_type(type) : rebuild(datarep, type);
}

/* ---- Converting data ---- */

static bool has_function(const struct datarep *datarep, bool writing)
{
    return datarep->convert[writing] || datarep->convert_large[writing];
}

/* Calls the program's function for the first `elements` basic elements. */
static bool call_function(const struct datarep *datarep, const struct data *data,
                          const struct converted *converted, MPI_Count elements, bool writing)
{
    MPI_Datatype type = data->type->handle;
    int code = MPI_SUCCESS;
    for (MPI_Count done = 0, count; done < elements && code == MPI_SUCCESS; done += count) {
        char *packed = converted->packed + rcoll_mpi_type_bytes_of(converted->type, done);
        count = elements - done;
        if (datarep->convert_large[writing]) {
            code = datarep->convert_large[writing](data->base, type, count, packed, done, datarep->state);
        } else {
            count = count < INT_MAX ? count : INT_MAX;
            code = datarep->convert[writing](data->base, type, (int)count, packed, done, datarep->state);
        }
    }
    return returned(datarep, code, writing ? "write" : "read");
}

bool rcoll_mpi_conversion_begin(const struct datarep *datarep, const struct data *data, bool writing,
                                struct converted *converted)
{
    *converted = (struct converted){.bytes = data->bytes};
    if (data->bytes == 0 || (datarep != &external32 && !has_function(datarep, writing)))
        return true;
    converted->type = rebuild(datarep, data->type);
    if (!converted->type)
        return false;
    converted->packed = reallocarray(NULL, (size_t)data->count, (size_t)converted->type->size);
    if (!converted->packed)
        return FAIL(MPI_ERR_NO_MEM, "cannot allocate memory to convert %zu bytes in", data->bytes);
    converted->bytes = (size_t)data->count * (size_t)converted->type->size;
    if (!writing)
        return true;
    if (datarep == &external32)
        return rcoll_mpi_pack_external(data, converted->packed);
    return call_function(datarep, data, converted, data->count * data->type->elements, true);
}

bool rcoll_mpi_conversion_finish_read(const struct datarep *datarep, const struct data *data,
                                      const struct converted *converted, size_t *bytes)
{
    if (!converted->packed)
        return true;
    MPI_Count whole = (MPI_Count)*bytes;
    while (rcoll_mpi_type_elements_in(converted->type, whole) == MPI_UNDEFINED)
        whole--;
    MPI_Count elements = rcoll_mpi_type_elements_in(converted->type, whole);
    *bytes = (size_t)rcoll_mpi_type_bytes_of(data->type, elements);
    if (datarep == &external32)
        return rcoll_mpi_unpack_external(data, converted->packed, whole);
    return call_function(datarep, data, converted, elements, false);
}

void rcoll_mpi_conversion_free(struct converted *converted)
{
    free(converted->packed);
    if (converted->type)
        rcoll_mpi_type_release(converted->type);
}
