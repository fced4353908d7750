/* Cross-memory copies: a receiver reads a long message out of its sender's memory with process_vm_readv, so
 * the message arrives even while the sender computes. */
#pragma once

#include "runtime/transport/transport.h"

#include <sys/types.h>

/* Fills a buffer from an address in another process. Returns false if the kernel refuses. */
bool rcoll_cross_memory_read(pid_t pid, uint64_t address, const struct rcoll_buffer *buffer);
/* Only contiguous data can be read like that. For a send with a layout, this returns one with a packed copy,
 * whose end also ends the original. If there is no memory for it, it returns the original. */
struct rcoll_outgoing *rcoll_cross_memory_pack(struct rcoll_outgoing *original);

/* Lets the job's other processes read this one, where Yama would allow only its ancestors to. */
void rcoll_cross_memory_allow(void);
/* Why this rank may not read the memory of `peer`, a rank of its host, or NULL if it may. */
const char *rcoll_cross_memory_refusal(int peer);
