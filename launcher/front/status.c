/* The front end listens on an abstract socket, which leaves nothing behind. It serves only its own user,
 * reads nothing, and answers each client with a snapshot of the ranks. */
#include "launcher/front/status.h"

#include "launcher/common/process.h"
#include "launcher/front/deaths.h"
#include "launcher/front/output.h"
#include "runtime/base/clock.h"
#include "runtime/status/snapshot.h"

#include <event2/bufferevent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define NAME_START "rdmarun-status.%u."

enum { QUERY_TIMEOUT_MS = 3000, MOST_CLIENTS = 16, CLIENT_TIMEOUT_S = 10 };

/* A query collects every rank's record from the agents. It serves everyone who asks while it is under way. */
static struct query {
    struct rcoll_record *records; /* NULL between queries */
    int missing;
    bool for_stall, for_signal;
    int clients[MOST_CLIENTS];
    int client_count;
} query;

static struct deadline *query_timer;
static int64_t announced_at = INT64_MIN;

/* The result is to be freed, and does not end with a newline. */
static char *format_snapshot(const struct rcoll_snapshot *snapshot, bool everyone)
{
    char *text;
    size_t length;
    FILE *stream = rcoll_need(open_memstream(&text, &length));
    if (everyone)
        fprintf(stream, "job %d (%s, %d ranks): ", (int)getpid(),
                rcoll_front.job->programs[0].arguments.items[0], snapshot->size);
    else
        fputs("stall: ", stream);
    rcoll_snapshot_print(snapshot, everyone, stream);
    fclose(stream);
    text[length - 1] = '\0';
    return text;
}

static void on_answered(struct bufferevent *connection, void *context)
{
    bufferevent_free(connection);
}

static void on_client_gone(struct bufferevent *connection, short what, void *context)
{
    bufferevent_free(connection);
}

static void answer(int client, const char *text)
{
    struct bufferevent *connection =
        rcoll_need(bufferevent_socket_new(rcoll_front.loop, client, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(connection, NULL, on_answered, on_client_gone, NULL);
    bufferevent_set_timeouts(connection, NULL, &(struct timeval){.tv_sec = CLIENT_TIMEOUT_S});
    evbuffer_add_printf(bufferevent_get_output(connection), "%s\n", text);
}

static void announce_stall(const struct rcoll_snapshot *snapshot)
{
    /* A rank that joins a stall late does not have it announced again. */
    int oldest = rcoll_snapshot_oldest(snapshot);
    if (oldest < 0 || rcoll_now() - snapshot->records[oldest].waited < announced_at)
        return;
    announced_at = rcoll_now();
    char *text = format_snapshot(snapshot, false);
    rcoll_output_say(text);
    free(text);
}

static void finish_query(void *context)
{
    struct rcoll_snapshot snapshot = {rcoll_front.job->size, query.records, rcoll_front_host_of};
    rcoll_deadline_cancel(query_timer);
    for (int rank = 0; rank < snapshot.size; rank++)
        if (rcoll_deaths_include(rank))
            query.records[rank] = (struct rcoll_record){.condition = RCOLL_DEAD};
    if (query.for_stall)
        announce_stall(&snapshot);
    char *text = query.for_signal || query.client_count ? format_snapshot(&snapshot, true) : NULL;
    if (query.for_signal)
        rcoll_output_say(text);
    for (int i = 0; i < query.client_count; i++)
        answer(query.clients[i], text);
    free(text);
    free(query.records);
    query = (struct query){0};
}

static void start_query(void)
{
    const struct job *job = rcoll_front.job;
    if (query.records)
        return;
    query.records = rcoll_zeroed((size_t)job->size, sizeof *query.records);
    for (struct agent_proxy *agent = rcoll_front.agents; agent < rcoll_front.agents + job->hosts.count;
         agent++) {
        if (!rcoll_front.started || !agent->channel.open)
            continue;
        query.missing += rcoll_job_ranks_on(job, agent->host);
        rcoll_channel_send(&agent->channel, (struct message){.type = MESSAGE_GET_RECORDS});
    }
    for (int rank = 0; rank < job->size; rank++)
        if (rcoll_front.agents[job->host_of[rank]].done)
            query.records[rank] = (struct rcoll_record){.condition = RCOLL_ENDED, .phase = RCOLL_FINALIZED};
    rcoll_deadline_set(query_timer, query.missing ? QUERY_TIMEOUT_MS : 0);
}

bool rcoll_status_on_record(const struct message *record)
{
    if (record->length != sizeof *query.records)
        return false;
    if (!query.records)
        return true;
    query.missing -= query.records[record->rank].condition == RCOLL_NO_REPLY;
    memcpy(&query.records[record->rank], record->data, record->length);
    if (query.missing == 0)
        finish_query(NULL);
    return true;
}

void rcoll_status_on_stall(const struct message *stall)
{
    /* In a large job every host reports the same stall, and a query reads every rank's record. */
    if (rcoll_now() - stall->detail * RCOLL_MILLISECOND < announced_at)
        return;
    query.for_stall = true;
    start_query();
}

static void on_signal(int number, short what, void *context)
{
    query.for_signal = true;
    start_query();
    /* Many programs take it as the request for a checkpoint. */
    rcoll_front_tell_agents(MESSAGE_SIGNAL, number);
}

static bool is_own_user(int connection)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

static void on_client(int listener, short what, void *context)
{
    int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client < 0)
        return;
    if (!is_own_user(client) || query.client_count == MOST_CLIENTS) {
        close(client);
        return;
    }
    query.clients[query.client_count++] = client;
    start_query();
}

static socklen_t abstract_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "%s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1));
}

void rcoll_status_start(void)
{
    query_timer = rcoll_deadline_new(rcoll_front.loop, finish_query, NULL);
    rcoll_watch_signal(rcoll_front.loop, SIGUSR1, on_signal, NULL);

    /* With the time in it, nobody can take the name beforehand. */
    char *name =
        rcoll_format(NAME_START "%d.%llx", geteuid(), (int)getpid(), (unsigned long long)rcoll_now());
    struct sockaddr_un address;
    socklen_t length = abstract_address(name, &address);
    free(name);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(listener, (struct sockaddr *)&address, length) == 0 && listen(listener, SOMAXCONN) == 0)
        event_add(rcoll_need(event_new(rcoll_front.loop, listener, EV_READ | EV_PERSIST, on_client, NULL)),
                  NULL);
}

/* ---- rdmarun --status ---- */

/* Returns whether a job of this user was there. */
static bool show_job(const char *name, const char *after_user)
{
    struct sockaddr_un address;
    socklen_t length = abstract_address(name, &address);
    struct timeval timeout = {.tv_sec = CLIENT_TIMEOUT_S};
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (connect(connection, (struct sockaddr *)&address, length) != 0 || !is_own_user(connection)) {
        close(connection);
        return false;
    }
    char text[4096];
    size_t shown = 0;
    for (ssize_t got; (got = read(connection, text, sizeof text)) > 0;)
        shown += fwrite(text, 1, (size_t)got, stdout);
    if (shown == 0)
        printf("job %.*s does not answer; it is suspended or has just ended\n", (int)strcspn(after_user, "."),
               after_user);
    close(connection);
    return true;
}

void rcoll_status_show_jobs(void)
{
    /* The flags of a listener; its connections are listed under its name too. */
    static const char listening[] = " 00010000 ";
    FILE *sockets = fopen("/proc/net/unix", "re");
    if (!sockets)
        rcoll_die(STATUS_FAILED, "cannot read /proc/net/unix: %m");
    char *start = rcoll_format(" @" NAME_START, geteuid());
    int jobs = 0;
    for (char row[512]; fgets(row, sizeof row, sockets);) {
        row[strcspn(row, "\n")] = '\0';
        const char *found = strstr(row, start);
        if (found && strstr(row, listening))
            jobs += show_job(found + strlen(" @"), found + strlen(start));
    }
    fclose(sockets);
    free(start);
    if (jobs == 0)
        puts("no job of yours was started from this host");
    rcoll_exit_after_printing();
}
