#include "collectives/watch/words.h"

#include "collectives/plan/call.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 1, 2))) static struct rcoll_words say(const char *format, ...)
{
    struct rcoll_words words;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);
    return words;
}

struct rcoll_words rcoll_context_words(uint64_t context, const struct rcoll_name *name)
{
    /* A name that was read from another process's record may lack its terminator. */
    if (name && name->text[0])
        return say("%.*s", (int)sizeof name->text, name->text);
    if (context <= RCOLL_SELF_CONTEXT)
        return say(context == RCOLL_WORLD_CONTEXT ? "world" : "self");
    return say("communicator %" PRIu64 ".%" PRIu64, (context >> RCOLL_CONTEXT_COUNTER_BITS) - 1,
               context & ((UINT64_C(1) << RCOLL_CONTEXT_COUNTER_BITS) - 1));
}

static struct rcoll_signature signature_of(const struct rcoll_act *act)
{
    return (struct rcoll_signature){.bits = act->detail, .root = act->rank};
}

bool rcoll_act_is_numbered(const struct rcoll_act *act)
{
    return act->kind == RCOLL_ACT_COLLECTIVE && signature_of(act).form != RCOLL_PERSISTENT;
}

static struct rcoll_words any_or(const char *noun, int number)
{
    return number < 0 ? say("any %s", noun) : say("%s %d", noun, number);
}

struct rcoll_words rcoll_act_words(const struct rcoll_act *act)
{
    char call[RCOLL_CALL_TEXT];
    struct rcoll_words comm = rcoll_context_words(act->context, &act->comm_name);
    struct rcoll_words peer = any_or("rank", act->rank);
    struct rcoll_words tag = any_or("tag", act->number);
    switch (act->kind) {
    case RCOLL_ACT_INIT: return say("init");
    case RCOLL_ACT_FINALIZE: return say("finalize");
    case RCOLL_ACT_COLLECTIVE:
        return say("%s, call %d on %s", rcoll_signature_text(signature_of(act), call), act->number,
                   comm.text);
    case RCOLL_ACT_SEND:
        return say("send(%" PRIu64 " bytes to %s, %s) on %s", act->detail, peer.text, tag.text, comm.text);
    case RCOLL_ACT_RECEIVE: return say("recv(from %s, %s) on %s", peer.text, tag.text, comm.text);
    case RCOLL_ACT_PROBE: return say("probe(from %s, %s) on %s", peer.text, tag.text, comm.text);
    case RCOLL_ACT_SETUP: return say("comm_create(with %s, %s) on %s", peer.text, tag.text, comm.text);
    case RCOLL_ACT_PUT: return say("put(%" PRIu64 " bytes to %s) on %s", act->detail, peer.text, comm.text);
    case RCOLL_ACT_FLUSH: return say("flush(%s) on %s", act->rank < 0 ? "all ranks" : peer.text, comm.text);
    case RCOLL_ACT_SIGNAL:
        return say("signal_wait(signal %d, at least %" PRIu64 ") on %s", act->number, act->detail, comm.text);
    default: return say("nothing");
    }
}

struct rcoll_words rcoll_act_name(const struct rcoll_act *act)
{
    struct rcoll_words words = rcoll_act_words(act);
    words.text[strcspn(words.text, "(")] = '\0';
    return words;
}
