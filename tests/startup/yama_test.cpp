/* Runs in a guest, whose kernel has Yama and whose settings a test may change. */
#include "tests/startup/startup.h"

namespace
{

using Yama = Startup;

TEST_F(Yama, LetsRanksReadEachOtherButNoOtherProcess)
{
    if (!support::in_guest())
        GTEST_SKIP() << "this changes the kernel's settings, so it runs only in a guest";
    /* The checkout may be in a private home folder, so the user is given the right
     * to search folders. That right has no bearing on ptrace. */
    install("as_user", "exec setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps +dac_read_search "
                       "--ambient-caps +dac_read_search \"$@\"");
    /* Opening /proc/PID/mem takes the same permission as a copy. */
    install("reader", R"sh(
        rank=$(cat ready); if (: <"/proc/$rank/mem") 2>/dev/null; then echo "$1 may"; else echo "$1 may not"; fi)sh");
    install("hold", R"sh(
        mkdir once 2>/dev/null || exit 0
        echo "$1" >ready; reader job; touch tried
        until [[ -e released ]]; do sleep 0.1; done)sh");
    Outcome outcome = sh(R"sh(set -e
        scope=/proc/sys/kernel/yama/ptrace_scope
        trap "echo $(cat $scope) >$scope; cat report >&2" EXIT
        chmod -R 777 .
        echo 1 >$scope
        as_user rdmarun -n 2 --report sh -c 'starter parent "hold \$PPID"; exit' 2>report & job=$!
        until [[ -e tried ]]; do kill -0 $job; sleep 0.1; done
        as_user reader outsider >outside; touch released; wait $job
        cat outside; grep -c 'rank . on' report; grep -c refused report || true
        echo 2 >$scope
        as_user rdmarun -n 2 --report starter plain 2>&1 | grep -c 'refused: not permitted.*ptrace_scope')sh");
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(lines(outcome.out),
                testing::ElementsAre("job may", "a job of 2", "outsider may not", "2", "0", "2"));
}

} // namespace
