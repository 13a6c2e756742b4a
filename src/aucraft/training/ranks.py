"""Several processes under torchrun. With one process every function here does nothing."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import torch
import torch.distributed as dist
from torch import Tensor


def size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if size() > 1 else 0


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Join the other processes that torchrun started, if it did."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or size() > 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        dist.destroy_process_group()


def agree(flag: bool) -> bool:
    """The first rank's answer, for questions about clocks and files that ranks may answer differently."""
    if size() == 1:
        return flag
    answer = torch.tensor(int(flag))
    dist.broadcast(answer, 0)
    return bool(answer)


def share(tensors: Iterable[Tensor]) -> None:
    """Give every rank the first rank's values."""
    if size() > 1:
        for tensor in tensors:
            dist.broadcast(tensor, 0)


def add_up(tensor: Tensor) -> Tensor:
    if size() > 1:
        dist.all_reduce(tensor)
    return tensor


def average_gradients(parameters: Sequence[Tensor]) -> None:
    if size() == 1:
        return
    pieces = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    # A parameter that no rank used must keep no gradient, or weight decay would reach it.
    used = pieces[0].new_tensor([p.grad is not None for p in parameters])
    total = add_up(torch.cat([*(piece.reshape(-1) for piece in pieces), used])) / size()
    *means, shares = total.split([*(piece.numel() for piece in pieces), len(pieces)])
    for parameter, piece, mean, users in zip(parameters, pieces, means, shares.tolist(), strict=True):
        parameter.grad = piece.copy_(mean.view(piece.shape)) if users else None
