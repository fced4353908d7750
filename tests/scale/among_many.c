/* The rank program of start_test.cpp. It runs the scenario that its first argument names. */
#include "api/native/api.h"
#include "runtime/base/settings.h"
#include "runtime/job/gather.h"
#include "runtime/watchdog/query.h"
#include "tests/scale/network.h"
#include "tests/scale/pretend.h"
#include "tests/support/check.h"
#include "tests/support/heap.h"
#include "tests/support/scenario.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>

static int argument; /* the second one, which is mostly the rank that differs from the rest */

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
    /* PMIx's thread frees its copy of an answer after handing it over. It has by the end of another fence. */
    must(rcoll_job_publish((struct rcoll_blob){0}, NULL));
    print_count("heap", (long)heap_bytes());
    return RCOLL_OK;
}

static void counts(void)
{
    must(rcoll_init_with(RCOLL_THREADS_SERIALIZED, after_joining));
    print_count("gets", pretend.gets);
    print_count("gets_from_pretend", pretend.gets_from_pretend);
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
    if (identity->rank == argument)
        identity->settings = "RCOLL_BOARDS=1\n";
}

static void other_setting(void)
{
    pretend.edit_identity = set_differently;
    puts(rcoll_init() == RCOLL_ERR_SETTING ? rcoll_error_message() : "no error");
}

static void raise_version(int rank, const char *key, struct rcoll_blob *value)
{
    if (rank == argument && strstr(key, RCOLL_FIRST_KEY))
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
    if (rank == argument)
        value->bytes = 0;
}

static void ended(void)
{
    pretend.edit_value = withhold;
    puts(rcoll_init() == RCOLL_ERR_PEER ? rcoll_error_message() : "no error");
}

/* ---- The launcher is at fault ---- */

/* Rank 1 makes the summary, from the values of the groups. */
static void lost_values(void)
{
    must(rcoll_init());
    struct rcoll_blob got;
    int exchange = rcoll_job_publish((struct rcoll_blob){0}, NULL);
    must(rcoll_job_fetch(exchange, 1, &got));
    CHECK(!got.data);
    pretend.lost_keys = "exchange";
    CHECK_EQ(rcoll_job_fetch(exchange, 1, &got), RCOLL_ERR_PEER);
    pretend.lost_keys = "/1";
    struct rcoll_blob *all;
    CHECK_EQ(rcoll_job_exchange((struct rcoll_blob){0}, NULL, &all), RCOLL_ERR_PEER);
    puts(rcoll_error_message());
}

static void blocked_get(void)
{
    pretend.gets_block = true;
    must(rcoll_init());
}

static void silent_server(void)
{
    must(rcoll_init());
    int exchange = rcoll_job_publish((struct rcoll_blob){"address", sizeof "address"}, NULL);
    struct rcoll_blob got;
    rcoll_enter();
    rcoll_settings.connect_timeout = RCOLL_SECOND;
    pretend.server_is_silent = true;
    long gets = pretend.gets;
    for (int i = 0; i < 2; i++)
        CHECK_EQ(rcoll_job_fetch(exchange, 5000, &got), RCOLL_ERR_TIMEOUT);
    CHECK_EQ(pretend.gets - gets, 1);
    puts(rcoll_error_message());
    pretend.server_is_silent = false;
    pretend_answer_late();
    must(rcoll_job_fetch(exchange, 5000, &got));
    CHECK(strcmp(got.data, "address") == 0);
    free(got.data);
    rcoll_leave(RCOLL_OK);
    must(rcoll_finalize());
}

/* ---- Stalls ---- */

static bool is_late(int rank)
{
    return rank >= argument;
}

/* The limits are set late, so that they do not apply to what a loaded machine has held up. */
static void set_limits(void)
{
    rcoll_settings.stall_after = rcoll_settings.timeout = RCOLL_SECOND / 5;
}

static void late_start(void)
{
    pretend.is_late = is_late;
    pretend.on_fence = set_limits;
    CHECK_FAILS(rcoll_init(), RCOLL_ERR_TIMEOUT);
    fprintf(stderr, "%s\n", rcoll_error_message());
    print_count("probes", pretend.probes);
}

static void slow_start(void)
{
    pretend.server_is_silent = true;
    late_start();
}

/* Each rank waits for the next, and the last is computing. */
static struct rcoll_record link_of_chain(int rank, int size)
{
    struct rcoll_record record = {
        .version = RCOLL_RECORD_VERSION, .rank = rank, .phase = RCOLL_INITIALIZED, .condition = RCOLL_ALIVE};
    record.wait.call = (struct rcoll_call_record){.kind = RCOLL_CALL_RECEIVE, .rank = rank + 1};
    record.wait.peer = rank + 1;
    record.waited = rank < size - 1 ? RCOLL_MILLISECOND : 0;
    return record;
}

/* The lowest rank of the last host is stopped. */
static void answer_for_host(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    (void)data;
    (void)bytes;
    int host = rcoll_job.members[peer].host;
    if (envelope->kind != RCOLL_KIND_STATUS_QUERY || peer == rcoll_job.members[rcoll_job.size - 1].host)
        return;
    for (int rank = host; rank < rcoll_job.size && rcoll_job.members[rank].host == host; rank++) {
        struct rcoll_record record = link_of_chain(rank, rcoll_job.size);
        pretend_send(peer, (struct rcoll_envelope){.kind = RCOLL_KIND_STATUS_REPLY}, &record, sizeof record);
    }
}

static void stall(void)
{
    must(rcoll_init());
    pretend_network.on_message = answer_for_host;
    rcoll_settings.stall_after = rcoll_record->stall_after = RCOLL_SECOND / 5;
    for (bool noticed = false; !noticed; usleep(1000)) {
        bool found;
        must(rcoll_iprobe(5000, 0, RCOLL_WORLD, &found, NULL));
        rcoll_enter();
        noticed = rcoll_last_stall_notice();
        rcoll_leave(RCOLL_OK);
    }
    rcoll_record->stall_after = 0;
    print_count("peers", pretend_network.peers);
    must(rcoll_finalize());
}

/* Rank 0 times out. If there is a second argument, that rank has done so already. */
static void time_out(void)
{
    must(rcoll_init());
    pretend_network.on_message = answer_for_host;
    rcoll_settings.timeout = rcoll_job.rank == 0 ? RCOLL_SECOND / 5 : 0;
    if (argument && rcoll_job.rank == 0) {
        rcoll_enter();
        pretend_send(argument, (struct rcoll_envelope){.kind = RCOLL_KIND_STATUS_QUERY, .rank = argument},
                     NULL, 0);
        rcoll_leave(RCOLL_OK);
    }
    CHECK_FAILS(rcoll_recv(NULL, 0, RCOLL_BYTE, 5000, 0, RCOLL_WORLD, NULL), RCOLL_ERR_TIMEOUT);
    puts(rcoll_error_message());
}

enum { ASKER = 2999 };
static int replies;

static void note_status(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    (void)data;
    (void)bytes;
    replies += envelope->kind == RCOLL_KIND_STATUS_REPLY;
    if (envelope->kind == RCOLL_KIND_STATUS_QUERY && envelope->rank == ASKER)
        printf("told %d\n", peer);
}

/* A pretend rank that the program never uses asks rank 0 about its host. */
static void be_asked(void)
{
    enum { FOR_ITS_HOST = 2 };
    rcoll_enter();
    pretend_network.on_message = note_status;
    pretend_send(ASKER,
                 (struct rcoll_envelope){
                     .kind = RCOLL_KIND_STATUS_QUERY, .rank = ASKER, .answer = true, .ordinal = FOR_ITS_HOST},
                 NULL, 0);
    rcoll_leave(RCOLL_OK);
    for (bool replied = false; !replied;) {
        bool found;
        must(rcoll_iprobe(1, 0, RCOLL_WORLD, &found, NULL));
        rcoll_enter();
        replied = replies > 0;
        rcoll_leave(RCOLL_OK);
    }
}

/* With a second argument, the program then needs that rank after all. */
static void query_fails(void)
{
    must(rcoll_init());
    if (rcoll_job.rank == 0) {
        be_asked();
        rcoll_enter();
        pretend_disconnect(ASKER);
        rcoll_leave(RCOLL_OK);
    }
    if (!argument) {
        must(rcoll_finalize());
        return;
    }
    CHECK_FAILS(rcoll_recv(NULL, 0, RCOLL_BYTE, ASKER, 0, RCOLL_WORLD, NULL), RCOLL_ERR_PEER);
    puts(rcoll_error_message());
    rcoll_finalize(); /* which frees the reason for the failure */
}

static void give_own_host(struct rcoll_identity *identity)
{
    identity->boot = (uint64_t)identity->rank;
}

static void many_hosts(void)
{
    pretend.edit_identity = give_own_host;
    must(rcoll_init());
    if (rcoll_job.rank == 0)
        be_asked();
    must(rcoll_finalize());
}

/* Whichever ranks wait, few share the first turn. */
static void turns(void)
{
    rcoll_job.size = 10000;
    const int strides[] = {1, 2, 8, 53, 192};
    for (int first = 0; first < rcoll_job.size; first += 97)
        for (size_t i = 0; i < LENGTH(strides); i++) {
            int64_t earliest = INT64_MAX;
            int sharing = 0;
            for (rcoll_job.rank = first; rcoll_job.rank < rcoll_job.size; rcoll_job.rank += strides[i]) {
                int64_t delay = rcoll_status_query_delay();
                CHECK(delay <= 4 * RCOLL_SECOND);
                sharing = delay < earliest ? 1 : sharing + (delay == earliest);
                earliest = delay < earliest ? delay : earliest;
            }
            CHECK_THAT(sharing <= 24, "%d ranks from %d, %d apart", sharing, first, strides[i]);
        }
    rcoll_job.size = 0;
}

static const char *some_host(int rank)
{
    (void)rank;
    return "host";
}

/* Prints the status of 10,000 ranks. The second argument says what they do. */
static void report(void)
{
    enum { RANKS = 10000, CHAIN = 0, EVERY_OTHER, WILDCARDS, STARTING, COMPUTING };
    static struct rcoll_record records[RANKS];
    for (int rank = 0; rank < RANKS; rank++) {
        struct rcoll_record *record = &records[rank];
        *record = link_of_chain(rank, RANKS);
        if (argument == CHAIN)
            continue;
        bool waits = argument == STARTING || (argument != COMPUTING && rank % 2 == 0);
        record->waited = waits ? RCOLL_SECOND : 0;
        record->wait.peer = RCOLL_NOBODY;
        record->wait.call = (struct rcoll_call_record){.kind = RCOLL_CALL_FINALIZE};
        if (argument == WILDCARDS)
            record->wait.call = (struct rcoll_call_record){
                .kind = RCOLL_CALL_RECEIVE, .rank = -1, .context = 1000 + (uint64_t)rank};
        if (argument == STARTING)
            record->wait.call.kind = RCOLL_CALL_INIT;
    }
    rcoll_snapshot_print(&(struct rcoll_snapshot){RANKS, records, some_host}, true, stdout);
}

/* Rank 0 waits in finalize. So do the others, or with a second argument they receive from each other. */
static void report_finalize(void)
{
    struct rcoll_record records[3];
    for (int rank = 0; rank < 3; rank++) {
        struct rcoll_record *record = &records[rank];
        *record = link_of_chain(rank, 4);
        record->waited = (3 - rank) * RCOLL_SECOND;
        record->wait.peer = record->wait.call.rank = 3 - rank;
        if (rank > 0 && argument)
            continue;
        record->phase = RCOLL_IN_FINALIZE;
        record->wait.peer = RCOLL_NOBODY;
        record->wait.call = (struct rcoll_call_record){.kind = RCOLL_CALL_FINALIZE};
    }
    rcoll_snapshot_print(&(struct rcoll_snapshot){3, records, some_host}, true, stdout);
}

/* ---- Many real ranks on one host ---- */

static long lock_queries;

/* Takes the C library's place. */
int fcntl(int fd, int cmd, ...)
{
    va_list arguments;
    va_start(arguments, cmd);
    void *third = va_arg(arguments, void *);
    va_end(arguments);
    __atomic_fetch_add(&lock_queries, cmd == F_GETLK, __ATOMIC_RELAXED); /* only a count */
    return (int)syscall(SYS_fcntl, fd, cmd, third);
}

/* The bounds follow from the time that has passed, so they hold however slow the machine is. */
static void idle(void)
{
    int64_t start = rcoll_now();
    must(rcoll_init());
    if (rcoll_job.rank == 0)
        sleep(1);
    must(rcoll_barrier(RCOLL_WORLD));
    long queries = __atomic_load_n(&lock_queries, __ATOMIC_RELAXED);
    must(rcoll_allreduce(RCOLL_IN_PLACE, &queries, 1, RCOLL_INT64, RCOLL_SUM, RCOLL_WORLD));
    must(rcoll_allreduce(RCOLL_IN_PLACE, &start, 1, RCOLL_INT64, RCOLL_MIN, RCOLL_WORLD));
    long rounds = (rcoll_now() - start) / (RCOLL_SECOND / 10) + 1;
    /* Two ranks that look at the same instant may repeat a round. */
    CHECK_THAT(queries <= 3 * rounds * rcoll_job.size, "%ld queries in %ld rounds", queries, rounds);
    must(rcoll_finalize());
}

/* Every other rank waits for the last, which dies. */
static void dies(void)
{
    must(rcoll_init());
    int last = rcoll_job.size - 1;
    if (rcoll_job.rank != last)
        must(rcoll_send(NULL, 0, RCOLL_BYTE, last, 0, RCOLL_WORLD));
    for (int rank = 0; rcoll_job.rank == last && rank < last; rank++)
        must(rcoll_recv(NULL, 0, RCOLL_BYTE, rank, 0, RCOLL_WORLD, NULL));
    if (rcoll_job.rank == last)
        raise(SIGKILL);
    CHECK_FAILS(rcoll_recv(NULL, 0, RCOLL_BYTE, last, 0, RCOLL_WORLD, NULL), RCOLL_ERR_PEER);
    printf("[%d] %s\n", rcoll_job.rank, rcoll_error_message());
    fflush(stdout);
    pause();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"counts", counts},
        {"in_blocks", in_blocks},
        {"round_robin", round_robin},
        {"exchanges", exchanges},
        {"other_setting", other_setting},
        {"other_version", other_version},
        {"ended", ended},
        {"late_start", late_start},
        {"stall", stall},
        {"time_out", time_out},
        {"turns", turns},
        {"report", report},
        {"report_finalize", report_finalize},
        {"lost_values", lost_values},
        {"blocked_get", blocked_get},
        {"silent_server", silent_server},
        {"slow_start", slow_start},
        {"query_fails", query_fails},
        {"many_hosts", many_hosts},
        {"idle", idle},
        {"dies", dies},
        {0},
    };
    argument = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    find_scenario(scenarios, argv[1])->run();
    /* After a failed init, no rank may end the job before the others have printed. */
    fflush(stdout);
    if (rcoll_job.size > 0)
        rcoll_bootstrap_pmix.close();
    return 0;
}
