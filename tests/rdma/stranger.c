/* Connects to a job's listener with handshakes that do not belong there, and prints each answer.
 *
 *   stranger IPV4-ADDRESS PORT */
#include "runtime/transport/rdma/wire.h"
#include "tests/support/check.h"

#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>

static struct rdma_cm_id *request(struct sockaddr_in *address, const void *data, size_t bytes)
{
    struct rdma_cm_id *id;
    struct rdma_cm_event *event;
    struct rdma_event_channel *channel = rdma_create_event_channel();
    CHECK(channel && rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0);
    CHECK(rdma_resolve_addr(id, NULL, (struct sockaddr *)address, 10000) == 0);
    CHECK(rdma_get_cm_event(channel, &event) == 0 && event->event == RDMA_CM_EVENT_ADDR_RESOLVED);
    rdma_ack_cm_event(event);
    CHECK(rdma_resolve_route(id, 10000) == 0);
    CHECK(rdma_get_cm_event(channel, &event) == 0 && event->event == RDMA_CM_EVENT_ROUTE_RESOLVED);
    rdma_ack_cm_event(event);

    struct ibv_qp_init_attr attributes = {.qp_type = IBV_QPT_RC, .cap = {1, 1, 1, 1, 0}};
    struct rdma_conn_param params = {.private_data = data, .private_data_len = (uint8_t)bytes};
    CHECK(rdma_create_qp(id, NULL, &attributes) == 0 && rdma_connect(id, &params) == 0);
    return id;
}

static void expect_rejection(const char *label, struct sockaddr_in *address, const void *data, size_t bytes)
{
    struct rdma_cm_event *event;
    struct rdma_rejection rejection;
    CHECK(rdma_get_cm_event(request(address, data, bytes)->channel, &event) == 0);
    CHECK_EQ(event->event, RDMA_CM_EVENT_REJECTED);
    const struct rdma_conn_param *answer = &event->param.conn;
    bool has_reason = rcoll_rdma_decode_rejection(answer->private_data, answer->private_data_len, &rejection);
    printf("%s: %s\n", label, has_reason ? rejection.reason : "nobody listens");
    rdma_ack_cm_event(event);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(argv[2], NULL, 10))};
    CHECK(inet_pton(AF_INET, argv[1], &address.sin_addr) == 1);

    struct rdma_hello hello;
    memset(&hello, 0xff, sizeof hello);
    request(&address, &hello, sizeof hello); /* this one never reads its answer */
    expect_rejection("empty", &address, NULL, 0);
    expect_rejection("junk", &address, &hello, sizeof hello);
    hello = (struct rdma_hello){RDMA_MAGIC, 9999, {{1, 2}}, .from = 1, .slot_bytes = 4096, .receives = 8};
    expect_rejection("version", &address, &hello, sizeof hello);
    hello.protocol = RCOLL_PROTOCOL;
    expect_rejection("job", &address, &hello, sizeof hello);
    return 0;
}
