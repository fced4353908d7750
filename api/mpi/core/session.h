/* The object behind a session handle. init.c opens and finalizes it; comm/process_sets.c has the queries. */
#pragma once

#include "api/mpi/core/errors.h"

struct session {
    struct holder holder;
    const char *thread_level;
    struct send_buffer *buffer;
};

#define FIND_SESSION(handle) ((struct session *)find_object(KIND_SESSION, handle, #handle))

/* Each group and communicator holds the session that it derives from, which is NULL in the world model. */
static inline struct session *hold_session(struct session *session)
{
    if (session)
        hold(&session->holder.object);
    return session;
}

static inline void release_session(struct session *session)
{
    if (session && drop(&session->holder.object))
        rcoll_mpi_holder_delete(&session->holder);
}
