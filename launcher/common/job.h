/* What is to be run and where: all that an agent is told. */
#pragma once

#include "launcher/common/util.h"

#include <event2/buffer.h>

enum { JOB_MOST_RANKS = 65535, JOB_MOST_GRACE_MS = 86400 * 1000 };

/* The parts of a host, from small to large. */
enum level {
    LEVEL_UNSET,
    LEVEL_THREAD,
    LEVEL_CORE,
    LEVEL_L1,
    LEVEL_L2,
    LEVEL_L3,
    LEVEL_NUMA,
    LEVEL_PACKAGE,
    LEVEL_HOST
};

/* How a host's CPUs are divided among its ranks. With all members zero, each rank gets an even share. */
struct binding {
    enum level map_by;    /* ranks are dealt to the objects of this level, such as the packages */
    enum level bind_to;   /* a rank is bound to a whole object of this level; LEVEL_HOST means unbound */
    int ranks_per_object; /* 0 if it was not given */
    int objects_per_host; /* what the front end assumed when it counted the ranks; 0 if it did not */
    int cpus_per_rank;    /* 0 for an even share */
    bool threads_as_cpus; /* CPUs are counted in hardware threads, not in cores */
    bool overload;        /* ranks may share CPUs if a host has too few for cpus_per_rank */
    bool consecutive;     /* the ranks on one object have consecutive numbers */
    char *cpu_list;       /* the only CPUs to use, by logical index, such as "0-3,8"; NULL for all */
};

struct program {
    int ranks;
    char *folder;
    struct strings arguments, environment;
};

struct job {
    char *name; /* the PMIx namespace */
    int size;
    struct strings hosts;
    int *host_of; /* by rank */
    int program_count;
    struct program *programs; /* they take consecutive ranks */
    struct binding binding;
    int grace_ms;
    bool terminal;   /* the front end's output is a terminal */
    bool one_output; /* its output and its errors lead to the same place */
    bool traced;
    int input_rank;  /* the rank that reads the front end's standard input; -1 for none */
    bool as_mpiexec; /* the front end was started under the name mpiexec or mpirun */
    bool report_bindings;
};

/* The index of a rank's program. */
int rcoll_job_program_of(const struct job *job, int rank);
int rcoll_job_ranks_on(const struct job *job, int host);

void rcoll_job_encode(const struct job *job, struct evbuffer *out);
int rcoll_job_decode(const char *data, size_t length, struct job *job);
void rcoll_job_free(struct job *job);
