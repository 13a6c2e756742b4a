"""Rows of unequal length, packed end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Ragged:
    values: np.ndarray  # every row's entries, along the first axis
    counts: np.ndarray  # int64: the number of entries in each row

    @staticmethod
    def of(rows: Sequence[np.ndarray]) -> "Ragged":
        return Ragged(np.concatenate(rows), np.array([len(row) for row in rows], np.int64))

    @cached_property
    def starts(self) -> np.ndarray:
        return self.counts.cumsum() - self.counts

    def take(self, rows: np.ndarray) -> "Ragged":
        counts = self.counts[rows]
        entries = (self.starts[rows] + counts - counts.cumsum()).repeat(counts)
        entries += np.arange(len(entries))
        return Ragged(self.values.take(entries, axis=0), counts)

    def owners(self) -> np.ndarray:
        """The row of each entry."""
        return np.arange(len(self.counts)).repeat(self.counts)

    def texts(self) -> list[str]:
        """The rows of a column that was made with `from_text`."""
        data = self.values.tobytes()
        spans = zip(self.starts.tolist(), self.counts.tolist(), strict=True)
        return [data[start : start + count].decode() for start, count in spans]


Part = dict[str, Ragged]
"""Named columns with a row per molecule."""


def from_text(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)


def take(part: Part, rows: np.ndarray) -> Part:
    return {name: column.take(rows) for name, column in part.items()}


def join(parts: Sequence[Part]) -> Part:
    """The rows of several parts with the same columns, one after another."""
    return {
        name: Ragged(
            np.concatenate([part[name].values for part in parts]),
            np.concatenate([part[name].counts for part in parts]),
        )
        for name in parts[0]
    }
