/* What concerns a job as a whole: start-up, strangers, its status and trace, and chaos. */
#include "tests/failures/jobs.h"

#include <array>
#include <csignal>
#include <filesystem>

namespace failures
{
namespace
{

using support::built;
using support::run;
using testing::ElementsAre;

/* ---- Start-up ---- */

TEST(StartUp, RefusesUnequalVersions)
{
    Outcome outcome = run(job(2, {"interposer", "newer"}, "shm"));
    EXPECT_EQ(outcome.status, 3);
    EXPECT_THAT(outcome.out,
                ContainsRegex("SETTING: rank 1 on [^ ]+ runs another version of rcoll.*install the same"));
}

TEST(StartUp, TimesOutWhenARankStopsInItsPmixHandshake)
{
    Outcome outcome = run(job(2, {"interposer", "mute"}, "shm", {"--timeout", "0.5"}));
    EXPECT_THAT(outcome.status, testing::AnyOf(1, 3));
    EXPECT_THAT(outcome.out + outcome.err,
                ContainsRegex("rank 1 timed out in init.*stopped|timed out.*init; rank 1"));
}

TEST(StartUp, DropsStrangersAtEveryListener)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    for (const char *transport : {"shm", "tcp"})
        EXPECT_TRUE(succeeded(
            run(job(3, {"interposer", "strangers"}, transport, {"-x", "RCOLL_CONNECT_TIMEOUT=3600"}))));
}

TEST(Frames, FuzzingFindsNoFault)
{
    std::string target = built("tests/failures/fuzz_frames");
    if (!std::filesystem::exists(target))
        GTEST_SKIP() << "clang with libFuzzer was not found when the build was configured";
    support::Scratch scratch;
    Outcome outcome = run({{target, "-seed=1", "-max_len=256",
                            support::full_run() ? "-max_total_time=40" : "-max_total_time=3"},
                           {},
                           "",
                           scratch.path()});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.err, ContainsRegex("Done [0-9]+ runs"));
}

/* ---- Status and trace ---- */

/* A private network hides every other job. */
TEST(Status, ShowsTheSameViewToAnotherTerminalAndOnASignal)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    support::Scratch scratch;
    support::Command script = {{"sh", "-ec", R"(
        "$0" --status
        "$0" -n 3 "$1" allreduce late released >/dev/null 2>err & job=$!
        until "$0" --status >view; grep -q 'ranks 0-1 wait in allreduce' view; do sleep 0.1; done
        kill -USR1 $job
        until [ -s err ]; do sleep 0.1; done
        touch released; wait $job
        "$0" --status; echo $job)",
                                built("launcher/rdmarun"), built("tests/failures/absent")}};
    script.directory = scratch.path();
    script.private_network = true;
    Outcome outcome = run(script);
    ASSERT_TRUE(succeeded(outcome));
    Words said = lines_with(outcome.out, "");
    ASSERT_THAT(said, ElementsAre(HasSubstr("no job of yours"), HasSubstr("no job of yours"), testing::_));
    for (const char *file : {"view", "err"})
        EXPECT_THAT(
            lines_with(support::read_file(scratch / file), ""),
            ElementsAre(ContainsRegex("job " + said[2] + " .*absent, 3 ranks\\): rank [01] has waited"),
                        ContainsRegex("rank 2 on .* has not arrived: it last called barrier"),
                        "  ranks 0-1 wait in allreduce(8 x int32, sum), call 2 on world"));
}

/* No rank leaves a barrier before the last has entered it, which tests the clocks. */
void expect_trace_of_latecomer(const std::string &transport, int ranks, const Words &wrapper,
                               const char *slack_us)
{
    support::Scratch scratch;
    Outcome outcome =
        run(job(ranks, {"interposer", "latecomer"}, transport, {"--trace", scratch / "trace.json"}, wrapper));
    ASSERT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.err,
                ContainsRegex("\n  barrier +" + std::to_string(2 * ranks) + " +[0-9.]+ +[0-9.]+\n"));
    EXPECT_THAT(outcome.err, ContainsRegex("\n  ibarrier +" + std::to_string(ranks) + " "));
    EXPECT_THAT(
        outcome.err,
        ContainsRegex("rank 1 on [^ ]+ kept the others waiting for [0-9.]+ s, and came last to [2-4] of 4"));
    EXPECT_TRUE(succeeded(run({{"python3", "-c", R"(
import json, sys
events = json.load(open(sys.argv[1]))["traceEvents"]
ranks, slack = int(sys.argv[2]), float(sys.argv[3])
phases = [event["ph"] for event in events]
assert phases.count("M") == ranks and phases.count("b") == phases.count("e") == ranks, phases
for number in 3, 4:
    calls = [e for e in events if e["ph"] == "X" and e["args"]["call"] == f"barrier(), call {number} on world"]
    assert len(calls) == ranks, calls
    assert max(e["ts"] for e in calls) <= min(e["ts"] + e["dur"] for e in calls) + slack, calls
)",
                                scratch / "trace.json", std::to_string(ranks), slack_us}})));
}

TEST(Trace, ShowsEveryCallAndWhoWasLate)
{
    expect_trace_of_latecomer("shm", 3, {}, "0.01");
}

TEST(Trace, OutlivesAKilledRank)
{
    support::Scratch scratch;
    Outcome outcome =
        run(job(2, {"absent", "allreduce", "dies"}, "shm", {"--trace", scratch / "trace.json"}));
    EXPECT_EQ(outcome.status, 137);
    EXPECT_THAT(support::read_file(scratch / "trace.json"),
                ContainsRegex("\"pid\":2,[^\n]*barrier\\(\\), call 1"));
}

TEST(Trace, SaysWhenTheFileCannotBeWritten)
{
    Outcome outcome = run(job(1, {"interposer", "plain"}, "shm", {"--trace", "/dev/null/trace"}));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(outcome.err, "rdmarun: --trace: cannot write to '/dev/null/trace': Not a directory\n");
    outcome = run(job(1, {"interposer", "plain"}, "shm", {"--trace", "/dev/full"}));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("cannot write to '/dev/full'"));
}

/* ---- Chaos ---- */

class Chaos : public OnEachPath
{
protected:
    static const char *fault_of(int seed)
    {
        return std::array{"killed", "paused", "killed", "stopped"}.at(seed % 4);
    }

    /* A rank that stops in finalize may hold up nobody, so a permanent stop is never placed there. */
    static support::Command job_with_fault(int seed)
    {
        std::string fault = fault_of(seed);
        int phase = std::array{2, 1, 3, 2, 0}.at(seed / 4 % 5 == 0 ? seed % 4 / 2 : seed / 4 % 5);
        /* The survivors of a kill get all the time that they could need to exit by themselves. */
        Words options = {"--grace", fault == "killed" ? "20" : "1"};
        if (fault == "stopped")
            options.insert(options.end(), {"--timeout", support::in_guest() ? "8" : "2"});
        return job(support::in_guest() ? 2 : 2 + seed % 3,
                   {"chaos", std::to_string(seed), fault,
                    std::to_string(fault == "stopped" && phase == 3 ? 2 : phase)},
                   GetParam(), options);
    }

    static void check_outcome(int seed, const Outcome &outcome)
    {
        std::string fault = fault_of(seed);
        SCOPED_TRACE("seed " + std::to_string(seed) + ", " + fault + "\n" + testing::PrintToString(outcome));
        EXPECT_FALSE(outcome.timed_out);
        EXPECT_THAT(outcome.out, Not(HasSubstr("wrong result")));
        Words victim = lines_with(outcome.out, "victim ");
        Words messages = lines_with(outcome.err, "");
        if (fault == "paused") {
            EXPECT_EQ(outcome.status, 0);
            EXPECT_THAT(messages, ElementsAre());
        } else if (fault == "stopped") {
            /* The launcher steps in if the victim holds up PMIx. */
            EXPECT_THAT(outcome.status, testing::AnyOf(1, 3));
            EXPECT_THAT(messages, ElementsAre(HasSubstr(outcome.status == 3 ? "exited with status 3"
                                                                            : "timed out in init")));
        } else {
            ASSERT_EQ(victim.size(), 1);
            EXPECT_EQ(outcome.status, 137);
            EXPECT_THAT(messages, ElementsAre(ContainsRegex("rank " + victim[0].substr(7) +
                                                            " on .* killed by signal 9")));
            for (const std::string &survivor : lines_with(outcome.out, "survivor "))
                EXPECT_THAT(outcome.out, HasSubstr("exiting " + survivor.substr(9) + "\n"))
                    << survivor << " hung";
        }
        for (const std::string &line : support::in_guest() ? Words{} : lines_with(outcome.out, "process "))
            EXPECT_NE(kill(std::stoi(line.substr(8)), 0), 0) << line << " is left";
    }

    /* The last line shows that ssh and every query before it worked. */
    static void expect_nothing_left_on(const std::string &guest)
    {
        Outcome outcome = run({{"ssh", guest, R"(set -e
            grep -lsx chaos /proc/[0-9]*/comm || true
            ls -A /dev/shm
            queue_pairs=$(rdma resource show qp)
            echo "$queue_pairs" | grep -w RC || true
            echo checked)"}});
        EXPECT_TRUE(succeeded(outcome)) << guest;
        EXPECT_EQ(outcome.out, "checked\n") << guest;
    }
};

TEST_P(Chaos, LeavesNoHangWrongResultOrProcess)
{
    int runs = support::in_guest() ? (support::full_run() ? 20 : 4) : (support::full_run() ? 200 : 20);
    int at_once = support::in_guest() ? 2 : 10;
    for (int first = 0; first < runs; first += at_once) {
        std::list<Process> jobs;
        for (int seed = first; seed < first + at_once; seed++)
            jobs.emplace_back(job_with_fault(seed));
        int seed = first;
        for (Process &running : jobs)
            check_outcome(seed++, running.finish());
    }
    if (support::in_guest()) {
        expect_nothing_left_on("node0");
        expect_nothing_left_on("node1");
    }
}

ON_EACH_PATH(Chaos);

/* ---- Between two guests ---- */

class Guests : public testing::Test
{
protected:
    void SetUp() override
    {
        if (!support::in_guest())
            GTEST_SKIP() << "this runs in the guests' own pass";
    }

    void TearDown() override
    {
        if (support::in_guest())
            run({{"ssh", "node1", "ip rule del priority 1"}});
    }

    /* Cuts node1's TCP, but for ssh. */
    static void cut_tcp(const std::string &how)
    {
        ASSERT_TRUE(succeeded(
            run({{"ssh", "node1",
                  "ip rule add priority 1 to 10.77.0.1 ipproto 6 sport 23-65534 dport 23-65534 " + how}})));
    }
};

TEST_F(Guests, ASilentHostIsNoticedByARankThatOnlyReceives)
{
    Process running(job(2, {"absent", "chain", "late", "/never"}, "tcp", {"-x", "RCOLL_SILENCE_TIMEOUT=4"}));
    ASSERT_TRUE(running.await_output("absent "));
    cut_tcp("blackhole");
    Outcome outcome = running.finish();
    EXPECT_EQ(outcome.status, 3);
    EXPECT_THAT(outcome.out,
                ContainsRegex("0 PEER: rank 1 on node1 no longer answers over TCP from .*10.77.0.1 "
                              ".*its host or the path is down"));
}

TEST_F(Guests, NoRouteIsNamedWithItsRemedy)
{
    cut_tcp("unreachable");
    Outcome outcome = run(job(2, {"interposer", "plain"}, "tcp", {"-x", "RCOLL_CONNECT_TIMEOUT=3"}));
    EXPECT_EQ(outcome.status, 3);
    EXPECT_THAT(outcome.out,
                ContainsRegex("rank 1 on node1: cannot reach rank 0 on node0 at .*check routes"));
}

/* A guest's clock starts when it boots, and a time namespace sets them an hour further apart. */
TEST_F(Guests, ATraceAlignsTheHostsClocks)
{
    expect_trace_of_latecomer(
        "rdma", 2, {"sh", "-c", R"(exec unshare --time --fork --monotonic $((PMIX_RANK * 3600)) "$@")", "sh"},
        "50000");
}

/* ---- The manual ---- */

TEST(Manual, ListsTheSettingsAsTheTableHasThem)
{
    Outcome table = run({{built("tests/failures/settings_page")}});
    ASSERT_THAT(table.out, HasSubstr("| `RCOLL_TIMEOUT` |"));
    EXPECT_THAT(support::read_file(support::source("docs/settings.md")),
                testing::EndsWith("\n\n" + table.out))
        << "replace the table in docs/settings.md with what tests/failures/settings_page prints";
}

} // namespace
} // namespace failures
