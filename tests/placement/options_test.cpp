/* The options of rdmarun itself. */
#include "tests/launcher/shell.h"

namespace
{

using Options = Shell;

TEST_F(Options, MistakesGetOneLine)
{
    for (auto [options, message] : {
             std::pair{"", "no program was given.*"},
             {"true :", "no program was given.*"},
             {"-n", "-n must be followed by N"},
             {"-n 0 true", "-n is '0', but must be a whole number from 1 to 65535"},
             {"-np 2x true", "-np is '2x', .*"},
             {"-n 65535 true : true", "the job would have 65536 ranks.*"},
             {"--frobnicate true", "'--frobnicate' is not an option.*"},
             {"--report=no true", "--report takes no value.*"},
             {"--bind rack true", "--bind is 'rack', but must be auto, none or one of .*"},
             {"--map-by ppr:x:node true", "--map-by has 'x', but needs a whole number .*"},
             {"--map-by ppr:2 true", "--map-by is 'ppr:2', but must be ppr:N:OBJECT.*"},
             {"--map-by core:fast true", "--map-by is 'core:fast', but the modifiers are .*"},
             {"--cpu-set 3-1 true", "--cpu-set is '3-1', but must list CPUs .*"},
             {"--time-limit 1:00 true", "--time-limit is '1:00', but must be seconds .*"},
             {"--output-file log.%t true", "--output-file has '%t', but a pattern may have only .*"},
             {"--stdin all true", "--stdin is 'all', but must be one rank, or none"},
             {"-n 2 --stdin 2 true", "--stdin is 2, but the last rank is 1"},
             {"--grace -1 true", "--grace is '-1', but must be seconds .*"},
             {"--transport ib true", "--transport is 'ib', but must be one of auto.shm.rdma.tcp"},
             {"--timeout soon true", "--timeout is 'soon', but must be seconds .*"},
             {"-n 4 -x RCOLL_QUIET=maybe true", "RCOLL_QUIET is 'maybe', .*"},
             {"-x =1 true", "-x is '=1', .*"},
         })
        expect_failure(std::string("rdmarun ") + options, 2, message);
}

TEST_F(Options, BecomeSettingsOfTheRanks)
{
    EXPECT_THAT(lines(output_of("rdmarun -n 1 --transport shm --report --stall-after 5 --timeout=9 "
                                "--backtrace env | grep ^RCOLL_")),
                UnorderedElementsAre("RCOLL_TRANSPORT=shm", "RCOLL_REPORT=1", "RCOLL_STALL_AFTER=5",
                                     "RCOLL_TIMEOUT=9", "RCOLL_BACKTRACE=1"));
    EXPECT_THAT(output_of("rdmarun --settings --timeout 9"), HasSubstr("RCOLL_TIMEOUT=9 "));
}

TEST_F(Options, OfTheFirstProgramAreDefaultsForTheRest)
{
    install("show", R"(echo "$RDMARUN_RANK/$RDMARUN_SIZE $A $B $C ${PWD##*/}")");
    EXPECT_THAT(lines(output_of("mkdir one two; C=c rdmarun -x A=a -genv B b -x C -wdir one show "
                                ": -x A=z -wdir two show : show")),
                UnorderedElementsAre("0/3 a b c one", "1/3 z b c two", "2/3 a b c one"));
}

TEST_F(Options, EnvAndGenvMeanWhatTheyDoInMpich)
{
    install("show", R"(echo "$RDMARUN_RANK:$A:$B")");
    EXPECT_THAT(lines(output_of("rdmarun -env A a show : -genv B b show : -env B=z show")),
                UnorderedElementsAre("0:a:b", "1::b", "2::z"));
}

TEST_F(Options, TheListOfSettingsPointsOutAMisspeltOne)
{
    EXPECT_EQ(output_of("RCOLL_TIMOUT=9 rdmarun --settings 2>&1 >/dev/null"),
              "rcoll: RCOLL_TIMOUT is not a setting; the nearest is RCOLL_TIMEOUT\n");
}

TEST_F(Options, ATraceReplacesAnEarlierOneButNeverAProgram)
{
    install("solver", "echo intact");
    expect_failure("rdmarun -n 1 --trace bin/solver input", 2, "--trace would overwrite the program .*");
    EXPECT_EQ(output_of("solver"), "intact\n");
    EXPECT_THAT(output_of("rdmarun -n 1 --trace t.json true && chmod +x t.json && rdmarun -n 1 --trace "
                          "t.json true && cat t.json"),
                testing::EndsWith("\"otherData\":{\"format\":1}}\n"));
}

TEST_F(Options, ATimeLimitEndsOnlyAJobThatOutlastsIt)
{
    expect_failure("rdmarun -n 2 --time-limit 0.2 sleep 100", 124, ".* time limit of 0.2 s.*");
    expect_nothing_left();
    EXPECT_EQ(output_of("MPIEXEC_TIMEOUT=0.001 rdmarun -n 1 --time-limit 2000000000 echo done"), "done\n");
}

TEST_F(Options, EachRankCanHaveItsOwnFiles)
{
    install("talk", "echo out $RDMARUN_RANK; echo error $RDMARUN_RANK >&2");
    EXPECT_EQ(output_of("rdmarun -H localhost:2 --output-file logs/%h/%r%% talk 2>&1"), "");
    EXPECT_EQ(output_of("sort logs/localhost/1%"), "error 1\nout 1\n");
    EXPECT_EQ(output_of("rdmarun -n 2 --output-file o.%r --error-file e.%r talk && cat o.0 e.1"),
              "out 0\nerror 1\n");
}

TEST_F(Options, ChooseWhoReadsTheInput)
{
    EXPECT_EQ(output_of("echo text >input; rdmarun -n 3 -l --stdin 2 cat <input"), "[2] text\n");
    EXPECT_EQ(output_of("rdmarun -n 2 --stdin none cat <input"), "");
}

TEST_F(Options, ShowTimesAndBindings)
{
    EXPECT_THAT(output_of("rdmarun -n 1 --timestamp-output -l echo text"),
                MatchesRegex("[0-9-]{10}T[0-9:.]{12} .0. text\n"));
    EXPECT_THAT(output_of("rdmarun -n 1 --report-bindings --bind core true 2>&1"),
                MatchesRegex("rdmarun: .*: rank 0 is bound to CPUs [0-9,-]+\n"));
}

TEST_F(Options, AProgramInTheFolderIsFoundLast)
{
    install("local", "echo found");
    EXPECT_EQ(output_of("mv bin/local a.out; rdmarun -n 1 a.out"), "found\n");
}

TEST_F(Options, WorkUnderTheUsualNames)
{
    EXPECT_TRUE(
        succeeded(sh("ln -s $(command -v rdmarun) mpiexec; ./mpiexec -n 2 client init exchange finalize")));
    EXPECT_THAT(output_of("rdmarun --version"),
                MatchesRegex("rdmarun .*\nrdma-core [0-9].*\n.*PMIx .*\nhwloc [0-9].*"));
}

TEST_F(Options, AreAllDocumentedAndCompleted)
{
    support::Words options = lines(output_of("rdmarun --help | awk '/^  -/ {print $1}'"));
    ASSERT_GT(options.size(), 15U);
    std::string manual = output_of("tr -d '\\\\' <" + support::source("launcher/rdmarun.1"));
    std::string guide = support::read_file(support::source("docs/launching.md"));
    support::Words completions = lines(output_of(". " + support::source("launcher/rdmarun.bash") + R"(
        COMP_WORDS=(rdmarun -) COMP_CWORD=1; _rdmarun rdmarun - rdmarun; printf '%s\n' "${COMPREPLY[@]}")"));
    for (const std::string &option : options) {
        EXPECT_NE(manual.find(option), std::string::npos) << option;
        EXPECT_NE(guide.find("`" + option), std::string::npos) << option;
        EXPECT_THAT(completions, testing::Contains(option));
    }
}

} // namespace
