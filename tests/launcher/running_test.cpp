/* What surrounds a running job: other users, the ranks' children, the shell's state, and lost time. */
#include "tests/launcher/shell.h"

namespace
{

/* For scripts: `await CONDITION...` returns once that command succeeds. */
const std::string await = "await() { until \"$@\"; do sleep 0.02; done; }\n";

/* A remote shell that runs the agent here, as a process that is no fork of the front end. */
const std::string remote = "printf '#!/bin/sh\\nshift; exec \"$@\"' >hop; chmod +x hop; "
                           "remote_rdmarun() { rdmarun --rsh ./hop \"$@\"; }\n";

class OtherUsers : public Shell
{
protected:
    /* Starts a job whose ranks wait for the file "go" before init, and sets $uri and $port. */
    const std::string held_job = await + R"(
        rdmarun -n 2 sh -c 'echo "$PMIX_SERVER_URI4" >uri.$RDMARUN_RANK
                            until [ -e go ]; do sleep 0.02; done; exec client init exchange finalize' &
        job=$!; await test -s uri.0; uri=$(<uri.0); port=${uri##*:}
        )";
};

TEST_F(OtherUsers, AnotherUserIsHungUpOnAndDelaysNobody)
{
    std::string other = "setpriv --reuid=65534 --regid=65534 --clear-groups ";
    if (sh(other + "true").status != 0)
        GTEST_SKIP() << "only root can act as a second user";
    EXPECT_EQ(output_of("ulimit -n 40; " + held_job + other + R"(bash -c "
                  for _ in {1..2000}; do echo nonsense 2>&- >/dev/tcp/127.0.0.1/$port; done
                  exec 3</dev/tcp/127.0.0.1/$port; wc -c <&3"
                  touch go; wait $job)"),
              "0\n");
}

TEST_F(OtherUsers, AToolCannotAbortTheJob)
{
    EXPECT_EQ(output_of(held_job + "PMIX_RANK=0 SERVER=$uri client tool abort=9; touch go; wait $job"), "");
}

using Children = Shell;

TEST_F(Children, AreAwaitedAndNamedWhileTheyHoldAStream)
{
    install(
        "rank",
        "exec > >(exec sh -c 'until grep -q waiting errors; do sleep 0.1; done; gzip >out.gz'); seq 1000");
    EXPECT_EQ(output_of("rdmarun -n 1 rank 2>errors && zcat out.gz | wc -l"), "1000\n");
    EXPECT_THAT(output_of("cat errors"),
                ContainsRegex("rank 0 has ended; waiting for its child 'sh' .pid [0-9]+"));
}

TEST_F(Children, ThatHoldNoStreamAreNotAwaited)
{
    EXPECT_TRUE(succeeded(sh("rdmarun -n 1 sh -c 'sleep 100 >/dev/null 2>&1 & setsid sleep 100 &'")));
    EXPECT_THAT(survivors(), IsEmpty());
}

TEST_F(Children, OfAFailedRankHaveTheGracePeriod)
{
    Outcome outcome = sh("rdmarun -n 1 --grace 50 sh -c '{ sleep 1.3; echo late; } & exit 3'");
    EXPECT_EQ(outcome.status, 3);
    EXPECT_EQ(outcome.out, "late\n");
    expect_failure("rdmarun -n 1 --grace 0.1 sh -c 'sleep 100 & exit 3'", 3, ".* status 3");
}

TEST_F(Children, ThatOutliveTheirRankAreSuspendedAndStopped)
{
    install("rank", await + "(trap 'echo stopped; exit' TERM; await test ! -e /proc/$$; echo $BASHPID >pid\n"
                            " await false) 2>/dev/null &");
    EXPECT_EQ(sh(await + R"(set -m; rdmarun -n 1 --grace 100 rank &
        job=$!; set +m; await test -s pid; kill -TSTP $job
        await grep -q stopped /proc/$job/status
        family() { cat /proc/$(<pid)/task/*/children; echo $(<pid); }
        suspended() { for p in $(family); do grep -qs stopped /proc/$p/status && return; done; }
        await suspended; kill -CONT $job; kill $job; await test ! -e /proc/$job)")
                  .out,
              "stopped\n");
}

class Filters : public Shell
{
protected:
    /* Runs `script` as rank 0, until rank 1 fails. The grace period is longer than the test may last. */
    void fail_beside(const std::string &script, const std::string &grace = "1000") const
    {
        install("solver", "echo result; touch printed; exec sleep 100");
        install("healthy", script);
        install("failing", await + "await test -e printed; await test -e reading; exit 3");
        install("filter", "touch reading; exec \"$@\"");
        expect_failure("rm -f printed reading; rdmarun --grace " + grace + " healthy : failing >out", 3,
                       "rank 1 .* status 3");
    }
};

TEST_F(Filters, ReachTheEndOfTheirInputWhenAnotherRankFails)
{
    fail_beside("exec > >(filter gzip >log.gz); solver");
    EXPECT_EQ(output_of("zcat log.gz"), "result\n");
    fail_beside("solver | cat | filter sed s/^/0:/");
    EXPECT_EQ(output_of("cat out"), "0:result\n");
}

TEST_F(Filters, AreAwaitedThoughTheyHoldNoStream)
{
    fail_beside("exec &>log; solver | filter sh -c 'tac; sleep 0.2; echo end'");
    EXPECT_EQ(output_of("cat log"), "result\nend\n");
}

TEST_F(Filters, AreSignalledIfTheyRunOnWithoutInput)
{
    fail_beside("true | { trap 'echo stopped; exit' TERM; cat; touch reading; solver & wait; }", "3");
    EXPECT_EQ(output_of("cat out"), "result\nstopped\n");
}

TEST_F(Filters, DoNotIncludeTheMpiProgramOrReadersOfTheJobsInput)
{
    expect_failure("yes | rdmarun --grace 1000 sh -c 'sh -c \"touch ready; exec sleep 100\"; true' : "
                   "sh -c 'until [ -e ready ]; do sleep 0.02; done; exit 3'",
                   3, "rank 1 .* status 3");
    install("waiting", "true | checked");
    install("failing", await + "await grep -q stall: errors; exit 3");
    Outcome outcome = sh("rdmarun --grace 1000 --stall-after 0.1 waiting : failing 2>errors");
    EXPECT_EQ(outcome.status, 3) << outcome;
}

using Output = Shell;

TEST_F(Output, OfPythonSurvivesAFailure)
{
    scratch.write("rank.py", "import time; print('result'); open('printed', 'w'); time.sleep(100)");
    install("failing", await + "await test -e printed; exit 3");
    EXPECT_EQ(sh("unset PYTHONUNBUFFERED; rdmarun python3 rank.py : failing").out, "result\n");
}

TEST_F(Output, BuffersAreTurnedOffUnlessTheUserHasChosen)
{
    std::string job = " rdmarun -n 1 printenv PYTHONUNBUFFERED GFORTRAN_UNBUFFERED_PRECONNECTED";
    EXPECT_EQ(output_of("unset PYTHONUNBUFFERED GFORTRAN_UNBUFFERED_PRECONNECTED;" + job), "1\ny\n");
    EXPECT_EQ(output_of("PYTHONUNBUFFERED= GFORTRAN_UNBUFFERED_PRECONNECTED=n" + job), "\nn\n");
}

TEST_F(Output, KeepsItsLinesWholeAfterAZeroByte)
{
    install(
        "rank",
        R"(printf 'host\0\0\n'; for i in {1..2000}; do printf 'rank '; printf $RDMARUN_RANK; echo; done)");
    EXPECT_EQ(output_of("rdmarun -n 4 rank | grep -acx 'rank [0-3]'"), "8000\n");
}

TEST_F(Output, OfHealthyRanksSurvivesAFailureAndASlowReader)
{
    EXPECT_EQ(sh(await + R"(rdmarun sh -c 'seq 40000; printf unfinished; touch written; sleep 100' \
                       : sh -c 'until [ -e written ]; do sleep 0.02; done; touch failed; kill -9 $$' |
                 { await test -e failed; sleep 0.3; tail -n 2; })")
                  .out,
              "40000\nunfinished");
}

TEST_F(Output, IsAllWrittenAfterASignalWhileTheReaderTakesSome)
{
    EXPECT_EQ(sh(await + R"(mkfifo log
                 rdmarun -n 1 sh -c 'head -c 200000 /dev/zero; touch written; sleep 100' >log &
                 { await test -e written; kill $!
                   for _ in {1..15}; do dd bs=4096 count=1 status=none; sleep 0.1; done; cat; } <log | wc -c)")
                  .out,
              "200000\n");
}

TEST_F(Output, ThatIsBinaryGainsAndLosesNoByte)
{
    install("in-turn", await + R"(if ((RDMARUN_RANK == 0)); then
            printf 'a\0b'; await grep -q d out; printf '\ne'
        else
            await grep -q b out; printf 'c\0d'
        fi)");
    EXPECT_EQ(output_of("rdmarun -n 2 in-turn >out; tr '\\0' 0 <out"), "a0bc0d\ne");
}

TEST_F(Output, FilesMayOutnumberTheDescriptors)
{
    install("hop", "shift; exec \"$@\"");
    EXPECT_EQ(output_of("ulimit -n 64; rdmarun --rsh hop -H a:8,b:8,c:8,d:8 --output-file 'logs/%h/%R' "
                        "sh -c 'echo $RDMARUN_RANK; echo $RDMARUN_RANK >&2'; cat logs/*/*"),
              output_of("seq 0 31 | sed p"));
}

using Inheritance = Shell;

TEST_F(Inheritance, RanksHaveTheShellsDescriptors)
{
    EXPECT_EQ(output_of("echo one >file; rdmarun -n 1 bash -c 'cat - $0 <&3' <(echo two) 3<file"),
              "one\ntwo\n");
    EXPECT_EQ(output_of("rdmarun -n 2 bash -c 'echo $RDMARUN_RANK >&7' 7>>log; sort log"), "0\n1\n");
}

TEST_F(Inheritance, RanksHaveTheShellsLimitsMaskAndIgnoredSignals)
{
    install("state", "umask; ulimit -Sa; ulimit -Ha; grep -E '^Sig(Ign|Blk)' /proc/self/status");
    EXPECT_EQ(output_of("umask 027; ulimit -St 500; ulimit -Ht 900; ulimit -Sn 90; trap '' HUP USR2 PIPE;"
                        "state >direct; rdmarun -n 1 state | diff direct -"),
              "");
}

TEST_F(Inheritance, InputThatNoRankReadsIsLeft)
{
    EXPECT_EQ(output_of("seq 3 | while read -r n; do rdmarun -n 2 echo $n | uniq; done"), "1\n2\n3\n");
    EXPECT_EQ(
        output_of(remote + "seq 3 >list; { remote_rdmarun -H a sh -c 'read n; echo got $n'; cat; } <list"),
        "got 1\n2\n3\n");
    EXPECT_EQ(
        output_of(remote +
                  "truncate -s 5000000 data; { remote_rdmarun -H a head -c 7 >/dev/null; wc -c; } <data"),
        "4999993\n");
}

TEST_F(Inheritance, AnInputFileCanBeRewound)
{
    EXPECT_EQ(output_of("seq 3 >list; rdmarun -n 1 sh -c 'test -f /dev/stdin && tac' <list"), "3\n2\n1\n");
}

class Terminal : public Shell
{
protected:
    void SetUp() override
    {
        if (Outcome probe = sh("script -qec true /dev/null"); probe.status != 0)
            GTEST_SKIP() << "this machine gives no terminal: " << probe.err;
    }

    /* Runs `session` in a terminal, into which `keystrokes` types, and returns what the terminal showed. */
    std::string screen(const std::string &session, const std::string &keystrokes = "") const
    {
        install("session", await + remote + "tty >terminal; stty rows 31 cols 97\n" + session);
        return output_of(
            await + "rm -f over; { :; " + keystrokes +
            "\nawait test -e over; } | { script -qec session /dev/null; touch over; } | tr -d '\\r'");
    }
};

TEST_F(Terminal, RanksHaveOneOfTheUsersSize)
{
    install("sizes", "for fd in \"$@\"; do stty size <&$fd; done >size.$RDMARUN_RANK");
    EXPECT_EQ(screen("rdmarun sizes 0 2 : sh -c 'sizes 3 4 3<&1 4</dev/tty'; cat size.*"),
              "31 97\n31 97\n31 97\n31 97\n");
    EXPECT_EQ(screen("rdmarun -n 2 sh -c 'echo seen >/dev/tty' </dev/null &>/dev/null"), "seen\nseen\n");
}

TEST_F(Terminal, RanksLearnOfANewSize)
{
    install("rank", await + "trap 'stty size; exit' WINCH; touch ready; await false");
    EXPECT_EQ(screen("rdmarun -n 1 rank", "await test -e ready; stty -F $(<terminal) cols 50"), "31 50\n");
}

TEST_F(Terminal, InputIsEchoedOnceAndEndsWithCtrlD)
{
    for (std::string launcher : {"rdmarun -n 2", "remote_rdmarun -H a,b"})
        EXPECT_EQ(screen(launcher + " sh -c 'touch ready; tac; cat'; rm ready",
                         "await test -e ready; printf 'one\\ntwo\\n\\4\\4'"),
                  "one\ntwo\ntwo\none\n");
}

TEST_F(Terminal, TypedAheadInputIsReadLineByLineAndGoesOnAfterCtrlD)
{
    install("rank",
            await +
                "touch ready; await test -e typed; { head -n 1; head -n 1; cat; echo end; head -n 1; } >got");
    screen("rdmarun -n 1 rank", R"(await test -e ready; printf '1\n2\n3\n\0044\n'; sleep 0.2; touch typed)");
    EXPECT_EQ(output_of("cat got"), "1\n2\n3\nend\n4\n");
}

TEST_F(Terminal, APasswordIsNotEchoedAndTheModesComeBack)
{
    install("ask", "stty -echo </dev/tty; read -r word </dev/tty; echo ${#word}; kill -9 $$");
    EXPECT_EQ(screen("stty -g >before; touch ready; rdmarun true : ask 2>/dev/null; stty -g | cmp before",
                     "await test -e ready; silent() { stty -F $(<terminal) | grep -qw -- -echo; };"
                     "await silent; echo secret"),
              "6\n");
}

TEST_F(Terminal, AQuestionThatNobodyCanAnswerDoesNotHang)
{
    EXPECT_EQ(screen("rdmarun -n 2 sh -c 'read word </dev/tty || echo none' </dev/null"), "none\nnone\n");
}

class Limits : public Shell
{
protected:
    /* Follows the advice of the launcher's message, whose last number is a value that works. */
    void expect_advice_to_work(const std::string &option, const std::string &value) const
    {
        std::string job = "; rdmarun -n 2 true";
        Outcome outcome = sh("ulimit " + option + " " + value + job);
        ASSERT_EQ(outcome.status, 1) << outcome;
        ASSERT_THAT(outcome.err, HasSubstr("'ulimit " + option + "' is " + value));
        std::string advice = lines(outcome.err.substr(outcome.err.rfind(' '))).at(0);
        EXPECT_TRUE(succeeded(sh("ulimit " + option + advice + job)));
    }
};

TEST_F(Limits, TheLauncherNeedsLittle)
{
    SKIP_UNDER_COVERAGE("a process cannot write its counts under 'ulimit -f'");
    for (const char *limit : {"-s 64", "-f 0", "-t 5", "-v 200000", "-s 1000000 -v 200000"})
        EXPECT_TRUE(succeeded(sh(std::string("ulimit ") + limit + "; rdmarun -n 2 echo >/dev/null")))
            << limit;
}

TEST_F(Limits, OnMemoryAreNamedWithAValueThatWorks)
{
    expect_advice_to_work("-d", "4000");
    expect_advice_to_work("-v", "20000");
}

TEST_F(Limits, OnOpenFilesAreNamedOnceForFrontEndAndAgent)
{
    expect_failure("ulimit -n 12; rdmarun -n 2 true", 1, "this job needs 40 open files.*");
    EXPECT_TRUE(succeeded(sh("ulimit -n 40; rdmarun -n 2 client init exchange finalize")));
}

TEST_F(Limits, OnProcessesAreNamedWithAValueThatWorks)
{
    SKIP_UNDER_COVERAGE("a second user cannot write its counts");
    /* Root is not held to this limit, and any user of the machine has processes that would count. */
    std::string as = "setpriv --reuid=$((1000000 + $$)) --regid=65534 --clear-groups prlimit --nproc=";
    std::string job = " rdmarun -n 2 -wdir / true";
    if (sh(as + "99" + job).status != 0)
        GTEST_SKIP() << "only root can act as a second user, who must be able to reach the build";
    for (int limit = 1; limit <= 6; limit++)
        expect_failure((as + std::to_string(limit)).append(job), 1,
                       ".*'ulimit -u' is [1-6], and [12][0-9] would .*");
    EXPECT_TRUE(succeeded(sh(as + "16" + job)));
}

TEST_F(Limits, OnTheStackAreNamedAfterACrash)
{
    expect_failure("ulimit -c 0 -s 60; rdmarun -n 1 sh -c 'kill -SEGV $$'", 139,
                   "rank 0 .* signal 11 .*'ulimit -s' limits the stack to only 60 KiB.*");
}

TEST_F(Limits, ThatKillAreNamed)
{
    SKIP_UNDER_COVERAGE("a process cannot write its counts under 'ulimit -f'");
    expect_failure("ulimit -c 0 -f 1; rdmarun -n 1 truncate -s 1M big", 153,
                   "rank 0 .* signal 25 .*'ulimit -f' limits files to 1024 bytes.*");
    expect_failure("ulimit -f 1; rdmarun -n 1 seq 10000 >log", 1,
                   "cannot write to standard output: .*'ulimit -f' limits files to 1024 bytes.*");
    Outcome traced = sh("ulimit -f 100; rdmarun -n 1 --trace t true");
    EXPECT_EQ(traced.status, 1);
    EXPECT_THAT(traced.err, ContainsRegex("for its trace.*ulimit -f"));
    expect_failure("ulimit -t 1; rdmarun -n 1 sh -c 'while :; do :; done'", 137,
                   "rank 0 .* signal 9 .*'ulimit -t' limits CPU time to 1 s.*");
}

using Explanations = Shell;

TEST_F(Explanations, NameAMissingInterpreter)
{
    expect_failure("printf '#! /gone/python -u\\n' >moved; chmod +x moved; rdmarun -n 2 ./moved", 127,
                   ".*cannot run './moved': it needs the interpreter '/gone/python': No such.*");
    expect_failure("mkdir -p bin; mv moved bin; rdmarun -n 2 moved", 127, ".*interpreter '/gone/python'.*");
    expect_failure("printf '#!/bin/sh\\r\\n' >dos; chmod +x dos; rdmarun -n 2 dos", 127,
                   ".*cannot run 'dos': its #! line ends with a carriage return.*");
    expect_failure("sed s,/ld-linux,/no-linux, /bin/true >foreign; chmod +x foreign; rdmarun -n 1 ./foreign",
                   127, ".*it needs the interpreter '/.*/no-linux.*");
}

TEST_F(Explanations, GiveTheCrashedPidAndHowToSeeMore)
{
    std::string job = " rdmarun -n 1 sh -c 'ulimit -c 0; printf $$; kill -SEGV $$'";
    Outcome outcome = sh(job);
    EXPECT_THAT(outcome.err, HasSubstr("its pid was " + outcome.out + ", and --backtrace would show"));
    expect_failure("RCOLL_BACKTRACE=1" + job, 139, ".*; its pid was [0-9]+");
    expect_failure("RCOLL_BACKTRACE=yes" + job, 139, ".*; its pid was [0-9]+");
}

using Variables = Shell;

TEST_F(Variables, OfOtherLaunchersAreSetUnderTheirName)
{
    install(
        "show",
        "echo $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE $PMI_RANK/$PMI_SIZE "
        "$OMPI_COMM_WORLD_LOCAL_RANK/$OMPI_COMM_WORLD_LOCAL_SIZE $MPI_LOCALRANKID/$MPI_LOCALNRANKS$PMI_FD");
    EXPECT_THAT(lines(output_of(remote + "ln -s $(command -v rdmarun) mpiexec;"
                                         "PMI_FD=9 ./mpiexec --rsh ./hop -H a:1,b:2 show")),
                UnorderedElementsAre("0/3 0/3 0/1 0/1", "1/3 1/3 0/2 0/2", "2/3 2/3 1/2 1/2"));
    EXPECT_EQ(output_of("rdmarun -n 1 show"), "/ / / /\n");
}

TEST_F(Variables, OfSlurmDescribeTheRanksOwnNode)
{
    install("srun", R"([[ -z $SLURM_CPUS_PER_TASK$SLURM_TRES_PER_TASK ]] || exit
                       CUDA_VISIBLE_DEVICES=gpu-of-${*: -3:1} exec "${@: -2}")");
    install("show", "echo $CUDA_VISIBLE_DEVICES $SLURM_CPUS_PER_TASK");
    std::string job =
        "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n1,n2 SLURM_TASKS_PER_NODE=1,1 SLURM_CPUS_PER_TASK=4 "
        "SLURM_TRES_PER_TASK=cpu=4 CUDA_VISIBLE_DEVICES=gpu-of-n1 rdmarun ";
    EXPECT_EQ(output_of(job + "show | sort"), "gpu-of-n1 4\ngpu-of-n2 4\n");
    EXPECT_EQ(output_of(job + "-x CUDA_VISIBLE_DEVICES=7 show"), "7 4\n7 4\n");
}

TEST_F(Variables, OfSlurmSendOnlyItsOwnNodesThroughSrun)
{
    install("srun", R"(echo "${*: -3:1}" >>log; exec "${@: -2}")");
    EXPECT_EQ(output_of("export SLURM_JOB_ID=1; SLURM_JOB_NODELIST=n1,n2 rdmarun -H localhost,n2 true && "
                        "SLURM_JOB_NODELIST=localhost rdmarun true && cat log"),
              "n2\nlocalhost\n");
}

using Checkpoints = Shell;

TEST_F(Checkpoints, Sigusr2ReachesEveryRank)
{
    install("catches", "trap 'echo caught; exit 0' USR2; mkfifo idle$$; echo ready; while :; do read -t 0.05 "
                       "<>idle$$; done");
    EXPECT_EQ(output_of(await + R"(
        rdmarun -n 2 catches >out &
        ready() { [[ $(grep -c ready out) == 2 ]]; }
        await ready; kill -USR2 $!; wait $! && grep -c caught out)"),
              "2\n");
}

TEST_F(Checkpoints, Sigusr1ReachesThoseWhoExpectItAndKillsNobody)
{
    install("catches", "trap 'touch caught; exit' USR1; echo ready; while :; do sleep 0.05; done");
    install("wrapper", "trap 'echo wrapper ends' EXIT; \"$@\" || exit");
    install("unaware", "echo ready; until [[ -e caught && -e done ]]; do sleep 0.05; done");
    Outcome outcome = sh(await + R"(
        rdmarun wrapper catches : wrapper client sigwait=10 : wrapper unaware >out &
        ready() { [[ $(grep -c ready out) == 3 ]]; }
        await ready; kill -USR1 $!; await grep -q 'got signal 10' out; touch done; wait $!)");
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.err, HasSubstr("3 ranks"));
}

TEST_F(Checkpoints, Sigusr1ComesOnceWhetherOrNotAWrapperForwardsIt)
{
    /* Without the delay, a program that was sent two signals would often see them as one. */
    install("forwards", "mkfifo idle; trap 'read -t 0.05 <>idle; kill -USR1 $!; echo wrapper' USR1; \"$@\" & "
                        "until wait; do :; done");
    install("notes", "trap 'echo wrapper' USR1; \"$@\" & until wait; do :; done");
    install("count-signals", await + R"(rm -f out; rdmarun -n 1 $1 client count=10 >out &
        await grep -qs ready out; kill -USR1 $!; await grep -q wrapper out; await grep -q caught out
        kill -USR2 $(awk '/ready/ {print $2}' out); wait $!; grep -c caught out)");
    EXPECT_EQ(output_of("count-signals forwards"), "1\n");
    EXPECT_EQ(output_of("count-signals notes"), "1\n");
}

TEST_F(Checkpoints, Sigusr1SparesAProgramUnderValgrind)
{
    if (sh("command -v valgrind").status != 0)
        GTEST_SKIP() << "valgrind is not installed";
    install("late", await + "await test -e go; exec checked");
    EXPECT_EQ(output_of(await + R"(rdmarun --stall-after 0.1 valgrind -q --tool=none checked : late 2>errors &
                  await grep -qs stall: errors; kill -USR1 $!; await grep -q '2 ranks' errors; touch go; wait $!)"),
              "2 ranks agree\n");
}

using Suspension = Shell;

TEST_F(Suspension, DoesNotCountTowardsTheStartTimeout)
{
    install("slow-hop", await + "touch connecting; await test -e go; shift; exec \"$@\"");
    EXPECT_TRUE(succeeded(sh(await + R"(rdmarun --start-timeout 2 --rsh slow-hop -H a true &
        await test -e connecting; kill -STOP $!; sleep 2.1; kill -CONT $!; sleep 0.1; touch go; wait $!)")));
}

TEST_F(Suspension, IsNotReportedAsAStall)
{
    install("rank",
            await + "echo $$ >pid.$RDMARUN_RANK; ((RDMARUN_RANK == 0)) || await test -e go; exec checked");
    Outcome outcome = sh(await + R"(set -m; rdmarun -n 2 --stall-after 3 rank &
        job=$!; set +m; await test -s pid.0; await grep -qs rcoll-record /proc/$(<pid.0)/maps
        kill -TSTP $job; sleep 3; kill -CONT $job; sleep 0.6; touch go; await test ! -e /proc/$job)");
    EXPECT_EQ(outcome.out, "2 ranks agree\n");
    EXPECT_THAT(outcome.err, testing::Not(HasSubstr("stall:")));
}

TEST_F(Suspension, DoesNotCountTowardsTheGracePeriod)
{
    install("rank", await + "trap 'touch saving; await test -e go; echo saved; exit' TERM; touch ready\n"
                            "while :; do sleep 0.02; done 2>/dev/null");
    EXPECT_EQ(sh(await + R"(set -m; rdmarun -n 1 --grace 2 rank &
        job=$!; set +m; await test -e ready; kill $job; await test -e saving
        kill -TSTP $job; sleep 2.1; kill -CONT $job; touch go; await test ! -e /proc/$job)")
                  .out,
              "saved\n");
}

/* The agents give up after twice RCOLL_SILENCE_TIMEOUT. */
TEST_F(Suspension, IsDistinguishedFromAHostBeingCutOff)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    install("rank", "trap 'touch $1.ended; exit' TERM; echo $PPID >$1.agent; echo $$ >$1.pid; $2 & wait");
    install("start", await + R"sh(mkdir $1; cd $1
        RCOLL_SILENCE_TIMEOUT=2 rdmarun --rsh tcp-shell -H a rank ../$1 "$2" >/dev/null &
        await test -s ../$1.pid; echo $! $(<client-pid) >../$1.front)sh");
    /* All wait at once. One stopped job has filled its connection with output, and one is silent. */
    EXPECT_EQ(
        output_of(await + R"sh(start full yes; start quiet 'sleep 100'; kill -STOP $(cat *.front); sleep 1
                  unshare --net sh -c 'ip link set lo up; start cut "sleep 100"; ip link set lo down'
                  await test -e cut.ended; await test ! -e /proc/$(<cut.pid)
                  echo *.ended; kill -KILL $(cat *.front cut.agent))sh"),
        "cut.ended\n");
}

} // namespace
