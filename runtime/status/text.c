#include "runtime/status/text.h"

#include "runtime/status/signature.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 1, 2))) static struct rcoll_text text_of(const char *format, ...)
{
    struct rcoll_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct rcoll_text rcoll_context_text(uint64_t context, const struct rcoll_name *name)
{
    /* A name that was read from another process's record may lack its terminator. */
    if (name && name->text[0])
        return text_of("%.*s", (int)sizeof name->text, name->text);
    if (context <= RCOLL_SELF_CONTEXT)
        return text_of(context == RCOLL_WORLD_CONTEXT ? "world" : "self");
    return text_of("communicator %" PRIu64 ".%" PRIu64, (context >> RCOLL_CONTEXT_COUNTER_BITS) - 1,
                   context & ((UINT64_C(1) << RCOLL_CONTEXT_COUNTER_BITS) - 1));
}

static struct rcoll_signature signature_of(const struct rcoll_call_record *call)
{
    return (struct rcoll_signature){.bits = call->detail, .root = call->rank};
}

bool rcoll_call_is_numbered(const struct rcoll_call_record *call)
{
    return call->kind == RCOLL_CALL_COLLECTIVE && signature_of(call).form != RCOLL_PERSISTENT;
}

static struct rcoll_text any_or(const char *noun, int number)
{
    return number < 0 ? text_of("any %s", noun) : text_of("%s %d", noun, number);
}

struct rcoll_text rcoll_call_text(const struct rcoll_call_record *call)
{
    char signature[RCOLL_SIGNATURE_TEXT];
    struct rcoll_text comm = rcoll_context_text(call->context, &call->comm_name);
    struct rcoll_text peer = any_or("rank", call->rank);
    struct rcoll_text tag = any_or("tag", call->number);
    const char *target = call->rank < 0 ? "all ranks" : peer.text;
    switch (call->kind) {
    case RCOLL_CALL_INIT: return text_of("init");
    case RCOLL_CALL_FINALIZE: return text_of("finalize");
    case RCOLL_CALL_COLLECTIVE:
        return text_of("%s, call %d on %s", rcoll_signature_text(signature_of(call), signature), call->number,
                       comm.text);
    case RCOLL_CALL_SEND:
        return text_of("send(%" PRIu64 " bytes to %s, %s) on %s", call->detail, peer.text, tag.text,
                       comm.text);
    case RCOLL_CALL_RECEIVE: return text_of("recv(from %s, %s) on %s", peer.text, tag.text, comm.text);
    case RCOLL_CALL_PROBE: return text_of("probe(from %s, %s) on %s", peer.text, tag.text, comm.text);
    case RCOLL_CALL_SETUP: return text_of("comm_create(with %s, %s) on %s", peer.text, tag.text, comm.text);
    case RCOLL_CALL_AGREE: return text_of("comm_agree(), agreement %d on %s", call->number, comm.text);
    case RCOLL_CALL_SHRINK: return text_of("comm_shrink(), agreement %d on %s", call->number, comm.text);
    case RCOLL_CALL_PUT:
        return text_of("put(%" PRIu64 " bytes to %s) on %s", call->detail, peer.text, comm.text);
    case RCOLL_CALL_GET:
        return text_of("get(%" PRIu64 " bytes from %s) on %s", call->detail, peer.text, comm.text);
    case RCOLL_CALL_ACCUMULATE:
        return text_of("accumulate(%" PRIu64 " bytes at %s) on %s", call->detail, peer.text, comm.text);
    case RCOLL_CALL_FLUSH: return text_of("flush(%s) on %s", target, comm.text);
    case RCOLL_CALL_LOCK:
        return text_of("win_lock(%s, %s%s) on %s", call->detail ? "exclusive" : "shared", target,
                       call->number < 0 ? "" : text_of(", held by rank %d", call->number).text, comm.text);
    case RCOLL_CALL_UNLOCK: return text_of("win_unlock(%s) on %s", target, comm.text);
    case RCOLL_CALL_POST: return text_of("win_post() on %s", comm.text);
    case RCOLL_CALL_START:
        return text_of("win_start(%s) on %s", call->rank < 0 ? "" : text_of("until %s posts", peer.text).text,
                       comm.text);
    case RCOLL_CALL_COMPLETE: return text_of("win_complete() on %s", comm.text);
    case RCOLL_CALL_EXPOSURE:
        return text_of("win_wait(%s) on %s",
                       call->rank < 0 ? "" : text_of("until %s completes", peer.text).text, comm.text);
    case RCOLL_CALL_SIGNAL:
        return text_of("signal_wait(signal %d, at least %" PRIu64 ") on %s", call->number, call->detail,
                       comm.text);
    case RCOLL_CALL_PSEND:
        return text_of("psend(%" PRIu64 " bytes to %s, %s) on %s", call->detail, peer.text, tag.text,
                       comm.text);
    case RCOLL_CALL_PRECV: return text_of("precv(from %s, %s) on %s", peer.text, tag.text, comm.text);
    case RCOLL_CALL_PREADY:
        return text_of("psend(to %s, %s, partition %" PRIu64 " is not ready) on %s", peer.text, tag.text,
                       call->detail, comm.text);
    case RCOLL_CALL_TASK: return comm;
    default: return text_of("nothing");
    }
}

struct rcoll_text rcoll_call_name(const struct rcoll_call_record *call)
{
    struct rcoll_text result = rcoll_call_text(call);
    result.text[strcspn(result.text, "(")] = '\0';
    return result;
}
