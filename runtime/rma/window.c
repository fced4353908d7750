/* Allocating and freeing windows. */
#include "runtime/rma/window.h"

#include "runtime/base/numbers.h"
#include "runtime/base/room.h"
#include "runtime/memory/memory.h"
#include "runtime/transport/shm/heap.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_SIGNALS = 1 << 20 };

struct rcoll_list rcoll_windows = {&rcoll_windows, &rcoll_windows};

/* ---- Memory: a part's signals come first, and its data starts on the next page. ---- */

static size_t whole_pages(size_t bytes)
{
    return rcoll_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
}

static size_t data_offset(const struct rcoll_window_descriptor *card)
{
    return whole_pages(card->signals * sizeof(struct rcoll_signal));
}

static size_t extent(const struct rcoll_window_descriptor *card)
{
    return data_offset(card) + whole_pages(rcoll_max(card->bytes, 1));
}

static int map(struct rcoll_target *target)
{
    const struct rcoll_window_descriptor *card = &target->card;
    char *base = NULL;
    if (card->place && rcoll_heap_map(card->place, extent(card), &base) < 0)
        return RCOLL_ERR_MEMORY;
    if (!card->place)
        base = mmap(NULL, extent(card), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) {
        rcoll_fail(RCOLL_ERR_MEMORY, "cannot map %zu bytes: %m", extent(card));
        rcoll_check_private_room(extent(card), "a window");
        return RCOLL_ERR_MEMORY;
    }
    target->signals = (struct rcoll_signal *)base;
    target->memory = base + data_offset(card);
    return RCOLL_OK;
}

static bool is_neighbour(const struct rcoll_target *target)
{
    return rcoll_peers[target->peer].path == &rcoll_transport_shm;
}

/* The lowest run of bells that no other window has, or 0. */
static uint32_t find_bells(uint64_t count)
{
    uint64_t first = 1;
    for (bool moved = true; moved;) {
        moved = false;
        RCOLL_EACH (other, &rcoll_windows, rcoll_window, link) {
            uint64_t end = other->first_bell + other->mine->card.signals;
            if (other->first_bell && other->first_bell < first + count && first < end) {
                first = end;
                moved = true;
            }
        }
    }
    return first + count - 1 <= RCOLL_LAST_NOTIFICATION ? (uint32_t)first : 0;
}

static int make_own_part(rcoll_window *window, int ranks, size_t bytes, int signals)
{
    size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    if (signals < 0 || signals > MOST_SIGNALS)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "it has %d signals, but must have 0 to %d", signals,
                          MOST_SIGNALS);
    if (bytes > installed)
        return rcoll_fail(RCOLL_ERR_MEMORY, "it has %zu bytes, but the host has only %zu", bytes, installed);
    struct rcoll_target *mine = window->mine;
    mine->card = (struct rcoll_window_descriptor){.bytes = bytes, .signals = (uint64_t)signals};

    bool shared = false;
    for (int rank = 0; rank < ranks; rank++)
        shared |= is_neighbour(&window->targets[rank]);
    int rc = shared ? rcoll_heap_claim(extent(&mine->card), &mine->card.place) : RCOLL_OK;
    if (rc < 0 || (rc = map(mine)) < 0)
        return rc;
    /* Pages lie near whoever touches them first, which should be their owner. */
    madvise(mine->signals, extent(&mine->card), MADV_POPULATE_WRITE);

    bool written = false;
    for (int rank = 0; rank < ranks; rank++)
        written |= rcoll_peers[window->targets[rank].peer].path->write != NULL;
    if (written) {
        window->region = rcoll_pin(mine->memory, rcoll_max(bytes, 1), true);
        window->first_bell = find_bells(mine->card.signals);
    }
    return RCOLL_OK;
}

static void destroy(rcoll_window *window)
{
    rcoll_list_remove(&window->link);
    rcoll_unpin(window->region);
    for (int rank = 0; rank < window->comm->context.size; rank++)
        if (window->targets[rank].memory)
            munmap(window->targets[rank].signals, extent(&window->targets[rank].card));
    if (window->mine->card.place)
        rcoll_heap_release(window->mine->card.place, extent(&window->mine->card));
    rcoll_comm_release(window->comm);
    free(window);
}

/* ---- Allocating ---- */

static struct rcoll_window_descriptor card_for(const rcoll_window *window, int peer)
{
    const struct rcoll_peer *to = &rcoll_peers[peer];
    struct rcoll_window_descriptor card = window->mine->card;
    if (window->region && to->connected && to->path->expose &&
        to->path->expose(peer, window->region, &card.key)) {
        card.address = (uintptr_t)window->mine->memory;
        card.first_bell = card.key.can_notify ? window->first_bell : 0;
    }
    return card;
}

/* Gives every rank the error of the lowest that has one. Nobody passes before all have come. */
static int agree(rcoll_comm *comm, int result)
{
    char reason[RCOLL_MESSAGE_BYTES] = "";
    if (result < 0)
        snprintf(reason, sizeof reason, "%s", rcoll_error_message());
    struct {
        int32_t rank, code;
    } first = {result < 0 ? comm->rank : INT32_MAX, result};
    rcoll_call call = {.collective = RCOLL_ALLREDUCE,
                       .input = RCOLL_IN_PLACE,
                       .output = &first,
                       .bytes = sizeof first,
                       .op = RCOLL_MINLOC,
                       .type = RCOLL_INT32_LOC};
    int rc = rcoll_collective_submit(&call, RCOLL_LABEL_WINDOW_ALLOC, comm, RCOLL_BLOCKING, NULL);
    if (rc < 0 || first.code == RCOLL_OK)
        return rc;
    call =
        (rcoll_call){.collective = RCOLL_BCAST, .output = reason, .bytes = sizeof reason, .root = first.rank};
    rc = rcoll_collective_submit(&call, RCOLL_LABEL_WINDOW_ALLOC, comm, RCOLL_BLOCKING, NULL);
    return rc < 0 ? rc
                  : rcoll_fail(first.code, "cannot allocate the window of rank %d on %s: %s", first.rank,
                               rcoll_hostname(comm->context.members[first.rank]), reason);
}

/* `cards` has room for two from each rank. */
static int introduce(rcoll_window *window, rcoll_comm *comm, struct rcoll_window_descriptor *cards,
                     int result)
{
    int ranks = comm->context.size;
    struct rcoll_window_descriptor *theirs = cards + ranks;
    window->mine->card.context = rcoll_new_context();
    for (int rank = 0; rank < ranks; rank++)
        cards[rank] = card_for(window, window->targets[rank].peer);
    rcoll_call call = {
        .collective = RCOLL_ALLTOALL, .input = cards, .output = theirs, .bytes = sizeof *cards};
    int rc = rcoll_collective_submit(&call, RCOLL_LABEL_WINDOW_ALLOC, comm, RCOLL_BLOCKING, NULL);
    if (rc < 0)
        return rc;
    window->comm->context.id = theirs[0].context;
    rcoll_comm_context_known(window->comm);
    for (int rank = 0; rank < ranks && result == RCOLL_OK; rank++) {
        struct rcoll_target *target = &window->targets[rank];
        target->card = theirs[rank];
        if (is_neighbour(target) && target->card.place)
            result = map(target);
    }
    return agree(comm, result);
}

static int allocate(size_t bytes, int signals, rcoll_comm *comm, rcoll_window **made)
{
    int ranks = comm->context.size;
    rcoll_window *window = calloc(1, sizeof *window + (size_t)ranks * sizeof *window->targets);
    struct rcoll_window_descriptor *cards = calloc(2 * (size_t)ranks, sizeof *cards);
    if (!window || !cards || rcoll_comm_new(comm->group, RCOLL_NO_CONTEXT, &window->comm) < 0) {
        free(window);
        free(cards);
        rcoll_context_revoke(&comm->context, rcoll_out_of_memory());
        return RCOLL_ERR_MEMORY;
    }
    for (int rank = 0; rank < ranks; rank++)
        window->targets[rank] = (struct rcoll_target){.window = window, .peer = comm->context.members[rank]};
    window->mine = &window->targets[comm->rank];
    rcoll_windows_listen();

    int rc = make_own_part(window, ranks, bytes, signals);
    rcoll_list_append(&rcoll_windows, &window->link);
    rc = introduce(window, comm, cards, rc);
    free(cards);
    if (rc == RCOLL_OK)
        *made = window;
    else if (!comm->context.revoked) /* otherwise some rank may have passed, and be putting already */
        destroy(window);
    return rc;
}

int rcoll_window_alloc(size_t bytes, int signals, rcoll_comm *comm, void **memory, rcoll_window **window)
{
    int rc = rcoll_check_comm(comm);
    if (rc < 0 || (rc = rcoll_check_given((void *)memory, "memory")) < 0 ||
        (rc = rcoll_check_given((void *)window, "window")) < 0)
        return rc;
    rcoll_enter();
    if ((rc = allocate(bytes, signals, comm, window)) == RCOLL_OK)
        *memory = (*window)->mine->memory;
    return rcoll_leave(rc);
}

/* ---- Freeing ---- */

int rcoll_window_free(rcoll_window *window)
{
    int rc = window ? rcoll_check_handle(window, "window") : RCOLL_OK;
    if (!window || rc < 0)
        return rc;
    rcoll_enter();
    /* A bell must have been heard before another window gets its number, and only an answer proves that. */
    int ranks = window->comm->context.size;
    for (int rank = 0; rank < ranks; rank++)
        window->targets[rank].posted |= window->targets[rank].rung;
    rc = rcoll_window_flush_ranks(window, 0, ranks);
    if (rc == RCOLL_OK)
        rc = rcoll_collective_submit(&(rcoll_call){.collective = RCOLL_BARRIER}, RCOLL_LABEL_WINDOW_FREE,
                                     window->comm, RCOLL_BLOCKING, NULL);
    /* After a failure, puts may still be on their way here, so the memory stays until finalize. */
    if (rc == RCOLL_OK)
        destroy(window);
    return rcoll_leave(rc);
}

void rcoll_windows_drain(void)
{
    RCOLL_EACH (window, &rcoll_windows, rcoll_window, link)
        rcoll_window_drain(window);
}

void rcoll_windows_close(void)
{
    RCOLL_EACH (window, &rcoll_windows, rcoll_window, link)
        destroy(window);
    rcoll_free_spare_parcels();
}
