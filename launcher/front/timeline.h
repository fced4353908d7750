/* rdmarun --trace: every rank's calls on one clock, in the JSON trace format that Perfetto opens. */
#pragma once

#include "launcher/common/wire.h"
#include "runtime/status/record.h"

#include <stdio.h>

struct timeline {
    struct rcoll_trace *trace; /* NULL for a rank that left none */
    size_t count;              /* of the events in it */
};

/* Exits if the file cannot be made, so that no job runs in vain. */
void rcoll_timeline_open(const char *path);
/* Returns false if the message makes no sense. */
bool rcoll_timeline_take(const struct message *trace);
/* Writes the file and prints a summary, if that has not been done. */
void rcoll_timeline_finish(void);

/* Time by collective, and the ranks that kept the others waiting. The timelines are by rank, and aligned. */
void rcoll_timeline_summarize(const struct timeline *timelines, FILE *stream);
