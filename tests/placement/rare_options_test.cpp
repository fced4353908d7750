/* Options and variables that the manual shows, but that few scripts use. */
#include "tests/placement/placement.h"

namespace
{

class RareOptions : public Placement
{
protected:
    RareOptions() { launcher = "mpiexec"; }
};

TEST_F(RareOptions, DisplayTakesAList)
{
    const std::string map = output_of("mpiexec -n 2 --dry-run true");
    const std::string bindings = output_of("mpiexec -n 1 --report-bindings true 2>&1");
    ASSERT_FALSE(map.empty() || bindings.empty());
    EXPECT_EQ(output_of("mpiexec -n 2 --display map,allocation true 2>&1"), map);
    EXPECT_EQ(output_of("mpiexec -n 1 --display bindings true 2>&1"), bindings);
    EXPECT_EQ(output_of("mpiexec -n 1 --bind-to auto:report,if-supported true 2>&1"), bindings);
    expect_failure("mpiexec --display map,topo true", 2, "--display has 'topo', but can show only .*");
}

TEST_F(RareOptions, OfPlacementAreTranslatedOrRefused)
{
    EXPECT_EQ(cpus("-n 2", two_sockets + std::string("I_MPI_PIN=off")), "any any");
    EXPECT_EQ(cpus("-n 2 --map-by pe-list=2,3"), cpus("-n 2 --cpu-set 2,3"));
    EXPECT_NE(cpus("-n 2 --map-by pe-list=2,3"), cpus("-n 2"));
    EXPECT_EQ(cpus("-n 2 -map-by core:2"), "0-3 4-7");
    expect_failure("mpiexec -bind-to socket:2 true", 2, ".*only cores and hardware threads can be counted.*");
    expect_failure("mpiexec --bind-to core:tightly true", 2, ".*the modifiers are .*");
    expect_failure("mpiexec --map-by rack true", 2, "--map-by is 'rack', but must be .*");
    expect_failure("mpiexec --rank-by rack true", 2, "--rank-by is 'rack', but must be .*");
}

TEST_F(RareOptions, AFolderAndAListOfVariablesReachEveryProgram)
{
    EXPECT_THAT(lines(output_of("mpiexec -gwdir /usr -n 1 pwd : -n 1 pwd : -n 1 -wdir / pwd")),
                UnorderedElementsAre("/usr", "/usr", "/"));
    EXPECT_EQ(output_of("B=b mpiexec -n 1 -genvnone --mca mca_base_env_list 'A=a;;B' printenv A B"),
              "a\nb\n");
}

TEST_F(RareOptions, OutputCanBeTaggedAndTimed)
{
    EXPECT_EQ(output_of("mpiexec -n 1 --output tag echo hello"), "[0] hello\n");
    EXPECT_EQ(output_of("mpiexec -n 1 -H localhost --output tag-detailed echo hello"),
              "[0][localhost] hello\n");
    EXPECT_THAT(output_of("mpiexec -n 1 --output timestamp echo hello"),
                ContainsRegex("[0-9]:[0-9][0-9].* hello\n"));
}

TEST_F(RareOptions, AnOutputFileThatCannotBeWrittenFailsTheJob)
{
    expect_failure("rdmarun -n 1 --output-file /dev/null/log echo hello", 1,
                   "cannot write to /dev/null/log: Not a directory");
    expect_failure("rdmarun -n 1 --output-file /dev/full echo hello", 1,
                   "cannot write to /dev/full: No space left on device");
}

} // namespace
