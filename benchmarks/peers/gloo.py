"""Races rcoll against Gloo through torch.distributed, on two ranks of this machine.

The same processes have a group of each backend, and use them in turn, round after round. A cell is its best
round in microseconds, on the slower rank. "lead" is Gloo's time over ours. The step is that of a
DistributedDataParallel model with 25 MB of weights and one sample for each rank, so that communication
bounds it. "alone" is the same step without DDP. Run it on an otherwise idle machine.
"""

import argparse
import os
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch import nn

import rcoll_torch  # noqa: F401

BACKENDS = ("gloo", "rcoll")
SECONDS_PER_ROUND = 0.02

Action = Callable[[], object]


def all_reduce(size: int, group: object) -> Action:
    data = torch.zeros(size // 4)
    return lambda: dist.all_reduce(data, group=group)


def step(group: object) -> Action:
    model = nn.Sequential(*(layer for _ in range(6) for layer in (nn.Linear(1024, 1024), nn.Tanh())))
    if group is not None:
        model = nn.parallel.DistributedDataParallel(model, process_group=group, gradient_as_bucket_view=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    sample = torch.randn(1, 1024)

    def run() -> None:
        optimizer.zero_grad()
        model(sample).square().mean().backward()
        optimizer.step()
    return run


def seconds_each(action: Action, repeats: int) -> float:
    dist.barrier()
    start = time.perf_counter()
    for _ in range(repeats):
        action()
    slowest = torch.tensor((time.perf_counter() - start) / repeats, dtype=torch.float64)
    dist.all_reduce(slowest, dist.ReduceOp.MAX)
    return float(slowest)


def best_microseconds(actions: list[Action], rounds: int) -> list[float]:
    for action in actions:
        seconds_each(action, 3)  # DDP builds its buckets anew after the first step.
    repeats = [max(3, int(SECONDS_PER_ROUND / seconds_each(action, 3))) for action in actions]
    times = [[seconds_each(*each) for each in zip(actions, repeats)] for _ in range(rounds)]
    return [1e6 * min(column) for column in zip(*times)]


def race(rank: int, rounds: int) -> None:
    dist.init_process_group("rcoll", "tcp://127.0.0.1:29500", rank=rank, world_size=2)
    groups = [dist.new_group(backend=backend) for backend in BACKENDS]
    rows = {f"all_reduce of {name}": [all_reduce(size, group) for group in groups]
            for name, size in (("8 bytes", 8), ("1 MiB", 1 << 20), ("25 MiB", 25 << 20))}
    rows["step of DDP"] = [step(group) for group in (*groups, None)]
    if rank == 0:
        print(f"{'':22}{'gloo':>10}{'rcoll':>10}{'lead':>7}{'alone':>10}")
    for name, actions in rows.items():
        theirs, ours, *alone = best_microseconds(actions, rounds)
        if rank == 0:
            rest = "".join(f"{each:10.1f}" for each in alone)
            print(f"{name:22}{theirs:10.1f}{ours:10.1f}{theirs / ours:7.2f}{rest}", flush=True)
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser("./dev race pytorch", description=__doc__)
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--tcp", action="store_true", help="have rcoll use TCP on loopback, as Gloo does")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("there must be at least one round")
    if options.tcp:
        os.environ["RCOLL_TRANSPORT"] = "tcp"
    torch.multiprocessing.start_processes(race, (options.rounds,), nprocs=2, start_method="fork")


if __name__ == "__main__":
    main()
