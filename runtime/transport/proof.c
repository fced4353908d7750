#include "runtime/transport/proof.h"

#include "runtime/base/proc.h"
#include "runtime/job/job.h"
#include "runtime/transport/ip.h"

#include <assert.h>
#include <nettle/memops.h>
#include <nettle/pbkdf2.h>
#include <sys/stat.h>

/* Tells this host's network namespace from every other one, on any host. */
struct network {
    char boot[40];
    uint64_t inode;
};

/* Everything that a proof vouches for. There is no padding, and unused bytes are zero. */
struct statement {
    uint64_t purpose;
    struct in6_addr sender, receiver;
    struct network network;
    uint8_t message[RCOLL_MOST_PROVEN_BYTES];
};

static struct network this_network(void)
{
    static struct network network;
    struct stat file;
    if (!*network.boot) {
        rcoll_read_line("/proc/sys/kernel/random/boot_id", network.boot, sizeof network.boot);
        if (stat("/proc/self/ns/net", &file) == 0)
            network.inode = file.st_ino;
    }
    return network;
}

/* With one iteration, PBKDF2 is a single HMAC-SHA-256 of its salt and a counter. */
static struct rcoll_proof sign(const struct statement *statement)
{
    struct rcoll_proof proof;
    pbkdf2_hmac_sha256(sizeof rcoll_job.secret, (const uint8_t *)rcoll_job.secret, 1, sizeof *statement,
                       (const uint8_t *)statement, sizeof proof.bytes, proof.bytes);
    return proof;
}

struct rcoll_proof rcoll_prove(enum rcoll_proof_purpose purpose, const struct sockaddr *sender,
                               const struct sockaddr *receiver, const void *message, size_t bytes)
{
    struct statement statement = {
        .purpose = purpose, .sender = rcoll_ip_of(sender), .receiver = rcoll_ip_of(receiver)};
    assert(bytes <= sizeof statement.message);
    memcpy(statement.message, message, bytes);
    /* A connection from an address to itself never leaves the host. A stranger could make one that looks the
     * same on any other host that has this address too, as all do with a container bridge. */
    if (IN6_ARE_ADDR_EQUAL(&statement.sender, &statement.receiver))
        statement.network = this_network();
    return sign(&statement);
}

bool rcoll_proofs_match(struct rcoll_proof a, struct rcoll_proof b)
{
    return memeql_sec(a.bytes, b.bytes, sizeof a.bytes);
}

uint64_t rcoll_public_name(uint64_t subject)
{
    struct statement statement = {.purpose = RCOLL_PUBLIC_NAME};
    memcpy(statement.message, &subject, sizeof subject);
    struct rcoll_proof proof = sign(&statement);
    uint64_t name;
    memcpy(&name, proof.bytes, sizeof name);
    return name;
}
