/* The files that --output-file and --error-file name. The front end writes them, so the hosts need share no
 * file system. Ranks and streams whose patterns give the same name share that file. */
#pragma once

#include "launcher/common/wire.h"

/* Appends a pattern, with the rank and its host filled in. */
void rcoll_expand_pattern(struct evbuffer *out, const char *pattern, int rank);

/* Creates or empties every file, so that a bad name fails the job before any rank has started. */
void rcoll_files_create(void);
/* Takes all of `data`. The stream must have a pattern. */
void rcoll_files_write(int rank, enum stream stream, struct evbuffer *data);
void rcoll_files_close(void);
