"""Trains a small model with DistributedDataParallel over rcoll: torchrun --nproc-per-node 2 train.py"""

import torch
import torch.distributed as dist
from torch import nn

import rcoll_torch  # noqa: F401 (importing it registers the backend)

dist.init_process_group("rcoll")
torch.manual_seed(dist.get_rank())  # Each rank has data of its own. DDP gives all the weights of rank 0.

model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 1)))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
for step in range(201):
    points = torch.rand(64, 2) * 2 - 1
    loss = nn.functional.mse_loss(model(points), points.prod(dim=1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 50 == 0:
        average = loss.detach()
        dist.all_reduce(average, dist.ReduceOp.AVG)
        if dist.get_rank() == 0:
            print(f"step {step}: loss {average:.4f}")

dist.destroy_process_group()
