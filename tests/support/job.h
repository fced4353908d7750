/* Runs jobs for tests, under the launcher that was just built. */
#pragma once

#include "tests/support/process.h"

#define SKIP_UNLESS_CI_RUN() \
    if (!support::ci_run())  \
    GTEST_SKIP() << "left to ./dev test --ci"

#define SKIP_UNLESS_FULL_RUN() \
    if (!support::full_run())  \
    GTEST_SKIP() << "left to ./dev test --full"

#define SKIP_UNDER_COVERAGE(reason) \
    if (support::coverage_run())    \
    GTEST_SKIP() << "in a build for coverage, " reason

namespace support
{

/* Absolute paths, from one below the build folder ("launcher/rdmarun") or below the checkout.
 * TEST_BUILD names another build folder to test, such as one with a sanitizer. */
std::string built(const std::string &path);
std::string source(const std::string &path);

/* Whether to run the slow cases too (TEST_CI=1). A full run includes them. */
bool ci_run();
/* Whether to run large matrices whole (TEST_FULL=1), and not a sample of them. */
bool full_run();
/* Whether the build is that of ./dev coverage. */
bool coverage_run();
/* Whether this program runs in a Soft-RoCE guest. */
bool in_guest();

struct Job {
    int ranks;
    Words program;
    std::string transport = "shm";
    Environment environment = {};
    Words launcher_options = {};
    std::chrono::milliseconds time_limit = std::chrono::seconds(120);
};

/* Outside guests, a job gets a private network if the machine gives one. A test whose job would use
 * TCP starts with SKIP_WITHOUT_PRIVATE_NETWORK(). */
Command command_for(const Job &job);
Outcome run_job(const Job &job);

} // namespace support
