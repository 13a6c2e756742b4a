"""Running estimates for each positive of the training set, as SOAP and the partial-AUC losses keep them."""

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
        return Visit(batch, self.cells, self.estimates) if self._needs_index and self.training else None


class Visit:
    """The stored numbers of a batch's anchors.

    An anchor has none if its task lacks a class in this batch, or if it is no positive in the training labels
    (as under label augmentation). It then reads the last column, which stays 0: a first visit every time.
    """

    def __init__(self, batch: Batch, cells: Tensor, estimates: Tensor) -> None:
        xp = batch.xp
        self.batch, self.estimates = batch, estimates
        known, keys = xp.view(cells), batch.keys()
        self.shape = keys.shape
        slots = xp.count_below(known, keys.reshape(-1))
        found = (known[slots].reshape(self.shape) == keys) & (batch.spread(batch.paired) > 0)
        self.found, self.slots, self.groups = None, slots, None
        if batch.static or np.count_nonzero(found) < len(slots):
            self.found = found.reshape(-1)
            self.slots = xp.where(self.found, slots, len(known) - 1)
        self.old = xp.cast(xp.view(estimates)[:, self.slots], batch.h).reshape(len(estimates), *self.shape)

        # A positive that occurs several times is one group. Anchors without state are groups of one.
        if batch.static or self.found is not None or len(set(slots.tolist())) < len(slots):
            if self.found is not None:
                slots = xp.where(self.found, slots, xp.arange(len(slots), slots) + len(known))
            self.groups = xp.count_below(xp.sort(slots), slots)
            self.sizes = self._group_sums(xp.cast(slots >= 0, batch.h))

    def _group_sums(self, flat: Array) -> Array:
        return self.batch.xp.scatter_sum(flat, self.groups, len(flat))[self.groups]

    def mean(self, anchors: Array) -> Array:
        """Each entry replaced by the mean over the occurrences of its positive."""
        if self.groups is None:
            return anchors
        return (self._group_sums(anchors.reshape(-1)) / self.sizes).reshape(self.shape)

    def log_mean(self, logs: Array) -> Array:
        """`mean`, from logarithms to logarithms."""
        if self.groups is None:
            return logs
        xp, flat = self.batch.xp, logs.reshape(-1)
        peaks = xp.scatter_max(flat, self.groups, len(flat))[self.groups].reshape(self.shape)
        return peaks + xp.log(self.mean(xp.exp(logs - peaks)))

    def store(self, *rows: Array) -> None:
        new = self.batch.xp.stack(rows).reshape(len(rows), len(self.slots))
        if self.found is not None:
            new = self.batch.xp.where(self.found, new, 0.0)
        self.batch.write(self.estimates, new, self.slots)
