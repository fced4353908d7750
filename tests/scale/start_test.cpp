/* What starting, stalling and ending cost a rank in a job of thousands, in counts. */
#include "tests/support/job.h"

#include <gmock/gmock.h>

#include <map>
#include <sstream>

namespace
{

using namespace support;
using testing::HasSubstr;

constexpr int REAL = 3;

Job among(int ranks, Words arguments, Environment environment = {})
{
    arguments.insert(arguments.begin(), built("tests/scale/among_many"));
    environment["PRETEND_RANKS"] = std::to_string(ranks);
    return {REAL, arguments, "auto", environment};
}

/* Reads lines of the form NAME.RANK=COUNT. */
struct Counts {
    explicit Counts(const Outcome &outcome)
    {
        EXPECT_TRUE(succeeded(outcome));
        std::istringstream lines(outcome.out);
        for (std::string line; std::getline(lines, line);)
            values[line.substr(0, line.find('='))] = std::stol(line.substr(line.find('=') + 1));
    }

    long of(const std::string &name, int rank) const { return values.at(name + "." + std::to_string(rank)); }

    std::map<std::string, long> values;
};

TEST(Init, CostsDoNotGrowWithTheJob)
{
    Counts small(run_job(among(1000, {"counts"})));
    Counts large(run_job(among(10000, {"counts"})));
    /* Rank 0 reads a group, rank 1 makes the summary, and rank 2 is like nearly all others. */
    for (int rank : {0, 2})
        EXPECT_EQ(large.of("gets", rank), small.of("gets", rank));
    EXPECT_LE(large.of("gets", 2), 6);
    EXPECT_LE(large.of("bytes_got", 2), 7 * 10000);
    EXPECT_LE(large.of("bytes_put", 2), 200);
    EXPECT_LE(large.of("heap", 2) - small.of("heap", 2), 24 * 9000);
    for (int rank = 0; rank < REAL; rank++) {
        EXPECT_LE(large.of("gets", rank), 2 * 128 + 6);
        EXPECT_EQ(large.of("fences", rank), small.of("fences", rank));
        /* Finalize talks only to a rank's neighbours in a tree. */
        EXPECT_LE(large.of("peers", rank), 14);
        EXPECT_LE(large.of("messages", rank), 4 * 14);
    }
}

TEST(Init, FindsEveryRanksHostNodeAndCache)
{
    EXPECT_TRUE(succeeded(run_job(among(10000, {"in_blocks"}))));
    EXPECT_TRUE(succeeded(run_job(among(10000, {"round_robin"}))));
}

TEST(Init, ExchangesAreRightAtEveryShapeOfTree)
{
    for (int ranks : {16, 17, 128, 129, 10000, 128 * 128})
        EXPECT_TRUE(succeeded(run_job(among(ranks, {"exchanges"}, {{"RCOLL_CONNECT", "demand"}})))) << ranks;
}

void expect_from_every_rank(const Outcome &outcome, const std::string &text)
{
    std::istringstream lines(outcome.out);
    int count = 0;
    for (std::string line; std::getline(lines, line); count++)
        EXPECT_THAT(line, HasSubstr(text));
    EXPECT_EQ(count, REAL) << outcome.err;
}

TEST(Init, EveryRankNamesTheOneAtFault)
{
    expect_from_every_rank(run_job(among(10000, {"other_setting", "9999"})),
                           "rank 9999 on pretend53 has RCOLL_BOARDS=1, but rank 0 on");
    expect_from_every_rank(run_job(among(10000, {"other_version", "5000"})),
                           "rank 5000 on pretend27 runs another version");
    expect_from_every_rank(run_job(among(10000, {"ended", "77"})), "rank 77 ended before it joined");
}

} // namespace
