"""Trains a small transformer under DDP and FSDP, and holds their losses to a single process's.

    rondo-run --nccl -n 1 torchrun --nproc-per-node 2 train.py nccl
    torchrun --nproc-per-node 2 train.py gloo

The ranks may share a GPU. Nothing here knows of Rondo.
"""

import os
import statistics
import sys
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard

STEPS, BATCH, LENGTH, WORDS, WIDTH, LAYERS = 50, 16, 32, 256, 128, 2
TOLERANCE = 1e-3


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True)
                for _ in range(LAYERS)
            )
        )
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, words: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers(self.embedding(words)))


def train(
    model: nn.Module, device: torch.device, rank: int, ranks: int
) -> tuple[list[float], float]:
    """Gives each step's loss on this rank's share of the batch, and the median seconds a step."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
    source = torch.Generator().manual_seed(1)
    losses, seconds = [], []
    for _ in range(STEPS):
        words = torch.randint(WORDS, (BATCH, LENGTH), generator=source)[rank::ranks].to(device)
        start = time.perf_counter()
        loss = nn.functional.cross_entropy(model(words).mT, (words + 1) % WORDS)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
    return losses, statistics.median(seconds)


def shard(model: Transformer, device: torch.device) -> nn.Module:
    mesh = DeviceMesh.from_group(dist.group.WORLD, device.type)
    for part in [*model.layers, model]:
        fully_shard(part, mesh=mesh)
    return model


def main() -> int:
    if sys.argv[1:] not in (["nccl"], ["gloo"]):
        sys.exit("Usage: train.py nccl|gloo")
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.getenv("LOCAL_RANK", "0")) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    dist.init_process_group(sys.argv[1])
    rank, ranks = dist.get_rank(), dist.get_world_size()
    if BATCH % ranks:
        sys.exit(f"the number of ranks must divide {BATCH}")

    alone, _ = train(Transformer().to(device), device, 0, 1)
    models = {
        "DDP": nn.parallel.DistributedDataParallel(Transformer().to(device)),
        "FSDP": shard(Transformer().to(device), device),
    }
    follows = True
    for name, model in models.items():
        losses, seconds = train(model, device, rank, ranks)
        dist.all_reduce(total := torch.tensor(losses, device=device))
        gap = (total.cpu() / ranks - torch.tensor(alone)).abs().max().item()
        follows &= gap < TOLERANCE
        if rank == 0:
            print(
                f"{name}: {1e3 * seconds:.2f} ms a step; the loss falls from {alone[0]:.3f} to "
                f"{alone[-1]:.3f}, within {gap:.1e} of a single process's"
            )
    dist.destroy_process_group()
    return 0 if follows else 1


if __name__ == "__main__":
    sys.exit(main())
