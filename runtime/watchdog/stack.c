#include "runtime/watchdog/stack.h"

#include "rcoll_ext.h"
#include "runtime/base/numbers.h"
#include "runtime/job/job.h"

#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_FRAMES = 32, TEXT_BYTES = 3072, HANDLER_STACK_BYTES = 1 << 20, LOOKUP_SECONDS = 20 };

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_ours(const char *library)
{
    return strstr(library, "librcoll.so") || strstr(library, "libmpi_abi.so") ||
           strstr(library, "/mpich/libmpi");
}

/* libdw is loaded only when a stack is wanted. With the libraries that it needs, it would slow the start of
 * every job. */
/* clang-format off */
#define LIBDW_FUNCTIONS(X) \
    X(begin) X(end) X(report_end) X(addrmodule) X(lineinfo) X(module_info) X(module_addrname) \
    X(module_getsrc) X(linux_proc_report) X(linux_proc_find_elf) X(build_id_find_debuginfo)
/* clang-format on */

struct libdw {
#define DECLARE(name) __typeof__(dwfl_##name) *name;
    LIBDW_FUNCTIONS(DECLARE)
};

static bool load_libdw(struct libdw *dw)
{
    void *library = dlopen("libdw.so.1", RTLD_LAZY);
    if (!library)
        return false;
#define LOAD(name)                                   \
    if (!(dw->name = dlsym(library, "dwfl_" #name))) \
        return false;
    LIBDW_FUNCTIONS(LOAD)
    return true;
}

/* Prints a line for each frame down to main, with the source line if the code was built with -g. After a
 * crash the first frame is the faulting instruction. Otherwise the innermost frames are ours, and are left
 * out. */
static void print_frames(FILE *stream, void *const *frames, int count, bool crashed)
{
    struct libdw dw;
    if (!load_libdw(&dw)) {
        fprintf(stream, "\n  the stack cannot be shown: %s", dlerror());
        return;
    }
    /* libdw's usual search for separate debugging files may go to a server, which a failing job must not. */
    const Dwfl_Callbacks find_locally = {.find_elf = dw.linux_proc_find_elf,
                                         .find_debuginfo = dw.build_id_find_debuginfo};
    Dwfl *process = dw.begin(&find_locally);
    if (!process)
        return;
    dw.linux_proc_report(process, getpid());
    dw.report_end(process, NULL, NULL);
    int shown = 0;
    for (int i = 0; i < count; i++) {
        /* A return address may belong to the line after the call. */
        Dwarf_Addr address = (uintptr_t)frames[i] - !(crashed && i == 0);
        Dwfl_Module *module = dw.addrmodule(process, address);
        Dwarf_Addr start = 0;
        const char *library =
            module ? dw.module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL) : "?";
        if (!crashed && shown == 0 && is_ours(library))
            continue;
        const char *function = module ? dw.module_addrname(module, address) : NULL;
        Dwfl_Line *source = module ? dw.module_getsrc(module, address) : NULL;
        int line = 0;
        const char *file = source ? dw.lineinfo(source, NULL, &line, NULL, NULL, NULL) : NULL;
        fprintf(stream, "\n  #%d %s", shown++, function ? function : "?");
        if (file)
            fprintf(stream, " at %s:%d", base_name(file), line);
        else
            fprintf(stream, " in %s+%#zx", base_name(library), (size_t)(address - start));
        if (function && strcmp(function, "main") == 0)
            break;
    }
    dw.end(process);
}

/* A debugger stops at a signal even if the process ignores it, and without one nothing happens. */
static void stop_in_debugger(void)
{
    signal(SIGTRAP, SIG_IGN);
    raise(SIGTRAP);
}

void rcoll_abort_with_stack(int status, const char *reason)
{
    char text[TEXT_BYTES] = "";
    void *frames[MOST_FRAMES];
    stop_in_debugger();
    FILE *stream = fmemopen(text, sizeof text - 1, "w");
    if (!stream)
        rcoll_abort_because(status, reason);
    fputs(reason ? reason : "", stream);
    /* A sanitizer puts a frame of its own inside backtrace. */
    int count = backtrace(frames, MOST_FRAMES);
    int first = 0;
    while (first < count - 1 && frames[first] != __builtin_return_address(0))
        first++;
    print_frames(stream, frames + first, count - first, false);
    fclose(stream);
    rcoll_abort_because(status, text);
}

/* ---- Crashes ---- */

/* Returns whether it printed. Looking up symbols allocates memory, and the crash may have come from inside
 * malloc. So a child does it, under a time limit, and the rank dies of its own signal whatever happens. */
static bool print_from_child(int number, void *const *frames, int count)
{
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); /* fork would take malloc's locks */
    if (child == 0) {
        static char text[TEXT_BYTES];
        signal(SIGALRM, SIG_DFL);
        alarm(LOOKUP_SECONDS);
        FILE *stream = fmemopen(text, sizeof text - 1, "w");
        if (!stream)
            _exit(1);
        fprintf(stream, "rcoll: rank %d (pid %d) got signal %d (%s):", rcoll_job.rank, getppid(), number,
                strsignal(number));
        print_frames(stream, frames, count, true);
        fclose(stream);
        _exit(dprintf(STDERR_FILENO, "%s\n", text) < 0);
    }
    /* If the program ignores SIGCHLD, this waits all the same, and then fails with the status left at 0. */
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return child > 0 && status == 0;
}

static void on_crash(int number)
{
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES);
    /* The handler returns into the kernel's trampoline, and the frame after that is the one that crashed. */
    int first = 0;
    while (first < count - 1 && frames[first++] != __builtin_return_address(0))
        continue;
    if (!print_from_child(number, frames + first, count - first))
        backtrace_symbols_fd(frames + first, count - first, STDERR_FILENO);
    raise(number); /* the handler has been reset, so this is fatal */
}

void rcoll_print_stack_on_crash(void)
{
    /* The first call loads the unwinder, which a handler could not do safely. */
    backtrace(&(void *){NULL}, 1);

    /* A stack of its own lets the handler report that the main thread's has overflowed. */
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE)) {
        stack = (stack_t){.ss_sp = mmap(NULL, HANDLER_STACK_BYTES, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                          .ss_size = HANDLER_STACK_BYTES};
        if (stack.ss_sp != MAP_FAILED)
            sigaltstack(&stack, NULL);
    }

    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_ONSTACK | (int)SA_RESETHAND};
    for (size_t i = 0; i < RCOLL_LENGTH(crashes); i++) {
        struct sigaction before;
        /* A handler of the program's own stays. */
        if (sigaction(crashes[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(crashes[i], &action, NULL);
    }
}
