/* Runs commands for tests, each in a process group of its own and under a time limit. */
#pragma once

#include <chrono>
#include <gtest/gtest.h>
#include <map>
#include <string>
#include <sys/types.h>
#include <vector>

namespace support
{

using Words = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

struct Command {
    Words argv;
    Environment environment = {}; /* added to the test's own */
    std::string input = {};
    std::string directory = {};
    std::chrono::milliseconds time_limit = std::chrono::seconds(120);
    bool private_network = false; /* a network namespace that has only loopback */
};

struct Outcome {
    int status = -1; /* the exit status, or 128 plus the fatal signal */
    bool timed_out = false;
    std::string out;
    std::string err;
};

std::ostream &operator<<(std::ostream &stream, const Outcome &outcome);
/* EXPECT_TRUE(succeeded(outcome)) shows the command's output when it fails. */
testing::AssertionResult succeeded(const Outcome &outcome);

/* A command in the background. Whatever is left of its process group dies with this object. */
class Process
{
public:
    explicit Process(const Command &command);
    Process(const Process &) = delete;
    Process &operator=(const Process &) = delete;
    ~Process();

    pid_t pid() const { return pid_; }
    std::string out() const;
    std::string err() const;
    /* False if the command ends, or its time does, before `text` is on either stream. */
    bool await_output(const std::string &text) const;
    Outcome finish();

private:
    bool running() const;
    bool await_end(std::chrono::steady_clock::time_point deadline) const;
    int reap();

    std::chrono::steady_clock::time_point deadline_;
    int out_;
    int err_;
    pid_t pid_ = 0;
};

Outcome run(const Command &command);

/* Why this machine gives no private network namespace, or "" if it does. */
const std::string &why_no_private_network();

} // namespace support

#define SKIP_WITHOUT_PRIVATE_NETWORK()              \
    if (!support::why_no_private_network().empty()) \
    GTEST_SKIP() << support::why_no_private_network()
