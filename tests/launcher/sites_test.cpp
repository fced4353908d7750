/* Where jobs run: in containers, under Slurm and PRRTE, and with another project's PMIx client. */
#include "tests/launcher/shell.h"

namespace
{

class Container : public Shell
{
protected:
    void SetUp() override
    {
        Outcome probe = sh(confined("mount -t tmpfs none /dev/shm", "true"));
        if (probe.status != 0)
            GTEST_SKIP() << "this machine gives no user namespace: " << probe.err;
    }

    /* Runs the job as a user with no capability, no name service and no network but loopback. */
    static std::string confined(const std::string &mounts, const std::string &job)
    {
        return "unshare --map-root-user --mount --uts --net bash -ec 'ip link set lo up; hostname unlisted; "
               "for f in /etc/hosts /etc/resolv.conf; do [[ ! -e $f ]] || mount --bind /dev/null $f; done; " +
               mounts + "; exec unshare --map-user=1000 --map-group=1000 " + job + "'";
    }
};

TEST_F(Container, NeedsNoSharedMemoryFolder)
{
    EXPECT_EQ(output_of(confined("mount -t tmpfs -o size=4k none /dev/shm", "rdmarun -n 3 checked")),
              "3 ranks agree\n");
    std::string bare_dev =
        "mkdir dev; touch dev/null; mount --bind /dev/null dev/null; mount --rbind dev /dev";
    EXPECT_EQ(output_of(confined(bare_dev, "env TMPDIR=/no/where rdmarun -n 3 checked")), "3 ranks agree\n");
}

TEST_F(Container, NeedsNoSysfs)
{
    EXPECT_THAT(output_of(confined("mount -t tmpfs none /sys", "rdmarun checked 2>&1")),
                MatchesRegex("[0-9]+ ranks agree\n"));
}

TEST_F(Container, CopesWithRefusedCrossCopies)
{
    for (const char *job :
         {"-n 2 checked refuse=0", "-n 2 checked refuse=2", "checked refuse=2 : -n 2 checked"})
        EXPECT_THAT(output_of(confined("true", std::string("rdmarun ") + job)), HasSubstr("ranks agree"))
            << job;
}

TEST_F(Container, SaysWhenLoopbackIsDown)
{
    Outcome outcome = sh(confined("ip link set lo down", "rdmarun -n 2 true"));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("is the loopback interface up?"));
}

using Descriptors = Shell;

TEST_F(Descriptors, ALowLimitIsRaised)
{
    EXPECT_EQ(output_of("ulimit -Sn 20; rdmarun -n 16 checked"), "16 ranks agree\n");
    EXPECT_EQ(output_of("ulimit -Sn 20; rdmarun -n 1 bash -c 'ulimit -Sn'"), "20\n");
}

TEST_F(Descriptors, AHardLimitGetsTheNumberThatIsEnough)
{
    expect_failure("ulimit -n 40; rdmarun -n 24 true", 1, ".*needs 128 open files, but the limit is 40.*");
    EXPECT_TRUE(succeeded(sh("ulimit -n 128; rdmarun -n 24 client init exchange finalize")));
}

TEST_F(Descriptors, NoneLeaksToARank)
{
    EXPECT_EQ(output_of("rdmarun -n 8 sh -c 'ls /proc/$$/fd; true' | sort -u"), "0\n1\n2\n");
}

class Slurm : public Shell
{
protected:
    void SetUp() override
    {
        if (sh("command -v slurmctld slurmd && unshare --net --pid --mount-proc --fork true").status == 0)
            return;
        const char *reason = "Slurm's daemons are not installed, or this user cannot give them namespaces";
        const char *ci = getenv("CI");
        if (ci != nullptr && std::string(ci) == "true")
            FAIL() << reason;
        GTEST_SKIP() << reason;
    }

    Outcome in_allocation(const std::string &script) const
    {
        install("job", script);
        return sh(support::source("tests/launcher/in-slurm") +
                  " $PWD salloc --quiet -N 2 --ntasks-per-node 2 job");
    }
};

TEST_F(Slurm, RunsTheSameProgramWithSrun)
{
    Outcome outcome = in_allocation("srun --mpi=pmix checked");
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.out, "4 ranks agree\n");
}

TEST_F(Slurm, LetsRanksOutliveADeathOnlyUnderRdmarun)
{
    SKIP_UNLESS_CI_RUN();
    const std::string ranks = support::built("tests/deaths/death_ranks");
    Outcome outcome =
        in_allocation("rdmarun --with-ft ulfm " + ranks + " a_host_goes 9; echo $?\n" +
                      "RCOLL_FAULT_TOLERANCE=ulfm srun --mpi=pmix " + ranks + " one_is_killed 1; echo $?");
    EXPECT_EQ(outcome.out, "survived\nsurvived\n0\n137\n") << outcome;
}

TEST_F(Slurm, GivesRdmarunItsHostsAndStartsItsAgents)
{
    install("ssh", "echo ssh was used >&2; exit 1");
    Outcome outcome = in_allocation(R"(set -eo pipefail
        rdmarun checked
        rdmarun client init describe finalize | sort
        rdmarun -H localhost,n2 printenv RDMARUN_SIZE | diff - <(echo 2; echo 2)
        head -c 1000000 /dev/urandom >data
        for _ in 1 2 3; do rdmarun -H n2 cat <data | cmp - data; done
        rdmarun client init 3:abort=5 fence || echo "status $?")");
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(lines(outcome.out),
                testing::ElementsAre("4 ranks agree", "rank 0 of 4, program 0, local 0 of 2 on n1",
                                     "rank 1 of 4, program 0, local 1 of 2 on n1",
                                     "rank 2 of 4, program 0, local 0 of 2 on n2",
                                     "rank 3 of 4, program 0, local 1 of 2 on n2", "status 5"));
}

TEST_F(Slurm, KeepsNothingOfAKilledRdmarun)
{
    Outcome outcome = in_allocation(R"(
        count() { cat /proc/[0-9]*/comm 2>/dev/null | grep -cE '^(tail|rdmarun|rcoll-keeper|srun)$'; }
        rdmarun sh -c 'setsid tail -f /dev/null & echo ready; wait' >started &
        until [[ $(wc -l <started) == 4 ]]; do sleep 0.05; done
        (($(count) >= 9)) || exit
        kill -KILL $!
        for _ in {1..50}; do (($(count) > 0)) && sleep 0.1; done
        count)");
    EXPECT_EQ(outcome.out, "0\n") << outcome;
}

TEST_F(Slurm, WithoutPmixAProgramRefusesAndSaysWhatToUse)
{
    Outcome outcome = in_allocation("srun --mpi=none checked");
    EXPECT_NE(outcome.status, 0);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr("--mpi=pmix"));
}

using OtherLaunchers = Shell;

TEST_F(OtherLaunchers, WithoutPmixAProgramRefuses)
{
    for (const char *variables : {"PMI_RANK=1 PMI_SIZE=4", "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=4"}) {
        Outcome outcome = sh(std::string(variables) + " checked");
        EXPECT_NE(outcome.status, 0) << variables;
        EXPECT_THAT(outcome.err, HasSubstr("rdmarun")) << variables;
    }
    EXPECT_EQ(output_of("checked"), "1 ranks agree\n");
}

TEST_F(OtherLaunchers, PrrteRunsTheSameProgram)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    if (sh("command -v prterun").status != 0)
        GTEST_SKIP() << "prterun is not on the PATH; Open MPI 5 comes with it";
    EXPECT_EQ(output_of("prterun --allow-run-as-root --map-by :oversubscribe -n 4 checked"),
              "4 ranks agree\n");
}

TEST_F(OtherLaunchers, PrrteTellsSurvivorsOfADeath)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    if (sh("command -v prterun").status != 0)
        GTEST_SKIP() << "prterun is not on the PATH; Open MPI 5 comes with it";
    EXPECT_EQ(
        output_of(
            "prterun --allow-run-as-root --map-by :oversubscribe --runtime-options recoverable,notifyerrors "
            "-x RCOLL_FAULT_TOLERANCE=ulfm -n 3 " +
            support::built("tests/deaths/death_ranks") + " one_is_killed 0"),
        "survived\nsurvived\n");
}

TEST_F(OtherLaunchers, AnOpenMpiProgramRunsUnderRdmarun)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    if (sh("mpicc --showme:version 2>&1 | grep 'Open MPI [5-9]'").status != 0)
        GTEST_SKIP() << "the mpicc of Open MPI 5 or later is not on the PATH";
    scratch.write("sum.c", R"(
        #include <mpi.h>
        #include <stdio.h>
        int main(int argc, char **argv)
        {
            int rank, size, sum;
            MPI_Init(&argc, &argv);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            MPI_Comm_size(MPI_COMM_WORLD, &size);
            MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
            printf("%d of %d: %d\n", rank, size, sum);
            return MPI_Finalize();
        })");
    ASSERT_TRUE(succeeded(sh("OMPI_CC=cc mpicc sum.c -o sum")));
    EXPECT_THAT(lines(output_of("OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm rdmarun -n 3 ./sum")),
                UnorderedElementsAre("0 of 3: 3", "1 of 3: 3", "2 of 3: 3"));
}

} // namespace
