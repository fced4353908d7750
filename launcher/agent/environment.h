/* The variables that tell a rank who and where it is. */
#pragma once

#include "launcher/common/util.h"

/* Makes the environment of the host's rank at `index`, and lets that rank connect to PMIx. */
int rcoll_environment_build(int index, struct strings *environment);
