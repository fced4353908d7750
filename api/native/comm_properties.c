/* What a rank can set on a communicator, and ask about it and its members. */
#include "api/native/api.h"

#include "runtime/comm/counter.h"

#include <limits.h>
#include <locale.h>
#include <wchar.h>
#include <wctype.h>

int rcoll_comm_set_owner(rcoll_comm *comm, const void *owner)
{
    int rc = rcoll_check_comm(comm);
    if (rc < 0)
        return rc;
    rcoll_enter();
    comm->owner = owner;
    return rcoll_leave(RCOLL_OK);
}

int rcoll_comm_set_timeout(rcoll_comm *comm, double seconds)
{
    int rc = rcoll_check_comm(comm);
    if (rc == RCOLL_OK)
        rc = rcoll_check_timeout(seconds);
    if (rc < 0)
        return rc;
    rcoll_enter();
    comm->context.timeout = rcoll_timeout_of(seconds);
    return rcoll_leave(RCOLL_OK);
}

int rcoll_comm_fetch_add(rcoll_comm *comm, int64_t amount, int64_t *before)
{
    int rc = rcoll_check_comm(comm);
    if (rc == RCOLL_OK)
        rc = rcoll_check_given(before, "before");
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_leave(rcoll_comm_counter_add(comm, amount, before));
}

/* ---- Names ---- */

/* A name ends up on terminals and in JSON, so whatever is not printable UTF-8 becomes a question mark. One
 * that is too long is cut between two characters. */
static struct rcoll_name printable_name(const char *text)
{
    struct rcoll_name name = {""};
    /* Loading a locale takes many system calls, and files rename their communicator at every other call. */
    size_t plain = 0;
    for (; plain < sizeof name.text - 1 && text[plain] >= ' ' && text[plain] <= '~'; plain++)
        name.text[plain] = text[plain];
    if (!text[plain])
        return name;
    name = (struct rcoll_name){""};
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t programs_own = uselocale(utf8);
    for (size_t used = 0, length; text[used]; used += length) {
        wchar_t character;
        length = mbrtowc(&character, text + used, strnlen(text + used, MB_LEN_MAX), &(mbstate_t){0});
        bool printable = length <= MB_LEN_MAX && iswprint((wint_t)character);
        if (!printable)
            length = 1;
        if (used + length >= sizeof name.text)
            break;
        memcpy(name.text + used, printable ? text + used : "?", length);
    }
    uselocale(programs_own);
    if (utf8)
        freelocale(utf8);
    return name;
}

int rcoll_comm_set_name(rcoll_comm *comm, const char *name)
{
    int rc = rcoll_check_comm(comm);
    if (rc == RCOLL_OK)
        rc = rcoll_check_given(name, "name");
    if (rc < 0)
        return rc;
    struct rcoll_name printable = printable_name(name);
    rcoll_enter();
    comm->context.name = printable;
    return rcoll_leave(RCOLL_OK);
}

/* ---- Queries ---- */

int rcoll_rank(const rcoll_comm *comm)
{
    int rc = rcoll_check_comm(comm);
    return rc < 0 ? rc : comm->rank;
}

int rcoll_size(const rcoll_comm *comm)
{
    int rc = rcoll_check_comm(comm);
    return rc < 0 ? rc : comm->context.size;
}

int rcoll_world_rank(const rcoll_comm *comm, int rank)
{
    int rc = rcoll_check_comm(comm);
    if (rc == RCOLL_OK)
        rc = rcoll_check_rank(comm, "rank", rank);
    return rc < 0 ? rc : comm->context.members[rank];
}

const char *rcoll_host(const rcoll_comm *comm, int rank)
{
    int peer = rcoll_world_rank(comm, rank);
    return peer < 0 ? NULL : rcoll_hostname(peer);
}

int rcoll_host_leader(const rcoll_comm *comm, int rank)
{
    int peer = rcoll_world_rank(comm, rank);
    return peer < 0 ? peer : rcoll_job.members[peer].host;
}

const char *rcoll_path(const rcoll_comm *comm, int rank)
{
    int peer = rcoll_world_rank(comm, rank);
    return peer < 0 ? NULL : rcoll_peer_transport(peer)->name;
}

int rcoll_rdma_address(const rcoll_comm *comm, int rank, char *text, size_t capacity)
{
    int peer = rcoll_world_rank(comm, rank);
    if (peer < 0)
        return peer;
    if (!text || capacity == 0)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the argument 'text' is NULL, or has no room");
    const struct rcoll_transport *path = rcoll_peer_transport(peer);
    rcoll_enter();
    if (path->address && path->address(peer, text, capacity))
        return rcoll_leave(RCOLL_OK);
    return rcoll_leave(rcoll_fail(RCOLL_ERR_ARGUMENT,
                                  "rank %d has no RDMA connection with an address that fits in %zu bytes",
                                  rank, capacity));
}
