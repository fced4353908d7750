/* A program of two ranks that tests the registration cache. Both do the same things to their memory. */
#pragma once

#include "tests/support/reports.h"

#include <sys/mman.h>

enum {
    PAGE = 4096,
    MESSAGE = 64 << 10, /* just enough for the cache, when it is sent synchronously */
    BUFFER = 160 << 10, /* half of it is above the eager limit */
    MAPPING = 2 * BUFFER,
    READ_WRITE = PROT_READ | PROT_WRITE,
    ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS,
};

extern int rank;

/* ---- Moving data. Each call moves values that were never used before, and checks them. ---- */

void fill(char *data, size_t bytes, uint64_t seed);
void verify(const char *data, size_t bytes, uint64_t seed);
/* The same sequence on both ranks. */
uint64_t next_seed(void);
void send_from(int sender, char *data, size_t bytes);

/* Rank 0's buffer is the source and rank 1's the destination; in an allreduce each is both. */
typedef void use_buffer(char *data);
use_buffer use_in_message, use_in_bcast, use_in_allreduce;

/* Repeats the use until the cache has served it on both ranks. One try may meet a busy reader, or a refusal
 * that is remembered from an earlier mapping. */
void prime(use_buffer *use, char *data);

/* ---- Memory ---- */

/* A mapping with no neighbours, far from where the kernel puts others. So a hole that is made in it stays. */
char *map_apart(size_t bytes);
void map_at(char *address, size_t bytes, int flags);
void in_another_thread(void (*function)(char *data), char *data);
/* What the kernel has pinned for this process, in bytes. */
long pinned_bytes(void);

/* Each replaces or disturbs the pages of the first BUFFER bytes of a MAPPING, and leaves those usable. */
struct change {
    const char *name;
    void (*apply)(char *data);
    bool needs_one_mapping; /* which must be private and anonymous */
};
extern const struct change changes[];
extern const size_t change_count;

/* ---- Steps, which the command line names ---- */

void step_changes(void), step_allocator(void), step_stacks(void), step_files(void), step_fork(void);
void step_zero_page(void), step_persistent(void), step_own_calls(void), step_mix(void);
void step_reuse(void), step_rights(void), step_sweep(void), step_file_reads(void);
void step_byte_bound(void), step_region_bound(void), step_memlock(void), step_staged(void);
/* These come before init. */
void refuse_userfaultfd(void), lower_memlock(void), open_userfaultfd(void);
