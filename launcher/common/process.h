/* What the front end and the agent both need in order to start and watch processes. */
#pragma once

#include <dirent.h>
#include <event2/event.h>
#include <sys/types.h>

/* Notes the descriptors and the ignored signals that the shell gave us, before we add any of our own. The
 * local agent is a fork of the front end, so its ranks get them as if the shell had started them. */
void rcoll_inheritance_note(void);
/* How many descriptors a rank inherits besides its standard streams. */
int rcoll_inherited_descriptor_count(void);
/* Has children keep a descriptor as they do the inherited ones. */
void rcoll_inheritance_add(int fd);
/* For a child that is about to become a rank: ignores those signals again, and restores the limits. */
void rcoll_inheritance_restore(void);

/* A host's ranks share one session. Linux schedules each session as a group, so ranks in separate ones
 * could not yield to each other, and would take more than their share from other programs. */
enum rcoll_leads { RCOLL_LEADS_SESSION, RCOLL_LEADS_GROUP };

/* Forks a child that leads a session or process group of its own, has the given standard streams and only
 * the inherited descriptors besides, and starts with default signal handling. It gets `death_signal`, unless
 * that is 0, when the caller dies. Returns as fork does. */
pid_t rcoll_fork_detached(const int streams[3], enum rcoll_leads leads, int death_signal);

/* Calls `handler` from the loop each time the signal arrives. */
void rcoll_watch_signal(struct event_base *loop, int number, event_callback_fn handler, void *context);

/* Opens a folder of /proc/PID whose entries are numbers. Returns NULL if the process is gone. */
DIR *rcoll_proc_list(pid_t pid, const char *folder);
/* Returns the next number in such a folder, or in /proc itself. At the end it closes the folder, and
 * returns -1. `list` may be NULL. */
int rcoll_proc_next(DIR *list);

/* The absolute path of this program, to be freed. Exits if it is not known. */
char *rcoll_own_path(void);

/* Gives a name such as "signal 9 (Killed)", which lasts until the next call. */
const char *rcoll_signal_words(int number);
