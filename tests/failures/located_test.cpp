/* Errors, stall notices and traces say where in the program something went wrong. */
#include "tests/failures/jobs.h"

#include <csignal>
#include <mpi.h>
#include <regex>

namespace failures
{
namespace
{

using support::run;

TEST(Stack, OfAFatalErrorStartsAtTheCaller)
{
    Outcome outcome = run(job(2, {"located", "fail", "argument"}, "shm"));
    EXPECT_EQ(outcome.status, MPI_ERR_RANK);
    EXPECT_THAT(outcome.err,
                ContainsRegex("MPI_Send: [^\n]*\n  #0 exchange_halo[^ ]* at located.c:[0-9]+\n"));
    EXPECT_EQ(lines_with(outcome.err, "#0").size(), 1) << outcome;
}

TEST(Stack, AFatalErrorStopsInADebugger)
{
    if (run({{"sh", "-c", "command -v gdb"}}).status != 0)
        GTEST_SKIP() << "gdb is not installed";
    Outcome outcome =
        run({{"gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "run", "-ex", "backtrace",
              "--args", support::built("tests/failures/located"), "fail", "argument"}});
    EXPECT_THAT(outcome.out, ContainsRegex("SIGTRAP.*exchange_halo"));
}

TEST(Stack, OfACrashIsPrintedOnlyOnRequest)
{
    Outcome outcome = run(job(1, {"located", "fail", "crash"}, "shm"));
    EXPECT_EQ(outcome.status, 128 + SIGSEGV);
    EXPECT_EQ(outcome.out, "no handler\n");
    EXPECT_THAT(outcome.err, Not(HasSubstr("exchange_halo")));

    for (const auto &[how, function] : {std::pair{"crash", "exchange_halo"}, {"overflow", "recurse"}}) {
        outcome = run(job(1, {"located", "fail", how}, "shm", {"-x", "RCOLL_BACKTRACE=1"}));
        EXPECT_EQ(outcome.status, 128 + SIGSEGV);
        EXPECT_THAT(outcome.err, ContainsRegex(std::string("rank 0 .* got signal 11 [^\n]*\n  #0 ") +
                                               function + "[^ ]* at located.c"));
    }
}

TEST(Names, AppearInErrorsAsPrintableText)
{
    std::string umlauts;
    for (int i = 0; i < 23; i++)
        umlauts += "\u00e4";
    for (const auto &[given, shown] : std::vector<std::pair<std::string, std::string>>{
             {"ocean halo", "ocean halo"}, {"a\033[2J\n\xff%s", "a?[2J??%s"}, {umlauts + "\u00e4", umlauts}})
        EXPECT_THAT(run(job(2, {"located", "disagree", given}, "shm")).err,
                    HasSubstr("call 1 on " + shown + "\n"));
}

/* The seconds in the summary's row for a call. */
double seconds_in(const std::string &summary, const std::string &call)
{
    std::smatch row;
    return std::regex_search(summary, row, std::regex("\n  " + call + " +[0-9]+ +([0-9.]+)"))
               ? std::stod(row[1])
               : 0;
}

/* Each job goes on only after a stall notice, so it has waited for at least a second. */
TEST(Waits, OfEveryKindAreNamedAndTraced)
{
    const std::string name = "the \"halo\" \\ \u00e4";
    const Words kinds = {"waitany", "waitsome", "testall", "iprobe", "seldom"};
    support::Scratch scratch;
    std::list<Process> jobs;
    for (const std::string &how : kinds)
        jobs.emplace_back(job(2, {"located", "await", how, name, scratch / how}, "shm",
                              {"--stall-after", "2", "--trace", scratch / (how + ".json")}));
    auto running = jobs.begin();
    for (const std::string &how : kinds) {
        SCOPED_TRACE(how);
        EXPECT_TRUE(running->await_output("(from rank 1, tag 0) on " + name));
        scratch.write(how, "");
        Outcome outcome = running++->finish();
        EXPECT_TRUE(succeeded(outcome));
        EXPECT_THAT(outcome.err, HasSubstr("it last called barrier(), call 1 on " + name));
        EXPECT_GE(seconds_in(outcome.err, how == "iprobe" ? "probe" : "recv"), 1) << outcome;
        EXPECT_TRUE(succeeded(run({{"python3", "-c", R"(
import json, sys
events = json.load(open(sys.argv[1], encoding="utf-8"))["traceEvents"]
assert any(e["args"]["call"].endswith(sys.argv[2]) for e in events if e["ph"] == "X")
assert len(events) < 1000, len(events))",
                                    scratch / (how + ".json"), name}})));
    }
}

TEST(Trace, KeepsEveryProgramOfAScript)
{
    support::Scratch scratch;
    Outcome outcome = run(job(2, {"located", "await", "waitany", "halo", "/"}, "shm",
                              {"--trace", scratch / "trace.json"}, {"sh", "-c", R"("$@" && "$@")", "sh"}));
    EXPECT_THAT(outcome.err, ContainsRegex("\n  barrier +4 "));
}

} // namespace
} // namespace failures
