/* Linked into rank programs that are built with ThreadSanitizer. */
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>
#include <semaphore.h>

/* The sanitizer sees sem_post but not this way of waiting for it, and would report a race on what the
 * semaphore guards. */
int sem_clockwait(sem_t *sem, clockid_t clock, const struct timespec *abstime)
{
    int rc = ((__typeof__(sem_clockwait) *)dlsym(RTLD_NEXT, "sem_clockwait"))(sem, clock, abstime);
    if (rc == 0)
        __tsan_acquire(sem);
    return rc;
}
