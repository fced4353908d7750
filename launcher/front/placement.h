/* Decides which rank runs on which host. */
#pragma once

#include "launcher/front/options.h"

/* Completes options->job, whose hosts are those of options->hosts that get a rank. Exits on a mistake. */
void rcoll_place_ranks(struct options *options);
void rcoll_print_placement(const struct options *options);

/* Whether the agent of one of the job's hosts is a fork of the front end, and needs neither ssh nor srun. */
bool rcoll_host_is_local(const struct options *options, int index);
