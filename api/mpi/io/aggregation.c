/* The span that a call touches is cut into one domain for each aggregator, and a domain into windows of
 * cb_buffer_size bytes. An aggregator holds one window at a time, and skips those that nobody wants.
 * The ranks go through rounds:
 *
 *     all ranks     allreduce: for each aggregator, its next window, and how many ranks have data there
 *     aggregator    if the window has changed: writes the old one out, or reads the new one in
 *     each of those ranks   --a list of parts-->   aggregator
 *                           <--------data------>
 *
 * A part is a strided series of blocks, so a regular view takes a few however short its blocks are. A rank
 * lists at most MOST_PARTS in a round, and packs at most a window's worth of data. If it has more, the next
 * round has the same window. So no memory depends on the size of the data or on the number of ranks, and
 * a rank exchanges messages only with the aggregators that have its data.
 *
 * A rank starts all its own sends and receives before it serves others, so no two ranks wait for each other.
 * An aggregator writes only the bytes that it was sent, and never the holes between them. */
#include "api/mpi/io/aggregation.h"

#include "runtime/base/numbers.h"

#include <stdlib.h>

enum {
    MOST_PARTS = 4096,
    /* A window should stay in the cache on one host, and make long requests to a parallel file system. */
    BUFFER_ON_ONE_HOST = 1 << 20,
    BUFFER_ON_HOSTS = 8 << 20,
    /* Runs of this length are moved by their own ranks. */
    LONG_RUN_ON_ONE_HOST = 32 << 10,
    LONG_RUN_ON_HOSTS = 1 << 20,
    /* On one host, ranks sieve for themselves if that reads no more than this many times their data. */
    MOST_SIEVED_EXCESS = 4,
    /* Ranks read contiguous data themselves if, on average, this many want each byte. */
    SHARED_READERS = 4,
    FEWEST_AGGREGATORS = 4,
};
enum { TAG_PARTS, TAG_DATA };

#define NO_WINDOW INT64_MAX
#define FAILED_WINDOW (-1) /* wins the allreduce, and so stops all ranks */

/* What ranks want next of one aggregator. */
struct demand {
    int64_t window;       /* counts from the start of the file */
    MPI_Offset low, high; /* the positions between which their data in it lies */
    int64_t ranks;
};

/* This rank's data in one domain, as indices of its region. */
struct share {
    size_t next, window_end, end;
    int64_t window;   /* that `next` lies in */
    size_t in_flight; /* bytes from `next` on, in this round */
    char *packed;     /* where those are in memory */
};

/* What a file keeps. Only one of its collective calls runs at a time, so that call's state is here too. */
struct aggregation {
    int ranks[MOST_AGGREGATORS]; /* the first of each host, then the second of each, and so on */

    int count; /* of the aggregators that this call uses */
    int mine;  /* this rank's index among them, or -1 */
    size_t window_bytes;
    void *memory; /* holds the five buffers below */
    struct demand demands[MOST_AGGREGATORS];

    struct share shares[MOST_AGGREGATORS];
    rcoll_request *requests[MOST_AGGREGATORS][2]; /* by tag */
    rcoll_layout_part *own_parts;
    char *staging; /* for memory with gaps */

    struct demand held; /* `high` is lower if the file ends in the window */
    char *window;       /* starts at held.low */
    uint64_t *covered;  /* a bit for each byte of the window that has been written */
    rcoll_layout_part *their_parts;
    int64_t unserved; /* ranks, in this round */
};

static operation_step begin_round, serve_next;

/* ---- The aggregator's side ---- */

static void cover(uint64_t *bits, size_t first, size_t count)
{
    size_t word = first / 64, last = (first + count - 1) / 64;
    uint64_t head = ~UINT64_C(0) << first % 64, tail = ~UINT64_C(0) >> (63 - (first + count - 1) % 64);
    if (word == last) {
        bits[word] |= head & tail;
        return;
    }
    bits[word] |= head;
    while (++word < last)
        bits[word] = ~UINT64_C(0);
    bits[last] |= tail;
}

/* The first bit from `from` on that has this value, or `end`. */
static size_t find_bit(const uint64_t *bits, size_t from, size_t end, bool value)
{
    for (; from < end; from = (from | 63) + 1) {
        uint64_t matches = (value ? bits[from / 64] : ~bits[from / 64]) >> from % 64;
        if (matches)
            return rcoll_min(from + (size_t)__builtin_ctzll(matches), end);
    }
    return end;
}

static bool write_window(struct file *file, const struct aggregation *state)
{
    const struct demand *held = &state->held;
    size_t bytes = (size_t)(held->high - held->low);
    if (!rcoll_mpi_file_lock(file, held->low, held->high, true))
        return false;
    bool ok = true;
    for (size_t run = 0, end; ok && run < bytes; run = find_bit(state->covered, end, bytes, true)) {
        end = find_bit(state->covered, run, bytes, false);
        ok = rcoll_mpi_file_write(file, state->window + run, end - run, held->low + (MPI_Offset)run);
    }
    return rcoll_mpi_file_unlock(file, held->low, held->high, ok);
}

static bool read_window(struct file *file, struct aggregation *state)
{
    MPI_Offset low = state->held.low, high = state->held.high;
    size_t bytes = (size_t)(high - low);
    bool ok = rcoll_mpi_file_lock(file, low, high, false) &&
              rcoll_mpi_file_unlock(file, low, high, rcoll_mpi_file_read(file, state->window, &bytes, low));
    state->held.high = ok ? low + (MPI_Offset)bytes : low;
    return ok;
}

static void change_window(struct operation *operation, struct aggregation *state)
{
    const struct demand *wanted = &state->demands[state->mine];
    bool writing = operation->transfer.writing;
    if (wanted->window == state->held.window)
        return;
    if (writing && state->held.window != NO_WINDOW)
        rcoll_mpi_operation_note(operation, write_window(operation->file, state));
    state->held = *wanted;
    if (wanted->window == NO_WINDOW)
        return;
    if (writing)
        memset(state->covered, 0, rcoll_divide_up((size_t)(wanted->high - wanted->low), 64) * 8);
    else
        rcoll_mpi_operation_note(operation, read_window(operation->file, state));
}

/* Cuts a list off at the end of the file. Returns its new length, which may be one more. */
static size_t cut_parts(rcoll_layout_part *parts, size_t count, MPI_Offset end)
{
    for (size_t i = 0; i < count; i++) {
        rcoll_layout_part *part = &parts[i];
        MPI_Offset room = end - part->offset - (MPI_Offset)part->length; /* after its first block */
        if (room >= (MPI_Offset)(part->count - 1) * part->stride)
            continue;
        part->count = room < 0 ? 0 : (size_t)(room / part->stride) + 1;
        MPI_Offset rest = part->offset + (MPI_Offset)part->count * part->stride;
        part[1] = (rcoll_layout_part){.offset = rest, .count = rest < end, .length = (size_t)(end - rest)};
        return i + 2;
    }
    return count;
}

static void move_their_data(struct operation *operation)
{
    struct aggregation *state = operation->file->aggregation;
    rcoll_status status = {0};
    if (!rcoll_mpi_operation_collect(operation, &status) || status.bytes == 0) {
        await_request(operation, serve_next);
        return;
    }
    bool writing = operation->transfer.writing;
    rcoll_layout_part *parts = state->their_parts;
    size_t count = status.bytes / sizeof *parts;
    if (!writing)
        count = cut_parts(parts, count, state->held.high);

    /* With no layout the data must still move, or its rank would wait. None of it reaches the file. */
    rcoll_layout *layout = NULL;
    bool ok = rcoll_mpi_operation_note(operation, native_ok(rcoll_layout_create(parts, count, 0, &layout)));
    char *base = ok ? add_offset(state->window, -state->held.low) : state->window;
    size_t elements = ok ? 1 : writing * (size_t)(state->held.high - state->held.low);
    rcoll_comm *comm = operation->file->comm->native;
    int result = writing ? rcoll_recv_layout(base, elements, layout, status.source, TAG_DATA, comm,
                                             RCOLL_NONBLOCKING, NULL, &operation->request)
                         : rcoll_send_layout(base, elements, layout, status.source, TAG_DATA, comm,
                                             RCOLL_NONBLOCKING, &operation->request);
    rcoll_mpi_operation_note_native(operation, result);
    rcoll_layout_free(&layout);

    for (const rcoll_layout_part *part = parts; writing && part < parts + count; part++)
        for (size_t i = 0, at = (size_t)(part->offset - state->held.low); i < part->count; i++)
            cover(state->covered, at + i * (size_t)part->stride, part->length);
    await_request(operation, serve_next);
}

/* ---- Each rank's side ---- */

static void start_own_data(struct operation *operation, struct aggregation *state)
{
    const struct file_transfer *transfer = &operation->transfer;
    const struct native_buffer *memory = &transfer->memory;
    const struct comm *comm = operation->file->comm;
    size_t parts_used = 0, staged = 0;
    /* Ranks begin at different aggregators, so that all have work when budgets run out. */
    for (int turn = 0; turn < state->count && !operation->broken; turn++) {
        int index = (comm->rank + turn) % state->count, aggregator = state->ranks[index];
        struct share *share = &state->shares[index];
        rcoll_request **requests = state->requests[index];
        if (share->window == NO_WINDOW || share->window != state->demands[index].window)
            continue;
        rcoll_layout_part *parts = state->own_parts + parts_used;
        size_t count = MOST_PARTS - parts_used, bytes = share->window_end - share->next;
        if (memory->layout)
            bytes = rcoll_min(bytes, state->window_bytes - staged);
        rcoll_mpi_region_list(&transfer->region, share->next, &bytes, parts, &count);
        parts_used += count;
        int result = rcoll_isend(parts, count * sizeof *parts, RCOLL_BYTE, aggregator, TAG_PARTS,
                                 comm->native, &requests[TAG_PARTS]);
        if (!rcoll_mpi_operation_note_native(operation, result) || bytes == 0)
            continue;

        share->in_flight = bytes;
        share->packed = memory->layout ? state->staging + staged : memory->base + share->next;
        staged += bytes;
        if (transfer->writing && memory->layout)
            rcoll_pack(memory->base, memory->layout, share->next, share->packed, bytes);
        if (transfer->writing)
            result = rcoll_isend(share->packed, bytes, RCOLL_BYTE, aggregator, TAG_DATA, comm->native,
                                 &requests[TAG_DATA]);
        else
            result = rcoll_irecv(share->packed, bytes, RCOLL_BYTE, aggregator, TAG_DATA, comm->native,
                                 &requests[TAG_DATA]);
        rcoll_mpi_operation_note_native(operation, result);
    }
}

static void finish_own_data(struct operation *operation)
{
    struct aggregation *state = operation->file->aggregation;
    struct file_transfer *transfer = &operation->transfer;
    const struct native_buffer *memory = &transfer->memory;
    for (int index = 0; index < state->count; index++) {
        struct share *share = &state->shares[index];
        rcoll_status statuses[2];
        if (!state->requests[index][TAG_PARTS] ||
            !rcoll_mpi_operation_note_native(operation, rcoll_wait_all(state->requests[index], 2, statuses)))
            continue;
        size_t moved = transfer->writing ? share->in_flight : statuses[TAG_DATA].bytes;
        if (!transfer->writing && memory->layout)
            rcoll_unpack(memory->base, memory->layout, share->next, share->packed, moved);
        if (moved < share->in_flight) {
            transfer->moved = rcoll_min(transfer->moved, share->next + moved);
            share->end = share->next;
        } else {
            share->next += moved;
        }
        share->in_flight = 0;
    }
    begin_round(operation);
}

/* ---- Rounds ---- */

static void serve_next(struct operation *operation)
{
    struct aggregation *state = operation->file->aggregation;
    if (rcoll_mpi_operation_collect(operation, NULL) && state->unserved-- > 0) {
        int result =
            rcoll_irecv(state->their_parts, MOST_PARTS * sizeof *state->their_parts, RCOLL_BYTE,
                        RCOLL_ANY_SOURCE, TAG_PARTS, operation->file->comm->native, &operation->request);
        rcoll_mpi_operation_note_native(operation, result);
        await_request(operation, move_their_data);
        return;
    }
    operation->awaited = (rcoll_request **)state->requests;
    operation->awaited_count = 2 * (size_t)state->count;
    operation->next = finish_own_data;
}

static void end_rounds(struct operation *operation)
{
    free(operation->file->aggregation->memory);
    rcoll_mpi_operation_conclude(operation);
}

static void run_round(struct operation *operation)
{
    struct aggregation *state = operation->file->aggregation;
    if (!rcoll_mpi_operation_collect(operation, NULL) || state->demands[0].window == FAILED_WINDOW) {
        end_rounds(operation);
        return;
    }
    bool wanted = false;
    for (int index = 0; index < state->count; index++)
        wanted |= state->demands[index].window != NO_WINDOW;
    start_own_data(operation, state);
    state->unserved = 0;
    if (state->mine >= 0) {
        change_window(operation, state);
        state->unserved = state->demands[state->mine].ranks;
    }
    if (wanted)
        serve_next(operation);
    else
        end_rounds(operation);
}

static struct demand next_demand(const struct region *region, struct share *share, size_t window_bytes)
{
    share->window = NO_WINDOW;
    if (share->next == share->end)
        return (struct demand){.window = NO_WINDOW};
    MPI_Offset low = rcoll_mpi_region_position(region, share->next);
    share->window = low / (MPI_Offset)window_bytes;
    if (share->window_end <= share->next) {
        size_t room = rcoll_min(window_bytes - (size_t)low % window_bytes, (size_t)(region->high - low));
        share->window_end = rcoll_mpi_region_index(region, share->next, low + (MPI_Offset)room);
    }
    return (struct demand){share->window, low, rcoll_mpi_region_position(region, share->window_end - 1) + 1,
                           1};
}

static void combine_demands(const void *left, void *right, size_t count, void *unused)
{
    (void)unused;
    for (size_t at = 0; at < count * sizeof(struct demand); at += sizeof(struct demand)) {
        struct demand a, b;
        memcpy(&a, (const char *)left + at, sizeof a);
        memcpy(&b, (char *)right + at, sizeof b);
        if (a.window == b.window)
            b = (struct demand){a.window, a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high,
                                a.ranks + b.ranks};
        memcpy((char *)right + at, a.window < b.window ? &a : &b, sizeof b);
    }
}

static void begin_round(struct operation *operation)
{
    struct aggregation *state = operation->file->aggregation;
    if (operation->broken) {
        end_rounds(operation);
        return;
    }
    for (int index = 0; index < state->count; index++)
        state->demands[index] =
            next_demand(&operation->transfer.region, &state->shares[index], state->window_bytes);
    if (operation->failure.error_class != MPI_SUCCESS)
        state->demands[0].window = FAILED_WINDOW;
    rcoll_mpi_operation_reduce(operation, state->demands, (size_t)state->count * sizeof *state->demands,
                               operation->file->combine_demands, run_round);
}

/* ---- Starting a call ---- */

static void divide_into_domains(const struct operation *operation, struct aggregation *state)
{
    const struct file *file = operation->file;
    const struct region *region = &operation->transfer.region;
    size_t window_bytes = state->window_bytes = (size_t)file->hints.buffer_bytes;
    size_t first = (size_t)operation->opening.low / window_bytes;
    size_t windows = rcoll_divide_up((size_t)operation->opening.high, window_bytes) - first;
    size_t count = rcoll_min(windows, (size_t)file->hints.aggregators);
    state->count = (int)count;
    state->mine = -1;
    for (size_t index = 0, next = 0; index < count; index++) {
        first += windows / count + (index < windows % count);
        size_t limit = rcoll_min(first * window_bytes, (size_t)operation->opening.high);
        size_t end = rcoll_mpi_region_index(region, next, (MPI_Offset)limit);
        state->shares[index] = (struct share){.next = next, .end = end};
        next = end;
        if (state->ranks[index] == file->comm->rank)
            state->mine = (int)index;
    }
}

static bool allocate_buffers(const struct operation *operation, struct aggregation *state)
{
    const struct file_transfer *transfer = &operation->transfer;
    size_t span = (size_t)(operation->opening.high - operation->opening.low);
    size_t window = state->mine < 0 ? 0 : rcoll_round_up(rcoll_min(span, state->window_bytes), 64);
    size_t staging = transfer->memory.layout ? rcoll_min(transfer->region.bytes, state->window_bytes) : 0;
    size_t parts = 2 * MOST_PARTS + 1; /* cut_parts may add one */
    size_t bytes = parts * sizeof(rcoll_layout_part) + window / 8 + window + staging;
    state->memory = malloc(bytes);
    if (!state->memory)
        return FAIL(MPI_ERR_NO_MEM, "cannot allocate %zu bytes for collective buffering", bytes);
    state->own_parts = state->memory;
    state->their_parts = state->own_parts + MOST_PARTS;
    state->covered = (uint64_t *)(state->own_parts + parts);
    state->window = (char *)state->covered + window / 8;
    state->staging = state->window + window;
    return true;
}

/* All ranks must decide alike, so this uses only values that they share. */
static bool aggregation_pays(const struct operation *operation)
{
    const struct file *file = operation->file;
    const struct opening *all = &operation->opening;
    /* In atomic mode each rank's whole transfer must happen at once. */
    if (!file->aggregation || file->atomic || all->descends || all->bytes == 0)
        return false;
    if (file->hints.buffering != BUFFERING_AUTOMATIC)
        return file->hints.buffering == BUFFERING_ALWAYS;
    if (all->ranks_with_data == 1)
        return false;
    /* If all ranks read one header, its aggregator would connect to each and send it a copy in turn. The
     * hosts' page caches share it for less. */
    bool has_holes = all->spans > all->bytes;
    if (!operation->transfer.writing && !has_holes &&
        all->bytes / SHARED_READERS >= (uint64_t)(all->high - all->low))
        return false;
    if (file->hosts > 1)
        return all->bytes / all->runs < LONG_RUN_ON_HOSTS;
    if (!operation->transfer.writing && all->spans / MOST_SIEVED_EXCESS <= all->bytes)
        return false;
    return has_holes && all->bytes / all->runs < LONG_RUN_ON_ONE_HOST;
}

static void move_data(struct operation *operation)
{
    if (!aggregation_pays(operation)) {
        rcoll_mpi_operation_note(operation, rcoll_mpi_file_transfer(&operation->transfer));
        rcoll_mpi_operation_conclude(operation);
        return;
    }
    struct aggregation *state = operation->file->aggregation;
    divide_into_domains(operation, state);
    rcoll_mpi_operation_note(operation, allocate_buffers(operation, state));
    state->held.window = NO_WINDOW;
    operation->transfer.moved = operation->transfer.region.bytes;
    begin_round(operation);
}

void rcoll_mpi_aggregation_offer(struct operation *operation)
{
    const struct region *region = &operation->transfer.region;
    struct opening *opening = &operation->opening;
    operation->work = move_data;
    if (region->bytes == 0)
        return;
    opening->low = region->low;
    opening->high = region->high;
    opening->bytes = region->bytes;
    opening->spans = (uint64_t)(region->high - region->low);
    opening->runs = region->layout ? rcoll_divide_up(region->bytes, operation->file->view.run_bytes) : 1;
    opening->ranks_with_data = 1;
    opening->descends = !region->ascending;
}

/* ---- Choosing the aggregators ---- */

static bool choose_aggregators(struct file *file)
{
    const struct comm *comm = file->comm;
    int last_leader = 0;
    for (int rank = 0; rank < comm->size; rank++)
        last_leader = (int)rcoll_max((size_t)last_leader, (size_t)rcoll_host_leader(comm->native, rank));
    int *places = rcoll_mpi_allocate((size_t)comm->size + (size_t)last_leader + 1, sizeof *places);
    if (!places)
        return false;
    int *ranks_on_host = places + comm->size;
    for (int rank = 0; rank < comm->size; rank++) {
        places[rank] = ranks_on_host[rcoll_host_leader(comm->native, rank)]++;
        file->hosts += places[rank] == 0;
    }
    int wanted = (int)rcoll_min((size_t)comm->size, MOST_AGGREGATORS);
    for (int place = 0, chosen = 0; chosen < wanted; place++)
        for (int rank = 0; rank < comm->size && chosen < wanted; rank++)
            if (places[rank] == place)
                file->aggregation->ranks[chosen++] = rank;
    free(places);
    return true;
}

bool rcoll_mpi_aggregation_prepare(struct file *file)
{
    size_t ranks = (size_t)file->comm->size;
    if (ranks == 1) {
        file->hosts = 1;
    } else {
        file->aggregation = rcoll_mpi_allocate(1, sizeof *file->aggregation);
        if (!file->aggregation || !choose_aggregators(file) ||
            !native_ok(rcoll_op_create(combine_demands, sizeof(struct demand), NULL, &file->combine_demands)))
            return false;
    }
    size_t aggregators = rcoll_max((size_t)file->hosts, rcoll_min(ranks, FEWEST_AGGREGATORS));
    file->hints.aggregators = (int16_t)rcoll_min(aggregators, MOST_AGGREGATORS);
    file->hints.buffer_bytes = file->hosts > 1 ? BUFFER_ON_HOSTS : BUFFER_ON_ONE_HOST;
    return true;
}
