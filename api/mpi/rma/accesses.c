/* Puts, gets, accumulates and the atomics of one element. */
#include "api/mpi/coll/op.h"
#include "api/mpi/core/counts.h"
#include "api/mpi/rma/window.h"

/* An access that is being described. */
struct description {
    rcoll_access native;
    struct window *window;
    struct data target; /* it has no buffer */
};

/* The lowest byte of the target's data, and how far it reaches. An extent may be negative. */
static bool measure_target(struct description *access)
{
    const struct data *target = &access->target;
    const struct datatype *type = target->type;
    MPI_Count last, lowest, span;
    if (__builtin_mul_overflow(target->count - 1, type->extent, &last) ||
        __builtin_add_overflow(type->true_lb, last < 0 ? last : 0, &lowest) ||
        __builtin_sub_overflow(type->true_ub - type->true_lb, last < 0 ? last : -last, &span))
        return FAIL(MPI_ERR_RMA_RANGE, "target_count is %lld, which is more than any window can hold",
                    (long long)target->count);
    access->native.lowest = lowest;
    access->native.span = (size_t)span;
    access->native.target_layout = layout_of(type);
    return true;
}

ALWAYS_INLINE bool set_target(struct description *access, int target_rank, MPI_Aint target_disp,
                              MPI_Count target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    struct window *window = access->window = find_window(win);
    struct datatype *type = window ? find_type_of(target_count, target_datatype, "target_datatype") : NULL;
    MPI_Count bytes;
    if (!type || !IS_TARGET(window, target_rank) || !NOT_NEGATIVE(MPI_ERR_COUNT, target_count) ||
        (window->header.flavor != MPI_WIN_FLAVOR_DYNAMIC && !NOT_NEGATIVE(MPI_ERR_DISP, target_disp)))
        return false;
    if (__builtin_mul_overflow(target_count, type->size, &bytes))
        return FAIL(MPI_ERR_COUNT, "target_count is %lld, which is more than memory can hold",
                    (long long)target_count);
    access->target = (struct data){NULL, target_count, type, (size_t)bytes};
    access->native.target = target_rank;
    access->native.displacement = target_disp;
    access->native.bytes = (size_t)bytes;
    access->native.lowest = type->true_lb;
    access->native.target_layout = access->native.data_layout = access->native.result_layout = NULL;
    access->native.data = access->native.compared = access->native.result = NULL;
    access->native.op = NULL;
    access->native.fetches = false;
    return is_contiguous(&access->target) || bytes == 0 || measure_target(access);
}

/* As in a message, there may be more room than data. */
ALWAYS_INLINE bool check_fits(const struct description *access, size_t bytes, const char *from, size_t room,
                              const char *to)
{
    return bytes <= room || access->native.target == MPI_PROC_NULL ||
           FAIL(MPI_ERR_TRUNCATE, "the %s has %zu bytes, but the %s has room for only %zu", from, bytes, to,
                room);
}

ALWAYS_INLINE bool set_origin(struct description *access, const struct data *origin)
{
    struct native_buffer buffer = native_buffer_of(origin);
    access->native.data = buffer.base;
    access->native.data_layout = buffer.layout;
    access->native.bytes = origin->bytes;
    return check_fits(access, origin->bytes, "origin", access->target.bytes, "target");
}

ALWAYS_INLINE bool set_result(struct description *access, const struct data *result, const char *name)
{
    struct native_buffer buffer = native_buffer_of(result);
    access->native.result = buffer.base;
    access->native.result_layout = buffer.layout;
    access->native.fetches = true;
    return check_fits(access, access->target.bytes, "target", result->bytes, name);
}

ALWAYS_INLINE bool issue(const struct description *access, MPI_Request *request)
{
    rcoll_request *native = NULL;
    if (access->native.target != MPI_PROC_NULL &&
        !access_ok(rcoll_window_access(&access->native, access->window->native, request ? &native : NULL)))
        return false;
    return !request || rcoll_mpi_window_request(access->window, native, request);
}

/* An access to a mapped window takes less time than describing it would. So the usual ones, of a predefined
 * type and with no mistake, have fast paths. This returns their type, and NULL for any other. */
ALWAYS_INLINE const struct datatype *usual_type(const void *buffer, MPI_Count count, MPI_Datatype datatype,
                                                int target_rank, MPI_Aint target_disp, MPI_Win win)
{
    const struct window *window = (const struct window *)win;
    const struct datatype *type = predefined_type(datatype);
    bool usual = type && type->contiguous && (uint64_t)count <= INT_MAX && !is_predefined(buffer) &&
                 target_disp >= 0 && is_object(KIND_WIN, win) &&
                 (unsigned)target_rank < (unsigned)window->ranks;
    return usual ? type : NULL;
}

/* ---- Puts and gets ---- */

__attribute__((noinline)) static bool move(rcoll_action action, const void *origin_addr,
                                           MPI_Count origin_count, MPI_Datatype origin_datatype,
                                           int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                                           MPI_Datatype target_datatype, MPI_Win win, MPI_Request *request)
{
    struct description access;
    struct data origin;
    if (!set_target(&access, target_rank, target_disp, target_count, target_datatype, win) ||
        !FIND_DATA(&origin, origin_addr, origin_count, origin_datatype))
        return false;
    access.native.action = action;
    if (action == RCOLL_PUT ? !set_origin(&access, &origin) : !set_result(&access, &origin, "origin"))
        return false;
    return issue(&access, request);
}

ALWAYS_INLINE bool move_quickly(rcoll_action action, const void *origin_addr, MPI_Count origin_count,
                                MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp,
                                MPI_Count target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    const struct datatype *type =
        usual_type(origin_addr, origin_count, origin_datatype, target_rank, target_disp, win);
    if (type && origin_datatype == target_datatype && origin_count == target_count)
        return access_ok(rcoll_window_move(action, (void *)origin_addr, (size_t)(origin_count * type->size),
                                           target_rank, target_disp, ((struct window *)win)->native));
    return move(action, origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count,
                target_datatype, win, NULL);
}

COUNTED_ENTRY(MPI_Put, MPI_Put_c, const void *origin_addr, count_type origin_count,
              MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp, count_type target_count,
              MPI_Datatype target_datatype, MPI_Win win)
{
    return CHECKED(win, move_quickly(RCOLL_PUT, origin_addr, origin_count, origin_datatype, target_rank,
                                     target_disp, target_count, target_datatype, win));
}

COUNTED_ENTRY(MPI_Get, MPI_Get_c, void *origin_addr, count_type origin_count, MPI_Datatype origin_datatype,
              int target_rank, MPI_Aint target_disp, count_type target_count, MPI_Datatype target_datatype,
              MPI_Win win)
{
    return CHECKED(win, move_quickly(RCOLL_GET, origin_addr, origin_count, origin_datatype, target_rank,
                                     target_disp, target_count, target_datatype, win));
}

COUNTED_ENTRY(MPI_Rput, MPI_Rput_c, const void *origin_addr, count_type origin_count,
              MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp, count_type target_count,
              MPI_Datatype target_datatype, MPI_Win win, MPI_Request *request)
{
    return CHECKED(win, NOT_NULL(request) &&
                            move(RCOLL_PUT, origin_addr, origin_count, origin_datatype, target_rank,
                                 target_disp, target_count, target_datatype, win, request));
}

COUNTED_ENTRY(MPI_Rget, MPI_Rget_c, void *origin_addr, count_type origin_count, MPI_Datatype origin_datatype,
              int target_rank, MPI_Aint target_disp, count_type target_count, MPI_Datatype target_datatype,
              MPI_Win win, MPI_Request *request)
{
    return CHECKED(win, NOT_NULL(request) &&
                            move(RCOLL_GET, origin_addr, origin_count, origin_datatype, target_rank,
                                 target_disp, target_count, target_datatype, win, request));
}

/* ---- Accumulates ---- */

static const char *basic_name(const struct datatype *type)
{
    return type->basic ? type->basic->name : "several basic types";
}

/* The elements must be alike. Their types may differ in name, as MPI_LONG and MPI_INT64_T do. */
ALWAYS_INLINE bool check_same_elements(const struct description *access, const struct data *data,
                                       const char *name)
{
    const struct datatype *ours = data->type->basic, *theirs = access->target.type->basic;
    if (ours == theirs || data->bytes == 0 || access->target.bytes == 0 ||
        (ours && theirs && ours->size == theirs->size && ours->arithmetic == theirs->arithmetic))
        return true;
    return FAIL(MPI_ERR_TYPE, "%s is made of %s, but target_datatype of %s", name, basic_name(data->type),
                basic_name(access->target.type));
}

ALWAYS_INLINE bool set_operator(struct description *access, MPI_Op op, bool fetches)
{
    const struct op *found = find_op(op);
    if (!found)
        return false;
    if (!found->name || (op == MPI_NO_OP && !fetches))
        return FAIL(MPI_ERR_OP, "op is %s, which this call does not take",
                    found->name ? found->name : "user-defined");
    access->native.action = op == MPI_NO_OP ? RCOLL_FETCH : RCOLL_REPLACE;
    access->native.op = found->builtin;
    access->native.type = RCOLL_BYTE;
    access->native.element_bytes = 1;
    if (access->target.bytes == 0)
        return true;
    const struct datatype *basic = access->target.type->basic;
    if (!basic)
        return FAIL(MPI_ERR_TYPE, "target_datatype is made of several basic types, but must have only one");
    if (found->builtin && !(found->families & basic->family))
        return FAIL(MPI_ERR_OP, "op is %s, which does not apply to %s", found->name, basic->name);
    if (found->builtin)
        access->native.action = RCOLL_ACCUMULATE;
    access->native.type = basic->arithmetic;
    access->native.element_bytes = (size_t)basic->size;
    return true;
}

ALWAYS_INLINE bool set_operands(struct description *access, const void *origin_addr, MPI_Count origin_count,
                                MPI_Datatype origin_datatype)
{
    struct data origin;
    return FIND_DATA(&origin, origin_addr, origin_count, origin_datatype) &&
           check_same_elements(access, &origin, "origin_datatype") && set_origin(access, &origin);
}

__attribute__((noinline)) static bool accumulate(const void *origin_addr, MPI_Count origin_count,
                                                 MPI_Datatype origin_datatype, int target_rank,
                                                 MPI_Aint target_disp, MPI_Count target_count,
                                                 MPI_Datatype target_datatype, MPI_Op op, MPI_Win win,
                                                 MPI_Request *request)
{
    struct description access;
    if (!set_target(&access, target_rank, target_disp, target_count, target_datatype, win) ||
        !set_operator(&access, op, false) ||
        !set_operands(&access, origin_addr, origin_count, origin_datatype))
        return false;
    return issue(&access, request);
}

ALWAYS_INLINE bool applies_to(MPI_Op op, const struct datatype *type)
{
    return type && predefined_op(op) && predefined_op(op)->families & type->family;
}

/* The fast path, for a usual type and an operator that applies to it. */
ALWAYS_INLINE bool accumulate_quickly(const void *origin_addr, void *result_addr, MPI_Count count,
                                      const struct datatype *type, int target_rank, MPI_Aint target_disp,
                                      MPI_Op op, MPI_Win win)
{
    rcoll_access access; /* an initializer would clear it with a slow string instruction */
    access.action = RCOLL_ACCUMULATE;
    access.target = target_rank;
    access.bytes = (size_t)(count * type->size);
    access.displacement = target_disp;
    access.lowest = 0;
    access.target_layout = access.data_layout = access.result_layout = NULL;
    access.data = origin_addr;
    access.result = result_addr;
    access.fetches = result_addr != NULL;
    access.type = type->arithmetic;
    access.element_bytes = (size_t)type->size;
    access.op = predefined_op(op)->builtin;
    access.compared = NULL;
    return access_ok(rcoll_window_access(&access, ((struct window *)win)->native, NULL));
}

/* The whole target is fetched, even if there are operands for only the start of it. */
static bool fetch_whole_target(struct description access)
{
    access.native.action = RCOLL_FETCH;
    access.native.bytes = access.target.bytes;
    rcoll_request *native;
    return access.native.target == MPI_PROC_NULL ||
           (access_ok(rcoll_window_access(&access.native, access.window->native, &native)) &&
            access_ok(rcoll_wait(&native, NULL)));
}

ALWAYS_INLINE bool get_accumulate(const void *origin_addr, MPI_Count origin_count,
                                  MPI_Datatype origin_datatype, void *result_addr, MPI_Count result_count,
                                  MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp,
                                  MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op,
                                  MPI_Win win, MPI_Request *request)
{
    struct description access;
    struct data result;
    if (!set_target(&access, target_rank, target_disp, target_count, target_datatype, win) ||
        !set_operator(&access, op, true) || !FIND_DATA(&result, result_addr, result_count, result_datatype) ||
        !check_same_elements(&access, &result, "result_datatype") ||
        !set_result(&access, &result, "result") ||
        (op != MPI_NO_OP && !set_operands(&access, origin_addr, origin_count, origin_datatype)))
        return false;
    if (access.native.bytes < access.target.bytes && !fetch_whole_target(access))
        return false;
    return issue(&access, request);
}

COUNTED_ENTRY(MPI_Accumulate, MPI_Accumulate_c, const void *origin_addr, count_type origin_count,
              MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp, count_type target_count,
              MPI_Datatype target_datatype, MPI_Op op, MPI_Win win)
{
    const struct datatype *type =
        usual_type(origin_addr, origin_count, origin_datatype, target_rank, target_disp, win);
    if (applies_to(op, type) && origin_datatype == target_datatype && origin_count == target_count)
        return CHECKED(win, accumulate_quickly(origin_addr, NULL, origin_count, type, target_rank,
                                               target_disp, op, win));
    return CHECKED(win, accumulate(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                                   target_count, target_datatype, op, win, NULL));
}

COUNTED_ENTRY(MPI_Raccumulate, MPI_Raccumulate_c, const void *origin_addr, count_type origin_count,
              MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp, count_type target_count,
              MPI_Datatype target_datatype, MPI_Op op, MPI_Win win, MPI_Request *request)
{
    return CHECKED(win, NOT_NULL(request) &&
                            accumulate(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                                       target_count, target_datatype, op, win, request));
}

COUNTED_ENTRY(MPI_Get_accumulate, MPI_Get_accumulate_c, const void *origin_addr, count_type origin_count,
              MPI_Datatype origin_datatype, void *result_addr, count_type result_count,
              MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp, count_type target_count,
              MPI_Datatype target_datatype, MPI_Op op, MPI_Win win)
{
    return CHECKED(win, get_accumulate(origin_addr, origin_count, origin_datatype, result_addr, result_count,
                                       result_datatype, target_rank, target_disp, target_count,
                                       target_datatype, op, win, NULL));
}

COUNTED_ENTRY(MPI_Rget_accumulate, MPI_Rget_accumulate_c, const void *origin_addr, count_type origin_count,
              MPI_Datatype origin_datatype, void *result_addr, count_type result_count,
              MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp, count_type target_count,
              MPI_Datatype target_datatype, MPI_Op op, MPI_Win win, MPI_Request *request)
{
    return CHECKED(win, NOT_NULL(request) &&
                            get_accumulate(origin_addr, origin_count, origin_datatype, result_addr,
                                           result_count, result_datatype, target_rank, target_disp,
                                           target_count, target_datatype, op, win, request));
}

/* ---- One element. These have no large-count form. ---- */

#if !LARGE_COUNTS_BUILD
ALWAYS_INLINE bool set_element(struct description *access, void *result_addr, MPI_Datatype datatype,
                               int target_rank, MPI_Aint target_disp, MPI_Win win)
{
    const struct datatype *type = FIND_TYPE(datatype);
    if (!type)
        return false;
    if (!type->permanent)
        return FAIL(MPI_ERR_TYPE, "datatype is derived, but must be predefined");
    if (!set_target(access, target_rank, target_disp, 1, datatype, win) ||
        (target_rank != MPI_PROC_NULL && !NOT_NULL(result_addr)))
        return false;
    access->native.result = result_addr;
    access->native.data_layout = access->native.result_layout = access->native.target_layout;
    access->native.fetches = true;
    return true;
}

ENTRY(MPI_Fetch_and_op, const void *origin_addr, void *result_addr, MPI_Datatype datatype, int target_rank,
      MPI_Aint target_disp, MPI_Op op, MPI_Win win)
{
    const struct datatype *type = usual_type(origin_addr, 1, datatype, target_rank, target_disp, win);
    if (applies_to(op, type) && result_addr)
        return CHECKED(
            win, accumulate_quickly(origin_addr, result_addr, 1, type, target_rank, target_disp, op, win));
    struct description access;
    if (!set_element(&access, result_addr, datatype, target_rank, target_disp, win) ||
        !set_operator(&access, op, true) ||
        (op != MPI_NO_OP && target_rank != MPI_PROC_NULL && !NOT_NULL(origin_addr)))
        return RAISE(win);
    access.native.data = origin_addr;
    return CHECKED(win, issue(&access, NULL));
}

ENTRY(MPI_Compare_and_swap, const void *origin_addr, const void *compare_addr, void *result_addr,
      MPI_Datatype datatype, int target_rank, MPI_Aint target_disp, MPI_Win win)
{
    struct description access;
    if (!set_element(&access, result_addr, datatype, target_rank, target_disp, win) ||
        (target_rank != MPI_PROC_NULL && (!NOT_NULL(origin_addr) || !NOT_NULL(compare_addr))))
        return RAISE(win);
    const struct datatype *type = access.target.type;
    if (!(type->family & (FAMILY_INTEGER | FAMILY_LOGICAL | FAMILY_BYTE)))
        return CHECKED(win, FAIL(MPI_ERR_TYPE, "datatype is %s, but must be an integer, a logical or a byte",
                                 type->name));
    access.native.action = RCOLL_COMPARE_AND_SWAP;
    access.native.type = type->arithmetic;
    access.native.element_bytes = (size_t)type->size;
    access.native.data = origin_addr;
    access.native.compared = compare_addr;
    return CHECKED(win, issue(&access, NULL));
}
#endif
