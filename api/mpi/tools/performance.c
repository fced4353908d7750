/* Performance variables. The native counters only grow, and all tools share them. So a handle keeps its own
 * sum of how much its counter grew while it was started. A peak cannot be split up like that: it is read as
 * it is. */
#include "api/mpi/tools/tools.h"

#include "runtime/base/tree.h"

#include <string.h>

struct pvar_session {
    struct object object;
    struct rcoll_list handles;
};

/* All fields are guarded by the lock. */
struct pvar_handle {
    struct object object;
    struct rcoll_list link;
    struct pvar_session *session;
    int index;
    bool is_peak, started;
    uint64_t value;
    uint64_t seen; /* the counter, when `value` was last brought up to date */
};

const char *rcoll_mpi_pvar_name(int index)
{
    return rcoll_counter((size_t)index, NULL);
}

static int class_of(const char *name)
{
    if (strstr(name, "_peak"))
        return MPI_T_PVAR_CLASS_HIGHWATERMARK;
    return strstr(name, "bytes") ? MPI_T_PVAR_CLASS_AGGREGATE : MPI_T_PVAR_CLASS_COUNTER;
}

ENTRY(MPI_T_pvar_get_num, int *num_pvar)
{
    return rcoll_mpi_tools_count(rcoll_mpi_pvar_name, num_pvar);
}

ENTRY(MPI_T_pvar_get_index, const char *name, int var_class, int *pvar_index)
{
    if (name && class_of(name) != var_class)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_NAME);
    return rcoll_mpi_tools_find(rcoll_mpi_pvar_name, name, pvar_index);
}

ENTRY(MPI_T_pvar_get_info, int pvar_index, char *name, int *name_len, int *verbosity, int *var_class,
      MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len, int *bind, int *readonly,
      int *continuous, int *atomic)
{
    const char *found = rcoll_mpi_pvar_name(pvar_index);
    if (!rcoll_mpi_tools_are_open() || !found)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
    bool is_peak = class_of(found) == MPI_T_PVAR_CLASS_HIGHWATERMARK;
    rcoll_mpi_tools_give_text(found, name, name_len);
    rcoll_mpi_tools_give_text(rcoll_counter_help((size_t)pvar_index), desc, desc_len);
    GIVE(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    GIVE(var_class, class_of(found));
    GIVE(datatype, MPI_UNSIGNED_LONG_LONG);
    GIVE(enumtype, MPI_T_ENUM_NULL);
    GIVE(bind, MPI_T_BIND_NO_OBJECT);
    GIVE(readonly, is_peak);
    GIVE(continuous, is_peak);
    GIVE(atomic, !is_peak);
    return MPI_SUCCESS;
}

/* ---- Sessions and handles ---- */

static struct pvar_session *find_session(MPI_T_pvar_session session)
{
    return rcoll_mpi_tools_are_open() ? lookup_tool_object(KIND_T_PVAR_SESSION, session) : NULL;
}

static struct pvar_handle *find_handle(const struct pvar_session *session, MPI_T_pvar_handle handle)
{
    struct pvar_handle *found = lookup_tool_object(KIND_T_PVAR_HANDLE, handle);
    return found && found->session == session ? found : NULL;
}

ENTRY(MPI_T_pvar_session_create, MPI_T_pvar_session *pe_session)
{
    if (!rcoll_mpi_tools_are_open() || !pe_session)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID);
    struct pvar_session *made = rcoll_mpi_object_new(KIND_T_PVAR_SESSION, sizeof *made);
    if (!made)
        return MPI_T_ERR_MEMORY;
    rcoll_list_init(&made->handles);
    *pe_session = (MPI_T_pvar_session)made;
    return MPI_SUCCESS;
}

ENTRY(MPI_T_pvar_session_free, MPI_T_pvar_session *pe_session)
{
    struct pvar_session *session = pe_session ? find_session(*pe_session) : NULL;
    if (!session)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_SESSION);
    RCOLL_EACH (handle, &session->handles, struct pvar_handle, link)
        rcoll_mpi_object_delete(&handle->object);
    rcoll_mpi_object_delete(&session->object);
    *pe_session = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

ENTRY(MPI_T_pvar_handle_alloc, MPI_T_pvar_session pe_session, int pvar_index, void *obj_handle,
      MPI_T_pvar_handle *handle, int *count)
{
    (void)obj_handle;
    struct pvar_session *session = find_session(pe_session);
    const char *name = rcoll_mpi_pvar_name(pvar_index);
    if (!session)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_SESSION);
    if (!name)
        return MPI_T_ERR_INVALID_INDEX;
    if (!handle || !count)
        return MPI_T_ERR_INVALID;
    struct pvar_handle *made = rcoll_mpi_object_new(KIND_T_PVAR_HANDLE, sizeof *made);
    if (!made)
        return MPI_T_ERR_MEMORY;
    made->session = session;
    made->index = pvar_index;
    made->is_peak = made->started = class_of(name) == MPI_T_PVAR_CLASS_HIGHWATERMARK;
    rcoll_mpi_lock();
    rcoll_list_append(&session->handles, &made->link);
    rcoll_mpi_unlock();
    *handle = (MPI_T_pvar_handle)made;
    *count = 1;
    return MPI_SUCCESS;
}

ENTRY(MPI_T_pvar_handle_free, MPI_T_pvar_session pe_session, MPI_T_pvar_handle *handle)
{
    const struct pvar_session *session = find_session(pe_session);
    if (!session)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_SESSION);
    struct pvar_handle *found = handle ? find_handle(session, *handle) : NULL;
    if (!found)
        return MPI_T_ERR_INVALID_HANDLE;
    rcoll_mpi_lock();
    rcoll_list_remove(&found->link);
    rcoll_mpi_unlock();
    rcoll_mpi_object_delete(&found->object);
    *handle = MPI_T_PVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

/* ---- Using a handle ---- */

enum action { START, STOP, RESET, READ, READ_AND_RESET, WRITE };

/* The caller has the lock. */
static int apply(struct pvar_handle *handle, enum action action, unsigned long long *buf)
{
    if (handle->is_peak && action != READ)
        return action == START || action == STOP ? MPI_T_ERR_PVAR_NO_STARTSTOP : MPI_T_ERR_PVAR_NO_WRITE;
    uint64_t now = 0;
    rcoll_counter((size_t)handle->index, &now);
    if (handle->started)
        handle->value += now - handle->seen;
    handle->seen = now;

    if (action == START || action == STOP)
        handle->started = action == START;
    if (action == READ || action == READ_AND_RESET)
        *buf = handle->value;
    if (action == RESET || action == READ_AND_RESET)
        handle->value = 0;
    if (action == WRITE)
        handle->value = *buf;
    return MPI_SUCCESS;
}

static int act(MPI_T_pvar_session pe_session, MPI_T_pvar_handle handle, enum action action, void *buf)
{
    struct pvar_session *session = find_session(pe_session);
    if (!session)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_SESSION);
    bool needs_buffer = action == READ || action == READ_AND_RESET || action == WRITE;
    struct pvar_handle *one = find_handle(session, handle);
    if (!one && (handle != MPI_T_PVAR_ALL_HANDLES || needs_buffer))
        return MPI_T_ERR_INVALID_HANDLE;
    if (needs_buffer && !buf)
        return MPI_T_ERR_INVALID;

    int code = MPI_SUCCESS;
    rcoll_mpi_lock();
    if (one) {
        code = apply(one, action, buf);
    } else {
        /* The standard has this pass over the handles that refuse. */
        RCOLL_EACH (each, &session->handles, struct pvar_handle, link)
            apply(each, action, buf);
    }
    rcoll_mpi_unlock();
    return code;
}

ENTRY(MPI_T_pvar_start, MPI_T_pvar_session pe_session, MPI_T_pvar_handle handle)
{
    return act(pe_session, handle, START, NULL);
}

ENTRY(MPI_T_pvar_stop, MPI_T_pvar_session pe_session, MPI_T_pvar_handle handle)
{
    return act(pe_session, handle, STOP, NULL);
}

ENTRY(MPI_T_pvar_reset, MPI_T_pvar_session pe_session, MPI_T_pvar_handle handle)
{
    return act(pe_session, handle, RESET, NULL);
}

ENTRY(MPI_T_pvar_read, MPI_T_pvar_session pe_session, MPI_T_pvar_handle handle, void *buf)
{
    return act(pe_session, handle, READ, buf);
}

ENTRY(MPI_T_pvar_readreset, MPI_T_pvar_session pe_session, MPI_T_pvar_handle handle, void *buf)
{
    return act(pe_session, handle, READ_AND_RESET, buf);
}

ENTRY(MPI_T_pvar_write, MPI_T_pvar_session pe_session, MPI_T_pvar_handle handle, const void *buf)
{
    return act(pe_session, handle, WRITE, (void *)buf);
}
