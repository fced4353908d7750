/* Builds that were written for Open MPI or MPICH, on a machine that has another MPI as well. */
#include "tests/install/installed.h"

using namespace support;
using testing::HasSubstr;
using testing::Not;

namespace
{

class MpiBuilds : public Installed
{
protected:
    /* The other MPI is a real enough one to be chosen: its wrappers and pkg-config modules answer, and give a
     * higher version. Its header refuses to compile, and its library is empty. */
    MpiBuilds()
    {
        project.write("other-mpi.sh", R"sh(mkdir -p other/{bin,include,lib/pkgconfig}
            echo '#error the other MPI was taken' >other/include/mpi.h
            printf '#!/bin/sh\ncase $1 in *version) echo 9.9.9 ;; *) echo "-I%s" ;; esac\n' "$PWD/other/include" >wrapper
            for name in mpicc mpicxx mpic++ mpiCC mpifort mpif90 mpif77 mpiexec mpirun; do
                install wrapper other/bin/$name
            done
            for name in mpi{,-c,-cxx,-fort} ompi{,-c,-cxx,-fort} mpich; do
                printf 'Name: other\nDescription: other\nVersion: 9.9.9\nCflags: -I%s\n' "$PWD/other/include" \
                    >other/lib/pkgconfig/$name.pc
            done
            cc -shared -x c /dev/null -Wl,-soname,libmpi.so.40 -o other/lib/libmpi.so.40
            ln -s libmpi.so.40 other/lib/libmpi.so
            cp hello_mpi.c hello_mpi.cpp)sh");
        EXPECT_TRUE(succeeded(shell(". ./other-mpi.sh")));
    }

    Outcome build(const std::string &script) const { return shell(setting + script); }

    void expect_hello(const std::string &script, const Words &programs = {"./a.out"}) const
    {
        ASSERT_TRUE(succeeded(build(script))) << script;
        for (const std::string &program : programs) {
            Outcome outcome = build("mpiexec -n 3 " + program);
            EXPECT_TRUE(succeeded(outcome)) << script;
            EXPECT_THAT(outcome.out, HasSubstr(hello));
            EXPECT_THAT(outcome.err, Not(HasSubstr("another MPI")));
        }
    }

    void expect_refusal(const std::string &script, const std::string &reason) const
    {
        Outcome outcome = build(script);
        EXPECT_NE(outcome.status, 0) << script;
        EXPECT_THAT(outcome.err, HasSubstr(reason));
    }

    /* What the script prints, with the installation's path shortened to P. */
    std::string shown(const std::string &script) const
    {
        Outcome outcome = build("text=$(" + script + R"sh(); printf %s "${text//"$prefix"/P}")sh");
        EXPECT_TRUE(succeeded(outcome)) << script;
        return outcome.out;
    }

    const std::string setting = R"(unset CC CXX FC MPI_HOME ${!OMPI_*} ${!MPICH_*} ${!RDMACC_*}
        home=$prefix/libexec/rcoll
        PATH=$home/bin:$PWD/other/bin:$PATH
        export PKG_CONFIG_PATH=$PWD/other/lib/pkgconfig
        )";
};

TEST_F(MpiBuilds, TheHeaderIsCleanInEveryDialect)
{
    /* A macro is judged only where it is expanded, so the program uses every constant. */
    project.write("dialects.sh", R"sh(
        { printf '#ifdef __cplusplus\nextern "C" {\n#endif\n#include <mpi.h>\n#ifdef __cplusplus\n}\n#endif\n'
          printf 'void use(int, ...);\nint main(void)\n{\n'
          sed -n 's/^#define \(MPIX\?_[A-Z0-9_]*\) .*/use(0, \1);/p' "$home"/include/rcoll_mpi/{constants,fortran_handles}.h
          printf 'return MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_WORLD)) == MPI_COMM_NULL;\n}\n'; } >user.c
        grep -q MPI_STATUS_IGNORE user.c
        all='-fsyntax-only -Werror -Wall -Wextra -pedantic-errors -Wundef -Wcast-qual -Wcast-align -Wshadow
             -Wconversion -Wsign-conversion -Wredundant-decls -Wlong-long'
        for compiler in gcc clang; do
            for dialect in c89 c99 c11 c2x; do
                mpicc -cc=$compiler -std=$dialect $all -Wstrict-prototypes -Wmissing-prototypes -Wc++-compat user.c
            done
        done
        for compiler in 'g++ -Wuseless-cast' clang++; do
            for dialect in c++98 c++11 c++17 c++2b; do
                mpicxx "-cxx=$compiler" -std=$dialect $all -Wold-style-cast -Wzero-as-null-pointer-constant \
                    -x c++ user.c
            done
        done)sh");
    EXPECT_TRUE(succeeded(build(". ./dialects.sh")));
}

TEST_F(MpiBuilds, MakeTakesRcollUnderEveryName)
{
    project.write("Makefile", "CC = mpicc\n"
                              "all: hello_mpi by-mpicxx by-mpic++ by-mpiCC\n"
                              "hello_mpi: hello_mpi.c\n\t$(CC) $< -o $@\n"
                              "by-%: hello_mpi.cpp\n\t$* -Wl,--no-as-needed $< -o $@\n"
                              "\treadelf -d $@ | grep -F libstdc++\n");
    expect_hello("make", {"./hello_mpi", "./by-mpic++"});
}

TEST_F(MpiBuilds, AutoconfTakesRcoll)
{
    project.write("configure.ac", R"(AC_INIT([user], [1])
        AX_PROG_CC_MPI([], [], [AC_MSG_FAILURE([no MPI for C])])
        AC_LANG([C++])
        AX_MPI([], [AC_MSG_FAILURE([no MPI for C++])])
        AC_CONFIG_FILES([build.sh])
        AC_OUTPUT
        )");
    project.write("build.sh.in", "@CC@ hello_mpi.c @LIBS@ -o c && @MPICXX@ hello_mpi.cpp @MPILIBS@ -o cxx\n");
    expect_hello(R"sh(cat /usr/share/aclocal/ax_{mpi,prog_cc_mpi}.m4 >aclocal.m4
        touch config.guess config.sub; autoconf; ./configure; sh build.sh)sh",
                 {"./c", "./cxx"});
}

TEST_F(MpiBuilds, CMakeTakesRcoll)
{
    project.write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.16)
        project(user C CXX Fortran)
        find_package(MPI 5.0 REQUIRED COMPONENTS C CXX Fortran)
        if(NOT (MPI_Fortran_HAVE_F77_HEADER AND MPI_Fortran_HAVE_F90_MODULE AND MPI_Fortran_HAVE_F08_MODULE))
          message(FATAL_ERROR "a Fortran binding is missing")
        endif()
        add_executable(fortran hello_mpi.f90)
        target_link_libraries(fortran MPI::MPI_Fortran)
        add_executable(c hello_mpi.c)
        target_link_libraries(c MPI::MPI_C)
        add_executable(cxx hello_mpi.cpp)
        target_link_libraries(cxx MPI::MPI_CXX))");
    expect_hello("cmake -G Ninja -B build; ninja -C build", {"build/c", "build/cxx", "build/fortran"});
}

TEST_F(MpiBuilds, MesonTakesRcoll)
{
    project.write("meson.build", R"(project('user', 'c', 'cpp', 'fortran')
        executable('fortran', 'hello_mpi.f90', dependencies: dependency('mpi', language: 'fortran'))
        executable('c', 'hello_mpi.c', dependencies: dependency('mpi', language: 'c'))
        executable('cxx', 'hello_mpi.cpp', dependencies: dependency('mpi', language: 'cpp'))
        executable('asked', 'hello_mpi.cpp', dependencies: dependency('mpi', language: 'cpp', method: 'config-tool'))
        )");
    expect_hello("meson setup build; ninja -C build",
                 {"build/c", "build/cxx", "build/asked", "build/fortran"});
}

TEST_F(MpiBuilds, LinkLinesWithoutAWrapperWork)
{
    expect_hello(R"(cc -I"$home/include" -c hello_mpi.c
        for name in mpi mpich mpi_cxx mpicxx mpichcxx mpi_abi; do
            cc hello_mpi.o -L"$home/lib" -Wl,-rpath,"$home/lib" -l$name
        done)");
    expect_hello(R"sh(for module in mpi mpi-c mpi-cxx mpich ompi ompi-cxx ompi-c; do
            eval "cc hello_mpi.c $(pkg-config --cflags --libs $module)"
        done)sh");
    EXPECT_EQ(shown("PATH=$home/bin:$PATH pkg-config --modversion pmix"),
              shell("pkg-config --modversion pmix | tr -d '\\n'").out);
}

TEST_F(MpiBuilds, WrappersNeverLinkTheOtherMpi)
{
    expect_hello("OMPI_LIBS=-lmpi mpicc -Iother/include -Lother/lib -Wl,--no-as-needed hello_mpi.c "
                 "-lmpi -l mpi -l:libmpi.so.40 -lmpi_cxx -lopen-rte -lmpich -lmpl");
    expect_hello(R"(mpicc hello_mpi.c "$home/lib/libmpi.so")");
    expect_refusal("mpicc hello_mpi.c other/lib/libmpi.so.40", "is the library of another MPI");
    expect_hello("mpif90 -c hello_mpi.f90; mpicc -Lother/lib hello_mpi.o -lmpi_mpifh -lmpi -lgfortran");
    expect_refusal("mpifort hello_mpi.f90 other/lib/libmpifort.so", "is the library of another MPI");
}

TEST_F(MpiBuilds, FortranBuildsEveryWay)
{
    expect_hello("mpifort -std=f2018 -Wall -Werror hello_mpi.f90");
    expect_hello(R"sh(eval "gfortran hello_mpi.f90 $(pkg-config --cflags --libs mpi-fort)")sh");
    expect_hello(R"sh(eval "gfortran hello_mpi.f90 $(PKG_CONFIG_PATH=$lib/pkgconfig \
        pkg-config --cflags --libs rcoll-mpi-fortran)")sh");
    project.write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.16)
        project(user Fortran)
        find_package(rcoll REQUIRED)
        add_executable(packaged hello_mpi.f90)
        target_link_libraries(packaged rcoll::mpi_fortran))");
    expect_hello(R"(cmake -G Ninja -B build -DCMAKE_PREFIX_PATH="$prefix"; ninja -C build)",
                 {"build/packaged"});
    EXPECT_EQ(shown("MPICH_FC=a mpif90 --showme:command"), "a");
    EXPECT_EQ(shown("OMPI_FC=a mpif77 -fc=b --showme:command"), "b");
}

TEST_F(MpiBuilds, TheOlderFortranWrappersTakeBuffersOfDifferentTypes)
{
    project.write("old.f", "      INCLUDE 'mpif.h'\n"
                           "      CALL MPI_BCAST(I, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, IERR)\n"
                           "      CALL MPI_BCAST(X, 1, MPI_REAL, 0, MPI_COMM_WORLD, IERR)\n"
                           "      END\n");
    EXPECT_TRUE(succeeded(build("mpif77 old.f; mpif90 old.f")));
}

TEST_F(MpiBuilds, FortranHasOpenMpisNamesForTheExtensions)
{
    const std::string body = "if (OMPI_HAVE_MPI_EXT_FTMPI /= 1) stop MPIX_ERR_REVOKED\n"
                             "call MPIX_Comm_revoke(MPI_COMM_WORLD, e)\nend\n";
    project.write("a.f90", "implicit none\ninclude 'mpif.h'\ninclude 'mpif-ext.h'\ninteger e\n" + body);
    project.write("b.f90", "use mpi\nuse mpi_ext\nimplicit none\ninteger e\n" + body);
    project.write("c.f90", "use mpi_f08\nuse mpi_f08_ext\nimplicit none\ninteger e\n" + body);
    EXPECT_TRUE(succeeded(build("for name in a b c; do mpifort $name.f90; done")));
}

TEST_F(MpiBuilds, WithNoFortranCompilerTheBuildAndTheWrappersSaySo)
{
    Outcome outcome = shell(R"(FC=false meson setup plain "$checkout" -Dtests=disabled)");
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out, HasSubstr("There is no gfortran"));
    expect_refusal(R"(cp -a "$prefix" copy; cp plain/launcher/wrappers/rdmacc copy/bin
                      copy/libexec/rcoll/bin/mpifort hello_mpi.f90)",
                   "built with no Fortran bindings");
}

TEST_F(MpiBuilds, AProgramSaysOnceThatALibraryLoadsTheOtherMpi)
{
    Outcome outcome = build(R"(cd other/lib
        cc -shared -x c /dev/null -Wl,--no-as-needed -L. -Wl,-rpath,"$PWD" -lmpi -o libsolver.so
        mpicc ../../hello_mpi.c -Wl,--no-as-needed -L. -Wl,-rpath,"$PWD" -lsolver
        mpiexec -n 3 ./a.out)");
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.err, HasSubstr("also loads another MPI, " + project / "other/lib/libmpi.so.40"));
    EXPECT_EQ(outcome.err.find("another MPI"), outcome.err.rfind("another MPI"));
}

TEST_F(MpiBuilds, WrappersAnswerThePeersQueries)
{
    const std::string compile = R"(-I"P/include/rcoll/mpi" -I"P/include")";
    const std::string link = R"(-L"P/libexec/rcoll/lib" -Wl,"-rpath,P/)" LIBDIR R"(" -lmpi_abi)";
    const std::pair<std::string, std::string> answers[] = {
        {"-show", "cc " + compile + " " + link},
        {"--showme", "cc " + compile + " " + link},
        {"-link_info", "cc " + compile + " " + link},
        {"-compile_info", "cc " + compile},
        {"-show-compile-info", compile},
        {"-show-link-info", link},
        {"-showme:compile", compile},
        {"--showme:link", link},
        {"--showme:command -cc='my cc'", "my cc"},
        {"--showme:incdirs", R"("P/include/rcoll/mpi" "P/include")"},
        {"--showme:libdirs", R"("P/libexec/rcoll/lib")"},
        {"--showme:libs -mpi-abi", "mpi_abi"},
    };
    for (const auto &[option, answer] : answers)
        EXPECT_EQ(shown("mpicc " + option), answer) << option;
    EXPECT_THAT(shown("mpicc -v"), HasSubstr("mpicc for rcoll version"));
    EXPECT_THAT(shown("mpicc -help"), HasSubstr("Usage: mpicc"));
    EXPECT_THAT(shown("mpicc -cc=echo x.o -Xlinker -E"), HasSubstr("-lmpi_abi"));

    /* A shell that reads the shown command back gets the same words. */
    EXPECT_THAT(shown(R"sh(eval "$(mpicc -show -cc='printf <%s>' '-DA="$x `y` \z"' '')")sh"),
                HasSubstr(R"(<-DA="$x `y` \z"><>)"));
}

TEST_F(MpiBuilds, WrappersFollowThePeersVariables)
{
    EXPECT_EQ(shown("MPICH_CC=a MPICH_CXX=b mpicc --showme:command"), "a");
    EXPECT_EQ(shown("MPICH_CC=a MPICH_CXX=b mpiCC --showme:command"), "b");
    EXPECT_EQ(shown("OMPI_CC=a MPICH_CC=b mpicc --showme:command"), "a");
    EXPECT_EQ(shown("RDMACC_CXX=a OMPI_CXX=b mpic++ --showme:command"), "a");
    EXPECT_EQ(shown("RDMACC_CXX=a mpicxx -CC=b --showme:command"), "b");
    const std::string flags =
        "OMPI_CPPFLAGS=-Da OMPI_CFLAGS=-Db OMPI_CXXFLAGS=-Dc OMPI_LDFLAGS=-Ld OMPI_LIBS=-le ";
    EXPECT_THAT(shown(flags + "mpicc --showme:compile"), HasSubstr(" -Da -Db -I"));
    EXPECT_THAT(shown(flags + "mpicxx --showme:compile"), HasSubstr(" -Da -Dc -I"));
    EXPECT_THAT(shown(flags + "mpicc --showme:link"), HasSubstr(" -Ld -le -lmpi_abi"));
}

TEST_F(MpiBuilds, WrappersExplainWhatTheyCannotDo)
{
    expect_refusal("mpicc -static-mpi hello_mpi.c", "only shared libraries");
    expect_refusal("mpicc -profile=mpe hello_mpi.c", "link the profiler with -lNAME");
    expect_refusal("MPICC_PROFILE=mpe mpicc hello_mpi.c", "MPICC_PROFILE");
    expect_refusal("mpicc -config=icc hello_mpi.c", "-cc=");
    expect_refusal("mpicc --showme:colour", "--showme:colour is unknown");
    expect_refusal("MPICH_CC=mpicc mpicc hello_mpi.c", "leads back to this wrapper");
    EXPECT_THAT(build("mpicc --openmpi:linkall -c hello_mpi.c").err, HasSubstr("ignoring --openmpi:linkall"));
}

} // namespace
