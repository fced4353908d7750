#include "api/mpi/io/access.h"

#include "api/mpi/io/aggregation.h"
#include "api/mpi/p2p/task.h"

/* One call, from its checks to its status. */
struct file_access {
    struct file *file;
    const char *name;
    int flags;
    struct data data;
    const struct datarep *datarep;
    struct converted converted;
    struct file_transfer transfer;
};

/* ---- Preparing ---- */

static bool check_mode(const struct file *file, int flags)
{
    if (!(flags & AT_SHARED) && !check_not_sequential(file))
        return false;
    if (flags & SPLIT && file->split_flags)
        return FAIL(MPI_ERR_IO, "another split collective has begun on it, and has not ended");
    if (flags & WRITES)
        return check_writable(file);
    return !(file->amode & MPI_MODE_WRONLY) || FAIL(MPI_ERR_ACCESS, "it was opened with MPI_MODE_WRONLY");
}

static bool prepare_data(struct file_access *access, const struct access_call *call)
{
    const struct view *view = &access->file->view;
    const struct converted *converted = &access->converted;
    bool writing = access->flags & WRITES;
    access->datarep = view->datarep;
    if (!check_mode(access->file, access->flags) ||
        (access->flags & NONBLOCKING && !NOT_NULL(call->request)) ||
        !check_data(&access->data, call->buf, call->count,
                    find_type_of(call->count, call->datatype, "datatype"), NAMES(buf, count, datatype)) ||
        !rcoll_mpi_conversion_begin(view->datarep, &access->data, writing, &access->converted))
        return false;
    if (converted->bytes % view->etype_bytes != 0)
        return FAIL(MPI_ERR_IO,
                    "the data has %zu bytes in the file, which is no whole number of etypes of %zu",
                    converted->bytes, view->etype_bytes);
    if (writing && converted->bytes > 0 && view->tile->size == 0)
        return FAIL(MPI_ERR_IO, "the view is empty, so it has no place for %zu bytes", converted->bytes);
    access->transfer.writing = writing;
    access->transfer.memory = converted->packed
                                  ? (struct native_buffer){converted->packed, converted->bytes, NULL}
                                  : native_buffer_of(&access->data);
    return true;
}

/* Gives each rank its place in an ordered call, and moves the shared pointer past them all. */
static bool take_turn(const struct file_access *access, MPI_Offset etypes, bool ok, MPI_Offset *offset)
{
    struct file *file = access->file;
    struct operation operation;
    rcoll_mpi_operation_init(&operation, file, access->name,
                             access->flags & WRITES ? CALL_WRITE_ORDERED : CALL_READ_ORDERED, 0, ok);
    operation.opening.bytes = (uint64_t)etypes;
    if (!rcoll_mpi_operation_run(&operation))
        return false;
    /* No other rank gets its place before rank 0 has moved the pointer. */
    *offset = 0;
    if (file->comm->rank == 0 && !move_shared_pointer(file, (MPI_Offset)operation.opening.bytes, offset))
        return false;
    MPI_Offset end = *offset + etypes;
    return native_ok(rcoll_exscan(&end, offset, 1, RCOLL_INT64, RCOLL_SUM, file->comm->native));
}

/* Returns false only if the rank is not to take part in the transfer of a collective call. Otherwise *ok says
 * whether it has failed. */
static bool prepare(struct file_access *access, const struct access_call *call, bool *ok)
{
    struct file *file = access->file;
    *ok = prepare_data(access, call);
    size_t bytes = *ok ? access->converted.bytes : 0;
    MPI_Offset offset = call->offset, etypes = (MPI_Offset)(bytes / file->view.etype_bytes);
    if (access->flags & AT_SHARED && access->flags & COLLECTIVE) {
        *ok = take_turn(access, etypes, *ok, &offset);
        if (!*ok)
            return false;
    } else if (*ok && access->flags & AT_SHARED) {
        rcoll_mpi_file_show_call(file, access->name);
        *ok = move_shared_pointer(file, etypes, &offset);
    } else if (*ok && !(access->flags & AT_OFFSET)) {
        offset = atomic_fetch_add_explicit(&file->pointer, etypes, memory_order_relaxed);
    }
    access->transfer.file = file;
    *ok = *ok && rcoll_mpi_view_region(&file->view, offset, bytes, &access->transfer.region);
    return true;
}

static void init_operation(struct operation *operation, const struct file_access *access, bool ok)
{
    rcoll_mpi_operation_init(operation, access->file, access->name,
                             access->flags & WRITES ? CALL_WRITE : CALL_READ, 0, ok);
    operation->transfer = access->transfer;
    rcoll_mpi_aggregation_offer(operation);
}

/* `moved` counts bytes in the file, and the status those in memory. */
static bool finish(struct file_access *access, bool ok, size_t moved, MPI_Status *status)
{
    if (access->flags & WRITES)
        moved = access->data.bytes;
    else if (ok)
        ok = rcoll_mpi_conversion_finish_read(access->datarep, &access->data, &access->converted, &moved);
    rcoll_mpi_conversion_free(&access->converted);
    set_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, ok ? moved : 0, false);
    return ok;
}

/* ---- Blocking and split calls ---- */

static bool run_blocking(struct file_access *access, const struct access_call *call, MPI_Status *status)
{
    bool ok;
    if (!prepare(access, call, &ok))
        return finish(access, false, 0, status);
    if (!(access->flags & COLLECTIVE)) {
        ok = ok && rcoll_mpi_file_transfer(&access->transfer);
        return finish(access, ok, access->transfer.moved, status);
    }
    struct operation operation;
    init_operation(&operation, access, ok);
    ok = rcoll_mpi_operation_run(&operation);
    return finish(access, ok, operation.transfer.moved, status);
}

/* The standard lets the first half of a split collective wait for other ranks, so that does all the work. */
static bool begin_split(struct file_access *access, const struct access_call *call)
{
    MPI_Status status;
    if (!run_blocking(access, call, &status))
        return false;
    access->file->split_flags = access->flags;
    access->file->split_bytes = (size_t)status_bytes(&status);
    return true;
}

int rcoll_mpi_file_end_split(const char *name, int flags, MPI_File fh, MPI_Status *status)
{
    struct file *file = FIND_FILE(fh);
    if (!file ||
        !(file->split_flags == flags || FAIL(MPI_ERR_IO, "no split collective of this kind has begun")))
        return rcoll_mpi_file_raise(fh, name);
    file->split_flags = 0;
    set_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, file->split_bytes, false);
    return MPI_SUCCESS;
}

/* ---- Non-blocking calls ----
 *
 * An independent one does its work at once. The collective ones of a file run one after the other, so that
 * their rounds meet in the same order on all ranks. */

struct file_task {
    struct task task;
    struct file_access access; /* holds a reference to the file, and to the datatype while it runs */
    rcoll_request *before;     /* ends with the call before this one */
    rcoll_request *turn;       /* ends with this call */
    struct operation operation;
};

static bool release(struct task *task)
{
    rcoll_mpi_file_release(((struct file_task *)task)->access.file);
    return true;
}

static int raise_on_file(struct task *task, const char *call)
{
    return rcoll_mpi_file_raise((MPI_File)((struct file_task *)task)->access.file, call);
}

static void advance(void *task)
{
    struct file_task *self = task;
    struct operation *operation = &self->operation;
    if (self->before)
        rcoll_wait(&self->before, NULL);
    operation->next(operation);
    if (operation->next) {
        rcoll_mpi_task_after(&self->task, operation->awaited, operation->awaited_count, advance);
        return;
    }
    rcoll_request *turn = self->turn;
    bool ok = finish(&self->access, rcoll_mpi_operation_outcome(operation), operation->transfer.moved,
                     &self->task.status);
    rcoll_mpi_type_release(self->access.data.type);
    rcoll_mpi_task_end(&self->task, ok);
    rcoll_task_end(turn);
}

/* A rank whose arguments are bad still takes part, so that the others get its error and do not wait. */
static bool start_collective(struct file_task *self, bool ok)
{
    struct file_access *access = &self->access;
    init_operation(&self->operation, access, ok);
    self->operation.form = RCOLL_NONBLOCKING;
    if (!native_ok(rcoll_task_create(access->name, &self->turn)))
        return finish(access, false, 0, NULL);
    if (!rcoll_mpi_task_begin(&self->task, access->name)) {
        rcoll_task_end(self->turn);
        rcoll_request_free(self->turn);
        return finish(access, false, 0, NULL);
    }
    access->data.type = hold_type(ok ? access->data.type : predefined_type(MPI_BYTE));
    self->before = access->file->latest;
    access->file->latest = self->turn;
    /* The steps may run at once, and overwrite the thread's error. */
    struct failure failure = self->operation.failure;
    rcoll_mpi_task_after(&self->task, &self->before, 1, advance);
    return ok || FAIL(failure.error_class, "%s", failure.message);
}

/* Bad arguments fail the call itself, and any later error belongs to the request. */
static bool start(const struct file_access *access, const struct access_call *call)
{
    static const struct task_ops ops = {.release = release, .raise = raise_on_file};
    if (call->request)
        *call->request = MPI_REQUEST_NULL;
    bool collective = access->flags & COLLECTIVE;
    struct file_task *self = rcoll_mpi_task_new(
        &ops, collective ? sizeof *self : offsetof(struct file_task, before), access->file->comm);
    if (!self)
        return false;
    self->access = *access;
    hold(&access->file->holder.object);

    bool ok;
    prepare(&self->access, call, &ok);
    if (collective) {
        ok = start_collective(self, ok);
    } else {
        struct file_transfer *transfer = &self->access.transfer;
        bool moved = ok && rcoll_mpi_file_transfer(transfer);
        rcoll_mpi_task_end(&self->task, finish(&self->access, moved, transfer->moved, &self->task.status));
    }
    if (ok)
        *call->request = task_handle(&self->task);
    else
        rcoll_mpi_task_free(&self->task);
    return ok;
}

int rcoll_mpi_file_access(const char *name, int flags, const struct access_call *call)
{
    struct file_access access = {
        .file = find_object(KIND_FILE, call->fh, "fh"), .name = name, .flags = flags};
    bool ok;
    if (!access.file)
        ok = false;
    else if (flags & NONBLOCKING)
        ok = start(&access, call);
    else if (flags & SPLIT)
        ok = begin_split(&access, call);
    else
        ok = run_blocking(&access, call, call->status);
    return ok ? MPI_SUCCESS : rcoll_mpi_file_raise(call->fh, name);
}
