#include "launcher/common/wire.h"

#include "launcher/common/util.h"
#include "runtime/base/error.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(WIRE_HEADER_BYTES == 5 * sizeof(int32_t), "a header is five words");
_Static_assert(WIRE_MOST_BYTES <= INT32_MAX - WIRE_HEADER_BYTES,
               "rcoll_wire_peek returns a length as an int");

static void put_bytes(struct evbuffer *out, const void *bytes, size_t length)
{
    if (length > 0 && evbuffer_add(out, bytes, length) != 0)
        rcoll_die(STATUS_FAILED, "out of memory");
}

void rcoll_put_number(struct evbuffer *out, int32_t number)
{
    uint32_t word = htonl((uint32_t)number);
    put_bytes(out, &word, sizeof word);
}

void rcoll_put_text(struct evbuffer *out, const char *text)
{
    put_bytes(out, text, strlen(text) + 1);
}

int32_t rcoll_take_number(struct reader *reader, int32_t least, int32_t most)
{
    uint32_t word;
    reader->bad |= reader->left < sizeof word;
    if (reader->bad)
        return least;
    memcpy(&word, reader->at, sizeof word);
    reader->at += sizeof word;
    reader->left -= sizeof word;
    int32_t number = (int32_t)ntohl(word);
    reader->bad = number < least || number > most;
    return reader->bad ? least : number;
}

const char *rcoll_take_text(struct reader *reader)
{
    const char *text = reader->at;
    size_t length = reader->bad ? 0 : strnlen(text, reader->left);
    reader->bad |= length == reader->left;
    if (reader->bad)
        return "";
    reader->at += length + 1;
    reader->left -= length + 1;
    return text;
}

void rcoll_wire_put_header(struct evbuffer *out, const struct message *message)
{
    if (message->length > WIRE_MOST_BYTES)
        rcoll_die(STATUS_FAILED, "cannot pass %zu bytes between hosts at once; the limit is %d",
                  message->length, WIRE_MOST_BYTES);
    rcoll_put_number(out, (int32_t)message->type);
    rcoll_put_number(out, message->rank);
    rcoll_put_number(out, message->code);
    rcoll_put_number(out, message->detail);
    rcoll_put_number(out, (int32_t)message->length);
}

void rcoll_wire_put(struct evbuffer *out, const struct message *message)
{
    rcoll_wire_put_header(out, message);
    put_bytes(out, message->data, message->length);
}

int rcoll_wire_peek(struct evbuffer *in, struct message *message)
{
    char header[WIRE_HEADER_BYTES];
    if (evbuffer_copyout(in, header, sizeof header) != sizeof header)
        return 0;

    struct reader reader = {header, sizeof header, false};
    message->type = (enum message_type)rcoll_take_number(&reader, 0, MESSAGE_TYPES - 1);
    message->rank = rcoll_take_number(&reader, 0, INT32_MAX);
    message->code = rcoll_take_number(&reader, INT32_MIN, INT32_MAX);
    message->detail = rcoll_take_number(&reader, 0, INT32_MAX);
    message->length = (size_t)rcoll_take_number(&reader, 0, WIRE_MOST_BYTES);
    if (reader.bad)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "a message is malformed");

    size_t total = sizeof header + message->length;
    if (evbuffer_get_length(in) < total)
        return 0;
    message->data = (const char *)rcoll_need(evbuffer_pullup(in, (ev_ssize_t)total)) + sizeof header;
    return (int)total;
}

char *rcoll_wire_find_greeting(struct evbuffer *in)
{
    enum { LONGEST_LINE = 4096 };
    char *line;
    while ((line = evbuffer_readln(in, NULL, EVBUFFER_EOL_LF))) {
        char *version = NULL;
        if (rcoll_starts_with(line, WIRE_GREETING))
            version = rcoll_format("%.64s", line + strlen(WIRE_GREETING));
        free(line);
        if (version)
            return version;
    }
    if (evbuffer_get_length(in) > LONGEST_LINE)
        evbuffer_drain(in, evbuffer_get_length(in));
    return NULL;
}
