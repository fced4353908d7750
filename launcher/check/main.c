/* rdmarun-check [--json]: the rank program of the health check. Rank 0 prints the report. */
#include "launcher/check/check.h"

#include "api/native/api.h"

#include <stdlib.h>
#include <unistd.h>

/* A rank that fails waits this long before it ends the job, so that rank 0 can print the report. */
enum { REPORT_SECONDS = 10 };

static struct check check;

void *need(void *allocation)
{
    if (!allocation)
        rcoll_abort_because(EXIT_FAILURE, "out of memory");
    return allocation;
}

static int on_joined(void)
{
    return gather_hosts(&check);
}

int main(int argc, char **argv)
{
    bool json = argc == 2 && strcmp(argv[1], "--json") == 0;
    if (argc > 1 + json || !getenv("PMIX_NAMESPACE")) {
        fprintf(stderr, "rdmarun-check: this program is started by 'rdmarun --check'\n");
        return 2;
    }
    setenv("RCOLL_TIMEOUT", "120", false); /* a check must end, whatever is wrong */

    int rc = rcoll_init_with(RCOLL_THREADS_SERIALIZED, on_joined);
    if (rc == RCOLL_OK)
        rc = measure_links(&check);
    if (rc == RCOLL_OK)
        rc = measure_transfers(&check);
    if (rc == RCOLL_OK)
        rc = rcoll_finalize();
    const char *number = getenv("RDMARUN_RANK"); /* a failed init may not have learnt it */
    if (number && strcmp(number, "0") != 0) {
        if (rc == RCOLL_OK)
            return 0;
        sleep(REPORT_SECONDS);
        rcoll_abort_because(EXIT_FAILURE, rcoll_error_message());
    }

    judge_hosts(&check);
    if (check.links)
        judge_links(&check);
    judge_transfers(&check);
    if (rc < 0)
        judge_failure(&check, rcoll_error_message());
    (json ? print_json : print_text)(&check);
    if (fflush(stdout) != 0)
        perror("rdmarun-check: cannot write the report");
    return !can_run(&check) || ferror(stdout) ? EXIT_FAILURE : 0;
}
