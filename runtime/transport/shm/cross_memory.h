/* Permission for the ranks of a host to read each other's memory, with process_vm_readv. */
#pragma once

/* Lets the job's other processes read this one, where Yama would allow only its ancestors to. */
void rcoll_cross_memory_allow(void);
/* Why this rank may not read the memory of `peer`, a rank of its host, or NULL if it may. */
const char *rcoll_cross_memory_refusal(int peer);
