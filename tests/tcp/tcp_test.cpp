/* How the TCP transport connects: which network it takes, whom it admits, and how long it waits. */
#include "tests/support/job.h"

#include <gmock/gmock.h>

namespace
{

using support::Environment;
using support::Outcome;
using support::succeeded;
using support::Words;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class Tcp : public testing::Test
{
protected:
    void SetUp() override
    {
        SKIP_WITHOUT_PRIVATE_NETWORK();
        static const Outcome trial = support::run({{networks(), "true"}});
        if (trial.status != 0)
            GTEST_SKIP() << "cannot make two networks: " << trial.err;
    }

    static std::string networks() { return support::source("tests/tcp/two-networks"); }

    /* A rank on each of two hosts, beside a part of bystander.py if one is named. */
    static support::Command between(const std::string &hosts, Environment environment = {},
                                    const Words &scenario = {"never"}, const std::string &bystander = "")
    {
        Words argv = {networks()};
        if (!bystander.empty())
            argv.insert(argv.end(), {"python3", support::source("tests/tcp/bystander.py"), bystander});
        argv.insert(argv.end(), {support::built("launcher/rdmarun"), "-n", "2", "--hosts", hosts, "--rsh",
                                 networks() + " enter", "--transport", "tcp", "--report",
                                 support::built("tests/tcp/stopper")});
        argv.insert(argv.end(), scenario.begin(), scenario.end());
        return {argv, std::move(environment)};
    }

    static Outcome run_between(const std::string &hosts, Environment environment = {})
    {
        return support::run(between(hosts, std::move(environment)));
    }

    /* The network that the report names, or else all that the job has said. */
    static std::string network_of(const Outcome &outcome)
    {
        EXPECT_TRUE(succeeded(outcome));
        if (outcome.err.find("to rank 1 by tcp 198.51.100.1:") != std::string::npos)
            return "slow";
        if (outcome.err.find("to rank 1 by tcp 203.0.113.1:") != std::string::npos)
            return "fast";
        return outcome.err;
    }

    static std::string error_of(const Outcome &outcome)
    {
        EXPECT_EQ(outcome.status, 1) << outcome;
        return outcome.err;
    }

    static Outcome on_one_host(int ranks, Environment environment, const Words &wrapper = {})
    {
        Words program = wrapper;
        program.insert(program.end(), {support::built("tests/tcp/stopper"), "never"});
        return support::run_job({ranks, program, "tcp", std::move(environment)});
    }
};

/* ---- The choice of network ---- */

TEST_F(Tcp, TakesTheNetworkByWhichTheHostsWereNamed)
{
    EXPECT_EQ(network_of(run_between("east-slow,west-slow")), "slow");
    EXPECT_EQ(network_of(run_between("198.51.100.1,198.51.100.2")), "slow");
    EXPECT_EQ(network_of(run_between("east-fast,west-fast")), "fast");
}

TEST_F(Tcp, OneHostsNameIsEnough)
{
    EXPECT_EQ(network_of(run_between("east,west-slow")), "slow");
    EXPECT_EQ(network_of(run_between("east-slow,west")), "slow");
}

TEST_F(Tcp, TakesTheFastestSharedNetworkIfNamesTellNothing)
{
    EXPECT_EQ(network_of(run_between("east,west")), "fast");
}

/* The resolver would wait for 150 s, which is longer than the job may take. */
TEST_F(Tcp, DoesNotWaitForANameServer)
{
    const Outcome outcome = support::run(between("east,west", {}, {"never"}, "mute_name_server"));
    EXPECT_EQ(network_of(outcome), "fast");
    EXPECT_EQ(outcome.out, "asked\n");
}

TEST_F(Tcp, SettingsOverrideTheChoice)
{
    for (const Environment &setting :
         {Environment{{"RCOLL_TCP_INTERFACES", "eth7,sl*"}},
          Environment{{"RCOLL_TCP_INTERFACES", "fd00::/8,198.51.96.0/21"}},
          Environment{{"RCOLL_TCP_EXCLUDE", "fast"}},
          Environment{{"RCOLL_TCP_INTERFACES", "0.0.0.0/0"}, {"RCOLL_TCP_EXCLUDE", "203.0.113.0/24"}}})
        EXPECT_EQ(network_of(run_between("east-fast,west-fast", setting)), "slow") << setting.begin()->second;
}

TEST_F(Tcp, ASettingThatLeavesNoAddressGetsTheRealOnes)
{
    EXPECT_THAT(error_of(run_between("east,west", {{"RCOLL_TCP_INTERFACES", "ib0,198.51.104.0/21"}})),
                AllOf(HasSubstr("leave no address on "), HasSubstr("slow (198.51.100."),
                      HasSubstr("fast (203.0.113.")));
}

TEST_F(Tcp, MalformedSettingsAreRefused)
{
    for (const std::string item : {"10.0.0.0/33", "10.0.0/8", "10.0.0", "eth0/8", "10.0.0.0/", " eth1"})
        EXPECT_THAT(error_of(on_one_host(2, {{"RCOLL_TCP_EXCLUDE", "eth0," + item}})),
                    HasSubstr("RCOLL_TCP_EXCLUDE has '" + item + "', which is neither"));
    for (const std::string range : {"0-10", "30-20", "20000-65536", "20000-", "20000:20010"})
        EXPECT_THAT(error_of(on_one_host(2, {{"RCOLL_TCP_PORTS", range}})),
                    HasSubstr("RCOLL_TCP_PORTS is '" + range + "', but must be"));
}

TEST_F(Tcp, EachRankOfAHostNeedsAPortOfTheRange)
{
    EXPECT_TRUE(succeeded(on_one_host(3, {{"RCOLL_TCP_PORTS", "20000-20002"}})));
    EXPECT_TRUE(succeeded(run_between("east,west", {{"RCOLL_TCP_PORTS", "20000"}})));
    EXPECT_THAT(error_of(on_one_host(3, {{"RCOLL_TCP_PORTS", "20000-20001"}})),
                HasSubstr("cannot listen on any port of RCOLL_TCP_PORTS=20000-20001"));
}

/* ---- Wrong listeners ---- */

TEST_F(Tcp, WhatAWrongListenerHearsAdmitsItNowhere)
{
    const Outcome outcome = support::run(between("east-fast,west-fast", {}, {"never"}, "wrong_listener"));
    EXPECT_EQ(outcome.out, "turned away\nturned away\nturned away\n");
    EXPECT_EQ(network_of(outcome), "slow");
}

TEST_F(Tcp, ACallToAContainerBridgeCannotBeRelayedToAnotherHost)
{
    const Outcome outcome = support::run(
        between("east,west", {{"RCOLL_TCP_INTERFACES", "bridge"}}, {"never"}, "bridge_listener"));
    EXPECT_EQ(outcome.out, "turned away\n");
    EXPECT_THAT(error_of(outcome), HasSubstr("cannot reach rank 0 on east at 192.0.2.1, port 20000"));
}

/* ---- Waiting. These jobs mostly sleep, so they run side by side. ---- */

TEST_F(Tcp, WaitsForAStoppedRankButNotForASilentStranger)
{
    const Environment impatient = {{"RCOLL_CONNECT_TIMEOUT", "1.5"}, {"RCOLL_SILENCE_TIMEOUT", "2"}};
    support::Process caller(between("east,west", impatient, {"in_call", "3"}));
    support::Process listener(between("east,west", impatient, {"in_answer", "3"}));
    support::Process receiver(between("east,west", impatient, {"in_transfer", "4"}));
    /* This one wakes when the caller has moved on to the slow network. */
    support::Process dozer(between("east,west", {}, {"in_answer", "1.5"}));
    support::Process stranger(between("east-fast,west-fast", {}, {"never"}, "silent_listener"));
    support::Process only_stranger(
        between("east,west", {{"RCOLL_TCP_INTERFACES", "fast,other"}, {"RCOLL_CONNECT_TIMEOUT", "1.5"}},
                {"never"}, "silent_listener"));
    EXPECT_EQ(network_of(caller.finish()), "fast");
    EXPECT_EQ(network_of(listener.finish()), "fast");
    EXPECT_EQ(network_of(receiver.finish()), "fast");
    EXPECT_EQ(network_of(dozer.finish()), "fast");
    EXPECT_EQ(network_of(stranger.finish()), "slow");
    EXPECT_THAT(error_of(only_stranger.finish()),
                HasSubstr("at 203.0.113.1, port 20000: Connection timed out"));
}

/* ---- Limits ---- */

TEST_F(Tcp, TheDescriptorLimitThatIsAdvisedWorks)
{
    auto under = [](const std::string &limit) {
        return on_one_host(8, {}, {"sh", "-c", "ulimit -n " + limit + "; exec \"$@\"", "sh"});
    };
    const std::string error = error_of(under("20"));
    ASSERT_THAT(error, ContainsRegex("'ulimit -n [0-9]+'"));
    const int advised = std::stoi(error.substr(error.find("ulimit -n ") + 10));
    EXPECT_TRUE(succeeded(under(std::to_string(advised))));
}

} // namespace
