"""The types of column that a model stores, and how each turns cells into features."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from aucraft.config import ReadOptions, Record
from aucraft.data.tables import limits
from aucraft.data.tables.cells import MISSING, as_text, canonical, normalized, without
from aucraft.data.tables.dates import Order, calendar_parts, parse_dates
from aucraft.data.tables.numbers import Mark, Parsed, number_style, parse_numbers

TRUE_WORDS = ("true", "t", "yes", "y", "1")
FALSE_WORDS = ("false", "f", "no", "n", "0")

Categories = Annotated[tuple[str, ...], Field(max_length=limits.MAX_CATEGORIES)]


class Encoded(NamedTuple):
    numbers: list[np.ndarray]
    codes: list[np.ndarray]
    faults: list[tuple[np.ndarray, str]]
    """Which cells cannot be read, and the words that follow such a cell in a message."""


class NumberColumn(Record):
    type: Literal["number"] = "number"
    name: str
    decimal: Mark | None = None
    """The decimal mark in the training file, if its numbers showed one."""
    separator: str | None = None
    """The training file's separator. A file with the same one is taken to have the same decimal mark."""
    unit: str = ""
    words: Categories = ()
    """Texts that recur among the numbers, such as <0.1. They form a category beside the number."""

    @property
    def number_count(self) -> int:
        return 1

    @property
    def category_sizes(self) -> list[int]:
        return [len(self.words) + 1] if self.words else []

    def describe(self) -> str:
        unit = f" in {self.unit}" if self.unit else ""
        return f"number{unit}{_or_words(self.words)}"

    def numbers(self, cells: pa.Array, options: ReadOptions) -> Parsed:
        mark = options.decimal or (self.decimal if options.separator == self.separator else None)
        return parse_numbers(cells, number_style(mark, options.separator, self.decimal), self.unit)

    def encode(self, cells: pa.Array, options: ReadOptions) -> Encoded:
        values, stray, ambiguous = self.numbers(cells, options)
        codes = _word_codes(cells, stray, self.words)
        truths = _word_codes(cells, stray, ("false", "true"))  # 0 and 1 may come back spelt like this
        if truths.any():
            values = np.where(truths > 0, truths - 1, values)
        faults = [(stray & (codes == 0) & (truths == 0), "is not a number"), (ambiguous, AMBIGUOUS_NUMBER)]
        return Encoded([values], [codes] if self.words else [], faults)


class DateColumn(Record):
    type: Literal["date"] = "date"
    name: str
    order: Order | None = None
    with_time: bool = False
    words: Categories = ()
    """Texts that recur among the dates, such as never."""

    @property
    def number_count(self) -> int:
        return 4 + self.with_time

    @property
    def category_sizes(self) -> list[int]:
        return [len(self.words) + 1] if self.words else []

    def describe(self) -> str:
        return ("date and time" if self.with_time else "date") + _or_words(self.words)

    def encode(self, cells: pa.Array, options: ReadOptions) -> Encoded:
        seconds, stray, ambiguous = parse_dates(cells, options.date_order or self.order)
        codes = _word_codes(cells, stray, self.words)
        faults = [(stray & (codes == 0), "is not a date such as 2024-01-31"), (ambiguous, AMBIGUOUS_DATE)]
        return Encoded(calendar_parts(seconds, self.with_time), [codes] if self.words else [], faults)


class CategoryColumn(Record):
    type: Literal["category"] = "category"
    name: str
    categories: Categories
    """Their codes count from 1. Code 0 is for missing, rare and unseen values."""
    boolean: bool = False
    """Whether yes, t and 1 all mean true, and no, f and 0 false."""

    @property
    def number_count(self) -> int:
        return 0

    @property
    def category_sizes(self) -> list[int]:
        return [len(self.categories) + 1]

    def describe(self) -> str:
        count = len(self.categories)
        return "yes or no" if self.boolean else f"category ({count:,} value{'s' * (count != 1)})"

    def encode(self, cells: pa.Array, options: ReadOptions) -> Encoded:
        if self.boolean:
            meanings = np.array([0] + [1] * len(FALSE_WORDS) + [2] * len(TRUE_WORDS), dtype=np.int32)
            return Encoded([], [meanings[category_codes(cells, FALSE_WORDS + TRUE_WORDS)]], [])
        return Encoded([], [category_codes(cells, self.categories)], [])


Column = Annotated[NumberColumn | DateColumn | CategoryColumn, Field(discriminator="type")]

AMBIGUOUS_NUMBER = (
    "could have a decimal mark or a thousands separator; settle it with --decimal . or --decimal ,"
)
AMBIGUOUS_DATE = "could have the day or the month first; settle it with --date-order dmy or --date-order mdy"


def category_keys(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The form in which each distinct cell is compared (null if missing), and each row's place among them."""
    encoded = as_text(cells).dictionary_encode(null_encoding="encode")
    keys = pc.utf8_lower(normalized(without(canonical(encoded.dictionary), MISSING), "NFKC"))
    keys = pc.replace_substring_regex(keys, r"\s+", " ")
    # A code such as 02134 loses its zero on any trip through a spreadsheet.
    return pc.replace_substring_regex(keys, r"^0+(\d+)$", r"\1"), encoded.indices.to_numpy()


def category_codes(cells: pa.Array, categories: tuple[str, ...]) -> np.ndarray:
    keys, places = category_keys(cells)
    codes = pc.index_in(keys, pa.array(categories, pa.string())).fill_null(-1).to_numpy() + 1
    return np.asarray(codes[places])


def _word_codes(cells: pa.Array, stray: np.ndarray, words: tuple[str, ...]) -> np.ndarray:
    codes = np.zeros(len(cells), dtype=np.int32)
    if words and stray.any():
        codes[stray] = category_codes(cells.filter(stray), words)
    return codes


def _or_words(words: tuple[str, ...]) -> str:
    return "".join(f" or {word!r}" for word in words)
