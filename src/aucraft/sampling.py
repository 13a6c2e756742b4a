"""Batches with a chosen share of positives."""

import math
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch.distributed as dist
from torch.utils.data import Sampler

from aucraft.classes import training_classes
from aucraft.errors import InputError

__all__ = ["PositiveRateSampler"]

_FORMAT_VERSION = 1


class _Deck:
    """Endless hands of `size` items, without replacement until the items run out.

    A hand depends only on its number, so there is nothing to save or replay on resuming.
    """

    def __init__(self, items: np.ndarray, size: int, key: tuple[int, int]) -> None:
        self.items, self.size, self.key = items, size, key
        self._cached: tuple[int, np.ndarray] = (-1, items)

    def _shuffle(self, turn: int) -> np.ndarray:
        return np.random.default_rng([*self.key, turn]).permutation(len(self.items))

    def order(self, turn: int, spaced: bool = False) -> np.ndarray:
        """The items in the order of one pass. If `spaced`, the hand that spans two passes has no repeat."""
        if self._cached[0] != turn:
            order, count = self._shuffle(turn), len(self.items)
            if spaced and (carried := turn * count % self.size):
                # Only the first hand's worth moves, so the end of a pass is known from its shuffle alone.
                head = order[: self.size]
                head[:] = head[np.isin(head, self._shuffle(turn - 1)[-carried:]).argsort(kind="stable")]
            self._cached = (turn, self.items[order])
        return self._cached[1]

    def hand(self, number: int) -> np.ndarray:
        count, start = len(self.items), number * self.size
        if count < 2 * self.size:
            # Go round and round one order, until a pass and a hand end together.
            order = self.order(start // math.lcm(count, self.size))
            return order[np.arange(start, start + self.size) % count]
        turn, start = divmod(start, count)
        hand = self.order(turn, spaced=True)[start : start + self.size]
        if len(hand) == self.size:
            return hand
        return np.concatenate([hand, self.order(turn + 1, spaced=True)[: self.size - len(hand)]])


class _TaskDeck:
    """Hands of positives for which the tasks take turns, each going round its own positives."""

    def __init__(self, positive: np.ndarray, size: int, key: tuple[int, int]) -> None:
        tasks, rows = np.nonzero(positive.T)
        shuffled = np.random.default_rng(key[0]).permutation(len(rows))
        self.rows = rows[shuffled[tasks[shuffled].argsort(kind="stable")]]
        self.counts = np.bincount(tasks)
        self.starts = self.counts.cumsum() - self.counts
        self.tasks, self.size = _Deck(np.flatnonzero(self.counts), size, key), size

    def hand(self, number: int) -> np.ndarray:
        tasks = self.tasks.hand(number)
        turns = np.arange(number * self.size, (number + 1) * self.size) // len(self.tasks.items)
        return self.rows[self.starts[tasks] + turns % self.counts[tasks]]


def _whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


class PositiveRateSampler(Sampler[list[int]]):
    """A `batch_sampler` whose every batch has max(1, round(positive_rate x batch_size)) positives.

    Each class is drawn without replacement until it runs out, across epochs, and is then shuffled again. With
    several tasks, the tasks take turns to fill the places for positives, and the other places go to rows that
    are negative in some task. Rows with no label are never drawn.

    Args:
        labels: (rows,) or (rows, tasks), as bool, 0/1 or -1/+1, with NaN where one is missing.
        batch_size: Rows in a batch, over all ranks together.
        positive_rate: The share of positives. None shuffles plainly, and ends each pass on a short batch.
        seed: Fixes every batch. No global generator is read or advanced.
        num_batches: Batches in an epoch. Default: ceil(labelled rows / batch_size).
        rank, world_size: Which shard of each batch to yield. Default: those of torch.distributed.

    >>> labels = [1, 0, 0, 0, 0, 0, 0, 0]
    >>> [sum(labels[row] for row in batch) for batch in PositiveRateSampler(labels, batch_size=4)]
    [2, 2]
    """

    def __init__(
        self,
        labels: Any,
        batch_size: int = 64,
        positive_rate: float | None = 0.5,
        seed: int = 0,
        *,
        num_batches: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        positive, negative = training_classes(labels)
        self.batch_size = _whole("batch_size", batch_size, 1 if positive_rate is None else 2)
        self.positive_rate = positive_rate
        self._positive, self._negatives = positive, np.flatnonzero(negative.any(1))
        self._labelled = np.flatnonzero((positive | negative).any(1))
        if not len(self._labelled):
            raise InputError("Every label is missing, so there is no row to draw. Pass labelled rows.")
        self._per_pass = math.ceil(len(self._labelled) / self.batch_size)
        self.num_batches = self._per_pass if num_batches is None else _whole("num_batches", num_batches, 1)

        self._quota = 0
        if positive_rate is not None:
            if not (isinstance(positive_rate, Real) and 0 < positive_rate < 1):
                raise InputError(
                    f"positive_rate must be between 0 and 1, or None to shuffle plainly, not {positive_rate!r}."
                )
            for name, members in (("positive", positive), ("negative", negative)):
                if not members.any():
                    raise InputError(
                        f"The labels hold no {name} to draw. Check them, or pass positive_rate=None."
                    )
            self._quota = min(max(1, round(float(positive_rate) * self.batch_size)), self.batch_size - 1)
            # Positives are spaced evenly through the batch, so that any shard of it has its share.
            spacing = [(np.arange(n) + 0.5) / n for n in (self._quota, self.batch_size - self._quota)]
            self._interleave: np.ndarray = np.concatenate(spacing).argsort(kind="stable")

        self._rank = None if rank is None else _whole("rank", rank, 0)
        self._world_size = None if world_size is None else _whole("world_size", world_size, 1)
        self._shard()
        self._start(_whole("seed", seed, 0), step=0)

    def _start(self, seed: int, step: int) -> None:
        self.seed, self._step = seed, step
        if not self._quota:
            self._others = _Deck(self._labelled, self.batch_size, (seed, 1))
            return
        self._others = _Deck(self._negatives, self.batch_size - self._quota, (seed, 1))
        self._positives: _Deck | _TaskDeck
        if self._positive.shape[1] == 1:
            self._positives = _Deck(np.flatnonzero(self._positive), self._quota, (seed, 2))
        else:
            self._positives = _TaskDeck(self._positive, self._quota, (seed, 2))

    def _shard(self) -> tuple[int, int]:
        """Asked anew for each epoch, as a trainer may start its process group after the loader is made."""
        joined = dist.is_available() and dist.is_initialized()
        world = self._world_size or (dist.get_world_size() if joined else 1)
        if self._rank is None and world > 1 and not joined:
            raise InputError(f"world_size is {world}, and torch.distributed is not running. Pass rank too.")
        rank = self._rank if self._rank is not None else dist.get_rank() if world > 1 else 0
        if rank >= world:
            raise InputError(f"rank must be below world_size, which is {world}, not {rank}.")
        return rank, world

    def _batch(self, step: int) -> np.ndarray:
        if not self._quota:
            turn, number = divmod(step, self._per_pass)
            return self._others.order(turn)[number * self.batch_size : (number + 1) * self.batch_size]
        return np.concatenate([self._positives.hand(step), self._others.hand(step)])[self._interleave]

    def __len__(self) -> int:
        return self.num_batches

    def __iter__(self) -> Iterator[list[int]]:
        """The batches that remain of the current epoch: all of them, unless it was left or resumed midway."""
        rank, world = self._shard()
        for step in range(self._step, (self._step // self.num_batches + 1) * self.num_batches):
            self._step = step + 1
            batch = self._batch(step)
            # Rounding up gives rank 0 a row even of the shortest batch.
            yield batch[-(-len(batch) * rank // world) : -(-len(batch) * (rank + 1) // world)].tolist()

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of `epoch`, unless the sampler is in it already. Epochs advance without this."""
        if self._step // self.num_batches != epoch:
            self._step = _whole("epoch", epoch, 0) * self.num_batches

    def _settings(self) -> dict[str, int]:
        return {
            "format_version": _FORMAT_VERSION,
            "rows": len(self._positive),
            "positives": int(np.count_nonzero(self._positive)),
            "batch_size": self.batch_size,
            "positives_per_batch": self._quota,
            "num_batches": self.num_batches,
        }

    def state_dict(self) -> dict[str, int]:
        """A few integers, the same on every rank. `step` counts the batches handed out so far."""
        return {**self._settings(), "seed": self.seed, "step": self._step}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Carry on from `state`, at any world size."""
        for name, ours in self._settings().items():
            if state.get(name) != ours:
                raise InputError(
                    f"The saved sampler has {name} {state.get(name)}, and this one {ours}. "
                    "Create it with the same labels and arguments."
                )
        self._start(_whole("seed", state.get("seed"), 0), _whole("step", state.get("step"), 0))
