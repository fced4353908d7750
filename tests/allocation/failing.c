/* The linker's --wrap sends the libraries' calls of NAME to __wrap_NAME, and calls the original __real_NAME.
 */
#include "tests/allocation/failing.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>

/* Atomic because PMIx runs the library's callbacks on a thread of its own. */
static atomic_int counted, failing;

void fail_allocation(int number)
{
    counted = 0;
    failing = number;
}

int allocations_counted(void)
{
    failing = 0;
    return counted;
}

static bool fails(const char *function, const char *caller)
{
    extern const char executable_start[] __asm__("__executable_start");
    if (++counted != failing)
        return false;
    printf("%s fails; for its caller, run: addr2line -fie allocation_ranks %#tx\n", function,
           caller - 1 - executable_start);
    fflush(stdout);
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists. */
#define WRAP(type, name, parameters, arguments, failure)  \
    type real_##name parameters __asm__("__real_" #name); \
    type wrap_##name parameters __asm__("__wrap_" #name); \
    type wrap_##name parameters                           \
    {                                                     \
        if (fails(#name, __builtin_return_address(0)))    \
            return failure;                               \
        return real_##name arguments;                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
WRAP(void *, malloc, (size_t bytes), (bytes), NULL)
WRAP(void *, calloc, (size_t count, size_t bytes), (count, bytes), NULL)
WRAP(void *, realloc, (void *old, size_t bytes), (old, bytes), NULL)
WRAP(void *, reallocarray, (void *old, size_t count, size_t bytes), (old, count, bytes), NULL)
WRAP(void *, aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes), NULL)
WRAP(int, posix_memalign, (void **memory, size_t alignment, size_t bytes), (memory, alignment, bytes), ENOMEM)
WRAP(char *, strdup, (const char *text), (text), NULL)
WRAP(char *, strndup, (const char *text, size_t most), (text, most), NULL)
WRAP(FILE *, open_memstream, (char **text, size_t *bytes), (text, bytes), NULL)
WRAP(void *, mmap, (void *at, size_t bytes, int access, int flags, int fd, off_t offset),
     (at, bytes, access, flags, fd, offset), MAP_FAILED)
WRAP(void *, mmap64, (void *at, size_t bytes, int access, int flags, int fd, off64_t offset),
     (at, bytes, access, flags, fd, offset), MAP_FAILED)
/* clang-format on */

__attribute__((format(printf, 2, 3))) int wrap_asprintf(char **text, const char *format,
                                                        ...) __asm__("__wrap_asprintf");
int wrap_asprintf(char **text, const char *format, ...)
{
    if (fails("asprintf", __builtin_return_address(0)))
        return -1;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}
