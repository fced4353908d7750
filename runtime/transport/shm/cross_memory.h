/* Cross-memory copies: a receiver reads a long message out of its sender's memory with process_vm_readv, so
 * the message arrives even while the sender computes. */
#pragma once

#include "runtime/transport/transport.h"

#include <sys/types.h>

/* Fills a range of a buffer from the same range of the data at `address` in another process. Returns false if
 * the kernel refuses. */
bool rcoll_cross_memory_read(pid_t pid, uint64_t address, const struct rcoll_buffer *buffer, size_t offset,
                             size_t end);
/* The same the other way, for windows. */
bool rcoll_cross_memory_write(pid_t pid, uint64_t address, const struct rcoll_buffer *buffer, size_t offset,
                              size_t end);

/* Lets the job's other processes read this one, where Yama would allow only its ancestors to. */
void rcoll_cross_memory_allow(void);
/* Why this rank may not read the memory of `peer`, a rank of its host, or NULL if it may. */
const char *rcoll_cross_memory_refusal(int peer);
