/* The socket at which a rank accepts connections, on a port that RCOLL_TCP_PORTS allows. */
#pragma once

#include <netinet/in.h>

/* Listens at `ip`, or at every address if that is NULL. Returns the socket, or an error. */
int rcoll_listener_open(const struct in6_addr *ip, uint16_t *port);
