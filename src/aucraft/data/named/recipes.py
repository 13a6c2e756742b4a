"""The papers' splits and imbalance recipes. Each gives every row's part, or None to leave the row out.

Draws come from NumPy's legacy generator with fixed seeds: its streams never change between versions, and
--seed must not move a published split.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import RandomState

from aucraft.data.named.entry import NamedSet
from aucraft.data.source import Source

_MOLECULEX_SEED = 122


def stratified_share(strata: np.ndarray, one_in: int) -> np.ndarray:
    """A fixed mask over one row in `one_in` of each stratum, rounded down."""
    chosen = np.zeros(len(strata), bool)
    random = RandomState(0)
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        chosen[random.permutation(rows)[: len(rows) // one_in]] = True
    return chosen


def _given(source: Source, entry: NamedSet) -> np.ndarray:
    return source.frame["split"].to_numpy(object, copy=True)


def _named(rows: int, valid: np.ndarray, test: np.ndarray) -> np.ndarray:
    split = np.full(rows, "train", object)
    split[valid], split[test] = "valid", "test"
    return split


def _scaffold(source: Source, entry: NamedSet) -> np.ndarray:
    from aucraft.data.molecules import MoleculeReader
    from aucraft.data.splits import ordered_group_split

    parts = ordered_group_split(MoleculeReader(column="smiles").read(source).scaffolds(), 0.1, 0.1)
    return _named(len(source.frame), parts.valid, parts.test)


def _shuffled(source: Source, entry: NamedSet) -> np.ndarray:
    """80/10/10 over all rows, labelled or not, so that every task shares the split."""
    rows = len(source.frame)
    _, valid, test = np.split(
        RandomState(_MOLECULEX_SEED).permutation(rows), [rows * 8 // 10, rows * 9 // 10]
    )
    return _named(rows, valid, test)


def _folds(source: Source, entry: NamedSet) -> np.ndarray:
    folds = source.frame["fold"].to_numpy(np.int64)
    return _named(len(folds), valid=folds == (entry.fold + 1) % 10, test=folds == entry.fold)


def _is_positive(source: Source, entry: NamedSet) -> np.ndarray:
    return source.frame[entry.targets[0]].isin([int(label) for label in entry.positive]).to_numpy()


def _carve(split: np.ndarray, strata: np.ndarray, one_in: int) -> np.ndarray:
    """Move a stratified share of the training rows to validation."""
    train = np.flatnonzero(split == "train")
    split[train[stratified_share(strata[train], one_in)]] = "valid"
    return split


def _one_in_ten(source: Source, entry: NamedSet) -> np.ndarray:
    """The benchmark's: every training negative, and a ninth as many positives from the pooled classes."""
    split, positive = _given(source, entry), _is_positive(source, entry)
    train = split == "train"
    kept = np.count_nonzero(train & ~positive) // 9
    split[RandomState(0).permutation(np.flatnonzero(train & positive))[kept:]] = None
    return _carve(split, positive, 5)  # the size of one of its five folds


def _one_in_fifty(source: Source, entry: NamedSet) -> np.ndarray:
    """SOAP's: every training negative, and 2% of each positive class."""
    split, positive = _given(source, entry), _is_positive(source, entry)
    rows = np.flatnonzero((split == "train") & positive)
    split[rows[~stratified_share(source.frame["label"].to_numpy()[rows], 50)]] = None
    return _carve(split, positive, 5)


def _tenths(source: Source, entry: NamedSet) -> np.ndarray:
    positive = _is_positive(source, entry)
    return _carve(np.where(stratified_share(positive, 10), "test", "train").astype(object), positive, 9)


def _patients(source: Source, entry: NamedSet) -> np.ndarray:
    """Validation takes a tenth of the training patients, stratified by their combination of findings."""
    split = _given(source, entry)
    train = source.frame[split == "train"]
    findings = train.groupby("patient")[list(entry.targets)].max()
    combination = findings.to_numpy(np.int64) @ 2 ** np.arange(len(entry.targets))
    held: pd.Index = findings.index[stratified_share(combination, 10)]
    split[(split == "train") & source.frame["patient"].isin(held).to_numpy()] = "valid"
    return split


RECIPES: dict[str, Callable[[Source, NamedSet], np.ndarray]] = {
    "given": _given,
    "scaffold": _scaffold,
    "shuffled": _shuffled,
    "folds": _folds,
    "one-in-ten": _one_in_ten,
    "one-in-fifty": _one_in_fifty,
    "tenths": _tenths,
    "patients": _patients,
}
