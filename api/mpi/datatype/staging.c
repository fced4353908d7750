#include "api/mpi/datatype/data.h"

#include <stdlib.h>

struct staging_buffer {
    struct staging_buffer *next;
    struct data data;
    unsigned access;
    void (*release)(void *scratch);
    _Alignas(max_align_t) char packed[];
};

void *rcoll_mpi_staging_add(struct staging_buffer **staging, const struct data *data, unsigned access)
{
    struct staging_buffer *staged = malloc(sizeof *staged + data->bytes);
    if (!staged) {
        rcoll_mpi_set_error(MPI_ERR_NO_MEM, "cannot allocate %zu bytes to pack data into", data->bytes);
        return NULL;
    }
    *staged = (struct staging_buffer){.next = *staging, .data = *data, .access = access};
    hold_type(data->type);
    *staging = staged;
    return staged->packed;
}

void *rcoll_mpi_staging_scratch(struct staging_buffer **staging, struct datatype *type, size_t bytes,
                                void (*release)(void *scratch))
{
    void *scratch = rcoll_mpi_staging_add(staging, &(struct data){.type = type, .bytes = bytes}, 0);
    if (scratch)
        (*staging)->release = release;
    return scratch;
}

void rcoll_mpi_staging_pack(void *staging)
{
    for (struct staging_buffer *staged = staging; staged; staged = staged->next)
        if (staged->access & READ)
            pack(&staged->data, staged->packed);
}

void rcoll_mpi_staging_unpack(void *staging, int result, const rcoll_status *status)
{
    (void)status;
    if (result != RCOLL_OK)
        return;
    for (struct staging_buffer *staged = staging; staged; staged = staged->next)
        if (staged->access & WRITTEN)
            unpack(&staged->data, staged->packed);
}

void rcoll_mpi_staging_free(void *staging)
{
    for (struct staging_buffer *staged = staging, *next; staged; staged = next) {
        next = staged->next;
        if (staged->release)
            staged->release(staged->packed);
        rcoll_mpi_type_release(staged->data.type);
        free(staged);
    }
}

bool rcoll_mpi_staging_attach(struct staging_buffer *staging, int result, rcoll_request *const *request)
{
    static const rcoll_hooks hooks = {
        .struct_bytes = sizeof hooks,
        .start = rcoll_mpi_staging_pack,
        .complete = rcoll_mpi_staging_unpack,
        .release = rcoll_mpi_staging_free,
    };
    if (!native_ok(result)) {
        rcoll_mpi_staging_free(staging);
        return false;
    }
    if (!staging)
        return true;
    return native_ok(rcoll_request_set_hooks(*request, &hooks, staging));
}
