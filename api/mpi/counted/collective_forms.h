/* The three forms of a collective, from one function that describes the call. */
#pragma once

#include "api/mpi/collective.h"
#include "api/mpi/counted/counted.h"
#include "api/mpi/info.h"
#include "api/mpi/overlap.h"

#define UNWRAP(...) __VA_ARGS__

#define DESCRIBER(name, ...) ALWAYS_INLINE bool describe_##name(struct collective *collective, __VA_ARGS__)

#define REQUEST_FORMS(FORM, Blocking, Nonblocking, arguments, ...)                                \
    static bool launch_##Blocking(rcoll_form form, MPI_Request *request, __VA_ARGS__)             \
    {                                                                                             \
        struct collective collective;                                                             \
        start_describing(&collective);                                                            \
        bool ready = describe_##Blocking(&collective, UNWRAP arguments);                          \
        return rcoll_mpi_collective_launch(&collective, ready, form, request);                    \
    }                                                                                             \
    FORM(Nonblocking, __VA_ARGS__, MPI_Request *request)                                          \
    {                                                                                             \
        return OUTCOME(comm, launch_##Blocking(RCOLL_NONBLOCKING, request, UNWRAP arguments));    \
    }                                                                                             \
    FORM(Blocking##_init, __VA_ARGS__, MPI_Info info, MPI_Request *request)                       \
    {                                                                                             \
        return OUTCOME(comm, rcoll_mpi_info_check(info) &&                                        \
                                 launch_##Blocking(RCOLL_PERSISTENT, request, UNWRAP arguments)); \
    }

/* Followed by the body of the describing function. */
#define ALL_FORMS(FORM, Blocking, Nonblocking, arguments, ...)                                      \
    DESCRIBER(Blocking, __VA_ARGS__);                                                               \
    FORM(Blocking, __VA_ARGS__)                                                                     \
    {                                                                                               \
        struct collective collective;                                                               \
        start_describing(&collective);                                                              \
        return OUTCOME(comm, run(&collective, describe_##Blocking(&collective, UNWRAP arguments))); \
    }                                                                                               \
    REQUEST_FORMS(FORM, Blocking, Nonblocking, arguments, __VA_ARGS__)                              \
    DESCRIBER(Blocking, __VA_ARGS__)

#define COLLECTIVE(...) ALL_FORMS(COUNTED, __VA_ARGS__)

/* One side of the call is `blocks` blocks of `count` elements; *bytes gets the length of one. */
#define USE(side, use, buffer, count, type, blocks, bytes)                                     \
    use_buffer(collective, side, use, buffer, count, find_type_of(count, type, #type), blocks, \
               NAMES(buffer, count, type), bytes)

ALWAYS_INLINE bool in_place(struct collective *collective, enum side side, const void *buffer)
{
    if (buffer == MPI_IN_PLACE)
        set_buffer(collective, side, RCOLL_IN_PLACE);
    return buffer == MPI_IN_PLACE;
}

/* In place, the output holds the operands too. */
static inline unsigned output_use(const void *sendbuf)
{
    return sendbuf == MPI_IN_PLACE ? READ | WRITTEN : WRITTEN;
}
