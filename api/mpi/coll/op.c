#include "api/mpi/coll/op.h"

#include <limits.h>
#include <stdlib.h>

struct op rcoll_mpi_predefined_ops[PREDEFINED_OP_SLOTS];

void rcoll_mpi_ops_start(void)
{
    enum {
        ORDERED = FAMILY_INTEGER | FAMILY_REAL,
        NUMBERS = ORDERED | FAMILY_COMPLEX,
        BITS = FAMILY_INTEGER | FAMILY_BYTE,
        TRUTHS = FAMILY_INTEGER | FAMILY_LOGICAL,
    };
#define ROW(name, families)                              \
    {                                                    \
        MPI_##name, "MPI_" #name, RCOLL_##name, families \
    }
    static const struct {
        MPI_Op handle;
        const char *name;
        const rcoll_op *builtin;
        unsigned families;
    } rows[] = {
        ROW(SUM, NUMBERS),
        ROW(PROD, NUMBERS),
        ROW(MIN, ORDERED),
        ROW(MAX, ORDERED),
        ROW(BAND, BITS),
        ROW(BOR, BITS),
        ROW(BXOR, BITS),
        ROW(LAND, TRUTHS),
        ROW(LOR, TRUTHS),
        ROW(LXOR, TRUTHS),
        ROW(MINLOC, FAMILY_PAIR),
        ROW(MAXLOC, FAMILY_PAIR),
        {MPI_REPLACE, "MPI_REPLACE", NULL, 0},
        {MPI_NO_OP, "MPI_NO_OP", NULL, 0},
    };
#undef ROW
    for (size_t i = 0; i < LENGTH(rows); i++)
        *predefined_op(rows[i].handle) = (struct op){.families = rows[i].families,
                                                     .builtin = rows[i].builtin,
                                                     .name = rows[i].name,
                                                     .commutes = rows[i].builtin};
}

/* Holds a reference to the operator, which the program may free while a request still runs. */
struct binding {
    struct op *op;
    struct datatype *type;
};

static void release_op(struct op *op)
{
    if (!drop(&op->object))
        return;
    if (op->destructor)
        op->destructor(op->state);
    free(op);
}

static void release_binding(void *binding)
{
    release_op(((struct binding *)binding)->op);
}

/* `left` and `right` are laid out as the type says. */
static void call_function(const struct binding *binding, char *left, char *right, MPI_Count count)
{
    while (count) {
        MPI_Count done = count > INT_MAX ? INT_MAX : count;
        binding->op->function(left, right, done, binding->type->handle, binding->op->state);
        left = add_offset(left, done * binding->type->extent);
        right = add_offset(right, done * binding->type->extent);
        count -= done;
    }
}

static void apply_in_place(const void *left, void *right, size_t count, void *context)
{
    const struct binding *binding = context;
    MPI_Count shift = -binding->type->true_lb;
    call_function(binding, add_offset(left, shift), add_offset(right, shift), (MPI_Count)count);
}

/* The program's function expects its own layout, so operands are unpacked for it a batch at a time. */
static void apply_unpacked(const void *left, void *right, size_t count, void *context)
{
    enum { BATCH_BYTES = 4096, ALIGNMENT = _Alignof(max_align_t) };
    const struct binding *binding = context;
    struct datatype *type = binding->type;

    /* The function may copy whole structs, so the room covers the bounds as well as the data. */
    MPI_Count ub = type->lb + type->extent;
    MPI_Count low = (type->lb < type->true_lb ? type->lb : type->true_lb) & -(MPI_Count)ALIGNMENT;
    MPI_Count span =
        ((ub > type->true_ub ? ub : type->true_ub) - low + ALIGNMENT - 1) & -(MPI_Count)ALIGNMENT;
    bool small = span <= BATCH_BYTES, apart = type->extent >= type->true_ub - type->true_lb;
    size_t batch = small && apart ? (size_t)((BATCH_BYTES - span) / type->extent) + 1 : 1;

    _Alignas(ALIGNMENT) char stack[2 * BATCH_BYTES];
    char *room = small ? stack : malloc(2 * (size_t)span);
    if (!room)
        rcoll_abort_because(MPI_ERR_NO_MEM, "no memory to unpack the operands of a user-defined operator");
    for (size_t done = 0; done < count; done += batch) {
        size_t now = count - done < batch ? count - done : batch, skip = done * (size_t)type->size;
        struct data a = {add_offset(room, -low), (MPI_Count)now, type, now * (size_t)type->size}, b = a;
        b.base = add_offset(a.base, small ? BATCH_BYTES : span);
        unpack(&a, (const char *)left + skip);
        unpack(&b, (char *)right + skip);
        call_function(binding, a.base, b.base, a.count);
        pack(&b, (char *)right + skip);
    }
    if (!small)
        free(room);
}

rcoll_op *rcoll_mpi_op_bind(struct op *op, struct datatype *type, struct staging_buffer **staging)
{
    if (op->name) {
        rcoll_mpi_set_error(MPI_ERR_OP, "op is %s, which does not apply to %s%s", op->name,
                            type->basic == type ? "" : "a datatype derived from ",
                            type->basic ? type->basic->name : "several basic types, or none");
        return NULL;
    }
    struct binding *binding = rcoll_mpi_staging_scratch(staging, type, sizeof *binding, release_binding);
    rcoll_op *bound;
    if (!binding)
        return NULL;
    *binding = (struct binding){op, type};
    hold(&op->object);
    rcoll_op_fn *function = type->contiguous ? apply_in_place : apply_unpacked;
    return native_ok(rcoll_op_create(function, type->size ? (size_t)type->size : 1, binding, &bound)) ? bound
                                                                                                      : NULL;
}

static bool create(MPIX_User_function_x *function, MPIX_Destructor_function *destructor, int commute,
                   void *state, MPI_Op *op)
{
    if (!NOT_NULL(op))
        return false;
    struct op *made = rcoll_mpi_object_new(KIND_OP, sizeof *made);
    if (!made)
        return false;
    made->commutes = commute;
    made->function = function;
    made->destructor = destructor;
    made->state = state;
    *op = (MPI_Op)made;
    return true;
}

static void call_with_int(void *left, void *right, MPI_Count count, MPI_Datatype datatype, void *function)
{
    ((MPI_User_function *)function)(left, right, &(int){(int)count}, &datatype);
}

static void call_with_count(void *left, void *right, MPI_Count count, MPI_Datatype datatype, void *function)
{
    ((MPI_User_function_c *)function)(left, right, &count, &datatype);
}

ENTRY(MPI_Op_create, MPI_User_function *user_fn, int commute, MPI_Op *op)
{
    if (!NOT_NULL(user_fn))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, create(call_with_int, NULL, commute, (void *)user_fn, op));
}

ENTRY(MPI_Op_create_c, MPI_User_function_c *user_fn, int commute, MPI_Op *op)
{
    if (!NOT_NULL(user_fn))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, create(call_with_count, NULL, commute, (void *)user_fn, op));
}

ENTRY(MPIX_Op_create_x, MPIX_User_function_x *user_fn, MPIX_Destructor_function *destructor_fn, int commute,
      void *extra_state, MPI_Op *op)
{
    if (!NOT_NULL(user_fn))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, create(user_fn, destructor_fn, commute, extra_state, op));
}

ENTRY(MPI_Op_commutative, MPI_Op op, int *commute)
{
    const struct op *found = find_op(op);
    if (!found)
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(commute, found->commutes));
}

ENTRY(MPI_Op_free, MPI_Op *op)
{
    if (!NOT_NULL(op))
        return RAISE(NO_COMM);
    struct op *found = find_op(*op);
    if (!found)
        return RAISE(NO_COMM);
    if (found->name)
        return CHECKED(NO_COMM, FAIL(MPI_ERR_OP, "op is %s, which is predefined", found->name));
    invalidate_handle(&found->object);
    release_op(found);
    *op = MPI_OP_NULL;
    return MPI_SUCCESS;
}
