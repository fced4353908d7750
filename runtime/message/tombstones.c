/* What is known of contexts that are not open here, any more or yet. A revocation must not be lost for coming
 * early, and the late messages of a context that has failed must be dropped. */
#include "runtime/message/private.h"
#include "runtime/status/text.h"

#include <stdlib.h>

/* A program that recovers may close failed contexts without end. Their late messages are already on the way,
 * so it is enough to know the latest of them. */
enum { CLOSED_KEPT = 1024 };

struct tombstone {
    struct rcoll_list link;
    uint64_t id;
    int error;
    size_t closings; /* how many contexts had been closed when it was made */
    char *reason;
};

static struct {
    struct rcoll_list tombstones;
    struct closed {
        uint64_t id;
        int error; /* RCOLL_ERR_REVOKED, RCOLL_ERR_PEER if it had a dead member, or 0 */
    } closed[CLOSED_KEPT];
    size_t closings;
} state;

static struct tombstone *find_tombstone(uint64_t id)
{
    RCOLL_EACH (tombstone, &state.tombstones, struct tombstone, link)
        if (tombstone->id == id)
            return tombstone;
    return NULL;
}

static void destroy(struct tombstone *tombstone)
{
    rcoll_list_remove(&tombstone->link);
    free(tombstone->reason);
    free(tombstone);
}

static struct closed *find_closed(uint64_t id)
{
    for (size_t age = 1; age <= state.closings && age <= CLOSED_KEPT; age++)
        if (state.closed[(state.closings - age) % CLOSED_KEPT].id == id)
            return &state.closed[(state.closings - age) % CLOSED_KEPT];
    return NULL;
}

void rcoll_tombstone_add(uint64_t id, int error, const char *reason)
{
    struct closed *closed = rcoll_is_recoverable(error) ? find_closed(id) : NULL;
    struct tombstone *tombstone = closed || find_tombstone(id) ? NULL : malloc(sizeof *tombstone);
    if (closed && closed->error != RCOLL_ERR_REVOKED)
        closed->error = error;
    if (tombstone) {
        *tombstone = (struct tombstone){
            .id = id, .error = error, .closings = state.closings, .reason = strdup(reason)};
        rcoll_list_append(&state.tombstones, &tombstone->link);
    }
    rcoll_match_drop(id, false);
}

/* A context never opens here if the call that made it has failed at this rank alone. That is taken to be so
 * once its revocation is old, and a later context with an id from the same rank has come and gone. */
static bool is_obsolete(const struct tombstone *tombstone, uint64_t closed_id)
{
    return tombstone->id < closed_id && (tombstone->id ^ closed_id) >> RCOLL_CONTEXT_COUNTER_BITS == 0 &&
           rcoll_is_recoverable(tombstone->error);
}

void rcoll_tombstones_note_closed(uint64_t id)
{
    state.closed[state.closings++ % CLOSED_KEPT] = (struct closed){.id = id};
    RCOLL_EACH (tombstone, &state.tombstones, struct tombstone, link) {
        if (state.closings - tombstone->closings < CLOSED_KEPT)
            break;
        if (is_obsolete(tombstone, id))
            destroy(tombstone);
    }
}

int rcoll_tombstone_error(uint64_t id)
{
    const struct tombstone *tombstone = find_tombstone(id);
    if (tombstone)
        return tombstone->error;
    const struct closed *closed = find_closed(id);
    return closed ? closed->error : RCOLL_OK;
}

int rcoll_tombstone_take(uint64_t id, char **reason)
{
    struct tombstone *tombstone = find_tombstone(id);
    if (!tombstone)
        return RCOLL_OK;
    int error = tombstone->error;
    *reason = tombstone->reason;
    tombstone->reason = NULL;
    destroy(tombstone);
    return error;
}

void rcoll_tombstones_open(void)
{
    state.closings = 0;
    rcoll_list_init(&state.tombstones);
}

void rcoll_tombstones_close(void)
{
    RCOLL_EACH (tombstone, &state.tombstones, struct tombstone, link)
        destroy(tombstone);
}
