/* The standard's error classes, and those that a program adds. */
#include "api/mpi/core/errors.h"

#include <stdlib.h>
#include <string.h>

static const char *const class_texts[] = {
    [MPI_SUCCESS] = "no error",
    [MPI_ERR_BUFFER] = "invalid buffer",
    [MPI_ERR_COUNT] = "invalid count",
    [MPI_ERR_TYPE] = "invalid datatype",
    [MPI_ERR_TAG] = "invalid tag",
    [MPI_ERR_COMM] = "invalid communicator",
    [MPI_ERR_RANK] = "invalid rank",
    [MPI_ERR_REQUEST] = "invalid request",
    [MPI_ERR_ROOT] = "invalid root",
    [MPI_ERR_GROUP] = "invalid group",
    [MPI_ERR_OP] = "invalid reduction operator",
    [MPI_ERR_TOPOLOGY] = "invalid topology",
    [MPI_ERR_DIMS] = "invalid dimensions",
    [MPI_ERR_ARG] = "invalid argument",
    [MPI_ERR_UNKNOWN] = "unknown error",
    [MPI_ERR_TRUNCATE] = "message truncated",
    [MPI_ERR_OTHER] = "error of no other class",
    [MPI_ERR_INTERN] = "internal error",
    [MPI_ERR_PENDING] = "request still pending",
    [MPI_ERR_IN_STATUS] = "the statuses hold the errors",
    [MPI_ERR_ACCESS] = "permission denied",
    [MPI_ERR_AMODE] = "invalid access mode",
    [MPI_ERR_ASSERT] = "invalid assertion",
    [MPI_ERR_BAD_FILE] = "invalid file name",
    [MPI_ERR_BASE] = "invalid base address",
    [MPI_ERR_CONVERSION] = "data conversion failed",
    [MPI_ERR_DISP] = "invalid displacement",
    [MPI_ERR_DUP_DATAREP] = "data representation already defined",
    [MPI_ERR_FILE_EXISTS] = "file exists",
    [MPI_ERR_FILE_IN_USE] = "file in use",
    [MPI_ERR_FILE] = "invalid file",
    [MPI_ERR_INFO_KEY] = "invalid info key",
    [MPI_ERR_INFO_NOKEY] = "no such info key",
    [MPI_ERR_INFO_VALUE] = "invalid info value",
    [MPI_ERR_INFO] = "invalid info object",
    [MPI_ERR_IO] = "input or output failed",
    [MPI_ERR_KEYVAL] = "invalid attribute key",
    [MPI_ERR_LOCKTYPE] = "invalid lock type",
    [MPI_ERR_NAME] = "no such service name",
    [MPI_ERR_NO_MEM] = "out of memory",
    [MPI_ERR_NOT_SAME] = "ranks disagree about a collective call",
    [MPI_ERR_NO_SPACE] = "out of space",
    [MPI_ERR_NO_SUCH_FILE] = "no such file",
    [MPI_ERR_PORT] = "invalid port name",
    [MPI_ERR_QUOTA] = "quota exceeded",
    [MPI_ERR_READ_ONLY] = "file is read-only",
    [MPI_ERR_RMA_ATTACH] = "memory cannot be attached",
    [MPI_ERR_RMA_CONFLICT] = "conflicting accesses to a window",
    [MPI_ERR_RMA_RANGE] = "access outside a window",
    [MPI_ERR_RMA_SHARED] = "memory cannot be shared",
    [MPI_ERR_RMA_SYNC] = "window wrongly synchronised",
    [MPI_ERR_SERVICE] = "invalid service name",
    [MPI_ERR_SIZE] = "invalid size",
    [MPI_ERR_SPAWN] = "processes cannot be spawned",
    [MPI_ERR_UNSUPPORTED_DATAREP] = "unsupported data representation",
    [MPI_ERR_UNSUPPORTED_OPERATION] = "unsupported operation",
    [MPI_ERR_WIN] = "invalid window",
    [MPI_ERR_RMA_FLAVOR] = "wrong flavour of window",
    [MPI_ERR_PROC_ABORTED] = "another rank died, left or cannot be reached",
    [MPI_ERR_VALUE_TOO_LARGE] = "value too large",
    [MPI_ERR_SESSION] = "invalid session",
    [MPI_ERR_ERRHANDLER] = "invalid error handler",
    [MPI_ERR_ABI] = "binary interface error",
    [MPIX_ERR_PROC_FAILED] = "a rank has died",
    [MPIX_ERR_PROC_FAILED_PENDING] = "a possible sender has died, and the receive is still pending",
    [MPIX_ERR_REVOKED] = "the communicator has been revoked",
};

enum { FIRST_ADDED = MPI_ERR_LASTCODE + 1 };

/* A class is a code whose class is itself. A removed code has class 0. */
static struct added {
    int error_class;
    int codes;        /* that a class has, besides itself */
    int next_removed; /* a code, or 0 */
    char *text;
} * added;
static int added_count;
static int first_removed; /* removed codes are used again */
static int last_class = MPI_ERR_LASTCODE;

int *rcoll_mpi_last_used_code(void)
{
    return &last_class;
}

static const char *standard_text(int code)
{
    if (code >= 0 && code < (int)LENGTH(class_texts))
        return class_texts[code];
    if (code >= MPI_T_ERR_CANNOT_INIT && code <= MPI_T_ERR_PVAR_NO_ATOMIC)
        return "tool interface error";
    return code == MPI_ERR_LASTCODE ? "last predefined error code" : NULL;
}

static struct added *find_added(int code)
{
    if (code >= FIRST_ADDED && code - FIRST_ADDED < added_count && added[code - FIRST_ADDED].error_class)
        return &added[code - FIRST_ADDED];
    rcoll_mpi_set_error(MPI_ERR_ARG, "%d is not an error code that the program has added", code);
    return NULL;
}

const char *rcoll_mpi_error_text(int code)
{
    const char *text = standard_text(code);
    if (text)
        return text;
    rcoll_mpi_lock();
    const struct added *entry = find_added(code);
    if (entry)
        text = entry->text ? entry->text : "";
    rcoll_mpi_unlock();
    return text;
}

static int unlock_and_check(bool succeeded, const char *call)
{
    rcoll_mpi_unlock();
    return succeeded ? MPI_SUCCESS : rcoll_mpi_raise(NO_COMM, call);
}

static bool classify(int code, int *error_class)
{
    if (standard_text(code)) {
        *error_class = code;
        return true;
    }
    const struct added *entry = find_added(code);
    if (entry)
        *error_class = entry->error_class;
    return entry != NULL;
}

static bool is_class(int code)
{
    int error_class;
    return classify(code, &error_class) &&
           ((error_class == code && code != MPI_SUCCESS) ||
            FAIL(MPI_ERR_ARG, "errorclass is %d, which is not an error class", code));
}

/* Class 0 asks for a new class. */
static bool add(int error_class, int *code)
{
    if (first_removed) {
        *code = first_removed;
        first_removed = added[*code - FIRST_ADDED].next_removed;
    } else if (GROW(added, added_count)) {
        *code = FIRST_ADDED + added_count++;
    } else {
        return false;
    }
    added[*code - FIRST_ADDED] = (struct added){.error_class = error_class ? error_class : *code};
    if (error_class >= FIRST_ADDED)
        added[error_class - FIRST_ADDED].codes++;
    if (!error_class && *code > last_class)
        last_class = *code;
    return true;
}

static bool remove_code(int code, bool as_class)
{
    struct added *entry = find_added(code);
    if (!entry)
        return false;
    if ((entry->error_class == code) != as_class)
        return FAIL(MPI_ERR_ARG, "%d is %s error class", code, as_class ? "not an" : "an");
    if (entry->text)
        return FAIL(MPI_ERR_ARG, "error %d still has a string; remove that first", code);
    for (int i = 0; entry->codes > 0 && i < added_count; i++)
        if (added[i].error_class == code && &added[i] != entry)
            return FAIL(MPI_ERR_ARG, "class %d still has code %d; remove that first", code, FIRST_ADDED + i);
    if (!as_class && entry->error_class >= FIRST_ADDED)
        added[entry->error_class - FIRST_ADDED].codes--;
    *entry = (struct added){.next_removed = first_removed};
    first_removed = code;
    while (last_class >= FIRST_ADDED && added[last_class - FIRST_ADDED].error_class != last_class)
        last_class--;
    return true;
}

static bool set_text(int code, const char *text)
{
    struct added *entry = find_added(code);
    char *copy = text ? strndup(text, MPI_MAX_ERROR_STRING - 1) : NULL;
    if (!entry || (text && !copy)) {
        free(copy);
        return entry && FAIL(MPI_ERR_NO_MEM, "cannot copy the string");
    }
    free(entry->text);
    entry->text = copy;
    return true;
}

ENTRY(MPI_Error_class, int errorcode, int *errorclass)
{
    rcoll_mpi_lock();
    return unlock_and_check(NOT_NULL(errorclass) && classify(errorcode, errorclass), CALL_NAME);
}

ENTRY(MPI_Error_string, int errorcode, char *string, int *resultlen)
{
    const char *text = rcoll_mpi_error_text(errorcode);
    if (!text || !NOT_NULL(string) || !NOT_NULL(resultlen))
        return RAISE(NO_COMM);
    const char *detail = errorcode < FIRST_ADDED ? rcoll_mpi_error_detail(errorcode) : NULL;
    *resultlen = rcoll_mpi_copy_text(string, detail ? detail : text, MPI_MAX_ERROR_STRING);
    return MPI_SUCCESS;
}

ENTRY(MPI_Add_error_class, int *errorclass)
{
    rcoll_mpi_lock();
    return unlock_and_check(NOT_NULL(errorclass) && add(0, errorclass), CALL_NAME);
}

ENTRY(MPI_Add_error_code, int errorclass, int *errorcode)
{
    rcoll_mpi_lock();
    return unlock_and_check(NOT_NULL(errorcode) && is_class(errorclass) && add(errorclass, errorcode),
                            CALL_NAME);
}

ENTRY(MPI_Add_error_string, int errorcode, const char *string)
{
    rcoll_mpi_lock();
    return unlock_and_check(NOT_NULL(string) && set_text(errorcode, string), CALL_NAME);
}

ENTRY(MPI_Remove_error_class, int errorclass)
{
    rcoll_mpi_lock();
    return unlock_and_check(remove_code(errorclass, true), CALL_NAME);
}

ENTRY(MPI_Remove_error_code, int errorcode)
{
    rcoll_mpi_lock();
    return unlock_and_check(remove_code(errorcode, false), CALL_NAME);
}

ENTRY(MPI_Remove_error_string, int errorcode)
{
    rcoll_mpi_lock();
    return unlock_and_check(set_text(errorcode, NULL), CALL_NAME);
}
