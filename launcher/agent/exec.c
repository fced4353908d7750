#include "launcher/agent/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Gives the first file of that name on the PATH. */
static bool find_on_path(const char *name, char file[PATH_MAX])
{
    for (const char *rest = getenv("PATH"); rest && *rest; rest += *rest == ':') {
        int length = (int)strcspn(rest, ":");
        snprintf(file, PATH_MAX, "%.*s/%s", length, rest, name);
        if (length > 0 && access(file, F_OK) == 0)
            return true;
        rest += length;
    }
    return false;
}

/* Returns the offset at which a script names its interpreter, or an ELF program its loader, or else -1. */
static off_t find_interpreter(int file)
{
    union {
        char text[sizeof(ElfW(Ehdr)) + 1];
        ElfW(Ehdr) elf;
    } head = {0};
    if (read(file, &head, sizeof head.elf) < 2)
        return -1;
    if (rcoll_starts_with(head.text, "#!"))
        return 2 + (off_t)strspn(head.text + 2, " \t");
    if (!rcoll_starts_with(head.text, ELFMAG))
        return -1;
    for (size_t i = 0; i < head.elf.e_phnum; i++) {
        ElfW(Phdr) segment;
        if (pread(file, &segment, sizeof segment, (off_t)(head.elf.e_phoff + i * sizeof segment)) <= 0)
            return -1;
        if (segment.p_type == PT_INTERP)
            return (off_t)segment.p_offset;
    }
    return -1;
}

/* The kernel gives the same error for a missing program and for a missing interpreter. */
static void note_interpreter(const char *path, struct exec_failure *failure)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    char *name = failure->interpreter;
    if (pread(file, name, sizeof failure->interpreter - 1, find_interpreter(file)) > 0)
        name[strcspn(name, " \t\n")] = '\0';
    close(file);
}

void rcoll_exec(const struct program *program, char **environment, struct exec_failure *failure)
{
    if (chdir(program->folder) != 0) {
        *failure = (struct exec_failure){errno, .at_folder = true};
        _exit(STATUS_CANNOT_RUN);
    }
    char **arguments = program->arguments.items;
    const char *path = arguments[0];
    environ = environment;
    execvp(path, arguments);
    int error = errno;

    char found[PATH_MAX];
    bool was_searched = !strchr(path, '/');
    if (was_searched && find_on_path(path, found)) {
        path = found;
    } else if (was_searched && (error == ENOENT || error == EACCES)) {
        /* Users of other launchers expect "a.out" to be found in the folder, too. EACCES here only means
         * that some folder on the PATH may not be searched. */
        execv(path, arguments);
        error = errno;
    }
    failure->error = error;
    if (error == ENOENT)
        note_interpreter(path, failure);
    _exit(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

char *rcoll_exec_explain(const struct program *program, const struct exec_failure *failure)
{
    const char *name = program->arguments.items[0];
    const char *reason = strerror(failure->error);
    if (failure->at_folder)
        return rcoll_format("cannot enter the folder '%s': %s", program->folder, reason);
    if (strchr(failure->interpreter, '\r'))
        return rcoll_format("cannot run '%s': its #! line ends with a carriage return, which becomes part of "
                            "the interpreter's name; convert the file with dos2unix",
                            name);
    if (*failure->interpreter)
        return rcoll_format("cannot run '%s': it needs the interpreter '%s': %s", name, failure->interpreter,
                            reason);
    return rcoll_format("cannot run '%s': %s", name, reason);
}
