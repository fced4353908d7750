/* A build for coverage includes this before every C file.
 *
 * gcov writes a process's counts from exit(). The launcher always ends by _exit(), and so does a rank that
 * aborts, so their lines would show as never run. A process that a signal kills still loses its counts. */
#pragma once

#include <unistd.h>

void __gcov_dump(void); // NOLINT(bugprone-reserved-identifier)

#define _exit(status) (__gcov_dump(), _exit(status)) // NOLINT(bugprone-reserved-identifier)
