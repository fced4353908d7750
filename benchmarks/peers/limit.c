/* What two cores of this machine can do with no runtime in the way: the floor for two ranks.
 *
 * Two pinned threads share one address space, so each reads the other's buffer directly, which
 * separate processes cannot. Prints "operation bytes microseconds", measured as yardstick.c does:
 * each rank rewrites its input before every timed call.
 *
 *   cc -O3 -march=native -pthread -D_GNU_SOURCE limit.c -o limit
 */
#include <immintrin.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_BYTES = 64 << 20, STREAM_FROM = 8 << 20, BATCHES = 9 };

static struct {
    _Alignas(128) atomic_long sequence;
} flag[2];
static float *input[2], *output[2];
static double spent[2];

static double now_us(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

static void barrier(int me, long *sequence)
{
    atomic_store_explicit(&flag[me].sequence, ++*sequence, memory_order_release);
    while (atomic_load_explicit(&flag[!me].sequence, memory_order_acquire) < *sequence) {
    }
}

static void sum(float *restrict to, const float *a, const float *b, size_t count)
{
    if (count * sizeof *to < STREAM_FROM) {
        for (size_t i = 0; i < count; i++)
            to[i] = a[i] + b[i];
        return;
    }
    for (size_t i = 0; i < count; i += 8)
        _mm256_stream_ps(to + i, _mm256_add_ps(_mm256_load_ps(a + i), _mm256_load_ps(b + i)));
    _mm_sfence();
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double allreduce_once(int me, long *sequence, size_t bytes)
{
    memset(input[me], 0, bytes);
    barrier(me, sequence);
    double start = now_us();
    barrier(me, sequence);
    sum(output[me], input[0], input[1], bytes / sizeof(float));
    barrier(me, sequence);
    return now_us() - start;
}

static void *rank(void *argument)
{
    int me = (int)(long)argument;
    long sequence = 0;
    cpu_set_t cpu;
    CPU_ZERO(&cpu);
    CPU_SET(me, &cpu);
    sched_setaffinity(0, sizeof cpu, &cpu);

    double batch[BATCHES];
    for (int b = 0; b < BATCHES; b++) {
        double start = now_us();
        for (int i = 0; i < 20000; i++)
            barrier(me, &sequence);
        batch[b] = (now_us() - start) / 20000;
    }
    qsort(batch, BATCHES, sizeof *batch, ascending);
    if (me == 0)
        printf("exchange 8 %.3f\n", batch[BATCHES / 2]);

    for (size_t bytes = 64 << 10; bytes <= MAX_BYTES; bytes *= 4) {
        int rounds = 2 + (int)((16 << 20) / bytes);
        for (int b = 0; b < BATCHES; b++) {
            spent[me] = 0;
            for (int i = 0; i < rounds; i++)
                spent[me] += allreduce_once(me, &sequence, bytes);
            batch[b] = spent[me] / rounds;
        }
        qsort(batch, BATCHES, sizeof *batch, ascending);
        if (me == 0)
            printf("allreduce %zu %.3f\n", bytes, batch[BATCHES / 2]);
    }
    return NULL;
}

int main(void)
{
    for (int i = 0; i < 2; i++) {
        input[i] = aligned_alloc(4096, MAX_BYTES);
        output[i] = aligned_alloc(4096, MAX_BYTES);
    }
    pthread_t other;
    pthread_create(&other, NULL, rank, (void *)1L);
    rank((void *)0L);
    return pthread_join(other, NULL);
}
