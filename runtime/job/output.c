/* Keeps a rank's printed lines from being lost when the job fails.
 *
 * A launcher gives a rank a pipe for its output, and the C library holds output to a pipe until it has a
 * buffer full. When one rank fails, the launcher ends the others with a signal, and their buffers are lost.
 * So a rank's standard output is line-buffered, as it would be on a terminal. */
#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>

/* This runs when the library is loaded, and not in init. Lines that are printed before init are therefore
 * safe too, and a program that calls setvbuf has the last word. */
__attribute__((constructor)) static void write_lines_at_once(void)
{
    /* A pipe never mixes a write of this size with another process's. */
    enum { BUFFER_BYTES = 4096 };
    /* It is never freed, because stdout outlives a library that is unloaded. */
    static char *volatile buffer;

    bool unbuffered = __fbufsize(stdout) == 1;
    if (!getenv("PMIX_NAMESPACE") || unbuffered)
        return;
    /* After dlopen the stream may be in use already. Without a new buffer, glibc would then overlook the
     * newlines of puts and putchar. */
    buffer = malloc(BUFFER_BYTES);
    setvbuf(stdout, buffer, _IOLBF, BUFFER_BYTES);
}
