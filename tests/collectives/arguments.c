/* Bad arguments are refused with an error that names them. Nothing starts, and the communicator stays usable.
 */
#include "tests/collectives/scenarios.h"

static void unused_operator(const void *left, void *right, size_t count, void *context)
{
    (void)left, (void)right, (void)count, (void)context;
    CHECK(!"a refused call ran its operator");
}

static void check_collectives(rcoll_comm *world)
{
    int in[64] = {0}, out[64];
    size_t counts[64] = {0};
    CHECK(world_size <= 64);
    CHECK_BAD(rcoll_bcast(in, 1, RCOLL_INT32, 777, world), "777");
    CHECK_BAD(rcoll_bcast(in, 1, RCOLL_INT32, -5, world), "-5");
    CHECK_BAD(rcoll_reduce(in, out, 1, RCOLL_INT32, RCOLL_SUM, world_size, world), "root");
    CHECK_BAD(rcoll_bcast(in, 1, (rcoll_type)99, 0, world), "99");
    CHECK_BAD(rcoll_bcast(NULL, 1, RCOLL_INT32, 0, world), "NULL");
    CHECK_BAD(rcoll_bcast(RCOLL_IN_PLACE, 1, RCOLL_INT32, 0, world), "IN_PLACE");
    CHECK_BAD(rcoll_bcast(in, SIZE_MAX / 2, RCOLL_INT32, 0, world), "");
    CHECK_BAD(rcoll_barrier(NULL), "NULL");
    CHECK_BAD(rcoll_ibarrier(world, NULL), "NULL");
    CHECK_BAD(rcoll_barrier_init(world, NULL), "NULL");
    CHECK_BAD(rcoll_allreduce(NULL, out, 1, RCOLL_INT32, RCOLL_SUM, world), "NULL");
    CHECK_BAD(rcoll_allreduce(in, NULL, 1, RCOLL_INT32, RCOLL_SUM, world), "NULL");
    CHECK_BAD(rcoll_allreduce(in, RCOLL_IN_PLACE, 1, RCOLL_INT32, RCOLL_SUM, world), "IN_PLACE");
    CHECK_BAD(rcoll_allreduce(in, out, 1, RCOLL_INT32, NULL, world), "NULL");
    CHECK_BAD(rcoll_allreduce(in, out, 1, RCOLL_FLOAT, RCOLL_BXOR, world), rcoll_type_name(RCOLL_FLOAT));
    CHECK_BAD(rcoll_allgatherv(in, 1, out, NULL, NULL, RCOLL_INT32, world), "NULL");
    CHECK_BAD(rcoll_alltoallv(in, counts, NULL, out, NULL, NULL, RCOLL_INT32, world), "NULL");
    CHECK_BAD(rcoll_reduce_scatterv(in, out, NULL, RCOLL_INT32, RCOLL_SUM, world), "NULL");
    CHECK_BAD(rcoll_allgatherv(in, 0, out, counts, (size_t[64]){SIZE_MAX}, RCOLL_INT32, world),
              "displacement 0");
    counts[world_size - 1] = SIZE_MAX / 2;
    CHECK_BAD(rcoll_alltoallv(in, counts, NULL, out, counts, NULL, RCOLL_INT32, world), "");
    if (world_size > 1) {
        int other = (world_rank + 1) % world_size;
        CHECK_BAD(rcoll_reduce(RCOLL_IN_PLACE, out, 1, RCOLL_INT32, RCOLL_SUM, other, world), "IN_PLACE");
        CHECK_BAD(rcoll_gather(RCOLL_IN_PLACE, out, 1, RCOLL_INT32, other, world), "IN_PLACE");
        CHECK_BAD(rcoll_scatter(in, RCOLL_IN_PLACE, 1, RCOLL_INT32, other, world), "IN_PLACE");
        /* One block fits in size_t, but all of them do not. */
        CHECK_BAD(rcoll_alltoall(in, out, SIZE_MAX / 2 + 2, RCOLL_BYTE, world), "");
    }

    rcoll_op *op;
    CHECK_BAD(rcoll_op_create(NULL, 4, NULL, &op), "");
    CHECK_BAD(rcoll_op_create(unused_operator, 0, NULL, &op), "");
    CHECK_OK(rcoll_op_create(unused_operator, 12, NULL, &op));
    CHECK_BAD(rcoll_allreduce(in, out, 13, RCOLL_BYTE, op, world), "12");
    CHECK_BAD(rcoll_reduce_local(in, out, 13, RCOLL_BYTE, op), "12");
    rcoll_op_free(op);
}

static void check_submit(rcoll_comm *world)
{
    rcoll_request *request;
    rcoll_call call = {.struct_bytes = sizeof call, .collective = RCOLL_BARRIER};
    CHECK_BAD(rcoll_submit(NULL, world, RCOLL_BLOCKING, NULL), "");
    CHECK_BAD(rcoll_submit(&call, world, (rcoll_form)9, &request), "9");
    call.collective = (rcoll_collective)99;
    CHECK_BAD(rcoll_submit(&call, world, RCOLL_BLOCKING, NULL), "99");
    call.collective = RCOLL_NEIGHBORS;
    CHECK_BAD(rcoll_submit(&call, world, RCOLL_BLOCKING, NULL), "");
    call.input_blocks = &(rcoll_block){0, 0};
    call.neighbors = &(rcoll_neighbors){.destinations = &(int){777}, .destination_count = 1};
    CHECK_BAD(rcoll_submit(&call, world, RCOLL_BLOCKING, NULL), "777");
    call.neighbors = &(rcoll_neighbors){.source_count = -1};
    CHECK_BAD(rcoll_submit(&call, world, RCOLL_BLOCKING, NULL), "the number of sources is -1");
    CHECK_BAD(rcoll_submit(&(rcoll_call){.struct_bytes = 4}, world, RCOLL_BLOCKING, NULL), "struct_bytes");

    CHECK_BAD(rcoll_comm_set_algorithm(world, RCOLL_BCAST, "pigeon"), "pigeon");
    check_message(__FILE__, __LINE__, rcoll_algorithm(RCOLL_BCAST, 0));
    CHECK_BAD(rcoll_comm_set_algorithm(world, RCOLL_ALLTOALLV, "bruck"), "alltoallv, which has direct");
    CHECK_BAD(rcoll_comm_set_algorithm(world, (rcoll_collective)99, NULL), "99");
    CHECK(rcoll_algorithm((rcoll_collective)99, 0) == NULL);
}

/* The public structs never grow, so another length is a mistake. */
static void check_longer_structs(void)
{
    struct {
        rcoll_call call;
        uint64_t novelty;
    } later = {.call = {.struct_bytes = sizeof later, .collective = RCOLL_BARRIER}};
    struct {
        rcoll_hooks hooks;
        uint64_t novelty;
    } later_hooks = {.hooks.struct_bytes = sizeof later_hooks};
    rcoll_request *request;
    CHECK_BAD(rcoll_submit(&later.call, rcoll_self(), RCOLL_PERSISTENT, &request), "sizeof(rcoll_call)");
    CHECK_OK(rcoll_barrier_init(rcoll_self(), &request));
    CHECK_BAD(rcoll_request_set_hooks(request, &later_hooks.hooks, NULL), "sizeof(rcoll_hooks)");
    CHECK_BAD(rcoll_request_set_hooks(request, NULL, NULL), "NULL");
    CHECK_OK(rcoll_request_free(request));
    later.call.struct_bytes = SIZE_MAX;
    CHECK_BAD(rcoll_submit(&later.call, rcoll_self(), RCOLL_BLOCKING, NULL), "struct_bytes");
}

static void check_communicators(rcoll_comm *world)
{
    rcoll_comm *comm;
    CHECK_BAD(rcoll_rank(NULL), "NULL");
    CHECK_BAD(rcoll_size(NULL), "NULL");
    CHECK_BAD(rcoll_world_rank(world, 777), "777");
    CHECK(rcoll_host(world, -1) == NULL && rcoll_path(world, world_size) == NULL);
    CHECK_BAD(rcoll_comm_dup(world, NULL), "NULL");
    CHECK_BAD(rcoll_comm_split(world, -9, 0, &comm), "-9");
    CHECK_BAD(rcoll_comm_create(world, (int[]){world_rank, 777}, 2, 0, &comm), "777");
    CHECK_BAD(rcoll_comm_create(world, (int[]){world_rank, world_rank}, 2, 0, &comm), "");
    CHECK_BAD(rcoll_comm_create(world, &world_rank, -3, 0, &comm), "");
    CHECK_BAD(rcoll_comm_create(world, &world_rank, 1, -4, &comm), "-4");
    CHECK_BAD(rcoll_comm_join(world, 777, world, 0, 0, &comm), "777");
    CHECK_BAD(rcoll_comm_free(world), "");
    CHECK_BAD(rcoll_comm_free(rcoll_self()), "");
    CHECK_FAILS(rcoll_init(), RCOLL_ERR_STATE);
    CHECK(rcoll_type_bytes((rcoll_type)99) == 0 && rcoll_type_name((rcoll_type)-1) == NULL);
}

/* Only some ranks err, so a refusal that used up a call's number would leave them out of step. */
void scenario_bad_arguments(void)
{
    if (world_rank % 2 == 0) {
        check_collectives(RCOLL_WORLD);
        check_submit(RCOLL_WORLD);
        check_longer_structs();
        check_communicators(RCOLL_WORLD);
    }
    uint64_t state = 0;
    for (int i = 0; i < 20; i++) {
        struct test_case_spec spec = draw_spec(&state, RCOLL_WORLD, KIB);
        test_case_run(&spec);
    }
}
