#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <gmock/gmock.h>

using namespace support;
using testing::HasSubstr;

namespace
{

class Binding : public testing::TestWithParam<std::string>
{
protected:
    void expect_pass(int ranks, const std::string &initialiser)
    {
        Scratch folder;
        Command command = command_for({ranks, {built("tests/fortran/" + GetParam()), initialiser}});
        command.directory = folder.path();
        Outcome outcome = run(command);
        EXPECT_TRUE(succeeded(outcome));
        EXPECT_EQ(outcome.out, "passed\n");
        if (GetParam().find("f08") != std::string::npos) {
            EXPECT_THAT(outcome.err, HasSubstr("the count is more than the array section holds"));
            EXPECT_THAT(outcome.err, HasSubstr("pass a contiguous array"));
        }
    }
};

TEST_P(Binding, PassesWhenFortranInitialises)
{
    expect_pass(3, "fortran");
}

TEST_P(Binding, PassesWhenCInitialises)
{
    expect_pass(2, "c");
}

INSTANTIATE_TEST_SUITE_P(Fortran, Binding,
                         testing::Values("standard_header", "standard_module", "standard_f08", "mpich_header",
                                         "mpich_module", "mpich_f08"),
                         [](const auto &info) { return info.param; });

/* Programs that were built for MPICH import these, and are bound when they load. */
TEST(Fortran, TheMpichLibraryHasMpichsSymbolsAndSizes)
{
    const std::string symbols = run({{"nm", "-DS", built("api/fortran/libmpifort.so.12")}}).out;
    for (const std::string name :
         {"mpi_alloc_mem_cptr_", "pmpi_type_struct_", "mpi_send_c_f08ts_", "pmpir_send_f08ts_",
          "mpi_wtime_f08_", "mpi_op_create_c_f08_", "mpi_psend_init_f08ts_", "__mpi_constants_MOD_commneq",
          "__mpi_sizeofs_MOD_mpi_sizeof_r8v", "__mpi_f08_callbacks_MOD_mpi_comm_dup_fn"})
        EXPECT_THAT(symbols, HasSubstr(" " + name + "\n"));
    for (const std::string size_and_name :
         {"1c B mpipriv1_", "18 B mpipriv2_", "02 B mpiprivc_", "04 B MPIR_F08_MPI_IN_PLACE"})
        EXPECT_THAT(symbols, HasSubstr("00" + size_and_name + "\n"));
}

} // namespace
