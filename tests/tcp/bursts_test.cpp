/* When short sends are held back to share a packet. The test supplies the times. */
extern "C" {
#include "runtime/transport/tcp/bursts.h"
}

#include <gtest/gtest.h>

namespace
{

/* A program that starts ten sends, works, and then waits. Returns how many of its bursts were held. */
int bursts_held(rcoll_bursts &bursts, int count, int64_t work)
{
    int held = 0;
    int64_t now = 1;
    for (int burst = 0; burst < count; burst++) {
        bool holding = false;
        for (int send = 1; send < 10; send++)
            holding |= rcoll_burst_holds(&bursts, now += RCOLL_MICROSECOND);
        now += work;
        if (holding)
            rcoll_burst_ends(&bursts, now);
        held += holding;
    }
    return held;
}

TEST(Bursts, AreAllHeldForAProgramThatWaitsAtOnce)
{
    rcoll_bursts bursts{};
    EXPECT_EQ(bursts_held(bursts, 1000, RCOLL_MICROSECOND), 1000);
}

TEST(Bursts, AreSeldomHeldWhileAProgramOverlaps)
{
    rcoll_bursts bursts{};
    EXPECT_LE(bursts_held(bursts, 10000, RCOLL_MILLISECOND), 5);
    EXPECT_GE(bursts_held(bursts, 100000, RCOLL_MICROSECOND), 90000);
}

TEST(Bursts, ThatGoOnAreCutShort)
{
    rcoll_bursts bursts{};
    int64_t now = 1;
    while (now < RCOLL_SECOND && rcoll_burst_holds(&bursts, now))
        now += RCOLL_MICROSECOND;
    EXPECT_LE(now, RCOLL_LONGEST_HOLD + 2 * RCOLL_MICROSECOND);
    rcoll_burst_ends(&bursts, now);
    EXPECT_TRUE(rcoll_burst_holds(&bursts, now));
}

} // namespace
