#include "cm.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum { BACKLOG = 1024 };

const struct command cm_commands[] = {
    {"connect", bench_connect, NULL},
    {"datagram", bench_datagram, NULL},
    {0},
};

static const char refusal[] = "this listener belongs to a run of rdmabench";

void cm_fail(const char *what)
{
    char text[256];
    snprintf(text, sizeof text, "cannot %s: %s", what, strerror(errno));
    rcoll_abort_because(EXIT_FAILURE, text);
}

static void find_address(struct cm *cm)
{
    char text[NI_MAXHOST];
    struct addrinfo *found;
    must(rcoll_rdma_address(RCOLL_WORLD, 1 - cm->rank, text, sizeof text));
    if (getaddrinfo(text, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
        rcoll_abort_because(EXIT_FAILURE, "cannot parse the address of the RDMA connection");
    memcpy(&cm->here, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
}

int cm_open(const char *benchmark, enum rdma_port_space space, struct cm *cm)
{
    *cm = (struct cm){.rank = rcoll_rank(RCOLL_WORLD)};
    if (require_two_ranks(benchmark) != 0)
        return EXIT_USAGE;
    const char *path = rcoll_path(RCOLL_WORLD, 1 - cm->rank);
    if (strcmp(path, "rdma") != 0)
        return usage_error("%s needs the path rdma, not %s; set RCOLL_TRANSPORT=rdma", benchmark, path);

    find_address(cm);
    cm_require((cm->events = rdma_create_event_channel()) != NULL, "open the connection manager");
    cm_require(rdma_create_id(cm->events, &cm->listener, NULL, space) == 0 &&
                   rdma_bind_addr(cm->listener, (struct sockaddr *)&cm->here) == 0 &&
                   rdma_listen(cm->listener, BACKLOG) == 0,
               "listen");
    cm_require((cm->pd = ibv_alloc_pd(cm->listener->verbs)) != NULL, "allocate a protection domain");
    cm_require(getrandom(&cm->token, sizeof cm->token, 0) == sizeof cm->token, "draw a token");
    must(rcoll_bcast(&cm->token, 1, RCOLL_UINT64, 0, RCOLL_WORLD));
    must(rcoll_sendrecv(&cm->listener->route.addr.src_storage, sizeof cm->there, 1 - cm->rank, 0, &cm->there,
                        sizeof cm->there, 1 - cm->rank, 0, RCOLL_BYTE, RCOLL_WORLD, NULL));
    /* A link-local address is reached through the interface at this end. */
    if (cm->there.ss_family == AF_INET6)
        ((struct sockaddr_in6 *)&cm->there)->sin6_scope_id =
            ((struct sockaddr_in6 *)&cm->here)->sin6_scope_id;
    return 0;
}

void cm_close(struct cm *cm)
{
    ibv_dealloc_pd(cm->pd);
    rdma_destroy_id(cm->listener);
    rdma_destroy_event_channel(cm->events);
}

struct rdma_conn_param cm_parameters(const struct cm *cm)
{
    return (struct rdma_conn_param){
        .private_data = &cm->token, .private_data_len = sizeof cm->token, .retry_count = 6};
}

/* A datagram's private data lies where a connection's does. */
static bool is_foreign_request(const struct cm *cm, const struct rdma_cm_event *event)
{
    const struct rdma_conn_param *parameters = &event->param.conn;
    return event->event == RDMA_CM_EVENT_CONNECT_REQUEST &&
           (parameters->private_data_len < sizeof cm->token ||
            memcmp(parameters->private_data, &cm->token, sizeof cm->token) != 0);
}

bool cm_next(const struct cm *cm, int milliseconds, struct rdma_cm_event *event)
{
    struct pollfd channel = {.fd = cm->events->fd, .events = POLLIN};
    for (int ready; (ready = poll(&channel, 1, milliseconds)) != 0;) {
        struct rdma_cm_event *original;
        if (ready < 0 && errno == EINTR)
            continue;
        cm_require(rdma_get_cm_event(cm->events, &original) == 0, "read an event");
        *event = *original;
        bool foreign = is_foreign_request(cm, original);
        rdma_ack_cm_event(original);
        if (foreign) {
            rdma_reject(event->id, refusal, sizeof refusal);
            rdma_destroy_id(event->id);
        } else if (event->status != 0) {
            char text[256];
            snprintf(text, sizeof text, "the connection manager reports %s (%s, status %d)",
                     rdma_event_str(event->event),
                     event->status < 0 ? strerror(-event->status) : "the other host refused", event->status);
            rcoll_abort_because(EXIT_FAILURE, text);
        } else if (event->event != RDMA_CM_EVENT_TIMEWAIT_EXIT) {
            return true;
        }
    }
    return false;
}

struct rdma_cm_event cm_await(const struct cm *cm)
{
    struct rdma_cm_event event;
    if (!cm_next(cm, CM_TIMEOUT_MS, &event))
        rcoll_abort_because(EXIT_FAILURE, "the connection manager has been silent for a minute");
    return event;
}
