#include "api/mpi/datatype/data.h"

#include <stdlib.h>

struct stage {
    struct stage *next;
    struct data data;
    unsigned use;
    _Alignas(max_align_t) char packed[];
};

void *rcoll_mpi_stage(struct stage **stages, const struct data *data, unsigned use)
{
    struct stage *stage = malloc(sizeof *stage + data->bytes);
    if (!stage) {
        rcoll_mpi_record(MPI_ERR_NO_MEM, "cannot allocate %zu bytes to pack data into", data->bytes);
        return NULL;
    }
    *stage = (struct stage){.next = *stages, .data = *data, .use = use};
    hold_type(data->type);
    *stages = stage;
    return stage->packed;
}

void *rcoll_mpi_stage_memory(struct stage **stages, struct datatype *type, size_t bytes)
{
    return rcoll_mpi_stage(stages, &(struct data){.type = type, .bytes = bytes}, 0);
}

void rcoll_mpi_stages_pack(void *stages)
{
    for (struct stage *stage = stages; stage; stage = stage->next)
        if (stage->use & READ)
            rcoll_mpi_pack(&stage->data, stage->packed);
}

void rcoll_mpi_stages_unpack(void *stages, int result, const rcoll_status *status)
{
    for (struct stage *stage = stages; stage; stage = stage->next) {
        if (stage->use & MESSAGE) {
            if ((result == RCOLL_OK || result == RCOLL_ERR_TRUNCATED) && !status->cancelled)
                rcoll_mpi_unpack(&stage->data, stage->packed, status->bytes);
        } else if (stage->use & WRITTEN && result == RCOLL_OK) {
            rcoll_mpi_unpack(&stage->data, stage->packed, stage->data.bytes);
        }
    }
}

void rcoll_mpi_stages_free(void *stages)
{
    for (struct stage *stage = stages, *next; stage; stage = next) {
        next = stage->next;
        rcoll_mpi_type_release(stage->data.type);
        free(stage);
    }
}

bool rcoll_mpi_stages_attach(struct stage *stages, int result, rcoll_request *const *request)
{
    static const rcoll_hooks hooks = {
        .struct_bytes = sizeof hooks,
        .start = rcoll_mpi_stages_pack,
        .complete = rcoll_mpi_stages_unpack,
        .release = rcoll_mpi_stages_free,
    };
    if (native(result))
        return !stages || native(rcoll_request_set_hooks(*request, &hooks, stages));
    rcoll_mpi_stages_free(stages);
    return false;
}
