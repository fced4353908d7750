/* A broadcast by multicast, in bursts of up to 64 datagrams. Datagrams may be lost, so for each burst the
 * ranks also exchange ordinary messages along the plan's tree:
 *
 *     root to all       the burst, by multicast
 *     parent to child   an empty message, which says that the burst has left
 *     child to parent   a bitmap of the fragments that the child lacks
 *     parent to child   those fragments
 *
 * The root is never more than two bursts ahead of any rank, which is the flow control. */
#include "collectives/exec/run_multicast.h"

#include "collectives/exec/failure.h"
#include "runtime/base/clock.h"
#include "runtime/base/counters.h"
#include "runtime/message/match.h"
#include "runtime/message/progress.h"
#include "runtime/transport/multicast.h"
#include "runtime/transport/proof.h"

#include <sched.h>
#include <stdlib.h>

enum {
    BURST = RCOLL_MULTICAST_BURST,
    MAX_CHILDREN = 32,
    ORDINAL = 1, /* the tree's own steps have 0 */
    PROBES = 4,
    PROBE_SIZES = 3, /* a group's MTU may be below its ports', so a probe also tries a half and a quarter */
    PROBE_COPIES = 8,
    LARGEST_MTU = 4096,
};
/* The message that ends a burst may overtake its datagrams. */
#define STRAGGLER_TIME (100 * RCOLL_MICROSECOND)
/* How long ranks wait for the first probe. Each retry waits four times as long, as switches learn of a group
 * slowly. */
#define PROBE_TIME (10 * RCOLL_MILLISECOND)

/* A communicator's group, from its first multicast broadcast on. */
struct rcoll_multicast_state {
    struct rcoll_multicast *group; /* NULL if it did not work */
    uint64_t name;
    size_t mtu;
    uint32_t bursts;
};

_Static_assert(BURST == 64, "a burst's fragments are the bits of one word");

struct header {
    uint64_t name; /* of the job and the communicator */
    uint64_t call; /* ranks that disagree about it take none of each other's data */
    uint32_t burst;
    uint32_t index;
};

struct tree {
    struct rcoll_run *run;
    struct rcoll_multicast_state *state;
    int parent; /* RCOLL_NONE at the root */
    int children[MAX_CHILDREN];
    int child_count;
    char *data;
    size_t bytes;
};

/* ---- Messages along the tree. Once the communicator has failed, these do nothing. ---- */

struct transfer {
    struct rcoll_outgoing outgoing;
    struct rcoll_receive receive;
    const struct rcoll_run *run;
    int rank, result;
    bool ended;
};

static bool has_failed(const struct tree *tree)
{
    return tree->run->comm->context.collectives_error != 0;
}

static void sent(struct rcoll_outgoing *outgoing, int result)
{
    struct transfer *transfer = RCOLL_OWNER(outgoing, struct transfer, outgoing);
    transfer->result = result;
    transfer->ended = true;
}

static void received(struct rcoll_sink *sink, int result)
{
    sent(&RCOLL_OWNER(sink, struct transfer, receive.sink)->outgoing, result);
}

static bool has_ended(void *transfer)
{
    return ((struct transfer *)transfer)->ended;
}

static struct rcoll_wait describe(void *subject)
{
    const struct transfer *transfer = subject;
    struct rcoll_wait wait = rcoll_run_describe((void *)transfer->run);
    wait.peer = wait.context->members[transfer->rank];
    return wait;
}

static void exchange(const struct tree *tree, bool sends, int rank, void *data, size_t bytes)
{
    if (rank == RCOLL_NONE || has_failed(tree))
        return;
    rcoll_comm *comm = tree->run->comm;
    int peer = comm->context.members[rank];
    struct rcoll_envelope envelope = tree->run->envelope;
    envelope.ordinal = ORDINAL;
    struct transfer transfer = {
        .outgoing = {.envelope = envelope, .buffer = {.base = data, .bytes = bytes}, .done = sent},
        .receive = {.sink = {.buffer = {.base = data, .bytes = bytes}, .done = received},
                    .envelope = envelope,
                    .context = &comm->context,
                    .peer = peer},
        .run = tree->run,
        .rank = rank,
    };
    if (sends)
        rcoll_peer_send(peer, &transfer.outgoing);
    else
        rcoll_receive_post(&transfer.receive);
    rcoll_wait_until(has_ended, describe, &transfer);
    if (transfer.result == RCOLL_ERR_MISMATCH && !has_failed(tree))
        rcoll_comm_disagree(comm, rank, &transfer.receive.envelope, transfer.receive.length, &envelope,
                            bytes);
    else if (transfer.result < 0)
        rcoll_collective_peer_gone(comm, peer);
}

static void send_to(const struct tree *tree, int rank, void *data, size_t bytes)
{
    exchange(tree, true, rank, data, bytes);
}

static void receive_from(const struct tree *tree, int rank, void *data, size_t bytes)
{
    exchange(tree, false, rank, data, bytes);
}

static void pass_down(const struct tree *tree, void *data, size_t bytes)
{
    receive_from(tree, tree->parent, data, bytes);
    for (int i = 0; i < tree->child_count; i++)
        send_to(tree, tree->children[i], data, bytes);
}

/* ---- Datagrams ---- */

static struct header header_of(const struct tree *tree, uint32_t burst)
{
    const struct rcoll_envelope *call = &tree->run->envelope;
    uint64_t hash = rcoll_mix(rcoll_mix(call->signature, (uint32_t)call->rank), call->history_hash);
    return (struct header){tree->state->name, hash, burst, 0};
}

/* Finds the next datagram of a burst, which the caller pops. NULL once the deadline has passed with none,
 * or at one of a later burst. */
static const char *next_datagram(const struct tree *tree, struct header *header, size_t *bytes,
                                 int64_t deadline)
{
    for (struct rcoll_multicast *group = tree->state->group;;) {
        const char *datagram = rcoll_multicast_peek(group, bytes);
        struct header found = {0};
        if (datagram && *bytes >= sizeof found)
            memcpy(&found, datagram, sizeof found);
        bool ours = datagram && found.name == header->name;
        if (ours && (int32_t)(found.burst - header->burst) > 0)
            return NULL;
        if (ours && found.burst == header->burst && found.call == header->call && found.index < BURST) {
            header->index = found.index;
            *bytes -= sizeof found;
            return datagram + sizeof found;
        }
        if (datagram)
            rcoll_multicast_pop(group);
        if (!ours && rcoll_running_time() >= deadline)
            return NULL;
        if (!datagram)
            sched_yield();
    }
}

/* ---- Setting up ---- */

/* What the ranks of a subtree have found. */
struct outcome {
    uint32_t mtu; /* that works for them all, or 0 */
    char reason[252];
};

static struct outcome failure(const struct tree *tree)
{
    struct outcome outcome = {0};
    snprintf(outcome.reason, sizeof outcome.reason, "rank %d on %.64s: %.160s", tree->run->comm->rank,
             rcoll_hostname(rcoll_job.rank), rcoll_error_message());
    return outcome;
}

/* Gives every rank the worst outcome. */
static struct outcome agree(const struct tree *tree, struct outcome worst)
{
    for (int i = 0; i < tree->child_count; i++) {
        struct outcome theirs = worst;
        receive_from(tree, tree->children[i], &theirs, sizeof theirs);
        if (theirs.mtu < worst.mtu)
            worst = theirs;
    }
    send_to(tree, tree->parent, &worst, sizeof worst);
    pass_down(tree, &worst, sizeof worst);
    return has_failed(tree) ? (struct outcome){0} : worst;
}

static struct outcome join(const struct tree *tree)
{
    struct {
        struct rcoll_multicast_ticket ticket;
        int64_t result;
    } invitation = {0};
    if (tree->parent == RCOLL_NONE)
        invitation.result = rcoll_multicast_found(tree->state->name, &invitation.ticket);
    struct outcome outcome = invitation.result < 0 ? failure(tree) : (struct outcome){0};
    pass_down(tree, &invitation, sizeof invitation);
    if (invitation.result < 0 || has_failed(tree))
        return outcome;
    if (rcoll_multicast_join(&invitation.ticket, &tree->state->group) < 0)
        return failure(tree);
    outcome.mtu = (uint32_t)rcoll_min(rcoll_multicast_mtu(tree->state->group), LARGEST_MTU);
    return outcome;
}

static struct outcome probe(const struct tree *tree, size_t mtu, int64_t timeout)
{
    static const char filler[LARGEST_MTU];
    struct rcoll_multicast *group = tree->state->group;
    struct header header = header_of(tree, tree->state->bursts++);
    size_t longest = tree->parent == RCOLL_NONE ? mtu : 0;
    for (int i = 0; tree->parent == RCOLL_NONE && i < PROBE_SIZES * PROBE_COPIES; i++)
        rcoll_multicast_send(group, &header, sizeof header, filler, (mtu >> i % PROBE_SIZES) - sizeof header);
    rcoll_multicast_flush(group);
    pass_down(tree, NULL, 0);

    int64_t deadline = rcoll_running_time() + timeout;
    for (size_t bytes; longest < mtu && next_datagram(tree, &header, &bytes, deadline);) {
        longest = rcoll_max(longest, sizeof header + bytes);
        rcoll_multicast_pop(group);
    }
    if (longest > 0)
        return (struct outcome){.mtu = (uint32_t)longest};
    rcoll_fail(RCOLL_ERR_SYSTEM, "no probe arrived; check that the switches forward multicast");
    return failure(tree);
}

/* Returns false if the communicator has failed. */
static bool set_up(struct tree *tree)
{
    rcoll_comm *comm = tree->run->comm;
    struct rcoll_multicast_state *state = tree->state = comm->collectives->multicast =
        calloc(1, sizeof *state);
    if (!state) {
        rcoll_context_revoke(&comm->context, rcoll_out_of_memory());
        return false;
    }
    state->name = rcoll_public_name(comm->context.id);
    struct outcome joined = agree(tree, join(tree));
    struct outcome proven = joined;
    for (int i = 0; joined.mtu > 0 && i < PROBES && (i == 0 || proven.mtu == 0) && !has_failed(tree); i++)
        proven = agree(tree, probe(tree, joined.mtu, PROBE_TIME << 2 * i));
    state->mtu = proven.mtu;
    if (state->mtu == 0 && state->group) {
        rcoll_multicast_leave(state->group);
        state->group = NULL;
    }

    static bool noticed;
    if (!state->group && tree->parent == RCOLL_NONE && !has_failed(tree) && !noticed) {
        noticed = true;
        rcoll_notice("bcast:multicast falls back to a binomial tree: %s", proven.reason);
    }
    return !has_failed(tree);
}

void rcoll_run_forgo_multicast(const struct rcoll_run *run)
{
    static bool noticed;
    if (run->comm->rank == 0 && !noticed) {
        noticed = true;
        rcoll_notice("bcast:multicast falls back to a binomial tree for calls that do not block");
    }
}

void rcoll_forget_multicast(rcoll_comm *comm)
{
    if (comm->collectives->multicast && comm->collectives->multicast->group)
        rcoll_multicast_leave(comm->collectives->multicast->group);
    free(comm->collectives->multicast);
}

/* ---- Broadcasting ---- */

/* A set of a burst's fragments is a word with a bit for each. */
struct burst {
    struct header header;
    char *data;
    size_t bytes, fragment_bytes;
    uint64_t all;
};

static struct burst burst_at(const struct tree *tree, size_t index)
{
    size_t fragment_bytes = tree->state->mtu - sizeof(struct header);
    size_t offset = index * BURST * fragment_bytes;
    size_t bytes = rcoll_min(tree->bytes - offset, BURST * fragment_bytes);
    return (struct burst){header_of(tree, tree->state->bursts + (uint32_t)index), tree->data + offset, bytes,
                          fragment_bytes, UINT64_MAX >> (BURST - rcoll_divide_up(bytes, fragment_bytes))};
}

static size_t length_of(const struct burst *burst, size_t first, size_t count)
{
    return rcoll_min(count * burst->fragment_bytes, burst->bytes - first * burst->fragment_bytes);
}

static void send_burst(const struct tree *tree, struct burst burst)
{
    for (size_t i = 0; i * burst.fragment_bytes < burst.bytes; i++) {
        burst.header.index = (uint32_t)i;
        rcoll_multicast_send(tree->state->group, &burst.header, sizeof burst.header,
                             burst.data + i * burst.fragment_bytes, length_of(&burst, i, 1));
    }
    rcoll_counters.multicast_bytes_sent += burst.bytes;
}

/* Returns the fragments that have not come. The root only clears away its own. */
static uint64_t collect(const struct tree *tree, struct burst burst)
{
    uint64_t missing = tree->parent == RCOLL_NONE ? 0 : burst.all;
    uint64_t last = burst.all ^ burst.all >> 1;
    const char *fragment;
    for (size_t bytes;
         (fragment = next_datagram(tree, &burst.header, &bytes,
                                   missing & last ? rcoll_running_time() + STRAGGLER_TIME : 0));) {
        size_t index = burst.header.index;
        if ((missing >> index & 1) && bytes == length_of(&burst, index, 1)) {
            memcpy(burst.data + index * burst.fragment_bytes, fragment, bytes);
            missing &= ~(UINT64_C(1) << index);
            rcoll_counters.multicast_bytes_received += bytes;
        }
        rcoll_multicast_pop(tree->state->group);
    }
    return missing;
}

/* Neighbouring fragments go as one message. */
static void repair(const struct tree *tree, bool sends, int rank, const struct burst *burst, uint64_t missing)
{
    for (missing &= burst->all; missing;) {
        uint64_t rest = missing & (missing + (missing & -missing));
        size_t first = (size_t)__builtin_ctzll(missing);
        size_t bytes = length_of(burst, first, (size_t)__builtin_popcountll(missing ^ rest));
        exchange(tree, sends, rank, burst->data + first * burst->fragment_bytes, bytes);
        rcoll_counters.multicast_bytes_repaired += sends ? 0 : bytes;
        missing = rest;
    }
}

static void complete_burst(const struct tree *tree, struct burst burst)
{
    uint64_t missing = collect(tree, burst);
    uint64_t wanted[MAX_CHILDREN] = {0};
    for (int i = 0; i < tree->child_count; i++)
        receive_from(tree, tree->children[i], &wanted[i], sizeof *wanted);
    send_to(tree, tree->parent, &missing, sizeof missing);
    repair(tree, false, tree->parent, &burst, missing);
    for (int i = 0; i < tree->child_count; i++)
        repair(tree, true, tree->children[i], &burst, wanted[i]);
}

static void broadcast(const struct tree *tree)
{
    size_t count = rcoll_divide_up(tree->bytes, BURST * (tree->state->mtu - sizeof(struct header)));
    bool is_root = tree->parent == RCOLL_NONE;
    if (is_root)
        send_burst(tree, burst_at(tree, 0));
    for (size_t i = 0; i < count && !has_failed(tree); i++) {
        rcoll_multicast_flush(tree->state->group);
        pass_down(tree, NULL, 0);
        /* The next burst is on the wire while ranks copy this one out. */
        if (is_root && i + 1 < count)
            send_burst(tree, burst_at(tree, i + 1));
        if (!has_failed(tree))
            complete_burst(tree, burst_at(tree, i));
    }
    tree->state->bursts += (uint32_t)count;
}

/* Datagrams come in any order and are sent again from where they lie, so data with gaps is packed whole. */
static void broadcast_packed(struct tree tree, struct rcoll_buffer buffer)
{
    tree.data = malloc(tree.bytes);
    if (!tree.data) {
        rcoll_context_revoke(&tree.run->comm->context, rcoll_out_of_memory());
        return;
    }
    if (tree.parent == RCOLL_NONE)
        rcoll_buffer_read(&buffer, 0, tree.data, tree.bytes);
    broadcast(&tree);
    if (tree.parent != RCOLL_NONE && !has_failed(&tree))
        rcoll_buffer_write(&buffer, 0, tree.data, tree.bytes);
    free(tree.data);
}

bool rcoll_run_multicast(struct rcoll_run *run)
{
    const struct rcoll_plan *plan = &run->plan;
    struct rcoll_buffer data = rcoll_span_buffer(run, plan->extent[RCOLL_OUTPUT]);
    struct tree tree = {run, run->comm->collectives->multicast, RCOLL_NONE, .data = data.base, data.bytes};
    for (const struct rcoll_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->kind == RCOLL_STEP_SEND)
            tree.children[tree.child_count++] = step->peer;
        else
            tree.parent = step->peer;
    }
    if (!tree.state && !set_up(&tree))
        return true;
    if (tree.state->group && data.layout)
        broadcast_packed(tree, data);
    else if (tree.state->group)
        broadcast(&tree);
    return tree.state->group != NULL;
}
