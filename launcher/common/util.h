/* Helpers for a command, which unlike the library may print and exit. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_TIME_LIMIT = 124, /* as the command timeout has it */
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL = 128
};

/* Prints "rdmarun: ..." as one line on standard error, and exits. */
__attribute__((noreturn, format(printf, 2, 3))) void rcoll_die(int status, const char *format, ...);

/* Exits with the latest error message and STATUS_USAGE if `rc` is a failure. */
void rcoll_require_valid(int rc);

/* Exits with 0, unless standard output could not be written. */
__attribute__((noreturn)) void rcoll_exit_after_printing(void);

/* These end the process when memory runs out. */
__attribute__((returns_nonnull)) void *rcoll_need(void *allocation);
__attribute__((returns_nonnull)) void *rcoll_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *rcoll_format(const char *format, ...);

/* A list of strings that it owns. Once it has any, `items` ends with NULL, as exec wants. */
struct strings {
    char **items;
    int count;
};

void rcoll_strings_add(struct strings *list, const char *text);
void rcoll_strings_free(struct strings *list);
/* Adds "NAME=value" to an environment, in place of any earlier NAME. */
void rcoll_strings_assign(struct strings *environment, const char *assignment);
/* Returns NULL if the variable is not set. */
const char *rcoll_strings_value(const struct strings *environment, const char *name);
/* `name` may also be a whole assignment. */
void rcoll_strings_unset(struct strings *environment, const char *name);

bool rcoll_starts_with(const char *text, const char *prefix);
/* Accepts only decimal digits that give a number from 1 to `most`. */
bool rcoll_parse_count(const char *text, int most, int *count);

/* An event loop that can watch any descriptor, regular files included. */
struct event_base *rcoll_loop_new(void);
/* Starts a timer again, or for the first time. It runs on while the job is stopped; see deadline.h. */
void rcoll_timer_set(struct event *timer, int milliseconds);
