/* Most of these jobs spend seconds asleep, so a test starts them all before it checks any. */
#pragma once

#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <gmock/gmock.h>
#include <list>
#include <sstream>

namespace failures
{

using support::Outcome;
using support::Process;
using support::Words;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/* The network paths are tested between two guests too. */
inline Words transports()
{
    if (support::in_guest())
        return {"rdma"};
    return {"shm", "tcp"};
}

class OnEachPath : public testing::TestWithParam<std::string>
{
protected:
    void SetUp() override
    {
        if (GetParam() == "tcp" && !support::in_guest())
            SKIP_WITHOUT_PRIVATE_NETWORK();
    }
};

#define ON_EACH_PATH(suite)                                            \
    INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(transports()), \
                             [](const auto &row) { return row.param; })

/* `program` starts with the name of one in this folder. In guests the ranks take turns on the two hosts. */
inline support::Command job(int ranks, Words program, const std::string &transport, Words options = {},
                            const Words &wrapper = {})
{
    program[0] = support::built("tests/failures/" + program[0]);
    program.insert(program.begin(), wrapper.begin(), wrapper.end());
    if (support::in_guest())
        options.insert(options.end(), {"-H", "node0,node1", "--map", "cyclic", "--start-timeout", "150"});
    return support::command_for({ranks, program, transport, {}, options});
}

/* Leaves a rank with what any PMIx launcher gives. */
inline Words without_rdmaruns_help()
{
    return {"env", "-u", "RDMARUN_RECORD"};
}

inline Words lines_with(const std::string &text, const std::string &part)
{
    Words found;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);)
        if (line.find(part) != std::string::npos)
            found.push_back(line);
    return found;
}

/* The process id that the absent rank has printed. */
inline std::string absent_pid(const std::string &out)
{
    Words said = lines_with(out, "absent ");
    return said.empty() ? "none" : said[0].substr(said[0].find(' ') + 1);
}

} // namespace failures
