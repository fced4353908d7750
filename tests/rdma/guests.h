/* For tests that run on node0 of guests with up to two rails. ssh uses rail 0, so faults go on rail 1.
 * Jobs have the default settings, unless a test needs another to show what it is about. */
#pragma once

#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <cstdlib>
#include <gmock/gmock.h>
#include <sstream>

/* For a case that cannot run on Soft-iWARP; see docs/developing.md. */
#define SKIP_ON_IWARP(reason) \
    if (guests::is_iwarp())   \
    GTEST_SKIP() << "needs RoCE: " reason

namespace guests
{

using support::Environment;
using support::Job;
using support::Outcome;
using support::succeeded;
using support::Words;

/* A wrong filter must not let these tests change this machine's network, or look for the guests' names on it.
 */
inline void require_guests()
{
    if (support::in_guest())
        return;
    ADD_FAILURE() << "this case runs only in guests; see docs/developing.md";
    std::abort();
}

inline std::string shell(const std::string &script)
{
    require_guests();
    Outcome outcome = support::run({{"sh", "-ec", script}});
    EXPECT_TRUE(succeeded(outcome)) << script;
    return outcome.out;
}

inline bool is_iwarp()
{
    return support::read_file("/sys/class/infiniband/rxe0/node_type").find("RNIC") != std::string::npos;
}

/* The command that gives a network interface a device of the guests' type. */
inline std::string add_device(const std::string &name, const std::string &interface)
{
    return "rdma link add " + name + (is_iwarp() ? " type siw" : " type rxe") + " netdev " + interface;
}

inline std::string on_both(const std::string &script)
{
    return script + "; ssh node1 '" + script + "'";
}

/* Changes the network until the end of the test. */
class Change
{
public:
    Change(const std::string &apply, std::string undo) : undo_(std::move(undo)) { shell(apply); }
    Change(const Change &) = delete;
    Change &operator=(const Change &) = delete;
    ~Change() { shell(undo_); }

private:
    std::string undo_;
};

inline Change silence_rail_1()
{
    return {"tc qdisc add dev eth1 root netem loss 100%",
            "tc qdisc del dev eth1 root; ip neigh flush dev eth1"};
}

/* After its link has been down, a Soft-RoCE device answers nothing. So the undoing replaces the device. */
inline Change alter_rail_1(const std::string &script)
{
    return {script,
            "rdma link del rxe1; ip link set eth1 down; ip address flush dev eth1; ip link set eth1 up;"
            "ip address add 10.77.1.1/24 dev eth1;" +
                add_device("rxe1", "eth1")};
}

inline Words split(const std::string &text)
{
    std::istringstream stream(text);
    return {std::istream_iterator<std::string>(stream), {}};
}

/* For tests that break rail 1, or that count the connections or the work on one rail. */
inline const Environment only_rail_1 = {{"RCOLL_DEVICES", "rxe1"}};
/* For tests of flow control. Resending a message that finds no receive would hide a fault in the credits. */
inline const Environment no_rnr_retries = {{"RCOLL_RDMA_RNR_RETRIES", "0"}};

inline Environment with(Environment environment, const Environment &more)
{
    environment.insert(more.begin(), more.end());
    return environment;
}

inline Job in_one_guest(int ranks, const std::string &program, Environment environment = {})
{
    Job job{ranks, split(program), "rdma", std::move(environment)};
    job.program[0] = support::built(job.program[0]);
    job.time_limit = std::chrono::seconds(support::full_run() ? 900 : 240);
    return job;
}

inline Job across_guests(int ranks, const std::string &program, Environment environment = {})
{
    require_guests();
    Job job = in_one_guest(ranks, program, std::move(environment));
    job.launcher_options = {"--hosts", "node0,node1"};
    return job;
}

inline std::string exercise(const std::string &steps)
{
    return "tests/rdma/exercise " + steps;
}

/* Each rank runs the script, whose "$@" is the program. */
inline Job wrapped(const std::string &script, Job job)
{
    job.program.insert(job.program.begin(), {"sh", "-c", script, "sh"});
    return job;
}

/* Counts the packets that node0's devices send during this object's life. */
class Packets
{
public:
    long on(int rail) const { return total(rail) - before_[rail]; }

private:
    static long total(int rail)
    {
        return std::stol(support::read_file("/sys/class/infiniband/rxe" + std::to_string(rail) +
                                            "/ports/1/hw_counters/sent_pkts"));
    }
    long before_[2] = {total(0), total(1)};
};

constexpr long packet_bytes = 4096;
constexpr long mib = 1 << 20;

/* A job that pauses after its steps, so that its connections can be looked at. */
class Held
{
public:
    explicit Held(Job job) : process_(command(std::move(job)))
    {
        EXPECT_TRUE(process_.await_output("holding"));
    }

    Outcome finish()
    {
        scratch_.write("go", "");
        return process_.finish();
    }

private:
    support::Command command(Job job) const
    {
        job.program.insert(job.program.end(), {"hold", scratch_ / "go"});
        return support::command_for(job);
    }
    support::Scratch scratch_;
    support::Process process_;
};

/* A command that prints a line for each connection. Soft-iWARP does not report a queue pair's state. */
inline std::string list_connections()
{
    return is_iwarp() ? "rdma resource show cm_id | grep 'state CONNECT'"
                      : "rdma resource show qp | grep 'type RC state RTS'";
}

inline int connected_queue_pairs()
{
    return std::stoi(shell(list_connections() + " | wc -l"));
}

} // namespace guests
