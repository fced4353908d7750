"""The values that each operation gives."""

import functools
import itertools

import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

from harness import NOT_CROWDED, TCP, case, init, launch, on_ranks, raises, same

# Each gives a tensor with the same values, and another layout in memory.
LAYOUTS = {
    "contiguous": lambda t: t.clone(),
    "transposed": lambda t: t.t().contiguous().t(),
    "strided": lambda t: t.repeat_interleave(2, dim=1)[:, ::2],
    "sliced": lambda t: torch.cat([t, t], dim=1)[:, t.size(1):],
    "offset": lambda t: torch.cat([t, t])[t.size(0):],
}


def block(rank, to=0, rows=2, columns=3):
    """All elements of all blocks differ."""
    return (torch.arange(rows * columns).view(rows, columns) * 100 + rank * 10 + to).double()


def every_operation(rank, size, read, written, call, columns):
    """`read` lays out the inputs, and `written` the outputs."""
    ranks, root = range(size), size - 1
    part = functools.partial(block, columns=columns)

    def blank(rows=2):
        return written(torch.full((rows, columns), -1.0).double())

    def total(to=0, rows=2):
        return sum(part(other, to, rows) for other in ranks)

    data = written(part(rank))
    call(dist.broadcast, data, root)
    same(data, part(root))

    data = written(part(rank))
    call(dist.all_reduce, data)
    same(data, total())

    pair = [written(part(rank)), read(part(rank, 1, rows=5))]
    call(dist.all_reduce_coalesced, pair)
    same(pair, [total(), total(1, rows=5)])

    data = written(part(rank))
    call(dist.reduce, data, root)
    same(data, total() if rank == root else part(rank))

    for rows in (lambda _: 2, lambda other: other):  # Even, and uneven with one empty.
        outputs = [blank(rows(other)) for other in ranks]
        call(dist.all_gather, outputs, read(part(rank, rows=rows(rank))))
        same(outputs, [part(other, rows=rows(other)) for other in ranks])

        data = blank(rows(rank))
        call(dist.reduce_scatter, data, [read(part(rank, to, rows(to))) for to in ranks])
        same(data, total(rank, rows(rank)))

    data = blank(2 * size)
    call(dist.all_gather_into_tensor, data, read(part(rank)))
    same(data, torch.cat([part(other) for other in ranks]))

    lists = [[blank(), blank(1)] for _ in ranks]
    call(dist.all_gather_coalesced, lists, [read(part(rank)), read(part(rank, 1, rows=1))])
    same(lists, [[part(other), part(other, 1, rows=1)] for other in ranks])

    for_all = torch.cat([part(rank, to) for to in ranks])
    data, given = blank(), read(for_all)
    call(dist.reduce_scatter_tensor, data, given)
    same([data, given], [total(rank), for_all])

    outputs = [blank() for _ in ranks] if rank == root else None
    call(dist.gather, read(part(rank)), outputs, root)
    same(outputs, [part(other) for other in ranks] if rank == root else None)

    data = blank()
    call(dist.scatter, data, [read(part(rank, to)) for to in ranks] if rank == root else None, root)
    same(data, part(root, rank))

    data = blank(2 * size)
    call(dist.all_to_all_single, data, read(for_all))
    same(data, torch.cat([part(other, rank) for other in ranks]))

    # Rank 0 sends nothing.
    inputs = [part(rank, to, rows=rank * (to + 1)) for to in ranks]
    expected = [part(other, rank, rows=other * (rank + 1)) for other in ranks]
    outputs = [blank(len(each)) for each in expected]
    call(dist.all_to_all, outputs, [read(each) for each in inputs])
    same(outputs, expected)
    data = blank(sum(map(len, expected)))
    call(dist.all_to_all_single, data, read(torch.cat(inputs)), [*map(len, expected)], [*map(len, inputs)])
    same(data, torch.cat(expected))

    data = blank()
    sending = dist.isend(read(part(rank)), (rank + 1) % size, tag=7)
    dist.irecv(data, (rank - 1) % size, tag=7).wait()
    sending.wait()
    same(data, part((rank - 1) % size))

    call(dist.barrier)


def blocking(function, *arguments):
    function(*arguments)


def through_future(function, *arguments):
    handle = function(*arguments, async_op=True)
    (handle.get_future() if isinstance(handle, dist.Work) else handle).wait()


@on_ranks(1, 2, 3, environment=NOT_CROWDED)
def every_layout_as_input_and_output(rank, size):
    for read, written in itertools.product(LAYOUTS.values(), repeat=2):
        every_operation(rank, size, read, written, blocking, columns=3)


def long_and_short(rank, size):
    for layout, columns in itertools.product(("contiguous", "transposed"), (0, 3, 20000)):
        # The ranks need not agree on async_op.
        call = through_future if rank > 0 else blocking
        every_operation(rank, size, LAYOUTS[layout], LAYOUTS[layout], call, columns)


@case
def asynchronous_forms_over_each_transport():
    launch(long_and_short, 4)
    launch(long_and_short, 3, environment=TCP)
    launch(long_and_short, 4, environment={"RCOLL_PRETEND_HOSTS": "0,0,1,2", "RCOLL_CONNECT": "demand"})


INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
OPERATORS = [
    (ReduceOp.SUM, torch.add, [torch.bool, torch.complex64, torch.complex128, *INTEGERS, *FLOATS]),
    (ReduceOp.AVG, torch.add, [torch.complex64, *INTEGERS, *FLOATS]),
    (ReduceOp.PRODUCT, torch.mul, [torch.bool, *INTEGERS, *FLOATS]),
    (ReduceOp.MIN, torch.minimum, [torch.bool, *INTEGERS, *FLOATS]),
    (ReduceOp.MAX, torch.maximum, [torch.bool, *INTEGERS, *FLOATS]),
    (ReduceOp.BAND, torch.bitwise_and, [torch.bool, *INTEGERS]),
    (ReduceOp.BOR, torch.bitwise_or, [torch.bool, *INTEGERS]),
    (ReduceOp.BXOR, torch.bitwise_xor, [torch.bool, *INTEGERS]),
]


@on_ranks(3)
def every_operator_reaches_every_reduction(rank, size):
    for op, combine, types in OPERATORS:
        for dtype in types:
            # These are small enough for every type to hold their sums and products exactly.
            values = torch.randint(-3, 7, (size, size, 40), generator=torch.Generator().manual_seed(1))
            values = values > 1 if dtype == torch.bool else values.to(dtype)
            if dtype.is_complex:
                values = values + 1j * values.flip(2)
            expected = functools.reduce(combine, values)
            if op == ReduceOp.AVG:
                expected = expected.div(size, rounding_mode="trunc" if dtype in INTEGERS else None)
            mine = values[rank]
            whole, pair, at_root = mine.clone(), [mine.clone(), mine[0].clone()], mine.clone()
            parts = [torch.empty_like(mine[0]) for _ in range(3)]
            dist.all_reduce(whole, op)
            dist.all_reduce_coalesced(pair, op)
            dist.reduce(at_root, 1, op)
            dist.reduce_scatter(parts[0], list(mine), op)
            dist.reduce_scatter_tensor(parts[1], mine.flatten(), op)
            with dist._coalescing_manager():
                dist.reduce_scatter_tensor(parts[2], mine.flatten(), op)
            tolerance = {} if dtype.is_complex else {"rtol": 0, "atol": 0}
            torch.testing.assert_close(
                [whole, pair, at_root, parts],
                [expected, [expected, expected[0]], expected if rank == 1 else mine, [expected[rank]] * 3],
                msg=lambda text: f"{op} of {dtype}: {text}", **tolerance)


@on_ranks(4)
def sixteen_bit_floats_round_at_each_step_and_average_without_overflow(rank, size):
    for dtype in (torch.float16, torch.bfloat16):
        values = torch.randn(size, 1001, generator=torch.Generator().manual_seed(2)).to(dtype)
        data = values[rank].clone()
        dist.all_reduce(data)
        same(data, (values[0] + values[1]) + (values[2] + values[3]))
        assert not torch.equal(data, values.double().sum(0).to(dtype))
    data = torch.tensor([40000 + 20000 * (rank % 2)], dtype=torch.float16)
    dist.all_reduce(data, ReduceOp.AVG)
    same(data, torch.tensor([50000], dtype=torch.float16))


@on_ranks(3)
def an_input_may_lie_within_its_output(rank, size):
    blocks = torch.stack([block(rank, to, columns=5000) for to in range(size)])
    data = blocks.clone()
    dist.all_gather_into_tensor(data, data[rank])
    same(data, torch.stack([block(other, other, columns=5000) for other in range(size)]))
    data = blocks.clone()
    dist.reduce_scatter_tensor(data[rank], data)
    same(data[rank], sum(block(other, rank, columns=5000) for other in range(size)))
    data = blocks.clone()
    dist.all_to_all_single(data, data)
    same(data, torch.stack([block(other, rank, columns=5000) for other in range(size)]))


@on_ranks(2)
def the_coalescing_manager_and_functional_collectives(rank, size):
    gathered = [torch.empty(4, 3).double(), torch.empty(2, dtype=torch.int8)]
    with dist._coalescing_manager(async_ops=True) as manager:
        dist.all_gather_into_tensor(gathered[0], block(rank))
        dist.all_gather_into_tensor(gathered[1], torch.tensor([rank + 5], dtype=torch.int8))
    manager.wait()
    same(gathered, [torch.cat([block(0), block(1)]), torch.tensor([5, 6], dtype=torch.int8)])

    from torch.distributed import _functional_collectives as functional
    same(functional.all_reduce(block(rank), "avg", dist.group.WORLD) + 0, (block(0) + block(1)) / 2)


@on_ranks(2)
def parameters_and_tensors_of_inference_mode(rank, size):
    with torch.inference_mode():
        inferred = block(rank).t()
    for data in (torch.nn.Parameter(block(rank).t()), inferred):
        through_future(dist.all_reduce, data, ReduceOp.AVG)
        same(data.detach(), (block(0) + block(1)).t() / 2)


@on_ranks(3)
def sparse_tensors_are_summed(rank, size):
    def dense(other):  # Rank 0 has no entry.
        return block(other, rows=6) * (torch.arange(6) % 3 < other).unsqueeze(1)

    for sparse_dimensions in (1, 2):
        data = dense(rank).to_sparse(sparse_dimensions)
        dist.all_reduce(data)
        same(data.to_dense(), sum(map(dense, range(size))))
    with raises(dist.DistBackendError, "with another type or shape"):
        dist.all_reduce(torch.ones(3 + rank).to_sparse())
    group = dist.new_group([1, 2])
    if rank > 0:
        with raises(dist.DistBackendError, f"rank {rank} called", f"but rank {3 - rank} with"):
            dist.all_reduce(torch.ones(3 + rank).to_sparse(), group=group)


@on_ranks(3)
def python_objects(rank, size):
    objects = [None] * size
    dist.all_gather_object(objects, {"rank": "x" * rank})
    assert objects == [{"rank": "x" * other} for other in range(size)]
    objects = [rank, "a" * rank]
    dist.broadcast_object_list(objects, 2)
    assert objects == [2, "aa"]
    if rank == 2:
        dist.send_object_list(["hello"], 0)
    if rank == 0:
        objects = [None]
        assert dist.recv_object_list(objects, 2) == 2 and objects == ["hello"]


@on_ranks(2)
def bad_arguments_are_refused_and_the_group_goes_on(rank, size):
    data = torch.ones(4)
    backend = dist.group.WORLD._get_backend(torch.device("cpu"))
    with raises(ValueError, "only tensors on the CPU", "meta"):
        backend.allreduce([torch.ones(4, device="meta")])
    with raises(ValueError, "share memory"):
        dist.all_reduce(torch.ones(1).expand(4))
    with raises(ValueError, "BAND does not apply to Float"):
        dist.all_reduce(data, ReduceOp.BAND)
    with raises(ValueError, "cannot reduce tensors of Float8"):
        dist.all_reduce(data.to(torch.float8_e5m2))
    with raises(ValueError, "PREMUL_SUM"):
        dist.all_reduce(data, dist._make_nccl_premul_sum(2.0))
    with raises(ValueError, "elements in the output is 7, but must be 8"):
        dist.all_gather_into_tensor(torch.ones(7), data)
    with raises(ValueError, "one type"):
        dist.reduce_scatter_tensor(data, torch.ones(8).double())
    with raises(ValueError, "tensors in the list is 3, but must be 2"):
        dist.all_gather([data] * 3, data)
    with raises(ValueError, r"4 rows cannot be split into \[5, -1\]"):
        dist.all_to_all_single(torch.ones(4), data, [5, -1], [2, 2])
    with raises(ValueError, "the root is 2"):
        backend.broadcast(data, 2)
    with raises(ValueError, "the tag is -2"):
        dist.irecv(data, 1 - rank, tag=-2)
    dist.all_reduce(data)
    same(data, torch.full((4,), 2.0))


@on_ranks(4)
def subgroups_overlap_and_average_over_their_own_size(rank, size):
    groups = [(members, dist.new_group(members)) for members in ([0, 1, 3], [1, 2], [2], [0, 1, 2, 3])]
    groups = [(members, group, block(rank)) for members, group in groups if rank in members]
    # Groups are independent, so ranks may issue to them in different orders.
    works = [dist.all_reduce(data, ReduceOp.AVG, group, async_op=True)
             for _, group, data in (groups if rank % 2 else reversed(groups))]
    for work in works:
        work.wait()
    for members, group, data in groups:
        same(data, sum(map(block, members)) / len(members))
        data = block(rank)
        dist.broadcast(data, members[-1], group)
        same(data, block(members[-1]))


@on_ranks(3, backend=None)
def groups_beside_a_default_group_of_gloo(rank, size):
    init("gloo")
    first = dist.new_group([1, 2], backend="rcoll")
    second = dist.new_group([2], backend="rcoll")
    if rank > 0:
        data = block(rank)
        dist.all_reduce(data, group=first)
        dist.all_reduce(data, group=second if rank == 2 else dist.GroupMember.NON_GROUP_MEMBER)
        same(data, block(1) + block(2))
        with raises(dist.DistBackendError, "rank 0 is not in this process's first rcoll group"):
            dist.new_group(backend="rcoll")
    dist.barrier()
