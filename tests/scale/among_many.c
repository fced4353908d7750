/* The rank program of start_test.cpp. It runs the scenario that its first argument names. */
#include "api/native/api.h"
#include "runtime/job/gather.h"
#include "tests/scale/network.h"
#include "tests/scale/pretend.h"
#include "tests/support/check.h"
#include "tests/support/heap.h"

#include <stdlib.h>

static int odd_rank; /* the second argument */

static void must(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "%s\n", rcoll_error_message());
        exit(3);
    }
}

static void print_count(const char *name, long count)
{
    printf("%s.%d=%ld\n", name, rcoll_job.rank, count);
}

/* ---- Joining ---- */

/* Only the job's layer is opened, so the heap is its own and PMIx's. */
static int after_joining(void)
{
    must(rcoll_job_publish((struct rcoll_blob){0}, NULL));
    print_count("heap", (long)heap_bytes());
    return RCOLL_OK;
}

static void counts(void)
{
    must(rcoll_init_with(RCOLL_THREADS_SERIALIZED, after_joining));
    print_count("gets", pretend.gets);
    print_count("fences", pretend.fences);
    print_count("bytes_got", pretend.bytes_got);
    print_count("bytes_put", pretend.bytes_put);
    int rank = rcoll_job.rank;
    must(rcoll_finalize());
    printf("peers.%d=%d\nmessages.%d=%ld\n", rank, pretend_network.peers, rank, pretend_network.messages);
}

static void check_place(int rank, int host, int node, int cache, const char *hostname)
{
    CHECK_EQ(rcoll_job.members[rank].host, host);
    CHECK_EQ(rcoll_job.members[rank].node, node);
    CHECK_EQ(rcoll_job.members[rank].cache, cache);
    CHECK(strcmp(rcoll_host(RCOLL_WORLD, rank), hostname) == 0);
}

static void in_blocks(void)
{
    must(rcoll_init());
    CHECK(!rcoll_job.one_machine);
    CHECK_EQ(rcoll_job.local_size, pretend.real_ranks);
    for (int rank = pretend.real_ranks; rank < rcoll_job.size; rank++) {
        int local = (rank - pretend.real_ranks) % PRETEND_PER_HOST;
        int host = 1 + (rank - pretend.real_ranks) / PRETEND_PER_HOST;
        char name[32];
        snprintf(name, sizeof name, "pretend%d", host);
        check_place(rank, rank - local, rank - local % 96, rank - local % 8, name);
        CHECK_EQ(rcoll_job.members[rank].pid, 1000 * host + local);
    }
    must(rcoll_finalize());
}

static const char *const dealt_hosts[] = {"a", "b", "c", "d", "e", "f", "g"};

static void deal(struct rcoll_identity *identity)
{
    int index = identity->rank - pretend.real_ranks;
    identity->hostname = dealt_hosts[index % 7];
    identity->boot = (uint64_t)(index % 7 / 2); /* so most kernels have two hosts, as with containers */
    identity->locality = (struct rcoll_locality){.node = index / 7 % 2, .cache = index / 7 % 4};
}

static void round_robin(void)
{
    pretend.edit_identity = deal;
    must(rcoll_init());
    for (int first = pretend.real_ranks, i = 0; first + i < rcoll_job.size; i++)
        check_place(first + i, first + i % 7, first + i % 14, first + i % 28, dealt_hosts[i % 7]);
    must(rcoll_finalize());
}

static void give_own_number(int rank, const char *key, struct rcoll_blob *value)
{
    (void)key;
    if (value->bytes == sizeof rank)
        memcpy(value->data, &rank, sizeof rank);
}

static int add_up(const struct rcoll_blob *all, struct rcoll_blob *summary)
{
    long sum = 0;
    for (int rank = 0; rank < rcoll_job.size; rank++)
        sum += (long)rank * *(const int *)all[rank].data;
    return rcoll_blob_copy((struct rcoll_blob){&sum, sizeof sum}, summary);
}

static void exchanges(void)
{
    must(rcoll_init());
    pretend.edit_value = give_own_number;
    struct rcoll_blob mine = {&rcoll_job.rank, sizeof rcoll_job.rank};
    struct rcoll_blob got;
    long size = rcoll_job.size;
    must(rcoll_job_summarize(mine, add_up, NULL, &got));
    CHECK_EQ(*(long *)got.data, (size - 1) * size * (2 * size - 1) / 6);
    free(got.data);

    struct rcoll_blob *all;
    must(rcoll_job_exchange(mine, NULL, &all));
    for (int rank = 0; rank < size; rank++)
        CHECK_EQ(*(int *)all[rank].data, rank);
    rcoll_job_free_blobs(all);

    long gets = pretend.gets;
    int exchange = rcoll_job_publish(mine, NULL);
    for (int i = 0; i < 2; i++) {
        int rank = i ? (int)size - 1 : 1;
        must(rcoll_job_fetch(exchange, rank, &got));
        CHECK_EQ(*(int *)got.data, rank);
        free(got.data);
    }
    CHECK_EQ(pretend.gets - gets, 2);
    must(rcoll_finalize());
}

/* ---- One rank is at fault ---- */

static void set_differently(struct rcoll_identity *identity)
{
    if (identity->rank == odd_rank)
        identity->settings = "RCOLL_BOARDS=1\n";
}

static void other_setting(void)
{
    pretend.edit_identity = set_differently;
    puts(rcoll_init() == RCOLL_ERR_SETTING ? rcoll_error_message() : "no error");
}

static void raise_version(int rank, const char *key, struct rcoll_blob *value)
{
    if (rank == odd_rank && strstr(key, RCOLL_FIRST_KEY))
        ++*(char *)value->data;
}

static void other_version(void)
{
    pretend.edit_value = raise_version;
    puts(rcoll_init() == RCOLL_ERR_SETTING ? rcoll_error_message() : "no error");
}

static void withhold(int rank, const char *key, struct rcoll_blob *value)
{
    (void)key;
    if (rank == odd_rank)
        value->bytes = 0;
}

static void ended(void)
{
    pretend.edit_value = withhold;
    puts(rcoll_init() == RCOLL_ERR_PEER ? rcoll_error_message() : "no error");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"counts", counts},       {"in_blocks", in_blocks},         {"round_robin", round_robin},
        {"exchanges", exchanges}, {"other_setting", other_setting}, {"other_version", other_version},
        {"ended", ended},
    };
    CHECK(argc > 1);
    odd_rank = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; i < LENGTH(scenarios); i++)
        if (strcmp(scenarios[i].name, argv[1]) == 0) {
            scenarios[i].run();
            /* After a failed init, no rank may end the job before the others have printed. */
            fflush(stdout);
            if (rcoll_job.size > 0)
                rcoll_bootstrap_pmix.close();
            return 0;
        }
    CHECK_THAT(false, "there is no scenario called %s", argv[1]);
}
