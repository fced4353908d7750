#include "api/mpi/core/object.h"

#include <pthread.h>
#include <stdlib.h>

bool rcoll_mpi_threaded;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* The integers of MPI_*_toint, and attribute keys. An object gets a number only when one is asked for. */
static struct slot {
    struct object *object;
    int next_free; /* a number, or 0 */
} * numbered;
static size_t numbered_count;
static int first_free;

void rcoll_mpi_lock(void)
{
    pthread_mutex_lock(&mutex);
}

void rcoll_mpi_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

void *rcoll_mpi_allocate(size_t count, size_t bytes)
{
    void *memory = calloc(count ? count : 1, bytes);
    if (!memory)
        rcoll_mpi_set_error(MPI_ERR_NO_MEM, "cannot allocate %zu items of %zu bytes", count, bytes);
    return memory;
}

void *rcoll_mpi_object_new(enum kind kind, size_t bytes)
{
    struct object *object = rcoll_mpi_allocate(1, bytes);
    if (object)
        *object = (struct object){.kind = kind, .references = 1};
    return object;
}

void rcoll_mpi_object_free_number(struct object *object)
{
    rcoll_mpi_lock();
    numbered[object->number - FIRST_OBJECT] = (struct slot){.next_free = first_free};
    first_free = object->number;
    rcoll_mpi_unlock();
}

void rcoll_mpi_object_delete(struct object *object)
{
    invalidate_handle(object);
    free(object);
}

int rcoll_mpi_object_number(struct object *object)
{
    rcoll_mpi_lock();
    if (!object->number && !first_free && GROW(numbered, numbered_count)) {
        numbered[numbered_count] = (struct slot){0};
        first_free = FIRST_OBJECT + (int)numbered_count++;
    }
    if (!object->number && first_free) {
        struct slot *slot = &numbered[first_free - FIRST_OBJECT];
        slot->object = object;
        object->number = first_free;
        first_free = slot->next_free;
    }
    int number = object->number;
    rcoll_mpi_unlock();
    return number;
}

struct object *rcoll_mpi_object_numbered(int number)
{
    size_t slot = (size_t)number - FIRST_OBJECT;
    rcoll_mpi_lock();
    struct object *object = slot < numbered_count ? numbered[slot].object : NULL;
    rcoll_mpi_unlock();
    return object;
}

void rcoll_mpi_invalid_handle(enum kind kind, const void *handle, const char *name)
{
#define ROW(kind, error_class, null, noun) [(kind)-KIND_COMM] = { error_class, null, #null, noun }
    static const struct {
        int error_class;
        const void *null;
        const char *null_name, *noun;
    } kinds[] = {
        ROW(KIND_COMM, MPI_ERR_COMM, MPI_COMM_NULL, "a communicator"),
        ROW(KIND_DATATYPE, MPI_ERR_TYPE, MPI_DATATYPE_NULL, "a datatype"),
        ROW(KIND_ERRHANDLER, MPI_ERR_ERRHANDLER, MPI_ERRHANDLER_NULL, "an error handler"),
        ROW(KIND_FILE, MPI_ERR_FILE, MPI_FILE_NULL, "a file"),
        ROW(KIND_GROUP, MPI_ERR_GROUP, MPI_GROUP_NULL, "a group"),
        ROW(KIND_INFO, MPI_ERR_INFO, MPI_INFO_NULL, "an info object"),
        ROW(KIND_MESSAGE, MPI_ERR_REQUEST, MPI_MESSAGE_NULL, "a matched message"),
        ROW(KIND_OP, MPI_ERR_OP, MPI_OP_NULL, "a reduction operator"),
        ROW(KIND_REQUEST, MPI_ERR_REQUEST, MPI_REQUEST_NULL, "a request"),
        ROW(KIND_SESSION, MPI_ERR_SESSION, MPI_SESSION_NULL, "a session"),
        ROW(KIND_WIN, MPI_ERR_WIN, MPI_WIN_NULL, "a window"),
    };
#undef ROW
    if (kind != KIND_INFO && kind != KIND_ERRHANDLER && kind != KIND_SESSION && !rcoll_mpi_is_running())
        return;
    if (kind == KIND_COMM && (handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF) &&
        !rcoll_mpi_world_is_open())
        return;
    __auto_type row = &kinds[kind - KIND_COMM];
    if (handle == row->null)
        rcoll_mpi_set_error(row->error_class, "%s is %s", name, row->null_name);
    else
        rcoll_mpi_set_error(row->error_class, "%s is %#zx, which is not %s or has been freed", name,
                            (size_t)handle, row->noun);
}
