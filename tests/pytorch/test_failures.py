"""Ranks that disagree, die or stay away, and the ways in which groups and processes end."""

import atexit
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

from harness import TCP, TIME_LIMIT_S, case, folder, hear, init, launch, on_ranks, raises, same, tell

HERE = Path(__file__).resolve().parent


def check_group(group=None):
    data = torch.ones(2)
    dist.all_reduce(data, group=group)
    same(data, torch.full((2,), float(dist.get_world_size(group))))


@on_ranks(2)
def ranks_that_disagree_see_both_calls(rank, size):
    data = torch.ones(4)
    disagreements = [
        (lambda group: dist.all_reduce(torch.ones(4 + rank), group=group), "4 x float", "5 x float"),
        (lambda group: dist.all_reduce(data.int() if rank else data, group=group), "int32", "float"),
        (lambda group: dist.all_reduce(data, dist.ReduceOp.MAX if rank else dist.ReduceOp.SUM, group),
         "max", "sum"),
        (lambda group: dist.barrier(group) if rank else dist.all_reduce(data, group=group),
         "barrier", "allreduce"),
    ]
    for call, *words in disagreements:
        group = dist.new_group()
        with raises(dist.DistBackendError, "rank 0", "rank 1", f"group {group.group_name}", *words):
            call(group)
    check_group()


@on_ranks(2)
def a_message_longer_than_its_receive_is_an_error(rank, size):
    if rank == 0:
        dist.send(torch.ones(3), 1)
    else:
        with raises(dist.DistBackendError, "12 bytes", "rank 0"):
            dist.recv(torch.ones(2), 0)
    check_group()


def outlive_rank_1(rank, size):
    check_group()
    if rank == 1:
        hear("pending-0")
        hear("pending-2")
        os.kill(os.getpid(), signal.SIGKILL)
    works = [dist.all_reduce(torch.ones(1), async_op=True).get_future(), dist.irecv(torch.ones(1), 1)]
    tell(f"pending-{rank}")
    for work in works:
        with raises(RuntimeError, "rank 1 on "):
            work.wait()
    with raises(dist.DistBackendError, "rank 1 on "):
        dist.barrier()
    dist.destroy_process_group()
    dist.init_process_group("rcoll", f"file://{folder()}/survivors", rank=rank // 2, world_size=2)
    check_group()


@case
def a_dead_rank_is_named_and_the_others_start_again():
    for environment in ({}, TCP):
        launch(outlive_rank_1, 3, environment=environment, statuses=[0, -signal.SIGKILL, 0])


@on_ranks(3)
def an_absent_rank_is_named_and_does_not_hold_up_the_end(rank, size):
    groups = [dist.new_group() for _ in range(3)]
    for group in groups[:2]:
        group.set_timeout(timedelta(seconds=1))
    options = dist.AllreduceOptions()
    options.timeout = timedelta(seconds=1)
    if rank == 1:
        return hear("destroyed")
    works = [dist.all_reduce(torch.ones(1), group=groups[0], async_op=True),
             groups[2].allreduce([torch.ones(1)], options), dist.irecv(torch.ones(1), 1, groups[1])]
    for work in works[::-1]:
        with raises(dist.DistBackendError, "timed out after 1 s in ", "rank 1 on "):
            work.wait()
    dist.destroy_process_group()
    tell("destroyed")


@on_ranks(3, backend=None)
def a_rank_that_is_absent_from_init_is_named(rank, size):
    store = dist.FileStore(f"{folder()}/store", -1)
    if rank != 1:
        with raises(dist.DistBackendError, "rank 1 of 3 has not called init"):
            init(seconds=2, store=store)
        tell(f"failed-{rank}")
    hear("failed-0")
    hear("failed-2")
    # PyTorch has counted the group that failed, and would give the ranks' next ones different names.
    dist.distributed_c10d._world.group_count = 0
    init(store=store)
    check_group()


@on_ranks(2, backend=None)
def groups_are_destroyed_and_made_again_in_one_store(rank, size):
    store = dist.TCPStore("127.0.0.1", 29400, size, is_master=rank == 0)
    for _ in range(3):
        init(store=store)
        old = dist.new_group()
        check_group(old)
        dist.all_reduce(torch.ones(2), async_op=True).get_future().wait()
        dist.destroy_process_group()
        with raises(dist.DistBackendError, "has been destroyed"):
            old.allreduce([torch.ones(1)])


@case
def pytorchs_detailed_debugging_works():
    def body(rank, size):
        dist.set_debug_level(dist.DebugLevel.DETAIL)
        for attempt in range(2):
            init(init_method=f"file://{folder()}/store-{attempt}")
            check_group()
            check_group(dist.new_group())
            assert dist.group.WORLD._get_backend(torch.device("cpu"))._get_sequence_number_for_group() == 1
            with raises(RuntimeError, "Detected mismatch between collectives"):
                dist.all_reduce(torch.ones(1 + rank))
            dist.destroy_process_group()
    launch(body, 2, backend=None, whole_exit=True)


@on_ranks(3)
def only_the_members_need_make_a_subgroup(rank, size):
    if rank == 0:
        return hear("made")
    check_group(dist.new_group([1, 2], use_local_synchronization=True))
    tell("made")


@on_ranks(2)
def a_new_groups_short_timeout_does_not_apply_to_making_it(rank, size):
    if rank == 0:
        time.sleep(2)
    dist.new_group(timeout=timedelta(seconds=0.1))
    check_group(dist.new_group())


@on_ranks(2)
def destroying_groups_with_work_pending_does_not_hang(rank, size):
    group = dist.new_group()
    if rank == 0:
        unmatched = [dist.all_reduce(torch.ones(1), group=group, async_op=True), dist.irecv(torch.ones(1), 1)]
    dist.isend(torch.ones(1 << 20), 1 - rank, group)
    dist.destroy_process_group(group)
    check_group()
    data = torch.ones(1)
    matched = dist.all_reduce(data, async_op=True)
    dist.destroy_process_group()
    assert matched.is_completed() and data.item() == 2
    for work, words in zip(unmatched if rank == 0 else [], ("rank 1 ", "has been destroyed")):
        with raises(dist.DistBackendError, words):
            work.wait()


@on_ranks(2)
def aborting_ends_pending_work_while_the_other_rank_is_away(rank, size):
    if rank == 1:
        return hear("aborted")
    work = dist.all_reduce(torch.ones(1), async_op=True)
    dist.distributed_c10d._abort_process_group()
    with raises(dist.DistBackendError, "rank 0 has revoked the default group"):
        work.wait()
    tell("aborted")


@on_ranks(2)
def destroying_the_group_on_the_way_out_of_an_exception_waits_only_briefly(rank, size):
    if rank == 1:
        return hear("destroyed")
    with raises(KeyError):
        try:
            dist.all_reduce(torch.ones(1), async_op=True)
            raise KeyError
        finally:
            dist.destroy_process_group()
    tell("destroyed")


@case
def exiting_on_an_exception_waits_for_nobody():
    def body(rank, size):
        if rank == 0:
            os.mkfifo(folder() / "lifeline")
        dist.barrier()
        lifeline = os.open(folder() / "lifeline", os.O_RDONLY if rank else os.O_WRONLY)
        if rank == 1:
            return os.read(lifeline, 1).decode()  # which returns when the other process has ended
        if destroys_at_exit:
            atexit.register(dist.destroy_process_group)
        dist.all_reduce(torch.ones(1), async_op=True).get_future().then(lambda _: None)
        dist.irecv(torch.ones(1), 1).get_future()
        raise KeyError("the program's own")
    for destroys_at_exit in (False, True):
        assert "the program's own" in launch(body, 2, statuses=[1, 0], whole_exit=True).output


@case
def a_daemon_thread_that_waits_does_not_change_the_exit_status():
    def body(rank, size):
        work = dist.irecv(torch.ones(1), 1 - rank)
        threading.Thread(target=work.wait, daemon=True).start()
        time.sleep(0.2)  # Nothing shows that the thread has begun to wait.
        dist.barrier()
        if rank == 1:  # Its interpreter is slow to end, so it is the end of rank 0 that wakes its thread.
            sys.slow = type("Slow", (), {"__del__": lambda self, sleep=time.sleep: sleep(0.5)})()
        sys.exit(status)
    for status in (0, 3):
        launch(body, 2, statuses=[status] * 2, whole_exit=True)


def leave_early(rank, size, seconds=2):
    """The root's part of a short broadcast is over at once, and its exit must not count as a death."""
    data = torch.tensor([rank + 7])
    if rank == 1:
        hear("sent")
        time.sleep(seconds)
    dist.broadcast(data, 0)
    tell("sent")
    assert data.item() == 7


@case
def a_rank_may_exit_without_destroying_its_group():
    assert launch(leave_early, 2, whole_exit=True).output == ""


@case
def or_leave_that_to_atexit():
    def body(rank, size):
        atexit.register(dist.destroy_process_group)
        leave_early(rank, size)
    assert launch(body, 2, whole_exit=True).output == ""


@on_ranks(2, backend=None)
def so_may_one_that_multiprocessing_has_forked(rank, size):
    child = multiprocessing.get_context("fork").Process(target=lambda: (init(), leave_early(rank, size)))
    child.start()
    child.join()
    assert child.exitcode == 0


@on_ranks(2)
def a_failure_that_was_handled_does_not_cut_the_end_short(rank, size):
    group = dist.new_group()
    if rank == 0:
        group.set_timeout(timedelta(seconds=0.1))
        with raises(dist.DistBackendError, "timed out"):
            dist.barrier(group)
    leave_early(rank, size, seconds=4)


@case
def a_forked_child_leaves_the_job_alone():
    def body(rank, size):
        dist.all_reduce(torch.ones(1), async_op=True).get_future().wait()
        assert list(torch.utils.data.DataLoader([5], num_workers=1)) == [torch.tensor([5])]
        child = os.fork()
        if child == 0:
            with raises(dist.DistBackendError, "belongs to the parent"):
                dist.barrier()
            sys.exit(0)
        assert os.waitpid(child, 0)[1] == 0
        check_group()
    launch(body, 2, whole_exit=True)


def torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=3 * TIME_LIMIT_S,
                            env=os.environ | {"TMPDIR": tempfile.gettempdir()})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@case
def torchrun_restarts_the_group_after_a_death():
    lines = torchrun("--standalone", "--max-restarts", "1", str(HERE / "mortal.py")).splitlines()
    assert lines[0].startswith("attempt 0: rcoll: rank 1 on "), lines
    assert lines[1:] == ["attempt 1: the sum is 2"], lines


@case
def the_example_learns():
    lines = torchrun(str(HERE / "../../examples/train.py")).splitlines()
    losses = [float(line.split()[-1]) for line in lines]
    assert len(losses) == 5 and losses[-1] < losses[0] / 10, losses
