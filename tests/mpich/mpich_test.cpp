/* The translation of MPICH's binary interface. tests/install/mpich_test.cpp has how programs come to load it.
 */
#include "tests/support/job.h"

#include <gmock/gmock.h>
#include <set>
#include <sstream>

using namespace support;
using testing::HasSubstr;

namespace
{

std::string program()
{
    return built("tests/mpich/mpich_ranks");
}

Words words_of(const Command &command)
{
    std::istringstream stream(run(command).out);
    return {std::istream_iterator<std::string>(stream), {}};
}

Words ordinary_cases()
{
    Words cases;
    for (const std::string &name : words_of({{program(), "--list"}}))
        if (name.rfind("special", 0) != 0)
            cases.push_back(name);
    return cases;
}

class Translated : public testing::TestWithParam<std::string>
{
};

TEST_P(Translated, Passes)
{
    Outcome outcome = run_job({GetParam().rfind("five_ranks", 0) == 0 ? 5 : 3, {program(), GetParam()}});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.err, testing::Not(HasSubstr("another MPI")));
}

INSTANTIATE_TEST_SUITE_P(Mpich, Translated, testing::ValuesIn(ordinary_cases()),
                         [](const auto &info) { return info.param; });

TEST(Mpich, AMismatchIsTracedToTheProgramsOwnLine)
{
    Outcome outcome = run_job({2, {program(), "special_mismatch"}});
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("rank 0 called allreduce(1 x int32, max)"));
    EXPECT_THAT(outcome.err, HasSubstr("rank 1 called allreduce(1 x int32, sum)"));
    EXPECT_THAT(outcome.err, HasSubstr("#0 special_mismatch at translation.c"));
}

TEST(Mpich, AStalledCallNamesTheRankThatItWaitsFor)
{
    Process job(command_for({2, {program(), "special_stall"}, "shm", {}, {"--stall-after", "0.1"}}));
    EXPECT_TRUE(job.await_output("barrier")) << job.err();
    EXPECT_TRUE(job.await_output("rank 1")) << job.err();
}

/* A name that was left out would be bound to libmpi_abi's function, which takes other handles. */
TEST(Mpich, EveryFunctionOfTheStandardAbiIsTranslated)
{
    auto exports = [](const std::string &library) {
        return words_of({{"nm", "-D", "--defined-only", "-j", built(library)}});
    };
    const Words listed = exports("api/mpich/libmpi.so.12");
    const std::set<std::string> translated(listed.begin(), listed.end());
    Words needed = exports("api/mpi/libmpi_abi.so.1");
    EXPECT_GT(needed.size(), 1000U);
    /* PETSc, mpi4py and every user of MPI_COMM_DUP_FN import these. */
    needed.insert(needed.end(),
                  {"MPIX_Irecv_enqueue", "MPIX_Isend_enqueue", "MPIX_Waitall_enqueue", "MPIR_Dup_fn",
                   "MPI_UNWEIGHTED", "MPI_WEIGHTS_EMPTY", "MPI_File_c2f", "MPI_Status_f2c"});
    for (const std::string &name : needed)
        EXPECT_TRUE(name.find("MPI") == std::string::npos || translated.count(name)) << name;
}

} // namespace
