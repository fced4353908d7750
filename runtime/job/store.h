/* The bootstrap of ranks that have no PMIx, and that meet in a key-value store of the program's own. */
#pragma once

#include "rcoll_ext.h"
#include "runtime/job/bootstrap.h"

/* Copies the description of the store. */
const struct rcoll_bootstrap *rcoll_bootstrap_of_store(const rcoll_store *store);
