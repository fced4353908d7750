#include "tests/collectives/scenario.h"

#include <malloc.h>
#include <stdlib.h>
#include <time.h>

enum { GUARD_BYTES = 128, NOISE = 0xa5, MAX_OPTIONS = 32 };

int world_rank, world_size;

static char **options;
static int option_count;
static bool option_read[MAX_OPTIONS];
static bool registered_memory;

const char *option_text(const char *name, const char *fallback)
{
    size_t length = strlen(name);
    for (int i = 0; i < option_count; i++)
        if (strncmp(options[i], name, length) == 0 && options[i][length] == '=') {
            option_read[i] = true;
            return options[i] + length + 1;
        }
    return fallback;
}

size_t option_number(const char *name, size_t fallback)
{
    static const char units[] = "KMG";
    const char *text = option_text(name, NULL);
    if (!text)
        return fallback;
    char *end;
    size_t value = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    CHECK_THAT(end != text && !end[unit != NULL], "%s=%s is not a number", name, text);
    return unit ? value << 10 * (unit - units + 1) : value;
}

bool list_has(const char *list, const char *word)
{
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
    }
    return false;
}

static void check_paths(const char *wanted)
{
    static const char *const paths[] = {"shm", "rdma", "tcp"};
    for (size_t i = 0; wanted && world_size > 1 && i < LENGTH(paths); i++) {
        int32_t used = 0;
        for (int peer = 0; peer < world_size; peer++)
            used |= strcmp(rcoll_path(RCOLL_WORLD, peer), paths[i]) == 0;
        CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &used, 1, RCOLL_INT32, RCOLL_MAX, RCOLL_WORLD));
        CHECK_THAT(used == list_has(wanted, paths[i]), "the paths should be %s, but %s is %s", wanted,
                   paths[i], used ? "used" : "unused");
    }
}

static void run_scenario(const char *name, const struct scenario *scenarios)
{
    find_scenario(scenarios, name)->run();
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    if (world_rank == 0)
        printf("passed %s\n", name);
    fflush(stdout);
}

int run_scenarios(int argc, char **argv, const struct scenario *scenarios)
{
    if (argc < 2 || argc > MAX_OPTIONS) {
        fprintf(stderr, "usage: %s SCENARIO[,SCENARIO...] [OPTION=VALUE...]\nscenarios:", argv[0]);
        for (size_t i = 0; scenarios[i].name; i++)
            fprintf(stderr, " %s", scenarios[i].name);
        fputc('\n', stderr);
        return 2;
    }
    /* Fresh pages for every buffer would cost more than the calls under test. */
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 256 * MIB);
    options = argv + 2;
    option_count = argc - 2;
    registered_memory = strcmp(option_text("memory", "malloc"), "rcoll") == 0;

    CHECK_OK(option_number("threads", 0) ? rcoll_init_threads(RCOLL_THREADS_MULTIPLE) : rcoll_init());
    world_rank = rcoll_rank(RCOLL_WORLD);
    world_size = rcoll_size(RCOLL_WORLD);
    check_paths(option_text("paths", NULL));
    for (char *rest = argv[1], *name; (name = strsep(&rest, ","));)
        run_scenario(name, scenarios);
    for (int i = 0; world_rank == 0 && i < option_count; i++)
        CHECK_THAT(option_read[i], "no scenario takes %s", options[i]);
    CHECK_OK(rcoll_finalize());
    return 0;
}

void *allocate(size_t count, size_t element_bytes)
{
    void *memory = calloc(count ? count : 1, element_bytes);
    CHECK(memory);
    return memory;
}

void pause_ms(int milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L}, NULL);
}

uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t bits = a * 0x9e3779b97f4a7c15 + b + 1;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

size_t draw_below(uint64_t *state, size_t bound)
{
    *state = mix(*state, bound);
    return *state % bound;
}

static const uint64_t pattern_step = 0xd1342543de82ef95;

void pattern_fill(void *data, size_t bytes, uint64_t key)
{
    uint64_t word = mix(key, 0);
    size_t at = 0;
    for (; at + sizeof word <= bytes; at += sizeof word, word += pattern_step)
        memcpy((char *)data + at, &word, sizeof word);
    if (at < bytes)
        memcpy((char *)data + at, &word, bytes - at);
}

bool pattern_holds(const void *data, size_t bytes, uint64_t key)
{
    uint64_t word = mix(key, 0);
    size_t at = 0;
    for (; at + sizeof word <= bytes; at += sizeof word, word += pattern_step)
        if (memcmp((const char *)data + at, &word, sizeof word) != 0)
            return false;
    return at == bytes || memcmp((const char *)data + at, &word, bytes - at) == 0;
}

size_t threshold(size_t index)
{
    /* Every power of two is one. The others are the data in a shared-memory cell, and a full ring of cells.
     */
    static const size_t others[] = {320, 21 * 320};
    size_t power = 1;
    for (size_t other = 0; power <= 64 * MIB; index--) {
        bool odd = other < LENGTH(others) && others[other] < power;
        if (index == 0)
            return odd ? others[other] : power;
        other += odd;
        power <<= !odd;
    }
    return 0;
}

static size_t block_bytes(const struct buffer *buffer)
{
    return buffer->lead + buffer->bytes + GUARD_BYTES;
}

struct buffer buffer_make(size_t bytes, size_t misalignment)
{
    struct buffer buffer = {.bytes = bytes, .lead = GUARD_BYTES + misalignment};
    void *block;
    if (registered_memory)
        CHECK_OK(rcoll_alloc(block_bytes(&buffer), &block));
    else
        block = malloc(block_bytes(&buffer));
    buffer.block = block;
    buffer.expected_block = malloc(block_bytes(&buffer));
    CHECK(buffer.block && buffer.expected_block);
    buffer.data = bytes ? buffer.block + buffer.lead : NULL;
    buffer.expected = buffer.expected_block + buffer.lead;
    return buffer;
}

void buffer_reset(struct buffer *buffer)
{
    memset(buffer->block, NOISE, block_bytes(buffer));
}

void buffer_remember(struct buffer *buffer)
{
    memcpy(buffer->expected_block, buffer->block, block_bytes(buffer));
}

void buffer_check(const struct buffer *buffer, const char *what)
{
    if (memcmp(buffer->block, buffer->expected_block, block_bytes(buffer)) == 0)
        return;
    size_t at = 0;
    while (buffer->block[at] == buffer->expected_block[at])
        at++;
    check_failed(__FILE__, __LINE__, "world rank %d, %s: byte %td of %zu is %#x, not %#x", world_rank, what,
                 (ptrdiff_t)(at - buffer->lead), buffer->bytes, (unsigned char)buffer->block[at],
                 (unsigned char)buffer->expected_block[at]);
}

void buffer_free(struct buffer *buffer)
{
    if (registered_memory)
        CHECK_OK(rcoll_free(buffer->block));
    else
        free(buffer->block);
    free(buffer->expected_block);
}
