#include "runtime/status/signature.h"

#include <stdio.h>

const struct rcoll_traits rcoll_traits[RCOLL_LABELS] = {
    [RCOLL_BARRIER] = {.name = "barrier", .family = RCOLL_BARRIER},
    [RCOLL_BCAST] = {"bcast", RCOLL_BCAST, .rooted = true},
    [RCOLL_ALLREDUCE] = {"allreduce", RCOLL_ALLREDUCE, .reduces = true},
    [RCOLL_REDUCE] = {"reduce", RCOLL_REDUCE, .rooted = true, .reduces = true},
    [RCOLL_REDUCE_SCATTER] = {"reduce_scatter", RCOLL_REDUCE_SCATTER, .reduces = true},
    [RCOLL_REDUCE_SCATTERV] = {"reduce_scatterv", RCOLL_REDUCE_SCATTER, .reduces = true, .lists_input = true},
    [RCOLL_SCAN] = {"scan", RCOLL_SCAN, .reduces = true},
    [RCOLL_EXSCAN] = {"exscan", RCOLL_SCAN, .reduces = true},
    [RCOLL_GATHER] = {"gather", RCOLL_GATHER, .rooted = true},
    [RCOLL_GATHERV] = {"gatherv", RCOLL_GATHER, .rooted = true, .lists_output = true,
                       .counts_are_local = true},
    [RCOLL_SCATTER] = {"scatter", RCOLL_SCATTER, .rooted = true},
    [RCOLL_SCATTERV] = {"scatterv", RCOLL_SCATTER, .rooted = true, .lists_input = true,
                        .counts_are_local = true},
    [RCOLL_ALLGATHER] = {.name = "allgather", .family = RCOLL_ALLGATHER},
    [RCOLL_ALLGATHERV] = {"allgatherv", RCOLL_ALLGATHER, .lists_output = true},
    [RCOLL_ALLTOALL] = {.name = "alltoall", .family = RCOLL_ALLTOALL},
    [RCOLL_ALLTOALLV] = {"alltoallv", RCOLL_ALLTOALL, .lists_input = true, .lists_output = true,
                         .counts_are_local = true},
    [RCOLL_NEIGHBORS] = {"neighbors", RCOLL_NEIGHBORS, .lists_input = true, .lists_output = true,
                         .counts_are_local = true},
    [RCOLL_LABEL_DUP] = {.name = "comm_dup"},
    [RCOLL_LABEL_SPLIT] = {.name = "comm_split"},
    [RCOLL_LABEL_JOIN] = {.name = "comm_join"},
    [RCOLL_LABEL_WINDOW_ALLOC] = {.name = "window_alloc"},
    [RCOLL_LABEL_WINDOW_FREE] = {.name = "window_free"},
    [RCOLL_LABEL_WINDOW_FENCE] = {.name = "win_fence"},
};

const char *rcoll_op_name(enum rcoll_op_code op)
{
    static const char *const names[] = {"no operator", "sum",    "prod",   "min",         "max",
                                        "band",        "bor",    "bxor",   "land",        "lor",
                                        "lxor",        "minloc", "maxloc", "user-defined"};
    static_assert(sizeof names / sizeof *names == RCOLL_OP_USER + 1, "every operator needs a name");
    return op <= RCOLL_OP_USER ? names[op] : "?";
}

struct rcoll_signature rcoll_common_signature(struct rcoll_signature signature)
{
    if (!rcoll_is_between(signature) || signature.label >= RCOLL_LABELS ||
        !rcoll_traits[signature.label].rooted)
        return signature;
    return (struct rcoll_signature){.label = signature.label,
                                    .type = RCOLL_BYTE,
                                    .form = signature.form,
                                    .root = rcoll_root_between(~signature.root & 1, RCOLL_NO_ROOT)};
}

enum { ROOT_TEXT = 64 };

/* Returns false, and clears `data`, if the rank knows no more than the root's group. */
static bool describe_groups(struct rcoll_signature signature, char *data, char root[ROOT_TEXT])
{
    const struct rcoll_traits *traits = &rcoll_traits[signature.label];
    int32_t value = ~signature.root;
    const char *group = value & 1 ? "second" : "first";
    if (traits->rooted && value / 2 == 0) {
        *data = '\0';
        snprintf(root, ROOT_TEXT, "another root of the %s group", group);
        return false;
    }
    if (traits->rooted)
        snprintf(root, ROOT_TEXT, "%sroot %d of the %s group", *data ? ", " : "", value / 2 - 1, group);
    else if (traits->lists_output)
        *data = '\0';
    else if (!traits->reduces)
        snprintf(root, ROOT_TEXT, " from the first group, %d%s from the second", value,
                 value == INT32_MAX ? " or more" : "");
    return true;
}

const char *rcoll_signature_text(struct rcoll_signature signature, char text[RCOLL_SIGNATURE_TEXT])
{
    if (signature.label >= RCOLL_LABELS || signature.type >= RCOLL_TYPE_COUNT)
        return "something unknown";
    const struct rcoll_traits *traits = &rcoll_traits[signature.label];
    size_t bytes = signature.bytes;
    rcoll_type type = signature.type;
    char data[40] = "";
    char root[ROOT_TEXT] = "";
    if (type != RCOLL_BYTE)
        snprintf(data, sizeof data, "%zu x %s", bytes / rcoll_type_bytes(type), rcoll_type_name(type));
    else if (traits->family != RCOLL_BARRIER && !traits->counts_are_local)
        snprintf(data, sizeof data, "%zu bytes", bytes);
    bool names_op = traits->reduces;
    if (rcoll_is_between(signature))
        names_op &= describe_groups(signature, data, root);
    else if (traits->rooted)
        snprintf(root, sizeof root, "%sroot %d", *data ? ", " : "", signature.root);
    snprintf(text, RCOLL_SIGNATURE_TEXT, "%s%s%s(%s%s%s%s)", signature.form == RCOLL_NONBLOCKING ? "i" : "",
             traits->name, signature.form == RCOLL_PERSISTENT ? "_init" : "", data, names_op ? ", " : "",
             names_op ? rcoll_op_name(signature.op) : "", root);
    return text;
}
