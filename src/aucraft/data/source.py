"""What every kind of DATA is opened into: a frame of cells, and what else is known about it."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from aucraft.config import ReadOptions
from aucraft.errors import InputError, suggest


def fold(name: object) -> str:
    """The form in which column names and labels are compared: no letter case, no stray spaces."""
    return unicodedata.normalize("NFC", " ".join(str(name).split())).casefold()


@dataclass
class Source:
    """One row per example, or one chunk of the rows while predicting."""

    name: str
    """What messages call it."""
    frame: pd.DataFrame
    """Cells of a text file stay text, as written; typed formats keep their types. Column names are
    unique strings. The index holds the number by which messages name each row: for a file, the row
    that a spreadsheet shows it on."""
    folder: Path = Path()
    """What relative image paths start from."""
    options: ReadOptions = field(default_factory=ReadOptions)
    """The user's reading options, with whatever the file itself settled filled in."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """Fields of FitOptions that the data implies (target, smiles, split_column...), unless the user sets them."""
    notes: list[str] = field(default_factory=list)
    """What the user should be told about how it was read."""

    def find(self, name: str) -> str | None:
        """The frame's own spelling of a column."""
        if name in self.frame.columns:
            return name
        matches = [str(column) for column in self.frame.columns if fold(column) == fold(name)]
        if len(matches) > 1:
            raise InputError(f"{self.name}: {name!r} could mean any of {matches}. Spell one of them exactly.")
        return matches[0] if matches else None

    def column(self, name: str) -> str:
        """As `find`, for a column that has to be there."""
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.name} has no column {name!r}. {suggest(name, self.frame.columns)}")
        return found
