/* What a rank does about the processes around it: its launcher, wrappers, children and neighbours. */
#include "tests/startup/startup.h"

namespace
{

using testing::Not;

const char *const log_of_crash = "before init\nby printf\nby puts\nby putchar\n";

/* Each rank is in turn the last to start a program. */
const char *const successive_programs = R"(
    for late in 0 1 3; do [[ $PMIX_RANK == "$late" ]] && sleep 0.1; starter plain || exit; done
    exec starter plain)";

using Output = Startup;

TEST_F(Output, PrintedLinesOutliveAnotherRanksFailure)
{
    Outcome outcome = sh("rdmarun -n 2 starter crash");
    EXPECT_EQ(outcome.status, 128 + SIGKILL);
    EXPECT_EQ(outcome.out, log_of_crash);
}

TEST_F(Output, AProgramKeepsTheBufferingThatItChose)
{
    EXPECT_EQ(output_of("rdmarun -n 1 starter own_buffer"), "");
}

TEST_F(Output, BinaryDataIsExact)
{
    EXPECT_TRUE(
        succeeded(sh("head -c 3000001 /dev/urandom >data; rdmarun -n 1 starter copy <data | cmp - data")));
}

using Child = Startup;

TEST_F(Child, RunsAlone)
{
    const std::string alone = repeated("a job of 1\n", 2);
    const std::string expected = alone + "a job of 2\n" + alone;
    for (const std::string &wrapper : {std::string(" "), unwatched})
        EXPECT_EQ(output_of("rdmarun -n 2" + wrapper + "starter parent 'starter plain; true'"), expected);
}

TEST_F(Child, RunsAloneWithoutItsParentOrPmixVariables)
{
    install("orphan", "while kill -0 $1 2>/dev/null; do sleep 0.01; done; exec starter plain");
    /* Only the first of the four commands runs, as the later ones with a saved environment could not tell. */
    for (const char *child : {"orphan $$ &", "env -u PMIX_NAMESPACE OMPI_COMM_WORLD_SIZE=2 starter plain"}) {
        install("once", std::string("mkdir done 2>/dev/null || exit 0\n") + child);
        EXPECT_EQ(output_of("rm -rf done; rdmarun -n 2 starter parent 'once | cat'"),
                  "a job of 1\na job of 2\n")
            << child;
    }
}

TEST_F(Child, MayBeALauncherOfAnotherJob)
{
    const std::string inner = repeated("a job of 3\n", 2);
    EXPECT_EQ(output_of("rdmarun -n 2 starter parent 'rdmarun -n 3 starter plain'"),
              inner + "a job of 2\n" + inner);
}

using Wrapper = Startup;

TEST_F(Wrapper, RunsSuccessivePrograms)
{
    install("programs", successive_programs);
    for (const std::string &wrapper : {std::string(" "), unwatched})
        EXPECT_EQ(output_of("rdmarun -n 4" + wrapper + "programs"), repeated("a job of 4\n", 4));
}

TEST_F(Wrapper, MaySetPyTorchsVariables)
{
    EXPECT_EQ(
        output_of("rdmarun -n 2 sh -c 'RANK=$PMIX_RANK WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 starter plain; exit'"),
        "a job of 2\n");
}

using ForeignLauncher = Startup;

TEST_F(ForeignLauncher, OneOfSeveralTasksIsRefused)
{
    for (const char *variables :
         {"WORLD_SIZE=2 RANK=0", "LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none", "SLURM_STEP_NUM_TASKS=2",
          "FLUX_JOB_SIZE=2", "JSM_NAMESPACE_SIZE=2", "PALS_LOCAL_SIZE=2 PALS_RANKID=0", "PALS_RANKID=1",
          "ALPS_APP_PE=1", "MV2_COMM_WORLD_SIZE=2", "MPIRUN_NPROCS=2", "PMI_SIZE=2", "PMI_RANK=1",
          "PMI_ID=1 PMI_PORT=x", "MPI_LOCALNRANKS=2", "OMPI_COMM_WORLD_SIZE=2",
          "HOROVOD_SIZE=2 HOROVOD_RANK=0"}) {
        Outcome outcome = sh(std::string(variables) + " starter plain");
        std::string first(variables, strcspn(variables, "="));
        EXPECT_EQ(outcome.status, 3) << variables;
        EXPECT_THAT(outcome.err, ContainsRegex("one of several tasks.*" + first + ".*use rdmarun"));
    }
}

TEST_F(ForeignLauncher, ALoneProgramRuns)
{
    for (const char *variables :
         {"RANK=3", "WORLD_SIZE=8 MASTER_ADDR=node1", "RANK=0 WORLD_SIZE=1", "PMI_RANK=0 PMI_SIZE=1",
          "SLURM_NTASKS=8 SLURM_PROCID=0 SLURM_JOB_ID=1", "PBS_NP=8 LSB_DJOB_NUMPROC=8 NSLOTS=8"})
        EXPECT_EQ(output_of(std::string(variables) + " starter plain"), "a job of 1\n") << variables;
}

TEST_F(Startup, AProgramThatHasClearedItsEnvironmentRunsAlone)
{
    EXPECT_EQ(output_of("starter no_environment"), "a job of 1\n");
}

TEST_F(ForeignLauncher, CountsOnlyIfItIsNearerThanThePmixOne)
{
    const std::string torchrun = "LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none ";
    EXPECT_THAT(sh("rdmarun -n 1 sh -c '" + torchrun + "starter plain; exit'").err, HasSubstr("by torchrun"));
    EXPECT_EQ(output_of(torchrun + "rdmarun -n 2 sh -c 'starter plain; exit'"), "a job of 2\n");
}

using StoppedInInit = Startup;

TEST_F(StoppedInInit, ALocalRankIsNamedAndWaitedFor)
{
    for (const std::string &wrapper : {std::string(" "), unwatched}) {
        Process job(command("RCOLL_CONNECT_TIMEOUT=0.1 exec rdmarun -n 3 --stall-after 0.5" + wrapper +
                            "starter stops_before_handover"));
        ASSERT_TRUE(job.await_output("pausing "));
        pid_t stopped = std::stoi(job.err().substr(job.err().find("pausing ") + 8));
        std::string blame =
            wrapper == unwatched ? "has not taken the shared" : "has not arrived: it is stopped";
        EXPECT_TRUE(job.await_output("(pid " + std::to_string(stopped) + ") " + blame)) << job.err();
        kill(stopped, SIGCONT);
        Outcome outcome = job.finish();
        EXPECT_TRUE(succeeded(outcome));
        EXPECT_EQ(outcome.out, "a job of 3\n");
    }
}

/* The wrapper hides the death from the launcher. */
TEST_F(StoppedInInit, ALocalRankThatDiedIsNotWaitedFor)
{
    Outcome outcome =
        sh("rdmarun -n 2 sh -c 'starter dies_before_handover; [ $PMIX_RANK = 0 ] && exit 3; sleep 60'");
    EXPECT_EQ(outcome.status, 3);
    EXPECT_THAT(outcome.err, ContainsRegex("rank 1 on .* ended while setting up shared memory"));
}

TEST_F(StoppedInInit, ASilentPmixServerIsNamed)
{
    install("rank", R"(
        kill -STOP $PPID
        RCOLL_STALL_AFTER=0.2 RCOLL_TIMEOUT=0.5 starter plain
        echo "status $?"; kill -CONT $PPID)");
    Outcome outcome = sh("rdmarun -n 1" + unwatched + "rank");
    EXPECT_EQ(outcome.out, "status 1\n");
    EXPECT_THAT(outcome.err, ContainsRegex("stall: rank 0 .* PMIx server on .* does not answer"));
    EXPECT_THAT(outcome.err, ContainsRegex("rank 0 timed out .* PMIx server on .* does not answer"));
}

using OtherLaunchers = Startup;

TEST_F(OtherLaunchers, SrunHandlesOutputChildrenScriptsShellsAndAnEarlyExit)
{
    if (sh("command -v slurmctld slurmd && unshare --net --pid --mount-proc --fork true").status != 0)
        GTEST_SKIP() << "Slurm's daemons are not installed, or this user cannot give them namespaces";
    install("programs", successive_programs);
    /* Only the first task has a terminal. The second step is refused, although it inherits SLURM_PTY_PORT. */
    install("session", R"(
        [[ -t 0 ]] || exit 0
        starter plain >typed </dev/null
        srun --overlap --mpi=none -n 2 sh -c 'starter plain; exit' 2>&1 </dev/null | grep -c 'several tasks' >>typed)");
    install("job", R"(
        script -qec 'srun --mpi=none --pty session' /dev/null </dev/null >&2
        srun --mpi=pmix starter crash
        srun --mpi=pmix starter parent 'starter plain' | sort
        srun --mpi=pmix programs
        PMIX_MCA_gds=hash srun --mpi=pmix programs
        srun --mpi=pmix -N 1 -n 1 --ntasks-per-node 1 sh -c 'starter plain && starter plain'
        ! srun --mpi=pmix sh -c '[ $PMIX_RANK = 1 ] || exec starter plain')");
    Outcome outcome =
        sh(support::source("tests/launcher/in-slurm") + " $PWD salloc --quiet -N 2 --ntasks-per-node 2 job");
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.out, log_of_crash + repeated("a job of 1\n", 4) + repeated("a job of 4\n", 9) +
                               repeated("a job of 1\n", 2));
    EXPECT_THAT(outcome.err, ContainsRegex("1 of the 2 tasks that srun started on .* ended before joining"));
    EXPECT_EQ(output_of("cat typed"), "a job of 1\n2\n");
}

TEST_F(OtherLaunchers, PrrteHandlesOutputChildrenAndScripts)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    if (sh("command -v prterun").status != 0)
        GTEST_SKIP() << "prterun is not on the PATH; Open MPI 5 comes with it";
    const std::string prterun = "prterun --allow-run-as-root --map-by :oversubscribe -n 4 ";
    install("programs", successive_programs);
    EXPECT_THAT(sh(prterun + "starter crash").out, HasSubstr(log_of_crash));
    EXPECT_EQ(output_of(prterun + "starter parent 'starter plain' | sort"),
              repeated("a job of 1\n", 4) + "a job of 4\n");
    EXPECT_EQ(output_of(prterun + "programs"), repeated("a job of 4\n", 4));
}

using LeakSanitizer = Startup;

TEST_F(LeakSanitizer, ReportsOnlyTheProgramsOwnLeaks)
{
    scratch.write("main.c", R"(
        #include <rcoll.h>
        #include <stdlib.h>
        int main(int argc, char **argv)
        {
            int failed = rcoll_init();
            for (int i = 0; argc > 1 && i < 10; i++)
                *(volatile char *)malloc(77) = 0;
            return failed || rcoll_finalize();
        })");
    if (sh("echo 'int main(void) {}' | cc -fsanitize=address -x c - && ./a.out").status != 0)
        GTEST_SKIP() << "AddressSanitizer does not work here";
    const std::string library = support::built("");
    ASSERT_TRUE(succeeded(sh("cc -fsanitize=address main.c -I'" + support::source("include") + "' -L'" +
                             library + "' -Wl,-rpath,'" + library + "' -lrcoll")));
    const std::string job = "unset ASAN_OPTIONS LSAN_OPTIONS; rdmarun -n 2 ./a.out";
    EXPECT_TRUE(succeeded(sh(job)));
    Outcome leaky = sh(job + " leak");
    EXPECT_THAT(leaky.err, ContainsRegex("Direct leak of [0-9]+ byte"));
    EXPECT_THAT(leaky.err, Not(HasSubstr("libpmix")));
}

} // namespace
