/* The progress thread, which moves data while the program is outside the library. The caller of each of these
 * functions holds the lock. */
#pragma once

#include <stdbool.h>

/* If the thread cannot be made, the library runs without it. */
void rcoll_thread_start(void);
void rcoll_thread_stop(void);
bool rcoll_thread_is_running(void);
/* Why the thread could not be made, or NULL. */
const char *rcoll_thread_failure(void);

/* Has the thread look soon whether the caller is away. This costs a system call only if the thread is in a
 * long sleep, so at most once in several milliseconds. */
void rcoll_thread_alert(void);
/* While a caller is in a long wait, the thread has nothing to do, and need not wake to find that out. */
void rcoll_thread_rest(bool rests);
