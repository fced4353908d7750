/* What the two simulated programs share. One calls SimGrid's collectives (peer.c), and the other replays
 * rcoll's plans (replay.c). cell.c times either. */
#pragma once

#include <stddef.h>

enum operation { BARRIER, ALLREDUCE, BCAST, REDUCE, ALLGATHER, REDUCE_SCATTER, ALLTOALL, OPERATIONS };

/* All ranks run in one process and share its variables, these buffers too. Their contents mean nothing. */
extern char *input, *output;

/* Called once by each rank, before any cell. */
void set_up(void);
/* Runs one collective on doubles, with rank 0 as any root. `bytes` is of one block if there are blocks. */
void run_collective(enum operation operation, size_t bytes);
/* Spends the time of combining two operands of this length. */
void charge_reduction(size_t bytes);
