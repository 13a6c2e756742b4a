"""Intervals and paired tests on the scores of folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float
    p_value: float
    """Against a true mean of zero, adjusted as the interval is."""

    @property
    def clear(self) -> bool:
        return self.low > 0 or self.high < 0


def estimate(values: Sequence[float] | np.ndarray, *, overlap: float = 0.0, comparisons: int = 1) -> Estimate:
    """The mean of two or more values, with a t interval.

    Folds share training rows, so their scores vary less than those of fresh data would. `overlap`, the ratio
    of held-out rows to the rest, widens the interval for that (Nadeau and Bengio's corrected t-test). The
    intervals of `comparisons` such estimates all hold together 95% of the time (Bonferroni).
    """
    count, mean = len(values), float(np.mean(values))
    error = float(np.sqrt(np.var(values, ddof=1) * (1 / count + overlap)))
    reach = float(stats.t.isf(ALPHA / (2 * comparisons), count - 1)) * error
    p_value = 2 * comparisons * stats.t.sf(abs(mean) / error, count - 1) if error else mean == 0
    return Estimate(mean, mean - reach, mean + reach, min(1.0, float(p_value)))


def differences(scores: dict[str, list[float]], baseline: str) -> dict[str, Estimate]:
    """Each method's paired difference from the baseline, over the folds of one cross-validation."""
    overlap = 1 / (len(scores[baseline]) - 1)
    return {
        name: estimate(np.subtract(values, scores[baseline]), overlap=overlap, comparisons=len(scores) - 1)
        for name, values in scores.items()
        if name != baseline
    }
