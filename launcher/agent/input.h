/* The ranks' standard input. One rank at most reads the user's, and the others read nothing. */
#pragma once

#include "launcher/common/wire.h"

#include <sys/stat.h>

/* Has the input rank read the front end's own descriptor, and not a pipe that messages fill. */
void rcoll_rank_input_share(int fd);
/* Returns a descriptor for the rank to read, or -1 with errno set. */
int rcoll_rank_input_make(int rank);
/* Whether the file is the one that the input rank was given. */
bool rcoll_rank_input_is(const struct stat *file);
/* Takes a MESSAGE_INPUT. */
void rcoll_rank_input_feed(const struct message *input);
/* How many bytes were acknowledged, but have not been read. */
int rcoll_rank_input_unread(void);
