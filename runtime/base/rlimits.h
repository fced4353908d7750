/* How much memory and file size the shell's limits leave to this process. Each check that fails names the
 * limit and a value that works. `purpose` completes "needs N KiB for". */
#pragma once

#include <stddef.h>

/* How many more bytes can be mapped under 'ulimit -v'. */
size_t rcoll_address_space_left(void);
/* The largest file under 'ulimit -f'. It binds shared memory too, and going past it raises SIGXFSZ. */
size_t rcoll_file_size_limit(void);

/* `ample` is the size to advise, which allows for what the job will need next. */
int rcoll_check_file_limit(size_t bytes, size_t ample, const char *purpose);
int rcoll_check_address_limit(size_t bytes, const char *purpose);
/* Private memory counts against 'ulimit -d' as well. */
int rcoll_check_private_limit(size_t bytes, const char *purpose);
