"""A ranking reduced to the steps of its ROC curve, and the areas that follow from them.

Only the positives' distinct scores matter, so with rare positives the steps are few. Each class is
sorted apart, with no argsort, and one is searched in the other. Sums are float64 whatever the scores' type.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from aucraft.metrics._inputs import Task


def running_totals(scores: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The scores in rising order and, if weighted, the weight from each position to the top."""
    if weights is None:
        return np.sort(scores), None
    order = np.argsort(scores)
    return scores[order], np.append(np.cumsum(weights[order[::-1]])[::-1], 0.0)


def weight_from(ranked: tuple[np.ndarray, np.ndarray | None], positions: np.ndarray) -> np.ndarray:
    """The weight of the rows at or after each position in what `running_totals` gave."""
    scores, totals = ranked
    return (len(scores) - positions).astype(np.float64) if totals is None else totals[positions]


def distinct(rising: np.ndarray) -> np.ndarray:
    """The first position of each distinct value."""
    return np.flatnonzero(np.concatenate([[True], rising[1:] != rising[:-1]])[: len(rising)])


@dataclass(frozen=True)
class Steps:
    """One entry for each distinct positive score, highest first. A leading axis holds bootstrap rounds."""

    gained: np.ndarray  # the positives at this score
    above: np.ndarray  # the negatives above it
    through: np.ndarray  # the negatives above it or tied with it
    positives: float
    negatives: float

    @classmethod
    def of(cls, task: Task) -> Self:
        positives = running_totals(task.positives, task.positive_weights)
        negatives = running_totals(task.negatives, task.negative_weights)
        starts = distinct(positives[0])
        levels = positives[0][starts]
        found = weight_from(positives, starts)[::-1]
        return cls(
            gained=np.diff(found, prepend=0.0),
            above=weight_from(negatives, np.searchsorted(negatives[0], levels, "right"))[::-1],
            through=weight_from(negatives, np.searchsorted(negatives[0], levels, "left"))[::-1],
            positives=float(found[-1]),
            negatives=float(weight_from(negatives, np.array([0]))[0]),
        )

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return np.clip((self.gained * values).sum(axis=-1) / self.positives, 0.0, 1.0)

    def auroc(self) -> np.ndarray:
        # Counted in whole half-pairs and divided once, so that equal areas are equal floats.
        halves = (self.gained * (2 * self.negatives - self.above - self.through)).sum(axis=-1)
        return np.clip(halves / (2 * self.positives * self.negatives), 0.0, 1.0)

    def average_precision(self) -> np.ndarray:
        return self._mean(_precision(self.gained.cumsum(axis=-1), self.through))

    def pr_auc_trapezoid(self) -> np.ndarray:
        found = self.gained.cumsum(axis=-1)
        return self._mean((_precision(found - self.gained, self.above) + _precision(found, self.through)) / 2)

    def partial_auroc(self, max_fpr: float, min_tpr: float, standardized: bool) -> np.ndarray:
        # Each step is a straight piece of the curve. Add up the strips between it and FPR = max_fpr.
        rise = self.gained / self.positives
        height = np.clip(rise.cumsum(axis=-1) - min_tpr, 0.0, rise)
        run = (self.through - self.above) / self.negatives * _share(height, rise)
        narrow = max_fpr - self.through / self.negatives  # the strip's width at its top
        wide = np.maximum(narrow + run, 0.0)
        width = np.where(narrow >= 0, (narrow + wide) / 2, wide / 2 * _share(wide, run))
        area = (height * width).sum(axis=-1)
        best = max_fpr * (1 - min_tpr)
        if not standardized:
            return np.minimum(area, best)
        chance = max(max_fpr - min_tpr, 0.0) ** 2 / 2
        return np.clip((1 + (area - chance) / (best - chance)) / 2, 0.0, 1.0)


def _share(part: np.ndarray, whole: np.ndarray, empty: float = 0.0) -> np.ndarray:
    return np.divide(part, whole, out=np.full(part.shape, empty), where=whole > 0)


def _precision(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    return _share(true, true + false, empty=1.0)
