/* Collective reads and writes through aggregators, also known as two-phase I/O. */
#pragma once

#include "api/mpi/io/agreement.h"

enum { MOST_AGGREGATORS = 256 };

/* Counts the file's hosts, chooses its aggregators, and sets the default hints. */
bool rcoll_mpi_aggregation_prepare(struct file *file);
/* Adds the operation's transfer to its opening. Its work is then to move the data, through aggregators if
 * that pays. */
void rcoll_mpi_aggregation_offer(struct operation *operation);
