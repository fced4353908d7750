#include "api/mpi/io/hints.h"

#include "api/mpi/core/info.h"
#include "api/mpi/io/aggregation.h"

#include <stdio.h>
#include <stdlib.h>

enum { SMALLEST_BUFFER = 4096, LARGEST_BUFFER = 1 << 30 };

static const char *const buffering_names[] = {
    [BUFFERING_AUTOMATIC] = "automatic", [BUFFERING_ALWAYS] = "true", [BUFFERING_NEVER] = "false"};

/* A positive number is brought into the range. Anything else gives `otherwise`. */
static long number_hint(MPI_Info info, const char *key, int base, long low, long high, long otherwise)
{
    char value[MPI_MAX_INFO_VAL + 1], *end;
    if (!rcoll_mpi_info_hint(info, key, value))
        return otherwise;
    long number = strtol(value, &end, base);
    if (*end || number <= 0)
        return otherwise;
    if (number < low)
        return low;
    return number < high ? number : high;
}

mode_t rcoll_mpi_hints_permissions(MPI_Info info)
{
    return (mode_t)number_hint(info, "file_perm", 8, 1, 07777, 0666);
}

static struct hints read_hints(const struct file *file, MPI_Info info)
{
    struct hints hints = file->hints;
    long most = file->comm->size < MOST_AGGREGATORS ? file->comm->size : MOST_AGGREGATORS;
    hints.aggregators = (int16_t)number_hint(info, "cb_nodes", 10, 1, most, hints.aggregators);
    hints.buffer_bytes =
        (int32_t)number_hint(info, "cb_buffer_size", 10, SMALLEST_BUFFER, LARGEST_BUFFER, hints.buffer_bytes);
    for (size_t i = 0; i < LENGTH(buffering_names); i++)
        if (rcoll_mpi_info_hint_is(info, "collective_buffering", buffering_names[i]))
            hints.buffering = (int16_t)i;
    return hints;
}

bool rcoll_mpi_hints_agree(struct operation *operation, MPI_Info info)
{
    if (!operation->opening.failed && rcoll_mpi_operation_note(operation, rcoll_mpi_info_check(info)))
        operation->opening.hints = read_hints(operation->file, info);
    else
        operation->opening.failed = true;
    if (!rcoll_mpi_operation_run(operation))
        return false;
    operation->file->hints = operation->opening.hints;
    return true;
}

ENTRY(MPI_File_set_info, MPI_File fh, MPI_Info info)
{
    struct file *file = FIND_FILE(fh);
    if (!file)
        return RAISE(fh);
    struct operation operation;
    rcoll_mpi_operation_init(&operation, file, CALL_NAME, CALL_SET_INFO, 0, true);
    return FILE_CHECKED(fh, rcoll_mpi_hints_agree(&operation, info));
}

ENTRY(MPI_File_get_info, MPI_File fh, MPI_Info *info_used)
{
    const struct file *file = FIND_FILE(fh);
    if (!file || !NOT_NULL(info_used))
        return rcoll_mpi_file_raise(fh, CALL_NAME);
    char buffer_bytes[16], aggregators[16];
    snprintf(buffer_bytes, sizeof buffer_bytes, "%d", file->hints.buffer_bytes);
    snprintf(aggregators, sizeof aggregators, "%d", file->hints.aggregators);
    /* clang-format off */
    const char *pairs[] = {
        "cb_buffer_size", buffer_bytes,
        "cb_nodes", aggregators,
        "collective_buffering", buffering_names[file->hints.buffering],
        "mpi_memory_alloc_kinds", "mpi,system",
        strlen(file->name) < MPI_MAX_INFO_VAL ? "filename" : NULL, file->name,
        NULL};
    /* clang-format on */
    return FILE_CHECKED(fh, rcoll_mpi_info_from(pairs, info_used));
}
