/* The checks of arguments that are too rare or too long to be inline. */
#include "api/native/api.h"

enum { MOST_GROWTH = 1024 }; /* in bytes; more means that struct_bytes was never set */

/* A member that is added must lengthen its struct, so none may end in padding. */
_Static_assert(sizeof(rcoll_call) == offsetof(rcoll_call, op) + sizeof(void *), "rcoll_call's last member");
_Static_assert(sizeof(rcoll_hooks) == offsetof(rcoll_hooks, release) + sizeof(void *),
               "rcoll_hooks' last member");

int rcoll_check_struct(const void *given, size_t known_bytes, const char *name)
{
    if (!given)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the %s is NULL", name);
    size_t bytes = *(const size_t *)given;
    if (bytes < known_bytes || bytes > known_bytes + MOST_GROWTH)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "struct_bytes is %zu, but must be sizeof(%s)", bytes, name);
    /* A program from a later version is served unless it asks for something new. */
    for (size_t at = known_bytes; at < bytes; at++)
        if (((const char *)given)[at])
            return rcoll_fail(RCOLL_ERR_ARGUMENT,
                              "the %s sets a member at byte %zu, which rcoll %s does not have", name, at,
                              RCOLL_VERSION);
    return RCOLL_OK;
}

int rcoll_bad_count(size_t count, rcoll_type type)
{
    if (rcoll_type_bytes(type) == 0)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the type is %d, which is no rcoll_type", (int)type);
    return rcoll_fail(RCOLL_ERR_ARGUMENT, "the count is %zu, but at most %zu of %s are allowed", count,
                      RCOLL_MOST_BYTES / rcoll_type_bytes(type), rcoll_type_name(type));
}
