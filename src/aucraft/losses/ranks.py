"""Joining the shards of a batch under torch.distributed."""

import torch
import torch.distributed as dist
from torch import Tensor

_AVAILABLE = dist.is_available()


def world_size() -> int:
    return dist.get_world_size() if _AVAILABLE and dist.is_initialized() else 1


def join(scores: Tensor, labels: Tensor, index: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None, int]:
    """Every rank's (B, T) scores and labels and its index, in rank order, and this rank's first row.

    The shards may differ in size, and be empty. The index is None if a rank with rows gave none.
    """
    rows, tasks = scores.shape
    mine = torch.tensor([rows, index is None and rows > 0], device=scores.device)
    everyone = [torch.empty_like(mine) for _ in range(world_size())]
    dist.all_gather(everyone, mine)
    sizes, unindexed = torch.stack(everyone).T.tolist()

    # One message carries all three, as float64 holds any score and any index exactly.
    packed = torch.zeros(max(*sizes, 1), 2 * tasks + 1, dtype=torch.float64, device=scores.device)
    packed[:rows, :tasks], packed[:rows, tasks:-1] = scores, labels
    if index is not None:
        packed[:rows, -1] = index
    shards = [torch.empty_like(packed) for _ in sizes]
    dist.all_gather(shards, packed)
    whole = torch.cat([shard[:size] for shard, size in zip(shards, sizes, strict=True)])
    return (
        whole[:, :tasks].to(scores.dtype),
        whole[:, tasks:-1].to(scores.dtype),
        None if any(unindexed) else whole[:, -1].long(),
        sum(sizes[: dist.get_rank()]),
    )
