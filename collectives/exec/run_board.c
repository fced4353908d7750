/* Runs an exchange step on a board; runtime/transport/shm/board.h has the protocol. The data is cut into
 * rounds of one slot each, so that it stays in cache, and a reduction reads its operands straight from the
 * writers' slots. */
#include "collectives/exec/run_board.h"

#include "collectives/exec/failure.h"
#include "runtime/base/copy.h"
#include "runtime/base/counters.h"
#include "runtime/message/progress.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum {
    TILE_BYTES = 2 << 10,
    SHORTEST_ROUND = 16 << 10,
    ROUNDS_WANTED = 8, /* readers idle during the first round, so long data gets several */
    SHORTEST_PAIRWISE = 1 << 10,
    /* How much of a coming slot is prefetched for writing. More would delay a rank that has data to read. */
    PREPARED_BYTES = 10 * RCOLL_LINE,
    PREPARED_WHEN_IDLE = 96 * RCOLL_LINE,
    SPINS = 1024,
};

/* The data that this rank writes for one rank, or reads from one. That rank may be itself. */
struct piece {
    struct rcoll_span span;
    struct rcoll_area *area;   /* the other's; NULL for itself */
    size_t offset;             /* in the writer's slot */
    size_t pairwise_offset[2]; /* of the pair's buffers, in this rank's area and in the other's */
    int rank;
};

struct rcoll_board_step {
    struct piece *outgoing, *incoming;
    int outgoing_count, incoming_count;
    int own_index; /* in `incoming`, or RCOLL_OUTSIDE */
    const char **operands;
    struct rcoll_team readers; /* of what this rank writes */
    struct rcoll_span own, result;
    size_t rounds, round_bytes;
    size_t prepared_bytes; /* of a coming slot, on the guess that calls repeat */
    bool writes, combines, pairwise;
    bool hears_all; /* this rank reads from every member; see end_exchange */
    bool drains;    /* see rcoll_board_drain_stores */
};

/* ---- Laying out ---- */

/* An area has a pairwise buffer for every member but its owner. */
static void find_pairwise_buffers(struct piece *piece, const struct rcoll_board_step *step,
                                  const struct rcoll_board *board, int me, int other)
{
    size_t buffer_bytes = step->pairwise ? rcoll_board_pairwise_bytes(board) : 0;
    piece->pairwise_offset[0] = (size_t)(other - (other > me)) * buffer_bytes;
    piece->pairwise_offset[1] = (size_t)(me - (me > other)) * buffer_bytes;
}

static void size_rounds(struct rcoll_board_step *step, const struct rcoll_board *board,
                        const struct rcoll_exchange *exchange)
{
    size_t shares = exchange->personalized ? (size_t)exchange->readers.size : 1;
    size_t most = board->slot_bytes / shares / RCOLL_LINE * RCOLL_LINE;
    bool everyone = exchange->writers.size == board->members && exchange->readers.size == board->members;
    step->pairwise = everyone && (exchange->personalized || board->members == 2) &&
                     exchange->longest >= SHORTEST_PAIRWISE && !rcoll_job.crowded;
    if (step->pairwise)
        most = rcoll_board_pairwise_bytes(board);
    else if (!everyone && !rcoll_job.crowded)
        most = rcoll_min(
            most, rcoll_max(SHORTEST_ROUND, exchange->longest / ROUNDS_WANTED / RCOLL_LINE * RCOLL_LINE));
    step->round_bytes = rcoll_min(most, rcoll_round_up(exchange->longest, 8));
    step->rounds = exchange->longest ? rcoll_divide_up(exchange->longest, step->round_bytes) : 1;
}

static void lay_out(struct rcoll_board_step *step, struct rcoll_run *run,
                    const struct rcoll_exchange *exchange)
{
    const struct rcoll_board *board = run->board;
    const struct rcoll_team *writers = &exchange->writers;
    const struct rcoll_team *readers = &exchange->readers;
    size_rounds(step, board, exchange);
    /* A non-blocking call may write before earlier ones have finished; see publish_for_later_requests. */
    step->hears_all = writers->size == board->members && readers->me != RCOLL_OUTSIDE &&
                      run->signature.form != RCOLL_NONBLOCKING;
    size_t stride = exchange->personalized ? step->round_bytes : 0;
    size_t slot_bytes = rcoll_max(step->round_bytes, (size_t)readers->size * stride);
    bool fits_inline = slot_bytes <= RCOLL_SLOT_INLINE_BYTES;
    size_t start = fits_inline ? offsetof(struct rcoll_slot, inline_data) : offsetof(struct rcoll_slot, data);
    step->writes = writers->me != RCOLL_OUTSIDE;
    step->readers = step->writes ? *readers : rcoll_team_without_me(0);
    step->drains =
        step->rounds == 1 && readers->me != RCOLL_OUTSIDE && writers->size > 1 && !rcoll_job.crowded;
    step->combines = exchange->combine && writers->size > 1;
    step->result = exchange->target.whole;
    bool idles = readers->me == RCOLL_OUTSIDE || writers->size == 1;
    step->prepared_bytes = rcoll_min(start + slot_bytes, idles ? PREPARED_WHEN_IDLE : PREPARED_BYTES);
    step->outgoing =
        rcoll_plan_allocate(&run->plan, (size_t)readers->size + (size_t)writers->size, sizeof(struct piece));
    step->operands = (const char **)rcoll_plan_allocate(&run->plan, (size_t)writers->size, sizeof(char *));
    step->own_index = readers->me == RCOLL_OUTSIDE ? RCOLL_OUTSIDE : writers->me;
    if (!step->outgoing)
        return;
    step->incoming = step->outgoing + readers->size;

    for (int reader = 0; step->writes && reader < readers->size; reader++) {
        if (reader == readers->me || (step->outgoing_count > 0 && !exchange->personalized))
            continue;
        struct piece *piece = &step->outgoing[step->outgoing_count++];
        *piece = (struct piece){.span = rcoll_block_at(&exchange->source, reader),
                                .area = board->areas[rcoll_member(readers, reader)],
                                .offset = start + (size_t)reader * stride};
        find_pairwise_buffers(piece, step, board, writers->me, reader);
    }
    for (int writer = 0; readers->me != RCOLL_OUTSIDE && writer < writers->size; writer++) {
        struct piece *piece = &step->incoming[step->incoming_count++];
        int rank = rcoll_member(writers, writer);
        *piece = (struct piece){.span = rcoll_block_at(&exchange->target, writer),
                                .area = writer == writers->me ? NULL : board->areas[rank],
                                .offset = start + (size_t)readers->me * stride,
                                .rank = rank};
        find_pairwise_buffers(piece, step, board, readers->me, writer);
        if (writer == writers->me)
            step->own = rcoll_block_at(&exchange->source, readers->me);
    }
}

int rcoll_run_prepare_board(struct rcoll_run *run)
{
    struct rcoll_plan *plan = &run->plan;
    if (plan->exchange_count > 0)
        run->board_steps = rcoll_plan_allocate(plan, (size_t)plan->exchange_count, sizeof *run->board_steps);
    for (int i = 0; run->board_steps && i < plan->exchange_count; i++)
        lay_out(&run->board_steps[i], run, &plan->exchanges[i]);
    return plan->error;
}

/* ---- Waiting ---- */

/* What a wait on the board is for: a rank's counter reaching a value. */
struct watch {
    rcoll_comm *comm;
    int rank;
    const _Atomic uint64_t *counter;
    uint64_t value;
};

static inline bool reached(const _Atomic uint64_t *counter, uint64_t value)
{
    /* Acquire: `sequence` is stored after its slot's data, and `finished` after the reads that it ends. */
    return atomic_load_explicit(counter, memory_order_acquire) >= value;
}

static bool watch_is_over(void *subject)
{
    const struct watch *watch = subject;
    struct rcoll_context *context = &watch->comm->context;
    int peer = context->members[watch->rank];
    if (reached(watch->counter, watch->value))
        return true;
    /* The news that a peer has gone comes after all that it wrote, so the counter will not move again. */
    if (rcoll_peer_is_gone(peer))
        rcoll_collective_peer_gone(watch->comm, peer);
    return context->collectives_error;
}

static struct rcoll_wait describe_watch(void *subject)
{
    const struct watch *watch = subject;
    struct rcoll_context *context = &watch->comm->context;
    return (struct rcoll_wait){rcoll_latest_collective(watch->comm), context, context->members[watch->rank]};
}

static RCOLL_OUT_OF_LINE bool await_long(rcoll_comm *comm, int rank, const _Atomic uint64_t *counter,
                                         uint64_t value)
{
    rcoll_wait_until(watch_is_over, describe_watch, &(struct watch){comm, rank, counter, value});
    return !comm->context.collectives_error;
}

static inline bool must_wait(const struct rcoll_run *run)
{
    return run->signature.form == RCOLL_BLOCKING;
}

/* Returns false if the context has failed. A request does not wait, and gets false for "not yet" too. */
static inline bool await(struct rcoll_run *run, int rank, const _Atomic uint64_t *counter, uint64_t value)
{
    if (reached(counter, value))
        return true;
    if (!must_wait(run)) {
        run->position.awaited = rank;
        return watch_is_over(&(struct watch){run->comm, rank, counter, value}) &&
               !run->comm->context.collectives_error;
    }
    /* A tight loop notices the write sooner than one that also polls the transports. */
    for (int spins = rcoll_job.crowded ? 0 : SPINS; spins > 0; spins--)
        if (reached(counter, value))
            return true;
    return await_long(run->comm, rank, counter, value);
}

/* Waits until the slot for a round is free, and notes up to which round this rank may write without asking
 * again. Only its own readers are asked, so a rank in a small group looks at no area outside the group. */
static bool await_free_slot(struct rcoll_run *run, uint64_t sequence)
{
    struct rcoll_board *board = run->board;
    uint64_t previous_use = sequence - RCOLL_BOARD_SLOTS;
    uint64_t slowest = sequence - 1;
    for (int i = board->reader_count - 1; i >= 0; i--) {
        int rank = board->readers[i];
        const struct rcoll_area *area = board->areas[rank];
        uint64_t last_to_read = board->last_to_read[rank];
        if (!await(run, rank, &area->finished, last_to_read < previous_use ? last_to_read : previous_use))
            return false;
        /* Acquire: as in `reached`. */
        uint64_t finished = atomic_load_explicit(&area->finished, memory_order_acquire);
        if (finished >= last_to_read) {
            board->last_to_read[rank] = 0;
            board->readers[i] = board->readers[--board->reader_count];
        } else if (finished < slowest) {
            slowest = finished;
        }
    }
    board->free_until = slowest + RCOLL_BOARD_SLOTS;
    return true;
}

static inline void note_readers(struct rcoll_board *board, const struct rcoll_board_step *step,
                                uint64_t sequence)
{
    for (int i = 0; i < step->readers.size; i++) {
        int rank = rcoll_member(&step->readers, i);
        if (i == step->readers.me)
            continue;
        if (!board->last_to_read[rank])
            board->readers[board->reader_count++] = rank;
        board->last_to_read[rank] = sequence;
    }
}

/* ---- Rounds ---- */

/* The functions below are inlined twice: `whole` is a constant, true if there is one round, with no
 * pairwise buffer and nothing to pack. */
struct round {
    uint64_t sequence, pairwise_round;
    size_t offset; /* in every piece */
    bool whole;
};

static ALWAYS_INLINE struct rcoll_span cut(const struct rcoll_board_step *step, struct rcoll_span span,
                                           struct round round)
{
    return round.whole ? span : rcoll_part(span, round.offset, step->round_bytes);
}

static ALWAYS_INLINE char *place_of(const struct rcoll_board *board, const struct rcoll_board_step *step,
                                    const struct piece *piece, struct rcoll_slot *slot, struct round round,
                                    bool writing)
{
    if (round.whole || !step->pairwise)
        return (char *)slot + piece->offset;
    bool remote = rcoll_board_writes_remotely(round.pairwise_round) == writing;
    return rcoll_board_pairwise_set(board, remote ? piece->area : board->mine, round.pairwise_round) +
           piece->pairwise_offset[remote];
}

static RCOLL_OUT_OF_LINE void pack(const struct rcoll_run *run, char *to, struct rcoll_span span)
{
    struct rcoll_buffer buffer = rcoll_span_buffer(run, span);
    rcoll_buffer_read(&buffer, 0, to, span.bytes);
}

static RCOLL_OUT_OF_LINE void unpack(const struct rcoll_run *run, struct rcoll_span span, const char *from)
{
    struct rcoll_buffer buffer = rcoll_span_buffer(run, span);
    rcoll_buffer_write(&buffer, 0, from, span.bytes);
}

static ALWAYS_INLINE bool publish(struct rcoll_run *run, const struct rcoll_board_step *step,
                                  struct round round)
{
    struct rcoll_board *board = run->board;
    if (round.sequence > board->free_until && !await_free_slot(run, round.sequence))
        return false;
    struct rcoll_slot *slot = rcoll_board_slot(board, board->mine, round.sequence);
    for (const struct piece *piece = step->outgoing; piece < step->outgoing + step->outgoing_count; piece++) {
        struct rcoll_span span = cut(step, piece->span, round);
        rcoll_counters.board_bytes += span.bytes;
        char *place = place_of(board, step, piece, slot, round, true);
        if (!round.whole && run->has_views)
            pack(run, place, span);
        else
            rcoll_copy(place, rcoll_span_address(run, span), span.bytes);
    }
    slot->envelope = run->envelope;
    /* Release: the data and the envelope come before the sequence number. */
    atomic_store_explicit(&slot->sequence, round.sequence, memory_order_release);
    if (step->drains)
        rcoll_board_drain_stores();
    rcoll_board_wake(board);
    if (round.whole)
        rcoll_board_prepare_slot(board, round.sequence + 2, step->prepared_bytes);
    note_readers(board, step, round.sequence);
    return true;
}

static __attribute__((cold)) void disagree(const struct rcoll_run *run, int rank,
                                           struct rcoll_envelope theirs)
{
    rcoll_comm_disagree(run->comm, rank, &theirs, 0, &run->envelope, 0);
}

/* The fixed tree over at least two operands, from `offset` in each, for at most a tile. */
static void evaluate(const struct rcoll_run *run, char *result, const char *const *operands, int count,
                     size_t offset, size_t elements)
{
    _Alignas(RCOLL_LINE) char sides[2][TILE_BYTES];
    int split = rcoll_tree_split(count);
    if (split > 1)
        evaluate(run, sides[0], operands, split, offset, elements);
    if (count - split > 1)
        evaluate(run, sides[1], operands + split, count - split, offset, elements);
    run->kernel(result, split > 1 ? sides[0] : operands[0] + offset,
                count - split > 1 ? sides[1] : operands[split] + offset, elements);
}

static ALWAYS_INLINE void combine(const struct rcoll_run *run, const char *const *operands, int count,
                                  struct rcoll_span to)
{
    int shift =
        __builtin_ctzl(run->plan.parameters.element_bytes); /* built-in types are powers of two long */
    if (count == 2) {
        run->kernel(rcoll_span_address(run, to), operands[0], operands[1], to.bytes >> shift);
        return;
    }
    for (size_t done = 0; done < to.bytes; done += TILE_BYTES)
        evaluate(run, rcoll_span_address(run, to) + done, operands, count, done,
                 rcoll_min(TILE_BYTES, to.bytes - done) >> shift);
}

static ALWAYS_INLINE bool consume(struct rcoll_run *run, const struct rcoll_board_step *step,
                                  struct round round)
{
    struct rcoll_board *board = run->board;
    const char *own = rcoll_span_address(run, cut(step, step->own, round));
    /* This rank's own piece goes first, while the others' are still on their way. */
    if (step->own_index >= 0) {
        struct rcoll_span to = cut(step, step->incoming[step->own_index].span, round);
        if (step->combines)
            step->operands[step->own_index] = own;
        else if (!round.whole && run->has_views)
            rcoll_run_copy(run, to, cut(step, step->own, round));
        else if (rcoll_span_address(run, to) != own)
            rcoll_copy(rcoll_span_address(run, to), own, to.bytes);
    }
    for (int i = 0; i < step->incoming_count; i++) {
        const struct piece *piece = &step->incoming[i];
        if (!piece->area)
            continue;
        struct rcoll_slot *slot = rcoll_board_slot(board, piece->area, round.sequence);
        if (!await(run, piece->rank, &slot->sequence, round.sequence))
            return false;
        if (memcmp(&slot->envelope, &run->envelope, sizeof run->envelope) != 0) {
            disagree(run, piece->rank, slot->envelope);
            return false;
        }
        const char *data = place_of(board, step, piece, slot, round, false);
        struct rcoll_span to = cut(step, piece->span, round);
        if (step->combines)
            step->operands[i] = data;
        else if (!round.whole && run->has_views)
            unpack(run, to, data);
        else
            rcoll_copy(rcoll_span_address(run, to), data, to.bytes);
    }
    if (step->combines && step->incoming_count > 0)
        combine(run, step->operands, step->incoming_count, cut(step, step->result, round));
    /* Release: this rank's reads of that round are over. */
    atomic_store_explicit(&board->mine->finished, round.sequence, memory_order_release);
    rcoll_board_wake(board);
    return true;
}

/* The end of a buffer was probably written last, so going backwards finds the most of it still in cache. */
static struct round round_at(const struct rcoll_board *board, const struct rcoll_board_step *step,
                             size_t index)
{
    return (struct round){board->sequence + 1 + index, board->pairwise_rounds + index,
                          (step->rounds - 1 - index) * step->round_bytes, false};
}

static inline bool is_whole(const struct rcoll_run *run, const struct rcoll_board_step *step)
{
    return step->rounds == 1 && !step->pairwise && !run->has_views;
}

/* Writing ahead hides the others' delays. With a CPU each, a little is enough, and is all that the pairwise
 * buffers allow. */
static size_t rounds_ahead(void)
{
    return rcoll_job.crowded ? RCOLL_BOARD_SLOTS - 1 : RCOLL_PAIRWISE_SETS;
}

static inline void end_exchange(struct rcoll_board *board, const struct rcoll_board_step *step)
{
    /* Whoever has written in this exchange has finished with the ones before it. */
    if (step->hears_all && board->free_until < board->sequence + RCOLL_BOARD_SLOTS)
        board->free_until = board->sequence + RCOLL_BOARD_SLOTS;
    board->sequence += step->rounds;
    board->pairwise_rounds += step->pairwise ? step->rounds : 0;
}

/* ---- Blocking calls ---- */

static RCOLL_OUT_OF_LINE bool run_rounds(struct rcoll_run *run, const struct rcoll_board_step *step)
{
    size_t ahead = rounds_ahead();
    size_t published = step->writes ? 0 : step->rounds;
    for (size_t index = 0; index < step->rounds; index++) {
        for (; published < step->rounds && published < index + ahead; published++)
            if (!publish(run, step, round_at(run->board, step, published)))
                return false;
        if (!consume(run, step, round_at(run->board, step, index)))
            return false;
    }
    return true;
}

void rcoll_run_on_board(struct rcoll_run *run, uint32_t exchange)
{
    const struct rcoll_board_step *step = &run->board_steps[exchange];
    struct rcoll_board *board = run->board;
    struct round round = {.sequence = board->sequence + 1, .whole = true};
    if (!is_whole(run, step)) {
        if (!run_rounds(run, step))
            return;
    } else {
        if (step->writes && !publish(run, step, round))
            return;
        if (!consume(run, step, round))
            return;
    }
    end_exchange(board, step);
}

/* ---- Requests ---- */

/* `earlier` is the number of rounds that requests before this one have yet to finish. */
static bool try_to_publish(struct rcoll_run *run, const struct rcoll_board_step *step, size_t earlier)
{
    bool published = true;
    if (step->writes && is_whole(run, step))
        published = publish(run, step, (struct round){run->board->sequence + earlier + 1, .whole = true});
    else if (step->writes)
        published = publish(run, step, round_at(run->board, step, run->position.published));
    run->position.published += published;
    return published;
}

/* A round is read only when all of it is there, so that it never has to be left half done. */
static bool try_to_consume(struct rcoll_run *run, const struct rcoll_board_step *step)
{
    struct rcoll_board_position *position = &run->position;
    struct round round = round_at(run->board, step, position->consumed);
    for (; position->arrived < step->incoming_count; position->arrived++) {
        const struct piece *piece = &step->incoming[position->arrived];
        if (piece->area &&
            !await(run, piece->rank, &rcoll_board_slot(run->board, piece->area, round.sequence)->sequence,
                   round.sequence))
            return false;
    }
    femode_t own_mode;
    bool switches = rcoll_run_switch_mode(run, &own_mode);
    bool consumed = consume(run, step, round);
    if (switches)
        fesetmode(&own_mode);
    position->arrived = 0;
    position->consumed += consumed;
    return consumed;
}

/* Short requests that are queued behind one that waits write their slots already. Otherwise each of them
 * would cost a wait of its own, which on a crowded host is a turn on a CPU for every rank. */
static void publish_for_later_requests(const struct rcoll_run *run, size_t earlier, bool *moved)
{
    for (struct rcoll_list *link = run->queued.next;
         link != &run->board->queue && earlier < RCOLL_BOARD_SLOTS - 1; link = link->next, earlier++) {
        struct rcoll_run *later = RCOLL_OWNER(link, struct rcoll_run, queued);
        if (must_wait(later) || later->plan.step_count > 1 || !is_whole(later, later->board_steps))
            return;
        if (later->position.published > 0)
            continue;
        if (!try_to_publish(later, later->board_steps, earlier))
            return;
        *moved = true;
    }
}

bool rcoll_run_try_board(struct rcoll_run *run, uint32_t exchange, bool *moved)
{
    const struct rcoll_board_step *step = &run->board_steps[exchange];
    const struct rcoll_board_position *position = &run->position;
    size_t round_cost = step->round_bytes * (size_t)(step->outgoing_count + step->incoming_count);
    for (size_t cost = 0; position->consumed < step->rounds; cost += round_cost) {
        if (cost >= RCOLL_SLICE_BYTES)
            return false;
        size_t most = rcoll_min(step->rounds, position->consumed + rounds_ahead());
        while (position->published < most && try_to_publish(run, step, 0))
            *moved = true;
        if (position->published == position->consumed || !try_to_consume(run, step)) {
            if (position->published == step->rounds && (int)exchange + 1 == run->plan.exchange_count)
                publish_for_later_requests(run, step->rounds, moved);
            return false;
        }
        *moved = true;
    }
    end_exchange(run->board, step);
    return true;
}
