/* Turns a datatype's tree into a native layout.
 *
 * Each block of a type becomes one entry of its layout, whatever its count, so a vector is one entry. A block
 * that is not contiguous needs the layout of its own type first. That is the child's own if the child was
 * committed, and otherwise a temporary one, so that the inner types of a deep tree keep no layouts.
 *
 * A layout copies its inner layouts. Along a chain of nested types that would take quadratic time, so a block
 * that holds most of its type's data gives its own blocks as entries instead. An entry is then copied only
 * into a layout with at least twice the data. */
#include "api/mpi/datatype/datatype.h"

#include "runtime/base/tree.h"

#include <assert.h>
#include <stdlib.h>

/* A block that gets an entry. Its offset counts from the start of the frame's type. */
struct source {
    const struct datatype *type;
    MPI_Count offset, count;
    rcoll_layout *temporary; /* the layout that was built only for it, or NULL */
};

/* A type whose layout is being built. The stack holds the path from the root to the current type. */
struct frame {
    const struct datatype *type;
    struct source *sources;
    rcoll_layout_part *entries; /* one for each source */
    size_t count, done;         /* how many sources there are, and how many have their entry */
    void *built_for;            /* a search tree of the sources that have a temporary layout, by their type */
};

static bool needs_layout(const struct datatype *type, MPI_Count count)
{
    return !type->contiguous && !(count == 1 && type->dense);
}

/* The block that can be replaced by its own blocks, or NULL. */
static const struct block *main_block(const struct datatype *type)
{
    for (size_t i = 0; type->repeats == 1 && i < type->block_count; i++) {
        const struct datatype *child = type->blocks[i].type;
        if (type->blocks[i].count == 1 && child->size > type->size / 2)
            return needs_layout(child, 1) && child->repeats == 1 ? &type->blocks[i] : NULL;
    }
    return NULL;
}

/* The blocks before a main block fill the list from its front, and those after it from its back. */
static void list_sources(struct frame *frame, size_t levels_opened)
{
    struct source *front = frame->sources, *back = front + frame->count;
    uintptr_t origin = 0; /* unsigned, as only the whole sum of the offsets is known not to overflow */
    for (const struct datatype *type = frame->type; type;) {
        const struct block *opened = levels_opened-- > 0 ? main_block(type) : NULL;
        const struct block *end = type->blocks + type->block_count;
        if (opened)
            back -= end - opened - 1;
        for (const struct block *block = type->blocks; block < end; block++)
            if (block != opened)
                *(opened && block > opened ? &back[block - opened - 1] : front++) = (struct source){
                    block->type, (MPI_Count)(origin + (uintptr_t)block->offset), block->count, NULL};
        origin += opened ? (uintptr_t)opened->offset : 0;
        type = opened ? opened->type : NULL;
    }
}

static bool open_frame(struct frame *frame, const struct datatype *type)
{
    assert(type->repeats == 1 || type->block_count == 1); /* Only vectors repeat. */
    *frame = (struct frame){.type = type, .count = type->block_count};
    /* A type that has a layout is not opened. Another thread may give it one, so that is asked only once. */
    size_t levels = 0;
    for (const struct block *opened = main_block(type); opened && !layout_of(opened->type);
         opened = main_block(opened->type), levels++)
        frame->count += opened->type->block_count - 1;
    frame->entries = rcoll_mpi_allocate(frame->count, sizeof *frame->entries);
    frame->sources = rcoll_mpi_allocate(frame->count, sizeof *frame->sources);
    if (!frame->entries || !frame->sources)
        return false;
    list_sources(frame, levels);
    return true;
}

static void close_frame(struct frame *frame)
{
    for (size_t i = 0; i < frame->done; i++)
        if (frame->sources[i].temporary)
            rcoll_layout_free(&frame->sources[i].temporary);
    rcoll_tree_free(frame->built_for);
    free(frame->entries);
    free(frame->sources);
}

/* Makes the frame's next entry. `inner` is NULL if its source is contiguous. */
static void add_entry(struct frame *frame, const rcoll_layout *inner)
{
    const struct source *source = &frame->sources[frame->done];
    frame->entries[frame->done++] = (rcoll_layout_part){
        .offset = inner ? source->offset : source->offset + source->type->true_lb,
        .count = (size_t)frame->type->repeats,
        .stride = frame->type->stride,
        .length = (size_t)(inner ? source->count : source->count * source->type->size),
        .inner = inner,
    };
}

/* Makes entries until a source needs a layout that does not exist. Returns its type, or NULL at the end. */
static const struct datatype *add_entries(struct frame *frame)
{
    while (frame->done < frame->count) {
        const struct source *source = &frame->sources[frame->done];
        if (!needs_layout(source->type, source->count)) {
            add_entry(frame, NULL);
            continue;
        }
        const void *earlier = rcoll_tree_find(&frame->built_for, (const void *)&source->type);
        const rcoll_layout *inner =
            earlier ? RCOLL_OWNER(earlier, struct source, type)->temporary : layout_of(source->type);
        if (!inner)
            return source->type;
        add_entry(frame, inner);
    }
    return NULL;
}

/* NULL on failure. */
static rcoll_layout *build_layout(const struct datatype *root)
{
    struct frame *stack = rcoll_mpi_allocate(root->depth, sizeof *stack);
    if (!stack)
        return NULL;
    rcoll_layout *layout = NULL;
    size_t height = 0;
    bool ok = open_frame(&stack[height++], root);
    while (ok && height > 0) {
        struct frame *top = &stack[height - 1];
        const struct datatype *child = add_entries(top);
        if (child) {
            assert(height < root->depth);
            ok = open_frame(&stack[height++], child);
            continue;
        }
        ok = native_ok(rcoll_layout_create(top->entries, top->done, top->type->extent, &layout));
        close_frame(&stack[--height]);
        if (ok && height > 0) {
            struct frame *parent = &stack[height - 1];
            parent->sources[parent->done].temporary = layout;
            /* If this finds no memory, the type's next block only gets a layout of its own. */
            rcoll_tree_add(&parent->built_for, (const void *)&parent->sources[parent->done].type);
            add_entry(parent, layout);
        }
    }
    while (height > 0)
        close_frame(&stack[--height]);
    free(stack);
    return ok ? layout : NULL;
}

bool rcoll_mpi_type_flatten(struct datatype *type)
{
    if (type->contiguous || layout_of(type))
        return true;
    rcoll_layout *layout = build_layout(type), *none = NULL;
    if (!layout)
        return false;
    /* Release, to pair with layout_of. If two threads commit the type at once, the first layout stays. */
    if (!atomic_compare_exchange_strong_explicit(&type->layout, &none, layout, memory_order_release,
                                                 memory_order_relaxed))
        rcoll_layout_free(&layout);
    return true;
}
