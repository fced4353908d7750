#include "runtime/transport/tcp/listener.h"

#include "runtime/base/error.h"
#include "runtime/base/parse.h"
#include "runtime/base/settings.h"
#include "runtime/job/job.h"
#include "runtime/transport/tcp/addresses.h"

#include <errno.h>
#include <unistd.h>

/* Returns -1 with errno set. Port 0 stands for any, and is replaced with the one that the kernel chose. */
static int listen_at(const struct in6_addr *ip, uint16_t *port)
{
    union rcoll_socket_address address;
    socklen_t length = rcoll_address_for_socket(ip, *port, &address);
    int listener = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return -1;
    if (address.any.sa_family == AF_INET6)
        setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    /* The connections of an earlier job would otherwise hold the port for a minute after it has ended. */
    if (*port != 0)
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, &address.any, length) != 0 || listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, &address.any, &length) != 0) {
        int error = errno;
        close(listener);
        errno = error;
        return -1;
    }
    *port = rcoll_address_port(&address);
    return listener;
}

/* One IPv6 socket accepts both IP versions, but the kernel may lack IPv6. */
static int listen_everywhere(uint16_t *port)
{
    static const struct in6_addr any_v4 = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    int listener = listen_at(&in6addr_any, port);
    if (listener < 0 && errno != EADDRINUSE)
        listener = listen_at(&any_v4, port);
    return listener;
}

static int parse_ports(const char *text, long *first, long *last)
{
    const char *rest = text;
    *first = rcoll_scan_whole(&rest, UINT16_MAX);
    *last = *rest == '-' ? rcoll_parse_whole(rest + 1, UINT16_MAX) : rcoll_parse_whole(text, UINT16_MAX);
    if (*first < 1 || *last < *first)
        return rcoll_fail(RCOLL_ERR_SETTING,
                          "RCOLL_TCP_PORTS is '%s', but must be a range within 1-65535, such as 20000-20255",
                          text);
    return RCOLL_OK;
}

int rcoll_listener_open(const struct in6_addr *ip, uint16_t *port)
{
    const char *range = rcoll_settings.tcp_ports;
    long first = 0;
    long last = 0;
    if (*range && parse_ports(range, &first, &last) < 0)
        return RCOLL_ERR_SETTING;

    /* The ranks of a host start at different ports, so that each usually gets the first that it tries. */
    long count = last - first + 1;
    for (long i = 0; i < count; i++) {
        *port = (uint16_t)(first + (rcoll_job.rank + i) % count);
        int listener = ip ? listen_at(ip, port) : listen_everywhere(port);
        if (listener >= 0)
            return listener;
        if (errno != EADDRINUSE && errno != EACCES)
            break;
    }
    if (!*range)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot listen on a TCP port: %m");
    return rcoll_fail(
        RCOLL_ERR_SYSTEM,
        "cannot listen on any port of RCOLL_TCP_PORTS=%s: %m; each rank of a host needs its own", range);
}
