/* The launcher is tested as it is used: from a shell. */
#pragma once

#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <gmock/gmock.h>
#include <sstream>
#include <thread>
#include <unistd.h>

using support::Outcome;
using support::Process;
using support::succeeded;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::MatchesRegex;
using testing::UnorderedElementsAre;

inline support::Words lines(const std::string &text)
{
    support::Words found;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);)
        found.push_back(line);
    return found;
}

/* Waits until the condition holds. The limit allows for a loaded machine, and is shorter than the sleeps of
 * the processes that a test expects to be killed. */
template <typename Condition> bool soon(Condition condition)
{
    auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (!condition() && std::chrono::steady_clock::now() < deadline)
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return condition();
}

/* Scripts run in a folder of their own, with rdmarun and the rank programs on the PATH. */
class Shell : public testing::Test
{
protected:
    support::Command command(const std::string &script) const
    {
        /* Ranks would inherit any descriptor that the test's own caller has left open. */
        std::string clean = "for fd in /proc/self/fd/*; do fd=${fd##*/}; ((fd < 3)) || exec {fd}>&-; done; ";
        support::Command result{{"bash", "-o", "pipefail", "-c", clean + script}};
        result.environment = {
            {"PATH", support::built("launcher:") + support::built("tests/launcher:") +
                         scratch / "bin:" + getenv("PATH") + ":/usr/sbin:/sbin"},
            {"TMPDIR", scratch.path()},
            {"TEST_MARK", scratch.path()},
            {"LC_ALL", "C"},
        };
        result.directory = scratch.path();
        result.private_network = !support::in_guest() && support::why_no_private_network().empty();
        result.time_limit = std::chrono::seconds(support::in_guest() ? 180 : 60);
        return result;
    }

    Outcome sh(const std::string &script) const { return support::run(command(script)); }

    std::string output_of(const std::string &script) const
    {
        Outcome outcome = sh(script);
        EXPECT_TRUE(succeeded(outcome)) << script;
        return outcome.out;
    }

    /* The script must fail with this status, and with one line from rdmarun that matches. */
    void expect_failure(const std::string &script, int status, const std::string &pattern) const
    {
        Outcome outcome = sh(script);
        EXPECT_FALSE(outcome.timed_out) << script;
        EXPECT_EQ(outcome.status, status) << script;
        EXPECT_THAT(lines(outcome.err), testing::ElementsAre(MatchesRegex("rdmarun: " + pattern))) << script;
    }

    void install(const std::string &name, const std::string &script) const
    {
        std::filesystem::permissions(scratch.write("bin/" + name, "#!/bin/bash\n" + script + "\n"),
                                     std::filesystem::perms::owner_all);
    }

    /* The command lines of the live processes that descend from this test's scripts. */
    support::Words survivors() const
    {
        support::Words found;
        for (const auto &entry : std::filesystem::directory_iterator("/proc"))
            if (read_quietly(entry.path() / "environ").find("TEST_MARK=" + scratch.path()) !=
                std::string::npos)
                found.push_back(read_quietly(entry.path() / "cmdline"));
        return found;
    }

    void expect_nothing_left() const
    {
        soon([&] { return survivors().empty(); });
        EXPECT_THAT(survivors(), IsEmpty());
    }

    static std::string read_quietly(const std::filesystem::path &path)
    {
        std::ostringstream text;
        text << std::ifstream(path).rdbuf();
        return text.str();
    }

    support::Scratch scratch;
};
