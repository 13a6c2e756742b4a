"""From one task's raw scores to probabilities and to yes or no.

The log-odds are a rising, piecewise-linear function of the score. With few positives it has one piece,
which is Platt scaling. With more it may bend, as the outputs of AUC losses need, since those losses fix
the order of the scores and not their spacing. Unlike isotonic regression it is nowhere flat, so the
probabilities rank the rows as the scores do.
"""

from itertools import pairwise
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator

from aucraft.config import Positive, Record
from aucraft.metrics._curves import count
from aucraft.metrics._inputs import Task, Tasks

_MAX_PIECES = 6
_ROWS_A_PIECE = 12  # of the rarer class
_LEAST_RISE = 1e-3  # keeps the order where validation saw no signal, or a reversed one
_BEND = 1.5  # the prior deviation, in log-odds, of a piece's rise from the straight line's


class Calibration(Record):
    """A fitted map from scores to probabilities, and a threshold on the raw score."""

    knots: tuple[float, ...]
    """The scores at which the pieces start and end, rising."""
    rises: tuple[Positive, ...]
    """What the log-odds gain over each piece."""
    intercept: float
    """The log-odds at the first knot."""
    threshold: float
    """Scores above this are predicted positive."""
    rule: Literal["best-f1", "even-odds"] = "best-f1"
    """How the threshold was picked."""
    informed: bool = True
    """False if validation lacked a class, which leaves a flat probability and a guessed threshold."""

    @model_validator(mode="after")
    def _pieces_fit_together(self) -> Self:
        if not self.rises or len(self.knots) != len(self.rises) + 1:
            raise ValueError("a calibration needs at least one rise, and one more knot than rises")
        if any(low >= high for low, high in pairwise(self.knots)):
            raise ValueError("a calibration's knots must rise")
        return self

    @classmethod
    def fit(cls, labels: ArrayLike, scores: ArrayLike, *, prior: float | None = None) -> Self:
        """Fit on held-out rows. Rows with a NaN label are skipped.

        If a class is absent, every probability is close to `prior` (the training rows' positive rate;
        by default the smoothed rate of these rows), and only a score beyond all those seen gets the
        absent class.
        """
        labels, scores = np.ravel(labels).astype(np.float64), np.ravel(scores).astype(np.float64)
        known = ~np.isnan(labels)
        task = Tasks(labels[known], _finite(scores[known])).only("Calibration")
        if not task.defined:
            return cls._uninformed(task, _finite(scores[~np.isnan(scores)]), prior)
        knots = _knots(task)
        intercept, *rises = _fit_curve(task, knots)
        return cls(knots=tuple(knots), rises=tuple(rises), intercept=intercept, threshold=_best_f1(task))

    @classmethod
    def _uninformed(cls, task: Task, scores: np.ndarray, prior: float | None) -> Self:
        positives, negatives = len(task.positives), len(task.negatives)
        rate = (positives + 1) / (positives + negatives + 2) if prior is None else prior
        rate = min(max(rate, 1e-6), 1 - 1e-6)
        low, high = _span(scores if len(scores) else np.zeros(1))
        return cls(
            knots=(low, high),
            rises=(_LEAST_RISE,),
            intercept=np.log(rate / (1 - rate)),
            threshold=low if positives else high,
            informed=False,
        )

    def at_even_odds(self) -> Self:
        """With the threshold moved to a probability of one half, if the scores come anywhere near it."""
        from scipy.optimize import brentq

        reach = 10 * (self.knots[-1] - self.knots[0])
        ends = self.knots[0] - reach, self.knots[-1] + reach
        if not self.informed or not self.probability(ends[0]) < 0.5 < self.probability(ends[1]):
            return self
        return self.replace(
            threshold=brentq(lambda score: self.probability(score) - 0.5, *ends), rule="even-odds"
        )

    def probability(self, scores: ArrayLike) -> np.ndarray:
        """The chance of a positive at each score. A higher score never gets less; NaN stays NaN."""
        ramps = _ramps(np.asarray(scores, dtype=np.float64), np.array(self.knots))
        # Added in a fixed order, not by a matrix product, whose rounding could depend on the other rows.
        odds = sum((rise * ramp for rise, ramp in zip(self.rises, ramps, strict=True)), self.intercept)
        return _sigmoid(np.asarray(odds))

    def predict(self, scores: ArrayLike) -> np.ndarray:
        """True where the score is above the threshold."""
        return np.asarray(scores, dtype=np.float64) > self.threshold


def _sigmoid(odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(odds, -700)))


def _finite(scores: np.ndarray) -> np.ndarray:
    """Infinite scores, moved just past the finite ones."""
    finite = scores[np.isfinite(scores)]
    return np.clip(scores, *_span(finite if len(finite) else np.zeros(1)))


def _span(scores: np.ndarray) -> tuple[float, float]:
    """Two numbers strictly around the scores."""
    low, high = float(scores.min()), float(scores.max())
    room = max((high - low) / 100 or 1.0, 1e-9 * max(-low, high))
    return low - room, high + room


def _knots(task: Task) -> np.ndarray:
    """Quantiles that weigh both classes alike, so that the pieces lie where the positives are."""
    sizes = np.array([len(task.positives), len(task.negatives)])
    scores = np.concatenate([task.positives, task.negatives])
    pieces = int(np.clip(sizes.min() // _ROWS_A_PIECE, 1, _MAX_PIECES))
    shares = np.linspace(0.03, 0.97, pieces + 1)
    knots = np.unique(np.quantile(scores, shares, weights=np.repeat(1 / sizes, sizes), method="inverted_cdf"))
    apart = np.diff(knots, prepend=-np.inf) > 1e-9 * np.abs(knots).max()  # by more than rounding noise
    knots = knots[apart]
    return knots if len(knots) > 1 else np.array(_span(scores))


def _ramps(scores: np.ndarray, knots: np.ndarray) -> list[np.ndarray]:
    """How far each score has come through each piece.

    The outer pieces go on, but only logarithmically: a wild score neither steers the fit nor gets certainty.
    """
    shares = [(scores - low) / (high - low) for low, high in pairwise(knots)]
    ramps = [np.clip(share, 0, 1) for share in shares]
    ramps[0] = ramps[0] + np.arcsinh(np.minimum(shares[0], 0))
    ramps[-1] = ramps[-1] + np.arcsinh(np.maximum(shares[-1] - 1, 0))
    return ramps


def _fit_curve(task: Task, knots: np.ndarray) -> np.ndarray:
    """The intercept and the rises: first a straight line, then pieces that are drawn towards it."""
    positives, negatives = len(task.positives), len(task.negatives)
    # Platt's targets stop short of 0 and 1, which keeps the slope finite when the classes are separable.
    targets = np.repeat([(positives + 1) / (positives + 2), 1 / (negatives + 2)], [positives, negatives])
    ramps = np.array(_ramps(np.concatenate([task.positives, task.negatives]), knots))
    widths = np.diff(knots) / (knots[-1] - knots[0])
    start = np.array([np.log(positives / negatives), _LEAST_RISE])
    line = _logistic((widths @ ramps)[None], targets, start, pull=1e-3)
    if len(widths) == 1:
        return line
    start = np.append(line[0], np.maximum(line[1] * widths, _LEAST_RISE))
    return _logistic(ramps, targets, start, pull=_BEND**-2)


def _logistic(ramps: np.ndarray, targets: np.ndarray, start: np.ndarray, pull: float) -> np.ndarray:
    """Logistic regression with positive slopes, each pulled towards its start."""
    from scipy.optimize import minimize  # slow to import, and prediction does without it

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        odds, moved = values[0] + values[1:] @ ramps, values[1:] - start[1:]
        errors = _sigmoid(odds) - targets
        loss = np.logaddexp(0, odds).sum() - targets @ odds + pull * (moved @ moved) / 2
        return loss, np.append(errors.sum(), ramps @ errors + pull * moved)

    bounds = [(None, None)] + [(_LEAST_RISE, None)] * len(ramps)
    return minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x


def _best_f1(task: Task) -> float:
    """Halfway between the last score that the best F1 flags and the next one down."""
    scores, true, false = count(task)
    best = int(np.argmax(true / (true + false + true[-1])))
    if best == len(scores) - 1:
        return _span(scores)[0]
    middle = (scores[best] + scores[best + 1]) / 2
    return float(middle if middle < scores[best] else scores[best + 1])
