/* Linked into a copy of rdmarun-check with --wrap, this acts as a cache of registrations that misses munmap:
 * once a buffer that was sent from twice has been unmapped, the next send from there carries the old data. */
#include <rcoll.h>
#include <stdint.h>
#include <string.h>

int real_munmap(void *address, size_t bytes) __asm__("__real_munmap");
int watched_munmap(void *address, size_t bytes) __asm__("__wrap_munmap");
__typeof__(rcoll_isend) real_isend __asm__("__real_rcoll_isend");
__typeof__(rcoll_isend) stale_isend __asm__("__wrap_rcoll_isend");

enum { WORDS = 1 << 17 };
static uint64_t old_data[WORDS];
/* Each thread has its own, since only the one that sends is of interest. */
static _Thread_local const void *last_sent, *unmapped;
static _Thread_local int uses;

int watched_munmap(void *address, size_t bytes)
{
    if (address == last_sent) {
        if (uses >= 2)
            unmapped = address;
        last_sent = NULL;
    }
    return real_munmap(address, bytes);
}

int stale_isend(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm,
                rcoll_request **request)
{
    bool stale = count == WORDS && data == unmapped;
    if (count == WORDS && !stale)
        memcpy(old_data, data, sizeof old_data);
    uses = data == last_sent ? uses + 1 : 1;
    last_sent = data;
    unmapped = NULL;
    return real_isend(stale ? old_data : data, count, type, to, tag, comm, request);
}
