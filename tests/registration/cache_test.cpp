/* The registration cache, over Soft-RoCE. cache_ranks does the checking, and these add what --report says. */
#include "tests/rdma/guests.h"

namespace guests
{
namespace
{

using testing::HasSubstr;
using testing::Not;

/* Each rail would pin a region once more, which the sizes in cache_ranks do not allow for. */
Job job_of(const std::string &steps, const Environment &environment = {})
{
    return across_guests(2, "tests/registration/cache_ranks " + steps,
                         with(environment, {{"RCOLL_REPORT", "1"}, {"RCOLL_RAILS", "1"}}));
}

std::string report_of(const Job &job)
{
    const Outcome outcome = run_job(job);
    EXPECT_TRUE(succeeded(outcome));
    return outcome.err;
}

TEST(Cache, NeverDeliversOldData)
{
    const char *seed = getenv("TEST_SEED");
    const Environment mix = {{"TEST_SEED", seed ? seed : "1"},
                             {"TEST_ROUNDS", support::ci_run() ? "200" : "50"}};
    const std::string report = report_of(job_of(
        "init changes allocator stacks files fork zero_page persistent own_calls mix finalize_beside_a_child",
        mix));
    EXPECT_THAT(report, HasSubstr("the mapping cannot be watched"));
}

TEST(Cache, ReusedBuffersAreNeitherCopiedNorRegistered)
{
    const std::string report = report_of(job_of("init rights sweep reuse file_reads finalize"));
    EXPECT_THAT(report, testing::ContainsRegex("from the registration cache: [1-9][0-9]* \\(hits [1-9]"));
}

TEST(Cache, DataIsStagedWhereNothingCanBeWatched)
{
    const std::string report =
        report_of(wrapped("[ $RDMARUN_RANK = 0 ] && first=refuse_userfaultfd || first=open_userfaultfd;"
                          "exec \"$1\" $first init staged finalize",
                          job_of("")));
    EXPECT_THAT(report, HasSubstr("the userfaultfd call was refused: Operation not permitted"));
    EXPECT_THAT(report, HasSubstr("the program has a userfaultfd of its own"));
    EXPECT_THAT(report, Not(HasSubstr("from the registration cache")));
}

TEST(Cache, CanBeTurnedOff)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_THAT(report_of(job_of("init staged finalize", {{"RCOLL_RDMA_CACHE", "0"}})),
                HasSubstr("RCOLL_RDMA_CACHE=0 turns the cache off"));
}

TEST(Cache, KeepsToItsBytesAndEvictsTheOldest)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_THAT(report_of(job_of("init byte_bound finalize", {{"RCOLL_RDMA_CACHE", "256K"}})),
                HasSubstr("the cache's limit was reached"));
}

TEST(Cache, KeepsToItsRegions)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_THAT(report_of(job_of("init region_bound finalize")), HasSubstr("evictions 64,"));
}

TEST(Cache, SharesASmallMemlockWithNoPrivilege)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_THAT(report_of(job_of("lower_memlock init memlock finalize")),
                HasSubstr("the limit on locked memory was reached"));
}

} // namespace
} // namespace guests
