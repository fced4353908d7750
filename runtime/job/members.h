/* The picture of the job that follows from all ranks' identities. In a large job one rank works it out, and
 * the others read its summary, which has about five bytes for each rank. */
#pragma once

#include "runtime/job/job.h"

/* Also checks that versions and settings agree. */
int rcoll_members_summarize(const struct rcoll_blob *identities, struct rcoll_blob *summary);
/* Fills in rcoll_job. */
int rcoll_members_read(struct rcoll_blob summary);
void rcoll_members_free(void);
