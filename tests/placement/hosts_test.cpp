/* Which host each rank runs on. */
#include "tests/placement/placement.h"

namespace
{

TEST_F(Placement, DealsRanksEvenlyOverHostsWithoutSlots)
{
    EXPECT_EQ(hosts("--hosts a,b,c"), "a b c");
    EXPECT_EQ(hosts("--hosts a,b,c -n 7"), "a a a b b c c");
    EXPECT_EQ(hosts("--hosts a,b,c -n 2"), "a b");
    EXPECT_EQ(hosts("--hosts a,b,c -n 7 --map cyclic"), "a b c a b c a");
}

TEST_F(Placement, FillsSlotsThenSpreadsTheRest)
{
    EXPECT_EQ(hosts("-H a:3,b:1"), "a a a b");
    EXPECT_EQ(hosts("-host a,b,a,a -np 3"), "a a a");
    EXPECT_EQ(hosts("-H a:3,b:1 -n 6 --oversubscribe --allow-run-as-root"), "a a a a b b");
    EXPECT_EQ(hosts("-H a:3,b:1 --map-by node"), "a b a a");
    EXPECT_EQ(hosts("-hosts a,b -ppn 2"), "a a b b");
    EXPECT_EQ(hosts("--hosts=a:9,b -ppn 2 -n3"), "a a b");
}

TEST_F(Placement, ReadsEveryDialectOfHostfile)
{
    for (const char *text : {
             "a.site.example slots=2\nb slots=1 max_slots=4\n",
             "a.site.example:2\nb:1",
             "a.site.example\nb\nA.site.example\n",
             "\xEF\xBB\xBF# nodes\r\n\r\n  a.site.example\tslots = 2  # big\r\nb\r\n",
             "me@a.site.example cpu=2\rb:1 ifhn=b-ib user=me\r",
             "a.site.example\xC2\xA0slots=2\nb\n",
         }) {
        scratch.write("nodes", text);
        EXPECT_EQ(hosts("-f nodes"), "a.site.example a.site.example b") << text;
    }
    scratch.write("nodes", "fd00::1 slots=2\n[fd00::2]:2\nfd00::3:2\nfe80::1%eth0\n192.0.2.1:1\n");
    EXPECT_EQ(hosts("--hostfile nodes"), "fd00::1 fd00::1 fd00::2 fd00::2 fd00::3:2 fe80::1%eth0 192.0.2.1");
}

TEST_F(Placement, SaysWhereAHostfileIsWrong)
{
    for (auto [line, reason] : {
             std::pair{"b slots=two", "slots are 'two', but must be a whole number from 1 to 65535"},
             {"b:0", "slots are '0'.*"},
             {"b:99999999999999999999", "slots are '9+'.*"},
             {"b slots=", "slots are ''.*"},
             {"b:2 slots=3", "the slots are given twice"},
             {"b slots=3 max_slots=2", "slots=3 is above max_slots=2"},
             {"b c", "'c' follows the host; write one host to a line.*"},
             {"b colour=red", "'colour' is not known.*"},
             {"b port=2222", "port= is not supported; use --rsh .*"},
             {"b:2 binding=user:0,1", "binding= is not supported; use --bind.*"},
             {"-v", "'-v' is not a host name.*"},
             {"b;c", "'b;c' is not a host name.*"},
             {"fd00:::1", "'fd00:::1' is not a host name.*"},
             {"you@a", "a was listed before with another user"},
         }) {
        scratch.write("nodes", std::string("me@a\r\n\r\n") + line + "\r\n");
        expect_failure("rdmarun --dry-run -f nodes true", 2, std::string("nodes:3: ") + reason);
    }
    expect_failure("echo '# none' >nodes; rdmarun --dry-run -f nodes true", 2, "nodes names no host");
    expect_failure("echo a | iconv -t UTF-16 >nodes; rdmarun --dry-run -f nodes true", 2,
                   ".*save it as UTF-8");
    expect_failure("rdmarun --dry-run -f absent true", 2, "cannot open the hostfile absent: No such.*");
    expect_failure("rdmarun --dry-run -f /dev/zero true", 2, ".* longer than the 1048576 bytes .*");
    expect_failure("seq -f n%g 4097 >nodes; rdmarun --dry-run -f nodes true", 2, "nodes:4097: .* 4096 hosts");
    expect_failure("echo a max_slots=2 >nodes; rdmarun --dry-run -n 3 -f nodes true", 2, ".* allow only 2");
}

TEST_F(Placement, TakesItsHostsFromSlurm)
{
    std::string job = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=";
    EXPECT_EQ(hosts("", job + "'n[08-10,7],gpu' SLURM_TASKS_PER_NODE='2(x2),1(x3)'"),
              "n08 n08 n09 n09 n10 n7 gpu");
    EXPECT_EQ(hosts("", job + "'r[1-2]n[1-2].ib'"), "r1n1.ib r1n2.ib r2n1.ib r2n2.ib");
    expect_failure(job + "'n[1-' rdmarun --dry-run true", 2, "SLURM_JOB_NODELIST is .*");
    expect_failure(job + "n1 SLURM_TASKS_PER_NODE=1,1 rdmarun --dry-run true", 2,
                   "SLURM_TASKS_PER_NODE is .*");
}

TEST_F(Placement, KnowsThisMachineByAllItsNames)
{
    EXPECT_EQ(hosts("-H localhost,127.0.0.1,$(uname -n)"), "localhost localhost localhost");
}

TEST_F(Placement, TakesItsHostsFromOtherBatchSystems)
{
    scratch.write("slots", "b.site\nb.site\na\nb.site\n");
    for (const char *variable :
         {"PBS_NODEFILE", "LSB_DJOB_HOSTFILE", "LOADL_HOSTFILE", "COBALT_NODEFILE", "OAR_NODEFILE"})
        EXPECT_EQ(hosts("", std::string(variable) + "=slots"), "b.site b.site b.site a") << variable;
    EXPECT_EQ(hosts("", "LSB_MCPU_HOSTS='b 1 a 2 b 2 '"), "b b b a a");
    EXPECT_EQ(hosts("", "LSB_HOSTS='b b a b'"), "b b b a");
    scratch.write("queues", "b 2 all.q@b UNDEFINED\na 1 all.q@a 0,0:0,1\nb 1 long.q@b <NULL>\n");
    EXPECT_EQ(hosts("", "PE_HOSTFILE=queues"), "b b b a");

    EXPECT_EQ(hosts("-n 2", "PBS_NODEFILE=slots"), "b.site b.site");
    EXPECT_EQ(hosts("--ppn 1", "PBS_NODEFILE=slots"), "b.site a");
    EXPECT_EQ(hosts("-H c", "PBS_NODEFILE=slots"), "c");
    EXPECT_EQ(hosts("", "PBS_NODEFILE=slots SLURM_JOB_ID=1 SLURM_JOB_NODELIST=s"), "s");
}

TEST_F(Placement, ReadsTheNodeFileOfALargeJob)
{
    EXPECT_EQ(
        output_of("seq -f node%g.a-cluster-with-a-long-name.example 300 | awk '{while (n++ < 192) print; "
                  "n = 0}' >nodes; PBS_NODEFILE=nodes rdmarun --dry-run true | tail -n 1 | cut -c 1-14"),
        "57599  node300\n");
}

TEST_F(Placement, NeverRunsABatchJobHereBecauseItsHostsAreUnreadable)
{
    expect_failure("PBS_NODEFILE=absent rdmarun true", 2, ".* from PBS_NODEFILE .cannot open .* --hosts");
    expect_failure("PBS_NODEFILE=/dev/null rdmarun true", 2, ".* from PBS_NODEFILE .it names no host.*");
    expect_failure("LSB_MCPU_HOSTS='a 2 b' rdmarun true", 2, ".*'b' must be followed by its slots.*");
    expect_failure("echo a all.q >nodes; PE_HOSTFILE=nodes rdmarun true", 2,
                   ".*nodes:1: 'a' must be followed.*");
}

TEST_F(Placement, KnowsThisMachineInABatchJobWhateverTheDomain)
{
    if (sh("unshare --map-root-user --uts true").status != 0)
        GTEST_SKIP() << "this machine gives no user namespace, in which to change the host name";
    install("ssh", "exit 1");
    for (const char *names : {"hostname n1; echo n1.site", "hostname n1.site; echo n1"})
        EXPECT_EQ(output_of(std::string("unshare --map-root-user --uts sh -ec '") + names +
                            " >nodes; PBS_NODEFILE=nodes rdmarun echo here'"),
                  "here\n");
}

TEST_F(Placement, CountsSlurmTasksAndNotTheirCpus)
{
    EXPECT_EQ(hosts("", "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n[1-2] SLURM_TASKS_PER_NODE='2(x2)' "
                        "SLURM_CPUS_PER_TASK=4 SLURM_JOB_CPUS_PER_NODE='8(x2)'"),
              "n1 n1 n2 n2");
}

TEST_F(Placement, GivesEachProgramItsOwnHosts)
{
    EXPECT_EQ(hosts("-H a:2,b:2 -n 3 true : -n 1"), "a a b b");
    EXPECT_EQ(hosts("-n 1 -host a true : -n 3 -host b,c true : -n 1 -host a"), "a b b c a");
    EXPECT_EQ(hosts("-H a:1,b:1 true : -H c true :"), "a c b");
    EXPECT_EQ(hosts("true : -H c true :", "LSB_MCPU_HOSTS='a 1 b 1'"), "a c b");
    EXPECT_EQ(hosts("-H localhost true : -H 127.0.0.1"), "localhost localhost");
}

TEST_F(Placement, AListPicksFromAHostfile)
{
    scratch.write("nodes", "a slots=2\nb slots=3\nc slots=2\n");
    EXPECT_EQ(hosts("-f nodes -H c,b"), "c c b b b");
    EXPECT_EQ(hosts("-H c:1,b:1 -f nodes"), "c b");
    expect_failure("rdmarun --dry-run -f nodes -H d true", 2, "the host d is not in the hostfile");
}

TEST_F(Placement, MapsAndRanksSeparately)
{
    EXPECT_EQ(hosts("-H a:4,b:4 -n 6 --rank-by node"), "a b a b a a");
    EXPECT_EQ(hosts("-H a:4,b:4 -n 6 --map-by node --rank-by slot"), "a a a b b b");
    EXPECT_EQ(hosts("-H a:4,b:4 -n 6 --map-by socket:span"), "a a a b b b");
    EXPECT_EQ(hosts("-H a:4,b:4 --map-by ppr:1:node"), "a b");
    EXPECT_EQ(hosts("-H a,b --map-by ppr:1:socket", two_sockets), "a a b b");
    EXPECT_EQ(hosts("-H a:8,b:8 -n 4 --map-by slot:PE=4"), "a a b b");
    EXPECT_EQ(hosts("-H localhost,b -n 2 --nolocal"), "b b");
    expect_failure("rdmarun --nolocal true", 2, "no rank may run on this host.*");
    expect_failure("rdmarun --dry-run -H a:2 -n 3 --nooversubscribe true", 2, ".* slots allow only 2");
}

} // namespace
