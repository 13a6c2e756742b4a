"""A data set divided for a search, and packed for the workers when a run first needs it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aucraft.bench.runs import TREES, Layout, Part, digest
from aucraft.bench.work import Workload
from aucraft.config import TrainOptions
from aucraft.data.dataset import Dataset
from aucraft.data.molecules import MoleculeFeatures
from aucraft.data.splits import Split, hold_out
from aucraft.errors import InputError
from aucraft.training.scoring import defined_tasks

INNER_SHARE = 0.15


def nested(dataset: Dataset, fold: Split, seed: int, test: np.ndarray) -> Split:
    """The fold's training rows divided again, so that choosing an epoch never touches its validation rows."""
    return Split(*hold_out(fold.train, dataset.labels, dataset.groups, INNER_SHARE, seed), test)


def _part(split: Split) -> Part:
    hashes = [hashlib.sha256(rows.astype("<i8").tobytes()).hexdigest() for rows in split.parts().values()]
    return Part(id=digest(hashes), train_rows=len(split.train))


@dataclass
class Supply:
    dataset: Dataset
    folds: list[Split]
    inner: list[Split]

    @cached_property
    def layout(self) -> Layout:
        implied = self.dataset.options.model_dump(include=set(TrainOptions.model_fields), exclude_unset=True)
        implied.pop("seed", None)
        return Layout.parse(
            {
                "fingerprint": self.dataset.fingerprint(),
                "kind": self.dataset.kind,
                "folds": [_part(split) for split in self.folds],
                "inner": [_part(split) for split in self.inner],
                "defaults": implied,
                "image_size": getattr(self.dataset.reader, "size", None),
            }
        )

    def key(self, model: str) -> str:
        """The name under which the workers hold this model's workload."""
        return f"{self._name}-{'trees' if model in TREES else model}"

    @cached_property
    def _name(self) -> str:
        return digest(self.layout.model_dump(mode="json"))

    def workload(self, model: str) -> Workload:
        parts = zip(self.layout.folds + self.layout.inner, self.folds + self.inner, strict=True)
        splits, features = {part.id: split for part, split in parts}, self.dataset.features
        if model not in TREES:
            return Workload(features.inputs(model), self.dataset.labels, splits)
        if isinstance(features, MoleculeFeatures):
            return Workload(features.matrix(blocks=("morgan",)), self.dataset.labels, splits)
        return Workload(
            features.matrix(), self.dataset.labels, splits, tuple(getattr(features, "categorical", ()))
        )


def check_folds(dataset: Dataset, folds: list[tuple[np.ndarray, ...]]) -> None:
    """Refuse folds of which a part lacks a class."""
    for number, parts in enumerate(folds, 1):
        if not all(defined_tasks(dataset.labels[rows]).any() for rows in parts):
            positives = int((dataset.labels == 1).sum(axis=0).max())
            raise InputError(
                f"{dataset.name}: with {positives:,} positive rows (split {dataset.split_method}), a part of fold "
                f"{number} of {len(folds)} lacks one of the classes. Use fewer folds, or add rows of that class."
            )
