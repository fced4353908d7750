#include "api/mpi/core/object.h"

#include <pthread.h>
#include <stdlib.h>

bool rcoll_mpi_threaded, rcoll_mpi_fault_tolerant;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* The integers of MPI_*_toint, and attribute keys. An object gets a number only when one is asked for.
 * Fortran and MPICH's interface ask for one with every request, so these tables need no lock: a block never
 * moves, and the free numbers form a stack that is changed by compare-and-swap. */
enum { BLOCK_SLOTS = 4096 };
static struct slot {
    struct object *object;
    int next_free; /* a number, or 0 */
} * blocks[NUMBER_LIMIT / BLOCK_SLOTS];
static int next_unused = FIRST_OBJECT; /* under the lock */
/* The top number or 0, in the low half. The high half counts the changes, so that a swap fails if the top
 * was taken and put back meanwhile. */
static uint64_t free_numbers;
/* A swap costs more than all the rest, so each thread keeps a short stack for itself, until it exits. */
enum { MOST_SPARE = 1024 };
static _Thread_local struct spare {
    int top, count, room;
} spare;
static pthread_key_t spare_key;
static bool has_spare_key;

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

static struct slot *slot_of(int number)
{
    /* Acquire pairs with the store in unused_number, since a stray number may belong to a new block. */
    struct slot *block = __atomic_load_n(&blocks[(unsigned)number / BLOCK_SLOTS], __ATOMIC_ACQUIRE);
    return block ? &block[(unsigned)number % BLOCK_SLOTS] : NULL;
}

static bool replace_top(uint64_t *seen, int number)
{
    uint64_t changed = ((*seen >> 32) + 1) << 32 | (uint32_t)number;
    /* Acquire and release, so that a slot passes to its next user with all that was written to it. */
    return __atomic_compare_exchange_n(&free_numbers, seen, changed, true, __ATOMIC_ACQ_REL,
                                       __ATOMIC_ACQUIRE);
}

__attribute__((noinline)) static void share_number(int number)
{
    struct slot *slot = slot_of(number);
    uint64_t seen = __atomic_load_n(&free_numbers, __ATOMIC_RELAXED); /* only a guess for the swap */
    do /* Atomic, because a thread whose swap is bound to fail may still read this link. */
        __atomic_store_n(&slot->next_free, (int)seen, __ATOMIC_RELAXED);
    while (!replace_top(&seen, number));
}

/* Without the empty statement, GCC would call the dynamic linker for this address again at each use. */
static struct spare *own_spare(void)
{
    struct spare *own = &spare;
    __asm__("" : "+r"(own));
    return own;
}

static int pop_spare(struct spare *own)
{
    int number = own->top;
    own->top = __atomic_load_n(&slot_of(number)->next_free, __ATOMIC_RELAXED); /* see share_number */
    own->count--;
    return number;
}

static void share_spare_numbers(void *unused)
{
    (void)unused;
    while (spare.count)
        share_number(pop_spare(&spare));
    spare.room = 0;
}

__attribute__((constructor)) static void make_spare_key(void)
{
    has_spare_key = pthread_key_create(&spare_key, share_spare_numbers) == 0;
}

__attribute__((destructor)) static void delete_spare_key(void)
{
    if (has_spare_key)
        pthread_key_delete(spare_key);
}

void rcoll_mpi_object_free_number(int number)
{
    struct spare *own = own_spare();
    struct slot *slot = slot_of(number);
    slot->object = NULL;
    if (own->count < own->room) {
        __atomic_store_n(&slot->next_free, own->top, __ATOMIC_RELAXED); /* see share_number */
        own->top = number;
        own->count++;
        return;
    }
    if (!own->room && has_spare_key && pthread_setspecific(spare_key, own) == 0)
        own->room = MOST_SPARE;
    share_number(number);
}

static int unused_number(void)
{
    rcoll_mpi_lock();
    int number = next_unused;
    if (number < NUMBER_LIMIT && !slot_of(number))
        __atomic_store_n(&blocks[number / BLOCK_SLOTS], rcoll_mpi_allocate(BLOCK_SLOTS, sizeof(struct slot)),
                         __ATOMIC_RELEASE); /* pairs with slot_of */
    bool made = number < NUMBER_LIMIT ? slot_of(number) != NULL
                                      : FAIL(MPI_ERR_NO_MEM, "%d objects have a number already", number);
    next_unused += made;
    rcoll_mpi_unlock();
    return made ? number : 0;
}

__attribute__((noinline)) static int take_shared_number(void)
{
    uint64_t seen = __atomic_load_n(&free_numbers, __ATOMIC_ACQUIRE); /* pairs with replace_top */
    for (int top; (top = (int)seen);)
        if (replace_top(&seen,
                        __atomic_load_n(&slot_of(top)->next_free, __ATOMIC_RELAXED))) /* see share_number */
            return top;
    return unused_number();
}

void rcoll_mpi_object_delete(struct object *object)
{
    invalidate_handle(object);
    free(object);
}

int rcoll_mpi_object_number(struct object *object)
{
    /* Acquire and release throughout, so that whoever sees the number also sees its slot filled. */
    int earlier = __atomic_load_n(&object->number, __ATOMIC_ACQUIRE);
    if (earlier)
        return earlier;
    struct spare *own = own_spare();
    int number = own->count ? pop_spare(own) : take_shared_number();
    if (!number)
        return 0;
    slot_of(number)->object = object;
    /* A new request is known to one thread, so it needs no swap. Threads do share the requests for
     * MPI_PROC_NULL, but those are never freed, and may have several numbers. */
    if (object->kind == KIND_REQUEST) {
        __atomic_store_n(&object->number, number, __ATOMIC_RELEASE);
        return number;
    }
    if (__atomic_compare_exchange_n(&object->number, &earlier, number, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return number;
    rcoll_mpi_object_free_number(number);
    return earlier;
}

struct object *rcoll_mpi_object_numbered(int number)
{
    const struct slot *slot = number >= FIRST_OBJECT && number < NUMBER_LIMIT ? slot_of(number) : NULL;
    return slot ? slot->object : NULL;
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
