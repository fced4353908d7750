#include "launcher/agent/connections.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TIMER_RETRANSMIT = 1, TIMER_WINDOW_PROBE = 4 }; /* as sock_diag(7) numbers them */

static void split_address(const struct sockaddr *address, uint32_t host[4], uint16_t *port)
{
    if (address->sa_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const void *)address;
        memcpy(host, &v6->sin6_addr, sizeof v6->sin6_addr);
        *port = v6->sin6_port;
    } else {
        const struct sockaddr_in *v4 = (const void *)address;
        host[0] = v4->sin_addr.s_addr;
        *port = v4->sin_port;
    }
}

/* One lookup in the kernel's hash table. */
static bool ask_sock_diag(int family, const struct inet_diag_sockid *id, struct inet_diag_msg *entry)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = (uint8_t)family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = ~0U, .id = *id},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply;
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    /* The reply is queued before send returns. If sending fails, there is none. */
    send(kernel, &request, sizeof request, 0);
    ssize_t length = recv(kernel, &reply, sizeof reply, MSG_DONTWAIT);
    close(kernel);
    if (length != sizeof reply || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return false;
    *entry = reply.body;
    return true;
}

static void print_end(FILE *text, int family, const uint32_t host[4], uint16_t port)
{
    for (int word = 0; word < (family == AF_INET6 ? 4 : 1); word++)
        fprintf(text, "%08X", host[word]);
    fprintf(text, ":%04X ", ntohs(port));
}

/* The columns that follow the addresses are: state, two queues, timer, its expiry, retransmissions, user,
 * unanswered probes. */
static void parse_row(char *columns, struct inet_diag_msg *entry)
{
    unsigned long value[8];
    for (int i = 0; i < 8; i++) {
        value[i] = strtoul(columns, &columns, i < 6 ? 16 : 10);
        columns += *columns == ':';
    }
    *entry = (struct inet_diag_msg){
        .idiag_state = (uint8_t)value[0],
        .idiag_timer = (uint8_t)value[3],
        .idiag_retrans = value[5] > 0 || value[7] > 0,
        .idiag_uid = (uint32_t)value[6],
    };
}

/* Small kernels and sandboxes lack sock_diag. This list has the same facts, but takes milliseconds. */
static bool read_proc_net(int family, const struct inet_diag_sockid *id, struct inet_diag_msg *entry)
{
    char ends[96] = "";
    FILE *text = fmemopen(ends, sizeof ends, "w");
    if (!text)
        return false;
    print_end(text, family, id->idiag_src, id->idiag_sport);
    print_end(text, family, id->idiag_dst, id->idiag_dport);
    fclose(text);

    FILE *table = fopen(family == AF_INET6 ? "/proc/net/tcp6" : "/proc/net/tcp", "re");
    if (!table)
        return false;
    char row[256];
    char *match = NULL;
    while (!match && fgets(row, sizeof row, table))
        match = strstr(row, ends);
    fclose(table);
    if (match)
        parse_row(match + strlen(ends), entry);
    return match != NULL;
}

bool rcoll_connection_find(const struct sockaddr *local, const struct sockaddr *remote,
                           struct connection *found)
{
    struct inet_diag_sockid id = {.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    split_address(local, id.idiag_src, &id.idiag_sport);
    split_address(remote, id.idiag_dst, &id.idiag_dport);

    struct inet_diag_msg entry;
    bool exists = ask_sock_diag(local->sa_family, &id, &entry);
    if (!exists)
        exists = read_proc_net(local->sa_family, &id, &entry);
    if (!exists)
        return false;
    /* A socket that its owner has closed is shown as root's, and a lookup may also yield a listener. */
    if (entry.idiag_state != TCP_ESTABLISHED)
        return false;
    bool retrying = entry.idiag_timer == TIMER_RETRANSMIT || entry.idiag_timer == TIMER_WINDOW_PROBE;
    *found =
        (struct connection){.owner = entry.idiag_uid, .unacknowledged = retrying && entry.idiag_retrans > 0};
    return true;
}
