#include "launcher/common/util.h"

#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/base/parse.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void rcoll_die(int status, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "rdmarun: %s\n", text);
    _exit(status);
}

void rcoll_require_valid(int rc)
{
    if (rc < 0)
        rcoll_die(STATUS_USAGE, "%s", rcoll_error_message());
}

void rcoll_exit_after_printing(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        rcoll_die(STATUS_FAILED, "cannot write to standard output: %m");
    _exit(0);
}

void *rcoll_need(void *allocation)
{
    if (!allocation)
        rcoll_die(STATUS_FAILED, "out of memory; check 'ulimit -v' and 'ulimit -d'");
    return allocation;
}

void *rcoll_zeroed(size_t count, size_t size)
{
    return rcoll_need(calloc(count ? count : 1, size));
}

char *rcoll_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return rcoll_need(length < 0 ? NULL : text);
}

void rcoll_strings_add(struct strings *list, const char *text)
{
    /* The closing NULL counts as an item. */
    list->items = rcoll_need(rcoll_grown(list->items, (size_t)list->count + 1, sizeof(char *)));
    list->items[list->count++] = rcoll_need(strdup(text));
    list->items[list->count] = NULL;
}

void rcoll_strings_free(struct strings *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

/* `name` ends at any '='. Returns NULL if the variable is not set. */
static char **find_variable(const struct strings *environment, const char *name)
{
    size_t length = strcspn(name, "=");
    for (int i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], name, length) == 0 && environment->items[i][length] == '=')
            return &environment->items[i];
    return NULL;
}

void rcoll_strings_assign(struct strings *environment, const char *assignment)
{
    char **earlier = find_variable(environment, assignment);
    if (earlier) {
        free(*earlier);
        *earlier = rcoll_need(strdup(assignment));
    } else {
        rcoll_strings_add(environment, assignment);
    }
}

const char *rcoll_strings_value(const struct strings *environment, const char *name)
{
    char **variable = find_variable(environment, name);
    return variable ? *variable + strlen(name) + 1 : NULL;
}

void rcoll_strings_unset(struct strings *environment, const char *name)
{
    char **variable = find_variable(environment, name);
    if (!variable)
        return;
    free(*variable);
    *variable = environment->items[--environment->count];
    environment->items[environment->count] = NULL;
}

bool rcoll_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool rcoll_parse_count(const char *text, int most, int *count)
{
    int64_t value = rcoll_parse_whole(text, most);
    if (value < 1)
        return false;
    *count = (int)value;
    return true;
}

struct event_base *rcoll_loop_new(void)
{
    struct event_config *config = rcoll_need(event_config_new());
    event_config_require_features(config, EV_FEATURE_FDS);
    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *loop = event_base_new_with_config(config);
    event_config_free(config);
    if (!loop)
        rcoll_die(STATUS_FAILED, "cannot make an event loop: %m");
    return loop;
}

void rcoll_timer_set(struct event *timer, int milliseconds)
{
    evtimer_add(timer, (&(struct timeval){milliseconds / 1000, milliseconds % 1000 * 1000L}));
}
