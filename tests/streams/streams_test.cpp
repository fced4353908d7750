/* Windows and rdmabench stream. The suites whose names start with Rdma run in two guests. */
#include "tests/rdma/guests.h"
#include "tests/support/job.h"

#include <gmock/gmock.h>

namespace
{

using support::Environment;
using support::Job;
using support::Outcome;
using support::succeeded;
using support::Words;
using testing::ContainsRegex;
using testing::HasSubstr;

Job job_of(int ranks, const std::string &transport, const char *program, Words words, Environment environment)
{
    words.insert(words.begin(), support::built(program));
    Job job{ranks, words, transport, std::move(environment), {"--grace", "60"}};
    job.time_limit = std::chrono::seconds(240);
    if (support::in_guest()) {
        job.launcher_options.insert(job.launcher_options.end(), {"--hosts", "node0,node1"});
        job.environment["RCOLL_RDMA_RNR_RETRIES"] = "0"; /* a resend would hide a fault in the credits */
        job.program.insert(job.program.begin(),
                           {"setpriv", "--bounding-set=-ipc_lock"}); /* so memlock binds */
    }
    return job;
}

Outcome windows(int ranks, const std::string &transport, const Words &scenarios, Environment environment = {})
{
    return run_job(job_of(ranks, transport, "tests/streams/windows", scenarios, std::move(environment)));
}

void expect_passes(int ranks, const std::string &transport, const Words &scenarios,
                   Environment environment = {})
{
    const Outcome outcome = windows(ranks, transport, scenarios, std::move(environment));
    EXPECT_TRUE(succeeded(outcome));
    for (const std::string &scenario : scenarios)
        EXPECT_THAT(outcome.out, HasSubstr("passed " + scenario + "\n"));
}

void expect_survivors(const std::string &transport)
{
    const Outcome outcome = windows(3, transport, {"killed"});
    EXPECT_EQ(outcome.status, 137) << outcome;
    for (const std::string rank : {"rank 0", "rank 2"}) {
        EXPECT_THAT(outcome.out, ContainsRegex(rank + ": [^\n]*rank 1 on ")) << outcome;
        EXPECT_THAT(outcome.out, HasSubstr(rank + " survived")) << outcome;
    }
}

Outcome stream(const std::string &transport, Words options, Environment environment = {}, int ranks = 2)
{
    options.insert(options.begin(), {"stream", "-c", "-i", "2", "-x", "1", "-W", "5"});
    return run_job(job_of(ranks, transport, "benchmarks/rdmabench", options, std::move(environment)));
}

void expect_valid_stream(const std::string &transport, const Words &options)
{
    const Outcome outcome = stream(transport, options);
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out, ContainsRegex("\n65536 +[0-9.]+ +[0-9.]+ +Pass\n"));
}

const Words everywhere = {"refusals", "lengths", "flush", "signals", "reversed"};

TEST(Windows, WorkInAJobOfOneRank)
{
    expect_passes(1, "shm", everywhere);
}

TEST(Windows, WorkInSharedMemory)
{
    expect_passes(3, "shm", everywhere);
}

TEST(Windows, WorkOverTcp)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    expect_passes(3, "tcp", everywhere);
}

TEST(Windows, ServeSeveralThreadsOnMixedPaths)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    expect_passes(3, "auto", {"threads", "lengths", "flush", "signals"}, {{"RCOLL_PRETEND_HOSTS", "0,0,1"}});
}

TEST(Windows, NeedNoCallAtANeighbour)
{
    expect_passes(2, "shm", {"passive"});
}

TEST(Windows, ADeadNeighbourIsAnError)
{
    expect_survivors("shm");
}

TEST(Windows, ADeadPeerIsAnErrorOverTcp)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    expect_survivors("tcp");
}

TEST(Windows, ASignalThatNobodyIsLeftToSendIsAnError)
{
    const Outcome outcome = windows(2, "shm", {"finalized"});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out, ContainsRegex("rank 0: rank 1 on .* finalized"));
}

TEST(Windows, ATimeoutNamesTheSignal)
{
    const Outcome outcome = windows(2, "shm", {"deadlocked"}, {{"RCOLL_TIMEOUT", "4"}});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out, ContainsRegex("timed out .* in signal_wait.signal 4, at least 7."));
}

TEST(Stream, ChecksItsDataInBothForms)
{
    expect_valid_stream("shm", {"-m", "0:64K"});
    expect_valid_stream("shm", {"-m", "64K:64K", "--form", "nonblocking", "--registered"});
}

TEST(Stream, NoticesALostPut)
{
    const Outcome outcome = stream("shm", {"-m", "8:16"},
                                   {{"LD_PRELOAD", support::built("tests/streams/libdropper.so")},
                                    {"ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0"}});
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("Fail"));
}

TEST(Stream, RefusesWhatItCannotDo)
{
    EXPECT_THAT(stream("shm", {}, {}, 1).err, HasSubstr("stream needs exactly 2 ranks, not 1"));
    EXPECT_THAT(stream("shm", {"--form", "persistent"}).err, HasSubstr("must be blocking or nonblocking"));
}

TEST(RdmaWindows, PutsAreWrites)
{
    expect_passes(2, "rdma", {"passive", "refusals", "lengths", "flush", "signals"});
}

TEST(RdmaWindows, WorkWithoutImmediateOrInlineDataOrRegistration)
{
    expect_passes(2, "rdma", {"passive", "unregistered"},
                  {{"RCOLL_RDMA_IMMEDIATE", "0"}, {"RCOLL_RDMA_INLINE", "0"}});
}

TEST(RdmaWindows, ADeadPeerIsAnError)
{
    expect_survivors("auto");
}

TEST(RdmaWindows, ReachRanksThatAreNotConnectedYet)
{
    expect_passes(4, "rdma", {"flush"}, {{"RCOLL_CONNECT", "demand"}});
}

TEST(RdmaWindows, ShareMemoryWithNeighboursToo)
{
    SKIP_UNLESS_FULL_RUN();
    expect_passes(3, "auto", {"threads", "lengths", "signals", "reversed"});
    expect_valid_stream("rdma", {"-m", "16K:64K", "--form", "nonblocking", "--registered"});
}

} // namespace
