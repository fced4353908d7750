/* Keeps other users away from the PMIx server.
 *
 * OpenPMIx listens on a loopback TCP port, which every user of the host can reach. It believes the user id
 * that a caller claims, admits any tool, and may serve nobody while it waits for a caller's
 * first bytes. It has no hook that runs early enough to refuse a caller. So this program defines accept, and
 * the dynamic linker binds OpenPMIx's calls to this definition in place of the C library's. */
#include "launcher/agent/connections.h"
#include "launcher/common/util.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pmix.h>
#include <string.h>
#include <unistd.h>

/* Our own ranks are on this host, so the kernel knows who owns the caller's end of the connection. */
static bool comes_from_own_user(int accepted)
{
    struct sockaddr_storage ours = {0};
    struct sockaddr_storage theirs = {0};
    if (getsockname(accepted, (struct sockaddr *)&ours, &(socklen_t){sizeof ours}) != 0 ||
        getpeername(accepted, (struct sockaddr *)&theirs, &(socklen_t){sizeof theirs}) != 0)
        return false;
    struct connection caller;
    if (!rcoll_connection_find((struct sockaddr *)&theirs, (struct sockaddr *)&ours, &caller))
        return false;
    return caller.owner == geteuid();
}

/* OpenPMIx stops listening after most errors of accept. The releases that listen on a thread of their own go
 * on only after ECONNABORTED, which ends the listening in 4.2.6 to 4.2.9 and in 5.0.1 to 6.1. */
static int harmless_error(void)
{
    const char *version = PMIx_Get_version();
    bool has_own_thread =
        strverscmp(version, "OpenPMIx 4.2.6") < 0 || rcoll_starts_with(version, "OpenPMIx 5.0.0");
    return has_own_thread ? ECONNABORTED : EAGAIN;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved. */
__attribute__((visibility("default"))) int accept(int listener, __SOCKADDR_ARG address, socklen_t *length)
{
    int accepted = accept4(listener, address, length, 0);
    if (accepted < 0)
        return accepted;
    if (comes_from_own_user(accepted)) {
        /* A rank does not answer an event, so the next would wait for its delayed acknowledgement. */
        setsockopt(accepted, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        return accepted;
    }
    close(accepted);
    errno = harmless_error();
    return -1;
}
