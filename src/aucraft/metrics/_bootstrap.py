"""The stratified bootstrap: each class is resampled apart, so every round has both."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from aucraft.errors import InputError
from aucraft.metrics._areas import auroc, average_precision, partial_area, partial_auroc, pr_auc_trapezoid
from aucraft.metrics._estimates import Comparison, Interval, fields, tail
from aucraft.metrics._inputs import Task, Tasks, Values
from aucraft.metrics._steps import Steps

Metric = Callable[..., Any]
_BLOCK = 1 << 15  # numbers drawn at a time: a block's arrays stay in the processor's cache


def _area(metric: Metric, options: dict[str, Any]) -> Callable[[Steps], np.ndarray] | None:
    """The form of `metric` that works on steps, if it has one."""
    if metric is partial_auroc:
        return partial_area(**options)
    areas: dict[Metric, Callable[[Steps], np.ndarray]] = {
        auroc: Steps.auroc,
        average_precision: Steps.average_precision,
        pr_auc_trapezoid: Steps.pr_auc_trapezoid,
    }
    return None if options else areas.get(metric)


class _Strata:
    """A task's rows, grouped so that the rows of a group are alike to every area.

    Positives are alike if they tie, negatives if they fall between the same two positives. A round then
    needs only a count for each group, and nothing is sorted again.
    """

    def __init__(self, task: Task) -> None:
        self.steps = steps = Steps.of(task)
        self.edges = np.unique(np.concatenate([[0, steps.negatives], steps.above, steps.through]))
        self.sizes = steps.gained.astype(np.intp), np.diff(self.edges).astype(np.intp)
        self._above, self._through = (np.searchsorted(self.edges, at) for at in (steps.above, steps.through))

    def groups(self, task: Task) -> list[np.ndarray]:
        """The group of each positive and of each negative, in row order."""
        found = []
        for scores, sizes in zip((task.positives, task.negatives), self.sizes, strict=True):
            found.append(np.empty(len(scores), np.intp))
            found[-1][np.argsort(scores)[::-1]] = np.repeat(np.arange(len(sizes)), sizes)
        return found

    def resampled(self, positives: np.ndarray, negatives: np.ndarray) -> Steps:
        """The steps of several rounds, from their `(rounds, groups)` counts."""
        passed = np.zeros((len(negatives), len(self.edges)))
        np.cumsum(negatives, axis=1, out=passed[:, 1:])
        above, through = passed.take(self._above, axis=1), passed.take(self._through, axis=1)
        return Steps(positives.astype(np.float64), above, through, self.steps.positives, self.steps.negatives)


def _blocks(rounds: int, numbers: int) -> Iterator[int]:
    size = max(1, _BLOCK // numbers)
    return (min(size, rounds - start) for start in range(0, rounds, size))


def _tally(groups: np.ndarray, width: int) -> np.ndarray:
    """How often each group occurs in each row of `groups`."""
    offsets = np.arange(len(groups))[:, None] * width
    return np.bincount((groups + offsets).ravel(), minlength=len(groups) * width).reshape(-1, width)


def _draw(sizes: np.ndarray, rounds: int, rng: np.random.Generator) -> np.ndarray:
    """The counts by group of `rounds` resamples. A count costs about as much to draw as eight rows."""
    rows = int(sizes.sum())
    if rows > 8 * len(sizes):
        return rng.multinomial(rows, sizes / rows, size=rounds)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return _tally(groups.take(rng.integers(rows, size=(rounds, rows))), len(sizes))


def _call(metric: Metric, task: Task, picks: list[Any], options: dict[str, Any]) -> float:
    """`metric` on the picked positives and negatives."""
    positives, negatives = task.positives[picks[0]], task.negatives[picks[1]]
    if task.positive_weights is not None and task.negative_weights is not None:
        weights = np.concatenate([task.positive_weights[picks[0]], task.negative_weights[picks[1]]])
        options = {**options, "sample_weight": weights}
    labels = np.repeat([1, 0], [len(positives), len(negatives)])
    return float(metric(labels, np.concatenate([positives, negatives]), **options))


def _replicates(
    models: list[Task], metric: Metric, options: dict[str, Any], rounds: int, seed: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each model's value on the data, and its `rounds` values on resamples that all models share."""
    if rounds < 2:
        raise InputError(f"rounds must be at least 2, not {rounds}. The default of 1000 suits most uses.")
    rng = np.random.default_rng(seed)
    counts = len(models[0].positives), len(models[0].negatives)
    area = _area(metric, options) if models[0].positive_weights is None else None
    if area is None:
        values = [_call(metric, task, [slice(None)] * 2, options) for task in models]
        draws = ([rng.integers(rows, size=rows) for rows in counts] for _ in range(rounds))
        table = [[_call(metric, task, picks, options) for task in models] for picks in draws]
        return np.array(values), np.array(table).T

    strata = [_Strata(task) for task in models]
    blocks = []
    if len(models) == 1:
        only = strata[0]
        for size in _blocks(rounds, sum(map(len, only.sizes))):
            blocks.append([area(only.resampled(*(_draw(sizes, size, rng) for sizes in only.sizes)))])
    else:  # the models group the rows differently, so the rows themselves are drawn
        groups = [each.groups(task) for each, task in zip(strata, models, strict=True)]
        for size in _blocks(rounds, sum(counts)):
            picks = [rng.integers(rows, size=(size, rows)) for rows in counts]
            blocks.append([])
            for each, own in zip(strata, groups, strict=True):
                tallies = (_tally(own[side].take(picks[side]), len(each.sizes[side])) for side in (0, 1))
                blocks[-1].append(area(each.resampled(*tallies)))
    return np.array([area(each.steps) for each in strata]), np.concatenate(blocks, axis=1)


def bootstrap_interval(
    labels: Values,
    scores: Values,
    *,
    metric: Metric = average_precision,
    rounds: int = 1000,
    confidence: float = 0.95,
    seed: int | None = 0,
    sample_weight: Values | None = None,
    **options: Any,
) -> Interval:
    """A metric with the percentile interval of a stratified bootstrap.

    Args:
        metric: Any function of `(labels, scores)`. This module's four areas, unweighted, are resampled
            without sorting again, at a cost that grows with the positives and not with the rows.
        rounds: The number of resamples.
        seed: The same seed gives the same interval. None draws afresh.
        sample_weight: A resampled row keeps its weight.
        **options: Passed to `metric`, such as `max_fpr=0.1`.

    >>> value, low, high = bootstrap_interval([0, 1, 0, 1] * 25, range(100))
    >>> low < value < high
    True
    """
    cut, tasks = tail(confidence), Tasks(labels, scores, sample_weight)
    tasks.warn_if_undefined("The metric")

    def interval(task: Task) -> tuple[float, ...]:
        values, replicates = _replicates([task], metric, options, rounds, seed)
        return values[0], *np.quantile(replicates[0], [cut, 1 - cut])

    return Interval(*fields(tasks, [interval(task) if task.defined else None for task in tasks], 3))


def bootstrap_test(
    labels: Values,
    scores_a: Values,
    scores_b: Values,
    *,
    metric: Metric = average_precision,
    rounds: int = 1000,
    confidence: float = 0.95,
    seed: int | None = 0,
    sample_weight: Values | None = None,
    **options: Any,
) -> Comparison:
    """A paired test of two models on the same rows: both are scored on the same resamples.

    The difference is a's minus b's. The p-value is twice the share of rounds on the rarer side of zero,
    and never below `2 / (rounds + 1)`. The arguments are as in `bootstrap_interval`.

    >>> bootstrap_test([0, 1, 0, 1], [1, 2, 3, 4], [10, 20, 30, 40]).p_value
    1.0
    """
    cut = tail(confidence)
    first, second = Tasks(labels, scores_a, sample_weight), Tasks(labels, scores_b, sample_weight)
    first.warn_if_undefined("The difference")

    def test(a: Task, b: Task) -> tuple[float, ...]:
        values, replicates = _replicates([a, b], metric, options, rounds, seed)
        if min(len(a.positives), len(a.negatives)) < 2:  # one row resamples to itself, which is no evidence
            return values[0] - values[1], np.nan, np.nan, 1.0
        gaps = (replicates[0] - replicates[1]).round(12)  # so that rounding cannot turn a tie into a win
        rarer = min(np.count_nonzero(gaps <= 0), np.count_nonzero(gaps >= 0))
        p_value = min(1.0, 2 * (rarer + 1) / (rounds + 1))
        return values[0] - values[1], *np.quantile(gaps, [cut, 1 - cut]), p_value

    rows = [test(a, b) if a.defined else None for a, b in zip(first, second, strict=True)]
    return Comparison(*fields(first, rows, 4))
