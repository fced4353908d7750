/* A checked job of the library. Rank 0 prints the job's size, so that separate ranks cannot pass for one.
 * With "refuse=N", the kernel refuses copies between processes from round N on. */
#include "tests/support/check.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { ROUNDS = 4, COUNT = 1 << 19 };

static int32_t mine[COUNT], result[COUNT];

/* As the default profile of many container engines does. */
static void refuse_cross_copies(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    CHECK_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    struct iovec word = {mine, sizeof *mine};
    CHECK(process_vm_readv(getpid(), &word, 1, &word, 1, 0) < 0 && errno == EPERM);
}

static void run_round(int round, int rank, int size)
{
    for (int i = 0; i < COUNT; i++)
        mine[i] = i + round + rank;
    CHECK_OK(rcoll_allreduce(mine, result, COUNT, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(result[i], (i + round) * size + size * (size - 1) / 2);

    int previous = (rank + size - 1) % size;
    rcoll_request *sending;
    CHECK_OK(rcoll_isend(mine, COUNT, RCOLL_INT32, (rank + 1) % size, 0, RCOLL_WORLD, &sending));
    CHECK_OK(rcoll_recv(result, COUNT, RCOLL_INT32, previous, 0, RCOLL_WORLD, NULL));
    CHECK_OK(rcoll_wait(&sending, NULL));
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(result[i], i + round + previous);
}

int main(int argc, char **argv)
{
    long refuse_from = argc > 1 ? strtol(argv[1] + strlen("refuse="), NULL, 10) : ROUNDS;
    if (refuse_from == 0)
        refuse_cross_copies();
    CHECK_OK(rcoll_init());
    int rank = rcoll_rank(RCOLL_WORLD);
    int size = rcoll_size(RCOLL_WORLD);
    for (int round = 1; round < ROUNDS; round++) {
        if (round == refuse_from)
            refuse_cross_copies();
        run_round(round, rank, size);
    }
    CHECK_OK(rcoll_finalize());
    if (rank == 0)
        printf("%d ranks agree\n", size);
    return 0;
}
