#include "collectives/exec/prepare.h"

#include "collectives/exec/hooks.h"
#include "collectives/select/select.h"
#include "runtime/base/counters.h"
#include "runtime/memory/memory.h"
#include "runtime/transport/shm/segment.h"

#include <stdlib.h>

enum {
    RUNS_KEPT = 16,                 /* by each communicator */
    BYTES_KEPT = 32 << 20,          /* by all communicators together, in plans and their scratch */
    SCRATCH_KEPT = 256 << 10,       /* with a plan */
    SPARE_SCRATCH_KEPT = 256 << 20, /* in the one buffer for longer scratch */
};

/* A call as it was given, in a few words that stay in registers. Equal prints mean equal keys, but for lists.
 */
struct print {
    uint64_t bytes, root_and_type, rest, user_element_bytes;
};

/* All that a plan depends on, but for lists. */
struct key {
    size_t bytes;
    size_t user_element_bytes;

    int32_t root, type;
    uint8_t label, collective, form, op;
    bool input_in_place, output_in_place, on_board;
};

/* A call's lists, or the copies that a prepared run keeps to compare with. */
enum { INPUT_BLOCKS, OUTPUT_BLOCKS, SOURCES, DESTINATIONS, LISTS };
struct list {
    const void *items;
    size_t bytes;
};

struct prepared {
    struct rcoll_list link;   /* among those that its communicator keeps */
    struct rcoll_list of_all; /* among all that are kept */
    size_t kept_bytes;
    struct print print;
    struct key key;
    bool busy;
    size_t scratch_bytes;
    struct list lists[LISTS];
    struct rcoll_run run;
};

/* The runs that communicators keep, the latest first. */
static struct rcoll_list kept = {&kept, &kept};
static size_t kept_bytes;

/* Long scratch is shared by all runs: each keeping its own would waste memory, and fresh pages are slow. */
static struct {
    char *base;
    size_t bytes;
} spare;

static bool is_listed(const struct rcoll_traits *traits)
{
    return traits->lists_input || traits->lists_output;
}

static inline struct print print_of(const rcoll_call *call, int label, rcoll_form form,
                                    const rcoll_comm *comm)
{
    uint64_t op = rcoll_traits[call->collective].reduces ? rcoll_op_code_of(call->op) : RCOLL_OP_NONE;
    uint64_t flags = (call->input == RCOLL_IN_PLACE) | (call->output == RCOLL_IN_PLACE) << 1 |
                     (call->input == call->output) << 2 | (comm->collectives->board != NULL) << 3 | form << 4;
    return (struct print){
        .bytes = call->bytes,
        .root_and_type = (uint64_t)(uint32_t)call->root << 32 | (uint32_t)call->type,
        .rest = (uint64_t)comm->collectives->choices << 32 | (uint64_t)label << 24 |
                (uint64_t)call->collective << 16 | op << 8 | flags,
        .user_element_bytes = op == RCOLL_OP_USER ? call->op->element_bytes : 0,
    };
}

/* A board costs a second copy, which long blocks that each have one reader repay only while in cache. */
static bool suits_board(const rcoll_call *call)
{
    return !rcoll_job.crowded || call->collective != RCOLL_ALLTOALL || call->bytes <= RCOLL_CROWDED_BYTES;
}

static struct key key_of(const rcoll_call *call, int label, rcoll_form form, const rcoll_comm *comm)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    enum rcoll_op_code op = traits->reduces ? rcoll_op_code_of(call->op) : RCOLL_OP_NONE;
    bool aside = traits->rooted && call->root != comm->rank;
    /* A buffer that this rank does not use may be anything. */
    bool has_input = traits->family > RCOLL_BCAST && !(aside && traits->family == RCOLL_SCATTER);
    bool has_output = traits->family != RCOLL_BARRIER && !(aside && has_input);
    bool aliased =
        call->input == call->output && !aside && (traits->reduces || call->collective == RCOLL_ALLTOALL);
    return (struct key){
        .bytes =
            traits->family == RCOLL_BARRIER || (traits->lists_input && !traits->rooted) ? 0 : call->bytes,
        .user_element_bytes = op == RCOLL_OP_USER ? call->op->element_bytes : 0,

        .root = traits->rooted ? call->root : 0,
        .type = traits->reduces ? (int32_t)call->type : RCOLL_BYTE,
        .label = (uint8_t)label,
        .collective = (uint8_t)call->collective,
        .form = (uint8_t)form,
        .op = (uint8_t)op,
        .input_in_place = has_input && (call->input == RCOLL_IN_PLACE || aliased),
        .output_in_place = has_output && call->output == RCOLL_IN_PLACE,
        .on_board =
            comm->collectives->board && form == RCOLL_BLOCKING && op != RCOLL_OP_USER && suits_board(call),
    };
}

static void find_lists(const rcoll_call *call, const struct key *key, const rcoll_comm *comm,
                       struct list *lists)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    size_t inputs = !traits->rooted || key->root == comm->rank ? (size_t)comm->context.size : 0;
    size_t outputs = inputs;
    memset(lists, 0, LISTS * sizeof *lists);
    if (call->collective == RCOLL_NEIGHBORS) {
        const rcoll_neighbors *neighbors = call->neighbors ? call->neighbors : &(rcoll_neighbors){0};
        inputs = neighbors->destination_count > 0 ? (size_t)neighbors->destination_count : 0;
        outputs = neighbors->source_count > 0 ? (size_t)neighbors->source_count : 0;
        lists[DESTINATIONS] = (struct list){neighbors->destinations, inputs * sizeof(int)};
        lists[SOURCES] = (struct list){neighbors->sources, outputs * sizeof(int)};
    }
    if (inputs && traits->lists_input && (traits->reduces || !key->input_in_place))
        lists[INPUT_BLOCKS] = (struct list){call->input_blocks, inputs * sizeof(rcoll_block)};
    if (outputs && traits->lists_output)
        lists[OUTPUT_BLOCKS] = (struct list){call->output_blocks, outputs * sizeof(rcoll_block)};
}

static __attribute__((noinline)) bool same_lists(const struct prepared *prepared, const rcoll_call *call,
                                                 const rcoll_comm *comm)
{
    struct list lists[LISTS];
    find_lists(call, &prepared->key, comm, lists);
    for (int i = 0; i < LISTS; i++)
        if (lists[i].bytes != prepared->lists[i].bytes ||
            (lists[i].bytes &&
             (!lists[i].items || memcmp(lists[i].items, prepared->lists[i].items, lists[i].bytes) != 0)))
            return false;
    return true;
}

static struct rcoll_signature sign(const struct key *key, const struct list *lists)
{
    const struct rcoll_traits *traits = &rcoll_traits[key->collective];
    struct rcoll_signature signature = {.root = key->root};
    size_t bytes = is_listed(traits) ? 0 : key->bytes;
    if (is_listed(traits) && !traits->counts_are_local) {
        const struct list *list = &lists[traits->lists_input ? INPUT_BLOCKS : OUTPUT_BLOCKS];
        const rcoll_block *blocks = list->items;
        uint64_t hash = 0;
        for (size_t i = 0; i < list->bytes / sizeof *blocks; i++) {
            bytes += blocks[i].bytes;
            hash = rcoll_mix(hash, blocks[i].bytes);
        }
        signature.root = (int32_t)(hash & INT32_MAX);
    }
    signature.bytes = bytes;
    signature.label = key->label;
    signature.op = key->op;
    signature.type = key->op == RCOLL_OP_USER ? RCOLL_BYTE : (unsigned)key->type;
    signature.form = key->form;
    return signature;
}

static void take_out_of_cache(struct prepared *prepared)
{
    if (rcoll_list_empty(&prepared->link))
        return;
    prepared->run.comm->collectives->prepared_count--;
    kept_bytes -= prepared->kept_bytes;
    rcoll_list_remove(&prepared->link);
    rcoll_list_remove(&prepared->of_all);
}

static void destroy(struct prepared *prepared)
{
    take_out_of_cache(prepared);
    for (int buffer = 0; buffer < RCOLL_BUFFERS; buffer++)
        rcoll_unpin(prepared->run.regions[buffer]);
    free(prepared->run.base[RCOLL_SCRATCH]);
    rcoll_run_destroy(&prepared->run);
    free(prepared);
}

static int build(struct prepared *prepared, const rcoll_call *call, const struct rcoll_placement *placement)
{
    const struct key *key = &prepared->key;
    struct rcoll_run *run = &prepared->run;
    rcoll_collective family = rcoll_traits[call->collective].family;
    bool user_op = key->op == RCOLL_OP_USER;
    bool rounds = (key->op == RCOLL_OP_SUM || key->op == RCOLL_OP_PROD) && key->type > RCOLL_UINT64;
    rcoll_plan_begin(&run->plan,
                     (struct rcoll_plan_parameters){
                         .placement = placement,
                         .element_bytes = user_op ? key->user_element_bytes : rcoll_type_bytes(key->type),
                         .exact = !user_op && !rounds,
                         .user_op = user_op,
                         .has_board = key->on_board,
                         .crowded = rcoll_job.crowded,
                     });
    const struct rcoll_algorithm *chosen =
        run->comm->collectives->algorithms ? run->comm->collectives->algorithms[family] : NULL;
    rcoll_plan_call(&run->plan, call, chosen ? chosen : rcoll_selection_override(family));
    for (int i = 0; i < LISTS; i++) {
        struct list *list = &prepared->lists[i];
        void *copy = list->bytes ? rcoll_plan_allocate(&run->plan, list->bytes, 1) : NULL;
        list->items = copy ? memcpy(copy, list->items, list->bytes) : NULL;
    }
    rcoll_counters.plans_built++;
    int rc = rcoll_plan_seal(&run->plan);
    return rc < 0 ? rc : rcoll_run_init(run);
}

static __attribute__((noinline)) int create(const rcoll_call *given, int label, rcoll_form form,
                                            rcoll_comm *comm, struct prepared **made)
{
    struct key key = key_of(given, label, form, comm);
    struct list lists[LISTS];
    find_lists(given, &key, comm, lists);
    rcoll_call call = {
        .collective = given->collective,
        .root = key.root,
        .input = key.input_in_place ? RCOLL_IN_PLACE : NULL,
        .output = key.output_in_place ? RCOLL_IN_PLACE : NULL,
        .bytes = key.bytes,
        .input_blocks = lists[INPUT_BLOCKS].items,
        .output_blocks = lists[OUTPUT_BLOCKS].items,
        .neighbors = given->collective == RCOLL_NEIGHBORS ? given->neighbors : NULL,
        .op = key.op == RCOLL_OP_NONE ? NULL : given->op,
        .type = (rcoll_type)key.type,
    };
    int rc = rcoll_check_call(&call, comm, (int)(lists[INPUT_BLOCKS].bytes / sizeof(rcoll_block)),
                              (int)(lists[OUTPUT_BLOCKS].bytes / sizeof(rcoll_block)));
    if (rc < 0)
        return rc;
    const struct rcoll_placement *placement = rcoll_group_placement(comm->group);
    struct prepared *prepared = placement ? calloc(1, sizeof *prepared) : NULL;
    if (!prepared)
        return rcoll_out_of_memory();

    prepared->key = key;
    prepared->print = print_of(given, label, form, comm);
    rcoll_list_init(&prepared->link);
    memcpy(prepared->lists, lists, sizeof lists);
    prepared->run.comm = comm;
    prepared->run.signature = sign(&key, lists);
    if (key.op != RCOLL_OP_NONE && key.op != RCOLL_OP_USER)
        prepared->run.kernel = rcoll_kernel_find(call.type, key.op);
    if ((rc = build(prepared, &call, placement)) < 0)
        destroy(prepared);
    else
        *made = prepared;
    return rc;
}

static __attribute__((noinline)) int provide_scratch(struct prepared *prepared)
{
    size_t bytes = prepared->run.plan.extent[RCOLL_SCRATCH].bytes;
    char **base = &prepared->run.base[RCOLL_SCRATCH];
    if (bytes > SCRATCH_KEPT && bytes <= spare.bytes && prepared->key.form != RCOLL_PERSISTENT) {
        *base = spare.base;
        bytes = spare.bytes;
        spare.base = NULL;
        spare.bytes = 0;
    } else if (!(*base = aligned_alloc(64, bytes))) {
        return rcoll_fail(RCOLL_ERR_MEMORY, "cannot allocate %zu bytes of scratch", bytes);
    }
    prepared->scratch_bytes = bytes;
    return RCOLL_OK;
}

static void pin(struct rcoll_run *run)
{
    for (int buffer = 0; buffer < RCOLL_BUFFERS; buffer++) {
        /* Listed blocks may have unmapped gaps between them. The registration then fails, and they are
         * staged. */
        struct rcoll_span extent = run->plan.extent[buffer];
        const char *start = rcoll_span_address(run, extent);
        if (extent.bytes >= 4 * RCOLL_KIB && !rcoll_region_find(start, extent.bytes))
            run->regions[buffer] = rcoll_pin(start, extent.bytes, buffer != RCOLL_INPUT);
    }
}

static inline int bind(struct prepared *prepared, const rcoll_call *call)
{
    struct rcoll_run *run = &prepared->run;
    const struct rcoll_span *extent = run->plan.extent;
    /* Blocks may have absolute addresses as their offsets, but none lies in the first page. */
    if (!call->input && extent[RCOLL_INPUT].bytes && extent[RCOLL_INPUT].offset < 4096)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the input is NULL, but has %zu bytes",
                          extent[RCOLL_INPUT].bytes);
    if (!call->output && extent[RCOLL_OUTPUT].bytes && extent[RCOLL_OUTPUT].offset < 4096)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the output is NULL, but has %zu bytes",
                          extent[RCOLL_OUTPUT].bytes);
    run->base[RCOLL_INPUT] = (char *)call->input;
    run->base[RCOLL_OUTPUT] = call->output;
    if (prepared->key.op == RCOLL_OP_USER)
        run->user_op = *call->op;
    return extent[RCOLL_SCRATCH].bytes > prepared->scratch_bytes ? provide_scratch(prepared) : RCOLL_OK;
}

static inline struct prepared *find(const rcoll_call *call, struct print print, rcoll_comm *comm)
{
    RCOLL_EACH (prepared, &comm->collectives->prepared, struct prepared, link) {
        const struct print *known = &prepared->print;
        if (known->rest == print.rest && known->bytes == print.bytes &&
            known->root_and_type == print.root_and_type &&
            known->user_element_bytes == print.user_element_bytes && !prepared->busy &&
            (!is_listed(&rcoll_traits[call->collective]) || same_lists(prepared, call, comm)))
            return prepared;
    }
    return NULL;
}

int rcoll_run_prepare(const rcoll_call *call, int label, rcoll_form form, rcoll_comm *comm,
                      struct rcoll_run **run)
{
    struct prepared *found = find(call, print_of(call, label, form, comm), comm);
    int rc = found ? RCOLL_OK : create(call, label, form, comm, &found);
    if (found && (rc = bind(found, call)) < 0)
        destroy(found);
    if (rc < 0)
        return rcoll_fail(rc, "%s: %s", rcoll_traits[label].name, rcoll_error_message());
    /* A blocking call's run keeps its place, as it is soon back. */
    if (form != RCOLL_BLOCKING)
        take_out_of_cache(found);
    if (form == RCOLL_PERSISTENT)
        pin(&found->run);
    found->busy = true;
    *run = &found->run;
    return RCOLL_OK;
}

static void give_up_scratch(struct prepared *prepared)
{
    char *base = prepared->run.base[RCOLL_SCRATCH];
    if (prepared->scratch_bytes > spare.bytes && prepared->scratch_bytes <= SPARE_SCRATCH_KEPT) {
        rcoll_free_spare_scratch();
        spare.base = base;
        spare.bytes = prepared->scratch_bytes;
    } else {
        free(base);
    }
    prepared->run.base[RCOLL_SCRATCH] = NULL;
    prepared->scratch_bytes = 0;
}

/* The newest run stays whatever its size, and so do those of blocking calls that are under way. */
static void trim_cache(void)
{
    for (struct rcoll_list *link = kept.previous; kept_bytes > BYTES_KEPT && link != kept.next;) {
        struct prepared *oldest = RCOLL_OWNER(link, struct prepared, of_all);
        link = link->previous;
        if (!oldest->busy)
            destroy(oldest);
    }
}

static __attribute__((noinline)) void shelve(struct prepared *prepared)
{
    rcoll_comm *comm = prepared->run.comm;
    if (prepared->key.form == RCOLL_PERSISTENT) {
        destroy(prepared);
        return;
    }
    rcoll_list_prepend(&comm->collectives->prepared, &prepared->link);
    rcoll_list_prepend(&kept, &prepared->of_all);
    prepared->kept_bytes = sizeof *prepared + rcoll_run_bytes(&prepared->run) + prepared->scratch_bytes;
    kept_bytes += prepared->kept_bytes;
    if (++comm->collectives->prepared_count > RUNS_KEPT) {
        /* The oldest goes, but never the run of a blocking call that is under way. */
        struct rcoll_list *oldest = comm->collectives->prepared.previous;
        if (RCOLL_OWNER(oldest, struct prepared, link)->busy)
            oldest = oldest->previous;
        destroy(RCOLL_OWNER(oldest, struct prepared, link));
    }
    trim_cache();
}

void rcoll_run_release(struct rcoll_run *run)
{
    struct prepared *prepared = RCOLL_OWNER(run, struct prepared, run);
    prepared->busy = false;
    if (prepared->scratch_bytes > SCRATCH_KEPT && prepared->key.form != RCOLL_PERSISTENT)
        give_up_scratch(prepared);
    if (rcoll_list_empty(&prepared->link))
        shelve(prepared);
}

void rcoll_run_cache_clear(rcoll_comm *comm)
{
    RCOLL_EACH (prepared, &comm->collectives->prepared, struct prepared, link)
        destroy(prepared);
}

void rcoll_free_spare_scratch(void)
{
    free(spare.base);
    spare.base = NULL;
    spare.bytes = 0;
}
