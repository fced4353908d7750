/* Placement is tested through --dry-run, which reaches no host and takes any topology from hwloc. */
#pragma once

#include "tests/launcher/shell.h"

class Placement : public Shell
{
protected:
    /* Two packages, each a NUMA node with two L3 caches of two cores, which have two threads each. */
    static constexpr const char *two_sockets = "HWLOC_SYNTHETIC='pack:2 [numa] l3:2 core:2 pu:2' ";

    void SetUp() override
    {
        std::filesystem::create_directories(scratch / "bin");
        std::filesystem::create_symlink(support::built("launcher/rdmarun"), scratch / "bin/mpiexec");
    }

    /* The host of each rank, joined by spaces. */
    std::string hosts(const std::string &options, const std::string &prefix = "") const
    {
        return column(prefix + " " + launcher + " --dry-run " + options + " true", 2);
    }

    /* The CPUs of each rank, likewise. */
    std::string cpus(const std::string &options, const std::string &prefix = two_sockets) const
    {
        return column(prefix + " " + launcher + " --dry-run " + options + " true", 3);
    }

    std::string column(const std::string &script, int index) const
    {
        return output_of(script + " | awk 'NR > 1 {printf \"%s%s\", s, $" + std::to_string(index) +
                         "; s = \" \"}'");
    }

    std::string launcher = "rdmarun";
};
