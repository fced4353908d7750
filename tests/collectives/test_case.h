/* One collective call with known data, checked byte for byte, with its guards and its input. */
#pragma once

#include "tests/collectives/reduction.h"

enum { COLLECTIVES = RCOLL_NEIGHBORS + 1, FORMS = RCOLL_PERSISTENT + 1 };

const char *collective_name(rcoll_collective collective);
bool collective_reduces(rcoll_collective collective);
bool collective_has_root(rcoll_collective collective);
bool collective_works_in_place(rcoll_collective collective);
/* Whether some rank's buffer has a block for every rank. */
bool collective_has_blocks(rcoll_collective collective);

/* Equal on all ranks. The seed decides data, alignments, variable counts and displacements. */
struct test_case_spec {
    rcoll_comm *comm;
    rcoll_collective collective;
    rcoll_form form;
    int root;
    bool in_place;
    size_t count;               /* elements in a block; variable counts lie between 0 and this */
    struct reduction reduction; /* data that is only moved takes just its type */
    uint64_t seed;
    const char *algorithm; /* for the failure message; may be NULL */
};

struct block {
    int peer;
    size_t count, displacement; /* in elements */
    uint64_t key;               /* of its pattern */
};

/* A buffer and the blocks in it. */
struct side {
    struct buffer buffer;
    struct block *blocks;
    int block_count;
    bool end_to_end;
};

struct test_case {
    struct test_case_spec spec;
    int rank, size;
    bool in_place; /* on this rank */
    struct side input, output;
    uint64_t runs;
    rcoll_request *request;
    char label[256];
};

/* Makes the buffers, and the request if it is persistent. */
void test_case_open(struct test_case *test, const struct test_case_spec *spec);
/* Starts a run with new data. */
void test_case_start(struct test_case *test);
/* Waits for the run and checks it. */
void test_case_finish(struct test_case *test);
void test_case_close(struct test_case *test);
/* All four, with two runs if it is persistent. */
void test_case_run(const struct test_case_spec *spec);

/* Calls the function that the spec names. */
int test_case_call(struct test_case *test);
