"""Whatever the caller holds, as checked NumPy columns: one for each task."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from aucraft.errors import InputError

Values: TypeAlias = Any  # a list, an array, a pandas object or a tensor
PerTask: TypeAlias = Any  # a float for 1-D input, an array with one value a column for 2-D input


class UndefinedMetricWarning(UserWarning):
    """A metric came out as NaN because the labels lack positives or negatives."""


@dataclass(frozen=True)
class Task:
    """One column's scores, by class and in row order. The weights are above zero."""

    positives: np.ndarray
    negatives: np.ndarray
    positive_weights: np.ndarray | None = None
    negative_weights: np.ndarray | None = None

    @property
    def defined(self) -> bool:
        return len(self.positives) > 0 and len(self.negatives) > 0


def as_numbers(values: Values, name: str) -> np.ndarray:
    """An array that orders the values as they were given: a type is only ever widened."""
    if hasattr(values, "detach"):  # a tensor, told by its methods so that torch is never imported
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()  # NumPy has no bfloat16
        values = values.numpy()
    elif isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype == object:
            if hasattr(values, "to_numpy"):  # pandas' NA is not a float
                array = values.astype("Float64").to_numpy(dtype=np.float64, na_value=np.nan)
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be numbers, in rows of one length: {error}.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"The {name} must be real numbers, not {array.dtype}. Convert them first.")
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _place(mask: np.ndarray) -> str:
    row, *column = np.argwhere(mask)[0]
    return f"row {row}, column {column[0]}" if column and mask.shape[1] > 1 else f"row {row}"


def _classes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the positives and of the negatives."""
    if labels.dtype == bool:
        return labels, ~labels
    positive, negative = labels == 1, labels == 0
    if not negative.any():
        negative = labels == -1
    if np.count_nonzero(positive) + np.count_nonzero(negative) < labels.size:
        other = ~(positive | negative | np.isnan(labels))
        if other.any():
            raise InputError(
                f"Labels must be bool, 0/1 or -1/+1, with NaN for a missing one, but {_place(other)} holds "
                f"{labels[other][0]:g}. The labels come first, then the scores."
            )
    return positive, negative


def _weights(sample_weight: Values, shape: tuple[int, ...]) -> np.ndarray:
    weights = as_numbers(sample_weight, "weights").astype(np.float64, copy=False)
    if weights.shape not in (shape, shape[:1], (shape[0], 1)):
        raise InputError(f"sample_weight has shape {weights.shape}. Give one for each of {shape[0]} rows.")
    weights = np.broadcast_to(weights[:, None] if weights.ndim == 1 else weights, shape)
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise InputError(f"Weights must be finite and not negative, but {_place(bad)} has {weights[bad][0]}.")
    return weights


class Tasks:
    """Checked input, which yields a `Task` for each column."""

    def __init__(self, labels: Values, scores: Values, sample_weight: Values | None = None) -> None:
        labels, scores = as_numbers(labels, "labels"), as_numbers(scores, "scores")
        shapes = f"Labels have shape {labels.shape} and scores {scores.shape}."
        if labels.ndim not in (1, 2) or scores.ndim not in (1, 2):
            raise InputError(f"{shapes} Both must be (rows,) or (rows, tasks).")
        self.flat = labels.ndim == 1 or scores.ndim == 1
        labels, scores = (array[:, None] if array.ndim == 1 else array for array in (labels, scores))
        if labels.shape != scores.shape:
            raise InputError(f"{shapes} Give one score for each label: that of the positive class.")
        if scores.size and np.isnan(scores.min()):
            raise InputError(
                f"The score in {_place(np.isnan(scores))} is NaN, which has no rank. "
                "Check whether the model diverged, or leave the row out."
            )
        self._scores = scores.view(np.uint8) if scores.dtype == bool else scores
        self._positive, self._negative = _classes(labels)
        self._weights = None
        if sample_weight is not None:
            self._weights = _weights(sample_weight, labels.shape)
            counted = self._weights > 0
            self._positive, self._negative = self._positive & counted, self._negative & counted

    def __len__(self) -> int:
        return self._scores.shape[1]

    def __iter__(self) -> Iterator[Task]:
        for column in range(len(self)):
            masks = self._positive[:, column], self._negative[:, column]
            arrays = [self._scores] if self._weights is None else [self._scores, self._weights]
            yield Task(*(array[:, column][mask] for array in arrays for mask in masks))

    def only(self, what: str) -> Task:
        if len(self) != 1:
            raise InputError(f"{what} takes one task, not {len(self)}. Call it for each column.")
        return next(iter(self))

    def shaped(self, values: Sequence[float] | np.ndarray) -> PerTask:
        return float(values[0]) if self.flat else np.array(values, dtype=np.float64)

    def warn_if_undefined(self, what: str, stacklevel: int = 3) -> None:
        absent = np.flatnonzero(~(self._positive.any(axis=0) & self._negative.any(axis=0)))
        if not len(absent):
            return
        listed = ", ".join(map(str, absent[:10])) + (", ..." if len(absent) > 10 else "")
        where = "" if self.flat else f" in column{'s' * (len(absent) > 1)} {listed}"
        message = f"{what} is NaN{where}: it needs both positive and negative labels."
        warnings.warn(message, UndefinedMetricWarning, stacklevel=stacklevel)
