#include "rcoll_ext.h"
#include "tests/failures/jobs.h"

namespace failures
{
namespace
{

enum { SUM = 1, MAX = 4, OWN_RANK = -1, LONG = 300000 };

std::string call(rcoll_collective collective, int count = 0, int root = 0, int op = 0,
                 rcoll_type type = RCOLL_INT32)
{
    std::ostringstream text;
    text << collective << ',' << count << ',' << type << ',' << op << ',' << root;
    return text.str();
}

std::string allreduce(int count, int op = SUM, rcoll_type type = RCOLL_INT32)
{
    return call(RCOLL_ALLREDUCE, count, 0, op, type);
}

struct Disagreement {
    int ranks;
    Words scenario;
    Words phrases; /* that every error has */
};

Words calls(const std::string &usual, const std::string &odd, const std::string &next_step = "barrier",
            rcoll_form usual_form = RCOLL_BLOCKING, rcoll_form odd_form = RCOLL_BLOCKING)
{
    return {"disagree", "calls", usual, odd, std::to_string(usual_form), std::to_string(odd_form), next_step};
}

class Mismatch : public OnEachPath
{
protected:
    /* Unless only finalize can tell, every rank must learn of it. */
    static void expect_found(const std::vector<Disagreement> &cases, bool by_all = true)
    {
        std::list<Process> jobs;
        for (const Disagreement &each : cases)
            jobs.emplace_back(job(each.ranks, each.scenario, GetParam()));
        auto running = jobs.begin();
        for (const Disagreement &each : cases) {
            Outcome outcome = running++->finish();
            SCOPED_TRACE(testing::PrintToString(each.scenario) + "\n" + outcome.out);
            EXPECT_TRUE(succeeded(outcome));
            Words errors = lines_with(outcome.out, ": ");
            EXPECT_GE(errors.size(), by_all ? each.ranks : 1);
            EXPECT_LE(errors.size(), each.ranks);
            EXPECT_THAT(errors, testing::Each(HasSubstr(" MISMATCH: ")));
            for (const std::string &phrase : each.phrases)
                EXPECT_THAT(errors, testing::Each(HasSubstr(phrase)));
        }
    }
};

TEST_P(Mismatch, ShowsBothCallsWhenMessagesMeet)
{
    expect_found({
        {2,
         calls(allreduce(41), allreduce(37)),
         {"rank 1 called allreduce(37 x int32, sum)", " but ", "rank 0 called allreduce(41 x int32, sum)",
          ": call 5 on world"}},
        {3,
         calls(allreduce(8), allreduce(8, MAX)),
         {"rank 2 called allreduce(8 x int32, max)", "int32, sum)"}},
        {2, calls(allreduce(8), allreduce(8, SUM, RCOLL_FLOAT)), {"8 x float, sum", "8 x int32, sum"}},
        {2,
         calls(allreduce(8), allreduce(9), "barrier", RCOLL_PERSISTENT, RCOLL_PERSISTENT),
         {"allreduce_init(8 x", "allreduce_init(9 x"}},
        {2,
         {"disagree", "pair_counts"},
         {"in alltoallv(), rank 0 sent 12 bytes but rank 1 expected 4: call 5"}},
    });
}

TEST_P(Mismatch, IsFoundWhenAlgorithmsDiffer)
{
    expect_found({
        {3,
         calls(allreduce(1), allreduce(LONG)),
         {"allreduce(1 x int32", "rank 2 called allreduce(300000 x"}},
        {3, calls(call(RCOLL_BARRIER), call(RCOLL_GATHER, 4, 2)), {"barrier()", "gather(16 bytes, root 2)"}},
        {2,
         calls(allreduce(8), allreduce(8), "fresh", RCOLL_NONBLOCKING, RCOLL_BLOCKING),
         {"rank 0 called iallreduce(", "rank 1 called allreduce(", "call 1 on communicator 0.1"}},
        {2, {"disagree", "algorithms"}, {"differ in their choice of algorithms"}},
    });
}

TEST_P(Mismatch, IsFoundWhenRanksOnlyWait)
{
    expect_found(
        {
            {2,
             calls(call(RCOLL_BCAST, 1, 1), call(RCOLL_BCAST, 1, 0)),
             {"root 0)", "root 1)", "call 5 on world"}},
            {2,
             calls(call(RCOLL_BCAST, 1, 1), call(RCOLL_BCAST, 1, 0), "barrier", RCOLL_NONBLOCKING,
                   RCOLL_NONBLOCKING),
             {"rank 0 called ibcast(4 bytes, root 1)", "rank 1 called ibcast(4 bytes, root 0)"}},
            {2,
             {"disagree", "one_sided_neighbour"},
             {"rank 1 sent nothing but rank 0 expected 4 bytes: call 5"}},
            {2,
             calls(call(RCOLL_BARRIER), "", "free"),
             {"rank 0 called barrier() but rank 1 freed the communicator"}},
        },
        false);
}

TEST_P(Mismatch, IsFoundByTheNextCollectiveWhenRanksOnlySend)
{
    std::string own = call(RCOLL_BCAST, 1, OWN_RANK);
    std::string own_long = call(RCOLL_BCAST, LONG, OWN_RANK);
    Words both = {"rank 0 called bcast(", "root 0)", "rank 1 called bcast(", "root 1)", "call 5 on world"};
    expect_found({{2, calls(own, own), both}, {2, calls(own_long, own_long), both}});
    expect_found({{2, {"disagree", "run_ahead"}, {"ibcast(4 bytes, root 0)", "ibcast(4 bytes, root 1)"}}},
                 false);
}

TEST_P(Mismatch, IsFoundByFinalizeAtTheLatest)
{
    std::string own = call(RCOLL_BCAST, 1, OWN_RANK);
    expect_found(
        {
            {3, calls(own, own, "finalize"), {"called bcast(4 bytes, root", "but", "call 5 on world"}},
            {2, calls(own, own, "free"), {"root 0)", "root 1)", "call 2 on communicator 0.1"}},
            {2, calls(own, "", "finalize"), {"rank 0 called bcast(4 bytes, root 0) but rank 1 finalized"}},
            {2, calls(call(RCOLL_GATHER, 1, 1), call(RCOLL_BCAST, 1, 0), "finalize"), {"gather(", "bcast("}},
        },
        false);
}

TEST_P(Mismatch, NeverAccusesALegalProgram)
{
    Outcome outcome = support::run(job(4, {"disagree", "legal"}, GetParam()));
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.out + outcome.err, "");
}

ON_EACH_PATH(Mismatch);

class LooseEnds : public OnEachPath
{
};

TEST_P(LooseEnds, NeitherHangNorCrash)
{
    std::map<std::string, Process> jobs;
    for (const char *scenario : {"late_rendezvous", "freed_while_active", "freed_and_never_matched",
                                 "slowest", "freed_under_a_call"})
        jobs.emplace(scenario, job(2, {"loose_ends", scenario}, GetParam()));
    for (auto &[scenario, running] : jobs)
        EXPECT_TRUE(succeeded(running.finish())) << scenario;
}

ON_EACH_PATH(LooseEnds);

} // namespace
} // namespace failures
