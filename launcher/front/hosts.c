#include "launcher/front/hosts.h"

#include "launcher/job.h"
#include "runtime/base/error.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\v\f"
#define REFUSE(...) rcoll_fail(RCOLL_ERR_ARGUMENT, __VA_ARGS__)

enum { LONGEST_NAME = 255 };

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

int rcoll_hosts_add(struct hosts *hosts, const struct host *host)
{
    if (!is_plain(host->name, "._-") && !is_ipv6(host->name))
        return REFUSE("'%.80s' is not a host name or an IP address", host->name);
    if (host->user && !is_plain(host->user, "._-@"))
        return REFUSE("'%.80s' is not a user name", host->user);

    for (struct host *known = hosts->items; known && known < hosts->items + hosts->count; known++) {
        if (strcasecmp(known->name, host->name) != 0)
            continue;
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
    hosts->items = rcoll_need(reallocarray(hosts->items, (size_t)hosts->count + 1, sizeof *host));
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

static int parse_attribute(const char *key, char *value, struct host *host)
{
    if (!strcasecmp(key, "slots") || !strcasecmp(key, "cpu") || !strcasecmp(key, "count"))
        return parse_slots(value, &host->slots);
    if (!strcasecmp(key, "max_slots") || !strcasecmp(key, "max-slots"))
        return parse_slots(value, &host->most_slots);
    if (!strcasecmp(key, "user") || !strcasecmp(key, "username")) {
        host->user = value;
        return RCOLL_OK;
    }
    /* MPICH's choice of interface: ranks find the right one by themselves. */
    if (!strcasecmp(key, "ifhn"))
        return RCOLL_OK;
    return REFUSE("'%.80s' is not known; a host may have slots=, max_slots= and user=", key);
}

/* Takes the next "key=value", with or without blanks around the sign. */
static int parse_next_attribute(char **rest, struct host *host)
{
    char *key = *rest;
    char *key_end = key + strcspn(key, BLANKS "=");
    char *value = key_end + strspn(key_end, BLANKS);
    bool assigned = *value == '=';
    *key_end = '\0';
    if (!assigned)
        return REFUSE("'%.80s' follows the host; write one host to a line, as NAME, NAME:2 or NAME slots=2",
                      key);
    *rest = value + 1 + strspn(value + 1, BLANKS);
    return parse_attribute(key, strsep(rest, BLANKS), host);
}

static int parse_entry(struct hosts *hosts, char *text)
{
    struct host host = {0};
    text += strspn(text, BLANKS);
    if (!*text)
        return RCOLL_OK;
    int rc = parse_name(strsep(&text, BLANKS), &host);
    while (rc == RCOLL_OK && text && *(text += strspn(text, BLANKS)))
        rc = parse_next_attribute(&text, &host);
    if (rc < 0)
        return rc;
    if (host.most_slots && host.slots > host.most_slots)
        return REFUSE("slots=%d is above max_slots=%d", host.slots, host.most_slots);
    hosts->counted |= host.slots || host.most_slots;
    if (!host.slots)
        host.slots = host.most_slots ? host.most_slots : 1;
    return rcoll_hosts_add(hosts, &host);
}

/* Text pasted from a page holds no-break spaces, and joined files hold byte-order marks. */
static void blank_out(char *text, const char *sequence)
{
    while ((text = strstr(text, sequence)))
        memset(text, ' ', strlen(sequence));
}

static int parse_lines(struct hosts *hosts, const char *origin, char *text)
{
    blank_out(text, "\xEF\xBB\xBF");
    blank_out(text, "\xC2\xA0");
    for (int number = 1; *text; number++) {
        char *line = text;
        text += strcspn(text, "\r\n");
        text += rcoll_starts_with(text, "\r\n") ? 2 : *text != '\0';
        line[strcspn(line, "#\r\n")] = '\0';
        if (parse_entry(hosts, line) < 0)
            return REFUSE("%s:%d: %s", origin, number, rcoll_error_message());
    }
    return hosts->count > 0 ? RCOLL_OK : REFUSE("%s names no host", origin);
}

int rcoll_hosts_parse_file(struct hosts *hosts, const char *origin, const char *text, size_t length)
{
    if (length > HOSTFILE_MOST_BYTES)
        return REFUSE("%s is longer than the %d bytes that a hostfile may have", origin, HOSTFILE_MOST_BYTES);
    if (memchr(text, '\0', length))
        return REFUSE("%s is not plain text; if it is UTF-16, save it as UTF-8", origin);
    char *copy = rcoll_need(strndup(text, length));
    int rc = parse_lines(hosts, origin, copy);
    free(copy);
    return rc;
}

int rcoll_hosts_read_file(struct hosts *hosts, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return REFUSE("cannot open the hostfile %s: %m", path);
    char *text = rcoll_zeroed(HOSTFILE_MOST_BYTES + 1, 1);
    size_t length = fread(text, 1, HOSTFILE_MOST_BYTES + 1, file);
    int rc = ferror(file) ? REFUSE("cannot read the hostfile %s: %m", path)
                          : rcoll_hosts_parse_file(hosts, path, text, length);
    free(text);
    fclose(file);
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
