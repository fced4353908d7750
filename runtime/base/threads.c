#include "runtime/base/threads.h"

#include <errno.h>
#include <signal.h>

enum { SMALL_STACK_BYTES = 256 << 10 };

int rcoll_create_thread(pthread_t *thread, bool small_stack, void *(*run)(void *argument), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (small_stack)
        pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, &attributes, run, argument);
    /* The program's thread-local variables are taken from the stack, and may not fit in a small one. */
    if (error == EINVAL)
        error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}
