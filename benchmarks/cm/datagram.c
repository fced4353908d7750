/* Latency, rate and loss of unreliable datagrams between two ranks. Each datagram has its number as
 * immediate data, so that a late one is never taken for another. */
#include "cm.h"

#include "../json.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RECEIVES = 512,
    ROUTE_HEADER = sizeof(struct ibv_grh),
    POLLS_PER_YIELD = 256,
    MOST_LOST_IN_A_ROW = 100,
};
#define LOST_AFTER_US 100e3

struct bench {
    const struct options *options;
    struct cm cm;
    struct rdma_cm_id *id;
    struct ibv_cq *sent, *received;
    char *slots; /* RECEIVES of them, then the one that every datagram is sent from */
    struct ibv_mr *region;
    size_t mtu;
    struct ibv_send_wr request;
    long sends_in_flight;
    uint32_t number; /* of the first datagram of the next phase */
    double corrupt;  /* datagrams of the wrong length or, with -c, content */
};

struct figures {
    double latency_us, seconds, arrived, corrupt;
};

static char *slot_at(const struct bench *bench, size_t index)
{
    return bench->slots + index * (bench->mtu + ROUTE_HEADER);
}

static void post_receive(struct bench *bench, size_t index)
{
    struct ibv_sge slot = {(uintptr_t)slot_at(bench, index), bench->mtu + ROUTE_HEADER, bench->region->lkey};
    struct ibv_recv_wr request = {.wr_id = index, .sg_list = &slot, .num_sge = 1};
    struct ibv_recv_wr *bad_request;
    cm_require((errno = ibv_post_recv(bench->id->qp, &request, &bad_request)) == 0, "post a receive");
}

static void create_queues(struct bench *bench)
{
    struct ibv_context *verbs = bench->id->verbs;
    int window = (int)bench->options->window;
    size_t bytes = (RECEIVES + 1) * (bench->mtu + ROUTE_HEADER);
    bench->slots = malloc(bytes);
    cm_require(bench->slots != NULL, "allocate buffers");
    bench->region = ibv_reg_mr(bench->cm.pd, bench->slots, bytes, IBV_ACCESS_LOCAL_WRITE);
    cm_require(bench->region != NULL, "register buffers (see 'ulimit -l')");
    bench->sent = ibv_create_cq(verbs, window, NULL, NULL, 0);
    bench->received = ibv_create_cq(verbs, RECEIVES, NULL, NULL, 0);
    cm_require(bench->sent && bench->received, "create completion queues");
    struct ibv_qp_init_attr attributes = {
        .send_cq = bench->sent,
        .recv_cq = bench->received,
        .qp_type = IBV_QPT_UD,
        .sq_sig_all = true,
        .cap = {.max_send_wr = window, .max_recv_wr = RECEIVES, .max_send_sge = 1, .max_recv_sge = 1},
    };
    cm_require(rdma_create_qp(bench->id, bench->cm.pd, &attributes) == 0, "create a datagram queue pair");
    for (size_t i = 0; i < RECEIVES; i++)
        post_receive(bench, i);
    for (size_t i = 0; i < bench->mtu; i++)
        slot_at(bench, RECEIVES)[i] = (char)(i % 251);
}

static void take_event(struct bench *bench, struct rdma_cm_event *event)
{
    if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        struct rdma_conn_param parameters = cm_parameters(&bench->cm);
        parameters.qp_num = bench->id->qp->qp_num;
        cm_require(rdma_accept(event->id, &parameters) == 0, "accept");
        rdma_destroy_id(event->id);
    } else if (event->event == RDMA_CM_EVENT_ESTABLISHED) {
        bench->request.wr.ud.ah = ibv_create_ah(bench->cm.pd, &event->param.ud.ah_attr);
        bench->request.wr.ud.remote_qpn = event->param.ud.qp_num;
        bench->request.wr.ud.remote_qkey = event->param.ud.qkey;
        cm_require(bench->request.wr.ud.ah != NULL, "create an address handle");
    }
}

static bool is_done(rcoll_request **request)
{
    bool done;
    must(rcoll_test(request, &done, NULL));
    return done;
}

/* The other rank has begun this barrier, and tests it between datagrams. */
static void end_phase(void)
{
    rcoll_request *over;
    must(rcoll_ibarrier(RCOLL_WORLD, &over));
    must(rcoll_wait(&over, NULL));
}

/* Each end asks the other's listener for its queue pair. */
static void resolve(struct bench *bench)
{
    struct cm *cm = &bench->cm;
    cm_require(rdma_create_id(cm->events, &bench->id, NULL, RDMA_PS_UDP) == 0 &&
                   rdma_resolve_addr(bench->id, (struct sockaddr *)&cm->here, (struct sockaddr *)&cm->there,
                                     CM_RESOLVE_MS) == 0,
               "resolve address");
    cm_await(cm);
    cm_require(rdma_resolve_route(bench->id, CM_RESOLVE_MS) == 0, "resolve route");
    cm_await(cm);
    create_queues(bench);
    must(rcoll_barrier(RCOLL_WORLD));

    struct rdma_conn_param parameters = cm_parameters(cm);
    struct rdma_cm_event event;
    cm_require(rdma_connect(bench->id, &parameters) == 0, "ask for the other queue pair");
    while (!bench->request.wr.ud.ah) {
        event = cm_await(cm);
        take_event(bench, &event);
    }
    rcoll_request *both;
    for (must(rcoll_ibarrier(RCOLL_WORLD, &both)); !is_done(&both);)
        if (cm_next(cm, 1, &event))
            take_event(bench, &event);
}

static bool complete(struct ibv_cq *cq, struct ibv_wc *completion)
{
    int count = ibv_poll_cq(cq, 1, completion);
    if (count < 0 || (count > 0 && completion->status != IBV_WC_SUCCESS))
        rcoll_abort_because(EXIT_FAILURE,
                            count < 0 ? "cannot poll for datagrams" : ibv_wc_status_str(completion->status));
    return count > 0;
}

static void send_datagram(struct bench *bench, size_t bytes, uint32_t number)
{
    for (struct ibv_wc completion; bench->sends_in_flight == bench->options->window;)
        bench->sends_in_flight -= complete(bench->sent, &completion);
    struct ibv_sge data = {(uintptr_t)slot_at(bench, RECEIVES), (uint32_t)bytes, bench->region->lkey};
    struct ibv_send_wr request = bench->request;
    struct ibv_send_wr *bad_request;
    request.opcode = IBV_WR_SEND_WITH_IMM;
    request.imm_data = number;
    request.sg_list = &data;
    request.num_sge = bytes > 0;
    cm_require((errno = ibv_post_send(bench->id->qp, &request, &bad_request)) == 0, "send a datagram");
    bench->sends_in_flight++;
}

/* Polls for a short while. Datagrams of earlier phases are passed over. */
static bool receive_datagram(struct bench *bench, size_t bytes, uint32_t *number)
{
    for (int i = 0; i < POLLS_PER_YIELD; i++) {
        struct ibv_wc completion;
        if (!complete(bench->received, &completion))
            continue;
        bool current = (int32_t)(completion.imm_data - bench->number) >= 0;
        char *data = slot_at(bench, completion.wr_id) + ROUTE_HEADER;
        bench->corrupt += current && completion.byte_len != ROUTE_HEADER + bytes;
        if (current && bench->options->check) {
            bench->corrupt += memcmp(data, slot_at(bench, RECEIVES), bytes) != 0;
            memset(data, 0xff, bytes);
        }
        post_receive(bench, completion.wr_id);
        *number = completion.imm_data;
        if (current)
            return true;
    }
    sched_yield();
    return false;
}

/* Half of the mean round trip, of those that came back. */
static double ping(struct bench *bench, size_t bytes, long warmups, long iterations)
{
    double total = 0;
    long timed = 0;
    for (long i = 0, lost_in_a_row = 0; i < warmups + iterations; i++) {
        uint32_t number = bench->number + (uint32_t)i;
        double start = cm_now_us();
        bool back = false;
        send_datagram(bench, bytes, number);
        for (uint32_t echo; !back && cm_now_us() - start < LOST_AFTER_US;)
            back = receive_datagram(bench, bytes, &echo) && echo == number;
        if (back && i >= warmups) {
            total += cm_now_us() - start;
            timed++;
        }
        lost_in_a_row = back ? 0 : lost_in_a_row + 1;
        if (lost_in_a_row == MOST_LOST_IN_A_ROW || (i + 1 == warmups + iterations && timed == 0))
            rcoll_abort_because(EXIT_FAILURE, "no datagram comes back; check the MTU along the path");
    }
    end_phase();
    return total / (double)timed / 2;
}

static void echo(struct bench *bench, size_t bytes)
{
    rcoll_request *over;
    must(rcoll_ibarrier(RCOLL_WORLD, &over));
    for (uint32_t number; !is_done(&over);)
        for (double until = cm_now_us() + 1e3; cm_now_us() < until;)
            if (receive_datagram(bench, bytes, &number))
                send_datagram(bench, bytes, number);
}

static void flood(struct bench *bench, size_t bytes, long iterations)
{
    for (long i = 0; i < iterations; i++)
        send_datagram(bench, bytes, bench->number + (uint32_t)i);
    for (struct ibv_wc completion; bench->sends_in_flight > 0;)
        bench->sends_in_flight -= complete(bench->sent, &completion);
    end_phase();
}

/* Counts until the sender has finished and nothing more comes. `start` is before it can have begun. */
static void count_arrivals(struct bench *bench, size_t bytes, long iterations, double start,
                           struct figures *figures)
{
    rcoll_request *over;
    must(rcoll_ibarrier(RCOLL_WORLD, &over));
    double last = start;
    for (double over_at = 0; figures->arrived < (double)iterations;) {
        uint32_t number;
        if (receive_datagram(bench, bytes, &number)) {
            figures->arrived++;
            last = cm_now_us();
        } else if (over_at == 0) {
            over_at = is_done(&over) ? cm_now_us() : 0;
        } else if (cm_now_us() - over_at > LOST_AFTER_US) {
            break;
        }
    }
    must(rcoll_wait(&over, NULL));
    figures->seconds = (last - start) / 1e6;
}

static struct figures measure(struct bench *bench, size_t bytes, long iterations)
{
    long warmups = warmups_for(bench->options, bytes);
    struct figures figures = {0};
    if (bench->cm.rank == 0)
        figures.latency_us = ping(bench, bytes, warmups, iterations);
    else
        echo(bench, bytes);
    bench->number += (uint32_t)(warmups + iterations);

    if (bench->cm.rank == 0) {
        must(rcoll_recv(NULL, 0, RCOLL_BYTE, 1, 0, RCOLL_WORLD, NULL));
        flood(bench, bytes, iterations);
    } else {
        double start = cm_now_us();
        must(rcoll_send(NULL, 0, RCOLL_BYTE, 0, 0, RCOLL_WORLD));
        count_arrivals(bench, bytes, iterations, start, &figures);
    }
    bench->number += (uint32_t)iterations;
    figures.corrupt = bench->corrupt;
    bench->corrupt = 0;
    must(rcoll_allreduce(RCOLL_IN_PLACE, &figures, sizeof figures / sizeof(double), RCOLL_DOUBLE, RCOLL_SUM,
                         RCOLL_WORLD));
    return figures;
}

static void print_heading(const struct bench *bench)
{
    const char *device = ibv_get_device_name(bench->id->verbs->device);
    if (bench->options->json)
        results_begin(json_pack("{ss so? si}", "benchmark", "datagram", "device", json_string(device), "mtu",
                                (int)bench->mtu));
    else
        printf("# rdmabench datagram: from %s on %s to %s, MTU %zu\n%-10s%18s%18s%18s%10s%s\n", device,
               rcoll_host(RCOLL_WORLD, 0), rcoll_host(RCOLL_WORLD, 1), bench->mtu, "# Size",
               "Avg Latency(us)", "Datagrams/s", "Bandwidth(MB/s)", "Loss(%)",
               bench->options->check ? "  Validation" : "");
}

static void print_row(const struct options *options, size_t bytes, long iterations, struct figures figures)
{
    double rate = figures.arrived > 0 ? figures.arrived / figures.seconds : 0;
    double loss = 100 * (1 - figures.arrived / (double)iterations);
    bool valid = figures.corrupt == 0;
    if (options->json) {
        /* clang-format off */
        results_add(json_pack("{sI sI so so so so so*}",
            "bytes", (json_int_t)bytes,
            "iterations", (json_int_t)iterations,
            "avg_us", figure(figures.latency_us),
            "datagrams_per_second", figure(rate),
            "megabytes_per_second", figure(rate * (double)bytes / 1e6),
            "loss_percent", figure(loss),
            "valid", options->check ? json_boolean(valid) : NULL));
        /* clang-format on */
    } else {
        printf("%-10zu%18.2f%18.0f%18.2f%10.2f", bytes, figures.latency_us, rate, rate * (double)bytes / 1e6,
               loss);
        if (options->check)
            printf("%12s", valid ? "Pass" : "Fail");
        putchar('\n');
    }
    fflush(stdout);
}

static int run_sizes(struct bench *bench)
{
    const struct options *options = bench->options;
    bool prints = bench->cm.rank == 0;
    int status = 0;
    resolve(bench);
    if (prints)
        print_heading(bench);
    for (size_t bytes = options->min_bytes; bytes <= options->max_bytes && bytes <= bench->mtu;
         bytes += bytes ? bytes : 1) {
        long iterations = iterations_for(options, bytes);
        struct figures figures = measure(bench, bytes, iterations);
        if (prints)
            print_row(options, bytes, iterations, figures);
        if (prints && figures.corrupt > 0 && !options->check)
            fprintf(stderr, "rdmabench: %.0f datagrams of %zu bytes arrived with another length\n",
                    figures.corrupt, bytes);
        status = figures.corrupt > 0 ? EXIT_FAILURE : status;
    }
    if (prints && options->json)
        results_end();

    rdma_destroy_qp(bench->id);
    ibv_destroy_ah(bench->request.wr.ud.ah);
    ibv_destroy_cq(bench->received);
    ibv_destroy_cq(bench->sent);
    ibv_dereg_mr(bench->region);
    free(bench->slots);
    rdma_destroy_id(bench->id);
    return status;
}

int bench_datagram(const struct command *command, const struct options *options)
{
    struct bench bench = {.options = options};
    if (cm_open(command->name, RDMA_PS_UDP, &bench.cm) != 0)
        return EXIT_USAGE;
    struct ibv_port_attr port;
    cm_require((errno = ibv_query_port(bench.cm.listener->verbs, bench.cm.listener->port_num, &port)) == 0,
               "query the port");
    uint64_t mtu = 128U << port.active_mtu;
    must(rcoll_allreduce(RCOLL_IN_PLACE, &mtu, 1, RCOLL_UINT64, RCOLL_MIN, RCOLL_WORLD));
    bench.mtu = mtu;
    int status = options->min_bytes <= mtu
                     ? run_sizes(&bench)
                     : usage_error("-m starts at %zu, but a datagram holds at most %zu bytes here",
                                   options->min_bytes, bench.mtu);
    cm_close(&bench.cm);
    return status;
}
