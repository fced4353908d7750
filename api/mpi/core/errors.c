/* Recording an error, raising it on a handler, and the calls for error handlers. */
#include "api/mpi/core/errors.h"

#include "api/mpi/core/comm.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The functions of the four kinds differ only in the type of the handle. */
typedef void errhandler_function(void *handle_address, int *code, ...);
typedef void stateful_function(void *handle, int code, void *state); /* for the calls of bindings.h */

struct errhandler {
    struct object object;
    enum kind made_for;
    errhandler_function *function; /* or else the next three */
    stateful_function *stateful;
    MPIX_Destructor_function *destructor;
    void *state;
};

/* For errors without an open file. New files start with it too. */
static MPI_Errhandler file_null_handler = MPI_ERRORS_RETURN;

struct error {
    int error_class;
    char message[MPI_MAX_ERROR_STRING];
};

/* Functions return plain error classes, because many programs compare the code with a class directly. So the
 * message is kept here, where MPI_Error_string finds it. */
static _Thread_local struct error recorded, raised;

void rcoll_mpi_set_error(int error_class, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    recorded.error_class = error_class;
    vsnprintf(recorded.message, sizeof recorded.message, format, arguments);
    va_end(arguments);
}

static int class_of_native(int code)
{
    switch (code) {
    case RCOLL_ERR_ARGUMENT: return MPI_ERR_ARG;
    case RCOLL_ERR_MEMORY: return MPI_ERR_NO_MEM;
    case RCOLL_ERR_TRUNCATED: return MPI_ERR_TRUNCATE;
    case RCOLL_ERR_MISMATCH: return MPI_ERR_NOT_SAME;
    case RCOLL_ERR_PEER: return rcoll_mpi_fault_tolerant ? MPIX_ERR_PROC_FAILED : MPI_ERR_PROC_ABORTED;
    case RCOLL_ERR_PENDING: return MPIX_ERR_PROC_FAILED_PENDING;
    case RCOLL_ERR_REVOKED: return MPIX_ERR_REVOKED;
    default: return MPI_ERR_OTHER;
    }
}

void rcoll_mpi_set_native_error(int code)
{
    rcoll_mpi_set_error(class_of_native(code), "%s", rcoll_error_message());
}

int rcoll_mpi_error_class(void)
{
    return recorded.error_class;
}

const char *rcoll_mpi_error_message(void)
{
    return recorded.message;
}

void rcoll_mpi_set_error_class(int error_class)
{
    recorded.error_class = error_class;
}

const char *rcoll_mpi_error_detail(int code)
{
    return code != MPI_SUCCESS && code == raised.error_class ? raised.message : NULL;
}

int rcoll_mpi_copy_text(char *out, const char *text, size_t room)
{
    size_t length = strnlen(text, room - 1);
    memcpy(out, text, length);
    out[length] = '\0';
    return (int)length;
}

static int format_error(const char *call)
{
    raised.error_class = recorded.error_class;
    snprintf(raised.message, sizeof raised.message, "%.48s: %.460s", call, recorded.message);
    return raised.error_class;
}

MPI_Errhandler rcoll_mpi_initial_errhandler(const char **name)
{
    /* In the order of the setting's words. */
    static const char *const names[] = {"mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"};
    const MPI_Errhandler handlers[] = {MPI_ERRORS_ARE_FATAL, MPI_ERRORS_ABORT, MPI_ERRORS_RETURN};
    rcoll_setting_value value;
    for (size_t i = 0; strcmp(rcoll_setting(i, &value), "RCOLL_INITIAL_ERRHANDLER") != 0;)
        i++;
    int choice = value.number > 0 ? (int)value.number : 0;
    if (name)
        *name = names[choice];
    return handlers[choice];
}

static void hold_handler(MPI_Errhandler errhandler)
{
    if (!is_predefined(errhandler))
        hold((struct object *)errhandler);
}

/* Where an object keeps its handler, or NULL if the handle is bad. */
static MPI_Errhandler *slot_of(enum kind kind, void *handle)
{
    if (kind == KIND_COMM) {
        struct comm *comm = lookup_comm(handle);
        return comm ? &comm->errhandler : NULL;
    }
    if (kind == KIND_FILE && handle == MPI_FILE_NULL)
        return &file_null_handler;
    return is_object(kind, handle) ? &((struct holder *)handle)->errhandler : NULL;
}

/* Takes over a reference to the handler. */
static int invoke(enum kind kind, MPI_Errhandler errhandler, void *handle, const char *call)
{
    int code = format_error(call);
    const struct comm *comm = kind == KIND_COMM ? lookup_comm(handle) : NULL;
    if (errhandler == MPI_ERRORS_ABORT && comm && rcoll_mpi_fault_tolerant)
        rcoll_comm_abort(comm->native, code, raised.message);
    if (errhandler == MPI_ERRORS_ARE_FATAL || errhandler == MPI_ERRORS_ABORT)
        rcoll_abort_with_stack(code, raised.message);
    if (errhandler == MPI_ERRORS_RETURN)
        return code;
    const struct errhandler *handler = (struct errhandler *)errhandler;
    /* As in MPICH, a file's handler may change the code that the call returns. */
    if (handler->function)
        handler->function((void *)&handle, kind == KIND_FILE ? &code : &(int){code});
    else
        handler->stateful(handle, code, handler->state);
    rcoll_mpi_errhandler_release(errhandler);
    return code;
}

static int raise_on(enum kind kind, void *handle, const char *call)
{
    const MPI_Errhandler *slot = slot_of(kind, handle);
    if (!slot && kind == KIND_FILE) {
        handle = MPI_FILE_NULL;
        slot = &file_null_handler;
    } else if (!slot) {
        /* Before MPI 4.0, errors without a communicator went to the world's handler. Programs written then
         * never set one on MPI_COMM_SELF, and keep that behaviour. */
        handle = rcoll_mpi_self.errhandler_was_set ? MPI_COMM_SELF : MPI_COMM_WORLD;
        kind = KIND_COMM;
        slot = slot_of(kind, handle);
    }
    return invoke(kind, slot ? rcoll_mpi_errhandler_get(slot) : rcoll_mpi_initial_errhandler(NULL), handle,
                  call);
}

int rcoll_mpi_raise(MPI_Comm comm, const char *call)
{
    return raise_on(KIND_COMM, comm, call);
}

int rcoll_mpi_raise_on_file(MPI_File fh, const char *call)
{
    return raise_on(KIND_FILE, fh, call);
}

int rcoll_mpi_raise_on_win(MPI_Win win, const char *call)
{
    return raise_on(KIND_WIN, win, call);
}

int rcoll_mpi_raise_on_session(MPI_Session session, const char *call)
{
    return raise_on(KIND_SESSION, session, call);
}

int rcoll_mpi_raise_on_handler(enum kind kind, MPI_Errhandler errhandler, const char *call)
{
    if (errhandler == MPI_ERRHANDLER_NULL || !rcoll_mpi_errhandler_check(kind, errhandler))
        return rcoll_mpi_raise(NO_COMM, call);
    hold_handler(errhandler);
    return invoke(kind, errhandler, kind == KIND_SESSION ? (void *)MPI_SESSION_NULL : MPI_COMM_NULL, call);
}

int rcoll_mpi_unsupported(MPI_Comm comm, const char *call)
{
    rcoll_mpi_set_error(MPI_ERR_UNSUPPORTED_OPERATION, "rcoll does not support this call yet");
    return rcoll_mpi_raise(comm, call);
}

static bool is_builtin(MPI_Errhandler handler)
{
    return handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_ABORT || handler == MPI_ERRORS_RETURN;
}

const char *rcoll_mpi_plural_of(enum kind kind)
{
    switch (kind) {
    case KIND_DATATYPE: return "datatypes";
    case KIND_FILE: return "files";
    case KIND_SESSION: return "sessions";
    case KIND_WIN: return "windows";
    default: return "communicators";
    }
}

bool rcoll_mpi_errhandler_check(enum kind kind, MPI_Errhandler errhandler)
{
    if (is_builtin(errhandler))
        return true;
    const struct errhandler *handler = find_object(KIND_ERRHANDLER, errhandler, "errhandler");
    return handler && (handler->made_for == kind ||
                       FAIL(MPI_ERR_ERRHANDLER, "errhandler was not made for %s", rcoll_mpi_plural_of(kind)));
}

void rcoll_mpi_errhandler_release(MPI_Errhandler errhandler)
{
    struct errhandler *handler = (struct errhandler *)errhandler;
    if (is_predefined(errhandler) || !drop(&handler->object))
        return;
    if (handler->destructor)
        handler->destructor(handler->state);
    rcoll_mpi_object_delete(&handler->object);
}

MPI_Errhandler rcoll_mpi_errhandler_get(const MPI_Errhandler *slot)
{
    rcoll_mpi_lock();
    MPI_Errhandler errhandler = *slot;
    hold_handler(errhandler);
    rcoll_mpi_unlock();
    return errhandler;
}

void rcoll_mpi_errhandler_set(MPI_Errhandler *slot, MPI_Errhandler errhandler)
{
    hold_handler(errhandler);
    rcoll_mpi_lock();
    MPI_Errhandler old = *slot;
    *slot = errhandler;
    if (slot == &rcoll_mpi_self.errhandler)
        rcoll_mpi_self.errhandler_was_set = true;
    rcoll_mpi_unlock();
    rcoll_mpi_errhandler_release(old);
}

void *rcoll_mpi_holder_new(enum kind kind, size_t bytes)
{
    struct holder *holder = rcoll_mpi_object_new(kind, bytes);
    if (holder)
        holder->errhandler =
            kind == KIND_FILE ? rcoll_mpi_errhandler_get(&file_null_handler) : MPI_ERRORS_ARE_FATAL;
    return holder;
}

void rcoll_mpi_holder_delete(struct holder *holder)
{
    rcoll_mpi_errhandler_release(holder->errhandler);
    rcoll_mpi_object_delete(&holder->object);
}

/* ---- The calls, which are the same for the four kinds ---- */

static bool publish(struct errhandler fields, MPI_Errhandler *errhandler)
{
    if (!NOT_NULL(errhandler))
        return false;
    struct errhandler *handler = rcoll_mpi_object_new(KIND_ERRHANDLER, sizeof *handler);
    if (!handler)
        return false;
    fields.object = handler->object;
    *handler = fields;
    *errhandler = (MPI_Errhandler)handler;
    return true;
}

static bool create_with_state(enum kind kind, stateful_function *function,
                              MPIX_Destructor_function *destructor, void *state, MPI_Errhandler *errhandler)
{
    struct errhandler fields = {
        .made_for = kind, .stateful = function, .destructor = destructor, .state = state};
    return NOT_NULL(function) && publish(fields, errhandler);
}

static bool create(enum kind kind, errhandler_function *function, MPI_Errhandler *errhandler)
{
    return NOT_NULL(function) &&
           publish((struct errhandler){.made_for = kind, .function = function}, errhandler);
}

static MPI_Errhandler *find_slot(enum kind kind, void *handle, const char *name)
{
    MPI_Errhandler *slot = slot_of(kind, handle);
    if (!slot)
        rcoll_mpi_invalid_handle(kind, handle, name);
    return slot;
}

static bool set_handler(enum kind kind, void *handle, const char *name, MPI_Errhandler errhandler)
{
    MPI_Errhandler *slot = find_slot(kind, handle, name);
    if (!slot || !rcoll_mpi_errhandler_check(kind, errhandler))
        return false;
    rcoll_mpi_errhandler_set(slot, errhandler);
    return true;
}

static bool get_handler(enum kind kind, void *handle, const char *name, MPI_Errhandler *errhandler)
{
    const MPI_Errhandler *slot = find_slot(kind, handle, name);
    if (!slot || !NOT_NULL(errhandler))
        return false;
    *errhandler = rcoll_mpi_errhandler_get(slot);
    return true;
}

static bool call_handler(enum kind kind, void *handle, const char *name, int errorcode, const char *call)
{
    if (!find_slot(kind, handle, name))
        return false;
    const char *text = rcoll_mpi_error_text(errorcode);
    rcoll_mpi_set_error(errorcode, "the program raised error %d (%s)", errorcode, text ? text : "unknown");
    raise_on(kind, handle, call);
    return true;
}

ENTRY(MPI_Errhandler_free, MPI_Errhandler *errhandler)
{
    if (!NOT_NULL(errhandler) ||
        !(is_builtin(*errhandler) || find_object(KIND_ERRHANDLER, *errhandler, "errhandler")))
        return RAISE(NO_COMM);
    rcoll_mpi_errhandler_release(*errhandler);
    *errhandler = MPI_ERRHANDLER_NULL;
    return MPI_SUCCESS;
}

ENTRY(MPI_Comm_create_errhandler, MPI_Comm_errhandler_function *comm_errhandler_fn,
      MPI_Errhandler *errhandler)
{
    return CHECKED(NO_COMM, create(KIND_COMM, (errhandler_function *)comm_errhandler_fn, errhandler));
}

ENTRY(MPI_Comm_set_errhandler, MPI_Comm comm, MPI_Errhandler errhandler)
{
    return CHECKED(comm, set_handler(KIND_COMM, comm, "comm", errhandler));
}

ENTRY(MPI_Comm_get_errhandler, MPI_Comm comm, MPI_Errhandler *errhandler)
{
    return CHECKED(comm, get_handler(KIND_COMM, comm, "comm", errhandler));
}

ENTRY(MPI_Comm_call_errhandler, MPI_Comm comm, int errorcode)
{
    return CHECKED(comm, call_handler(KIND_COMM, comm, "comm", errorcode, CALL_NAME));
}

ENTRY(MPI_File_create_errhandler, MPI_File_errhandler_function *file_errhandler_fn,
      MPI_Errhandler *errhandler)
{
    return CHECKED(NO_COMM, create(KIND_FILE, (errhandler_function *)file_errhandler_fn, errhandler));
}

ENTRY(MPI_File_set_errhandler, MPI_File file, MPI_Errhandler errhandler)
{
    return CHECKED(file, set_handler(KIND_FILE, file, "file", errhandler));
}

ENTRY(MPI_File_get_errhandler, MPI_File file, MPI_Errhandler *errhandler)
{
    return CHECKED(file, get_handler(KIND_FILE, file, "file", errhandler));
}

ENTRY(MPI_File_call_errhandler, MPI_File fh, int errorcode)
{
    return CHECKED(fh, call_handler(KIND_FILE, fh, "fh", errorcode, CALL_NAME));
}

ENTRY(MPI_Win_create_errhandler, MPI_Win_errhandler_function *win_errhandler_fn, MPI_Errhandler *errhandler)
{
    return CHECKED(NO_COMM, create(KIND_WIN, (errhandler_function *)win_errhandler_fn, errhandler));
}

ENTRY(MPI_Win_set_errhandler, MPI_Win win, MPI_Errhandler errhandler)
{
    return CHECKED(win, set_handler(KIND_WIN, win, "win", errhandler));
}

ENTRY(MPI_Win_get_errhandler, MPI_Win win, MPI_Errhandler *errhandler)
{
    return CHECKED(win, get_handler(KIND_WIN, win, "win", errhandler));
}

ENTRY(MPI_Win_call_errhandler, MPI_Win win, int errorcode)
{
    return CHECKED(win, call_handler(KIND_WIN, win, "win", errorcode, CALL_NAME));
}

ENTRY(MPI_Session_create_errhandler, MPI_Session_errhandler_function *session_errhandler_fn,
      MPI_Errhandler *errhandler)
{
    return CHECKED(NO_COMM, create(KIND_SESSION, (errhandler_function *)session_errhandler_fn, errhandler));
}

ENTRY(MPI_Session_set_errhandler, MPI_Session session, MPI_Errhandler errhandler)
{
    return CHECKED(session, set_handler(KIND_SESSION, session, "session", errhandler));
}

ENTRY(MPI_Session_get_errhandler, MPI_Session session, MPI_Errhandler *errhandler)
{
    return CHECKED(session, get_handler(KIND_SESSION, session, "session", errhandler));
}

ENTRY(MPI_Session_call_errhandler, MPI_Session session, int errorcode)
{
    return CHECKED(session, call_handler(KIND_SESSION, session, "session", errorcode, CALL_NAME));
}

/* ---- For other languages ---- */

ENTRY(MPIX_Comm_create_errhandler_x, MPIX_Comm_errhandler_function_x *function,
      MPIX_Destructor_function *destructor_fn, void *extra_state, MPI_Errhandler *errhandler)
{
    return CHECKED(NO_COMM, create_with_state(KIND_COMM, (stateful_function *)function, destructor_fn,
                                              extra_state, errhandler));
}

ENTRY(MPIX_File_create_errhandler_x, MPIX_File_errhandler_function_x *function,
      MPIX_Destructor_function *destructor_fn, void *extra_state, MPI_Errhandler *errhandler)
{
    return CHECKED(NO_COMM, create_with_state(KIND_FILE, (stateful_function *)function, destructor_fn,
                                              extra_state, errhandler));
}

ENTRY(MPIX_Session_create_errhandler_x, MPIX_Session_errhandler_function_x *function,
      MPIX_Destructor_function *destructor_fn, void *extra_state, MPI_Errhandler *errhandler)
{
    return CHECKED(NO_COMM, create_with_state(KIND_SESSION, (stateful_function *)function, destructor_fn,
                                              extra_state, errhandler));
}

ENTRY(MPIX_Win_create_errhandler_x, MPIX_Win_errhandler_function_x *function,
      MPIX_Destructor_function *destructor_fn, void *extra_state, MPI_Errhandler *errhandler)
{
    return CHECKED(NO_COMM, create_with_state(KIND_WIN, (stateful_function *)function, destructor_fn,
                                              extra_state, errhandler));
}
