/* Times each step in the life of a connection. As in the library, and in cmtime, a step is started for many
 * connections at once. Rank 0 connects and rank 1 accepts. */
#include "cm.h"

#include "../json.h"

#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_CONNECTIONS = 100, MOST_CONNECTIONS = 65536, IN_FLIGHT = 512, NO_EVENT = -1 };

struct bench {
    struct cm cm;
    struct ibv_cq *cq;
    struct rdma_cm_id **ids;
    long count;
};

/* Steps return 0, or set errno. */

static int create_id(struct bench *bench, struct rdma_cm_id **id)
{
    return rdma_create_id(bench->cm.events, id, NULL, RDMA_PS_TCP);
}

static int bind_address(struct bench *bench, struct rdma_cm_id **id)
{
    return rdma_bind_addr(*id, (struct sockaddr *)&bench->cm.here);
}

static int resolve_address(struct bench *bench, struct rdma_cm_id **id)
{
    return rdma_resolve_addr(*id, NULL, (struct sockaddr *)&bench->cm.there, CM_RESOLVE_MS);
}

static int resolve_route(struct bench *bench, struct rdma_cm_id **id)
{
    (void)bench;
    return rdma_resolve_route(*id, CM_RESOLVE_MS);
}

static int create_queue_pair(struct bench *bench, struct rdma_cm_id **id)
{
    struct ibv_qp_init_attr attributes = {
        .send_cq = bench->cq,
        .recv_cq = bench->cq,
        .qp_type = IBV_QPT_RC,
        .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
    };
    return rdma_create_qp(*id, bench->cm.pd, &attributes);
}

static int request(struct bench *bench, struct rdma_cm_id **id)
{
    struct rdma_conn_param parameters = cm_parameters(&bench->cm);
    return rdma_connect(*id, &parameters);
}

static int disconnect(struct bench *bench, struct rdma_cm_id **id)
{
    (void)bench;
    return rdma_disconnect(*id);
}

static int destroy(struct bench *bench, struct rdma_cm_id **id)
{
    (void)bench;
    rdma_destroy_qp(*id);
    return rdma_destroy_id(*id);
}

static const struct step {
    const char *name;
    int (*start)(struct bench *bench, struct rdma_cm_id **id);
    int ends_with;
} steps[] = {
    {"create id", create_id, NO_EVENT},
    {"bind", bind_address, NO_EVENT},
    {"resolve address", resolve_address, RDMA_CM_EVENT_ADDR_RESOLVED},
    {"resolve route", resolve_route, RDMA_CM_EVENT_ROUTE_RESOLVED},
    {"create queue pair", create_queue_pair, NO_EVENT},
    {"connect", request, RDMA_CM_EVENT_ESTABLISHED},
    {"disconnect", disconnect, RDMA_CM_EVENT_DISCONNECTED},
    {"destroy", destroy, NO_EVENT},
};
enum { STEPS = sizeof steps / sizeof *steps };

static double time_step(struct bench *bench, const struct step *step)
{
    double start = cm_now_us();
    for (long started = 0, ended = 0; ended < bench->count;) {
        if (started < bench->count && started - ended < IN_FLIGHT) {
            cm_require(step->start(bench, &bench->ids[started++]) == 0, step->name);
            ended += step->ends_with == NO_EVENT;
        } else {
            ended += (int)cm_await(&bench->cm).event == step->ends_with;
        }
    }
    return cm_now_us() - start;
}

static void serve(struct bench *bench)
{
    struct rdma_conn_param parameters = cm_parameters(&bench->cm);
    long accepted = 0;
    for (long ended = 0; ended < bench->count;) {
        struct rdma_cm_event event = cm_await(&bench->cm);
        if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST && accepted < bench->count) {
            bench->ids[accepted++] = event.id;
            cm_require(create_queue_pair(bench, &event.id) == 0, "create queue pair");
            cm_require(rdma_accept(event.id, &parameters) == 0, "accept");
        } else if (event.event == RDMA_CM_EVENT_DISCONNECTED) {
            rdma_disconnect(event.id);
            ended++;
        }
    }
    /* Ranks may share a CPU, so this end's tidying waits until the other has stopped its clock. */
    must(rcoll_barrier(RCOLL_WORLD));
    for (long i = 0; i < accepted; i++)
        destroy(bench, &bench->ids[i]);
}

static void print_step(const struct bench *bench, bool json, const char *name, double us)
{
    if (json)
        results_add(json_pack("{ss so so}", "step", name, "total_ms", figure(us / 1e3), "us_per_connection",
                              figure(us / (double)bench->count)));
    else
        printf("%-20s%14.2f%22.2f\n", name, us / 1e3, us / (double)bench->count);
}

static void measure(struct bench *bench, bool json)
{
    double times[STEPS];
    for (int i = 0; i < STEPS; i++)
        times[i] = time_step(bench, &steps[i]);
    must(rcoll_barrier(RCOLL_WORLD));

    const char *device = ibv_get_device_name(bench->cm.listener->verbs->device);
    if (json)
        results_begin(json_pack("{ss so? sI}", "benchmark", "connect", "device", json_string(device),
                                "connections", (json_int_t)bench->count));
    else
        printf("# rdmabench connect: %ld connections from %s on %s to %s\n%-20s%14s%22s\n", bench->count,
               device, rcoll_host(RCOLL_WORLD, 0), rcoll_host(RCOLL_WORLD, 1), "# Step", "Total(ms)",
               "Per connection(us)");
    double total = 0;
    for (int i = 0; i < STEPS; i++) {
        print_step(bench, json, steps[i].name, times[i]);
        total += times[i];
    }
    print_step(bench, json, "all", total);
    if (json)
        results_end();
}

int bench_connect(const struct command *command, const struct options *options)
{
    struct bench bench = {.count = options->iterations < 0 ? DEFAULT_CONNECTIONS : options->iterations};
    if (bench.count > MOST_CONNECTIONS)
        return usage_error("-i is %ld, but connect makes at most %d connections", bench.count,
                           MOST_CONNECTIONS);
    if (cm_open(command->name, RDMA_PS_TCP, &bench.cm) != 0)
        return EXIT_USAGE;
    cm_require((bench.cq = ibv_create_cq(bench.cm.listener->verbs, 1, NULL, NULL, 0)) != NULL,
               "create a completion queue");
    cm_require((bench.ids = calloc((size_t)bench.count, sizeof(struct rdma_cm_id *))) != NULL,
               "list the connections");
    must(rcoll_barrier(RCOLL_WORLD));
    if (bench.cm.rank == 0)
        measure(&bench, options->json);
    else
        serve(&bench);
    free((void *)bench.ids);
    ibv_destroy_cq(bench.cq);
    cm_close(&bench.cm);
    return 0;
}
