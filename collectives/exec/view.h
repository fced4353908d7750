/* A collective's buffer that has gaps, seen as its packed bytes.
 *
 * The call is planned as if those bytes lay end to end, block after block. So ranks with different layouts,
 * or with none, build plans that fit each other. Only when a step moves a span does the view turn it into a
 * range of a layout, which the copy packs or unpacks. */
#pragma once

#include "collectives/plan/plan.h"
#include "runtime/comm/comm.h"
#include "runtime/datatype/buffer.h"
#include "runtime/status/signature.h"

struct rcoll_view;

/* A buffer that this rank does not use may be anything, and so may its layouts. */
static inline bool rcoll_uses_buffer(const rcoll_call *call, enum rcoll_buffer_id side,
                                     const rcoll_comm *comm)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    if (traits->family == RCOLL_BARRIER || traits->family == RCOLL_BCAST)
        return traits->family == RCOLL_BCAST && side == RCOLL_OUTPUT;
    if (!traits->rooted || call->root == comm->rank)
        return true;
    return side == (traits->family == RCOLL_SCATTER ? RCOLL_OUTPUT : RCOLL_INPUT);
}

/* Makes a view of one side of a call, and changes *call to describe the packed bytes. The view holds the
 * layouts, and the blocks that *call then points to. *view is NULL if this side has nothing to pack. */
int rcoll_view_create(rcoll_call *call, enum rcoll_buffer_id side, const rcoll_layout *const *layouts,
                      const rcoll_comm *comm, struct rcoll_view **view);
void rcoll_view_destroy(struct rcoll_view *view);

/* If the call lists its blocks, the span must lie within one. */
struct rcoll_buffer rcoll_view_buffer(const struct rcoll_view *view, struct rcoll_span span);

/* Either buffer may have a layout. */
void rcoll_buffer_copy(const struct rcoll_buffer *to, const struct rcoll_buffer *from);
