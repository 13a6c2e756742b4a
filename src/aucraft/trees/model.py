"""Trees as flat arrays, and prediction from them.

The nodes of all trees lie in one breadth-first list that starts with the roots. The children of the
k-th split are then nodes `trees + 2k` and `trees + 2k + 1`, so no links are stored, and none can be wrong.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from aucraft.errors import InputError

FORMAT_VERSION = 1
_ARRAYS = {
    "header": ("int64",),  # format version, features, trees, 1 if the trees are averaged
    "feature": ("int16", "int32"),  # for each node; -1 at a leaf
    "threshold": ("float32",),  # for each split; a row goes left if its value is not above it
    "missing_left": ("bool",),  # for each split: where NaN goes
    "value": ("float64",),  # for each leaf
    "category_split": ("int32",),  # the splits that test a category instead
    "category_size": ("int32",),  # the bytes of each one's set
    "category_bits": ("uint8",),  # the sets, end to end: bit c is on if category c goes left
}
_PAIRS = 1 << 15  # (row, tree) pairs walked at a time
_CELLS = 1 << 21  # and at most this many of the matrix's cells
_STRIDE = 4  # levels between two sweeps for pairs that have reached a leaf


class _Nodes(NamedTuple):
    """The arrays spread out by node. A leaf is its own left child, and nothing goes right of it."""

    left: np.ndarray
    column: np.ndarray
    column_with_nan: np.ndarray
    threshold: np.ndarray
    leaf: np.ndarray
    value: np.ndarray
    set_start: np.ndarray
    set_size: np.ndarray  # in bits; 0 unless the node tests a category


class Trees:
    """A forest (the mean of its leaves) or a boosted model (their sum)."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = {name: np.asarray(array) for name, array in arrays.items()}
        if problem := _problem(self._arrays):
            raise InputError(f"The stored trees are damaged: {problem}. Restore the model, or fit it again.")
        _, self.features, self._count, self._averaged = self._arrays["header"].tolist()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], features: int) -> Self:
        """The trees that `to_arrays` stored, checked in full, for a matrix of `features` columns."""
        trees = cls(arrays)
        if trees.features != features:
            raise InputError(
                f"The stored trees read {trees.features} columns, but the model has {features}. "
                "Restore the model, or fit it again."
            )
        return trees

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: array.copy() for name, array in self._arrays.items()}

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._arrays,)  # a copy for another process leaves the working tables behind

    def predict(self, matrix: Any) -> np.ndarray:
        """A forest's probability, or a boosted model's raw margin, for each row of a dense or CSR matrix."""
        if matrix.ndim != 2 or matrix.shape[1] != self.features:
            raise InputError(f"The trees read {self.features} columns, not a matrix of shape {matrix.shape}.")
        scores = np.empty(matrix.shape[0])
        step = max(1, min(_PAIRS // self._count, _CELLS // self.features))
        for start in range(0, len(scores), step):
            block = matrix[start : start + step]
            block = np.ascontiguousarray(block.toarray() if hasattr(block, "toarray") else block, np.float32)
            scores[start : start + step] = self._leaves(block).sum(axis=1)
        return scores / self._count if self._averaged else scores

    def _leaves(self, block: np.ndarray) -> np.ndarray:
        """The value of the leaf that each row reaches in each tree."""
        nodes, column = self._nodes, self._nodes.column
        if np.isnan(block.min()):
            # NaN is above nothing, so it goes left. Splits that send it right read a copy with infinity.
            block, column = np.hstack([block, np.fmin(block, np.float32(np.inf))]), nodes.column_with_nan
        cells = block.ravel()
        at = np.tile(np.arange(self._count), len(block))
        row_start = np.repeat(np.arange(len(block)) * block.shape[1], self._count)
        pair, reached = np.arange(len(at)), np.empty_like(at)
        while len(at):
            for _ in range(_STRIDE):
                # The indices were checked once and for all, and "wrap" is NumPy's quickest way to take.
                values = cells.take(column.take(at, mode="wrap") + row_start, mode="wrap")
                right = values > nodes.threshold.take(at, mode="wrap")
                if len(nodes.set_size):
                    self._route_categories(at, values, right)
                at = nodes.left.take(at, mode="wrap")
                at += right
            done = nodes.leaf.take(at, mode="wrap")
            if np.count_nonzero(done) * 6 >= len(
                at
            ):  # dropping a few costs more than walking them on the spot
                reached[pair] = at
                going = np.flatnonzero(~done)
                at, row_start, pair = at.take(going), row_start.take(going), pair.take(going)
        return nodes.value.take(reached).reshape(len(block), self._count)

    def _route_categories(self, at: np.ndarray, values: np.ndarray, right: np.ndarray) -> None:
        """Overrule `right` at the splits that test a category. NaN and unknown codes go right."""
        sizes = self._nodes.set_size.take(at)
        tested = np.flatnonzero(sizes > 0)
        right[tested] = True
        codes = values.take(tested)
        tested = tested.compress((codes > -1) & (codes < sizes.take(tested)))
        bit = self._nodes.set_start.take(at.take(tested)) + values.take(tested).astype(np.intp)
        right[tested] = (self._arrays["category_bits"].take(bit >> 3) >> (bit & 7)) & 1 == 0

    @cached_property
    def _nodes(self) -> _Nodes:
        arrays = self._arrays
        leaf = arrays["feature"] < 0
        splits = np.flatnonzero(~leaf)
        left = np.arange(len(leaf))
        left[splits] = self._count + 2 * np.arange(len(splits))
        column = np.maximum(arrays["feature"], 0).astype(np.intp)
        column_with_nan = column.copy()
        column_with_nan[splits[~arrays["missing_left"]]] += self.features
        threshold, value = np.full(len(leaf), np.inf, np.float32), np.zeros(len(leaf))
        threshold[splits], value[leaf] = arrays["threshold"], arrays["value"]
        tests, bits = splits[arrays["category_split"]], 8 * arrays["category_size"].astype(np.intp)
        set_start, set_size = np.zeros((2, len(leaf) if len(tests) else 0), np.intp)
        set_start[tests], set_size[tests] = np.cumsum(bits) - bits, bits
        return _Nodes(left, column, column_with_nan, threshold, leaf, value, set_start, set_size)


def _problem(arrays: dict[str, np.ndarray]) -> str | None:
    """What would make prediction fail, loop or give NaN, if anything."""
    if arrays.keys() != _ARRAYS.keys():
        return f"the arrays {sorted(arrays.keys() ^ _ARRAYS.keys())} are missing or unknown"
    for name, types in _ARRAYS.items():
        if arrays[name].ndim != 1 or arrays[name].dtype.name not in types:
            return f"{name} is not a list of {types[-1]}"
    if len(arrays["header"]) != 4 or arrays["header"][0] != FORMAT_VERSION:
        return f"they are not in format {FORMAT_VERSION}"
    _, features, trees, averaged = arrays["header"].tolist()
    if features < 1 or trees < 1 or averaged not in (0, 1):
        return "the header is impossible"

    feature, splits = arrays["feature"], np.flatnonzero(arrays["feature"] >= 0)
    sizes = [len(arrays[name]) for name in ("feature", "value", "threshold", "missing_left")]
    if sizes != [trees + 2 * len(splits), trees + len(splits), len(splits), len(splits)]:
        return "the arrays' lengths do not agree"
    if feature.min() < -1 or int(feature.max()) >= features:
        return "a split reads a column that does not exist"
    if (splits >= trees + 2 * np.arange(len(splits))).any():
        return "a node comes after its children"
    if not (np.isfinite(arrays["threshold"]).all() and (np.abs(arrays["value"]) < 1e100).all()):
        return "a threshold or a leaf is not finite"

    tests, set_sizes = arrays["category_split"], arrays["category_size"]
    if len(tests) != len(set_sizes) or set_sizes.sum(dtype=np.int64) != len(arrays["category_bits"]):
        return "the sets of categories have the wrong lengths"
    if ((tests < 0) | (tests >= len(splits)) | (set_sizes < 1)).any():
        return "a set of categories is empty or belongs to no split"
    return None
