#include "launcher/front/files.h"

#include "launcher/front/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* A job may have more files than we have descriptors. Those that would leave fewer than this many to spare
 * are opened for each write. */
enum { SPARE_DESCRIPTORS = 32 };

struct file {
    char *path; /* NULL if there is no such file, or writing it has failed */
    int fd;     /* -1 unless it is kept open */
};

static struct file (*files)[STREAMS]; /* by rank */

void rcoll_expand_pattern(struct evbuffer *out, const char *pattern, int rank)
{
    for (;;) {
        size_t plain = strcspn(pattern, "%");
        evbuffer_add(out, pattern, plain);
        if (!pattern[plain] || !pattern[plain + 1])
            return;
        switch (pattern[plain + 1]) {
        case 'r': evbuffer_add_printf(out, "%d", rank); break;
        case 'R':
            evbuffer_add_printf(out, "%0*d", snprintf(NULL, 0, "%d", rcoll_front.job->size), rank);
            break;
        case 'h': evbuffer_add_printf(out, "%s", rcoll_front_host_of(rank)); break;
        default: evbuffer_add(out, "%", 1);
        }
        pattern += plain + 2;
    }
}

static char *path_of(const char *pattern, int rank)
{
    struct evbuffer *text = rcoll_need(evbuffer_new());
    rcoll_expand_pattern(text, pattern, rank);
    evbuffer_add(text, "", 1);
    char *path = rcoll_format("%s", (const char *)evbuffer_pullup(text, -1));
    evbuffer_free(text);
    return path;
}

static void fail_file(struct file *file)
{
    rcoll_output_fail(file->path);
    free(file->path);
    file->path = NULL;
}

/* A network file system may report a failed write only now. */
static void close_file(struct file *file)
{
    if (file->fd >= 0 && close(file->fd) != 0 && file->path)
        fail_file(file);
    file->fd = -1;
}

/* Returns false, with errno set, if a folder is missing and cannot be made. */
static bool make_folders(char *path)
{
    for (char *slash = strchr(path + (*path == '/'), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool exists = mkdir(path, 0777) == 0 || errno == EEXIST;
        *slash = '/';
        if (!exists)
            return false;
    }
    return true;
}

static bool open_file(struct file *file, int flags)
{
    flags |= O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
    file->fd = open(file->path, flags, 0666);
    if (file->fd < 0 && errno == ENOENT && make_folders(file->path))
        file->fd = open(file->path, flags, 0666);
    if (file->fd < 0)
        fail_file(file);
    return file->fd >= 0;
}

void rcoll_files_create(void)
{
    const char *const *patterns = rcoll_front.options->output_pattern;
    if (!patterns[STREAM_OUT] && !patterns[STREAM_ERROR])
        return;
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    files = rcoll_zeroed((size_t)rcoll_front.job->size, sizeof *files);
    for (int rank = 0; rank < rcoll_front.job->size; rank++)
        for (int stream = 0; stream < STREAMS; stream++) {
            if (!patterns[stream])
                continue;
            struct file *file = &files[rank][stream];
            file->path = path_of(patterns[stream], rank);
            if (!open_file(file, O_TRUNC))
                return;
            if ((rlim_t)file->fd + SPARE_DESCRIPTORS >= descriptors.rlim_cur)
                close_file(file);
        }
}

void rcoll_files_write(int rank, enum stream stream, struct evbuffer *data)
{
    struct file *file = &files[rank][stream];
    bool kept_open = file->fd >= 0;
    if (file->path && !kept_open)
        open_file(file, 0);
    while (file->path && evbuffer_get_length(data) > 0)
        if (evbuffer_write(data, file->fd) < 0 && errno != EINTR)
            fail_file(file);
    evbuffer_drain(data, evbuffer_get_length(data));
    if (!kept_open)
        close_file(file);
}

void rcoll_files_close(void)
{
    for (int rank = 0; files && rank < rcoll_front.job->size; rank++)
        for (int stream = 0; stream < STREAMS; stream++)
            if (files[rank][stream].path)
                close_file(&files[rank][stream]);
}
