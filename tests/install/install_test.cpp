/* What a user does with an installation. */
#include "tests/install/installed.h"

using namespace support;
using testing::HasSubstr;
using testing::Not;

namespace
{

TEST_F(Installed, RdmaccBuildsTheExample)
{
    expect_output("rdmacc -O2 gradient_descent.c -o descent; rdmarun -n 4 ./descent",
                  "the weights are 1.000, 2.000 ... 16.000");
}

TEST_F(Installed, EveryProgramThatTheDocsShowBuildsAndRuns)
{
    expect_output(R"(awk '/^```/ {file = $0 == "```c" ? "shown" ++n ".c" : ""; next} file {print > file}' \
                         "$checkout"/README.md "$checkout"/docs/*.md
                     for program in shown*.c; do rdmacc -Wall -Werror "$program"; rdmarun -n 3 ./a.out; done)",
                  hello);
}

TEST_F(Installed, TheReadmeShowsTheFirstExample)
{
    EXPECT_THAT(support::read_file(source("README.md")), HasSubstr(support::read_file(project / "hello.c")));
}

TEST_F(Installed, WrappersServeBothApisAndBothLanguagesInSteps)
{
    expect_output("rdmacc -Werror -c hello_mpi.c; rdmacc hello_mpi.o; rdmarun -n 3 ./a.out", hello);
    expect_output("rdmac++ -x c++ hello.c; rdmarun -n 3 ./a.out", hello);
    expect_output("./a.out", "rank 0 of 1");
    EXPECT_THAT(shell("readelf -d a.out").out, Not(HasSubstr("libmpi_abi")));
    expect_output(use_mpi + "mpicxx -x c++ hello_mpi.c; mpirun -np 3 ./a.out", hello);
}

TEST_F(Installed, WrappersAnswerQueries)
{
    expect_output("RDMACC_CC='my cc' rdmacc -show -O2", "my cc -I");
    EXPECT_THAT(shell("rdmacc -show -c hello.c").out, Not(HasSubstr("-lrcoll")));
    EXPECT_TRUE(succeeded(shell("rdmacc -v")));
}

TEST_F(Installed, ProgramsUseNothingInTheCheckout)
{
    expect_output("rdmarun -n 2 rdmabench allreduce -c -m 8:8", "Pass");
    Outcome libraries = shell(R"(ldd "$prefix"/bin/rdma{run,bench} "$lib"/libmpi_abi.so.1)");
    EXPECT_TRUE(succeeded(libraries));
    EXPECT_THAT(libraries.out, Not(testing::AnyOf(HasSubstr(built("")), HasSubstr("not found"))));
}

TEST_F(Installed, NothingShadowsAnotherMpi)
{
    EXPECT_EQ(shell(R"(find "$prefix"/{bin,include} "$lib"{,/pkgconfig} -maxdepth 1 \
        \( -name '*mpi*' -o -name pkg-config \) ! -name 'libmpi_abi.*' ! -name 'rcoll-mpi*.pc')")
                  .out,
              "");
}

TEST_F(Installed, PkgConfigFindsBothApis)
{
    const std::string build = R"sh(export PKG_CONFIG_PATH=$lib/pkgconfig
        build() { eval "cc $1 $(pkg-config --cflags --libs "$2")"; rdmarun -n 3 ./a.out; }; )sh";
    expect_output(build + "build hello.c rcoll", hello);
    expect_output(build + "build hello_mpi.c rcoll-mpi", hello);
}

TEST_F(Installed, CMakeFindsThePackage)
{
    project.write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(rcoll 99 QUIET)
        if(rcoll_FOUND)
          message(FATAL_ERROR "any version is accepted")
        endif()
        find_package(rcoll 0.1 REQUIRED)
        add_executable(native hello.c)
        target_link_libraries(native rcoll::rcoll)
        add_executable(packaged hello_mpi.c)
        target_link_libraries(packaged rcoll::mpi))");
    ASSERT_TRUE(succeeded(shell("cmake -G Ninja -B build; ninja -C build")));
    for (const char *program : {"native", "packaged"})
        expect_output(use_mpi + "mpiexec -n 3 build/" + program, hello);
}

TEST_F(Installed, MesonTakesTheCheckoutAsASubproject)
{
    project.write("meson.build", "project('user', 'c')\n"
                                 "rcoll = dependency('rcoll', fallback: 'rcoll')\n"
                                 "executable('hello', 'hello.c', dependencies: rcoll)\n");
    ASSERT_TRUE(succeeded(shell(R"(mkdir subprojects; ln -s "$checkout" subprojects/rcoll
        meson setup build --force-fallback-for rcoll; ninja -C build hello.p/hello.c.o)")));
    if (full_run()) /* builds the library once more */
        expect_output("ninja -C build hello; rdmarun -n 3 build/hello", hello);
}

TEST_F(Installed, HeadersAreCleanAsC11AndCxx17)
{
    for (const std::string header : {"rcoll.h", "rcoll_ext.h", "mpi.h", "mpi-ext.h"}) {
        project.write("user.c", "#include <" + header + ">\n");
        for (const std::string compiler : {"rdmacc -std=c11", "rdmac++ -std=c++17 -x c++"})
            EXPECT_TRUE(
                succeeded(shell(compiler + " -Wall -Wextra -Wpedantic -Werror -fsyntax-only user.c")));
    }
}

/* A new function is added to its list. One that disappears breaks programs that are built already. */
TEST_F(Installed, LibrariesExportExactlyTheListedSymbols)
{
    SKIP_UNDER_COVERAGE("the libraries also export gcov's symbols");
    EXPECT_TRUE(succeeded(shell(R"(exports() { nm -D --defined-only -j "$lib/$1" | sort; }
        cd "$checkout/tests/install"
        diff <(sort librcoll.symbols) <(exports librcoll.so.0)
        diff <(sed 'p; s/^/P/' libmpi_abi.symbols | sort) <(exports libmpi_abi.so.1))")));
}

TEST_F(Installed, EveryCommandHasItsManualPage)
{
    EXPECT_TRUE(succeeded(shell(R"(cd "$prefix/bin"
        for name in *; do grep -hA1 '^.SH NAME' ../share/man/man1/* | grep -wF "$name"; done
        test -s ../share/bash-completion/completions/rdmarun)")));
}

TEST_F(Installed, BashCompletesBenchmarksAndOptions)
{
    const std::string complete = R"(. "$prefix/share/bash-completion/completions/rdmabench"
        complete_word() { _rdmabench rdmabench "$1"; echo "[${COMPREPLY[*]}]"; }; complete_word )";
    expect_output(complete + "allg", "[allgather allgatherv]");
    expect_output(complete + "--js", "[--json]");
}

} // namespace
