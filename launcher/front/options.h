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
    bool use_srun, tag_output, dry_run, check;
};

/* Exits on a mistake, and after an option such as --help. */
void rcoll_options_parse(char **words, struct options *options);
