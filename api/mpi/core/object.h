/* What all handles share. A handle is an object's address, or a small number if it is predefined. */
#pragma once

#include "api/mpi/core/entry.h"
#include "runtime/base/array.h"

/* Unlikely values, so that most stale and stray handles are caught. */
enum kind {
    KIND_COMM = 0x4d504900,
    KIND_DATATYPE,
    KIND_ERRHANDLER,
    KIND_FILE,
    KIND_GROUP,
    KIND_INFO,
    KIND_KEYVAL,
    KIND_MESSAGE,
    KIND_OP,
    KIND_REQUEST,
    KIND_SESSION,
    KIND_TOPOLOGY,
    KIND_WIN,
    KIND_T_CVAR_HANDLE,
    KIND_T_PVAR_HANDLE,
    KIND_T_PVAR_SESSION,
};

struct object {
    enum kind kind;
    int references;
    int number; /* what MPI_*_toint gave, or 0 */
};

/* Objects have numbers from the first to below the limit, where the predefined handles of MPICH start. */
enum { FIRST_OBJECT = 4096, NUMBER_LIMIT = 1 << 26 };

enum phase { NOT_STARTED, RUNNING, FINALIZED };

#pragma GCC visibility push(hidden)
/* These two are atomic because any thread may ask, at any time. The phase is that of the world model. */
extern _Atomic enum phase rcoll_mpi_phase;
extern _Atomic int rcoll_mpi_open_sessions;
extern bool rcoll_mpi_threaded;       /* the runtime was started for MPI_THREAD_MULTIPLE */
extern bool rcoll_mpi_fault_tolerant; /* the job goes on when a rank dies */
#pragma GCC visibility pop

/* Guards tables and lists. It is taken at every thread level, because the standard lets any thread use info
 * objects and error codes at any time. It is never held across a callback or a wait. */
void rcoll_mpi_lock(void);
void rcoll_mpi_unlock(void);
/* Fails before MPI_Init and after MPI_Finalize. */
bool rcoll_mpi_world_is_open(void);
/* The same, unless a session is open. */
bool rcoll_mpi_is_running(void);

/* Zeroed memory, which may be empty. */
void *rcoll_mpi_allocate(size_t count, size_t bytes);
/* As RCOLL_GROW, and a failure is recorded. */
#define GROW(array, count) \
    (RCOLL_GROW(array, count) || FAIL(MPI_ERR_NO_MEM, "cannot grow a table of %zu entries", (size_t)(count)))

/* A zeroed object with one reference. */
void *rcoll_mpi_object_new(enum kind kind, size_t bytes);
void rcoll_mpi_object_delete(struct object *object);
/* 0 if there is no memory for a number, and NULL if a number is not in use. */
int rcoll_mpi_object_number(struct object *object);
struct object *rcoll_mpi_object_numbered(int number);
void rcoll_mpi_object_free_number(int number);
__attribute__((cold)) void rcoll_mpi_invalid_handle(enum kind kind, const void *handle, const char *name);

static inline bool is_predefined(const void *handle)
{
    return (uintptr_t)handle < FIRST_OBJECT;
}

static inline bool is_object(enum kind kind, const void *handle)
{
    return !is_predefined(handle) && ((const struct object *)handle)->kind == kind;
}

static inline void *find_object(enum kind kind, void *handle, const char *name)
{
    if (is_object(kind, handle))
        return handle;
    rcoll_mpi_invalid_handle(kind, handle, name);
    return NULL;
}

/* From here on, find_object rejects the handle, for as long as its memory is not used again. */
static inline void invalidate_handle(struct object *object)
{
    if (object->number)
        rcoll_mpi_object_free_number(object->number);
    *(volatile enum kind *)&object->kind = 0; /* volatile, or the compiler drops a store just before free */
}

static inline int add_to_count(int *counter, int change)
{
    /* Acquire and release, so that whoever reaches zero has seen every other holder's writes. */
    return rcoll_mpi_threaded ? __atomic_add_fetch(counter, change, __ATOMIC_ACQ_REL) : (*counter += change);
}

static inline void hold(struct object *object)
{
    add_to_count(&object->references, 1);
}

/* Returns whether that was the last reference. */
static inline bool drop(struct object *object)
{
    return add_to_count(&object->references, -1) == 0;
}
