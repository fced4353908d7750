/* What each rank publishes about itself at init, and the picture of the job that follows from everyone's. */
#pragma once

#include "runtime/job/job.h"

/* The caller frees `blob`'s data, even after a failure. At rank 0, this also draws the job's secret. */
int rcoll_members_describe_self(const char *hostname, int record, const char *more_settings,
                                struct rcoll_blob *blob);
/* Takes every rank's description. Checks that versions and settings agree, and fills in rcoll_job. */
int rcoll_members_read(const struct rcoll_blob *infos);
void rcoll_members_free(void);
