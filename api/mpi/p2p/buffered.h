/* Buffered sends. The copies live on the heap, and an attached buffer only says how much they may
 * hold, so that it can never be too fragmented for a message that should fit. */
#pragma once

#include "api/mpi/p2p/transfer.h"

/* A slot holds the buffer attached to a communicator or to the process, or NULL. */
struct send_buffer;

struct send_buffer **rcoll_mpi_process_buffer(void);
bool rcoll_mpi_buffer_attach(struct send_buffer **slot, void *address, MPI_Count size);
bool rcoll_mpi_buffer_detach(struct send_buffer **slot, void **address, MPI_Count *size);
/* Detaches the buffer if there is one. */
bool rcoll_mpi_buffer_close(struct send_buffer **slot);
/* Leaves the request complete, with no parts. */
bool rcoll_mpi_send_buffered(struct request *request, const struct transfer *transfer);
/* Makes a request's copy its part, so that it can be cancelled, unless the buffer has let go of that. */
void rcoll_mpi_buffer_give_back(struct request *request);
