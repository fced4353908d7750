#include "launcher/front/deaths.h"

#include "launcher/front/fences.h"
#include "launcher/front/front.h"
#include "launcher/front/output.h"

#include <stdlib.h>

static struct fate {
    enum { RUNNING, EXPELLED, SUCCEEDED, DEAD } state;
    int expelled_by;
} fates[JOB_MOST_RANKS];

static int dead_count;
static int last_status = STATUS_FAILED; /* of a rank that died by itself */

static struct evbuffer *news; /* the ranks that the hosts have yet to be told of */

static void announce(int fd, short what, void *context)
{
    evbuffer_pullup(news, -1);
    for (int host = 0; host < rcoll_front.job->hosts.count; host++)
        rcoll_channel_send_shared(&rcoll_front.agents[host].channel, (struct message){.type = MESSAGE_DEATH},
                                  news);
    evbuffer_free(news);
    news = NULL;
}

/* Each announcement wakes every rank of the job, so the deaths of one turn of the loop share one. */
static void declare_dead(int rank)
{
    dead_count += fates[rank].state != SUCCEEDED;
    fates[rank].state = DEAD;
    if (!news) {
        news = rcoll_need(evbuffer_new());
        if (event_base_once(rcoll_front.loop, -1, EV_TIMEOUT, announce, NULL, NULL) != 0)
            rcoll_die(STATUS_FAILED, "out of memory");
    }
    rcoll_put_number(news, rank);
}

bool rcoll_deaths_include(int rank)
{
    return fates[rank].state == DEAD;
}

static void say(char *line)
{
    int left = rcoll_front.job->size - dead_count;
    char *text =
        rcoll_format("%s; %d of %d ranks survive%s", line, left, rcoll_front.job->size, left == 1 ? "s" : "");
    rcoll_output_say(text);
    free(text);
    free(line);
}

void rcoll_deaths_on_rank(int rank, int status, const char *how)
{
    struct fate fate = fates[rank];
    const char *host = rcoll_front_host_of(rank);
    declare_dead(rank);
    rcoll_fences_excuse(rank);
    if (fate.state == EXPELLED) {
        say(rcoll_format("rank %d on %s was given up by rank %d on %s, and %s", rank, host, fate.expelled_by,
                         rcoll_front_host_of(fate.expelled_by), how));
        return;
    }
    last_status = status;
    say(rcoll_format("rank %d on %s %s", rank, host, how));
}

void rcoll_deaths_on_host(int host, const char *line)
{
    int before = dead_count;
    for (int rank = 0; rank < rcoll_front.job->size; rank++)
        if (rcoll_front.job->host_of[rank] == host && fates[rank].state < SUCCEEDED) {
            declare_dead(rank);
            /* It may have been in init, whose fences cannot do without it. */
            rcoll_fences_leave(rank);
        }
    say(rcoll_format("%s; %d rank%s died with the host", line, dead_count - before,
                     dead_count - before == 1 ? "" : "s"));
}

/* The others wait for the death of a rank that they have given up, even if it exits before it is killed. */
void rcoll_deaths_on_success(int rank)
{
    bool is_awaited = fates[rank].state == EXPELLED;
    fates[rank].state = SUCCEEDED;
    if (is_awaited)
        declare_dead(rank);
}

bool rcoll_deaths_on_expel(int rank, int victim)
{
    if (victim >= rcoll_front.job->size)
        return false;
    if (!rcoll_front_survives())
        return true;
    /* When the path between two ranks breaks, both ask, and only the slower one has to die. */
    if (fates[rank].state == EXPELLED || fates[rank].state == DEAD)
        return true;
    if (fates[victim].state == SUCCEEDED)
        declare_dead(victim);
    if (fates[victim].state != RUNNING)
        return true;
    fates[victim] = (struct fate){EXPELLED, rank};
    rcoll_channel_send(&rcoll_front.agents[rcoll_front.job->host_of[victim]].channel,
                       (struct message){MESSAGE_KILL, .rank = victim});
    return true;
}

void rcoll_deaths_finish(void)
{
    if (dead_count == rcoll_front.job->size)
        rcoll_front_fail(CAUSE_DEATH, last_status, "no rank has survived");
}
