/* A libFuzzer target for the stream between the front end and an agent. Whatever is accepted must be
 * written back as the same bytes. */
#include "launcher/common/job.h"
#include "launcher/common/wire.h"
#include "tests/launcher/fuzz.h"

#include <string.h>

static void require_same(struct evbuffer *written, const void *original, size_t length)
{
    REQUIRE(evbuffer_get_length(written) == length);
    REQUIRE(memcmp(evbuffer_pullup(written, -1), original, length) == 0);
    evbuffer_drain(written, length);
}

static void try_job(const struct message *message, struct evbuffer *out)
{
    /* A copy of the exact size lets the sanitizer see a read past the end. */
    char *data = memcpy(rcoll_zeroed(message->length, 1), message->data, message->length);
    struct job job;
    if (rcoll_job_decode(data, message->length, &job) == 0) {
        REQUIRE(rcoll_job_program_of(&job, job.size - 1) == job.program_count - 1);
        rcoll_job_encode(&job, out);
        require_same(out, data, message->length);
        rcoll_job_free(&job);
    }
    free(data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    struct evbuffer *in = evbuffer_new();
    struct evbuffer *out = evbuffer_new();
    evbuffer_add(out, data, length);
    free(rcoll_wire_find_greeting(out));
    evbuffer_drain(out, length);

    evbuffer_add(in, data, length);
    struct message message;
    for (int used; (used = rcoll_wire_peek(in, &message)) > 0; data += used) {
        rcoll_wire_put(out, &message);
        require_same(out, data, (size_t)used);
        if (message.type == MESSAGE_JOB)
            try_job(&message, out);
        evbuffer_drain(in, (size_t)used);
    }
    evbuffer_free(in);
    evbuffer_free(out);
    return 0;
}
