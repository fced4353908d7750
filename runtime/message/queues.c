/* The queues of posted receives and of unexpected messages, and the searches in them.
 *
 * A receive that names its source is queued with that peer, and one from any source in `wildcards`. A message
 * takes the oldest receive that selects it from either queue. An unexpected message is queued both with its
 * peer and in `unexpected`, in order of arrival. So no message in a queue is selected by a receive in a
 * queue.
 *
 * Most searches end at the front of their queue. One that gets further puts the queue into a hash index, and
 * looks there. Entries join the index oldest first, so only the newest of a queue can be missing from it, and
 * each is added once. A search thus costs the same however much else is waiting. */
#include "runtime/base/numbers.h"
#include "runtime/message/private.h"

#include <stdlib.h>

enum { ENTRIES_WALKED = 8, MANY_RECEIVES = 128 };

/* A message has an entry for each way in which a receive can ask for it, and one for its sender's cancel. */
enum { WITH_ANY_TAG = 1, WITH_ANY_SOURCE = 2, BY_SERIAL = 4, WAYS = 5 };

static struct {
    struct rcoll_list wildcards, unexpected;
    struct rcoll_index receives, messages;
    uint64_t receives_posted;
    size_t receives_waiting;
    bool any_tag_indexed; /* until then, an arrival needs only one lookup */
} queues;

void rcoll_queues_open(void)
{
    memset(&queues, 0, sizeof queues);
    rcoll_list_init(&queues.wildcards);
    rcoll_list_init(&queues.unexpected);
    rcoll_index_init(&queues.receives);
    rcoll_index_init(&queues.messages);
}

void rcoll_queues_close(void)
{
    rcoll_index_destroy(&queues.receives);
    rcoll_index_destroy(&queues.messages);
}

struct rcoll_list *rcoll_unexpected_from(int peer)
{
    return peer == RCOLL_ANY_SOURCE ? &queues.unexpected : &rcoll_peer(peer)->unexpected;
}

struct rcoll_list *rcoll_posted_for(int peer)
{
    return peer == RCOLL_ANY_SOURCE ? &queues.wildcards : &rcoll_peer(peer)->posted;
}

static bool selects(const struct rcoll_envelope *wanted, const struct rcoll_envelope *sent)
{
    return wanted->context == sent->context && (wanted->tag == sent->tag || wanted->tag == RCOLL_ANY_TAG) &&
           wanted->ordinal == sent->ordinal && wanted->kind == sent->kind;
}

/* Programs tend to count their tags up, so a run of tags gets adjacent buckets, which the CPU reads ahead. */
static uint64_t hash_of(int peer, int tag, const struct rcoll_envelope *envelope)
{
    enum { RUN = 64 };
    uint64_t hash = rcoll_mix(envelope->context, (uint64_t)envelope->ordinal << 32 | envelope->kind);
    return rcoll_mix(hash, (uint64_t)(uint32_t)peer << 32 | (uint32_t)tag / RUN) + (uint32_t)tag % RUN;
}

/* ---- Posted receives ---- */

static struct rcoll_receive *receive_at(struct rcoll_list *link)
{
    return RCOLL_OWNER(link, struct rcoll_receive, link);
}

static RCOLL_OUT_OF_LINE RCOLL_HOT_PATH void index_receives(int peer)
{
    struct rcoll_list *queue = rcoll_posted_for(peer);
    struct rcoll_list *link = queue;
    while (link->previous != queue && !rcoll_index_holds(&receive_at(link->previous)->entry))
        link = link->previous;
    for (; link != queue; link = link->next) {
        struct rcoll_receive *receive = receive_at(link);
        queues.any_tag_indexed |= receive->envelope.tag == RCOLL_ANY_TAG;
        rcoll_index_add(&queues.receives, &receive->entry,
                        hash_of(peer, receive->envelope.tag, &receive->envelope), receive);
    }
}

void rcoll_queue_receive(struct rcoll_receive *receive)
{
    receive->age = queues.receives_posted++;
    rcoll_list_init(&receive->entry.link);
    rcoll_list_append(rcoll_posted_for(receive->peer), &receive->link);
    /* With this many waiting, a receive is indexed now, as it would have left the cache by the first search.
     */
    if (++queues.receives_waiting > MANY_RECEIVES)
        index_receives(receive->peer);
}

bool rcoll_receive_withdraw(struct rcoll_receive *receive)
{
    if (rcoll_list_empty(&receive->link))
        return false;
    rcoll_list_remove(&receive->link);
    queues.receives_waiting--;
    rcoll_index_remove(&queues.receives, &receive->entry);
    return true;
}

static struct rcoll_receive *older(struct rcoll_receive *a, struct rcoll_receive *b)
{
    return !a || (b && b->age < a->age) ? b : a;
}

/* The oldest receive that was posted with exactly this peer and tag, and that selects the message. */
static struct rcoll_receive *look_up_receive(int peer, int tag, const struct rcoll_envelope *sent)
{
    uint64_t hash = hash_of(peer, tag, sent);
    RCOLL_EACH (entry, rcoll_index_bucket(&queues.receives, hash), struct rcoll_index_entry, link) {
        struct rcoll_receive *receive = entry->item;
        if (entry->hash == hash && receive->peer == peer && receive->envelope.tag == tag &&
            selects(&receive->envelope, sent))
            return receive;
    }
    return NULL;
}

static RCOLL_OUT_OF_LINE RCOLL_HOT_PATH struct rcoll_receive *
find_receive_by_index(int peer, const struct rcoll_envelope *sent)
{
    index_receives(peer);
    struct rcoll_receive *with_tag = look_up_receive(peer, sent->tag, sent);
    return queues.any_tag_indexed ? older(with_tag, look_up_receive(peer, RCOLL_ANY_TAG, sent)) : with_tag;
}

static inline struct rcoll_receive *find_receive(int peer, const struct rcoll_envelope *sent)
{
    int walked = 0;
    RCOLL_EACH (receive, rcoll_posted_for(peer), struct rcoll_receive, link) {
        if (selects(&receive->envelope, sent))
            return receive;
        if (++walked == ENTRIES_WALKED || rcoll_index_holds(&receive->entry))
            return find_receive_by_index(peer, sent);
    }
    return NULL;
}

struct rcoll_receive *rcoll_take_receive(int peer, const struct rcoll_envelope *sent)
{
    struct rcoll_receive *receive = older(find_receive(peer, sent), find_receive(RCOLL_ANY_SOURCE, sent));
    if (receive)
        rcoll_receive_withdraw(receive);
    return receive;
}

/* ---- Unexpected messages ---- */

void rcoll_queue_message(struct rcoll_message *message)
{
    message->entries = NULL;
    rcoll_list_append(&rcoll_peer(message->peer)->unexpected, &message->of_peer);
    rcoll_list_append(&queues.unexpected, &message->of_all);
}

RCOLL_OUT_OF_LINE void rcoll_message_detach(struct rcoll_message *message)
{
    rcoll_list_remove(&message->of_peer);
    rcoll_list_remove(&message->of_all);
    if (!message->entries)
        return;
    for (int way = 0; way < WAYS; way++)
        rcoll_index_remove(&queues.messages, &message->entries[way]);
    free(message->entries);
}

/* The link is one of the queue for `peer`. */
static struct rcoll_message *message_at(struct rcoll_list *link, int peer)
{
    return peer == RCOLL_ANY_SOURCE ? RCOLL_OWNER(link, struct rcoll_message, of_all)
                                    : RCOLL_OWNER(link, struct rcoll_message, of_peer);
}

static bool is_indexed(const struct rcoll_message *message, int way)
{
    return message->entries && rcoll_index_holds(&message->entries[way]);
}

/* Returns false if memory ran out before the whole queue was in the index. */
static RCOLL_OUT_OF_LINE bool index_messages(int peer, int way)
{
    struct rcoll_list *queue = rcoll_unexpected_from(peer);
    struct rcoll_list *link = queue;
    while (link->previous != queue && !is_indexed(message_at(link->previous, peer), way))
        link = link->previous;
    for (; link != queue; link = link->next) {
        struct rcoll_message *message = message_at(link, peer);
        if (!message->entries) {
            message->entries = malloc(WAYS * sizeof *message->entries);
            if (!message->entries)
                return false;
            for (int each = 0; each < WAYS; each++)
                rcoll_list_init(&message->entries[each].link);
        }
        const struct rcoll_envelope *envelope = &message->envelope;
        uint64_t hash = way == BY_SERIAL
                            ? rcoll_mix(envelope->serial, (uint64_t)peer)
                            : hash_of(peer, way & WITH_ANY_TAG ? RCOLL_ANY_TAG : envelope->tag, envelope);
        rcoll_index_add(&queues.messages, &message->entries[way], hash, message);
    }
    return true;
}

static RCOLL_OUT_OF_LINE struct rcoll_message *look_up_message(int peer, const struct rcoll_envelope *wanted)
{
    uint64_t hash = hash_of(peer, wanted->tag, wanted);
    RCOLL_EACH (entry, rcoll_index_bucket(&queues.messages, hash), struct rcoll_index_entry, link) {
        struct rcoll_message *message = entry->item;
        if (entry->hash == hash && (peer == RCOLL_ANY_SOURCE || message->peer == peer) &&
            selects(wanted, &message->envelope))
            return message;
    }
    return NULL;
}

struct rcoll_message *rcoll_message_find(int peer, const struct rcoll_envelope *wanted)
{
    struct rcoll_list *queue = rcoll_unexpected_from(peer);
    int way =
        (wanted->tag == RCOLL_ANY_TAG ? WITH_ANY_TAG : 0) | (peer == RCOLL_ANY_SOURCE ? WITH_ANY_SOURCE : 0);
    size_t walked = 0;
    for (struct rcoll_list *link = queue->next; link != queue; link = link->next) {
        if (selects(wanted, &message_at(link, peer)->envelope))
            return message_at(link, peer);
        if (++walked == ENTRIES_WALKED && index_messages(peer, way))
            return look_up_message(peer, wanted);
    }
    return NULL;
}

static bool is_numbered(const struct rcoll_message *message, int peer, uint64_t serial)
{
    return message->peer == peer && message->envelope.kind == RCOLL_KIND_MESSAGE &&
           message->envelope.serial == serial;
}

struct rcoll_message *rcoll_message_numbered(int peer, uint64_t serial)
{
    if (!index_messages(peer, BY_SERIAL)) {
        RCOLL_EACH (message, rcoll_unexpected_from(peer), struct rcoll_message, of_peer)
            if (is_numbered(message, peer, serial))
                return message;
        return NULL;
    }
    uint64_t hash = rcoll_mix(serial, (uint64_t)peer);
    RCOLL_EACH (entry, rcoll_index_bucket(&queues.messages, hash), struct rcoll_index_entry, link)
        if (is_numbered(entry->item, peer, serial))
            return entry->item;
    return NULL;
}
