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

} // namespace
} // namespace failures
