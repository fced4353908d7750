#include "launcher/agent/heartbeat.h"

#include "launcher/agent/agent.h"
#include "launcher/agent/connections.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

/* Counting beats, and not seconds, leaves out any time for which the agent itself was stopped. */
enum { BEATS_PER_TIMEOUT = 12 };

static struct addrinfo *ssh_client, *ssh_server;
static void (*give_up)(void);

static void find_ssh_connection(void)
{
    const char *variable = getenv("SSH_CONNECTION");
    char word[4][64];
    if (!variable || sscanf(variable, "%63s %63s %63s %63s", word[0], word[1], word[2], word[3]) != 4)
        return;
    struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    if (getaddrinfo(word[0], word[1], &numeric, &ssh_client) != 0)
        return;
    numeric.ai_family = ssh_client->ai_family;
    if (getaddrinfo(word[2], word[3], &numeric, &ssh_server) != 0)
        ssh_server = NULL;
}

static bool is_unacknowledged(void)
{
    struct connection ssh;
    if (!ssh_server || !rcoll_connection_find(ssh_server->ai_addr, ssh_client->ai_addr, &ssh))
        return false;
    return ssh.unacknowledged;
}

static void on_beat(int fd, short what, void *context)
{
    static int unacknowledged_beats;
    unacknowledged_beats = is_unacknowledged() ? unacknowledged_beats + 1 : 0;
    if (unacknowledged_beats == BEATS_PER_TIMEOUT)
        give_up();
    /* Messages that are still queued serve as well, and heartbeats must not pile up behind them. */
    if (evbuffer_get_length(rcoll_agent.front.out) == 0)
        rcoll_channel_send(&rcoll_agent.front, (struct message){.type = MESSAGE_HEARTBEAT});
}

void rcoll_heartbeat_start(int timeout_ms, void (*on_cut_off)(void))
{
    give_up = on_cut_off;
    find_ssh_connection();
    rcoll_timer_set(rcoll_need(event_new(rcoll_agent.loop, -1, EV_PERSIST, on_beat, NULL)),
                    timeout_ms / BEATS_PER_TIMEOUT);
}
