/* Buffered sends. The copies live on the heap, and an attached buffer only says how much they may
 * hold, so that it can never be too fragmented for a message that should fit. */
#pragma once

#include "api/mpi/p2p/transfer.h"

/* A slot holds the buffer attached to a communicator, a session or the process, or NULL. */
struct send_buffer;

struct send_buffer **rcoll_mpi_process_buffer(void);
bool rcoll_mpi_buffer_attach(struct send_buffer **slot, void *address, MPI_Count size);
bool rcoll_mpi_buffer_detach(struct send_buffer **slot, void **address, MPI_Count *size);
/* Detaches the buffer if there is one. */
bool rcoll_mpi_buffer_close(struct send_buffer **slot);
/* Starts to send a packed copy of the data, so the program's buffer may be changed at once. */
bool rcoll_mpi_isend_copy(const struct transfer *transfer, rcoll_request **native);
/* Sends a copy of the data. *number identifies that copy, for a cancellation. */
bool rcoll_mpi_send_buffered(const struct transfer *transfer, uint64_t *number);
/* Moves the native send of a request's copy from the buffer to the request, so that it can be cancelled. Does
 * nothing if the buffer no longer has that send. */
void rcoll_mpi_buffer_give_back(struct request *request);
