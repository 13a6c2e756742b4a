"""What intervals and paired tests return, and the checks that they share."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from aucraft.errors import InputError
from aucraft.metrics._inputs import PerTask, Tasks


class Interval(NamedTuple):
    """A metric and the ends of its confidence interval: floats, or one a column for 2-D input."""

    value: PerTask
    low: PerTask
    high: PerTask


class Comparison(NamedTuple):
    """The first model's metric minus the second's, its interval, and the two-sided p-value."""

    difference: PerTask
    low: PerTask
    high: PerTask
    p_value: PerTask


def tail(confidence: float) -> float:
    """The probability that an interval leaves out on each side."""
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence}.")
    return (1 - confidence) / 2


def normal_reach(confidence: float) -> float:
    """How many standard errors an interval reaches to each side."""
    return -NormalDist().inv_cdf(tail(confidence))


def fields(tasks: Tasks, rows: list[tuple[float, ...] | None], width: int) -> list[PerTask]:
    """One tuple a task (None if undefined), turned into one value a field."""
    table = np.array([row or (np.nan,) * width for row in rows]).reshape(len(rows), width)
    return [tasks.shaped(column) for column in table.T]
