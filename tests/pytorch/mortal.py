"""For torchrun. In the first attempt, rank 1 dies while rank 0 waits for it."""

import os
import signal

import torch
import torch.distributed as dist

import rcoll_torch  # noqa: F401

attempt = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Otherwise torchrun may end rank 0 before it has noticed.
dist.init_process_group("rcoll")
dist.barrier()
if attempt == 0 and dist.get_rank() == 1:
    dist.recv(torch.ones(1), 0)
    os.kill(os.getpid(), signal.SIGKILL)
data = torch.ones(1, dtype=torch.int32)
try:
    if attempt == 0:
        dist.send(torch.ones(1), 1)
    dist.all_reduce(data)
except dist.DistBackendError as error:
    print(f"attempt {attempt}: {error}", flush=True)
    raise
if dist.get_rank() == 0:
    print(f"attempt {attempt}: the sum is {data.item()}")
dist.destroy_process_group()
