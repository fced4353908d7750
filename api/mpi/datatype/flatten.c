/* Turns a datatype's tree into a native layout.
 *
 * Each block of a type becomes one entry of its layout, whatever its count, so a vector is one entry. A block
 * that is not contiguous needs the layout of its own type first. That is the child's own if the child was
 * committed, and otherwise a temporary one, so that the inner types of a deep tree keep no layouts. */
#include "api/mpi/datatype/datatype.h"

#include "runtime/base/tree.h"

#include <assert.h>
#include <stdlib.h>

/* A type whose layout is being built. The stack holds the path from the root to the current type. */
struct frame {
    const struct datatype *type;
    size_t done;                /* how many blocks have their entry */
    rcoll_layout_part *entries; /* one for each block */
    rcoll_layout **temporaries; /* for each block, the layout that was built only for it, or NULL */
    void *built_for;            /* a search tree of the blocks that have one, by their type */
};

static bool open_frame(struct frame *frame, const struct datatype *type)
{
    assert(type->repeats == 1 || type->block_count == 1); /* Only vectors repeat. */
    *frame = (struct frame){.type = type};
    frame->entries = rcoll_mpi_allocate(type->block_count, sizeof *frame->entries);
    frame->temporaries = rcoll_mpi_allocate(type->block_count, sizeof(void *));
    return frame->entries && frame->temporaries;
}

static void close_frame(struct frame *frame)
{
    for (size_t i = 0; i < frame->done; i++)
        if (frame->temporaries[i])
            rcoll_layout_free(&frame->temporaries[i]);
    rcoll_tree_free(frame->built_for);
    free(frame->entries);
    free(frame->temporaries);
}

/* Makes the entry for the frame's next block. `inner` is NULL if that block is contiguous. */
static void add_entry(struct frame *frame, const rcoll_layout *inner)
{
    const struct block *block = &frame->type->blocks[frame->done];
    frame->entries[frame->done++] = (rcoll_layout_part){
        .offset = inner ? block->offset : block->offset + block->type->true_lb,
        .count = (size_t)frame->type->repeats,
        .stride = frame->type->stride,
        .length = (size_t)(inner ? block->count : block->count * block->type->size),
        .inner = inner,
    };
}

/* Makes entries until a block needs a layout that does not exist. Returns that block's type, or NULL at the
 * end. */
static const struct datatype *add_entries(struct frame *frame)
{
    while (frame->done < frame->type->block_count) {
        const struct block *block = &frame->type->blocks[frame->done];
        const struct datatype *child = block->type;
        if (child->contiguous || (block->count == 1 && child->dense)) {
            add_entry(frame, NULL);
            continue;
        }
        const rcoll_layout *inner = layout_of(child);
        const void *earlier = rcoll_tree_find(&frame->built_for, (const void *)&block->type);
        if (earlier)
            inner = frame->temporaries[RCOLL_OWNER(earlier, struct block, type) - frame->type->blocks];
        if (!inner)
            return child;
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
            parent->temporaries[parent->done] = layout;
            /* If this finds no memory, the type's next block only gets a layout of its own. */
            rcoll_tree_add(&parent->built_for, (const void *)&parent->type->blocks[parent->done].type);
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
