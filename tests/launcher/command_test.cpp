/* rdmarun as an ordinary command: its status, streams and signals, and what it serves through PMIx. */
#include "tests/launcher/shell.h"

namespace
{

using Status = Shell;

TEST_F(Status, IsZeroWhenAllSucceedWithoutPmix)
{
    EXPECT_EQ(output_of("rdmarun -n 3 echo hello 2>&1"), "hello\nhello\nhello\n");
}

TEST_F(Status, IsThatOfTheFirstFailure)
{
    expect_failure("rdmarun sleep 100 : sh -c 'exit 7' : sleep 100", 7, "rank 1 on .* exited with status 7");
    expect_failure("rdmarun -n 3 client init 2:raise=9 sleep=100000", 137,
                   "rank 2 on .* killed by signal 9.*");
    expect_failure("rdmarun -n 3 client init exchange finalize 1:exit=4", 4, "rank 1 on .* status 4");
    expect_nothing_left();
}

TEST_F(Status, TellsAMissingProgramFromOneThatCannotRun)
{
    expect_failure("rdmarun -n 4 no-such-program", 127, ".*cannot run 'no-such-program': No such file.*");
    /* Root may search any folder, unless it gives that up. */
    expect_failure(
        "mkdir -m 0 locked; [ -x locked ] && plain='setpriv --bounding-set=-dac_override,-dac_read_search';"
        "PATH=$PWD/locked:$PATH $plain rdmarun no-such-program; status=$?; rmdir locked; exit $status",
        127, ".*cannot run 'no-such-program': No such file.*");
    expect_failure("touch data; rdmarun -n 4 ./data", 126, ".*cannot run './data': Permission denied");
    expect_failure("rdmarun -n 4 -wdir /no/where true", 126,
                   ".*cannot enter the folder '/no/where': No such.*");
}

TEST_F(Status, IsNeverZeroAfterAnAbort)
{
    expect_failure("rdmarun -n 4 client init abort=7 exit=0", 7,
                   ".* aborted with status 7: the matrix is singular");
    expect_failure("rdmarun -n 2 client init 1:abort=0 finalize", 1, "rank 1 .* aborted with status 0: .*");
    expect_failure("rdmarun -n 2 client init 1:abort=256 finalize", 1,
                   "rank 1 .* aborted with status 256: .*");
    expect_failure("rdmarun -n 2 client init 1:abort=3 1:raise=6 sleep=100000", 3, "rank 1 .* aborted .*");
}

TEST_F(Status, NamesARankThatLeavesOthersWaiting)
{
    expect_failure("rdmarun -n 3 client 1:exit=0 sleep=200 init fence", 1,
                   "rank 1 .* without initializing.*");
    expect_failure("rdmarun -n 3 client 1:sleep=200 1:exit=0 init fence", 1,
                   "rank 1 .* without initializing.*");
    expect_failure("rdmarun -n 3 client init 1:exit=0 sleep=100000", 1, "rank 1 .* without finalizing");
    expect_failure(
        "rdmarun sh -c 'client init fence finalize; client init fence' : client init fence finalize", 1,
        "rank 1 .* without initializing again, but rank 0 needs it");
}

TEST_F(Status, BlamesTheRankThatDiedNotThoseThatSawIt)
{
    for (int round = 0; round < 10; round++) {
        expect_failure("rdmarun -n 4 client init exchange 2:raise=9 fence abort=1", 137,
                       "rank 2 .* signal 9 .*");
        expect_failure("rdmarun -n 4 client init exchange 2:raise=15 fence exit=1", 143,
                       "rank 2 .* signal 15 .*");
    }
}

TEST_F(Status, ComesAfterTheRanksLastOutput)
{
    Outcome outcome = sh(R"(rdmarun -n 1 sh -c 'seq 100000; printf last >&2; kill -9 $$' 2>&1 | tail -n 3)");
    EXPECT_EQ(outcome.status, 137);
    EXPECT_THAT(outcome.out, MatchesRegex("100000\nlast\nrdmarun: rank 0 .* signal 9 .*"));
}

using Pmix = Shell;

TEST_F(Pmix, DescribesTheJobAndServesFences)
{
    EXPECT_THAT(lines(output_of("rdmarun -H localhost client init describe exchange lookup exchange finalize "
                                ": -n 2 client init describe exchange lookup exchange finalize")),
                UnorderedElementsAre("rank 0 of 3, program 0, local 0 of 3 on localhost",
                                     "rank 1 of 3, program 1, local 1 of 3 on localhost",
                                     "rank 2 of 3, program 1, local 2 of 3 on localhost"));
}

TEST_F(Pmix, ServesManyRanks)
{
    EXPECT_TRUE(succeeded(sh("rdmarun -n 64 client init exchange finalize")));
}

TEST_F(Pmix, ServesProgramsThatAScriptRunsInTurn)
{
    EXPECT_EQ(output_of("rdmarun -n 4 sh -c 'checked; checked; checked'"),
              "4 ranks agree\n4 ranks agree\n4 ranks agree\n");
}

TEST_F(Pmix, ARankMayStartTheNextProgramWhileAnotherIsInTheLast)
{
    EXPECT_EQ(output_of("rdmarun -n 3 sh -c 'client init fence 1:sleep=500 finalize; checked'"),
              "3 ranks agree\n");

    Outcome outcome =
        sh("rdmarun -n 2 --timeout 0.3 sh -c 'client init fence 1:sleep=100000 finalize; checked'");
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.err, ContainsRegex("rank 0 timed out .* has not reached this program"));
}

TEST_F(Pmix, ServesOtherLibrariesInTurnIfTheScriptKeepsThemApart)
{
    install("in-turn", "client init fence finalize && touch left.$RDMARUN_RANK || exit\n"
                       "until [ -e left.0 ] && [ -e left.1 ]; do sleep 0.01; done\n"
                       "client init fence finalize");
    EXPECT_TRUE(succeeded(sh("rdmarun -n 2 in-turn")));
}

TEST_F(Pmix, ARankMayLaunchAJobOfItsOwn)
{
    EXPECT_EQ(lines(output_of("rdmarun -n 2 rdmarun -n 3 client init describe exchange finalize")).size(),
              6U);
}

using Streams = Shell;

TEST_F(Streams, InputReachesRankZeroExactly)
{
    EXPECT_TRUE(succeeded(sh("head -c 20000001 /dev/urandom >data; rdmarun -n 3 cat <data | cmp - data && "
                             "cat data | rdmarun -n 1 cat | cmp - data")));
}

TEST_F(Streams, InputIsReadNoFasterThanTheRankReads)
{
    std::string left = output_of("truncate -s 100M data; { rdmarun -n 1 sleep 0.2; wc -c; } <data");
    EXPECT_GT(std::stol(left), 99L << 20);
}

TEST_F(Streams, MayBeEndlessOrClosed)
{
    EXPECT_EQ(output_of("rdmarun -n 2 head -n 1 < <(yes)"), "y\n");
    EXPECT_EQ(output_of("rdmarun -n 2 cat <&- && rdmarun -n 2 echo unseen >&- 2>&-"), "");
}

TEST_F(Streams, LinesOfDifferentRanksNeverMix)
{
    install("lines", R"(line=$(head -c "$1" /dev/zero | tr '\0' "$RDMARUN_RANK")
                        for ((i = 0; i < $2; i++)); do echo "$line"; done | dd bs=777 status=none >&"$3")");
    for (auto [length, count] : {std::pair{100, 3000}, {300000, 5}}) {
        std::string rank = "lines " + std::to_string(length) + " " + std::to_string(count);
        std::string script = "rdmarun -n 2 ";
        script.append(rank).append(" 1 : -n 2 ").append(rank).append(" 2 2>&1 | { sleep 0.7; cat; }");
        support::Words got = lines(output_of(script));
        EXPECT_EQ(got.size(), 4U * count);
        for (char digit : {'0', '1', '2', '3'})
            EXPECT_EQ(std::count(got.begin(), got.end(), std::string(length, digit)), count);
    }
}

TEST_F(Streams, ALineThatStdioCutIsKeptWhole)
{
    install("cut-line", "head -c 4096 /dev/zero | tr '\\0' a; touch cut\n"
                        "until grep -q other out; do sleep 0.02; done; echo b");
    install("other", "until [[ -e cut ]]; do sleep 0.02; done; sleep 0.7; echo other");
    EXPECT_THAT(lines(output_of("rdmarun cut-line : other >out; cat out")),
                UnorderedElementsAre("other", std::string(4096, 'a') + "b"));
}

TEST_F(Streams, AnUnfinishedLastLineIsEndedOnlyForAnotherRank)
{
    EXPECT_EQ(output_of("rdmarun -n 2 printf end"), "end\nend");
}

TEST_F(Streams, APromptAppears)
{
    Process job(command(
        R"(mkfifo answer; rdmarun sh -c 'printf "Name? "; read name; echo "$name"' : true <>answer)"));
    ASSERT_TRUE(job.await_output("Name? "));
    std::ofstream(scratch / "answer") << "solver\n";
    EXPECT_EQ(job.finish().out, "Name? solver\n");
}

TEST_F(Streams, AreTaggedOnRequest)
{
    Outcome outcome = sh(R"(rdmarun -n 2 --tag-output sh -c 'printf "a\n\nb\n"; echo c >&2')");
    EXPECT_THAT(lines(outcome.out), UnorderedElementsAre("[0] a", "[0] ", "[0] b", "[1] a", "[1] ", "[1] b"));
    EXPECT_THAT(lines(outcome.err), UnorderedElementsAre("[0] c", "[1] c"));
}

TEST_F(Streams, RanksSeeATerminalOnlyIfTheUserHasOne)
{
    if (Outcome probe = sh("script -qec true /dev/null"); probe.status != 0)
        GTEST_SKIP() << "this machine gives no terminal: " << probe.err;
    install("probe", "if [[ -t 1 ]]; then echo terminal; else echo plain; fi");
    EXPECT_EQ(output_of("script -qec 'rdmarun -n 1 probe' /dev/null"), "terminal\r\n");
    EXPECT_EQ(output_of("rdmarun -n 1 probe"), "plain\n");
}

TEST_F(Streams, AClosedReaderEndsTheJobQuietly)
{
    Outcome outcome = sh("rdmarun -n 2 yes | head -n 1");
    EXPECT_EQ(outcome.status, 141);
    EXPECT_EQ(outcome.out + outcome.err, "y\n");
    expect_nothing_left();
}

TEST_F(Streams, AFullDiskIsAFailure)
{
    expect_failure("rdmarun -n 2 echo result >/dev/full", 1, "cannot write to standard output: No space.*");
}

TEST_F(Streams, AStalledReaderHoldsTheRanksBackButNotSignals)
{
    Process job(command("mkfifo stalled; exec rdmarun -n 2 sh -c 'echo ready $$ >&2; exec yes' 1<>stalled"));
    ASSERT_TRUE(job.await_output("ready "));
    std::this_thread::sleep_for(std::chrono::seconds(1));
    std::string io = read_quietly("/proc/" + std::to_string(std::stoi(job.err().substr(6))) + "/io");
    EXPECT_LT(std::stol(io.substr(io.find("wchar:") + 6)), 2 << 20);
    kill(job.pid(), SIGTERM);
    Outcome outcome = job.finish();
    EXPECT_FALSE(outcome.timed_out);
    EXPECT_EQ(outcome.status, 143);
    EXPECT_THAT(outcome.err, HasSubstr("rdmarun: the job was stopped by signal 15"));
}

TEST_F(Streams, AChildOfARankMayFinishWriting)
{
    EXPECT_EQ(output_of("rdmarun -n 1 sh -c '{ sleep 0.1; echo late; } &'"), "late\n");
}

class Signals : public Shell
{
protected:
    static void await_ranks(const Process &job)
    {
        ASSERT_TRUE(job.await_output("ready 0") && job.await_output("ready 1")) << job.err();
    }

    static pid_t parent_of(pid_t pid)
    {
        std::string status = read_quietly("/proc/" + std::to_string(pid) + "/status");
        return std::stoi(status.substr(status.find("PPid:") + 5));
    }

    /* Each rank leaves a daemon that ignores signals, and says who it is. */
    support::Command job_with_daemons() const
    {
        install("rank", R"(trap '' TERM HUP INT; (setsid sh -c 'sleep 100 & sleep 100' &)
                           echo "$$ ready $RDMARUN_RANK"; exec client init sleep=100000)");
        return command("exec rdmarun --grace 0.2 -n 2 rank");
    }
};

TEST_F(Signals, ReachTheRanksAsThemselvesWithTimeToReact)
{
    install("rank",
            R"(trap 'sleep 0.3; echo saved on INT; exit' INT; trap 'sleep 0.3; echo saved on TERM; exit' TERM
                       echo "ready $RDMARUN_RANK"; while :; do sleep 0.05; done 2>/dev/null)");
    for (auto [number, name] : {std::pair{SIGINT, "INT"}, {SIGTERM, "TERM"}}) {
        Process job(command("exec env --default-signal rdmarun -n 2 --grace 30 rank"));
        await_ranks(job);
        kill(-job.pid(), number);
        Outcome outcome = job.finish();
        EXPECT_EQ(outcome.status, 128 + number);
        EXPECT_THAT(lines(outcome.out), testing::Contains(std::string("saved on ") + name).Times(2));
    }
}

TEST_F(Signals, ASecondInterruptKills)
{
    Process job(command(R"(exec env --default-signal rdmarun -n 2 --grace 1000 \
                           sh -c 'trap "echo ignored" INT; echo ready $RDMARUN_RANK; while :; do sleep 1; done')"));
    await_ranks(job);
    kill(job.pid(), SIGINT);
    ASSERT_TRUE(job.await_output("ignored"));
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    kill(job.pid(), SIGINT);
    EXPECT_FALSE(job.finish().timed_out);
}

TEST_F(Signals, AHangUpIsIgnoredUnderNohup)
{
    Process job(command("exec nohup rdmarun -n 2 sh -c 'echo ready $RDMARUN_RANK; "
                        "until [ -e go ]; do sleep 0.02; done; sleep 0.2'"));
    await_ranks(job);
    kill(-job.pid(), SIGHUP);
    scratch.write("go", "");
    EXPECT_TRUE(succeeded(job.finish()));
}

TEST_F(Signals, SuspendAndResumeTheRanks)
{
    Process job(command(
        "exec env --default-signal rdmarun -n 2 sh -c 'echo $$ ready $RDMARUN_RANK; exec sleep 100'"));
    await_ranks(job);
    std::string status = "/proc/" + std::to_string(std::stoi(job.out())) + "/status";
    auto stopped = [&] { return read_quietly(status).find("(stopped)") != std::string::npos; };
    kill(job.pid(), SIGTSTP);
    EXPECT_TRUE(soon(stopped));
    EXPECT_TRUE(soon([&] {
        kill(job.pid(), SIGCONT);
        return !stopped();
    }));
}

TEST_F(Signals, NothingRemainsWhoeverIsKilled)
{
    struct Case {
        int generations; /* above a rank: 1 is the agent, 2 its keeper, 3 the front end */
        int signal;
        int status;
        const char *message;
    };
    for (Case kill_case :
         {Case{3, SIGTERM, 143, "stopped by signal 15"}, Case{3, SIGKILL, 137, ""},
          Case{2, SIGKILL, 1, "lost the agent"},
          Case{1, SIGKILL, 1, "lost the agent: the agent was killed by signal 9"},
          Case{1, SIGTERM, 143, "the agent got signal 15"}, Case{0, SIGKILL, 137, "killed by signal 9"}}) {
        SCOPED_TRACE(testing::Message()
                     << "signal " << kill_case.signal << " to generation " << kill_case.generations);
        Process job(job_with_daemons());
        await_ranks(job);
        EXPECT_TRUE(soon([&] { return survivors().size() >= 7; })) << "the daemons never started";
        pid_t victim = std::stoi(job.out());
        for (int i = 0; i < kill_case.generations; i++)
            victim = parent_of(victim);
        kill(victim, kill_case.signal);
        expect_nothing_left();
        Outcome outcome = job.finish();
        EXPECT_EQ(outcome.status, kill_case.status);
        EXPECT_THAT(outcome.err, HasSubstr(kill_case.message));
        EXPECT_EQ(output_of("ls -A"), "bin\n");
    }
}

TEST_F(Signals, TheKeeperDoesNotMatchAKillByCommandLine)
{
    EXPECT_EQ(
        output_of(
            R"(rdmarun -n 1 sh -c 'tr -d "\0" </proc/$(awk "/PPid/ {print \$2}" /proc/$PPID/status)/cmdline')"),
        "rcoll-keeper");
}

TEST_F(Signals, NoDaemonOutlivesASuccessfulJob)
{
    EXPECT_TRUE(succeeded(sh("rdmarun -n 2 sh -c 'setsid sleep 100 &'")));
    EXPECT_THAT(survivors(), IsEmpty());
}

} // namespace
