/* The version of everything that one rcoll process reads from another: messages between ranks, the stream
 * between rdmarun and its agents, and the status record. Raise it with any change to one of those. Processes
 * with different numbers refuse each other. */
#pragma once

#define RCOLL_PROTOCOL 7
