"""Runs ranks for the tests. They are forked, because importing PyTorch takes longer than most cases."""

import contextlib
import faulthandler
import os
import re
import signal
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

import rcoll_torch  # noqa: F401

TIME_LIMIT_S = 120
TCP = {"RCOLL_TRANSPORT": "tcp"}
NOT_CROWDED = {"RCOLL_PRETEND_CROWDED": "no"}

cases = []
_place = {}  # of this rank


def case(function):
    cases.append(function)
    return function


def on_ranks(*sizes, **options):
    """Makes a case of a function (rank, size), which runs once for each size."""
    def decorate(body):
        def run():
            for size in sizes:
                launch(body, size, **options)
        run.__name__, run.__module__ = body.__name__, body.__module__
        case(run)
        return body
    return decorate


def folder():
    """One that the ranks of a launch share."""
    return _place["folder"]


def init(backend="rcoll", seconds=TIME_LIMIT_S, **options):
    options = options or {"init_method": f"file://{folder()}/store"}
    dist.init_process_group(backend, rank=_place["rank"], world_size=_place["size"],
                            timeout=timedelta(seconds=seconds), **options)


def until(condition):
    while not condition():
        time.sleep(0.005)


def tell(name):
    """With hear, this orders ranks without any call of the backend."""
    (folder() / name).touch()


def hear(name):
    until((folder() / name).exists)


@contextlib.contextmanager
def raises(kind, *patterns):
    try:
        yield
    except kind as error:
        assert all(re.search(pattern, str(error)) for pattern in patterns), f"{patterns} not in: {error}"
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


def same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


class InRank(BaseException):
    """Carries a forked rank out to the top of the interpreter, so that it can end as a script does."""

    def __init__(self, run):
        self.run = run


@dataclass
class Outcome:
    statuses: list[int]
    output: str
    results: list[object]


def _be_rank(body, backend, whole_exit):
    rank, size = _place["rank"], _place["size"]
    if backend:
        init(backend)
    result = body(rank, size)
    torch.save(result, folder() / f"result-{rank}")
    if not whole_exit and dist.is_initialized():
        dist.destroy_process_group()


def _become_rank(body, backend, environment, whole_exit):
    log = os.open(folder() / "output", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.environ.update(environment)
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(TIME_LIMIT_S)
    if whole_exit:
        raise InRank(lambda: _be_rank(body, backend, True))
    try:
        _be_rank(body, backend, False)
        os._exit(0)
    except BaseException:
        print(f"rank {_place['rank']}:", traceback.format_exc(), file=sys.stderr, flush=True)
        os._exit(1)


def launch(body, size, backend="rcoll", environment={}, statuses=None, whole_exit=False):
    """Runs body(rank, size) in a group of `backend`, or in none. With `whole_exit`, the group is not
    destroyed, and the interpreter ends in its usual way."""
    path = Path(tempfile.mkdtemp())
    ranks = []
    for rank in range(size):
        sys.stdout.flush()
        ranks.append(os.fork())
        if ranks[-1] == 0:
            _place.update(rank=rank, size=size, folder=path)
            _become_rank(body, backend, environment, whole_exit)
    ended = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in ranks]
    results = [torch.load(file) for file in sorted(path.glob("result-*"))]
    outcome = Outcome(ended, (path / "output").read_text(errors="replace"), results)
    assert ended == (statuses or [0] * size), f"{size} ranks ended with {ended}:\n{outcome.output}"
    return outcome
