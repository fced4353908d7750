/* rdmarun is a front end, which the user runs, and one agent for each host, which starts the ranks. */
#include "launcher/agent/agent.h"
#include "launcher/common/process.h"
#include "launcher/front/front.h"
#include "launcher/front/options.h"
#include "launcher/front/placement.h"

#include <fcntl.h>
#include <string.h>

/* Otherwise the next file to be opened would be taken for a closed standard stream. */
static void open_standard_streams(void)
{
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            rcoll_die(STATUS_FAILED, "cannot open /dev/null: %m");
}

int main(int argc, char **argv)
{
    static struct options options;
    open_standard_streams();
    if (argc == 2 && strcmp(argv[1], AGENT_OPTION) == 0)
        rcoll_agent_main(-1, 1);

    rcoll_inheritance_note();
    rcoll_options_parse(argv + 1, &options);
    rcoll_place_ranks(&options);
    rcoll_options_mention_unused(&options);
    if (options.dry_run || options.display_map)
        rcoll_print_placement(&options);
    if (options.dry_run)
        rcoll_exit_after_printing();
    rcoll_front_run(&options);
}
