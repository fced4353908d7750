/* This host's PMIx server. */
#pragma once

#include "launcher/common/util.h"
#include "launcher/common/wire.h"

#include <hwloc.h>
#include <pmix_server.h>

/* server.c tells PMIx about the job. */

int rcoll_server_start(hwloc_topology_t topology);
/* Lets a rank connect, and adds to its environment the variables that it needs for that. */
int rcoll_server_admit(int rank, struct strings *environment);
/* Tells this host's ranks, by a PMIx event. Returns false if the message is invalid. */
bool rcoll_server_announce_deaths(const struct message *message);

/* upcalls.c serves the requests that PMIx passes up to the launcher. */

extern pmix_server_module_t rcoll_server_upcalls;

/* These take a message from the front end, and return false if it is invalid. */
bool rcoll_server_answer(const struct message *message);
bool rcoll_server_lookup(const struct message *message);

/* Lets the ranks that wait in PMIx_Abort go on, now that the others have been told to stop. */
void rcoll_server_release_aborts(void);
