/* When a long message is copied straight out of its sender's memory. */
#include "tests/messages/scenarios.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static _Thread_local int attempts;

/* Takes the place of the C library's, to count rcoll's calls. */
__attribute__((visibility("default"))) ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec,
                                                                unsigned long liovcnt,
                                                                const struct iovec *rvec,
                                                                unsigned long riovcnt, unsigned long flags)
{
    attempts++;
    return syscall(SYS_process_vm_readv, pid, lvec, liovcnt, rvec, riovcnt, flags);
}

/* `from` sends to the other of two ranks. Returns whether this one tried to copy across. */
static bool copies_across(int from, bool send_blocks, bool receive_blocks)
{
    const size_t bytes = 600 * KIB;
    attempts = 0;
    if (world_rank == from) {
        struct test_message out = send_blocks ? message_to_send(bytes, 0) : message_isend(bytes, !from, 0);
        if (send_blocks)
            CHECK_OK(rcoll_send(out.buffer.data, bytes, RCOLL_BYTE, !from, 0, RCOLL_WORLD));
        message_finish_send(&out);
    } else if (receive_blocks) {
        struct test_message in = message_to_receive(bytes, bytes, from, 0);
        CHECK_OK(rcoll_recv(in.buffer.data, bytes, RCOLL_BYTE, from, 0, RCOLL_WORLD, NULL));
        message_check(&in, NULL);
        buffer_free(&in.buffer);
    } else {
        struct test_message in = message_to_receive(bytes, bytes, from, 0);
        message_irecv(&in, from, 0);
        message_finish_receive(&in);
    }
    return attempts > 0;
}

/* Two ranks with a CPU each. A refusal by the kernel ends a rank's attempts, so each is asked for only one.
 */
void scenario_cross_copies(void)
{
    CHECK_EQ(world_size, 2);
    for (int from = 0; from < 2; from++)
        CHECK(!copies_across(from, true, true));
    CHECK_EQ(copies_across(0, false, true), world_rank == 1);
    CHECK_EQ(copies_across(1, true, false), world_rank == 0);
    CHECK(!copies_across(0, true, true));
}
