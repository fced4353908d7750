/* What starting, stalling and ending cost a rank in a job of thousands, in counts. */
#include "tests/launcher/shell.h"

#include <map>

namespace
{

using namespace support;
using testing::Not;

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
        for (const std::string &line : lines(outcome.out))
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
    EXPECT_EQ(large.of("gets_from_pretend", 0), small.of("gets_from_pretend", 0));
    EXPECT_EQ(large.of("gets", 2), small.of("gets", 2));
    EXPECT_LE(large.of("gets", 2), 6);
    EXPECT_LE(large.of("bytes_got", 2), 7 * 10000);
    EXPECT_LE(large.of("bytes_put", 2), 200);
    EXPECT_LE(large.of("heap", 2) - small.of("heap", 2), 24 * 9000);
    for (int rank = 0; rank < REAL; rank++) {
        EXPECT_LE(large.of("gets_from_pretend", rank), 2 * 128);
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

TEST(Init, ExchangesAreRightWithUpToTwoLevelsOfTree)
{
    for (int ranks : {16, 17, 128, 129, 10000, 128 * 128})
        EXPECT_TRUE(succeeded(run_job(among(ranks, {"exchanges"}, {{"RCOLL_CONNECT", "demand"}})))) << ranks;
}

void expect_from_every_rank(const Outcome &outcome, const std::string &text)
{
    EXPECT_THAT(lines(outcome.out), testing::AllOf(testing::SizeIs(REAL), testing::Each(HasSubstr(text))))
        << outcome.err;
}

TEST(Init, EveryRankNamesTheOneAtFault)
{
    expect_from_every_rank(run_job(among(10000, {"other_setting", "9999"})),
                           "rank 9999 on pretend53 has RCOLL_BOARDS=1, but rank 0 on");
    expect_from_every_rank(run_job(among(10000, {"other_version", "5000"})),
                           "rank 5000 on pretend27 runs another version");
    expect_from_every_rank(run_job(among(10000, {"ended", "77"})), "rank 77 ended before it joined");
}

TEST(Launcher, AValueThatItLosesIsAnError)
{
    expect_from_every_rank(run_job(among(1000, {"lost_values"})),
                           "the launcher has not given what rank 0 published (PMIx says NOT-FOUND)");
}

TEST(Launcher, AFetchGivesUpOnItAndSurvivesALateAnswer)
{
    SKIP_UNLESS_CI_RUN();
    Outcome outcome = run_job(among(10000, {"silent_server"}));
    EXPECT_TRUE(succeeded(outcome));
    expect_from_every_rank(outcome, "has not answered within RCOLL_CONNECT_TIMEOUT");
    EXPECT_THAT(outcome.err, HasSubstr("for the address of rank 5000; the launcher's PMIx server on"));
}

/* The ranks give the notices themselves, as under Slurm or PRRTE. */
Outcome run_unwatched(Job job)
{
    job.program.insert(job.program.begin(), {"env", "-u", "RDMARUN_RECORD"});
    return run_job(job);
}

TEST(Stall, InInitOneRankAsksAboutTheOthers)
{
    SKIP_UNLESS_CI_RUN();
    Outcome outcome = run_unwatched(among(10000, {"late_start", "9000"}));
    Counts counts(outcome);
    EXPECT_EQ(counts.of("probes", 0), 9999);
    EXPECT_EQ(counts.of("probes", 2), 1);
    EXPECT_THAT(outcome.err,
                ContainsRegex("stall: rank 0 .* in init; rank 9000 on pretend47 has not called init "
                              "\\(1000 of 10000 ranks have not"));
    EXPECT_THAT(outcome.err, Not(ContainsRegex("stall: rank [12]")));
}

TEST(Stall, InInitASlowLauncherIsNotTakenForMissingRanks)
{
    SKIP_UNLESS_CI_RUN();
    Outcome outcome = run_unwatched(among(10000, {"slow_start"}));
    EXPECT_EQ(Counts(outcome).of("probes", 2), 1);
    EXPECT_THAT(outcome.err, ContainsRegex("stall: rank 0 [^\n]* in init; the launcher is slow"));
    EXPECT_THAT(outcome.err, Not(ContainsRegex("stall: rank [12]|has not called init")));
}

TEST(Stall, InInitAServerThatStopsAfterTheFenceIsNamed)
{
    SKIP_UNLESS_CI_RUN();
    Outcome outcome = run_unwatched(among(16, {"blocked_get"}, {{"RCOLL_TIMEOUT", "10"}}));
    EXPECT_FALSE(succeeded(outcome));
    EXPECT_THAT(outcome.err, ContainsRegex("timed out [^\n]* in init; the launcher's PMIx server on"));
}

TEST(Stall, AConnectionThatOnlyAQueryUsedMayFail)
{
    EXPECT_TRUE(succeeded(run_job(among(10000, {"query_fails"}))));
    expect_from_every_rank(run_job(among(10000, {"query_fails", "1"})),
                           "rank 2999 on pretend16 cannot be reached");
}

/* The real ranks are host 0, so host N is rank N + 2. */
TEST(Stall, AQueryIsPassedToTheHostsThatAreNotAsked)
{
    Outcome outcome = run_job(among(3000, {"many_hosts"}));
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.out, "told 1026\ntold 2050\n");
}

TEST(Stall, ADeadlockIsNotBlamedOnTheNetworkBecauseOneRankFinalizes)
{
    std::string program = built("tests/scale/among_many");
    EXPECT_THAT(run({{program, "report_finalize"}}).out, HasSubstr("every rank has called finalize"));
    EXPECT_THAT(run({{program, "report_finalize", "1"}}).out, HasSubstr("suggests a deadlock"));
}

TEST(Stall, OneShortNoticeNamesTheRankAtTheEndOfAChain)
{
    Outcome outcome = run_unwatched(among(10000, {"stall"}));
    Counts counts(outcome);
    EXPECT_THAT(outcome.err, HasSubstr("rank 9999 on pretend53 has not arrived"));
    EXPECT_LE(lines(outcome.err).size(), 7) << outcome.err;
    /* One rank asks each host, and the others talk only to the rank that they wait for. */
    std::vector<long> peers = {counts.of("peers", 0), counts.of("peers", 1), counts.of("peers", 2)};
    std::sort(peers.begin(), peers.end());
    EXPECT_LE(peers[0], 1);
    EXPECT_LE(peers[2], 2 * 53);
}

TEST(Stall, ATimeoutNamesThatRankToo)
{
    expect_from_every_rank(run_job(among(10000, {"time_out"})), "rank 9999 on pretend53 has not arrived");
}

TEST(Stall, ALaterTimeoutDoesNotAskAgain)
{
    SKIP_UNLESS_CI_RUN();
    expect_from_every_rank(run_job(among(10000, {"time_out", "4096"})),
                           "it waits for rank 5000 on pretend27");
}

TEST(Stall, FewRanksShareTheFirstTurnToAsk)
{
    EXPECT_TRUE(succeeded(run({{built("tests/scale/among_many"), "turns"}})));
}

TEST(Stall, TheStatusOfALargeJobIsAFewShortLines)
{
    const Words expected = {
        "rank 9999 on host has not arrived", "ranks 0,2,4,6,8,10,12,14 and 4992 more wait in finalize",
        "of those that were looked at", "every rank has called init", "9996 more ranks are not waiting"};
    for (size_t kind = 0; kind < expected.size(); kind++) {
        Outcome outcome = run({{built("tests/scale/among_many"), "report", std::to_string(kind)}});
        EXPECT_THAT(outcome.out, HasSubstr(expected[kind]));
        EXPECT_THAT(outcome.out, Not(HasSubstr("deadlock")));
        EXPECT_LE(lines(outcome.out).size(), 16);
        EXPECT_LE(outcome.out.size(), 1000);
    }
}

TEST(Host, RanksShareTheSearchForEndedNeighbours)
{
    EXPECT_TRUE(succeeded(run_job({16, {built("tests/scale/among_many"), "idle"}})));
}

/* The wrapper hides the death from the launcher. */
TEST(Host, EveryRankNoticesADeath)
{
    Process job(
        command_for({12, {"sh", "-c", "\"$0\" dies; exec sleep 100", built("tests/scale/among_many")}}));
    for (int rank = 0; rank < 11; rank++)
        ASSERT_TRUE(job.await_output("[" + std::to_string(rank) + "] ")) << job.err();
    kill(job.pid(), SIGTERM);
    EXPECT_THAT(lines(job.finish().out),
                testing::Each(ContainsRegex("rank 11 on .* ended without finalizing")));
}

using FrontEnd = Shell;

TEST_F(FrontEnd, OneProgramsFinalizeDoesNotCountForTheNext)
{
    EXPECT_THAT(output_of("rdmarun -n 1 sh -c '\"$0\" counts; client init' " +
                          built("tests/scale/among_many") + " 2>&1 || true"),
                HasSubstr("exited without finalizing"));
}

/* With a copy for each host, the fence would take 24 * 12 MiB. */
TEST_F(FrontEnd, KeepsOneCopyOfAFence)
{
    install("rsh", "shift; exec sh -c \"$*\"");
    std::string peak = output_of(R"sh(
        export FRONT=$$
        exec rdmarun --rsh rsh -H "$(echo n{1..24} | tr ' ' ,)" sh -c 'client init fill=512 exchange finalize || exit
            [ $PMIX_RANK != 0 ] || awk "/VmHWM/ {print \$2}" /proc/$FRONT/status')sh");
    EXPECT_LE(std::stol(peak), 80 << 10);
}

} // namespace
