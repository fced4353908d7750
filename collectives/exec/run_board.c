/* An exchange on a board. Its pieces are cut into rounds of one slot each, so that they stay in cache,
 * and a reduction reads its operands straight from the writers' slots. */
#include "collectives/exec/run_board.h"

#include "runtime/base/copy.h"
#include "runtime/base/counters.h"
#include "runtime/message/progress.h"
#include "runtime/transport/shm/board.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum {
    TILE_BYTES = 2 << 10,
    SHORTEST_ROUND = 8 << 10,
    ROUNDS_WANTED = 8, /* a reader idles during the first */
    SHORTEST_TRADE = 8 << 10,
    /* Taking back more lines would delay a rank that has its own pieces to read. */
    PREPARED_BYTES = 10 * RCOLL_LINE,
    PREPARED_WHEN_IDLE = 96 * RCOLL_LINE,
    GLANCES = 1024,
};

/* This rank's dealings with one other, or with itself. */
struct piece {
    struct rcoll_span span;
    struct rcoll_desk *desk; /* the other's; NULL for itself */
    size_t offset;           /* in the writer's slot */
    size_t tray[2];          /* of the pair, at this rank's desk and at the other's */
    int rank;
};

struct rcoll_pass {
    struct piece *given, *taken;
    int given_count, taken_count;
    int own_index; /* in `taken`, or RCOLL_OUTSIDE */
    const char **operands;
    struct rcoll_team audience; /* of what this rank writes */
    struct rcoll_span own, result;
    size_t rounds, round_bytes;
    size_t prepared_bytes; /* of a coming slot, on the guess that calls repeat */
    bool writes, combines, trades, hears_all;
};

/* ---- Laying out ---- */

/* A desk has a tray for every member but its owner. */
static void find_trays(struct piece *piece, const struct rcoll_pass *pass, const struct rcoll_board *board,
                       int me, int other)
{
    size_t tray_bytes = pass->trades ? rcoll_board_tray_bytes(board) : 0;
    piece->tray[0] = (size_t)(other - (other > me)) * tray_bytes;
    piece->tray[1] = (size_t)(me - (me > other)) * tray_bytes;
}

static void size_rounds(struct rcoll_pass *pass, const struct rcoll_board *board,
                        const struct rcoll_exchange *exchange)
{
    size_t lanes = exchange->personal ? (size_t)exchange->readers.size : 1;
    size_t most = board->slot_bytes / lanes / RCOLL_LINE * RCOLL_LINE;
    bool everyone = exchange->writers.size == board->members && exchange->readers.size == board->members;
    pass->hears_all = exchange->writers.size == board->members && exchange->readers.me != RCOLL_OUTSIDE;
    pass->trades = everyone && (exchange->personal || board->members == 2) &&
                   exchange->longest >= SHORTEST_TRADE && !rcoll_job.crowded;
    if (pass->trades)
        most = rcoll_board_tray_bytes(board);
    else if (!everyone && !rcoll_job.crowded)
        most = rcoll_min(
            most, rcoll_max(SHORTEST_ROUND, exchange->longest / ROUNDS_WANTED / RCOLL_LINE * RCOLL_LINE));
    pass->round_bytes = rcoll_min(most, rcoll_round_up(exchange->longest, 8));
    pass->rounds = exchange->longest ? rcoll_divide_up(exchange->longest, pass->round_bytes) : 1;
}

static void lay_out(struct rcoll_pass *pass, struct rcoll_run *run, const struct rcoll_exchange *exchange)
{
    const struct rcoll_board *board = run->comm->collectives->board;
    const struct rcoll_team *writers = &exchange->writers;
    const struct rcoll_team *readers = &exchange->readers;
    size_rounds(pass, board, exchange);
    size_t stride = exchange->personal ? pass->round_bytes : 0;
    bool brief = rcoll_max(pass->round_bytes, (size_t)readers->size * stride) <= RCOLL_BRIEF_BYTES;
    size_t start = brief ? offsetof(struct rcoll_slot, brief) : offsetof(struct rcoll_slot, data);
    pass->writes = writers->me != RCOLL_OUTSIDE;
    pass->audience = pass->writes ? *readers : rcoll_team_without_me(0);
    pass->combines = exchange->combine && writers->size > 1;
    pass->result = exchange->target.whole;
    pass->prepared_bytes =
        rcoll_min(start + rcoll_max(pass->round_bytes, (size_t)readers->size * stride),
                  readers->me == RCOLL_OUTSIDE || writers->size == 1 ? PREPARED_WHEN_IDLE : PREPARED_BYTES);
    pass->given =
        rcoll_plan_allocate(&run->plan, (size_t)readers->size + (size_t)writers->size, sizeof(struct piece));
    pass->operands = (const char **)rcoll_plan_allocate(&run->plan, (size_t)writers->size, sizeof(char *));
    pass->own_index = readers->me == RCOLL_OUTSIDE ? RCOLL_OUTSIDE : writers->me;
    if (!pass->given)
        return;
    pass->taken = pass->given + readers->size;

    for (int reader = 0; pass->writes && reader < readers->size; reader++) {
        if (reader == readers->me || (pass->given_count > 0 && !exchange->personal))
            continue;
        struct piece *piece = &pass->given[pass->given_count++];
        *piece = (struct piece){.span = rcoll_block_at(&exchange->source, reader),
                                .desk = board->desks[rcoll_member(readers, reader)],
                                .offset = start + (size_t)reader * stride};
        find_trays(piece, pass, board, writers->me, reader);
    }
    for (int writer = 0; readers->me != RCOLL_OUTSIDE && writer < writers->size; writer++) {
        struct piece *piece = &pass->taken[pass->taken_count++];
        int rank = rcoll_member(writers, writer);
        *piece = (struct piece){.span = rcoll_block_at(&exchange->target, writer),
                                .desk = writer == writers->me ? NULL : board->desks[rank],
                                .offset = start + (size_t)readers->me * stride,
                                .rank = rank};
        find_trays(piece, pass, board, readers->me, writer);
        if (writer == writers->me)
            pass->own = rcoll_block_at(&exchange->source, readers->me);
    }
}

int rcoll_run_lay_out_passes(struct rcoll_run *run)
{
    struct rcoll_plan *plan = &run->plan;
    if (plan->exchange_count > 0)
        run->passes = rcoll_plan_allocate(plan, (size_t)plan->exchange_count, sizeof *run->passes);
    for (int i = 0; run->passes && i < plan->exchange_count; i++)
        lay_out(&run->passes[i], run, &plan->exchanges[i]);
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
    /* Acquire: a turn comes after the data in its slot, and a pass after the reads that it ends. */
    return atomic_load_explicit(counter, memory_order_acquire) >= value;
}

static bool watch_is_over(void *subject)
{
    const struct watch *watch = subject;
    struct rcoll_context *context = &watch->comm->context;
    int peer = context->members[watch->rank];
    if (reached(watch->counter, watch->value))
        return true;
    /* Its goodbye was read before this look, so all that it wrote is visible. */
    if (rcoll_peer_is_gone(peer))
        rcoll_context_peer_gone(context, peer);
    return context->revoked;
}

static struct rcoll_wait describe_watch(void *subject)
{
    const struct watch *watch = subject;
    struct rcoll_context *context = &watch->comm->context;
    return (struct rcoll_wait){rcoll_latest_collective(watch->comm), context, context->members[watch->rank]};
}

static __attribute__((noinline)) bool await_long(rcoll_comm *comm, int rank, const _Atomic uint64_t *counter,
                                                 uint64_t value)
{
    rcoll_wait_until(watch_is_over, describe_watch, &(struct watch){comm, rank, counter, value});
    return !comm->context.revoked;
}

/* Returns false if the context has failed. */
static inline bool await(rcoll_comm *comm, int rank, const _Atomic uint64_t *counter, uint64_t value)
{
    /* A tight loop notices the write sooner than one that also polls the transports. */
    for (int glances = rcoll_job.crowded ? 1 : GLANCES; glances > 0; glances--)
        if (reached(counter, value))
            return true;
    return await_long(comm, rank, counter, value);
}

/* Finds out how far this rank may write, having waited if need be for the slot of `turn`. Only its own
 * readers are asked, so a rank in a small group looks at no desk beyond it. */
static bool await_free_slot(rcoll_comm *comm, uint64_t turn)
{
    struct rcoll_board *board = comm->collectives->board;
    uint64_t previous_use = turn - RCOLL_BOARD_SLOTS;
    uint64_t slowest = turn - 1;
    for (int i = board->reader_count - 1; i >= 0; i--) {
        int rank = board->readers[i];
        const struct rcoll_desk *desk = board->desks[rank];
        uint64_t due = board->due[rank];
        if (!await(comm, rank, &desk->passed, due < previous_use ? due : previous_use))
            return false;
        /* Acquire: as in `reached`. */
        uint64_t passed = atomic_load_explicit(&desk->passed, memory_order_acquire);
        if (passed >= due) {
            board->due[rank] = 0;
            board->readers[i] = board->readers[--board->reader_count];
        } else if (passed < slowest) {
            slowest = passed;
        }
    }
    board->free_until = slowest + RCOLL_BOARD_SLOTS;
    return true;
}

static inline void note_readers(struct rcoll_board *board, const struct rcoll_pass *pass)
{
    for (int i = 0; i < pass->audience.size; i++) {
        int rank = rcoll_member(&pass->audience, i);
        if (i == pass->audience.me)
            continue;
        if (!board->due[rank])
            board->readers[board->reader_count++] = rank;
        board->due[rank] = board->turn + pass->rounds;
    }
}

/* ---- Rounds ---- */

/* The functions below are inlined twice: `whole` is a constant, true if there is one round and no trade. */
struct round {
    uint64_t turn, trade;
    size_t offset; /* in every piece */
    bool whole;
};

static ALWAYS_INLINE struct rcoll_span cut(const struct rcoll_pass *pass, struct rcoll_span span,
                                           struct round round)
{
    return round.whole ? span : rcoll_part(span, round.offset, pass->round_bytes);
}

static ALWAYS_INLINE char *place_of(const struct rcoll_board *board, const struct rcoll_pass *pass,
                                    const struct piece *piece, struct rcoll_slot *slot, struct round round,
                                    bool giving)
{
    if (round.whole || !pass->trades)
        return (char *)slot + piece->offset;
    bool away = rcoll_board_trades_away(round.trade) == giving;
    return rcoll_board_trays(board, away ? piece->desk : board->mine, round.trade) + piece->tray[away];
}

static ALWAYS_INLINE bool publish(const struct rcoll_run *run, const struct rcoll_pass *pass,
                                  struct round round)
{
    struct rcoll_board *board = run->comm->collectives->board;
    if (round.turn > board->free_until && !await_free_slot(run->comm, round.turn))
        return false;
    struct rcoll_slot *slot = rcoll_board_slot(board, board->mine, round.turn);
    for (const struct piece *piece = pass->given; piece < pass->given + pass->given_count; piece++) {
        struct rcoll_span span = cut(pass, piece->span, round);
        rcoll_counters.board_bytes += span.bytes;
        rcoll_copy(place_of(board, pass, piece, slot, round, true), rcoll_span_address(run, span),
                   span.bytes);
    }
    slot->envelope = run->envelope;
    /* Release: the data and the envelope come before the turn. */
    atomic_store_explicit(&slot->turn, round.turn, memory_order_release);
    rcoll_board_wake(board);
    if (round.whole) {
        rcoll_board_prepare_slot(board, round.turn + 2, pass->prepared_bytes);
        note_readers(board, pass);
    }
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

static ALWAYS_INLINE bool take(const struct rcoll_run *run, const struct rcoll_pass *pass, struct round round)
{
    struct rcoll_board *board = run->comm->collectives->board;
    const char *own = rcoll_span_address(run, cut(pass, pass->own, round));
    /* This rank's own piece goes first, while the others' are still on their way. */
    if (pass->own_index >= 0) {
        struct rcoll_span to = cut(pass, pass->taken[pass->own_index].span, round);
        if (pass->combines)
            pass->operands[pass->own_index] = own;
        else if (rcoll_span_address(run, to) != own)
            rcoll_copy(rcoll_span_address(run, to), own, to.bytes);
    }
    for (int i = 0; i < pass->taken_count; i++) {
        const struct piece *piece = &pass->taken[i];
        if (!piece->desk)
            continue;
        struct rcoll_slot *slot = rcoll_board_slot(board, piece->desk, round.turn);
        if (!await(run->comm, piece->rank, &slot->turn, round.turn))
            return false;
        if (memcmp(&slot->envelope, &run->envelope, sizeof run->envelope) != 0) {
            disagree(run, piece->rank, slot->envelope);
            return false;
        }
        const char *data = place_of(board, pass, piece, slot, round, false);
        struct rcoll_span to = cut(pass, piece->span, round);
        if (pass->combines)
            pass->operands[i] = data;
        else
            rcoll_copy(rcoll_span_address(run, to), data, to.bytes);
    }
    if (pass->combines && pass->taken_count > 0)
        combine(run, pass->operands, pass->taken_count, cut(pass, pass->result, round));
    /* Release: this rank's reads of that turn are over. */
    atomic_store_explicit(&board->mine->passed, round.turn, memory_order_release);
    rcoll_board_wake(board);
    return true;
}

/* The end of a buffer was probably written last, so going backwards finds the most of it still in cache. */
static struct round round_at(const struct rcoll_board *board, const struct rcoll_pass *pass, size_t index)
{
    return (struct round){board->turn + 1 + index, board->trades + index,
                          (pass->rounds - 1 - index) * pass->round_bytes, false};
}

static __attribute__((noinline)) bool run_rounds(const struct rcoll_run *run, const struct rcoll_pass *pass)
{
    struct rcoll_board *board = run->comm->collectives->board;
    /* Writing ahead hides the others' delays. With a CPU each, a little is enough, and is all that trays
     * allow. */
    size_t ahead = rcoll_job.crowded ? RCOLL_BOARD_SLOTS - 1 : RCOLL_BOARD_TRAYS;
    size_t published = pass->writes ? 0 : pass->rounds;
    note_readers(board, pass);
    for (size_t index = 0; index < pass->rounds; index++) {
        for (; published < pass->rounds && published < index + ahead; published++)
            if (!publish(run, pass, round_at(board, pass, published)))
                return false;
        if (!take(run, pass, round_at(board, pass, index)))
            return false;
    }
    board->trades += pass->trades ? pass->rounds : 0;
    return true;
}

void rcoll_run_pass(struct rcoll_run *run, uint32_t exchange)
{
    const struct rcoll_pass *pass = &run->passes[exchange];
    struct rcoll_board *board = run->comm->collectives->board;
    struct round round = {.turn = board->turn + 1, .whole = true};
    if (pass->rounds > 1 || pass->trades
            ? !run_rounds(run, pass)
            : (pass->writes && !publish(run, pass, round)) || !take(run, pass, round))
        return;
    /* Whoever has written in this exchange has finished with the ones before it. */
    if (pass->hears_all && board->free_until < board->turn + RCOLL_BOARD_SLOTS)
        board->free_until = board->turn + RCOLL_BOARD_SLOTS;
    board->turn += pass->rounds;
}
