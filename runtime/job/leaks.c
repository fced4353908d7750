/* OpenPMIx 4.2 loses a small block in every lookup, including those within PMIx_Init. It does so on its own
 * thread, where __lsan_disable has no effect, and a shared library cannot supply default suppressions. An
 * allocation hook runs on every thread, so it can mark the blocks. */
#include "runtime/job/leaks.h"

#include <stdatomic.h>
#include <stddef.h>

/* These are NULL unless the program has a sanitizer's runtime. The names are the sanitizer's. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) void __lsan_ignore_object(const void *block);
__attribute__((weak)) int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                                                    void (*)(const volatile void *));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Relaxed throughout: PMIx's own locks order the flag before the work that its thread is handed. */
static atomic_bool excusing;

static void allocated(const volatile void *block, size_t bytes)
{
    (void)bytes;
    if (atomic_load_explicit(&excusing, memory_order_relaxed))
        __lsan_ignore_object((const void *)block);
}

/* The sanitizer takes hooks only in pairs. */
static void freed(const volatile void *block)
{
    (void)block;
}

void rcoll_excuse_leaks(bool on)
{
    static bool installed;
    if (!installed && __lsan_ignore_object && __sanitizer_install_malloc_and_free_hooks)
        installed = __sanitizer_install_malloc_and_free_hooks(allocated, freed) != 0;
    atomic_store_explicit(&excusing, on, memory_order_relaxed);
}
