"""The training matrix in the form that the libraries fit fastest."""

from typing import Any

import numpy as np

from aucraft.errors import InputError

_SPARSE_BELOW = 0.12  # the share of cells that are not zero
_SPARSE_FROM = 100  # columns
_CELLS = 1 << 20  # converted at a time


def labelled(matrix: Any, labels: np.ndarray) -> tuple[Any, np.ndarray]:
    """The rows that have a label, in float32: as CSR if they are wide and mostly zero, otherwise dense."""
    from scipy import sparse

    labels = np.asarray(labels, dtype=np.float32).ravel()
    if matrix.ndim != 2 or matrix.shape[0] != len(labels) or not matrix.shape[1]:
        raise InputError(f"Trees need a row for each of {len(labels)} labels, not the shape {matrix.shape}.")
    rows = np.flatnonzero(~np.isnan(labels))
    labels = (labels[rows] > 0).astype(np.float32)
    if sparse.issparse(matrix):
        return sparse.csr_matrix(matrix, dtype=np.float32)[rows], labels
    sample = matrix[rows[:: len(rows) // 200 + 1]]
    if matrix.shape[1] < _SPARSE_FROM or np.count_nonzero(sample) >= _SPARSE_BELOW * sample.size:
        return np.asarray(matrix if len(rows) == len(matrix) else matrix[rows], dtype=np.float32), labels

    # By hand and by blocks: SciPy's own conversion is several times slower, and needs far more memory.
    width, values, columns, counts = matrix.shape[1], [], [], [np.zeros(1, np.intp)]
    step = max(1, _CELLS // width)
    for start in range(0, len(rows), step):
        block = matrix[rows[start : start + step]]
        cells = np.flatnonzero(block != 0)
        values.append(block.take(cells).astype(np.float32, copy=False))
        columns.append((cells % width).astype(np.int32))
        counts.append(np.bincount(cells // width, minlength=len(block)))
    parts = np.concatenate(values), np.concatenate(columns), np.concatenate(counts).cumsum()
    return sparse.csr_matrix(parts, shape=(len(rows), width)), labels


def require_rows(labels: np.ndarray) -> None:
    if not len(labels):
        raise InputError("Trees need labelled rows, and every label is missing. Check the target column.")
