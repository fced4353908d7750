/* An exchange on a board. Its pieces are cut into rounds of one slot each, so that they stay in cache,
 * and a reduction reads its operands straight from the writers' slots. */
#include "collectives/plan/run.h"

#include "runtime/message/peer.h"
#include "runtime/message/progress.h"
#include "runtime/transport/shm/board.h"

enum { TILE_BYTES = 2048, GLANCES = 64 };

struct pass {
    struct rcoll_run *run;
    struct rcoll_board *board;
    const struct rcoll_exchange *exchange;
    uint64_t first_turn;
    size_t round_bytes; /* of each piece */
    size_t start;       /* of the data in a slot */
    size_t stride;      /* between the readers' pieces there; 0 if they share one */
};

/* What a wait on the board is for: a rank's counter reaching a value. */
struct watch {
    rcoll_comm *comm;
    int rank;
    const _Atomic uint64_t *counter;
    uint64_t value;
};

static inline bool reached(const _Atomic uint64_t *counter, uint64_t value)
{
    /* Acquire: a turn comes after the data in its slot, and a pass after the reads that it ends. */
    return atomic_load_explicit(counter, memory_order_acquire) >= value;
}

static bool watch_is_over(void *subject)
{
    const struct watch *watch = subject;
    struct rcoll_channel *channel = &watch->comm->channel;
    int peer = channel->members[watch->rank];
    if (reached(watch->counter, watch->value))
        return true;
    /* Its goodbye was read before this look, so all that it wrote is visible. */
    if (rcoll_peers[peer].state != RCOLL_PEER_PRESENT)
        rcoll_channel_fail(channel, rcoll_peer_error(peer));
    return channel->failure;
}

/* Returns false if the channel has failed. */
static inline bool await(const struct pass *pass, int rank, const _Atomic uint64_t *counter, uint64_t value)
{
    /* A tight loop notices the write sooner than one that also polls the transports. */
    for (int glances = rcoll_job.crowded ? 1 : GLANCES; glances > 0; glances--)
        if (reached(counter, value))
            return true;
    rcoll_wait_until(watch_is_over, &(struct watch){pass->run->comm, rank, counter, value});
    return !pass->run->comm->channel.failure;
}

/* Finds out how far this rank may write, having waited if need be for the slot of `turn`. */
static bool await_free_slot(const struct pass *pass, uint64_t turn)
{
    struct rcoll_board *board = pass->board;
    uint64_t slowest = turn;
    for (int rank = 0; rank < board->size; rank++) {
        const struct rcoll_desk *desk = board->desks[rank];
        if (!desk || desk == board->mine)
            continue;
        if (!await(pass, rank, &desk->passed, turn - RCOLL_BOARD_SLOTS))
            return false;
        /* Acquire: as in `reached`. */
        uint64_t passed = atomic_load_explicit(&desk->passed, memory_order_acquire);
        slowest = passed < slowest ? passed : slowest;
    }
    board->free_until = slowest + RCOLL_BOARD_SLOTS;
    return true;
}

static inline struct rcoll_span piece(const struct pass *pass, const struct rcoll_blocks *blocks, int index,
                                      size_t round)
{
    return rcoll_part(rcoll_block_at(blocks, index), round * pass->round_bytes, pass->round_bytes);
}

static inline bool publish(const struct pass *pass, size_t round)
{
    const struct rcoll_exchange *exchange = pass->exchange;
    struct rcoll_board *board = pass->board;
    uint64_t turn = pass->first_turn + round;
    if (turn > board->free_until && !await_free_slot(pass, turn))
        return false;

    struct rcoll_slot *slot = rcoll_board_slot(board, board->mine, turn);
    bool read_by_others = exchange->readers.size > (exchange->readers.me != RCOLL_OUTSIDE);
    for (int reader = 0; read_by_others && reader < (exchange->personal ? exchange->readers.size : 1);
         reader++) {
        struct rcoll_span span = piece(pass, &exchange->source, reader, round);
        if (span.bytes == 0 || (exchange->personal && reader == exchange->readers.me))
            continue;
        memcpy((char *)slot + pass->start + (size_t)reader * pass->stride, rcoll_address(pass->run, span),
               span.bytes);
        rcoll_counters.board_bytes += span.bytes;
    }
    slot->envelope = pass->run->envelope;
    /* Release: the data and the envelope come before the turn. */
    atomic_store_explicit(&slot->turn, turn, memory_order_release);
    rcoll_board_wake(board);
    return true;
}

/* Where a writer's piece for this rank is, or NULL if the channel has failed. */
static inline const char *operand(const struct pass *pass, int writer, size_t round)
{
    const struct rcoll_exchange *exchange = pass->exchange;
    const struct rcoll_run *run = pass->run;
    int rank = rcoll_member(&exchange->writers, writer);
    uint64_t turn = pass->first_turn + round;
    const struct rcoll_slot *slot = rcoll_board_slot(pass->board, pass->board->desks[rank], turn);
    if (!await(pass, rank, &slot->turn, turn))
        return NULL;
    if (memcmp(&slot->envelope, &run->envelope, sizeof run->envelope) != 0) {
        struct rcoll_envelope theirs = slot->envelope;
        rcoll_comm_disagree(run->comm, rank, &theirs, 0, &run->envelope, 0);
        return NULL;
    }
    return (const char *)slot + pass->start + (size_t)exchange->readers.me * pass->stride;
}

/* The fixed tree over at least two operands, from `offset` in each. Beyond two, `bytes` is at most a tile. */
static void evaluate(const struct rcoll_run *run, char *result, const char *const *operands, int count,
                     size_t offset, size_t bytes)
{
    _Alignas(RCOLL_LINE) char sides[2][TILE_BYTES];
    int split = rcoll_tree_split(count);
    if (split > 1)
        evaluate(run, sides[0], operands, split, offset, bytes);
    if (count - split > 1)
        evaluate(run, sides[1], operands + split, count - split, offset, bytes);
    run->kernel(result, split > 1 ? sides[0] : operands[0] + offset,
                count - split > 1 ? sides[1] : operands[split] + offset,
                bytes >> __builtin_ctzl(run->plan.scene.element_bytes));
}

static inline bool take(const struct pass *pass, size_t round)
{
    const struct rcoll_exchange *exchange = pass->exchange;
    const struct rcoll_run *run = pass->run;
    int count = exchange->writers.size;
    bool combine = exchange->combine && count > 1;
    const char *operands[count];
    for (int writer = 0; writer < count; writer++) {
        if (writer == exchange->writers.me)
            operands[writer] =
                rcoll_address(run, piece(pass, &exchange->source, exchange->readers.me, round));
        else if (!(operands[writer] = operand(pass, writer, round)))
            return false;
        if (combine)
            continue;
        struct rcoll_span to = piece(pass, &exchange->target, writer, round);
        if (to.bytes && rcoll_address(run, to) != operands[writer])
            memcpy(rcoll_address(run, to), operands[writer], to.bytes);
    }
    if (!combine)
        return true;
    struct rcoll_span to = piece(pass, &exchange->target, 0, round);
    size_t tile = count == 2 ? to.bytes : TILE_BYTES;
    for (size_t done = 0; done < to.bytes; done += tile)
        evaluate(run, rcoll_address(run, to) + done, operands, count, done, rcoll_min(tile, to.bytes - done));
    return true;
}

static inline void pass_turn(struct rcoll_board *board, uint64_t turn)
{
    /* Release: this rank's reads of that turn are over. */
    atomic_store_explicit(&board->mine->passed, turn, memory_order_release);
    rcoll_board_wake(board);
}

void rcoll_run_exchange(struct rcoll_run *run, const struct rcoll_exchange *exchange)
{
    struct rcoll_board *board = run->comm->board;
    size_t lanes = exchange->personal ? (size_t)exchange->readers.size : 1;
    struct pass pass = {run, board, exchange, board->turn + 1, rcoll_round_up(exchange->longest, 8), 0, 0};
    size_t rounds = 1;
    if (pass.round_bytes * lanes > board->slot_bytes) {
        pass.round_bytes = board->slot_bytes / lanes / RCOLL_LINE * RCOLL_LINE;
        rounds = rcoll_divide_up(exchange->longest, pass.round_bytes);
    }
    bool brief = pass.round_bytes * lanes <= sizeof((struct rcoll_slot){0}.brief);
    pass.start = brief ? offsetof(struct rcoll_slot, brief) : offsetof(struct rcoll_slot, data);
    pass.stride = exchange->personal ? pass.round_bytes : 0;
    board->turn += rounds;

    bool reads = exchange->readers.me != RCOLL_OUTSIDE;
    /* Writing ahead hides the others' delays. With a CPU each, a little is enough and kinder to the cache. */
    size_t ahead = rcoll_job.crowded ? RCOLL_BOARD_SLOTS - 1 : 2;
    size_t published = exchange->writers.me == RCOLL_OUTSIDE ? rounds : 0;
    if (!reads)
        pass_turn(board, board->turn);
    for (size_t round = 0; round < rounds; round++) {
        for (; published < rounds && published < round + ahead; published++)
            if (!publish(&pass, published))
                return;
        if (!reads)
            continue;
        if (!take(&pass, round))
            return;
        pass_turn(board, pass.first_turn + round);
    }
    /* Everyone has written in this exchange, and so has finished with the ones before it. */
    if (reads && exchange->writers.size == board->members &&
        board->free_until < pass.first_turn - 1 + RCOLL_BOARD_SLOTS)
        board->free_until = pass.first_turn - 1 + RCOLL_BOARD_SLOTS;
}
