/* Runs on node0 of two guests, which real ssh joins. */
#include "tests/launcher/shell.h"

namespace
{

class Ssh : public Shell
{
protected:
    /* Both guests see the folder that the test started in, but not each other's temporary files. */
    static std::string shared(const std::string &script)
    {
        return "cd '" + std::filesystem::current_path().string() + "'; unset OLDPWD\n" + script;
    }

    /* Prints what remains of a job on the host, as soon as that is nothing, or after five seconds. */
    static constexpr const char *leftovers = R"sh(
        left() { grep -lE '^(tail|rdmarun|rcoll-keeper)$' /proc/[0-9]*/comm; ls -A /dev/shm; ls -d /run/tmp/pmix*; }
        SECONDS=0; while [[ -n $(left 2>/dev/null) ]] && ((SECONDS < 5)); do sleep 0.2; done
        left 2>/dev/null; true)sh";

    void expect_nothing_on_either_host() const
    {
        scratch.write("leftovers", leftovers);
        EXPECT_EQ(output_of("ssh node1 bash <leftovers && bash <leftovers"), "");
    }

    support::Command job_with_daemons() const
    {
        return command(shared(R"sh(exec rdmarun --grace 30 --start-timeout 150 -H node0,node1 sh -c '
            trap "echo TERM on $(uname -n); exit" TERM
            setsid tail -f /dev/null & echo "$PPID ready on $(uname -n)"; wait')sh"));
    }
};

TEST_F(Ssh, RunsACheckedJob)
{
    EXPECT_EQ(output_of(shared("rdmarun --start-timeout 150 -H node0,node1 -n 2 checked")),
              "2 ranks agree\n");
}

TEST_F(Ssh, RanksGetTheSameEnvironmentFolderAndArguments)
{
    std::string odd = "a 'b' \"c\" $HOME `id` \\ * ; \t\n\xC3\xA9\xFF";
    support::Command job = command(shared(R"sh(
        mkdir -p "$ODD"; trap 'rmdir "$ODD"' EXIT
        rdmarun --start-timeout 150 -H node0,node1 -wdir "$ODD" -x "GIVEN=$ODD" --tag-output bash -c '
            [[ $1 == "$ODD" && $2 == "" && $# == 2 && $GIVEN == "$ODD" && $(pwd -P) == */"$ODD" ]] || exit
            uname -n; env -0 | grep -avzE "^(PMIX_|RDMARUN_R)" | tr "\n\0" "~ "; echo' \
            - "$ODD" "" | sort -s -k1,1)sh"));
    job.environment["ODD"] = odd;
    Outcome outcome = support::run(job);
    ASSERT_TRUE(succeeded(outcome));
    support::Words got = lines(outcome.out);
    ASSERT_THAT(got, testing::ElementsAre("[0] node0", HasSubstr("GIVEN="), "[1] node1", testing::_));
    EXPECT_EQ(got[1].substr(4), got[3].substr(4));
}

TEST_F(Ssh, CarriesInputOutputAndStatus)
{
    std::string data = scratch / "data";
    expect_failure(shared("head -c 1000001 /dev/urandom >" + data +
                          "; rdmarun --start-timeout 150 -H 10.77.0.2 sh -c 'cat; exit 9' <" + data +
                          " | cmp - " + data),
                   9, "rank 0 on 10.77.0.2 exited with status 9");
}

TEST_F(Ssh, QuotesARealRefusal)
{
    expect_failure("rdmarun --start-timeout 150 -H node1 --rsh 'ssh -p 9' true", 1,
                   "node1: cannot start an agent: ssh: .*refused");
}

TEST_F(Ssh, PassesOnASignalAndLeavesNothing)
{
    for (int number : {SIGTERM, SIGKILL}) {
        Process job(job_with_daemons());
        ASSERT_TRUE(job.await_output("on node0") && job.await_output("on node1")) << job.err();
        kill(job.pid(), number);
        Outcome outcome = job.finish();
        EXPECT_EQ(outcome.status, 128 + number);
        EXPECT_EQ(outcome.out.find("TERM on node1") != std::string::npos, number == SIGTERM);
        expect_nothing_on_either_host();
    }
}

TEST_F(Ssh, AKilledAgentIsNamedAndLeavesNothing)
{
    Process job(job_with_daemons());
    ASSERT_TRUE(job.await_output("on node0") && job.await_output("on node1")) << job.err();
    for (const std::string &line : lines(job.out()))
        if (line.find("node1") != std::string::npos)
            output_of("ssh node1 kill -KILL " + std::to_string(std::stoi(line)));
    Outcome outcome = job.finish();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("node1: lost the agent: the agent was killed by signal 9"));
    expect_nothing_on_either_host();
}

/* It is here because only in a guest may a test make control groups. */
using ControlGroup = Shell;

TEST_F(ControlGroup, ConfinesAJobToOneCpuAndAQuota)
{
    EXPECT_EQ(output_of(R"(set -e
        mount -t cgroup2 none /sys/fs/cgroup; cd /sys/fs/cgroup
        echo +cpu +cpuset >cgroup.subtree_control; mkdir job
        echo 1 >job/cpuset.cpus; echo 70000 100000 >job/cpu.max; echo $$ >job/cgroup.procs
        rdmarun grep Cpus_allowed_list /proc/self/status
        rdmarun -n 2 checked)"),
              "Cpus_allowed_list:\t1\n2 ranks agree\n");
}

} // namespace
