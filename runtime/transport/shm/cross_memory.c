#include "runtime/transport/shm/cross_memory.h"

#include "runtime/job/origin.h"
#include "runtime/transport/shm/segment.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>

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
