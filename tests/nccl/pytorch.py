"""One rank of a test of torch.distributed: pytorch.py BACKEND CASE.

CASE is results, mismatch, death or death-in-batch.
With nccl the tensors lie on the GPU. Gloo on the CPU tests this script itself.
"""

import os
import signal
import sys
import time

import torch
import torch.distributed as dist

backend, case = sys.argv[1:]
on_gpu = backend == "nccl"
rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", rank % torch.cuda.device_count()) if on_gpu else torch.device("cpu")
ranks = range(size)


def data(owner, count=1000):
    return torch.arange(count, dtype=torch.float32, device=device) % 7 + owner


def blocks(owner):
    return data(owner, 1000 * size).chunk(size)


def empties():
    return [torch.empty_like(data(0)) for _ in ranks]


def expect(got, wanted):
    torch.testing.assert_close(got, wanted, rtol=1e-6, atol=0)


def reductions():
    inputs = torch.stack([data(owner) for owner in ranks])
    results = {
        dist.ReduceOp.SUM: inputs.sum(0),
        dist.ReduceOp.PRODUCT: inputs.prod(0),
        dist.ReduceOp.MIN: inputs.amin(0),
        dist.ReduceOp.MAX: inputs.amax(0),
        dist.ReduceOp.AVG: inputs.mean(0),
    }
    for op, wanted in results.items():
        dist.all_reduce(mine := data(rank), op)
        expect(mine, wanted)
    for dtype in torch.uint8, torch.int64, torch.float16, torch.bfloat16, torch.float64:
        dist.all_reduce(mine := data(rank).to(dtype))
        expect(mine, inputs.sum(0).to(dtype))
    dist.reduce(mine := data(rank), dst=1)
    if rank == 1:
        expect(mine, inputs.sum(0))
    wanted = sum(blocks(owner)[rank] for owner in ranks)
    dist.reduce_scatter_tensor(mine := data(0), torch.cat(blocks(rank)))
    expect(mine, wanted)
    dist.reduce_scatter(mine := data(0), list(blocks(rank)))
    expect(mine, wanted)


def copies():
    everyone = [data(owner) for owner in ranks]
    dist.broadcast(mine := data(rank), src=1)
    expect(mine, data(1))
    dist.all_gather(got := empties(), data(rank))
    expect(got, everyone)
    dist.all_gather_into_tensor(flat := torch.cat(empties()), data(rank))
    expect(flat, torch.cat(everyone))
    dist.gather(data(rank), (got := empties()) if rank == 1 else None, dst=1)
    if rank == 1:
        expect(got, everyone)
    dist.scatter(mine := data(0), list(blocks(1)) if rank == 1 else None, src=1)
    expect(mine, blocks(1)[rank])
    dist.all_gather_object(names := [None] * size, "x" * rank)
    assert names == ["x" * owner for owner in ranks]


def exchanges():
    wanted = [blocks(owner)[rank] for owner in ranks]
    dist.all_to_all_single(flat := torch.cat(empties()), torch.cat(blocks(rank)))
    expect(flat, torch.cat(wanted))
    flat = torch.empty(size * (rank + 1), device=device)
    uneven = torch.cat([data(rank, peer + 1) for peer in ranks])
    dist.all_to_all_single(flat, uneven, [rank + 1] * size, [peer + 1 for peer in ranks])
    expect(flat, torch.cat([data(owner, rank + 1) for owner in ranks]))
    if on_gpu:
        dist.all_to_all(got := empties(), list(blocks(rank)))
        expect(got, wanted)
    before, after, mine = (rank - 1) % size, (rank + 1) % size, data(0, 3_000_000)
    shift = [
        dist.P2POp(dist.isend, data(rank, len(mine)), after),
        dist.P2POp(dist.irecv, mine, before),
    ]
    for work in dist.batch_isend_irecv(shift):
        work.wait()
    expect(mine, data(before, len(mine)))


def groups():
    if rank < 2:
        (dist.recv if rank else dist.send)(mine := data(rank), 1 - rank)
        expect(mine, data(0))
    with dist._coalescing_manager():
        dist.all_reduce(first := data(rank))
        dist.all_reduce(second := data(rank, 5))
    expect(first, sum(data(owner) for owner in ranks))
    expect(second, first[:5])
    ends = dist.new_group([0, size - 1])
    if rank in (0, size - 1):
        dist.all_reduce(mine := data(rank), group=ends)
        expect(mine, data(0) + data(size - 1))
    dist.barrier()


def graph():
    mine, flat = data(rank), torch.cat(empties())
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        dist.all_reduce(mine)
        dist.all_gather_into_tensor(flat, mine)
    for turn in range(3):
        mine.copy_(data(rank + turn))
        captured.replay()
        expect(flat, sum(data(owner + turn) for owner in ranks).repeat(size))


def fail():
    """Rank 1 is the culprit. PyTorch's watchdog or the next call reports it."""
    dist.barrier()
    if case.startswith("death") and rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    for _ in range(100):
        if case == "death-in-batch":
            dist.batch_isend_irecv([dist.P2POp(dist.irecv, data(rank), 1)])
        else:
            dist.all_reduce(data(rank, 1000 + rank % 2))
        time.sleep(0.1)


if on_gpu:
    torch.cuda.set_device(device)
dist.init_process_group(backend, device_id=device if on_gpu and size > 2 else None)
for test in (
    [reductions, copies, exchanges, groups] + [graph] * on_gpu if case == "results" else [fail]
):
    test()
dist.destroy_process_group()
