"""Running estimates for each positive of the training set, as SOAP and the partial-AUC losses keep them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from aucraft.losses.arrays import Array
from aucraft.losses.base import Loss
from aucraft.losses.batch import Batch

_END = np.iinfo(np.int64).max


class RememberingLoss(Loss):
    """A loss with `_width` numbers for each positive cell of its labels, and none for any other cell."""

    _width: int
    cells: Tensor
    """The positive cells, as row * tasks + task in ascending order, and a last entry that matches none."""
    estimates: Tensor
    """(`_width`, cells), starting from 0."""

    def _read_labels(self, positive: Array, negative: Array) -> None:
        cells = np.append(np.flatnonzero(positive), _END)
        self._keep("cells", torch.from_numpy(cells))
        self._keep("estimates", torch.zeros(self._width, len(cells)))
        self._needs_index = True

    def _recall(self, batch: Batch) -> "Visit | None":
        """This batch's view of the state, or None if the batch's own estimate is to be used."""
        if not (self._needs_index and self.training):
            return None
        buffers: Any = self._buffers  # a module finds its attributes slowly
        return Visit(batch, buffers["cells"], buffers["estimates"])


class Visit:
    """The stored numbers of a batch's anchors.

    An anchor has none if its task lacks a class in this batch, or if it is no positive in the training labels
    (as under label augmentation). It then reads the last column, which stays 0: a first visit every time.
    """

    def __init__(self, batch: Batch, cells: Tensor, estimates: Tensor) -> None:
        xp = batch.xp
        self.batch, self.estimates = batch, estimates
        known, keys = xp.view(cells), batch.keys()
        slots = xp.count_below(known, keys)
        found = known[slots] == keys
        self.found = self.groups = None
        lost = batch.static or np.count_nonzero(found) < len(slots)
        if lost or len(set(slots.tolist())) < len(slots):
            # A positive that occurs several times is one group. Anchors without state are groups of one.
            names = slots.ravel()
            if lost:
                self.found, slots = found, xp.where(found, slots, len(known) - 1)
                names = xp.where(found.ravel(), names, xp.arange(len(names), names) + len(known))
            self.groups = xp.count_below(xp.sort(names), names)
            self.sizes = self._group_sums(xp.cast(slots >= 0, batch.h))
        self.slots = slots
        self.old = xp.cast(xp.columns(xp.view(estimates), slots), batch.h)

    def _group_sums(self, anchors: Array) -> Array:
        flat = anchors.ravel()
        return self.batch.xp.scatter_sum(flat, self.groups, len(flat))[self.groups].reshape(anchors.shape)

    def mean(self, anchors: Array) -> Array:
        """Each entry replaced by the mean over the occurrences of its positive."""
        return anchors if self.groups is None else self._group_sums(anchors) / self.sizes

    def log_mean(self, logs: Array) -> Array:
        """`mean`, from logarithms to logarithms."""
        if self.groups is None:
            return logs
        xp, flat = self.batch.xp, logs.ravel()
        peaks = xp.scatter_max(flat, self.groups, len(flat))[self.groups].reshape(logs.shape)
        return peaks + xp.log(self.mean(xp.exp(logs - peaks)))

    def store(self, *rows: Array) -> None:
        if self.found is not None:
            rows = tuple(self.batch.xp.where(self.found, row, 0.0) for row in rows)
        self.batch.write(self.estimates, rows, self.slots)
