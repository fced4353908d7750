/* A libFuzzer target for every kind of host list. */
#include "launcher/common/job.h"
#include "launcher/front/hosts.h"
#include "runtime/base/lines.h"
#include "tests/launcher/fuzz.h"

#include <string.h>

static void check_and_free(struct hosts *hosts, int rc)
{
    REQUIRE(rc < 0 || hosts->count > 0);
    REQUIRE(hosts->count <= MOST_HOSTS);
    for (int i = 0; i < hosts->count; i++) {
        const struct host *host = &hosts->items[i];
        REQUIRE(*host->name && *host->name != '-' && !strpbrk(host->name, " \t\n,;'\"$`"));
        REQUIRE(host->slots >= 1 && host->slots <= JOB_MOST_RANKS);
    }
    rcoll_hosts_free(hosts);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    struct hosts hosts = {0};
    int rc = rcoll_lines_parse("file", (const char *)data, length, rcoll_hosts_parse_line, &hosts);
    if (hosts.count > 0) /* a file of comments has none */
        check_and_free(&hosts, rc);

    char *text = rcoll_need(strndup((const char *)data, length));
    check_and_free(&hosts, rcoll_hosts_parse_list(&hosts, "list", text));
    char *tasks = text;
    const char *nodes = strsep(&tasks, "\n");
    check_and_free(&hosts, rcoll_hosts_parse_slurm(&hosts, nodes, tasks));
    free(text);
    return 0;
}
