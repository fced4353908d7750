/* Asks the kernel about a TCP connection of this host that another process holds. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/types.h>

struct connection {
    uid_t owner;
    bool unacknowledged; /* the other host has yet to acknowledge a retransmission or a window probe */
};

/* Finds the established connection whose own end is `local`. The addresses are of one family. */
bool rcoll_connection_find(const struct sockaddr *local, const struct sockaddr *remote,
                           struct connection *found);
