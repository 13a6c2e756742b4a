"""Deciding, from training rows alone, what each column is and whether to use it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aucraft.data.source import Source
from aucraft.data.tables import limits
from aucraft.data.tables.cells import (
    GAPS,
    as_text,
    flags,
    is_moment,
    is_number,
    is_opaque,
    is_text,
    matches,
    to_arrow,
    trimmed,
    without,
)
from aucraft.data.tables.columns import (
    AMBIGUOUS_DATE,
    AMBIGUOUS_NUMBER,
    FALSE_WORDS,
    TRUE_WORDS,
    CategoryColumn,
    Column,
    DateColumn,
    NumberColumn,
    category_codes,
    category_keys,
)
from aucraft.data.tables.dates import DAY, order_shown, parse_dates
from aucraft.data.tables.numbers import (
    NumberStyle,
    Parsed,
    common_unit,
    marks_shown,
    parse_numbers,
    plain_floats,
)
from aucraft.data.tables.reader import TableReader, quoted
from aucraft.errors import InputError

_SAMPLE = 1000
_FEW_VALUES = 20
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|key|no|nr)\.?|id[\W_].*|index|row|#)|.*[a-z](ID|Id)")


def infer_reader(
    source: Source, columns: Sequence[str], rows: np.ndarray, *, keep_all: bool = False
) -> tuple[TableReader, dict[str, str], list[str]]:
    """A reader for these columns, the reason for each one left out, and notes on the rest.

    Only the rows at the positions `rows` count. With `keep_all`, no column is left out.
    """
    rows = np.sort(np.asarray(rows, dtype=np.int64))
    if not len(rows):
        raise InputError(f"{source.name} has no rows to learn from. It needs a row for each example.")
    types, left_out, notes = [], {}, []
    for name in map(source.column, columns):
        study = _Study(source, name, rows, to_arrow(source.frame[name]).take(rows))
        column, reason = study.decide()
        if reason and not keep_all:
            left_out[name] = reason
            continue
        if study.question:
            raise InputError(study.question)
        types.append(column)
        notes += study.notes
    if not types:
        reasons = "".join(f"; {name!r}: {reason}" for name, reason in list(left_out.items())[:8])
        raise InputError(
            f"{source.name} has no column to learn from{reasons}. Add numbers, categories or dates."
        )
    return TableReader(types=tuple(types)), left_out, notes


@dataclass
class _Study:
    """One column's training cells."""

    source: Source
    name: str
    rows: np.ndarray
    cells: pa.Array
    notes: list[str] = field(default_factory=list)
    question: str | None = None
    """What the user has to settle before the column can be used."""

    def decide(self) -> tuple[Column, str | None]:
        """The column's type, and the reason to leave it out if there is one."""
        if is_opaque(self.cells):
            return CategoryColumn(name=self.name, categories=()), "bytes, lists or records"
        if self.cells.null_count == len(self.cells):
            return NumberColumn(name=self.name), "empty"
        if is_moment(self.cells):
            return self._as_dates() or self._as_categories()
        if isinstance(self.source.frame[self.name].dtype, pd.CategoricalDtype) and is_number(self.cells):
            return self._as_categories()
        if is_number(self.cells) or pa.types.is_duration(self.cells.type):
            return self._as_numbers(pa.array([], pa.string())) or self._as_categories()

        sample = self._sample()
        if not len(sample):
            return NumberColumn(name=self.name), "empty"
        if matches(sample, r"\d+").all() and matches(sample, r"0\d\d+").mean() > 0.01:
            return self._as_categories()  # codes such as 007
        if matches(sample, r"\d+:\d+").all() and len(sample.unique()) <= _FEW_VALUES:
            return self._as_categories()  # ratios such as 1:20, which would pass for times of day
        numbers = self._as_numbers(sample)
        has_digits = numbers is None and matches(sample, r".*\d.*").any()
        if has_digits and parse_dates(sample, "dmy").stray.mean() < 0.9:
            return self._as_dates() or self._as_categories()
        return numbers or self._as_categories()

    def _sample(self) -> pa.Array:
        """Filled cells from all over the column: enough to rule a type out without parsing the rest."""
        for step in (max(len(self.cells) // _SAMPLE, 1), 1):
            sample = without(trimmed(self.cells[::step]), GAPS).drop_null()
            if len(sample) >= _SAMPLE / 10:
                break
        return sample

    def _as_numbers(self, sample: pa.Array) -> tuple[Column, str | None] | None:
        unit = ""
        if plain_floats(sample) is None:
            if matches(sample, r".*[\d\x{ff10}-\x{ff19}].*|(?i:[-+]?inf.*)").mean() < 0.1:
                return None
            unit = common_unit(sample)
            if parse_numbers(sample, NumberStyle(True, True), unit).stray.mean() > 0.9:
                return None
        options = self.source.options
        mark = options.decimal
        if mark is None and is_text(self.cells):
            marks = marks_shown(sample, unit) or marks_shown(trimmed(self.cells.unique()), unit)
            mark = marks.pop() if len(marks) == 1 else None
        separator = options.separator if mark else None
        column = NumberColumn(name=self.name, decimal=mark, separator=separator, unit=unit)
        parsed = column.numbers(self.cells, options)

        words = self._words(parsed, "numbers")
        if words is None:
            return None
        column = column.replace(words=words)
        self._ask(parsed.ambiguous, AMBIGUOUS_NUMBER)
        if mark is None and options.separator == "," and matches(sample, r".*\d,\d{3}.*").any():
            self.notes.append(
                f"Column {self.name!r}: commas are read as thousands separators (see --decimal)."
            )
        return column, None if column.words else _constant(parsed) or self._counter(parsed.values)

    def _as_dates(self) -> tuple[Column, str | None] | None:
        order = None if is_moment(self.cells) else order_shown(trimmed(self.cells.unique()))
        if order or parse_dates(self.cells, None).ambiguous.any():
            order = self.source.options.date_order or order
        parsed = parse_dates(self.cells, order)
        words = self._words(parsed, "dates")
        if words is None:
            return None
        self._ask(parsed.ambiguous, AMBIGUOUS_DATE)
        with_time = bool((parsed.values % DAY > 0).any())
        column = DateColumn(name=self.name, order=order, with_time=with_time, words=words)
        return column, None if words else _constant(parsed)

    def _words(self, parsed: Parsed, kind: str) -> tuple[str, ...] | None:
        """The texts that recur among these numbers or dates. None if text is too common for that type."""
        if not parsed.stray.any():
            return ()
        strays = self.cells.filter(parsed.stray)
        keys, counts = _count_keys(strays)
        words = tuple(sorted(keys[: min(int((counts >= 5).sum()), 10)].to_pylist()))
        slips = parsed.stray.copy()
        slips[parsed.stray] = category_codes(strays, words) == 0
        read = int((~np.isnan(parsed.values) | parsed.ambiguous).sum())
        # With few distinct numbers, as in 0, 1, 2, 3+, the words are just more categories.
        few = len(np.unique(parsed.values)) <= _FEW_VALUES and not parsed.ambiguous.any()
        if (words and few) or slips.sum() > max(min(10, read / 4), read / 20):
            return None
        if words:
            listed = ", ".join(map(quoted, words))
            self.notes.append(f"Column {self.name!r} holds {kind}, with a category of its own for {listed}.")
        if slips.any():
            row, cell = self._first(slips)
            self.notes.append(
                f"Column {self.name!r} holds {kind}, so a row with other text, such as {cell} in row {row}, "
                "cannot be used. Correct such cells, or empty them."
            )
        return words

    def _as_categories(self) -> tuple[Column, str | None]:
        keys, counts = _count_keys(self.cells)
        filled = int(counts.sum())
        least = 1 if len(keys) <= _FEW_VALUES else 2 if filled < 2000 else 5
        common = int((counts >= least).sum())
        kept = keys[: min(common, limits.MAX_CATEGORIES)].to_pylist()
        boolean = len(keys) == len(kept) > 0 and set(kept) <= {*TRUE_WORDS, *FALSE_WORDS}
        boolean = boolean and len(kept) == len({key in TRUE_WORDS for key in kept})
        categories = ("false", "true") if boolean else tuple(sorted(kept))
        column = CategoryColumn(name=self.name, categories=categories, boolean=boolean)

        if len(keys) <= 1:
            return column, "empty" if not filled else "constant" if filled == len(self.cells) else None
        share = len(keys) / filled
        sample = keys[:: max(len(keys) // _SAMPLE, 1)]
        if share > 0.5 and filled >= 8 and pc.mean(pc.count_substring(sample, " ")).as_py() >= 3:
            return column, "free text"
        named = _ID_NAME.fullmatch(self.name) or _INDEX_NAME.fullmatch(self.name)
        if not kept or (share > 0.9 and filled >= 8) or (share > 0.5 and named):
            if pc.mean(
                pa.array(~parse_numbers(sample, NumberStyle(True, True)).stray)
            ).as_py() > 0.5 and not (named or matches(sample, r"\d+").all()):
                return column, "a mix of numbers and text"
            return column, "an id: nearly every row has its own value"
        if len(kept) < len(keys):
            limit = f" (the limit is {limits.MAX_CATEGORIES:,})" * (common > len(kept))
            self.notes.append(
                f"Column {self.name!r} has {len(keys):,} values. The {len(kept):,} most common are told "
                f"apart{limit}, and the rest count as unknown."
            )
        return column, None

    def _counter(self, values: np.ndarray) -> str | None:
        """Whole numbers that name rows. Being all distinct is not enough: so are many measurements."""
        if not (np.isfinite(values) | np.isnan(values)).all() or (values % 1 > 0).any():
            return None
        if _INDEX_NAME.fullmatch(self.name):
            return "an unnamed index column"
        known = ~np.isnan(values)
        values, rows = values[known], self.rows[known]
        if len(values) < 5 or len(np.unique(values[:_SAMPLE])) < 0.5 * min(len(values), _SAMPLE):
            return None
        share = len(np.unique(values)) / len(values)
        if share > 0.9 and _ID_NAME.fullmatch(self.name):
            return "an id: nearly every row has its own value"
        in_step = np.ptp(values - rows) == 0 or np.ptp(values + rows) == 0
        # Drawn at random from so narrow a range, 50 measurements would not all differ.
        shuffled = share == 1 and len(values) >= 50 and np.ptp(values) < len(values) ** 2 / 40
        dense = np.ptp(values) < 2 * len(self.source.frame)
        return "a row counter" if in_step or (shuffled and dense) else None

    def _first(self, chosen: np.ndarray) -> tuple[object, str]:
        at = int(chosen.argmax())
        return self.source.frame.index[self.rows[at]], quoted(as_text(self.cells[at : at + 1])[0].as_py())

    def _ask(self, ambiguous: np.ndarray, reason: str) -> None:
        if ambiguous.any():
            row, cell = self._first(ambiguous)
            self.question = f"{self.source.name}, row {row}: {cell} in column {self.name!r} {reason}"


def _count_keys(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct values and their counts, most common first."""
    keys, places = category_keys(cells)
    table = pa.table({"key": keys, "count": np.bincount(places, minlength=len(keys))})
    table = (
        table.filter(flags(keys.is_valid())).group_by("key", use_threads=False).aggregate([("count", "sum")])
    )
    table = table.sort_by([("count_sum", "descending"), ("key", "ascending")])
    return table["key"].combine_chunks(), table["count_sum"].to_numpy()


def _constant(parsed: Parsed) -> str | None:
    """One value beside gaps is not constant: whether it is there may matter."""
    if parsed.ambiguous.any():
        return None
    values = parsed.values[~parsed.stray]
    return "empty" if np.isnan(values).all() else "constant" if (values == values[0]).all() else None
