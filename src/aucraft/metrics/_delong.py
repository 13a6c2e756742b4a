"""DeLong's variance of AUROC, in O(n log n), for an interval and a paired test."""

import math

import numpy as np

from aucraft.metrics._estimates import Comparison, Interval, fields, normal_reach
from aucraft.metrics._inputs import Task, Tasks, Values
from aucraft.metrics._steps import Steps

_FEW = 20  # rows of a class, below which their own variance cannot be trusted


def _share_below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each score, the share of `others` that it beats, with a tie as one half."""
    others = np.sort(others)
    halves = np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")
    return halves / (2 * len(others))


def _placements(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Each positive's and each negative's share of rightly ordered pairs. Both average to the AUROC."""
    return _share_below(task.positives, task.negatives), 1 - _share_below(task.negatives, task.positives)


def _standard_error(positives: np.ndarray, negatives: np.ndarray) -> float:
    if min(len(positives), len(negatives)) < 2:
        return math.nan
    return math.sqrt(sum(each.var(ddof=1) / len(each) for each in (positives, negatives)))


def _score_bound(value: float, far: float, positives: int, negatives: int, reach: float) -> float:
    """The AUROC towards `far` from which `value` lies `reach` deviations, by Hanley and McNeil's variance."""
    near, others = value, (positives + negatives) / 2 - 1
    for _ in range(50):
        area = (near + far) / 2
        spread = 1 + others * ((1 - area) / (2 - area) + area / (1 + area))
        if (area - value) ** 2 <= reach**2 * area * (1 - area) * spread / (positives * negatives):
            near = area
        else:
            far = area
    return near


def _interval(task: Task, reach: float) -> tuple[float, ...]:
    positives, negatives = _placements(task)
    value, error = float(Steps.of(task).auroc()), _standard_error(positives, negatives)
    low = high = value
    if error > 0:
        odds, factor = value / (1 - value), math.exp(reach * error / (value * (1 - value)))
        low, high = odds / (odds + factor), odds / (odds + 1 / factor)
    if min(len(positives), len(negatives)) < _FEW or low == high:
        low = min(low, _score_bound(value, 0.0, len(positives), len(negatives), reach))
        high = max(high, _score_bound(value, 1.0, len(positives), len(negatives), reach))
    return value, low, high


def delong_interval(labels: Values, scores: Values, *, confidence: float = 0.95) -> Interval:
    """AUROC with DeLong's confidence interval. Labels and scores are as in `auroc`.

    The interval is taken on the logit scale, which keeps it inside [0, 1]. DeLong's variance is zero for
    a perfect or constant ranking, and often far too small for a class of under 20 rows. There the interval
    is widened to cover the score interval on Hanley and McNeil's variance, so it never claims certainty.

    >>> [round(end, 2) for end in delong_interval([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])]
    [0.89, 0.26, 0.99]
    """
    reach, tasks = normal_reach(confidence), Tasks(labels, scores)
    tasks.warn_if_undefined("AUROC")
    return Interval(*fields(tasks, [_interval(task, reach) if task.defined else None for task in tasks], 3))


def _test(first: Task, second: Task, reach: float) -> tuple[float, ...]:
    positives, negatives = (a - b for a, b in zip(_placements(first), _placements(second), strict=True))
    difference, error = float(positives.mean()), _standard_error(positives, negatives)
    if math.isnan(error):
        return difference, math.nan, math.nan, 1.0  # one row of a class is no evidence either way
    p_value = math.erfc(abs(difference) / error / math.sqrt(2)) if error else float(difference == 0)
    return difference, max(difference - reach * error, -1.0), min(difference + reach * error, 1.0), p_value


def delong_test(
    labels: Values, scores_a: Values, scores_b: Values, *, confidence: float = 0.95
) -> Comparison:
    """DeLong's paired test of two models' AUROC on the same rows. The difference is a's minus b's.

    >>> round(delong_test([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6], [1, 5, 4, 3, 2, 6]).p_value, 2)
    0.22
    """
    reach, first, second = normal_reach(confidence), Tasks(labels, scores_a), Tasks(labels, scores_b)
    first.warn_if_undefined("The difference in AUROC")
    rows = [_test(a, b, reach) if a.defined else None for a, b in zip(first, second, strict=True)]
    return Comparison(*fields(first, rows, 4))
