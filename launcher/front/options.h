/* The command line. */
#pragma once

#include "launcher/common/job.h"
#include "launcher/front/hosts.h"

/* An order in which to go through the hosts' slots: host by host, or round the hosts. */
enum order { ORDER_UNSET, ORDER_BLOCK, ORDER_CYCLIC };

/* The hosts that the command line names. If both are given, the list picks from the file. */
struct named_hosts {
    struct hosts list, file;
};

struct options {
    struct job job;     /* a program's ranks are 0 until placement, unless they were given */
    struct hosts hosts; /* filled in by placement, in the order of job.hosts */

    struct named_hosts common_hosts;   /* for the programs that name none */
    struct named_hosts *program_hosts; /* by program */
    const char *default_hostfile;      /* read if no host is named, outside a batch job; or NULL */
    enum order mapping;                /* how ranks are mapped to hosts; block by default */
    enum order ranking;                /* how they are then numbered; by default, as they were mapped */
    int ranks_per_host;                /* 0 if not given */
    bool avoid_this_host, within_slots, avoid_srun, display_map;
    struct strings unused; /* what was given for another launcher, and has no effect here */

    const char *rsh, *rsh_arguments; /* each NULL if not given */
    const char *trace;               /* likewise */
    int start_timeout_ms;
    int64_t time_limit_ms; /* for the whole job; 0 if there is none */

    /* In a pattern, %r stands for the rank, %R for the rank padded with zeros, %h for its host and %% for a
     * percent sign. */
    const char *output_pattern[2]; /* the file for a rank's output, and for its errors; NULL for none */
    const char *tag_pattern;       /* what each line begins with; NULL for nothing */
    bool output_also_shown;        /* the files are copies, and the streams still reach ours */
    bool timestamp_output;
    bool merge_errors; /* the ranks' errors go where their output goes */

    bool use_srun, dry_run, check;
};

/* Exits on a mistake, and after an option such as --help. */
void rcoll_options_parse(char **words, struct options *options);
/* Gives one notice for all that was accepted but has no effect. */
void rcoll_options_mention_unused(const struct options *options);
