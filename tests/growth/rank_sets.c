/* The sets behind groups, in a job of 100,000 ranks, against a table. */
#include "runtime/base/numbers.h"
#include "runtime/base/ranks.h"
#include "tests/support/check.h"

enum { WORLD = 100000 };

static int ranks[WORLD], table[WORLD];

static void check_set(int size, bool takes_memory)
{
    struct rcoll_ranks set;
    CHECK(rcoll_ranks_init(&set, ranks, size));
    CHECK_EQ(set.list != NULL, takes_memory);
    CHECK_EQ(rcoll_ranks_repeated(&set), RCOLL_NOT_AMONG);
    for (int rank = 0; rank < WORLD; rank++)
        table[rank] = RCOLL_NOT_AMONG;
    for (int i = 0; i < size; i++) {
        CHECK_EQ(rcoll_ranks_at(&set, i), ranks[i]);
        table[ranks[i]] = i;
    }
    for (int rank = 0; rank < WORLD; rank++)
        CHECK_EQ(rcoll_ranks_find(&set, rank), table[rank]);
    rcoll_ranks_destroy(&set);
}

static void check_strided(int first, int stride, int size)
{
    for (int i = 0; i < size; i++)
        ranks[i] = first + i * stride;
    check_set(size, false);
}

static void check_repeat(int size, int from, int to)
{
    struct rcoll_ranks set;
    ranks[to] = ranks[from];
    CHECK(rcoll_ranks_init(&set, ranks, size));
    CHECK_EQ(rcoll_ranks_repeated(&set), ranks[from]);
    rcoll_ranks_destroy(&set);
}

int main(void)
{
    check_strided(0, 1, 0);
    check_strided(77, 1, 1);
    check_strided(5, 192, 500);
    check_strided(WORLD - 3, -7, 10000);
    check_strided(0, 1, WORLD);
    for (int i = WORLD - 1; i > 0; i--) {
        int other = (int)(rcoll_mix(1, (uint64_t)i) % (uint64_t)(i + 1)), moved = ranks[i];
        ranks[i] = ranks[other];
        ranks[other] = moved;
    }
    check_set(3, true);
    check_set(WORLD / 3, true);
    check_set(WORLD, true);
    check_repeat(WORLD, 17, WORLD - 1);
    check_repeat(2, 0, 1);
    return 0;
}
