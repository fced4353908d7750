/* A seeded random mix. While the ranks transfer one buffer, a second thread changes the memory of the others,
 * which lie in the same mapping at first, and frees heap memory. */
#include "tests/registration/cache_ranks.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { SLOTS = 6 };

static struct slot {
    pthread_mutex_t lock;
    char *data;
    bool one_mapping; /* known to be private and anonymous */
} slots[SLOTS];

/* Sequentially consistent. Each transfer allows one change, so that some regions live to be used again. */
static atomic_bool may_change, over;

static size_t below(unsigned *state, size_t limit)
{
    return (size_t)rand_r(state) % limit;
}

static void change_slot(struct slot *slot, unsigned *state)
{
    const struct change *change = &changes[below(state, change_count)];
    if (change->needs_one_mapping && !slot->one_mapping)
        map_at(slot->data, MAPPING, MAP_FIXED);
    change->apply(slot->data);
    slot->one_mapping = change->needs_one_mapping;
}

static void *disturb(void *seed)
{
    unsigned state = *(unsigned *)seed + 1 + (unsigned)rank;
    while (!over) {
        if (!atomic_exchange(&may_change, false)) {
            usleep(1000);
            continue;
        }
        struct slot *slot = &slots[below(&state, SLOTS)];
        pthread_mutex_lock(&slot->lock);
        change_slot(slot, &state);
        pthread_mutex_unlock(&slot->lock);
        malloc_trim(0);
    }
    return NULL;
}

void step_mix(void)
{
    const char *chosen = getenv("TEST_SEED");
    const char *rounds = getenv("TEST_ROUNDS");
    unsigned seed = chosen ? (unsigned)strtoul(chosen, NULL, 10) : 1;
    unsigned state = seed; /* both ranks draw the same transfers */
    char *memory = map_apart((size_t)SLOTS * MAPPING);
    for (size_t i = 0; i < SLOTS; i++)
        slots[i] = (struct slot){PTHREAD_MUTEX_INITIALIZER, memory + i * MAPPING, true};
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, disturb, &seed), 0);

    uint64_t hits = counter("rdma_cache_hits");
    uint64_t invalidations = counter("rdma_cache_invalidations");
    /* However the threads are scheduled, the mix goes on until it has seen both. */
    for (long round = 0, more = 1; more; round++) {
        struct slot *slot = &slots[below(&state, SLOTS)];
        size_t kind = below(&state, 16);
        size_t offset = below(&state, 3) * 1000;
        pthread_mutex_lock(&slot->lock);
        may_change = true;
        if (kind == 0) {
            use_in_allreduce(slot->data);
        } else if (kind == 1) {
            use_in_bcast(slot->data);
        } else if (kind < 4) {
            char *heap = malloc(MESSAGE);
            CHECK(heap);
            send_from((int)kind % 2, heap, MESSAGE);
            free(heap);
        } else {
            send_from((int)kind % 2, slot->data + offset, MESSAGE);
        }
        pthread_mutex_unlock(&slot->lock);
        if (round < (rounds ? strtol(rounds, NULL, 10) : 100))
            continue;
        more = counter("rdma_cache_hits") == hits || counter("rdma_cache_invalidations") == invalidations;
        CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &more, 1, RCOLL_INT64, RCOLL_SUM, RCOLL_WORLD));
    }
    over = true;
    CHECK_EQ(pthread_join(thread, NULL), 0);
    CHECK_EQ(munmap(memory, (size_t)SLOTS * MAPPING), 0);
}
