"""A data set ready for training: features, labels and a split, with an account of what was done."""

import hashlib
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import Field

from aucraft.config import FitOptions
from aucraft.data.features import Features
from aucraft.data.images import ImageReader
from aucraft.data.labels import Target
from aucraft.data.molecules import MoleculeReader
from aucraft.data.splits import Split, partition
from aucraft.data.tables import TableReader

Reader = Annotated[TableReader | MoleculeReader | ImageReader, Field(discriminator="kind")]


@dataclass
class Dataset:
    name: str
    options: FitOptions
    """The user's options, with those that the data implies filled in."""
    reader: Reader
    features: Features
    targets: list[Target]
    labels: np.ndarray
    """(rows, tasks) float32: 1, 0, or NaN where missing."""
    split: Split
    split_method: str
    groups: np.ndarray | None
    """Rows that share a value stay together in any further division."""
    set_aside: dict[int, str] = field(default_factory=dict)
    """Why rows are in no part, by the number that the user knows them by."""
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.reader.kind

    def fingerprint(self) -> str:
        """A hash of all that training sees."""
        digest = hashlib.sha256(self.features.fingerprint().encode())
        groups = np.empty(0) if self.groups is None else self.groups
        for array in (np.nan_to_num(self.labels, nan=-1), groups, *self.split.parts().values()):
            digest.update(repr(array.shape).encode() + array.astype("<i4").tobytes())
        return digest.hexdigest()

    def folds(self, count: int, seed: int, rows: np.ndarray | None = None) -> list[Split]:
        """Cross-validation splits of `rows`, by default train and valid together. The test rows stay."""
        if rows is None:
            rows = np.union1d(self.split.train, self.split.valid)
        held = partition(rows, self.labels, self.groups, [1] * count, seed)
        return [Split(np.setdiff1d(rows, valid), valid, self.split.test) for valid in held]
