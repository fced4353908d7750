#include "collectives/exec/prepare.h"

#include "collectives/exec/check.h"
#include "collectives/exec/hooks.h"
#include "collectives/exec/resize.h"
#include "collectives/select/select.h"
#include "runtime/base/counters.h"
#include "runtime/transport/shm/segment.h"

#include <assert.h>
#include <stdlib.h>

/* Limits on what is cached. */
enum {
    RUNS_KEPT = 16,                 /* by each communicator */
    BYTES_KEPT = 32 << 20,          /* by all communicators together, in plans and their scratch */
    SCRATCH_KEPT = 256 << 10,       /* with a run; longer scratch becomes the spare */
    SPARE_SCRATCH_KEPT = 256 << 20, /* in the spare scratch buffer */
};

/* Identifies a cached run. It packs a call's raw arguments into a few words that stay in registers, so a
 * lookup is cheap. Calls with equal keys have equal shapes; those with lists must compare the lists too. */
struct cache_key {
    uint64_t bytes, root_and_type, rest, user_element_bytes;
};
enum { BETWEEN_GROUPS = 1 << 7 }; /* in `rest` */

/* A call in normal form, with the arguments that this rank ignores cleared. A plan depends only on this and
 * on the call's lists. */
struct shape {
    size_t bytes;
    size_t user_element_bytes;
    int32_t root, type;
    uint8_t label, collective, form, op;
    bool input_in_place, output_in_place, on_board;
};

/* The arguments that are too long for a key: the arrays of blocks and of neighbours, and for a call between
 * two groups, its group and the length that it receives. A cached run keeps copies of them to compare. */
enum { INPUT_BLOCKS, OUTPUT_BLOCKS, SOURCES, DESTINATIONS, GROUPS, LISTS };
struct list {
    const void *items;
    size_t bytes;
};

struct prepared {
    struct rcoll_list link;        /* in its communicator's cached_runs; empty if the run is not cached */
    struct rcoll_list global_link; /* in cache.runs */
    size_t kept_bytes;
    struct cache_key key;
    struct shape shape;
    bool busy;      /* between rcoll_run_prepare and rcoll_run_release */
    bool resizable; /* it serves any blocks of which the same ones are empty; see resize.h */
    size_t scratch_bytes;
    struct list lists[LISTS];
    struct rcoll_run run;
};

static struct {
    struct rcoll_list runs; /* those of all communicators, newest first */
    size_t bytes;
    /* Long scratch is shared by all runs. Each keeping its own would waste memory, and allocating it for each
     * call would be slow, because of page faults. */
    struct scratch {
        char *base;
        size_t bytes;
    } spare;
} cache = {.runs = {&cache.runs, &cache.runs}};

/* ---- Describing a call ---- */

static_assert(RCOLL_LABELS <= UINT8_MAX && RCOLL_OP_USER <= UINT8_MAX &&
                  RCOLL_PERSISTENT << 4 < BETWEEN_GROUPS,
              "the fields of a cache key must not overlap");
static_assert(RCOLL_UINT64 + 1 == RCOLL_FP16, "build assumes that the integer types come first");

static bool has_lists(const struct rcoll_traits *traits)
{
    return traits->lists_input || traits->lists_output;
}

static inline struct cache_key key_of(const rcoll_call *call, int label, rcoll_form form,
                                      const rcoll_comm *comm, const struct rcoll_board *board)
{
    uint64_t op = rcoll_traits[call->collective].reduces ? rcoll_op_code_of(call->op) : RCOLL_OP_NONE;
    uint64_t flags = (call->input == RCOLL_IN_PLACE) | (call->output == RCOLL_IN_PLACE) << 1 |
                     (call->input == call->output) << 2 | (board != NULL) << 3 | form << 4;
    return (struct cache_key){
        .bytes = call->bytes,
        .root_and_type = (uint64_t)(uint32_t)call->root << 32 | (uint32_t)call->type,
        .rest = (uint64_t)comm->collectives->choices << 32 | (uint64_t)label << 24 |
                (uint64_t)call->collective << 16 | op << 8 | flags,
        .user_element_bytes = op == RCOLL_OP_USER ? call->op->element_bytes : 0,
    };
}

/* A board costs a second copy. For long blocks that each have one reader, that pays only while they fit in
 * the CPU's cache. */
bool rcoll_suits_board(const rcoll_call *call)
{
    if (rcoll_traits[call->collective].reduces && rcoll_op_code_of(call->op) == RCOLL_OP_USER)
        return false;
    return !rcoll_job.crowded || call->collective != RCOLL_ALLTOALL || call->bytes <= RCOLL_CROWDED_BYTES;
}

static struct shape shape_of(const rcoll_call *call, int label, rcoll_form form, const rcoll_comm *comm,
                             const struct rcoll_board *board)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    enum rcoll_op_code op = traits->reduces ? rcoll_op_code_of(call->op) : RCOLL_OP_NONE;
    bool non_root = traits->rooted && call->root != comm->rank;
    bool has_input = rcoll_uses_buffer(call, RCOLL_INPUT, comm);
    bool has_output = rcoll_uses_buffer(call, RCOLL_OUTPUT, comm);
    bool aliased =
        call->input == call->output && !non_root && (traits->reduces || call->collective == RCOLL_ALLTOALL);
    return (struct shape){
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
        .on_board = board && rcoll_suits_board(call),
    };
}

static void find_lists(const rcoll_call *call, const struct shape *shape, const rcoll_comm *comm,
                       struct list *lists)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    size_t inputs = !traits->rooted || shape->root == comm->rank ? (size_t)comm->context.size : 0;
    size_t outputs = inputs;
    memset(lists, 0, LISTS * sizeof *lists);
    if (call->collective == RCOLL_NEIGHBORS) {
        const rcoll_neighbors *neighbors = call->neighbors ? call->neighbors : &(rcoll_neighbors){0};
        inputs = neighbors->destination_count > 0 ? (size_t)neighbors->destination_count : 0;
        outputs = neighbors->source_count > 0 ? (size_t)neighbors->source_count : 0;
        lists[DESTINATIONS] = (struct list){neighbors->destinations, inputs * sizeof(int)};
        lists[SOURCES] = (struct list){neighbors->sources, outputs * sizeof(int)};
    }
    if (inputs && traits->lists_input && (traits->reduces || !shape->input_in_place))
        lists[INPUT_BLOCKS] = (struct list){call->input_blocks, inputs * sizeof(rcoll_block)};
    if (outputs && traits->lists_output)
        lists[OUTPUT_BLOCKS] = (struct list){call->output_blocks, outputs * sizeof(rcoll_block)};
}

static bool has_same_lists(const struct prepared *prepared, const struct list *lists)
{
    for (int i = 0; i < LISTS; i++)
        if (lists[i].bytes != prepared->lists[i].bytes ||
            (lists[i].bytes &&
             (!lists[i].items || memcmp(lists[i].items, prepared->lists[i].items, lists[i].bytes) != 0)))
            return false;
    return true;
}

static RCOLL_OUT_OF_LINE bool lists_fit(const struct prepared *prepared, const rcoll_call *call,
                                        const rcoll_comm *comm)
{
    if (prepared->resizable)
        return call->input_blocks && call->output_blocks &&
               rcoll_same_blocks_are_empty(call->input_blocks, prepared->lists[INPUT_BLOCKS].items,
                                           comm->context.size) &&
               rcoll_same_blocks_are_empty(call->output_blocks, prepared->lists[OUTPUT_BLOCKS].items,
                                           comm->context.size);
    struct list lists[LISTS];
    find_lists(call, &prepared->shape, comm, lists);
    return has_same_lists(prepared, lists);
}

static struct rcoll_signature signature_of(const struct shape *shape, const struct list *lists)
{
    const struct rcoll_traits *traits = &rcoll_traits[shape->collective];
    struct rcoll_signature signature = {.root = shape->root};
    size_t bytes = has_lists(traits) ? 0 : shape->bytes;
    if (has_lists(traits) && !traits->counts_are_local) {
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
    signature.label = shape->label;
    signature.op = shape->op;
    signature.type = shape->op == RCOLL_OP_USER ? RCOLL_BYTE : (unsigned)shape->type;
    signature.form = shape->form;
    return signature;
}

/* ---- Building a run ---- */

static void remove_from_cache(struct prepared *prepared)
{
    if (rcoll_list_empty(&prepared->link))
        return;
    prepared->run.comm->collectives->cached_run_count--;
    cache.bytes -= prepared->kept_bytes;
    rcoll_list_remove(&prepared->link);
    rcoll_list_remove(&prepared->global_link);
}

static void destroy(struct prepared *prepared)
{
    remove_from_cache(prepared);
    free(prepared->run.base[RCOLL_SCRATCH]);
    rcoll_run_destroy(&prepared->run);
    free(prepared);
}

/* `between` is NULL unless the call is between two groups. */
static int build(struct prepared *prepared, const rcoll_call *call, const struct rcoll_between *between,
                 const struct rcoll_placement *placement, struct rcoll_board *board)
{
    const struct shape *shape = &prepared->shape;
    struct rcoll_run *run = &prepared->run;
    rcoll_collective family = rcoll_traits[call->collective].family;
    bool user_op = shape->op == RCOLL_OP_USER;
    bool rounds_off = (shape->op == RCOLL_OP_SUM || shape->op == RCOLL_OP_PROD) && shape->type > RCOLL_UINT64;
    rcoll_plan_begin(&run->plan,
                     (struct rcoll_plan_parameters){
                         .placement = placement,
                         .element_bytes = user_op ? shape->user_element_bytes : rcoll_type_bytes(shape->type),
                         .exact = !user_op && !rounds_off,
                         .user_op = user_op,
                         .has_board = shape->on_board,
                         .crowded = rcoll_job.crowded,
                         .build_part = rcoll_build_selected,
                     });
    const struct rcoll_algorithm *chosen =
        run->comm->collectives->algorithms ? run->comm->collectives->algorithms[family] : NULL;
    if (between)
        rcoll_plan_between(&run->plan, between);
    else
        rcoll_plan_call(&run->plan, call, chosen ? chosen : rcoll_selection_override(family));
    for (int i = 0; i < LISTS; i++) {
        struct list *list = &prepared->lists[i];
        void *copy = list->bytes ? rcoll_plan_allocate(&run->plan, list->bytes, 1) : NULL;
        list->items = copy ? memcpy(copy, list->items, list->bytes) : NULL;
    }
    rcoll_counters.plans_built++;
    int rc = rcoll_plan_seal(&run->plan);
    if (rc < 0)
        return rc;
    prepared->resizable = call->collective == RCOLL_ALLTOALLV && !shape->input_in_place && !between &&
                          rcoll_plan_is_resizable(&run->plan, call->input_blocks, call->output_blocks);
    return rcoll_run_init(run, board);
}

/* Copies a description of a run to the heap, and builds the run there. */
static int make(const struct prepared *described, const rcoll_call *call, const struct rcoll_between *between,
                struct rcoll_board *board, struct prepared **made)
{
    const struct rcoll_placement *placement = rcoll_group_placement(described->run.comm->group);
    struct prepared *prepared = placement ? malloc(sizeof *prepared) : NULL;
    if (!prepared)
        return rcoll_out_of_memory();
    *prepared = *described;
    rcoll_list_init(&prepared->link);
    if (prepared->shape.op != RCOLL_OP_NONE && prepared->shape.op != RCOLL_OP_USER)
        prepared->run.kernel = rcoll_kernel_find(call->type, prepared->shape.op);
    int rc = build(prepared, call, between, placement, board);
    if (rc < 0)
        destroy(prepared);
    else
        *made = prepared;
    return rc;
}

static RCOLL_OUT_OF_LINE int create(const rcoll_call *given, int label, rcoll_form form, rcoll_comm *comm,
                                    struct rcoll_board *board, struct prepared **made)
{
    struct shape shape = shape_of(given, label, form, comm, board);
    struct list lists[LISTS];
    find_lists(given, &shape, comm, lists);
    rcoll_call call = {
        .collective = given->collective,
        .root = shape.root,
        .input = shape.input_in_place ? RCOLL_IN_PLACE : NULL,
        .output = shape.output_in_place ? RCOLL_IN_PLACE : NULL,
        .bytes = shape.bytes,
        .input_blocks = lists[INPUT_BLOCKS].items,
        .output_blocks = lists[OUTPUT_BLOCKS].items,
        .neighbors = given->collective == RCOLL_NEIGHBORS ? given->neighbors : NULL,
        .op = shape.op == RCOLL_OP_NONE ? NULL : given->op,
        .type = (rcoll_type)shape.type,
    };
    int rc = rcoll_check_call(&call, comm, (int)(lists[INPUT_BLOCKS].bytes / sizeof(rcoll_block)),
                              (int)(lists[OUTPUT_BLOCKS].bytes / sizeof(rcoll_block)));
    if (rc < 0)
        return rc;
    struct prepared described = {.key = key_of(given, label, form, comm, board),
                                 .shape = shape,
                                 .run = {.comm = comm, .signature = signature_of(&shape, lists)}};
    memcpy(described.lists, lists, sizeof lists);
    return make(&described, &call, NULL, board, made);
}

/* ---- Giving a run its buffers ---- */

static RCOLL_OUT_OF_LINE int provide_scratch(struct prepared *prepared)
{
    struct scratch scratch = {.bytes = prepared->run.plan.extent[RCOLL_SCRATCH].bytes};
    if (scratch.bytes > SCRATCH_KEPT && scratch.bytes <= cache.spare.bytes &&
        prepared->shape.form != RCOLL_PERSISTENT) {
        scratch = cache.spare;
        cache.spare = (struct scratch){0};
    } else {
        scratch.base = aligned_alloc(64, scratch.bytes);
        if (!scratch.base)
            return rcoll_fail(RCOLL_ERR_MEMORY, "cannot allocate %zu bytes of scratch", scratch.bytes);
    }
    prepared->run.base[RCOLL_SCRATCH] = scratch.base;
    prepared->scratch_bytes = scratch.bytes;
    return RCOLL_OK;
}

static RCOLL_OUT_OF_LINE int resize(struct rcoll_run *run, const rcoll_call *given)
{
    int size = run->comm->context.size;
    rcoll_call call = {.collective = given->collective,
                       .input_blocks = given->input_blocks,
                       .output_blocks = given->output_blocks};
    int rc = rcoll_check_call(&call, run->comm, size, size);
    if (rc == RCOLL_OK)
        rcoll_plan_resize(&run->plan, call.input_blocks, call.output_blocks);
    return rc;
}

static inline int bind_buffers(struct prepared *prepared, const rcoll_call *call)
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
    if (prepared->shape.op == RCOLL_OP_USER)
        run->user_op = *call->op;
    if (extent[RCOLL_SCRATCH].bytes > prepared->scratch_bytes)
        return provide_scratch(prepared);
    return RCOLL_OK;
}

/* ---- The cache ---- */

static inline bool is_idle_with_key(const struct prepared *prepared, struct cache_key key)
{
    const struct cache_key *known = &prepared->key;
    return known->rest == key.rest && known->bytes == key.bytes &&
           known->root_and_type == key.root_and_type && known->user_element_bytes == key.user_element_bytes &&
           !prepared->busy;
}

static inline struct prepared *lookup(const rcoll_call *call, struct cache_key key, rcoll_comm *comm)
{
    RCOLL_EACH (prepared, &comm->collectives->cached_runs, struct prepared, link)
        if (is_idle_with_key(prepared, key) &&
            (!has_lists(&rcoll_traits[call->collective]) || lists_fit(prepared, call, comm)))
            return prepared;
    return NULL;
}

/* `rc` is the result of finding or making the run. */
static inline __attribute__((always_inline)) int hand_over(struct prepared *found, int rc,
                                                           const rcoll_call *call, int label, rcoll_form form,
                                                           struct rcoll_run **run)
{
    if (found && rc == RCOLL_OK) {
        rc = bind_buffers(found, call);
        if (rc < 0)
            destroy(found);
    }
    if (rc < 0)
        return rcoll_fail(rc, "%s: %s", rcoll_traits[label].name, rcoll_error_message());
    /* A blocking call's run stays in the cache, as it will be released soon. */
    if (form != RCOLL_BLOCKING)
        remove_from_cache(found);
    found->busy = true;
    *run = &found->run;
    return RCOLL_OK;
}

int rcoll_run_prepare(const rcoll_call *call, int label, rcoll_form form, rcoll_comm *comm,
                      struct rcoll_board *board, struct rcoll_run **run)
{
    struct prepared *found = lookup(call, key_of(call, label, form, comm, board), comm);
    int rc = RCOLL_OK;
    if (!found)
        rc = create(call, label, form, comm, board, &found);
    else if (found->resizable)
        rc = resize(&found->run, call);
    return hand_over(found, rc, call, label, form, run);
}

int rcoll_run_prepare_between(const rcoll_call *call, const struct rcoll_between *between, rcoll_form form,
                              rcoll_comm *comm, struct rcoll_run **run)
{
    int label = (int)call->collective;
    size_t inputs = between->input_blocks ? (size_t)rcoll_count_inputs(between) : 0;
    size_t outputs = between->output_blocks ? (size_t)between->remote.size : 0;
    size_t groups[] = {(size_t)between->local.first, (size_t)between->local.size, between->received_bytes};
    struct prepared described = {
        .key = key_of(call, label, form, comm, NULL),
        .shape = shape_of(call, label, form, comm, NULL),
        .lists = {[INPUT_BLOCKS] = {between->input_blocks, inputs * sizeof(rcoll_block)},
                  [OUTPUT_BLOCKS] = {between->output_blocks, outputs * sizeof(rcoll_block)},
                  [GROUPS] = {groups, sizeof groups}},
        .run = {.comm = comm, .signature = rcoll_between_signature(call, between, form)},
    };
    described.key.rest |= BETWEEN_GROUPS;
    RCOLL_EACH (prepared, &comm->collectives->cached_runs, struct prepared, link)
        if (is_idle_with_key(prepared, described.key) && has_same_lists(prepared, described.lists))
            return hand_over(prepared, RCOLL_OK, call, label, form, run);
    struct prepared *made = NULL;
    int rc = make(&described, call, between, NULL, &made);
    return hand_over(made, rc, call, label, form, run);
}

static void release_scratch(struct prepared *prepared)
{
    char *base = prepared->run.base[RCOLL_SCRATCH];
    if (prepared->scratch_bytes > cache.spare.bytes && prepared->scratch_bytes <= SPARE_SCRATCH_KEPT) {
        free(cache.spare.base);
        cache.spare = (struct scratch){base, prepared->scratch_bytes};
    } else {
        free(base);
    }
    prepared->run.base[RCOLL_SCRATCH] = NULL;
    prepared->scratch_bytes = 0;
}

/* Evicts the oldest runs. The newest stays whatever its size, as do those of blocking calls in progress. */
static void trim_cache(void)
{
    for (struct rcoll_list *link = cache.runs.previous;
         cache.bytes > BYTES_KEPT && link != cache.runs.next;) {
        struct prepared *oldest = RCOLL_OWNER(link, struct prepared, global_link);
        link = link->previous;
        if (!oldest->busy)
            destroy(oldest);
    }
}

static RCOLL_OUT_OF_LINE void add_to_cache(struct prepared *prepared)
{
    rcoll_comm *comm = prepared->run.comm;
    if (prepared->shape.form == RCOLL_PERSISTENT) {
        destroy(prepared);
        return;
    }
    rcoll_list_prepend(&comm->collectives->cached_runs, &prepared->link);
    rcoll_list_prepend(&cache.runs, &prepared->global_link);
    prepared->kept_bytes = sizeof *prepared + rcoll_run_bytes(&prepared->run) + prepared->scratch_bytes;
    cache.bytes += prepared->kept_bytes;
    if (++comm->collectives->cached_run_count > RUNS_KEPT) {
        /* Evict the oldest, unless it belongs to a blocking call in progress. */
        struct rcoll_list *oldest = comm->collectives->cached_runs.previous;
        if (RCOLL_OWNER(oldest, struct prepared, link)->busy)
            oldest = oldest->previous;
        destroy(RCOLL_OWNER(oldest, struct prepared, link));
    }
    trim_cache();
}

static RCOLL_OUT_OF_LINE void drop_views(struct rcoll_run *run)
{
    rcoll_view_destroy(run->views[RCOLL_INPUT]);
    rcoll_view_destroy(run->views[RCOLL_OUTPUT]);
    run->has_views = false;
}

void rcoll_run_release(struct rcoll_run *run)
{
    struct prepared *prepared = RCOLL_OWNER(run, struct prepared, run);
    prepared->busy = false;
    if (run->has_views)
        drop_views(run);
    if (prepared->scratch_bytes > SCRATCH_KEPT && prepared->shape.form != RCOLL_PERSISTENT)
        release_scratch(prepared);
    if (rcoll_list_empty(&prepared->link))
        add_to_cache(prepared);
}

void rcoll_run_cache_clear(rcoll_comm *comm)
{
    RCOLL_EACH (prepared, &comm->collectives->cached_runs, struct prepared, link)
        destroy(prepared);
}

void rcoll_run_cache_close(void)
{
    free(cache.spare.base);
    cache.spare = (struct scratch){0};
}
