#include "runtime/transport/shm/cross_memory.h"

#include "runtime/job/origin.h"
#include "runtime/transport/shm/segment.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>

static char piece[128 << 10]; /* of data with gaps; it stays in cache between its two copies */

static bool copy_all(__typeof__(process_vm_readv) *copy, pid_t pid, uint64_t address, char *local,
                     size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        struct iovec here = {local + done, bytes - done};
        struct iovec there = {(void *)(uintptr_t)(address + done), bytes - done};
        ssize_t copied = copy(pid, &here, 1, &there, 1, 0);
        if (copied <= 0)
            return false;
        done += (size_t)copied;
    }
    return true;
}

bool rcoll_cross_memory_read(pid_t pid, uint64_t address, const struct rcoll_buffer *buffer, size_t offset,
                             size_t end)
{
    if (!buffer->layout)
        return offset == end ||
               copy_all(process_vm_readv, pid, address + offset, (char *)buffer->base + offset, end - offset);
    for (; offset < end; offset += sizeof piece) {
        size_t bytes = rcoll_min(sizeof piece, end - offset);
        if (!copy_all(process_vm_readv, pid, address + offset, piece, bytes))
            return false;
        rcoll_buffer_write(buffer, offset, piece, bytes);
    }
    return true;
}

bool rcoll_cross_memory_write(pid_t pid, uint64_t address, const struct rcoll_buffer *buffer, size_t offset,
                              size_t end)
{
    if (!buffer->layout)
        return copy_all(process_vm_writev, pid, address + offset, (char *)buffer->base + offset,
                        end - offset);
    for (; offset < end; offset += sizeof piece) {
        size_t bytes = rcoll_min(sizeof piece, end - offset);
        rcoll_buffer_read(buffer, offset, piece, bytes);
        if (!copy_all(process_vm_writev, pid, address + offset, piece, bytes))
            return false;
    }
    return true;
}

/* With kernel.yama.ptrace_scope at 1, as on Ubuntu, a process can name one other that may read it, along with
 * that one's descendants. The launcher's descendants are the job. Without Yama the call fails harmlessly. */
void rcoll_cross_memory_allow(void)
{
    if (rcoll_origin.launcher)
        prctl(PR_SET_PTRACER, (unsigned long)rcoll_origin.launcher, 0, 0, 0);
}

const char *rcoll_cross_memory_refusal(int peer)
{
    pid_t pid = rcoll_segment_pid(rcoll_segment.local_rank_of[peer]);
    if (pid == 0)
        return "it is in another pid namespace";
    /* The kernel checks permission before the address, so a fault at address 0 means that it was given. */
    char byte;
    if (pid < 0 || process_vm_readv(pid, &(struct iovec){&byte, 1}, 1, &(struct iovec){NULL, 1}, 1, 0) >= 0 ||
        errno == EFAULT)
        return NULL;
    return errno == EPERM ? "not permitted; see kernel.yama.ptrace_scope and the container's seccomp profile"
                          : strerror(errno);
}
