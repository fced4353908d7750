/* campaign SEED VICTIMS SLOWNESS ranks|hosts: so many ranks, or whole hosts, are killed at random moments
 * under a checked load.
 *
 * Each round has some steps of load, an agreement on whether they worked, and a shrink if they did not. The
 * seed picks the steps, the victims, and the call at which each victim starts the timer that kills it.
 * SLOWNESS stretches those timers for an emulated machine.
 *
 * All data depends on `history`, a hash of all that was agreed, so ranks that ever disagree get wrong data.
 * Each rank that comes through finalize prints it. */
#include "tests/deaths/dying.h"

#include <inttypes.h>

enum {
    MOST_RANKS = 30,
    RANKS_PER_HOST = 3,
    STEPS = 3,
    MOST_WORDS = 40000,
    WINDOW_WORDS = 3000,
    POISON = 0x5a
};
enum stage { LOAD, AGREE = STEPS, SHRINK, FINALIZE };

static uint64_t history;
static int me, round_number;
static uint32_t victims; /* by world rank, as are all such sets */
static struct {
    int round;
    enum stage stage;
    long delay;
    bool armed;
    timer_t timer;
} fate;

static MPI_Comm comm;
static uint32_t members;
static int rank, size;
/* A round may make one of these. If all ranks have got it, the next round uses and frees it. */
static MPI_Comm half = MPI_COMM_NULL;
static MPI_Win window = MPI_WIN_NULL;

static uint64_t input[MOST_WORDS], output[MOST_WORDS];
static uint64_t key; /* of the current step */

static uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t x = (a ^ b * 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9 + 1;
    x = (x ^ x >> 29) * 0x94d049bb133111eb;
    return x ^ x >> 32;
}

/* ---- Dying ---- */

static pid_t agent; /* 0 unless whole hosts die */

static void kill_agent(int number)
{
    (void)number;
    kill(agent, SIGKILL);
}

static void choose_victims(int count, int rounds, long slowness)
{
    int together = agent ? RANKS_PER_HOST : 1;
    for (uint64_t draw = 0; __builtin_popcount(victims) < count * together; draw++)
        victims |= ((1U << together) - 1)
                   << mix(history, draw) % (uint64_t)(size / together) * (uint64_t)together;
    uint64_t lot = mix(~history, (uint64_t)me);
    static const enum stage stages[] = {LOAD,  LOAD,   LOAD + 1, LOAD + 2, AGREE,
                                        AGREE, SHRINK, SHRINK,   FINALIZE};
    fate.round = (int)(mix(lot, 1) % (uint64_t)rounds);
    fate.stage = stages[mix(lot, 2) % LENGTH(stages)];
    /* From a microsecond to two milliseconds, with every order of magnitude as likely. */
    long scale = 1000L << mix(lot, 3) % 11;
    fate.delay = slowness * (scale + (long)(mix(lot, 4) % (uint64_t)scale));
}

static void reach(enum stage stage)
{
    bool is_due = stage == FINALIZE || (stage == fate.stage && round_number >= fate.round);
    if (victims >> me & 1 && is_due && !fate.armed) {
        fate.timer = signal_after(agent ? SIGALRM : SIGKILL, fate.delay);
        fate.armed = true;
    }
}

/* ---- The load. Each step returns whether its calls succeeded, and has then checked their data. ---- */

static uint64_t word(int from, int index)
{
    return key * (uint64_t)(from + 1) + (uint64_t)index;
}

static void expect_words(const uint64_t *got, int from, int first, int count)
{
    for (int i = 0; i < count; i++)
        CHECK_THAT(got[i] == word(from, first + i), "rank %d has a wrong word %d from %d in round %d", me, i,
                   from, round_number);
}

static bool expect_sums(int ranks, int count)
{
    for (int i = 0; i < count; i++)
        CHECK_THAT(output[i] == key * (uint64_t)(ranks * (ranks + 1) / 2) + (uint64_t)ranks * (uint64_t)i,
                   "rank %d has a wrong sum %d in round %d", me, i, round_number);
    return true;
}

static void fill(int from, int count)
{
    for (int i = 0; i < count; i++)
        input[i] = word(from, i);
}

static int some_rank(void)
{
    return (int)(mix(key, 1) % (uint64_t)size);
}

static bool shift(int count)
{
    int from = (rank + size - some_rank()) % size;
    if (!WORKS(MPI_Sendrecv(input, count, MPI_UINT64_T, (rank + some_rank()) % size, 0, output, count,
                            MPI_UINT64_T, from, 0, comm, MPI_STATUS_IGNORE)))
        return false;
    expect_words(output, from, 0, count);
    return true;
}

static bool receive_from_any(int count)
{
    int tag = 1 + (int)(key % 30000);
    if (rank != some_rank())
        return WORKS(MPI_Ssend(input, count, MPI_UINT64_T, some_rank(), tag, comm));
    for (int left = size - 1; left > 0; left--) {
        MPI_Status status;
        if (!WORKS(MPI_Recv(output, count, MPI_UINT64_T, MPI_ANY_SOURCE, tag, comm, &status)))
            return false;
        expect_words(output, status.MPI_SOURCE, 0, count);
    }
    return true;
}

static bool send_to_all(int count)
{
    MPI_Request requests[MOST_RANKS][2];
    bool works = true;
    count /= size;
    for (int other = 0; other < size; other++) {
        requests[other][0] = requests[other][1] = MPI_REQUEST_NULL;
        works &= WORKS(MPI_Irecv(&output[(size_t)other * count], count, MPI_UINT64_T, other, 0, comm,
                                 &requests[other][0]));
        works &= WORKS(MPI_Isend(input, count, MPI_UINT64_T, other, 0, comm, &requests[other][1]));
    }
    for (int other = 0; other < size; other++) {
        if (!works)
            MPIX_Comm_revoke(comm);
        bool was_posted = requests[other][0] != MPI_REQUEST_NULL;
        if (WORKS(MPI_Wait(&requests[other][0], MPI_STATUS_IGNORE)) && was_posted)
            expect_words(&output[(size_t)other * count], other, 0, count);
        else
            works = false;
        works &= WORKS(MPI_Wait(&requests[other][1], MPI_STATUS_IGNORE));
    }
    return works;
}

static bool barrier(int count)
{
    (void)count;
    return WORKS(MPI_Barrier(comm));
}

static bool bcast(int count)
{
    uint64_t *data = rank == some_rank() ? input : output;
    if (!WORKS(MPI_Bcast(data, count, MPI_UINT64_T, some_rank(), comm)))
        return false;
    expect_words(data, some_rank(), 0, count);
    return true;
}

static bool reduce(int count)
{
    return WORKS(MPI_Reduce(input, output, count, MPI_UINT64_T, MPI_SUM, some_rank(), comm)) &&
           (rank != some_rank() || expect_sums(size, count));
}

static bool allreduce(int count)
{
    return WORKS(MPI_Allreduce(input, output, count, MPI_UINT64_T, MPI_SUM, comm)) &&
           expect_sums(size, count);
}

static bool iallreduce(int count)
{
    MPI_Request request;
    return WORKS(MPI_Iallreduce(input, output, count, MPI_UINT64_T, MPI_SUM, comm, &request)) &&
           WORKS(MPI_Wait(&request, MPI_STATUS_IGNORE)) && expect_sums(size, count);
}

static bool persistent_allreduce(int count)
{
    MPI_Request request;
    if (!WORKS(
            MPI_Allreduce_init(input, output, count, MPI_UINT64_T, MPI_SUM, comm, MPI_INFO_NULL, &request)))
        return false;
    bool works = WORKS(MPI_Start(&request)) && WORKS(MPI_Wait(&request, MPI_STATUS_IGNORE)) &&
                 expect_sums(size, count);
    if (request != MPI_REQUEST_NULL)
        WORKS(MPI_Request_free(&request));
    return works;
}

static bool allgather(int count)
{
    count /= size;
    if (!WORKS(MPI_Allgather(input, count, MPI_UINT64_T, output, count, MPI_UINT64_T, comm)))
        return false;
    for (int other = 0; other < size; other++)
        expect_words(&output[(size_t)other * count], other, 0, count);
    return true;
}

static bool alltoall(int count)
{
    count /= size;
    if (!WORKS(MPI_Alltoall(input, count, MPI_UINT64_T, output, count, MPI_UINT64_T, comm)))
        return false;
    for (int other = 0; other < size; other++)
        expect_words(&output[(size_t)other * count], other, rank * count, count);
    return true;
}

static bool take_step(void)
{
    static bool (*const steps[])(int) = {
        shift,     receive_from_any, send_to_all,          barrier,   bcast,   reduce,
        allreduce, iallreduce,       persistent_allreduce, allgather, alltoall};
    static const int counts[] = {1, MOST_RANKS, MOST_RANKS, 500, 5000, MOST_WORDS};
    int count = counts[mix(key, 2) % LENGTH(counts)];
    fill(rank, count);
    return steps[mix(key, 3) % LENGTH(steps)](count);
}

/* ---- Communicators and windows that last for a round ---- */

static bool use_half(void)
{
    fill(rank_in(half), MOST_RANKS);
    return WORKS(MPI_Allreduce(input, output, MOST_RANKS, MPI_UINT64_T, MPI_SUM, half)) &&
           expect_sums(size_of(half), MOST_RANKS);
}

/* Under an exclusive lock, a rank must read back its own data. A counter follows that. */
static bool use_window(void)
{
    int target = some_rank();
    uint64_t count;
    fill(rank, WINDOW_WORDS);
    if (!WORKS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window)) ||
        !WORKS(MPI_Put(input, WINDOW_WORDS, MPI_UINT64_T, target, 0, WINDOW_WORDS, MPI_UINT64_T, window)) ||
        !WORKS(MPI_Win_flush(target, window)) ||
        !WORKS(MPI_Get(output, WINDOW_WORDS, MPI_UINT64_T, target, 0, WINDOW_WORDS, MPI_UINT64_T, window)) ||
        !WORKS(MPI_Win_unlock(target, window)))
        return false;
    expect_words(output, rank, 0, WINDOW_WORDS);
    static const uint64_t one = 1;
    if (!WORKS(MPI_Win_fence(0, window)) ||
        !WORKS(
            MPI_Accumulate(&one, 1, MPI_UINT64_T, target, WINDOW_WORDS, 1, MPI_UINT64_T, MPI_SUM, window)) ||
        !WORKS(MPI_Win_fence(0, window)) ||
        !WORKS(MPI_Get(output, 1, MPI_UINT64_T, target, WINDOW_WORDS, 1, MPI_UINT64_T, window)) ||
        !WORKS(MPI_Win_fence(MPI_MODE_NOSUCCEED, window)))
        return false;
    count = output[0];
    CHECK_EQ(count, size);
    return true;
}

static bool make_window(bool allocated)
{
    /* Ranks that have not heard of a death may write to a failed window's memory, so each has its own. */
    static uint64_t given[MOST_RANKS * 2][WINDOW_WORDS + 1];
    uint64_t *memory = given[round_number];
    MPI_Win made;
    if (!WORKS(allocated ? MPI_Win_allocate(sizeof *given, sizeof *memory, MPI_INFO_NULL, comm,
                                            (void *)&memory, &made)
                         : MPI_Win_create(memory, sizeof *given, sizeof *memory, MPI_INFO_NULL, comm, &made)))
        return false;
    memory[WINDOW_WORDS] = 0;
    window = made;
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    return true;
}

static bool make_something(void)
{
    MPI_Comm made;
    switch (mix(key, 4) % 8) {
    case 0: return make_window(true);
    case 1: return make_window(false);
    case 2:
    case 3:
        if (!WORKS(MPI_Comm_split(comm, rank % 2, 0, &made)))
            return false;
        half = made;
        return true;
    default: return true;
    }
}

static bool free_the_extras(bool works)
{
    if (half != MPI_COMM_NULL && !works)
        MPIX_Comm_revoke(half);
    if (half != MPI_COMM_NULL)
        CHECK_EQ(MPI_Comm_free(&half), MPI_SUCCESS);
    if (window != MPI_WIN_NULL)
        works &= WORKS(MPI_Win_free(&window));
    window = MPI_WIN_NULL;
    return works;
}

static bool run_load(void)
{
    bool works = true;
    for (int step = 0; step < STEPS; step++) {
        key = mix(history, (uint64_t)step);
        reach(LOAD + step);
        if (works && step == 0 && half != MPI_COMM_NULL)
            works = use_half();
        else if (works && step == 0 && window != MPI_WIN_NULL)
            works = use_window();
        else if (works)
            works = take_step();
        if (step == 0)
            works = free_the_extras(works);
    }
    return works && make_something();
}

/* ---- Recovery ---- */

static void adopt(MPI_Comm next)
{
    MPI_Group group, world;
    comm = next;
    rank = rank_in(comm);
    size = size_of(comm);
    MPI_Comm_group(comm, &group);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    members = 0;
    for (int i = 0, member; i < size; i++) {
        MPI_Group_translate_ranks(group, 1, &i, world, &member);
        CHECK_THAT(members >> member == 0, "the ranks are out of order");
        members |= 1U << member;
    }
    MPI_Group_free(&group);
    MPI_Group_free(&world);
}

enum { ALL_WORKED = 1 << MOST_RANKS };

/* Each rank clears its own bit, so the result shows who had a say. Returns whether all did, and all worked.
 */
static bool agree(bool works)
{
    int flag = (int)(members & ~(1U << me)) | (works ? ALL_WORKED : 0);
    MPI_Request request;
    int rc = mix(history, 5) % 2 ? MPIX_Comm_agree(comm, &flag) : MPIX_Comm_iagree(comm, &flag, &request);
    if (mix(history, 5) % 2 == 0 && rc == MPI_SUCCESS)
        rc = MPI_Wait(&request, MPI_STATUS_IGNORE);
    uint32_t left_out = (uint32_t)flag & ~(uint32_t)ALL_WORKED;
    CHECK_THAT((left_out & ~victims) == 0 && !(left_out >> me & 1), "a living rank is among %#x", left_out);
    CHECK(works || !(flag & ALL_WORKED));
    CHECK_THAT(rc == MPI_SUCCESS ? left_out == 0 : class_of(rc) == MPIX_ERR_PROC_FAILED,
               "class %d without %#x", class_of(rc), left_out);
    history = mix(mix(history, (uint64_t)flag), rc == MPI_SUCCESS);
    return rc == MPI_SUCCESS && flag & ALL_WORKED;
}

static void shrink(void)
{
    MPI_Comm next;
    MPI_Request request = MPI_REQUEST_NULL;
    uint32_t before = members;
    CHECK_EQ(mix(history, 6) % 2 ? MPIX_Comm_shrink(comm, &next) : MPIX_Comm_ishrink(comm, &next, &request),
             MPI_SUCCESS);
    CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    if (comm != MPI_COMM_WORLD)
        CHECK_EQ(MPI_Comm_free(&comm), MPI_SUCCESS);
    adopt(next);
    CHECK_THAT((members & ~before) == 0 && (before & ~members & ~victims) == 0, "%#x has shrunk to %#x",
               before, members);
    history = mix(history, members);
}

static void run_round(void)
{
    bool works = run_load();
    /* A call that has failed must have let go of its buffer. */
    if (!works) {
        memset(output, POISON, sizeof output);
        CHECK_EQ(MPIX_Comm_revoke(comm), MPI_SUCCESS);
    }
    reach(AGREE);
    if (agree(works) && mix(history, 7) % 8 != 0)
        return;
    free_the_extras(false);
    reach(SHRINK);
    shrink();
    const char *bytes = (const char *)output;
    CHECK(works || (*bytes == POISON && memcmp(bytes, bytes + 1, sizeof output - 1) == 0));
}

int main(int argc, char **argv)
{
    CHECK(argc == 5);
    agent = strcmp(argv[4], "hosts") == 0 ? getppid() : 0;
    signal(SIGALRM, kill_agent);
    history = mix(strtoull(argv[1], NULL, 10), 0);
    int victim_count = (int)strtol(argv[2], NULL, 10);
    start();
    adopt(MPI_COMM_WORLD);
    CHECK(size <= MOST_RANKS && victim_count < size);
    me = rank;
    int rounds = victim_count + 4;
    choose_victims(victim_count, rounds - 2, strtol(argv[3], NULL, 10));
    for (; round_number < rounds; round_number++)
        run_round();
    free_the_extras(false);
    if (comm != MPI_COMM_WORLD)
        CHECK_EQ(MPI_Comm_free(&comm), MPI_SUCCESS);
    reach(FINALIZE);
    CHECK_EQ(MPI_Finalize(), MPI_SUCCESS);
    if (fate.armed)
        timer_delete(fate.timer);
    printf("%s %016" PRIx64 "\n", fate.armed ? "spared" : "survived", history);
    return 0;
}
