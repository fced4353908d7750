/* The folder and the environment that a program's ranks start with. */
#pragma once

#include "launcher/common/job.h"

/* What the command line asks for, either for one program or for all of them. */
struct scope {
    const char *folder;         /* NULL if not given */
    const char *path;           /* folders to search before the PATH; NULL if not given */
    struct strings assignments; /* NAME=VALUE */
    enum { PASS_UNSET, PASS_ALL, PASS_LISTED } passing; /* which of our own variables the ranks get */
    enum { ABI_UNSET, ABI_STANDARD, ABI_MPICH } abi; /* the binary interface that the program was built for */
    struct strings listed;                           /* names that are passed on in any case */
};

/* Sets a program's folder and environment: from its own scope first, then from the common one, and then
 * from this process. Exits if a setting is wrong. */
void rcoll_inherit(struct program *program, const struct scope *own, const struct scope *common);
