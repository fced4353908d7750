/* Preloaded, this loses every put that has no signal. */
#include <rcoll.h>

int rcoll_put(const void *data, size_t bytes, int to, size_t offset, rcoll_window *window)
{
    (void)bytes;
    return rcoll_put_async(data, 0, to, offset, window);
}
