/* The command line. */
#pragma once

#include "launcher/front/hosts.h"
#include "launcher/job.h"

enum mapping { MAP_BLOCK, MAP_CYCLIC };

struct options {
    struct job job; /* a program's ranks are 0 until placement, unless they were given */
    struct hosts hosts;
    enum mapping mapping;
    int ranks_per_host; /* 0 if not given */
    const char *rsh;    /* NULL if not given */
    const char *trace;  /* likewise */
    int start_timeout_ms;
    int64_t time_limit_ms; /* for the whole job; 0 if there is none */

    /* In a pattern, %r stands for the rank, %h for its host and %% for a percent sign. */
    const char *output_pattern[2]; /* the file for a rank's output, and for its errors; NULL for none */
    const char *tag_pattern;       /* what each line begins with; NULL for nothing */
    bool output_also_shown;        /* the files are copies, and the streams still reach ours */
    bool timestamp_output;
    bool merge_errors; /* the ranks' errors go where their output goes */

    bool use_srun, tag_output, dry_run, check;
};

/* Exits on a mistake, and after an option such as --help. */
void rcoll_options_parse(char **words, struct options *options);
