/* Calls before init and after finalize. If init fails, prints its code and message and exits with 3. */
#include "tests/support/check.h"

static void check_nothing_works(void)
{
    void *memory;
    CHECK(RCOLL_WORLD == NULL);
    CHECK_FAILS(rcoll_barrier(RCOLL_WORLD), RCOLL_ERR_STATE);
    CHECK_FAILS(rcoll_rank(RCOLL_WORLD), RCOLL_ERR_STATE);
    CHECK_FAILS(rcoll_send(NULL, 0, RCOLL_BYTE, 0, 0, RCOLL_WORLD), RCOLL_ERR_STATE);
    CHECK_FAILS(rcoll_alloc(1, &memory), RCOLL_ERR_STATE);
    CHECK_FAILS(rcoll_finalize(), RCOLL_ERR_STATE);
}

int main(void)
{
    check_nothing_works();
    int rc = rcoll_init();
    if (rc < 0) {
        printf("init returned %d: %s\n", rc, rcoll_error_message());
        return 3;
    }
    int sum = 1;
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &sum, 1, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));
    printf("rank %d of %d counted %d\n", rcoll_rank(RCOLL_WORLD), rcoll_size(RCOLL_WORLD), sum);
    CHECK_OK(rcoll_finalize());
    check_nothing_works();
    return 0;
}
