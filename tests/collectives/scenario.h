/* The frame of a rank program that runs several scenarios in one job:
 *
 *     PROGRAM SCENARIO[,SCENARIO...] [OPTION=VALUE...]
 *
 * Options for all: seed=N; threads=1 for RCOLL_THREADS_MULTIPLE; memory=rcoll for buffers from
 * rcoll_alloc; paths=shm,tcp to demand that exactly those paths carry the job. */
#pragma once

#include "rcoll_ext.h"
#include "tests/support/heap.h"
#include "tests/support/reports.h"
#include "tests/support/scenario.h"

#include <string.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

extern int world_rank, world_size;

/* Rank 0 prints "passed NAME" after each. */
int run_scenarios(int argc, char **argv, const struct scenario *scenarios);

const char *option_text(const char *name, const char *fallback);
/* Takes K, M and G. */
size_t option_number(const char *name, size_t fallback);
bool list_has(const char *list, const char *word);

void *allocate(size_t count, size_t element_bytes);
void pause_ms(int milliseconds);

uint64_t mix(uint64_t a, uint64_t b);
size_t draw_below(uint64_t *state, size_t bound);

/* Bytes that depend on `key` and on their position, and do not repeat. */
void pattern_fill(void *data, size_t bytes, uint64_t key);
bool pattern_holds(const void *data, size_t bytes, uint64_t key);

/* Lengths in bytes at which a protocol or an algorithm changes, in rising order. 0 ends them. */
size_t threshold(size_t index);

/* Memory between guard bytes, with a second copy that says what all of it should hold. */
struct buffer {
    char *data; /* NULL if it is empty */
    char *expected;
    size_t bytes;
    size_t lead;
    char *block, *expected_block;
};

struct buffer buffer_make(size_t bytes, size_t misalignment);
/* Overwrites it with noise. */
void buffer_reset(struct buffer *buffer);
/* Expects what it holds now. */
void buffer_remember(struct buffer *buffer);
/* Ends the rank, naming the first wrong byte. */
void buffer_check(const struct buffer *buffer, const char *what);
void buffer_free(struct buffer *buffer);
