"""Choosing the split that the options and the data call for, and checking it before any training."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from aucraft.config import FitOptions
from aucraft.console import counted
from aucraft.data.features import Features
from aucraft.data.labels import Target
from aucraft.data.molecules import MoleculeFeatures
from aucraft.data.source import Source, fold
from aucraft.data.splits import Split, hold_out, join_groups, partition
from aucraft.data.tables import cell_texts
from aucraft.errors import InputError
from aucraft.training.scoring import defined_tasks

PARTS = ("train", "valid", "test")
_PART_OF = {
    "train": 0,
    "training": 0,
    "valid": 1,
    "val": 1,
    "validation": 1,
    "dev": 1,
    "test": 2,
    "testing": 2,
}
_FEW = 10


@dataclass
class Division:
    split: Split
    method: str
    groups: np.ndarray | None
    warnings: list[str] = field(default_factory=list)


def read_parts(source: Source, column: str) -> np.ndarray:
    """Each row's position in PARTS, or -1 for an empty cell."""
    codes, values = pd.factorize(cell_texts(source.frame[source.column(column)], missing_words=True))
    for code, value in enumerate(values):
        if fold(value) not in _PART_OF:
            raise InputError(
                f"{source.name}, row {source.frame.index[np.argmax(codes == code)]}: the split column "
                f"{column!r} holds {value!r}. Use train, valid or test, or an empty cell to leave the row out."
            )
    return np.array([*(_PART_OF[fold(value)] for value in values), -1])[codes]


def divide(
    source: Source, options: FitOptions, labels: np.ndarray, rows: np.ndarray, features: Features | None
) -> Division:
    """Split the usable `rows`. A table has no `features` yet, since they are fitted to its training rows."""
    if options.split == "scaffold" and not isinstance(features, MoleculeFeatures):
        raise InputError(
            f"--split scaffold needs molecules. Name the SMILES column of {source.name} with --smiles."
        )
    identities = features.identities() if features is not None else None
    named = _read_groups(source, options.group) if options.group else None
    together = [grouping for grouping in (identities, named) if grouping is not None]
    usual = 0.15 if len(rows) < 20_000 else 0.1
    valid = options.valid_fraction or usual

    if options.split_column is None:
        test = usual if options.test_fraction is None else options.test_fraction
        if valid + test > 0.9:
            raise InputError("--valid-fraction and --test-fraction leave too little to train on. Lower them.")
        method = "random, stratified" if named is None else f"by the groups in {options.group!r}"
        by_scaffold = options.split == "scaffold" or (options.split is None and named is None)
        if isinstance(features, MoleculeFeatures) and by_scaffold:
            together.append(features.scaffolds())
            method = "by scaffold" if named is None else f"by scaffold and {method}"
        groups = join_groups(together)
        parts = partition(rows, labels, groups, (1 - valid - test, valid, test), options.seed)
        return Division(Split(*parts), method, groups)

    part_of = read_parts(source, options.split_column)
    split = Split(*(rows[part_of[rows] == part] for part in range(3)))
    method, warnings = f"given in {options.split_column!r}", []
    if named is not None and len(shared := _shared_rows(named, split)):
        raise InputError(
            f"{source.name}, row {source.frame.index[shared[0]]}: its group in {options.group!r} also has rows in "
            f"another part of {options.split_column!r}. Keep each group in one part, or drop one of the options."
        )
    if identities is not None and len(shared := _shared_rows(identities, split)):
        warnings.append(
            f"The given split has {counted(len(shared), 'held-out row')} whose example is also in an earlier "
            f"part, which flatters the figures. The first is row {source.frame.index[shared[0]]}."
        )
    if isinstance(features, MoleculeFeatures):
        # Where the given split keeps scaffolds apart, so should any folds made within it.
        scaffolds = features.scaffolds()
        if len(_shared_rows(scaffolds, split)) < 0.05 * (len(rows) - len(split.train)):
            together.append(scaffolds)
    groups = join_groups(together)
    if not len(split.valid) and len(split.train):
        split = Split(*hold_out(split.train, labels, groups, valid, options.seed), split.test)
        method += ", with validation rows drawn from train"
    return Division(split, method, groups, warnings)


def _read_groups(source: Source, column: str) -> np.ndarray:
    """A code for each row's group. A row with an empty cell is a group of its own."""
    texts = cell_texts(source.frame[source.column(column)], missing_words=False)
    codes = pd.factorize(texts.str.casefold())[0]
    return np.where(codes < 0, -1 - np.arange(len(codes)), codes)


def _shared_rows(groups: np.ndarray, split: Split) -> np.ndarray:
    """The held-out rows whose group also has rows in an earlier part."""
    seen = np.concatenate([split.train, split.valid])
    valid = split.valid[np.isin(groups[split.valid], groups[split.train])]
    return np.concatenate([valid, split.test[np.isin(groups[split.test], groups[seen])]])


def check_classes(
    name: str, options: FitOptions, division: Division, labels: np.ndarray, targets: list[Target]
) -> list[str]:
    """Refuse a split with a part that no task can use, and return warnings about thin ones."""
    warnings = []
    parts = division.split.parts()
    if not len(parts["test"]) and (options.split_column or options.test_fraction == 0):
        del parts["test"]
    for part, rows in parts.items():
        defined = defined_tasks(labels[rows])
        if not defined.any():
            lacking = "negative" if (labels[rows, 0] == 1).any() else "positive"
            count = np.count_nonzero(labels[:, 0] == (lacking == "positive"))
            raise InputError(
                f"{name}: the {part} part of the split ({division.method}) has no {lacking} row of "
                f"{targets[0].name!r}; the data has {count:,} in all. {_remedy(options, division)}"
            )
        if not defined.all():
            names = [target.name for target, usable in zip(targets, defined, strict=True) if not usable]
            warnings.append(
                f"The {part} rows lack a class for {len(names)} of the targets, which that part leaves out: "
                f"{', '.join(names[:5])}{', ...' if len(names) > 5 else ''}."
            )
    part, rows = list(parts.items())[-1]
    fewest = np.minimum((labels[rows] == 1).sum(axis=0), (labels[rows] == 0).sum(axis=0))
    if thin := np.count_nonzero(fewest < _FEW):
        which = f" for {thin} of the targets" if len(targets) > 1 else ""
        warnings.append(
            f"The {part} rows have fewer than {_FEW} of one class{which}, so the figures are noisy."
        )
    return warnings


def _remedy(options: FitOptions, division: Division) -> str:
    if options.split_column:
        return f"Give each part of {options.split_column!r} both classes."
    if "scaffold" in division.method:
        return "They have too few scaffolds between them: try --split random, or add rows."
    if options.group:
        return "Each class must occur in at least three groups."
    return "Each class needs at least three different rows."
