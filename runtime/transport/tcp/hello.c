#include "runtime/transport/tcp/hello.h"

#include "runtime/job/job.h"
#include "runtime/transport/tcp/addresses.h"

#include <errno.h>

/* Proves a claim that is sent over this socket, or received from it. Returns false with errno set. */
static bool prove(int socket, enum rcoll_proof_purpose purpose, bool sent, struct rcoll_claim claim,
                  struct rcoll_proof *proof)
{
    union rcoll_socket_address sender = {0};
    union rcoll_socket_address receiver = {0};
    if (getsockname(socket, sent ? &sender.any : &receiver.any, &(socklen_t){sizeof sender}) != 0 ||
        getpeername(socket, sent ? &receiver.any : &sender.any, &(socklen_t){sizeof sender}) != 0)
        return false;
    struct {
        struct rcoll_claim claim;
        uint16_t ports[2];
    } message = {claim, {rcoll_address_port(&sender), rcoll_address_port(&receiver)}};
    *proof = rcoll_prove(purpose, &sender.any, &receiver.any, &message, sizeof message);
    return true;
}

bool rcoll_hello_send(int socket, enum rcoll_proof_purpose purpose, int peer, uint32_t attempt)
{
    struct rcoll_hello hello = {.claim = {RCOLL_PROTOCOL, rcoll_job.rank, peer, attempt}};
    if (!prove(socket, purpose, true, hello.claim, &hello.proof))
        return false;
    return send(socket, &hello, sizeof hello, MSG_NOSIGNAL) == sizeof hello;
}

int rcoll_hello_read(int socket, struct rcoll_hello_reader *reader, enum rcoll_proof_purpose purpose)
{
    struct rcoll_hello *hello = &reader->hello;
    ssize_t got = recv(socket, (char *)hello + reader->bytes, sizeof *hello - reader->bytes, 0);
    if (got <= 0)
        return got == 0 ? ECONNRESET : errno;
    reader->bytes += (size_t)got;
    if (reader->bytes < sizeof *hello)
        return EAGAIN;
    struct rcoll_proof expected;
    if (!prove(socket, purpose, false, hello->claim, &expected))
        return errno;
    bool genuine = rcoll_proofs_match(hello->proof, expected) && hello->claim.protocol == RCOLL_PROTOCOL &&
                   hello->claim.from >= 0 && hello->claim.from < rcoll_job.size;
    return genuine ? 0 : EPROTO;
}
