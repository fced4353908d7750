/* How libmpi.so.12 turns a call of MPICH's binary interface into one of the standard ABI.
 *
 * The types and constants here are the standard's. MPICH's constants start with MPICH_, and its handles are
 * of type int. Only its MPI_File is a pointer, and that is the standard's own handle, or NULL. */
#pragma once

#include "api/mpich/conversions.h"
#include "api/mpich/status.h"

#define MPI_CALL(name) standard.name
#include "api/functions/lengths.h"

#include <stdlib.h>

/* Opens the definition of a function. mpi.h has declared its names with other types, so C knows it as
 * mpich_NAME, and only the linker as PNAME and NAME. */
#define MPICH_ENTRY(name, ...) MPICH_ENTRY_RETURNING(int, name, __VA_ARGS__)
#define MPICH_ENTRY_RETURNING(type, name, ...)                                                           \
    EXPORTED type mpich_##name(__VA_ARGS__) __asm__("P" #name);                                          \
    EXPORTED type mpich_weak_##name(__VA_ARGS__) __asm__(#name) __attribute__((weak, alias("P" #name))); \
    type mpich_##name(__VA_ARGS__)
#define EXPORTED __attribute__((visibility("default")))

#define MPICH_IN_PLACE ((void *)-1)
#define MPICH_BUFFER_AUTOMATIC ((void *)-2)
#define IS_IGNORED(status) ((uintptr_t)(status) == 1)

enum { UNSET = INT_MIN };

static inline int result_to_mpich(int code)
{
    return __builtin_expect(code == MPI_SUCCESS, 1) ? MPICH_SUCCESS : error_to_mpich(code);
}

static inline MPI_File file_from_mpich(MPI_File file)
{
    return file ? file : MPI_FILE_NULL;
}

static inline MPI_File file_to_mpich(MPI_File file)
{
    return file == MPI_FILE_NULL ? NULL : file;
}

static inline void *address_from_mpich(const void *address)
{
    if (address == MPICH_IN_PLACE)
        return MPI_IN_PLACE;
    return address == MPICH_BUFFER_AUTOMATIC ? MPI_BUFFER_AUTOMATIC : (void *)address;
}

static inline void convert_detached_address(void **address)
{
    if (*address == MPI_BUFFER_AUTOMATIC)
        *address = MPICH_BUFFER_AUTOMATIC;
}

/* ---- Statuses. A call may set only some fields, and the program's status must keep the others. ---- */

static inline MPI_Status *unset_status(MPI_Status *status)
{
    *status = (MPI_Status){.MPI_SOURCE = UNSET, .MPI_TAG = UNSET, .MPI_ERROR = UNSET};
    set_status_bytes(status, UNSET);
    return status;
}

/* MPI_ERROR is left out. Most calls never write it, and memory checkers would report that it is read. */
static inline MPI_Status *status_from_mpich(const struct mpich_status *from, MPI_Status *to)
{
    uint64_t high = (uint32_t)from->count_hi_and_cancelled >> 1;
    set_status(unset_status(to), rank_from_mpich(from->MPI_SOURCE), tag_from_mpich(from->MPI_TAG),
               high << 32 | (uint32_t)from->count_lo, from->count_hi_and_cancelled & 1);
    return to;
}

static inline void status_to_mpich(const MPI_Status *from, struct mpich_status *to)
{
    if (from->MPI_SOURCE != UNSET)
        to->MPI_SOURCE = rank_to_mpich(from->MPI_SOURCE);
    if (from->MPI_TAG != UNSET)
        to->MPI_TAG = tag_to_mpich(from->MPI_TAG);
    if (from->MPI_ERROR != UNSET)
        to->MPI_ERROR = result_to_mpich(from->MPI_ERROR);
    if (status_bytes(from) != UNSET) {
        uint64_t bytes = (uint64_t)status_bytes(from);
        to->count_lo = (int)(uint32_t)bytes;
        to->count_hi_and_cancelled = (int)(bytes >> 32 << 1) | (from->MPI_internal[STATUS_CANCELLED] != 0);
    }
}

/* ---- Arrays ---- */

/* Raises the error, and returns MPICH's code for it. */
__attribute__((cold)) int rcoll_mpich_raise(MPI_Comm comm, int error_class);

static inline void free_array(void **heap)
{
    if (*heap)
        free(*heap);
}

/* Declares NAME_, with room for NAME_length entries, which lasts until the function returns. That is enough
 * for non-blocking and persistent calls too, as libmpi_abi reads an array of handles only during the call.
 * It is NULL if the program's array is, which libmpi_abi then reports. */
#define CONVERTED_ARRAY(type, name, length)                                              \
    const MPI_Count name##_length = (name) ? (length) : 0;                               \
    type name##_stack[64], *name##_ = (name) ? name##_stack : NULL;                      \
    __attribute__((cleanup(free_array))) void *name##_heap = NULL;                       \
    if (name##_length > (MPI_Count)LENGTH(name##_stack)) {                               \
        name##_ = name##_heap = reallocarray(NULL, (size_t)name##_length, sizeof(type)); \
        if (!name##_)                                                                    \
            return rcoll_mpich_raise(MPI_COMM_SELF, MPI_ERR_NO_MEM);                     \
    }

MPI_Count rcoll_mpich_sum(const int numbers[], int count);

/* ---- Results that a kind alone does not describe ---- */

void rcoll_mpich_convert_attribute(int keyval, void **value);
void rcoll_mpich_convert_contents(MPI_Datatype datatype, int integers[]);
/* `length` may be NULL. */
void rcoll_mpich_copy_text(char *to, const char *from, int room, int *length);
