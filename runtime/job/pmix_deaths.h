/* The PMIx bootstrap's part in fault tolerance: it hears of deaths as PMIx events, and asks for kills by job
 * control. deaths.h says what the job does with them. */
#pragma once

#include <pmix.h>

/* Until rcoll_pmix_unwatch, PMIx's thread calls `on_death` for each rank of this job that dies. */
pmix_status_t rcoll_pmix_watch(const pmix_proc_t *self, void (*on_death)(int rank));
/* Does nothing unless deaths are watched for. */
void rcoll_pmix_unwatch(void);
/* Asks for a rank of the watched job to be ended, and does not wait for that. */
void rcoll_pmix_kill(int rank);
