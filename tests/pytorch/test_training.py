"""Models are trained to the weights that Gloo gives, and to the same bits in every run."""

import torch
import torch._dynamo  # noqa: F401 (the optimizers import it, which each rank would take seconds to do)
import torch.distributed as dist
from torch import nn
from torch.distributed import fsdp
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.nn.parallel import DistributedDataParallel

from harness import NOT_CROWDED, TCP, case, launch, same

TWO_HOSTS = {"RCOLL_PRETEND_HOSTS": "0,1"}


def new_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(16, 201), nn.Tanh(), nn.Linear(201, 99), nn.Tanh(), nn.Linear(99, 4))


def train(model, make_input=lambda: torch.randn(8, 16)):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    torch.manual_seed(1 + dist.get_rank())
    for _ in range(6):
        optimizer.zero_grad()
        (model(make_input()) - torch.randn(8, 4)).square().mean().backward()
        optimizer.step()
    return model


def weights(model):
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])


def ddp(**options):
    return lambda rank, size: weights(train(DistributedDataParallel(new_model(), **options)))


def trained(body, size, **options):
    results = launch(body, size, **options).results
    same(results[1:], results[:-1])
    return results[0]


def check_against_gloo(body, size):
    ours = trained(body, size)
    torch.testing.assert_close(ours, trained(body, size, backend="gloo"), rtol=1e-5, atol=1e-6)
    return ours


@case
def ddp_gives_gloos_weights_and_the_same_bits_whatever_the_buckets_and_transport():
    for size in (2, 3, 4):
        first = check_against_gloo(ddp(), size)
        assert (first - weights(new_model())).abs().max() > 0.01
        same(trained(ddp(bucket_cap_mb=0.001), size, environment=NOT_CROWDED), first)
        same(trained(ddp(bucket_cap_mb=0.05, gradient_as_bucket_view=True), size, environment=TCP), first)
        same(trained(ddp(find_unused_parameters=True), size, environment=TWO_HOSTS), first)


def fully_sharded(rank, size):
    model, mesh = new_model(), init_device_mesh("cpu", (size,))
    for module in (model[0], model[2], model):
        fsdp.fully_shard(module, mesh=mesh)
    return torch.cat([parameter.full_tensor().detach().flatten() for parameter in train(model).parameters()])


@case
def fsdp_gives_gloos_weights_and_the_same_bits_over_tcp():
    for size in (2, 3, 4):
        first = check_against_gloo(fully_sharded, size)
        assert (first - weights(new_model())).abs().max() > 0.01
        same(trained(fully_sharded, size, environment=TCP), first)


@case
def so_does_the_older_fsdp_with_flat_parameters():
    def body(rank, size):
        model = train(fsdp.FullyShardedDataParallel(new_model(), device_id=torch.device("cpu")))
        whole = torch.empty(size * len(weights(model)))
        dist.all_gather(list(whole.chunk(size)), weights(model))
        return whole
    for size in (2, 3, 4):
        check_against_gloo(body, size)


@case
def ddp_with_sparse_gradients():
    def body(rank, size):
        torch.manual_seed(0)
        model = DistributedDataParallel(nn.Sequential(nn.Embedding(30, 16, sparse=True), new_model()))
        return weights(train(model, lambda: torch.randint(30, (8,))))
    check_against_gloo(body, 3)


@case
def ddp_with_a_hook_whose_callbacks_communicate():
    def body(rank, size):
        model = DistributedDataParallel(new_model())
        model.register_comm_hook(powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2),
                                 powerSGD_hook.powerSGD_hook)
        return weights(train(model))
    check_against_gloo(body, 2)
