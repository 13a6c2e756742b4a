"""What tables, molecules and images have in common once they are read.

A *reader* is a small record that the model folder stores, with a `kind`, a `columns` property that names
what it needs, and `read(source) -> Features`. Reading treats each row alone. Whatever is estimated from
many rows (scales, quantiles) belongs to the network, whose `prepare` sees training rows only.
"""

from typing import Protocol

import numpy as np

from aucraft.batches import Inputs


class Features(Protocol):
    """One entry per row of the source, unreadable rows included, so that positions always agree."""

    @property
    def errors(self) -> dict[int, str]:
        """Why a row cannot be used, by its position. Such rows are never asked for."""

    def __len__(self) -> int: ...

    def inputs(self, model: str) -> Inputs:
        """The rows as the network behind this `--model` name reads them."""

    def matrix(self) -> np.ndarray:
        """(rows, features) float32 for trees, with NaN for missing values. Images have none."""

    def identities(self) -> np.ndarray | None:
        """An integer per row, shared by rows that are one example and so stay on one side of a split."""

    def fingerprint(self) -> str:
        """A hash of the content, whatever file or machine it came from."""
