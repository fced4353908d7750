/* The algorithms for many hosts, in real jobs that are large enough for their trees to have two levels. */
#include "tests/collectives/routes.h"

#include <gmock/gmock.h>

#include "rcoll_ext.h"

namespace
{

using namespace routes;

const char *const program = "tests/collectives/collective_ranks";
constexpr int ranks = 15;

const Route lone_ranks = {
    "lone_ranks", "auto", {{"RCOLL_PRETEND_HOSTS", "0,0,1,2,3,4,5,6,7,8,9,10,11,12,13"}}};
const Route dealt = {"dealt", "auto", {{"RCOLL_PRETEND_HOSTS", "0,1,2"}}};
const Route unequal = {"unequal", "auto", {{"RCOLL_PRETEND_HOSTS", "0,0,0,1,1,1,1,1,1,1,1,1,2,2,2"}}};
const Route no_boards = {
    "no_boards", "auto", {{"RCOLL_PRETEND_HOSTS", "0,0,0,0,0,0,0,0,0,0,0,0,0,1,1"}, {"RCOLL_BOARDS", "0"}}};

class ManyHosts : public OnRoute
{
};

TEST_P(ManyHosts, MatchTheModel)
{
    EXPECT_TRUE(passes(GetParam(), ranks, program, "sweep",
                       {"algorithms=knomial,multitree,subtrees,k_bruck,two_level", "max=64K",
                        full_run() ? "every=10" : "every=150"}));
}

/* The last rank gives one more element than the others. */
TEST_P(ManyHosts, FindAMismatch)
{
    const std::tuple<const char *, rcoll_collective, int> cases[] = {
        {"allreduce:knomial", RCOLL_ALLREDUCE, 8}, {"allreduce:subtrees", RCOLL_ALLREDUCE, 5000},
        {"reduce:multitree", RCOLL_REDUCE, 50000}, {"bcast:multitree", RCOLL_BCAST, 50000},
        {"alltoall:two_level", RCOLL_ALLTOALL, 8}, {"gather:two_level", RCOLL_GATHER, 8},
        {"scatter:two_level", RCOLL_SCATTER, 8},   {"allgather:k_bruck", RCOLL_ALLGATHER, 8}};
    size_t turn = GetParam().name.size();
    for (const auto &[algorithm, collective, count] : cases) {
        if (turn++ % 4 != 0 && !full_run())
            continue;
        auto call = [collective = collective](int elements) {
            return std::to_string(collective) + "," + std::to_string(elements) + "," +
                   std::to_string(RCOLL_FLOAT) + ",1,0";
        };
        Route route = GetParam().with("RCOLL_ALGORITHM", algorithm);
        support::Outcome outcome = support::run_job({ranks,
                                                     {support::built("tests/failures/disagree"), "calls",
                                                      call(count), call(count + 1), "0", "0", "barrier"},
                                                     route.transport,
                                                     route.environment});
        EXPECT_TRUE(succeeded(outcome)) << algorithm;
        EXPECT_THAT(outcome.out, testing::ContainsRegex("MISMATCH: [^\n]*rank 14 called")) << algorithm;
    }
}

INSTANTIATE_TEST_SUITE_P(, ManyHosts, testing::Values(lone_ranks, dealt, unequal, no_boards), route_name);

} // namespace
