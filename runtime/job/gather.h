/* Lets every rank learn something from all ranks' values, without reading them one by one.
 *
 * Reading a value is a request to the launcher's server. In a small job every rank reads them all. In a
 * larger one they go up a tree, with a fence after each level:
 *
 *     every rank puts KEY
 *     one rank in 128 reads its group's values, and puts them together as KEY/1
 *     one rank in 128 * 128 does the same with those, as KEY/2; and so on
 *     the rank that has them all puts only a summary, which every rank reads
 *
 * Each level has other readers, so no rank makes more than about 128 requests. */
#pragma once

#include "runtime/job/bootstrap.h"

enum { RCOLL_GATHER_FAN_IN = 128, RCOLL_GATHER_SMALL_JOB = 16 };

/* Collective, once every rank has put `key`. Without `summarize`, the summary is the list of all values. */
int rcoll_gather_summary(const struct rcoll_bootstrap *bootstrap, const char *key,
                         rcoll_summarizer *summarize, void (*serve)(void), struct rcoll_blob *summary);

/* A list has the rank and the value of each rank whose value is not empty. */
void rcoll_gather_append(struct rcoll_packer *list, int rank, struct rcoll_blob value);
/* Gives copies of the values, by rank, for rcoll_job_free_blobs. */
int rcoll_gather_split(struct rcoll_blob list, struct rcoll_blob **all);
