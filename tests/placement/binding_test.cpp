/* Which CPUs each rank runs on. */
#include "tests/placement/placement.h"

#include <set>

namespace
{

TEST_F(Placement, DividesCpusAlongTheTree)
{
    EXPECT_EQ(cpus("-n 2"), "0-7 8-15");
    EXPECT_EQ(cpus("-n 4"), "0-3 4-7 8-11 12-15");
    EXPECT_EQ(cpus("-n 6"), "0-1 2-3 4-7 8-9 10-11 12-15");
    EXPECT_EQ(cpus(""), "0-1 2-3 4-5 6-7 8-9 10-11 12-13 14-15");
    EXPECT_EQ(cpus("-n 4 --bind core"), "0-1 4-5 8-9 12-13");
    EXPECT_EQ(cpus("-n 4 --bind-to numa"), "0-7 0-7 8-15 8-15");
    EXPECT_EQ(cpus("-n 2 --bind none"), "any any");
    EXPECT_EQ(cpus("-n 2 --bind NUMA"), "0-7 8-15");
    EXPECT_THAT(cpus("-n 17"), MatchesRegex("(any ?){17}"));
}

TEST_F(Placement, GivesEachRankCpusOfItsOwnWhileThereAreEnough)
{
    std::string rank = " awk '/Cpus_allowed_list/ {print $2}' /proc/self/status";
    std::string all = output_of(rank);
    std::string crowd = "-n $(($(nproc) + 1))";
    EXPECT_EQ(output_of("rdmarun " + crowd + rank + " | uniq"), all);
    EXPECT_EQ(output_of("rdmarun -n $(nproc)" + rank + " | sort -u | grep -c '^[0-9]*$'"),
              output_of("nproc"));

    std::string last = all.substr(all.find_last_of(",-") + 1);
    EXPECT_EQ(output_of("taskset -c " + lines(last)[0] + " rdmarun -n 2 --bind core" + rank), last + last);
}

TEST_F(Placement, BindsToAnyLevel)
{
    EXPECT_EQ(cpus("-n 4 --bind-to socket"), "0-7 0-7 8-15 8-15");
    EXPECT_EQ(cpus("-n 2 --bind-to package:overload-allowed"), "0-7 8-15");
    EXPECT_EQ(cpus("-n 2 --bind-to l3cache"), "0-3 8-11");
    EXPECT_EQ(cpus("-n 2 --bind-to hwthread"), "0 8");
    EXPECT_EQ(cpus("-n 2 -bind-to core:3"), "0-5 6-11");
}

TEST_F(Placement, DealsRanksToObjects)
{
    EXPECT_EQ(cpus("-n 4 --map-by socket --bind-to core"), "0-1 8-9 4-5 12-13");
    EXPECT_EQ(cpus("-n 3 --map-by numa"), "0-3 8-15 4-7");
    EXPECT_EQ(cpus("-n 3 --map-by socket --rank-by core"), "0-3 4-7 8-15");
    EXPECT_EQ(cpus("-n 3 --map-by hwthread"), "0 1 2");
    EXPECT_EQ(cpus("--map-by ppr:2:socket"), "0-3 4-7 8-11 12-15");
    EXPECT_EQ(cpus("--map-by ppr:2:socket --rank-by socket"), "0-3 8-11 4-7 12-15");
    EXPECT_EQ(cpus("-n 3 -npersocket 2"), "0-7 0-7 8-15");
    EXPECT_EQ(cpus("-n 2 --map-by core"), "0-7 8-15");
    launcher = "mpiexec";
    EXPECT_EQ(cpus("-n 2 --map-by core"), "0-1 2-3");
}

TEST_F(Placement, GivesEachRankARunOfCpus)
{
    EXPECT_EQ(cpus("--map-by slot:PE=3"), "0-5 6-11");
    EXPECT_EQ(cpus("-n 3 --cpus-per-proc 2 --bind-to core"), "0-3 4-7 8-11");
    EXPECT_EQ(cpus("-n 2 --map-by socket:pe=3"), "0-5 8-13");
    EXPECT_EQ(cpus("--map-by ppr:2:socket:PE=1"), "0-1 2-3 8-9 10-11");
    EXPECT_EQ(cpus("-n 2 --map-by node:PE=3 --use-hwthread-cpus"), "0-2 3-5");
    EXPECT_EQ(cpus("-n 2 --cpus-per-rank 3 --bind l3cache"), "0-7 4-11");
    EXPECT_EQ(cpus("-n 3 --map-by slot:PE=3 --oversubscribe"), "0-5 6-11 0-1,12-15");
    EXPECT_EQ(cpus("-n 3 -bind-to core:4"), "0-7 8-15 0-7");
    EXPECT_EQ(cpus("-n 2 --map-by socket:PE=9 --bind-to core:overload-allowed"), "0-7 8-15");
    EXPECT_EQ(cpus("--use-hwthread-cpus"), "0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15");
}

TEST_F(Placement, KeepsToAListOfCores)
{
    EXPECT_EQ(cpus("--cpu-set 1,4-5"), "2-3 8-9 10-11");
    EXPECT_EQ(cpus("-n 2 --cpu-set 4-7 --bind core"), "8-9 12-13");
    EXPECT_EQ(cpus("-n 2 --cpu-list 2-3 --bind none"), "4-7 4-7");
}

TEST_F(Placement, RefusesWhatAHostCannotHold)
{
    for (auto [options, message] : {
             std::pair{"-n 3 --map-by slot:PE=3", "3 ranks are to have 3 cores each, but only 2 fit"},
             {"--map-by ppr:2:socket:PE=3", "4 ranks are to have 3 cores each, but only 0 fit"},
             {"-n 5 --map-by ppr:2:socket", "5 ranks do not fit on 2 sockets at 2 for each"},
             {"--cpu-set 6-8", "--cpu-set is '6-8', but the cores are numbered from 0 to 7"},
         })
        expect_failure(two_sockets + std::string("rdmarun --dry-run ") + options + " true", 2, message);

    /* The front end counts two sockets, but the other host has one. */
    install("hop", R"(shift; HWLOC_SYNTHETIC='pack:1 core:8 pu:1' exec "$@")");
    expect_failure(two_sockets + std::string("rdmarun --rsh hop -H a --map-by ppr:1:socket true"), 1,
                   "a: the ranks were counted for hosts with 2 sockets, but this one has 1.*");
}

/* A topology in hwloc's XML. Each digit is a core with that many threads, and a space begins a package. */
std::string topology_of(const std::string &shape, std::vector<int> &core_of_cpu)
{
    auto object = [](const char *type, size_t first, size_t end, const std::string &inside) {
        std::ostringstream mask;
        mask << "\"0x" << std::hex << (1UL << end) - (1UL << first) << '"';
        return "<object type=\"" + std::string(type) + "\" os_index=\"" + std::to_string(first) +
               "\" cpuset=" + mask.str() + " complete_cpuset=" + mask.str() +
               " nodeset=\"0x1\" complete_nodeset=\"0x1\">\n" + inside + "</object>\n";
    };
    std::string packages;
    std::istringstream words(shape);
    for (std::string package; words >> package;) {
        size_t package_start = core_of_cpu.size();
        std::string cores;
        for (char digit : package) {
            size_t start = core_of_cpu.size();
            std::string threads;
            for (size_t cpu = start; cpu < start + static_cast<size_t>(digit - '0'); cpu++) {
                threads += object("PU", cpu, cpu + 1, "");
                core_of_cpu.push_back(static_cast<int>(start));
            }
            cores += object("Core", start, core_of_cpu.size(), threads);
        }
        packages += object("Package", package_start, core_of_cpu.size(), cores);
    }
    size_t cpus = core_of_cpu.size();
    return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n" +
           object("Machine", 0, cpus, object("NUMANode", 0, cpus, "") + packages) + "</topology>\n";
}

TEST_F(Placement, NoTwoRanksShareACoreWhileThereAreEnough)
{
    for (const char *shape : {"221111", "1 44 21"}) {
        std::vector<int> core_of_cpu;
        scratch.write("machine.xml", topology_of(shape, core_of_cpu));
        size_t cores = std::set(core_of_cpu.begin(), core_of_cpu.end()).size();
        for (size_t ranks = 2; ranks <= core_of_cpu.size(); ranks++)
            for (const char *mapping : {"", " --map-by socket"}) {
                std::string sets = cpus("-n " + std::to_string(ranks) + mapping, "HWLOC_XMLFILE=machine.xml");
                SCOPED_TRACE(std::string(shape) + mapping + ": " + sets);
                std::multiset<int> cpus_given;
                size_t cores_given = 0;
                std::istringstream words(sets);
                for (std::string range; words >> range;) {
                    std::set<int> own_cores;
                    int last = std::stoi(range.substr(range.find('-') + 1));
                    for (int cpu = std::stoi(range); cpu <= last; cpu++) {
                        cpus_given.insert(cpu);
                        own_cores.insert(core_of_cpu.at(static_cast<size_t>(cpu)));
                    }
                    cores_given += own_cores.size();
                }
                /* Ranks share no thread. They share a core only if each of them has no more than one. */
                EXPECT_EQ(std::set(cpus_given.begin(), cpus_given.end()).size(), cpus_given.size());
                EXPECT_LE(cores_given, std::max(cores, ranks));
                if (!*mapping) {
                    EXPECT_EQ(cpus_given.size(), core_of_cpu.size());
                }
            }
    }
}

TEST_F(Placement, TheDefaultNumberOfRanksRespectsACpuQuota)
{
    if (sh("unshare --map-root-user --mount mount -t tmpfs none /sys/fs/cgroup").status != 0)
        GTEST_SKIP() << "this machine gives no user namespace, in which to pretend a quota";
    /* Three CPUs' worth of time, as either version of cgroups would show it. */
    install("limited", R"(mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir cpu || exit
        echo 300000 100000 >cpu.max; echo 300000 >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us
        exec "$@")");
    std::string limited = two_sockets + std::string("unshare --map-root-user --mount limited");
    EXPECT_EQ(cpus("", limited), "0-3 4-7 8-15");
    EXPECT_EQ(cpus("-n 4", limited), "0-3 4-7 8-11 12-15");
}

} // namespace
