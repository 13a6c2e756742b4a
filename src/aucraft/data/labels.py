"""Which values of a target column are positive, which negative, and which missing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import Field

from aucraft.config import Record
from aucraft.data.source import Source, fold
from aucraft.data.tables import cell_texts
from aucraft.errors import InputError, suggest

MAX_CLASSES = 10_000
_YES = ("1", "true", "yes", "y", "t", "positive", "pos")


def label_key(text: str) -> str:
    """One key for the spellings of a label: Yes and yes, >50K with and without a full stop."""
    return fold(text).removesuffix(".") or text


def _keys(labels: Sequence[str]) -> list[str]:
    """Keys of labels that were typed, not read from cells, where 1.0 and '1' have already become 1."""
    texts = cell_texts(pd.Series(labels, dtype="string"), missing_words=False).fillna("")
    return [label_key(text) for text in texts]


@dataclass
class _Cells:
    """A target column as a code for each row, -1 where the label is missing."""

    codes: np.ndarray
    keys: list[str]
    spellings: list[str]
    """The first spelling met of each key."""
    variants: list[tuple[str, str]]
    """Every spelling met, with its key."""

    @classmethod
    def read(cls, column: pd.Series, known: Sequence[str]) -> "_Cells":
        """`known` labels count as labels even if, like NA, they usually stand for a missing value."""
        codes, values = pd.factorize(cell_texts(column, missing_words=False))
        texts = [str(value) for value in values]
        missing = cell_texts(pd.Series(texts, dtype="string"), missing_words=True).isna().to_numpy()
        kept = set(map(label_key, known))
        variants = [(text, label_key(text)) for text in texts]
        spelling: dict[str, str] = {}
        for (text, key), absent in zip(variants, missing, strict=True):
            if not absent or key in kept:
                spelling.setdefault(key, text)
        position = {key: index for index, key in enumerate(spelling)}
        recode = np.array([*(position.get(key, -1) for _, key in variants), -1])
        return cls(recode[codes], list(spelling), list(spelling.values()), variants)

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.keys))


class Target(Record):
    """A target column and the labels met in it."""

    name: str
    positive: tuple[str, ...] = Field(min_length=1)
    negative: tuple[str, ...] = Field(min_length=1)

    @property
    def positive_text(self) -> str:
        return " or ".join(self.positive)

    @property
    def verdicts(self) -> tuple[str, str]:
        """What a negative and a positive prediction are called."""
        if len(self.positive) > 1:
            return "negative", "positive"
        return self.negative[0] if len(self.negative) == 1 else f"not {self.positive[0]}", self.positive[0]

    def read(self, source: Source) -> np.ndarray:
        """1, 0 or NaN for each row. A label that is neither known to be positive nor negative is an error."""
        known = (*self.positive, *self.negative)
        cells = _Cells.read(source.frame[source.column(self.name)], known)
        meaning = {label_key(text): float(text in self.positive) for text in known}
        for code, key in enumerate(cells.keys):
            if key not in meaning:
                row = source.frame.index[np.argmax(cells.codes == code)]
                raise InputError(
                    f"{source.name}, row {row}: {self.name!r} holds {cells.spellings[code]!r}, a label that the "
                    f"model has not met. {suggest(cells.spellings[code], known)} Correct the cell, or empty it."
                )
        usual = {label_key(text): text for text in known}
        for text, key in cells.variants:
            if key in usual and text.endswith(".") != usual[key].endswith("."):
                source.notes.append(f"{self.name}: the label {text!r} is read as {usual[key]!r}.")
        return np.array([*(meaning[key] for key in cells.keys), np.nan], dtype=np.float32)[cells.codes]


def find_targets(source: Source, names: Sequence[str], positive: Sequence[str]) -> list[Target]:
    """Decide the positive label of each target column."""
    columns = list(dict.fromkeys(source.column(name) for name in names))
    wanted = _keys(positive)
    read = [_Cells.read(source.frame[column], wanted) for column in columns]
    for value, key in zip(positive, wanted, strict=True):
        if not any(key in cells.keys for cells in read):
            met = [spelling for cells in read for spelling in cells.spellings]
            raise InputError(
                f"{source.name}: --positive {value!r} is not a label in {', '.join(map(repr, columns[:5]))}. "
                f"{suggest(value, met) if met else 'The column is empty.'}"
            )
    return [_target(source, column, cells, wanted) for column, cells in zip(columns, read, strict=True)]


def _target(source: Source, column: str, cells: _Cells, wanted: Sequence[str]) -> Target:
    where, counts = f"{source.name}: the target {column!r}", cells.counts()
    if len(cells.keys) < 2:
        held = f"only one class, {cells.spellings[0]!r}" if cells.keys else "no labels"
        gaps = np.count_nonzero(cells.codes < 0)
        aside = f" ({gaps:,} cells are empty or marked as missing)" if gaps else ""
        raise InputError(f"{where} has {held}{aside}. Training needs both positive and negative rows.")
    if len(cells.keys) > MAX_CLASSES:
        raise InputError(
            f"{where} has {len(cells.keys):,} different values. Choose a column of class labels."
        )
    chosen = set(wanted) & set(cells.keys)
    if not chosen and len(cells.keys) > 2:
        common = np.argsort(-counts, kind="stable")[:6]
        shown = ", ".join(f"{cells.spellings[code]!r} ({counts[code]:,})" for code in common)
        raise InputError(
            f"{where} has {len(cells.keys):,} values: {shown}{', ...' if len(cells.keys) > 6 else ''}. "
            "Name the positive one with --positive; the others then count as negative."
        )
    if not chosen:
        # Equal counts go to the later label in sorted order, whatever the order of the rows.
        rarer = max(zip(-counts, cells.keys, strict=True))[1]
        chosen = {next((key for key in _YES if key in cells.keys and _is_coded(cells.keys)), rarer)}
    if len(chosen) == len(cells.keys):
        raise InputError(f"{where} has no negative rows: --positive names every label. Leave one out.")
    labels = sorted(zip(cells.keys, cells.spellings, strict=True))
    return Target(
        name=column,
        positive=tuple(spelling for key, spelling in labels if key in chosen),
        negative=tuple(spelling for key, spelling in labels if key not in chosen),
    )


def _is_coded(keys: Sequence[str]) -> bool:
    """Whether two labels are a yes and a no. In a column of 1 and 2, neither is."""
    return any(key in ("0", "-1", "false", "no", "n", "f", "negative", "neg") for key in keys)
