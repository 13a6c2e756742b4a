"""The figures that `fit` and `evaluate` report, from labels and scores."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aucraft import metrics
from aucraft.calibration import Calibration
from aucraft.metrics._curves import Counts, count
from aucraft.metrics._inputs import Tasks
from aucraft.report.results import Curve, MacroFigures, TargetFigures, ThresholdRow

_CURVE_POINTS = 120
_FEW_POSITIVES = 20
_RULES = {"best-f1": "Best F1 on validation", "even-odds": "More likely than not"}
_TOP_SHARES = (0.01, 0.05, 0.1)
_RECALLS = (0.5, 0.8, 0.9, 0.95)


def target_figures(
    labels: ArrayLike,
    scores: ArrayLike,
    calibration: Calibration,
    *,
    positive: str = "1",
    max_fpr: float = 0.3,
) -> TargetFigures:
    """One target's figures on the rows that have a label (0, 1 or NaN)."""
    labels, scores = np.ravel(labels).astype(np.float64), np.ravel(scores).astype(np.float64)
    known = ~np.isnan(labels)
    labels, scores = labels[known], scores[known]
    task = Tasks(labels, scores).only("target_figures")
    figures: dict[str, Any] = {
        "positive": positive,
        "rows": len(labels),
        "positives": len(task.positives),
        "max_fpr": max_fpr,
        "calibrated": calibration.informed,
        "threshold": calibration.threshold,
    }
    if not len(labels):
        return TargetFigures(**figures)

    counts = count(task)
    chosen = _threshold_row(_RULES[calibration.rule], calibration.threshold, counts, calibration, chosen=True)
    brier = np.mean((calibration.probability(scores) - (labels == 1)) ** 2)
    figures |= {"brier": brier, "precision": chosen.precision, "recall": chosen.recall}
    if not task.defined:
        return TargetFigures(**figures, thresholds=(chosen,))

    auroc = metrics.delong_interval(labels, scores)
    precision = _average_precision(labels, scores, len(task.positives))
    roc_curve, pr_curve = _curves(counts)
    return TargetFigures(
        **figures,
        auroc=auroc.value,
        auroc_interval=(auroc.low, auroc.high),
        average_precision=precision.value,
        average_precision_interval=(precision.low, precision.high),
        pr_auc_trapezoid=metrics.pr_auc_trapezoid(labels, scores),
        partial_auroc=metrics.partial_auroc(labels, scores, max_fpr=max_fpr),
        roc_curve=roc_curve,
        pr_curve=pr_curve,
        thresholds=_threshold_table(chosen, counts, calibration),
    )


def macro_figures(targets: Mapping[str, TargetFigures] | Iterable[TargetFigures]) -> MacroFigures:
    """The means over the targets that have both classes."""
    every = targets.values() if isinstance(targets, Mapping) else targets
    scored = [target for target in every if target.auroc is not None]
    names = MacroFigures.model_fields.keys() - {"targets"} if scored else ()
    means = {name: float(np.mean([getattr(target, name) for target in scored])) for name in names}
    return MacroFigures(targets=len(scored), **means)


def _average_precision(labels: np.ndarray, scores: np.ndarray, positives: int) -> metrics.Interval:
    # With many positives a round costs more, and the interval is too narrow for its last digits to matter.
    rounds = int(np.clip(5_000_000 // positives, 200, 1000))
    value, low, high = metrics.bootstrap_interval(labels, scores, rounds=rounds)
    if positives < _FEW_POSITIVES or high - low < 1e-9:
        # Resampling cannot show how a few positives, or flawless ones, might have differed.
        # Wilson's interval for a share of the positives can.
        pull = 1.96**2 / positives
        reach = math.sqrt(pull * value * (1 - value) + pull**2 / 4)
        low = min(low, (value + pull / 2 - reach) / (1 + pull))
        high = max(high, (value + pull / 2 + reach) / (1 + pull))
    return metrics.Interval(value, max(min(low, value), 0.0), min(max(high, value), 1.0))


def _curves(counts: Counts) -> tuple[Curve, Curve]:
    true, false = np.append(0.0, counts.true), np.append(0.0, counts.false)
    rise, run = np.diff(true), np.diff(false)
    turns = np.concatenate([[True], rise[1:] * run[:-1] != rise[:-1] * run[1:], [True]])
    roc = _thinned(false[turns] / false[-1], true[turns] / true[-1])

    # The precision at each gain of recall: drawn as steps, its area is the average precision.
    gains = np.flatnonzero(rise) + 1
    precision = true[gains] / (true[gains] + false[gains])
    return roc, _thinned(np.append(0.0, true[gains] / true[-1]), np.append(precision[0], precision))


def _thinned(x: np.ndarray, y: np.ndarray) -> Curve:
    """Points at even distances along the curve, with both ends of every long stretch."""
    if len(x) > _CURVE_POINTS:
        along = np.append(0.0, np.cumsum(np.hypot(np.diff(x), np.diff(y))))
        after = np.searchsorted(along, np.linspace(0, along[-1], _CURVE_POINTS))
        before = np.maximum(after - 1, 0)
        long = along[after] - along[before] > along[-1] / _CURVE_POINTS
        kept = np.unique(np.concatenate([after, before[long], [len(x) - 1]]))
        x, y = x[kept], y[kept]
    return Curve(x=x.round(4).tolist(), y=y.round(4).tolist())


def _threshold_row(
    rule: str, threshold: float, counts: Counts, calibration: Calibration, chosen: bool = False
) -> ThresholdRow:
    levels = np.count_nonzero(counts.scores > threshold)
    true, false = (int(counts.true[levels - 1]), int(counts.false[levels - 1])) if levels else (0, 0)
    return ThresholdRow(
        rule=rule,
        chosen=chosen,
        threshold=threshold,
        probability=float(calibration.probability(threshold)),
        flagged=true + false,
        found=true,
        precision=true / (true + false) if levels else None,
        recall=true / counts.true[-1] if counts.true[-1] else None,
        false_positive_rate=false / counts.false[-1] if counts.false[-1] else None,
    )


def _threshold_table(
    chosen: ThresholdRow, counts: Counts, calibration: Calibration
) -> tuple[ThresholdRow, ...]:
    """The chosen threshold among others that a user might want, strictest first."""
    flagged = counts.true + counts.false
    # The last level that each rule flags. Where rules agree, the later one gives the name.
    rules = {
        int(np.searchsorted(flagged, share * flagged[-1] + 0.5, "right")) - 1: f"Flag the top {share:.0%}"
        for share in reversed(_TOP_SHARES)
    }
    for recall in _RECALLS:
        rules[int(np.searchsorted(counts.true / counts.true[-1], recall))] = f"Find {recall:.0%} of positives"
    rows = [chosen]
    for level, rule in rules.items():
        if 0 <= level < len(flagged) - 1 and flagged[level] != chosen.flagged:
            threshold = (counts.scores[level] + counts.scores[level + 1]) / 2
            if np.isfinite(threshold):
                rows.append(_threshold_row(rule, threshold, counts, calibration))
    return tuple(sorted(rows, key=lambda row: row.flagged))
