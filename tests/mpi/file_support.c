#include "tests/mpi/files.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>

struct system_calls system_calls;

static bool misbehaves(long calls, int error, size_t *bytes)
{
    if (system_calls.most_bytes && *bytes > system_calls.most_bytes)
        *bytes = system_calls.most_bytes;
    if (!error && system_calls.most_bytes && calls % 2)
        error = EINTR;
    if (error)
        errno = error;
    return error;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
ssize_t pread(int descriptor, void *to, size_t bytes, off_t position)
{
    if (misbehaves(system_calls.reads++, system_calls.read_errno, &bytes))
        return -1;
    return ((__typeof__(pread) *)dlsym(RTLD_NEXT, "pread64"))(descriptor, to, bytes, position);
}

ssize_t pwrite(int descriptor, const void *from, size_t bytes, off_t position)
{
    if (system_calls.watch_heap) {
        struct mallinfo2 heap = mallinfo2();
        if (heap.uordblks + heap.hblkhd > system_calls.most_heap)
            system_calls.most_heap = heap.uordblks + heap.hblkhd;
    }
    if (system_calls.before_write)
        system_calls.before_write();
    long calls = system_calls.writes++;
    if (misbehaves(calls, calls >= system_calls.good_writes ? system_calls.write_errno : 0, &bytes))
        return -1;
    return ((__typeof__(pwrite) *)dlsym(RTLD_NEXT, "pwrite64"))(descriptor, from, bytes, position);
}

/* It waits for no disk, which on a loaded machine can take long. */
int fdatasync(int descriptor)
{
    system_calls.syncs++;
    errno = system_calls.sync_errno;
    return errno || fcntl(descriptor, F_GETFD) < 0 ? -1 : 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static char folder[PATH_MAX];

static void remove_folder(void)
{
    DIR *listing = opendir(folder);
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(folder);
}

const char *path_of(const char *name)
{
    static char path[2 * PATH_MAX];
    if (!*folder) {
        const char *parent = getenv("TEST_FOLDER") ? getenv("TEST_FOLDER") : getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/files:XXXXXX", parent ? parent : "/tmp");
        if (rank == 0)
            CHECK(mkdtemp(folder) && atexit(remove_folder) == 0);
        MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, WORLD);
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

MPI_Info info_of(const char *hints)
{
    MPI_Info info;
    MPI_Info_create(&info);
    char key[64], value[64];
    for (int used; sscanf(hints, " %63[^=]=%63s%n", key, value, &used) == 2; hints += used)
        MPI_Info_set(info, key, value);
    return info;
}

MPI_File open_file(MPI_Comm comm, const char *name, int amode, const char *hints)
{
    MPI_File file;
    MPI_Info info = info_of(hints);
    OK(MPI_File_open(comm, path_of(name), amode, info, &file));
    MPI_Info_free(&info);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

void put_contents(const char *name, const void *bytes, size_t length)
{
    const char *path = path_of(name);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        unlink(path);
        FILE *stream = fopen(path, "w");
        CHECK(stream && fwrite(bytes, 1, length, stream) == length && fclose(stream) == 0);
    }
    MPI_Barrier(WORLD);
}

void check_contents(const char *name, const void *bytes, size_t length)
{
    MPI_Barrier(WORLD);
    if (rank == 0) {
        unsigned char *found = malloc(length + 1);
        FILE *stream = fopen(path_of(name), "r");
        CHECK(stream);
        CHECK_EQ(fread(found, 1, length + 1, stream), length);
        for (size_t i = 0; i < length; i++)
            CHECK_THAT(found[i] == ((const unsigned char *)bytes)[i], "byte %zu is %d, not %d", i, found[i],
                       ((const unsigned char *)bytes)[i]);
        fclose(stream);
        free(found);
    }
    MPI_Barrier(WORLD);
}

void set_cyclic_view(MPI_File file, int length)
{
    MPI_Datatype type;
    MPI_Type_create_subarray(1, (int[]){ranks * length}, &length, (int[]){rank * length}, MPI_ORDER_C,
                             MPI_INT, &type);
    OK(MPI_File_set_view(file, 0, MPI_INT, committed(type), "native", MPI_INFO_NULL));
    MPI_Type_free(&type);
}

int *cyclic_values(int count, int length)
{
    int *values = malloc((size_t)count * sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = (i / length * ranks + rank) * length + i % length;
    return values;
}

void check_counts_up(const char *name, int count)
{
    int *expected = malloc((size_t)count * sizeof *expected);
    for (int i = 0; i < count; i++)
        expected[i] = i;
    check_contents(name, expected, (size_t)count * sizeof *expected);
    free(expected);
}

long total(long mine)
{
    MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_LONG, MPI_SUM, WORLD);
    return mine;
}

int count_of(const MPI_Status *status, MPI_Datatype type)
{
    int count;
    MPI_Get_elements(status, type, &count);
    return count;
}

void check_pointers(MPI_File file, MPI_Offset own, MPI_Offset shared)
{
    MPI_Offset position;
    MPI_File_get_position(file, &position);
    CHECK_EQ(position, own);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQ(position, shared);
}

MPI_Count extent_in(MPI_File file, MPI_Datatype type)
{
    MPI_Aint extent;
    MPI_Count large;
    MPI_File_get_type_extent(file, type, &extent);
    MPI_File_get_type_extent_c(file, type, &large);
    CHECK_EQ(extent, large);
    if (type != MPI_LONG)
        MPI_Type_free(&type);
    return large;
}
