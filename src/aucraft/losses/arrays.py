"""The array operations in which every formula is written once, for NumPy and for torch.

A NumPy call on a small array costs a fraction of a torch call, so eager CPU steps use NumPy. Other devices
and `torch.compile` use torch. Whatever works along an axis works along the last.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

Array: TypeAlias = Any
"""A NumPy array or a tensor; a per-task figure of a single task may be a plain number."""
Ops: TypeAlias = Any
"""`NumpyOps` or `TorchOps`."""


def nonzero(divisor: Array) -> Array:
    """`divisor`, with 1 in place of 0: for quotients that are 0/0 only where they carry no weight."""
    return divisor + (divisor == 0)


def _flat(index: np.ndarray, width: int) -> np.ndarray:
    """Positions along the last axis as positions in the flattened array."""
    return index if index.ndim == 1 else index + np.arange(len(index))[:, None] * width


class NumpyOps:
    cos, exp, expm1, log, sign, sqrt = np.cos, np.exp, np.expm1, np.log, np.sign, np.sqrt
    at_least, at_most, logaddexp, vecdot = np.maximum, np.minimum, np.logaddexp, np.vecdot
    ceil, floor = np.ceil, np.floor
    where = staticmethod(np.where)
    stack = staticmethod(np.array)
    sort = staticmethod(np.sort)

    @staticmethod
    def view(tensor: Tensor) -> Array:
        if not tensor.is_cpu:
            tensor = tensor.cpu()
        return (tensor.detach() if tensor.requires_grad else tensor).numpy()

    @staticmethod
    def cast(x: Array, like: Array) -> Array:
        return x.astype(like.dtype, copy=False)

    @staticmethod
    def wide(x: Array) -> Array:
        return x.astype(np.float64, copy=False)

    @staticmethod
    def integers(x: Array) -> Array:
        return np.asarray(x).astype(np.int64)

    @staticmethod
    def arange(count: int, like: Array) -> Array:
        return np.arange(count, dtype=like.dtype)

    @staticmethod
    def sigmoid(x: Array) -> Array:
        return np.reciprocal(np.exp(-x) + 1.0)

    @staticmethod
    def largest(x: Array) -> Array:
        return x.max(-1, keepdims=True)

    @staticmethod
    def join(parts: Sequence[Array]) -> Array:
        return parts[0] if len(parts) == 1 else np.concatenate(parts, -1)

    @staticmethod
    def prefix_sums(x: Array) -> Array:
        """The sums of the first 0, 1, ..., n entries."""
        sums = np.zeros((*x.shape[:-1], x.shape[-1] + 1), x.dtype)
        np.add.accumulate(x, -1, out=sums[..., 1:])
        return sums

    @staticmethod
    def gather(x: Array, index: Array) -> Array:
        return x.take(_flat(index, x.shape[-1]))

    @staticmethod
    def columns(x: Array, index: Array) -> Array:
        return x.take(index, 1)

    @staticmethod
    def count_below(ascending: Array, x: Array) -> Array:
        if x.ndim == 1:
            return ascending.searchsorted(x)
        return torch.searchsorted(torch.from_numpy(ascending), torch.from_numpy(x)).numpy()

    @staticmethod
    def scatter_sum(x: Array, index: Array, width: int) -> Array:
        shape = (*x.shape[:-1], width)
        sums = np.bincount(_flat(index, width).ravel(), x.ravel(), math.prod(shape))
        return sums.reshape(shape).astype(x.dtype, copy=False)

    @staticmethod
    def scatter_max(x: Array, index: Array, width: int) -> Array:
        """For 1-D input."""
        peaks = np.full(width, -np.inf, x.dtype)
        np.maximum.at(peaks, index, x)
        return peaks


class TorchOps:
    cos, exp, expm1, log, sign, sqrt = torch.cos, torch.exp, torch.expm1, torch.log, torch.sign, torch.sqrt
    at_least, at_most, logaddexp = torch.clamp_min, torch.clamp_max, torch.logaddexp
    ceil, floor, where, stack, sigmoid = torch.ceil, torch.floor, torch.where, torch.stack, torch.sigmoid

    @staticmethod
    def view(tensor: Tensor) -> Array:
        return tensor.detach()

    @staticmethod
    def cast(x: Array, like: Array) -> Array:
        return x.to(like.dtype)

    @staticmethod
    def wide(x: Array) -> Array:
        return x if x.device.type == "mps" else x.double()

    @staticmethod
    def integers(x: Array) -> Array:
        return x.long()

    @staticmethod
    def arange(count: int, like: Array) -> Array:
        return torch.arange(count, dtype=like.dtype, device=like.device)

    @staticmethod
    def vecdot(x: Array, y: Array) -> Array:
        return (x * y).sum(-1)

    @staticmethod
    def sort(x: Array) -> Array:
        return x.sort().values

    @staticmethod
    def largest(x: Array) -> Array:
        return x.amax(-1, keepdim=True)

    @staticmethod
    def join(parts: Sequence[Array]) -> Array:
        return parts[0] if len(parts) == 1 else torch.cat(list(parts), -1)

    @staticmethod
    def prefix_sums(x: Array) -> Array:
        return torch.nn.functional.pad(x.cumsum(-1), (1, 0))

    @staticmethod
    def gather(x: Array, index: Array) -> Array:
        return x.gather(-1, index)

    @staticmethod
    def columns(x: Array, index: Array) -> Array:
        return x[:, index]

    @staticmethod
    def count_below(ascending: Array, x: Array) -> Array:
        return torch.searchsorted(ascending.contiguous(), x.contiguous())

    @staticmethod
    def scatter_sum(x: Array, index: Array, width: int) -> Array:
        return x.new_zeros((*x.shape[:-1], width)).scatter_add(-1, index, x)

    @staticmethod
    def scatter_max(x: Array, index: Array, width: int) -> Array:
        return x.new_full((width,), -math.inf).scatter_reduce(0, index, x, "amax")
