/* Makes layouts, and keeps them small: regular repetition becomes a count, and blocks that touch are joined.
 */
#include "runtime/datatype/layout.h"

#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/tree.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Up to this many children are quicker to walk in their parent's list than in a list of their own. */
enum { FEW_CHILDREN = 4 };

struct builder {
    rcoll_layout *layout;          /* its nodes so far are those below the root's children */
    struct rcoll_layout_node *top; /* the root's children, which wait at the far end of the allocation */
    size_t top_count;
    uint32_t inner_at; /* where the nodes of the current part's inner layout were copied to */
};

static bool is_empty(const rcoll_layout_part *part)
{
    return part->count == 0 || part->length == 0 || (part->inner && part->inner->root.bytes == 0);
}

/* Whether the children of the part's one element become children of the new root, with no loop above them. */
static bool is_inlined(const rcoll_layout_part *part)
{
    const rcoll_layout *inner = part->inner;
    if (!inner || inner->root.children == 0 || part->count != 1 || part->length != 1)
        return false;
    return inner->root.children <= FEW_CHILDREN || inner->nesting > RCOLL_SHALLOW_NESTING;
}

/* How many of the inner layout's nodes a part needs below the root's children. */
static size_t inner_nodes(const rcoll_layout_part *part)
{
    if (!part->inner)
        return 0;
    return part->inner->node_count - (is_inlined(part) ? part->inner->root.children : 0);
}

/* Parts with the same inner layout, as in a list of indices, share one copy of its nodes. */
struct sharing {
    size_t copier;     /* the part, this one or an earlier one, whose copy it uses */
    uint32_t inner_at; /* where that copy is, in the entry of the copier itself */
};

/* Returns an entry for each part, or NULL if memory ran out. */
static struct sharing *find_sharing(const rcoll_layout_part *parts, size_t count)
{
    struct sharing *sharing = calloc(count + 1, sizeof *sharing);
    void *copiers = NULL; /* a search tree of parts, by their inner layout */
    for (size_t i = 0; sharing && i < count; i++) {
        const rcoll_layout_part *part = &parts[i];
        if (!part->inner || is_empty(part))
            continue;
        const void **entry = rcoll_tree_add(&copiers, (const void *)&part->inner);
        const rcoll_layout_part *copier = entry ? RCOLL_OWNER(*entry, rcoll_layout_part, inner) : part;
        if (entry && inner_nodes(part) > inner_nodes(copier)) {
            *entry = (const void *)&part->inner;
            copier = part;
        }
        sharing[i].copier = (size_t)(copier - parts);
    }
    rcoll_tree_free(copiers);
    return sharing;
}

static struct rcoll_layout_node relinked(const struct builder *builder, struct rcoll_layout_node node)
{
    if (node.children)
        node.first_child += builder->inner_at;
    return node;
}

static void copy_inner(struct builder *builder, const rcoll_layout_part *part)
{
    rcoll_layout *layout = builder->layout;
    builder->inner_at = (uint32_t)layout->node_count;
    for (size_t i = 0; i < inner_nodes(part); i++)
        layout->nodes[layout->node_count++] = relinked(builder, part->inner->nodes[i]);
}

/* Returns a node that does `count` times what `node` does. */
static struct rcoll_layout_node repeat(struct builder *builder, struct rcoll_layout_node node, size_t count,
                                       uintptr_t stride)
{
    if (count == 1)
        return node;
    if (node.count == 1)
        node.stride = stride;
    else if (node.count * node.stride != stride) {
        rcoll_layout *layout = builder->layout;
        layout->nodes[layout->node_count] = node;
        return (struct rcoll_layout_node){.stride = stride,
                                          .count = count,
                                          .bytes = node.count * node.bytes,
                                          .first_child = (uint32_t)layout->node_count++,
                                          .children = 1};
    }
    node.count *= count;
    if (node.children == 0 && node.stride == node.bytes) {
        node.bytes *= node.count;
        node.count = 1;
    }
    return node;
}

/* Makes `next` a part of `last` if it is a block that touches it, or that continues its pattern. */
static bool absorb(struct rcoll_layout_node *last, const struct rcoll_layout_node *next)
{
    if (last->children || next->children || next->count > 1)
        return false;
    uintptr_t distance = next->offset - last->offset;
    if (last->count == 1 && distance == last->bytes) {
        last->bytes += next->bytes;
        return true;
    }
    if (last->bytes != next->bytes || (last->count > 1 && distance != last->count * last->stride))
        return false;
    if (last->count == 1)
        last->stride = distance;
    last->count++;
    return true;
}

static void append(struct builder *builder, struct rcoll_layout_node node, uintptr_t offset)
{
    struct rcoll_layout_node *root = &builder->layout->root;
    node.offset += offset;
    node.start = root->bytes;
    root->bytes += node.count * node.bytes;
    if (builder->top_count == 0 || !absorb(&builder->top[builder->top_count - 1], &node))
        builder->top[builder->top_count++] = node;
}

static void add_part(struct builder *builder, const rcoll_layout_part *part)
{
    static const struct rcoll_layout_node one_byte = {.stride = 1, .count = 1, .bytes = 1};
    const struct rcoll_layout_node *item = part->inner ? &part->inner->root : &one_byte;
    if (is_inlined(part)) {
        for (uint32_t i = 0; i < item->children; i++)
            append(builder, relinked(builder, part->inner->nodes[item->first_child + i]),
                   (uintptr_t)part->offset + item->offset);
        return;
    }
    struct rcoll_layout_node block = repeat(builder, relinked(builder, *item), part->length, item->stride);
    append(builder, repeat(builder, block, part->count, (uintptr_t)part->stride), (uintptr_t)part->offset);
}

/* Puts the root's children in their place. An only child that runs once becomes the root itself. */
static void finish(struct builder *builder, ptrdiff_t extent)
{
    rcoll_layout *layout = builder->layout;
    if (builder->top_count == 1 && builder->top->count == 1) {
        layout->root = *builder->top;
    } else {
        layout->root.first_child = (uint32_t)layout->node_count;
        layout->root.children = (uint32_t)builder->top_count;
        memmove(layout->nodes + layout->node_count, builder->top, builder->top_count * sizeof *builder->top);
        layout->node_count += builder->top_count;
    }
    layout->root.count = 1;
    layout->root.stride = (uintptr_t)extent;
}

/* Checks the sizes, and finds how many nodes there can be below the root's children, and among those. */
static int measure(const rcoll_layout_part *parts, const struct sharing *sharing, size_t count, size_t *below,
                   size_t *top)
{
    ptrdiff_t total = 0;
    for (size_t i = 0; i < count; i++) {
        const rcoll_layout_part *part = &parts[i];
        if (is_empty(part))
            continue;
        ptrdiff_t bytes;
        if (__builtin_mul_overflow(part->count, part->length, &bytes) ||
            __builtin_mul_overflow(bytes, part->inner ? part->inner->root.bytes : 1, &bytes) ||
            __builtin_add_overflow(total, bytes, &total))
            return rcoll_fail(RCOLL_ERR_ARGUMENT, "with part %zu the layout has more than %td bytes", i,
                              PTRDIFF_MAX);
        if (sharing[i].copier == i)
            *below += inner_nodes(part);
        *below += part->inner && part->count > 1 && part->length > 1;
        *top += is_inlined(part) ? part->inner->root.children : 1;
        if (*below + *top > UINT32_MAX)
            return rcoll_fail(RCOLL_ERR_ARGUMENT,
                              "with part %zu the layout has more than %u irregular blocks", i, UINT32_MAX);
    }
    return RCOLL_OK;
}

static size_t allocation_bytes(size_t node_count)
{
    return sizeof(rcoll_layout) + node_count * sizeof(struct rcoll_layout_node);
}

static int build(const rcoll_layout_part *parts, struct sharing *sharing, size_t count, ptrdiff_t extent,
                 rcoll_layout **layout)
{
    size_t below = 0;
    size_t top = 0;
    int rc = measure(parts, sharing, count, &below, &top);
    if (rc < 0)
        return rc;
    rcoll_layout *made = malloc(allocation_bytes(below + top));
    if (!made)
        return rcoll_out_of_memory();
    *made = (rcoll_layout){.references = 1, .nesting = 1};

    struct builder builder = {.layout = made, .top = made->nodes + below};
    for (size_t i = 0; i < count; i++) {
        const rcoll_layout_part *part = &parts[i];
        if (is_empty(part))
            continue;
        if (part->inner && sharing[i].copier == i) {
            copy_inner(&builder, part);
            sharing[i].inner_at = builder.inner_at;
            made->nesting = rcoll_max(made->nesting, part->inner->nesting + 1);
        }
        builder.inner_at = sharing[sharing[i].copier].inner_at;
        add_part(&builder, part);
    }
    finish(&builder, extent);

    rcoll_layout *trimmed = realloc(made, allocation_bytes(made->node_count));
    *layout = trimmed ? trimmed : made;
    return RCOLL_OK;
}

int rcoll_layout_new(const rcoll_layout_part *parts, size_t count, ptrdiff_t extent, rcoll_layout **layout)
{
    struct sharing *sharing = find_sharing(parts, count);
    if (!sharing)
        return rcoll_out_of_memory();
    int rc = build(parts, sharing, count, extent, layout);
    free(sharing);
    return rc;
}

void rcoll_layout_retain(const rcoll_layout *layout)
{
    /* Relaxed: the caller has a reference already, so nobody can be freeing the layout. */
    atomic_fetch_add_explicit(&((rcoll_layout *)layout)->references, 1, memory_order_relaxed);
}

void rcoll_layout_release(const rcoll_layout *layout)
{
    /* Acquire and release: every thread's use of the layout comes before the free. */
    if (atomic_fetch_sub_explicit(&((rcoll_layout *)layout)->references, 1, memory_order_acq_rel) == 1)
        free((void *)layout);
}
