/* What is to be run and where: all that an agent is told. */
#pragma once

#include "launcher/util.h"

#include <event2/buffer.h>

enum { JOB_MOST_RANKS = 65535, JOB_MOST_GRACE_MS = 86400 * 1000 };

enum binding { BIND_AUTO, BIND_CORE, BIND_NUMA, BIND_NONE };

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
    enum binding binding;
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
