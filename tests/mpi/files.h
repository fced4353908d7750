/* What the cases for files share. */
#pragma once

#include "tests/mpi/ranks.h"

#include <stdint.h>

#define NEW_FILE (MPI_MODE_CREATE | MPI_MODE_RDWR)
#define AGGREGATED "collective_buffering=true cb_buffer_size=4096"
#define OK(call) CHECK_ERROR(call, MPI_SUCCESS, "")

/* These make a call on `file`, and fill in `status`. They take the arguments that lie between the two. */
#define BLOCKING(call, ...) MPI_File_##call(file, __VA_ARGS__, &status)
#define REQUEST(call, ...) (MPI_File_i##call(file, __VA_ARGS__, &request), MPI_Wait(&request, &status))

/* The program's pread, pwrite and fdatasync count their calls, and misbehave as they are told here. */
extern struct system_calls {
    _Atomic long reads, writes, syncs;
    size_t most_bytes; /* unless 0, no call moves more, and every other one is interrupted */
    int read_errno, write_errno, sync_errno;
    long good_writes;         /* before write_errno applies */
    _Atomic size_t most_heap; /* that was in use during a write, if `watch_heap` */
    bool watch_heap;
    void (*before_write)(void);
} system_calls;

/* The first call is collective. It makes a folder that goes when rank 0 exits, in TEST_FOLDER if that is set.
 */
const char *path_of(const char *name);
/* `hints` is "key=value key=value". Errors on the file are fatal. */
MPI_File open_file(MPI_Comm comm, const char *name, int amode, const char *hints);
MPI_Info info_of(const char *hints);
/* Collective. These bypass MPI. */
void put_contents(const char *name, const void *bytes, size_t length);
void check_contents(const char *name, const void *bytes, size_t length);

/* Each rank sees `length` ints in turn. */
void set_cyclic_view(MPI_File file, int length);
/* `count` ints, each of which is its own place in a file with that view. */
int *cyclic_values(int count, int length);
void check_counts_up(const char *name, int count);
long total(long mine);
int count_of(const MPI_Status *status, MPI_Datatype type);
void check_pointers(MPI_File file, MPI_Offset own, MPI_Offset shared);
/* It frees the type, unless that is MPI_LONG. */
MPI_Count extent_in(MPI_File file, MPI_Datatype type);
