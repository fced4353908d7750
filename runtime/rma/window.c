/* A window's memory. The ranks of a host share one mapping, so a window costs each of them one, however many
 * they are:
 *
 *     | control block and signals of each rank | ... page | part | ... page | part |
 *
 * The parts are there only if the library allocates them, and in a shared window they may lie end to end. */
#include "runtime/base/numbers.h"
#include "runtime/base/rlimits.h"
#include "runtime/base/settings.h"
#include "runtime/base/sparse.h"
#include "runtime/job/deaths.h"
#include "runtime/memory/memory.h"
#include "runtime/recovery/agree.h"
#include "runtime/rma/private.h"
#include "runtime/transport/paths.h"
#include "runtime/transport/shm/heap.h"
#include "runtime/transport/shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_SIGNALS = 1 << 20 };

struct rcoll_list rcoll_windows;

static int peer_of(const rcoll_window *window, int rank)
{
    return window->comm->context.members[rank];
}

static bool allocates(const rcoll_window *window)
{
    return window->kind != RCOLL_WINDOW_GIVEN && window->kind != RCOLL_WINDOW_DYNAMIC;
}

/* Whether a rank uses this one's control block. */
static bool is_neighbour(const rcoll_window *window, int rank)
{
    return rank == window->comm->rank || rcoll_peer_transport(peer_of(window, rank))->shares_memory;
}

/* The ranks of a shared window map its memory even if they have been told to talk over a network. */
static bool is_in_mapping(const rcoll_window *window, int rank)
{
    return window->is_shared || is_neighbour(window, rank);
}

static bool has_rdma_peer(const rcoll_window *window)
{
    for (int rank = 0; window->kind != RCOLL_WINDOW_DYNAMIC && rank < window->comm->context.size; rank++)
        if (rcoll_peer_transport(peer_of(window, rank))->rma)
            return true;
    return false;
}

void rcoll_target_first_use(rcoll_window *window, int rank)
{
    struct rcoll_target *target = &window->targets[rank];
    target->window = window;
    target->rank = rank;
    target->peer = peer_of(window, rank);
    if (window->parts)
        target->part = *rcoll_part_of(window, rank);
    rcoll_list_append(&window->used, &target->used);
    rcoll_list_init(&target->fragments);
    rcoll_list_init(&target->unflushed);
    rcoll_list_init(&target->in_epoch);
    rcoll_list_init(&target->awaiting_reply);
    rcoll_list_init(&target->queued);
}

struct rcoll_text rcoll_window_text(const rcoll_window *window)
{
    const struct rcoll_context *context = rcoll_window_context(window);
    struct rcoll_text text;
    snprintf(text.text, sizeof text.text, context->name.text[0] ? "the window %.64s" : "the window of %.64s",
             rcoll_context_text(context->id, &context->name).text);
    return text;
}

static void on_revoked(struct rcoll_context *context)
{
    RCOLL_EACH (window, &rcoll_windows, rcoll_window, link)
        if (rcoll_window_context(window) == context)
            rcoll_fragments_abandon(window);
}

rcoll_window *rcoll_window_new(const rcoll_comm *comm, rcoll_window_kind kind)
{
    int ranks = comm->context.size;
    rcoll_window *window = calloc(1, sizeof *window);
    struct rcoll_target *targets = window ? rcoll_sparse_table(ranks, sizeof *targets) : NULL;
    if (!targets || rcoll_comm_new(comm->group, RCOLL_NO_CONTEXT, &window->comm) < 0) {
        rcoll_sparse_table_free(targets, ranks, sizeof *targets);
        free(window);
        return NULL;
    }
    window->comm->context.on_revoked = on_revoked;
    window->targets = targets;
    window->kind = kind;
    window->is_shared = kind == RCOLL_WINDOW_SHARED || kind == RCOLL_WINDOW_SHARED_APART;
    window->file = -1;
    /* Each bitmap ends a pair of cache lines, the first together with the locks. */
    window->bitmap_words =
        rcoll_round_up(sizeof(struct rcoll_control) + rcoll_divide_up((size_t)ranks, 8), RCOLL_APART) /
        sizeof(uint64_t);
    rcoll_list_init(&window->used);
    rcoll_list_init(&window->fragments);
    rcoll_list_init(&window->unflushed);
    rcoll_list_init(&window->in_epoch);
    rcoll_list_init(&window->lock_queue);
    rcoll_target_init_backlog(window);
    window->mine = rcoll_target_of(window, comm->rank);
    rcoll_list_append(&rcoll_windows, &window->link);
    return window;
}

int rcoll_window_offer(rcoll_window *window, const void *memory, struct rcoll_part part,
                       struct rcoll_part_offer *offer)
{
    *offer = (struct rcoll_part_offer){.address = (uintptr_t)memory,
                                       .context = rcoll_new_context_id(),
                                       .kind = window->kind,
                                       .has_keys = !rcoll_paths.on_demand && has_rdma_peer(window)};
    size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    if (part.signals > MOST_SIGNALS)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "it has %d signals, but must have 0 to %d", (int)part.signals,
                          MOST_SIGNALS);
    if (allocates(window) && part.bytes > installed)
        return rcoll_fail(RCOLL_ERR_MEMORY, "it has %zu bytes, but the host has only %zu", (size_t)part.bytes,
                          installed);
    for (int rank = 0; window->is_shared && rank < window->comm->context.size; rank++)
        if (rcoll_job.members[peer_of(window, rank)].host != rcoll_job.members[rcoll_job.rank].host)
            return rcoll_fail(RCOLL_ERR_ARGUMENT, "it cannot share memory with rank %d on %s", rank,
                              rcoll_hostname(peer_of(window, rank)));
    offer->part = part;
    return RCOLL_OK;
}

/* ---- The mapping ---- */

static size_t whole_pages(size_t bytes)
{
    return rcoll_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
}

static size_t control_bytes(const rcoll_window *window)
{
    return RCOLL_BITMAPS * window->bitmap_words * sizeof(uint64_t);
}

static size_t head_bytes(const rcoll_window *window, const struct rcoll_part *part)
{
    return control_bytes(window) + rcoll_round_up(part->signals * sizeof(struct rcoll_signal), RCOLL_APART);
}

static size_t data_bytes(const rcoll_window *window, const struct rcoll_part *part)
{
    if (!allocates(window))
        return 0;
    return window->kind == RCOLL_WINDOW_SHARED ? part->bytes : whole_pages(rcoll_max(part->bytes, 1));
}

struct mapping_plan {
    int first_rank, ranks;
    size_t heads, bytes;
};

static struct mapping_plan plan_mapping(const rcoll_window *window, const struct rcoll_part_offer *offers)
{
    struct mapping_plan plan = {0};
    for (int rank = window->comm->context.size - 1; rank >= 0; rank--) {
        if (!is_in_mapping(window, rank))
            continue;
        plan.first_rank = rank;
        plan.ranks++;
        plan.heads += head_bytes(window, &offers[rank].part);
        plan.bytes += data_bytes(window, &offers[rank].part);
    }
    plan.heads = whole_pages(plan.heads);
    plan.bytes = plan.heads + whole_pages(plan.bytes);
    return plan;
}

static int keep_parts(rcoll_window *window, const struct rcoll_part_offer *offers)
{
    int ranks = window->comm->context.size;
    window->equal_parts = true;
    for (int rank = 0; rank < ranks; rank++) {
        window->equal_parts &= memcmp(&offers[rank].part, &offers[0].part, sizeof offers->part) == 0;
        /* One rank that wants the parts end to end decides. */
        if (window->is_shared && offers[rank].kind == RCOLL_WINDOW_SHARED)
            window->kind = RCOLL_WINDOW_SHARED;
    }
    int count = window->equal_parts ? 1 : ranks;
    window->parts = malloc((size_t)count * sizeof *window->parts);
    if (!window->parts)
        return rcoll_out_of_memory();
    for (int rank = 0; rank < count; rank++)
        window->parts[rank] = offers[rank].part;
    window->mine->part = offers[window->comm->rank].part;
    return RCOLL_OK;
}

/* A place is 0 if there is no memory. Otherwise it is an offset in the host's heap or, where the host has
 * none, one more than a descriptor of the first rank. */
int rcoll_window_claim(rcoll_window *window, const struct rcoll_part_offer *offers, uint64_t *place)
{
    *place = 0;
    int rc = keep_parts(window, offers);
    struct mapping_plan plan = plan_mapping(window, offers);
    window->mapping_bytes = plan.bytes;
    window->claimer = peer_of(window, plan.first_rank);
    if (rc < 0 || plan.ranks == 1 || plan.first_rank != window->comm->rank)
        return rc;
    if (rcoll_paths.shared_memory) {
        rc = rcoll_heap_claim(plan.bytes, &window->heap_offset);
        *place = window->heap_offset;
        return rc;
    }
    rc = rcoll_check_file_limit(plan.bytes, plan.bytes, "a shared window");
    if (rc < 0)
        return rc;
    window->file = memfd_create("rcoll-window", MFD_CLOEXEC);
    if (window->file < 0 || ftruncate(window->file, (off_t)plan.bytes) != 0)
        return rcoll_fail(RCOLL_ERR_MEMORY, "cannot share %zu bytes: %m", plan.bytes);
    *place = (uint64_t)window->file + 1;
    return RCOLL_OK;
}

/* `file` is -1 for private memory. */
static int map_file(rcoll_window *window, int file)
{
    size_t bytes = window->mapping_bytes;
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
    if (base == MAP_FAILED) {
        rcoll_fail(RCOLL_ERR_MEMORY, "cannot map %zu bytes: %m", bytes);
        rcoll_check_private_limit(bytes, "a window");
        return RCOLL_ERR_MEMORY;
    }
    window->mapping = base;
    return RCOLL_OK;
}

static int map_file_of(rcoll_window *window, int peer, int descriptor)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", rcoll_job.members[peer].pid, descriptor);
    int file = TEMP_FAILURE_RETRY(open(path, O_RDWR | O_CLOEXEC));
    if (file < 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot open the memory of rank %d at %s: %m", peer, path);
    int rc = map_file(window, file);
    close(file);
    return rc;
}

static void place_part(struct rcoll_target *target, char *head, char *data, uint64_t given)
{
    const rcoll_window *window = target->window;
    bool is_mine = target == window->mine;
    if (allocates(window))
        target->memory = data;
    else if (is_mine)
        target->memory = (char *)(uintptr_t)given;
    if (!is_neighbour(window, target->rank))
        return;
    target->control = (struct rcoll_control *)head;
    target->signals = (struct rcoll_signal *)(head + control_bytes(window));
    target->address = allocates(window) ? (uintptr_t)data : given;
    /* As messages, a rank's accesses to its own dynamic part are checked like any other. */
    if (window->kind == RCOLL_WINDOW_DYNAMIC && is_mine)
        target->route = RCOLL_BY_MESSAGE;
    else if (allocates(window) || is_mine)
        target->route = RCOLL_MAPPED;
    else
        target->route = rcoll_settings.cross_memory ? RCOLL_CROSS_MEMORY : RCOLL_BY_MESSAGE;
}

/* The lowest run of notifications that no other window has, or 0. */
static uint32_t find_notifications(uint64_t count)
{
    uint64_t first = 1;
    for (bool moved = true; moved;) {
        moved = false;
        RCOLL_EACH (other, &rcoll_windows, rcoll_window, link) {
            uint64_t end = other->first_notification + other->mine->part.signals;
            if (other->first_notification && other->first_notification < first + count && first < end) {
                first = end;
                moved = true;
            }
        }
    }
    return first + count - 1 <= RCOLL_LAST_NOTIFICATION ? (uint32_t)first : 0;
}

static void prepare_own_part(rcoll_window *window)
{
    const struct rcoll_target *mine = window->mine;
    /* Pages lie near whoever touches them first, which should be their owner. */
    size_t into_page = (uintptr_t)mine->memory % (size_t)sysconf(_SC_PAGESIZE);
    if (allocates(window) && mine->part.bytes > 0)
        madvise(mine->memory - into_page, into_page + mine->part.bytes, MADV_POPULATE_WRITE);
    if (!has_rdma_peer(window))
        return;
    /* A put that is only a signal needs a key too. */
    window->region = rcoll_pin(mine->memory, rcoll_max(mine->part.bytes, mine->part.signals > 0), true);
    if (mine->part.signals > 0)
        window->first_notification = find_notifications(mine->part.signals);
}

int rcoll_window_map(rcoll_window *window, const struct rcoll_part_offer *offers, const uint64_t *places)
{
    struct mapping_plan plan = plan_mapping(window, offers);
    uint64_t place = places[plan.first_rank];
    int rc;
    if (plan.ranks == 1)
        rc = map_file(window, -1);
    else if (place == 0)
        return RCOLL_OK; /* the first rank reports why */
    else if (rcoll_paths.shared_memory)
        rc = rcoll_heap_map(place, plan.bytes, &window->mapping);
    else
        rc = map_file_of(window, peer_of(window, plan.first_rank), (int)place - 1);
    if (rc < 0)
        return rc;
    if (plan.ranks > 1 && rcoll_paths.shared_memory)
        window->heap_offset = place;

    char *head = window->mapping;
    char *data = window->mapping + plan.heads;
    for (int rank = plan.first_rank; rank < window->comm->context.size; rank++) {
        if (!is_in_mapping(window, rank))
            continue;
        place_part(rcoll_target_of(window, rank), head, data, offers[rank].address);
        head += head_bytes(window, &offers[rank].part);
        data += data_bytes(window, &offers[rank].part);
    }
    prepare_own_part(window);
    atomic_store(&window->mine->control->context, window->comm->context.id);
    window->is_copied_to = !allocates(window) && plan.ranks > 1;
    rcoll_attention_count_window(window->is_copied_to);
    return RCOLL_OK;
}

void rcoll_window_made(rcoll_window *window)
{
    if (window->file >= 0)
        close(window->file);
    window->file = -1;
}

/* ---- Keys ---- */

struct rcoll_window_key rcoll_window_key_for(const rcoll_window *window, int peer)
{
    const struct rcoll_transport *transport = rcoll_peer_transport(peer);
    struct rcoll_window_key key = {0};
    if (window->region && rcoll_peer_is_connected(peer) && transport->expose &&
        transport->expose(peer, window->region, &key.key)) {
        key.address = (uintptr_t)window->mine->memory;
        key.first_notification = key.key.can_notify ? window->first_notification : 0;
    }
    return key;
}

void rcoll_window_take_key(rcoll_window *window, int rank, const struct rcoll_window_key *key)
{
    if (!key->address || !rcoll_peer_transport(peer_of(window, rank))->rma)
        return;
    struct rcoll_target *target = rcoll_target_of(window, rank);
    target->key = *key;
    target->address = key->address;
    target->route = RCOLL_BY_RDMA;
}

/* ---- The end of windows ---- */

static bool has_no_transfers(void *subject)
{
    const rcoll_window *window = subject;
    for (int rank = 0; window->mapping && rank < window->comm->context.size; rank++)
        if (rma_has_bit(window->mine, RCOLL_COPIERS, rank) && !rcoll_is_dead(peer_of(window, rank)))
            return false;
    return window->transfers == 0;
}

static struct rcoll_wait describe_transfers(void *subject)
{
    return rcoll_wait_on(rcoll_window_context(subject), RCOLL_CALL_FLUSH, 0, 0, RCOLL_NOBODY);
}

static void destroy_abandoned(struct rcoll_deferred *deferred)
{
    rcoll_window_destroy(RCOLL_OWNER(deferred, rcoll_window, destruction));
}

void rcoll_window_abandon(rcoll_window *window)
{
    rcoll_window_await_idle(window, NULL);
    window->abandoned = true;
    if (window->mapping)
        atomic_store(&window->mine->control->closed, true); /* pairs with copy_across */
    rcoll_wait_until(has_no_transfers, describe_transfers, window);
    window->destruction.run = destroy_abandoned;
    rcoll_meet_in_background(window->comm, &window->destruction);
}

void rcoll_window_destroy(rcoll_window *window)
{
    rcoll_list_remove(&window->link);
    rcoll_fragments_abandon(window);
    rcoll_target_forget(window);
    rcoll_attention_count_window(-window->is_copied_to);
    rcoll_window_made(window);
    rcoll_unpin(window->region);
    /* The survivors stand in for a claimer that has died, unless it had released the memory by then. */
    bool is_orphan = window->heap_offset && window->mapping && rcoll_is_dead(window->claimer) &&
                     atomic_load(&window->mine->control->context) == window->comm->context.id;
    if (window->mapping)
        munmap(window->mapping, window->mapping_bytes);
    if (is_orphan)
        rcoll_heap_discard(window->heap_offset, window->mapping_bytes);
    else if (window->heap_offset && window->claimer == rcoll_job.rank)
        rcoll_heap_release(window->heap_offset, window->mapping_bytes);
    RCOLL_EACH (target, &window->used, struct rcoll_target, used)
        free(target->attachments);
    rcoll_sparse_table_free(window->targets, window->comm->context.size, sizeof *window->targets);
    rcoll_comm_release(window->comm);
    free(window->parts);
    free(window->origins);
    free(window);
}

void rcoll_windows_open(void)
{
    rcoll_list_init(&rcoll_windows);
    rcoll_fragments_open();
    rcoll_targets_open();
}

void rcoll_windows_drain(void)
{
    /* Not RCOLL_EACH: the next window may be an abandoned one, and be destroyed during the wait for this. */
    for (struct rcoll_list *link = rcoll_windows.next; link != &rcoll_windows; link = link->next)
        rcoll_window_await_idle(RCOLL_OWNER(link, rcoll_window, link), NULL);
}

void rcoll_windows_close(void)
{
    RCOLL_EACH (window, &rcoll_windows, rcoll_window, link)
        rcoll_window_destroy(window);
    rcoll_fragments_close();
}
