/* Data over Soft-RoCE: the mesh, the protocol, its fallbacks, rails, and the work that it takes. */
#include "tests/rdma/guests.h"

#include <algorithm>

namespace guests
{
namespace
{

long counted(const Outcome &outcome, const std::string &label_and_counter)
{
    size_t at = outcome.out.find(label_and_counter + " ");
    EXPECT_NE(at, std::string::npos) << label_and_counter << " is not in " << outcome;
    return at == std::string::npos ? -1 : std::stol(outcome.out.substr(at + label_and_counter.size()));
}

/* Ordinary memory is then staged, and a sender that has to stage is answered with CTSs. */
const Environment no_cache = {{"RCOLL_RDMA_CACHE", "0"}};
const Environment no_thread = {{"RCOLL_PROGRESS_THREAD", "0"}};

TEST(Mesh, BenchmarksCheckOutInOneGuestAndAcrossTwo)
{
    SKIP_UNLESS_CI_RUN();
    const std::string sizes =
        support::full_run() ? " -c -i 2 -x 1 -m 4:1048576" : " -c -i 1 -x 0 -m 4:131072";
    const std::string allreduce = "benchmarks/rdmabench allreduce" + sizes;
    const std::string bcast = "benchmarks/rdmabench bcast" + sizes;
    EXPECT_TRUE(succeeded(run_job(in_one_guest(5, bcast))));
    EXPECT_TRUE(succeeded(run_job(across_guests(4, allreduce))));
    if (support::full_run()) {
        EXPECT_TRUE(succeeded(run_job(in_one_guest(5, allreduce))));
        EXPECT_TRUE(succeeded(run_job(across_guests(4, bcast))));
    }
}

TEST(Mesh, SixteenRanksConnectInOneGuest)
{
    SKIP_UNLESS_CI_RUN();
    /* The ranks share one emulated CPU, so connections take long. */
    Held job(in_one_guest(16, exercise("expect_path rdma allreduce 8 allreduce 100000"),
                          with(only_rail_1, {{"RCOLL_CONNECT_TIMEOUT", "200"}})));
    EXPECT_EQ(connected_queue_pairs(), 16 * 15);
    EXPECT_TRUE(succeeded(job.finish()));
    EXPECT_EQ(connected_queue_pairs(), 0);
}

TEST(Mesh, TheChosenDeviceAccountsForTheData)
{
    SKIP_ON_IWARP("it reads the packet counters");
    const Packets sent;
    Held job(across_guests(4, exercise("expect_path rdma allreduce 1048576"), only_rail_1));
    EXPECT_EQ(connected_queue_pairs(), 2 * 3);
    EXPECT_TRUE(succeeded(job.finish()));
    /* However it is done, node0 must send the other host its sum, and its two ranks must exchange theirs. */
    EXPECT_GE(sent.on(1), 2 * mib / packet_bytes);
    EXPECT_LE(sent.on(1), 5 * mib / packet_bytes);
    EXPECT_EQ(sent.on(0), 0);
}

TEST(Mesh, FinalizeDoesNotWaitForADisconnectionThatIsLost)
{
    SKIP_UNLESS_CI_RUN();
    SKIP_ON_IWARP("it drops packets of RoCE's connection manager");
    /* With these settings, a request that is never acknowledged would be waited for past the time limit. */
    Held job(
        across_guests(2, exercise("allreduce 8"),
                      with(only_rail_1, {{"RCOLL_SILENCE_TIMEOUT", "3600"}, {"RCOLL_RDMA_RETRIES", "7"}})));
    /* The connection manager's packets are those for queue pair 1. They are dropped as they arrive, because
     * Soft-RoCE would go on trying to send one that was dropped on its way out. */
    const Change deaf(on_both("tc qdisc add dev eth1 clsact; tc filter add dev eth1 ingress protocol ip u32 "
                              "match ip dport 4791 0xffff match u32 1 0xffffff at 32 action drop"),
                      on_both("tc qdisc del dev eth1 clsact"));
    EXPECT_TRUE(succeeded(job.finish()));
    EXPECT_THAT(shell(on_both("tc -s filter show dev eth1 ingress")),
                testing::ContainsRegex("dropped [1-9]"));
}

TEST(Mesh, AutoUsesRdmaOnlyBetweenHosts)
{
    SKIP_UNLESS_CI_RUN();
    Job mixed = across_guests(4, exercise("sweep 200000"));
    mixed.transport = "auto";
    Held job(mixed);
    EXPECT_EQ(connected_queue_pairs(), 2 * 2 * 2); /* ranks here, ranks there, and rails */
    Outcome outcome = job.finish();
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.err, "");
}

TEST(Transfers, EveryLengthAndKindOfMemoryArrives)
{
    EXPECT_TRUE(succeeded(run_job(across_guests(2, exercise("sweep 1300000 run_child true flood 100")))));
}

TEST(Transfers, EveryLengthArrivesWhenOrdinaryMemoryIsStaged)
{
    EXPECT_TRUE(succeeded(run_job(across_guests(2, exercise("sweep 600000 flood 10"), no_cache))));
}

TEST(Transfers, ALongMessageArrivesWhileItsSenderComputesEvenWithNoThread)
{
    const support::Scratch scratch;
    EXPECT_TRUE(
        succeeded(run_job(in_one_guest(2, exercise("computing_sender " + scratch / "go"), no_thread))));
}

TEST(Transfers, ReadsTakeTurnsWithFewerStagingBuffersThanSenders)
{
    EXPECT_TRUE(succeeded(run_job(in_one_guest(
        4, exercise("gather 300000"), with(no_cache, with(only_rail_1, {{"RCOLL_RDMA_MEMORY", "0"}}))))));
}

TEST(Transfers, ASenderThatOutrunsItsCreditsAlwaysFindsAReceive)
{
    EXPECT_TRUE(succeeded(run_job(across_guests(2, exercise("flood 400"), no_rnr_retries))));
}

TEST(Transfers, SurviveOnePercentLoss)
{
    const Change lossy(on_both("tc qdisc add dev eth1 root netem loss 1%"),
                       on_both("tc qdisc del dev eth1 root"));
    /* Resend soon, and never give up on a guest that is merely slow. */
    const Environment quick_retries =
        with(only_rail_1, {{"RCOLL_RDMA_ACK_TIMEOUT", "15"}, {"RCOLL_RDMA_RETRIES", "7"}});
    EXPECT_TRUE(succeeded(run_job(across_guests(2, exercise("sweep 600000 flood 100"), quick_retries))));
    EXPECT_THAT(shell("tc -s qdisc show dev eth1"), testing::ContainsRegex("dropped [1-9]"));
}

TEST(Transfers, ASenderThatHoldsAllStagingMemoryDelaysNoOther)
{
    const support::Scratch scratch;
    EXPECT_TRUE(succeeded(run_job(
        in_one_guest(3, exercise("absent_sender " + scratch / "go"),
                     with(with(no_cache, no_thread), with(only_rail_1, {{"RCOLL_RDMA_MEMORY", "0"}}))))));
}

TEST(Transfers, AnOrdinaryUserReduces64MiBWithin8MiBOfMemlock)
{
    SKIP_UNLESS_CI_RUN();
    const support::Scratch scratch;
    shell("cd " + support::built("") + "; cp launcher/rdmarun librcoll.so.0 tests/rdma/exercise " +
          scratch.path() + "; chmod -R a+rX " + scratch.path());
    support::Command command{
        split("prlimit --memlock=8388608 setpriv --reuid=65534 --regid=65534 --clear-groups "
              "./rdmarun -n 2 --transport rdma ./exercise allreduce 67108864 "
              "registered_ring 9000000"), /* too long to register, so it is staged */
        {{"LD_LIBRARY_PATH", scratch.path()}}};
    command.directory = scratch.path();
    command.time_limit = std::chrono::seconds(400);
    EXPECT_TRUE(succeeded(support::run(command)));
}

/* ---- Devices that lack something ---- */

const Environment weak_device = {{"RCOLL_RDMA_CACHE", "0"},
                                 {"RCOLL_RDMA_IMMEDIATE", "0"},
                                 {"RCOLL_RDMA_INLINE", "0"},
                                 {"RCOLL_RDMA_MEMORY", "0"},
                                 {"RCOLL_RDMA_RNR_RETRIES", "0"}};

std::string export_weak_device()
{
    std::string command = "export";
    for (const auto &[name, value] : weak_device)
        command.append(" ").append(name).append("=").append(value);
    return command;
}

TEST(Fallbacks, AllAtOnceWithTheSmallestQueuesOnTwoRails)
{
    Outcome outcome = run_job(across_guests(3, exercise("sweep 200000 flood 200 measure all"), weak_device));
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(counted(outcome, "all rdma_inline_sends"), 0);
}

TEST(Fallbacks, UnequalHostsAgree)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_TRUE(
        succeeded(run_job(wrapped("[ $RDMARUN_RANK = 0 ] || " + export_weak_device() + "; exec \"$@\"",
                                  across_guests(2, exercise("sweep 200000 flood 200"), no_rnr_retries)))));
}

/* Soft-RoCE refuses 1024 inline bytes, as other devices refuse fewer. */
TEST(Fallbacks, EachByItself)
{
    SKIP_UNLESS_CI_RUN();
    for (const std::string setting : {"CACHE=0", "IMMEDIATE=0", "INLINE=0", "INLINE=1024", "MEMORY=0"})
        EXPECT_TRUE(
            succeeded(run_job(wrapped("RCOLL_RDMA_" + setting + " exec \"$@\"",
                                      in_one_guest(2, exercise("sweep 140000 flood 100"), no_rnr_retries)))))
            << setting;
}

/* ---- The suites that every transport passes ---- */

struct Layout {
    const char *name;
    Job (*place)(int ranks, const std::string &program, Environment environment);
    int ranks;
    const char *transport;
    std::string options;
    Environment environment;
};

std::ostream &operator<<(std::ostream &stream, const Layout &layout)
{
    return stream << layout.name;
}

class Suite : public testing::TestWithParam<Layout>
{
protected:
    static Outcome run(const std::string &program)
    {
        const Layout &layout = GetParam();
        Job job = layout.place(layout.ranks, program + " " + layout.options, layout.environment);
        job.transport = layout.transport;

        Outcome outcome = run_job(job);
        EXPECT_TRUE(succeeded(outcome));
        return outcome;
    }

    static void expect_each_to_pass(const std::string &program, std::string scenarios,
                                    const std::string &options)
    {
        const Outcome outcome = run(program + " " + scenarios + " seed=1 " + options);
        std::replace(scenarios.begin(), scenarios.end(), ',', ' ');
        for (const std::string &scenario : split(scenarios))
            EXPECT_THAT(outcome.out, testing::HasSubstr("passed " + scenario + "\n"));
    }
};

TEST_P(Suite, CollectivesMatchTheModel)
{
    const std::string program = "tests/collectives/collective_ranks";
    if (support::ci_run())
        expect_each_to_pass(program, "sweep,overlap,outstanding,split,join,alloc,plan_reuse",
                            "every=300 events=100 requests=40 max=256K");
    else
        expect_each_to_pass(program, "sweep,overlap", "every=2000 events=20 max=128K");
}

TEST_P(Suite, MessagesArrive)
{
    const std::string program = "tests/messages/message_ranks";
    if (GetParam().place == across_guests) {
        SKIP_UNLESS_CI_RUN();
    }
    if (support::ci_run())
        expect_each_to_pass(
            program, "lengths,truncation,layouts,order,storm,synchronous,wildcards,probe,cancel,persistent",
            "max=256K messages=40");
    else
        expect_each_to_pass(program, "truncation,layouts,storm,synchronous,wildcards,probe,cancel,persistent",
                            "max=128K messages=8");
}

TEST(ActiveMessages, ReachTheirHandlersWhenLongerThanTheEagerLimit)
{
    const Outcome outcome =
        run_job(across_guests(2, "tests/messages/internal_ranks active_messages paths=rdma"));
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out, testing::HasSubstr("passed active_messages\n"));
}

/* The bits are also those of the same job on shared memory. */
TEST_P(Suite, SumsHaveTheSameBits)
{
    SKIP_UNLESS_CI_RUN();
    const std::string program = "tests/collectives/collective_ranks same_bits max=" +
                                std::string(support::full_run() ? "256K" : "4K");
    Job local = in_one_guest(GetParam().ranks, program);
    local.transport = "shm";
    const std::string bits = run(program).out;
    EXPECT_THAT(bits, testing::StartsWith("bits "));
    EXPECT_EQ(bits, run_job(local).out);
}

INSTANTIATE_TEST_SUITE_P(
    Rdma, Suite,
    testing::Values(Layout{"OneGuestWithFallbacks", in_one_guest, 3, "rdma", "paths=rdma",
                           with(weak_device, only_rail_1)},
                    Layout{"TwoGuestsAndRails", across_guests, 3, "rdma", "paths=rdma memory=rcoll", {}},
                    Layout{"WithSharedMemory", across_guests, 4, "auto", "paths=shm,rdma", {}}),
    [](const testing::TestParamInfo<Layout> &layout) { return layout.param.name; });

/* ---- MPI. tests/mix runs over RDMA too. ---- */

class Mpi : public testing::TestWithParam<std::string>
{
};

TEST_P(Mpi, Passes)
{
    if (GetParam() != "probes_see_and_take_messages" && GetParam() != "alltoallv") {
        SKIP_UNLESS_CI_RUN();
    }
    EXPECT_TRUE(succeeded(run_job(across_guests(3, "tests/mpi/mpi_ranks " + GetParam()))));
}

INSTANTIATE_TEST_SUITE_P(Rdma, Mpi,
                         testing::Values("every_send_mode_with_every_layout", "alltoallv", "allreduce",
                                         "persistent_messages_pack_at_each_start",
                                         "probes_see_and_take_messages",
                                         "sends_of_every_mode_can_be_cancelled",
                                         "truncation_is_reported_and_survived",
                                         "buffered_sends_keep_to_their_buffer", "threads_share_the_library"),
                         [](const testing::TestParamInfo<std::string> &name) { return name.param; });

/* ---- Rails, and the choice of the nearest port ---- */

TEST(Rails, TwoShareALongTransferEvenly)
{
    SKIP_ON_IWARP("it reads the packet counters");
    for (const auto &[step, environment] :
         std::map<std::string, Environment>{{"allreduce", {}}, {"ring", no_cache}}) {
        const Packets sent;
        EXPECT_TRUE(succeeded(run_job(across_guests(2, exercise(step + " 3000000"), environment))));
        EXPECT_NEAR(static_cast<double>(sent.on(0)) / (sent.on(0) + sent.on(1)), 0.5, 0.1) << step;
    }
}

TEST(Rails, OnIwarpTheOneThatBreaksIsBlamedAtBothEnds)
{
    if (!is_iwarp())
        GTEST_SKIP() << "needs iWARP: on other fabrics, traffic moves to the rail that is left";
    SKIP_UNLESS_CI_RUN();
    const support::Scratch scratch;
    /* Rank 1 is too patient to notice for itself, and sees only that rank 0 closes the sound rail. */
    support::Process job(support::command_for(
        wrapped("RCOLL_SILENCE_TIMEOUT=$((RDMARUN_RANK == 0 ? 10 : 3600)) RCOLL_RDMA_RETRIES=7 exec \"$@\"",
                across_guests(2, exercise("ring 300000 print_loss " + scratch / "go")))));
    ASSERT_TRUE(job.await_output("receiving")) << job.finish();
    const Change silent = silence_rail_1();
    EXPECT_TRUE(job.await_output("rank 0: ") && job.await_output("rank 1: "));
    scratch.write("go", "");
    EXPECT_THAT(job.finish().out,
                testing::AllOf(testing::HasSubstr("rank 1 on node1 cannot be reached from rxe1 on node0"),
                               testing::HasSubstr("rank 0 on node0 cannot be reached from rxe1 on node1")));
}

TEST(Rails, AreAddedToAConnectionMadeOnDemand)
{
    SKIP_UNLESS_CI_RUN();
    /* The tree joins ranks 0 and 1, and 0 and 2. What rank 1 sends round the ring needs a new connection. */
    Job job = across_guests(3, exercise("ring 8 ring 8 ring 3000000"), {{"RCOLL_CONNECT", "demand"}});
    job.launcher_options = {"--hosts", "node0:2,node1:1"};
    Held held(job);
    EXPECT_EQ(shell("ssh node1 " + list_connections() + " | cut -d' ' -f2 | sort"),
              "rxe0/1\nrxe0/1\nrxe1/1\nrxe1/1\n");
    EXPECT_TRUE(succeeded(held.finish()));
}

TEST(Rails, UnequalHostsUseWhatTheyShare)
{
    SKIP_ON_IWARP("it reads the packet counters");
    SKIP_UNLESS_CI_RUN();
    const Packets sent;
    EXPECT_TRUE(succeeded(run_job(wrapped("[ $RDMARUN_RANK = 1 ] || unset RCOLL_DEVICES; exec \"$@\"",
                                          across_guests(2, exercise("ring 1048576"), only_rail_1)))));
    EXPECT_GE(sent.on(1), mib / packet_bytes);
    EXPECT_EQ(sent.on(0), 0);
}

/* The file puts rxe1 beside a guest's only CPU, and rxe0 on another socket. */
Job on_two_sockets()
{
    return wrapped("HWLOC_XMLFILE=" + support::source("tests/rdma/two_sockets.xml") + " exec \"$@\"",
                   across_guests(2, exercise("ring 1048576")));
}

TEST(Nearness, TheNearestPortCarriesEverything)
{
    SKIP_ON_IWARP("it reads the packet counters");
    const Packets sent;
    EXPECT_TRUE(succeeded(run_job(on_two_sockets())));
    EXPECT_GE(sent.on(1), mib / packet_bytes);
    EXPECT_EQ(sent.on(0), 0);
}

TEST(Nearness, APairTakesTheNearestPortsThatConnect)
{
    SKIP_ON_IWARP("it reads the packet counters");
    SKIP_UNLESS_CI_RUN();
    const Change silent = silence_rail_1();
    const Packets sent;
    Job job = on_two_sockets();
    job.environment["RCOLL_CONNECT_TIMEOUT"] = "200"; /* the silent port alone may take 20 s */
    EXPECT_TRUE(succeeded(run_job(job)));
    EXPECT_GE(sent.on(0), mib / packet_bytes);
}

/* ---- Work per operation ---- */

/* The long timeout keeps liveness probes and resends out of the counts. */
const Environment counting = with(only_rail_1, {{"RCOLL_SILENCE_TIMEOUT", "3600"}});

/* On a slow machine, ranks that have waited a second compare their histories of calls. Each count must be
 * exact, but for what those messages explain. */
class Work : public testing::Test
{
protected:
    void run(const std::string &steps, const Environment &environment)
    {
        outcome_ = run_job(across_guests(
            2, exercise("short_allreduces 3 measure start " + steps + " barrier -"), environment));
        ASSERT_TRUE(succeeded(outcome_));
        std::istringstream lines(outcome_.out);
        std::string label;
        std::string counter;
        for (long value = 0; lines >> label >> counter >> value;)
            control_messages_ += counter == "control_messages" ? value : 0;
    }

    void expect(const std::string &what, long value, long for_each_control_message = 0) const
    {
        EXPECT_THAT(counted(outcome_, what),
                    testing::AllOf(testing::Ge(value),
                                   testing::Le(value + for_each_control_message * control_messages_)))
            << what;
    }

    static constexpr long history_bytes = 1024; /* of one that is sent and one that is received, at most */
    Outcome outcome_;
    long control_messages_ = 0;
};

TEST_F(Work, IsTheLeastThatEachLengthNeeds)
{
    ASSERT_NO_FATAL_FAILURE(run("short_allreduces 320 measure short "
                                "ring 8192 measure slot "
                                "ring 16384 measure fragments "
                                "registered_ring 2097152 measure registered "
                                "registered_allreduce 2097152 measure long "
                                "ring 2097152 measure plain",
                                counting));
    expect("short rdma_work_requests", 320, 1);
    expect("short rdma_inline_sends", 320, 1);
    expect("short rdma_header_bytes", 320L * (32 - 8), 40);
    expect("short rdma_credit_messages", 0);
    EXPECT_NEAR(counted(outcome_, "short rdma_completions"), 320 + 10, 2 + 2 * control_messages_);
    expect("slot rdma_work_requests", 1, 1);
    expect("fragments rdma_work_requests", 2, 1);

    /* A request to send, a read for each MiB, and a FIN. */
    for (const std::string memory : {"registered", "plain"}) {
        expect(memory + " rdma_work_requests", 4, 1);
        expect(memory + " rdma_reads", 2);
        expect(memory + " rdma_bytes_copied", 0, history_bytes);
        expect(memory + " rdma_registrations", 2);
    }
    /* A reduction fetches its operand in pieces, to reduce one while the next are on the wire. */
    EXPECT_GE(counted(outcome_, "long rdma_reads"), 8);
    expect("long rdma_bytes_copied", 0, history_bytes);
    expect("long rdma_registrations", 1);
}

TEST_F(Work, IsNoMoreWithARailToSpare)
{
    SKIP_UNLESS_CI_RUN();
    ASSERT_NO_FATAL_FAILURE(run("short_allreduces 320 measure short", {{"RCOLL_SILENCE_TIMEOUT", "3600"}}));
    expect("start rdma_connections", 2);
    expect("short rdma_work_requests", 320, 1);
    expect("short rdma_inline_sends", 320, 1);
    expect("short rdma_header_bytes", 320L * (32 - 8), 40);
}

TEST_F(Work, OfStagingComesInPiecesThatOverlapTheWire)
{
    SKIP_ON_IWARP("the counts are for immediate data");
    ASSERT_NO_FATAL_FAILURE(
        run("ring 131072 measure middle ring 2097152 measure long", with(counting, no_cache)));
    expect("middle rdma_writes", 4);
    expect("long rdma_writes", 16);
    EXPECT_LE(counted(outcome_, "long rdma_work_requests"), 16 + 5 + control_messages_);
    expect("long rdma_bytes_copied", 4 * mib, history_bytes);
    expect("long rdma_registrations", 0);
}

/* ---- Locked memory ---- */

TEST(Receives, GoToThePeerThatTalks)
{
    SKIP_UNLESS_CI_RUN();
    constexpr long slot = 8256;
    constexpr long page = 4096;
    /* The ranks share one emulated CPU, so connections take long. */
    Outcome outcome =
        run_job(in_one_guest(10, exercise("measure start release_rank_1 - flood 200 measure flood barrier -"),
                             with(with(counting, no_rnr_retries), {{"RCOLL_CONNECT_TIMEOUT", "200"}})));
    ASSERT_TRUE(succeeded(outcome));
    /* The port takes 3.5 MiB. Each of nine peers starts with 4 receives, and rank 1 rises to 32. The others
     * send only a few control messages. */
    EXPECT_LT(counted(outcome, "start rdma_queue_bytes_peak"), 7 * mib / 2 + 9 * (4 * slot + 16 * page));
    EXPECT_GE(counted(outcome, "flood rdma_queue_bytes_peak"), 28 * slot);
    EXPECT_LT(counted(outcome, "flood rdma_queue_bytes_peak"), 2L * 28 * slot);
}

TEST(Receives, ComeThroughASecondCompletionQueueWhenTheFirstIsFull)
{
    SKIP_UNLESS_FULL_RUN();
    EXPECT_TRUE(succeeded(run_job(
        in_one_guest(45, exercise("gather 100000 gather 100000"),
                     with(counting, {{"RCOLL_CONNECT", "demand"}, {"RCOLL_CONNECT_TIMEOUT", "600"}})))));
}

} // namespace
} // namespace guests
