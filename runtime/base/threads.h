/* Starts the library's own threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* The thread inherits this one's CPUs, and blocks every signal, so that the program's never land on it. A
 * small stack suits one that calls little, and spares the address space. Returns an errno. */
int rcoll_create_thread(pthread_t *thread, bool small_stack, void *(*run)(void *argument), void *argument);
