/* Runs a rank's program, and explains why if that fails. */
#pragma once

#include "launcher/common/job.h"

/* Why a rank never ran. It lies in shared memory, so that starting one need not wait for its exec. */
struct exec_failure {
    int error; /* 0 if nothing failed */
    bool at_folder;
    char interpreter[256]; /* what the program needs, if the program itself was found */
};

/* For a child of the agent, which has threads, so nothing here allocates. */
__attribute__((noreturn)) void rcoll_exec(const struct program *program, char **environment,
                                          struct exec_failure *failure);
/* Returns text that follows "rank 3 on host", to be freed. */
char *rcoll_exec_explain(const struct program *program, const struct exec_failure *failure);
