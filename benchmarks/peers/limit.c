/* What two cores of this machine can do with no runtime in the way: the floor for two ranks.
 *
 *   limit [MAX_BYTES]
 *
 * In a sendrecv or an allreduce, each rank must hear that the other has made its call, and bring as many
 * bytes from it into its own core as it has itself. This does no more than that, and has advantages that no
 * library has. Two threads share their buffers, in huge pages. Data is copied once, is not added, and may be
 * read before its owner has called. Several ways to copy are tried, and the fastest counts.
 *
 * Prints "operation bytes microseconds", measured as yardstick.c does. */
#include "cells.h"

#include <immintrin.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { LINE = 64, HUGE_PAGE = 2 << 20 };
enum method { MEMCPY, PREFETCHING, STREAMING, METHODS };

static struct {
    _Alignas(128) atomic_long arrivals;
    _Alignas(128) char *input, *output;
    _Alignas(128) long signals;
    double spent;
} ranks[2];
static size_t max_bytes = 16 << 20;
static cpu_set_t allowed;

static void announce(int me)
{
    /* Release: what this rank has written comes first. */
    atomic_store_explicit(&ranks[me].arrivals, ++ranks[me].signals, memory_order_release);
}

static void await_other(int me)
{
    /* Acquire: pairs with announce. */
    while (atomic_load_explicit(&ranks[!me].arrivals, memory_order_acquire) < ranks[me].signals) {
    }
}

static void barrier(int me)
{
    announce(me);
    await_other(me);
}

/* Streaming stores bypass the caches. */
static void copy_lines(char *to, const char *from, size_t bytes, bool streaming)
{
    for (size_t at = 0; at < bytes; at += sizeof(__m256i)) {
        if (at % LINE == 0 && at + 2048 < bytes)
            __builtin_prefetch(from + at + 2048);
        __m256i data = _mm256_load_si256((const __m256i *)(from + at));
        if (streaming)
            _mm256_stream_si256((__m256i *)(to + at), data);
        else
            _mm256_store_si256((__m256i *)(to + at), data);
    }
    if (streaming)
        _mm_sfence();
}

static void exchange(int me, enum method method, size_t bytes)
{
    announce(me);
    if (method == MEMCPY)
        memcpy(ranks[me].output, ranks[!me].input, bytes);
    else
        copy_lines(ranks[me].output, ranks[!me].input, bytes, method == STREAMING);
    await_other(me);
}

static double measure(int me, enum method method, size_t bytes)
{
    double times[BATCHES];
    size_t calls = 2 + (4 << 20) / (bytes + 4096);
    for (int b = 0; b < BATCHES; b++) {
        ranks[me].spent = 0;
        for (size_t call = 0; call < calls; call++) {
            memset(ranks[me].input, (int)call, bytes);
            barrier(me);
            double start = now_us();
            exchange(me, method, bytes);
            ranks[me].spent += now_us() - start;
            barrier(me); /* the other rank may still be reading this one's input */
        }
        times[b] = (ranks[0].spent > ranks[1].spent ? ranks[0].spent : ranks[1].spent) / (double)calls;
        barrier(me);
    }
    return median(times, BATCHES);
}

static char *huge_buffer(void)
{
    size_t bytes = (max_bytes / HUGE_PAGE + 1) * HUGE_PAGE;
    char *buffer = aligned_alloc(HUGE_PAGE, bytes);
    if (!buffer)
        abort();
    madvise(buffer, bytes, MADV_HUGEPAGE);
    return memset(buffer, 0, bytes);
}

/* To the first or the second of the allowed CPUs. */
static void pin(int me)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ == me)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void *rank(void *argument)
{
    int me = argument != NULL;
    pin(me);
    ranks[me].input = huge_buffer();
    ranks[me].output = huge_buffer();
    barrier(me);
    /* With 8 bytes, the data could share a line with the flag. */
    double flag_alone = measure(me, MEMCPY, 0);
    if (me == 0)
        printf("barrier 0 %.3f\nallreduce 8 %.3f\nsendrecv 8 %.3f\n", flag_alone, flag_alone, flag_alone);
    for (size_t bytes = 256; bytes <= max_bytes; bytes *= 16) {
        double best = measure(me, MEMCPY, bytes);
        for (int method = MEMCPY + 1; method < METHODS; method++) {
            double time = measure(me, method, bytes);
            best = time < best ? time : best;
        }
        if (me == 0)
            printf("allreduce %zu %.3f\nsendrecv %zu %.3f\n", bytes, best, bytes, best);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        max_bytes = strtoull(argv[1], NULL, 10);
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2) {
        fprintf(stderr, "limit needs two CPUs\n");
        return 2;
    }
    pthread_t other;
    if (pthread_create(&other, NULL, rank, &ranks[1]) != 0)
        return 1;
    rank(NULL);
    return pthread_join(other, NULL);
}
