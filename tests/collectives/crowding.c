/* A host is crowded when it has more ranks than CPUs. The library then chooses other algorithms and uses its
 * boards differently, so the tests force both states with RCOLL_PRETEND_CROWDED. */
#include "tests/collectives/scenarios.h"

struct choice {
    const char *algorithm, *place;
};

static struct choice explain(rcoll_collective collective, size_t bytes)
{
    static char output;
    rcoll_call call = {sizeof call, collective, .input = RCOLL_IN_PLACE, .output = &output, .bytes = bytes};
    struct choice choice;
    CHECK_OK(rcoll_explain(&call, RCOLL_WORLD, RCOLL_BLOCKING, &choice.algorithm, &choice.place));
    return choice;
}

/* On one host, the library chooses as it should for crowded=0 or crowded=1. */
void scenario_crowding(void)
{
    bool crowded = option_number("crowded", 0);
    const char *place = explain(RCOLL_ALLTOALL, 128 * KIB).place;
    CHECK_THAT(strcmp(place, crowded ? "host" : "board") == 0, "a long alltoall has the place '%s'", place);
    /* Up to 16 ranks, a barrier's row comes before the table's crowded one. */
    const char *algorithm = explain(RCOLL_BARRIER, 0).algorithm;
    CHECK_THAT(strcmp(algorithm, crowded || world_size <= 16 ? "direct" : "grouped") == 0, "a barrier is %s",
               algorithm);
}

/* Blocking alltoalls and reduce-scatters with blocks from 8 KiB to max=BYTES, which must all go through the
 * board. Where the host is not crowded, they use its pairwise buffers. */
void scenario_long_blocks(void)
{
    size_t most = option_number("max", 64 * KIB);
    for (size_t bytes = 8 * KIB; bytes <= most; bytes = 2 * bytes + 1000)
        for (int variant = 0; variant < 4; variant++) {
            uint64_t before = counter("board_bytes");
            test_case_run(
                &(struct test_case_spec){.comm = RCOLL_WORLD,
                                         .collective = variant % 2 ? RCOLL_ALLTOALL : RCOLL_REDUCE_SCATTER,
                                         .form = RCOLL_BLOCKING,
                                         .in_place = variant / 2,
                                         .count = bytes / sizeof(float),
                                         .reduction = reduction_builtin(RCOLL_FLOAT, RCOLL_SUM),
                                         .seed = bytes + variant});
            CHECK(counter("board_bytes") - before >= (world_size - 1) * bytes);
        }
}
