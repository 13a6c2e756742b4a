"""Cross-entropy and its variants for imbalanced classes. All act on raw scores, a row at a time."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aucraft.errors import InputError
from aucraft.losses.arrays import Array, nonzero
from aucraft.losses.base import Loss
from aucraft.losses.batch import Batch
from aucraft.losses.limits import number
from aucraft.losses.surrogates import Logistic


class _Pointwise(Loss):
    needs_pairs = False

    def _cells(self, batch: Batch, margins: Array) -> tuple[Array, Array]:
        """Each cell's loss, and its slope, from the margins (2y - 1) z."""
        return Logistic()(batch.xp, margins)

    def _class_weights(self, batch: Batch) -> tuple[Array, Array]:
        return 1.0, 1.0

    def _formula(self, batch: Batch) -> tuple[Array, Array]:
        count = batch.n_pos + batch.n_neg
        each = batch.share(count) / nonzero(count)
        of_pos, of_neg = self._class_weights(batch)
        pos, neg = batch.pos * (each * of_pos), batch.neg * (each * of_neg)
        losses, slopes = self._cells(batch, batch.h * (batch.pos - batch.neg))
        return batch.weighted(losses, pos + neg), slopes * (pos - neg)


class CrossEntropy(_Pointwise):
    """`ce`: binary cross-entropy of logits, averaged within each task and then over tasks."""

    def __init__(self, *, labels: Any = None) -> None:
        super().__init__(labels)


class Focal(_Pointwise):
    """`focal`: -(1 - p)^power log p, with p the probability given to the true class.

    Reference: Lin, Goyal, Girshick, He and Dollar, ICCV 2017.
    """

    def __init__(self, *, power: float = 2.0, labels: Any = None) -> None:
        super().__init__(labels)
        self.power = number("power", power)

    def _cells(self, batch: Batch, margins: Array) -> tuple[Array, Array]:
        entropy, slope = Logistic()(batch.xp, margins)  # -log p, and p - 1
        focus = abs(slope) ** self.power
        return focus * entropy, focus * (slope - self.power * (1 + slope) * entropy)


class _Counted(_Pointwise):
    counts: Tensor
    """(2, tasks): the positives and the negatives in the training labels, at least 1 each."""

    def __init__(self, labels: Any, beta: float) -> None:
        if labels is None:
            raise InputError(
                f"{type(self).__name__} needs the class counts: create it with labels=the training labels."
            )
        super().__init__(labels)
        self.beta = number("beta", beta)

    def _read_labels(self, positive: Array, negative: Array) -> None:
        self._keep("counts", torch.from_numpy(np.maximum([positive.sum(0), negative.sum(0)], 1)))

    def _class_weights(self, batch: Batch) -> tuple[Array, Array]:
        # Each weight is in proportion to 1 / (1 - beta^n), and the two sum to 2.
        of_pos, of_neg = (batch.xp.expm1(n * math.log(self.beta)) for n in batch.read(self.counts))
        weight = batch.xp.cast(2 * of_neg / (of_pos + of_neg), batch.h)
        return weight, batch.xp.cast(2 * of_pos / (of_pos + of_neg), batch.h)


class ClassBalancedCrossEntropy(_Counted):
    """`cb-ce`: cross-entropy with class weights (1 - beta) / (1 - beta^count), scaled to sum to 2.

    Reference: Cui, Jia, Lin, Song and Belongie, CVPR 2019.
    """

    def __init__(self, *, beta: float = 0.9999, labels: Any = None) -> None:
        super().__init__(labels, beta)


class LDAM(_Counted):
    """`ldam`: log(1 + exp(-scale ((2y - 1) z - D))), with D = margin (rarer count / own count)^(1/4).

    After `defer_steps` training calls the classes get the weights of `cb-ce`. The paper's scale of 30 is for
    cosine logits, which lie in [-1, 1].

    Reference: Cao, Wei, Gaidon, Arechiga and Ma, NeurIPS 2019.
    """

    steps: Tensor

    def __init__(
        self,
        *,
        margin: float = 0.5,
        scale: float = 1.0,
        beta: float = 0.9999,
        defer_steps: int = 1000,
        labels: Any = None,
    ) -> None:
        super().__init__(labels, beta)
        self.margin, self.scale = number("margin", margin), number("scale", scale)
        self.defer_steps = int(number("defer_steps", defer_steps))
        self._keep("steps", torch.zeros(1, dtype=torch.int64))

    def _cells(self, batch: Batch, margins: Array) -> tuple[Array, Array]:
        n_pos, n_neg = batch.read(self.counts)
        rarer = (n_pos + n_neg - abs(n_pos - n_neg)) / 2
        for members, count in ((batch.pos, n_pos), (batch.neg, n_neg)):
            margins = margins - members * (self.margin * (rarer / count) ** 0.25)
        return Logistic(scale=self.scale)(batch.xp, margins)

    def _class_weights(self, batch: Batch) -> tuple[Array, Array]:
        steps = batch.xp.view(self.steps)
        if self.training:
            batch.write(self.steps, steps + 1)
        late = steps >= self.defer_steps
        of_pos, of_neg = super()._class_weights(batch)
        return batch.xp.where(late, of_pos, 1.0), batch.xp.where(late, of_neg, 1.0)
