#include "tests/support/job.h"

#include <algorithm>
#include <filesystem>
#include <fnmatch.h>
#include <fstream>
#include <gmock/gmock.h>
#include <mpi.h>
#include <set>
#include <sstream>

using namespace support;
using testing::HasSubstr;

namespace
{

std::string program()
{
    return built("tests/mpi/mpi_ranks");
}

bool starts_with(const std::string &text, const std::string &start)
{
    return text.rfind(start, 0) == 0;
}

Words words_of(const std::string &text)
{
    std::istringstream stream(text);
    return {std::istream_iterator<std::string>(stream), {}};
}

Words ordinary_cases()
{
    Words cases;
    for (const std::string &name : words_of(run({{program(), "--list"}}).out))
        if (!starts_with(name, "special"))
            cases.push_back(name);
    return cases;
}

class Case : public testing::TestWithParam<std::string>
{
};

TEST_P(Case, Passes)
{
    std::vector<int> sizes = full_run() ? std::vector<int>{1, 2, 3, 4, 8} : std::vector<int>{3};
    if (starts_with(GetParam(), "five_ranks"))
        sizes = {5};
    else if (starts_with(GetParam(), "neighbor"))
        sizes.insert(sizes.end(), {1, 2});
    else if (starts_with(GetParam(), "a_strided_message") && !full_run())
        sizes.push_back(1);
    for (int ranks : sizes)
        EXPECT_TRUE(succeeded(run_job({ranks, {program(), GetParam()}}))) << ranks << " ranks";
}

INSTANTIATE_TEST_SUITE_P(Mpi, Case, testing::ValuesIn(ordinary_cases()),
                         [](const auto &info) { return info.param; });

TEST(Mpi, RunsOverTcp)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    for (const char *name : {"every_send_mode_with_every_layout", "alltoallv", "threads_share_the_library"})
        EXPECT_TRUE(succeeded(run_job({3, {program(), name}, "tcp"}))) << name;
}

TEST(Mpi, RunsWithoutALauncher)
{
    EXPECT_TRUE(succeeded(run({{program(), "allreduce"}})));
}

TEST(Mpi, AFatalErrorIsShownOnce)
{
    Outcome outcome = run_job({4, {program(), "special_fatal_error"}});
    const std::string message = "MPI_Bcast: count is -7";
    EXPECT_EQ(outcome.status, MPI_ERR_COUNT);
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(outcome.err.find(message), outcome.err.rfind(message)) << outcome;
}

TEST(Mpi, EachProgramOfAJobHasItsNumber)
{
    const std::string name = "special_two_programs";
    EXPECT_TRUE(succeeded(run_job({1, {program(), name, ":", "-n", "2", program(), name}})));
}

TEST(Mpi, AbortGivesItsCode)
{
    EXPECT_EQ(run_job({3, {program(), "special_abort"}}).status, 42);
}

TEST(Mpi, AnErrorOnABadWindowAbortsOnlyTheCommunicatorThatHandlesIt)
{
    Outcome outcome =
        run_job({2, {program(), "special_bad_window_aborts_self"}, "shm", {}, {"--with-ft", "ulfm"}});
    EXPECT_THAT(outcome.err, HasSubstr("MPI_Win_fence: win is MPI_WIN_NULL"));
    EXPECT_THAT(outcome.out, HasSubstr("rank 0 has survived")) << outcome;
}

TEST(Mpi, ACallBeforeInitIsFatal)
{
    Outcome outcome = run_job({1, {program(), "--before-init"}});
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("MPI_Comm_rank: called before MPI_Init"));
}

/* The library's functions of one kind in nm's terms. */
std::set<std::string> exported(const std::string &kind)
{
    Words table = words_of(run({{"nm", "-D", "--defined-only", built("api/mpi/libmpi_abi.so.1")}}).out);
    std::set<std::string> names;
    for (size_t i = 0; i + 2 < table.size(); i += 3)
        if (table[i + 1] == kind)
            names.insert(table[i + 2]);
    return names;
}

TEST(Mpi, ExportsTheWholeAbiWithTwins)
{
    SKIP_UNDER_COVERAGE("the libraries also export gcov's symbols");
    std::set<std::string> twins;
    for (const std::string &name : exported("W"))
        twins.insert("P" + name);
    EXPECT_EQ(twins.size(), 664U + 10 + 15 + 10); /* with the removed calls, bindings.h and ULFM */
    EXPECT_EQ(twins, exported("T"));
    EXPECT_EQ(sizeof(MPI_Status), 32U);
}

std::string text_of(const std::filesystem::path &file)
{
    std::ifstream stream(file);
    return {std::istreambuf_iterator<char>(stream), {}};
}

/* The words that start with MPI_ among the arguments of a macro, wherever that begins a line. */
void add_names_after(const std::string &macro, const std::string &text, std::set<std::string> &names)
{
    for (size_t at = text.find("\n" + macro); at != std::string::npos; at = text.find("\n" + macro, at + 1)) {
        std::string line = text.substr(at, text.find(')', at) - at);
        std::replace_if(
            line.begin(), line.end(), [](char c) { return c == '(' || c == ','; }, ' ');
        for (const std::string &word : words_of(line))
            if (starts_with(word, "MPI_"))
                names.insert(word);
    }
}

/* The functions whose prototypes make the compiler warn. */
std::set<std::string> unsupported()
{
    std::ifstream header(built("include/rcoll_mpi/calls.h"));
    std::set<std::string> names;
    for (std::string line; std::getline(header, line);)
        if (starts_with(line, "int MPI_") && line.find("RCOLL_MPI_UNSUPPORTED") != std::string::npos)
            names.insert(words_of(line.substr(0, line.find('('))).back());
    return names;
}

/* The exported functions, without those that only raise MPI_ERR_UNSUPPORTED_OPERATION. */
std::set<std::string> supported()
{
    std::set<std::string> names = exported("W");
    for (const std::string &name : unsupported())
        names.erase(name);
    /* tests/fortran covers bindings.h, and tests/recovery ULFM. */
    names.erase(names.lower_bound("MPIX_"), names.lower_bound("MPI_"));
    EXPECT_GT(names.size(), 400U);
    return names;
}

TEST(Mpi, ASearchFindsEveryDefinition)
{
    std::set<std::string> defined;
    for (const auto &file : std::filesystem::recursive_directory_iterator(source("api/mpi")))
        if (file.path().extension() == ".c")
            for (const char *macro : {"ENTRY(", "ENTRY_RETURNING(", "COUNTED_ENTRY("})
                add_names_after(macro, text_of(file.path()), defined);
    for (const std::string &name : supported())
        EXPECT_TRUE(defined.count(name)) << name << " is not spelt out where it is defined";
}

TEST(Mpi, TheCasesUseEverySupportedFunction)
{
    std::set<std::string> imported;
    /* The program replaces one function, as a profiler would, and imports its twin. */
    for (const std::string &name : words_of(run({{"nm", "-D", "--undefined-only", program()}}).out))
        imported.insert(starts_with(name, "PMPI_") ? name.substr(1) : name);
    for (const std::string &name : supported())
        EXPECT_TRUE(imported.count(name)) << "no case in tests/mpi calls " << name;
}

/* The names and patterns in backquotes in the table under "Not supported". */
Words documented_patterns()
{
    std::ifstream page(source("docs/mpi.md"));
    Words patterns;
    bool inside = false;
    for (std::string line, piece; std::getline(page, line);) {
        if (starts_with(line, "## "))
            inside = line == "## Not supported";
        std::istringstream row(inside && starts_with(line, "|") ? line : "");
        while (std::getline(row, piece, '`'))
            if (starts_with(piece, "MPI_"))
                patterns.push_back(piece);
    }
    return patterns;
}

TEST(Mpi, TheDocsListExactlyTheUnsupportedCalls)
{
    std::string names;
    for (const std::string &name : unsupported())
        names += name + " ";
    Outcome outcome = run_job({1, {"env", "UNSUPPORTED=" + names, program(), "special_unsupported_calls"}});
    ASSERT_TRUE(succeeded(outcome));
    const Words refused = words_of(outcome.out), patterns = documented_patterns();
    const std::set<std::string> all = exported("W");

    /* The page says that these need no file, window or session, and so work. */
    const Words exceptions = {"*_errhandler",   "*_keyval", "MPI_Win_*_attr",
                              "MPI_Win_*_name", "*_toint",  "*_fromint"};
    auto matches = [](const Words &list, const std::string &name) {
        return std::any_of(list.begin(), list.end(), [&](const std::string &pattern) {
            return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 || pattern + "_c" == name;
        });
    };
    std::set<std::string> documented;
    for (const std::string &name : all)
        if (matches(patterns, name) && !matches(exceptions, name))
            documented.insert(name);
    EXPECT_FALSE(refused.empty());
    EXPECT_EQ(documented, std::set<std::string>(refused.begin(), refused.end()));
}

} // namespace
