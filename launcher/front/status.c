/* The front end listens on an abstract socket, which leaves nothing behind. It serves only its own user,
 * reads nothing, and answers each caller with the view. */
#include "launcher/front/status.h"

#include "launcher/common/process.h"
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

enum { ANSWERS_MS = 3000, MOST_CALLERS = 16, CALLER_PATIENCE_S = 10 };

/* One gathering of records serves all who ask while it lasts. */
static struct survey {
    struct rcoll_record *records; /* NULL between surveys */
    int missing;
    bool for_stall, for_signal;
    int callers[MOST_CALLERS];
    int caller_count;
} survey;

static struct deadline *survey_timer;
static int64_t noticed_at;

/* The result is to be freed, and does not end with a newline. */
static char *put_into_words(const struct rcoll_snapshot *view, bool everyone)
{
    char *text;
    size_t length;
    FILE *stream = rcoll_need(open_memstream(&text, &length));
    if (everyone)
        fprintf(stream, "job %d (%s, %d ranks): ", (int)getpid(),
                rcoll_front.job->programs[0].arguments.items[0], view->size);
    else
        fputs("stall: ", stream);
    rcoll_snapshot_print(view, everyone, stream);
    fclose(stream);
    text[length - 1] = '\0';
    return text;
}

static void on_answered(struct bufferevent *line, void *context)
{
    bufferevent_free(line);
}

static void on_caller_gone(struct bufferevent *line, short what, void *context)
{
    bufferevent_free(line);
}

static void answer(int caller, const char *text)
{
    struct bufferevent *line =
        rcoll_need(bufferevent_socket_new(rcoll_front.loop, caller, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(line, NULL, on_answered, on_caller_gone, NULL);
    bufferevent_set_timeouts(line, NULL, &(struct timeval){.tv_sec = CALLER_PATIENCE_S});
    evbuffer_add_printf(bufferevent_get_output(line), "%s\n", text);
}

static void give_notice(const struct rcoll_snapshot *view)
{
    /* A rank that joins a stall late does not have it announced again. */
    int oldest = rcoll_snapshot_oldest(view);
    if (oldest < 0 || rcoll_now() - view->records[oldest].waited < noticed_at)
        return;
    noticed_at = rcoll_now();
    char *text = put_into_words(view, false);
    rcoll_output_say(text);
    free(text);
}

static void finish_survey(void *context)
{
    struct rcoll_snapshot view = {rcoll_front.job->size, survey.records, rcoll_front_host_of};
    rcoll_deadline_cancel(survey_timer);
    if (survey.for_stall)
        give_notice(&view);
    char *text = put_into_words(&view, true);
    if (survey.for_signal)
        rcoll_output_say(text);
    for (int i = 0; i < survey.caller_count; i++)
        answer(survey.callers[i], text);
    free(text);
    free(survey.records);
    survey = (struct survey){0};
}

static void start_survey(void)
{
    const struct job *job = rcoll_front.job;
    if (survey.records)
        return;
    survey.records = rcoll_zeroed((size_t)job->size, sizeof *survey.records);
    for (struct link *link = rcoll_front.links; link < rcoll_front.links + job->hosts.count; link++) {
        if (!rcoll_front.started || !link->channel.open)
            continue;
        survey.missing += rcoll_job_ranks_on(job, link->host);
        rcoll_channel_send(&link->channel, (struct message){.type = MESSAGE_SURVEY});
    }
    for (int rank = 0; rank < job->size; rank++)
        if (rcoll_front.links[job->host_of[rank]].done)
            survey.records[rank] = (struct rcoll_record){.condition = RCOLL_ENDED, .phase = RCOLL_FINALIZED};
    rcoll_deadline_set(survey_timer, survey.missing ? ANSWERS_MS : 0);
}

bool rcoll_status_take(const struct message *record)
{
    if (record->length != sizeof *survey.records)
        return false;
    if (!survey.records)
        return true;
    survey.missing -= survey.records[record->rank].condition == RCOLL_NO_REPLY;
    memcpy(&survey.records[record->rank], record->data, record->length);
    if (survey.missing == 0)
        finish_survey(NULL);
    return true;
}

void rcoll_status_on_stall(void)
{
    survey.for_stall = true;
    start_survey();
}

static void on_signal(int number, short what, void *context)
{
    survey.for_signal = true;
    start_survey();
    /* Many programs take it as the request for a checkpoint. */
    rcoll_front_tell_agents(MESSAGE_SIGNAL, number);
}

static bool is_own_user(int line)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    return getsockopt(line, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

static void on_caller(int listener, short what, void *context)
{
    int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (caller < 0)
        return;
    if (!is_own_user(caller) || survey.caller_count == MOST_CALLERS) {
        close(caller);
        return;
    }
    survey.callers[survey.caller_count++] = caller;
    start_survey();
}

static socklen_t abstract_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "%s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1));
}

void rcoll_status_start(void)
{
    survey_timer = rcoll_deadline_new(rcoll_front.loop, finish_survey, NULL);
    rcoll_watch_signal(rcoll_front.loop, SIGUSR1, on_signal, NULL);

    /* With the time in it, nobody can take the name beforehand. */
    char *name =
        rcoll_format(NAME_START "%d.%llx", geteuid(), (int)getpid(), (unsigned long long)rcoll_now());
    struct sockaddr_un address;
    socklen_t length = abstract_address(name, &address);
    free(name);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(listener, (struct sockaddr *)&address, length) == 0 && listen(listener, SOMAXCONN) == 0)
        event_add(rcoll_need(event_new(rcoll_front.loop, listener, EV_READ | EV_PERSIST, on_caller, NULL)),
                  NULL);
}

/* ---- rdmarun --status ---- */

/* Returns whether a job of this user was there. */
static bool show_job(const char *name, const char *after_user)
{
    struct sockaddr_un address;
    socklen_t length = abstract_address(name, &address);
    struct timeval patience = {.tv_sec = CALLER_PATIENCE_S};
    int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(line, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(line, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    bool genuine = connect(line, (struct sockaddr *)&address, length) == 0 && is_own_user(line);
    char text[4096];
    size_t shown = 0;
    for (ssize_t got; genuine && (got = read(line, text, sizeof text)) > 0;)
        shown += fwrite(text, 1, (size_t)got, stdout);
    if (genuine && shown == 0)
        printf("job %.*s does not answer; it is suspended or has just ended\n", (int)strcspn(after_user, "."),
               after_user);
    close(line);
    return genuine;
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
