"""Curves, and what the top of a ranking holds."""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from aucraft.errors import InputError
from aucraft.metrics._inputs import PerTask, Task, Tasks, Values
from aucraft.metrics._steps import distinct, running_totals, weight_from


class RocCurve(NamedTuple):
    fpr: np.ndarray
    tpr: np.ndarray
    thresholds: np.ndarray


class PrecisionRecallCurve(NamedTuple):
    precision: np.ndarray
    recall: np.ndarray
    thresholds: np.ndarray


class Counts(NamedTuple):
    """Each distinct score, highest first, with the positives and negatives at or above it."""

    scores: np.ndarray
    true: np.ndarray
    false: np.ndarray


def count(task: Task) -> Counts:
    positives = running_totals(task.positives, task.positive_weights)
    negatives = running_totals(task.negatives, task.negative_weights)
    merged = np.sort(np.concatenate([positives[0], negatives[0]]), kind="stable")  # merges two sorted runs
    levels = merged[distinct(merged)]
    true, false = (weight_from(each, np.searchsorted(each[0], levels)) for each in (positives, negatives))
    return Counts(levels[::-1].astype(np.float64), true[::-1], false[::-1])


def _rate(counts: np.ndarray) -> np.ndarray:
    return counts / counts[-1] if counts.any() else np.full(len(counts), np.nan)


def roc_curve(labels: Values, scores: Values, *, sample_weight: Values | None = None) -> RocCurve:
    """The rates at which rows scoring at or above each distinct score are flagged, for one task.

    The curve starts at (0, 0) with an infinite threshold, as scikit-learn's does, and drops no points.

    >>> roc_curve([0, 1, 0], [1, 2, 3]).fpr.tolist()
    [0.0, 0.5, 0.5, 1.0]
    """
    tasks = Tasks(labels, scores, sample_weight)
    levels, true, false = count(tasks.only("roc_curve"))
    tasks.warn_if_undefined("Part of the ROC curve")
    return RocCurve(_rate(np.append(0.0, false)), _rate(np.append(0.0, true)), np.append(np.inf, levels))


def precision_recall_curve(
    labels: Values, scores: Values, *, sample_weight: Values | None = None
) -> PrecisionRecallCurve:
    """Precision and recall at each distinct score, for one task.

    As in scikit-learn, the thresholds rise, and a last point (precision 1, recall 0) has none.

    >>> precision_recall_curve([1, 0, 1], [1, 2, 3]).recall.tolist()
    [1.0, 0.5, 0.5, 0.0]
    """
    tasks = Tasks(labels, scores, sample_weight)
    task = tasks.only("precision_recall_curve")
    tasks.warn_if_undefined("Part of the precision-recall curve")
    levels, true, false = count(task)
    precision = np.append(1.0, true / (true + false)) * (1.0 if task.defined else np.nan)
    return PrecisionRecallCurve(precision[::-1], _rate(np.append(0.0, true))[::-1], levels[::-1])


def _top(tasks: Tasks, k: float) -> tuple[np.ndarray, np.ndarray]:
    """Each task's positive rate among its top `k`, and among all its rows."""
    whole = isinstance(k, Integral)
    if not (k >= 1 if whole else 0 < k <= 1):
        raise InputError(f"k must be a number of rows (an int from 1) or a share (a float up to 1), not {k}.")
    rates = np.full((2, len(tasks)), np.nan)
    for column, task in enumerate(tasks):
        if task.defined:
            _, true, false = count(task)
            rows = true + false
            taken = min(k, rows[-1]) if whole else k * rows[-1]
            # Interpolating gives the mean over every way to break a tie at the cut.
            found = np.interp(taken, np.append(0.0, rows), np.append(0.0, true))
            rates[:, column] = min(found / taken, 1.0), true[-1] / rows[-1]
    return rates[0], rates[1]


def precision_at_k(
    labels: Values, scores: Values, k: float, *, sample_weight: Values | None = None
) -> PerTask:
    """The share of positives among the `k` labelled rows that score highest.

    An int `k` counts rows (or weight), and takes all rows if there are fewer. A float is a share of
    the rows. Rows that the cut passes through, tied ones included, count in proportion, so the order
    of the rows never matters. The other arguments are as in `auroc`.

    >>> precision_at_k([1, 0, 1, 0], [9, 5, 5, 1], 2)
    0.75
    """
    tasks = Tasks(labels, scores, sample_weight)
    top, _ = _top(tasks, k)
    tasks.warn_if_undefined("Precision at k")
    return tasks.shaped(top)


def enrichment_at_k(
    labels: Values, scores: Values, k: float, *, sample_weight: Values | None = None
) -> PerTask:
    """`precision_at_k` over the positive rate. `k=0.01` gives virtual screening's EF 1%.

    >>> enrichment_at_k([1, 0, 0, 0], [9, 5, 5, 1], 0.25)
    4.0
    """
    tasks = Tasks(labels, scores, sample_weight)
    top, overall = _top(tasks, k)
    tasks.warn_if_undefined("Enrichment at k")
    return tasks.shaped(top / overall)
