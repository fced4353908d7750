/* A fixture with an installation, which has been moved to a path with a space in it. */
#pragma once

#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <filesystem>
#include <gmock/gmock.h>

inline const std::string &installation()
{
    static const support::Scratch scratch;
    static const std::string prefix = [] {
        support::Outcome outcome = support::run({{"meson", "install", "-C", support::built(""),
                                                  "--no-rebuild", "--destdir", scratch / "staged"}});
        EXPECT_TRUE(support::succeeded(outcome));
        std::filesystem::rename(scratch / "staged" PREFIX, scratch / "moved here");
        return scratch / "moved here";
    }();
    return prefix;
}

class Installed : public testing::Test
{
protected:
    Installed() { std::filesystem::copy(support::source("examples"), project.path()); }

    /* Runs in a copy of the examples. $prefix and $lib name the installation, whose programs are on PATH. */
    support::Outcome shell(const std::string &script) const
    {
        support::Command command{
            {"bash", "-euo", "pipefail", "-c", "unset LD_LIBRARY_PATH; PATH=$prefix/bin:$PATH\n" + script},
            {{"prefix", installation()},
             {"lib", installation() + "/" LIBDIR},
             {"checkout", support::source("")}}};
        command.directory = project.path();
        command.time_limit = std::chrono::minutes(5);
        command.private_network = support::why_no_private_network().empty();
        return support::run(command);
    }

    void expect_output(const std::string &script, const std::string &text) const
    {
        support::Outcome outcome = shell(script);
        EXPECT_TRUE(support::succeeded(outcome)) << script;
        EXPECT_THAT(outcome.out, testing::HasSubstr(text));
    }

    support::Scratch project;
    const std::string hello = "rank 2 of 3: the ranks add up to 3";
    const std::string use_mpi = "PATH=$prefix/libexec/rcoll/bin:$PATH\n";
};
