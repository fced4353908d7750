/* Recording an error, and raising it on a handler. */
#include "api/mpi/core/errors.h"

#include "api/mpi/core/comm.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct errhandler {
    struct object object;
    MPI_Comm_errhandler_function *function; /* NULL in a handler for files, windows or sessions */
};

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
    case RCOLL_ERR_PEER: return MPI_ERR_PROC_ABORTED;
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

/* Before MPI 4.0, errors without a communicator went to the world's handler. Programs written then
 * never set one on MPI_COMM_SELF, and keep that behaviour. */
static struct comm *comm_for_error(MPI_Comm handle)
{
    struct comm *comm = lookup_comm(handle);
    if (comm)
        return comm;
    return lookup_comm(rcoll_mpi_self.errhandler_was_set ? MPI_COMM_SELF : MPI_COMM_WORLD);
}

/* Takes over a reference to the handler. */
static int invoke(MPI_Errhandler handler, MPI_Comm comm, const char *call)
{
    int code = format_error(call);
    if (handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_ABORT)
        rcoll_abort_with_stack(code, raised.message);
    if (handler != MPI_ERRORS_RETURN) {
        int argument = code;
        ((struct errhandler *)handler)->function(&comm, &argument);
        rcoll_mpi_errhandler_release(handler);
    }
    return code;
}

int rcoll_mpi_raise(MPI_Comm comm, const char *call)
{
    struct comm *target = comm_for_error(comm);
    return target ? invoke(rcoll_mpi_comm_errhandler(target), comm_handle(target), call)
                  : invoke(MPI_ERRORS_ARE_FATAL, MPI_COMM_NULL, call);
}

int rcoll_mpi_raise_on_handler(MPI_Errhandler errhandler, const char *call)
{
    if (errhandler == MPI_ERRHANDLER_NULL || !rcoll_mpi_errhandler_check(errhandler))
        return rcoll_mpi_raise(NO_COMM, call);
    rcoll_mpi_errhandler_hold(errhandler);
    return invoke(errhandler, MPI_COMM_NULL, call);
}

int rcoll_mpi_unsupported(MPI_Comm comm, const char *call)
{
    rcoll_mpi_set_error(MPI_ERR_UNSUPPORTED_OPERATION, "rcoll does not support this call yet");
    /* The standard keeps the tool interface away from error handlers, so that tools can probe. */
    bool from_tool = strncmp(call, "MPI_T_", strlen("MPI_T_")) == 0;
    return from_tool ? format_error(call) : rcoll_mpi_raise(comm, call);
}

static bool is_builtin(MPI_Errhandler handler)
{
    return handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_ABORT || handler == MPI_ERRORS_RETURN;
}

bool rcoll_mpi_errhandler_check(MPI_Errhandler errhandler)
{
    if (is_builtin(errhandler))
        return true;
    struct errhandler *handler = find_object(KIND_ERRHANDLER, errhandler, "errhandler");
    return handler &&
           (handler->function || FAIL(MPI_ERR_ERRHANDLER, "errhandler was not made for communicators"));
}

void rcoll_mpi_errhandler_hold(MPI_Errhandler errhandler)
{
    if (!is_predefined(errhandler))
        hold((struct object *)errhandler);
}

void rcoll_mpi_errhandler_release(MPI_Errhandler errhandler)
{
    if (!is_predefined(errhandler) && drop((struct object *)errhandler))
        rcoll_mpi_object_delete((struct object *)errhandler);
}

static bool create(MPI_Comm_errhandler_function *function, MPI_Errhandler *errhandler)
{
    if (!NOT_NULL(errhandler))
        return false;
    struct errhandler *handler = rcoll_mpi_object_new(KIND_ERRHANDLER, sizeof *handler);
    if (!handler)
        return false;
    handler->function = function;
    *errhandler = (MPI_Errhandler)handler;
    return true;
}

ENTRY(MPI_Comm_create_errhandler, MPI_Comm_errhandler_function *function, MPI_Errhandler *errhandler)
{
    if (!NOT_NULL(function))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, create(function, errhandler));
}

ENTRY(MPI_File_create_errhandler, MPI_File_errhandler_function *function, MPI_Errhandler *errhandler)
{
    if (!NOT_NULL(function))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, create(NULL, errhandler));
}

ENTRY(MPI_Win_create_errhandler, MPI_Win_errhandler_function *function, MPI_Errhandler *errhandler)
{
    if (!NOT_NULL(function))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, create(NULL, errhandler));
}

ENTRY(MPI_Session_create_errhandler, MPI_Session_errhandler_function *function, MPI_Errhandler *errhandler)
{
    if (!NOT_NULL(function))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, create(NULL, errhandler));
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

ENTRY(MPI_Comm_set_errhandler, MPI_Comm comm, MPI_Errhandler errhandler)
{
    struct comm *communicator = FIND_COMM(comm);
    if (!communicator || !rcoll_mpi_errhandler_check(errhandler))
        return RAISE(comm);
    rcoll_mpi_comm_set_errhandler(communicator, errhandler);
    return MPI_SUCCESS;
}

ENTRY(MPI_Comm_get_errhandler, MPI_Comm comm, MPI_Errhandler *errhandler)
{
    struct comm *communicator = FIND_COMM(comm);
    if (!communicator || !NOT_NULL(errhandler))
        return RAISE(comm);
    *errhandler = rcoll_mpi_comm_errhandler(communicator);
    return MPI_SUCCESS;
}

ENTRY(MPI_Comm_call_errhandler, MPI_Comm comm, int errorcode)
{
    if (!FIND_COMM(comm))
        return RAISE(comm);
    const char *text = rcoll_mpi_error_text(errorcode);
    rcoll_mpi_set_error(errorcode, "the program raised error %d (%s)", errorcode, text ? text : "unknown");
    RAISE(comm);
    return MPI_SUCCESS;
}
