/* A message to a rank of this host is several times faster than a cross-memory copy, but only while that rank
 * polls. So a rank that spins in a wait says so, in a word of shared memory. An origin that finds it so
 * counts its message in the same word, and the rank does not leave the wait until it has served that many. A
 * passive target thus never gets a message that would have to wait for its next call. */
#include "runtime/rma/private.h"
#include "runtime/transport/shm/segment.h"

/* An origin may be descheduled between counting its message and sending it. The progress thread serves it
 * then. */
#define LONGEST_LINGER (20 * RCOLL_MICROSECOND)

/* The word guards no data, so every access is relaxed. */
enum { ATTENDING = 1, ONE_MESSAGE = 2 };

static struct {
    int windows; /* that other ranks of this host reach by cross-memory copies */
    bool leaving;
    int64_t promised, served;
    int64_t give_up_at;
} attention;

static _Atomic uint64_t *word_of(int local_rank)
{
    return (_Atomic uint64_t *)(rcoll_segment.attention + (size_t)local_rank * RCOLL_APART);
}

bool rcoll_attention_claim(struct rcoll_target *target)
{
    _Atomic uint64_t *word = word_of(rcoll_segment.local_rank_of[target->peer]);
    uint64_t seen = atomic_load_explicit(word, memory_order_relaxed);
    while (seen & ATTENDING &&
           !atomic_compare_exchange_weak_explicit(word, &seen, seen + ONE_MESSAGE, memory_order_relaxed,
                                                  memory_order_relaxed))
        continue;
    target->promised = seen & ATTENDING;
    return target->promised;
}

void rcoll_attention_count_served(int change)
{
    attention.served += change;
    attention.give_up_at = 0;
}

static bool attend(bool attends)
{
    _Atomic uint64_t *word = word_of(rcoll_segment.local_rank);
    if (attends) {
        attention.leaving = false;
        attention.served = 0;
        attention.give_up_at = 0;
        atomic_store_explicit(word, ATTENDING, memory_order_relaxed);
        return true;
    }
    if (!attention.leaving)
        attention.promised = (int64_t)(atomic_exchange_explicit(word, 0, memory_order_relaxed) / ONE_MESSAGE);
    attention.leaving = true;
    if (attention.served >= attention.promised)
        return false;
    if (!attention.give_up_at)
        attention.give_up_at = rcoll_now() + LONGEST_LINGER;
    return rcoll_now() < attention.give_up_at;
}

void rcoll_attention_count_window(int change)
{
    attention.windows += change;
    bool wanted = attention.windows > 0 && rcoll_thread_is_running() && !rcoll_job.crowded;
    rcoll_progress_state.attend = wanted ? attend : NULL;
}
