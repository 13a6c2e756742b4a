"""Random forests and extra trees, grown by scikit-learn."""

import time
from typing import Any, Literal

import numpy as np

from aucraft.errors import InputError, suggest
from aucraft.trees.matrices import labelled, require_rows
from aucraft.trees.model import Trees
from aucraft.trees.packing import Linked, floor32, pack

_BATCH = 32  # trees for each thread at a time: scikit-learn's nodes take four times the memory of ours


def fit_forest(
    matrix: Any,
    labels: np.ndarray,
    *,
    trees: int = 300,
    kind: Literal["random", "extra"] = "random",
    seed: int = 0,
    threads: int = 1,
    deadline: float | None = None,
    **options: Any,
) -> Trees:
    """A forest that predicts the mean of its leaves' positive rates. Rows with a NaN label are skipped.

    `options` go to scikit-learn's classifier, whose defaults hold. Growing stops at `deadline`, a value of
    `time.monotonic()`, with at least one tree. The trees never depend on `threads` or on the clock.

    A mostly zero matrix is handed over sparse, where scikit-learn takes no NaN. There a missing value
    counts as lower than any in its column; otherwise each split learns which way to send it.
    """
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

    kinds = {"random": RandomForestClassifier, "extra": ExtraTreesClassifier}
    if kind not in kinds:
        raise InputError(f"Unknown kind of forest {kind!r}. {suggest(kind, kinds)}")
    if trees < 1 or threads < 1:
        raise InputError(f"A forest needs at least one tree and one thread, not {trees} and {threads}.")
    matrix, labels = labelled(matrix, labels)
    require_rows(labels)
    stand_ins = None
    if isinstance(matrix, np.ndarray):
        matrix = np.asfortranarray(matrix)  # a split reads one column at a time
    else:
        matrix = matrix.tocsc()
        stand_ins = _fill_missing(matrix)

    # Each tree draws its seed from this one generator, so the batches add up to a single forest.
    generator = np.random.RandomState(seed)
    grown: list[Linked] = []
    batch, started = threads if deadline is not None else _BATCH * threads, time.monotonic()
    while batch > 0 and len(grown) < trees:
        forest = kinds[kind](
            min(batch, trees - len(grown)), random_state=generator, n_jobs=threads, **options
        )
        forest.fit(matrix, labels)
        grown += [_linked(each.tree_, forest.classes_, stand_ins) for each in forest.estimators_]
        if deadline is not None:  # aim at half the time left, so that a slow batch still ends in time
            now = time.monotonic()
            turns = (deadline - now) * len(grown) / threads / max(now - started, 1e-6)
            batch = threads * int(np.clip(turns / 2, 1, _BATCH)) if now < deadline else 0
    return pack(grown, matrix.shape[1], averaged=True)


def _fill_missing(matrix: Any) -> np.ndarray:
    """Replace a CSC matrix's NaN in place, and return what stands for NaN in each column."""
    stand_ins = np.full(matrix.shape[1], -np.inf, np.float32)
    cells = np.flatnonzero(np.isnan(matrix.data))
    for column in np.unique(np.searchsorted(matrix.indptr, cells, "right") - 1):
        values = matrix.data[matrix.indptr[column] : matrix.indptr[column + 1]]
        low, high = float(np.nanmin(values, initial=0)), float(np.nanmax(values, initial=0))
        # Close by, or extra trees, which cut anywhere in the range, would do little but test for NaN.
        stand_ins[column] = max(low - ((high - low) / 8 or 1.0), float(np.finfo(np.float32).min))
        values[np.isnan(values)] = stand_ins[column]
    return stand_ins


def _linked(tree: Any, classes: np.ndarray, stand_ins: np.ndarray | None) -> Linked:
    feature, threshold = tree.feature.astype(np.int32), floor32(tree.threshold)
    if stand_ins is None:
        missing_left = tree.missing_go_to_left.astype(bool)
    else:
        # Where training met no NaN, it follows the majority, as in scikit-learn's own dense forests.
        stand_in, rows = stand_ins[np.maximum(feature, 0)], tree.n_node_samples
        larger_left = rows[tree.children_left] > rows[tree.children_right]
        missing_left = np.where(np.isinf(stand_in), larger_left, stand_in <= threshold)
    children = np.stack([tree.children_left, tree.children_right], axis=1).astype(np.int32)
    return Linked(children, feature, threshold, missing_left, tree.value[:, 0, classes == 1].sum(axis=1))
