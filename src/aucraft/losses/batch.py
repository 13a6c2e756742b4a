"""A batch as the formulas see it, in three layouts that answer the same questions.

Formulas handle three kinds of array: *cells* (one entry for each task and row), *per-task* figures, which
broadcast against cells, and *anchors* (one entry for each positive).

| layout    | used for                 | cells  | per-task | anchors                                    |
|-----------|--------------------------|--------|----------|--------------------------------------------|
| `Masked`  | torch: shapes are static | (T, B) | (T, 1)   | (T, B), every cell, with `live` as a mask  |
| `OneTask` | NumPy, one task          | (B,)   | numbers  | (M,)                                       |
| `Listed`  | NumPy, several tasks     | (T, B) | (T, 1)   | (M,), the positives of all tasks together  |
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from aucraft.losses.arrays import Array, NumpyOps, Ops, TorchOps, nonzero


class Batch:
    """What the layouts share."""

    xp: Ops
    static = False
    """Whether the values are out of reach, so that no branch or shape may depend on them."""
    h: Array
    """Cells: the scores, normalised before a formula sees them."""
    span: tuple[float, float] | None = None
    """Bounds that the normalisation puts on `h`."""
    pos: Array
    neg: Array
    """Cells: 1.0 in the class and 0.0 elsewhere. A missing label is in neither."""
    n_pos: Array
    n_neg: Array
    paired: Array
    """Per task: 1.0 if both classes are present."""
    places: Array
    """Anchors: where they lie among the flattened cells, unless `static`."""
    live: Array = 1.0
    """Anchors: 1.0 for those that are positives."""

    def __init__(self, scores: Array, positive: Array, negative: Array, index: Array | None) -> None:
        self.h, self.positive, self.index = scores, positive, index
        self.pos, self.neg = self.xp.cast(positive, scores), self.xp.cast(negative, scores)
        self.n_pos, self.n_neg = self.total(self.pos), self.total(self.neg)
        self.paired = self.xp.sign(self.n_pos * self.n_neg)
        self.writes: list[tuple[Tensor, Array | None, Array]] = []
        self.gradients: list[tuple[Tensor, Array]] = []

    # Tasks

    def total(self, cells: Array) -> Array:
        return cells.sum(-1)[..., None]

    def dot(self, cells: Array, others: Array) -> Array:
        return self.xp.vecdot(cells, others)[..., None]

    def overall(self, per_task: Array) -> Array:
        return per_task.sum()

    def share(self, counts: Array) -> Array:
        """Per task: its weight in a mean over the tasks whose count is not 0."""
        present = self.xp.sign(counts)
        return present / nonzero(present.sum())

    # State

    def read(self, state: Tensor) -> Array:
        """The rows of a (k, T) tensor, as k per-task figures."""
        return self.xp.cast(self.xp.view(state), self.h)[..., None]

    def write(self, state: Tensor, values: Array, slots: Array | None = None) -> None:
        """Have `state`, or the columns `slots` of each of its rows, overwritten if the step turns out finite."""
        self.writes.append((state, slots, values))

    # Anchors

    def take(self, cells: Array) -> Array:
        """Cells to anchors."""
        return cells

    def put(self, anchors: Array) -> Array:
        """Anchors, which are 0 where not live, to cells."""
        return anchors

    def spread(self, per_task: Array) -> Array:
        """Per-task figures in a shape that broadcasts against anchors."""
        return per_task

    def grid(self, anchors: Array) -> Array:
        """Anchors as one row for each task, padded with 0."""
        return anchors

    def ungrid(self, rows: Array) -> Array:
        return rows

    def padded(self, anchors: Array, filler: float) -> Array:
        """`anchors`, with `filler` in those that are not live."""
        return anchors

    def mean_weights(self, divisor: Array = 1.0) -> Array:
        """Anchors: their weights in the mean over each task's positives, and then over tasks."""
        return self.live * self.spread(self.share(self.paired) / (nonzero(self.n_pos) * divisor))

    def weighted(self, values: Array, weights: Array) -> Array:
        """The weighted sum of all entries."""
        return values.reshape(-1).dot(weights.reshape(-1))

    def keys(self) -> Array:
        """Anchors: the cell of the training labels that each one is, as row * tasks + task.

        It is -1 for those that are not live, or whose task lacks a class in this batch.
        """
        raise NotImplementedError

    # Pair matrices: a part of the anchors down, the rows of each one's task across

    def pair_count(self) -> int:
        """The entries of the whole matrix."""
        return len(self.places) * self.h.shape[-1]

    def differences(self, anchors: Array, part: slice) -> Array:
        return anchors[..., part, None] - self.h[..., None, :]

    def across(self, matrices: tuple[Array, Array], cells: Array, part: slice) -> tuple[Array, Array]:
        """The weighted sum of each row, of both matrices."""
        weights = cells[..., None, :]
        return self.xp.vecdot(matrices[0], weights), self.xp.vecdot(matrices[1], weights)

    def down(self, matrix: Array, anchors: Array, part: slice) -> Array:
        """The weighted sum of each column, within each task."""
        return (matrix * anchors[..., part, None]).sum(-2)


class Masked(Batch):
    xp = TorchOps
    static = True

    def __init__(self, scores: Array, positive: Array, negative: Array, index: Array | None) -> None:
        super().__init__(scores, positive, negative, index)
        self.live = self.pos

    def pair_count(self) -> int:
        return self.h.numel() * self.h.shape[-1]

    def padded(self, anchors: Array, filler: float) -> Array:
        return torch.where(self.positive, anchors, filler)

    def keys(self) -> Array:
        index: Any = self.index
        tasks = len(self.h)
        keys = index * tasks + torch.arange(tasks, device=index.device)[:, None]
        return torch.where(self.positive & (self.paired > 0), keys, -1)


class OneTask(Batch):
    xp = NumpyOps

    def __init__(self, scores: Array, positive: Array, negative: Array, index: Array | None) -> None:
        self.h, self.index = scores, index
        self.pos, self.neg = positive.astype(scores.dtype), negative.astype(scores.dtype)
        self.places = positive.nonzero()[0]
        self.n_pos, self.n_neg = float(len(self.places)), float(np.count_nonzero(negative))
        self.paired = float(self.n_pos * self.n_neg > 0)
        self.writes, self.gradients = [], []

    def total(self, cells: Array) -> Array:
        return np.add.reduce(cells)

    def dot(self, cells: Array, others: Array) -> Array:
        return cells.dot(others)

    def overall(self, per_task: Array) -> Array:
        return per_task

    def share(self, counts: Array) -> Array:
        return float(counts > 0)

    def read(self, state: Tensor) -> Array:
        return NumpyOps.view(state).ravel().tolist()

    def take(self, cells: Array) -> Array:
        return cells[self.places]

    def put(self, anchors: Array) -> Array:
        cells = np.zeros(len(self.h), self.h.dtype)
        cells[self.places] = anchors
        return cells

    def mean_weights(self, divisor: Array = 1.0) -> Array:
        weights = np.empty(len(self.places), self.h.dtype)
        weights.fill(self.paired and 1 / (self.n_pos * divisor))
        return weights

    def weighted(self, values: Array, weights: Array) -> Array:
        return values.dot(weights)

    def keys(self) -> Array:
        return self.take(self.index) if self.paired else np.full(len(self.places), -1)

    def differences(self, anchors: Array, part: slice) -> Array:
        return anchors[part, None] - self.h

    def across(self, matrices: tuple[Array, Array], cells: Array, part: slice) -> tuple[Array, Array]:
        return matrices[0].dot(cells), matrices[1].dot(cells)

    def down(self, matrix: Array, anchors: Array, part: slice) -> Array:
        return anchors[part].dot(matrix)


class Listed(Batch):
    xp = NumpyOps

    def __init__(self, scores: Array, positive: Array, negative: Array, index: Array | None) -> None:
        self._ones = np.ones(scores.shape[-1], scores.dtype)
        super().__init__(scores, positive, negative, index)
        self.places = np.flatnonzero(positive)
        self.task = self.places // scores.shape[-1]

    def total(self, cells: Array) -> Array:
        return cells.dot(self._ones)[..., None]  # NumPy's own sum is slow on many short rows

    def take(self, cells: Array) -> Array:
        return cells.take(self.places)

    def put(self, anchors: Array) -> Array:
        cells = np.zeros(self.h.size, self.h.dtype)
        cells[self.places] = anchors
        return cells.reshape(self.h.shape)

    def spread(self, per_task: Array) -> Array:
        return per_task.take(self.task)

    def grid(self, anchors: Array) -> Array:
        return self.put(anchors)

    def ungrid(self, rows: Array) -> Array:
        return self.take(rows)

    def keys(self) -> Array:
        index: Any = self.index
        tasks, rows = self.h.shape
        keys = index[self.places - self.task * rows] * tasks + self.task
        return np.where(self.spread(self.paired) > 0, keys, -1)

    def differences(self, anchors: Array, part: slice) -> Array:
        rows = self.h.take(self.task[part], 0)
        return np.subtract(anchors[part, None], rows, out=rows)

    def across(self, matrices: tuple[Array, Array], cells: Array, part: slice) -> tuple[Array, Array]:
        weights = cells.take(self.task[part], 0)
        return np.vecdot(matrices[0], weights), np.vecdot(matrices[1], weights)

    def down(self, matrix: Array, anchors: Array, part: slice) -> Array:
        # A bag of embeddings is a weighted sum of runs of rows, which NumPy has no quick form of.
        starts = self.task[part].searchsorted(np.arange(len(self.h)))
        rows, weights = np.arange(len(matrix)), anchors[part].astype(matrix.dtype, copy=False)
        arguments = [torch.from_numpy(x) for x in (matrix, rows, starts, weights)]
        return torch.embedding_bag(*arguments[:3], per_sample_weights=arguments[3])[0].numpy()  # type: ignore[call-overload]
