#include "tests/support/job.h"

#include <cstdlib>

namespace support
{
namespace
{

bool is_on(const char *variable)
{
    const char *value = std::getenv(variable);
    return value != nullptr && std::string(value) == "1";
}

} // namespace

std::string built(const std::string &path)
{
    const char *other = std::getenv("TEST_BUILD");
    return std::string(other != nullptr ? other : BUILD_ROOT) + "/" + path;
}

std::string source(const std::string &path)
{
    return SOURCE_ROOT "/" + path;
}

bool full_run()
{
    return is_on("TEST_FULL");
}

bool ci_run()
{
    return is_on("TEST_CI") || full_run();
}

bool coverage_run()
{
    return COUNTS_LINES;
}

bool in_guest()
{
    return is_on("TEST_IN_GUEST");
}

Command command_for(const Job &job)
{
    Command command{
        {built("launcher/rdmarun"), "-n", std::to_string(job.ranks), "--transport", job.transport},
        job.environment};
    command.argv.insert(command.argv.end(), job.launcher_options.begin(), job.launcher_options.end());
    command.argv.insert(command.argv.end(), job.program.begin(), job.program.end());
    command.time_limit = job.time_limit;
    command.private_network = !in_guest() && why_no_private_network().empty();
    return command;
}

Outcome run_job(const Job &job)
{
    return run(command_for(job));
}

} // namespace support
