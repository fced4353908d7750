/* Decides which rank runs on which host. */
#pragma once

#include "launcher/front/options.h"

/* Completes options->job, whose hosts are those of options->hosts that get a rank. Exits on a mistake. */
void rcoll_place_ranks(struct options *options);
void rcoll_print_placement(const struct options *options);

/* Whether a name or address stands for this machine, as far as can be told without a name service. */
bool rcoll_is_this_host(const char *name);
