/* What each rank publishes about itself, and what follows from everyone's. */
#pragma once

#include "runtime/job/job.h"

/* Also sets the job's secret, at rank 0. */
int rcoll_identity_write(const char *hostname, int record, struct rcoll_blob *card);
/* Checks that versions and settings agree, and fills in the rest of rcoll_job. */
int rcoll_identities_read(const struct rcoll_blob *cards);
void rcoll_identities_forget(void);

/* Makes an input other than the environment, such as a file's contents, part of what must agree. */
void rcoll_identity_require(const char *name, uint64_t hash);
