#include <rcoll.h>
#include <stdio.h>

int main(void)
{
    if (rcoll_init() != RCOLL_OK) {
        fprintf(stderr, "%s\n", rcoll_error_message());
        return 1;
    }
    int rank = rcoll_rank(RCOLL_WORLD), sum;
    if (rcoll_allreduce(&rank, &sum, 1, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD) != RCOLL_OK)
        rcoll_abort(1);
    printf("rank %d of %d: the ranks add up to %d\n", rank, rcoll_size(RCOLL_WORLD), sum);
    return rcoll_finalize();
}
