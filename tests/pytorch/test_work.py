"""Handles, futures and progress."""

import ctypes
import gc
import os
import threading
import time
from datetime import timedelta

import torch
import torch.distributed as dist

from harness import TCP, case, folder, hear, launch, on_ranks, raises, same, tell, until

LONG = 1 << 20  # elements: far too many to be sent before a receive has matched


def ramp(rank, count=LONG):
    return torch.arange(count, dtype=torch.float64) + rank / 2


def hold_the_interpreter_until(name):
    """Functions of a PyDLL keep the interpreter's lock."""
    os.chdir(folder())
    script = f"touch holding; until [ -e {name} ]; do kill -0 $PPID || exit; sleep 0.02; done"
    assert ctypes.PyDLL(None).system(script.encode()) == 0


def advance_while_rank_0_holds_the_interpreter(rank, size):
    sums = [ramp(rank) for _ in range(3)]
    message = torch.empty(LONG, dtype=torch.float64)
    if rank == 1:
        hear("holding")
    # Both a callback and a dropped tensor need the lock, and must not hold up what comes after them.
    future = dist.all_reduce(sums[0], async_op=True).get_future().then(lambda _: None)
    dist.all_reduce(ramp(rank), async_op=True)
    works = [dist.all_reduce(data, dist.ReduceOp.AVG, async_op=True) for data in sums[1:]]
    works += [dist.isend(ramp(rank), 1 - rank), dist.irecv(message, 1 - rank)]
    if rank == 0:
        hold_the_interpreter_until("finished")
    for handle in [future, *works]:
        handle.wait()
    tell("finished")
    same([*sums, message], [ramp(0) + ramp(1), ramp(0.5), ramp(0.5), ramp(1 - rank)])


@case
def work_advances_without_the_interpreters_lock():
    for environment in ({}, TCP):
        launch(advance_while_rank_0_holds_the_interpreter, 2, environment=environment)


@on_ranks(2)
def is_completed_turns_true_by_itself(rank, size):
    data, message = ramp(rank), torch.zeros(2 * LONG, dtype=torch.float64)[::2]
    if rank == 1:
        hear("looked")
    works = [dist.all_reduce(data, async_op=True), dist.isend(ramp(rank), 1 - rank),
             dist.irecv(message, 1 - rank)]
    if rank == 0:
        assert not any(work.is_completed() for work in works)
        tell("looked")
    until(lambda: all(work.is_completed() for work in works))
    same([data, message], [ramp(0) + ramp(1), ramp(1 - rank)])


@on_ranks(3)
def a_batch_finishes_in_any_order(rank, size):
    others = [other for other in range(size) if other != rank]
    inboxes = {(other, tag): torch.empty(LONG, dtype=torch.float64) for other in others for tag in (0, 1)}
    sends = [dist.P2POp(dist.isend, ramp(rank + 10 * tag), other, tag=tag) for other, tag in inboxes]
    receives = [dist.P2POp(dist.irecv, data, other, tag=tag) for (other, tag), data in inboxes.items()]
    works = dist.batch_isend_irecv(sends + receives[::-1])
    for work in works if rank % 2 else works[::-1]:
        work.wait()
    same(inboxes, {(other, tag): ramp(other + 10 * tag) for other, tag in inboxes})


@on_ranks(3)
def a_receive_from_any_rank_gives_its_source(rank, size):
    data = torch.tensor([rank])
    if rank > 0:
        dist.send(data, 0, tag=3)
    else:
        assert sorted((dist.recv(data, tag=3), data.item()) for _ in range(2)) == [(1, 1), (2, 2)]


@on_ranks(2)
def tensors_outlive_a_dropped_handle_and_are_then_freed(rank, size):
    data = ramp(rank)
    if rank == 0:
        dropped = [ramp(5), ramp(0)]
        memory = [torch.multiprocessing.reductions.StorageWeakRef(each.untyped_storage()) for each in dropped]
        dist.isend(dropped.pop(0), 1)
        dist.all_reduce(dropped.pop(0), async_op=True)
        gc.collect()
        assert not any(each.expired() for each in memory)
        tell("dropped")
    else:
        hear("dropped")
        dist.all_reduce(data)
        same(data, ramp(0) + ramp(1))
        dist.recv(data, 0)
        same(data, ramp(5))
    dist.barrier()
    if rank == 0:
        until(lambda: all(each.expired() for each in memory))


@on_ranks(2)
def each_future_completes_once_while_wait_races_with_it(rank, size):
    calls = []
    for turn in range(300):
        data = torch.tensor([turn + rank])
        work = dist.all_reduce(data, async_op=True)
        rival = threading.Thread(target=work.wait)
        if turn % 3 == 0:
            rival.start()
        future = work.get_future()
        chained = future.then(lambda done, turn=turn: calls.append((turn, done.value()[0].item())))
        if turn % 3 != 0:
            rival.start()
        if turn % 2:
            work.wait()
            assert future.done() and work.is_completed()
        chained.wait()
        rival.join()
        assert future.value()[0] is data and work.result()[0] is data
    assert calls == [(turn, 2 * turn + 1) for turn in range(300)]


@on_ranks(2)
def futures_hold_the_outputs_or_the_error(rank, size):
    outputs = [torch.empty(1), torch.empty(1)]
    work = dist.all_gather(outputs, torch.tensor([rank + 1.0]), async_op=True)
    work.wait()
    same(work.get_future().value(), [torch.tensor([1.0]), torch.tensor([2.0])])

    if rank == 0:
        future = dist.irecv(torch.empty(1), 1).get_future()
        tell("posted")
        same(future.wait(), [torch.tensor([8.0])])
    else:
        hear("posted")
        dist.send(torch.tensor([8.0]), 0)

    calls = []
    work = dist.all_reduce(torch.ones(1 + rank), async_op=True)
    chained = work.get_future().then(calls.append)
    with raises(dist.DistBackendError, "allreduce"):
        work.wait()
    with raises(RuntimeError, "allreduce"):
        work.get_future().wait()
    chained.wait()
    assert len(calls) == 1 and work.is_completed()


@on_ranks(2)
def a_callback_may_wait_for_a_collective_of_its_own(rank, size):
    def again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

    if rank == 1:
        hear("chained")
    future = dist.all_reduce(torch.ones(1), async_op=True).get_future().then(again)
    tell("chained")
    same(future.wait(), torch.tensor([4.0]))


@on_ranks(2)
def callbacks_of_two_groups_may_run_in_either_order(rank, size):
    groups = [dist.new_group(), dist.new_group()]

    def chain(index):
        def again(future):
            tell(f"in-callback-{rank}")
            return dist.all_reduce(future.value()[0], group=groups[index], async_op=True).get_future().wait()
        # A receive lets the sender choose when the callback runs.
        return dist.irecv(torch.ones(1), 1 - rank, groups[index]).get_future().then(again)

    futures = [chain(0), chain(1)]
    dist.barrier()
    dist.send(torch.ones(1), 1 - rank, groups[rank])
    hear(f"in-callback-{1 - rank}")
    dist.send(torch.ones(1), 1 - rank, groups[1 - rank])
    same([future.wait() for future in futures], [[torch.tensor([2.0])]] * 2)


@on_ranks(2)
def work_goes_on_after_a_wait_has_given_up(rank, size):
    data, message = torch.ones(1), torch.zeros(1)
    if rank == 1:
        hear("gave-up")
    works = [dist.all_reduce(data, async_op=True), dist.irecv(message, 1 - rank)]
    if rank == 0:
        for work in works:
            with raises(dist.DistBackendError, "on the default group has not completed within the 50 ms"):
                work.wait(timedelta(milliseconds=50))
        tell("gave-up")
    dist.send(torch.tensor([rank + 3.0]), 1 - rank)
    for work in works:
        work.wait(timedelta(seconds=100))
    same([data, message], [torch.tensor([2.0]), torch.tensor([4.0 - rank])])


@case
def a_receive_that_is_posted_early_does_not_time_out():
    def body(rank, size):
        group = dist.new_group()
        group.set_timeout(timedelta(seconds=0.5))
        if rank == 0:
            future = dist.irecv(torch.empty(1), 1, group).get_future()
        time.sleep(2.5)
        if rank == 0:
            tell("awake")
            future.wait()
        else:
            hear("awake")
            dist.isend(torch.ones(1), 0, group)
    launch(body, 2)


@on_ranks(2)
def a_loop_that_asks_whether_a_receive_is_complete_times_out(rank, size):
    if rank == 1:
        return hear("timed-out")
    dist.group.WORLD.set_timeout(timedelta(seconds=0.5))
    work = dist.irecv(torch.empty(1), 1)
    until(work.is_completed)
    with raises(dist.DistBackendError, "timed out after 0.5 s", "rank 1 on "):
        work.wait()
    tell("timed-out")


@on_ranks(2)
def the_profiler_shows_the_operations(rank, size):
    with torch.profiler.profile() as profile:
        dist.all_reduce(torch.ones(1))
    assert "rcoll:all_reduce" in [event.name for event in profile.events()]
