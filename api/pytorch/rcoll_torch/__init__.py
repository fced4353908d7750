"""Importing this package gives torch.distributed the backend "rcoll", for tensors on the CPU."""

import atexit
import multiprocessing
import multiprocessing.util
import sys
import threading

import torch
import torch.distributed

from rcoll_torch import _backend


def _is_in_atexit() -> bool:
    """Python marks the main thread as ended before that thread runs the functions of atexit."""
    main = threading.main_thread()
    return threading.current_thread() is main and not main.is_alive()


def _is_handling_failure() -> bool:
    """Whether an exception has brought this thread into an `except` or `finally` block."""
    error = sys.exc_info()[1]
    return bool(error.code) if isinstance(error, SystemExit) else error is not None


def _create(options: object, _: object) -> object:
    # A process that multiprocessing has forked ends without calling exit(), where rcoll would leave its job.
    if multiprocessing.parent_process() and multiprocessing.get_start_method(allow_none=True) != "spawn":
        multiprocessing.util.Finalize(None, lambda: _backend.before_exit(not _is_handling_failure()),
                                      exitpriority=0)
    return _backend.create(options)


torch.distributed.Backend.register_backend("rcoll", _create, extended_api=True, devices=["cpu"])
atexit.register(_backend.stop_callbacks)
