/* How a program that was built for MPICH comes to run on rcoll, or is told why not. */
#include "tests/install/installed.h"

using namespace support;
using testing::HasSubstr;

namespace
{

class ReadyMade : public Installed
{
protected:
    ReadyMade()
    {
        /* This stands in for MPICH, which starts a job of one rank if it finds no launcher of its own kind.
         */
        project.write("other/mpich.c", R"(
            #include <stdio.h>
            #include <stdlib.h>
            int MPI_Init(void *argc, void *argv)
            {
                if (!getenv("PMI_PORT"))
                    return 0;
                fputs("MPIR_pmi_init(101)...: PMI_Init returned -1\n", stderr);
                exit(15);
            }
            int MPI_Comm_size(int comm, int *size) { return *size = 1, 0; }
            int MPI_Finalize(void) { return 0; })");
        project.write("ready.c", R"(
            #include <stdio.h>
            int MPI_Init(void *, void *), MPI_Comm_size(int, int *), MPI_Finalize(void);
            int main(void)
            {
                int size;
                MPI_Init(NULL, NULL);
                MPI_Comm_size(0x44000000, &size);
                printf("a job of %d\n", size);
                return MPI_Finalize();
            })");
    }

    /* Links ./ready to stand-ins with these names, which it finds through an RPATH. */
    static std::string link(const std::string &names)
    {
        return "for name in " + names + R"(; do
                cc -shared -fPIC other/mpich.c -Wl,-soname,lib$name.so.12 -o other/lib$name.so.12
            done
            cc ready.c -Wl,--no-as-needed other/*.so.12 -Wl,--disable-new-dtags,-rpath,"$PWD/other" -o ready
            )";
    }
};

TEST_F(ReadyMade, TheFlagOverridesAnRpathUnderEitherSetOfNames)
{
    expect_output(link("mpi mpicxx mpifort") + "./ready", "a job of 1");
    expect_output("rdmarun -n 3 --abi mpich ./ready", "a job of 3");
    expect_output("rm other/*.so.12\n" + link("mpich mpichcxx mpichfort") +
                      "rdmarun -n 3 --abi mpich ./ready",
                  "a job of 3");
}

TEST_F(ReadyMade, TheFlagReachesScriptsAndAFullPathInPython)
{
    project.write("load.py", R"(if True:
        import ctypes, os
        mpi, size = ctypes.CDLL(os.getcwd() + "/other/libmpi.so.12"), ctypes.c_int()
        mpi.MPI_Init(None, None)
        mpi.MPI_Comm_size(0x44000000, ctypes.byref(size))
        print("Python in a job of", size.value)
        mpi.MPI_Finalize())");
    Outcome outcome = shell(link("mpi") + "rdmarun -n 2 --abi mpich sh -c './ready; python3 load.py'");
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out,
                testing::AllOf(HasSubstr("Python in a job of 2"), testing::Not(HasSubstr("of 1"))));
    EXPECT_EQ(outcome.err, "");
}

TEST_F(ReadyMade, ItWorksOnAnotherHostBesideAProgramOfTheStandardAbi)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    project.write("hop", "#!/bin/sh\nshift\nexec env -i PATH=\"$PATH\" sh -c \"$*\"\n");
    expect_output(link("mpi") + R"(chmod +x hop
        (echo '#include <mpi.h>'; sed '/^ *int MPI_Init/d; s/0x44000000/MPI_COMM_WORLD/' ready.c) >own.c
        rdmacc own.c -o own
        rdmarun --rsh ./hop -H a:1,b:2 -n 1 ./own : -n 2 --abi mpich ./ready | uniq -c)",
                  "3 a job of 3");
}

/* MPICH 5 has a libmpi_abi.so.1 of its own. */
TEST_F(ReadyMade, TheVariableOfTheManualWorksWhateverTheLibraryPath)
{
    expect_output(link("mpi") + R"(cp other/libmpi.so.12 other/libmpi_abi.so.1
        rdmarun -n 2 env LD_LIBRARY_PATH="$PWD/other" LD_AUDIT="$lib/rcoll/mpich/redirect.so" ./ready)",
                  "a job of 2");
}

TEST_F(ReadyMade, WithoutTheFlagTheJobFailsAndSaysWhatToDo)
{
    Outcome outcome = shell(link("mpi") + "rdmarun -n 3 sh -c './ready'");
    EXPECT_EQ(outcome.status, 15);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr("add --abi mpich"));
    EXPECT_EQ(outcome.err.find("--abi"), outcome.err.rfind("--abi"));
    expect_output("rdmarun -n 1 ./ready", "a job of 1");
}

TEST_F(Installed, TheCompilerWarnsOfAnUnsupportedCallOnlyWhereItIsMade)
{
    project.write("spawn.c", "#include <mpi.h>\nint f(MPI_Comm *c) { return MPI_Comm_join(0, c); }\n");
    EXPECT_THAT(shell("rdmacc -c spawn.c").err, HasSubstr("rcoll does not support this call"));
    EXPECT_EQ(shell("rdmacc -Wall -c hello_mpi.c").err, "");
}

} // namespace
