/* A short message passes through many small functions, and calling them would cost as much as their work. */
#pragma once

/* Everything that this function calls is compiled into it, across files where the build optimizes at link
 * time. Constant arguments then remove the cases that do not apply. */
#define RCOLL_HOT_PATH __attribute__((flatten))
/* Keeps a function that is rare or long out of its callers, even of those that are RCOLL_HOT_PATH. */
#define RCOLL_OUT_OF_LINE __attribute__((noinline))
