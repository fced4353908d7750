#include "launcher/front/hosts.h"

#include "launcher/common/job.h"
#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/base/lines.h"
#include "runtime/base/parse.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REFUSE(...) rcoll_fail(RCOLL_ERR_ARGUMENT, __VA_ARGS__)

enum { LONGEST_NAME = 255, HOSTFILE_MOST_BYTES = 1 << 20 };

/* Names become arguments of ssh, so none may look like an option or hold what a shell would read. */
static bool is_plain(const char *name, const char *punctuation)
{
    if (!*name || *name == '-' || strlen(name) > LONGEST_NAME)
        return false;
    for (; *name; name++)
        if (!isalnum((unsigned char)*name) && !strchr(punctuation, *name))
            return false;
    return true;
}

static bool is_ipv6(const char *name)
{
    char address[INET6_ADDRSTRLEN];
    size_t length = strcspn(name, "%");
    if (length >= sizeof address)
        return false;
    snprintf(address, sizeof address, "%.*s", (int)length, name);
    return inet_pton(AF_INET6, address, &(struct in6_addr){0}) == 1 &&
           (!name[length] || is_plain(name + length + 1, "._-"));
}

struct host *rcoll_hosts_find(const struct hosts *hosts, const char *name)
{
    /* A node file repeats each name for every slot, so the latest host is the likeliest. */
    for (int i = hosts->count - 1; i >= 0; i--)
        if (strcasecmp(hosts->items[i].name, name) == 0)
            return &hosts->items[i];
    return NULL;
}

int rcoll_hosts_add(struct hosts *hosts, const struct host *host)
{
    if (!is_plain(host->name, "._-") && !is_ipv6(host->name))
        return REFUSE("'%.80s' is not a host name or an IP address", host->name);
    if (host->user && !is_plain(host->user, "._-@"))
        return REFUSE("'%.80s' is not a user name", host->user);

    struct host *known = rcoll_hosts_find(hosts, host->name);
    if (known) {
        if (host->user && (!known->user || strcmp(known->user, host->user) != 0))
            return REFUSE("%s was listed before with another user", host->name);
        if (known->slots + host->slots > JOB_MOST_RANKS)
            return REFUSE("%s has more than %d slots", host->name, JOB_MOST_RANKS);
        known->slots += host->slots;
        known->most_slots = known->most_slots && host->most_slots ? known->most_slots + host->most_slots : 0;
        known->most_slots = known->most_slots > JOB_MOST_RANKS ? 0 : known->most_slots;
        hosts->counted = true;
        return RCOLL_OK;
    }
    if (hosts->count == MOST_HOSTS)
        return REFUSE("there are more than %d hosts", MOST_HOSTS);
    hosts->items = rcoll_need(rcoll_grown(hosts->items, (size_t)hosts->count, sizeof *host));
    hosts->items[hosts->count++] =
        (struct host){rcoll_format("%s", host->name), host->user ? rcoll_format("%s", host->user) : NULL,
                      host->slots, host->most_slots};
    return RCOLL_OK;
}

static int parse_slots(const char *text, int *slots)
{
    if (*slots != 0)
        return REFUSE("the slots are given twice");
    if (!rcoll_parse_count(text, JOB_MOST_RANKS, slots))
        return REFUSE("slots are '%.80s', but must be a whole number from 1 to %d", text, JOB_MOST_RANKS);
    return RCOLL_OK;
}

/* [user@]name[:slots], where an IPv6 address needs brackets if slots follow. */
static int parse_name(char *word, struct host *host)
{
    char *at = strrchr(word, '@');
    if (at) {
        *at = '\0';
        host->user = word;
        word = at + 1;
    }
    host->name = word;
    char *colon = strchr(word, ':');
    char *bracket = strchr(word, ']');
    if (*word == '[' && bracket && (bracket[1] == ':' || !bracket[1])) {
        *bracket = '\0';
        host->name = word + 1;
        colon = bracket[1] ? bracket + 1 : NULL;
    } else if (colon != strrchr(word, ':')) {
        colon = NULL;
    }
    if (!colon)
        return RCOLL_OK;
    *colon = '\0';
    return parse_slots(colon + 1, &host->slots);
}

static int parse_attribute(struct hosts *hosts, const char *key, char *value, struct host *host)
{
    if (rcoll_is_one_of(key, "slots|cpu|count"))
        return parse_slots(value, &host->slots);
    if (rcoll_is_one_of(key, "max_slots|max-slots|slots_max|slots-max"))
        return parse_slots(value, &host->most_slots);
    if (rcoll_is_one_of(key, "user|username"))
        host->user = value;
    else if (rcoll_is_one_of(key, "ifhn"))
        hosts->has_ifhn = true;
    else if (rcoll_is_one_of(key, "port"))
        return REFUSE("port= is not supported; use --rsh 'ssh -p PORT', or Port in ~/.ssh/config");
    else if (rcoll_is_one_of(key, "binding"))
        return REFUSE("binding= is not supported; use --bind, which holds for every host");
    else
        return REFUSE("'%.80s' is not known; a host may have slots=, max_slots= and user=", key);
    return RCOLL_OK;
}

/* Takes the next "key=value", with or without blanks around the sign. */
static int parse_next_attribute(struct hosts *hosts, char **rest, struct host *host)
{
    char *key = *rest;
    char *key_end = key + strcspn(key, RCOLL_BLANKS "=");
    char *value = key_end + strspn(key_end, RCOLL_BLANKS);
    bool assigned = *value == '=';
    *key_end = '\0';
    if (!assigned)
        return REFUSE("'%.80s' follows the host; write one host to a line, as NAME, NAME:2 or NAME slots=2",
                      key);
    *rest = value + 1 + strspn(value + 1, RCOLL_BLANKS);
    return parse_attribute(hosts, key, strsep(rest, RCOLL_BLANKS), host);
}

static int parse_entry(struct hosts *hosts, char *text)
{
    struct host host = {0};
    text += strspn(text, RCOLL_BLANKS);
    if (!*text)
        return RCOLL_OK;
    int rc = parse_name(strsep(&text, RCOLL_BLANKS), &host);
    while (rc == RCOLL_OK && text && *(text += strspn(text, RCOLL_BLANKS)))
        rc = parse_next_attribute(hosts, &text, &host);
    if (rc < 0)
        return rc;
    if (host.most_slots && host.slots > host.most_slots)
        return REFUSE("slots=%d is above max_slots=%d", host.slots, host.most_slots);
    hosts->counted |= host.slots || host.most_slots;
    if (!host.slots)
        host.slots = host.most_slots ? host.most_slots : 1;
    return rcoll_hosts_add(hosts, &host);
}

int rcoll_hosts_parse_line(void *hosts, char *line)
{
    line[strcspn(line, "#")] = '\0';
    return parse_entry(hosts, line);
}

int rcoll_hosts_read_file(struct hosts *hosts, const char *path)
{
    int rc = rcoll_lines_read("hostfile", path, HOSTFILE_MOST_BYTES, rcoll_hosts_parse_line, hosts);
    if (rc == RCOLL_OK && hosts->count == 0)
        return REFUSE("%s names no host", path);
    return rc;
}

int rcoll_hosts_parse_list(struct hosts *hosts, const char *origin, const char *list)
{
    char *copy = rcoll_format("%s", list);
    int rc = RCOLL_OK;
    for (char *rest = copy; rest && rc == RCOLL_OK;)
        rc = parse_entry(hosts, strsep(&rest, ",\n"));
    free(copy);
    if (rc < 0)
        return REFUSE("%s: %s", origin, rcoll_error_message());
    return hosts->count > 0 ? RCOLL_OK : REFUSE("%s names no host", origin);
}

void rcoll_hosts_free(struct hosts *hosts)
{
    for (int i = 0; i < hosts->count; i++) {
        free(hosts->items[i].name);
        free(hosts->items[i].user);
    }
    free(hosts->items);
    *hosts = (struct hosts){0};
}
